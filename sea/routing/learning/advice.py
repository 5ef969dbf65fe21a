"""Applying lessons to a router: score shifts, taught messages and taught kinds of work."""

from __future__ import annotations

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from sea.index.vectors import VectorStore
from sea.models.scale import BUILT_IN_SCALE, Scale
from sea.routing.learning.lessons import Lesson, LessonCache, LessonSearch
from sea.routing.learning.shifts import SavedLessons, SkillSimilarity, shifts_from, taught_kinds
from sea.routing.learning.topics import TopicUpdater
from sea.routing.policy import Advice
from sea.routing.ranking import Ranking
from sea.routing.reading import Reading
from sea.routing.router import Router
from sea.store.entity import Entity
from sea.store.lessons import Documents
from sea.store.metadata import wording_of
from sea.store.overrides import NO_OVERRIDES, Example, Overrides
from sea.store.store import Cursor, Store
from sea.store.stored import hash_text

_LEAST_SCORE = 0.002  # of a rival that is worth remembering


class Learning:
    """One for each home. Safe to share between threads and libraries."""

    def __init__(self, store: Store, vectors: VectorStore | None) -> None:
        self._store = store
        self._cache = LessonCache(vectors)
        self._topics = TopicUpdater()

    def advised(
        self, router: Router, *, embed: bool = True, earlier: Router | None = None
    ) -> Router:
        """Return *router* with its library's lessons. Without *embed*, never wait for vectors.

        The signals of an *earlier* router over the same skills are not read again.
        """
        rows = earlier and earlier.index.rows
        same = (
            earlier and (rows is router.index.rows or rows == router.index.rows) and earlier.lessons
        )
        known = same if isinstance(same, LiveLessons) else None
        return _with(router, LiveLessons(router, self._store, self._cache, known, embed=embed))

    def record(self, router: Router) -> None:
        """Update the learned topics, since a skill or its examples may have been edited by hand."""
        live = router.lessons
        if not (isinstance(live, LiveLessons) and router.settings.learn):
            return
        for skill in router.index.skills:
            examples = router.overrides.get(skill.key, NO_OVERRIDES).examples
            entity = live.entities[skill.key]
            self._topics.follow(skill, entity, examples, live.signals_of(skill.key))


class BaseScores:
    """The scores of a lesson's message with no lessons applied. An example is routed on demand."""

    def __init__(self, router: Router) -> None:
        self._router = without_lessons(router)
        self._known: dict[tuple[str, str], Mapping[str, float]] = {}

    def __call__(self, lesson: Lesson) -> Mapping[str, float]:
        scores = lesson.basis
        if isinstance(scores, Reading):
            name = lesson.key, lesson.message_hash
            if name not in self._known:
                self._known[name] = plain_scores(self._router, scores, lesson.key)
            scores = self._known[name]
        return scores


