import errno
import json
from pathlib import Path

import pytest


@pytest.fixture
def listed(cli):
    return lambda: [skill["id"] for skill in json.loads(cli("list", "--json").stdout)["skills"]]


def test_removed_skill_goes_whole_to_the_trash_and_comes_back(write_skill, cli, home, listed):
    path = write_skill("deploy", "Release.", folder="ops/shipping")
    (path.parent / "notes.txt").write_text("mine")

    assert cli("remove", "deploy").exit_code == 0

    assert listed() == []
    assert not path.parent.exists()
    assert (home.memory / "deploy/snapshots/v1.0.0.md").exists()
    assert "deploy" in cli("remove", "--list").stdout

    assert cli("remove", "--restore", "deploy").exit_code == 0

    assert listed() == ["deploy"]
    assert (path.parent / "notes.txt").read_text() == "mine"
    assert json.loads(cli("remove", "--list", "--json").stdout) == {"trash": []}


def test_removed_skill_stops_firing_in_a_running_router(write_skill, cli, library):
    write_skill("deploy", "Release a service.")
    assert list(library.route("/deploy").activated) == ["deploy"]
    cli("remove", "deploy")
    assert not library.route("/deploy").activated


def test_of_a_link_only_the_link_is_removed(write_skill, cli, home, tmp_path, listed):
    real = write_skill("deploy", "Release.", root=tmp_path / "dotfiles")
    home.skills.mkdir(parents=True)
    (home.skills / "deploy").symlink_to("../../dotfiles/deploy")

    cli("remove", "deploy")

    assert real.exists()
    assert not any(home.skills.iterdir())
    cli("remove", "--restore", "deploy")
    assert (home.skills / "deploy").is_symlink()
    assert listed() == ["deploy"]


def test_nothing_behind_a_link_to_several_skills_is_removed(
    write_skill, cli, home, tmp_path, listed
):
    for name in ("build", "deploy"):
        write_skill(name, "Ours.", root=tmp_path / "team")
    home.skills.mkdir(parents=True)
    (home.skills / "team").symlink_to(tmp_path / "team")

    assert "behind the link" in cli("remove", "deploy").stderr
    assert listed() == ["build", "deploy"]


def test_skill_of_another_root_is_refused_and_so_are_those_named_with_it(
    write_skill, cli, user_home, listed
):
    write_skill("build", "Compile.")
    write_skill("deploy", "Release.", root=user_home / ".claude/skills")

    result = cli("remove", "build", "deploy")

    assert result.exit_code == 1
    assert "sea mute deploy" in result.stderr
    assert listed() == ["build", "deploy"]


@pytest.mark.parametrize("name", ["..", ".", "", "../skills", "/"])
def test_name_that_is_a_path_removes_nothing(write_skill, cli, listed, name):
    write_skill("deploy", "Release.")
    assert cli("remove", name).exit_code == 1
    assert listed() == ["deploy"]


def test_skill_file_at_the_top_of_the_root_takes_no_other_with_it(write_skill, cli, listed):
    write_skill("loose", "Misplaced.", folder=".")
    write_skill("deploy", "Release.")
    cli("remove", "loose")
    assert listed() == ["deploy"]


def test_skill_that_does_not_load_can_be_removed(write_skill, cli):
    path = write_skill("broken", "")
    path.write_text("")
    assert cli("remove", "broken").exit_code == 0
    assert not path.parent.exists()


def test_remove_warns_those_that_require_it(write_skill, cli):
    write_skill("build", "Compile.")
    write_skill("deploy", "Release.", requires=["build"])
    assert "deploy requires build" in cli("remove", "build").stderr


def test_restore_overwrites_no_other_skill(write_skill, cli):
    write_skill("deploy", "Release.")
    cli("remove", "deploy")
    other = write_skill("ship", "Another.", folder="deploy")

    assert "Something else is at" in cli("remove", "--restore", "deploy").stderr
    assert "Another" in other.read_text()
    assert 'Did you mean "deploy"' in cli("remove", "--restore", "deplyo").stderr


def test_trash_on_another_disk_works_alike(write_skill, cli, home, monkeypatch, listed):
    write_skill("deploy", "Release.")
    rename = Path.rename

    def within_a_disk(path, target):
        if (home.trash in path.parents) != (home.trash in Path(target).parents):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", within_a_disk)

    cli("remove", "deploy")
    assert not any(home.skills.iterdir())
    cli("remove", "--restore", "deploy")
    assert listed() == ["deploy"]
