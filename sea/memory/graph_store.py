"""graph.sqlite, a cache shared by a home's libraries and agents, and keeping it up to date.

An edge from text is stored as the name that was written, and resolved when it is read: what a name
means depends on the library, and a new skill then gains edges without other skills being reread.
Only edited skills are reread, so a change in what counts as a name needs a migration that empties
`entities`.
"""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sea.config import ProceduralSettings
from sea.errors import ConfigError, ConflictError, StorageError
from sea.index.progress import Progress, no_progress
from sea.memory.graph import Graph, TextEdges, note_key, read_text_edges
from sea.memory.note import Note
from sea.memory.references import Metadata, Reference, describe, references_of, references_of_note
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.cache import Database, Migration
from sea.store.entity import Entity
from sea.store.home import Home
from sea.store.metadata import metadata_revision
from sea.store.state import Event
from sea.store.store import Store
from sea.store.stored import warn_once
from sea.text.encoding import decode, encodable
from sea.text.frontmatter import split_front_matter
from sea.text.records import to_json

# A change is a new migration at the end, never an edit to an old one.
_ENTITIES: Migration = (
    """CREATE TABLE entities (
        id INTEGER PRIMARY KEY,
        type TEXT NOT NULL,  -- 'skill' or 'note'
        key TEXT NOT NULL,  -- a skill's origin and id, or a note's path
        name TEXT NOT NULL,
        sha256 TEXT NOT NULL,
        UNIQUE (type, key)
    )""",
    """CREATE TABLE skills (
        entity INTEGER PRIMARY KEY REFERENCES entities ON DELETE CASCADE,
        origin TEXT NOT NULL,
        path TEXT NOT NULL,  -- JSON, since a path can hold what UTF-8 cannot
        metadata TEXT NOT NULL,  -- JSON
        installed_at REAL,
        stamp TEXT NOT NULL  -- of the files that the metadata came from
    )""",
    """CREATE TABLE edges (
        entity INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
        kind TEXT NOT NULL,  -- 'requires', 'names', 'tool' or 'file'
        target TEXT NOT NULL,
        PRIMARY KEY (entity, kind, target)
    ) WITHOUT ROWID""",
    "CREATE INDEX edges_by_target ON edges (target, kind)",
)

_USAGE: Migration = (
    """CREATE TABLE uses (
        entity INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
        agent_id TEXT NOT NULL DEFAULT 'default',
        conversation TEXT NOT NULL,  -- hashed; empty for the uses outside any
        count INTEGER NOT NULL,
        first_at REAL NOT NULL,
        last_at REAL NOT NULL,
        PRIMARY KEY (entity, agent_id, conversation)
    ) WITHOUT ROWID""",
    "CREATE INDEX uses_by_conversation ON uses (agent_id, conversation)",
    """CREATE TABLE bookmarks (  -- how far each skill's log has been read
        entity INTEGER PRIMARY KEY REFERENCES entities ON DELETE CASCADE,
        stamp TEXT NOT NULL,
        opening TEXT NOT NULL,
        part INTEGER NOT NULL,
        offset INTEGER NOT NULL
    )""",
)

_CURSORS: Migration = (
    "DROP TABLE bookmarks",  # a skill with no bookmark has its uses counted again
    """CREATE TABLE bookmarks (
        entity INTEGER PRIMARY KEY REFERENCES entities ON DELETE CASCADE,
        cursor TEXT NOT NULL  -- from `Entity.events_after`
    )""",
)

MIGRATIONS = (_ENTITIES, _USAGE, _CURSORS)


