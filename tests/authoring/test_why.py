import json
import re
import shlex
from dataclasses import replace
from typing import get_args

import pytest

from sea.config import RoutingSettings
from sea.ops.explanation import Explanation, with_delivery
from sea.ops.why import explain
from sea.routing.decision import ScoreResult
from sea.routing.router import Router
from sea.turns import injection
from tests.authoring.conftest import BAKE, MERGE, NOTHING, PDF
from tests.daemon.conftest import KEYWORDS, PATIENT


def test_skill_that_fires_is_explained_with_the_score_that_route_gives(report, pdf, bread):
    explained = report("why", "papers", MERGE)

    assert (explained["cause"], explained["given"]) == ("confident", True)
    assert explained["score"] == report("route", MERGE)["candidates"][0]["score"]


def test_outranked_skill_is_told_by_which_skill_and_on_which_words(report, pdf, bread):
    explained = report("why", "papers", BAKE)

    assert (explained["cause"], explained["rival"]) == ("outranked", "loaves")
    assert "“sourdough”" in explained["summary"]


def test_skill_under_the_threshold_is_told_by_how_much(report, pdf, bread):
    explained = report("why", "papers", NOTHING)

    assert explained["cause"] == "under_threshold"
    assert f"{explained['pointer_cut'] - explained['score']:.2f} under" in explained["summary"]


def test_close_rivals_are_told_that_they_split_the_score(report, pdf, write_skill):
    write_skill("sheets", PDF.replace("Merge, split", "Split, merge"), "Use qpdf.")

    explained = report("why", "papers", MERGE)

    assert any("also fits sheets" in each for each in explained["details"])
    assert "sets it apart from sheets" in explained["fixes"][0]["text"]


def test_only_a_hot_topic_that_counts_is_given_as_evidence(cli, pdf, home):
    cli("index")
    path = home.memory / "papers/state.json"
    state = json.loads(path.read_text())
    assert "hot topic" not in cli("why", "papers", state["hot_topics"][0]).stdout

    path.write_text(json.dumps(state | {"hot_topics": ["tax forms"]}))
    assert "hot topic “tax forms”" in cli("why", "papers", "staple my tax forms").stdout


@pytest.mark.parametrize("message", [NOTHING, '-rf it\'s $(touch x) `in` "Peru"'])
def test_suggested_command_makes_the_skill_fire(cli, pdf, bread, message):
    last_line = cli("why", "--", "papers", message).stdout.splitlines()[-1]

    assert cli(*shlex.split(last_line.partition(": sea ")[2])).exit_code == 0

    assert "was taught for it" in cli("why", "--", "papers", message).stdout


def test_explaining_makes_no_second_decision(sea, pdf, bread, monkeypatch):
    turn = sea.preview(BAKE)
    monkeypatch.delattr(Router, "_decide")

    assert [explain(sea, turn, key).cause for key in ("papers", "loaves")] == [
        "outranked",
        "confident",
    ]


def test_mute_is_explained_with_its_reason(cli, report, pdf):
    cli("mute", "papers", "--reason", "too loud")

    explained = report("why", "papers", MERGE)

    assert "too loud" in explained["summary"]
    assert explained["fixes"][0]["command"] == "sea unmute papers"


def test_cold_topic_is_named_with_its_file(cli, report, pdf, home):
    cli("index")
    path = home.memory / "papers/state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cold_topics": ["tax forms"]}))

    explained = report("why", "papers", "merge these PDF tax forms")

    assert "“tax forms”" in explained["summary"]
    assert str(path) in explained["fixes"][0]["text"]


@pytest.mark.parametrize(
    ("fields", "settings", "message", "cause"),
    [
        ({"disable-model-invocation": True}, "", MERGE, "manual_only"),
        ({"paths": ["*.tex"]}, "", MERGE, "paths"),
        ({}, "[routing]\nbudget_tokens = 5\nthreshold = 1.0", MERGE, "budget"),
        ({}, '[routing]\ninject = "off"', MERGE, "inject_setting"),
        ({}, '[skills]\nexclude = ["pap*"]', MERGE, "excluded"),
        ({}, "", "don't use the papers skill", "refused"),
        ({}, "", " ", "empty_message"),
    ],
)
def test_each_obstacle_is_named_with_a_fix(
    report, write_skill, configure, fields, settings, message, cause
):
    write_skill("papers", PDF, **fields)
    configure(settings)

    explained = report("why", "papers", message)

    assert (explained["cause"], explained["given"]) == (cause, False)
    assert explained["fixes"]


