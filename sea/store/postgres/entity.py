"""One skill's rows: its state, events, documents and versions."""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sea.errors import StorageError
from sea.store.contents import File, Files, is_inside, read_unchanged, regular
from sea.store.entity import Entity
from sea.store.lessons import RECENT_FILE
from sea.store.metadata import EXAMPLES_FILE, OVERRIDE_FILES, read_overrides
from sea.store.overrides import NO_OVERRIDES, Overrides
from sea.store.postgres.database import NO_FLUSH, DuplicateError, Transaction, record_id
from sea.store.published import SHARED, is_shared
from sea.store.state import (
    MUTE_EVENTS,
    NOBODY,
    Caller,
    Event,
    EventPage,
    State,
    event_line,
    with_learned_topics,
)
from sea.store.stored import now, parse_object
from sea.store.versions import History, Version, Versions

if TYPE_CHECKING:
    from sea.store.postgres.mirror import SkillRow
    from sea.store.postgres.store import PostgresStore

_EVENTS_A_PAGE = 2000
_LAST_EVENT = 2**62
_COUNTERS = ("total_activations", "useful_activations", "suppressed_count", "last_activated")
ALL_STATES = """
    SELECT key, coalesce(events, 0), state::text,
        coalesce(activations, 0), coalesce(useful, 0), coalesce(suppressed, 0), last_activated
    FROM skills LEFT JOIN counters ON skill = key
"""
_STATE = ALL_STATES.replace("skills", "(SELECT %s AS key) wanted LEFT JOIN skills USING (key)")
_APPEND = """
    WITH counted AS (
        INSERT INTO counters AS old VALUES (
            %(key)s, cardinality(%(types)s::text[]),
            %(activations)s, greatest(%(useful)s, 0), %(suppressed)s, %(last_activated)s
        ) ON CONFLICT (skill) DO UPDATE SET
            events = old.events + excluded.events,
            activations = old.activations + excluded.activations,
            useful = greatest(old.useful + %(useful)s, 0),
            suppressed = old.suppressed + excluded.suppressed,
            last_activated = greatest(excluded.last_activated, old.last_activated)
        RETURNING events - cardinality(%(types)s::text[]) AS earlier
    )
    INSERT INTO events (skill, number, type, event, id)
    SELECT %(key)s, earlier + place, type, line::json, %(id)s
    FROM counted,
        unnest(%(types)s::text[], %(lines)s::text[]) WITH ORDINALITY new(type, line, place)
"""


class Preloaded(threading.local):
    rows: dict[str, tuple[Any, ...]] | None = None  # of `ALL_STATES`, by key


