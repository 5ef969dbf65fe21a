"""A version is the whole folder, and a bare rollback stays within one checkout."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sea.engine.watcher import Reloader
from sea.store import contents
from tests.helpers import eventually
from tests.store.helpers import DEPLOY, append, git, killed_at_each_write, record, version_names

pytestmark = pytest.mark.usefixtures("keywords_only")


def put(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): (
            path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        )
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


@pytest.fixture
def folder(write_skill):
    folder = write_skill("deploy", DEPLOY, "Run scripts/old.sh\n").parent
    put(folder / "scripts/old.sh", "old\n", 0o755)
    put(folder / "references/deep/api.md", "api\n")
    put(folder / ".token", "secret\n", 0o600)
    (folder / "run").symlink_to("scripts/old.sh")
    record()
    return folder


def rework(folder):
    append(folder / "SKILL.md", "Now run tools/new.sh\n")
    shutil.rmtree(folder / "references")
    put(folder / "references", "a file where a folder was\n")
    put(folder / "tools/new.sh", "new\n", 0o755)
    (folder / "scripts/old.sh").chmod(0o644)
    (folder / ".token").unlink()
    (folder / "run").unlink()
    put(folder / "run/notes.md", "a folder where a link was\n")


def test_rollback_restores_the_folder_and_a_second_one_undoes_it(folder, cli):
    first = tree(folder)
    rework(folder)
    second = tree(folder)

    assert "tools/new.sh" in json.loads(cli("rollback", "deploy", "--json").stdout)["files"]
    assert tree(folder) == first
    assert not (folder / "tools").exists()

    cli("rollback", "deploy")
    assert tree(folder) == second


def test_a_script_or_its_run_bit_alone_makes_a_version(folder, ask, cli):
    ask("watch", "--check")
    put(folder / "scripts/old.sh", "bad\n", 0o755)
    assert "-old\n+bad" in cli("diff", "deploy").stdout
    assert [each["summary"] for each in ask("watch", "--check")["changes"]] == [
        "Changed scripts/old.sh"
    ]

    (folder / "scripts/old.sh").chmod(0o644)

    assert [each["version"] for each in ask("watch", "--check")["changes"]] == ["1.0.2"]


def test_a_watcher_follows_scripts_and_records_a_change(folder, sea, home):
    reloader, script = Reloader(lambda: [sea]), folder / "scripts/old.sh"
    assert str(script.parent) in reloader.sweep(prompted=True).folders
    assert reloader.matters(str(script))
    put(script, "changed\n", 0o755)

    eventually(lambda: not reloader.sweep(prompted=False).again)

    assert version_names(home.memory / "deploy") == ["1.0.0", "1.0.1"]


def test_generated_files_and_inner_skills_are_no_part_of_a_version(folder, write_skill, cli, home):
    for name in ("scripts/__pycache__/old.pyc", "node_modules/a/b.js", "env/pyvenv.cfg", "a.log"):
        put(folder / name, "made by a tool")
    write_skill("canary", "Watch a canary.", root=folder)
    record()
    assert version_names(home.memory / "deploy") == ["1.0.0"]
    before = tree(folder)
    append(folder / "SKILL.md", "Typo")

    cli("rollback", "deploy")

    assert tree(folder) == before


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ENTRIES"])
def test_what_is_over_the_limit_is_named_and_left_alone(folder, cli, monkeypatch, limit):
    monkeypatch.setattr(contents, limit, 30)
    for number in range(40):
        put(folder / f"data/{number}.csv", "x" * 100)
    before = tree(folder)
    put(folder / "scripts/old.sh", "bad\n", 0o755)

    said = cli("rollback", "deploy").stdout

    assert tree(folder) == before
    assert "over the limit of 2,000 files and 50 MiB: data" in said


@pytest.mark.parametrize("lose", ["remove", "folder", "text"])
def test_a_lost_skill_comes_back_whole(folder, cli, lose):
    before = tree(folder)
    if lose == "remove":
        cli("remove", "deploy")
    elif lose == "folder":
        shutil.rmtree(folder)
    else:
        (folder / "SKILL.md").unlink()
        put(folder / "mine.txt", "never recorded")

    done = json.loads(cli("rollback", "deploy", "--json").stdout)

    assert tree(folder) == before
    assert json.loads(cli("remove", "--list", "--json").stdout) == {"trash": []}
    if lose == "text":
        cli("rollback", "deploy", done["replaced"])
        assert (folder / "mine.txt").read_text() == "never recorded"


def test_updates_store_a_file_once_and_can_be_rolled_back(write_skill, tmp_path, cli, home):
    source, asset = write_skill("deploy", DEPLOY, root=tmp_path / "src").parent, "asset" * 1000
    put(source / "asset.bin", asset)
    for number in range(4):
        put(source / "run.sh", f"run {number}", 0o755)
        cli("add", source)

    cli("rollback", "deploy")

    assert (home.skills / "deploy/run.sh").read_text() == "run 2"
    copies = {path.stat().st_ino for path in home.root.rglob("*") if path.stat().st_size == 5000}
    assert len(copies) == 2, "the live one, and the stored one"

    cli("remove", "--restore", "deploy")
    append(home.skills / "deploy/asset.bin", "edited in place")
    cli("rollback", "deploy", "1.0.0")
    assert (home.skills / "deploy/asset.bin").read_text() == asset


def test_a_lost_stored_copy_stops_a_rollback_before_it_changes_anything(folder, cli, home):
    rework(folder)
    shutil.rmtree(home.memory / ".contents")
    before = tree(folder)

    assert "is missing or damaged" in cli("rollback", "deploy").stderr
    record()
    assert tree(folder) == before


@pytest.mark.parametrize("name", ["../outside", "out/outside"])
def test_an_edited_list_writes_nothing_outside_the_folder(folder, cli, home, name):
    path = home.memory / "deploy/files/v1.0.0.json"
    listed = json.loads(path.read_text())
    rework(folder)
    record()
    path.write_text(json.dumps({"out": listed["run"] | {"content": ".."}, name: listed[".token"]}))

    cli("rollback", "deploy")

    assert not (folder.parent / "outside").exists()


def test_the_next_command_finishes_a_killed_rollback(folder, home, tmp_path, cli):
    first = tree(folder)
    rework(folder)
    second = tree(folder)
    record()

    for step in killed_at_each_write(home, tmp_path, "rollback", "deploy"):
        if "rollback" in (home.memory / "deploy/versions.json").read_text().split('"'):
            assert tree(folder) == first
        elif step % 2:
            assert cli("rollback", "deploy").exit_code == 0
            assert tree(folder) == first
        else:
            record()
            assert tree(folder) in (first, second)
        assert len(version_names(home.memory / "deploy")) == 2 + (tree(folder) == first)


def test_a_killed_update_is_finished_by_repeating_it(folder, home, tmp_path, cli):
    (folder / ".token").unlink()
    source = shutil.copytree(folder, tmp_path / "src/deploy")
    put(source / "scripts/old.sh", "theirs\n", 0o755)
    mine = tree(folder)

    for _ in killed_at_each_write(home, tmp_path, "add", source, "--replace"):
        assert cli("add", source, "--replace").exit_code == 0
        assert (folder / "scripts/old.sh").read_text() == "theirs\n"
        assert str(source) in (home.memory / "deploy/source.json").read_text()
        cli("rollback", "deploy")
        assert tree(folder) == mine


def test_the_trash_keeps_its_order_when_the_clock_goes_back(write_skill, cli, monkeypatch):
    for year in (2030, 2020):
        monkeypatch.setattr(
            "sea.store.files.trash.now", lambda at=year: datetime(at, 1, 1, tzinfo=UTC)
        )
        path = write_skill("deploy", DEPLOY, f"Of {year}.")
        cli("remove", "deploy")

    cli("remove", "--restore", "deploy")

    assert path.read_text().endswith("Of 2020.")


@pytest.fixture(params=["SKILL.md", "run.sh"])
def edit(request, write_skill, tmp_path):
    """A project's skill, committed as "main". It sets or reads the last word of one file."""
    write_skill("deploy", DEPLOY, root=tmp_path / "work/.claude/skills")

    def edit(word=None, *, commit=False, seen=True):
        path = Path(".claude/skills/deploy", request.param)
        text = path.read_text() if path.exists() else ""
        if word is None:
            return text.split()[-1]
        path.write_text(f"{text.partition('Word:')[0]}Word: {word}\n")
        if commit:
            git("add -A", f"commit -m {word}")
        if seen:
            record()
        return None

    git("init -b main")
    edit("main", commit=True)
    return edit


