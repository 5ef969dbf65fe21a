"""What a person writes into state.json and profile.json bears on routing."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sea import Sea
from tests.routing.conftest import BACK_OUT, names

pytestmark = pytest.mark.usefixtures("starter_skills")


@pytest.fixture
def edit(cli, home):
    def write(name, file="state.json", **fields):
        cli("index")
        path = home.memory / name / file
        path.write_text(
            json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields)
        )

    return write


def test_muted_skill_takes_no_place_and_leaves_its_share_to_none(cli, ranked, why):
    runner_up = ranked(BACK_OUT)["candidates"][1]

    cli("mute", "rollback")

    answer = ranked(BACK_OUT)
    assert len(names(answer)) == 5 and "rollback" not in names(answer)
    assert answer["candidates"][0] == runner_up
    assert why("rollback", BACK_OUT)["cause"] == "muted"


def test_only_a_mute_that_kept_a_candidate_back_is_counted(cli):
    cli("mute", "rollback", "write-tests")
    with Sea() as sea:
        sea.turn(BACK_OUT)

    statuses = [cli("status", name, "--json").stdout for name in ("rollback", "write-tests")]
    assert [json.loads(each)["suppressed_count"] for each in statuses] == [1, 0]


@pytest.mark.parametrize(("hours", "holds"), [(1, True), (-1, False)])
def test_mute_holds_for_its_time(edit, route, hours, holds):
    edit("rollback", mutes=[{"until": (datetime.now(UTC) + timedelta(hours=hours)).isoformat()}])

    assert ("rollback" in route(BACK_OUT).activated) != holds


def test_calibration_moves_the_cuts_and_not_the_score(edit, configure, route, why):
    configure("[routing]\nthreshold = 0.8")
    usual = route(BACK_OUT).candidates[0]

    edit("rollback", confidence_calibration=0.95)

    strict = route(BACK_OUT).candidates[0]
    assert (usual.tier, strict.tier, strict.score) == ("fast_pass", "tier2_review", usual.score)
    assert why("rollback", BACK_OUT)["fast_pass_cut"] == pytest.approx(1.05)


def test_lowest_calibration_does_not_fire_on_everything(edit, route):
    edit("rollback", confidence_calibration=0)

    assert route("hello").activated == ()


def test_hot_topic_draws_its_messages(either_mode, edit, route, why):
    message = "time for the Friday fire drill"
    assert "rollback" not in route(message).activated

    edit("rollback", hot_topics=["fire drills"])

    assert route(message).activated == ("rollback",)
    assert "hot topic “fire drills”" in why("rollback", message)["text"]


def test_hot_topic_draws_other_words_for_it(edit, route):
    edit("deploy", hot_topics=["watering the office plants"])

    assert route("the plants need water").activated == ("deploy",)


def test_cold_topic_outweighs_the_same_word_in_the_body(either_mode, edit, route, why):
    message = "turn off the feature flag"
    assert route(message).activated == ("rollback",)

    edit("rollback", cold_topics=["feature flags"])

    assert why("rollback", message)["cause"] == "cold_topic"
    assert route("roll back the release").activated == ("rollback",)
    assert route(f"/rollback {message}").activated[0] == "rollback"


def test_deleted_topic_stops_counting(write_skill, edit, route):
    write_skill("garden", "Care for plants.", triggers=["sourdough starter"])
    assert route("feed my sourdough starter").activated == ("garden",)

    edit("garden", hot_topics=["Care for plants"])

    assert route("feed my sourdough starter").activated == ()


@pytest.mark.parametrize(
    "profile", [{"purpose": "Bake sourdough bread."}, {"activates_for": ["baking sourdough bread"]}]
)
def test_written_profile_joins_the_skills_own(write_skill, edit, route, profile):
    write_skill("hestia", "Keep the hearth.")
    assert route("bake a sourdough loaf").activated == ()

    edit("hestia", "profile.json", **profile)

    assert route("bake a sourdough loaf").activated == ("hestia",)


def test_what_a_skill_is_not_for_lowers_its_score(edit, why):
    message, line = "roll back the database transaction", "rolling back a database transaction"
    before = why("rollback", message)["score"]

    edit("rollback", "profile.json", suppresses_for=[line])

    told = why("rollback", message)
    assert told["score"] < before
    assert f"not for: “{line}”" in told["text"]
