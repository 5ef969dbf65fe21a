"""Each skill's lessons in memory, read again only when their file has changed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sea.errors import LimitError, ModelError, StorageError
from sea.index.vectors import VectorStore
from sea.models.bundle import default_bundle
from sea.models.embedder import Vector
from sea.models.kinds import read_intent
from sea.models.scale import Scale
from sea.routing.learning.lesson import Lesson
from sea.routing.reading import read_message
from sea.store import learned
from sea.store.entity import Entity
from sea.store.guidance import Example
from sea.store.stored import warn_once

MOST_EXAMPLES = 500  # of one skill, the last in its file; an earlier one still pins its message


class _Signals(NamedTuple):
    stamp: str
    lessons: tuple[Lesson, ...]


class Shelf:
    """Shared by a home's libraries. Each asks only for its own skills."""

    def __init__(self, vectors: VectorStore | None) -> None:
        self._vectors = vectors
        self._taught: dict[str, dict[Example, Lesson]] = {}
        self._learned: dict[str, _Signals] = {}

    def taught(
        self, key: str, examples: tuple[Example, ...], *, dense: bool, embed: bool
    ) -> list[Lesson]:
        """An example whose vector cannot be had just now counts by its words."""
        embedder = StoredEmbedder(self._vectors, embed) if self._vectors and dense else None
        known, lessons = self._taught.get(key, {}), {}
        for example in examples[-MOST_EXAMPLES:]:
            lesson = known.get(example)
            if lesson is None or (embedder and not lesson.vector):
                lesson = _read_example(key, example, embedder)
            if lesson:
                lessons[example] = lesson
        self._taught[key] = lessons
        return list(lessons.values())

    def learned(self, entity: Entity) -> tuple[Lesson, ...]:
        stamp = learned.signals_revision(entity)
        if not stamp:
            self._learned.pop(entity.key, None)
            return ()
        held = self._learned.get(entity.key)
        if held is None or held.stamp != stamp:
            held = self._learned[entity.key] = self._read_signals(entity, stamp)
        return held.lessons

    def _read_signals(self, entity: Entity, stamp: str) -> _Signals:
        try:
            signals = learned.read_signals(entity)
        except StorageError as error:
            warn_once(f"{error} Until then {entity.id} is routed without what it learned.")
            signals = []
        model = self._vectors.embedder.name if self._vectors else None
        # Another model's vector cannot be compared, so such a signal counts by its words and kinds.
        lessons = (Lesson.learned(entity.key, s, with_vector=s.model == model) for s in signals)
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
    return Lesson.taught(key, example, reading, intent)
