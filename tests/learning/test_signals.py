import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sea.engine import Engine
from sea.index.terms import terms_of
from sea.models.scale import BUILT_IN_SCALE
from sea.ops.feedback import feedback
from sea.ops.teach import teach
from sea.routing.learning.lessons import Lesson, LessonSearch, pack
from sea.routing.learning.shifts import MOST_TREND
from sea.routing.learning.signals import learn_from_choices, learn_from_load
from sea.routing.reading import Reading
from sea.store import open_store
from sea.store.lessons import MOST_SIGNALS, SIGNALS_FILE, Signal, add_signals, read_signals
from tests.helpers import files_under

pytestmark = pytest.mark.usefixtures("starter_skills")

MISSED = "we are three years behind on everything in the lockfile"
MISSED_AGAIN = "everything in our lockfile is years out of date"
UPGRADE = "dependency-upgrade"
ALBUM = "write release notes for my band's new album"
ALBUM_AGAIN = "draft the release notes for the new album by my band"


@pytest.fixture
def entity(sea):
    return sea.store.of(sea.library.find(UPGRADE))


@pytest.fixture
def load(sea):
    def note(message, *, led_by_sea=False):
        skill = sea.library.find(UPGRADE)
        learn_from_load(sea.store, sea.router(), sea.route(message), skill, led_by_sea=led_by_sea)

    return note


def signal(number, source="judge", *, wanted=True):
    return Signal(message_hash=str(number), wanted=wanted, source=source)


def test_verdicts_move_the_score_of_a_paraphrase_both_ways(score, judge):
    low, high = score(UPGRADE, MISSED_AGAIN), score("release-notes", ALBUM_AGAIN)

    judge(UPGRADE, MISSED, inject=True)
    judge("release-notes", ALBUM, inject=False)

    assert score(UPGRADE, MISSED_AGAIN) > 1.2 * low
    assert score("release-notes", ALBUM_AGAIN) < high - 0.02


def test_skill_that_sea_missed_rises_but_a_followed_pointer_teaches_nothing(score, load, entity):
    before = score(UPGRADE, MISSED_AGAIN)
    load(MISSED, led_by_sea=True)
    load(f"use the {UPGRADE} skill")
    assert read_signals(entity) == []

    load(MISSED)
    assert score(UPGRADE, MISSED_AGAIN) > 1.2 * before


def test_replayed_choices_count_once(sea, score):
    before = score(UPGRADE, MISSED_AGAIN)
    choices = [(sea.route(MISSED), sea.library.find(UPGRADE))]
    assert [
        learn_from_choices(sea.store, sea.router(), choices),
        learn_from_choices(sea.store, sea.router(), choices),
    ] == [1, 0]
    assert score(UPGRADE, MISSED_AGAIN) > before


def test_signal_reaches_another_router_with_no_new_generation(sea, judge):
    with Engine() as other:
        router = other.router()
        before = router.decide(MISSED).trace.verdict(UPGRADE).score

        judge(UPGRADE, MISSED, inject=True)

        assert other.router() is router
        assert router.decide(MISSED).trace.verdict(UPGRADE).score > before


def test_router_that_missed_more_news_than_is_kept_still_catches_up(sea, home, judge):
    with Engine() as other:
        before = other.route(MISSED).trace.verdict(UPGRADE).score
        judge(UPGRADE, MISSED, inject=True)
        for number in range(120):
            open_store(home).change_files.announce_lessons(f"elsewhere-{number}")
        assert other.route(MISSED).trace.verdict(UPGRADE).score > before


def test_persons_word_outweighs_the_judges(sea, judge):
    for ending in ("today", "please", "for Friday", "right now"):
        judge("release-notes", f"{ALBUM} {ending}", inject=True)
    teach(sea, "release-notes", ALBUM, wanted=False)
    assert "release-notes" not in sea.route(ALBUM_AGAIN).activated


def test_machines_word_never_replaces_a_persons(entity):
    add_signals(entity, [signal(1, "person", wanted=False)])
    assert add_signals(entity, [signal(1, "judge"), signal(1, "agent")]) == 0


def test_effect_of_many_signals_is_bounded(sea, judge):
    for number in range(40):
        judge(UPGRADE, f"{MISSED} {number}", inject=True)
    assert MOST_TREND / 2 < sea.route(MISSED).trace.verdict(UPGRADE).shift <= MOST_TREND


