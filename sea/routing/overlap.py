"""Which skills compete: those whose profiles say the same things, in meaning and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sea.index.entry import guided_profile, profile_text
from sea.index.progress import Progress, no_progress
from sea.index.terms import as_terms, split_words, term_of, terms_of
from sea.index.word_stats import RARITY, word_stats
from sea.models.embedder import Vector
from sea.routing.router import Router
from sea.skills.skill import Skill

# Words that any skill could say of itself. Authors are not shown them.
FILLER = frozenset(
    terms_of(
        """
        advanced agent always anything asks assist assistance assistant best better common
        complete comprehensive covers different done effective efficient everything expert general
        get good great guidance guide handle help helper helpful improve kind like make many
        mentions need powerful practice professional project provide purpose quality range related
        request result says skill solution someone stuff support task thing tool toolkit triggers
        type use useful user utility variety various want way well whenever wide work workflow
        """
    )
)


LEAST_STRENGTH = 0.5
_NEIGHBOURS = 8  # of each skill, that are looked at closely
_ROWS_A_STEP = 64  # one product for many skills reads the matrix once, and not once for each
_WORDS_KEPT = 6
_WORDS_ALONE = 1.2  # with no model, this puts the words' cosine on the scale of the two together


@dataclass(frozen=True, slots=True)
class Overlap:
    skill: Skill
    rival: Skill
    strength: float  # from 0 to 1, where the two say the very same
    words: tuple[str, ...]  # that both profiles have, the most telling first

    def to_dict(self) -> dict[str, object]:
        return {
            "skills": [self.skill.id, self.rival.id],
            "strength": round(self.strength, 2),
            "words": list(self.words),
        }


@dataclass(frozen=True, slots=True)
class _Claim:
    """What a skill says it is for."""

    weights: dict[int, float]  # by term, of unit length
    meaning: Vector | None


def rivals_of(router: Router, key: str, *, least: float = LEAST_STRENGTH) -> list[Overlap]:
    """Return the skills that compete with one, strongest first. It costs a few messages' time."""
    return _strongest_first(_Survey(router, least).around([router.index.rows[key]]))


def competing_pairs(
    router: Router, *, least: float = LEAST_STRENGTH, progress: Progress = no_progress
) -> list[Overlap]:
    """Return each pair once, strongest first. Memory grows with the skills, not with the pairs."""
    survey, count = _Survey(router, least), len(router.index.skills)
    pairs: dict[frozenset[str], Overlap] = {}
    for first in range(0, count, _ROWS_A_STEP):
        progress("Comparing skills", first, count)
        for each in survey.around(range(count)[first : first + _ROWS_A_STEP]):
            pairs.setdefault(frozenset((each.skill.key, each.rival.key)), each)
    progress("Comparing skills", count, count)
    return _strongest_first(iter(pairs.values()))


def _strongest_first(overlaps: Iterator[Overlap]) -> list[Overlap]:
    return sorted(overlaps, key=lambda each: (-each.strength, each.skill.id, each.rival.id))


class _Survey:
    def __init__(self, router: Router, least: float) -> None:
        self._index = router.index
        self._embedder = router.embedder
        self._least = least
        self._claims: dict[int, _Claim] = {}

    def around(self, rows: Sequence[int]) -> Iterator[Overlap]:
        """A manual-only skill is had by its name, so it competes with none."""
        skills = self._index.skills
        for row, neighbours in zip(rows, self._neighbours(rows), strict=True):
            for other in neighbours:
                if other != row and skills[row].automatic and skills[other].automatic:
                    yield from self._compare(row, other)

    def _neighbours(self, rows: Sequence[int]) -> Iterator[list[int]]:
        if (matrix := self._index.matrix) is not None:
            nearness = list(matrix.take(rows, axis=0) @ matrix.T)
        else:
            terms = (as_terms(list(self._claim(row).weights)) for row in rows)
            nearness = list(map(self._index.postings.scores, terms))
        offered = len(self._index.skills)
        count, nearness = min(_NEIGHBOURS + 1, offered), [each[:offered] for each in nearness]
        return (sorted(each.argpartition(-count)[-count:].tolist()) for each in nearness)

    def _compare(self, row: int, other: int) -> Iterator[Overlap]:
        skills, ours, theirs = self._index.skills, self._claim(row), self._claim(other)
        shared = {t: w * theirs.weights[t] for t, w in ours.weights.items() if t in theirs.weights}
        strength = self._strength(ours, theirs, sum(shared.values()))
        if strength >= self._least:
            yield Overlap(skills[row], skills[other], strength, self._spell(row, shared))

    def _strength(self, ours: _Claim, theirs: _Claim, in_words: float) -> float:
        if self._embedder is None or ours.meaning is None or theirs.meaning is None:
            return min(in_words * _WORDS_ALONE, 1.0)
        in_meaning = self._embedder.scale(float(ours.meaning @ theirs.meaning))
        return min((in_meaning + in_words) / 2, 1.0)

    def _claim(self, row: int) -> _Claim:
        if row not in self._claims:
            every = self._index.postings.weights(row)
            weights = {term: every[term] for term in self._spellings(row) if term in every}
            length = math.hypot(*weights.values()) or 1
            meaning = None
            if facets := self._index.entries[row].facets:
                meaning = facets.vectors()[0].sum(axis=0)
                meaning /= np.linalg.norm(meaning) or 1
            self._claims[row] = _Claim({t: w / length for t, w in weights.items()}, meaning)
        return self._claims[row]

    def _spell(self, row: int, shared: dict[int, float]) -> tuple[str, ...]:
        spellings = self._spellings(row)
        facts = word_stats().facts(as_terms(list(shared)))
        telling = dict(zip(shared, facts[:, RARITY] * list(shared.values()), strict=True))
        best = sorted(telling, key=lambda term: -telling[term])
        return tuple(spellings[term] for term in best if term not in FILLER)[:_WORDS_KEPT]

    def _spellings(self, row: int) -> dict[int, str]:
        skill, overrides = self._index.skills[row], self._index.overrides[row]
        text = "\n".join(
            [profile_text(skill.id, guided_profile(skill, overrides)), *overrides.hot_topics]
        )
        return {term_of(word): word for word in reversed(split_words(text))}
