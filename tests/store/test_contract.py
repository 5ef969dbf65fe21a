"""What every back end of `Store` must do. Nothing here knows how a store keeps its data."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from sea.config import SkillSettings
from sea.errors import ConflictError, NotFoundError
from sea.hosts.surroundings import Surroundings
from sea.skills.scanner import Scanner
from sea.skills.scope import Scope
from sea.store import open_store
from sea.store.decisions import JudgeStats, LoggedDecision
from sea.store.lessons import Signal, add_signals, read_signals, signals_revision
from sea.store.metadata import (
    Provenance,
    metadata_revision,
    read_examples,
    read_provenance,
    remove_example,
    write_example,
    write_provenance,
)
from sea.store.overrides import NO_OVERRIDES, Example, Mute
from sea.store.recording import WorkingCopy, restore_version, write_version
from sea.store.state import Caller, conversation_hash, topics_revision
from sea.store.store import TOKENS
from sea.store.stored import hash_text
from tests.helpers import eventually
from tests.store.helpers import BREAD, DEPLOY, SHIP, activate, append

NOTE = "gotchas/paging.md"


@pytest.fixture(params=["files", pytest.param("postgres", marks=pytest.mark.postgres)])
def connect(home, request):
    """Return a function that opens the test's store again, as another process would."""
    if request.param == "postgres":
        request.getfixturevalue("database")
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_store(home)))


@pytest.fixture
def store(connect):
    return connect()


@pytest.fixture
def other(connect):
    return connect()


@pytest.fixture
def scan(home, write_skill):
    write_skill("bread", BREAD, "Mix.\n")
    write_skill("deploy", DEPLOY, "Build.\n")
    scope = Scope.of(Surroundings.here(), home=home)
    return lambda: Scanner(home).scan(scope, SkillSettings())


@pytest.fixture
def record(store, scan):
    def run():
        library = scan()
        changes = store.record(library.skills, is_gone=library.is_gone)
        return sorted((each.kind, each.skill, each.version) for each in changes)

    return run


@pytest.fixture
def skill(scan, record):
    record()
    return scan().find("deploy")


@pytest.fixture
def entity(store, skill):
    return store.of(skill)


def in_parallel(connect, work, count=4):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, [connect() for _ in range(count)], range(count)))


def signal(message_hash, *, wanted=True, source="judge"):
    return Signal(message_hash=message_hash, wanted=wanted, source=source, vector=b"\x00\xff")


def decision(host, **fields):
    usual = {"agent": "a", "message_hash": "", "mode": "keyword", "relation": "new"}
    return LoggedDecision(time=datetime.now(UTC), host=host, **usual, **fields)


# Skills and their state


def test_looking_at_an_empty_store_stores_nothing(store, other, scan):
    skill = scan().find("deploy")
    entity = store.of(skill)

    assert (entity.id, entity.key) == (skill.id, skill.key)
    assert entity.state().total_activations == 0
    assert (list(entity.events()), entity.history().versions) == ([], ())
    assert store.overrides([skill]) == {skill.key: NO_OVERRIDES}
    assert (store.decisions.recent(), store.notes.scan().notes, store.trash.items()) == ([], (), [])
    assert not other.all()


def test_recording_gives_each_skill_a_first_version_once(record, other, scan):
    assert record() == [("added", "bread", "1.0.0"), ("added", "deploy", "1.0.0")]

    assert record() == other.record(scan().skills) == []
    assert [each.id for each in other.all()] == ["bread", "deploy"]


def test_a_deleted_skill_keeps_its_entity(skill, entity, record, other, scan):
    activate(entity)
    shutil.rmtree(skill.folder)

    assert record() == [("removed", "deploy", None)]
    (left,) = other.all(besides=scan().skills)
    assert left == entity != other.of(scan().find("bread"))
    assert left.state().total_activations == 1
    assert left.is_shared or left.last_path() == skill.path