class LiveLessons:
    """One snapshot's examples, and the signals as they are now."""

    def __init__(
        self,
        router: Router,
        store: Store,
        cache: LessonCache,
        known: LiveLessons | None,
        *,
        embed: bool,
    ) -> None:
        self._router = router
        self._known_hashes = store.known_hashes
        self._cache = cache
        self._scorer = BaseScores(router)
        self._similarity = SkillSimilarity(router.index)
        self._verdicts: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self._hashes: defaultdict[str, set[str]] = defaultdict(set)  # by wording, like the verdicts
        self._taught: list[Lesson] = []
        self._saved_lessons: dict[str, list[Lesson]] = {}
        self._with_examples: dict[str, Overrides] = (
            known._with_examples
            if known and known._router.overrides is router.overrides
            else {
                key: own
                for key in router.index.rows
                if (own := router.overrides.get(key, NO_OVERRIDES)).examples or own.saved_examples
            }
        )
        read = partial(cache.taught, dense=router.embedder is not None, embed=embed)
        for key, own in self._with_examples.items():
            self._taught += read(key, own.examples)
            if own.saved_examples:
                self._saved_lessons[key] = read(key, own.saved_examples, saved=True)
            for example in own.examples:
                self._verdicts[wording_of(example.message)][key] = example.wanted
            for example in (*own.examples, *own.saved_examples):
                self._hashes[wording_of(example.message)].add(hash_text(example.message))
        self._lock: threading.Lock = threading.Lock()
        self._changes = store.changes
        self._cursor: Cursor = store.changes().cursor
        self._learned: dict[str, tuple[Lesson, ...]] = {}
        self.entities: Mapping[str, Entity]
        if known:
            with known._lock:
                self.entities, self._cursor = known.entities, known._cursor
                self._learned |= known._learned
        else:
            skills = router.index.skills if router.settings.learn else ()
            self.entities = {s.key: e for s, e in zip(skills, store.of_each(skills), strict=True)}
            self._read(self.entities)
        self._gather()

    def advise(self, reading: Reading, /, left_out: str | None = None) -> Advice:
        self.catch_up()
        wording = wording_of(reading.message) if self._verdicts else ""
        taught: dict[str, bool] = {}
        for each in self._known_hashes(reading.message) if self._marks else ():
            taught |= self._marks.get(each, {})
        taught |= self._verdicts.get(wording, {})
        if left_out is None:
            return Advice(self._shifts(reading), taught, self._kinds)
        hidden = self._hashes_of(left_out)
        taught = {} if wording_of(reading.message) == wording_of(left_out) else taught
        lessons = self._search.lessons if self._search else ()
        others = (each for each in lessons if each.message_hash not in hidden)
        return Advice(
            self._shifts(reading, hidden), taught, taught_kinds(self._router.index, others)
        )

    def advise_saved(self, reading: Reading, /, left_out: str | None = None) -> Advice:
        shifts: dict[str, float] = {}
        taught: dict[str, bool] = {}
        if not self._saved:
            return Advice()
        wording, hashes = wording_of(reading.message), list(self._hashes_of(reading.message))
        hidden = () if left_out is None else self._hashes_of(left_out)
        is_left_out = left_out is not None and wording == wording_of(left_out)
        weighing = self._scorer, self._similarity, self._scale_of(reading)
        for key, saved in self._saved.items():
            if not is_left_out and (verdict := saved.verdict(wording, hashes)) is not None:
                taught[key] = verdict
            elif shift := saved.shift(reading, hashes, hidden, *weighing):
                shifts[key] = shift
        return Advice(shifts, taught)

    def catch_up(self) -> None:
        if not self.entities or self._changes(self._cursor).lessons == frozenset():
            return
        with self._lock:
            cursor, _, keys = self._changes(self._cursor)
            if self._read(self.entities if keys is None else self.entities.keys() & keys):
                self._gather()
            self._cursor = cursor

    def signals_of(self, key: str) -> tuple[Lesson, ...]:
        self.catch_up()
        return self._learned.get(key, ())

    def _hashes_of(self, message: str) -> set[str]:
        return {*self._known_hashes(message), *self._hashes.get(wording_of(message), ())}

    def _scale_of(self, reading: Reading) -> Scale:
        embedder = self._router.embedder
        return embedder.scale if embedder and reading.vector is not None else BUILT_IN_SCALE

    def _shifts(self, reading: Reading, hidden: Collection[str] = ()) -> dict[str, float]:
        search, scale = self._search, self._scale_of(reading)
        if search is None:
            return {}
        neighbours = search.nearest(reading, scale, self._known_hashes(reading.message))
        if hidden:
            neighbours = [each for each in neighbours if each.lesson.message_hash not in hidden]
        return shifts_from(neighbours, self._scorer, self._similarity, scale)

    def _read(self, keys: Iterable[str]) -> bool:
        fresh = {key: self._cache.learned(self.entities[key]) for key in keys}
        changed = {key: each for key, each in fresh.items() if each != self._learned.get(key, ())}
        self._learned |= changed
        return bool(changed)

    def _gather(self) -> None:
        taught = {(each.key, each.message_hash) for each in self._taught}
        # Examples have unkeyed hashes, since those are never stored. A signal for the same message
        # is given that hash too, so that the two match.
        messages = (
            each.message
            for own in self._with_examples.values()
            for each in (*own.examples, *own.saved_examples)
        )
        plain = {hashes[-1]: hashes[0] for hashes in map(self._known_hashes, messages)}
        signals = (
            replace(each, message_hash=plain[each.message_hash])
            if each.message_hash in plain
            else each
            for each in chain.from_iterable(self._learned.values())
        )
        others = [each for each in signals if (each.key, each.message_hash) not in taught]
        self._marks = _marks_in(others)
        lessons, width = self._taught + others, _vector_width(self._router)
        self._kinds = taught_kinds(self._router.index, lessons)
        self._search = LessonSearch(lessons, width) if lessons else None
        personal: defaultdict[str, list[Lesson]] = defaultdict(list)
        for each in lessons if self._saved_lessons else ():
            if each.source == "person":
                personal[each.key].append(each)
        self._saved = {
            key: SavedLessons(self._with_examples[key].saved_examples, saved, personal[key], width)
            for key, saved in self._saved_lessons.items()
        }


