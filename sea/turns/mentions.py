"""The skills that a message names, and that the host will therefore load by itself."""

from __future__ import annotations

from collections.abc import Sequence

from sea.hosts.host import Host
from sea.hosts.values import text_at
from sea.skills.invocation import can_stack
from sea.skills.library import LeftOut
from sea.skills.skill import Skill
from sea.turns.injection import is_hosts_own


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
