"""`sea store import` and `export`."""

import shutil
from contextlib import closing

import pytest

from sea import Sea
from sea.store import open_files
from sea.store.home import Home
from sea.store.lessons import read_signals
from tests.store.helpers import DEPLOY, SHIP, append
from tests.store.test_released_format import STORED, unpack_released

pytestmark = pytest.mark.postgres

ODD = "put the purple walrus on the friday train"


@pytest.fixture
def used(publisher, write_skill, home):
    """A home on files, with some of everything."""
    write_skill("tidy", "Tidy the imports.", root=home.skills / "python")
    write_skill("gone", "Water the plants.")
    for name in ("README.md", "deploy/sample.log", "gone/hours.txt", "python/common/util.py"):
        (home.skills / name).parent.mkdir(exist_ok=True)
        (home.skills / name).write_text(name)
    (home.skills / "deploy/latest").symlink_to("scripts/run.sh")
    publisher("index")
    append(home.skills / "deploy/SKILL.md", "Then test.\n")
    publisher("index")
    with Sea() as sea:
        sea.turn(SHIP, conversation="chat")
    for command in (
        ("feedback", "deploy", "--useful"),
        ("teach", "bread", ODD),
        ("mute", "tidy", "--reason", "noisy \x1b"),
        ("pin", "tidy", "--files", "*.py"),
        ("remove", "gone"),
        ("token", "add", "acme"),
        ("note", "add", "--global", "Paging", "The export skips rows."),
        ("note", "add", "--global", "Mistake", "Delete me."),
        ("note", "delete", "--global", "mistake"),
        ("index",),
    ):
        publisher(*command)
    return publisher


@pytest.fixture
def connect(cluster, monkeypatch):
    with cluster.database() as url:
        yield lambda: monkeypatch.setenv("SEA_STORE", url)


def tree(folder):
    def described(path):
        return path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)

    return {p.relative_to(folder): described(p) for p in folder.rglob("*") if not p.is_dir()}


def everything(home):
    with closing(open_files(Home(home))) as store:
        skills = {
            each.key: (
                each.state(),
                list(each.events()),
                {name: each.read(name) for name in each.documents()},
                each.history(),
                [
                    (each.versions.snapshot(version), each.versions.files(version))
                    for version in each.history().versions
                ],
            )
            for each in store.all()
        }
        return {
            **skills,
            "files": tree(home / "skills") | tree(home / "notes"),
            "times": [round(each.modified, 2) for each in store.notes.scan().notes],
            "earlier": list(store.notes.earlier(lambda _: True)),
            "trash": tree(home / "trash/skills"),
            "tenants": {name: store.tenants.read(name) for name in store.tenants.names()},
            "conversations": list(store.conversations.all()),
            "decisions": store.decisions.recent(),
            "hash": store.hash_message(SHIP),
            "vectors": set(store.vectors.keys()),
        }


def test_a_home_goes_in_and_comes_out_whole(used, connect, machine, monkeypatch):
    before, copy = everything(used.home), machine("copy")
    connect()

    assert used("store", "import") == {"skills": 4, "notes": 1, "warnings": []}
    assert used("store", "import") == {"skills": 0, "notes": 0, "warnings": []}

    elsewhere = machine("elsewhere")
    assert elsewhere.ids() == ["bread", "deploy", "tidy"]
    assert elsewhere("route", ODD)["activated"] == ["bread"]
    assert elsewhere("status", "deploy")["useful_activations"] == 1
    assert elsewhere("store", "export", copy.home)["skills"] == 4
    monkeypatch.delenv("SEA_STORE")
    assert everything(copy.home) == everything(used.home) == before
    assert copy("index")["embedded"] == 0
    assert copy("rollback", "deploy")["restored"] == "1.0.0"


def test_nothing_is_overwritten(used, connect, machine, write_skill, tmp_path):
    connect()
    other = machine("other")
    write_skill("deploy", DEPLOY, "Another way.\n", root=other.skills)
    other("index")

    refused = used.attempt("store", "import")

    assert (refused.exit_code, "already has its own deploy" in refused.stderr) == (1, True)
    assert (other.ids(), other.versions("deploy")) == (["deploy"], ["1.0.0"])
    before = sorted(used.home.iterdir())
    refused = other.attempt("store", "export", used.home)
    assert (refused.exit_code, "is not empty" in refused.stderr) == (1, True)
    assert sorted(used.home.iterdir()) == before


def test_a_home_that_was_indexed_first_still_brings_its_history(used, connect, machine):
    connect()
    used("index")

    used("store", "import")

    assert machine("elsewhere")("status", "tidy")["muted"]
    assert sorted(machine("elsewhere").versions("deploy")) == ["1.0.0", "1.0.1"]


def test_a_named_folders_skill_keeps_its_lessons_under_the_shared_key(
    machine, connect, write_skill, tmp_path
):
    first, root, copy = machine("first"), tmp_path / "team", tmp_path / "copy"
    write_skill("deploy", DEPLOY, root=root)
    with Sea(home=first.home, skills=root) as sea:
        sea.turn(SHIP)
        sea.feedback("deploy", useful=True)
    connect()

    first("store", "import", "--skills", root)
    machine("elsewhere")("store", "export", copy)

    with closing(open_files(Home(copy))) as store:
        (entity,) = store.all()
        assert [list(each.scores) for each in read_signals(entity)] == [["deploy"]]
    assert tree(copy / "skills") == tree(root)


def test_a_home_of_the_last_release_answers_alike_from_the_database_and_from_its_export(
    machine, connect, tmp_path, monkeypatch
):
    def answers(on):
        statuses = {name: on("status", name) for name in on.ids()}
        for each in statuses.values():
            del each["folder"], each["path"]
        return statuses, [on("history", name)["versions"] for name in statuses]

    unpack_released(tmp_path)
    old, copy = machine("home"), machine("copy")
    old("index")
    before = answers(old)
    connect()

    assert old("store", "import")["warnings"] == []

    assert answers(old) == answers(machine("elsewhere")) == before
    old("store", "export", copy.home)
    monkeypatch.delenv("SEA_STORE")
    assert answers(copy) == before


def test_the_last_releases_trash_comes_out_whole_and_restores_on_another_machine(
    machine, connect, tmp_path
):
    for part in ("trash", "skill-memory/bread"):
        shutil.copytree(STORED.with_name("format-1-project") / "home" / part, tmp_path / "a" / part)
    old, elsewhere, copy = map(machine, ("a", "elsewhere", "copy"))
    connect()

    assert old("store", "import")["warnings"] == []

    elsewhere("store", "export", copy.home)
    assert tree(copy.home / "trash").items() >= tree(old.home / "trash").items()
    elsewhere("rollback", "bread")
    assert (elsewhere.folder("bread") / "ratios.txt").read_text() == "75% water\n"
