"""SEA's account of each host's rules, beside what the real host does in awkward cases."""

import json
import re
from pathlib import Path

import pytest

from sea.hosts.registry import agent_host_named
from sea.hosts.surroundings import Surroundings
from sea.hosts.wiring import Site
from tests.hosts.real.drivers import write
from tests.hosts.real.fixtures import MARKER, REQUEST, SMALL_TALK, only

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(1800)]


def add_skills(root, *folders, name=None):
    """Each description says where its skill lies, so that lists can be compared."""
    for folder in folders:
        fields = f"name: {name or Path(folder).name}\ndescription: At {root.name}/{folder}"
        write(root / folder / "SKILL.md", f"---\n{fields}\n---\n{MARKER}\n")


@pytest.fixture
def offered(real_host, cli):
    def offered():
        skills = json.loads(cli("list", "--host", real_host.name, "--json").stdout)["skills"]
        return {(s["id"], s["description"]) for s in skills if s["description"].startswith("At ")}

    return offered


@only("claude-code")
def test_sea_offers_what_claude_code_lists(real_host, offered, tmp_path, monkeypatch):
    market, skills, project = tmp_path / "market", real_host.skills, real_host.project
    add_skills(market, "skills/picked", "skills/other", "renamed/skills/a", "more/skills/a")
    add_skills(market, "more/own/b", "more/listed/c", "more/one", "more/one/inside")
    add_skills(market, "alone", name="solo")
    add_skills(skills, "group/deep", "kit/skills/a", "shared", "local")
    add_skills(skills, "off", "off/skills/a", "switched-off")
    commands = [
        skills.with_name("commands"),
        project / ".claude/commands",
        market / "more/commands",
    ]
    for folder, name in zip(commands, ["git/push", "ship", "sub/d"], strict=True):
        write(folder / f"{name}.md", f"---\ndescription: At {name}\n---\n{MARKER}\n")
    manifests = {
        market / "renamed": {"name": "new-name"},
        market / "more": {"name": "more", "skills": ["./own", "./one"]},
        market / "alone": {"name": "alone"},
        skills / "switched-off": {"name": "switched-off"},
        skills / "kit": {"name": "kit"},
        skills / "off": {"name": "off", "defaultEnabled": False},
    }
    for folder, manifest in manifests.items():
        write(folder / ".claude-plugin/plugin.json", manifest)
    plugins = [
        {"name": "share", "source": "./", "strict": False, "skills": ["./skills/picked"]},
        {"name": "more", "source": "./more", "skills": ["./listed"]},
        *({"name": name, "source": f"./{name}"} for name in ("renamed", "alone")),
    ]
    listing = {"name": "market", "owner": {"name": "test"}, "plugins": plugins}
    write(market / ".claude-plugin/marketplace.json", listing)
    real_host.sandbox.run("claude", "plugin", "marketplace", "add", market)
    for plugin in plugins:
        real_host.sandbox.run("claude", "plugin", "install", f"{plugin['name']}@market")
    real_host.sandbox.run("claude", "plugin", "disable", "switched-off@skills-dir")
    write(project / ".claude/settings.json", {"skillOverrides": {"shared": "off"}})
    write(project / ".claude/settings.local.json", {"skillOverrides": {"local": "off"}})
    (project / "below").mkdir()

    for folder, count in ((project, 12), (project / "below", 13)):
        real_host.sandbox.project = folder
        monkeypatch.chdir(folder)
        listed = set(re.findall(r"(?m)^- (\S+): (At \S+)", real_host.say(SMALL_TALK)))

        assert offered() == listed
        assert len(listed) == count


@only("claude-code")
@pytest.mark.parametrize("rule", ["Skill(aws)", "Skill(aws *)", "Skill(aws:*)", "Skill(aws-s3)"])
def test_sea_withholds_what_claude_code_denies(real_host, offered, rule):
    add_skills(real_host.skills, "aws-s3")
    write(real_host.user_home / ".claude/settings.json", {"permissions": {"deny": [rule]}})
    real_host.load_skill_next(real_host.skills / "aws-s3/SKILL.md")

    assert (MARKER in real_host.say(SMALL_TALK)) == bool(offered())


@only("codex")
def test_sea_offers_what_codex_lists(real_host, offered, tmp_path):
    market, skills = tmp_path / "market", real_host.skills
    add_skills(market, "kit/skills/a", "off/skills/a")
    add_skills(skills, "back-on", "by-folder", "off", "1/2/3/4/5/six", "1/2/3/4/5/6/seven")
    real_host.install_plugins(market)
    rules = [
        "name = 'back-on'\nenabled = false",
        f"path = '{skills}/back-on/SKILL.md'\nenabled = true",
        f"path = '{skills}/by-folder'\nenabled = false",
        "name = 'off'\nenabled = false",
    ]
    with real_host.config.open("a") as config:
        config.writelines(f"\n[[skills.config]]\n{rule}\n" for rule in rules)
    write(real_host.project / ".codex/config.toml", '[plugins."off@market"]\nenabled = false\n')

    theirs = real_host.ask_app_server("skills/list")["skills"]

    enabled = {(each["name"], each["description"]) for each in theirs if each["enabled"]}
    assert offered() == {each for each in enabled if each[1].startswith("At ")}
    assert {name for name, _ in offered()} == {"kit:a", "back-on", "by-folder", "six"}


@only("claude-code", "codex")
def test_plugin_s_skill_arrives_once_under_any_of_its_names(real_host, connect, tmp_path):
    add_skills(tmp_path / "market", "kit/skills/folder", name="merge-pdfs")
    real_host.install_plugins(tmp_path / "market")
    connect()
    sign = "/" if real_host.name == "claude-code" else "$"

    names = ["merge-pdfs", "kit:merge-pdfs", "folder"]
    arrived = {name: real_host.say(f"{sign}{name} go ahead").count(MARKER) for name in names}

    assert arrived == dict.fromkeys(names, 1)


@only("codex")
def test_sea_sees_codex_s_trust_given_and_lapse(real_host, connect, cli):
    def obstacle():
        return agent_host_named("codex").obstacle(Site(Surroundings.here()))

    connect()
    assert obstacle() is None

    cli("connect", "codex", "--observe")

    assert {hook["trustStatus"] for hook in real_host.hooks()} == {"modified"}
    assert "changed since you trusted them" in obstacle()


@only("gemini")
def test_file_named_with_an_at_sign_is_no_part_of_the_message(real_host, pdf_skill, connect):
    connect()
    write(real_host.project / "note.txt", f"{REQUEST} with $pdf-tools")

    request = real_host.say("count the words in @note.txt")

    assert REQUEST in request
    assert MARKER not in request


@only("gemini")
def test_mcp_tool_takes_the_argument_that_gemini_adds(real_host, pdf_skill, connect):
    connect("--mcp")
    real_host.sandbox.call_tool_next(
        "mcp_sea_get", {"name": "pdf-tools", "wait_for_previous": True}
    )

    real_host.sandbox.run(
        "gemini", "-m", "gemini-2.5-flash", "--allowed-tools", "mcp_sea_get", "-p", SMALL_TALK
    )

    assert MARKER in json.dumps(real_host.sandbox.take_requests())
