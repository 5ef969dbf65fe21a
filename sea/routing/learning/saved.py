"""What the lessons in skills' own folders say of a message.

Anyone may have written them. So each skill's are searched apart from all other lessons, and say
nothing of another skill.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from sea.models.scale import Scale
from sea.routing.learning.lessons import Lesson, LessonSearch
from sea.routing.learning.shifts import Scores, SkillSimilarity, shifts_from
from sea.routing.policy import LEAST_SAVED_SCORE, MOST_SAVED_TREND
from sea.routing.reading import Reading
from sea.store.metadata import wording_of
from sea.store.overrides import Example

_RELATED = 0.2  # in likeness; each nearer lesson costs one routing of its message


class SavedLessons:
    """One skill's. The user's *own* examples and marks for that skill overrule them."""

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
        near = [n for n in found if n.likeness > _RELATED and n.lesson.message_hash not in hidden]
        if not near:
            return 0.0
        nearest = max(near, key=lambda each: each.likeness).lesson
        if nearest.message_hash in self._own:
            return 0.0

        def own_score(lesson: Lesson) -> Mapping[str, float]:
            return {lesson.key: max(scores(lesson).get(lesson.key, 0.0), LEAST_SAVED_SCORE)}

        return shifts_from(near, own_score, similarity, scale, MOST_SAVED_TREND)[nearest.key]
