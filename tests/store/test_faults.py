import errno
import gzip
import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from sea.engine import Engine
from sea.errors import StorageError
from sea.store.files.log import START
from sea.store.versions import hash_of
from tests.store.helpers import (
    BREAD,
    DEPLOY,
    LOAF,
    SHIP,
    VICTIM,
    activate,
    append,
    edit_json,
    entity_of,
    read_json,
    start_python,
    version_names,
)

WRITER = """
import sys
from sea.engine import Engine
from sea.store.files import log
log.ROTATE_AT_BYTES = 100_000
sea = Engine()
entity = sea.store.of(sea.library.find("deploy"))
for number in range(500):
    entity.record_activation(f"{sys.argv[1]} {number}", score=0.9, was_injected=True)
"""


@pytest.fixture
def path(write_skill):
    return write_skill("deploy", DEPLOY, "Tag the release.\n")


@pytest.fixture
def deploy(path, sea):
    sea.record()
    return entity_of(sea, "deploy")


def test_eight_writers_agree_with_the_log_across_rotations(deploy, sea):
    writers = [start_python(WRITER, number) for number in range(8)]
    followed, position = [], START
    while True:
        finished = all(writer.poll() is not None for writer in writers)
        for event, reached in deploy.log.since(position):
            followed.append(event.message_hash)
            position = reached
        sea.record()  # compresses what has rotated
        if finished:
            break
        time.sleep(0.2)

    assert [writer.wait() for writer in writers] == [0] * 8
    hashes = [event.message_hash for event in deploy.log.events()]
    assert read_json(deploy.folder / "state.json")["total_activations"] == 4000
    assert len(hashes) == len(set(hashes)) == 4000
    assert followed == hashes
    assert [event.message_hash for event in deploy.log.newest_first()] == hashes[::-1]
    assert len(list(deploy.folder.glob("activation-log.*.jsonl.gz"))) > 3
    assert not list(deploy.folder.glob("activation-log.*.jsonl"))


@pytest.mark.parametrize("command", ["watch --check", "rollback deploy"])
def test_a_kill_at_any_write_leaves_a_home_that_opens(command, deploy, path, home, tmp_path):
    with Engine() as sea:
        sea.refresh(record=True)
    first = path.read_bytes()
    append(path, "An edit.\n")
    edited = path.read_bytes()
    pristine = shutil.copytree(home.root, tmp_path / "pristine")

    with start_python(VICTIM, *command.split()) as victim:
        for step in itertools.count():
            shutil.rmtree(home.root)
            shutil.copytree(pristine, home.root)
            print(step, file=victim.stdin, flush=True)
            code = next(int(line[5:]) for line in victim.stdout if line.startswith("exit "))

            assert path.read_bytes() in (first, edited)
            with Engine() as sea:
                sea.refresh(record=True)
                assert sea.route(SHIP).ranked[0].skill == "deploy"
            versions = deploy.history().versions
            texts = [deploy.versions.snapshot(each) for each in versions]
            assert texts == [first, edited, first][: 2 + (path.read_bytes() == first)]
            assert [each.hash for each in versions] == list(map(hash_of, texts))
            if code != -signal.SIGKILL:
                break

    assert code == 0
    assert step > 5


def test_a_kill_between_compressing_and_deleting_repeats_no_event(deploy, sea):
    activate(deploy, 3)
    rotated = deploy.log.path.rename(deploy.folder / "activation-log.000001.jsonl")
    Path(f"{rotated}.gz").write_bytes(gzip.compress(rotated.read_bytes()))

    assert len(list(deploy.log.events())) == 3
    sea.record()
    assert (len(list(deploy.log.events())), rotated.exists()) == (3, False)


KILLED_WRITER = """
import os, signal
from sea.engine import Engine
sea = Engine()
entity = sea.store.of(sea.library.find("deploy"))
os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
entity.record_activation("a message", score=0.9, was_injected=True)
"""


def test_an_event_that_a_kill_left_uncounted_is_counted_once(deploy):
    activate(deploy, 2)
    with start_python(KILLED_WRITER) as writer:
        assert writer.wait() == -signal.SIGKILL
    assert (deploy.state().total_activations, len(list(deploy.log.events()))) == (2, 3)

    Engine().record()
    assert deploy.state().total_activations == 3
    activate(deploy)
    assert deploy.state().total_activations == len(list(deploy.log.events())) == 4


def test_an_editor_that_saves_a_stale_state_loses_no_count_and_no_mute(deploy):
    state = deploy.folder / "state.json"
    opened = read_json(state)
    activate(deploy, 3)
    deploy.mute()
    deploy.log_event("injection")

    edit_json(state, **opened | {"hot_topics": ["canary"]})
    Engine().record()

    after = deploy.state()
    assert (after.total_activations, len(after.mutes), after.hot_topics[0]) == (3, 1, "canary")


def test_counters_that_a_person_wrote_are_not_added_to(deploy):
    activate(deploy, 3)
    (deploy.folder / "state.json").write_text('{"total_activations": 40}')

    activate(deploy)

    assert deploy.state().total_activations == 41


