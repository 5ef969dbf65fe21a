"""The two files by which one process tells the others what has changed."""

from __future__ import annotations

import time
from contextlib import suppress

import orjson

from sea.store.files.layout import Layout
from sea.text.files import Stamp, file_stamp, locked, write_atomically

_NEWS_LENGTH = 100


class News:
    """Which skills have new signals. The reload signal would have every router scan again."""

    def __init__(self, home: Layout) -> None:
        self._path = home.memory / "learned-news.json"
        self._lock_path = home.run / "learned-news.lock"

    def stamp(self) -> Stamp | None:
        return file_stamp(self._path)

    def announce(self, key: str) -> None:
        with locked(self._lock_path):
            serial, keys = self._read()
            # After a lost file, the clock gives a number that no reader has seen.
            serial = (serial or time.time_ns() // 1000) + 1
            news = {"serial": serial, "skills": [*keys, key][-_NEWS_LENGTH:]}
            write_atomically(self._path, orjson.dumps(news), durable=False)

    def since(self, seen: int) -> tuple[int, list[str] | None]:
        """Return the latest serial, and the keys after *seen*: None if some are no longer known."""
        serial, keys = self._read()
        return serial, keys[seen - serial :] if 0 < serial - seen <= len(keys) else None

    def _read(self) -> tuple[int, list[str]]:
        with suppress(OSError, ValueError, TypeError, LookupError):
            news = orjson.loads(self._path.read_bytes())
            return int(news["serial"]), list(map(str, news["skills"]))
        return 0, []
