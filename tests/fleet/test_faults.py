"""The database under faults: outages, killed writers, races, other models and other schemas."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from sea import Sea
from sea.errors import UnreachableError
from sea.store import open_store
from sea.store.lessons import read_signals
from sea.store.metadata import read_examples
from tests.fleet.fixtures import PASSWORD, query
from tests.helpers import eventually
from tests.store.helpers import LOAF, SHIP, append, start_python
from tests.store.test_killed_writers import kill_at

pytestmark = pytest.mark.postgres

ODD = "put the purple walrus on the friday train"

# Forks once for each line read, and kills the child just before its Nth statement in a transaction.
VICTIM = """
import os, signal, sys
import sea.cli.control, sea.cli.versions, sea.store.postgres.store
from sea.cli.main import main
from sea.store.postgres.database import Database

run = Database.run
for line in sys.stdin:
    if not (child := os.fork()):
        steps = iter(range(int(line)))
        def counted(self, *arguments, **options):
            if self.current and next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return run(self, *arguments, **options)
        Database.run = counted
        main(sys.argv[1:], standalone_mode=False)
        sys.stdout.flush()
        os._exit(0)
    print("exit", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def killed_at_each_statement(machine, *command):
    with start_python(VICTIM, *command, "--home", machine.home) as victim:
        for step in range(200):
            print(step, file=victim.stdin, flush=True)
            code = next(int(line[5:]) for line in victim.stdout if line.startswith("exit "))
            if code != -signal.SIGKILL:
                break
            yield
    assert (code, step > 3) == (0, True)


def at_once(*commands):
    """Run each as a process of its own, and return their exit codes and errors."""
    started = [
        subprocess.Popen(
            [sys.executable, "-I", "-m", "sea", *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for command in commands
    ]
    return [(each.communicate()[1], each.returncode) for each in started]


def succeeds(action):
    with suppress(UnreachableError):
        action()
        return True
    return False


@contextmanager
def frozen(cluster):
    """The server's processes accept connections, and never answer."""
    sql = "SELECT pid FROM pg_stat_activity WHERE application_name = 'sea'"
    processes = [cluster.process_id(), *(pid for (pid,) in query(cluster.url(), sql))]
    try:
        for pid in processes:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in processes:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("outage", ["crash", "freeze"])
def test_routing_goes_on_through_an_outage_and_no_acknowledged_write_is_lost(
    publisher, elsewhere, cluster, outage
):
    with Sea(home=elsewhere.home) as sea, Sea(home=publisher.home) as publishing:
        assert sea.turn(SHIP, conversation="before").activated == ("deploy",)
        publishing.turn(LOAF)
        sea.teach("bread", ODD)

        with cluster.stopped("immediate") if outage == "crash" else frozen(cluster):
            assert sea.turn(ODD).activated == ("bread",)
            assert sea.turn(SHIP, conversation="before").activated == ()
            assert "Build." in sea.turn(SHIP, conversation="during").context
            assert sea.turn(SHIP, conversation="during").activated == ()
            with pytest.raises(UnreachableError, match="Cannot reach the database") as refusal:
                sea.mute("deploy")
            assert PASSWORD not in str(refusal.value)
            append(publisher.skills / "bread/SKILL.md", "Then bake.\n")

        eventually(lambda: "Then bake." in sea.turn(LOAF).context)
        assert sea.turn(SHIP, conversation="during").activated == ()
        assert sea.turn(SHIP).activated == ("deploy",)
        publisher("mute", "deploy")
        eventually(lambda: not sea.turn(SHIP).activated)
    assert publisher("status", "bread")["examples"] == 1


def test_what_was_answered_in_an_outage_is_recorded_and_shared_after_it(
    publisher, elsewhere, cluster
):
    with Sea(home=elsewhere.home) as here, Sea(home=publisher.home) as there:
        assert there.turn(LOAF, conversation="moved").activated == ("bread",)
        assert here.turn(LOAF, conversation="compacted").activated == ("bread",)

        with cluster.stopped():
            assert here.turn(SHIP, conversation="moved").activated == ("deploy",)
            here.turn(event="compact", conversation="compacted")
            assert here.turn(SHIP, conversation="compacted").activated == ("deploy",)
            answered = datetime.now(UTC)

        eventually(lambda: publisher("status", "deploy")["total_activations"] == 2)
        assert datetime.fromisoformat(publisher("status", "deploy")["last_activated"]) < answered
        eventually(lambda: succeeds(lambda: there.unmute("bread")))
        assert there.turn(LOAF, conversation="moved").activated == ()
        assert there.turn(SHIP, conversation="moved").activated == ()
        assert there.turn(SHIP, conversation="compacted").activated == ()
        assert there.turn(LOAF, conversation="compacted").activated == ("bread",)


@pytest.mark.parametrize("room", [2, 100])
def test_closing_during_an_outage_says_how_many_records_are_lost(
    elsewhere, cluster, caplog, monkeypatch, room
):
    monkeypatch.setattr("sea.engine.recording._MOST_HELD", room)
    with ExitStack() as stack:
        sea = stack.enter_context(Sea(home=elsewhere.home))
        sea.turn(LOAF)
        sea.feedback("bread", useful=True)  # it waits for the turn's record
        with cluster.stopped():
            assert [sea.turn(SHIP).activated for _ in range(5)] == [("deploy",)] * 5
            stack.close()

    assert "An outage of the database has cost 5 records" in caplog.text


@pytest.mark.parametrize("is_written", [True, False])
def test_a_record_that_is_cut_off_at_any_write_counts_once(
    elsewhere, database, monkeypatch, is_written
):
    from sea.store.postgres.database import Database

    run, writes, cuts = Database.run, [], []

    def cut_off(self, sql, *arguments, **options):
        is_record = "INTO events" in sql or "INTO decisions" in sql
        writes.extend([sql] * is_record)
        if not is_record or len(writes) != cuts[-1]:
            return run(self, sql, *arguments, **options)
        if is_written:
            run(self, sql, *arguments, **options)
        raise UnreachableError("The connection was cut.")

    monkeypatch.setattr(Database, "run", cut_off)
    decided = "SELECT count(*) FROM sea.decisions"
    with Sea(home=elsewhere.home) as sea:
        for cut in 1, 2, 3:
            cuts.append(len(writes) + cut)
            assert sea.turn(SHIP).activated == ("deploy",)
            eventually(lambda: query(database, decided)[0][0] >= len(cuts))
            eventually(lambda: len(writes) > cuts[-1] and "decisions" in writes[-1])

    events = query(database, "SELECT type, count(*) FROM sea.events GROUP BY 1 ORDER BY 1")
    assert (events, query(database, decided)) == ([("activation", 3), ("injection", 3)], [(3,)])
    assert elsewhere("status", "deploy")["total_activations"] == 3


def test_a_recorded_turn_outlasts_a_crash(elsewhere, cluster, database):
    with Sea(home=elsewhere.home) as sea:
        sea.turn(SHIP)
        eventually(lambda: query(database, "SELECT number FROM sea.decisions"))
        with cluster.stopped("immediate"):
            pass

    assert elsewhere("status", "deploy")["total_activations"] == 1


def test_a_store_that_is_closed_while_it_catches_up_stays_closed(database, home, monkeypatch):
    from sea.store.postgres.mirror import Mirror

    catch_up, listeners, closed = Mirror.catch_up, [], threading.Event()

    def overtaken(mirror):
        if threading.current_thread() is not threading.main_thread():
            listeners.append(threading.current_thread())
            closed.wait()
        return catch_up(mirror)

    monkeypatch.setattr(Mirror, "catch_up", overtaken)
    with closing(open_store(home)) as store:
        store.status()
        eventually(lambda: listeners)
    closed.set()
    listeners[0].join()

    sql = "SELECT pid FROM pg_stat_activity WHERE application_name = 'sea'"
    eventually(lambda: not query(database, f"{sql} AND datname = current_database()"))


def test_a_command_says_clearly_that_the_database_is_down(elsewhere, cluster):
    with cluster.stopped():
        results = [elsewhere.attempt(*each) for each in (["list"], ["mute", "deploy"], ["index"])]

    for result in results:
        assert (result.exit_code, "Cannot reach the database" in result.stderr) == (1, True)
        assert PASSWORD not in result.output


def test_a_change_whose_notification_is_lost_is_still_found(elsewhere, publisher, database):
    with Sea(home=elsewhere.home) as sea:
        assert sea.turn(SHIP).activated == ("deploy",)
        query(
            database,
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'sea'",
        )
        publisher("mute", "deploy")

        eventually(lambda: not sea.turn(SHIP).activated)


def test_a_slow_commit_is_not_passed_over_by_a_later_one(elsewhere, home):
    with closing(open_store(home)) as reader, closing(open_store(home)) as writer:
        bread, deploy = writer.all()
        begun, overtaken = threading.Event(), threading.Event()

        def slowly(_):
            begun.set()
            overtaken.wait()
            return b"slow"

        with ThreadPoolExecutor(1) as pool:
            pool.submit(bread.update, "notes.txt", slowly)
            begun.wait()
            deploy.update("notes.txt", lambda _: b"quick")
            reader.changes()
            overtaken.set()

        eventually(lambda: all(each.revision("notes.txt") for each in reader.all()))


def test_a_killed_rollback_or_mute_happens_whole_or_not_at_all(publisher, elsewhere, database):
    append(publisher.skills / "deploy/SKILL.md", "Then test.\n")
    publisher("index")
    versions = """SELECT published, count(*), count(text), count(entry)
        FROM sea.skills JOIN sea.versions ON skill = key WHERE key = 'deploy' GROUP BY 1"""
    mutes = """SELECT json_array_length(state -> 'mutes'), overrides,
        (SELECT count(*) FROM sea.events) FROM sea.skills WHERE key = 'bread'"""

    for _ in killed_at_each_statement(elsewhere, "rollback", "deploy", "1.0.0"):
        assert query(database, versions) in ([("1.0.1", 2, 2, 2)], [("1.0.2", 3, 3, 3)])
    for _ in killed_at_each_statement(elsewhere, "mute", "bread"):
        assert query(database, mutes) in ([(0, False, 0)], [(1, True, 1)], [(1, True, 2)])

    assert publisher.read("deploy").endswith("Build.\n")
    assert publisher("status", "bread")["muted"]


@pytest.mark.parametrize("killed_at", ["a.txt", "b.txt", "SKILL.md"])
@pytest.mark.parametrize("then", ["index", "rollback", "another's edit"])
def test_the_next_command_finishes_a_publishers_killed_rollback(
    publisher, elsewhere, machine, killed_at, then
):
    folder, names = publisher.skills / "deploy", ["a.txt", "b.txt", "SKILL.md"]
    for word in "Good.", "Bad.":
        for name in names:
            with (folder / name).open("a") as file:
                print(word, file=file)
        publisher("index")
    replica = machine("replica")
    shutil.copytree(publisher.skills, replica.skills)

    kill_at(f"deploy/{killed_at}", "rollback", "deploy")
    if then == "another's edit":
        append(replica.skills / "deploy/SKILL.md", "Theirs.\n")
    replica("index")
    if then == "rollback":
        assert publisher("rollback", "deploy")["replaced"] == "1.0.2"
    publisher("index")

    for each in folder, elsewhere.folder("deploy"):
        assert [(each / name).read_text().split()[-1] for name in names] == ["Good."] * 3
    assert len(elsewhere.versions("deploy")) == 4 + (then == "another's edit")
    assert publisher.folder("deploy") == folder
    assert (replica.skills / "deploy/a.txt").read_text().endswith("Bad.\n")


@pytest.mark.parametrize("comes_back_as", ["first", "its replacement"])
def test_a_killed_rollback_belongs_to_its_disk(publisher, elsewhere, tmp_path, comes_back_as):
    """Containers have the same paths, and one that is replaced has its disk under a new name."""
    folder, names = publisher.skills / "deploy", ["a.txt", "b.txt", "SKILL.md"]

    def words(where):
        return [(where / name).read_text().split()[-1] for name in names]

    for word in "Good.", "Bad.":
        for name in names:
            with (folder / name).open("a") as file:
                print(word, file=file)
        publisher("index")
    shutil.copytree(folder, tmp_path / "second disk")
    kill_at("deploy/b.txt", "rollback", "deploy")

    folder.rename(tmp_path / "first disk")
    (tmp_path / "second disk").rename(folder)
    with patch("platform.node", lambda: "second"):
        publisher("index")
    assert words(folder) == ["Bad."] * 3
    shutil.rmtree(folder)
    (tmp_path / "first disk").rename(folder)
    with nullcontext() if comes_back_as == "first" else patch("platform.node", lambda: "third"):
        publisher("index")

    assert words(folder) == words(elsewhere.folder("deploy")) == ["Good."] * 3
    assert len(elsewhere.versions("deploy")) == 4
    assert {each.name for each in folder.iterdir()} == {*names, "scripts"}


def test_a_rollback_that_fails_is_undone_and_not_tried_again(publisher, elsewhere, database):
    script = publisher.skills / "deploy/scripts/run.sh"
    script.write_text("newer")
    publisher("index")
    query(database, "UPDATE sea.contents SET data = data || 'x' WHERE data <> 'newer'")

    assert "has lost its copy" in publisher.attempt("rollback", "deploy").stderr
    query(database, "UPDATE sea.contents SET data = btrim(data, 'x')")
    publisher("index")

    assert (script.read_text(), len(elsewhere.versions("deploy"))) == ("newer", 2)


def test_a_killed_publisher_finishes_when_it_runs_again(publisher, elsewhere):
    append(publisher.skills / "deploy/SKILL.md", "Then test.\n")
    (publisher.skills / "deploy/new.txt").write_text("new")

    for _ in killed_at_each_statement(publisher, "unmute", "deploy"):
        folder = elsewhere.folder("deploy")
        assert ("Then test." in (folder / "SKILL.md").read_text()) == (folder / "new.txt").exists()

    assert (elsewhere.folder("deploy") / "new.txt").read_text() == "new"
    assert len(elsewhere.versions("deploy")) == 2


def test_processes_roll_back_and_teach_at_once(publisher, elsewhere, tmp_path, home):
    append(publisher.skills / "deploy/SKILL.md", "Then test.\n")
    publisher("index")
    homes = [("--home", tmp_path / name) for name in "ab"]

    results = at_once(
        *(("rollback", "deploy", "1.0.0", *each) for each in homes),
        *(("teach", "deploy", f"{ODD} {n}", *each) for n, each in enumerate(homes)),
    )

    assert all(code == 0 or "changed meanwhile" in error for error, code in results), results
    assert sorted(elsewhere.versions("deploy")) == ["1.0.0", "1.0.1", "1.0.2"]
    assert elsewhere.read("deploy").endswith("Build.\n")
    with closing(open_store(home)) as store:
        assert len(read_examples(store.named("deploy", ""))) == 2


def test_a_rollback_from_a_version_that_was_just_replaced_is_refused(
    publisher, elsewhere, monkeypatch
):
    from sea.ops import versions

    append(publisher.skills / "deploy/SKILL.md", "Then test.\n")
    publisher("index")
    restore = versions.restore_version

    def after_an_edit(*arguments):
        append(publisher.skills / "deploy/SKILL.md", "And tell everyone.\n")
        assert at_once(["index"])[0][1] == 0
        return restore(*arguments)

    monkeypatch.setattr(versions, "restore_version", after_an_edit)
    refused = elsewhere.attempt("rollback", "deploy")

    assert (refused.exit_code, "changed meanwhile" in refused.stderr) == (1, True)
    assert elsewhere.read("deploy").endswith("And tell everyone.\n")


def test_marks_from_two_machines_at_once_count_once(publisher, elsewhere):
    with Sea(home=elsewhere.home) as sea:
        sea.turn(SHIP)

    homes = publisher.home, elsewhere.home
    results = at_once(*(("feedback", "deploy", "--useful", "--home", each) for each in homes))

    assert [code for _, code in results] == [0, 0]
    assert publisher("status", "deploy")["useful_activations"] == 1


def test_processes_set_up_an_empty_database_at_once(database, tmp_path):
    results = at_once(*(("list", "--home", tmp_path / name) for name in "abc"))

    assert [code for _, code in results] == [0, 0, 0], results
    assert query(database, "SELECT count(*) FROM sea.clock") == [(1,)]


def test_a_migration_runs_once_and_whole_and_an_older_sea_then_refuses(
    elsewhere, database, home, monkeypatch
):
    from sea.store.postgres import schema

    released = tuple(schema.MIGRATIONS)
    upgrade = "CREATE TABLE copy AS SELECT key FROM skills; SELECT pg_sleep(0.2)"

    def connect(_):
        with closing(open_store(home)) as store:
            return len(store.all())

    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", (*released, upgrade, "SELECT 1 / 0"))
        assert "division by zero" in elsewhere.attempt("list").stderr
        assert query(database, "SELECT to_regclass('sea.copy')") == [(None,)]
        patch.setattr(schema, "MIGRATIONS", (*released, upgrade))
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(connect, range(4))) == [2] * 4

    assert query(database, "SELECT key FROM sea.copy ORDER BY 1") == [("bread",), ("deploy",)]
    refused = elsewhere.attempt("mute", "deploy")
    assert (refused.exit_code, "Upgrade SEA" in refused.stderr) == (1, True)


def test_machines_with_different_models_spoil_nothing_of_each_other(
    publisher, elsewhere, machine, model_server, embedder, home
):
    other = machine("other")
    other.home.mkdir()
    (other.home / "config.toml").write_text(model_server.settings("embedding"))
    model_server.embed = lambda text: embedder.embed(text)[::-1]
    scores = publisher("route", SHIP)["candidates"]

    assert other("index")["embedded"] > 0
    for each in publisher, other:
        with Sea(home=each.home) as sea:
            assert sea.turn(SHIP).activated == ("deploy",)
            sea.feedback("deploy", useful=True)

    assert machine("new")("index")["embedded"] == other("index")["embedded"] == 0
    with closing(open_store(home)) as store:
        (signal_,) = read_signals(store.named("deploy", ""))
    assert all(signal_.vector_of(each("index")["model"]) for each in (publisher, other))
    publisher("reset", "deploy")
    assert machine("new")("route", SHIP)["candidates"] == scores


def test_text_that_postgresql_cannot_hold_is_kept_or_replaced(publisher, elsewhere, write_skill):
    odd = write_skill("odd", "Odd names.", "Body.\n", folder=os.fsdecode(b"caf\xe9 100%")).parent
    (odd / os.fsdecode(b"\xff.txt")).write_bytes(b"\0")
    publisher("index")
    with Sea(home=elsewhere.home) as sea:
        for expected in ("deploy",), ():
            assert sea.turn(SHIP, conversation="\0\udc80", agent="é" * 5000).activated == expected
        sea.mute("odd", reason="a\0b '; DROP TABLE skills; --")

    assert publisher("status", "odd")["mutes"][0]["reason"] == "a\0b '; DROP TABLE skills; --"
    assert publisher("status", "odd")["versions"] == 1
    assert (elsewhere.folder("odd") / os.fsdecode(b"\xff.txt")).read_bytes() == b"\0"
