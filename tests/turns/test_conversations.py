import json

import pytest

from sea.turns import conversations
from tests.hosts.real.drivers import write
from tests.store.helpers import events_in

ROLL_BACK = "roll back the release in production"
WRITE_TESTS = "write unit tests for the discount calculator"


def set_window(home, skill, window):
    (home.memory / skill).mkdir(parents=True, exist_ok=True)
    (home.memory / skill / "state.json").write_text(json.dumps({"context_window": window}))


def test_follow_up_is_read_with_the_earlier_messages(library, starter_skills):
    follow_up = "and the same for the workers?"

    assert "rollback" not in library.route(follow_up).activated
    decision = library.route(follow_up, history=[ROLL_BACK, "yes, go ahead", "thanks"])

    assert (decision.activated[0], decision.message) == ("rollback", follow_up)


def test_follow_up_that_resembles_another_skill_stays_with_its_subject(library, starter_skills):
    assert (
        library.route("and the same for staging?", history=[ROLL_BACK]).activated[0] == "rollback"
    )


def test_follow_ups_with_no_cue_keep_the_skill_however_many_details_they_add(
    library, starter_skills
):
    said = ["test_checkout fails every few runs on CI"]

    for message in ("never on my laptop", "mostly after midnight", "can't we just wait longer?"):
        assert library.route(message, history=said).activated == ("flaky-tests",), message
        said.append(message)


@pytest.mark.parametrize("message", ["add a docstring to this function", "that was painless"])
def test_a_pronoun_alone_does_not_make_a_follow_up(library, starter_skills, message):
    assert library.route(message, history=[ROLL_BACK]).activated == ()


def test_follow_up_is_told_by_its_wording_with_no_model(library, keywords, starter_skills):
    assert library.route("which one was before it?", history=[ROLL_BACK]).activated == ("rollback",)


@pytest.mark.parametrize(
    "message",
    ["yes, go ahead", "OK", "sounds good, do it", "👍", "thanks!", "sure, leave it at that"],
)
def test_assent_and_thanks_bring_nothing(library, starter_skills, message):
    assert library.route(message, history=[ROLL_BACK]).activated == ()


def test_change_of_subject_drops_the_old_one(library, starter_skills):
    follow_up = "and the same for the tax one?"
    for change in ("what is the capital of Australia these days", "unrelated: is it late?"):
        assert "rollback" not in library.route(follow_up, history=[ROLL_BACK, change]).activated

    assert library.route(follow_up, history=[ROLL_BACK, WRITE_TESTS]).activated == ("write-tests",)


def test_context_is_no_older_than_a_skills_window(library, home, starter_skills):
    set_window(home, "rollback", 2)

    assert library.route("and the workers?", history=[ROLL_BACK, "ok"]).activated == ("rollback",)
    assert library.route("and the workers?", history=[ROLL_BACK, "ok", "ok"]).activated == ()


@pytest.fixture
def deploy(keywords, write_skill):
    return write_skill("deploy", "Release a service to staging or production.", "Canary first.")


def test_skill_is_given_once_and_again_after_compaction_or_an_edit(deploy, hooks):
    def given():
        return hooks.say("/deploy")["activated"] == ["deploy"]

    assert (given(), given()) == (True, False)
    assert hooks.entries()[0].skills[0].cause == "already_given"
    hooks.say("", event="compact")
    assert hooks.say("yes, go ahead")["context"] == ""
    assert (given(), given()) == (True, False)
    deploy.write_text(deploy.read_text() + " Then watch.")
    assert (given(), given()) == (True, False)
    hooks.say("", event="end")
    assert given()


def test_skill_counts_as_given_only_once_the_hook_has_taken_it(deploy, hooks, home):
    hooks.say("/deploy", taken=False)

    assert hooks.say("/deploy")["activated"] == ["deploy"]

    (lost,) = (entry for entry in hooks.entries() if not entry.taken)
    assert (lost.skills[0].cause, lost.given, lost.tokens) == ("deadline", [], 0)
    activations = events_in(home.memory / "deploy", "activation")
    assert sorted(event["was_injected"] for event in activations) == [False, True]
    assert len(events_in(home.memory / "deploy", "injection")) == 1


def test_answer_overtaken_by_a_compaction_is_not_counted_as_given(deploy, hooks):
    hooks.say("/deploy", taken=False)
    hooks.say("", event="compact")
    hooks.service.take("1")

    assert hooks.say("/deploy")["activated"] == ["deploy"]


def test_conversations_and_agents_are_kept_apart(deploy, hooks):
    for who in ({}, {"conversation": "d"}, {"agent": "b"}, *[{"conversation": None}] * 2):
        assert hooks.say("/deploy", **who)["activated"] == ["deploy"]


