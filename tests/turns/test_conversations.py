import json

import pytest

from sea.turns import conversations
from tests.hosts.real.drivers import write

ROLL_BACK = "roll back the release in production"
WRITE_TESTS = "write unit tests for the discount calculator"


def set_window(home, skill, window):
    (home.memory / skill).mkdir(parents=True, exist_ok=True)
    (home.memory / skill / "state.json").write_text(json.dumps({"context_window": window}))


def test_follow_up_is_read_with_the_earlier_messages(sea, starter_skills):
    follow_up = "and the same for the workers?"

    assert "rollback" not in sea.route(follow_up).activated
    decision = sea.route(follow_up, history=[ROLL_BACK, "yes, go ahead", "thanks"])

    assert (decision.activated[0], decision.message) == ("rollback", follow_up)


def test_follow_up_that_resembles_another_skill_stays_with_its_subject(sea, starter_skills):
    assert sea.route("and the same for staging?", history=[ROLL_BACK]).activated[0] == "rollback"


def test_follow_ups_with_no_cue_keep_the_skill_however_many_details_they_add(sea, starter_skills):
    said = ["test_checkout fails every few runs on CI"]

    for message in ("never on my laptop", "mostly after midnight", "can't we just wait longer?"):
        assert sea.route(message, history=said).activated == ("flaky-tests",), message
        said.append(message)


@pytest.mark.parametrize("message", ["add a docstring to this function", "that was painless"])
def test_a_pronoun_alone_does_not_make_a_follow_up(sea, starter_skills, message):
    assert sea.route(message, history=[ROLL_BACK]).activated == ()


def test_follow_up_is_told_by_its_wording_with_no_model(sea, keywords, starter_skills):
    assert sea.route("which one was before it?", history=[ROLL_BACK]).activated == ("rollback",)


@pytest.mark.parametrize(
    "message",
    ["yes, go ahead", "OK", "sounds good, do it", "👍", "thanks!", "sure, leave it at that"],
)
def test_assent_and_thanks_bring_nothing(sea, starter_skills, message):
    assert sea.route(message, history=[ROLL_BACK]).activated == ()


def test_change_of_subject_drops_the_old_one(sea, starter_skills):
    follow_up = "and the same for the tax one?"
    for change in ("what is the capital of Australia these days", "unrelated: is it late?"):
        assert "rollback" not in sea.route(follow_up, history=[ROLL_BACK, change]).activated

    assert sea.route(follow_up, history=[ROLL_BACK, WRITE_TESTS]).activated == ("write-tests",)


def test_context_is_no_older_than_a_skills_window(sea, home, starter_skills):
    set_window(home, "rollback", 2)

    assert sea.route("and the workers?", history=[ROLL_BACK, "ok"]).activated == ("rollback",)
    assert sea.route("and the workers?", history=[ROLL_BACK, "ok", "ok"]).activated == ()


@pytest.fixture
def deploy(keywords, write_skill):
    return write_skill("deploy", "Release a service to staging or production.", "Canary first.")


def test_skill_is_given_once_and_again_after_compaction_or_an_edit(deploy, desk):
    def given():
        return desk.say("/deploy")["activated"] == ["deploy"]

    assert (given(), given()) == (True, False)
    assert desk.entries()[0].skills[0].cause == "already_given"
    desk.say("", event="compact")
    assert desk.say("yes, go ahead")["context"] == ""
    assert (given(), given()) == (True, False)
    deploy.write_text(deploy.read_text() + " Then watch.")
    assert (given(), given()) == (True, False)
    desk.say("", event="end")
    assert given()


def test_skill_counts_as_given_only_once_the_hook_has_taken_it(deploy, desk, sea):
    desk.say("/deploy", taken=False)

    assert desk.say("/deploy")["activated"] == ["deploy"]

    (lost,) = (entry for entry in desk.entries() if not entry.taken)
    assert (lost.skills[0].cause, lost.given, lost.tokens) == ("deadline", [], 0)
    log = sea.store.of(sea.library.find("deploy")).log
    assert sorted(event.was_injected for event in log.events("activation")) == [False, True]
    assert len(list(log.events("injection"))) == 1


def test_answer_overtaken_by_a_compaction_is_not_counted_as_given(deploy, desk):
    desk.say("/deploy", taken=False)
    desk.say("", event="compact")
    desk.service.take("1")

    assert desk.say("/deploy")["activated"] == ["deploy"]


def test_conversations_and_agents_are_kept_apart(deploy, desk):
    for who in ({}, {"conversation": "d"}, {"agent": "b"}, *[{"conversation": None}] * 2):
        assert desk.say("/deploy", **who)["activated"] == ["deploy"]


def test_where_the_host_drops_it_a_skill_stays_while_the_task_goes_on(starter_skills, desk, cli):
    def stays(message):
        return desk.say(message, keeps_context=False)["activated"] == ["deploy"]

    assert all(map(stays, ["/deploy", "yes, go ahead", "eu-west", "and the same for the workers?"]))
    assert not stays("what is the capital of France?")
    assert not stays("yes, go ahead")
    assert stays("/deploy")
    assert not stays("don't use the deploy skill for that")
    assert stays("/deploy")
    cli("mute", "deploy")
    assert not stays("yes, go ahead")


