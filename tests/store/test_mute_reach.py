"""What a mute covers, and the options that would seem to make it cover less."""

import json
import shutil
from pathlib import Path

import pytest

from sea import Sea
from tests.helpers import files_under

HOSTS = (None, "claude-code", "codex", "gemini", "openclaw")
ABOUT = "Release a service to production."


@pytest.fixture
def deploy(keywords_only, write_skill):
    return write_skill("deploy", ABOUT)


def fires(name="deploy", **scope):
    with Sea(**scope) as sea:
        return bool(sea.route(f"/{name}").activated)


def test_every_hosts_copy_is_muted_and_named(deploy, cli, write_skill, user_home, install_plugin):
    roots = [
        user_home / ".claude/skills",
        user_home / ".codex/skills",
        Path.cwd() / ".gemini/skills",
    ]
    copies = [write_skill("deploy", f"Ship it, way {n}.", root=r) for n, r in enumerate(roots)]
    copies += [install_plugin("1.0", ABOUT), deploy]

    (muted,) = json.loads(cli("mute", "deploy", "--json").stdout)["skills"]

    assert sorted(muted["paths"]) == sorted(map(str, copies))
    assert [host for host in HOSTS if fires(host=host)] == []
    assert not fires("ops:deploy", host="claude-code")
    assert "~/.codex/skills/deploy/SKILL.md" in cli("unmute", "deploy").stdout
    assert all(fires(host=host) for host in HOSTS)


def test_a_plugins_other_skill_of_that_name_is_no_copy(deploy, cli, install_plugin):
    install_plugin("1.0", "Send troops to the front.")

    cli("mute", "deploy")

    assert fires("ops:deploy", host="claude-code")


def test_a_copy_made_later_is_muted_until_the_skill_is_unmuted(deploy, cli, user_home, write_skill):
    cli("mute", "deploy", "--reason", "freeze")
    write_skill("deploy", "Ship it.", root=user_home / ".claude/skills")

    assert not fires(host="claude-code")
    assert "muted (freeze)" in cli("status", "deploy", "--host", "claude-code").stdout
    shutil.rmtree(deploy.parent)
    cli("unmute", "deploy")
    assert fires(host="claude-code")


def test_another_project_loses_a_copy_but_not_its_own_skill(deploy, cli, write_skill, tmp_path):
    shutil.copytree(deploy.parent, tmp_path / "copier/.claude/skills/deploy")
    write_skill("deploy", "Send troops to the front.", root=tmp_path / "author/.claude/skills")

    cli("mute", "deploy")

    assert not fires(project=tmp_path / "copier")
    assert fires(project=tmp_path / "author")


@pytest.mark.parametrize("command", ["unmute", "reset"])
def test_a_mute_of_several_copies_is_lifted_from_anywhere(
    deploy, cli, write_skill, tmp_path, monkeypatch, command
):
    write_skill("deploy", "Ship it.", root=tmp_path / "work/.claude/skills")
    cli("mute", "deploy")
    monkeypatch.chdir(tmp_path / "user")

    cli(command, "deploy")

    assert fires(project=tmp_path / "work")


@pytest.mark.parametrize(
    "line",
    [
        "mute deploy --host codex",
        "--host codex mute deploy --here",
        "mute deploy --agent ops",
        "mute deploy --project .",
        "unmute * --host codex",
        "unmute deploy --project .",
        "reset deploy --host codex",
        "reset deploy --project .",
        "reset deploy --agent ops",
        "teach deploy shipping --host codex",
        "teach deploy shipping --project .",
        "feedback deploy --wrong --agent ops",
        "bump deploy minor --host codex",
        "rollback deploy --project .",
        "enrich --host codex",
        "add --starters --project .",
        "add --starters --skills .",
        "update --project .",
        "update deploy --host codex",
        "remove deploy --host codex",
        "note add Title Text --host codex",
        "note add Title Text --global --project .",
        "note delete title --agent ops",
        "connect codex --project .",
        "connect codex --host gemini",
        "connect codex --skills .",
        "disconnect codex --agent ops",
        "daemon stop --host codex",
    ],
)
def test_an_option_that_would_limit_nothing_is_refused(deploy, cli, tmp_path, line):
    before = files_under(tmp_path)

    result = cli(*line.split())

    assert (result.exit_code, "would not limit this" in result.stderr) == (2, True)
    assert files_under(tmp_path) == before


def test_an_option_that_picks_out_a_copy_is_taken(deploy, cli, write_skill, user_home, home):
    write_skill("deploy", "Ship it.", root=user_home / ".claude/skills")
    write_skill("restock", "Order more goods.", root=Path.cwd() / ".claude/skills")

    assert cli("teach", "deploy", "make it live", "--host", "claude-code").exit_code == 0
    assert cli("mute", "restock", "--project", ".").exit_code == 0

    taught = [path.parent.parent.name for path in home.memory.rglob("examples.jsonl")]
    assert (taught, fires("restock")) == (["@user:claude"], False)