def switch(branch):
    git(f"checkout {branch}")
    record()


def test_switching_branches_makes_no_version_and_no_way_back(edit, cli):
    switch("-b exp")
    edit("draft")
    edit("experiment", commit=True)
    for branch in ("main", "exp", "main"):
        switch(branch)

    history = json.loads(cli("history", "deploy", "--json").stdout)
    assert (len(history["versions"]), history["current_version"]) == (3, "1.0.0")
    assert "no earlier text in this checkout" in cli("rollback", "deploy").stderr
    switch("exp")
    cli("rollback", "deploy")
    assert edit() == "draft"


@pytest.mark.parametrize(("start", "goal"), [("exp", "main"), ("main", "exp")])
def test_an_edit_after_an_unseen_switch_goes_back_to_its_own_branch(edit, cli, start, goal):
    switch("-b exp")
    edit("exp", commit=True)
    switch(start)
    git(f"checkout {goal}")
    edit("typo", seen=False)

    cli("rollback", "deploy")

    assert edit() == goal


def test_an_uncommitted_edit_comes_along_to_a_new_branch(edit, cli):
    edit("draft")
    git("checkout -b exp")
    edit("typo")

    cli("rollback", "deploy")

    assert edit() == "draft"


def test_each_worktree_goes_back_to_its_own_text(edit, cli, tmp_path, monkeypatch):
    git("worktree add ../other -b exp")
    edit("draft")
    monkeypatch.chdir(tmp_path / "other")
    edit("experiment")
    monkeypatch.chdir(tmp_path / "work")
    edit("typo")

    cli("rollback", "deploy")
    assert edit() == "draft"

    monkeypatch.chdir(tmp_path / "other")
    cli("rollback", "deploy")
    assert edit() == "main"


