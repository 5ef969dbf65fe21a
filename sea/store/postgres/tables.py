"""Notes, tenants, conversations, decisions and vectors, in PostgreSQL."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

from sea.errors import ConflictError, StorageError
from sea.store.cache import VectorTable
from sea.store.decisions import KEPT_DECISIONS, DecisionLog, LoggedDecision
from sea.store.postgres.database import NO_FLUSH, QUICK_S, Database, record_id
from sea.store.postgres.mirror import Mirror, TenantRow
from sea.store.store import (
    INDEX,
    KEPT_NOTE_DAYS,
    KEPT_NOTE_VERSIONS,
    ConversationStates,
    EarlierNote,
    Notes,
    StoredNote,
    StoredNotes,
    Tenants,
    Vectors,
)
from sea.store.stored import hash_text, warn_once
from sea.text.records import to_json

_PRUNE_EVERY = 100  # decisions
_SAVE_AFTER_S, _ROWS_A_SAVE = 10.0, 200
_LONGEST_NAME = 200  # characters; an index holds only short values
_MODIFIED = "extract(epoch FROM modified)::float"


class NoteRows(Notes):
    def __init__(self, mirror: Mirror, tenant: str = "") -> None:
        self._mirror, self._database, self._tenant = mirror, mirror.database, tenant
        self._listing: tuple[object, StoredNotes] = None, StoredNotes()

    def where(self) -> str:
        """A note's name reaches agents, so it holds no address of the database."""
        return f"database:tenants/{self._tenant}/notes" if self._tenant else "database:notes"

    def scan(self, *, quick: bool = False) -> StoredNotes:
        if self._database.current:
            return self._read_all()
        view = self._mirror.view if quick else self._mirror.latest()
        changes = view.tenants.get(self._tenant, TenantRow()).notes
        seen, listing = self._listing
        if seen != (view.id, changes):
            with suppress(StorageError):  # routing goes on with the notes that it has
                listing = self._read_all() if changes else StoredNotes()
                self._listing = (view.id, changes), listing
        return listing

    def modified(self, address: str) -> float | None:
        if not self._database.current and address.lower() != INDEX:  # a message may be waiting
            return next(
                (each.modified for each in self.scan().notes if each.address == address), None
            )
        sql = f"SELECT {_MODIFIED} FROM notes WHERE tenant = %s AND address = %s"
        modified: float | None = self._database.value(sql, [self._tenant, address])
        return modified

    def read(self, address: str) -> bytes | None:
        sql = "SELECT data FROM notes WHERE tenant = %s AND address = %s"
        data: bytes | None = self._database.value(sql, [self._tenant, address])
        return data

    @contextmanager
    def editing(self) -> Iterator[None]:
        with self._database.transaction() as transaction:
            self._database.run(
                "INSERT INTO tenants (name, notes) VALUES (%s, 1)"
                " ON CONFLICT (name) DO UPDATE SET notes = tenants.notes + 1",
                [self._tenant],
            )
            transaction.tenants.add(self._tenant)
            yield

    def write(
        self, address: str, data: bytes, *, expected: bytes, modified: float | None = None
    ) -> None:
        if (self.read(address) or b"") != expected:
            raise ConflictError(f"{address} changed meanwhile, so it was left alone. Try again.")
        self._database.run(
            """INSERT INTO notes VALUES (%s, %s, %s, coalesce(to_timestamp(%s), clock_timestamp()))
            ON CONFLICT (tenant, address)
            DO UPDATE SET data = excluded.data, modified = excluded.modified""",
            [self._tenant, address, data, modified],
        )

    def delete(self, address: str) -> None:
        sql = "DELETE FROM notes WHERE tenant = %s AND address = %s"
        self._database.run(sql, [self._tenant, address])

    def keep(self, address: str, data: bytes, index_entry: bytes | None = None) -> str:
        self._database.run(
            "INSERT INTO note_versions (tenant, address, data, index_entry)"
            " VALUES (%s, %s, %s, %s)",
            [self._tenant, address, data, index_entry],
        )
        self._database.run(
            f"""DELETE FROM note_versions WHERE added < current_date - {KEPT_NOTE_DAYS}
            AND number IN (SELECT number FROM note_versions WHERE tenant = %s AND address = %s
                ORDER BY number DESC OFFSET {KEPT_NOTE_VERSIONS})""",
            [self._tenant, address],
        )
        return self._database.name

    def earlier(self, is_wanted: Callable[[str], bool]) -> Iterator[EarlierNote]:
        sql = "SELECT number, address FROM note_versions WHERE tenant = %s ORDER BY number DESC"
        for number, address in self._database.run(sql, [self._tenant]):
            if is_wanted(address):
                sql = "SELECT address, data, index_entry FROM note_versions WHERE number = %s"
                yield from map(EarlierNote._make, self._database.run(sql, [number]))

    def _read_all(self) -> StoredNotes:
        rows = self._database.run(
            f"SELECT address, data, {_MODIFIED} FROM notes"
            ' WHERE tenant = %s AND lower(address) <> %s ORDER BY address COLLATE "C"',
            [self._tenant, INDEX],
        )
        listing, last = StoredNotes(tuple(map(StoredNote._make, rows))), self._listing[1]
        return last if listing == last else listing


