"""What each host's hook sees, given that host's settings."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.hosts.real.drivers import write
from tests.hosts.samples import AGENT_HOSTS

SETTINGS = (
    ".claude/settings.json",
    ".claude/plugins/installed_plugins.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".gemini/trustedFolders.json",
    ".openclaw/openclaw.json",
)


@pytest.fixture
def add(write_skill, user_home):
    def add(root, *names, **fields):
        return [write_skill(name, "Does a job.", root=user_home / root, **fields) for name in names]

    return add


@pytest.fixture
def seen(cli):
    def seen(host):
        skills = json.loads(cli("list", "--host", host, "--json").stdout)["skills"]
        return {skill["id"]: Path(skill["path"]) for skill in skills}

    return seen


def test_claude_code_prefers_the_user_s_skill_and_gemini_the_project_s(add, seen):
    users = add(".claude/skills", "a") + add(".gemini/skills", "a")
    projects = add(Path.cwd() / ".claude/skills", "a") + add(Path.cwd() / ".agents/skills", "a")

    assert (seen("claude-code"), seen("gemini")) == ({"a": users[0]}, {"a": projects[1]})


def test_claude_code_s_plugins_and_overrides(add, seen, user_home):
    installs = {}
    for name in ("on", "off", "elsewhere"):
        add(f"cache/{name}/skills", "pdf")
        installs[f"{name}@m"] = [{"installPath": str(user_home / "cache" / name)}]
    installs["elsewhere@m"][0]["projectPath"] = "/another/project"
    add(".claude/skills", "short", "hidden")
    write(user_home / ".claude/plugins/installed_plugins.json", {"plugins": installs})
    write(user_home / ".claude/settings.json", {"enabledPlugins": dict.fromkeys(installs, True)})
    overrides = {"short": "name-only", "hidden": "off"}
    local = {"enabledPlugins": {"off@m": False}, "skillOverrides": overrides}
    write(Path(".claude/settings.local.json"), local)

    assert seen("claude-code").keys() == {"on:pdf", "short"}


@pytest.mark.parametrize("written_in", ["install", "marketplace"])
def test_claude_code_s_plugin_has_only_its_share_of_a_marketplace(written_in, add, seen, user_home):
    add("cache/skills", "pdf", "art")
    entry = {"name": "docs", "source": "./", "skills": ["./skills/pdf"]}
    install, plugins = {"installPath": str(user_home / "cache")}, user_home / ".claude/plugins"
    if written_in == "install":
        install["entryDeclarations"] = {"relativeSource": "./", "skills": entry["skills"]}
    else:
        write(user_home / "market/.claude-plugin/marketplace.json", {"plugins": [entry]})
        known = {"m": {"installLocation": str(user_home / "market")}}
        write(plugins / "known_marketplaces.json", known)
    write(plugins / "installed_plugins.json", {"plugins": {"docs@m": [install]}})
    write(user_home / ".claude/settings.json", {"enabledPlugins": {"docs@m": True}})

    assert seen("claude-code").keys() == {"docs:pdf"}


def test_claude_code_takes_a_folder_with_a_manifest_for_a_plugin(add, seen, user_home):
    for name in ("on", "off"):
        add(".claude/skills", name)
        add(f".claude/skills/{name}/skills", "pdf")
        manifest = user_home / f".claude/skills/{name}/.claude-plugin/plugin.json"
        write(manifest, {"name": f"{name}-kit"})
    write(user_home / ".claude/settings.json", {"enabledPlugins": {"off-kit@skills-dir": False}})

    assert seen("claude-code").keys() == {"on", "on-kit:pdf"}


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ("Skill(aws)", {"aws-s3", "pdf"}),
        ("Skill(aws *)", {"pdf"}),
        ("Skill(aws:*)", {"pdf"}),
        ("Skill", set()),
        ("Bash(aws *)", {"aws", "aws-s3", "pdf"}),
    ],
)
def test_claude_code_s_denied_skills_are_not_offered(rule, left, add, seen, user_home):
    add(".claude/skills", "aws", "aws-s3", "pdf")
    write(user_home / ".claude/settings.json", {"permissions": {"deny": [rule]}})

    assert seen("claude-code").keys() == left


def test_claude_code_s_shared_settings_are_those_of_the_folder_it_started_in(
    add, seen, monkeypatch
):
    add(".claude/skills", "shared", "local")
    subprocess.run(["git", "init", "-q"], check=True)
    write(Path(".claude/settings.json"), {"skillOverrides": {"shared": "off"}})
    write(Path(".claude/settings.local.json"), {"skillOverrides": {"local": "off"}})
    Path("below").mkdir()
    monkeypatch.chdir("below")

    assert seen("claude-code").keys() == {"shared"}

    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(Path.cwd().parent))

    assert seen("claude-code") == {}


def test_codex_obeys_the_last_rule_that_names_a_skill_or_its_file(add, seen, user_home):
    back_on, by_folder, _ = add(".codex/skills", "back-on", "by-folder", "off")
    rules = [
        "name = 'back-on'\nenabled = false",
        f"path = '{back_on}'\nenabled = true",
        f"path = '{by_folder.parent}'\nenabled = false",
        "name = 'off'\nenabled = false",
    ]
    write(user_home / ".codex/config.toml", "".join(f"[[skills.config]]\n{r}\n" for r in rules))

    assert seen("codex").keys() == {"back-on", "by-folder"}


def test_codex_s_plugin_is_switched_off_by_a_trusted_project_or_with_all(add, seen, user_home):
    add(".codex/plugins/cache/m/kit/local/own", "pdf")
    folder, on = user_home / ".codex", '[plugins."kit@m"]\nenabled = true\n'
    write(folder / "plugins/cache/m/kit/local/.claude-plugin/plugin.json", {"skills": "./own"})
    write(Path(".codex/config.toml"), on.replace("true", "false"))

    def seen_with(more):
        write(folder / "config.toml", on + more)
        return list(seen("codex"))

    assert seen_with("") == ["kit:pdf"]
    assert seen_with(f"[projects.'{Path.cwd()}']\ntrust_level = 'trusted'") == []
    assert seen_with("[features]\nplugins = false") == []


def test_gemini_s_distrust_follows_links_and_yields_to_nearer_trust(
    add, seen, user_home, tmp_path, monkeypatch
):
    add(Path.cwd() / ".gemini/skills", "a")
    (user_home / "link").symlink_to(tmp_path)
    rules, file = (
        {str(user_home / "link"): "DO_NOT_TRUST"},
        user_home / ".gemini/trustedFolders.json",
    )

    write(file, rules)
    assert not seen("gemini")
    write(file, rules | {str(Path.cwd() / "a-folder-below"): "TRUST_PARENT"})
    assert seen("gemini")
    write(file, rules)
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    assert seen("gemini")


def test_list_says_that_the_host_distrusts_the_project(cli, user_home):
    write(user_home / ".gemini/trustedFolders.json", {str(Path.cwd()): "DO_NOT_TRUST"})

    assert "is distrusted in gemini" in cli("list", "--host", "gemini").stdout


def test_gemini_s_system_settings_disable_a_skill_by_gemini_s_spelling(
    add, seen, user_home, write_skill, monkeypatch
):
    add(".gemini/skills", "kept")
    write_skill("team/pdf", "Does a job.", root=user_home / ".gemini/skills", folder="pdf")
    write(user_home / "system.json", {"skills": {"disabled": ["team-pdf"]}})
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(user_home / "system.json"))

    assert seen("gemini").keys() == {"kept"}


def test_codex_s_plugins_and_switches(add, seen, user_home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "~/moved")
    add("moved/plugins/cache/m/kit/1.9.0/skills", "old")
    add("moved/plugins/cache/m/kit/1.10.0/skills", "new")
    add("moved/plugins/cache/m/off/1.0.0/skills", "pdf")
    _, disabled = add("moved/skills/group", "kept", "disabled")
    write(
        user_home / "moved/config.toml",
        '[plugins."kit@m"]\nenabled = true\n[plugins."off@m"]\nenabled = false\n'
        f"[[skills.config]]\npath = '{disabled}'\nenabled = false\n",
    )

    assert seen("codex").keys() == {"kit:new", "kept"}


def test_gemini_s_extensions_switches_and_trust(add, seen, user_home):
    folder = user_home / ".gemini"
    for name in ("on", "off"):
        add(f".gemini/extensions/{name}/skills", f"from-{name}")
        write(folder / f"extensions/{name}/gemini-extension.json", {"name": name})
    enablement = {"off": {"overrides": ["/*", f"!{Path.cwd()}/*"]}}
    write(folder / "extensions/extension-enablement.json", enablement)
    add(".gemini/skills", "kept", "disabled")
    add(Path.cwd() / ".gemini/skills", "untrusted")
    write(folder / "trustedFolders.json", {str(Path.cwd()): "DO_NOT_TRUST"})
    write(folder / "settings.json", '{"skills": {"disabled": ["Disabled"]}} // mine')

    assert seen("gemini").keys() == {"from-on", "kept"}

    write(folder / "settings.json", {"skills": {"enabled": False}})

    assert seen("gemini") == {}


@pytest.mark.parametrize(
    ("gates", "offered"),
    [
        ({"requires": {"bins": ["sh", "no-such-program"]}}, False),
        ({"requires": {"anyBins": ["sh", "no-such-program"]}}, True),
        ({"requires": {"env": ["NO_SUCH_VARIABLE"]}}, False),
        ({"requires": {"env": ["HOME", "IN_CONFIG", "KEY"]}, "primaryEnv": "KEY"}, True),
        ({"requires": {"config": ["channels.slack", "browser.enabled"]}}, True),
        ({"requires": {"config": ["channels.discord"]}}, False),
        ({"requires": {"bins": ["no-such-program"]}, "always": True}, True),
        ({"os": ["plan9"], "always": True}, False),
        ({"skillKey": "off"}, False),
    ],
)
@pytest.mark.parametrize("spelling", ["openclaw", "clawdbot"])
def test_openclaw_s_gates(gates, offered, spelling, add, seen, user_home):
    add(".openclaw/skills", "a", metadata={spelling: gates})
    write(
        user_home / ".openclaw/openclaw.json",
        "{channels: {slack: {}}, skills: {entries: {off: {enabled: false},"
        "a: {apiKey: 'k', env: {IN_CONFIG: '1'}},}}}",
    )

    assert ("a" in seen("openclaw")) == offered


def test_each_openclaw_agent_has_its_own_workspace_and_allowlist(add, seen, user_home, monkeypatch):
    add(".openclaw/workspace/skills", "main-own")
    add(".openclaw/workspace-docs/skills", "docs-own")
    add("extra", "shared")
    agents = {"entries": {"main": {}, "docs": {"skills": ["docs-own"]}}}
    write(user_home / ".openclaw/agents.json5", agents)
    config = {
        "agents": {"$include": "agents.json5"},
        "skills": {"load": {"extraDirs": ["~/extra"]}},
    }
    write(user_home / ".openclaw/openclaw.json", config)

    assert seen("openclaw").keys() == {"main-own", "shared"}

    monkeypatch.setenv("SEA_OPENCLAW_AGENT", "docs")

    assert seen("openclaw").keys() == {"docs-own"}


def test_openclaw_working_in_a_project_sees_its_skills_last(add, seen):
    (agents,) = add(".openclaw/workspace/skills", "a")
    _, projects = add(Path.cwd() / "skills", "a", "b")

    assert seen("openclaw") == {"a": agents, "b": projects}


@pytest.mark.parametrize(
    "content",
    [
        "{broken",
        "[1]",
        '{"plugins": {"a@b": 1}, "skills": [], "agents": {"entries": {"x": 3}}, "hooks": {"a": 1}}',
        '{"plugins": 3, "skills": {"load": {"extraDirs": ["\\u0000"]}}, "skillOverrides": []}',
        'skills = 3\nplugins = { "a@b" = 1 }',
    ],
)
def test_broken_settings_do_not_stop_the_search(content, add, seen, user_home):
    add(".claude/skills", "a")
    add(".agents/skills", "a")
    for name in SETTINGS:
        write(user_home / name, content)

    assert [list(seen(host)) for host in AGENT_HOSTS] == [["a"]] * 4