def test_store_is_bounded_and_gives_up_a_persons_signals_and_the_rarer_answer_last(entity):
    add_signals(entity, [signal("kept", "person", wanted=False), signal("rare")])
    add_signals(entity, [signal(n, wanted=False) for n in range(2 * MOST_SIGNALS)])
    kept = [each.message_hash for each in read_signals(entity)]
    assert (len(kept), kept[:2]) == (MOST_SIGNALS, ["kept", "rare"])


def test_parallel_writers_lose_no_signal(entity):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: add_signals(entity, [signal(n)]), range(32)))
    assert len(read_signals(entity)) == 32


@pytest.mark.parametrize(
    "damage",
    [
        b'{"message_hash": "torn',
        b"\xff\x00",
        b'{"message_hash": "x", "wanted": true, "source": "judge", "vector": "AAEC"}',
        b'{"message_hash": "x", "wanted": true, "source": "judge", "scores": {"debug": 7}}',
    ],
)
def test_damaged_line_costs_no_other(damage, sea, home, judge, score, entity):
    before = score(UPGRADE, MISSED)
    judge(UPGRADE, MISSED, inject=True)
    path = entity.folder / SIGNALS_FILE
    path.write_bytes(path.read_bytes() + damage)
    (home.memory / "learned-news.json").write_bytes(damage)
    assert score(UPGRADE, MISSED) > before


def test_no_word_of_a_message_is_stored_unless_the_skill_has_it(sea, home, judge, activate, entity):
    for ending in ("today", "now", "soon"):
        message = f"upgrade the zanzibar merger packages {ending}"
        judge(UPGRADE, message, inject=True)
        activate(message)
        feedback(sea, UPGRADE, useful=True)

    secrets = [b"zanzibar", b"merger", *(b"%d" % term for term in terms_of("zanzibar merger"))]
    for path, data in files_under(home.root).items():
        assert not any(secret in data for secret in secrets), path
    assert entity.state().learned_topics.hot


def test_cold_topic_comes_from_an_example_but_is_never_the_skills_own_job(sea, state):
    teach(sea, "release-notes", ALBUM, wanted=False)
    (topic,) = state("release-notes")["learned_topics"]["cold"]
    assert topic in ALBUM
    assert "release notes" not in topic


def test_learning_that_is_switched_off_keeps_and_applies_nothing(sea, configure, judge, activate):
    before = sea.route(MISSED)
    judge(UPGRADE, MISSED, inject=True)
    configure("[routing]\nlearn = false\n")
    with Engine() as off:
        judge("debug", MISSED, inject=True, workspace=off)
        activate(ALBUM, off)

        assert not feedback(off, "release-notes", useful=False).learned
        assert off.route(MISSED) == before
        assert {path.parent.name for path in off.store.home.memory.glob("*/learned*")} == {UPGRADE}


def test_reset_undoes_what_was_learned(sea, cli, judge):
    before = sea.route(MISSED).to_dict(everything=True)
    judge(UPGRADE, MISSED, inject=True)
    cli("reset", UPGRADE)
    assert sea.route(MISSED).to_dict(everything=True) == before


def test_another_model_and_back_loses_no_lesson_or_signal(
    sea, cli, configure, judge, model_server, embedder
):
    def score_now():
        with Engine() as fresh:
            return fresh.route(MISSED).trace.verdict(UPGRADE).score

    def use(settings):
        configure(settings)
        cli("index")
        return score_now()

    model_server.embed = lambda text: embedder.embed(text)[::-1]
    other_model = model_server.settings("embedding")
    unlearned_there, unlearned = use(other_model), use("")
    judge(UPGRADE, MISSED, inject=True)
    teach(sea, "deploy", "time to light the candle on the checkout service")
    learned = score_now()

    assert use(other_model) > unlearned_there
    routed = json.loads(cli("route", "let's light the candle on checkout", "--json").stdout)
    assert (routed["mode"], routed["activated"]) == ("hybrid", ["deploy"])
    assert use("") == pytest.approx(learned) and learned > unlearned


def test_rough_search_among_thousands_finds_the_nearest():
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(3000, 100)).astype(np.float32) + 2  # all in one corner
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    lessons = [
        Lesson("a", str(n), True, "judge", pack(v), (), 0, {}, {}) for n, v in enumerate(vectors)
    ]
    search = LessonSearch(lessons, 100)
    for number in range(0, 3000, 100):
        query = vectors[number] + 0.5 * vectors[number + 1]
        query /= np.linalg.norm(query)
        found = search.nearest(Reading("", "", (), (), query, query), BUILT_IN_SCALE)
        assert max(found, key=lambda each: each.likeness).lesson is lessons[number]
