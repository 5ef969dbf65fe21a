import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from sea.hosts.registry import agent_host_named
from sea.hosts.settings import parse_loosely, read_settings
from sea.hosts.wiring import Handlers, HookCommand, Site, sea_handlers
from sea.ops import connect as connecting
from sea.ops.connect_check import Answer, check_connections
from tests.hosts.real.drivers import write
from tests.hosts.real.fixtures import DESCRIPTION, MARKER, REQUEST, SMALL_TALK
from tests.hosts.samples import AGENT_HOSTS, message_payload

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "openclaw": ".openclaw/openclaw.json",
}
THEIR_HOOK = '"hooks": {"SessionStart": [{"hooks": [{"command": "echo sea-hook"}]}]}'
THEIR_SETTINGS = {
    ".claude/settings.json": '\ufeff{\r\n\t"skillListingBudgetFraction": 2e-2,\r\n\t'
    + f'"name": "caf\\u00e9",\r\n\t{THEIR_HOOK}\r\n}}',
    ".claude.json": '{"mcpServers": {"sea": {"command": "mine"}}, "name": "x"}',
    ".codex/hooks.json": f'{{{THEIR_HOOK}, "name": "x"}}',
    ".codex/config.toml": '# mine\nname = "x"\n\n[skills]\ninclude_instructions = true # kept\n',
    ".gemini/settings.json": f'// mine\n{{\n    "name": "x", /* kept */\n    {THEIR_HOOK}\n}}\n',
    ".openclaw/openclaw.json": "{\n  name: 'x', // mine\n  plugins: {\n    allow: ['a',],\n"
    "    entries: { sea: { enabled: false } },\n  },\n}\n",
}
# What Codex 0.177.3 gives for the handler in the test of trust.
CODEX_S_HASH = "sha256:9167ac18b7256ccf0cc682c214446f9ee5c8f8cfa7553eeda1f359dfc181253f"
every_host = pytest.mark.parametrize("host", AGENT_HOSTS)


