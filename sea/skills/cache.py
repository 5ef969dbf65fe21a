"""The parse cache: one file for each root, so that only a changed skill is parsed again.

A file has a header line with its format and checksum, then lines of JSON. A damaged one is ignored
and later replaced.
"""

from __future__ import annotations

import hashlib
import logging
import os
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import json

from sea.errors import LimitError, StorageError
from sea.skills.discovery import FoundFile, Walk
from sea.skills.profile import PROFILE_VERSION, Profile
from sea.skills.reader import (
    POLICY_FILE,
    READER_VERSION,
    Content,
    forbids_implicit_use,
    read_content,
)
from sea.skills.skill import read_skill_file
from sea.text.files import write_atomically
from sea.text.skill_folder import name_by_path

log = logging.getLogger(__name__)

MAX_FILES = 500
MAX_IDLE_DAYS = 30
_ROWS_A_LINE = 200  # parsing a line holds the GIL, and would stall the daemon if long
_DAY_S = 24 * 60 * 60

ProgressCallback = Callable[[str, int, int], None]  # a label, how many are done, and of how many
_ENTRIES_A_CHANGE = 2000  # a cache is written again once one in this many has changed
_STAMP_LENGTH = 4
_SECOND_NS = 10**9
_FINE_TICK_NS = 30_000_000  # Linux and Windows read file times off a clock of up to 16 ms
_COARSE_TICK_NS = 2 * _SECOND_NS + _FINE_TICK_NS  # FAT counts in steps of two seconds


class ParsedSkill(NamedTuple):
    """What came of reading a skill's file, and Codex's policy file beside it."""

    content: Content | None
    failure: str = ""
    manual: bool = False
    policy_warnings: tuple[str, ...] = ()
    retry: bool = False  # a file could not be read, which may pass without its changing


class CacheEntry(NamedTuple):
    stamp: tuple[int, ...] | None  # None if the file must be read again whatever its stamp
    reading: ParsedSkill


_Row = tuple[str, CacheEntry]


def _load_entries(file: Path) -> dict[str, CacheEntry]:
    entries: dict[str, CacheEntry] = {}
    checksum = 0
    try:
        with file.open("rb") as stream:
            header = stream.readline()
            for line in stream:
                checksum = zlib.crc32(line, checksum)
                entries |= {_path(path): each for path, each in json.decode(line, type=list[_Row])}
        if header != _header(checksum):
            return {}
    except (OSError, ValueError):
        return {}
    with suppress(OSError):
        if time.time() - file.stat().st_mtime > _DAY_S:
            file.touch()  # so that `prune` sees it is in use
    return entries


def _save_entries(file: Path, entries: dict[str, CacheEntry]) -> None:
    # JSON cannot hold a file name that is not UTF-8, but it can hold the name's bytes as Latin-1.
    rows = ((os.fsencode(path).decode("latin-1"), each) for path, each in entries.items())
    try:
        data = bytearray()
        while some := list(islice(rows, _ROWS_A_LINE)):
            data += json.encode(some) + b"\n"
        parts = _header(zlib.crc32(data)), data
        write_atomically(file, lambda stream: stream.writelines(parts), durable=False)
    except (StorageError, UnicodeEncodeError) as error:
        log.debug("The parse cache stays in memory: %s", error)


def prune(folder: Path) -> None:
    """Delete the caches of roots that nobody has looked at for long, and the oldest of too many."""
    with suppress(OSError):
        used = sorted(((file.stat().st_mtime, file) for file in folder.iterdir()), reverse=True)
        for rank, (when, file) in enumerate(used):
            if rank >= MAX_FILES or time.time() - when > MAX_IDLE_DAYS * _DAY_S:
                file.unlink(missing_ok=True)


def _header(checksum: int) -> bytes:
    shape = ",".join(Content.__struct_fields__ + Profile.__struct_fields__)
    versions = f"{READER_VERSION}.{PROFILE_VERSION}.{zlib.crc32(shape.encode()):08x}"
    return f"sea-skills {versions} {checksum:08x}\n".encode()


def _path(stored: str) -> str:
    return stored if stored.isascii() else os.fsdecode(stored.encode("latin-1"))


