"""Who used a skill and in which conversations, read from its log a piece at a time."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from sea.documents.text import encodable
from sea.store.entity import Entity
from sea.store.log import START, Event, Position
from sea.store.stored import hash_text

DEFAULT_AGENT = "default"
REPORTED_USE = "use"  # the event for a use that a gateway tells of

_USES = ("activation", REPORTED_USE, "load")


class Bookmark(NamedTuple):
    stamp: str = ""
    opening: str = ""  # the log's first event, hashed: another log has another
    part: int = START.part
    offset: int = START.offset


@dataclass(slots=True)
class Tally:
    count: int
    first_at: float
    last_at: float


@dataclass(slots=True)
class NewUses:
    bookmark: Bookmark
    afresh: bool  # what was counted before no longer holds
    tallies: dict[tuple[str, str], Tally] = field(default_factory=dict)  # by agent, conversation

    def count(self, event: Event) -> None:
        if event.event_type == "reset":
            self.afresh, self.tallies = True, {}
            return
        if getattr(event, "led_by_sea", False):  # a load that its activation has already counted
            return
        at = event.timestamp.timestamp()
        who = encodable(event.agent or DEFAULT_AGENT), encodable(event.conversation or "")
        tally = self.tallies.setdefault(who, Tally(0, at, at))
        tally.count += 1
        tally.first_at, tally.last_at = min(tally.first_at, at), max(tally.last_at, at)


def read_new_uses(entity: Entity, last: Bookmark, stamp: str) -> NewUses:
    first = next(entity.log.events(), None)
    if first is None:
        return NewUses(Bookmark(stamp), afresh=True)
    opening, position = hash_text(repr(first))[:16], Position(last.part, last.offset)
    new = NewUses(last, afresh=opening != last.opening or position > entity.log.end())
    if new.afresh:
        position = START
    for event, after in entity.log.since(position, *_USES, "reset"):
        new.count(event)
        position = after
    new.bookmark = Bookmark(stamp, opening, *position)
    return new
