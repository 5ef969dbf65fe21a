"""Whose topic is whose. A person's is never removed, and one that they deleted stays deleted."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sea.store.state import State, TopicPair
from sea.store.stored import hash_text, tidy_phrases

MOST_HOT = 5
MOST_COLD = 3


@dataclass(frozen=True, slots=True)
class Topics:
    """One of a state's two lists, by author. `listed` is the list as the file has it."""

    listed: tuple[str, ...]
    derived: tuple[str, ...]
    learned: tuple[str, ...]

    @property
    def personal(self) -> tuple[str, ...]:
        return _without(self.listed, self.derived + self.learned)

    @property
    def deleted(self) -> tuple[str, ...]:
        return _without(self.derived + self.learned, self.listed)

    def refilled(
        self, derived: Sequence[str], learned: Sequence[str], barred: Sequence[str], most: int
    ) -> Topics:
        """Keep the person's topics, and fill what room is left: learned first, then derived."""
        personal = self.personal
        room = max(most - len(personal), 0)
        learned = _without(learned, [*personal, *barred])[:room]
        derived = _without(derived, [*personal, *barred, *learned])[: room - len(learned)]
        return Topics(personal + learned + derived, derived, learned)


def hot_of(state: State) -> Topics:
    return Topics(state.hot_topics, state.derived_topics.hot, state.learned_topics.hot)


def cold_of(state: State) -> Topics:
    return Topics(state.cold_topics, state.derived_topics.cold, state.learned_topics.cold)


def dropped_of(state: State) -> tuple[str, ...]:
    """SEA's topics that a person deleted, also those deleted since SEA last wrote the file."""
    return tidy_phrases(state.dropped_topics + hot_of(state).deleted + cold_of(state).deleted)


def revision_of(state: State) -> str:
    """Changes with the topics, and not with the counters."""
    return hash_text(repr((state.hot_topics, state.cold_topics)))[:16]


def lacks_derived(state: State) -> bool:
    """Whether there may be room for more, as after a reset has removed the learned ones."""
    return len(state.hot_topics) < MOST_HOT or len(state.cold_topics) < MOST_COLD


def with_derived(state: State, hot: Sequence[str], cold: Sequence[str]) -> State:
    """Follow the skill's text. A list that a person began is left as it is."""
    return _refilled(
        state,
        derived=TopicPair(
            hot=() if "hot_topics" in state.hand_written else tuple(hot),
            cold=() if "cold_topics" in state.hand_written else tuple(cold),
        ),
        learned=state.learned_topics,
    )


def with_learned(state: State, hot: Sequence[str], cold: Sequence[str]) -> State:
    return _refilled(state, state.derived_topics, TopicPair(hot=tuple(hot), cold=tuple(cold)))


def _refilled(state: State, derived: TopicPair, learned: TopicPair) -> State:
    dropped, hot, cold = dropped_of(state), hot_of(state), cold_of(state)
    hot = hot.refilled(derived.hot, learned.hot, dropped + cold.personal, MOST_HOT)
    cold = cold.refilled(derived.cold, learned.cold, dropped + hot.listed, MOST_COLD)
    return state.but(
        hot_topics=hot.listed,
        cold_topics=cold.listed,
        derived_topics=TopicPair(hot=hot.derived, cold=cold.derived),
        learned_topics=TopicPair(hot=hot.learned, cold=cold.learned),
        dropped_topics=dropped,
    )


def _without(topics: Iterable[str], unwanted: Iterable[str]) -> tuple[str, ...]:
    folded = {topic.casefold() for topic in unwanted}
    return tuple(topic for topic in topics if topic.casefold() not in folded)