class GraphStore:
    """Safe to share between threads, and between processes."""

    def __init__(self, home: Home, entities: Store, settings: ProceduralSettings) -> None:
        self._home = home
        self._entities = entities
        self._settings = settings
        self._path = home.cache / "graph.sqlite"
        self._database = Database(self._path, MIGRATIONS)
        self._on_disk = False
        self._reconciling = threading.Lock()
        self._resolved: WeakKeyDictionary[Library, tuple[object, TextEdges]] = WeakKeyDictionary()

    def reconcile(
        self, library: Library, notes: Sequence[Note], progress: Progress = no_progress
    ) -> int:
        """Bring the graph up to date, unless it is switched off. Return the number of writes."""
        if not self._settings.enabled:
            return 0
        with self._reconciling:
            if self._on_disk and not self._path.exists():  # deleted under a running daemon
                self.close()
            database, known = self._database, _known_skills(self._database)
            count = _apply(database, _removals(known, library))
            count += _apply(database, _skill_writes(known, library, self._entities, progress))
            count += _apply(database, _note_writes(database, notes))
            self._on_disk = self._path.exists()
        return count

    def view(self, library: Library, notes: Sequence[Note], agent: str) -> Graph:
        """Return the part of the graph that is *library*'s and *agent*'s, as last reconciled."""
        if not self._settings.enabled:
            raise ConfigError(
                f"The skill graph is switched off. In {self._home.config}, "
                "under [procedural], set enabled = true."
            )
        return Graph(
            self._database, library, self._text_edges(library, notes), agent, self._settings
        )

    def close(self) -> None:
        self._database.close()
        self._resolved.clear()

    def _text_edges(self, library: Library, notes: Sequence[Note]) -> TextEdges:
        writes = self._database.read(
            "SELECT data_version, total_changes() FROM pragma_data_version"
        )
        last = self._resolved.get(library)
        if last is None or last[0] != (writes, notes):
            edges = read_text_edges(self._database, library, notes)
            last = self._resolved[library] = (writes, notes), edges
        return last[1]


# Writes are prepared before the transaction opens, so that it never waits for a file.
Write = Callable[[sqlite3.Connection], object]

_WRITES_A_TRANSACTION = 500


class _StoredSkill(NamedTuple):
    sha256: str = ""
    origin: str = ""
    path: str = ""
    stamp: str = ""
    cursor: str = ""


def _apply(database: Database, writes: Iterator[Write]) -> int:
    count = 0
    while batch := list(islice(writes, _WRITES_A_TRANSACTION)):
        with database.transaction() as connection:
            for write in batch:
                write(connection)
        count += len(batch)
    return count


def _known_skills(database: Database) -> dict[str, _StoredSkill]:
    rows = database.read(
        """SELECT key, sha256, origin, path, stamp, coalesce(cursor, '')
        FROM entities JOIN skills ON skills.entity = id LEFT JOIN bookmarks ON bookmarks.entity = id
        """
    )
    return {key: _StoredSkill(*known) for key, *known in rows}


def _removals(known: dict[str, _StoredSkill], library: Library) -> Iterator[Write]:
    absent = {key: row for key, row in known.items() if library.get(key) is None}
    taken = {(each.origin.key, str(each.path)) for each in library.skills} if absent else set()
    for key, row in absent.items():
        path = json.loads(row.path)
        renamed = (row.origin, path) in taken
        # Check the path first: most of these are other projects' skills, which still exist.
        if renamed or (not os.path.lexists(path) and library.is_gone(Path(path))):
            yield partial(_delete, "skill", key)


def _skill_writes(
    known: dict[str, _StoredSkill], library: Library, store: Store, progress: Progress
) -> Iterator[Write]:
    skills = library.skills
    for done, (skill, entity) in enumerate(zip(skills, store.of_each(skills), strict=True), 1):
        try:
            with suppress(ConflictError):  # edited since the scan, so the next scan handles it
                yield from _writes_for(skill, entity, known.get(skill.key, _StoredSkill()))
        except StorageError as error:
            warn_once(f"{error} Until then the graph is behind on {skill.id}.")
        progress("Linking skills", done, len(skills))


def _writes_for(skill: Skill, entity: Entity, known: _StoredSkill) -> Iterator[Write]:
    stamp, edited = metadata_revision(entity), skill.sha256 != known.sha256
    if edited or stamp != known.stamp or json.dumps(str(skill.path)) != known.path:
        references = references_of(skill, _body(skill)) if edited else None
        yield partial(_put_skill, skill, describe(skill, entity), stamp, references)
    if (new := read_new_uses(entity, known.cursor)).cursor != known.cursor:
        yield partial(_add_uses, skill.key, known.cursor, new)


def _body(skill: Skill) -> str:
    return split_front_matter(decode(skill.read_bytes(exact=True)).text).body


