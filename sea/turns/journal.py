"""The hook's recent decisions and failures. It holds no message's text, and does not grow."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from sea import hook
from sea.store.files.layout import Layout
from sea.store.home import Home
from sea.store.sqlite import Database

KEPT_ENTRIES = 5000
_TRIM_EVERY = 100
_MIGRATIONS = (
    (
        "CREATE TABLE entries (number INTEGER PRIMARY KEY AUTOINCREMENT,"
        " host TEXT NOT NULL, project TEXT NOT NULL, entry TEXT NOT NULL)",
        "CREATE INDEX entries_by_host ON entries (host, number)",
    ),
)


class SkillOutcome(BaseModel):
    """One candidate of a decision, and what became of it."""

    skill: str
    key: str
    score: float
    tier: str
    verdict: str | None = None  # `trace.Cause`
    activated: bool = False  # one that is given but not activated serves a task that goes on
    form: str | None = None  # `injection.Form`; None if nothing of it reached the agent
    cause: str | None = None  # `injection.Cause`
    tokens: int = 0
    judge: float | None = None


class Entry(BaseModel):
    number: int = 0  # rises with each entry
    time: datetime
    host: str
    agent: str
    project: str | None = None  # its key
    project_root: str | None = None
    conversation: str | None = None  # hashed
    message_hash: str
    mode: str
    relation: str  # `context.Relation`
    skills: list[SkillOutcome] = []  # the best first
    taken: bool = True  # False if the hook had given up by the time of the answer
    observing: bool = False
    tokens: int = 0  # injected, in all
    removed_tokens: int = 0  # what --slim takes out of the host's own listing
    elapsed_ms: float = 0

    @property
    def given(self) -> list[SkillOutcome]:
        return [each for each in self.skills if each.form]


@dataclass(frozen=True, slots=True)
class Failure:
    time: datetime
    cause: str


@dataclass(frozen=True, slots=True)
class HostActivity:
    host: str
    last_message: Entry | None
    last_failure: Failure | None

    @property
    def standing_failure(self) -> Failure | None:
        """The last failure, unless a message has been answered since."""
        failure, last = self.last_failure, self.last_message
        return None if failure and last and last.time > failure.time else failure


class Journal:
    """The daemon writes it, and any process may read it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._path = Layout.of(home).logs / "journal.sqlite"
        self._database = Database(self._path, _MIGRATIONS)

    def add(self, entry: Entry) -> Entry:
        row = (entry.host, entry.project or "", entry.model_dump_json(exclude_defaults=True))
        with self._database.transaction() as connection:
            number = connection.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?)", row).lastrowid
            assert number
            if number % _TRIM_EVERY == 0:
                connection.execute(
                    "DELETE FROM entries WHERE number <= ?"
                    " AND number NOT IN (SELECT max(number) FROM entries GROUP BY host)",
                    (number - KEPT_ENTRIES,),
                )
        return entry.model_copy(update={"number": number})

    def recent(self, limit: int = 20, *, after: int = 0, host: str | None = None) -> list[Entry]:
        """Return the newest entries first, and only those whose number is over *after*."""
        return self._select("number > ? AND host = coalesce(?, host)", (after, host), limit)

    def last_in(self, project_key: str | None) -> Entry | None:
        return next(iter(self._select("project = ?", (project_key or "",), 1)), None)

    def hosts(self) -> list[HostActivity]:
        """Return the last message and the last failure of each host that has had either."""
        latest = self._select("number IN (SELECT max(number) FROM entries GROUP BY host)", (), 100)
        messages = {entry.host: entry for entry in latest}
        failures = dict(_failures(find_run_folder(self._home)))
        return [
            HostActivity(host, messages.get(host), failures.get(host))
            for host in sorted(messages.keys() | failures.keys())
        ]

    def note_failure(self, host: str, cause: str) -> None:
        """Leave *cause* where the hook leaves its own, for a message that was still answered."""
        with suppress(OSError):
            path = find_run_folder(self._home) / f"failure-{host}"
            path.write_bytes(cause.encode(errors="replace"))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _select(self, condition: str, values: tuple[object, ...], limit: int) -> list[Entry]:
        if not self._path.exists():  # looking must not make it
            return []
        sql = f"SELECT number, entry FROM entries WHERE {condition} ORDER BY number DESC LIMIT ?"
        entries = []
        for number, text in self._database.read(sql, (*values, limit)):
            with suppress(ValidationError):
                entries.append(Entry.model_validate_json(text))
                entries[-1].number = number
        return entries


def find_run_folder(home: Home) -> Path:
    """Return where the hook and the daemon keep their files, without making anything."""
    if os.name != "nt" and not os.access(home.run, os.W_OK):
        with suppress(OSError):
            return Path(hook.spare_folder(str(home), make=False))
    return home.run


def _failures(folder: Path) -> Iterable[tuple[str, Failure]]:
    for path in folder.glob("failure-*"):
        with suppress(OSError):
            when = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            cause = path.read_text("utf-8", "replace")
            yield path.name.removeprefix("failure-"), Failure(when, cause)