def snapshot(folder):
    return {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def daemon(cli, configure):
    configure("[routing]\ndeadline_ms = 30000\n")
    yield
    cli("daemon", "stop")


@pytest.fixture
def run(cli, monkeypatch):
    """Run a command that should succeed. The test message is left out: it starts a daemon."""
    monkeypatch.setattr(connecting, "send_test_message", lambda *_: Answer())

    def run(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def problem(ask):
    """Return what `sea status` finds wrong with the only connection."""

    def find():
        [connection] = ask("status")["connections"]
        return connection["problem"]

    return find


@pytest.fixture
def their_settings(user_home):
    for name, text in THEIR_SETTINGS.items():
        (user_home / name).parent.mkdir(exist_ok=True)
        (user_home / name).write_bytes(text.encode())


def test_installed_commands_bring_the_skill_for_a_matching_message(cli, sea, daemon, write_skill):
    write_skill("pdf-tools", DESCRIPTION, MARKER)
    for name in AGENT_HOSTS:
        report = json.loads(cli("connect", name, "--json").stdout)
        host = agent_host_named(name)
        command = host.process_arguments(host.installed(Site(sea.scope.surroundings)))
        payloads = (message_payload(name, each, Path.cwd()) for each in (SMALL_TALK, REQUEST))

        silent, matched = (subprocess.check_output(command, input=each) for each in payloads)

        assert report["test"] == {"skill": "pdf-tools", "problem": None}
        assert MARKER.encode() in matched
        assert MARKER.encode() not in silent
    problems = [each.problem for each in check_connections(sea.home, sea.scope, end_to_end=True)]
    assert [bool(problem) for problem in problems] == [False, True, False, False]
    assert "/hooks" in problems[1]


@every_host
@pytest.mark.parametrize("scope", ["user", "project"])
def test_disconnect_leaves_nothing_where_there_was_nothing(host, scope, run, user_home):
    slim = ["--slim"] * ((host, scope) != ("openclaw", "project"))
    run("connect", host, "--scope", scope, "--mcp", *slim)
    in_project = scope == "project" and host != "openclaw"
    assert ((Path.cwd() if in_project else user_home) / FILES[host]).exists()

    run("disconnect", host, "--scope", scope)

    assert snapshot(user_home) == snapshot(Path.cwd()) == {}
    assert "is not connected" in run("disconnect", host, "--scope", scope)


@every_host
def test_connect_twice_then_disconnect_gives_back_every_byte(host, run, user_home, their_settings):
    before = snapshot(user_home)
    run("connect", host, "--observe")
    run("connect", host, "--slim", "--mcp")
    connected = snapshot(user_home)

    assert "already connected" in run("connect", host, "--slim", "--mcp")
    assert snapshot(user_home) == connected != before

    run("disconnect", host)

    assert snapshot(user_home) == before


@every_host
def test_edits_made_while_connected_are_kept(host, run, user_home, their_settings):
    def edit():
        for name in THEIR_SETTINGS:
            path = user_home / name
            path.write_bytes(re.sub(rb"\b(name\"?(?::| =) .)", rb"\1edited ", path.read_bytes()))

    run("connect", host, "--slim", "--mcp")
    edit()
    run("disconnect", host)

    for name, text in THEIR_SETTINGS.items():
        kept = (user_home / name).read_bytes().decode()
        assert "edited " in kept
        assert kept.replace("edited ", "") == text


def test_flags_left_off_a_second_connect_are_undone(run, user_home):
    run("connect", "gemini", "--slim", "--mcp")

    assert "whole again" in run("connect", "gemini", "--observe")

    settings = json.loads((user_home / FILES["gemini"]).read_text())
    assert settings.keys() == {"hooks"}
    assert [command.observe for _, command in sea_handlers(settings)] == [True] * 4


def test_links_and_modes_are_kept_and_the_backup_is_private(run, user_home, tmp_path):
    real, link = tmp_path / "dotfiles.json", user_home / FILES["claude-code"]
    real.write_text('{"token": "secret"}')
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)

    backup = Path(json.loads(run("connect", "claude-code", "--json"))["files"][0]["backup"])

    assert link.is_symlink()
    assert "run_hook.py" in real.read_text()
    assert backup.read_text() == '{"token": "secret"}'
    assert [stat.S_IMODE(each.stat().st_mode) for each in (real, backup)] == [0o640, 0o600]


@every_host
def test_dry_run_shows_the_change_and_writes_nothing(host, run, tmp_path, their_settings):
    before = snapshot(tmp_path)

    assert "run_hook.py" in run("connect", host, "--slim", "--mcp", "--dry-run")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("host", "name", "content"),
    [
        ("claude-code", FILES["claude-code"], b'{"a": 1,}'),
        ("claude-code", FILES["claude-code"], b'{"hooks": []}'),
        ("claude-code", FILES["claude-code"], b'{"hooks": {"SessionStart": {}}}'),
        ("claude-code", ".claude.json", b"[]"),
        ("codex", ".codex/config.toml", b"model = "),
        ("codex", ".codex/config.toml", b"skills = 3"),
        ("gemini", FILES["gemini"], "{}".encode("utf-16")),
        ("openclaw", FILES["openclaw"], b"{a: 1 b: 2}"),
        ("openclaw", FILES["openclaw"], b"{plugins: {$include: 'plugins.json5'}}"),
    ],
)
def test_unusable_settings_are_refused_untouched(host, name, content, cli, user_home):
    path = user_home / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    before = snapshot(user_home)

    result = cli("connect", host, "--slim", "--mcp")

    assert result.exit_code == 1
    assert str(path) in result.stderr
    assert snapshot(user_home) == before


def test_broken_file_that_is_not_needed_is_no_obstacle(run, user_home):
    write(user_home / ".claude.json", "{broken")

    assert "is connected" in run("connect", "claude-code")


