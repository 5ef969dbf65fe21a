"""A skill's events, and the state that they add up to: counters, mutes and topics.

SEA never removes a topic that a person wrote, and never brings back one that a person deleted.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field

from sea.store.overrides import DEFAULT_CALIBRATION, DEFAULT_CONTEXT_WINDOW, Mute
from sea.store.stored import EPOCH, Moment, Phrases, Stored, Total, hash_text, now, tidy_phrases
from sea.text.encoding import encodable
from sea.text.records import to_json

STATE_FILE = "state.json"
MUTE_EVENTS = ("mute", "unmute", "reset")
COUNTED_EVENTS = ("activation", "feedback", "suppression", *MUTE_EVENTS)
MOST_HOT = 5
MOST_COLD = 3


class Caller(Struct, frozen=True):
    """Who caused an event. The conversation's id is hashed on its way into the log."""

    agent: str | None = None
    project: str | None = None  # a project's key
    host: str | None = None
    conversation: str | None = None


NOBODY = Caller()


def conversation_hash(conversation: str) -> str:
    """Return what stands for a conversation in anything that is stored."""
    return hash_text(conversation)[:16]


class Event(Stored, frozen=True):
    """One line of the log. Fields that are not named here are in `extra`."""

    event_type: str = ""
    timestamp: Moment = EPOCH
    agent: str | None = None
    project: str | None = None
    host: str | None = None
    conversation: str | None = None
    message_hash: str | None = None
    score: float | None = None
    was_injected: bool | None = None
    useful: bool | None = None  # of feedback, as is the next
    was_useful: bool | None = None
    reason: str | None = None  # of a mute, as is the next
    until: Moment | None = None
    serial: Total | None = None  # numbers the events that change state.json

    def as_line(self) -> str:
        fields = {name: value for name, value in self.to_dict().items() if value is not None}
        return json.dumps(fields, separators=(",", ":"))


def event_line(event_type: str, caller: Caller, fields: dict[str, Any]) -> bytes:
    """Return a new event as a line of JSON."""
    who = {
        "agent": caller.agent,
        "project": caller.project,
        "host": caller.host,
        "conversation": caller.conversation and conversation_hash(caller.conversation),
    }
    event = {"timestamp": now(), "event_type": event_type, **fields, **who}
    given = {name: _plain(value) for name, value in event.items() if value is not None}
    return f"{to_json(given)}\n".encode()


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()  # msgspec would end it in Z
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    return encodable(value) if isinstance(value, str) else value


class EventPage(NamedTuple):
    """What `Entity.events_after` found."""

    events: Sequence[Event]  # oldest first
    cursor: str  # opaque; pass it to the next call
    restarted: bool = False  # these begin the log, so discard what was read before
    has_more: bool = False


class TopicPair(Stored, frozen=True):
    hot: Phrases = ()
    cold: Phrases = ()


class StoredMute(Stored, frozen=True):
    reason: str = ""
    until: Moment | None = None
    project: str | None = None

    def as_mute(self) -> Mute:
        return Mute(self.reason, self.until, self.project)


class State(Stored, frozen=True):
    skill: str = ""
    total_activations: Total = 0
    useful_activations: Total = 0
    suppressed_count: Total = 0
    hot_topics: Phrases = ()
    cold_topics: Phrases = ()
    context_window: Total = DEFAULT_CONTEXT_WINDOW
    confidence_calibration: Annotated[float, Meta(ge=0, le=1)] = DEFAULT_CALIBRATION
    last_activated: Moment | None = None
    # The rest are SEA's additions to the original format.
    mutes: tuple[StoredMute, ...] = ()
    derived_topics: TopicPair = field(default_factory=TopicPair)  # SEA's, from the skill's text
    learned_topics: TopicPair = field(default_factory=TopicPair)  # SEA's, from its use
    dropped_topics: Phrases = ()  # written by SEA, deleted by a person
    hand_written: Phrases = ()  # names of the topic lists that a person began; SEA leaves them
    serial: Total = 0  # of the last event that is counted here
    origin: str = ""
    path: str = ""  # where SKILL.md was last recorded; relative if it is inside the home

    def after(self, event: Event) -> "State":
        """Return the state after *event*. Replaying the log rebuilds a lost state."""
        return self._changed_by(event).but(serial=max(self.serial, event.serial or 0))

    def _changed_by(self, event: Event) -> "State":
        match event.event_type:
            case "activation":
                count = self.total_activations + 1
                return self.but(total_activations=count, last_activated=event.timestamp)
            case "feedback":  # a second mark on one activation replaces the first
                gain = bool(event.useful) - bool(event.was_useful)
                return self.but(useful_activations=max(self.useful_activations + gain, 0))
            case "suppression":
                return self.but(suppressed_count=self.suppressed_count + 1)
            case "mute":
                new = StoredMute(
                    reason=event.reason or "", until=event.until, project=event.project
                )
                return self.but(mutes=(*self._mutes_outside(event.project), new))
            case "unmute":
                return self.but(mutes=self._mutes_outside(event.project) if event.project else ())
            case "reset":
                return self.but(
                    total_activations=0,
                    useful_activations=0,
                    suppressed_count=0,
                    last_activated=None,
                    mutes=(),
                )
        return self

    @property
    def mutes_in_force(self) -> tuple[Mute, ...]:
        """The mutes that have not expired, in any project."""
        mutes = (stored.as_mute() for stored in self.mutes)
        return tuple(mute for mute in mutes if mute.holds(mute.project))

    @property
    def holds_a_persons_choices(self) -> bool:
        tuning = self.context_window, self.confidence_calibration
        derived = self.derived_topics
        return (
            bool(self.mutes or self.dropped_topics or self.extra)
            or tuning != (DEFAULT_CONTEXT_WINDOW, DEFAULT_CALIBRATION)
            or (self.hot_topics, self.cold_topics) != (derived.hot, derived.cold)
        )

    def _mutes_outside(self, project: str | None) -> tuple[StoredMute, ...]:
        return tuple(mute for mute in self.mutes if mute.project != project)


