"""The documents that one request can see, and BM25 statistics over those documents alone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from sea.index.spelling import Vocabulary
from sea.index.terms import term_of, token_of
from sea.index.word_stats import word_facts
from sea.memory.note import Note
from sea.memory.passages import (
    ROW_BITS,
    Ids,
    PassageStore,
    Piece,
    Source,
    StoredDocument,
    text_to_embed,
)

Scores: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Value = TypeVar("Value", bound=np.generic)

_K1, _B = 1.2, 0.75  # BM25's parameters
_CARD_WEIGHT = 4  # a word in the name, tags, triggers or description counts as this many
_CACHED_WORDS = 2048


@dataclass(frozen=True, slots=True)
class WordScores:
    """Where one word occurs, and what it adds to the BM25 score of each place."""

    rows: Ids
    row_scores: Scores
    documents: Ids
    document_scores: Scores
    found_in: int  # rows, in the whole corpus
    weight: float  # IDF, for weighing the words of a question
    carded: Ids  # the documents whose card (name, tags, triggers, description) has it
    uncarded_rows: Ids  # its rows in the other documents


class Corpus:
    """Documents as numbered rows: for each, its card (a summary) and then its passages."""

    def __init__(
        self, store: PassageStore, documents: Sequence[tuple[Source, StoredDocument]]
    ) -> None:
        self._store, self._documents = store, documents
        self.generation = store.generation()
        self.sources = [source for source, _ in documents]
        sizes = np.array([len(stored.lengths) for _, stored in documents], dtype=np.int64)
        self._sizes = sizes
        self.size = int(sizes.sum())
        self.cards: Ids = np.cumsum(sizes) - sizes
        self.ends: Ids = self.cards + sizes
        self.document_of: Ids = np.repeat(np.arange(len(sizes)), sizes)
        self._document_ids = np.array([stored.id for _, stored in documents], dtype=np.int64)
        places = np.arange(self.size) - self.cards[self.document_of]
        self.ids: Ids = (self._document_ids[self.document_of] << ROW_BITS) + places
        self._by_id = np.argsort(self.ids)
        self._sorted_ids = np.append(self.ids[self._by_id], np.iinfo(np.int64).max)
        lengths = np.concatenate([np.empty(0), *(stored.lengths for _, stored in documents)])
        self._row_norm = _length_norm(lengths)
        self._document_norm = _length_norm(np.bincount(self.document_of, lengths))
        self._weights = np.where(places == 0, _CARD_WEIGHT, 1)
        self._postings = lru_cache(_CACHED_WORDS)(self._read_postings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._store.vocabularies(self._document_ids.tolist()))

    @cached_property
    def of_notes(self) -> Flags:
        """Whether each row is a note's."""
        is_note = np.fromiter((isinstance(each, Note) for each in self.sources), dtype=bool)
        return self.spread(is_note)

    @cached_property
    def note_rows(self) -> int:
        return int(np.count_nonzero(self.of_notes))

    @property
    def whole(self) -> Corpus:
        return self

    def postings(self, word: str) -> WordScores:
        return self._postings(token_of(word))

    def knows(self, word: str) -> bool:
        return bool(self.postings(word).found_in)

    def corrections(self, words: Iterable[str]) -> dict[str, str]:
        """Map each word that no row has to a completion of it, or to the nearest spelling."""
        guesses = {word: self._guess(word) for word in words if not self.knows(word)}
        return {word: known for word, known in guesses.items() if known}

    def rows_with_phrase(self, words: Sequence[str]) -> Ids:
        return self._visible(self._store.rows_with_phrase(list(map(token_of, words))))

    def pieces(self, rows: Sequence[int] | Ids) -> list[Piece]:
        return self._store.pieces(self.ids[np.asarray(rows, dtype=np.int64)].tolist())

    def texts_to_embed(self, rows: Ids) -> list[str]:
        documents = self.document_of[rows].tolist()
        return [
            text_to_embed(self.sources[document], piece)
            for document, piece in zip(documents, self.pieces(rows), strict=True)
        ]

    def spread(self, by_document: NDArray[Value]) -> NDArray[Value]:
        """Give each row the value of its document."""
        return by_document.repeat(self._sizes)

    def best_of_each_document(self, scores: Scores) -> Scores:
        return np.maximum.reduceat(scores, self.cards)

    def _guess(self, word: str) -> str | None:
        completion = None if is_known(word) else self.vocabulary.completion(word)
        return completion or self.vocabulary.nearest(word)

    def _visible(self, ids: Ids) -> Ids:
        places = self._sorted_ids.searchsorted(ids)
        rows: Ids = self._by_id[places[self._sorted_ids[places] == ids]]
        return rows

    def _read_postings(self, token: str) -> WordScores:
        found = self._visible(self._store.occurrences(token))
        rows, counts = np.unique(found, return_counts=True)
        by_document = np.bincount(self.document_of[rows], counts * self._weights[rows])
        documents = np.flatnonzero(by_document)
        rarity = _idf(len(rows), self.size)
        carded = self.document_of[rows[self._weights[rows] == _CARD_WEIGHT]]
        is_carded = np.zeros(len(self.sources), dtype=bool)
        is_carded[carded] = True
        return WordScores(
            rows=rows,
            row_scores=rarity * _saturated(counts, self._row_norm[rows]),
            documents=documents,
            document_scores=_idf(len(documents), len(self.sources))
            * _saturated(by_document[documents], self._document_norm[documents]),
            # In a small corpus, one absent word must not outweigh all of those that are there.
            weight=_idf(min(max(len(rows), 2), self.size), self.size),
            found_in=len(rows),
            carded=carded,
            uncarded_rows=rows[~is_carded[self.document_of[rows]]],
        )


