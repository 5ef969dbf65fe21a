"""Marking a skill's last activation as useful or wrong."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sea.engine import Engine
from sea.errors import NotFoundError, SeaError
from sea.routing.learning.signals import learn_from_feedback
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.events import Caller, Event
from sea.store.home import Home
from sea.turns.client import DaemonClient

By = Literal["person", "agent"]

_LONGEST_WAIT_S = 3.0


@dataclass(frozen=True, slots=True)
class Marked:
    skill: str
    useful: bool
    activated_at: datetime
    changed: bool  # False if it already bore this mark, or a person's against an agent's
    learned: bool  # False if only the log and the counter know of it
    note: str = ""  # why not


def feedback(
    workspace: Engine, name: str, *, useful: bool, by: By = "person", here: bool = False
) -> Marked:
    """Mark the last activation in this project; for a person, unless *here*, else any other."""
    workspace.record()
    skill = workspace.library.find(name)
    entity = workspace.store.of(skill)
    _await_recording(workspace.home)
    with workspace.home.lock("feedback"):  # or two marks at once would both count
        anywhere = by == "person" and not here
        activation, mark = _last_activation(entity, workspace.project_key, anywhere=anywhere)
        marked_by = mark and _extra(mark, "by")
        if mark and by == "agent" and marked_by != "agent":
            note = "A person has marked this activation, and their mark stands."
            return Marked(skill.id, bool(mark.useful), activation.timestamp, False, False, note)
        if changed := mark is None or (mark.useful, marked_by) != (useful, by):
            entity.record_feedback(
                useful=useful,
                caller=Caller(workspace.agent, workspace.project_key),
                message_hash=activation.message_hash,
                activated_at=activation.timestamp.isoformat(),
                by=by,
                was_useful=mark.useful if mark else None,
            )
        note = _learn(workspace, skill, activation.message_hash or "", useful=useful, by=by)
    return Marked(skill.id, useful, activation.timestamp, changed, not note, note)


def _await_recording(home: Home) -> None:
    """The daemon records after it has answered, so the last activation may be on its way."""
    daemon, until = DaemonClient(home), time.monotonic() + _LONGEST_WAIT_S
    with suppress(SeaError):  # a daemon that does not answer is not worth waiting for
        while (status := daemon.status()) and status.unrecorded and time.monotonic() < until:
            time.sleep(0.02)


def _learn(workspace: Engine, skill: Skill, message_hash: str, *, useful: bool, by: By) -> str:
    """Return why routing learns nothing, if it does not."""
    if not workspace.settings.routing.learn:
        return "Routing is unchanged, because [routing] learn is false."
    examples = workspace.store.overrides([skill])[skill.key].examples
    contrary = (each.message for each in examples if each.wanted != useful)
    if any(message_hash in workspace.store.known_hashes(each) for each in contrary):
        return "Routing is unchanged, because that message was taught. Use `sea teach` again."
    router = workspace.router(embed=False)
    if not learn_from_feedback(workspace.store, router, skill, message_hash, useful=useful, by=by):
        return "Routing is unchanged, because nothing of that message was kept. Use `sea teach`."
    return ""


def _last_activation(
    entity: Entity, project: str | None, *, anywhere: bool
) -> tuple[Event, Event | None]:
    """Return it with its latest mark. What came before a reset no longer counts."""
    marks: dict[object, Event] = {}
    found = None
    for event in entity.events("activation", "feedback", "reset", newest_first=True):
        if event.event_type == "reset":
            break
        if event.event_type == "feedback":
            marks.setdefault(_extra(event, "activated_at"), event)
        elif event.project == project:
            found = event
            break
        elif anywhere:
            found = found or event
    if found is None:
        raise NotFoundError(
            f"{entity.id} has not been activated{'' if anywhere else ' in this project'}, so there "
            "is nothing to mark. `sea teach` says what a skill is for."
        )
    return found, marks.get(found.timestamp.isoformat())


def _extra(event: Event, name: str) -> str:
    return str((event.model_extra or {}).get(name))
