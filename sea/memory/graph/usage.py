"""Who used a skill and in which conversations, read from its log a piece at a time."""

from __future__ import annotations

from dataclasses import dataclass, field

from sea.store.entity import Entity
from sea.store.events import Event
from sea.text.encoding import encodable

DEFAULT_AGENT = "default"
REPORTED_USE = "use"  # the event for a use that a gateway tells of

_USES = ("activation", REPORTED_USE, "load")


@dataclass(slots=True)
class Tally:
    count: int
    first_at: float
    last_at: float


@dataclass(slots=True)
class NewUses:
    cursor: str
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


def read_new_uses(entity: Entity, cursor: str) -> NewUses:
    new = NewUses(cursor, afresh=False)
    while True:
        page = entity.events_after(new.cursor, *_USES, "reset")
        if page.restarted:
            new.afresh, new.tallies = True, {}
        for event in page.events:
            new.count(event)
        new.cursor = page.cursor
        if not page.has_more:
            return new
