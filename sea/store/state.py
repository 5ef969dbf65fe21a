"""A skill's counters, topics and mutes."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from sea.store.events import Event
from sea.store.overrides import DEFAULT_CALIBRATION, DEFAULT_CONTEXT_WINDOW, Mute
from sea.store.stored import Moment, Phrases, Stored, Total

STATE_FILE = "state.json"
MUTE_EVENTS = ("mute", "unmute", "reset")
COUNTED_EVENTS = ("activation", "feedback", "suppression", *MUTE_EVENTS)


class TopicPair(Stored):
    hot: Phrases = ()
    cold: Phrases = ()


class StoredMute(Stored):
    reason: str = ""
    until: Moment | None = None
    project: str | None = None

    def as_mute(self) -> Mute:
        return Mute(self.reason, self.until, self.project)


class State(Stored):
    skill: str = ""
    total_activations: Total = 0
    useful_activations: Total = 0
    suppressed_count: Total = 0
    hot_topics: Phrases = ()
    cold_topics: Phrases = ()
    context_window: Total = DEFAULT_CONTEXT_WINDOW
    confidence_calibration: Annotated[float, Field(ge=0, le=1)] = DEFAULT_CALIBRATION
    last_activated: Moment | None = None
    # The rest are SEA's additions to the original format.
    mutes: tuple[StoredMute, ...] = ()
    derived_topics: TopicPair = Field(default_factory=TopicPair)  # SEA's, from the skill's text
    learned_topics: TopicPair = Field(default_factory=TopicPair)  # SEA's, from its use
    dropped_topics: Phrases = ()  # SEA's once, until a person deleted them
    hand_written: Phrases = ()  # the topic lists that were there before SEA, which it leaves be
    serial: Total = 0  # of the last event that is counted here
    origin: str = ""
    path: str = ""  # where SKILL.md was last recorded; relative if it is inside the home

    def after(self, event: Event) -> State:
        """What *event* makes of this state. Replaying the log through here rebuilds a lost one."""
        return self._changed_by(event).but(serial=max(self.serial, event.serial or 0))

    def _changed_by(self, event: Event) -> State:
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
        """Those that have not run out, in any project."""
        mutes = (stored.as_mute() for stored in self.mutes)
        return tuple(mute for mute in mutes if mute.holds(mute.project))

    @property
    def holds_a_persons_choices(self) -> bool:
        tuning = self.context_window, self.confidence_calibration
        derived = self.derived_topics
        return (
            bool(self.mutes or self.dropped_topics or self.model_extra)
            or tuning != (DEFAULT_CONTEXT_WINDOW, DEFAULT_CALIBRATION)
            or (self.hot_topics, self.cold_topics) != (derived.hot, derived.cold)
        )

    def _mutes_outside(self, project: str | None) -> tuple[StoredMute, ...]:
        return tuple(mute for mute in self.mutes if mute.project != project)