def test_broken_file_is_explained(report, pdf):
    pdf.write_text("")

    explained = report("why", "papers", MERGE)

    assert explained["cause"] == "not_loaded"
    assert "is empty" in explained["details"][0]


def test_shadowed_copy_is_explained_by_its_path_and_mentioned_by_its_name(report, pdf, write_skill):
    copy = write_skill("papers", "A newer text.", folder="papers-2")

    assert report("why", copy, MERGE)["cause"] == "shadowed"
    assert str(copy) in report("why", "papers", MERGE)["details"][-1]


def test_skill_that_the_host_disabled_or_does_not_search_is_explained(
    report, write_skill, user_home
):
    write_skill("papers", PDF, root=user_home / ".claude/skills")
    assert report("why", "papers", MERGE, "--host", "codex")["cause"] == "not_loaded"

    (user_home / ".claude/settings.json").write_text('{"skillOverrides": {"papers": "off"}}')
    assert report("why", "papers", MERGE, "--host", "claude-code")["cause"] == "disabled_by_host"


def test_judges_verdict_is_given_with_its_reason(sea, pdf):
    turn = sea.preview(MERGE)
    judged = replace(turn.decision.candidates[0], judge=ScoreResult(0.1, "Not a PDF task.", False))
    turn.decision = replace(turn.decision, candidates=(judged,), activated=())
    turn.injection = injection.Injection()

    explained = explain(sea, turn, "papers")

    assert (explained.cause, explained.given) == ("judge", False)
    assert "Not a PDF task." in explained.summary


@pytest.mark.parametrize("command", [["why", "x" * 5000, MERGE], ["test", "x" * 5000]])
def test_name_too_long_for_a_path_is_an_ordinary_error(cli, pdf, command):
    assert cli(*command).exit_code == 1


def test_unknown_skill_gets_a_suggestion(cli, pdf):
    result = cli("why", "paper", MERGE)

    assert result.exit_code == 1
    assert 'Did you mean "papers"' in result.stderr


@pytest.mark.parametrize("cause", get_args(injection.Cause))
def test_every_cause_of_a_delivery_has_its_words(cause):
    routed = Explanation("papers", "confident", "papers fires.", given=True)

    explained = with_delivery(routed, None, cause, RoutingSettings())

    assert explained.cause == cause
    assert explained.fixes


def test_last_explains_the_real_decision_also_after_the_daemon_has_gone(cli, report, hook, daemon):
    assert "no message" in cli("why", "--last").stderr
    for _ in range(2):
        hook.send("/deploy now", conversation="one")

    last = report("why", "--last")
    assert last["message"] == "/deploy now"
    assert [each["cause"] for each in last["explanations"]] == ["already_given"]
    assert 'Did you mean "deploy"' in cli("why", "--last", "deplo").stderr

    daemon.stop()
    last = report("why", "--last", "deploy")
    assert last["message"] is None
    assert last["explanations"][0]["cause"] == "already_given"


def test_last_tells_of_a_later_message_that_went_without_sea(report, hook):
    hook.send("/deploy now")
    assert report("why", "--last")["failure"] is None

    hook.run(b'{"mess')

    failure = report("why", "--last")["failure"]
    assert hook.failure() in failure
    assert "deadline_ms" in failure


def test_last_says_that_a_skill_over_the_budget_was_ordered(report, hook, configure):
    configure(f"{PATIENT}budget_tokens = 5\n{KEYWORDS}")
    hook.send("/deploy now", reads_files=True)

    assert "an order to load it" in report("why", "--last")["explanations"][0]["details"][-1]


def test_answer_that_the_hook_did_not_take_is_put_down_to_the_deadline(sea, pdf):
    explained = explain(sea, sea.preview(MERGE), "papers", late=True)

    assert (explained.cause, explained.given) == ("deadline", False)
    assert "deadline_ms" in explained.fixes[0].text


def test_words_that_a_skill_has_and_lacks_are_named(report, starter_skills):
    details = " ".join(report("why", "rollback", "revert the deploy, zxqv")["details"])

    assert "have “deploy” and “revert”" in details
    assert "“revert the deploy”" in details
    assert "It lacks “zxqv”." in report("why", "debug", "zxqv")["details"]


def test_every_skill_has_a_place_of_its_own_shortlisted_or_not(report, starter_skills):
    others = [each.name for each in starter_skills.glob("*/") if each.name != "rollback"]
    details = [report("why", name, "revert the deploy")["details"][0] for name in others]

    places = [int(re.search(r"is number (\d+)", each)[1]) for each in details]
    assert sorted(places) == list(range(2, len(others) + 2))
