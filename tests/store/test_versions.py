import json
import os
import shutil

import pytest

from sea.errors import ConflictError
from sea.ops.subjects import find_subject
from sea.ops.versions import write_skill as write_version
from tests.store.helpers import BREAD, DEPLOY, append, edit_json, read_json, version_names

BODY = "# Deploy\n\n## Steps\nTag it.\n\n## Notes\nNone.\n"

pytestmark = pytest.mark.usefixtures("keywords_only")


@pytest.fixture
def path(write_skill, record):
    path = write_skill("deploy", DEPLOY, BODY)
    record()
    return path


@pytest.fixture
def folder(home):
    return home.memory / "deploy"


def test_an_edit_makes_a_patch_version_that_names_its_sections(path, folder, record, write_skill):
    write_skill("deploy", BREAD, BODY.replace("Tag", "Sign").replace("Notes", "Examples"))

    [change] = record()

    assert change["version"] == "1.0.1"
    assert change["summary"] == 'Changed description, "Steps"; added "Examples"; removed "Notes"'
    assert (folder / "snapshots/v1.0.1.md").read_bytes() == path.read_bytes()


def test_a_summary_is_one_short_line(path, record):
    many = "".join(f"## {number} {'long ' * 50}\ntext\n" for number in range(100))
    append(path, many)

    summary = record()[0]["summary"]

    assert summary.endswith("and 96 more")
    assert len(summary) < 200
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert record()[0]["summary"] == "Changed only the layout"


def test_touching_the_file_makes_no_version(path, record):
    path.write_bytes(path.read_bytes())
    os.utime(path, (1, 1))

    assert record() == []


def test_bumps_count_on_and_leave_the_file_alone(path, folder, cli):
    before = path.stat()
    cli("bump", "deploy", "minor", "-m", "Ready")
    assert path.stat().st_mtime_ns == before.st_mtime_ns

    append(path, "More.\n")
    cli("bump", "deploy", "major")

    assert version_names(folder) == ["1.0.0", "1.1.0", "1.1.1", "2.0.0"]
    assert "Ready" in cli("history", "deploy").stdout


def test_diff_compares_any_two_versions_or_the_unrecorded_file(path, record, cli):
    for word in ("one", "two"):
        append(path, f"{word}\n")
        record()

    def changed(*versions):
        lines = json.loads(cli("diff", "deploy", *versions, "--json").stdout)["diff"].split("\n")
        return [line for line in lines[2:] if line[0] in "+-"]

    assert changed() == ["+two"]
    assert changed("v1.0.2", "1.0.0") == ["-one", "-two"]
    append(path, "three\n")
    assert changed() == ["+three"]
    assert changed("1.0.1") == ["+two", "+three"]


def test_rollback_restores_exact_bytes_through_a_link_and_keeps_the_mode(
    home, tmp_path, cli, record
):
    odd = b"\xef\xbb\xbf---\r\nname: deploy\r\ndescription: caf\xe9 releases\r\n---\r\nno end"
    real, link = tmp_path / "dotfiles.md", home.skills / "deploy/SKILL.md"
    real.write_bytes(odd)
    real.chmod(0o640)
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    record()
    append(link, "edited")

    assert cli("rollback", "deploy").exit_code == 0

    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (odd, 0o640)


def test_rollback_keeps_an_unrecorded_edit_and_can_be_undone(path, folder, cli, ask):
    first = path.read_bytes()
    append(path, "Not yet recorded.\n")
    edited, generation = path.read_bytes(), ask("status")["index"]["generation"]

    assert "sea rollback deploy 1.0.1" in cli("rollback", "deploy").stdout
    assert path.read_bytes() == first
    assert ask("status")["index"]["generation"] > generation

    cli("rollback", "deploy")
    assert path.read_bytes() == edited
    sources = [each["source"] for each in read_json(folder / "versions.json")["versions"]]
    assert sources == ["initial", "edit", "rollback", "rollback"]


def test_rollback_passes_over_a_bump_to_reach_another_text(path, cli):
    first = path.read_bytes()
    append(path, "More.\n")
    cli("bump", "deploy", "minor")

    cli("rollback", "deploy")

    assert path.read_bytes() == first