class TenantRows(Tenants):
    def __init__(self, mirror: Mirror) -> None:
        self._mirror, self._database = mirror, mirror.database
        self._notes = cache(partial(NoteRows, mirror))

    def names(self) -> list[str]:
        rows = self._mirror.latest().tenants
        return sorted(name for name, row in rows.items() if row.document is not None)

    def read(self, name: str) -> bytes | None:
        return self._mirror.view.tenants.get(name, TenantRow()).document

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self._database.transaction() as transaction:
            before = self._database.value(
                "INSERT INTO tenants (name) VALUES (%s)"
                " ON CONFLICT (name) DO UPDATE SET notes = tenants.notes RETURNING document",
                [name],
            )
            if (after := change(before)) != before:
                self._database.run(
                    "UPDATE tenants SET document = %s WHERE name = %s", [after, name]
                )
                transaction.tenants.add(name)

    def notes(self, name: str) -> Notes:
        return self._notes(name)


class ConversationRows(ConversationStates):
    """A crash of the database can lose the last moment's, which costs one repeated skill."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self, conversation: str, agent: str) -> str | None:
        sql = "SELECT state FROM conversations WHERE id = %s AND agent = %s"
        state: str | None = self._run(sql, conversation, _short(agent))
        return state

    def save(self, conversation: str, agent: str, state: str) -> None:
        self._insert(
            conversation, agent, state, "UPDATE SET state = excluded.state, used = DEFAULT"
        )

    def replace(self, conversation: str, agent: str, state: str, *, expected: str | None) -> bool:
        if expected is None:
            return self._insert(conversation, agent, state, "NOTHING")
        sql = f"""UPDATE conversations SET state = %s, used = DEFAULT
            WHERE id = %s AND agent = %s AND state = %s RETURNING {NO_FLUSH}"""
        return bool(self._run(sql, state, conversation, _short(agent), expected))

    def forget(self, conversation: str) -> None:
        self._run("DELETE FROM conversations WHERE id = %s", conversation)

    def all(self) -> Iterator[tuple[str, str, str]]:
        yield from self._database.run("SELECT id, agent, state FROM conversations ORDER BY used")

    def _insert(self, conversation: str, agent: str, state: str, otherwise: str) -> bool:
        sql = f"""INSERT INTO conversations VALUES (%s, %s, %s)
            ON CONFLICT (id, agent) DO {otherwise} RETURNING {NO_FLUSH}"""
        return bool(self._run(sql, conversation, _short(agent), state))

    def _run(self, sql: str, *parameters: str) -> str | None:
        value: str | None = self._database.value(sql, parameters, patience_s=QUICK_S)
        return value


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else hash_text(name)


class DecisionRows(DecisionLog):
    """It also calls *prune*, so that pruning keeps pace with the messages of the whole fleet."""

    _TABLE = "decisions"

    def __init__(self, database: Database, prune: Callable[[], None]) -> None:
        self._database, self._prune = database, prune

    def add(self, decision: LoggedDecision) -> LoggedDecision:
        """It waits for the disk, and so for the turn's earlier writes, which did not."""
        entry = to_json(decision)
        number = self._database.value(
            "INSERT INTO decisions VALUES (DEFAULT, %s, %s, %s, %s)"
            " ON CONFLICT (id) DO UPDATE SET entry = excluded.entry RETURNING number",
            [decision.host, decision.project or "", entry, record_id(decision.time, entry)],
        )
        if number % _PRUNE_EVERY == 0:
            self._database.run(
                f"""DELETE FROM decisions WHERE number IN (
                    SELECT number FROM decisions WHERE number <= %s
                    AND number NOT IN (SELECT max(number) FROM decisions GROUP BY host)
                    FOR UPDATE SKIP LOCKED
                ) RETURNING {NO_FLUSH}""",
                [number - KEPT_DECISIONS],
            )
            self._prune()
        return decision.but(number=number)

    def _rows(self, condition: str, values: tuple[object, ...]) -> list[tuple[int, str]]:
        sql = f"SELECT number, entry FROM decisions WHERE {condition}"
        return self._database.run(sql.replace("?", "%s"), values)


