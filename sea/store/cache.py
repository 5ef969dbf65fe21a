"""The cache keyed by content: one file holds vectors, and another the index's entries."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sea.errors import StorageError
from sea.store.sqlite import Database
from sea.store.store import Vectors

log = logging.getLogger(__name__)

_VECTORS = (
    (
        "CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, used INTEGER NOT NULL, vector BLOB)",
        "CREATE INDEX vectors_by_use ON vectors (used)",
    ),
)
_KEPT_MONTHS = 6  # after its last use


class VectorTable(Vectors):
    """Bytes under a hash of what they were made from, so a row never changes.

    With no *path*, it lives in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _VECTORS)
        self._expired_in = 0  # the month
        self._warned = False

    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        return {key: data for key, data in self._select("vector", keys) if isinstance(data, bytes)}

    def present(self, keys: Collection[bytes]) -> set[bytes]:
        return {key for key, _ in self._select("NULL", keys)}

    def put(self, vectors: Mapping[bytes, bytes]) -> bool:
        month = _this_month()
        if self._expired_in != month:
            self._expired_in = month
            self._write("DELETE FROM vectors WHERE used < ?", [(month - _KEPT_MONTHS,)])
        rows = [(key, month, vector) for key, vector in vectors.items()]
        return not rows or self._write("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    def _select(self, column: str, keys: Collection[bytes]) -> list[tuple[bytes, object]]:
        month, marks = _this_month(), ",".join("?" * len(keys))
        sql = f"SELECT key, used, {column} FROM vectors WHERE key IN ({marks})"
        rows = self._database.read(sql, tuple(keys))
        if aged := [(month, key) for key, used, _ in rows if used != month]:
            self._write("UPDATE vectors SET used = ? WHERE key = ?", aged)
        return [(key, value) for key, _, value in rows]

    def _write(self, sql: str, rows: Sequence[Sequence[object]]) -> bool:
        try:
            self._database.write(sql, rows)
        except StorageError as error:  # the caller has its vectors; only the next start is slower
            if not self._warned:
                log.warning("%s", error)
            self._warned = True
            return False
        return True


def _this_month() -> int:
    return int(time.time() // (30 * 24 * 3600))