class PostgresEntity(Entity):
    """The first write makes its row."""

    store: PostgresStore

    def __init__(self, store: PostgresStore, skill_id: str, origin: str) -> None:
        super().__init__(store, skill_id, origin, skill_id)
        self._database = store.database

    @cached_property
    def versions(self) -> VersionRows:
        return VersionRows(self)

    @property
    def is_shared(self) -> bool:
        return is_shared(self.origin)

    def where(self, document: str = "") -> str:
        return f"{self._database.name}/skills/{self.key}{document and '/'}{document}"

    def place_of(self, path: Path) -> str:
        return SHARED if self.is_shared else super().place_of(path)

    def path_at(self, place: str) -> Path:
        return (
            self.store.shared.current_path(self.key) if self.is_shared else super().path_at(place)
        )

    def state(self) -> State:
        _, state, *counters = self._preloaded() or self._database.run(_STATE, [self.key])[0][1:]
        counted = dict(zip(_COUNTERS, counters, strict=True))
        return State.salvage(json.loads(state or "{}")).but(skill=self.id, **counted)

    def log_event(self, event_type: str, caller: Caller = NOBODY, **fields: Any) -> None:
        line = event_line(event_type, caller, fields)
        event = Event.salvage(parse_object(line))
        if event_type not in MUTE_EVENTS:
            # Feedback can also take one away. It is the only one here that a person waits for.
            counted = State(useful_activations=1).after(event)
            counted = counted.but(useful_activations=counted.useful_activations - 1)
            flush = event_type == "feedback" or self._database.current is not None
            once = record_id(event.timestamp, self.key, line) if "timestamp" in fields else None
            with suppress(DuplicateError):
                self._append([event_type], [line.decode()], counted, flush=flush, once=once)
            return
        with self._transaction():
            self._update_state(lambda state: state.after(event))
            self._append([event_type], [line.decode()], State())
            if event_type == "reset":
                self._set_counters(State())

    def events(self, *types: str, newest_first: bool = False) -> Iterator[Event]:
        number = _LAST_EVENT if newest_first else 0
        while page := self._page(number, types, newest_first=newest_first):
            yield from (Event.salvage(event) for _, event in page)
            if len(page) < _EVENTS_A_PAGE:
                return
            number = page[-1][0]

    def events_after(self, cursor: str, *types: str) -> EventPage:
        """A cursor has the shape of the file store's, so either restarts at the other's."""
        prefix = f":{self.store.mirror.view.id}:1:"
        restarted = not cursor.startswith(prefix)
        number = 0 if restarted else int(cursor.removeprefix(prefix))
        (logged, *_) = self._preloaded() or (None,)
        page = [] if logged == number else self._page(number, types)
        has_more = len(page) == _EVENTS_A_PAGE
        events = [Event.salvage(event) for _, event in page]
        number = max(page[-1][0] if page else number, 0 if has_more else logged or 0)
        return EventPage(events, f"{prefix}{number}", restarted, has_more)

    def documents(self) -> list[str]:
        sql = "SELECT name FROM documents WHERE skill = %s ORDER BY name"
        return [name for (name,) in self._database.run(sql, [self.key])]

    def read(self, document: str) -> bytes | None:
        if self._preloaded() and document != RECENT_FILE and not self.revision(document):
            return None
        sql = "SELECT data FROM documents WHERE skill = %s AND name = %s"
        data: bytes | None = self._database.value(sql, [self.key, document])
        return data

    def update(self, document: str, change: Callable[[bytes | None], bytes | None]) -> None:
        with self._transaction() as transaction:
            before = self.read(document)
            after = change(before)
            if after == before:
                return
            if after is None:
                sql = "DELETE FROM documents WHERE skill = %s AND name = %s"
                self._database.run(sql, [self.key, document])
            else:
                self._database.run(
                    "INSERT INTO documents VALUES (%s, %s, %s)"
                    " ON CONFLICT (skill, name) DO UPDATE SET data = excluded.data",
                    [self.key, document, after],
                )
            if document != RECENT_FILE:  # each activation writes it, and no server keeps it
                transaction.skills.add(self.key)
            elif not transaction.skills:
                self._database.run(f"SELECT {NO_FLUSH}")
            transaction.announces |= document in OVERRIDE_FILES

    def revision(self, *documents: str) -> str:
        row = self.store.mirror.view.skills.get(self.key)
        revisions = [row.revisions.get(name) for name in documents] if row else []
        return repr(revisions) if any(revisions) else ""

    def reset(self) -> str | None:
        aside = f"{EXAMPLES_FILE}.reset-{now():%Y%m%dT%H%M%S.%f}"
        with self._transaction() as transaction:
            self.log_event("reset")
            self._update_state(lambda state: with_learned_topics(state, (), ()))
            examples = self.read(EXAMPLES_FILE)
            self.update(aside, lambda _: examples)
            self._database.run(
                "DELETE FROM documents WHERE skill = %s AND (name LIKE 'learned%%' OR name = %s)",
                [self.key, EXAMPLES_FILE],
            )
            # So that the next `record` derives topics again.
            self._database.run("UPDATE copies SET stamp = '' WHERE skill = %s", [self.key])
            transaction.skills.add(self.key)
            transaction.announces = True
        return None if examples is None else self.where(aside)

    def fill(self, state: State, events: Iterable[Event]) -> None:
        with self._transaction():
            self._update_state(lambda _: state)
            self._append([], [], State())
            remaining = iter(events)
            while page := list(islice(remaining, _EVENTS_A_PAGE)):
                lines = [each.as_line() for each in page]
                self._append([json.dumps(each.event_type)[1:-1] for each in page], lines, State())
            self._set_counters(state)

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        with self._database.transaction() as transaction:
            # It locks a row that is there, even though it updates none.
            is_new = self._database.value(
                "INSERT INTO skills (key, origin, id) VALUES (%s, %s, %s)"
                " ON CONFLICT (key) DO UPDATE SET id = excluded.id WHERE false RETURNING true",
                [self.key, self.origin, self.id],
            )
            if is_new:
                transaction.skills.add(self.key)
            yield transaction

    def _update_state(self, change: Callable[[State], State]) -> State:
        """Only events change the counters."""
        before, transaction = self.state(), self._database.current
        after = change(before)
        assert transaction
        if after != before:
            fields = {name: each for name, each in after.to_dict().items() if name not in _COUNTERS}
            old, new = (Remembered(self, each, {}).overrides("") for each in (before, after))
            self._database.run(
                "UPDATE skills SET state = %s, overrides = %s WHERE key = %s",
                [json.dumps(fields), new != NO_OVERRIDES, self.key],
            )
            transaction.skills.add(self.key)
            transaction.announces |= old != new
        return after

    def _preloaded(self) -> tuple[Any, ...] | None:
        rows = None if self._database.current else self.store.preloaded.rows
        return rows.get(self.key) if rows else None

    def _append(
        self,
        types: list[str],
        lines: list[str],
        counted: State,
        *,
        flush: bool = True,
        once: bytes | None = None,
    ) -> None:
        parameters = {
            "key": self.key,
            "id": once,
            "types": types,
            "lines": lines,
            "activations": counted.total_activations,
            "useful": counted.useful_activations,
            "suppressed": counted.suppressed_count,
            "last_activated": counted.last_activated,
        }
        self._database.run(_APPEND if flush else f"{_APPEND} RETURNING {NO_FLUSH}", parameters)

    def _set_counters(self, state: State) -> None:
        self._database.run(
            "UPDATE counters SET (activations, useful, suppressed, last_activated)"
            " = (%s, %s, %s, %s) WHERE skill = %s",
            [*(getattr(state, name) for name in _COUNTERS), self.key],
        )

    def _page(self, number: int, types: Sequence[str], *, newest_first: bool = False) -> list[Any]:
        beyond, order = ("<", "DESC") if newest_first else (">", "ASC")
        return self._database.run(
            f"SELECT number, event FROM events WHERE skill = %s AND number {beyond} %s"
            f" AND (%s OR type = ANY(%s)) ORDER BY number {order} LIMIT {_EVENTS_A_PAGE}",
            [self.key, number, not types, list(types)],
        )


