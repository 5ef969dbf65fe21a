"""What lessons do to a skill's score: shifts of its log-odds, and the kinds of work that it serves.

A lesson counts by how much it differs from the score that the router gives its message without
lessons. So what the router already gets right moves little. benchmarks/learning.py measures the
constants.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from sea.index.library import LibraryIndex
from sea.models.classifier import Floats
from sea.models.embedder import Vector
from sea.models.kinds import GENERAL, KIND_NAMES, KINDS
from sea.models.scale import Scale
from sea.routing.learning.lessons import WEIGHTS, Lesson, LessonSearch, NearbyLesson
from sea.routing.policy import LEAST_SAVED_SCORE, MOST_SAVED_TREND
from sea.routing.reading import Reading
from sea.store.metadata import wording_of
from sea.store.overrides import Example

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

_SAVED_RELATED = 0.2  # in likeness; each nearer lesson costs one routing of its message

_KIND_LIKELY = 0.75  # a lesson on a doubtful kind brought more needless skills than wanted ones
_KIND_PRIOR = 0.5  # the skill's own text, counted in lessons
_KIND_AGAINST = 0.3  # one wrong message says little against a whole kind of work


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


def shifts_from(
    neighbours: Sequence[NearbyLesson],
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
    neighbours: Sequence[NearbyLesson], scores: Scores, similarity: SkillSimilarity, scale: Scale
) -> dict[str, float]:
    """Compare how often a skill, and similar ones, were wanted and predicted for such messages."""
    observed, expected, total = _totals(neighbours, scores)
    errors = similarity.spread({key: observed[key] - each for key, each in expected.items()})
    from_similar = _SIMILAR * scale.slope / (1 + total)
    trends = {}
    for key, expectation in expected.items():
        surprise = math.log((_PRIOR + observed[key]) / (_PRIOR + expectation))
        trend = _OWN * surprise + from_similar * errors.get(key, 0.0)
        # A general skill rises less: many messages resemble its own, and its kinds cover them.
        rise = 1 - _GENERAL_DISCOUNT * similarity.generality(key)
        trends[key] = trend * (rise if trend > 0 else _FALL)
    return trends


def _totals(
    neighbours: Sequence[NearbyLesson], scores: Scores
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


def _agreement(lesson: Lesson, personal: Sequence[NearbyLesson]) -> float:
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


def _closeness(neighbour: NearbyLesson) -> float:
    """A "no" reaches less far: its message is by nature much like those that the skill is for."""
    near = max(neighbour.likeness, neighbour.cosine - _OTHER_WORDS)
    close = min(1.0, max(0.0, (near - _PARAPHRASE_FROM) / (_PARAPHRASE_AT - _PARAPHRASE_FROM)))
    return close if neighbour.lesson.wanted else close**2


def _within(bound: float, shift: float) -> float:
    return max(-bound, min(bound, shift))


class SavedLessons:
    """The lessons in one skill's folder, which the user's *own* examples and marks overrule.

    Anyone may have written them, so they are searched apart and move no other skill.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        lessons: Sequence[Lesson],
        own: Sequence[Lesson],
        width: int,
    ) -> None:
        self._own = {each.message_hash for each in own}
        self._verdicts = {wording_of(each.message): each.wanted for each in examples}
        saved = [each for each in lessons if each.message_hash not in self._own]
        self._search = LessonSearch([*saved, *own], width) if saved else None

    def verdict(self, wording: str, hashes: Collection[str]) -> bool | None:
        return self._verdicts.get(wording) if self._own.isdisjoint(hashes) else None

    def shift(
        self,
        reading: Reading,
        hashes: Sequence[str],
        hidden: Collection[str],
        scores: Scores,
        similarity: SkillSimilarity,
        scale: Scale,
    ) -> float:
        found = self._search.nearest(reading, scale, hashes) if self._search else []
        near = [
            n for n in found if n.likeness > _SAVED_RELATED and n.lesson.message_hash not in hidden
        ]
        if not near:
            return 0.0
        nearest = max(near, key=lambda each: each.likeness).lesson
        if nearest.message_hash in self._own:
            return 0.0

        def own_score(lesson: Lesson) -> Mapping[str, float]:
            return {lesson.key: max(scores(lesson).get(lesson.key, 0.0), LEAST_SAVED_SCORE)}

        return shifts_from(near, own_score, similarity, scale, MOST_SAVED_TREND)[nearest.key]


def taught_kinds(index: LibraryIndex, lessons: Iterable[Lesson]) -> dict[str, Floats]:
    """Return, for each skill with lessons, its row of `index.kinds` as they amend it.

    A lesson counts as far as the skill is general: a bug in a payment, taught for the payment
    provider's skill, does not make that the skill for every bug. It also counts only as far as no
    other skill serves the kind, since a message that asks for two things is taught for one.
    """
    tallies: defaultdict[str, Floats] = defaultdict(lambda: np.zeros((2, len(KINDS)), np.float32))
    for lesson in lessons:
        for kind, chance in lesson.kinds.items():
            if kind in KINDS and chance >= _KIND_LIKELY:
                tallies[lesson.key][int(lesson.wanted), KIND_NAMES.index(kind)] += (
                    WEIGHTS[lesson.source] * chance
                )
    found = {}
    general = index.general_kinds if tallies else index.general_kinds[:0]
    served = general[:, :GENERAL] * general[:, GENERAL, None]
    for key, (against, in_favour) in tallies.items():
        own = found[key] = index.kinds[index.rows[key]].copy()
        others = served[index.general_rows != index.rows[key]].max(axis=0, initial=0)
        in_favour = in_favour * own[GENERAL] * (1 - others) ** 2
        total = _KIND_PRIOR + in_favour + _KIND_AGAINST * against
        own[:GENERAL] = (_KIND_PRIOR * own[:GENERAL] + in_favour) / total
    return found
