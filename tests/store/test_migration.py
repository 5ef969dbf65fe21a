"""Format 1 becomes format 2, with nothing lost and no project's text left in the home's git.

format-1-project/ was made by the first release's own commands, less the caches. Never change it.
Its names are percent-encoded, and what depends on where it lies is in braces.
"""

import hmac
import subprocess
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

import pytest

from sea import Sea
from tests.helpers import files_under
from tests.hosts.samples import write_transcript
from tests.store.helpers import git, killed_at_each_write, read_json, read_lines

STORED = Path(__file__).with_name("format-1-project")
BACKUP = "take a backup of the database"


def digest(value):
    return sha256(value if isinstance(value, bytes) else str(value).encode()).hexdigest()


@pytest.fixture
def released(tmp_path):
    settings = (STORED / "user/%2Eclaude/settings.json").read_text()
    marks = {
        "{root}": tmp_path.as_posix(),
        "{project}": f"work-{digest(tmp_path / 'work')[:8]}",
        "{notes}": digest(tmp_path / "work/.memory")[:12],
        "{backups}": digest(f"{tmp_path}/user/.claude/settings.json:None")[:8],
        "{settings}": digest(settings.replace("{root}", tmp_path.as_posix())),
    }
    for path in files_under(STORED):
        name, text = unquote(path.relative_to(STORED).as_posix()), path.read_text()
        for mark, value in marks.items():
            name, text = name.replace(mark, value), text.replace(mark, value)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(path.stat().st_mode)
    git("init -b main")


def keyed(home, message):
    return hmac.digest((home.keys / "message").read_bytes(), message.encode(), "sha256").hex()


def staged_with(home, text):
    git(f"-C {home.root} add -A")
    command = ["git", "-C", home.root, "grep", "--cached", "-il", text]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()


def test_everything_is_there_after_the_migration(released, ask, cli, home, tmp_path, user_home):
    cli("index")

    assert read_json(home.memory / "format.json") == {"format": 2}
    assert [each["id"] for each in ask("list")["skills"] if each["muted"]] == ["portal"]
    assert ask("route", "stash the crown jewels")["activated"] == ["backup"]
    assert ask("rollback", "portal")["restored"] == "1.0.0"
    cli("remove", "--restore", "bread")
    assert (home.skills / "bread/ratios.txt").read_text() == "75% water\n"
    for slug, text in ("keep", "first"), ("gone", "deleted text"):
        cli("note", "restore", slug)
        assert ask("note", "show", slug)["text"] == text
    cli("disconnect", "claude-code")
    assert read_json(user_home / ".claude/settings.json") == {"skillListingBudgetFraction": 0.05}


def test_an_old_version_gets_its_scripts_from_the_trash(released, cli, home):
    cli("rollback", "backup")

    (script,) = (home.skills / "backup/scripts").iterdir()
    assert (script.name, script.stat().st_mode & 0o100) == ("old.sh", 0o100)


def test_an_old_version_that_is_only_text_leaves_the_scripts_and_says_so(released, cli, home):
    home.trash.rename(home.root / "emptied")

    assert "kept only the SKILL.md of 1.0.0" in cli("rollback", "backup").stdout
    assert (home.skills / "backup/scripts/new.sh").exists()


def test_feedback_marks_an_old_activation(released, ask, home):
    assert ask("feedback", "backup", "--wrong")["learned"]

    (signal,) = read_lines(home.memory / "backup/learned.jsonl")
    assert (signal["wanted"], signal["message_hash"]) == (False, digest(BACKUP))


def test_feedback_on_the_same_message_overrules_an_old_lesson(released, ask, home):
    with Sea() as library:
        library.turn(BACKUP)

    ask("feedback", "backup", "--wrong")

    (signal,) = read_lines(home.memory / "backup/learned.jsonl")
    assert (signal["wanted"], signal["message_hash"]) == (False, keyed(home, BACKUP))
    assert "backup" not in ask("route", BACKUP)["activated"]


def test_a_killed_migration_is_finished_by_the_next_command(
    released, keywords_only, home, tmp_path, ask, cli
):
    git(f"init {home.root}")
    assert staged_with(home, "CLIENT-SECRET")
    before = files_under(home.memory) | files_under(home.trash) | files_under(home.backups)
    del before[home.memory / "format.json"], before[home.memory / "reload-signal.json"]

    for _ in killed_at_each_write(home, tmp_path, "bump", "backup", "minor"):
        cli("watch", "--check")

        assert read_json(home.memory / "format.json") == {"format": 2}
        assert not staged_with(home, "portal")
        changed = {path.name for path, data in before.items() if path.read_bytes() != data}
        assert changed <= {"versions.json"}
        assert len(ask("history", "portal")["versions"]) == 2
        assert ask("history", "backup")["versions"][1]["source"] == "add"


@pytest.mark.parametrize("own_rules", [None, "*.bak\n"])
def test_the_homes_git_gets_no_projects_text_and_no_key(
    write_skill, cli, home, tmp_path, own_rules
):
    write_skill("mine", "Tidy a desk.")
    if own_rules:
        (home.root / ".gitignore").write_text(own_rules)
    path = write_skill("portal", "Deploy the acme portal.", root=tmp_path / "work/.claude/skills")
    path.with_name("run.sh").write_text("acme")
    write_skill("other", "Bill acme.", root=tmp_path / "loose")
    cli("index")
    cli("--skills", tmp_path / "loose", "index")
    cli("teach", "portal", "ship it")
    cli("note", "add", "Keep", "acme")
    cli("note", "delete", "keep")
    git(f"init {home.root}")

    assert not staged_with(home, "acme")
    assert not staged_with(home, (home.keys / "message").read_text())
    assert staged_with(home, "desk") == ["skills/mine/SKILL.md"]
    assert not own_rules or (home.root / ".gitignore").read_text() == own_rules


def test_no_stored_hash_confirms_a_guess_at_a_message(write_skill, cli, ask, home, user_home):
    path = write_skill("backup", "Back up the database. Use when the user asks for a backup.")
    write_transcript("claude-code", user_home, Path.cwd(), [("dump it", path)], "s1")
    cli("index")
    with Sea() as library:
        assert library.turn(BACKUP).activated == ("backup",)
    cli("feedback", "backup", "--useful")
    assert ask("replay", "--learn")["learned"] == 1
    cli("teach", "backup", "save it")

    stored = b"".join(files_under(home.root).values())
    assert keyed(home, BACKUP).encode() in stored
    assert not any(digest(each)[:16].encode() in stored for each in (BACKUP, "dump it", "save it"))
    assert (home.keys / "message").stat().st_mode & 0o077 == 0
