import errno
import io
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from sea.engine import Engine
from sea.errors import ModelError
from sea.index.library import Indexer
from sea.index.spill import Spilled
from sea.index.vectors import VectorStore
from sea.store.files.tables import VectorTable
from sea.store.overrides import Overrides

MESSAGE = "prune the tomato plants"


@pytest.fixture
def skills(write_skill, sea):
    write_skill("garden", "Care for tomato plants. Prune and water them.")
    write_skill("bread", "Bake sourdough bread.")
    return sea.scan().skills


@pytest.fixture
def store(embedder):
    return VectorStore(VectorTable(None), embedder)


class FullDisk(io.BytesIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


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

    assert store.embedded == 2  # the file, and its new sentence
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


@pytest.mark.parametrize("damage", ["file", "data = substr(data, 1, 40)", "data = 0, file = NULL"])
def test_damaged_entry_cache_is_rebuilt(skills, home, damage):
    before, _ = decide()
    path = home.cache / "entries.sqlite"
    if damage == "file":
        path.write_bytes(b"not a database" * 400)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(f"UPDATE entries SET {damage}")

    assert decide() == (before, 0)


@pytest.mark.parametrize("disk", ["roomy", "full"])
def test_library_too_large_for_memory_decides_alike(skills, write_skill, monkeypatch, disk):
    in_memory, _ = decide()
    monkeypatch.setattr("sea.index.library.MOST_IN_MEMORY", 1)
    if disk == "full":
        monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: FullDisk())
    with Engine() as sea:
        before = sea.router()
        write_skill("garden", "Repot houseplants in spring.")
        sea.refresh()

        assert [isinstance(each, Spilled) for each in before.index.held] == [disk == "roomy"] * 2
        assert before.decide(MESSAGE).to_dict(everything=True) == in_memory
        edited = sea.route(MESSAGE).to_dict(everything=True)
    monkeypatch.setattr("sea.index.library.MOST_IN_MEMORY", 2)

    assert in_memory != edited == decide()[0]


def test_progress_reaches_its_total(skills, store):
    reports = []
    Indexer(None, store).build(skills, {}, progress=lambda *report: reports.append(report[1:]))

    assert (reports[0], reports[-1]) == ((0, 2), (2, 2))
