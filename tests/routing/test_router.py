import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sea.errors import LimitError, ModelError, UsageError
from sea.routing.router import Advice
from tests.routing.library import REPOSITORY, router, skill, skills_under, starter, vectors

BACK_OUT = "the release broke prod, back it out"
LOG = "\n".join(
    f"2026-03-01 09:00:{n % 60:02} ERROR migration of table orders_{n} failed: lock timeout"
    if n % 9
    else "Retrying because the database did not answer"
    for n in range(1, 201)
)
DATA = REPOSITORY / "benchmarks/data"


@pytest.fixture(scope="module")
def starters():
    return router()


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        (BACK_OUT, "rollback"),
        ("ship it to staging", "deploy"),
        ("this test passes locally but fails on CI half the time", "flaky-tests"),
        ("pls write a commit msg", "commit-message"),
        ("draft the relaese ntoes", "release-notes"),
    ],
)
def test_short_message_reaches_its_skill(starters, message, wanted):
    assert starters.decide(message).activated == (wanted,)


@pytest.mark.parametrize("model", [True, False])
def test_small_talk_activates_next_to_nothing(model):
    chatter = json.loads((DATA / "ordinary.json").read_bytes())["chatter"][::3]
    decide = router(model=model).decide

    assert sum(bool(decide(message).activated) for message in chatter) <= 0.03 * len(chatter)


@pytest.mark.parametrize("message", ["", " \n\t"])
@pytest.mark.parametrize("scoring", ["calibrated", "cosine"])
def test_empty_message_activates_nothing(starters, message, scoring):
    decision = starters.decide(message, threshold=0, scoring=scoring)

    assert (decision.ranked, decision.activated) == ((), ())
    assert decision.trace.verdict("deploy").cause == "empty_message"


def test_empty_library_activates_nothing():
    assert router([]).decide(BACK_OUT).to_dict()["candidates"] == []


def test_lone_skill_is_judged_on_its_own_evidence():
    decide = router([skill("pwr:power", "Motivation and self-empowerment.")]).decide

    assert decide("I need motivation to push through this challenge").activated == ("pwr:power",)
    assert decide("fix the null pointer exception in main.py").candidates == ()


def test_perspective_skill_answers_a_message_that_shares_no_word_with_it():
    decide = router(skills_under("benchmarks/data/perspectives/classic/skills")).decide
    decision = decide("I failed again and feel like quitting")

    assert "pwr:power" in decision.activated
    assert decision.trace.match("pwr:power").words == ()


@pytest.mark.parametrize("model", [True, False])
def test_one_common_word_does_not_pull_in_a_product(model):
    linear = skill("linear", "Create and triage issues, projects and cycles in the Linear tracker.")
    decide = router([*starter(), linear], model=model).decide

    assert "linear" not in decide("fit a linear regression to these house prices").activated
    assert decide("open a Linear issue for this").activated == ("linear",)


def test_words_match_whole():
    decide = router([skill("cat", "Advice on cats.")], model=False).decide

    assert decide("concatenate the categories").candidates == ()


@pytest.mark.parametrize("model", [True, False])
@pytest.mark.parametrize(
    ("message", "wanted"),
    [("帮我整理今天的会议纪要", "minutes"), ("帮我写commit message吧", "commit-message")],
)
def test_text_without_spaces_matches(message, wanted, model):
    minutes = skill("minutes", "整理会议纪要，提取待办事项。")

    assert router([*starter(), minutes], model=model).decide(message).activated == (wanted,)


@pytest.mark.parametrize("message", ["今天天气怎么样", "ありがとう", "👍", "a" * 5000])
def test_text_that_the_model_cannot_read_matches_no_skill_in_its_script(message):
    minutes = skill("纪要", "整理会议纪要，提取待办事项。")

    decision = router([*starter(), minutes]).decide(message)

    assert decision.activated == ()
    assert "纪要" not in [each.skill for each in decision.candidates]


