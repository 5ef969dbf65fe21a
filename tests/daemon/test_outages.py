"""A failure that costs the user skills is said once, and a lack of resources costs none."""

import json
import os
import resource
import sys
from pathlib import Path

import pytest

from tests.daemon.conftest import KEYWORDS, PATIENT
from tests.helpers import eventually

EVENTS = {"claude-code": "UserPromptSubmit", "codex": "UserPromptSubmit", "gemini": "BeforeAgent"}


def answer(hook, host, *options, session="a", **popen):
    fields = {"hook_event_name": EVENTS.get(host), "session_id": session}
    payload = json.dumps(fields | {"prompt": "use the deploy skill"}).encode()
    return json.loads(hook.run(payload, host, *options, **popen) or "{}")


@pytest.mark.parametrize("host", EVENTS)
def test_each_conversation_is_told_once_of_an_outage(hook, configure, host):
    configure("[routing\n")

    assert hook.run(b'{"hook_event_name": "SessionStart", "session_id": "a"}', host) == b""
    first, second, other = (answer(hook, host, "--slim", session=each) for each in "aab")

    assert "--slim is on" in first["systemMessage"]
    assert "config.toml" in first["systemMessage"]
    assert (second, other) == ({}, first)
    assert answer(hook, host, "--observe", session="c") == {}


def test_a_later_outage_is_told_again(hook, daemon, configure):
    configure("[routing\n")
    told = answer(hook, "codex")
    configure(PATIENT + KEYWORDS)
    assert "Canary" in str(answer(hook, "codex"))
    daemon.stop()

    configure("[routing\n")

    for each in (told, answer(hook, "codex")):  # on a busy machine the cause may be the deadline
        assert "could not choose skills" in each["systemMessage"]


def test_a_start_that_misses_the_deadline_is_told(hook):
    (hook.home.run / "starting-1").write_text(".")  # another hook is starting the daemon
    hook.set_deadline(2000)

    assert "did not start" in answer(hook, "claude-code")["systemMessage"]


def test_openclaws_agent_passes_the_notice_on_only_under_slim(hook, configure):
    configure("[routing\n")

    assert answer(hook, "openclaw") == {}
    assert "Tell the user" in answer(hook, "openclaw", "--slim")["context"]
    assert answer(hook, "openclaw", "--slim") == {}


def test_a_daemon_without_the_model_says_so_wherever_one_looks(hook, configure, cli, tmp_path):
    configure(PATIENT)
    lacking = os.environ | {"HF_HOME": str(tmp_path / "empty")}

    first, second = (answer(hook, "codex", env=lacking) for _ in range(2))

    assert "Canary" in first["hookSpecificOutput"]["additionalContext"]
    assert ("keywords alone" in first["systemMessage"], second) == (True, {})
    assert "The daemon has no model" in cli("status").stdout
    doctor = cli("doctor")
    assert (doctor.exit_code, "The daemon has no model" in doctor.stdout) == (1, True)


def refuse_writes():
    """No file can grow, in any folder, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("ran_before", [True, False])
def test_the_daemon_starts_routes_and_stops_on_a_full_disk(hook, daemon, ran_before):
    if ran_before:
        hook.send("/deploy")
        daemon.stop()

    def send():
        return json.loads(hook.run(b'{"message": "/deploy"}', preexec_fn=refuse_writes))

    eventually(lambda: send()["activated"] == ["deploy"])
    eventually(lambda: "not recorded" in str(daemon.status().faults))
    pid = daemon.pid()
    assert send()["activated"] == ["deploy"]
    assert daemon.status().pid == pid
    assert daemon.stop()
    assert daemon.status() is None


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_libraries_share_their_open_files(hook, daemon, tmp_path):
    for number in range(20):
        notes = tmp_path / f"project-{number}/.memory"
        notes.mkdir(parents=True)
        (notes / "canary.md").write_text("Deploy the canary first.")
        hook.send("deploy the canary", cwd=notes.parent)
    eventually(lambda: not any(each.indexing for each in daemon.status().libraries))

    files = [os.path.realpath(each) for each in Path(f"/proc/{daemon.pid()}/fd").iterdir()]

    assert files.count(str(hook.home.cache / "note-passages.sqlite")) == 1


def test_slim_with_injection_switched_off_is_told_once(hook, configure):
    configure(PATIENT + 'inject = "off"\n' + KEYWORDS)

    first, second = (answer(hook, "codex", "--slim") for _ in range(2))

    assert ('inject = "off"' in first["systemMessage"], second) == (True, {})
    assert answer(hook, "codex", session="b") == {}
