"""SEA on the real hosts, judged by what reaches the model."""

import itertools
import json

import pytest

from sea.hosts.registry import agent_host_named
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import ReadStats
from sea.turns.conversations import Conversation
from tests.hosts.real.fixtures import DESCRIPTION, MARKER, REQUEST, SMALL_TALK, only

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(1800)]

COMMAND_HOSTS = ["claude-code", "codex", "gemini"]
SUBJECTS = (
    "Kafka Redis Nginx Terraform Postgres Grafana Jenkins Helm Airflow Django Webpack Ansible "
    "Vault Spark Envoy Gradle Cassandra Keycloak"
)
TASKS = "Install Upgrade Debug Monitor Secure Benchmark Migrate Document Scale Audit"


def test_skill_reaches_the_model_only_when_the_message_needs_it(real_host, pdf_skill, connect):
    connect()

    assert "[SEA" not in real_host.say(SMALL_TALK)
    assert real_host.say(REQUEST, resume=True).count(MARKER) == 1
    # Once either way: three hosts keep the first copy, and OpenClaw needs another.
    assert real_host.say(REQUEST, resume=True).count(MARKER) == 1


def test_slim_with_180_skills_saves_what_it_reports(
    real_host, connect, cli, write_skill, tmp_path, record_property
):
    plugins = tmp_path / "market"
    write_skill("pdf-tools", DESCRIPTION, MARKER, root=plugins / "kit-0/skills")
    others = itertools.product(SUBJECTS.split(), TASKS.split())
    for number, (subject, task) in enumerate(itertools.islice(others, 179)):
        root = plugins / f"kit-{number % 3}/skills" if number < 150 else real_host.skills
        description = (
            f"{task} {subject} by the team's checklist. Use when someone asks to {task.lower()} "
            f"a {subject} deployment, or wants that work on {subject} planned or reviewed."
        )
        write_skill(f"{task}-{subject}".lower(), description, f"Steps for {subject}.", root=root)
    real_host.install_plugins(plugins)
    whole = real_host.say(SMALL_TALK)

    report = connect("--slim")

    slim = real_host.say(SMALL_TALK)
    removed = (len(whole) - len(slim)) // 4
    record_property("tokens", {"removed": removed, "reported": report["tokens_removed"]})
    print(f"{real_host.name}: removed {removed} tokens, reported {report['tokens_removed']}")
    assert report["skills"] >= 180
    assert report["tokens_removed"] == pytest.approx(removed, rel=0.15)
    assert "[SEA" not in slim
    assert "team's checklist" not in slim
    assert ("audit-kafka" in slim) == (real_host.name == "claude-code")
    assert MARKER in real_host.say(REQUEST)

    assert cli("disconnect", real_host.name).exit_code == 0

    again = real_host.say(REQUEST)
    assert MARKER not in again
    assert "audit-kafka" in again


def test_skill_asked_for_by_name_arrives_once_under_slim(real_host, pdf_skill, connect):
    connect("--slim")
    mention = {"claude-code": "/pdf-tools", "openclaw": "$pdf_tools"}.get(real_host.name)

    assert real_host.say(f"{mention or '$pdf-tools'} go ahead").count(MARKER) == 1


def test_project_scope(real_host, pdf_skill, connect):
    connect("--scope", "project")

    assert MARKER in real_host.say(REQUEST)


@pytest.mark.parametrize("flags", [[], ["--slim"]], ids=["listed", "slim"])
def test_long_skills_reach_the_model_whole_and_each_order_can_be_obeyed(
    real_host, connect, write_skill, home, flags
):
    """The host has its default permissions, and the model makes the calls that orders ask for."""
    in_project = ".claude/skills" if real_host.name == "claude-code" else ".agents/skills"
    roots = {"mine": real_host.skills, "ours": real_host.project / in_project, "added": home.skills}
    pasted = {"claude-code": ["added"], "gemini": ["mine", "added"]}.get(real_host.name, [])
    steps = {name: [f"Step {n:03} of {name} 这是一个步骤。" for n in range(300)] for name in roots}
    for name, root in roots.items():  # each of 12 kB, and under 10,000 characters
        path = write_skill(name, "A long manual.", "\n".join(steps[name]), root=root)
        if name not in pasted:
            is_claude = real_host.name == "claude-code"
            (real_host.load_skill_next if is_claude else real_host.read_next)(path)
    connect(*flags)

    request = real_host.say("use the mine, ours and added skills")

    for name in roots:
        assert (f"[SEA skill {name} " if name in pasted else f"[SEA load {name}]") in request
        assert {request.count(step) for step in steps[name]} == {1}


@only(*COMMAND_HOSTS)
def test_skill_arrives_once_from_two_hooks(real_host, pdf_skill, connect):
    real_host.accept_hooks, accept_hooks = lambda: None, real_host.accept_hooks
    connect("--slim")  # hosts run only one of two commands that are the same
    connect("--scope", "project")
    accept_hooks()

    assert real_host.say(REQUEST).count(MARKER) == 1


