"""The skills and notes that one library can see, with their word index and vectors kept current."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from sea.errors import LimitError, ModelError, StorageError, UsageError
from sea.index.progress import Progress, no_progress
from sea.index.quantization import BinaryVectors
from sea.index.vectors import LazyVectors, VectorStore
from sea.memory.corpus import Corpus, Flags, Scores, SubCorpus
from sea.memory.note import Note
from sea.memory.notebook import Notebook
from sea.memory.passages import (
    Ids,
    ParsedDocument,
    PassageStore,
    PassageStores,
    Source,
    file_of,
    has_fts5,
    read_source,
)
from sea.memory.ranking import (
    RowFeatures,
    documents_by_words,
    estimate_best,
    is_sure_correction,
    keyword_features,
    likely_typos,
    respelled,
    words_asked,
)
from sea.memory.recall import Indexed
from sea.models.embedder import Embedder, Matrix, Vector

if TYPE_CHECKING:
    from sea.skills.skill import Skill
    from sea.store.overrides import Overrides

log = logging.getLogger(__name__)

Only = Literal["skills", "notes"]
Admit = Callable[[Corpus], Flags]
Step = tuple[str, int, int]  # what is being done, how much is done, and of how much

BATCH = 64  # documents or passages in one step of a foreground run
_MIN_EMBEDDED = 0.8  # of the passages; below that, vectors would favour the first ones
EXACT_UP_TO = 25_000  # rows; above that, only a shortlist of documents is scored, to save time
SHORTLIST = 200  # documents
_CENTRE_SAMPLE = 1024  # rows sampled to find the mean vector
_LOADED_AT_ONCE = 2000  # rows, so that their texts are never all in memory
_MAX_NOTES_IN_HOOK = 10  # with more changed notes, the hook leaves indexing to the daemon


class Scored(NamedTuple):
    features: RowFeatures
    allowed: Flags  # by document
    corrections: dict[str, str]
    indexed: Indexed | None


class Catalogue:
    """Scores a question against the skills that `Memory.over` set, and the current notes."""

    def __init__(
        self, notebook: Notebook, project: str | None, model: LazyVectors, stores: PassageStores
    ) -> None:
        self.skills: Sequence[Skill] = ()
        self.overrides: Mapping[str, Overrides] = {}
        self.progress: Progress = no_progress
        self._notebook, self._project, self._model, self._stores = notebook, project, model, stores
        self._caches: dict[Only | None, CorpusCache] = {}

    def corpus(self, only: Only | None = None) -> Corpus:
        groups, cache = self._groups(only), self._cache(only)
        for step in cache.index_sources(cache.outdated(groups), BATCH):
            self.progress(*step)
        return cache.corpus(groups)

    def muted(self, corpus: Corpus) -> Flags:
        keys = {
            k for k, each in self.overrides.items() if each.mutes and each.is_muted(self._project)
        }
        if not keys:
            return np.zeros(len(corpus.sources), dtype=bool)
        flags = (not isinstance(each, Note) and each.key in keys for each in corpus.sources)
        return np.fromiter(flags, dtype=bool)

    def indexed(self) -> Indexed | None:
        store = self._model.open()
        if store is None or not has_fts5():
            return None
        return self._cache(None).vectors(self.corpus(), store).indexed

    def score(
        self,
        question: str,
        only: Only | None = None,
        admit: Admit | None = None,
        *,
        correct_all: bool = False,
    ) -> Scored:
        """*admit* says which documents may answer. By default, all but the muted ones may.

        A doubtful correction counts for less, unless *correct_all* is set.
        Of a large corpus, the features cover only the part that is likeliest to answer.
        """
        corpus, words = self.corpus(only), words_asked(question)
        allowed = admit(corpus) if admit else ~self.muted(corpus)
        corrections = corpus.corrections(likely_typos(words))
        sure = {w: m for w, m in corrections.items() if correct_all or is_sure_correction(w, m)}
        guesses = {word: meant for word, meant in corrections.items() if word not in sure}
        question, words = respelled(question, sure), [sure.get(word, word) for word in words]
        store = self._model.open()
        rows = self._cache(only).vectors(corpus, store) if store else None
        vector = None
        is_embedded = rows and np.count_nonzero(rows.present) > _MIN_EMBEDDED * corpus.size
        if store and words and is_embedded:
            try:
                # The model reads both spellings, since a guess may be wrong.
                vector = store.embedder.embed(" ".join([question, *guesses.values()]))
            except ModelError as error:
                log.warning("%s Until then SEA recalls by keywords.", error)
        if not (store and rows) or vector is None:
            features = keyword_features(corpus, words, guesses)
            return Scored(features, allowed, corrections, rows.indexed if rows else None)
        if corpus.size > EXACT_UP_TO:
            chosen = rows.shortlist(documents_by_words(corpus, words, guesses), vector, allowed)
            corpus, allowed = SubCorpus(corpus, chosen), allowed[chosen]
        features = rows.add_to(keyword_features(corpus, words, guesses), store.embedder, vector)
        return Scored(features, allowed, corrections, rows.indexed)

    def score_for_hook(
        self, notes: Sequence[Note], message: str, vector: Vector | None
    ) -> RowFeatures | None:
        """A fast `score` of notes: no embedding or spelling, and None if much needs indexing."""
        if not has_fts5():
            return None
        cache = self._cache("notes")
        outdated = cache.outdated([notes])
        if len(outdated) > _MAX_NOTES_IN_HOOK:
            return None
        list(cache.index_sources(outdated, _MAX_NOTES_IN_HOOK))
        corpus = cache.corpus([notes])
        features = keyword_features(corpus, words_asked(message), {})
        if vector is not None and (store := self._model.open()):
            rows = cache.vectors(corpus, store)
            if rows.present.any():
                return rows.add_to(features, store.embedder, vector)
        return features

    def catch_up(self, only: Only | None, at_once: int) -> Iterator[Step]:
        if not has_fts5():
            return
        cache, groups = self._cache(only), self._groups(only)
        if cache.is_finished(groups):
            return
        yield from cache.index_sources(cache.outdated(groups), at_once)
        cache.store.forget_deleted()
        corpus = cache.corpus(groups)
        if store := self._model.open():
            yield from embed_missing(corpus, store, at_once)
            if only == "notes":  # loaded now, and not while a hook waits
                cache.vectors(corpus, store)
        cache.finished = corpus

    def embed_notes(self) -> None:
        if has_fts5() and (store := self._model.open()):
            list(embed_missing(self.corpus("notes"), store, BATCH))

    def _cache(self, only: Only | None) -> CorpusCache:
        if only not in self._caches:
            store = self._stores.get(only_notes=only == "notes")
            self._caches.setdefault(only, CorpusCache(store))
        return self._caches[only]

    def _groups(self, only: Only | None) -> list[Sequence[Source]]:
        if only not in (None, "skills", "notes"):
            raise UsageError(f'"{only}" is nothing to recall from. Give "skills" or "notes".')
        groups: list[Sequence[Source]] = []
        if only != "notes":
            groups.append(self.skills)
        if only != "skills":
            groups.append(self._notebook.notes())
        return groups


@dataclass(frozen=True)
class RowVectors:
    """The vectors of a corpus's rows."""

    corpus: Corpus
    model: str
    matrix: Matrix  # zeros where a row is not embedded yet
    present: Flags

    @cached_property
    def indexed(self) -> Indexed:
        passages = np.delete(self.present, self.corpus.cards)
        return Indexed(int(passages.sum()), len(passages))

    def add_to(self, features: RowFeatures, embedder: Embedder, vector: Vector) -> RowFeatures:
        """Add each row's cosine with *vector*."""
        matrix, present = self.matrix, self.present
        if isinstance(features.corpus, SubCorpus):
            rows = features.corpus.rows_in_whole
            matrix, present = matrix.take(rows, axis=0), present[rows]
        return replace(features, cosines=cosines(embedder, matrix, vector), embedded=present)

    def shortlist(self, by_words: Scores, vector: Vector, allowed: Flags) -> Ids:
        """Return the best of the *allowed* documents by BM25 and 1-bit vectors, in order."""
        cards = self.corpus.cards
        rough = self._binary.rough_cosines(vector > self._centre)
        rough *= self.present
        nearest = np.maximum.reduceat(rough, cards).astype(np.float64)
        scores = estimate_best(by_words, nearest, rough[cards].astype(np.float64))
        return np.sort(np.argsort(np.where(allowed, -scores, np.inf))[:SHORTLIST])

    @cached_property
    def _centre(self) -> Vector:
        rows = np.flatnonzero(self.present)
        centre: Vector = self.matrix[rows[:: 1 + len(rows) // _CENTRE_SAMPLE]].mean(axis=0)
        return centre

    @cached_property
    def _binary(self) -> BinaryVectors:
        return BinaryVectors(self.matrix > self._centre)


def cosines(embedder: Embedder, matrix: Matrix, vector: Vector) -> Scores:
    """Return each row's cosine with *vector*, on the scale that the thresholds were set for."""
    # Not `@`: its threads wait for each other, which on a busy machine takes ten times as long.
    plain: Scores = np.einsum("ij,j->i", matrix, vector).astype(np.float64)
    return embedder.scale(plain)


class CorpusCache:
    """Keeps a corpus and its vectors up to date, redoing only what has changed.

    Sources come in groups (the skills, the notes). A group that changes is a new object.
    """

    def __init__(self, store: PassageStore) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._built: tuple[Sequence[Sequence[Source]], int, Corpus] | None = None
        self._vectors: RowVectors | None = None
        self.finished: Corpus | None = None  # the last corpus that was fully embedded

    def is_current(self, groups: Sequence[Sequence[Source]]) -> bool:
        built = self._built
        return (
            built is not None
            and list(map(id, built[0])) == list(map(id, groups))
            and built[1] == self.store.epoch()
        )

    def is_finished(self, groups: Sequence[Sequence[Source]]) -> bool:
        return self.is_current(groups) and self.corpus(groups) is self.finished

    def outdated(self, groups: Sequence[Sequence[Source]]) -> list[Source]:
        if self.is_current(groups):
            return []
        sources = [source for group in groups for source in group]
        documents = self.store.documents([file_of(each) for each in sources])
        stored = {path: each.sha256 for path, each in documents.items()}
        return [each for each in sources if stored.get(str(file_of(each))) != each.sha256]

    def index_sources(self, sources: Sequence[Source], at_once: int) -> Iterator[Step]:
        for start in range(0, len(sources), at_once):
            self.store.add(list(_parsed(sources[start : start + at_once])))
            yield "Reading passages", min(start + at_once, len(sources)), len(sources)

    def corpus(self, groups: Sequence[Sequence[Source]]) -> Corpus:
        """Return the corpus of the sources that are indexed so far."""
        with self._lock:
            if self._built is None or not self.is_current(groups):
                by_file = {str(file_of(source)): source for group in groups for source in group}
                before = self._built[2].sources if self._built else ()
                notes = (file_of(each) for each in before if isinstance(each, Note))
                self.store.forget([e for e in notes if str(e) not in by_file and not e.exists()])
                epoch, stored = self.store.epoch(), self.store.documents(by_file)
                held = [(each, stored[path]) for path, each in by_file.items() if path in stored]
                self._built = groups, epoch, Corpus(self.store, held)
            return self._built[2]

    def vectors(self, corpus: Corpus, store: VectorStore) -> RowVectors:
        """Return what has been embedded so far, by whichever process. This embeds nothing."""
        last = self._vectors
        if last and last.model != store.embedder.name:
            last = None
        if last and last.corpus is corpus and not _has_new_vectors(last, store):
            return last
        self._vectors = _load_vectors(corpus, store, last)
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


def _parsed(sources: Sequence[Source]) -> Iterator[tuple[Path, ParsedDocument]]:
    for source in sources:
        try:
            yield file_of(source), read_source(source)
        except (StorageError, LimitError) as error:
            log.warning("%s is left out of recall and search. %s", source.path, error)


def _in_batches(rows: Ids, size: int) -> Iterator[Ids]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _has_new_vectors(vectors: RowVectors, store: VectorStore) -> bool:
    """Rows are embedded in order, so it is enough to check the first and last missing ones."""
    missing = np.flatnonzero(~vectors.present)
    return bool(missing.size and store.stored(vectors.corpus.texts_to_embed(missing[[0, -1]])))


def _load_vectors(corpus: Corpus, store: VectorStore, last: RowVectors | None) -> RowVectors:
    matrix = np.zeros((corpus.size, last.matrix.shape[1] if last else 0), dtype=np.float32)
    present = np.zeros(corpus.size, dtype=bool)
    if last and last.corpus.generation == corpus.generation:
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
