"""`sea pin`, through the commands and the hook's service."""

import json
import subprocess
from pathlib import Path

import pytest

PROMPT = {"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "add a button"}
FILE = Path(".sea/pins.toml")


@pytest.fixture(autouse=True)
def skills(keywords, write_skill):
    write_skill("style", "Our house rules.", "HOUSE-STYLE")
    write_skill("infra", "Our cloud's layout.", "INFRA")
    write_skill("wipe", "Erase all data.", "WIPE", **{"disable-model-invocation": True})
    subprocess.run(["git", "init", "-q"], check=True)


@pytest.fixture
def gets(hooks):
    """The skills that an event brings to a conversation of its own."""
    conversations = iter(range(1000))

    def send(message="", **fields):
        event = {} if message else {"event": "tool"}
        fields = {"conversation": f"c{next(conversations)}", **event, **fields}
        return hooks.say(message, **fields)["activated"]

    return send


def write(text):
    FILE.parent.mkdir(exist_ok=True)
    FILE.write_bytes(text.encode())


def test_a_bare_pin_arrives_once_in_a_conversation_and_again_after_compaction(cli, hooks):
    assert hooks.say("hello")["activated"] == []
    assert cli("pin", "style").stdout == "style is pinned:\n  in every conversation\n"

    assert "HOUSE-STYLE" in hooks.say("hello")["context"]
    assert hooks.say("rename the button")["activated"] == []
    hooks.say("", event="compact")
    assert hooks.say("", event="tool", command="ls")["activated"] == ["style"]
    assert hooks.say("go on")["activated"] == []
    assert hooks.say("hello", conversation="other")["activated"] == ["style"]


def test_files_bring_a_skill_when_they_are_touched_or_named(cli, gets):
    cli("pin", "infra", "--files", "*.tf", "--files", "deploy/**")

    assert gets(paths=["modules/db.tf"]) == gets(paths=[f"{Path.cwd()}/deploy/a/b"]) == ["infra"]
    assert gets("what does main.tf do?") == gets(command="sed -n 1,9p main.tf") == ["infra"]
    assert gets(command="plan --file=main.tf") == gets(task="Edit main.tf") == ["infra"]
    assert gets(paths=["main.tfx", "src/deploy.py"]) == gets("deploy it") == []
    assert gets(command="git commit -m 'mend main.tf'") == []


@pytest.mark.parametrize(
    ("command", "matches"),
    [
        ("git push", True),
        ("cd api && GIT_TRACE=1 git  -C x push -u origin HEAD | tail", True),
        ("bash -lc 'make; git push'", True),
        ("git pushall", False),
        ("git", False),
        ("echo 'a; git push'", False),
        ("cat <<EOF\ngit push\nEOF", False),
    ],
)
def test_a_command_matches_by_whole_words_in_any_part_of_a_line(cli, gets, command, matches):
    cli("pin", "infra", "--command", "git push")

    assert gets(command=command) == ["infra"] * matches


@pytest.mark.parametrize("prefix", ["pytest", "pytest *", "pytest:*"])
def test_a_command_matches_behind_what_runs_it(cli, gets, prefix):
    cli("pin", "infra", "--command", prefix)

    assert gets(command="pytest") == gets(command="uv run python -m pytest -x") == ["infra"]
    assert gets(command="uv add pytest") == []


def test_a_mute_and_a_refusal_outrank_a_pin(cli, gets):
    cli("pin", "style")
    assert gets("don't use the style skill") == []
    cli("mute", "style")

    assert gets("hello") == []
    assert "a mute outranks a pin" in cli("why", "style", "hello").stdout


def test_here_keeps_a_pin_to_its_project(cli, gets, tmp_path):
    (tmp_path / "other").mkdir()
    cli("pin", "style", "--here")

    assert (gets("hello"), gets("hello", cwd=str(tmp_path / "other"))) == (["style"], [])
    assert not FILE.exists()


def test_unpin_removes_one_pin_or_all(cli, gets):
    cli("pin", "infra", "--files", "*.tf", "--command", "terraform")
    cli("pin", "infra", "--command", "pulumi", "--save")

    cli("unpin", "infra", "--files", "*.tf")
    assert (gets(paths=["a.tf"]), gets(command="terraform plan")) == ([], ["infra"])
    assert json.loads(cli("unpin", "infra", "--json").stdout)["pins"] == []
    assert gets(command="terraform plan; pulumi up") == []


def test_a_pin_holds_for_each_hosts_copy_and_arrives_once(cli, hooks, write_skill, user_home):
    for root in (".claude/skills", ".agents/skills"):
        write_skill("tone", "Our voice.", "TONE", root=user_home / root)
    cli("pin", "tone")

    assert [hooks.prompt(host, "hi").count("TONE") for host in ("claude-code", "codex")] == [1, 1]


def test_list_status_and_why_show_pins(cli, hooks):
    cli("pin", "infra", "--files", "*.tf", "--save")
    pin = {"files": "*.tf", "command": "", "project": None, "saved": True}

    listed = {
        each["id"]: each["pins"] for each in json.loads(cli("list", "--json").stdout)["skills"]
    }
    assert listed == {"infra": [pin], "style": [], "wipe": []}
    for command in (["list"], ["status"], ["status", "infra"], ["why", "infra", "hello"]):
        assert "with the files *.tf (.sea/pins.toml)" in cli(*command).stdout
    why = json.loads(cli("why", "infra", "tidy a.tf", "--json").stdout)
    assert (why["cause"], why["given"]) == ("pinned", True)
    hooks.say("tidy a.tf")
    assert [(e.skill, e.brought_by) for e in hooks.entries()[0].skills] == [("infra", "pin")]
    assert "infra fires: it is pinned" in cli("why", "--last").stdout


def test_an_edit_to_the_projects_file_counts_with_no_command(gets):
    assert gets(command="make") == []
    write('[[pin]]\nskill = "infra"\ncommand = "make"\n')
    assert gets(command="make") == ["infra"]
    FILE.unlink()
    assert gets(command="make") == []


def test_a_distrusted_projects_pins_do_not_count(cli, hooks, user_home):
    cli("pin", "style", "--save")
    assert "HOUSE-STYLE" in hooks.prompt("codex", "hello")
    (user_home / ".codex").mkdir(exist_ok=True)
    trust = f'[projects."{Path.cwd()}"]\ntrust_level = "untrusted"\n'
    (user_home / ".codex/config.toml").write_text(trust)

    assert hooks.prompt("codex", "hello", session_id="next") == ""


def test_a_projects_file_releases_no_manual_or_disabled_skill(cli, hooks, write_skill, user_home):
    write_skill("off", "Switched off.", "OFF", root=user_home / ".claude/skills")
    (user_home / ".claude/settings.json").write_text('{"skillOverrides": {"off": "off"}}')
    write('[[pin]]\nskill = "wipe"\n[[pin]]\nskill = "off"\n')

    assert hooks.prompt("claude-code", "hello") == ""
    assert "wipe is manual-only" in cli("list").stdout
    assert "Use --here" in cli("pin", "wipe", "--save").stderr
    cli("pin", "wipe", "--here")
    assert hooks.say("hello")["activated"] == ["wipe"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ('skill = "style"\nfile = "*.md"', '"file" is none of'),
        ('skill = "style"\nfiles = []', "lists are empty"),
        ('skill = "style"\nfiles = [3]', "a text in quotes"),
        ("skill = style", "at line 5"),
        ('files = "*.md"', "needs a line like"),
    ],
)
def test_a_broken_pin_is_reported_and_costs_nothing_else(cli, hooks, fault, words):
    text = f'[[pin]]\nskill = "infra"\n\n[[pin]]\n{fault}\n'
    write(text)

    assert hooks.say("hello")["activated"] == ["infra"]
    assert words in cli("list").stdout
    assert "pins.toml" in hooks.call("claude-code", PROMPT)["systemMessage"]
    refused = cli("pin", "style", "--save")
    assert (refused.exit_code, FILE.read_text()) == (2, text)
    assert words in refused.stderr


