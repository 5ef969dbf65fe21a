import os
import shutil
import sys

import pytest

from tests.skills.conftest import ids

pytestmark = pytest.mark.usefixtures("set_skills")


def scanned_ids(library):
    return [skill.id for skill in library.skills]


@pytest.mark.parametrize(
    "folder",
    ["a/b/c/d/e/f/g/h", "outer/inner", "archive", "venv", "scripts", "with space", "vendor/x"],
)
def test_a_skill_is_found_wherever_it_is_filed(ask, write_skill, folder):
    write_skill("outer", "Outer.")
    path = write_skill("found", "Found.", folder=folder)
    path.rename(path.with_name("Skill.MD"))
    listed = ask("list")
    assert (sorted(ids(listed)), listed["warnings"]) == (["found", "outer"], [])


@pytest.mark.parametrize(
    "folder",
    [
        *("node_modules/p", "outer/node_modules/p", ".git/x", "_archive/x", "Archive/x"),
        *("venv/x", "py311/share/x", "env/lib/site-packages/x", "outer/templates/x", "__MACOSX/x"),
    ],
)
def test_what_is_vendored_or_archived_is_quietly_passed_over(
    scan, home, write, write_skill, folder
):
    write_skill("outer", "Outer.")
    write(home.skills / "py311/pyvenv.cfg", "home = /usr/bin")
    path = write_skill("hidden", "Hidden.", folder=folder)
    library = scan()
    assert (scanned_ids(library), library.warnings) == (["outer"], ())
    assert str(path.parent) not in library.walked


def test_a_root_may_be_hidden_or_be_one_skill(ask, tmp_path, write_skill):
    path = write_skill("a", "One.", root=tmp_path / "node_modules/.skills")
    assert (
        ids(ask("list", "--skills", path.parent.parent))
        == ids(ask("list", "--skills", path.parent))
        == ["a"]
    )


def test_links_are_followed_and_each_file_counts_once(scan, home, tmp_path, write_skill, link):
    real = write_skill("real", "Real.", folder="z/real")
    far = write_skill("far", "Far.", root=tmp_path / "dotfiles")
    lone = write_skill("lone", "Lone.", root=tmp_path / "dotfiles")
    link(home.skills / "again", real.parent)
    link(home.skills / "far", far.parent)
    link(home.skills / "lone/SKILL.md", lone)
    link(home.skills / "z/loop", "..")
    link(home.skills / "z/top", tmp_path)
    link(far.parent / "back", home.skills / "z")
    library = scan()
    assert (sorted(scanned_ids(library)), library.warnings) == (["far", "lone", "real"], ())
    assert library.find("again").real_path == real
    assert {str(far.parent), str(lone.parent)} <= set(library.walked)


@pytest.mark.parametrize("target", ["../unmounted/a", "a"])
def test_a_dead_link_proves_nothing_deleted(scan, home, write_skill, link, target):
    write_skill("good", "Fine.")
    dead = link(home.skills / "a", target)
    library = scan()
    assert (scanned_ids(library), [each.path for each in library.warnings]) == (["good"], [dead])
    assert not library.is_gone(dead / "SKILL.md")


def test_only_a_root_read_in_full_proves_a_deletion(scan, home, write_skill, monkeypatch):
    gone, locked = write_skill("gone", "One."), write_skill("locked", "Two.")
    write_skill("open", "Three.")
    shutil.rmtree(gone.parent)
    assert scan().is_gone(gone)

    def scandir(path, listed=os.scandir):  # a mode would not stop a test that runs as root
        if path == str(locked.parent):
            raise PermissionError(13, "Permission denied")
        return listed(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        library = scan()
    assert (scanned_ids(library), library.is_gone(gone)) == (["open"], False)
    assert "Permission denied" in library.warnings[0].message

    home.skills.rename(home.root / "away")
    assert not scan().is_gone(gone)


def test_folders_past_the_depth_limit_are_refused(ask, write_skill):
    write_skill("deep", "Deep.", folder="d/" * 20)
    write_skill("deeper", "Deeper.", folder="d/" * 21)
    listed = ask("list")
    assert ids(listed) == ["deep"]
    assert "over 20 folders deep" in listed["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("legend", "../../library/legend", "only a path"),
        ("legend/SKILL.md.txt", "Words.", "call it SKILL.md"),
        ("LICENSE", "MIT", None),
        ("SKILLS.md", "An index.", None),
    ],
)
def test_a_file_that_was_meant_as_a_skill_is_pointed_out(ask, home, write, name, text, warning):
    write(home.skills / name, text)
    assert [warning in each["message"] for each in ask("list")["warnings"]] == (
        [True] if warning else []
    )


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such a name")
def test_a_folder_name_that_is_not_utf8_loads_and_is_cached(ask, home, write):
    write(home.skills / os.fsdecode(b"caf\xe9") / "SKILL.md", "Serve coffee.")
    listed = ask("list")
    ask("index")
    assert ids(listed) == ["caf\ufffd"]
    assert any((home.cache / "skills").iterdir())
    assert ask("list")["skills"] == listed["skills"]


def test_a_root_with_too_many_folders_is_searched_no_further(scan, home, write_skill, monkeypatch):
    monkeypatch.setattr("sea.skills.discovery.MAX_FOLDERS", 3)
    for name in "abcd":
        write_skill(name, "Do it.")
    library = scan()
    assert [skill.id for skill in library.skills] == ["a", "b"]
    assert [(each.path, "too many" in each.message) for each in library.warnings] == [
        (home.skills, True)
    ]
    assert not library.is_gone(home.skills / "e/SKILL.md")
