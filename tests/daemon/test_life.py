import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from sea.hook import ATTEMPTS, locate_home
from tests.daemon.conftest import KEYWORDS, NOTHING, PATIENT
from tests.helpers import eventually, files_holding, files_under
from tests.store.helpers import events_in


def test_first_message_starts_the_daemon_and_gets_its_skill(hook, starter_skills, configure, ask):
    configure(PATIENT)

    answer = hook.send("the release broke prod, roll it back")

    assert answer["activated"][0] == "rollback"
    assert "Restore service first" in answer["context"]
    assert hook.send("nice weather today") == NOTHING
    eventually(lambda: len(ask("status", "--recent")["recent"]) == 2)
    entries = ask("status", "--recent")["recent"]
    silent, first = ([s["skill"] for s in each["skills"] if s["form"]] for each in entries)
    assert (entries[1]["mode"], first[0], silent) == ("hybrid", "rollback", [])


def test_racing_hooks_start_one_daemon_and_get_no_one_elses_context(hook, daemon, write_skill):
    for number in range(8):
        write_skill(f"job{number}", f"Does job {number}.", f"Secret of job{number}.")

    def converse(number):
        said = f"/job{number}", "yes, go ahead", "ok", "go on"
        return [hook.send(each, conversation=number, keeps_context=False) for each in said]

    with ThreadPoolExecutor(8) as pool:
        conversations = list(pool.map(converse, range(8)))

    for number, answers in enumerate(conversations):
        assert [each["activated"] for each in answers] == [[f"job{number}"]] * 4
        assert all(each["context"].count("Secret of") == 1 for each in answers)
    assert daemon.status().messages == 32
    assert daemon.log_path.read_text().count(" serves ") == 1
    assert hook.failure() is None


def test_stop_returns_with_all_recorded_and_conversations_outlive_it(hook, daemon, ask, home):
    for number in range(10):
        hook.send("/deploy", conversation=number)

    assert daemon.stop()

    assert ask("status", "deploy")["total_activations"] == 10
    assert len(events_in(home.memory / "deploy", "injection")) == 10
    assert hook.send("/deploy", conversation=3) == NOTHING
    assert hook.send("/deploy", conversation=11)["activated"] == ["deploy"]


def test_two_projects_with_a_skill_of_one_name_each_get_their_own(hook, write_skill, tmp_path):
    for name in ("north", "south"):
        (tmp_path / name / ".git").mkdir(parents=True)
        write_skill("ship", "Ship it.", f"Go {name}.", root=tmp_path / name / ".claude/skills")

    for name, other in [("north", "south"), ("south", "north")] * 2:
        payload = {"cwd": str(tmp_path / name), "prompt": "use the ship skill"}
        answer = json.loads(hook.run(json.dumps(payload).encode(), "claude-code"))
        context = answer["hookSpecificOutput"]["additionalContext"]
        assert f"Go {name}." in context
        assert other not in context
        assert answer["systemMessage"] == "SEA: ship"


def test_no_word_of_a_message_is_stored(hook, daemon, starter_skills, configure, ask, cli):
    configure(PATIENT)
    marker = "zanzibarquokka"
    for said in (f"/deploy the {marker} api", f"and the same for {marker}?", marker):
        hook.send(said, conversation=f"talk-{marker}")
    hook.run(f'{{"message": "{marker}'.encode())

    assert ask("why", "--last")["message"] == marker
    daemon.stop()

    files = files_under(hook.home.root)
    assert {"journal.sqlite", "conversations.sqlite", "daemon.log"} <= {f.name for f in files}
    assert not files_holding(hook.home.root, marker)
    assert "no message" in cli("teach", "deploy", "--last").stderr


def test_running_daemon_follows_edits_mutes_and_settings(hook, daemon, write_skill, configure, cli):
    assert "Canary" in hook.send("/deploy", conversation="a")["context"]
    pid = daemon.pid()

    write_skill("deploy", "Release a service.", "Blue, then green.")
    assert "Blue, then green." in hook.send("/deploy", conversation="a")["context"]
    eventually((hook.home.memory / "deploy/snapshots/v1.0.0.md").exists)
    write_skill("fresh", "Just written.", "New text.")
    eventually(lambda: hook.send("/fresh")["activated"])
    cli("mute", "fresh")
    assert hook.send("/fresh") == NOTHING
    configure(PATIENT + 'inject = "off"\n' + KEYWORDS)
    assert hook.send("/deploy") == NOTHING
    configure(PATIENT + KEYWORDS)
    assert hook.send("/deploy", "--observe") == NOTHING
    assert hook.send("/deploy")["activated"] == ["deploy"]
    assert daemon.pid() == pid


def test_daemon_takes_roots_and_agent_from_each_request(hook, daemon, write_skill, tmp_path, ask):
    write_skill("private", "Only in that root.", "Hush.", root=tmp_path / "elsewhere")
    starter = {**os.environ, "SEA_SKILLS": str(tmp_path / "elsewhere"), "SEA_AGENT": "first"}

    assert b"Hush." in hook.run(b'{"message": "/private"}', env=starter)
    assert hook.send("/private") == NOTHING
    daemon.stop()

    assert [entry["agent"] for entry in ask("status", "--recent")["recent"]] == ["default", "first"]


def test_socket_is_private_and_tcp_is_opt_in_with_a_token(hook, daemon, configure):
    first = daemon.start()
    assert first.port is None
    assert stat.S_IMODE(first.socket.stat().st_mode) == 0o600
    assert stat.S_IMODE(first.socket.parent.stat().st_mode) == 0o700

    configure(PATIENT + KEYWORDS + "[daemon]\nport = 0\n")
    port = eventually(lambda: (status := daemon.status()) and status.port)

    token = (hook.home.run / "token").read_text().strip()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        assert client.get("/status").status_code == 401
        assert client.post("/stop", headers={"Authorization": "Bearer no"}).status_code == 401
        allowed = client.get("/status", headers={"Authorization": f"Bearer {token}"})
    assert allowed.json()["pid"] == daemon.pid()


