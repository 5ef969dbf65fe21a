"""Whatever is wrong, the hook exits 0, prints nothing harmful, and works again later.

`Hook.run` checks the exit status and stderr on every call.
"""

import ctypes
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sea.store.files.layout import Layout
from tests.daemon.conftest import KEYWORDS, NOTHING, PACKAGE, PATIENT, Hook
from tests.helpers import eventually, files_under


def works(hook):
    return hook.send("/deploy")["activated"] == ["deploy"]


def another_install(folder, *edits):
    package = shutil.copytree(PACKAGE, folder / "sea")
    for name, old, new in edits:
        text = (package / name).read_text()
        assert old in text
        (package / name).write_text(text.replace(old, new))
    return package


def shorten_deadline(hook):
    address = hook.home.run / "address"
    protocol, _, rest = address.read_text().split(" ", 2)
    address.write_text(f"{protocol} 300 {rest}")


def test_bad_input_costs_only_its_own_message(hook):
    huge = b'{"message": "' + b"x " * 25_000_000 + b'"}'
    for host, nothing in (("json", NOTHING), ("claude-code", None), ("gemini", None)):
        for stdin in (b"", b"not json", b"[1]", b"\xff\xfe\x00\xd8\x80", b"\0\0", huge):
            assert json.loads(hook.run(stdin, host) or "null") == nothing
            assert "input" in hook.failure(host)
    assert "47 MB" in hook.failure()
    assert works(hook)


def test_odd_messages_are_still_routed(hook):
    assert b"Canary" in hook.run(b'{"message": "/deploy the caf\xe9"}')
    assert b"Canary" in hook.run(b'{"message": "/deploy \\ud83d \\u0000"}')
    assert hook.send("/deploy this:\n" + "log line\n" * 500_000)["activated"] == ["deploy"]
    assert hook.send("/deploy", cwd="/no/such/folder", agent="../é")["activated"] == ["deploy"]
    assert hook.send("") == NOTHING
    assert hook.failure() is None
    assert hook.run(b"{}", "claude") == b""
    assert '"claude" is not a host' in hook.failure("claude")


def test_wrong_arguments_do_not_block_the_message(hook):
    for arguments in ([], ["--help"], ["../x"]):
        done = subprocess.run([*hook.command()[:4], *arguments], input=b"", capture_output=True)
        assert (done.returncode, done.stdout) == (0, b"")
        assert done.stderr.startswith(b"Usage: sea-hook")


def test_input_that_never_ends_is_given_up_on(hook):
    hook.set_deadline(100)
    with subprocess.Popen(hook.command("codex"), stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 0
    assert "input did not end" in hook.failure("codex")


def test_killed_daemon_is_replaced_despite_its_stale_socket(hook, daemon):
    assert works(hook)
    first = daemon.status()
    daemon.kill(first.pid)
    assert first.socket.exists()

    assert works(hook)
    assert daemon.pid() != first.pid


def test_junk_in_the_run_folder_is_cleared(hook):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(hook.home.run / "daemon.sock"))
    (hook.home.run / "address").write_bytes(b"\xff what\0")
    (hook.home.run / "pid").write_text(str(os.getpid()))

    eventually(lambda: works(hook))


def test_hung_daemon_costs_the_deadline_and_is_replaced(hook, daemon):
    assert works(hook)
    hung = daemon.pid()
    os.kill(hung, signal.SIGSTOP)
    shorten_deadline(hook)

    assert hook.send("/deploy") == NOTHING
    assert "did not answer" in hook.failure()

    eventually(lambda: daemon.pid() not in (hung, None))
    eventually(lambda: works(hook))


def test_daemon_gives_way_to_a_newer_install_and_never_to_an_older(hook, daemon, tmp_path):
    newer = Hook(hook.home)
    newer.package = another_install(tmp_path / "new", ("hook.py", "PROTOCOL = 1", "PROTOCOL = 2"))
    assert works(hook)

    assert works(newer)
    successor = daemon.status()
    assert successor.protocol == 2
    assert hook.send("/deploy") == NOTHING
    assert "A newer SEA" in daemon.log_path.read_text()
    assert daemon.pid() == successor.pid

    daemon.stop()
    eventually(lambda: works(hook))


def test_connect_replaces_an_older_release_of_the_same_protocol(hook, daemon, cli, tmp_path):
    older = "server/launch.py", 'version("sea-router")', '"0.0.1"'
    hook.package = another_install(tmp_path / "old", older)
    assert works(hook)
    assert daemon.status().version == "0.0.1"

    cli("connect", "codex")

    assert daemon.status().version != "0.0.1"


def test_copied_home_gets_a_daemon_of_its_own(hook, daemon, cli, tmp_path):
    assert works(hook)
    copy = Layout(tmp_path / "copy")
    for path, data in files_under(hook.home.root).items():  # the daemon may still be recording
        if not path.is_relative_to(hook.home.cache):
            twin = copy.root / path.relative_to(hook.home.root)
            twin.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            twin.write_bytes(data)
    assert str(daemon.status().socket) in (copy.run / "address").read_text()
    try:
        assert str(copy.skills) in Hook(copy).send("/deploy")["context"]
    finally:
        cli("daemon", "stop", "--home", copy.root)

    assert daemon.status().messages == 1


