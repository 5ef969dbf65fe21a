"""One skill's folder under skill-memory/."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sea.errors import ConflictError, SeaError
from sea.store.entity import Entity, Recordable
from sea.store.files.layout import FORMAT, check_format, recover_untracked_files, set_damaged_aside
from sea.store.files.log import ActivationLog
from sea.store.files.shared_state import SHARED_FIELDS, SharedState
from sea.store.files.versions import VersionFiles
from sea.store.metadata import EXAMPLES_FILE, SIGNALS_FILE
from sea.store.recording import Change, record_skill
from sea.store.state import (
    COUNTED_EVENTS,
    MUTE_EVENTS,
    NOBODY,
    STATE_FILE,
    Caller,
    Event,
    EventPage,
    State,
    cold_topics_of,
    hot_topics_of,
    with_learned_topics,
)
from sea.store.stored import format_object, now, parse_object, warn_once
from sea.store.versions import VERSIONS_FILE
from sea.text.files import (
    LOCK_TIMEOUT_S,
    file_stamp,
    locked,
    read_if_present,
    remove_temp_files,
    set_aside,
    storage_errors,
    write_atomically,
)

if TYPE_CHECKING:
    from sea.store.files.store import FileStore

_OWN_FILES = ("activation-log.", "shared-state.")
_TOPIC_FIELDS = ("hot_topics", "cold_topics", "derived_topics", "learned_topics", "dropped_topics")
_LOCKS = 64  # shared among the skills, so that a large library does not leave a file for each


class FileEntity(Entity):
    """The first write makes its folder."""

    def __init__(self, store: FileStore, folder: Path, skill_id: str, origin: str) -> None:
        super().__init__(store, skill_id, origin, folder.name)
        self._home, self._change_files = store.home, store.change_files
        self.folder = folder

    # A large library holds an entity for each skill, and opens few of them.

    @cached_property
    def log(self) -> ActivationLog:
        return ActivationLog(self.folder)

    @cached_property
    def versions(self) -> VersionFiles:
        return VersionFiles(self._home, self.folder, self.id)

    @cached_property
    def _state_file(self) -> StateFile:
        return StateFile(self.folder, self.log)

    def where(self, document: str = "") -> str:
        return str(self.folder / document)

    def state(self) -> State:
        return self._state_file.read().but(skill=self.id)

    def log_event(self, event_type: str, caller: Caller = NOBODY, **fields: Any) -> None:
        with self._transaction():
            self._log_and_count(event_type, caller, fields)

    def events(self, *types: str, newest_first: bool = False) -> Iterator[Event]:
        return self.log.newest_first(*types) if newest_first else self.log.events(*types)

    def events_after(self, cursor: str, *types: str) -> EventPage:
        return self.log.page(cursor, *types)

    def documents(self) -> list[str]:
        names = (path.name for path in self.folder.glob("[!.]*") if path.is_file())
        own = STATE_FILE, VERSIONS_FILE
        return sorted(n for n in names if n not in own and not n.startswith(_OWN_FILES))

    def read(self, document: str) -> bytes | None:
        return read_if_present(f"{self.folder}/{document}")

    def update(self, document: str, change: Callable[[bytes | None], bytes | None]) -> None:
        path = self.folder / document
        with self._transaction():
            before = read_if_present(path)
            after = change(before)
            if after is None:
                with storage_errors(path, "remove"):
                    path.unlink(missing_ok=True)
            elif after != before:
                write_atomically(path, after, expected=before or b"")
        if document == SIGNALS_FILE and after != before:
            self._change_files.announce_lessons(self.key)

    def revision(self, *documents: str) -> str:
        stamps = [file_stamp(f"{self.folder}/{name}") for name in documents]
        return repr(stamps) if any(stamps) else ""

    def reset(self) -> str | None:
        examples = self.folder / EXAMPLES_FILE
        with self._transaction():
            self._log_and_count("reset", NOBODY, {})
            self._state_file.update(lambda state: with_learned_topics(state, (), ()))
            with storage_errors(self.folder, "clear"):
                # A draft that a killed writer left holds vectors of messages too.
                for path in (*self.folder.glob("learned*"), *self.folder.glob(".learned*.tmp")):
                    path.unlink(missing_ok=True)
            if not read_if_present(examples):
                return None
            kept = set_aside(examples, "reset")
            write_atomically(examples, b"")  # git cannot merge a deletion with an edit
            return str(kept)

    def fill(self, state: State, events: Iterable[Event]) -> None:
        with self._transaction():
            self._update_state(lambda _: state)
            self.log.fill(events)

    def record(self, skill: Recordable, *, patient: bool) -> Change | None:
        """Run `record_skill`, delete leftover drafts, and compress rotated logs."""
        self._recover_history()
        with self._transaction():
            remove_temp_files(self.folder)
            change = record_skill(self, skill, patient=patient)
            if not (change and change.kind == "settling"):
                with storage_errors(self.log.path):
                    if not self.log.path.exists():
                        self.log.path.touch()
                self.log.compress()
        return change

    def begin_sharing(self) -> None:
        """Write the shared file of a folder that is older than those."""
        with self._transaction():
            if not (shared := SharedState(self.folder)).exists:
                shared.save(self.state())

    def keep_up_with_git(self) -> None:
        """So that any command will do after a pull, and between a hand edit and a commit."""
        self._recover_history()
        with suppress(SeaError):  # if another holds the lock, a later command does it
            is_shared = SharedState(self.folder).holds(self.state())
            if not is_shared and check_format(self._home) == FORMAT:
                with self._transaction(timeout_s=0):
                    self._state_file.share()

    def _recover_history(self) -> None:
        if not file_stamp(self.versions.path) and file_stamp(self.log.path):
            recover_untracked_files(self._home)

    def _transaction(self, timeout_s: float = LOCK_TIMEOUT_S) -> AbstractContextManager[None]:
        number = zlib.crc32(self.folder.name.casefold().encode(errors="replace")) % _LOCKS
        return locked(self._home.run / "entities" / f"{number}.lock", timeout_s=timeout_s)

    def _update_state(self, change: Callable[[State], State]) -> State:
        return self._state_file.update(change)

    def _log_and_count(self, event_type: str, caller: Caller, fields: dict[str, Any]) -> None:
        # Rebuild a lost state first, or this event would be counted twice.
        state = self._state_file.update(lambda state: state.but(skill=state.skill or self.id))
        serial = state.serial + 1 if event_type in COUNTED_EVENTS else None
        fields = {"timestamp": now(), **fields, "serial": serial}
        event = Event.salvage({"event_type": event_type, "project": caller.project, **fields})
        with self.log.appended(event_type, caller, fields):
            if serial:
                self._state_file.count(event)


class StateFile:
    """Anyone may read at any time. Whoever updates holds the entity's lock."""

    def __init__(self, folder: Path, log: ActivationLog) -> None:
        self.path = folder / STATE_FILE
        self._log = log

    def read(self) -> State:
        """Never writes: what is missing or damaged is made up from the log, in memory."""
        shared, data = SharedState(self.path.parent), read_if_present(self.path)
        try:
            written = None if data is None else parse_object(data)
        except ValueError as error:
            warn_once(
                f"{self.path} does not parse ({error}), so your edits to it are not used. "
                "Correct it, or `sea index` will set it aside and rebuild it from the log."
            )
            written = None
        is_lost = written is None or bool(_wrong_choices(written))
        return shared.merged(self._interpret(written), is_lost=is_lost)

    def update(self, change: Callable[[State], State]) -> State:
        """Apply the logged events that the state lacks, then make *change*."""
        return self._write(lambda state: change(self._caught_up(state)))

    def share(self) -> None:
        """Copy a person's edits to the shared file. A state that is damaged stays as it is."""
        with suppress(ValueError):
            parse_object(read_if_present(self.path) or b"")
            self._write(lambda state: state)

    def count(self, event: Event) -> None:
        """Count the event that was just logged, with no need to look for it there."""
        self._write(lambda state: state.after(event))

    def _write(self, change: Callable[[State], State]) -> State:
        """Write only the fields that change, and those that are missing."""
        try:
            return self._try_write(change)
        except ConflictError:  # a person's editor, which takes no lock, saved just then
            return self._try_write(change)

    def _try_write(self, change: Callable[[State], State]) -> State:
        shared, data = SharedState(self.path.parent), read_if_present(self.path)
        try:
            written = None if data is None else parse_object(data)
        except ValueError as error:
            set_damaged_aside(self.path, str(error), "its counters and mutes come from the log")
            data = written = None
        before, wrong = self._interpret(written), _wrong_choices(written or {})
        merged = shared.merged(before, is_lost=written is None or bool(wrong))
        # A wrong value stays in the file, for the person to correct or replace.
        before, after = merged if wrong else before, change(merged)
        if not wrong.isdisjoint(_TOPIC_FIELDS) and _own_topics(after) == _own_topics(before):
            after = after.but(**{name: getattr(before, name) for name in _TOPIC_FIELDS})
        fields = dict(written or {})
        for name, value in after.to_dict(*State.field_types()).items():
            if name not in fields or getattr(after, name) != getattr(before, name):
                fields[name] = value
        if fields != written:
            # fsync is slow, so it is used only for what the log cannot rebuild.
            durable = after.holds_a_persons_choices
            write_atomically(
                self.path, format_object(fields), expected=data or b"", durable=durable
            )
        if not wrong:
            shared.save(after)
        return after

    def _caught_up(self, state: State) -> State:
        """A kill can come between log and state, and an editor can save a state that is stale."""
        behind = self._log.last_serial() - state.serial
        if behind <= 0:
            return state
        numbered = (each for each in self._log.newest_first(*COUNTED_EVENTS) if each.serial)
        missed = [each for each in islice(numbered, behind) if (each.serial or 0) > state.serial]
        for event in reversed(missed):
            state = state.after(event)
        return state

    def _interpret(self, written: dict[str, Any] | None) -> State:
        if written is None:
            return self._replay()
        filled = {name: value for name, value in written.items() if value not in (None, "")}
        state = State.salvage(filled, str(self.path))
        derived, learned, wrong = state.derived_topics, state.learned_topics, _wrong_choices(filled)
        if "hot_topics" in wrong:
            state = state.but(hot_topics=learned.hot + derived.hot)
        if "cold_topics" in wrong:
            state = state.but(cold_topics=learned.cold + derived.cold)
        if "derived_topics" not in written:
            lists = tuple(name for name in ("hot_topics", "cold_topics") if name in written)
            state = state.but(hand_written=lists)
        if not state.serial and filled.get("serial") != 0:  # a person's counters stand as they are
            state = state.but(serial=self._log.last_serial())
        if "mutes" not in written:  # the original scripts kept a mute only in the log
            state = state.but(mutes=self._replay(*MUTE_EVENTS).mutes)
        return state

    def _replay(self, *types: str) -> State:
        state = State()
        for event in self._log.events(*types):
            state = state.after(event)
        return state


def _own_topics(state: State) -> list[Sequence[str]]:
    return [hot_topics_of(state).personal, cold_topics_of(state).personal]


def _wrong_choices(written: dict[str, Any]) -> set[str]:
    """A value that cannot be read must not pass for a deletion, and so reach other clones."""
    given = {name: written[name] for name in SHARED_FIELDS if written.get(name) not in (None, "")}
    return {name for name in given if any(State.faults({name: given[name]}))}