def test_a_renamed_project_keeps_its_way_back(edit, cli, tmp_path, monkeypatch):
    edit("draft")
    monkeypatch.chdir((tmp_path / "work").rename(tmp_path / "renamed"))
    edit("typo")

    cli("rollback", "deploy")

    assert edit() == "draft"


def test_a_rewritten_data_file_levels_off_and_a_script_s_versions_stay(
    folder, cli, home, monkeypatch, write_skill
):
    monkeypatch.setattr("sea.store.versions._REWRITE_BYTES", 50_000)
    other = write_skill("other", "Something else.").parent
    put(other / "seed", "03" * 5000)
    for n in range(30):
        put(folder / "data.json", f"{n:02}" * 5000)
        if n in (0, 2):
            put(folder / "scripts/old.sh", f"step {n}\n", 0o755)
        record()

    stored = [path for path in home.memory.glob(".contents/*/*") if path.stat().st_size == 10_000]
    assert len(stored) <= 13
    assert cli("rollback", "deploy").exit_code == 0
    assert (folder / "data.json").read_text() == "28" * 5000
    assert cli("rollback", "deploy", "1.0.2").exit_code == 0
    assert (folder / "scripts/old.sh").read_text() == "step 0\n"
    (other / "seed").unlink()
    assert cli("rollback", "other").exit_code == 0
    assert (other / "seed").read_text() == "03" * 5000


def test_a_removed_skill_that_is_moved_back_and_edited_can_be_rolled_back(folder, cli, home):
    cli("remove", "deploy")
    next(home.trash.glob("skills/*/content")).rename(folder)
    append(folder / "scripts/old.sh", "broken\n")

    assert cli("rollback", "deploy", "1.0.0").exit_code == 0
    assert (folder / "scripts/old.sh").read_text() == "old\n"


def test_a_rollback_that_undoes_only_data_names_the_earlier_text(folder, cli):
    append(folder / "SKILL.md", "Broken.\n")
    record()
    put(folder / "data.json", "1")

    assert (
        "To undo its last edit too: sea rollback deploy 1.0.0" in cli("rollback", "deploy").stdout
    )