def test_where_the_host_drops_it_a_skill_stays_while_the_task_goes_on(starter_skills, hooks, cli):
    def stays(message):
        return hooks.say(message, keeps_context=False)["activated"] == ["deploy"]

    assert all(map(stays, ["/deploy", "yes, go ahead", "eu-west", "and the same for the workers?"]))
    assert not stays("what is the capital of France?")
    assert not stays("yes, go ahead")
    assert stays("/deploy")
    assert not stays("don't use the deploy skill for that")
    assert stays("/deploy")
    cli("mute", "deploy")
    assert not stays("yes, go ahead")


def test_task_lasts_no_longer_than_the_window(deploy, hooks, home):
    set_window(home, "deploy", 2)

    said = [hooks.say(each, keeps_context=False) for each in ("/deploy", "ok", "ok", "ok")]

    assert [bool(each["context"]) for each in said] == [True, True, True, False]


def test_gemini_gets_a_skill_again_after_a_few_turns(deploy, hooks):
    given = [bool(hooks.prompt("gemini", "use the deploy skill")) for _ in range(7)]

    assert given == [True, False, False, False, False, False, True]


def test_name_that_the_host_loads_is_left_to_it(deploy, hooks, write_skill, user_home):
    write_skill("pdf", "Merge PDF files.", "Use qpdf.", root=user_home / ".claude/skills")

    assert hooks.prompt("claude-code", "/pdf merge these") == ""
    assert hooks.entries()[0].skills[0].cause == "host_loads"
    assert hooks.prompt("claude-code", "use the pdf skill again") == ""
    assert "Use qpdf." in hooks.prompt("claude-code", "$pdf merge these", session_id="other")
    assert "Canary first." in hooks.prompt("claude-code", "/deploy now")


@pytest.mark.parametrize(
    ("mention", "host_loads"),
    [("$kit:pdf", True), ("$pdf", False), ("$twin", False), ("$linked", False), ("$own", True)],
)
def test_name_that_codex_would_ignore_is_served(
    mention, host_loads, hooks, keywords, write_skill, user_home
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

    assert ("Follow the steps." in hooks.prompt("codex", f"{mention} go")) != host_loads


def test_what_a_subagent_loaded_is_still_given_to_its_parent(deploy, hooks):
    read = {"tool_name": "Read", "tool_input": {"file_path": str(deploy)}}
    hooks.prompt("claude-code", "hello")
    hooks.prompt("claude-code", hook_event_name="PostToolUse", agent_id="a1", **read)

    assert "Canary first." in hooks.prompt("claude-code", "use the deploy skill")


def test_skill_that_the_agent_loaded_is_not_injected_after(deploy, hooks):
    hooks.prompt("claude-code", "hello")
    read = {"tool_name": "Read", "tool_input": {"file_path": str(deploy)}}
    hooks.prompt("claude-code", hook_event_name="PostToolUse", **read)

    assert hooks.prompt("claude-code", "use the deploy skill") == ""
    hooks.prompt("claude-code", hook_event_name="SessionStart", source="compact")
    assert "Canary first." in hooks.prompt("claude-code", "use the deploy skill")


def test_skill_with_paths_waits_for_such_a_file(hooks, starter_skills):
    file = starter_skills / "write-tests/SKILL.md"
    file.write_text(file.read_text().replace("---\n", "---\npaths: '**/*.rs'\n", 1))

    assert hooks.say(WRITE_TESTS)["context"] == ""
    assert hooks.entries()[0].skills[0].cause == "paths"
    assert hooks.say(f"{WRITE_TESTS} in src/lib.rs")["activated"] == ["write-tests"]


def test_observing_logs_what_would_have_been_injected(deploy, hooks, keywords, home):
    keywords('inject = "off"')

    assert hooks.say("/deploy") == {"context": "", "activated": []}

    (entry,) = hooks.entries()
    assert (entry.observing, entry.skills[0].activated, entry.given) == (True, True, [])
    (event,) = events_in(home.memory / "deploy", "activation")
    assert event["was_injected"] is False
    keywords()
    assert hooks.say("/deploy")["activated"] == ["deploy"]


def test_muted_skill_is_counted_as_suppressed(deploy, hooks, cli, ask):
    cli("mute", "deploy")

    hooks.say("/deploy")

    assert hooks.entries()[0].given == []
    state = ask("status", "deploy")
    assert (state["suppressed_count"], state["total_activations"]) == (1, 0)


def test_probe_is_answered_and_not_recorded(deploy, hooks, keywords, monkeypatch):
    keywords('inject = "off"')
    monkeypatch.setenv("SEA_PROBE", "1")

    assert [hooks.say("/deploy")["activated"] for _ in range(2)] == [["deploy"]] * 2
    assert hooks.entries() == []


def test_conversation_pushed_out_of_memory_remembers_what_it_was_given(deploy, hooks, monkeypatch):
    monkeypatch.setattr(conversations, "KEPT_IN_MEMORY", 2)
    for number in range(5):
        hooks.say("/deploy", conversation=number)
    hooks.entries()

    assert len(hooks.service.recorder.conversations) == 2
    assert hooks.say("/deploy", conversation=0)["context"] == ""
