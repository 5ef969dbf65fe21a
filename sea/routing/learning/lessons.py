"""Lessons (taught examples and learned signals): reading them, and finding those near a message."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.errors import LimitError, ModelError, StorageError
from sea.index.quantization import BinaryVectors
from sea.index.vectors import VectorStore
from sea.models.bundle import default_bundle
from sea.models.embedder import Vector
from sea.models.kinds import Intent, read_intent
from sea.models.scale import Scale
from sea.routing.reading import Reading, read_message
from sea.store.entity import Entity
from sea.store.lessons import Signal, Source, read_signals, signals_revision
from sea.store.overrides import Example
from sea.store.stored import hash_text, warn_once

WEIGHTS: Mapping[Source, float] = {"person": 1.0, "judge": 0.5, "agent": 0.35}
MOST_TERMS = 64
PACKED_UNIT = 127


@dataclass(frozen=True, slots=True)
class Lesson:
    """One message, one skill, and whether the skill was wanted for the message."""

    key: str  # the skill's
    message_hash: str
    wanted: bool
    source: Source
    vector: bytes  # packed; empty if there is none
    terms: tuple[int, ...]  # distinct
    other_terms: int  # how many more the message had
    kinds: Mapping[str, float]  # of work, that the message seemed to ask for
    # An example is scored by the current router. A signal has no text, so its scores are stored.
    basis: Reading | Mapping[str, float]

    @classmethod
    def taught(cls, key: str, example: Example, reading: Reading, intent: Intent) -> Lesson:
        terms = tuple(dict.fromkeys(reading.terms))
        return cls(
            key,
            hash_text(example.message),
            example.wanted,
            "person",
            pack(reading.vector),
            terms[:MOST_TERMS],
            len(terms[MOST_TERMS:]),
            intent.likely_kinds(),
            reading,
        )

    @classmethod
    def learned(cls, key: str, signal: Signal, model: str | None) -> Lesson:
        return cls(
            key,
            signal.message_hash,
            signal.wanted,
            signal.source,
            signal.vector_of(model),
            signal.terms,
            signal.other_terms,
            signal.kinds,
            signal.scores,
        )


def pack(vector: Vector | None) -> bytes:
    """Keep a unit vector in a byte for each dimension, which moves a cosine by about 0.002."""
    return b"" if vector is None else np.rint(vector * PACKED_UNIT).astype(np.int8).tobytes()


MOST_EXAMPLES = 500  # of one skill, the last in its file; an earlier one holds for its own words


class _Signals(NamedTuple):
    stamp: str
    lessons: tuple[Lesson, ...]


class LessonCache:
    """Each skill's lessons, reread only when they change. Shared by a home's libraries."""

    def __init__(self, vectors: VectorStore | None) -> None:
        self._vectors = vectors
        self._taught: dict[tuple[str, bool], dict[Example, Lesson]] = {}
        self._learned: dict[str, _Signals] = {}

    def taught(
        self,
        key: str,
        examples: tuple[Example, ...],
        *,
        dense: bool,
        embed: bool,
        saved: bool = False,
    ) -> list[Lesson]:
        """An example whose vector cannot be had just now counts by its words."""
        embedder = StoredEmbedder(self._vectors, embed) if self._vectors and dense else None
        known, lessons = self._taught.get((key, saved), {}), {}
        for example in examples[-MOST_EXAMPLES:]:
            lesson = known.get(example)
            if lesson is None or (embedder and not lesson.vector):
                lesson = _read_example(key, example, embedder)
            if lesson:
                lessons[example] = lesson
        self._taught[key, saved] = lessons
        return list(lessons.values())

    def learned(self, entity: Entity) -> tuple[Lesson, ...]:
        stamp = signals_revision(entity)
        if not stamp:
            self._learned.pop(entity.key, None)
            return ()
        held = self._learned.get(entity.key)
        if held is None or held.stamp != stamp:
            held = self._learned[entity.key] = self._read_signals(entity, stamp)
        return held.lessons

    def _read_signals(self, entity: Entity, stamp: str) -> _Signals:
        try:
            signals = read_signals(entity)
        except StorageError as error:
            warn_once(f"{error} Until then {entity.id} is routed without what it learned.")
            signals = []
        model = self._vectors.embedder.name if self._vectors else None
        # Another model's vector cannot be compared, so such a signal counts by its words and kinds.
        lessons = (Lesson.learned(entity.key, s, model) for s in signals)
        return _Signals(stamp, tuple(lessons))


class _NoVectorError(Exception):
    """Not a `ModelError`, which would be reported for each example as if a message had failed."""


@dataclass
class StoredEmbedder:
    """Embeds through the store, so that a text is embedded once for each model."""

    vectors: VectorStore
    may_embed: bool = True

    @property
    def name(self) -> str:
        return self.vectors.embedder.name

    @property
    def scale(self) -> Scale:
        return self.vectors.embedder.scale

    def embed(self, text: str) -> Vector:
        if self.may_embed:
            try:
                vector: Vector = self.vectors.get([text])[0]
            except ModelError as error:
                warn_once(f"{error} Until then new examples count by their words.")
                self.may_embed = False
            else:
                return vector
        if stored := self.vectors.stored([text]):
            return stored[text]
        raise _NoVectorError


def _read_example(key: str, example: Example, embedder: StoredEmbedder | None) -> Lesson | None:
    try:
        try:
            reading = read_message(example.message, embedder)
        except _NoVectorError:
            reading = read_message(example.message, None)
    except LimitError:
        warn_once(f"An example of {key} is longer than a message may be. Shorten it or remove it.")
        return None
    vector = reading.vector if embedder and embedder.scale.native else None
    intent = read_intent(default_bundle().messages, reading.text, "", vector)
    # What "yes" meant was in its conversation. Such an example holds for its own wording only.
    return None if intent.is_small_talk else Lesson.taught(key, example, reading, intent)


NEIGHBOURS = 32
VECTOR_SHARE = 0.6  # of the likeness of two messages; their words have the rest
_SHORTLIST = 96
_UNSEEN_MESSAGES = 20  # so that, among few lessons, a word that all of them have still counts


class NearbyLesson(NamedTuple):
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
    ) -> list[NearbyLesson]:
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
        return list(map(NearbyLesson, lessons, likeness.tolist(), cosines.tolist()))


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
        self._signs = BinaryVectors(self._rows > centre)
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
