"""state.json: a skill's counters, topics and mutes."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sea.documents.files import read_if_present, write_atomically
from sea.errors import ConflictError
from sea.store.guidance import DEFAULT_CALIBRATION, DEFAULT_CONTEXT_WINDOW, Mute
from sea.store.log import ActivationLog, Event
from sea.store.stored import (
    Moment,
    Phrases,
    Stored,
    Total,
    format_object,
    parse_object,
    set_damaged_aside,
    warn_once,
)

_MUTE_EVENTS = ("mute", "unmute", "reset")
COUNTED_EVENTS = ("activation", "feedback", "suppression", *_MUTE_EVENTS)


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


class StateFile:
    """Anyone may read at any time. Whoever updates holds the entity's lock."""

    def __init__(self, folder: Path, log: ActivationLog) -> None:
        self.path = folder / "state.json"
        self._log = log

    def read(self) -> State:
        """Never writes: what is missing or damaged is made up from the log, in memory."""
        data = read_if_present(self.path)
        try:
            return self._interpret(None if data is None else parse_object(data))
        except ValueError as error:
            warn_once(
                f"{self.path} does not parse ({error}), so its topics are not used. "
                "Correct it, or `sea index` will set it aside and rebuild it from the log."
            )
            return self._interpret(None)

    def update(self, change: Callable[[State], State]) -> State:
        """Count the events by which the log is ahead, then make *change*."""
        return self._write(lambda state: change(self._caught_up(state)))

    def count(self, event: Event) -> None:
        """Count the event that was just logged, with no need to look for it there."""
        self._write(lambda state: state.after(event))

    def _write(self, change: Callable[[State], State]) -> State:
        """Write only the fields that change, and those that are missing."""
        try:
            return self._try_write(change)
        except ConflictError:  # a person's editor, which takes no lock, saved just then
            return self._try_write(change)

    def _try_write(self, change: Callable[[State], State]) -> State:
        data = read_if_present(self.path)
        try:
            written = None if data is None else parse_object(data)
        except ValueError as error:
            set_damaged_aside(self.path, str(error), "its counters and mutes come from the log")
            data = written = None
        before = self._interpret(written)
        after = change(before)
        fields = dict(written or {})
        for name, value in after.model_dump(mode="json", include=set(State.model_fields)).items():
            if name not in fields or getattr(after, name) != getattr(before, name):
                fields[name] = value
        if fields != written:
            # Waiting for the disk is most of the cost, and is owed only to what cannot be rebuilt.
            durable = after.holds_a_persons_choices
            write_atomically(
                self.path, format_object(fields), expected=data or b"", durable=durable
            )
        return after

    def _caught_up(self, state: State) -> State:
        """A kill can come between log and state, and an editor can save a state that is stale."""
        behind = self._log.last_serial() - state.serial
        if behind <= 0:
            return state
        numbered = (each for each in self._log.newest_first(*COUNTED_EVENTS) if each.serial)
        missed = [each for each in islice(numbered, behind) if (each.serial or 0) > state.serial]
        for event in reversed(missed):
            state = state.after(event)
        return state

    def _interpret(self, written: dict[str, Any] | None) -> State:
        if written is None:
            return self._replay()
        filled = {name: value for name, value in written.items() if value not in (None, "")}
        state = State.salvage(filled, self.path)
        if "derived_topics" not in written:
            lists = tuple(name for name in ("hot_topics", "cold_topics") if name in written)
            state = state.but(hand_written=lists)
        if "serial" not in state.model_fields_set:  # a person's counters stand as they are
            state = state.but(serial=self._log.last_serial())
        if "mutes" not in written:  # the original scripts kept a mute only in the log
            state = state.but(mutes=self._replay(*_MUTE_EVENTS).mutes)
        return state

    def _replay(self, *types: str) -> State:
        state = State()
        for event in self._log.events(*types):
            state = state.after(event)
        return state
