import json
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest

from sea import Sea


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def new_repository(folder):
    (folder / "src").mkdir(parents=True)
    git(folder, "init")
    return folder


def add_worktree(repository, folder):
    git(repository, "commit", "--allow-empty", "-m", "first")
    git(repository, "worktree", "add", folder)
    return folder


@pytest.fixture
def shop(tmp_path, cli, configure, write_skill):
    """A repository with no commit or remote, in which deploy is muted."""
    configure('[embedding]\nbackend = "off"\n')
    write_skill("deploy", "Release a service.")
    folder = new_repository(tmp_path / "shop")
    assert cli("mute", "deploy", "--here", "--project", folder).exit_code == 0
    return folder


def creation_time(folder):
    if hasattr(folder.stat(), "st_birthtime"):
        return folder.stat().st_birthtime
    return int(subprocess.check_output(["stat", "--format=%W", folder]))


def is_muted(folder):
    with Sea(project=folder) as sea:
        return not sea.route("/deploy").activated


def note_titles(cli, folder):
    listed = json.loads(cli("note", "list", "--json", "--project", folder).stdout)
    return sorted(note["title"] for note in listed["notes"])


def test_a_mute_outlasts_a_rename_and_nothing_is_put_in_the_working_tree(shop, tmp_path):
    renamed = shop.rename(tmp_path / "store")

    assert is_muted(renamed / "src")
    assert is_muted(renamed.rename(tmp_path / "market"))
    assert git(tmp_path / "market", "status", "--porcelain", "--ignored") == ""


def test_a_copy_is_another_project_even_once_the_original_is_renamed(shop, tmp_path):
    copy = shutil.copytree(shop, tmp_path / "copy")
    renamed = shop.rename(tmp_path / "store")

    assert (is_muted(copy), is_muted(renamed)) == (False, True)


@pytest.mark.parametrize(
    "make",
    [shutil.copytree, lambda _, path: new_repository(path), lambda _, path: path.mkdir()],
    ids=["copy", "repository", "folder"],
)
def test_what_takes_a_renamed_projects_place_is_another_project(shop, tmp_path, make):
    renamed = shop.rename(tmp_path / "store")
    make(renamed, shop)

    assert (is_muted(shop), is_muted(renamed)) == (False, True)


def test_a_renamed_worktree_is_still_the_project_and_a_clone_is_not(shop, tmp_path):
    tree = add_worktree(shop, tmp_path / "tree").rename(tmp_path / "moved")
    git(tmp_path, "clone", shop, "clone")

    assert (is_muted(tree), is_muted(tmp_path / "clone")) == (True, False)


def test_a_mute_stored_under_the_paths_key_is_adopted(shop, tmp_path, home):
    older = new_repository(tmp_path / "older")
    state = home.memory / "deploy/state.json"
    mutes = [{"project": f"older-{sha256(bytes(older)).hexdigest()[:8]}"}]
    state.write_text(json.dumps(json.loads(state.read_text()) | {"mutes": mutes}))

    assert is_muted(older)
    assert is_muted(older.rename(tmp_path / "newer"))


def test_a_projects_own_skill_keeps_its_lessons_through_a_rename(shop, tmp_path, cli, write_skill):
    write_skill("restock", "Order more goods.", root=shop / ".claude/skills")
    cli("teach", "restock", "the shelves look bare", "--project", shop)

    with Sea(project=shop.rename(tmp_path / "store")) as sea:
        assert list(sea.route("the shelves look bare").activated) == ["restock"]


@pytest.mark.parametrize("damage", ["", "[]", '{"key": 1}', "\0"])
def test_a_damaged_id_is_no_error(shop, cli, damage):
    (shop / ".git/sea-project").write_text(damage)

    assert cli("mute", "deploy", "--here", "--project", shop).exit_code == 0
    assert is_muted(shop)


def test_an_id_that_is_a_link_is_not_written_through(shop, tmp_path):
    other, victim = new_repository(tmp_path / "other"), tmp_path / "victim"
    victim.write_text("mine")
    (other / ".git/sea-project").symlink_to(victim)

    assert not is_muted(other)
    assert victim.read_text() == "mine"


def test_a_deleted_note_is_restored_after_a_rename_but_not_in_a_newcomer(shop, tmp_path, cli):
    cli("note", "add", "Sort first", "Or paging breaks.", "--project", shop)
    cli("note", "delete", "sort-first", "--project", shop)
    renamed = shop.rename(tmp_path / "store")

    assert cli("note", "restore", "sort-first", "--project", new_repository(shop)).exit_code == 1
    assert cli("note", "restore", "sort-first", "--project", renamed).exit_code == 0
    assert note_titles(cli, renamed) == ["Sort first"]


def test_worktrees_share_the_notes_that_git_does_not_carry(shop, tmp_path, cli):
    cli("note", "add", "Committed", "Text.", "--project", shop)
    git(shop, "add", ".memory")
    tree = add_worktree(shop, tmp_path / "tree")
    cli("note", "add", "From main", "Text.", "--project", shop)
    cli("note", "add", "From the tree", "Text.", "--project", tree)
    cli("note", "delete", "committed", "--project", tree)

    assert note_titles(cli, tree) == ["From main", "From the tree"]
    assert note_titles(cli, shop) == ["Committed", "From main", "From the tree"]
    refused = cli("note", "delete", "from-main", "--project", tree)
    assert (refused.exit_code, str(Path(shop, ".memory")) in refused.stderr) == (1, True)


def test_a_folder_outside_git_keeps_its_mute_through_a_rename_and_git_init(shop, tmp_path, cli):
    (plain := tmp_path / "plain").mkdir()
    if not creation_time(plain):
        pytest.skip("this file system keeps no time of creation")
    assert f"muted in {plain}." in cli("mute", "deploy", "--here", "--project", plain).stdout

    renamed = plain.rename(tmp_path / "renamed")
    shutil.copytree(renamed, plain)

    assert (is_muted(plain), is_muted(renamed)) == (False, True)
    assert f"muted in {renamed}" in cli("status", "deploy").stdout
    assert is_muted(new_repository(renamed))
    shutil.rmtree(renamed)
    renamed.mkdir()
    assert not is_muted(renamed)


def test_a_git_folder_left_in_a_shared_folder_makes_no_project_of_it(shop, tmp_path, cli):
    (plain := tmp_path / "shared/plain").mkdir(parents=True)
    plain.parent.chmod(0o1777)
    (plain.parent / ".git").mkdir()

    assert f"muted in {plain}." in cli("mute", "deploy", "--here", "--project", plain).stdout


def test_nothing_is_written_into_a_git_folder_that_is_no_repository(shop, tmp_path, cli):
    (placeholder := tmp_path / "plain/.git").mkdir(parents=True)

    cli("mute", "deploy", "--here", "--project", placeholder.parent)

    assert list(placeholder.iterdir()) == []
