"""Connections, transactions, and the thread that listens for changes and notices an outage."""

from __future__ import annotations

import hashlib
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from sea.errors import ConfigError, ConflictError, SeaError, StorageError, UnreachableError
from sea.store.postgres.schema import migrate
from sea.text.encoding import encodable

log = logging.getLogger(__name__)

QUICK_S = 2.0  # for a statement that a message waits for
# Put it in a statement's RETURNING, and the commit does not wait for the disk.
NO_FLUSH = "set_config('synchronous_commit', 'off', true)"
_PATIENCE_S = 20.0
_MOST_CONNECTIONS = 8
_HEARTBEAT_S = 1.0
_RECONNECT_S = 0.1
_DEFAULTS = {"connect_timeout": 3, "application_name": "sea"}
_SESSION = """
    SET search_path = sea; SET lock_timeout = '15s'; SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s'
"""
_MARK = """
    WITH now AS (
        UPDATE clock SET serial = serial + 1, generation = generation + %s
        RETURNING serial, generation
    ), s AS (UPDATE skills SET changed = serial FROM now WHERE key = ANY(%s)
    ), t AS (UPDATE tenants SET changed = serial FROM now WHERE name = ANY(%s))
    SELECT generation, pg_notify('sea', '') FROM now
"""

Parameters = Sequence[Any] | Mapping[str, Any]


class DuplicateError(StorageError):
    """A row with that key is there already."""


def record_id(time: datetime, *contents: object) -> bytes:
    """The same for each attempt at one record. The time leads, so an index grows at its end."""
    digest = hashlib.sha256(ascii(contents).encode()).digest()
    return int(time.timestamp()).to_bytes(5) + digest[:11]


class _Connection(psycopg.Connection[Any]):
    """The server cannot enforce a time limit while it is frozen or cut off, so this does."""

    patience_s: float | None = _PATIENCE_S

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        if timeout is not None:  # as for notifications, where silence is no fault
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.patience_s)
        except psycopg.OperationalError as error:
            if error.sqlstate is None:  # no answer came, so its state is unknown
                self.pgconn.finish()
            raise


@dataclass(slots=True)
class Transaction:
    """Holds what other processes must read again once it has committed."""

    connection: _Connection
    skills: set[str] = field(default_factory=set)
    tenants: set[str] = field(default_factory=set)
    is_marked: bool = False  # something else has changed
    announces: bool = False  # libraries must be read again
    generation: int = 0  # after the commit


class _Thread(threading.local):
    transaction: Transaction | None = None
    is_listener: bool = False


