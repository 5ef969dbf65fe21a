"""What the file store keeps in SQLite."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sea.store.cache import Database
from sea.store.decisions import KEPT_DECISIONS, DecisionLog, LoggedDecision
from sea.store.store import ConversationStates
from sea.text.records import to_json

_TRIM_EVERY = 100
_DECISIONS = (
    (
        "CREATE TABLE entries (number INTEGER PRIMARY KEY AUTOINCREMENT,"
        " host TEXT NOT NULL, project TEXT NOT NULL, entry TEXT NOT NULL)",
        "CREATE INDEX entries_by_host ON entries (host, number)",
    ),
)
KEPT_CONVERSATIONS = 5000
_KEPT_DAYS = 30
_CONVERSATIONS = (
    (
        "CREATE TABLE conversations (id TEXT NOT NULL, agent TEXT NOT NULL, used REAL NOT NULL,"
        " ledger TEXT NOT NULL, PRIMARY KEY (id, agent))",
        "CREATE INDEX conversations_by_use ON conversations (used)",
    ),
)
_LOAD = "SELECT ledger FROM conversations WHERE id = ? AND agent = ?"


class DecisionTable(DecisionLog):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = Database(path, _DECISIONS)

    def add(self, decision: LoggedDecision) -> LoggedDecision:
        row = (
            decision.host,
            decision.project or "",
            to_json(decision),
        )
        with self._database.transaction() as connection:
            number = connection.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?)", row).lastrowid
            assert number
            if number % _TRIM_EVERY == 0:
                connection.execute(
                    "DELETE FROM entries WHERE number <= ?"
                    " AND number NOT IN (SELECT max(number) FROM entries GROUP BY host)",
                    (number - KEPT_DECISIONS,),
                )
        return decision.but(number=number)

    def close(self) -> None:
        self._database.close()

    def _rows(self, condition: str, values: tuple[object, ...]) -> list[tuple[int, str]]:
        if not self._path.exists():  # looking must not make it
            return []
        # Opened for each read, so that a dashboard follows a file that was deleted and made anew.
        with closing(Database(self._path, _DECISIONS)) as database:
            return database.read(f"SELECT number, entry FROM entries WHERE {condition}", values)


class ConversationTable(ConversationStates):
    def __init__(self, path: Path) -> None:
        self._database = Database(path, _CONVERSATIONS)
        self._saves = 0

    def load(self, conversation: str, agent: str) -> str | None:
        return next((text for (text,) in self._database.read(_LOAD, (conversation, agent))), None)

    def save(self, conversation: str, agent: str, state: str) -> None:
        with self._database.transaction() as connection:
            self._write(connection, conversation, agent, state)

    def replace(self, conversation: str, agent: str, state: str, *, expected: str | None) -> bool:
        with self._database.transaction() as connection:
            (held,) = connection.execute(_LOAD, (conversation, agent)).fetchone() or (None,)
            if held != expected:
                return False
            self._write(connection, conversation, agent, state)
        return True

    def all(self) -> Iterator[tuple[str, str, str]]:
        yield from self._database.read("SELECT id, agent, ledger FROM conversations ORDER BY used")

    def forget(self, conversation: str) -> None:
        self._database.write("DELETE FROM conversations WHERE id = ?", [(conversation,)])

    def close(self) -> None:
        self._database.close()

    def _write(self, connection: sqlite3.Connection, name: str, agent: str, state: str) -> None:
        row = name, agent, time.time(), state
        connection.execute("INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?)", row)
        if self._saves % _TRIM_EVERY == 0:
            connection.execute(
                "DELETE FROM conversations WHERE used < ? OR used <"
                " (SELECT used FROM conversations ORDER BY used DESC LIMIT 1 OFFSET ?)",
                (time.time() - _KEPT_DAYS * 24 * 3600, KEPT_CONVERSATIONS),
            )
        self._saves += 1
