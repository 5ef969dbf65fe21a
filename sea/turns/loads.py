"""The agent loaded a skill of its own accord: it now holds it, and routing may learn from that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sea.hosts.events import SkillUse
from sea.routing.learning.signals import learn_from_load
from sea.skills.project import real
from sea.skills.scope import absolute
from sea.skills.skill import Skill
from sea.turns.conversations import Conversation, Gift
from sea.turns.recording import caller_of
from sea.turns.turn import Request, Turn, version_of

if TYPE_CHECKING:
    from sea.routing.workspace import Workspace


class Load(NamedTuple):
    skill: Skill
    led_by_sea: bool  # the conversation had been given it, or a pointer to it


def note_loads(workspace: Workspace, request: Request, conversation: Conversation) -> list[Load]:
    """Return the loads that are news. An agent often reads one file in several pieces."""
    loads, ledger = [], conversation.ledger
    for skill in filter(None, (skill_used(workspace, use) for use in request.event.used)):
        earlier = ledger.given.get(skill.key)
        if not (earlier and earlier.loaded and earlier.turn == ledger.turn):
            loads.append(Load(skill, led_by_sea=earlier is not None))
        gift = Gift(version=version_of(skill) or "", turn=ledger.turn, loaded=True)
        conversation.receive({skill.key: gift})
    return loads


def record_loads(
    workspace: Workspace, request: Request, loads: Sequence[Load], last: Turn | None
) -> None:
    """*last* is the conversation's last message that said something."""
    caller = caller_of(workspace, request)
    for skill, led_by_sea in loads:
        workspace.store.of(skill).log_event("load", caller, led_by_sea=led_by_sea)
        if last and last.request.event.from_person and skill.key in last.router.index.rows:
            learn_from_load(workspace, last.decision, skill, led_by_sea=led_by_sea)


def skill_used(workspace: Workspace, use: SkillUse) -> Skill | None:
    skills = workspace.library.skills
    if use.path:
        path = real(absolute(use.path, workspace.scope.surroundings))
        return next((each for each in skills if each.real_path == path), None)
    named = [each for each in skills if (each.host_name or each.id) == use.name]
    return next(iter(named or [each for each in skills if use.name in each.aliases]), None)
