import sqlite3
from contextlib import closing

import numpy as np
import pytest

from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import ModelError, StorageError
from sea.index.library import Indexer
from sea.index.vectors import VectorStore
from sea.models.deadline import time_limit
from sea.routing.router import Router
from sea.store.cache import VectorTable
from sea.store.overrides import Overrides

MESSAGE = "prune the tomato plants"
JOBS = """
Prune tomatoes, Bake bread, Tune a guitar, Wax skis, Knit a scarf, Brew coffee, Fix a bicycle,
Paint a fence, Sharpen knives, Train a puppy, Fold origami, Pitch a tent, Clean an aquarium,
Solder cables, Glaze pottery, Sail a dinghy, Tile a floor, Pickle cucumbers, Bind books
"""


@pytest.fixture
def skills(write_skill, sea):
    write_skill("garden", "Care for tomato plants. Prune and water them.")
    write_skill("bread", "Bake sourdough bread.")
    return sea.scan().skills


@pytest.fixture
def store(embedder):
    return VectorStore(VectorTable(None), embedder)


def decide(**options):
    with Engine(**options) as sea:
        return sea.route(MESSAGE).to_dict(everything=True), sea.vectors.embedded


def test_start_with_nothing_changed_embeds_nothing_and_decides_alike(skills, home):
    first, embedded = decide()
    (home.cache / "vectors.sqlite").unlink()

    assert embedded > 0
    assert decide() == (first, 0)


def test_unchanged_library_keeps_its_index(skills, store):
    indexer = Indexer(None, store)
    index = indexer.build(skills, {})

    assert indexer.build(skills, {"bread": Overrides(calibration=0.9)}, previous=index) is index


def test_edit_embeds_only_what_changed_and_equals_a_fresh_build(skills, store, sea, write_skill):
    indexer = Indexer(None, store)
    before = indexer.build(skills, {})
    write_skill("garden", "Care for tomato plants. Repot them in spring.")
    store.embedded, edited = 0, sea.scan().skills

    after, fresh = (
        indexer.build(edited, {}, previous=before),
        Indexer(None, store).build(edited, {}),
    )

    assert store.embedded == 3  # the file, its card, and its new sentence
    assert np.array_equal(after.matrix, fresh.matrix)
    assert [after.postings.weights(r) for r in (0, 1)] == [
        fresh.postings.weights(r) for r in (0, 1)
    ]


def test_without_embedding_it_is_a_keyword_index_until_the_vectors_are_there(skills, store):
    indexer = Indexer(None, store)
    waiting = indexer.build(skills, {}, embed=False)

    assert (waiting.matrix, store.embedded) == (None, 0)
    assert indexer.build(skills, {}, previous=waiting).matrix.shape == (2, 384)
    assert indexer.build(skills, {}, previous=waiting, embed=False).matrix is not None


def test_failing_model_gives_a_keyword_index_and_one_warning(skills, store, monkeypatch, caplog):
    def refuse(text):
        raise ModelError("The server is down.")

    monkeypatch.setattr(store.embedder, "embed", refuse)

    assert Indexer(None, store).build(skills, {}).matrix is None
    assert caplog.text.count("The server is down") == 1


def test_skill_that_changes_while_it_is_indexed_is_not_cached(skills, store, home):
    home.ensure()
    text = skills[0].path.read_bytes()
    skills[0].path.unlink()
    with closing(Indexer(home, store)) as indexer:
        partial = indexer.build(skills, {})
        skills[0].path.write_bytes(text)
        whole = indexer.build(skills, {}, previous=partial)

    assert np.array_equal(whole.matrix, Indexer(None, store).build(skills, {}).matrix)
    assert not np.array_equal(whole.matrix, partial.matrix)


def test_indexing_another_library_changes_no_score(skills, write_skill, tmp_path):
    before, _ = decide()
    for number in range(3):
        write_skill(f"tomato-{number}", "Prune tomato plants.", root=tmp_path / "other")
    decide(skills=tmp_path / "other")

    assert decide()[0] == before


@pytest.mark.parametrize("damage", ["file", "vector = substr(vector, 1, 40)", "vector = 0"])
def test_damaged_cache_is_rebuilt(skills, home, damage):
    before, _ = decide()
    path = home.cache / "index.sqlite"
    if damage == "file":
        path.write_bytes(b"not a database" * 400)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(f"UPDATE vectors SET {damage}")

    assert decide() == (before, 0)


@pytest.mark.parametrize("disk", ["roomy", "full"])
def test_library_too_large_for_memory_decides_alike(skills, write_skill, home, monkeypatch, disk):
    def refuse(*arguments):
        raise StorageError("No space left on device")

    in_memory, _ = decide()
    with monkeypatch.context() as patch, Engine() as sea:
        patch.setattr("sea.index.entries.MOST_IN_MEMORY", 0)
        if disk == "full":
            (home.cache / "index.sqlite").unlink()
            patch.setattr("sea.store.cache.Database.write", refuse)
        before = sea.router()
        write_skill("garden", "Repot houseplants in spring.")
        sea.refresh()

        assert before.decide(MESSAGE).to_dict(everything=True) == in_memory
        edited = sea.route(MESSAGE).to_dict(everything=True)

    assert in_memory != edited == decide()[0]


