"""A lesson: one message, one skill, and somebody's word on whether the two belong together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sea.models.embedder import Vector
from sea.models.kinds import Intent
from sea.routing.reading import Reading
from sea.store.guidance import Example
from sea.store.learned import Signal, Source
from sea.store.stored import hash_text

WEIGHTS: Mapping[Source, float] = {"person": 1.0, "judge": 0.5, "agent": 0.35}
MOST_TERMS = 64
PACKED_UNIT = 127


@dataclass(frozen=True, slots=True)
class Lesson:
    key: str  # the skill's
    message_hash: str
    wanted: bool
    source: Source
    vector: bytes  # packed; empty if there is none
    terms: tuple[int, ...]  # distinct
    other_terms: int  # how many more the message had
    kinds: Mapping[str, float]  # of work, that the message seemed to ask for
    # An example is scored by the router of the day. A signal has no text, so it brings its scores.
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
    def learned(cls, key: str, signal: Signal, *, with_vector: bool) -> Lesson:
        return cls(
            key,
            signal.message_hash,
            signal.wanted,
            signal.source,
            signal.vector if with_vector else b"",
            signal.terms,
            signal.other_terms,
            signal.kinds,
            signal.scores,
        )


def pack(vector: Vector | None) -> bytes:
    """Keep a unit vector in a byte for each dimension, which moves a cosine by about 0.002."""
    return b"" if vector is None else np.rint(vector * PACKED_UNIT).astype(np.int8).tobytes()