def test_a_mute_is_seen_elsewhere_until_it_is_lifted(entity, other, skill):
    until = datetime.now(UTC) + timedelta(hours=1)
    entity.mute(reason="noisy")
    entity.mute(until=until, project="shop")
    assert other.overrides([skill])[skill.key].mutes == (Mute("noisy"), Mute("", until, "shop"))

    entity.unmute(project="shop")
    assert other.overrides([skill])[skill.key].mutes == (Mute("noisy"),)

    entity.unmute()
    assert not other.overrides([skill])[skill.key].is_muted(None)


def test_overrides_are_the_same_object_until_one_changes(store, entity, scan):
    skills = scan().skills
    before = store.overrides(skills)

    activate(entity)
    assert store.overrides(skills) is before

    write_example(entity, Example(SHIP, wanted=True))
    assert store.overrides(skills)["deploy"].examples == (Example(SHIP, wanted=True),)


def test_topics_are_not_set_over_a_later_edit(entity, other, skill):
    revision = topics_revision(entity.state())
    other.of(skill).set_topics(hot=["friday train"], cold=[], revision=revision)

    with pytest.raises(ConflictError):
        entity.set_topics(hot=["lost"], cold=[], revision=revision)
    assert entity.state().hot_topics == ("friday train",)


def test_reset_clears_counters_mutes_and_lessons_but_no_history(entity):
    activate(entity)
    entity.mute()
    add_signals(entity, [signal("a")])
    write_example(entity, Example(SHIP, wanted=True))

    assert "examples" in entity.reset()
    assert (entity.state().total_activations, entity.state().mutes) == (0, ())
    assert (read_signals(entity), read_examples(entity)) == ([], ())
    assert [each.event_type for each in entity.events()] == ["activation", "mute", "reset"]
    assert entity.history().current_version == "1.0.0"
    assert entity.reset() is None


# Events


def test_events_keep_their_fields_and_order_and_are_counted(entity, other, skill):
    caller = Caller("ada", "shop", "codex", "chat 1")
    entity.record_activation(SHIP, score=0.91, was_injected=True, caller=caller)
    entity.record_feedback(useful=True, by="person")
    entity.record_suppression("0" * 64)

    seen = other.of(skill)
    activation, feedback, suppression = seen.events()
    assert (activation.agent, activation.project, activation.score) == ("ada", "shop", 0.91)
    assert activation.conversation == conversation_hash("chat 1")
    assert activation.message_hash == other.hash_message(SHIP)
    assert feedback.extra == {"by": "person"}
    newest = seen.events("activation", "suppression", newest_first=True)
    assert list(newest) == [suppression, activation]
    state = seen.state()
    assert (state.total_activations, state.useful_activations, state.suppressed_count) == (1, 1, 1)
    assert state.last_activated == activation.timestamp


def test_a_cursor_yields_each_event_once(entity, other, skill):
    activate(entity, 2)
    first = entity.events_after("", "activation")
    entity.mute()
    activate(entity)

    second = other.of(skill).events_after(first.cursor, "activation")
    third = entity.events_after(second.cursor, "activation")

    assert [*first.events, *second.events] == list(entity.events("activation"))
    assert (first.restarted, second.restarted, second.has_more) == (True, False, False)
    assert (len(third.events), third.cursor) == (0, second.cursor)


def test_parallel_writers_lose_no_event(connect, entity, skill):
    in_parallel(connect, lambda store, _: activate(store.of(skill), 10))

    assert entity.state().total_activations == len(list(entity.events())) == 40


def test_every_connection_hashes_a_message_with_one_key(connect, store):
    assert store.known_hashes(SHIP) == (hash_text(SHIP),)

    (keyed,) = set(in_parallel(connect, lambda each, _: each.hash_message(SHIP)))

    assert store.known_hashes(SHIP) == (hash_text(SHIP), keyed)
    assert len({keyed, hash_text(SHIP), store.hash_message(f"{SHIP}!")}) == 3


# Documents and lessons


def test_a_document_is_written_changed_and_deleted(entity, other, skill, scan):
    revisions = [entity.revision("impact.json")]
    for data in (b"\x00\xff", b"longer", None):
        entity.update("impact.json", lambda _, data=data: data)
        assert other.of(skill).read("impact.json") == data
        assert other.of(scan().find("bread")).read("impact.json") is None
        other.changes()
        revisions.append(other.of(skill).revision("impact.json"))

    assert revisions[0] == revisions[3] == ""
    assert len(set(revisions)) == 3


