"""The two files by which one process tells the others what has changed."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from sea.store.files.layout import Layout
from sea.store.store import Changes, Cursor
from sea.text.files import Stamp, file_stamp, write_atomically

_NEWS_LENGTH = 100
_HINTED_SKILLS = 100
_LAST_GENERATION = 2**53  # past this it is damage, and one more might not be written as JSON


class _Cursor(NamedTuple):
    generation: int
    serial: int  # of the lessons


class ChangeFiles:
    """reload-signal.json for skills, and learned-news.json for lessons, which need no new scan."""

    def __init__(self, home: Layout) -> None:
        self._home = home
        self._signal_path = home.memory / "reload-signal.json"
        self._news_path = home.memory / "learned-news.json"
        self._signal: tuple[Stamp | None, int] = None, 0
        self._news: tuple[Stamp | None, int, list[str]] = None, 0, []

    def generation(self) -> int:
        seen, generation = self._signal
        if (stamp := file_stamp(self._signal_path)) != seen:
            generation = self._read_generation()
            self._signal = stamp, generation
        return generation

    def after(self, cursor: Cursor | None) -> Changes:
        seen, serial, keys = self._news
        if (stamp := file_stamp(self._news_path)) != seen:
            serial, keys = self._read_news()
            self._news = stamp, serial, keys
        now = _Cursor(self.generation(), serial)
        if not isinstance(cursor, _Cursor):
            return Changes(Cursor(now), True, None)
        missed = serial - cursor.serial
        lessons = frozenset(keys[len(keys) - missed :]) if 0 <= missed <= len(keys) else None
        return Changes(Cursor(now), now.generation != cursor.generation, lessons)

    def edited_after(self, cursor: Cursor | None) -> frozenset[str] | None:
        """The file holds only the last announcement."""
        with suppress(OSError, ValueError):
            match msgspec.json.decode(self._signal_path.read_bytes()), cursor:
                case {"generation": number, "skills": list(ids), "only_texts": True}, _Cursor(seen):
                    return frozenset(map(str, ids)) if number == seen + 1 else None
        return None

    def announce_skills(
        self, skill_ids: Iterable[str], seen: Cursor | None, *, only_texts: bool
    ) -> Cursor | None:
        ids = sorted(set(skill_ids))
        with self._home.lock("reload-signal"):
            before = self._read_generation()
            # After a lost file, the clock gives a number that no running router has seen.
            generation = (before or int(time.time() * 1000)) + 1
            signal = {
                "generation": generation,
                "skills": ids[:_HINTED_SKILLS],
                "timestamp": datetime.now(UTC).isoformat(),
            }
            if only_texts and len(ids) <= _HINTED_SKILLS:
                signal["only_texts"] = True
            write_atomically(self._signal_path, msgspec.json.encode(signal) + b"\n", durable=False)
        if isinstance(seen, _Cursor) and seen.generation == before:
            return Cursor(seen._replace(generation=generation))
        return None

    def announce_lessons(self, key: str) -> None:
        with self._home.lock("learned-news"):
            serial, keys = self._read_news()
            serial = (serial or time.time_ns() // 1000) + 1  # the clock, as above
            news = {"serial": serial, "skills": [*keys, key][-_NEWS_LENGTH:]}
            write_atomically(self._news_path, msgspec.json.encode(news), durable=False)

    def _read_generation(self) -> int:
        try:
            generation = int(msgspec.json.decode(self._signal_path.read_bytes())["generation"])
        except (OSError, ValueError, TypeError, LookupError):
            return 0
        return generation if 0 < generation < _LAST_GENERATION else 0

    def _read_news(self) -> tuple[int, list[str]]:
        with suppress(OSError, ValueError, TypeError, LookupError):
            news = msgspec.json.decode(self._news_path.read_bytes())
            return int(news["serial"]), list(map(str, news["skills"]))
        return 0, []