@pytest.mark.parametrize(
    "arguments",
    [
        ("claude-code", "--observe", "--slim"),
        ("claud",),
        ("json",),
        ("--slim",),
        ("openclaw", "--slim", "--scope", "project"),
    ],
)
def test_wrong_usage_changes_nothing(arguments, cli, user_home):
    assert cli("connect", *arguments).exit_code == 2
    assert snapshot(user_home) == {}


def test_what_slim_hid_is_still_offered_but_not_what_the_user_hid(run, user_home, write_skill):
    write_skill("pdf-tools", DESCRIPTION, root=user_home / ".gemini/skills")

    assert json.loads(run("connect", "gemini", "--slim", "--json"))["tokens_removed"] > 0
    assert "pdf-tools" in run("list", "--host", "gemini")

    run("disconnect", "gemini")
    write(user_home / FILES["gemini"], {"skills": {"enabled": False}})

    assert json.loads(run("connect", "gemini", "--slim", "--json"))["tokens_removed"] == 0
    assert json.loads(run("list", "--host", "gemini", "--json"))["skills"] == []
    run("disconnect", "gemini")
    assert json.loads((user_home / FILES["gemini"]).read_text()) == {"skills": {"enabled": False}}


def test_slim_is_undone_though_the_hook_was_removed_by_hand(run, user_home):
    run("connect", "codex", "--slim")
    (user_home / FILES["codex"]).unlink()
    with (user_home / ".codex/config.toml").open("a") as file:
        file.write("[later]\n")

    run("disconnect", "codex")

    assert (user_home / ".codex/config.toml").read_text() == "[later]\n"


def test_slim_is_taken_back_when_the_test_message_fails(cli, user_home, monkeypatch):
    monkeypatch.setattr("sea.hosts.wiring._LAUNCHER", Path("/gone/sea/run_hook.py"))

    result = cli("connect", "claude-code", "--slim")

    assert result.exit_code == 1
    assert "test message failed" in result.stderr
    assert json.loads((user_home / FILES["claude-code"]).read_text()).keys() == {"hooks"}


def test_failed_write_undoes_the_files_before_it(cli, user_home, their_settings, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: not str(path).endswith("config.toml"))
    before = snapshot(user_home)

    result = cli("connect", "codex", "--slim")

    assert "config.toml: the file is read-only" in result.stderr
    assert snapshot(user_home) == before


@every_host
def test_another_home_can_disconnect(host, run, user_home, tmp_path):
    run("connect", host, "--slim", "--mcp")

    run("disconnect", host, "--home", tmp_path / "another")

    assert {data.strip() for data in snapshot(user_home).values() if data is not True} <= {
        b"{}",
        b"",
    }


def test_moved_install_is_reported_and_replaced_where_it_stands(run, problem, user_home):
    path = user_home / FILES["codex"]
    run("connect", "codex")
    settings = json.loads(path.read_text().replace("/sea/run_hook.py", "/old/sea/run_hook.py"))
    settings["hooks"]["UserPromptSubmit"].append({"hooks": [{"command": "theirs"}]})
    write(path, settings)

    assert "sea connect codex" in problem()

    run("connect", "codex")

    ours, theirs = json.loads(path.read_text())["hooks"]["UserPromptSubmit"]
    assert "/old/" not in path.read_text()
    assert "run_hook.py" in ours["hooks"][0]["command"]
    assert "need your trust again" in run("disconnect", "codex")
    assert json.loads(path.read_text()) == {"hooks": {"UserPromptSubmit": [theirs]}}


def test_codex_needs_no_new_trust_if_no_hook_stood_after_sea_s(run):
    run("connect", "codex")

    assert "trust again" not in run("disconnect", "codex")