def test_a_change_that_fails_leaves_the_document(entity):
    entity.update("impact.json", lambda _: b"kept")

    with pytest.raises(ZeroDivisionError):
        entity.update("impact.json", lambda _: 1 / 0)
    assert entity.read("impact.json") == b"kept"


def test_parallel_teachers_lose_no_example(connect, entity, skill):
    def teach(store, number):
        for each in range(5):
            write_example(store.of(skill), Example(f"message {number} {each}", wanted=True))

    in_parallel(connect, teach)

    assert remove_example(entity, "Message 0 0.")
    assert len(read_examples(entity)) == 19


def test_a_persons_lesson_outranks_the_judges(entity, other, skill):
    assert add_signals(entity, [signal("a", wanted=False, source="person")]) == 1
    revision = signals_revision(entity)

    assert add_signals(other.of(skill), [signal("a"), signal("b")]) == 1

    assert read_signals(entity) == [signal("a", wanted=False, source="person"), signal("b")]
    eventually(lambda: signals_revision(entity) != revision)


def test_metadata_revision_follows_source_and_versions_but_not_use(entity, skill, record):
    first = metadata_revision(entity)
    activate(entity)
    assert metadata_revision(entity) == first

    write_provenance(entity, Provenance(location="team-skills"))
    second = metadata_revision(entity)
    append(skill.path, "Then test.\n")
    record()

    assert len({first, second, metadata_revision(entity)}) == 3
    assert read_provenance(entity).location == "team-skills"


# Versions


def test_a_version_holds_the_whole_folder(skill, record, other):
    (skill.folder / "logo.png").write_bytes(b"\x89PNG\x00")
    append(skill.path, "Then test.\n")
    assert record() == [("changed", "deploy", "1.0.1")]

    versions = other.of(skill).versions
    first, second = versions.read().versions
    assert (versions.files(first), versions.snapshot(second)) == ({}, skill.path.read_bytes())
    assert versions.content("logo.png", versions.files(second)["logo.png"]) == b"\x89PNG\x00"
    assert second.changes == "Changed the opening; added logo.png"


def test_a_rollback_restores_the_folder_as_a_new_version(skill, entity, record, other):
    script = skill.folder / "scripts/run.sh"
    script.parent.mkdir()
    script.write_bytes(b"old")
    record()
    text = skill.path.read_bytes()
    script.unlink()
    append(skill.path, "Not recorded yet.\n")

    copy = WorkingCopy.read(other.of(skill), skill.path)
    made, replaced = restore_version(copy, entity.history().find("1.0.1"))

    assert (skill.path.read_bytes(), script.read_bytes()) == (text, b"old")
    assert (replaced.version, made.version, made.source) == ("1.0.2", "1.0.3", "rollback")
    assert entity.versions.snapshot(replaced).endswith(b"Not recorded yet.\n")
    assert entity.history().current == made


def test_of_parallel_edits_from_one_text_only_one_is_made(connect, entity, skill):
    text = skill.path.read_bytes()

    def edit(store, number):
        try:
            data = text + f"Step {number}.\n".encode()
            return write_version(store.of(skill), skill.path, data, source="edit", expected=text)
        except ConflictError:
            return None

    (made,) = filter(None, in_parallel(connect, edit))

    assert [each.version for each in entity.history().versions] == ["1.0.0", "1.0.1"]
    assert entity.versions.snapshot(made) == skill.path.read_bytes()


def test_the_trash_gives_a_folder_back_whole(store, other, skill):
    (skill.folder / "notes.txt").write_bytes(b"mine")
    source = Provenance(location="team-skills")
    item = store.trash.put(skill.folder, "deploy", "removed", source)
    assert not skill.folder.exists()
    assert other.trash.items() == [item] == [other.trash.find("deploy")]
    assert (item.label.place, item.label.provenance) == ("deploy", source)

    other.trash.take_out(item, skill.folder)

    assert (skill.folder / "notes.txt").read_bytes() == b"mine"
    with pytest.raises(NotFoundError):
        store.trash.find(item.name)