class Topics(Struct, frozen=True):
    """One of a state's two lists, by author. `listed` is the list as the file has it."""

    listed: tuple[str, ...]
    derived: tuple[str, ...]
    learned: tuple[str, ...]

    @property
    def personal(self) -> tuple[str, ...]:
        return without(self.listed, self.derived + self.learned)

    @property
    def deleted(self) -> tuple[str, ...]:
        return without(self.derived + self.learned, self.listed)

    def refilled(
        self, derived: Sequence[str], learned: Sequence[str], barred: Sequence[str], most: int
    ) -> "Topics":
        """Keep the person's topics, and fill what room is left: learned first, then derived."""
        personal = self.personal
        room = max(most - len(personal), 0)
        learned = without(learned, [*personal, *barred])[:room]
        derived = without(derived, [*personal, *barred, *learned])[: room - len(learned)]
        return Topics(personal + learned + derived, derived, learned)


def hot_topics_of(state: State) -> Topics:
    return Topics(state.hot_topics, state.derived_topics.hot, state.learned_topics.hot)


def cold_topics_of(state: State) -> Topics:
    return Topics(state.cold_topics, state.derived_topics.cold, state.learned_topics.cold)


def dropped_topics_of(state: State) -> tuple[str, ...]:
    """SEA's topics that a person deleted, also those deleted since SEA last wrote the file."""
    return tidy_phrases(
        state.dropped_topics + hot_topics_of(state).deleted + cold_topics_of(state).deleted
    )


def topics_revision(state: State) -> str:
    """Changes with the topics, and not with the counters."""
    return hash_text(repr((state.hot_topics, state.cold_topics)))[:16]


def has_room_for_topics(state: State) -> bool:
    """Whether there may be room for more, as after a reset has removed the learned ones."""
    return len(state.hot_topics) < MOST_HOT or len(state.cold_topics) < MOST_COLD


def with_derived_topics(state: State, hot: Sequence[str], cold: Sequence[str]) -> State:
    """Follow the skill's text. A list that a person began is left as it is."""
    return _refilled(
        state,
        derived=TopicPair(
            hot=() if "hot_topics" in state.hand_written else tidy_phrases(hot),
            cold=() if "cold_topics" in state.hand_written else tidy_phrases(cold),
        ),
        learned=state.learned_topics,
    )


def with_learned_topics(state: State, hot: Sequence[str], cold: Sequence[str]) -> State:
    return _refilled(state, state.derived_topics, TopicPair(tidy_phrases(hot), tidy_phrases(cold)))


def with_edited_topics(
    state: State, hot: Sequence[str], cold: Sequence[str], own: Sequence[str]
) -> State:
    """Replace both lists. The phrases in *own* are the person's, even if SEA wrote them first."""

    def rest(pair: TopicPair) -> TopicPair:
        return TopicPair(without(pair.hot, own), without(pair.cold, own))

    return state.but(
        hot_topics=tidy_phrases(hot),
        cold_topics=tidy_phrases(cold),
        derived_topics=rest(state.derived_topics),
        learned_topics=rest(state.learned_topics),
    )


def _refilled(state: State, derived: TopicPair, learned: TopicPair) -> State:
    dropped, hot, cold = dropped_topics_of(state), hot_topics_of(state), cold_topics_of(state)
    hot = hot.refilled(derived.hot, learned.hot, dropped + cold.personal, MOST_HOT)
    cold = cold.refilled(derived.cold, learned.cold, dropped + hot.listed, MOST_COLD)
    return state.but(
        hot_topics=hot.listed,
        cold_topics=cold.listed,
        derived_topics=TopicPair(hot=hot.derived, cold=cold.derived),
        learned_topics=TopicPair(hot=hot.learned, cold=cold.learned),
        dropped_topics=dropped,
    )


def without(topics: Iterable[str], unwanted: Iterable[str]) -> tuple[str, ...]:
    folded = {topic.casefold() for topic in unwanted}
    return tuple(topic for topic in topics if topic.casefold() not in folded)
