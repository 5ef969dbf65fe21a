"""How far the lessons near a message move each skill's log-odds.

A lesson counts by how much it differs from the score that the router gives its message without
lessons. So what the router already gets right moves little. benchmarks/learning.py measures the
constants.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from sea.index.library import LibraryIndex
from sea.models.embedder import Vector
from sea.models.kinds import GENERAL
from sea.models.scale import Scale
from sea.routing.learning.lessons import WEIGHTS, Lesson, Neighbour


class SkillSimilarity:
    """Two skills are similar if their vectors differ from the library's mean in the same way."""

    def __init__(self, index: LibraryIndex) -> None:
        self._rows = index.rows
        self._matrix = index.matrix
        self._kinds = index.kinds

    @cached_property
    def _average(self) -> Vector:
        assert self._matrix is not None
        average: Vector = self._matrix.mean(axis=0)
        return average

    def generality(self, key: str) -> float:
        return float(self._kinds[self._rows[key], GENERAL]) if key in self._rows else 0.0

    def spread(self, amounts: Mapping[str, float]) -> dict[str, float]:
        """Give each of these skills the sum of all their amounts, each times its similarity."""
        keys = [key for key in amounts if key in self._rows]
        if self._matrix is None or not keys:
            return {}
        vectors = self._matrix.take([self._rows[key] for key in keys], axis=0)
        vectors -= self._average
        direction = np.array([amounts[key] for key in keys], dtype=np.float32).dot(vectors)
        return dict(zip(keys, vectors.dot(direction).tolist(), strict=True))


Scores = Callable[[Lesson], Mapping[str, float]]

MOST_TREND = 3.0
MOST_CORRECTION = 12.0

_UNRELATED = 0.075  # the likeness of unrelated messages
_PRIOR = 0.4  # the weight of the router's own score, in lessons on an identical message
_OWN, _SIMILAR = 1.1, 15.0  # turn the router's error on it, and on similar skills, into log-odds
_GENERAL_DISCOUNT = 0.9
_FALL = 0.5  # a wrong "no" does more harm than a wrong "yes"

_PARAPHRASE_FROM, _PARAPHRASE_AT = 0.4, 0.65  # in likeness
_OTHER_WORDS = 0.15  # a paraphrase may share no word, so its cosine will do, less this much
# The log-odds, for or against, that a person's lesson sets. Their "no" must fall below the
# review cut, or the judge could bring the skill back.
_SETTLED_ODDS = 3.5


def shifts_from(
    neighbours: Sequence[Neighbour],
    scores: Scores,
    similarity: SkillSimilarity,
    scale: Scale,
    most_trend: float = MOST_TREND,
) -> dict[str, float]:
    """All lessons give a small shift. A person's lesson on a close paraphrase overrides it."""
    related = [each for each in neighbours if each.likeness > _UNRELATED]
    trends = _trends(related, scores, similarity, scale)
    shifts = {key: _within(most_trend, trend) for key, trend in trends.items()}
    personal = [each for each in related if each.lesson.source == "person"]
    by_likeness = sorted(personal, key=lambda each: each.likeness)
    nearest = {each.lesson.key: each for each in by_likeness if _closeness(each)}
    for key, paraphrase in nearest.items():
        before, trend = scores(paraphrase.lesson), shifts[key]
        trust = _closeness(paraphrase) * _agreement(paraphrase.lesson, personal) ** 4
        shifts[key] += trust * (_target_shift(paraphrase.lesson, before, trend) - trend)
    return {key: _within(MOST_CORRECTION, shift) for key, shift in shifts.items()}


def _trends(
    neighbours: Sequence[Neighbour], scores: Scores, similarity: SkillSimilarity, scale: Scale
) -> dict[str, float]:
    """Compare how often a skill, and similar ones, were wanted and predicted for such messages."""
    observed, expected, total = _totals(neighbours, scores)
    errors = similarity.spread({key: observed[key] - each for key, each in expected.items()})
    from_similar = _SIMILAR * scale.slope / (1 + total)
    trends = {}
    for key, expectation in expected.items():
        surprise = math.log((_PRIOR + observed[key]) / (_PRIOR + expectation))
        trend = _OWN * surprise + from_similar * errors.get(key, 0.0)
        # Much talk in a project resembles the messages of a general skill, which its kinds serve.
        rise = 1 - _GENERAL_DISCOUNT * similarity.generality(key)
        trends[key] = trend * (rise if trend > 0 else _FALL)
    return trends


def _totals(
    neighbours: Sequence[Neighbour], scores: Scores
) -> tuple[Mapping[str, float], Mapping[str, float], float]:
    """Return the lessons' weight for each skill, the router's forecast of it, and all weight."""
    observed: defaultdict[str, float] = defaultdict(float)
    expected: defaultdict[str, float] = defaultdict(float)
    told: defaultdict[str, set[str]] = defaultdict(set)
    for lesson, _, _ in neighbours:
        told[lesson.message_hash].add(lesson.key)
    total = 0.0
    for lesson, likeness, _ in neighbours:
        weight = WEIGHTS[lesson.source] * (likeness - _UNRELATED) / (1 - _UNRELATED)
        total += weight
        before = scores(lesson)
        expected[lesson.key] += weight * before.get(lesson.key, 0.0)
        if lesson.wanted:
            observed[lesson.key] += weight
            named = told[lesson.message_hash]
            for rival, score in before.items():
                if rival not in named:
                    expected[rival] += weight * score
    return observed, expected, total


def _target_shift(lesson: Lesson, before: Mapping[str, float], trend: float) -> float:
    """Return the shift that settles a person's message, however far off the router or trend is."""
    score, tiny = before.get(lesson.key, 0.0), math.exp(-MOST_CORRECTION)
    odds = math.log((score + tiny) / (1 - score + tiny))
    if lesson.wanted:
        return max(_SETTLED_ODDS - odds, trend, 0.0)
    return min(-_SETTLED_ODDS - odds, trend, 0.0)


def _agreement(lesson: Lesson, personal: Sequence[Neighbour]) -> float:
    """Return the share of people's other lessons nearby that agree, since people make mistakes."""
    told = {each.message_hash for each, _, _ in personal if each.key == lesson.key}
    agreeing = total = 0.0
    for other, likeness, _ in personal:
        own = other.key == lesson.key
        for_a_rival = lesson.wanted and other.wanted and other.message_hash not in told
        if own or for_a_rival:
            weight = (likeness - _UNRELATED) ** 2
            total += weight
            agreeing += weight if own and other.wanted == lesson.wanted else 0
    return agreeing / total


def _closeness(neighbour: Neighbour) -> float:
    """A "no" reaches less far: its message is by nature much like those that the skill is for."""
    near = max(neighbour.likeness, neighbour.cosine - _OTHER_WORDS)
    close = min(1.0, max(0.0, (near - _PARAPHRASE_FROM) / (_PARAPHRASE_AT - _PARAPHRASE_FROM)))
    return close if neighbour.lesson.wanted else close**2


def _within(bound: float, shift: float) -> float:
    return max(-bound, min(bound, shift))