def _note_writes(database: Database, notes: Sequence[Note]) -> Iterator[Write]:
    known = dict(database.read("SELECT key, sha256 FROM entities WHERE type = 'note'"))
    for note in notes:
        key = note_key(note)
        if known.pop(key, None) != note.sha256:
            yield partial(_put, "note", key, note.slug, note.sha256, references_of_note(note))
    for key in known:
        if _is_deleted(Path(json.loads(key))):
            yield partial(_delete, "note", key)


def _is_deleted(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _delete(kind: str, key: str, connection: sqlite3.Connection) -> None:
    """Delete an entity and, by cascade, its metadata, edges and uses."""
    connection.execute("DELETE FROM entities WHERE type = ? AND key = ?", (kind, key))


def _put(
    kind: str,
    key: str,
    name: str,
    sha256: str,
    references: Iterable[Reference],
    connection: sqlite3.Connection,
) -> None:
    (entity,) = connection.execute(
        """INSERT INTO entities (type, key, name, sha256) VALUES (?, ?, ?, ?)
        ON CONFLICT (type, key) DO UPDATE SET sha256 = excluded.sha256 RETURNING id""",
        (kind, key, encodable(name), sha256),
    ).fetchone()
    connection.execute("DELETE FROM edges WHERE entity = ?", (entity,))
    rows = [(entity, *reference) for reference in references]
    connection.executemany("INSERT INTO edges VALUES (?, ?, ?)", rows)


def _put_skill(
    skill: Skill,
    metadata: Metadata,
    stamp: str,
    references: Iterable[Reference] | None,
    connection: sqlite3.Connection,
) -> None:
    if references is not None:
        _put("skill", skill.key, skill.id, skill.sha256, references, connection)
    installed_at = metadata.installed_at and metadata.installed_at.timestamp()
    row = skill.origin.key, json.dumps(str(skill.path)), to_json(metadata), installed_at
    connection.execute(
        """INSERT OR REPLACE INTO skills
        SELECT id, ?, ?, ?, ?, ? FROM entities WHERE type = 'skill' AND key = ?""",
        (*row, stamp, skill.key),
    )


def _add_uses(key: str, read_from: str, new: NewUses, connection: sqlite3.Connection) -> None:
    row = connection.execute(
        """SELECT id, coalesce(cursor, '') FROM entities LEFT JOIN bookmarks ON entity = id
        WHERE type = 'skill' AND key = ?""",
        (key,),
    ).fetchone()
    if row is None or row[1] != read_from:
        return  # another process has already counted these
    entity = row[0]
    if new.restarted:
        connection.execute("DELETE FROM uses WHERE entity = ?", (entity,))
    connection.executemany(
        """INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (entity, agent_id, conversation) DO UPDATE SET
            count = count + excluded.count,
            first_at = min(first_at, excluded.first_at),
            last_at = max(last_at, excluded.last_at)""",
        [(entity, *who, *astuple(use)) for who, use in new.counts.items()],
    )
    connection.execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?)", (entity, new.cursor))


DEFAULT_AGENT = "default"
REPORTED_USE = "use"  # the event for a use that a gateway reports

_USES = ("activation", REPORTED_USE, "load")


@dataclass(slots=True)
class UseCount:
    count: int
    first_at: float
    last_at: float


@dataclass(slots=True)
class NewUses:
    cursor: str
    restarted: bool  # the log was reset or replaced, so earlier counts are dropped
    counts: dict[tuple[str, str], UseCount] = field(default_factory=dict)  # by agent, conversation

    def count(self, event: Event) -> None:
        if event.event_type == "reset":
            self.restarted, self.counts = True, {}
            return
        if event.extra.get("led_by_sea"):  # a load after an activation, which is counted already
            return
        at = event.timestamp.timestamp()
        who = encodable(event.agent or DEFAULT_AGENT), encodable(event.conversation or "")
        use = self.counts.setdefault(who, UseCount(0, at, at))
        use.count += 1
        use.first_at, use.last_at = min(use.first_at, at), max(use.last_at, at)


def read_new_uses(entity: Entity, cursor: str) -> NewUses:
    new = NewUses(cursor, restarted=False)
    while True:
        page = entity.events_after(new.cursor, *_USES, "reset")
        if page.restarted:
            new.restarted, new.counts = True, {}
        for event in page.events:
            new.count(event)
        new.cursor = page.cursor
        if not page.has_more:
            return new