def test_a_torn_line_is_skipped_and_does_not_spoil_the_next(deploy):
    activate(deploy)
    append(deploy.log.path, '{"timestamp": "2026-03-01T09:12:44+00:00", "event_type": "activ')

    deploy.mute()

    assert [event.event_type for event in deploy.log.events()] == ["activation", "mute"]


def test_a_damaged_rotated_log_is_reported_and_the_rest_is_read(deploy, caplog):
    (deploy.folder / "activation-log.000001.jsonl.gz").write_bytes(b"not gzip")
    activate(deploy)

    assert len(list(deploy.log.events())) == len(list(deploy.log.newest_first())) == 1
    assert "000001.jsonl.gz is damaged" in caplog.text


@pytest.mark.parametrize("damage", [b'{"total_activations": 3, "hot_', b"", b"[]", b"\xff\x00"])
def test_a_damaged_state_is_set_aside_and_comes_back_from_the_log(deploy, damage, caplog):
    activate(deploy)
    deploy.reset()
    activate(deploy, 2)
    deploy.record_feedback(useful=True)
    deploy.mute(reason="freeze")
    before, state = deploy.state(), deploy.folder / "state.json"
    state.write_bytes(damage)

    assert deploy.state().mutes == before.mutes
    assert state.read_bytes() == damage
    Engine().record()

    assert deploy.state() == before
    [kept] = deploy.folder.glob("state.json.damaged-*")
    assert kept.read_bytes() == damage
    assert kept.name in caplog.text


@pytest.mark.parametrize("damage", [b'{"versions": [', b'{"versions": [{"version": "../x"}]}'])
def test_damaged_versions_are_set_aside_and_come_back(deploy, path, sea, damage, caplog):
    for number in range(11):
        append(path, f"Edit {number}.\n")
        sea.record()
    before = deploy.history().versions
    (deploy.folder / "versions.json").write_bytes(damage)

    Engine().record()

    assert version_names(deploy.folder) == [each.version for each in before]
    assert [(v.hash, v.changes) for v in deploy.history().versions] == [
        (v.hash, v.changes) for v in before
    ]
    [kept] = deploy.folder.glob("versions.json.damaged-*")
    assert kept.read_bytes() == damage
    assert kept.name in caplog.text


@pytest.fixture(params=[errno.ENOSPC, errno.EROFS], ids=["full", "read-only"])
def spoil_disk(request, home, monkeypatch):
    """Fail every write under the home. Permissions would not stop root, and CI often is root."""

    def refuse(target, writing):
        if writing and str(target).startswith(str(home.root)):
            raise OSError(request.param, os.strerror(request.param))

    def spoil():
        really_open = Path.open

        def open_file(target, mode="r", *rest, **options):
            refuse(target, set(mode) & set("wxa+"))
            return really_open(target, mode, *rest, **options)

        monkeypatch.setattr(Path, "open", open_file)
        return os.strerror(request.param)

    return spoil


def test_a_disk_that_takes_no_writes_gives_clear_errors_while_routing_goes_on(
    deploy, path, cli, spoil_disk
):
    append(path, "An edit.\n")
    edited = path.read_bytes()
    cause = spoil_disk()

    for command in ("mute deploy", "rollback deploy", "bump deploy minor", "watch --check"):
        result = cli(*command.split())
        assert (result.exit_code, cause in result.stderr) == (1, True)
    with pytest.raises(StorageError, match=cause):
        activate(deploy)

    assert "deploy" in cli("route", SHIP, "--all").stdout
    assert cli("status").exit_code == 0
    assert path.read_bytes() == edited


def test_an_activation_that_cannot_be_counted_is_not_logged_either(deploy, monkeypatch):
    def full(source, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    activate(deploy)
    monkeypatch.setattr(Path, "replace", full)

    with pytest.raises(StorageError):
        activate(deploy)
    assert deploy.state().total_activations == len(list(deploy.log.events())) == 1


def test_one_unusable_folder_does_not_hold_up_the_rest(path, write_skill, home, cli):
    write_skill("bread", "Bake bread.")
    (home.memory / "bread/state.json").mkdir(parents=True)

    result = cli("mute", "deploy")

    assert result.exit_code == 0
    assert "bread/state.json" in result.stderr


def test_an_edit_that_cannot_be_recorded_fails_the_check_and_is_still_routed_on(
    deploy, path, write_skill, cli, sea
):
    write_skill("other", "Paint with watercolours.")
    sea.refresh(record=True)
    (deploy.folder / "snapshots/v1.0.0.md").unlink()
    (deploy.folder / "snapshots").rmdir()
    (deploy.folder / "snapshots").touch()
    write_skill("deploy", BREAD)

    result = cli("watch", "--check")

    assert (result.exit_code, result.stdout) == (1, "deploy could not be recorded\n")
    assert "snapshots/v1.0.1.md" in result.stderr
    assert sea.route(LOAF).activated == ("deploy",)
