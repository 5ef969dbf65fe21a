"""Caches in SQLite. A damaged one is rebuilt, and a read-only one is kept in memory."""

from __future__ import annotations

import logging
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sea.errors import StorageError
from sea.store.store import Vectors
from sea.text.files import LOCK_TIMEOUT_S, locked

log = logging.getLogger(__name__)

Parameters = Sequence[Any] | Mapping[str, Any]
Migration = Sequence[str]  # its statements; its number is its place in the list, from 1

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = "SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%'"
_VECTORS = (
    (
        "CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, used INTEGER NOT NULL, vector BLOB)",
        "CREATE INDEX vectors_by_use ON vectors (used)",
    ),
)
_KEPT_MONTHS = 6  # after its last use


class _WrongTablesError(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


class Database:
    """Safe to share between threads. With no *path*, it lives in memory."""

    def __init__(self, path: Path | None, migrations: Sequence[Migration]) -> None:
        self._path = path
        self._migrations = migrations
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def read(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        with self._lock:
            for _ in range(2):
                try:
                    return self._connect().execute(sql, parameters).fetchall()
                except sqlite3.DatabaseError as error:
                    if not _is_damage(error):
                        raise self._failure("read", error) from error
                    self._start_again()
            raise StorageError(f"{self._path} is damaged as soon as it is made. Check the disk.")

    def write(self, sql: str, rows: Iterable[Parameters] = ((),)) -> None:
        with self.transaction() as connection:
            connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Apply all of the block or none of it. Keep it short: other processes wait."""
        with self._lock:
            try:
                with self._connect() as connection:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
            except sqlite3.DatabaseError as error:
                if _is_damage(error):
                    self._start_again()
                raise self._failure("write", error) from error

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            on_disk = self._path and self._open_file(self._path)
            self._connection = on_disk or self._open_in_memory()
        return self._connection

    def _open_file(self, path: Path) -> sqlite3.Connection | None:
        # Switching to WAL ignores the busy timeout, so openers take turns.
        with suppress(StorageError), locked(path.with_suffix(".lock")):
            try:
                return self._prepare(path)
            except sqlite3.DatabaseError as error:
                if _is_damage(error):
                    _put_away(path)
                    with suppress(sqlite3.DatabaseError):
                        return self._prepare(path)
        return None

    def _prepare(self, path: Path) -> sqlite3.Connection | None:
        connection = _connection(path)
        try:
            if _version(connection) > len(self._migrations):
                connection.close()  # a newer SEA made it, and may still be using it
                return None
            self._check_tables(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            return self._migrate(connection)
        except sqlite3.DatabaseError:
            connection.close()
            raise

    def _open_in_memory(self) -> sqlite3.Connection:
        """Start from what the file holds, if it can be read."""
        if self._path:
            connection = _connection(":memory:")
            address = f"{self._path.absolute().as_uri()}?immutable=1"
            with (
                suppress(sqlite3.DatabaseError),
                closing(sqlite3.connect(address, uri=True)) as file,
            ):
                if 0 < _version(file) <= len(self._migrations):
                    self._check_tables(file)
                    file.backup(connection)
                    if connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                        return self._migrate(connection)
            connection.close()
        return self._migrate(_connection(":memory:"))

    def _check_tables(self, connection: sqlite3.Connection) -> None:
        """Treat a wrong table definition as damage, or every query would fail."""
        with closing(_connection(":memory:")) as model:
            self._migrate(model, up_to=_version(connection))
            expected = set(model.execute(_SCHEMA))
        try:
            found = set(connection.execute(_SCHEMA))
        except UnicodeDecodeError as error:  # SQLite's complaint quotes the damaged bytes
            raise _WrongTablesError from error
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # and not a lock, or the disk
                raise _WrongTablesError from error
            raise
        if found != expected:
            raise _WrongTablesError

    def _migrate(
        self, connection: sqlite3.Connection, *, up_to: int | None = None
    ) -> sqlite3.Connection:
        applied = _version(connection)
        for number, statements in enumerate(self._migrations[applied:up_to], start=applied + 1):
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for statement in statements:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {number}")
        return connection

    def _start_again(self) -> None:
        self.close()
        if self._path:
            _put_away(self._path)

    def _failure(self, action: str, error: sqlite3.Error) -> StorageError:
        return StorageError(
            f"Cannot {action} {self._path or 'the index'}: {error}. "
            "Check the free space and try again. The file is a cache, and safe to delete."
        )


def _connection(target: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        target, timeout=LOCK_TIMEOUT_S, isolation_level=None, check_same_thread=False
    )
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    garbled_text = str(error).startswith("Could not decode")  # Python's own, which has no code
    return garbled_text or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED


def _put_away(path: Path) -> None:
    """Keep only the latest damaged copy, so that they cannot fill the disk."""
    log.warning("%s was damaged. It is set aside, and will be rebuilt.", path)
    with suppress(OSError):
        path.replace(f"{path}.damaged")
        for ending in ("-wal", "-shm"):
            Path(f"{path}{ending}").unlink(missing_ok=True)


class VectorTable(Vectors):
    """Bytes under a hash of what they were made from, so a row never changes.

    With no *path*, it lives in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _VECTORS)
        self._expired_in = 0  # the month
        self._warned = False

    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        return {key: data for key, data in self._select("vector", keys) if isinstance(data, bytes)}

    def present(self, keys: Collection[bytes]) -> set[bytes]:
        return {key for key, _ in self._select("NULL", keys)}

    def keys(self) -> Iterator[bytes]:
        return (key for (key,) in self._database.read("SELECT key FROM vectors"))

    def put(self, vectors: Mapping[bytes, bytes]) -> bool:
        month = _this_month()
        if self._expired_in != month:
            self._expired_in = month
            self._write("DELETE FROM vectors WHERE used < ?", [(month - _KEPT_MONTHS,)])
        rows = [(key, month, vector) for key, vector in vectors.items()]
        return not rows or self._write("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    def _select(self, column: str, keys: Collection[bytes]) -> list[tuple[bytes, object]]:
        month, marks = _this_month(), ",".join("?" * len(keys))
        sql = f"SELECT key, used, {column} FROM vectors WHERE key IN ({marks})"
        rows = self._database.read(sql, tuple(keys))
        if aged := [(month, key) for key, used, _ in rows if used != month]:
            self._write("UPDATE vectors SET used = ? WHERE key = ?", aged)
        return [(key, value) for key, _, value in rows]

    def _write(self, sql: str, rows: Sequence[Sequence[object]]) -> bool:
        try:
            self._database.write(sql, rows)
        except StorageError as error:  # the caller has its vectors; only the next start is slower
            if not self._warned:
                log.warning("%s", error)
            self._warned = True
            return False
        return True


def _this_month() -> int:
    return int(time.time() // (30 * 24 * 3600))
