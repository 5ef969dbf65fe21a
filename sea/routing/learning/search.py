"""Finding the lessons whose messages are most like a new one, by vector and by words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.index.signs import Signs
from sea.models.embedder import Vector
from sea.models.scale import Scale
from sea.routing.learning.lesson import MOST_TERMS, PACKED_UNIT, Lesson
from sea.routing.reading import Reading

NEIGHBOURS = 32
VECTOR_SHARE = 0.6  # of the likeness of two messages; their words have the rest
_SHORTLIST = 96
_UNSEEN_MESSAGES = 20  # so that, among few lessons, a word that all of them have still counts


class Neighbour(NamedTuple):
    lesson: Lesson
    likeness: float  # 1 for the same message, and about 0 for an unrelated one
    cosine: float


class LessonSearch:
    """Immutable. Comparing every vector would cost more than the rest of a decision."""

    def __init__(self, lessons: Sequence[Lesson], width: int) -> None:
        self.lessons = lessons
        self._words = _Words(lessons)
        self._vectors = _Vectors(lessons, width) if width else None
        self._rows_by_hash: defaultdict[str, list[int]] = defaultdict(list)
        for row, lesson in enumerate(lessons):
            self._rows_by_hash[lesson.message_hash].append(row)

    def nearest(
        self, reading: Reading, scale: Scale, hashes: Sequence[str] = ()
    ) -> list[Neighbour]:
        """*hashes* are those that the message itself may be stored under."""
        vector, by_words = reading.vector, self._words.cosines(reading.terms)
        if same := [row for each in hashes for row in self._rows_by_hash.get(each, ())]:
            by_words[same] = 1  # a signal keeps too few of its words to show that
        if vector is None or self._vectors is None:
            rows = _best(by_words, NEIGHBOURS)
            likeness = cosines = by_words[rows]
        else:
            rows = np.arange(len(by_words))
            if len(rows) > _SHORTLIST:
                rows = _best(_mixed(self._vectors.rough_cosines(vector), by_words), _SHORTLIST)
            exact = scale(self._vectors.cosines(vector, rows))
            cosines = np.where(self._vectors.present[rows], exact, by_words[rows])
            likeness = _mixed(cosines, by_words[rows])
            best = _best(likeness, NEIGHBOURS)
            rows, likeness, cosines = rows[best], likeness[best], cosines[best]
        lessons = map(self.lessons.__getitem__, rows.tolist())
        return list(map(Neighbour, lessons, likeness.tolist(), cosines.tolist()))


def _mixed(cosines: NDArray[np.float32], by_words: NDArray[np.float32]) -> NDArray[np.float32]:
    return VECTOR_SHARE * cosines + (1 - VECTOR_SHARE) * by_words


def _best(values: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    if len(values) <= count:
        return np.arange(len(values))
    cut = np.partition(values, -count)[-count]  # several times as fast as `argpartition`
    above, level = (values > cut).nonzero()[0], (values == cut).nonzero()[0]
    return np.concatenate([above, level[: count - len(above)]])


class _Vectors:
    def __init__(self, lessons: Sequence[Lesson], width: int) -> None:
        blank = bytes(width)
        packed = b"".join(each.vector if len(each.vector) == width else blank for each in lessons)
        self._rows = np.frombuffer(packed, dtype=np.int8).reshape(len(lessons), width)
        self.present = np.array([len(each.vector) == width for each in lessons])
        sample = self._rows[:: 1 + len(lessons) // 256]
        centre = np.floor(sample.mean(axis=0)).astype(np.int8)
        self._signs = Signs(self._rows > centre)
        self._centre = (centre + np.float32(0.5)) / PACKED_UNIT

    def rough_cosines(self, vector: Vector) -> NDArray[np.float32]:
        return self._signs.rough_cosines(vector > self._centre)

    def cosines(self, vector: Vector, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return self._rows[rows].astype(np.float32) @ vector / PACKED_UNIT


class _Words:
    """Postings for the cosine between two sets of terms, each term weighed by its rarity."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        self._size = size = len(lessons)
        terms = np.fromiter(chain.from_iterable(each.terms for each in lessons), dtype=np.uint32)
        order = np.argsort(terms)
        self._rows = np.repeat(np.arange(size), [len(each.terms) for each in lessons])[order]
        distinct, starts, counts = np.unique(terms[order], return_index=True, return_counts=True)
        squares = np.log((size + _UNSEEN_MESSAGES) / (counts + 1)) ** 2
        self._rarest = float(np.log(size + _UNSEEN_MESSAGES) ** 2)
        spans = zip(starts.tolist(), (starts + counts).tolist(), squares.tolist(), strict=True)
        self._spans = dict(zip(distinct.tolist(), spans, strict=True))
        each_square = np.repeat(squares, counts)
        usual = np.log((size + _UNSEEN_MESSAGES) / 2) ** 2  # a guess, for words not kept
        others = np.array([each.other_terms for each in lessons]) * usual
        lengths = np.sqrt(np.bincount(self._rows, each_square, size) + others)
        self._weights = (each_square / lengths[self._rows]).astype(np.float32)

    def cosines(self, terms: Sequence[int]) -> NDArray[np.float32]:
        distinct = list(dict.fromkeys(terms))
        spans = [span for term in distinct if (span := self._spans.get(term))][:MOST_TERMS]
        if not spans:
            return np.zeros(self._size, dtype=np.float32)
        unknown = (len(distinct) - len(spans)) * self._rarest
        length = (sum(square for _, _, square in spans) + unknown) ** 0.5
        rows = np.concatenate([self._rows[start:end] for start, end, _ in spans])
        weights = np.concatenate([self._weights[start:end] for start, end, _ in spans])
        return np.bincount(rows, weights / length, self._size).astype(np.float32)
