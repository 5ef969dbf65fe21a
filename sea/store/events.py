"""The events in a skill's log."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sea.store.stored import EPOCH, Moment, Stored, Total, hash_text


@dataclass(frozen=True, slots=True)
class Caller:
    """Who caused an event. The conversation's id is hashed on its way into the log."""

    agent: str | None = None
    project: str | None = None  # a project's key
    host: str | None = None
    conversation: str | None = None


NOBODY = Caller()


def conversation_hash(conversation: str) -> str:
    """Return what stands for a conversation in anything that is stored."""
    return hash_text(conversation)[:16]


class Event(Stored):
    """One line of the log. Fields that are not named here are in `model_extra`."""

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


class EventPage(NamedTuple):
    """What `Entity.events_after` found."""

    events: Sequence[Event]  # oldest first
    cursor: str  # opaque; pass it to the next call
    restarted: bool = False  # these begin the log, so discard what was read before
    has_more: bool = False
