"""Bringing the graph into step with the skills, notes and logs. A second run writes nothing."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sea.errors import ConflictError, StorageError
from sea.index.progress import Progress
from sea.memory.graph.metadata import Metadata, describe
from sea.memory.graph.references import Reference, references_of, references_of_note
from sea.memory.graph.usage import NewUses, read_new_uses
from sea.memory.note import Note
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.metadata import metadata_revision
from sea.store.sqlite import Database
from sea.store.store import Store
from sea.store.stored import warn_once
from sea.text.encoding import decode, encodable
from sea.text.frontmatter import split_front_matter

# Files are read first and written about afterwards, so that no transaction waits for a file.
Write = Callable[[sqlite3.Connection], object]

_WRITES_A_TRANSACTION = 500


class _Known(NamedTuple):
    sha256: str = ""
    origin: str = ""
    path: str = ""
    stamp: str = ""
    cursor: str = ""


def reconcile(
    database: Database,
    library: Library,
    store: Store,
    notes: Sequence[Note],
    progress: Progress,
) -> int:
    """Return the number of writes that it took."""
    known = _known_skills(database)
    count = _apply(database, _removals(known, library))
    count += _apply(database, _skill_writes(known, library, store, progress))
    return count + _apply(database, _note_writes(database, notes))


def note_key(note: Note) -> str:
    return json.dumps(str(note.path))


def _apply(database: Database, writes: Iterator[Write]) -> int:
    count = 0
    while batch := list(islice(writes, _WRITES_A_TRANSACTION)):
        with database.transaction() as connection:
            for write in batch:
                write(connection)
        count += len(batch)
    return count


def _known_skills(database: Database) -> dict[str, _Known]:
    rows = database.read(
        """SELECT key, sha256, origin, path, stamp, coalesce(cursor, '')
        FROM entities JOIN skills ON skills.entity = id LEFT JOIN bookmarks ON bookmarks.entity = id
        """
    )
    return {key: _Known(*known) for key, *known in rows}


def _removals(known: dict[str, _Known], library: Library) -> Iterator[Write]:
    absent = {key: row for key, row in known.items() if library.get(key) is None}
    taken = {(each.origin.key, str(each.path)) for each in library.skills} if absent else set()
    for key, row in absent.items():
        path = json.loads(row.path)
        renamed = (row.origin, path) in taken
        # The disk is asked first: most of these are other projects' skills, and still there.
        if renamed or (not os.path.lexists(path) and library.is_gone(Path(path))):
            yield partial(_delete, "skill", key)


def _skill_writes(
    known: dict[str, _Known], library: Library, store: Store, progress: Progress
) -> Iterator[Write]:
    skills = library.skills
    for done, (skill, entity) in enumerate(zip(skills, store.of_each(skills), strict=True), 1):
        try:
            with suppress(ConflictError):  # edited since the scan, so the next one brings it here
                yield from _writes_for(skill, entity, known.get(skill.key, _Known()))
        except StorageError as error:
            warn_once(f"{error} Until then the graph is behind on {skill.id}.")
        progress("Linking skills", done, len(skills))


def _writes_for(skill: Skill, entity: Entity, known: _Known) -> Iterator[Write]:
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
    """Its metadata, edges and uses go with it."""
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
    row = skill.origin.key, json.dumps(str(skill.path)), metadata.model_dump_json(), installed_at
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
        return  # another process got there first, and these must not be counted twice
    entity = row[0]
    if new.afresh:
        connection.execute("DELETE FROM uses WHERE entity = ?", (entity,))
    connection.executemany(
        """INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (entity, agent_id, conversation) DO UPDATE SET
            count = count + excluded.count,
            first_at = min(first_at, excluded.first_at),
            last_at = max(last_at, excluded.last_at)""",
        [(entity, *who, *astuple(tally)) for who, tally in new.tallies.items()],
    )
    connection.execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?)", (entity, new.cursor))
