"""Totals of use: activations by day, tokens injected, and those that `--slim` has saved."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from weakref import WeakKeyDictionary

from sea.engine import Engine
from sea.hosts.host import AgentHost
from sea.hosts.wiring import Site
from sea.index.library import LibraryIndex
from sea.ops.connect import host_listings
from sea.store.decisions import LoggedDecision
from sea.store.entity import Entity
from sea.turns.turn import Turn

_removed: WeakKeyDictionary[LibraryIndex, dict[str, int]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    activations: int
    suppressions: int


@dataclass(frozen=True, slots=True)
class Totals:
    messages: int
    with_skill: int
    injected: int  # tokens, as are the next two
    removed: int  # from hosts' listings by --slim, once in each conversation
    saved: int  # what that leaves after the injected, and never under 0
    median_ms: float


def daily_use(entity: Entity, days: int) -> list[Day]:
    """Return the last *days* local days, oldest first. Older lines of the log are not parsed."""
    first = date.today() - timedelta(days=days - 1)
    start = datetime.combine(first, time.min).astimezone()
    end = start + timedelta(days=days + 1)
    counts: Counter[tuple[date, str]] = Counter()
    for event in entity.events("activation", "suppression", newest_first=True):
        if event.timestamp < start:
            break
        if event.timestamp < end:
            counts[event.timestamp.astimezone().date(), event.event_type] += 1
    dates = (first + timedelta(days=number) for number in range(days))
    return [Day(day, counts[day, "activation"], counts[day, "suppression"]) for day in dates]


def tokens_removed(engine: Engine, turn: Turn) -> int:
    """Return what --slim keeps out of the turn's prompt; the least, if the model decides."""
    host = turn.request.host
    if not isinstance(host, AgentHost):
        return 0
    around, project = engine.scope.surroundings, engine.scope.project
    sites = {Site(around), Site(around, project.root if project else None)}
    if not any(command and command.slim for command in map(host.installed, sites)):
        return 0
    by_host = _removed.setdefault(turn.router.index, {})
    if host.name not in by_host:
        by_host[host.name] = min(each.tokens_saved for each in host_listings(engine, host))
    return by_host[host.name]


def totals_of(entries: Sequence[LoggedDecision]) -> Totals:
    listings: Counter[tuple[str, str | int]] = Counter()
    for each in entries:
        conversation = each.host, each.conversation or each.number
        listings[conversation] = max(listings[conversation], each.removed_tokens)
    injected, removed = sum(each.tokens for each in entries), listings.total()
    messages = [each for each in entries if each.event == "message"]
    return Totals(
        messages=len(messages),
        with_skill=sum(bool(each.given) for each in messages),
        injected=injected,
        removed=removed,
        saved=max(removed - injected, 0),
        median_ms=statistics.median([each.elapsed_ms for each in entries] or [0]),
    )


def totals_by_caller(entries: Sequence[LoggedDecision]) -> dict[tuple[str, str], Totals]:
    """Return the totals by host and agent, the busiest first."""
    groups: dict[tuple[str, str], list[LoggedDecision]] = {}
    for each in entries:
        groups.setdefault((each.host, each.agent), []).append(each)
    busiest = sorted(groups, key=lambda caller: (-len(groups[caller]), caller))
    return {caller: totals_of(groups[caller]) for caller in busiest}
