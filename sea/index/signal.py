"""reload-signal.json: how one process tells every other that routing has changed."""

from __future__ import annotations

import time
from collections.abc import Iterable
from datetime import UTC, datetime

import orjson

from sea.store.files.layout import Layout
from sea.store.home import Home
from sea.text.files import Stamp, file_stamp, locked, write_atomically

_HINTED_SKILLS = 100
_LAST_GENERATION = 2**53  # past this it is damage, and one more might not be written as JSON


class ReloadSignal:
    def __init__(self, home: Home) -> None:
        self.path = Layout.of(home).memory / "reload-signal.json"
        self._lock_path = home.run / "reload-signal.lock"
        self._seen: tuple[Stamp | None, int] = (None, 0)

    def generation(self) -> int:
        """Return the current generation, for the price of a `stat`. Compare it with `!=`."""
        stamp = file_stamp(self.path)
        seen_stamp, generation = self._seen
        if stamp != seen_stamp:
            generation = self._read()
            self._seen = stamp, generation
        return generation

    def raise_for(self, skill_ids: Iterable[str]) -> int:
        with locked(self._lock_path):
            # After a lost file, the clock gives a number that no running router has seen.
            generation = (self._read() or int(time.time() * 1000)) + 1
            signal = {
                "generation": generation,
                "skills": sorted(set(skill_ids))[:_HINTED_SKILLS],
                "timestamp": datetime.now(UTC).isoformat(),
            }
            write_atomically(self.path, orjson.dumps(signal) + b"\n", durable=False)
        return generation

    def _read(self) -> int:
        try:
            generation = int(orjson.loads(self.path.read_bytes())["generation"])
        except (OSError, ValueError, TypeError, LookupError):
            return 0
        return generation if 0 < generation < _LAST_GENERATION else 0
