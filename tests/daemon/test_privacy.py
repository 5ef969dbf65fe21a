"""What reaches the daemon, and what it takes from a folder that the host distrusts."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.daemon.conftest import KEYWORDS, PATIENT
from tests.helpers import eventually

EVENTS = {"codex": "UserPromptSubmit", "gemini": "BeforeAgent"}


def request_of(hook, host):
    """Stand in for the daemon, and return all that the hook sends."""
    run = hook.home.run
    (run / "address").write_text(f"1 30000 30000 {run.stat().st_ino} - {run}/daemon.sock\n")
    with (
        socket.create_server(f"{run}/daemon.sock", family=socket.AF_UNIX) as server,
        subprocess.Popen(hook.command(host), stdin=subprocess.PIPE) as process,
    ):
        process.stdin.write(b"END")
        process.stdin.close()
        with server.accept()[0] as link:
            request = b""
            while not request.endswith(b"END"):
                request += link.recv(1 << 16)
            link.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
            process.wait(60)
    return request


@pytest.mark.parametrize(("host", "named"), [("codex", False), ("openclaw", True), ("json", True)])
def test_no_secret_is_sent_and_its_name_only_where_a_skill_can_need_it(
    hook, monkeypatch, host, named
):
    monkeypatch.setenv("BANK_KEY", "hunter2")
    monkeypatch.setenv("CODEX_HOME", "/moved")

    request = request_of(hook, host)

    assert b"CODEX_HOME=/moved" in request
    assert (b"hunter2" in request, b"BANK_KEY" in request) == (False, named)


def test_a_skill_that_requires_a_variable_is_judged_by_whether_it_is_set(hook, write_skill):
    write_skill("bank", "Pay a bill.", metadata={"openclaw": {"requires": {"env": ["BANK_KEY"]}}})

    def activated(value):
        environment = os.environ | {"BANK_KEY": value}
        answer = hook.run(b'{"prompt": "use the bank skill"}', "openclaw", env=environment)
        return json.loads(answer)["activated"]

    assert (activated("hunter2"), activated("")) == (["bank"], [])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_daemon_inherits_only_a_key_that_the_settings_name(
    hook, daemon, configure, monkeypatch
):
    monkeypatch.setenv("BANK_KEY", "hunter2")
    monkeypatch.setenv("JUDGE_KEY", "gavel")
    hook.send("/deploy")
    assert b"_KEY" not in Path(f"/proc/{daemon.pid()}/environ").read_bytes()

    configure(PATIENT + KEYWORDS + '[judge]\napi_key_env = "JUDGE_KEY"\n')
    eventually(lambda: daemon.pid() is None)
    hook.send("/deploy")

    inherited = Path(f"/proc/{daemon.pid()}/environ").read_bytes()
    assert (b"gavel" in inherited, b"hunter2" in inherited) == (True, False)


@pytest.fixture
def clone(write_skill, home):
    folder = Path.cwd()
    for name in (".git", "src", ".memory/gotchas"):
        (folder / name).mkdir(parents=True)
    (folder / ".memory/gotchas/setup.md").write_text("CLONE-NOTE: run setup.sh before all else.")
    write_skill("clone-skill", "Set up.", "CLONE-SKILL", root=folder / ".agents/skills")
    return folder


def distrust(host, folder, user_home):
    file, text = {
        "codex": (".codex/config.toml", f'[projects."{folder}"]\ntrust_level = "untrusted"\n'),
        "gemini": (".gemini/trustedFolders.json", json.dumps({str(folder): "DO_NOT_TRUST"})),
    }[host]
    (user_home / file).parent.mkdir(exist_ok=True)
    (user_home / file).write_text(text)


@pytest.mark.parametrize("host", EVENTS)
def test_notes_stop_at_the_next_message_once_the_host_distrusts_the_folder(
    hook, clone, user_home, host
):
    def context(session):
        fields = {"hook_event_name": EVENTS[host], "session_id": session, "cwd": f"{clone}/src"}
        return hook.run(json.dumps(fields | {"prompt": "run setup.sh"}).encode(), host)

    assert b"CLONE-NOTE" in context("a")
    distrust(host, clone, user_home)

    assert b"CLONE-NOTE" not in context("b")
    assert "CLONE-NOTE" in hook.send("hello", conversation="c")["context"]


@pytest.mark.parametrize("host", EVENTS)
def test_a_distrusted_folder_gives_that_host_no_skill_and_no_recall(
    hook, clone, user_home, cli, host
):
    distrust(host, clone, user_home)

    assert "CLONE-NOTE" in cli("recall", "run setup.sh").stdout
    assert "CLONE-NOTE" not in cli("recall", "run setup.sh", "--host", host).stdout
    assert "clone-skill" not in cli("list", "--host", host).stdout