def test_codex_s_lapsed_trust_is_noticed(problem, user_home, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    file, config = user_home / FILES["codex"], user_home / ".codex/config.toml"

    def obstacle(timeout, more=""):
        handler = {"type": "command", "command": "sea-hook codex || true", "timeout": timeout}
        write(file, {"hooks": {"UserPromptSubmit": [{"hooks": [handler]}]}})
        key = f"{file}:user_prompt_submit:0:0"
        write(config, f"[hooks.state.'{key}']\ntrusted_hash = '{CODEX_S_HASH}'\n{more}")
        return problem()

    assert obstacle(15) is None
    assert "changed since you trusted them" in obstacle(20)
    assert "switched off" in obstacle(15, "enabled = false")


@every_host
def test_older_connection_is_noticed_upgraded_and_undone(
    host, run, their_settings, user_home, monkeypatch
):
    """The last release had one group of tools, and another plugin."""
    before, kind = snapshot(user_home), type(agent_host_named(host))
    matchers = {"claude-code": "Skill", "codex": "Bash", "gemini": "activate_skill|read_file"}

    def older(self, site, command, timeout_s, wiring=kind.wiring):
        now = wiring(self, site, command, timeout_s)
        if host == "openclaw":
            return replace(now, own_files=dict.fromkeys(now.own_files, b"older"))
        groups, event = now.hook.groups, self.tool_event
        kept = dict.fromkeys((self.message_event, "SessionStart"), groups[self.message_event])
        kept[event] = [groups[event][0] | {"matcher": matchers[host]}]
        return replace(now, hook=Handlers(now.hook.file, kept))

    def upgrade():
        return json.loads(run("status", "--json"))["connections"][0]["upgrade"]

    with monkeypatch.context() as patch:
        patch.setattr(kind, "wiring", older)
        run("connect", host, "--slim", "--mcp")
    old = read_settings(user_home / FILES[host])
    assert upgrade().endswith(f"run: sea connect {host} --slim --mcp")

    said = run("connect", host, "--slim", "--mcp")

    assert upgrade() is None
    if host == "codex":
        hooks = read_settings(user_home / FILES[host])["hooks"]
        assert hooks | {"PostToolUse": hooks["PostToolUse"][:-1]} == old["hooks"]
        assert "/hooks" in said
    run("disconnect", host)
    assert snapshot(user_home) == before


@pytest.mark.parametrize(
    ("host", "file", "content", "named"),
    [
        ("claude-code", ".claude/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "hooks = false"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"disabled": ["sea"]}}, "/hooks"),
        ("gemini", ".gemini/trustedFolders.json", {"/": "DO_NOT_TRUST"}, "distrusts"),
        ("openclaw", FILES["openclaw"], {"plugins": {"allow": ["other"]}}, "plugins.allow"),
    ],
)
def test_setting_that_stops_the_hook_is_named(host, file, content, named, sea, user_home):
    site = Site(sea.scope.surroundings, Path.cwd())
    assert agent_host_named(host).obstacle(site) is None

    write(user_home / file, content)

    assert named in agent_host_named(host).obstacle(site)


def test_mcp_server_is_told_what_its_client_would_not_pass_on(run, user_home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(user_home / "moved"))
    run("connect", "codex", "--mcp")
    run("connect", "openclaw", "--mcp", "--scope", "project")

    codex = read_settings(user_home / "moved/config.toml")["mcp_servers"]["sea"]
    [openclaw] = read_settings(user_home / FILES["openclaw"])["mcp"]["servers"].values()
    assert codex["env"]["CODEX_HOME"] == str(user_home / "moved")
    assert openclaw["args"][-2:] == ["--project", str(Path.cwd())]


def test_check_does_not_run_a_program_that_a_project_names(problem, tmp_path):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    handler = {"command": f"{program} -I -S /x/sea/run_hook.py claude-code"}
    write(Path(FILES["claude-code"]), {"hooks": {"UserPromptSubmit": [{"hooks": [handler]}]}})

    assert "was not run" in problem()
    assert not (tmp_path / "ran").exists()


def test_openclaw_s_scopes_share_one_plugin(run, user_home):
    path = user_home / FILES["openclaw"]
    write(path, "{a: 1}")
    run("connect", "openclaw")
    run("connect", "openclaw", "--scope", "project")

    assert "still connected with --scope project" in run("disconnect", "openclaw")
    assert (user_home / ".openclaw/sea-plugin/index.js").exists()

    run("disconnect", "openclaw", "--scope", "project")

    assert snapshot(path.parent) == {path: b"{a: 1}"}


def test_with_no_host_the_hosts_found_are_listed(run, user_home, monkeypatch):
    run("connect", "gemini")
    (user_home / ".codex").mkdir()
    monkeypatch.setenv("PATH", str(user_home))

    hosts = json.loads(run("connect", "--json"))["hosts"]

    assert {each["host"]: each["connected"] for each in hosts} == {"codex": [], "gemini": ["user"]}


@pytest.mark.parametrize("shell", ["sh", "powershell", "any"])
def test_command_survives_an_awkward_path(shell):
    command = HookCommand.of("codex", Path("/it's a $HOME; 家\u2019"), observe=True)

    assert HookCommand.from_shell(command.shell(shell)) == command


def test_claude_code_s_line_has_only_what_sh_and_powershell_share(run, user_home, monkeypatch):
    monkeypatch.setattr("sys.executable", "/Program Files/it's/python")
    run("connect", "claude-code")

    settings = json.loads((user_home / FILES["claude-code"]).read_text())
    line = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    assert line.startswith("""/Program' Files/it'"'"s/python -I -S /""")
    assert line.endswith("; exit 0")
    assert subprocess.run(["sh", "-c", line], capture_output=True, check=False).returncode == 0


@pytest.fixture
def users_hook(user_home, monkeypatch):
    """Put `sea-hook` in ~/bin, and write a host's settings that run it in the user's own way."""
    (user_home / "bin").mkdir()
    (user_home / "bin/sea-hook").symlink_to(Path(sys.executable).with_name("sea-hook"))
    monkeypatch.setenv("PATH", str(user_home / "bin"), prepend=os.pathsep)

    def install(host, written, folder=user_home):
        if host == "openclaw":
            entry = {"enabled": True, "config": {"command": written}}
            plugins = {"load": {"paths": ["~/.openclaw/sea-plugin"]}, "entries": {"sea": entry}}
            settings = {"plugins": plugins}
        else:
            is_line = isinstance(written, str)
            fields = (
                {"command": written} if is_line else {"command": written[0], "args": written[1:]}
            )
            groups = [{"hooks": [{"type": "command"} | fields]}]
            settings = {"hooks": {agent_host_named(host).message_event: groups}}
        write(folder / FILES[host], settings)
        return folder / FILES[host]

    return install


@pytest.mark.parametrize(
    ("host", "written"),
    [
        ("claude-code", "$HOME/bin/sea-hook claude-code || true"),
        ("claude-code", 'if [ -x ~/bin/sea-hook ]; then "${HOME}/bin/sea-hook" claude-code; fi'),
        ("claude-code", ["sea-hook", "claude-code"]),
        ("codex", 'command -v sea-hook >/dev/null && sea-hook codex --home "$SEA_HOME" || true'),
        ("claude-code", "$(command -v sea-hook) claude-code"),
        ("codex", '"${SEA_HOOK:-$HOME/bin/sea-hook}" codex'),
        ("codex", "bash -c 'exec ~/bin/sea-hook codex' 2>/dev/null"),
        ("gemini", 'env PATH="$HOME/bin:$PATH" sea-hook gemini; exit 0'),
        ("openclaw", ["sea-hook", "openclaw"]),
        ("openclaw", ["sh", "-c", "~/bin/sea-hook openclaw"]),
    ],
)
def test_user_s_own_command_passes_and_is_kept(host, written, users_hook, run, sea, user_home):
    path = users_hook(host, written)
    theirs = path.read_text()
    [found] = check_connections(sea.home, sea.scope)
    assert found.problem is None or "/hooks in Codex" in found.problem

    assert "was kept" in run("connect", host)
    connected = path.read_text()
    run("connect", host, "--slim")
    [slim] = check_connections(sea.home, sea.scope)
    run("connect", host)

    assert (slim.command.slim, slim.problem) == (True, found.problem)
    assert path.read_text() == connected
    assert agent_host_named(host).installed(found.site) == found.command
    assert str(user_home) not in connected
    assert "run_hook.py" not in connected

    said = run("disconnect", host)

    if host != "openclaw":  # whose command is a setting of SEA's plugin
        assert (path.read_text(), "stays connected" in said) == (theirs, True)
    else:
        assert "sea-hook" not in path.read_text()


def test_disconnect_keeps_a_line_that_also_runs_the_user_s_program(users_hook, run):
    line = "audit-prompt; sea-hook claude-code || true"
    path = users_hook("claude-code", line)
    run("connect", "claude-code", "--slim")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "mine"}))

    assert "Delete the hook command that you wrote" in run("disconnect", "claude-code")

    settings = json.loads(path.read_text())
    assert [each.written for _, each in sea_handlers(settings)] == [line]
    assert settings.keys() == {"hooks", "model"}


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ("$HOME/gone/sea-hook claude-code 2>/dev/null || true", "does not start"),
        ("'~/bin/sea-hook' claude-code || true", "fails"),
        ("SEA_HOME=~/other sea-hook claude-code", "another SEA home"),
        ("sea-hook codex", "is for codex"),
        (["~/bin/sea-hook", "claude-code"], "fails"),
    ],
)
def test_user_s_broken_command_is_named_and_replaced(written, named, users_hook, problem, run, sea):
    users_hook("claude-code", written)
    assert named in problem()

    assert "was replaced" in run("connect", "claude-code")

    [found] = check_connections(sea.home, sea.scope)
    assert (found.problem, found.command) == (None, HookCommand.of("claude-code", str(sea.home)))


