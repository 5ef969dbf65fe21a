"""Each text is embedded once: its vector is kept under the model's name and the text's hash."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sea.config import EmbeddingSettings
from sea.errors import ModelError, StorageError
from sea.index.progress import Progress, no_progress
from sea.models.embedder import Embedder, Matrix, Vector, embed_all, open_embedder
from sea.store.home import Home
from sea.store.sqlite import Database

log = logging.getLogger(__name__)

_MIGRATIONS = (
    (
        "CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, used INTEGER NOT NULL, vector BLOB)",
        "CREATE INDEX vectors_by_use ON vectors (used)",
    ),
)
_SAVE_EVERY = 64  # texts; an interrupted build loses no more than this
_KEYS_A_QUERY = 500
_LENGTH_TOLERANCE = 1e-3
_KEPT_MONTHS = 6  # after its last use


class LazyVectors:
    """Opens the model and its vector store once, when they are first needed."""

    def __init__(self, home: Home, settings: EmbeddingSettings, *, download: bool) -> None:
        self.problem: str | None = None  # why there is no model, if one is wanted
        self._home, self._settings, self._download = home, settings, download
        self._store: VectorStore | None = None
        self._is_open = False
        self._lock = threading.Lock()

    def open(self) -> VectorStore | None:
        with self._lock:
            if not self._is_open:
                self._store, self._is_open = self._open(), True
        return self._store

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _open(self) -> VectorStore | None:
        try:
            embedder = open_embedder(self._settings, download=self._download, home=self._home)
        except ModelError as error:
            self.problem = str(error)
            log.warning("%s Until then SEA routes on keywords.", error)
            return None
        with suppress(StorageError):  # the cache then lives in memory
            self._home.ensure()
        return VectorStore(self._home.cache / "vectors.sqlite", embedder) if embedder else None


class VectorStore:
    """Holds the texts of skills, notes and taught examples. A message is never put here."""

    def __init__(self, path: Path | None, embedder: Embedder) -> None:
        self.embedder = embedder
        self.embedded = 0  # how many texts this store has had to embed
        self._database = Database(path, _MIGRATIONS)
        self._warned = False

    def get(
        self, texts: Sequence[str], *, progress: Progress = no_progress, label: str = "Embedding"
    ) -> Matrix:
        """Return a row for each text, embedding those that are new."""
        vectors = self.stored(texts)
        new = [text for text in dict.fromkeys(texts) if text not in vectors]
        for start in range(0, len(new), _SAVE_EVERY):
            progress(label, start, len(new))
            some = new[start : start + _SAVE_EVERY]
            vectors |= self.stored(some) if start else {}  # another process may be at it too
            absent = [text for text in some if text not in vectors]
            fresh = dict(zip(absent, embed_all(self.embedder, absent), strict=True))
            self.embedded += len(fresh)
            self._save(fresh)
            vectors |= fresh
        if new:
            progress(label, len(new), len(new))
        if not texts:
            return np.empty((0, 0), dtype=np.float32)
        return np.array([vectors[text] for text in texts], dtype=np.float32)

    def stored(self, texts: Sequence[str]) -> dict[str, Vector]:
        """Return the vectors that are already there, by text. A damaged one counts as absent."""
        return dict(self._look_up(texts))

    def missing(self, texts: Sequence[str]) -> list[str]:
        present = {text for text, _ in self._look_up(texts)}
        return [text for text in dict.fromkeys(texts) if text not in present]

    def close(self) -> None:
        self._database.close()

    def _key(self, text: str) -> bytes:
        named = f"{self.embedder.name}\0{text}".encode(errors="replace")
        return hashlib.sha256(named).digest()[:16]

    def _look_up(self, texts: Sequence[str]) -> Iterator[tuple[str, Vector]]:
        month = _this_month()
        for start in range(0, len(texts), _KEYS_A_QUERY):
            by_key = {self._key(text): text for text in texts[start : start + _KEYS_A_QUERY]}
            marks = ",".join("?" * len(by_key))
            rows = self._database.read(
                f"SELECT key, used, vector FROM vectors WHERE key IN ({marks})", tuple(by_key)
            )
            if aged := [(month, key) for key, used, _ in rows if used != month]:
                self._write("UPDATE vectors SET used = ? WHERE key = ?", aged)
            with np.errstate(all="ignore"):  # damaged bytes may be no number at all
                found = [(by_key[key], _unit_vector(blob)) for key, _, blob in rows]
            yield from ((text, vector) for text, vector in found if vector is not None)

    def _save(self, vectors: dict[str, Vector]) -> None:
        month = _this_month()
        rows = [(self._key(text), month, vector.tobytes()) for text, vector in vectors.items()]
        self._write("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        self._write("DELETE FROM vectors WHERE used < ?", [(month - _KEPT_MONTHS,)])

    def _write(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        try:
            self._database.write(sql, rows)
        except StorageError as error:  # the caller has its vectors; only the next start is slower
            if not self._warned:
                log.warning("%s", error)
            self._warned = True


def _unit_vector(blob: object) -> Vector | None:
    """SQLite checks its own structure but not what it holds, so the length serves as a checksum."""
    if not isinstance(blob, bytes) or len(blob) % 4:
        return None
    vector = np.frombuffer(blob, dtype=np.float32)
    return vector if abs(vector @ vector - 1) < _LENGTH_TOLERANCE else None


def _this_month() -> int:
    return int(time.time() // (30 * 24 * 3600))
