"""Each text is embedded once: its vector is kept under the model's name and the text's hash."""

from __future__ import annotations

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from sea.config import EmbeddingSettings
from sea.errors import ModelError, StorageError
from sea.index.progress import Progress, no_progress
from sea.models.embedder import Embedder, Matrix, Vector, embed_all, open_embedder
from sea.store.store import Store, Vectors

log = logging.getLogger(__name__)

_SAVE_EVERY = 64  # texts; an interrupted build loses no more than this
_KEYS_A_QUERY = 500
_LENGTH_TOLERANCE = 1e-3


class LazyVectors:
    """Opens the model and its vector store once, when they are first needed."""

    def __init__(self, store: Store, settings: EmbeddingSettings, *, download: bool) -> None:
        self.problem: str | None = None  # why there is no model, if one is wanted
        self._home, self._stored = store.home, store.vectors
        self._settings, self._download = settings, download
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
        return VectorStore(self._stored, embedder) if embedder else None


class VectorStore:
    """Holds the texts of skills, notes and taught examples. A message is never put here."""

    def __init__(self, stored: Vectors, embedder: Embedder) -> None:
        self.embedder = embedder
        self.embedded = 0  # how many texts this store has had to embed
        self._stored = stored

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
        self._stored.close()

    def _key(self, text: str) -> bytes:
        named = f"{self.embedder.name}\0{text}".encode(errors="replace")
        return hashlib.sha256(named).digest()[:16]

    def _look_up(self, texts: Sequence[str]) -> Iterator[tuple[str, Vector]]:
        for start in range(0, len(texts), _KEYS_A_QUERY):
            by_key = {self._key(text): text for text in texts[start : start + _KEYS_A_QUERY]}
            rows = self._stored.get(by_key).items()
            with np.errstate(all="ignore"):  # damaged bytes may be no number at all
                found = [(by_key[key], _unit_vector(blob)) for key, blob in rows]
            yield from ((text, vector) for text, vector in found if vector is not None)

    def _save(self, vectors: dict[str, Vector]) -> None:
        self._stored.put({self._key(text): vector.tobytes() for text, vector in vectors.items()})


def _unit_vector(blob: bytes) -> Vector | None:
    """The store does not check what it holds, so the vector's length serves as a checksum."""
    if len(blob) % 4:
        return None
    vector = np.frombuffer(blob, dtype=np.float32)
    return vector if abs(vector @ vector - 1) < _LENGTH_TOLERANCE else None