class Remembered(PostgresEntity):
    """An entity whose state and documents are given, so that reading them costs no query."""

    def __init__(self, entity: Entity, state: State, documents: dict[str, bytes]) -> None:
        vars(self).update(vars(entity))
        self._state, self._documents = state, documents

    @classmethod
    def of(cls, store: PostgresStore, row: SkillRow) -> Remembered:
        entity = PostgresEntity(store, row.published.id, row.published.origin)
        return cls(entity, State.salvage(row.state or {}), row.documents)

    def state(self) -> State:
        return self._state

    def read(self, document: str) -> bytes | None:
        return self._documents.get(document)

    def overrides(self, sha256: str) -> Overrides:
        return read_overrides(self, sha256)


class VersionRows(Versions):
    def __init__(self, entity: PostgresEntity) -> None:
        self._entity, self._key, self._database = entity, entity.key, entity.store.database

    def read(self) -> History:
        rows = self._database.run(
            """SELECT history, (SELECT json_agg(entry ORDER BY position) FROM versions
                WHERE skill = key AND position IS NOT NULL) FROM skills WHERE key = %s""",
            [self._key],
        )
        history, versions = rows[0] if rows else (None, None)
        return History.parse(
            {**(history or {}), "skill": self._entity.id, "versions": versions or []}
        )

    def save(self, history: History) -> None:
        fields, transaction = history.document(), self._database.current
        entries = list(map(json.dumps, fields.pop("versions")))
        assert transaction
        # Of two versions with one name, which a person may have written, the later holds.
        self._database.run(
            """INSERT INTO versions AS old (skill, name, position, hash, files, entry)
            SELECT DISTINCT ON (name) %s, name, position, hash, files, entry::json
            FROM unnest(%s::text[], %s::text[], %s::text[], %s::text[])
                WITH ORDINALITY new(name, hash, files, entry, position)
            ORDER BY name, position DESC
            ON CONFLICT (skill, name) DO UPDATE SET (position, hash, files, entry)
                = (excluded.position, excluded.hash, excluded.files, excluded.entry)
            WHERE old.position IS DISTINCT FROM excluded.position""",
            [
                self._key,
                *([getattr(each, name) for each in history.versions] for name in _LISTED),
                entries,
            ],
        )
        if history.restoring:  # so that `record` looks, even if no file has changed yet
            sql = "UPDATE copies SET stamp = '' WHERE skill = %s AND machine = %s"
            self._database.run(sql, [self._key, self._entity.store.mirror.machine])
        current = history.current if SHARED in history.places else None
        if self._database.value(
            "UPDATE skills SET history = %(history)s::text::json, published = %(published)s"
            " WHERE key = %(key)s AND history::text IS DISTINCT FROM %(history)s RETURNING true",
            {
                "history": json.dumps(fields),
                "published": current and current.version,
                "key": self._key,
            },
        ):
            transaction.skills.add(self._key)
            transaction.announces |= self._entity.is_shared

    def stored(self, version: Version) -> bytes | None:
        sql = "SELECT text FROM versions WHERE skill = %s AND name = %s"
        text: bytes | None = self._database.value(sql, [self._key, version.version])
        return text

    def keep(self, version: Version, data: bytes, *, durable: bool = True) -> None:
        self._database.run(
            "INSERT INTO versions AS old (skill, name, text) VALUES (%s, %s, %s)"
            " ON CONFLICT (skill, name) DO UPDATE SET text = excluded.text WHERE old.text IS NULL",
            [self._key, version.version, data],
        )

    def files(self, version: Version) -> Files | None:
        if version.files == "":
            return {}
        rows = self._database.run(
            """SELECT path, kind, content, mode FROM versions
            LEFT JOIN version_files own ON (own.skill, own.version) = (versions.skill, name)
            WHERE versions.skill = %s AND name = %s AND has_files""",
            [self._key, version.version],
        )
        return files_of(rows) if rows else None

    def keep_files(self, version: Version, files: Files) -> None:
        which = [self._key, version.version]
        self._database.run(
            "INSERT INTO versions (skill, name, has_files) VALUES (%s, %s, true)"
            " ON CONFLICT (skill, name) DO UPDATE SET has_files = true",
            which,
        )
        self._database.run("DELETE FROM version_files WHERE skill = %s AND version = %s", which)
        self._database.run(
            "INSERT INTO version_files SELECT %s, %s, *"
            " FROM unnest(%b::bytea[], %s::text[], %b::bytea[], %s::integer[])",
            [
                *which,
                list(map(os.fsencode, files)),
                [each.kind for each in files.values()],
                [os.fsencode(each.content) for each in files.values()],
                [each.mode for each in files.values()],
            ],
        )

    def content(self, name: str, file: File) -> bytes:
        sql = "SELECT data FROM contents WHERE sha256 = %s"
        data = None if file.kind == "link" else self._database.value(sql, [file.content.encode()])
        return checked(name, file, data, self.where())

    def keep_contents(self, folder: Path, files: Files, *, durable: bool = True) -> None:
        wanted = {file.content.encode(): (name, file) for name, file in regular(files)}
        sql = "SELECT sha256 FROM contents WHERE sha256 = ANY(%b) FOR KEY SHARE"
        for (present,) in self._database.run(sql, [list(wanted)]) if wanted else ():
            del wanted[present]
        for _, (name, file) in sorted(wanted.items()):
            self.keep_content(file, read_unchanged(folder / name, file))

    def keep_content(self, file: File, data: bytes) -> None:
        sql = "INSERT INTO contents VALUES (%s, %s) ON CONFLICT DO NOTHING"
        self._database.run(sql, [file.content.encode(), data])

    def size(self, file: File) -> int:
        sql = "SELECT length(data) FROM contents WHERE sha256 = %s"
        return int(self._database.value(sql, [os.fsencode(file.content)]) or 0)

    def discard(self, versions: Sequence[Version]) -> None:
        which = [self._key, [each.version for each in versions]]
        # Locked first, so that the last statement sees each list that has come to need one.
        own = self._database.run(
            """SELECT sha256 FROM contents WHERE sha256 IN
                (SELECT content FROM version_files WHERE skill = %s AND version = ANY(%s))
            FOR UPDATE SKIP LOCKED""",
            which,
        )
        self._database.run("DELETE FROM versions WHERE skill = %s AND name = ANY(%s)", which)
        self._database.run(
            "DELETE FROM contents WHERE sha256 = ANY(%b::bytea[])"
            " AND NOT EXISTS (SELECT FROM version_files WHERE content = sha256)",
            [[sha256 for (sha256,) in own]],
        )

    def where(self, version: Version | None = None) -> str:
        return self._entity.where(f"versions/{version.version}" if version else "versions")


_LISTED = ("version", "hash", "files")


def files_of(rows: Iterable[Sequence[Any]]) -> Files:
    """Read rows of version_files. A path that leads out of the folder is passed over."""
    named = ((os.fsdecode(path), rest) for path, *rest in rows if path is not None)
    return {
        name: File(kind, os.fsdecode(content), mode & 0o777)
        for name, (kind, content, mode) in named
        if is_inside(name)
    }


def checked(name: str, file: File, data: bytes | None, where: str) -> bytes:
    if file.kind == "link":
        return os.fsencode(file.content)
    if data is None or hashlib.sha256(data).hexdigest() != file.content:
        raise StorageError(f"{where} has lost its copy of {name}. Choose another version.")
    return data