class Database:
    """Connects at its first use. While the database is down, each call fails at once.

    *catch_up* is called after each marked transaction of any process, and once a second.
    """

    def __init__(self, url: str, catch_up: Callable[[], object]) -> None:
        self._options: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        host, port, name = (str(self._options.get(each, "")) for each in ("host", "port", "dbname"))
        host = host.replace("/", "%2F")  # a socket's folder
        self.name = f"postgresql://{host}{port and ':'}{port}/{name}"  # no password
        self._catch_up = catch_up
        self._pool: ConnectionPool[_Connection] | None = None
        self._outage: str | None = None
        self._closed = threading.Event()
        self._opening, self._locking = threading.Lock(), threading.Lock()
        self._opened_by = 0  # a process's id: a forked child has neither threads nor connections
        self._thread = _Thread()

    @property
    def is_open(self) -> bool:
        return self._opened_by == os.getpid()

    @property
    def current(self) -> Transaction | None:
        """This thread's transaction."""
        return self._thread.transaction

    def run(
        self, sql: str, parameters: Parameters = (), *, patience_s: float = _PATIENCE_S
    ) -> list[Any]:
        """Return the statement's rows. Outside a transaction it takes one round trip."""
        with self._connection(patience_s) as connection:
            cursor = connection.execute(sql, _storable(parameters), binary=True)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def value(self, sql: str, parameters: Parameters = (), **options: float) -> Any:
        """Return the first column of the first row, or None."""
        return next((row[0] for row in self.run(sql, parameters, **options)), None)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """A nested one is part of the outer."""
        if self.current:
            yield self.current
            return
        with self._connection(_PATIENCE_S) as connection, connection.transaction():
            made = self._thread.transaction = Transaction(connection)
            try:
                yield made
                made.is_marked |= bool(made.skills or made.tenants or made.announces)
                if made.is_marked:
                    marks = int(made.announces), list(made.skills), list(made.tenants)
                    made.generation = self.value(_MARK, marks)
            finally:
                self._thread.transaction = None
        if made.is_marked:
            with suppress(StorageError):  # the write is safe, and the listener catches up
                self._catch_up()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """It takes a connection of its own. Threads take turns first, or they could take all."""
        with self._locking, self._connection(_PATIENCE_S) as connection, connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"sea {name}"])
            yield

    def close(self) -> None:
        with self._opening:
            if self.is_open and self._pool:
                self._closed.set()
                self._pool.close(timeout=0)
            self._opened_by = 0

    @contextmanager
    def _connection(self, patience_s: float) -> Iterator[_Connection]:
        try:
            if self.current:
                yield self.current.connection
                return
            pool = self._open()
            connection = pool.getconn(patience_s)
            try:
                connection.patience_s = patience_s
                yield connection
            finally:
                pool.putconn(connection)
        except psycopg.Error as error:
            raise self._explained(error) from None  # psycopg's own may quote a message

    def _open(self) -> ConnectionPool[_Connection]:
        if not self.is_open:
            with self._opening:
                if self._thread.is_listener:  # any other caller opens a closed store again
                    raise UnreachableError("The store was closed.")
                if not self.is_open:
                    listener, self._closed = self._connect(), threading.Event()
                    self._pool, self._outage = self._new_pool(), None
                    self._opened_by, arguments = os.getpid(), (listener, self._closed)
                    threading.Thread(
                        None, self._listen, "sea-listen", arguments, daemon=True
                    ).start()
        if outage := self._outage:
            raise UnreachableError(outage)
        assert self._pool
        return self._pool

    def _connect(self) -> _Connection:
        connection = _Connection.connect(autocommit=True, **self._options)
        try:
            _configure(connection)
            connection.patience_s = None
            migrate(connection, self.name)
            connection.patience_s = QUICK_S + _HEARTBEAT_S
            connection.execute("LISTEN sea")
        except BaseException:
            connection.close()
            raise
        return connection

    def _new_pool(self) -> ConnectionPool[_Connection]:
        # It warns of each broken connection, and an outage is reported here, once.
        logging.getLogger("psycopg").setLevel(logging.ERROR)
        return ConnectionPool(
            kwargs={**self._options, "autocommit": True},
            connection_class=_Connection,
            configure=_configure,
            min_size=1,
            max_size=_MOST_CONNECTIONS,
            num_workers=1,
            open=True,
        )

    def _listen(self, connection: _Connection, closed: threading.Event) -> None:
        self._thread.is_listener = True
        while not closed.is_set():
            try:
                if connection.closed:
                    connection = self._connect()
                    self._resume(closed)
                elif not list(connection.notifies(timeout=_HEARTBEAT_S, stop_after=1)):
                    connection.execute("SELECT 1")
                with suppress(StorageError):  # if it lasts, this connection fails too
                    self._catch_up()
            except (psycopg.Error, SeaError) as error:
                connection.close()
                cause = str(self._explained(error) if isinstance(error, psycopg.Error) else error)
                if not closed.is_set():
                    if self._outage is None:
                        log.warning("%s Until then SEA routes on what it last read.", cause)
                    self._outage = cause
                closed.wait(_RECONNECT_S)
        connection.close()

    def _resume(self, closed: threading.Event) -> None:
        """The old pool's connections are broken, and it would wait long before it made more."""
        with self._opening:
            if self._pool and not closed.is_set():
                self._pool.close(timeout=0)
                self._pool, self._outage = self._new_pool(), None
                log.info("%s is back.", self.name)

    def _explained(self, error: psycopg.Error) -> StorageError:
        cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
        if isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
            # A tenant may be shown this one, so it does not say where the database is.
            return ConflictError("Another process holds a lock in the database. Try again.")
        if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08")[:2] in _OUTAGES:
            cause = cause.rpartition("FATAL:")[2].strip()
            return UnreachableError(
                f"Cannot reach the database {self.name}: {cause}. "
                "Check that it is running, and that the store's URL is right."
            )
        kind = DuplicateError if isinstance(error, psycopg.errors.UniqueViolation) else StorageError
        return kind(f"The database {self.name} refused: {cause}.")


_OUTAGES = ("08", "57")  # the classes of SQLSTATE for a lost connection and a shutdown


def _configure(connection: _Connection) -> None:
    connection.execute(_SESSION)


def _parse(url: str) -> dict[str, Any]:
    """No error quotes the URL. One that is read wrongly would show a password as another part."""
    with suppress(psycopg.Error, ValueError):
        parts = conninfo_to_dict(url)
        named = f"{parts.get('host', '')}{parts.get('dbname', '')}"
        if "@" not in named and re.fullmatch(r"[\d,]*", str(parts.get("port", ""))):
            return parts
    raise ConfigError(
        "The store's URL cannot be read. Write it like postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with %40 for an @ and %2F for a / in the password."
    )


def _storable(parameters: Parameters) -> Parameters:
    """PostgreSQL's text holds neither a null character nor a lone surrogate."""
    if isinstance(parameters, Mapping):
        return dict(zip(parameters, _storable(list(parameters.values())), strict=True))
    return [
        encodable(each).replace("\0", "\ufffd") if isinstance(each, str) else each
        for each in parameters
    ]
