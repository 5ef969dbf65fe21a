"""Notes and connections after a kill, and after the clock was set back."""

import os
from pathlib import Path

import pytest

from tests.store.helpers import read_json, start_python

pytestmark = pytest.mark.usefixtures("keywords_only")

KILLED_AT = """
import os, runpy, signal, sys

name, left = sys.argv[1], iter(range(int(sys.argv[2])))
def kill(event, arguments):
    if event == "os.rename" and arguments[1].endswith(name) and next(left, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
del sys.argv[1:3]
runpy.run_module("sea", run_name="__main__")
"""


def kill_at(name, *command, after=0):
    with start_python(KILLED_AT, name, after, *command) as process:
        process.communicate()
    assert process.returncode < 0


def test_a_killed_update_leaves_no_draft_and_does_not_hide_the_text_before(cli):
    cli("note", "add", "Keep", "first")
    cli("note", "update", "keep", "second")
    kill_at("keep.md", "note", "update", "keep", "third")

    cli("note", "restore", "keep")

    assert Path(".memory/context/keep.md").read_text().endswith("first\n")
    assert not list(Path(".memory").rglob("*.tmp"))


def test_a_note_is_restored_in_order_after_the_clock_goes_back(cli, home):
    cli("note", "add", "Keep", "first")
    cli("note", "update", "keep", "second")
    (kept,) = home.trash.rglob("2*.md")
    kept.rename(kept.with_name("20990101T000000.000000.md"))
    cli("note", "update", "keep", "third")
    cli("note", "delete", "keep")

    cli("note", "restore", "keep")

    assert Path(".memory/context/keep.md").read_text().endswith("third\n")


@pytest.mark.parametrize(
    ("name", "after"), [("/settings.json", 0), ("receipt.json", 0), ("receipt.json", 1)]
)
def test_disconnect_restores_the_settings_after_a_killed_connect(cli, user_home, name, after):
    settings = user_home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text('{"skillListingBudgetFraction": 0.05}')
    kill_at(name, "connect", "claude-code", "--slim", after=after)

    cli("disconnect", "claude-code")

    assert read_json(settings) == {"skillListingBudgetFraction": 0.05}


def test_a_write_deletes_old_drafts_and_no_other_file(cli):
    names = [".a.0123abcd.tmp", ".b.0123abcd.tmp", ".mine.tmp"]
    folder = Path.cwd()
    for name in names:
        (folder / name).touch()
    for name in names[::2]:
        os.utime(folder / name, (1, 1))

    assert cli("scripts", folder).exit_code == 0

    assert sorted(each.name for each in folder.glob(".*")) == names[1:]
