"""A short soak, and proof that each of its checks can fail."""

import copy
import json
import shutil
from dataclasses import replace

import pytest

from benchmarks import soak_checks as checks
from benchmarks.common import REPOSITORY, scratch
from benchmarks.soak import Soak
from sea.store.files.layout import Layout

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]

DEADLINE_MS = 10_000  # so long that a busy machine misses none


@pytest.fixture(scope="module")
def record():
    with scratch(keep_vectors=False) as folder:
        home = Layout(folder / "home")
        shutil.copytree(REPOSITORY / "skills", home.skills)
        soak = Soak(home, folder / "project", seed=1, deadline_ms=DEADLINE_MS)
        yield soak.run(seconds=25, hasty_kills=0)


@pytest.mark.parametrize("check", checks.CHECKS)
def test_it_holds(record, check):
    assert list(check(record)) == []


def test_the_soak_did_all_that_it_claims(record):
    kinds = {each.kind for each in record.writes}

    assert kinds >= {"edit", "rollback", "bump", "mute", "note", "teach"}
    assert len(record.kills) >= 2
    assert any(record.events(skill, "activation") for skill in record.skills())
    assert any(each.given for each in record.messages)
    assert list(record.home.glob("skill-memory/embedding-cache.npz")), "the model did not load"


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


def without(word):
    return lambda data: b"".join(each for each in data.splitlines(True) if word not in each)


def quiet_message(record, **changes):
    """Add one that came after all else, the last kill included."""
    now = max(each.ended for each in record.messages) + 10
    message = checks.Message("late", now, now + 0.1, 0, b'{"activated":[]}', b"", answered=True)
    record.messages.append(replace(message, **changes))
    return record.messages[-1]


def log_of(record):
    skill = max(record.skills(), key=lambda each: len(record.events(each, "injection")))
    return record.folder(skill) / "activation-log.jsonl"


def hook_blocks_the_message(record):
    quiet_message(record, exit_code=2)


def hook_gives_up_for_no_reason(record):
    quiet_message(record, answered=False)


def hook_waits_twice_the_deadline(record):
    message = quiet_message(record, answered=False)
    record.messages[-1] = replace(message, ended=message.began + 2 * DEADLINE_MS / 1000)


def daemon_stays_dead(record):
    record.kills.append(record.messages[-1].ended)


def command_crashes(record):
    record.commands.append(checks.Command(("mute",), 1, "Traceback"))


def rollback_loses_the_edit_before_it(record):
    edit = record.reported("edit")[0]
    (record.folder(edit.subject) / f"snapshots/v{edit.name}.md").unlink()


def last_edit_is_overwritten(record):
    rewrite(record.home / "skills/deploy/SKILL.md", without(b"The last edit"))


def snapshot_is_overwritten(record):
    rewrite(record.folder("deploy") / "snapshots/v1.0.0.md", bytes.upper)


def mute_is_dropped(record):
    mute = record.reported("mute")[0]
    rewrite(record.folder(mute.subject) / "activation-log.jsonl", without(mute.name.encode()))


def mute_is_ignored(record):
    mute = record.reported("mute")[0]
    answer = json.dumps({"activated": [mute.subject]}).encode()
    quiet_message(record, began=mute.time + 0.1, ended=mute.time + 0.2, stdout=answer)


def appended_line_is_overwritten(record):
    rewrite(record.project / ".memory/context/shared.md", without(b"item-0"))


def note_is_left_out_of_the_index(record):
    rewrite(record.project / ".memory/index.md", without(b"item-1"))


def lesson_is_dropped(record):
    (record.folder(record.reported("teach")[0].subject) / "examples.jsonl").unlink()


def count_is_lost(record):
    path = log_of(record).with_name("state.json")
    state = json.loads(path.read_bytes())
    path.write_text(json.dumps(state | {"total_activations": state["total_activations"] - 1}))


def answer_is_not_logged(record):
    quiet_message(record, stdout=b'{"activated":["deploy"]}')


def answer_is_logged_twice(record):
    rewrite(log_of(record), lambda data: data + data)


def database_is_torn(record):
    rewrite(record.home / "logs/journal.sqlite", lambda data: data[:100] + bytes(len(data) - 100))


def daemon_logs_an_error(record):
    rewrite(record.home / "run/daemon.log", lambda data: data + b"2026-03-01 ERROR It failed.\n")


def message_is_written_down(record):
    (record.home / "cache/debug").write_text(quiet_message(record, text="late (9.9)").text)


FAULTS = {
    hook_blocks_the_message: checks.no_hook_fails,
    hook_gives_up_for_no_reason: checks.no_hook_fails,
    hook_waits_twice_the_deadline: checks.no_hook_overruns,
    daemon_stays_dead: checks.the_daemon_comes_back,
    command_crashes: checks.no_command_fails,
    rollback_loses_the_edit_before_it: checks.no_version_is_lost,
    last_edit_is_overwritten: checks.no_version_is_lost,
    snapshot_is_overwritten: checks.versions_agree_with_snapshots,
    mute_is_dropped: checks.no_mute_is_lost,
    mute_is_ignored: checks.no_muted_skill_is_given,
    appended_line_is_overwritten: checks.no_note_or_lesson_is_lost,
    note_is_left_out_of_the_index: checks.no_note_or_lesson_is_lost,
    lesson_is_dropped: checks.no_note_or_lesson_is_lost,
    count_is_lost: checks.state_agrees_with_the_logs,
    answer_is_not_logged: checks.logs_agree_with_the_answers,
    answer_is_logged_twice: checks.logs_agree_with_the_answers,
    database_is_torn: checks.nothing_is_damaged,
    daemon_logs_an_error: checks.nothing_is_damaged,
    message_is_written_down: checks.no_message_is_stored,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_noticed(record, fault, tmp_path):
    spoilt = copy.deepcopy(record)
    sockets = shutil.ignore_patterns("*.sock")
    spoilt.home = shutil.copytree(record.home, tmp_path / "copy", ignore=sockets)
    spoilt.project = shutil.copytree(record.project, tmp_path / "project")
    assert not list(FAULTS[fault](spoilt))

    fault(spoilt)

    assert list(FAULTS[fault](spoilt))


def test_each_check_has_a_fault():
    assert set(FAULTS.values()) == set(checks.CHECKS)