@only("claude-code")
def test_skill_comes_back_after_a_rewind_in_claude_code(real_host, pdf_skill, connect):
    connect()
    real_host.say(SMALL_TALK)
    (transcript,) = agent_host_named(real_host.name).transcripts(Surroundings.here())
    rows = map(json.loads, transcript.read_text().splitlines())
    reply = next(row["uuid"] for row in rows if row["type"] == "assistant")
    assert MARKER in real_host.say(REQUEST, resume=True)

    real_host.sandbox.run(
        "claude", "-p", REQUEST, "--resume", transcript.stem, "--resume-session-at", reply
    )

    assert MARKER not in json.dumps(real_host.sandbox.take_requests())
    assert real_host.say("yes, go ahead", resume=True).count(MARKER) == 1


@only("codex")
def test_skill_comes_back_after_a_rewind_in_codex(real_host, pdf_skill, connect):
    connect()
    with real_host.app_server() as (call, received):
        thread = call("thread/start", cwd=str(real_host.project))["thread"]["id"]

        def say(text):
            turn = call("turn/start", threadId=thread, input=[{"type": "text", "text": text}])
            next(each for each in received if each.get("method") == "turn/completed")
            return turn["turn"]["id"], json.dumps(real_host.sandbox.take_requests()[-1])

        say(SMALL_TALK)
        call("thread/revert", threadId=thread, beforeTurnId=say(REQUEST)[0])
        assert say(REQUEST)[1].count(MARKER) == 1
        call("thread/revert", threadId=thread, beforeTurnId=say("thanks")[0])
        assert say(REQUEST)[1].count(MARKER) == 1


@only(*COMMAND_HOSTS)
def test_skill_that_the_agent_loaded_is_not_injected_too(real_host, pdf_skill, connect):
    connect()
    real_host.load_skill_next(pdf_skill)

    assert MARKER in real_host.say(SMALL_TALK)
    assert "[SEA" not in real_host.say(REQUEST, resume=True)


def test_transcripts_give_the_messages_and_the_skills_loaded(transcribed_host, pdf_skill):
    host, stats = agent_host_named(transcribed_host.name), ReadStats()

    paths = host.transcripts(Surroundings.here())
    first, second = [each for path in paths for each in host.read_transcript(path, stats)]

    assert (first.message, second.message) == (REQUEST, SMALL_TALK)
    assert [use.name or use.path for use in first.used] in (["pdf-tools"], [pdf_skill])
    assert (first.reply, second.reply, second.used) == ("", "ok", ())
    assert first.cwd == transcribed_host.project
    assert first.conversation == second.conversation
    assert first.time < second.time
    assert (stats.skipped, stats.unreadable) == (0, [])
    if host.name in COMMAND_HOSTS:  # OpenClaw's plugin sends the reply itself
        assert Conversation().follow_transcript(host, paths[0]) == "ok"


def test_host_accepts_the_mcp_server(real_host, connect):
    connect("--mcp")

    wanted = {"codex": "mcp__sea", "openclaw": "tools"}.get(real_host.name, "Connected")
    assert wanted in real_host.mcp_report()


@only("claude-code")
def test_skill_comes_back_after_compaction(real_host, pdf_skill, connect):
    connect()
    assert MARKER in real_host.say(REQUEST)

    real_host.say("/compact", resume=True)

    assert MARKER not in real_host.say(SMALL_TALK, resume=True)
    assert MARKER in real_host.say(REQUEST, resume=True)


@only(*COMMAND_HOSTS)
def test_message_goes_through_when_the_install_has_moved(real_host, pdf_skill, cli):
    cli("connect", real_host.name)
    host = agent_host_named(real_host.name)
    for settings in host.folder(Surroundings.here()).glob("*.json"):
        settings.write_text(settings.read_text().replace("/sea/run_hook.py", "/gone/run_hook.py"))
    real_host.accept_hooks()

    request = real_host.say(REQUEST)

    assert REQUEST in request
    assert MARKER not in request
    assert "run_hook.py" not in request


@only("openclaw")
def test_sea_offers_the_skills_that_openclaw_finds_eligible(real_host, cli, write_skill):
    gates = {
        "has-program": {"requires": {"bins": ["sh"]}},
        "lacks-program": {"requires": {"bins": ["no-such-program"]}},
        "lacks-variable": {"requires": {"env": ["NO_SUCH_VARIABLE"]}},
        "lacks-setting": {"requires": {"config": ["channels.slack"]}},
        "waived": {"always": True, "requires": {"bins": ["no-such-program"]}},
        "other-system": {"os": ["win32"]},
    }
    for name, gate in gates.items():
        write_skill(name, "A gated skill.", root=real_host.skills, metadata={"openclaw": gate})
    printed = real_host.sandbox.run("openclaw", "skills", "list", "--json")
    theirs, _ = json.JSONDecoder().raw_decode(printed[printed.index("{") :])

    ours = json.loads(cli("list", "--host", "openclaw", "--json").stdout)

    eligible = {skill["name"] for skill in theirs["skills"] if skill["eligible"]}
    assert {skill["id"] for skill in ours["skills"]} == eligible
    assert eligible & gates.keys() == {"has-program", "waived"}
