"""Skills that reach the agent without SEA: its host loads them by name, or it reads them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sea.errors import StorageError
from sea.hosts.events import SkillUse
from sea.hosts.host import Host
from sea.hosts.settings import text_at
from sea.skills.library import LeftOut
from sea.skills.reader import can_stack
from sea.skills.scope import absolute
from sea.skills.skill import Skill
from sea.text.files import real
from sea.turns.conversations import Conversation, Injected
from sea.turns.injection import is_hosts_own

if TYPE_CHECKING:
    from sea.skills.library import Library
    from sea.skills.scope import Scope


class Load(NamedTuple):
    skill: Skill
    led_by_sea: bool  # the conversation had been given it, or a pointer to it


def version_of(skill: Skill) -> str | None:
    """Read the file, so that an edit counts before any scan has seen it. None if it is gone."""
    try:
        return hashlib.sha256(skill.read_bytes()).hexdigest()[:16]
    except StorageError:
        return None


def note_loads(
    library: Library, scope: Scope, used: Sequence[SkillUse], conversation: Conversation
) -> list[Load]:
    """Return the loads that are news. An agent often reads one file in several pieces."""
    loads, state = [], conversation.state
    for skill in filter(None, (skill_used(library, scope, use) for use in used)):
        earlier = state.given.get(skill.key)
        if not (earlier and earlier.loaded and earlier.turn == state.turn):
            loads.append(Load(skill, led_by_sea=earlier is not None))
        injected = Injected(version=version_of(skill) or "", turn=state.turn, loaded=True)
        conversation.receive({skill.key: injected})
    return loads


def skill_used(library: Library, scope: Scope, use: SkillUse) -> Skill | None:
    skills = library.skills
    if use.path:
        path = real(absolute(use.path, scope.surroundings))
        return next((each for each in skills if each.real_path == path), None)
    named = [each for each in skills if (each.host_name or each.id) == use.name]
    return next(iter(named or [each for each in skills if use.name in each.aliases]), None)


def loaded_by_host(
    host: Host,
    names: Sequence[str],
    stacked: int | None,
    skills: Sequence[Skill],
    left_out: Sequence[LeftOut],
) -> list[Skill]:
    """SEA knows a skill by more names than its host does, and has to serve it under the others."""
    endings = set(map(_ending, names))
    twins = {
        each.id
        for each in (left_out if host.needs_unique_names else ())
        if each.cause == "shadowed" and each.skill and is_hosts_own(each.skill)
    }
    named = [
        skill
        for skill in skills
        if not endings.isdisjoint(map(_ending, (skill.id, *skill.aliases)))
        and is_hosts_own(skill)
        and skill.id not in twins
        and not _names_that_load(host, skill).isdisjoint(names)
    ]
    return named if stacked is None else _stack(host, names[:stacked], named)


def _stack(host: Host, names: Sequence[str], named: Sequence[Skill]) -> list[Skill]:
    """The host stops at the first name that it cannot load into this conversation."""
    loaded: list[Skill] = []
    for name in names:
        skills = [skill for skill in named if name in _names_that_load(host, skill)]
        stacks = bool(skills) and all(can_stack(skill.fields) for skill in skills)
        if stacks or not loaded:
            loaded += skills
        if not stacks:
            break
    return loaded


def _names_that_load(host: Host, skill: Skill) -> set[str]:
    name = skill.host_name or skill.id
    return host.names_that_load(name, text_at(skill.fields, "name") or name, skill.real_path)


def _ending(name: str) -> str:
    return name.rpartition(":")[2]
