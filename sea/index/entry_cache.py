"""Entries kept between runs, so that a start with nothing changed reads no skill."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from sea.errors import StorageError
from sea.index.entry import ENTRY_VERSION
from sea.index.terms import TERMS_VERSION
from sea.skills.profile import PROFILE_VERSION
from sea.skills.skill import Skill
from sea.store.overrides import Overrides
from sea.store.sqlite import Database

# One row a skill: an edit replaces it. The skill's file is named so that dead rows can be found.
_MIGRATIONS = (
    ("CREATE TABLE entries (place BLOB UNIQUE, file BLOB, stamp BLOB, checksum, data BLOB)",),
)
_PLACES_A_QUERY = 500


def stamp_of(skill: Skill, overrides: Overrides, model: str) -> bytes:
    said = overrides.purpose, overrides.uses, overrides.avoid
    topics = overrides.hot_topics, overrides.cold_topics, overrides.dropped_topics
    versions = ENTRY_VERSION, TERMS_VERSION, PROFILE_VERSION
    made_from = ascii((versions, model, skill.id, skill.sha256, said, topics))
    return hashlib.sha256(made_from.encode()).digest()[:16]


class EntryCache:
    """Any failure here only makes a start slower, so none is raised."""

    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _MIGRATIONS)
        self._swept = False

    def load(self, wanted: Sequence[tuple[Skill, bytes]]) -> Iterator[tuple[str, bytes]]:
        """Yield the key and the packed entry of each skill that is stored with the given stamp."""
        for start in range(0, len(wanted), _PLACES_A_QUERY):
            some = {_place(s): (s, stamp) for s, stamp in wanted[start : start + _PLACES_A_QUERY]}
            marks = ",".join("?" * len(some))
            query = f"SELECT place, stamp, checksum, data FROM entries WHERE place IN ({marks})"
            with suppress(StorageError):
                for place, stamp, checksum, data in self._database.read(query, tuple(some)):
                    skill, current = some[place]
                    if stamp == current and isinstance(data, bytes) and crc32(data) == checksum:
                        yield skill.key, data

    def save(self, made: Sequence[tuple[Skill, bytes, bytes]]) -> None:
        """Each skill comes with its stamp and its packed entry."""
        rows = [
            (_place(skill), bytes(skill.path), stamp, crc32(data), data)
            for skill, stamp, data in made
            if stamp and skill.data is None
        ]
        if rows:
            with suppress(StorageError):
                self._sweep_once()
                self._database.write("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    def _sweep_once(self) -> None:
        if not self._swept:
            self._swept = True
            files = self._database.read("SELECT place, file FROM entries")
            gone = [(place,) for place, file in files if not _exists(file)]
            self._database.write("DELETE FROM entries WHERE place = ?", gone)


def _exists(file: object) -> bool:
    """A damaged row may hold anything."""
    return isinstance(file, bytes) and os.path.exists(file)  # noqa: PTH110


def _place(skill: Skill) -> bytes:
    return hashlib.sha256(ascii((skill.key, str(skill.path))).encode()).digest()[:16]
