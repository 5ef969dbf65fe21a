"""Keeps a corpus and its vectors in step with the files, doing only what a change needs."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sea.errors import LimitError, StorageError
from sea.index.vectors import VectorStore
from sea.memory.corpus import Corpus
from sea.memory.meaning import RowVectors
from sea.memory.sources import Reading, Source, file_of, read_source
from sea.memory.store import Ids, PassageStore

log = logging.getLogger(__name__)

Step = tuple[str, int, int]  # what is being done, how much is done, and of how much

_LOADED_AT_ONCE = 2000  # rows, so that their texts are never all in memory


class Collection:
    """*sources* are given as groups, each of which is the same object while it is unchanged."""

    def __init__(self, store: PassageStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._built: tuple[Sequence[Sequence[Source]], int, Corpus] | None = None
        self._vectors: RowVectors | None = None
        self.finished: Corpus | None = None  # the last that had nothing left to embed

    def is_current(self, groups: Sequence[Sequence[Source]]) -> bool:
        built = self._built
        return (
            built is not None
            and list(map(id, built[0])) == list(map(id, groups))
            and built[1] == self._store.epoch()
        )

    def is_finished(self, groups: Sequence[Sequence[Source]]) -> bool:
        return self.is_current(groups) and self.corpus(groups) is self.finished

    def outdated(self, groups: Sequence[Sequence[Source]]) -> list[Source]:
        if self.is_current(groups):
            return []
        stored = {path: each.sha256 for path, each in self._store.documents().items()}
        sources = (source for group in groups for source in group)
        return [each for each in sources if stored.get(str(file_of(each))) != each.sha256]

    def read_in(self, sources: Sequence[Source], at_once: int) -> Iterator[Step]:
        for start in range(0, len(sources), at_once):
            self._store.add(list(_readings(sources[start : start + at_once])))
            yield "Reading passages", min(start + at_once, len(sources)), len(sources)

    def corpus(self, groups: Sequence[Sequence[Source]]) -> Corpus:
        """Return the corpus of those of the sources that have been read in."""
        with self._lock:
            if self._built is None or not self.is_current(groups):
                epoch, stored = self._store.epoch(), self._store.documents()
                by_file = {str(file_of(source)): source for group in groups for source in group}
                held = [(each, stored[path]) for path, each in by_file.items() if path in stored]
                self._built = groups, epoch, Corpus(self._store, held)
            return self._built[2]

    def forget_deleted(self) -> None:
        self._store.forget_deleted()

    def vectors(self, corpus: Corpus, store: VectorStore) -> RowVectors:
        """Return what has been embedded so far, by whichever process. This embeds nothing."""
        last = self._vectors
        if last and last.model != store.embedder.name:
            last = None
        if last and last.corpus is corpus and not _has_advanced(last, store):
            return last
        self._vectors = _loaded(corpus, store, last)
        return self._vectors


def embed_missing(corpus: Corpus, store: VectorStore, at_once: int) -> Iterator[Step]:
    """Embed in the corpus's order, a few rows a step. Stopping at any step loses nothing."""
    missing: list[int] = []
    for rows in _in_batches(np.arange(corpus.size), 50 * at_once):
        by_text = dict(zip(corpus.texts_to_embed(rows), rows.tolist(), strict=True))
        missing += (by_text[text] for text in store.missing(list(by_text)))
        yield "Checking passages", int(rows[-1]) + 1, corpus.size
    done = 0
    for rows in _in_batches(np.array(missing, dtype=np.int64), at_once):
        store.get(corpus.texts_to_embed(rows))
        done += len(rows)
        yield "Embedding passages", done, len(missing)


def _readings(sources: Sequence[Source]) -> Iterator[tuple[Path, Reading]]:
    for source in sources:
        try:
            yield file_of(source), read_source(source)
        except (StorageError, LimitError) as error:
            log.warning("%s is left out of recall and search. %s", source.path, error)


def _in_batches(rows: Ids, size: int) -> Iterator[Ids]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _has_advanced(vectors: RowVectors, store: VectorStore) -> bool:
    """Rows are embedded in order, so the two ends of what is missing tell."""
    missing = np.flatnonzero(~vectors.present)
    return bool(missing.size and store.stored(vectors.corpus.texts_to_embed(missing[[0, -1]])))


def _loaded(corpus: Corpus, store: VectorStore, last: RowVectors | None) -> RowVectors:
    matrix = np.zeros((corpus.size, last.matrix.shape[1] if last else 0), dtype=np.float32)
    present = np.zeros(corpus.size, dtype=bool)
    if last and last.corpus.lineage == corpus.lineage:
        _, old, new = np.intersect1d(last.corpus.ids, corpus.ids, return_indices=True)
        matrix[new], present[new] = last.matrix[old], last.present[old]
    for rows in _in_batches(np.flatnonzero(~present), _LOADED_AT_ONCE):
        texts = corpus.texts_to_embed(rows)
        stored = store.stored(texts)
        for row, text in zip(rows.tolist(), texts, strict=True):
            if (vector := stored.get(text)) is not None:
                if not matrix.shape[1]:
                    matrix = np.zeros((corpus.size, len(vector)), dtype=np.float32)
                matrix[row], present[row] = vector, True
    return RowVectors(corpus, store.embedder.name, matrix, present)