class TenantLessons:
    """A tenant's own lessons, on top of the shared ones that *router* has. Immutable."""

    def __init__(
        self,
        router: Router,
        examples: Mapping[str, Iterable[Example]],
        lessons: Sequence[Lesson],
        store: Store,
        documents: Callable[[str], Documents],
    ) -> None:
        self.documents = documents  # where what it learns of a skill goes, by the skill's key
        self._shared, self._known_hashes = router.lessons, store.known_hashes
        self._scorer, self._similarity = BaseScores(router), SkillSimilarity(router.index)
        self._scale = router.embedder.scale if router.embedder else BUILT_IN_SCALE
        self._taught: defaultdict[str, dict[str, bool]] = defaultdict(dict)  # by wording
        for key, each in examples.items():
            for example in each:
                self._taught[wording_of(example.message)][key] = example.wanted
        self._marks, self._kinds = _marks_in(lessons), taught_kinds(router.index, lessons)
        self._search = LessonSearch(lessons, _vector_width(router)) if lessons else None

    def advise(self, reading: Reading, /) -> Advice:
        shared = self._shared.advise(reading) if self._shared else Advice()
        if not (self._search or self._taught):
            return shared
        shifts, taught = dict(shared.shifts), dict(shared.taught)
        if self._search:
            scale = BUILT_IN_SCALE if reading.vector is None else self._scale
            hashes = self._known_hashes(reading.message)
            for each in hashes:
                taught |= self._marks.get(each, {})
            near = self._search.nearest(reading, scale, hashes)
            for key, shift in shifts_from(near, self._scorer, self._similarity, scale).items():
                shifts[key] = shifts.get(key, 0.0) + shift
        taught |= self._taught.get(wording_of(reading.message), {})
        return replace(shared, shifts=shifts, taught=taught, kinds={**shared.kinds, **self._kinds})

    def advise_saved(self, reading: Reading, /) -> Advice:
        return self._shared.advise_saved(reading) if self._shared else Advice()


def _marks_in(lessons: Iterable[Lesson]) -> dict[str, dict[str, bool]]:
    """Return a person's marks by the message's hash. Like an example, one settles its message."""
    marks: dict[str, dict[str, bool]] = {}
    for each in lessons:
        if each.source == "person":
            marks.setdefault(each.message_hash, {})[each.key] = each.wanted
    return marks


@dataclass(frozen=True, slots=True)
class _LeavingOut:
    lessons: LiveLessons
    message: str

    def advise(self, reading: Reading, /) -> Advice:
        return self.lessons.advise(reading, left_out=self.message)

    def advise_saved(self, reading: Reading, /) -> Advice:
        return self.lessons.advise_saved(reading, left_out=self.message)


def without_lessons(router: Router) -> Router:
    return _with(router, None)


def without_lesson(router: Router, message: str) -> Router:
    """Return *router* as if *message* had been neither taught nor learned from, for any skill."""
    live = router.lessons
    return _with(router, _LeavingOut(live, message)) if isinstance(live, LiveLessons) else router


def plain_scores(
    router: Router, reading: Reading, key: str, known: Ranking | None = None
) -> dict[str, float]:
    """Return the scores of one skill and of its rivals, from a router that has no lessons."""
    ranking = known or router.decide(reading, scoring="calibrated").trace.ranking
    # Silenced skills count, so that a mute changes nothing of what the lessons do for the others.
    ranked = ranking.scores | ranking.silenced
    scores = {router.index.competitors[row].key: score for row, score in ranked.items()}
    return {each: p for each, p in scores.items() if p >= _LEAST_SCORE} | {
        key: scores.get(key, 0.0)
    }


def _vector_width(router: Router) -> int:
    return 0 if router.index.matrix is None else int(router.index.matrix.shape[1])


def _with(router: Router, lessons: LiveLessons | _LeavingOut | None) -> Router:
    other = copy.copy(router)
    other.lessons, other.stage_skills = lessons, {}
    return other
