"""Mute, unmute and reset. Each holds from the next event on, in every running process."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from msgspec import Struct

from sea.engine import Engine
from sea.errors import NotFoundError, StorageError, UsageError
from sea.ops.connections import find_connections
from sea.ops.subjects import Subject, find_subject, select_subjects, with_copies
from sea.skills.scope import Project
from sea.store.entity import Entity, is_personal
from sea.store.overrides import Mute

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNITS = "s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
_AMOUNT = rf"(\d+(?:\.\d+)?)\s*({_UNITS})(?![a-z])\s*"
LONGEST = timedelta(days=36_500)


class ControlResult(Struct, frozen=True):
    """The result for one skill, or the error for a name that matches none."""

    skill: str
    changed: bool = False
    mute: Mute | None = None  # the one that holds here afterwards
    note: str = ""
    error: str = ""
    paths: tuple[Path, ...] = ()  # each copy that it holds for


def parse_duration(text: str) -> timedelta:
    written = text.strip().lower()
    amounts = re.findall(_AMOUNT, written) if re.fullmatch(f"(?:{_AMOUNT})+", written) else []
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in amounts)
    if not 0 < seconds <= LONGEST.total_seconds():
        raise UsageError(f'"{text}" is not a length of time. Write it like 30m, 2h, 1h30m or 3d.')
    return timedelta(seconds=seconds)


def duration_of(value: timedelta | str | float | None) -> timedelta | None:
    """Read a program's length of time. A number counts seconds, and None has no end."""
    if isinstance(value, str):
        return parse_duration(value)
    if value is None:
        return None
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not 0 < seconds <= LONGEST.total_seconds():
        raise UsageError(f"A mute cannot last {value}. Leave it out for one with no end.")
    return timedelta(seconds=seconds)


def mute(
    engine: Engine,
    names: Iterable[str],
    *,
    reason: str = "",
    duration: timedelta | None = None,
    here: bool = False,
) -> list[ControlResult]:
    project = required_project(engine).key if here else None
    until = datetime.now(UTC) + duration if duration else None

    def act(entities: Sequence[Entity]) -> tuple[bool, str]:
        for entity in entities:
            entity.mute(reason=reason, until=until, project=project)
        return True, ""

    return _apply(engine, names, act)


def unmute(engine: Engine, names: Iterable[str], *, here: bool = False) -> list[ControlResult]:
    """Lift every mute, in any project; or, with *here*, only this project's own."""
    lift = _lifter(engine, required_project(engine).key if here else None)
    return _apply(engine, names, lambda entities: (lift(entities), ""))


def reset(engine: Engine, names: Iterable[str]) -> list[ControlResult]:
    """Reset each skill. Its copies only lose their mutes."""
    lift = _lifter(engine, None)

    def act(entities: Sequence[Entity]) -> tuple[bool, str]:
        lift(entities, besides=entities[0])
        kept = entities[0].reset()
        return True, f"Its taught examples were moved to {kept}." if kept else ""

    outcomes = _apply(engine, names, act)
    engine.record()  # topics derived from the text replace the learned ones
    return outcomes


def mutes_of(engine: Engine, subject: Subject) -> tuple[Mute, ...]:
    """Return the skill's unexpired mutes in every project, including those of its copies."""
    if subject.skill is None:
        return subject.entity.state().mutes_in_force
    mutes = engine.store.overrides([subject.skill])[subject.skill.key].mutes
    return tuple(dict.fromkeys(each for each in mutes if each.holds(each.project)))


def mute_on(engine: Engine, mutes: Iterable[Mute]) -> Mute | None:
    """The one of *mutes* that holds in this project; of two, the one that lasts longer."""
    holding = [each for each in mutes if each.holds(engine.project_key)]
    return max(holding, key=lambda m: m.until or datetime.max.replace(tzinfo=UTC), default=None)


def mute_limits(engine: Engine) -> list[str]:
    """What a mute cannot stop each connected host from loading by itself."""
    return list(dict.fromkeys(each.host.mute_limit for each in find_connections(engine.scope)))


def is_muted(engine: Engine, name: str) -> bool:
    try:
        return bool(mute_on(engine, mutes_of(engine, find_subject(engine, name))))
    except NotFoundError:
        return False


def required_project(engine: Engine, option: str = "--here") -> Project:
    if engine.scope.project is None:
        raise UsageError(
            f"{option} needs a project, and your home folder is not one. "
            "Run it in the project, or name that with --project DIR."
        )
    return engine.scope.project


def _lifter(engine: Engine, project: str | None) -> Callable[..., bool]:
    """Return a function that unmutes a skill's entities, and says whether any was muted."""
    stored = cache(engine.store.all)

    def is_set(entity: Entity) -> bool:
        return any(project in (None, each.project) for each in entity.state().mutes_in_force)

    def lift(entities: Sequence[Entity], besides: Entity | None = None) -> bool:
        name = entities[0].id.casefold()
        namesakes = [each for each in stored() if each.id.casefold() == name and is_set(each)]
        # A personal skill was muted along with the copies in whichever project the user then was.
        # They, and a copy that has since been deleted, cannot be seen from here.
        if not any(is_personal(each.origin) for each in namesakes):
            namesakes = []
        muted = dict.fromkeys([*namesakes, *filter(is_set, entities)])
        for entity in muted:
            if entity != besides:
                entity.unmute(project=project)
        return bool(muted)

    return lift


def _apply(
    engine: Engine, names: Iterable[str], act: Callable[[Sequence[Entity]], tuple[bool, str]]
) -> list[ControlResult]:
    """One name that is wrong, or one folder that cannot be written, does not stop the rest."""
    engine.record()
    subjects: dict[str, Subject] = {}
    outcomes = []
    for name in names:
        try:
            subjects |= {each.entity.key: each for each in select_subjects(engine, name)}
        except NotFoundError as error:
            outcomes.append(ControlResult(name, error=str(error)))
    for group in with_copies(engine, list(subjects.values())):
        subject, paths = group[0], tuple(each.path for each in group)
        try:
            changed, note = act(list({each.entity.key: each.entity for each in group}.values()))
            mute = mute_on(engine, mutes_of(engine, subject))
            outcomes.append(ControlResult(subject.id, changed, mute, note, paths=paths))
        except StorageError as error:
            outcomes.append(ControlResult(subject.id, error=str(error)))
    if changed_ids := [each.skill for each in outcomes if each.changed]:
        engine.store.announce(changed_ids)
    return outcomes