def test_moved_install_blocks_nothing_and_its_daemon_leaves(hook, daemon, tmp_path):
    hook.package = another_install(tmp_path / "here")
    installed = shlex.join(map(str, hook.command("claude-code"))) + " || true"
    assert works(hook)

    (tmp_path / "here").rename(tmp_path / "there")

    done = subprocess.run(installed, shell=True, input=b"{}", capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")
    eventually(lambda: daemon.pid() is None)
    hook.package = tmp_path / "there/sea"
    assert works(hook)


def test_daemon_that_cannot_start_is_not_tried_on_every_message(hook, daemon, tmp_path):
    hook.package = another_install(tmp_path, ("server/launch.py", "import re\n", "import gone\n"))
    (hook.home.run / "starting-1").write_text(".!" * 5)  # so that the next pause is a long one
    os.utime(hook.home.run / "starting-1", (0, 0))

    assert hook.send("/deploy") == NOTHING
    assert "could not start" in hook.failure()
    assert hook.send("/deploy") == NOTHING
    assert daemon.log_path.read_text().count("ModuleNotFoundError") == 1

    hook.package = PACKAGE
    os.utime(hook.home.run / "starting-1", (0, 0))
    assert works(hook)


def test_home_too_deep_for_a_socket_still_routes(hook, cli, ask, tmp_path):
    deep = Layout(tmp_path / ("deep " * 30) / "home")
    shutil.copytree(hook.home.root, deep.root)
    try:
        assert works(Hook(deep))
        socket_path = Path(ask("daemon", "status", "--home", deep.root)["socket"])
    finally:
        cli("daemon", "stop", "--home", deep.root)
    assert not socket_path.parent.exists()


def obey_file_modes():
    """Root ignores them, unless it gives up that power."""
    if os.geteuid() == 0 and sys.platform == "linux":
        drop_capability, dac_override = 24, 1
        if ctypes.CDLL(None).prctl(drop_capability, dac_override, 0, 0, 0):
            raise OSError("cannot drop the capability")


def test_read_only_home_still_routes_and_says_that_it_cannot_record(hook):
    from sea.hook import spare_folder

    spare = spare_folder(str(hook.home.root), make=True)
    shutil.copy(hook.home.run / "address", spare)
    subprocess.run(["chmod", "-R", "a-w", hook.home.root], check=True)
    before = sorted(hook.home.root.rglob("*"))
    as_user = {"preexec_fn": obey_file_modes, "capture_output": True}
    try:
        message = b'{"message": "/deploy", "conversation": "a"}'
        first, second = (hook.run(message, preexec_fn=obey_file_modes) for _ in range(2))
        assert (b"Canary" in first, json.loads(second)) == (True, NOTHING)
        eventually(lambda: os.path.exists(f"{spare}/failure-json"))  # noqa: PTH110
        assert sorted(hook.home.root.rglob("*")) == before
    finally:
        stopped = subprocess.run([sys.executable, "-m", "sea", "daemon", "stop"], **as_user)
        subprocess.run(["chmod", "-R", "u+w", hook.home.root], check=True)
        shutil.rmtree(spare)
    assert b"Stopped" in stopped.stdout
    assert works(hook)


def test_broken_config_is_reported_and_never_replaced_by_defaults(hook, configure, cli):
    configure("[routing\n")
    assert cli("daemon", "start").exit_code == 1
    assert hook.send("/deploy") == NOTHING
    assert "config.toml is not valid TOML" in hook.failure()

    configure(PATIENT + KEYWORDS)
    assert works(hook)

    configure('[routing]\nthreshold = "high"\n')
    assert works(hook)
    assert "Used the earlier settings" in hook.failure()


@pytest.mark.parametrize("name", ["logs/journal.sqlite", "cache/conversations.sqlite"])
def test_damaged_database_costs_no_message(hook, name):
    (hook.home.root / name).write_bytes(b"not a database" * 100)

    assert hook.send("/deploy", conversation="a")["activated"] == ["deploy"]
    assert hook.send("/deploy", conversation="a") == NOTHING


def test_daemon_leaves_when_its_home_is_deleted(hook, daemon):
    assert works(hook)
    socket_path = daemon.status().socket
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(socket_path))
        hook.home.root.rename(hook.home.root.with_name("gone"))
        link.settimeout(30)
        assert link.recv(1) == b""


def test_embedding_server_that_never_answers_holds_up_no_message_status_or_stop(
    hook, daemon, home, configure, model_server
):
    model_server.embed = model_server.stall
    configure("[routing]\ndeadline_ms = 5000\n" + model_server.settings("embedding"))

    assert works(hook)
    assert daemon.status().model == "openai:mock"
    daemon.stop()

    assert '"activation"' in (home.memory / "deploy/activation-log.jsonl").read_text()
    # A call is given up after a minute, and none has been: all went on beside the first.
    assert len(model_server.requests) == 1
