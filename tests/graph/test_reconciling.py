import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sea import SeaError
from sea.memory.graph_store import MIGRATIONS
from sea.store.cache import Database


@pytest.fixture(autouse=True)
def lived_in(no_model, write_skill, home, use, sync):
    write_skill("deploy", "Release.", "Run `helm.yaml`, then `rollback`.", requires=["build"])
    write_skill("build", "Compile.")
    write_skill("rollback", "Back out.", "Undoes `deploy`.")
    home.notes.mkdir()
    (home.notes / "canary.md").write_text("The deploy skill needs a canary.\n")
    use("build", "deploy", conversation="1")
    use("deploy", "rollback", agent="al", conversation="2", days_ago=3)
    sync()


@pytest.fixture
def sync(cli):
    def index(*options):
        assert cli("index", *options).exit_code == 0

    return index


def sql(home, statement):
    with closing(sqlite3.connect(home.cache / "graph.sqlite")) as connection, connection:
        return connection.execute(statement).fetchall()


def stored(home):
    """Every row that is not a bookmark, with keys in place of row numbers."""
    tables = {
        "entities": "SELECT type, key, name, sha256 FROM entities",
        **{
            table: f"SELECT key, {table}.* FROM {table} LEFT JOIN entities ON id = entity"
            for table in ("skills", "edges", "uses")
        },
    }
    rows = {table: sql(home, statement) for table, statement in tables.items()}
    return {
        table: sorted(found if table == "entities" else (row[:1] + row[2:] for row in found))
        for table, found in rows.items()
    }


@pytest.fixture
def answers(ranked, related):
    def of(agent):
        skills = ranked("--agent", agent)
        return list(skills.values()), {name: related(name, "--agent", agent) for name in skills}

    return of


def test_second_sync_writes_nothing(home, sync):
    with closing(sqlite3.connect(home.cache / "graph.sqlite")) as onlooker:
        before = onlooker.execute("PRAGMA data_version").fetchone()
        sync()
        assert onlooker.execute("PRAGMA data_version").fetchone() == before


def test_deleting_the_database_and_syncing_gives_the_same_graph(
    home, write_skill, use, cli, sync, answers
):
    for step in (
        lambda: write_skill("notify", "Tell the team.", "After /deploy."),
        lambda: use("deploy", "notify", "build", conversation="3"),
        lambda: write_skill("deploy", "Release.", "No more names.", requires=["notify"]),
        lambda: cli("reset", "build"),
        lambda: write_skill("revert", "Back out.", "Undoes `deploy`.", folder="rollback"),
        lambda: use("revert", "deploy", agent="al", conversation="2"),
        lambda: cli("remove", "notify"),
        lambda: cli("remove", "--restore", "notify"),
    ):
        step()
        sync()
    before = stored(home), answers("default"), answers("al")
    assert "requires" in before[1][1]["deploy"]["kinds"]["notify"]

    (home.cache / "graph.sqlite").unlink()
    sync()

    assert (stored(home), answers("default"), answers("al")) == before


def test_skill_whose_file_is_gone_leaves_the_graph_and_keeps_its_folder(home, related, sync):
    shutil.rmtree(home.skills / "deploy")
    sync()

    for table, rows in stored(home).items():
        assert not [row for row in rows if row[table == "entities"] in ("deploy", None)]
    assert related("rollback", "--agent", "al")["kinds"] == {}
    assert (home.memory / "deploy/snapshots/v1.0.0.md").exists()


def test_removal_that_fails_midway_removes_nothing(home, sea):
    before = stored(home)
    fault = "CREATE TRIGGER fault BEFORE DELETE ON uses BEGIN SELECT raise(ABORT, 'full'); END"

    sea.graph()  # on opening, a strange trigger would be taken for damage
    sql(home, fault)
    shutil.rmtree(home.skills / "deploy")
    with pytest.raises(SeaError, match="full"):
        sea.graph()

    assert stored(home) == before


def test_root_that_is_away_uninstalls_nothing(home, sync):
    before = stored(home)
    home.skills.rename(home.root / "unmounted")
    sync()
    assert stored(home) == before


def test_root_that_cannot_be_read_uninstalls_nothing(home, monkeypatch, sync):
    before, scandir = stored(home), os.scandir

    def refuse(path):
        if str(path).startswith(str(home.skills)):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    sync()

    assert stored(home) == before


def test_syncing_another_library_removes_nothing_of_this_one(home, tmp_path, write_skill, sync):
    before = stored(home)
    write_skill("other", "Elsewhere.", root=tmp_path / "elsewhere")
    sync("--skills", tmp_path / "elsewhere")
    assert all(set(rows) <= set(stored(home)[table]) for table, rows in before.items())


def test_damaged_database_is_rebuilt(home, cli):
    before = stored(home)
    (home.cache / "graph.sqlite").write_bytes(b"not a database" * 500)

    assert "was damaged" in cli("related", "deploy").stderr
    assert stored(home) == before


def test_database_deleted_under_an_open_sea_comes_back(home, sea):
    before = stored(home)
    sea.refresh(record=True)
    for path in home.cache.glob("graph.sqlite*"):
        path.unlink()

    sea.refresh(record=True)

    assert stored(home) == before


def test_database_of_an_earlier_schema_is_migrated(home, sync):
    before = stored(home)
    (home.cache / "graph.sqlite").unlink()
    with closing(Database(home.cache / "graph.sqlite", MIGRATIONS[:1])) as first:
        first.read("SELECT 1")

    sync()

    assert sql(home, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert stored(home) == before


def test_processes_that_reconcile_at_once_count_each_use_once(use, ranked, cli_process):
    use(*["build"] * 50)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: cli_process("list", "--ranked"), range(4)))

    assert [run.returncode for run in runs] == [0] * 4
    assert ranked()["build"]["use_count"] == 51