# Changes


def test_with_no_cursor_everything_has_changed_and_then_nothing(store):
    cursor, skills, lessons = store.changes()

    assert (skills, lessons) == (True, None)
    assert store.changes(cursor)[1:] == (False, set())


def test_an_announcement_reaches_each_cursor_before_it(store, other):
    cursor, generation = other.changes().cursor, other.status().generation

    store.announce(["deploy"])

    eventually(lambda: other.changes(cursor).skills)
    assert other.changes(cursor)[1:] == other.changes(cursor)[1:] == (True, set())
    assert not other.changes(other.changes(cursor).cursor).skills
    assert other.status().generation > generation


def test_an_announcer_skips_its_own_change_but_never_anothers(store, other):
    moved = store.announce(["deploy"], seen=store.changes().cursor)
    assert not store.changes(moved).skills

    other.announce(["bread"])
    assert store.announce(["deploy"], seen=moved) is None


def test_lessons_are_a_change_of_their_own_and_counters_are_none(store, other, entity, scan):
    add_signals(store.of(scan().find("bread")), [signal("a")])
    cursor = other.changes().cursor
    activate(entity)
    assert other.changes(cursor)[1:] == (False, set())

    add_signals(entity, [signal("a")])
    cursor = other.announce(["bread"], seen=cursor)

    assert other.changes(cursor)[1:] == (False, {"deploy"})


def test_a_reader_far_behind_misses_no_lesson(store, other, entity, scan):
    cursor = other.changes().cursor
    add_signals(store.of(scan().find("bread")), [signal("a")])
    for number in range(120):
        add_signals(entity, [signal("b", wanted=bool(number % 2))])

    other.changes()
    assert other.changes(cursor).lessons in (None, {"bread", "deploy"})


# Notes


def test_a_note_is_listed_until_it_is_deleted(store, other):
    with store.notes.editing():
        store.notes.write(NOTE, b"# Paging", expected=b"")
        store.notes.write("index.md", b"# Memory Index", expected=b"")

    found = other.notes.scan()
    assert [(each.address, each.data) for each in found.notes] == [(NOTE, b"# Paging")]
    assert other.notes.modified(NOTE) == pytest.approx(found.notes[0].modified, abs=1e-4)
    assert other.notes.scan() is other.notes.scan(quick=True) is found

    with store.notes.editing():
        store.notes.delete(NOTE)
    assert (other.notes.scan().notes, other.notes.read(NOTE)) == ((), None)
    assert other.notes.modified(NOTE) is None


def test_a_note_is_not_written_over_a_text_that_was_not_expected(store):
    with store.notes.editing():
        store.notes.write(NOTE, b"theirs", expected=b"")

    with pytest.raises(ConflictError), store.notes.editing():
        store.notes.write(NOTE, b"mine", expected=b"")
    assert store.notes.read(NOTE) == b"theirs"


def test_parallel_edits_of_a_note_take_turns(connect, store):
    def edit(each, number):
        with each.notes.editing():
            before = each.notes.read(NOTE) or b""
            each.notes.write(NOTE, before + b"%d" % number, expected=before)

    in_parallel(connect, edit)

    assert bytes(sorted(store.notes.read(NOTE))) == b"0123"


def test_earlier_versions_of_a_note_come_latest_first(store, other):
    with store.notes.editing():
        store.notes.keep(NOTE, b"first")
        store.notes.keep("context/other.md", b"another note")
        store.notes.keep(NOTE, b"second", b"- its line\n")

    assert list(other.notes.earlier(lambda address: address == NOTE)) == [
        (NOTE, b"second", b"- its line\n"),
        (NOTE, b"first", None),
    ]


# Conversations, decisions, the judge and vectors


