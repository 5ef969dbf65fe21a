"""What has been read under one root, so that only a changed file is read again."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sea.errors import LimitError, StorageError
from sea.skills.cache import Entry, Reading, load_entries, save_entries
from sea.skills.files import read_skill_file
from sea.skills.invocation import POLICY_FILE, forbids_implicit_use
from sea.skills.reader import Content, read_content
from sea.skills.walk import Found, Walk
from sea.text.skill_folder import name_by_path

log = logging.getLogger(__name__)

Report = Callable[[str, int, int], None]  # a label, how many are done, and of how many

_ENTRIES_A_CHANGE = 2000  # a cache is written again once one in this many has changed
_STAMP_LENGTH = 4
_SECOND_NS = 10**9
_FINE_TICK_NS = 30_000_000  # Linux and Windows read file times off a clock of up to 16 ms
_COARSE_TICK_NS = 2 * _SECOND_NS + _FINE_TICK_NS  # FAT counts in steps of two seconds


class Shelf:
    """Shared by every library that has the root, and safe to share between threads."""

    def __init__(self, cache_file: Path) -> None:
        self._file = cache_file
        self._lock = threading.Lock()
        self._entries: dict[str, Entry] | None = None
        self._changes = 0  # since it was loaded or saved

    @property
    def is_worth_saving(self) -> bool:
        """To read a few files again at the next start costs less than to write a large cache."""
        return self._changes * _ENTRIES_A_CHANGE > len(self._entries or ())

    def read(self, walk: Walk, progress: Report | None = None) -> list[Reading]:
        """Return a reading for each file of *walk*: last time's object, if it still holds."""
        with self._lock:
            if self._entries is None:
                self._entries = load_entries(self._file) if walk.stamps else {}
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

    def read_one(self, found: Found, stamp: tuple[int, ...]) -> Reading:
        with self._lock:
            self._entries = entries = self._entries or {}
            if entries.get(found.path, _UNREAD).stamp != stamp:
                self._refresh(entries, found, stamp)
            return entries[found.path].reading

    def save(self) -> None:
        with self._lock:
            entries, self._changes = dict(self._entries or {}), 0
        save_entries(self._file, entries)

    def _refresh(self, entries: dict[str, Entry], found: Found, stamp: tuple[int, ...]) -> None:
        before = entries.get(found.path, _UNREAD)
        settled = _has_settled(stamp)  # before the file is read, or an edit could slip between
        reading = _read(found, before.reading.content, has_policy=len(stamp) > _STAMP_LENGTH)
        if reading == before.reading:
            reading = before.reading
        entry = Entry(stamp if settled and not reading.retry else None, reading)
        entries[found.path] = entry
        self._changes += entry != before


_UNREAD = Entry(None, Reading(None))


def _has_settled(stamp: tuple[int, ...]) -> bool:
    """A second edit of the same size, within one tick of the clock, would leave the same stamp."""
    now = time.time_ns()
    times = stamp[1::_STAMP_LENGTH] + stamp[2::_STAMP_LENGTH]
    coarse = all(each % (_SECOND_NS // 100) == 0 for each in times)
    tick = _COARSE_TICK_NS if coarse else _FINE_TICK_NS
    return bool(stamp) and all(abs(now - each) > tick for each in times)


def _read(found: Found, known: Content | None, *, has_policy: bool) -> Reading:
    folder = Path(found.path).parent
    try:
        data = read_skill_file(found.real)
    except (StorageError, LimitError) as error:
        return Reading(None, failure=str(error), retry=True)
    try:
        unchanged = known and known.sha256 == hashlib.sha256(data).hexdigest()
        content = known if unchanged else read_content(data, name_by_path(found.path))
    except (StorageError, LimitError) as error:
        return Reading(None, failure=str(error))
    except Exception as error:  # one skill, however strange, must never cost another
        log.debug("Reading %s failed", found.path, exc_info=True)
        return Reading(None, failure=f"could not be understood: {error!r}. Please report this.")
    return _with_policy(content, folder) if has_policy else Reading(content)


def _with_policy(content: Content | None, folder: Path) -> Reading:
    try:
        manual, warnings = forbids_implicit_use(read_skill_file(folder.joinpath(*POLICY_FILE)))
    except (StorageError, LimitError) as error:
        # It may hold a restriction, and missing one is the worse mistake.
        warning = f"{error} Until then the skill is used only when asked for by name."
        return Reading(content, manual=True, policy_warnings=(warning,), retry=True)
    return Reading(content, manual=manual, policy_warnings=tuple(warnings))