def test_project_s_own_command_is_kept_and_never_run(users_hook, cli, sea, daemon):
    path = users_hook("claude-code", "touch ran; $HOME/bin/sea-hook claude-code", Path.cwd())

    assert cli("connect", "claude-code", "--scope", "project").exit_code == 0

    assert check_connections(sea.home, sea.scope, end_to_end=True)[0].problem is None
    assert "run_hook.py" not in path.read_text()
    assert not Path("ran").exists()


@every_host
def test_snippet_in_hooks_is_what_connect_writes(host, run, user_home):
    snippet = next((Path(__file__).parents[2] / "hooks").glob(f"{host}.json*"))
    run("connect", host)

    def shape(text):
        text = re.sub(r'"(command|paths)": (".*"|\[[^\]]*\])', r'"\1": 0', text)
        return parse_loosely(text)

    assert shape(snippet.read_text()) == shape((user_home / FILES[host]).read_text())


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini"])
def test_under_slim_a_removed_install_is_told_at_the_start_and_blocks_no_message(
    host, run, user_home, monkeypatch
):
    monkeypatch.setattr("sea.hosts.wiring._LAUNCHER", Path("/gone/sea/run_hook.py"))
    run("connect", host, "--slim")
    hooks = json.loads((user_home / FILES[host]).read_text())["hooks"]

    start, message = (
        subprocess.run(["sh", "-c", hooks[event][0]["hooks"][0]["command"]], capture_output=True)
        for event in ("SessionStart", agent_host_named(host).message_event)
    )

    if host == "claude-code":
        assert (start.returncode, b"/gone/sea" in start.stderr) == (2, True)
    else:
        assert "no skills" in json.loads(start.stdout)["systemMessage"]
    assert (message.returncode, message.stdout) == (0, b"")
    assert "already connected" in run("connect", host, "--slim")
    run("disconnect", host)
    assert not (user_home / FILES[host]).exists()