class SubCorpus(Corpus):
    """Some of a corpus's documents, in its order, with the whole corpus's word statistics."""

    def __init__(self, whole: Corpus, documents: Ids) -> None:
        super().__init__(whole._store, [whole._documents[each] for each in documents.tolist()])
        self._whole = whole
        self.rows_in_whole: Ids = np.arange(self.size) + self.spread(
            whole.cards[documents] - self.cards
        )
        self._own_row = _renumbering(self.rows_in_whole, whole.size)
        self._own_document = _renumbering(documents, len(whole.sources))

    @property
    def whole(self) -> Corpus:
        return self._whole

    def _read_postings(self, token: str) -> WordScores:
        every = self._whole._postings(token)
        rows, documents = self._own_row[every.rows], self._own_document[every.documents]
        return replace(
            every,
            rows=_kept(rows),
            row_scores=every.row_scores[rows >= 0],
            documents=_kept(documents),
            document_scores=every.document_scores[documents >= 0],
            carded=_kept(self._own_document[every.carded]),
            uncarded_rows=_kept(self._own_row[every.uncarded_rows]),
        )


def is_known(word: str) -> bool:
    """Say whether the shipped word statistics have *word*, so it is unlikely to be a typo."""
    return bool(word_facts(term_of(word)).known)


def _renumbering(chosen: Ids, total: int) -> Ids:
    """Return each number's place among the *chosen*, or -1."""
    places = np.full(total, -1, dtype=np.int64)
    places[chosen] = np.arange(len(chosen))
    return places


def _kept(places: Ids) -> Ids:
    kept: Ids = places[places >= 0]
    return kept


def _idf(found_in: int, total: int) -> float:
    return math.log1p((total - found_in + 0.5) / (found_in + 0.5))


def _length_norm(lengths: NDArray[np.number]) -> Scores:
    mean = max(float(lengths.sum()) / max(len(lengths), 1), 1.0)
    relative: Scores = lengths.astype(float) / mean
    return _K1 * (1 - _B + _B * relative)


def _saturated(counts: NDArray[np.number], norm: Scores) -> Scores:
    frequency: Scores = counts.astype(float)
    return frequency * (_K1 + 1) / (frequency + norm)
