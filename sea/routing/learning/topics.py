"""The hot and cold topics that follow from a skill's lessons.

state.json may be shared, so every word comes from the skill or from an example that was taught.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sea.errors import StorageError
from sea.index.terms import split_words, term_of, terms_of
from sea.routing.learning.lessons import WEIGHTS, Lesson
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.lessons import read_topics_basis, write_topics_basis
from sea.store.overrides import Example
from sea.store.stored import hash_text

MOST_LEARNED = 2  # of each list, so that those from the skill's text keep some room
_LEAST_SUPPORT = 1.0  # one lesson from a person, or several from the judge or the agent
_PAIR_BONUS = 1.5
_READ_LENGTH = 20_000

Terms = frozenset[int]


class _Vote(NamedTuple):
    terms: Terms
    wanted: bool
    weight: float


class TopicUpdater:
    """Works a skill's topics out again only when its text or its lessons have changed."""

    def __init__(self) -> None:
        self._followed: dict[str, str] = {}

    def follow(
        self, skill: Skill, entity: Entity, examples: Sequence[Example], signals: Sequence[Lesson]
    ) -> None:
        basis = _basis(skill, examples, signals)
        if basis or self._followed.get(skill.key) != basis:
            follow_lessons(skill, entity, examples, signals)
            self._followed[skill.key] = basis


def follow_lessons(
    skill: Skill, entity: Entity, examples: Sequence[Example], signals: Sequence[Lesson]
) -> None:
    basis = _basis(skill, examples, signals)
    if basis != read_topics_basis(entity):
        hot, cold = learned_topics(skill, examples, signals)
        entity.learn_topics(hot=hot, cold=cold, own=skill.profile)
        write_topics_basis(entity, basis)


def learned_topics(
    skill: Skill, examples: Sequence[Example], signals: Sequence[Lesson]
) -> tuple[list[str], list[str]]:
    votes = [
        *(_Vote(frozenset(terms_of(e.message)), e.wanted, WEIGHTS["person"]) for e in examples),
        *(_Vote(frozenset(s.terms), s.wanted, WEIGHTS[s.source]) for s in signals),
    ]
    phrases: dict[Terms, str] = {}
    for text in (skill.description, *(each.message for each in examples), text_of(skill)):
        for phrase, terms in _phrases(text[:_READ_LENGTH]):
            phrases.setdefault(terms, phrase)
    # What the skill says that it is for is never called wrong for it.
    own = frozenset(terms_of(f"{skill.id} {skill.profile.purpose}"))
    foreign = {terms: phrase for terms, phrase in phrases.items() if not terms <= own}
    return _best_phrases(phrases, votes, wanted=True), _best_phrases(foreign, votes, wanted=False)


def text_of(skill: Skill) -> str:
    try:
        return skill.read()
    except StorageError:  # gone since the scan
        return skill.description


def _basis(skill: Skill, examples: Sequence[Example], signals: Sequence[Lesson]) -> str:
    if not (examples or signals):
        return ""
    told = [(each.message_hash, each.wanted, each.source) for each in signals]
    return hash_text(repr((skill.sha256, examples, told)))[:16]


def _phrases(text: str) -> Iterator[tuple[str, Terms]]:
    """Yield words, and pairs that stand side by side. One with a digit may be an id or a key."""
    spaced = " ".join(text.casefold().split())
    words = [word for word in split_words(text) if word.isalpha() and len(word) > 1]
    for pair in dict.fromkeys(pairwise(words)):
        if (phrase := " ".join(pair)) in spaced:
            yield phrase, frozenset(map(term_of, pair))
    for word in dict.fromkeys(words):
        yield word, frozenset([term_of(word)])


def _best_phrases(phrases: dict[Terms, str], votes: list[_Vote], *, wanted: bool) -> list[str]:
    """Pick the phrase that most lessons support, then the best for the lessons that remain."""
    chosen: list[str] = []
    while len(chosen) < MOST_LEARNED:
        support = _support(phrases, votes, wanted=wanted)
        if not support:
            break
        best = max(support, key=lambda t: (support[t] * _PAIR_BONUS ** len(t), len(phrases[t])))
        chosen.append(phrases[best])
        votes = [w for w in votes if w.wanted != wanted or not best <= w.terms]
    return chosen


def _support(phrases: Iterable[Terms], votes: list[_Vote], *, wanted: bool) -> dict[Terms, float]:
    """Return the phrases with enough support. A lesson against a phrase counts double."""
    holders: defaultdict[int, set[int]] = defaultdict(set)
    for number, vote in enumerate(votes):
        for term in vote.terms:
            holders[term].add(number)
    signed = [each.weight * (1 if each.wanted == wanted else -2) for each in votes]
    support = {
        terms: sum(signed[number] for number in set.intersection(*(holders[t] for t in terms)))
        for terms in phrases
    }
    return {terms: total for terms, total in support.items() if total >= _LEAST_SUPPORT}