def test_name_in_another_script_is_enough_in_a_long_message():
    weekly = skill("周报", "撰写每周工作总结和周报。当用户需要写周报、工作汇报时使用。")

    assert router([*starter(), weekly]).decide("帮我写一下这周的周报").activated == ("周报",)


@pytest.mark.parametrize("joint", [". Also, ", "\n\n", " and "])
def test_two_requests_both_fire(starters, joint):
    message = f"write unit tests for the parser{joint}draft the release notes for 2.1"

    assert set(starters.decide(message).activated) == {"write-tests", "release-notes"}


@pytest.mark.parametrize(
    "layout", ["{0}\n{1}", "{1}\n{0}", "{0}\n```\n{1}\n```", "{1}\n\n{0}\n\n{1}"]
)
def test_pasted_log_does_not_drown_the_request(starters, layout):
    assert starters.decide(layout.format(BACK_OUT, LOG)).activated == ("rollback",)
    assert starters.decide(layout.format("thanks, all good", LOG)).activated == ()


def test_question_about_a_paste_is_routed_on_the_paste(starters):
    decision = starters.decide(f"what is going on here?\n{LOG}")

    assert {each.skill for each in decision.ranked[:2]} == {"database-migration", "debug"}


@pytest.mark.parametrize("filler", ["lorem ipsum ", "x", "\n", "a-b: skill /", "日本"])
def test_message_at_the_limit_is_ranked_on_a_bounded_part(starters, filler):
    message = filler * ((2**20 - 100) // len(filler.encode())) + f"\n\n{BACK_OUT}"

    reading = starters.decide(message).trace.reading

    assert len(reading.text) <= 4000
    assert reading.text.strip().endswith(BACK_OUT)


def test_message_over_the_limit_is_refused(starters):
    with pytest.raises(LimitError, match="1 MiB"):
        starters.decide("é" * (2**19 + 1))


@settings(max_examples=60)
@given(st.lists(st.text() | st.sampled_from(["skill", "/deploy", " and ", ". Also", "\ud800"])))
def test_any_text_gets_a_sound_decision(starters, parts):
    decision = starters.decide(" ".join(parts))
    scores = [candidate.score for candidate in decision.ranked]

    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)
    assert set(decision.activated) <= {candidate.skill for candidate in decision.candidates}
    assert decision.trace.match("deploy") and decision.trace.verdict("deploy")


def test_similarity_is_the_plain_cosine_against_the_whole_file(starters):
    message, embed = f"{BACK_OUT}\n{LOG}", vectors().embedder.embed
    decision = starters.decide(message)
    file = decision.trace.skill("rollback").read()

    assert decision.candidates[0].similarity == pytest.approx(
        embed(message) @ embed(file), abs=1e-5
    )


def test_cosine_scoring_is_the_original_rule(starters):
    decision = starters.decide(BACK_OUT, scoring="cosine", threshold=0.3, top_k=4)
    similarities = [candidate.similarity for candidate in decision.candidates]

    assert decision.mode == "cosine"
    assert similarities == sorted(similarities, reverse=True) and len(similarities) == 4
    assert decision.activated == tuple(c.skill for c in decision.candidates if c.similarity >= 0.3)
    assert 0 < len(decision.activated) < 4


def test_threshold_parts_the_tiers(starters):
    score = starters.decide(BACK_OUT).candidates[0].score

    assert starters.decide(BACK_OUT, threshold=score).candidates[0].tier == "fast_pass"
    assert starters.decide(BACK_OUT, threshold=1).candidates[0].tier == "tier2_review"


@pytest.mark.parametrize("top_k", [1, 5, 14, 99])
def test_top_k_changes_no_score(top_k):
    many = router([*starter(), *skills_under("benchmarks/data/perspectives/classic/skills")])
    ranked = many.decide(BACK_OUT, top_k=top_k).ranked

    assert len(ranked) == min(top_k, len(many.index.skills))
    assert ranked[0].score == many.decide(BACK_OUT).ranked[0].score