def test_probe_starts_a_daemon_after_a_start_that_was_killed(hook, daemon, monkeypatch):
    hook.home.ensure()
    attempts = hook.home.run / ATTEMPTS
    attempts.write_text(".")
    os.utime(attempts, (0, 0))
    monkeypatch.setenv("SEA_PROBE", "1")

    assert hook.send("/deploy")["activated"] == ["deploy"]


def test_hook_uses_tcp_where_there_are_no_unix_sockets(hook, daemon):
    code = (
        "import sea.server.launch as launch, sea.server.daemon as daemon;"
        "daemon.HAS_UNIX_SOCKETS = False; launch.main()"
    )
    with subprocess.Popen([sys.executable, "-I", "-c", code, hook.home.root]):
        try:
            assert eventually(daemon.status).socket is None
            assert hook.send("/deploy")["activated"] == ["deploy"]
        finally:
            daemon.stop()


def test_hook_tells_nothing_to_a_stranger_on_a_dead_daemons_port(hook):
    with socket.create_server(("127.0.0.1", 0)) as stranger, ThreadPoolExecutor(1) as pool:
        port = stranger.getsockname()[1]
        inode = hook.home.run.stat().st_ino
        (hook.home.run / "address").write_text(f"1 60000 60000 {inode} {'a' * 64} {port}\n")
        answer = pool.submit(hook.send, "/deploy")
        with stranger.accept()[0] as link:
            stranger.close()
            heard = link.recv(1 << 16)
            link.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nme")
            heard += link.recv(1 << 16)

    assert b"deploy" not in heard
    assert answer.result()["activated"] == ["deploy"]


def test_daemon_leaves_when_idle(hook, daemon, configure):
    hook.send("/deploy")
    configure(PATIENT + KEYWORDS + "[daemon]\nidle_minutes = 0.001\n")

    eventually(lambda: daemon.pid() is None)

    assert "Stopping: idle" in daemon.log_path.read_text()


def test_commands_start_show_and_stop_it(hook, cli):
    stopped = cli("daemon", "status", "--json")
    assert (stopped.exit_code, json.loads(stopped.stdout)) == (1, {"running": False})

    pid = json.loads(cli("daemon", "start", "--json").stdout)["pid"]
    assert json.loads(cli("daemon", "start", "--json").stdout)["pid"] == pid
    hook.send("/deploy")
    shown = cli("daemon", "status").stdout

    assert f"process {pid}" in shown
    assert "1 skill for json" in shown
    assert "Stopped" in cli("daemon", "stop").stdout
    assert "was not running" in cli("daemon", "stop").stdout


def test_run_stays_in_the_foreground_until_a_signal(hook, daemon, cli_process, ask):
    command = [sys.executable, "-I", "-m", "sea", "daemon", "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert eventually(daemon.status).pid == process.pid
            hook.send("/deploy")
            second = cli_process("daemon", "run")
        finally:
            process.send_signal(signal.SIGTERM)

    assert (process.returncode, second.returncode) == (0, 1)
    assert "already serves" in second.stderr
    assert len(ask("status", "--recent")["recent"]) == 1


def test_hook_imports_nothing_of_seas_and_nothing_slow(hook):
    hook.send("/deploy")
    command = hook.command()
    command[1:1] = "-X", "importtime"

    done = subprocess.run(command, input=b'{"message": "/deploy"}', capture_output=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert b"Canary" in done.stdout
    assert imported.isdisjoint(
        {"sea", "os", "json", "socket", "re", "enum", "typing", "subprocess"}
    )


def test_sea_hook_is_a_program_too_and_runs_no_file_of_the_project(hook):
    Path("json.py").write_text("raise SystemExit('the project ran')")
    Path("sea").mkdir()
    Path("sea/__init__.py").write_text("raise SystemExit('the project ran')")
    program = shutil.which("sea-hook", path=Path(sys.executable).parent)

    done = subprocess.run([program, "json"], input=b'{"message": "/deploy"}', capture_output=True)

    assert json.loads(done.stdout)["activated"] == ["deploy"]


def test_hook_does_nothing_inside_seas_own_children(hook, daemon):
    answer = hook.run(b'{"message": "/deploy"}', env={**os.environ, "SEA_INSIDE": "1"})

    assert (json.loads(answer), daemon.pid(), hook.failure()) == (NOTHING, None, None)


@pytest.mark.parametrize("given", [None, "~/there"])
@pytest.mark.parametrize(
    "present", [(), (".clawdbot/skill-memory",), (".clawdbot/skill-memory", ".sea")]
)
def test_hook_finds_the_home_that_the_commands_do(user_home, monkeypatch, ask, given, present):
    monkeypatch.delenv("SEA_HOME")
    for folder in present:
        (user_home / folder).mkdir(parents=True)

    assert locate_home(given) == ask("status", *["--home", given] * bool(given))["home"]


def test_a_pulled_lesson_routes_in_a_running_daemon(hook, home):
    slang = "light the candle"
    assert hook.send(slang) == NOTHING
    eventually((home.memory / "deploy/versions.json").exists)
    lessons = home.skills / "deploy/evals/lessons.jsonl"
    lessons.parent.mkdir()

    lessons.write_text(f'{{"message": "{slang}", "wanted": true}}\n')
    eventually(lambda: hook.send(slang)["activated"] == ["deploy"], 20)
    lessons.write_text("")
    eventually(lambda: hook.send(slang) == NOTHING, 20)