def test_saving_and_removing_keep_the_rest_of_the_file(cli):
    start = '\ufeff# Ours\r\n[[pin]]\r\nskill = "infra"  # cloud\r\nfiles = ["*.tf", "*.hcl"]\r\n'
    rest = '# Of a teammate\r\n[[pin]]\r\nskill = "absent"\r\n'
    write(start + rest)

    for _ in range(2):
        cli("pin", "style", "--save", "--command", 'say "hi"')
    added = '\r\n[[pin]]\r\nskill = "style"\r\ncommand = ["say \\"hi\\""]\r\n'
    assert FILE.read_bytes().decode() == start + rest + added
    cli("unpin", "style")
    cli("unpin", "infra", "--files", "*.hcl")
    assert FILE.read_bytes().decode() == start.replace(', "*.hcl"', "") + rest + "\r\n"
    cli("unpin", "infra")
    cli("unpin", "absent")
    assert FILE.read_bytes().decode() == "\ufeff# Ours\r\n# Of a teammate\r\n"


def test_a_link_out_of_the_project_is_neither_read_nor_written(cli, gets, tmp_path):
    (outside := tmp_path / "outside.toml").write_text('[[pin]]\nskill = "style"\n')
    FILE.parent.mkdir()
    FILE.symlink_to(outside)

    assert gets("hello") == []
    assert "leads out of the project" in cli("pin", "infra", "--save").stderr
    assert "infra" not in outside.read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--files", " "], "one line"),
        (["--files", "!*.tf"], "not a pattern"),
        (["--command", "make && make install"], "one command"),
        (["--host", "codex"], "holds for every host"),
        (["--project", "."], "Add --here"),
    ],
)
def test_bad_use_is_explained_and_pins_nothing(cli, arguments, words):
    result = cli("pin", "style", *arguments)

    assert (result.exit_code, words in result.stderr) == (2, True)
    assert json.loads(cli("status", "--json").stdout)["pins"] == []


@pytest.mark.postgres
def test_a_pin_in_the_database_holds_on_another_machine(database, cli, tmp_path):
    cli("pin", "infra", "--files", "*.tf")
    other = tmp_path / "other-home"
    other.mkdir()
    (other / "config.toml").write_text('[embedding]\nbackend = "off"\n')

    assert "infra with the files *.tf" in cli("--home", other, "list").stdout
    assert "it is pinned" in cli("--home", other, "why", "infra", "tidy a.tf").stdout
    assert "no folder of its own" in cli("--home", other, "teach", "infra", "hm", "--save").stderr
    cli("--home", other, "unpin", "infra")
    assert "pinned" not in cli("list").stdout


@pytest.mark.parametrize(
    ("prefix", "command", "matches"),
    [
        ("python manage.py shell", "uv run python3 manage.py shell", True),
        ("python manage.py shell", "python manage.py check", False),
        ("uv run test", "test -f a", False),
        ("terraform plan", "terraform -chdir=infra plan", True),
        ("terraform plan", "terraform -chdir=infra show plan", False),
        ("git fetch --prune", "git fetch", False),
    ],
)
def test_a_prefix_holds_with_another_runner_or_flags(cli, gets, prefix, command, matches):
    cli("pin", "infra", "--command", prefix)

    assert gets(command=command) == ["infra"] * matches
