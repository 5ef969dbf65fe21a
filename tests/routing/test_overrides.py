from datetime import UTC, datetime, timedelta

import pytest

from sea.store.overrides import Mute, Overrides
from tests.routing.library import router, skill, starter

BACK_OUT = "the release broke prod, back it out"
HOUR = timedelta(hours=1)


def score_of(name, decision):
    return decision.trace.verdict(name).score


def test_muted_skill_takes_no_place_and_leaves_its_share_to_none():
    decision = router(overrides={"rollback": Overrides(mutes=(Mute(),))}).decide(BACK_OUT)
    unmuted = router().decide(BACK_OUT)
    runner_up = decision.ranked[0]

    assert len(decision.ranked) == 5
    assert "rollback" not in [candidate.skill for candidate in decision.ranked]
    assert runner_up.score == score_of(runner_up.key, unmuted)
    assert decision.trace.verdict("rollback").cause == "muted"


def test_trace_lists_only_the_muted_that_would_have_been_candidates():
    muted = {name: Overrides(mutes=(Mute(),)) for name in ("rollback", "write-tests")}

    assert [each.id for each in router(overrides=muted).decide(BACK_OUT).trace.muted] == [
        "rollback"
    ]


@pytest.mark.parametrize(
    ("mute", "holds"),
    [
        (Mute(until=datetime.now(UTC) + HOUR), True),
        (Mute(until=datetime.now(UTC) - HOUR), False),
        (Mute(project="here"), True),
        (Mute(project="elsewhere"), False),
    ],
)
def test_mute_holds_for_its_time_and_project(mute, holds):
    routing = router(overrides={"rollback": Overrides(mutes=(mute,))}, project="here")

    assert ("rollback" in routing.decide(BACK_OUT).activated) != holds


def test_calibration_moves_the_cuts_and_not_the_score():
    usual = router().decide(BACK_OUT, threshold=0.8)
    strict = router(overrides={"rollback": Overrides(calibration=0.95)}).decide(
        BACK_OUT, threshold=0.8
    )

    assert score_of("rollback", strict) == score_of("rollback", usual)
    assert (usual.candidates[0].tier, strict.candidates[0].tier) == ("fast_pass", "tier2_review")
    assert strict.trace.verdict("rollback").cuts.fast_pass == pytest.approx(1.05)


def test_lowest_calibration_does_not_fire_on_everything():
    assert router(overrides={"rollback": Overrides(calibration=0)}).decide("hello").activated == ()


@pytest.mark.parametrize("model", [True, False])
def test_hot_topic_draws_its_messages(model):
    message = "time for the Friday fire drill"
    hot = {"rollback": Overrides(hot_topics=("fire drills",))}
    decision = router(overrides=hot, model=model).decide(message)

    assert "rollback" not in router(model=model).decide(message).activated
    assert decision.activated == ("rollback",)
    assert decision.trace.verdict("rollback").hot_topics == ("fire drills",)


def test_hot_topic_draws_other_words_for_it():
    hot = {"deploy": Overrides(hot_topics=("watering the office plants",))}

    assert router(overrides=hot).decide("the plants need water").activated == ("deploy",)


@pytest.mark.parametrize("model", [True, False])
def test_cold_topic_outweighs_the_same_word_in_the_body(model):
    message = "turn off the feature flag"
    cold = router(overrides={"rollback": Overrides(cold_topics=("feature flags",))}, model=model)
    verdict = cold.decide(message).trace.verdict("rollback")

    assert router(model=model).decide(message).activated == ("rollback",)
    assert (verdict.cause, verdict.cold_topics) == ("cold_topic", ("feature flags",))
    assert cold.decide("roll back the release").activated == ("rollback",)
    assert cold.decide(f"/rollback {message}").activated[0] == "rollback"


def test_dropped_topic_stops_counting():
    skills = [*starter(), skill("garden", "Care for plants.", triggers=["sourdough starter"])]
    dropped = {"garden": Overrides(dropped_topics=("sourdough starter",))}

    assert router(skills).decide("feed my sourdough starter").activated == ("garden",)
    assert router(skills, dropped).decide("feed my sourdough starter").activated == ()


@pytest.mark.parametrize(
    "overrides",
    [Overrides(purpose="Bake sourdough bread."), Overrides(uses=("baking sourdough bread",))],
)
def test_written_profile_joins_the_skills_own(overrides):
    skills, message = [*starter(), skill("hestia", "Keep the hearth.")], "bake a sourdough loaf"

    assert router(skills).decide(message).activated == ()
    assert router(skills, {"hestia": overrides}).decide(message).activated == ("hestia",)


def test_what_a_skill_is_not_for_lowers_its_score():
    message, line = "roll back the database transaction", "rolling back a database transaction"
    decision = router(overrides={"rollback": Overrides(avoid=(line,))}).decide(message)

    assert score_of("rollback", decision) < score_of("rollback", router().decide(message))
    assert decision.trace.match("rollback").not_for == line