@pytest.mark.parametrize("options", [{"top_k": 0}, {"threshold": 1.5}, {"threshold": float("nan")}])
def test_senseless_options_are_refused(starters, options):
    with pytest.raises(UsageError):
        starters.decide(BACK_OUT, **options)


@pytest.mark.parametrize(
    ("options", "message", "activated", "cause"),
    [
        ({"max_skills": 1}, "use the deploy and rollback skills", ("deploy",), "max_skills"),
        ({"inject": "off"}, BACK_OUT, (), "inject_setting"),
        ({"inject": "confident", "threshold": 1}, BACK_OUT, (), "inject_setting"),
        ({"inject": "confident"}, BACK_OUT, ("rollback",), "confident"),
        ({"threshold": 1}, BACK_OUT, ("rollback",), "pointer"),
    ],
)
def test_settings_bear_on_what_is_activated(options, message, activated, cause):
    decision = router(**options).decide(message)

    assert decision.activated == activated
    assert decision.trace.verdict("rollback").cause == cause


def test_keyword_mode_routes_and_says_so():
    decision = router(model=False).decide("roll back the release")

    assert (decision.mode, decision.activated) == ("keyword", ("rollback",))
    assert decision.candidates[0].similarity is None


def test_keyword_mode_needs_a_shared_word():
    decide = router([skill("deploy", "Release a service to production.")], model=False).decide

    assert decide("what is the tallest mountain in Africa").candidates == ()


def test_failing_model_falls_back_on_keywords(monkeypatch, caplog):
    def refuse(text):
        raise ModelError("The server is down.")

    routing = router()
    monkeypatch.setattr(routing.embedder, "embed", refuse)
    decision = routing.decide("roll back the release")

    assert (decision.mode, decision.activated) == ("keyword", ("rollback",))
    assert "The server is down" in caplog.text


def test_skill_installed_twice_does_not_split_its_score(starters):
    (rollback,) = (each for each in starter() if each.id == "rollback")
    twice = router([*starter(), replace(rollback, id="ops:rollback")])

    candidate, *others = twice.decide(BACK_OUT).candidates

    assert (candidate.skill, candidate.tier) == ("rollback", "fast_pass")
    assert "ops:rollback" not in [each.skill for each in others]
    assert twice.decide("/ops:rollback").activated == ("ops:rollback",)


def test_one_reading_serves_two_libraries(starters):
    others = router(starter()[:-2])

    assert others.decide(starters.read(BACK_OUT)) == others.decide(BACK_OUT)


def test_threads_decide_alike(starters):
    messages = [BACK_OUT, "review this diff", "hello"] * 8
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(starters.decide, messages)) == list(map(starters.decide, messages))


class Fixed:
    def __init__(self, **advice):
        self.advise = lambda reading: Advice(**advice)


@pytest.mark.parametrize("model", [True, False])
def test_lessons_shift_and_pin(model):
    def activated(message, **advice):
        return router(model=model, lessons=Fixed(**advice)).decide(message).activated

    assert activated("water the ferns", shifts={"deploy": 12, "gone": 1}) == ("deploy",)
    assert activated("roll back the release", shifts={"rollback": -12}) != ("rollback",)
    assert activated("water the ferns", taught={"debug": True}) == ("debug",)
    assert "rollback" not in activated("roll back the release", taught={"rollback": False})


def test_file_that_is_no_bundle_is_named(tmp_path, monkeypatch, write_skill, cli_process):
    write_skill("deploy", "Release a service to production.")
    (tmp_path / "other.npz").write_text("not weights")
    monkeypatch.setenv("SEA_BUNDLE", str(tmp_path / "other.npz"))

    done = cli_process("route", "ship it")

    assert done.returncode and "other.npz is not a model bundle" in done.stderr
