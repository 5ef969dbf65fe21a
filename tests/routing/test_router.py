import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sea import Sea, SeaError
from tests.routing.conftest import BACK_OUT, DATA, names

LOG = "\n".join(
    f"2026-03-01 09:00:{n % 60:02} ERROR migration of table orders_{n} failed: lock timeout"
    if n % 9
    else "Retrying because the database did not answer"
    for n in range(1, 201)
)
MINUTES = "整理会议纪要，提取待办事项。"


@pytest.fixture
def starters(starter_skills):
    with Sea() as sea:
        yield sea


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
    assert starters.route(message).activated == (wanted,)


def test_small_talk_activates_next_to_nothing(either_mode, starters):
    chatter = json.loads((DATA / "ordinary.json").read_bytes())["chatter"][::3]

    assert sum(bool(starters.route(each).activated) for each in chatter) <= 0.03 * len(chatter)


@pytest.mark.parametrize("message", ["", " \n\t"])
@pytest.mark.parametrize("scoring", ["calibrated", "cosine"])
def test_empty_message_activates_nothing(starter_skills, ranked, message, scoring):
    answer = ranked(message, "--threshold", 0, "--scoring", scoring)

    assert (answer["candidates"], answer["activated"]) == ([], [])


def test_empty_library_activates_nothing(route):
    assert route(BACK_OUT).candidates == ()


def test_lone_skill_is_judged_on_its_own_evidence(write_skill, route):
    write_skill("pwr:power", "Motivation and self-empowerment.")

    assert route("I need motivation to push through this challenge").activated == ("pwr:power",)
    assert route("fix the null pointer exception in main.py").candidates == ()


def test_one_common_word_does_not_pull_in_a_product(either_mode, starters, write_skill):
    write_skill("linear", "Create and triage issues, projects and cycles in the Linear tracker.")

    assert "linear" not in starters.route("fit a linear regression to these house prices").activated
    assert starters.route("open a Linear issue for this").activated == ("linear",)


def test_words_match_whole(no_model, write_skill, route):
    write_skill("cat", "Advice on cats.")

    assert route("concatenate the categories").candidates == ()


@pytest.mark.parametrize(
    ("message", "wanted"),
    [("帮我整理今天的会议纪要", "minutes"), ("帮我写commit message吧", "commit-message")],
)
def test_text_without_spaces_matches(either_mode, starters, write_skill, message, wanted):
    write_skill("minutes", MINUTES)

    assert starters.route(message).activated == (wanted,)


@pytest.mark.parametrize("message", ["今天天气怎么样", "ありがとう", "👍", "a" * 5000], ids=len)
def test_text_that_the_model_cannot_read_matches_no_skill_in_its_script(
    starters, write_skill, message
):
    write_skill("纪要", MINUTES)

    decision = starters.route(message)

    assert decision.activated == ()
    assert "纪要" not in [each.skill for each in decision.candidates]


def test_name_in_another_script_is_enough_in_a_long_message(starters, write_skill):
    write_skill("周报", "撰写每周工作总结和周报。当用户需要写周报、工作汇报时使用。")

    assert starters.route("帮我写一下这周的周报").activated == ("周报",)


@pytest.mark.parametrize("joint", [". Also, ", "\n\n", " and "])
def test_two_requests_both_fire(starters, joint):
    message = f"write unit tests for the parser{joint}draft the release notes for 2.1"

    assert set(starters.route(message).activated) == {"write-tests", "release-notes"}


@pytest.mark.parametrize(
    "layout", ["{0}\n{1}", "{1}\n{0}", "{0}\n```\n{1}\n```", "{1}\n\n{0}\n\n{1}"]
)
def test_pasted_log_does_not_drown_the_request(starters, layout):
    assert starters.route(layout.format(BACK_OUT, LOG)).activated == ("rollback",)
    assert starters.route(layout.format("thanks, all good", LOG)).activated == ()


def test_question_about_a_paste_is_routed_on_the_paste(starter_skills, ranked):
    answer = ranked(f"what is going on here?\n{LOG}")

    assert set(names(answer)[:2]) == {"database-migration", "debug"}


