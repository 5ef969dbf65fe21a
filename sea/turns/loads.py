"""The agent loaded a skill of its own accord: it now holds it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sea.hosts.events import SkillUse
from sea.skills.project import real
from sea.skills.scope import absolute
from sea.skills.skill import Skill
from sea.turns.conversations import Conversation, Gift
from sea.turns.turn import Request, version_of

if TYPE_CHECKING:
    from sea.skills.library import Library
    from sea.skills.scope import Scope


class Load(NamedTuple):
    skill: Skill
    led_by_sea: bool  # the conversation had been given it, or a pointer to it


def note_loads(
    library: Library, scope: Scope, request: Request, conversation: Conversation
) -> list[Load]:
    """Return the loads that are news. An agent often reads one file in several pieces."""
    loads, ledger = [], conversation.ledger
    for skill in filter(None, (skill_used(library, scope, use) for use in request.event.used)):
        earlier = ledger.given.get(skill.key)
        if not (earlier and earlier.loaded and earlier.turn == ledger.turn):
            loads.append(Load(skill, led_by_sea=earlier is not None))
        gift = Gift(version=version_of(skill) or "", turn=ledger.turn, loaded=True)
        conversation.receive({skill.key: gift})
    return loads


def skill_used(library: Library, scope: Scope, use: SkillUse) -> Skill | None:
    skills = library.skills
    if use.path:
        path = real(absolute(use.path, scope.surroundings))
        return next((each for each in skills if each.real_path == path), None)
    named = [each for each in skills if (each.host_name or each.id) == use.name]
    return next(iter(named or [each for each in skills if use.name in each.aliases]), None)