def router_over(index, store):
    return Router(index, {}, RoutingSettings(), embedder=store.embedder, project=None)


@pytest.fixture
def many(write_skill, sea):
    for job in map(str.strip, JOBS.split(",")):
        write_skill(job.split()[-1], f"{job}. Use when the user asks to {job.lower()}.")
    write_skill("grit", "Use when the user is discouraged and wants to give up after a setback.")
    return sea.scan().skills


def test_unfinished_index_embeds_less_and_answers_as_the_finished_one(many, store, embedder):
    finished = router_over(
        Indexer(None, VectorStore(VectorTable(None), embedder)).build(many, {}), store
    )
    index = Indexer(None, store).build(many, {}, finish=False)
    for_shortlists = store.embedded
    messages = [MESSAGE, "they said no again, I quit", "tune my guitar. Also, wax the skis"]

    assert not index.is_finished
    for message in messages:
        answer = router_over(index, store).decide(message).to_dict(everything=True)
        assert answer["mode"] == "hybrid"
        assert answer == finished.decide(message).to_dict(everything=True)
    index.finish()
    in_all = store.embedded
    assert index.is_finished and in_all > 1.5 * for_shortlists
    assert all(entry.facets for entry in index.entries) and store.embedded == in_all


def test_first_answer_comes_early_and_a_job_finishes_the_index(many, sea):
    assert sea.route(MESSAGE).mode == "hybrid"
    at_first = sea.vectors.embedded
    assert sea.jobs.wait("finishing", 100)

    assert sea.vectors.embedded > at_first
    with Engine() as later:
        assert later.router().index.is_finished and later.vectors.embedded == 0


def test_sea_index_finishes_what_a_first_answer_left(many, cli):
    with Engine() as first:
        assert not first.router().index.is_finished
    assert cli("index").exit_code == 0

    with Engine() as later:
        assert later.router(embed=False).index.is_finished and later.route(MESSAGE).mode == "hybrid"
        assert later.vectors.embedded == 0


def test_message_with_no_time_for_missing_vectors_is_routed_on_keywords(many, store):
    router = router_over(Indexer(None, store).build(many, {}, finish=False), store)
    with time_limit(0):
        decision = router.decide(MESSAGE)

    assert (decision.mode, decision.ranked[0].skill) == ("keyword", "tomatoes")
    assert router.decide(MESSAGE).mode == "hybrid"


def test_edits_additions_and_deletions_give_the_answers_of_a_fresh_index(
    many, store, sea, write_skill, monkeypatch
):
    monkeypatch.setattr("sea.index.postings._SMALL_SEGMENT_ROWS", 2)
    indexer = Indexer(None, store)
    index = indexer.build(many, {}, finish=False)
    for change in (
        lambda: write_skill("calm", "Use when the user feels anxious and overwhelmed."),
        lambda: write_skill("tomatoes", "Prune and stake tomato plants."),
        many[0].path.unlink,
    ):
        change()
        skills = sea.scan().skills
        index = indexer.build(skills, {}, previous=index, finish=False)
        fresh = Indexer(None, store).build(skills, {})

        assert index.perspectives.found == fresh.perspectives.found != {}
        for message in MESSAGE, "it is all too much and I can't sleep":
            after, wanted = (router_over(each, store).decide(message) for each in (index, fresh))
            assert after.to_dict(everything=True) == wanted.to_dict(everything=True)


def test_progress_reaches_its_total(skills, store):
    reports = []
    Indexer(None, store).build(skills, {}, progress=lambda *report: reports.append(report[1:]))

    assert (reports[0], reports[-1]) == ((0, 2), (2, 2))


def test_a_library_searched_in_8_bits_decides_alike(many, write_skill, cli, monkeypatch):
    messages = [MESSAGE, "they said no again, I quit", "tune my guitar. Also, wax the skis", "hm"]
    cli("mute", "bread")

    def decisions(sea):
        return [sea.route(message).to_dict(everything=True) for message in messages]

    with Engine() as exact, Engine() as rough:
        for _ in range(2):
            expected = decisions(exact)
            with monkeypatch.context() as large:
                large.setattr("sea.index.library._MANY_SKILLS", 1)
                large.setattr("sea.routing.topic_score._BLOCK_ROWS", 2)
                rough.refresh()
                assert rough.router().index.rough
                assert decisions(rough) == expected
            write_skill("allotment", "Care for tomato plants. Prune and water them.")
            exact.refresh()
