"""A multi-label text classifier over n-grams and, if there is one, the text's vector.

Character n-grams work in every script and tolerate typos, so it also works with no encoder.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Grams: TypeAlias = NDArray[np.uint32]
Fields: TypeAlias = Sequence[tuple[Grams, float]]  # the parts of a text, each with its weight

_MIXER = np.uint32(0x01000193)
_UNSPACED_FROM = 0x2E80  # in these scripts one character is about a word
_WORD = re.compile(r"[^\W\d_]+|[?!]")
_NOISE = re.compile(r"[\s*`_#>|]+")
_NUMBER = re.compile(r"\d+")


def ngrams(text: str, field: int = 0, *, characters: bool = True) -> Grams:
    """Hash words, pairs of words, and runs of three and four characters (one and two in CJK).

    The same n-gram gets another hash in each *field*.
    """
    text = _NUMBER.sub("0", _NOISE.sub(" ", unicodedata.normalize("NFKC", f" {text} ").lower()))
    words = [crc32(word.encode(errors="replace")) for word in _WORD.findall(text)]
    pairs = [(31 * one + other) & 0xFFFFFFFF for one, other in pairwise([0, *words])]
    parts = [np.array(words + pairs, np.uint32)]
    if characters or not text.isascii():
        ones = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
        twos = ones[:-1] * _MIXER + ones[1:]
        threes = twos[:-1] * _MIXER + ones[2:]
        if characters:
            parts += threes, threes[:-1] * _MIXER + ones[3:]
        if not text.isascii():
            unspaced = ones >= _UNSPACED_FROM
            parts += ones[unspaced], twos[unspaced[:-1] | unspaced[1:]]
    return np.concatenate(parts) + np.uint32(field * 0x3C6EF372 & 0xFFFFFFFF)


@dataclass(frozen=True, slots=True)
class NgramVocabulary:
    grams: Grams  # sorted
    rarity: Floats  # each one's inverse document frequency

    def weigh(self, fields: Fields) -> tuple[NDArray[np.intp], Floats]:
        """Return the rows of the known n-grams and their tf-idf, scaled to each field's weight."""
        rows, weights = [], []
        for grams, length in fields:
            distinct = np.unique(grams)
            places = self.grams.searchsorted(distinct)
            known = places[self.grams.take(places, mode="clip") == distinct]
            rarity = self.rarity.take(known)
            rows.append(known)
            weights.append(rarity * np.float32(length / (float(rarity @ rarity) + 50) ** 0.5))
        return np.concatenate(rows), np.concatenate(weights)


@dataclass(frozen=True, slots=True)
class Classifier:
    """One logistic regression for each label."""

    vocabulary: NgramVocabulary
    weights: NDArray[np.int8]  # a row for each n-gram, a column for each label
    step: Floats  # for each label, the scale of its 8-bit weights
    with_vector: Floats  # a row for each label: weights for the vector, the cues and 1
    without_vector: Floats  # the same, for the n-grams' sum, the cues and 1

    def predict(self, fields: Fields, cues: Sequence[float], vector: Floats | None) -> Floats:
        """Return each label's probability. *vector* must be from the encoder it was fitted on."""
        rows, amounts = self.vocabulary.weigh(fields)
        log_odds = amounts.dot(self.weights.take(rows, axis=0).astype(np.float32)) * self.step
        rest = np.array([*cues, 1], np.float32)
        if vector is None:
            log_odds = self.without_vector[:, 0] * log_odds + self.without_vector[:, 1:].dot(rest)
        else:
            log_odds += np.vecdot(self.with_vector, np.concatenate([vector, rest]))
        return logistic(log_odds)


def logistic(log_odds: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return probabilities