@pytest.mark.parametrize("filler", ["lorem ipsum ", "x", "\n", "a-b: skill /", "日本"])
def test_request_at_the_end_of_a_message_at_the_limit_is_found(starters, filler):
    message = filler * ((2**20 - 100) // len(filler.encode())) + f"\n\n{BACK_OUT}"

    assert starters.route(message).activated == ("rollback",)


def test_message_over_the_limit_is_refused(starters):
    with pytest.raises(SeaError, match="1 MiB"):
        starters.route("é" * (2**19 + 1))


def test_any_text_gets_a_sound_decision(starters):
    @settings(max_examples=60)
    @given(st.lists(st.text() | st.sampled_from(["skill", "/deploy", " and ", ". Also", "\ud800"])))
    def check(parts):
        decision = starters.route(" ".join(parts))
        scores = [candidate.score for candidate in decision.candidates]

        assert scores == sorted(scores, reverse=True)
        assert all(0 <= score <= 1 for score in scores)
        assert set(decision.activated) <= {candidate.skill for candidate in decision.candidates}

    check()


def test_similarity_is_the_plain_cosine_against_the_whole_file(starters, starter_skills, embedder):
    message, file = f"{BACK_OUT}\n{LOG}", (starter_skills / "rollback/SKILL.md").read_text()

    assert starters.route(message).candidates[0].similarity == pytest.approx(
        embedder.embed(message) @ embedder.embed(file), abs=1e-5
    )


def test_cosine_scoring_is_the_original_rule(starter_skills, ranked):
    answer = ranked(BACK_OUT, "--scoring", "cosine", "--threshold", 0.3, "--top-k", 4)
    similarities = {each["skill"]: each["similarity"] for each in answer["candidates"]}

    assert answer["mode"] == "cosine"
    assert names(answer) == sorted(similarities, key=similarities.get, reverse=True)
    assert answer["activated"] == [name for name, each in similarities.items() if each >= 0.3]
    assert 0 < len(answer["activated"]) < len(similarities) == 4


def test_threshold_parts_the_tiers(starters, ranked):
    score = starters.route(BACK_OUT).candidates[0].score

    assert ranked(BACK_OUT, "--threshold", score)["candidates"][0]["tier"] == "fast_pass"
    assert ranked(BACK_OUT, "--threshold", 1)["candidates"][0]["tier"] == "tier2_review"


def test_top_k_changes_no_score(starter_skills, perspectives, ranked):
    usual = ranked(BACK_OUT)["candidates"][0]

    for top_k in 1, 5, 14, 99:
        candidates = ranked(BACK_OUT, "--top-k", top_k)["candidates"]
        assert len(candidates) == min(top_k, len(list(starter_skills.glob("*/SKILL.md"))))
        assert candidates[0] == usual


@pytest.mark.parametrize("option", ["--top-k=0", "--threshold=1.5", "--threshold=nan"])
def test_senseless_options_are_refused(starter_skills, cli, option):
    assert cli("route", BACK_OUT, option).exit_code == 2


@pytest.mark.parametrize(
    ("setting", "message", "activated", "cause"),
    [
        ("max_skills = 1", "use the deploy and rollback skills", ("deploy",), "max_skills"),
        ('inject = "off"', BACK_OUT, (), "inject_setting"),
        ('inject = "confident"\nthreshold = 1', BACK_OUT, (), "inject_setting"),
        ('inject = "confident"', BACK_OUT, ("rollback",), "confident"),
        ("threshold = 1", BACK_OUT, ("rollback",), "pointer"),
    ],
)
def test_settings_bear_on_what_is_activated(
    starter_skills, configure, route, why, setting, message, activated, cause
):
    configure(f"[routing]\n{setting}")

    assert route(message).activated == activated
    assert why("rollback", message)["cause"] == cause


def test_keyword_mode_routes_and_says_so(no_model, starters):
    decision = starters.route("roll back the release")

    assert (decision.mode, decision.activated) == ("keyword", ("rollback",))
    assert decision.candidates[0].similarity is None


def test_keyword_mode_needs_a_shared_word(no_model, write_skill, route):
    write_skill("deploy", "Release a service to production.")

    assert route("what is the tallest mountain in Africa").candidates == ()


def test_skill_installed_twice_does_not_split_its_score(starters, starter_skills):
    text = (starter_skills / "rollback/SKILL.md").read_text()
    (starter_skills / "twin").mkdir()
    (starter_skills / "twin/SKILL.md").write_text(text.replace("name: ", "name: z:", 1))

    candidate, *others = starters.route(BACK_OUT).candidates

    assert (candidate.skill, candidate.tier) == ("rollback", "fast_pass")
    assert "z:rollback" not in [each.skill for each in others]
    assert starters.route("/z:rollback").activated == ("z:rollback",)


def test_threads_decide_alike(starters):
    messages = [BACK_OUT, "review this diff", "hello"] * 8
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(starters.route, messages)) == list(map(starters.route, messages))


def test_taught_message_overrules_its_score(either_mode, starter_skills, cli, route):
    cli("teach", "debug", "water the ferns")
    cli("teach", "rollback", "roll back the release", "--not")

    assert route("water the ferns").activated == ("debug",)
    assert "rollback" not in route("roll back the release").activated


def test_file_that_is_no_bundle_is_named(tmp_path, monkeypatch, write_skill, cli_process):
    write_skill("deploy", "Release a service to production.")
    (tmp_path / "other.npz").write_text("not weights")
    monkeypatch.setenv("SEA_BUNDLE", str(tmp_path / "other.npz"))

    done = cli_process("route", "ship it")

    assert done.returncode and "other.npz is not a model bundle" in done.stderr