class ParseCache:
    """Shared by every library that has the root, and safe to share between threads."""

    def __init__(self, cache_file: Path) -> None:
        self._file = cache_file
        self._lock = threading.Lock()
        self._entries: dict[str, CacheEntry] | None = None
        self._changes = 0  # since it was loaded or saved

    @property
    def is_worth_saving(self) -> bool:
        """To read a few files again at the next start costs less than to write a large cache."""
        return self._changes * _ENTRIES_A_CHANGE > len(self._entries or ())

    def read(self, walk: Walk, progress: ProgressCallback | None = None) -> list[ParsedSkill]:
        """Return a reading for each file of *walk*: last time's object, if it still holds."""
        with self._lock:
            if self._entries is None:
                self._entries = _load_entries(self._file) if walk.stamps else {}
            entries = self._entries
            stale = [
                found
                for found, stamp in walk.stamps.items()
                if entries.get(found.path, _UNREAD).stamp != stamp
            ]
            for done, found in enumerate(stale, 1):
                self._refresh(entries, found, walk.stamps[found])
                if progress:
                    progress("Reading skills", done, len(stale))
            if len(entries) > len(walk.stamps) and walk.exists:
                self._entries = {found.path: entries[found.path] for found in walk.stamps}
                self._changes += len(entries) - len(walk.stamps)
            return [entries[found.path].reading for found in walk.stamps]

    def read_one(self, found: FoundFile, stamp: tuple[int, ...]) -> ParsedSkill:
        with self._lock:
            self._entries = entries = self._entries or {}
            if entries.get(found.path, _UNREAD).stamp != stamp:
                self._refresh(entries, found, stamp)
            return entries[found.path].reading

    def save(self) -> None:
        with self._lock:
            entries, self._changes = dict(self._entries or {}), 0
        _save_entries(self._file, entries)

    def _refresh(
        self, entries: dict[str, CacheEntry], found: FoundFile, stamp: tuple[int, ...]
    ) -> None:
        before = entries.get(found.path, _UNREAD)
        settled = _has_settled(stamp)  # before the file is read, or an edit could slip between
        reading = _read(found, before.reading.content, has_policy=len(stamp) > _STAMP_LENGTH)
        if reading == before.reading:
            reading = before.reading
        entry = CacheEntry(stamp if settled and not reading.retry else None, reading)
        entries[found.path] = entry
        self._changes += entry != before


_UNREAD = CacheEntry(None, ParsedSkill(None))


def _has_settled(stamp: tuple[int, ...]) -> bool:
    """A second edit of the same size, within one tick of the clock, would leave the same stamp."""
    now = time.time_ns()
    times = stamp[1::_STAMP_LENGTH] + stamp[2::_STAMP_LENGTH]
    coarse = all(each % (_SECOND_NS // 100) == 0 for each in times)
    tick = _COARSE_TICK_NS if coarse else _FINE_TICK_NS
    return bool(stamp) and all(abs(now - each) > tick for each in times)


def _read(found: FoundFile, known: Content | None, *, has_policy: bool) -> ParsedSkill:
    folder = Path(found.path).parent
    try:
        data = read_skill_file(found.real)
    except (StorageError, LimitError) as error:
        return ParsedSkill(None, failure=str(error), retry=True)
    try:
        unchanged = known and known.sha256 == hashlib.sha256(data).hexdigest()
        content = known if unchanged else read_content(data, name_by_path(found.path))
    except (StorageError, LimitError) as error:
        return ParsedSkill(None, failure=str(error))
    except Exception as error:  # one bad skill must not stop the scan
        log.debug("Reading %s failed", found.path, exc_info=True)
        return ParsedSkill(None, failure=f"could not be understood: {error!r}. Please report this.")
    return _with_policy(content, folder) if has_policy else ParsedSkill(content)


def _with_policy(content: Content | None, folder: Path) -> ParsedSkill:
    try:
        manual, warnings = forbids_implicit_use(read_skill_file(folder.joinpath(*POLICY_FILE)))
    except (StorageError, LimitError) as error:
        # The unreadable file may forbid automatic use, so assume that it does.
        warning = f"{error} Until then the skill is used only when asked for by name."
        return ParsedSkill(content, manual=True, policy_warnings=(warning,), retry=True)
    return ParsedSkill(content, manual=manual, policy_warnings=tuple(warnings))