@pytest.mark.parametrize(
    ("version", "cause"), [([], "no earlier text"), (["9.9.9"], "1.0.0"), (["../x"], "no version")]
)
def test_rollback_to_nothing_says_why_and_changes_nothing(path, folder, cli, version, cause):
    result = cli("rollback", "deploy", *version)

    assert (result.exit_code, version_names(folder)) == (1, ["1.0.0"])
    assert cause in result.stderr


def test_rollback_refuses_a_plugins_skill(install_plugin, cli, record):
    install_plugin("1.0", DEPLOY)
    record()
    path = install_plugin("2.0", BREAD)

    result = cli("rollback", "ops:deploy")

    assert result.exit_code == 1
    assert "belongs to a plugin" in result.stderr
    assert BREAD in path.read_text()


@pytest.mark.parametrize("lose", [lambda p: shutil.rmtree(p.parent), lambda p: p.write_text("")])
def test_a_deleted_or_emptied_skill_is_brought_back(path, cli, ask, lose):
    text = path.read_bytes()
    lose(path)

    assert "1.0.0" in cli("history", "deploy").stdout
    assert cli("rollback", "deploy").exit_code == 0

    assert path.read_bytes() == text
    assert [each["id"] for each in ask("list")["skills"]] == ["deploy"]


def test_a_deletion_is_news_once_whichever_process_looks(path, record):
    shutil.rmtree(path.parent)

    assert [change["kind"] for change in record()] == ["removed"]
    assert record() == []


def test_a_skill_outside_the_roots_searched_is_not_taken_for_deleted(path, tmp_path, record):
    shutil.rmtree(path.parent)

    assert record("--skills", tmp_path / "work") == []


def test_rollback_writes_nowhere_that_an_edited_state_points(path, folder, cli, tmp_path):
    shutil.rmtree(path.parent)
    edit_json(folder / "state.json", path="skills/../../outside/SKILL.md")

    assert cli("rollback", "deploy").exit_code == 1
    assert not (tmp_path / "outside").exists()


def test_a_write_against_old_bytes_leaves_the_file_alone(path, sea):
    read = path.read_bytes()
    append(path, "Meanwhile.\n")

    with pytest.raises(ConflictError):
        write_version(sea, find_subject(sea, "deploy"), b"new", source="enrich", expected=read)
    assert path.read_bytes().endswith(b"Meanwhile.\n")


def test_the_way_back_is_right_after_a_rollback_that_changes_the_name(write_skill, cli):
    path = write_skill("old-name", "Bake bread.")
    cli("watch", "--check")
    renamed = path.read_text().replace("old-name", "new-name")
    path.write_text(renamed)

    advice = cli("rollback", "new-name").stdout.split("Undo it with: sea ")[1].splitlines()[0]

    assert cli(*advice.split()).exit_code == 0
    assert path.read_text() == renamed


@pytest.mark.parametrize(
    "broken", ["a: " + "[" * 30 + "]" * 30, "a: " + "x" * 70_000], ids=["nested", "long"]
)
def test_an_edit_past_a_limit_can_be_seen_and_rolled_back(path, cli, folder, broken):
    sound, text = path.read_bytes(), f"---\nname: deploy\n{broken}\n---\n"
    path.write_text(text)

    assert cli("diff", "deploy").exit_code == 0
    assert cli("rollback", "deploy").exit_code == 0

    assert path.read_bytes() == sound
    assert (folder / "snapshots/v1.0.1.md").read_text() == text


def test_a_version_that_a_person_named_is_found_and_followed(path, cli, folder):
    names = ["1.0.0", "2.0.0-RC1", "9" * 60]
    for name in names[1:]:
        (folder / f"snapshots/v{name}.md").write_text(f"Text of {name}.\n")
    edit_json(folder / "versions.json", versions=[{"version": name} for name in names])

    assert cli("rollback", "deploy", "2.0.0-RC1").exit_code == 0

    assert path.read_text() == "Text of 2.0.0-RC1.\n"
