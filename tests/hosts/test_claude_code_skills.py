"""Claude Code's commands, synced skills, worktrees and packages, as SEA sees them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hosts.real.drivers import write
from tests.hosts.real.fixtures import DESCRIPTION, MARKER, REQUEST


def git(*arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)


@pytest.fixture
def claude(user_home):
    return user_home / ".claude"


@pytest.fixture
def run(cli):
    def run(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.stderr
        return result

    return run


@pytest.fixture
def seen(run):
    def seen(host="claude-code"):
        skills = json.loads(run("list", "--host", host, "--json").stdout)["skills"]
        return {skill["id"]: Path(skill["path"]) for skill in skills}

    return seen


@pytest.fixture
def send(cli, configure, monkeypatch):
    """Send an event through the hook of a session that began in the working folder."""
    configure("[routing]\ndeadline_ms = 30000\n")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(Path.cwd()))
    assert cli("daemon", "start").exit_code == 0

    def send(prompt=REQUEST, session="s", cwd=".", **fields):
        event = {"prompt": prompt, "session_id": session, "cwd": str(Path.cwd() / cwd)} | fields
        command = [Path(sys.executable).with_name("sea-hook"), "claude-code"]
        answer = subprocess.check_output(command, input=json.dumps(event).encode())
        return json.loads(answer or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    yield send
    cli("daemon", "stop")


def test_commands_are_named_by_their_paths_and_lose_to_skills(claude, seen, run, write_skill):
    commands = claude / "commands"
    for name in ("git/push", "git/kit/notes", "clash", "both", "off", ".draft"):
        write(commands / f"{name}.md", "Review the open changes.\n")
    write(commands / "bare.md", "@docs/review.md\n")
    write(commands / "named.md", "---\nname: other\ndescription: Does a job.\n---\n")
    write(Path(".claude/commands/both.md"), "Review them the project's way.\n")
    write(claude / "settings.json", {"skillOverrides": {"off": "off"}})
    kit = write_skill("kit", "Does a job.", root=commands / "git")
    clash = write_skill("clash", "Does a job.", root=Path.cwd() / ".claude/skills")

    assert seen() == {
        "bare": commands / "bare.md",
        "git:push": commands / "git/push.md",
        "named": commands / "named.md",
        "both": commands / "both.md",
        "git:kit": kit,
        "clash": clash,
    }
    assert run("list", "--host", "claude-code").stderr == ""
    assert seen("codex") == {}


@pytest.mark.parametrize(
    ("declared", "names"),
    [
        ({}, {"kit:one", "kit:sub:two"}),
        ({"commands": ["./more", "./other/four.md"]}, {"kit:three", "kit:four"}),
        ({"commands": {"about": {"source": "./other/four.md"}}}, {"kit:about"}),
    ],
)
def test_plugin_s_commands_follow_its_manifest(declared, names, claude, seen):
    plugin = claude / "plugins/cache/m/kit/1"
    for name in ("commands/one", "commands/sub/two", "more/three", "other/four", "other/five"):
        write(plugin / f"{name}.md", "Review the open changes.\n")
    write(plugin / ".claude-plugin/plugin.json", {"name": "kit"} | declared)
    installs = {"kit@m": [{"installPath": str(plugin)}]}
    write(claude / "plugins/installed_plugins.json", {"plugins": installs})
    assert seen() == {}

    write(claude / "settings.json", {"enabledPlugins": {"kit@m": True}})

    assert seen().keys() == names


def test_command_s_versions_leave_its_folder_alone(claude, run, cli, write_skill):
    push, pull, new = (claude / f"commands/git/{name}.md" for name in ("push", "pull", "new"))
    write_skill("git", "Explains git.", root=claude / "skills")
    run("index")
    write(push, "Push the branch.\n")
    write(pull, "Pull the branch.\n")
    run("index")
    for path in (push, pull, new):
        write(path, f"The second text of {path.stem}.\n")
    run("index")
    write(pull, "The third text.\n")

    run("rollback", "git:push")
    run("mute", "git:pull")
    refusals = cli("remove", "git:new"), cli("teach", "git:new", "start a branch", "--save")

    assert {path.name: path.read_text() for path in push.parent.iterdir()} == {
        "push.md": "Push the branch.\n",
        "pull.md": "The third text.\n",
        "new.md": "The second text of new.\n",
    }
    histories = (run("history", name, "--json").stdout for name in ("git", "git:new", "git:push"))
    assert [len(json.loads(each)["versions"]) for each in histories] == [1, 1, 3]
    skills = json.loads(run("list", "--json").stdout)["skills"]
    assert [skill["id"] for skill in skills if skill["muted"]] == ["git:pull"]
    assert all(each.exit_code and "new.md" in each.stderr for each in refusals)


def test_command_that_replaced_a_skill_never_gets_its_files(claude, run, write_skill):
    skill = write_skill("ship", "Ships it.", root=claude / "skills")
    write(skill.with_name("ship.sh"), "true\n")
    run("index")
    shutil.rmtree(skill.parent)
    write(claude / "commands/ship.md", "Ship it.\n")

    run("rollback", "ship", "1.0.0")

    assert [path.name for path in (claude / "commands").iterdir()] == ["ship.md"]


def test_command_arrives_and_its_edit_does_too(claude, send):
    command = claude / "commands/docs/pdf.md"
    write(command, f"{DESCRIPTION}\n\n{MARKER}\n")
    assert MARKER in send()
    assert MARKER not in send(f"/docs:pdf {REQUEST}", "typed")

    write(command, f"{DESCRIPTION}\n\nUse pdftk.\n")

    assert "Use pdftk." in send()


def test_synced_skills_and_plugins_are_those_of_the_account(claude, user_home, seen, write_skill):
    for account in ("org_me", "org_other"):
        for name in ("sheets", "twin", f"only-{account[4:]}"):
            write_skill(name, "Does a job.", root=claude / "skills/synced" / account)
        plugins = claude / "plugins/synced" / account
        for folder, name in (("kit", "old"), ("kit~g2", account[4:]), ("gone", "gone")):
            write_skill(name, "Does a job.", root=plugins / folder / "skills")
        write(plugins / "manifest.json", {"plugins": [{"name": "kit", "generation": 2}]})
    account = {"organizationUuid": "org", "accountUuid": "me"}
    write(user_home / ".claude.json", {"oauthAccount": account})
    twin = write_skill("twin", "Does a job.", root=Path.cwd() / ".claude/skills")

    assert seen().keys() == {"sheets", "twin", "only-me", "kit:me"}
    assert seen()["twin"] == twin

    switches = {"skillOverrides": {"anthropic-skills:sheets": "off"}}
    write(claude / "settings.json", switches | {"enabledPlugins": {"kit@synced": False}})
    write(Path(".claude/settings.json"), {"syncClaudeAiSkills": False})  # not a project's to set
    assert seen().keys() == {"twin", "only-me"}

    write(claude / "settings.json", {"syncClaudeAiSkills": False, "syncClaudeAiPlugins": False})
    assert seen().keys() == {"twin"}


def test_worktree_has_what_it_lacks_from_the_main_checkout(
    claude, user_home, seen, write_skill, tmp_path, monkeypatch
):
    main, tree = Path.cwd(), tmp_path / "tree"
    git("init")
    git("commit", "--allow-empty", "-m", "first")
    git("worktree", "add", tree)
    write_skill("mains", "Does a job.", root=main / ".claude/skills")
    write(main / ".claude/commands/ship.md", "Ship it.\n")
    write_skill("off", "Does a job.", root=claude / "skills")
    write_skill("pdf", "Does a job.", root=tmp_path / "kit/skills")
    install = {"projectPath": str(main), "installPath": str(tmp_path / "kit")}
    write(claude / "plugins/installed_plugins.json", {"plugins": {"kit@m": [install]}})
    local = {"skillOverrides": {"off": "off"}, "enabledPlugins": {"kit@m": True}}
    write(main / ".claude/settings.local.json", local)
    write_skill("codex", "Does a job.", root=user_home / ".codex/skills/.system")
    write(user_home / ".codex/config.toml", f"[projects.'{main}']\ntrust_level = 'trusted'\n")
    write(tree / ".codex/config.toml", "[skills.bundled]\nenabled = false\n")
    monkeypatch.chdir(tree)

    assert seen().keys() == {"mains", "ship", "kit:pdf"}
    assert seen("codex") == {}

    write_skill("own", "Does a job.", root=tree / ".claude/skills")

    assert seen().keys() == {"own", "ship", "kit:pdf"}


def test_session_keeps_its_project_s_skills_after_a_cd(send, write_skill, tmp_path):
    write_skill("pdf-tools", DESCRIPTION, MARKER, root=Path.cwd() / ".claude/skills")
    for other in (Path.cwd() / "vendor/lib", tmp_path / "elsewhere"):
        write_skill("their-pdf", DESCRIPTION, root=other / ".claude/skills")
        git("init", other)

        context = send(session=other.name, cwd=other)

        assert MARKER in context
        assert "their-pdf" not in context


def test_package_s_skills_come_once_the_conversation_works_there(send, run, write_skill, tmp_path):
    git("init")
    write(Path(".gitignore"), "build\n")
    for package in ("apps/web", "build/web"):
        write_skill("pdf-tools", DESCRIPTION, MARKER, root=Path.cwd() / package / ".claude/skills")
    write_skill("pdf-tools", "Rotate the signing keys.", root=Path.cwd() / ".claude/skills")
    loaded = {"type": "dynamic_skill", "skillDir": str(Path.cwd() / "apps/web/.claude/skills")}
    write(tmp_path / "log.jsonl", json.dumps({"type": "attachment", "attachment": loaded}) + "\n")
    edit = {"hook_event_name": "PostToolUse", "tool_name": "Edit"}
    send(session="edited", tool_input={"file_path": "apps/web/a.ts"}, **edit)

    assert "[SEA skill apps/web:pdf-tools" in send(session="edited")
    assert MARKER in send(session="loaded", transcript_path=str(tmp_path / "log.jsonl"))
    assert MARKER in send(f"{REQUEST} in apps/web/docs.", "named")
    assert MARKER not in send(session="untouched")
    assert MARKER not in send(f"{REQUEST} in build/web/docs", "ignored")

    run("mute", "apps/web:pdf-tools")

    assert MARKER not in send(session="muted", cwd="apps/web")
