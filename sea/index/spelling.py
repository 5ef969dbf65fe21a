"""The speller: finding the words of a vocabulary that are near a misspelt one."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

_SHORTEST = 4  # below that, every typo is another word
_TWO_EDITS_FROM = 9


class Vocabulary:
    def __init__(self, documents: Iterable[Iterable[str]]) -> None:
        self._counts = Counter(chain.from_iterable(documents))
        self._words = sorted(self._counts)
        self._lengths = np.fromiter(map(len, self._words), np.int32, len(self._words))
        codes = np.frombuffer("".join(self._words).encode("utf-32-le"), np.uint32)
        starts = np.cumsum(self._lengths) - self._lengths
        self._letters = np.bitwise_or.reduceat(np.uint32(1) << codes % 32, starts)

    def within(self, word: str, edits: int) -> list[tuple[int, str]]:
        """Return the words that are at most *edits* away, each after its distance, in order."""
        from rapidfuzz.distance import OSA  # slow to import

        letters = np.uint32(sum({1 << ord(letter) % 32 for letter in word}))
        # An edit changes the length by one and the set of letters by two, at most.
        possible = (np.bitwise_count(self._letters ^ letters) <= 2 * edits) & (
            np.abs(self._lengths - len(word)) <= edits
        )
        return sorted(
            (distance, known)
            for known in map(self._words.__getitem__, np.flatnonzero(possible).tolist())
            if (distance := OSA.distance(word, known, score_cutoff=edits)) <= edits
        )

    def nearest(self, word: str) -> str | None:
        """Return the closest word within an edit or two, and of equals the commonest."""
        if len(word) < _SHORTEST or not word.isalpha():
            return None
        ranked = (
            (distance, known[0] != word[0], -self._counts[known], known)
            for distance, known in self.within(word, 1 if len(word) < _TWO_EDITS_FROM else 2)
            if known.isalpha()
        )
        best = min(ranked, default=None)
        return best[-1] if best else None

    def completion(self, start: str) -> str | None:
        """Return the commonest word that begins with *start*."""
        if len(start) < _SHORTEST or not start.isalpha():
            return None
        return max(self.starting_with(start), key=self._counts.__getitem__, default=None)

    def starting_with(self, prefix: str) -> list[str]:
        start, end = (bisect_left(self._words, each) for each in (prefix, prefix + "\U0010ffff"))
        return self._words[start:end]

    def containing(self, part: str) -> list[str]:
        return [word for word in self._words if part in word]
