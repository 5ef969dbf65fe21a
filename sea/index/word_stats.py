"""What is known of a word before any library is seen, so that one skill is enough to weigh it.

The counts come from about 6,000 public skills (training/background.py).
"""

from __future__ import annotations

from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.index.spelling import Vocabulary
from sea.index.terms import Terms, as_terms

WORD_STATS_FILE = Path(__file__).with_name("word_stats.npz")

_MAX_RESPELLINGS = 5
_MIN_TYPO_LETTERS = 5  # a shorter word is one slip away from too many others


class WordFacts(NamedTuple):
    share: float  # of all running words, in skills and in English
    subject: float  # high if a skill that has it is often about it: "kubernetes", but not "step"
    jargon: float  # the log of how much commoner it is in skills than in English
    rarity: float  # from 0.5 for the commonest words to about 10
    english: float  # its share of plain English; 0 for "kubernetes"
    known: float  # 1 or 0


SHARE, SUBJECT, JARGON, RARITY = range(4)  # columns of `WordStats.facts`


class WordStats:
    def __init__(self) -> None:
        with np.load(WORD_STATS_FILE, allow_pickle=False) as counts:
            self._terms: Terms = counts["terms"]
            self._packed_spellings: bytes = counts["spellings"].tobytes()
            uses, files, profiles, english = (
                np.pad(counts[name].astype(float), (0, 1))  # the last row is for unknown words
                for name in ("skill_uses", "skill_files", "skill_profiles", "english_share")
            )
        in_skills = (uses + 4) / uses.sum()
        share = in_skills / 2 + english
        subject = 2 * np.sqrt((profiles + 0.5) / (files + 3))
        jargon = np.clip(np.log(in_skills / (2 * english + 1e-6)), -3, 3)
        rarity = np.maximum(-np.log(share) - 5, 0.5)
        self._facts = np.stack(
            [share, subject, jargon, rarity, english, uses + english > 0], axis=1
        ).astype(np.float32)

    def facts(self, terms: Terms) -> NDArray[np.float32]:
        """Return a row of WordFacts for each term."""
        places = self._terms.searchsorted(terms)
        places[self._terms.take(places, mode="clip") != terms] = -1
        return self._facts.take(places, axis=0)

    def respellings(self, word: str) -> list[str]:
        """Return the known words that are one slip of the fingers away, past the first letter."""
        if len(word) < _MIN_TYPO_LETTERS or not (word.isascii() and word.isalpha()):
            return []
        near = self._spellings.within(word, 1)
        return [each for _, each in near if each[0] == word[0]][:_MAX_RESPELLINGS]

    @cached_property
    def _spellings(self) -> Vocabulary:
        return Vocabulary([self._packed_spellings.decode().split()])


@cache
def word_stats() -> WordStats:
    return WordStats()


@lru_cache(maxsize=1 << 14)
def word_facts(term: int) -> WordFacts:
    return WordFacts(*word_stats().facts(as_terms([term]))[0].tolist())
