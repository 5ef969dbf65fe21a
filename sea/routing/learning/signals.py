"""Turning feedback, the judge's verdicts and the agent's choices into stored signals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from sea.index.terms import terms_of
from sea.routing.learning.advice import LiveLessons, TenantLessons, plain_scores, without_lessons
from sea.routing.learning.lessons import MOST_TERMS, pack
from sea.routing.learning.topics import follow_lessons, text_of
from sea.store.lessons import (
    Documents,
    QueryRecord,
    Signal,
    Source,
    add_signals,
    recall_activation,
    recall_signal,
    remember_activation,
    remove_mark,
    replace_hash,
)
from sea.store.overrides import NO_OVERRIDES
from sea.store.stored import hash_text

if TYPE_CHECKING:
    from sea.routing.decision import Candidate, Decision
    from sea.routing.router import Router
    from sea.skills.skill import Skill
    from sea.store.store import Store

# The user settled these themselves, or the skill could not have been activated at all.
_SETTLED = ("requested", "refused", "mentioned", "taught", "taught_not", "muted", "manual_only")


def learn_from_verdicts(
    store: Store, router: Router, decision: Decision, judged: Sequence[Candidate]
) -> None:
    """A verdict is on one skill, and says nothing of its rivals. A failure has none."""
    learner = _Learner(store, router)
    for each in judged:
        if each.judge and learner.can_learn(decision, each.key):
            skill = decision.trace.skill(each.key)
            seen = learner.query_record(decision, skill, rivals=())
            learner.keep(skill, [_signal(seen, "judge", wanted=each.judge.inject)])


def learn_from_load(
    store: Store, router: Router, decision: Decision, skill: Skill, *, led_by_sea: bool
) -> None:
    """Learn from a skill that the agent loaded by itself after this decision.

    Following SEA's own pointer proves nothing. Nor does not loading what SEA had injected.
    """
    learner = _Learner(store, router)
    if not led_by_sea and learner.can_learn(decision, skill.key):
        rivals = [each.key for each in decision.ranked if each.skill not in decision.activated]
        seen = learner.query_record(decision, skill, rivals=rivals)
        learner.keep(skill, [_signal(seen, "agent", wanted=True)])


def learn_from_choices(
    store: Store, router: Router, choices: Iterable[tuple[Decision, Skill]]
) -> int:
    """Learn from skills that an agent loaded with no pointer from SEA, oldest first.

    Return how many signals are new: none, if the same choices are given again.
    """
    learner = _Learner(store, router)
    signals: defaultdict[Skill, list[Signal]] = defaultdict(list)
    for decision, skill in choices:
        if learner.can_learn(decision, skill.key):
            signals[skill].append(
                _signal(learner.query_record(decision, skill), "agent", wanted=True)
            )
    return sum(learner.keep(skill, each) for skill, each in signals.items())


def remember_activations(
    store: Store, router: Router, decision: Decision, message_hash: str
) -> None:
    """Keep what `learn_from_feedback` needs, since the message itself is not kept.

    What "yes" or "and the other one" meant was in its conversation, so it teaches nothing.
    """
    if not (router.settings.learn and decision.activated) or decision.trace.intent.is_small_talk:
        return
    learner = _Learner(store, router)
    for each in decision.candidates:
        is_own = each.skill in decision.activated and each.key in learner.router.index.rows
        if is_own and decision.trace.verdict(each.key).cause != "ongoing":
            skill = decision.trace.skill(each.key)
            seen = learner.query_record(decision, skill, message_hash=message_hash)
            remember_activation(learner.documents_of(skill), seen)


def learn_from_feedback(
    store: Store, router: Router, skill: Skill, message_hash: str, *, useful: bool, by: Source
) -> bool:
    """Return False if learning is off, or nothing is left of that activation's message."""
    if not router.settings.learn:
        return False
    learner = _Learner(store, router)
    seen = recall_activation(learner.documents_of(skill), message_hash)
    if seen is None:
        return False
    seen = _without_rivals(seen, skill) if useful else seen
    learner.keep(skill, [_signal(seen, by, wanted=useful)])
    return True