def test_task_lasts_no_longer_than_the_window(deploy, desk, home):
    set_window(home, "deploy", 2)

    said = [desk.say(each, keeps_context=False) for each in ("/deploy", "ok", "ok", "ok")]

    assert [bool(each["context"]) for each in said] == [True, True, True, False]


def test_gemini_gets_a_skill_again_after_a_few_turns(deploy, desk):
    given = [bool(desk.prompt("gemini", "use the deploy skill")) for _ in range(7)]

    assert given == [True, False, False, False, False, False, True]


def test_name_that_the_host_loads_is_left_to_it(deploy, desk, write_skill, user_home):
    write_skill("pdf", "Merge PDF files.", "Use qpdf.", root=user_home / ".claude/skills")

    assert desk.prompt("claude-code", "/pdf merge these") == ""
    assert desk.entries()[0].skills[0].cause == "host_loads"
    assert desk.prompt("claude-code", "use the pdf skill again") == ""
    assert "Use qpdf." in desk.prompt("claude-code", "$pdf merge these", session_id="other")
    assert "Canary first." in desk.prompt("claude-code", "/deploy now")


@pytest.mark.parametrize(
    ("mention", "host_loads"),
    [("$kit:pdf", True), ("$pdf", False), ("$twin", False), ("$linked", False), ("$own", True)],
)
def test_name_that_codex_would_ignore_is_served(
    mention, host_loads, desk, keywords, write_skill, user_home
):
    codex, repository = user_home / ".codex", user_home / "repository"
    for name, root in [
        ("pdf", codex / "plugins/cache/m/kit/local/skills"),
        ("own", codex / "skills"),
        ("twin", codex / "skills"),
        ("twin", user_home / ".agents/skills"),
        ("linked", repository / "skills"),
    ]:
        write_skill(name, "Does a job.", "Follow the steps.", root=root)
    write(codex / "config.toml", '[plugins."kit@m"]\n')
    write(repository / ".codex-plugin/plugin.json", {"name": "powers"})
    (codex / "skills/powers").symlink_to(repository / "skills")

    assert ("Follow the steps." in desk.prompt("codex", f"{mention} go")) != host_loads


def test_what_a_subagent_loaded_is_still_given_to_its_parent(deploy, desk):
    read = {"tool_name": "Read", "tool_input": {"file_path": str(deploy)}}
    desk.prompt("claude-code", "hello")
    desk.prompt("claude-code", hook_event_name="PostToolUse", agent_id="a1", **read)

    assert "Canary first." in desk.prompt("claude-code", "use the deploy skill")


def test_skill_that_the_agent_loaded_is_not_injected_after(deploy, desk):
    desk.prompt("claude-code", "hello")
    read = {"tool_name": "Read", "tool_input": {"file_path": str(deploy)}}
    desk.prompt("claude-code", hook_event_name="PostToolUse", **read)

    assert desk.prompt("claude-code", "use the deploy skill") == ""
    desk.prompt("claude-code", hook_event_name="SessionStart", source="compact")
    assert "Canary first." in desk.prompt("claude-code", "use the deploy skill")


def test_skill_with_paths_waits_for_such_a_file(desk, starter_skills):
    file = starter_skills / "write-tests/SKILL.md"
    file.write_text(file.read_text().replace("---\n", "---\npaths: '**/*.rs'\n", 1))

    assert desk.say(WRITE_TESTS)["context"] == ""
    assert desk.entries()[0].skills[0].cause == "paths"
    assert desk.say(f"{WRITE_TESTS} in src/lib.rs")["activated"] == ["write-tests"]


def test_observing_logs_what_would_have_been_injected(deploy, desk, keywords, sea):
    keywords('inject = "off"')

    assert desk.say("/deploy") == {"context": "", "activated": []}

    (entry,) = desk.entries()
    assert (entry.observing, entry.skills[0].activated, entry.given) == (True, True, [])
    (event,) = sea.store.of(sea.library.find("deploy")).log.events("activation")
    assert event.was_injected is False
    keywords()
    assert desk.say("/deploy")["activated"] == ["deploy"]


def test_muted_skill_is_counted_as_suppressed(deploy, desk, cli, sea):
    cli("mute", "deploy")

    desk.say("/deploy")

    assert desk.entries()[0].given == []
    state = sea.store.of(sea.library.find("deploy")).state()
    assert (state.suppressed_count, state.total_activations) == (1, 0)


def test_probe_is_answered_and_not_recorded(deploy, desk, keywords, monkeypatch):
    keywords('inject = "off"')
    monkeypatch.setenv("SEA_PROBE", "1")

    assert [desk.say("/deploy")["activated"] for _ in range(2)] == [["deploy"]] * 2
    assert desk.entries() == []


def test_conversation_pushed_out_of_memory_keeps_its_gifts(deploy, desk, monkeypatch):
    monkeypatch.setattr(conversations, "KEPT_IN_MEMORY", 2)
    for number in range(5):
        desk.say("/deploy", conversation=number)
    desk.entries()

    assert len(desk.service.recorder.conversations) == 2
    assert desk.say("/deploy", conversation=0)["context"] == ""
