"""What routing needs of the database, in memory. It follows the clock's serial as a cursor."""

from __future__ import annotations

import platform
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from sea.errors import StorageError
from sea.store.home import Home
from sea.store.lessons import RECENT_FILE
from sea.store.metadata import OVERRIDE_FILES, SIGNALS_FILE
from sea.store.overrides import Overrides
from sea.store.postgres.database import QUICK_S, Database
from sea.store.published import Copy, Published
from sea.store.versions import VERSIONS_FILE

_NEWS_LENGTH = 1000
_SKILLS = """
    SELECT key, origin, id, file, published, current.hash, current.files,
        ARRAY(SELECT hash FROM versions WHERE skill = key),
        (SELECT json_agg(ARRAY[path, hash, files, stamp, version]) FROM copies
            WHERE skill = key AND machine = %(machine)s),
        CASE WHEN overrides THEN state END,
        md5(history::text),
        (SELECT json_agg(ARRAY[
                name, revision, CASE WHEN name = ANY(%(overrides)s) THEN encode(data, 'hex') END
            ]) FROM documents WHERE skill = key AND name <> %(recent)s)
    FROM skills LEFT JOIN versions current ON (current.skill, current.name) = (key, published)
    WHERE changed > %(serial)s
"""


@dataclass(slots=True)
class SkillRow:
    published: Published
    state: dict[str, Any] | None  # None if it overrides nothing
    revisions: dict[str, str]  # by document
    documents: dict[str, bytes]  # those that hold overrides
    overrides: dict[str, Overrides] = field(default_factory=dict)  # a cache, by the text's hash


class TenantRow(NamedTuple):
    document: bytes | None = None
    notes: int = 0


class View(NamedTuple):
    """The database at one moment. Nothing in it is changed afterwards."""

    id: str = ""
    serial: int = -1
    generation: int = -1
    message_key: bytes | None = None
    skills: Mapping[str, SkillRow] = {}
    tenants: Mapping[str, TenantRow] = {}
    lessons: int = 0  # how many changes of lessons this process has seen
    news: tuple[str, ...] = ()  # the skills' keys, for the last of those


class Mirror:
    def __init__(self, url: str, home: Home) -> None:
        self.database = Database(url, self.catch_up)
        self.machine = f"{platform.node()}:{home}"
        self._view = View()
        self._lock = threading.Lock()

    @property
    def view(self) -> View:
        """As the listener last saw it. It costs no query, once the database is open."""
        return self._view if self._view.id and self.database.is_open else self.latest()

    def latest(self) -> View:
        """Ask the database. During an outage, return the last view if there is one."""
        if not self._view.id:
            return self.catch_up()
        with suppress(StorageError):
            self.catch_up()
        return self._view

    def catch_up(self) -> View:
        if self.database.current and self._view.id:  # it would read what is not committed
            return self._view
        # The clock first: a row that changes after that is read again next time.
        sql = "SELECT id::text, serial, generation, message_key FROM clock"
        (clock,) = self.database.run(sql, patience_s=QUICK_S)
        if clock != self._view[:4]:
            with self._lock:
                (clock,) = self.database.run(sql, patience_s=QUICK_S)
                if clock != self._view[:4]:
                    self._view = self._after(self._view, View(*clock))
        return self._view

    def _after(self, last: View, now: View) -> View:
        if last.id != now.id or last.serial > now.serial:  # as after a restore from a backup
            last = View(lessons=last.lessons + 1)
        parameters = {
            "machine": self.machine,
            "overrides": list(OVERRIDE_FILES),
            "recent": RECENT_FILE,
            "serial": last.serial,
        }
        skills = {row[0]: _skill_row(*row) for row in self.database.run(_SKILLS, parameters)}
        sql = "SELECT name, document, notes FROM tenants WHERE changed > %s"
        tenants = {name: TenantRow(*row) for name, *row in self.database.run(sql, [last.serial])}
        news = [key for key in skills if _lessons(skills[key]) != _lessons(last.skills.get(key))]
        return now._replace(
            skills={**last.skills, **skills} if skills else last.skills,
            tenants={**last.tenants, **tenants} if tenants else last.tenants,
            lessons=last.lessons + len(news),
            news=(*last.news, *news)[-_NEWS_LENGTH:],
        )


def _lessons(row: SkillRow | None) -> str | None:
    return row.revisions.get(SIGNALS_FILE) if row else None


def _skill_row(*columns: Any) -> SkillRow:
    key, origin, skill_id, file, version, text, files, texts, copies, state, history, rest = columns
    copies = {unquoted(path): Copy(*copy) for path, *copy in copies or ()}
    published = Published(
        key, origin, skill_id, unquoted(file), version, text, files, texts, copies
    )
    revisions = {name: revision for name, revision, _ in rest or ()} | {VERSIONS_FILE: history}
    documents = {name: bytes.fromhex(data) for name, _, data in rest or () if data}
    return SkillRow(published, state, revisions, documents)


def unquoted(path: str) -> str:
    return unquote(path, errors="surrogateescape")