def test_each_agent_of_a_conversation_has_its_own_state(store, other):
    for conversation, agent, turn in [("a", "x", 1), ("a", "x", 2), ("a", "y", 3), ("b", "x", 4)]:
        store.conversations.save(conversation, agent, f'{{"turn": {turn}}}')
    assert other.conversations.load("a", "x") == '{"turn": 2}'
    assert other.conversations.load("a", "y") == '{"turn": 3}'

    other.conversations.forget("a")

    assert store.conversations.load("a", "x") is store.conversations.load("a", "y") is None
    assert store.conversations.load("b", "x") == '{"turn": 4}'


def test_a_conversation_is_replaced_only_as_it_was_expected(store, other):
    assert store.conversations.replace("a", "x", "first", expected=None)
    assert not other.conversations.replace("a", "x", "late", expected=None)
    assert other.conversations.replace("a", "x", "second", expected="first")
    assert not store.conversations.replace("a", "x", "late", expected="first")
    assert not store.conversations.replace("a", "y", "of none", expected="second")

    assert store.conversations.load("a", "x") == "second"
    assert store.conversations.load("a", "y") is None


def test_a_tenants_document_reaches_other_processes_and_is_no_change(store, other):
    cursor = store.changes().cursor
    assert store.tenants.read("acme") is other.tenants.read("acme") is None

    for name in ("acme", "Blog.io", TOKENS):
        store.tenants.update(name, lambda _, name=name: name.encode())

    assert store.tenants.read("acme") == b"acme"
    eventually(lambda: other.tenants.read("acme") == b"acme")
    assert store.tenants.read(TOKENS) is store.tenants.read(TOKENS)
    assert store.tenants.names() == [TOKENS, "Blog.io", "acme"]
    assert not store.changes(cursor).skills


def test_parallel_updates_of_a_tenants_document_take_turns(connect):
    def add(each, number):
        each.tenants.update("acme", lambda before: (before or b"") + b"%d" % number)

    in_parallel(connect, add)

    assert sorted(connect().tenants.read("acme")) == list(b"0123")


def test_a_tenants_notes_are_its_own(store, other):
    notes = store.tenants.notes("acme")
    with notes.editing():
        notes.write(NOTE, b"# Paging", expected=b"")
        notes.keep(NOTE, b"# Pages")

    assert [each.data for each in other.tenants.notes("acme").scan().notes] == [b"# Paging"]
    for foreign in (store.notes, store.tenants.notes("blog")):
        assert foreign.where() != notes.where()
        assert (foreign.scan().notes, foreign.read(NOTE)) == ((), None)
        assert list(foreign.earlier(lambda _: True)) == []


def test_decisions_are_found_by_number_host_and_project(store, other):
    first = store.decisions.add(decision("codex", project="shop"))
    second = store.decisions.add(decision("gemini"))
    third = store.decisions.add(decision("codex", project="blog"))

    log = other.decisions
    assert first.number < second.number < third.number
    assert log.recent(2) == log.recent(after=first.number) == [third, second]
    assert log.recent(host="codex") == [third, first]
    assert [log.last_in(key) for key in ("shop", None, "new")] == [first, second, None]
    assert log.last_by_host() == {"codex": third, "gemini": second}


def test_judge_statistics_are_kept(store, other):
    assert other.judge_stats() == JudgeStats()
    stats = JudgeStats(settings="a", since=datetime.now(UTC), judged=3, last_failure="No key.")

    store.save_judge_stats(stats)

    assert other.judge_stats() == stats


def test_vectors_are_found_by_key_also_after_closing(store, other):
    store.vectors.put({b"\x00a": b"old", b"\xffb": b"\x00\x01"})
    store.vectors.put({b"\x00a": b"new"})
    store.close()

    expected = {b"\x00a": b"new", b"\xffb": b"\x00\x01"}
    assert other.vectors.get([*expected, b"absent"]) == store.vectors.get(expected) == expected
    assert store.vectors.get([]) == {}


def test_a_published_vector_counts_for_one_model_and_text(store, other, skill, scan):
    skills = scan().skills
    for each in skills:
        store.publish_matrix("small", [each], np.ones((1, 4), dtype=np.float32))
    assert [other.count_published(model, skills) for model in ("small", "large")] == [2, 0]

    append(skill.path, "Then test.\n")
    assert other.count_published("small", scan().skills) == 1