def learn_from_mark(
    store: Store, router: Router, skill: Skill, message_hash: str, text: str | None, *, wanted: bool
) -> bool:
    """Learn a person's mark on any message. Return False if only its hash is known."""
    learner = _Learner(store, router)
    seen = recall_activation(learner.documents_of(skill), message_hash)
    if text and not seen:
        decision = without_lessons(router).decide(text)
        rivals = [each.key for each in decision.ranked if each.skill not in decision.activated]
        is_confirmed = wanted and skill.id in decision.activated
        seen = learner.query_record(
            decision, skill, rivals=rivals if is_confirmed else None, message_hash=message_hash
        )
    elif seen and wanted:
        seen = _without_rivals(seen, skill)
    seen = seen or recall_signal(learner.documents_of(skill), message_hash)
    bare = QueryRecord(message_hash=message_hash, project=router.project)
    learner.keep(skill, [_signal(seen or bare, "person", wanted=wanted)])
    return seen is not None


def unlearn_mark(store: Store, router: Router, skill: Skill, hashes: Collection[str]) -> bool:
    """Return whether a person had marked that message."""
    learner = _Learner(store, router)
    if removed := remove_mark(learner.documents_of(skill), hashes):
        learner.follow(skill)
    return removed


class _Learner:
    def __init__(self, store: Store, router: Router) -> None:
        self._store, self.router = store, router
        self._terms: dict[str, frozenset[int]] = {}

    def documents_of(self, skill: Skill) -> Documents:
        own = self.router.lessons
        return own.documents(skill.key) if isinstance(own, TenantLessons) else self._store.of(skill)

    def can_learn(self, decision: Decision, key: str) -> bool:
        """Say whether the judge or the agent has anything to teach about this skill here."""
        return (
            self.router.settings.learn
            and key in decision.trace.index.rows
            and key in self.router.index.rows
            and bool(decision.trace.reading.terms)
            and decision.trace.verdict(key).cause not in _SETTLED
        )

    def query_record(
        self,
        decision: Decision,
        skill: Skill,
        *,
        rivals: Collection[str] | None = None,
        message_hash: str | None = None,
    ) -> QueryRecord:
        """A hashed word is easily guessed, so only those that the skill itself has are kept."""
        reading = decision.trace.reading
        if skill.key not in self._terms:
            self._terms[skill.key] = frozenset(terms_of(text_of(skill)))
        terms = sorted(self._terms[skill.key].intersection(reading.terms))[:MOST_TERMS]
        known = decision.trace.unadvised if decision.trace.index is self.router.index else None
        scores = plain_scores(without_lessons(self.router), reading, skill.key, known)
        message_hash = message_hash or self._store.hash_message(decision.message)
        if not isinstance(self.router.lessons, TenantLessons):  # format 1 had no tenants
            replace_hash(self._store.of(skill), hash_text(decision.message), message_hash)
        return QueryRecord(
            message_hash=message_hash,
            project=self.router.project,
            model=decision.trace.index.model if reading.vector is not None else "",
            vector=pack(reading.vector),
            terms=tuple(terms),
            other_terms=len(set(reading.terms)) - len(terms),
            kinds=decision.trace.intent.likely_kinds(),
            scores={
                key: round(score, 6)
                for key, score in scores.items()
                if rivals is None or key == skill.key or key in rivals
            },
        )

    def keep(self, skill: Skill, signals: list[Signal]) -> int:
        added = add_signals(self.documents_of(skill), signals)
        if added:
            self.follow(skill)
        return added

    def follow(self, skill: Skill) -> None:
        if isinstance(live := self.router.lessons, LiveLessons):
            # This reads the new signals on this thread, so that the next message does not have to.
            examples = self.router.overrides.get(skill.key, NO_OVERRIDES).examples
            follow_lessons(skill, self._store.of(skill), examples, live.signals_of(skill.key))


def _without_rivals(seen: QueryRecord, skill: Skill) -> QueryRecord:
    """A useful activation says nothing against rivals, which may have been activated too."""
    return seen.but(scores={skill.key: seen.scores.get(skill.key, 0.0)})


def _signal(seen: QueryRecord, source: Source, *, wanted: bool) -> Signal:
    return Signal(**asdict(seen), wanted=wanted, source=source)
