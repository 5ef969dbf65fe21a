import sqlite3
from contextlib import closing

import numpy as np
import pytest

from sea.index.vectors import VectorStore
from sea.models.onnx import OnnxEmbedder
from sea.store.cache import Database, VectorTable

TEXTS = [f"text number {number}" for number in range(150)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache/vectors.sqlite"


def embedded_by_a_new_start(path, embedder, texts=TEXTS):
    with closing(VectorStore(VectorTable(path), embedder)) as store:
        assert store.get(texts).shape == (len(texts), 384)
        return store.embedded


def test_the_model_puts_paraphrases_nearer_than_strangers(embedder):
    asked, same, other = map(
        embedder.embed, ["undo the release", "revert the deployment", "bake a lemon cake"]
    )

    assert np.linalg.norm(asked) == pytest.approx(1, abs=1e-5)
    assert asked @ same > asked @ other + 0.2


def test_each_text_is_embedded_once(path, embedder):
    assert embedded_by_a_new_start(path, embedder, TEXTS * 2) == 150
    assert embedded_by_a_new_start(path, embedder, [*TEXTS, "one more"]) == 1


def test_an_interrupted_build_resumes(path, embedder):
    def interrupt(label, done, total):
        if done > 100:
            raise KeyboardInterrupt

    with (
        closing(VectorStore(VectorTable(path), embedder)) as store,
        pytest.raises(KeyboardInterrupt),
    ):
        store.get(TEXTS, progress=interrupt)

    assert 0 < embedded_by_a_new_start(path, embedder) < 50


def test_another_models_vectors_are_not_reused(path, embedder):
    other = OnnxEmbedder()
    other.name = "another model"
    embedded_by_a_new_start(path, embedder, TEXTS[:3])

    assert embedded_by_a_new_start(path, other, TEXTS[:3]) == 3


@pytest.mark.parametrize("spared", [0, 8192])
def test_a_damaged_store_is_rebuilt(path, embedder, caplog, spared):
    embedded_by_a_new_start(path, embedder)
    path.write_bytes(path.read_bytes()[:spared].ljust(path.stat().st_size, b"x"))

    assert embedded_by_a_new_start(path, embedder) == 150
    assert embedded_by_a_new_start(path, embedder) == 0
    assert "damaged" in caplog.text


def test_a_store_that_cannot_be_written_still_lends_its_vectors(path, embedder):
    embedded_by_a_new_start(path, embedder, TEXTS[:3])
    before = path.read_bytes()
    path.with_suffix(".lock").unlink(missing_ok=True)
    path.with_suffix(".lock").mkdir()  # permissions would not stop root

    assert embedded_by_a_new_start(path, embedder, TEXTS[:4]) == 1
    assert path.read_bytes() == before


def test_migrations_run_once_and_a_newer_file_is_left_alone(path):
    first, second = ["CREATE TABLE a (x)"], ["INSERT INTO a VALUES (1)"]
    for migrations, rows in [
        ([first], 0),
        ([first, second], 1),
        ([first, second], 1),
        ([first], 0),
    ]:
        with closing(Database(path, migrations)) as database:
            assert len(database.read("SELECT * FROM a")) == rows

    with closing(sqlite3.connect(path)) as file:
        assert file.execute("SELECT * FROM a").fetchall() == [(1,)]


@pytest.mark.parametrize("damage", [bytes(1536), b"\xff" * 1536, b"x" * 1536, b"torn!", None])
def test_a_damaged_vector_in_a_sound_file_is_embedded_again(path, embedder, damage):
    embedded_by_a_new_start(path, embedder, TEXTS[:3])
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("UPDATE vectors SET vector = ? WHERE rowid = 2", [damage])

    assert embedded_by_a_new_start(path, embedder, TEXTS[:3]) == 1
    assert embedded_by_a_new_start(path, embedder, TEXTS[:3]) == 0


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b"key BLOB", b"kez BLOB"), (b"CREATE TABLE", b"CREA\x97E TABLE"), (b"by_use", b"by\xffuse")],
)
def test_damage_to_a_tables_definition_is_mended(path, embedder, caplog, sound, damaged):
    embedded_by_a_new_start(path, embedder, TEXTS[:3])
    path.write_bytes(path.read_bytes().replace(sound, damaged, 1))

    assert embedded_by_a_new_start(path, embedder, TEXTS[:3]) == 3
    assert embedded_by_a_new_start(path, embedder, TEXTS[:3]) == 0
    assert "damaged" in caplog.text


def test_garbled_text_counts_as_damage(path):
    migrations = [["CREATE TABLE a (x)"]]
    with closing(Database(path, migrations)) as database:
        database.write("INSERT INTO a VALUES ('sound')")
    path.write_bytes(path.read_bytes().replace(b"sound", b"so\xffnd"))

    with closing(Database(path, migrations)) as database:
        assert database.read("SELECT x FROM a") == []