class VectorRows(Vectors):
    """During an outage it holds nothing, so that what is needed is computed again."""

    def __init__(self, database: Database, table: str) -> None:
        self._database, self._table = database, table

    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        return self.select("data", keys)

    def select(self, column: str, keys: Collection[bytes]) -> dict[bytes, bytes]:
        sql = f"""SELECT key, {column}, used < current_date - 30
            FROM {self._table} WHERE key = ANY(%b)"""
        rows = []
        with suppress(StorageError):
            rows = self._database.run(sql, [list(keys)]) if keys else []
            if aged := [key for key, _, is_aged in rows if is_aged]:
                self._database.run(
                    f"UPDATE {self._table} SET used = DEFAULT WHERE key IN"
                    f" (SELECT key FROM {self._table} WHERE key = ANY(%b)"
                    " FOR UPDATE SKIP LOCKED)",
                    [aged],
                )
        return {key: data for key, data, _ in rows}

    def put(self, vectors: Mapping[bytes, bytes]) -> bool:
        keys = sorted(vectors)  # two writers then lock rows in one order
        try:
            if keys:
                self._database.run(
                    f"""INSERT INTO {self._table} SELECT * FROM unnest(%b::bytea[], %b::bytea[])
                    ON CONFLICT (key) DO UPDATE SET data = excluded.data, used = DEFAULT
                    RETURNING {"" if self._database.current else f"{NO_FLUSH},"} true""",
                    [keys, [vectors[key] for key in keys]],
                )
        except StorageError as error:
            warn_once(str(error))
            return False
        return True

    def keys(self) -> Iterator[bytes]:
        return (key for (key,) in self._database.run(f"SELECT key FROM {self._table}"))

    def close(self) -> None:
        """The store closes the connections."""


class SharedCache(VectorTable):
    """A cache on this machine in front of the database's. It holds only what that has too."""

    def __init__(self, path: Path, shared: VectorRows) -> None:
        super().__init__(path)
        self._shared = shared
        # What was fetched is written to the disk later, so that a new server is ready sooner.
        self._unsaved: dict[bytes, bytes] = {}
        self._saving: threading.Timer | None = None
        self._lock = threading.Lock()

    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        found = {key: data for key in keys if (data := self._unsaved.get(key))}
        found |= super().get([key for key in keys if key not in found])
        if fetched := self._shared.get([key for key in keys if key not in found]):
            with self._lock:
                self._unsaved |= fetched
                if self._saving is None:
                    self._saving = threading.Timer(_SAVE_AFTER_S, self._save)
                    self._saving.daemon = True
                    self._saving.start()
        return found | fetched

    def present(self, keys: Collection[bytes]) -> set[bytes]:
        found = super().present(keys)
        return found.union(self._shared.select("NULL", [key for key in keys if key not in found]))

    def put(self, vectors: Mapping[bytes, bytes]) -> bool:
        with self._lock:
            for key in vectors:
                self._unsaved.pop(key, None)
        return self._shared.put(vectors) and super().put(vectors)

    def close(self) -> None:
        if saving := self._saving:
            saving.cancel()
        self._save()
        super().close()

    def _save(self) -> None:
        while True:
            with self._lock:
                some = dict(islice(self._unsaved.items(), _ROWS_A_SAVE))
                if not some:
                    self._saving = None
                    return
                super().put(some)
                for key in some:
                    self._unsaved.pop(key, None)
