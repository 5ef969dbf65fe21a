"""Marking an activation as useful or wrong, and taking that back."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sea.engine import Engine
from sea.errors import ConflictError, NotFoundError, SeaError, UsageError
from sea.ops.daemon_client import DaemonClient
from sea.ops.wording import command
from sea.routing.learning.signals import learn_from_feedback, learn_from_mark, unlearn_mark
from sea.skills.skill import Skill
from sea.store.decisions import LoggedDecision
from sea.store.entity import Entity
from sea.store.home import Home
from sea.store.metadata import wording_of
from sea.store.state import Caller, Event
from sea.turns.tool_calls import trigger_text

By = Literal["person", "agent"]
_LONGEST_WAIT_S = 3.0
_ROWS_SEARCHED = 500


def recorded_skill(engine: Engine, name: str) -> Skill:
    engine.record()
    return engine.library.find(name)


@dataclass(frozen=True, slots=True)
class Marked:
    skill: str
    useful: bool | None  # None if the mark was taken back
    activated_at: datetime
    changed: bool  # False if it had this mark, or if an agent tried to replace a person's
    learned: bool  # False if only the log and the counter know of it
    note: str = ""  # why not


def describe_mark(marked: Marked, subject: str) -> str:
    if marked.useful is None:
        if not marked.changed:
            return f"{marked.skill} has no mark for {subject}, so nothing was changed."
        return f"The mark on {marked.skill} for {subject} is taken back."
    verb, word = (
        "is now" if marked.changed else "was already",
        "right" if marked.useful else "wrong",
    )
    return f"{marked.skill} {verb} marked {word} for {subject}. {marked.note}".strip()


def feedback(
    engine: Engine, name: str, *, useful: bool, by: By = "person", here: bool = False
) -> Marked:
    """Mark the last activation in this project; for a person, unless *here*, else any other."""
    skill = recorded_skill(engine, name)
    entity = engine.store.of(skill)
    await_recording(engine.home)
    with engine.store.lock("feedback"):  # or two marks at once would both count
        anywhere = by == "person" and not here
        activation, last = _last_activation(entity, engine.project_key, anywhere=anywhere)
        if last and by == "agent" and _extra(last, "by") != "agent":
            note = "A person has marked this activation, and their mark stands."
            return Marked(skill.id, bool(last.useful), activation.timestamp, False, False, note)
        at, earlier = activation.timestamp.isoformat(), [last] if last else []
        trigger = _trigger_of(engine, entity, activation) if by == "person" else None
        message_hash = trigger or activation.message_hash
        changed = _count(engine, entity, message_hash, at, earlier, useful, by)
        if trigger and engine.settings.routing.learn:
            router, note = engine.router(embed=False), ""
            learn_from_mark(engine.store, router, skill, trigger, None, wanted=useful)
        else:
            note = _learn(engine, skill, message_hash or "", useful=useful, by=by)
    return Marked(skill.id, useful, activation.timestamp, changed, not note, note)


def forget_feedback(engine: Engine, name: str, *, here: bool = False) -> Marked:
    """Take back the mark on the activation that `feedback` would mark."""
    skill = recorded_skill(engine, name)
    await_recording(engine.home)
    entity = engine.store.of(skill)
    last, _ = _last_activation(entity, engine.project_key, anywhere=not here)
    changed = unmark(engine, skill, [_trigger_of(engine, entity, last) or last.message_hash or ""])
    return Marked(skill.id, None, last.timestamp, changed, changed)


def _trigger_of(engine: Engine, entity: Entity, activation: Event) -> str | None:
    """Return the hash that marks are kept under, if a tool call brought the skill."""
    place = activation.project, activation.conversation
    triggers = (
        entry.event == "tool" and outcome.trigger
        for entry in engine.store.decisions.recent(_ROWS_SEARCHED)
        if entry.time <= activation.timestamp and (entry.project, entry.conversation) == place
        for outcome in entry.skills
        if outcome.key == entity.key and outcome.activated
    )
    trigger = next(triggers, None)
    return engine.store.hash_message(trigger_text(trigger)) if trigger else None


def mark(
    engine: Engine,
    skill: Skill,
    entry: LoggedDecision,
    message_hash: str,
    text: str | None,
    *,
    useful: bool,
) -> bool:
    """Give feedback on any decision. Return whether it carries over to paraphrases."""
    entity, router = engine.store.of(skill), engine.router()
    teaching = command("teach", skill.id, options=f"--row {entry.number}")
    if not engine.settings.routing.learn:
        raise UsageError(
            "A mark would change nothing, because [routing] learn is false. "
            f"Teach the message instead: {teaching}"
        )
    for each in engine.store.overrides([skill])[skill.key].examples:
        is_same = text is not None and wording_of(each.message) == wording_of(text)
        if each.wanted != useful and (
            is_same or message_hash in engine.store.known_hashes(each.message)
        ):
            raise ConflictError(
                f"{skill.id} was taught the opposite for this message, and an example outranks a "
                f"mark. Remove it first: {teaching} --forget"
            )
    with engine.store.lock("feedback"):
        marks = _marks_on(entity, [message_hash])
        if activation := _activation_in(entity, entry):
            marks.setdefault(activation.timestamp.isoformat(), [])
        for activated_at, earlier in marks.items():
            _count(engine, entity, message_hash, activated_at, earlier, useful, "person")
        return learn_from_mark(engine.store, router, skill, message_hash, text, wanted=useful)


def unmark(engine: Engine, skill: Skill, hashes: Collection[str]) -> bool:
    """Take back a person's feedback on a message. Return whether there was any."""
    entity, router = engine.store.of(skill), engine.router(embed=False)
    with engine.store.lock("feedback"):
        found = unlearn_mark(engine.store, router, skill, hashes)
        for activated_at, earlier in _marks_on(entity, hashes).items():
            last = earlier[0]
            if last.useful is not None and _extra(last, "by") != "agent":
                agents = next((e.useful for e in earlier if _extra(e, "by") == "agent"), None)
                by: By = "person" if agents is None else "agent"
                _count(engine, entity, last.message_hash, activated_at, earlier, agents, by)
                found = True
    return found


def _count(
    engine: Engine,
    entity: Entity,
    message_hash: str | None,
    activated_at: str,
    earlier: Sequence[Event],
    useful: bool | None,
    by: By,
) -> bool:
    """Log a mark in place of the first of *earlier*. Return False if it is the same."""
    if earlier and (earlier[0].useful, _extra(earlier[0], "by")) == (useful, by):
        return False
    entity.record_feedback(
        useful=useful,
        caller=Caller(engine.agent, engine.project_key),
        message_hash=message_hash,
        activated_at=activated_at,
        by=by,
        was_useful=earlier[0].useful if earlier else None,
    )
    return True


def _marks_on(entity: Entity, hashes: Collection[str]) -> dict[str, list[Event]]:
    """Return the feedback on a message, newest first, by the time of each activation."""
    marks: dict[str, list[Event]] = {}
    for event in entity.events("feedback", "reset", newest_first=True):
        if event.event_type == "reset":
            break
        if event.message_hash in hashes:
            marks.setdefault(_extra(event, "activated_at"), []).append(event)
    return marks


def _activation_in(entity: Entity, entry: LoggedDecision) -> Event | None:
    """Return the activation that was logged for *entry*, unless a reset came after it."""
    found = None
    if any(each.activated for each in entry.skills if each.key == entity.key):
        for event in entity.events("activation", "reset", newest_first=True):
            if found and event.timestamp < entry.time:  # turns are not logged in order of time
                break
            if event.event_type == "reset":
                return None
            is_same = entry.event == "tool" or event.message_hash == entry.message_hash
            if is_same and (event.project, event.conversation) == (
                entry.project,
                entry.conversation,
            ):
                found = event
    return found


def await_recording(home: Home) -> None:
    """The daemon records after it has answered, so the last activation may be on its way."""
    daemon, until = DaemonClient(home), time.monotonic() + _LONGEST_WAIT_S
    with suppress(SeaError):  # a daemon that does not answer is not worth waiting for
        while (status := daemon.status()) and status.unrecorded and time.monotonic() < until:
            time.sleep(0.02)


def _learn(engine: Engine, skill: Skill, message_hash: str, *, useful: bool, by: By) -> str:
    """Return why routing learns nothing, if it does not."""
    if not engine.settings.routing.learn:
        return "Routing is unchanged, because [routing] learn is false."
    examples = engine.store.overrides([skill])[skill.key].examples
    contrary = (each.message for each in examples if each.wanted != useful)
    if any(message_hash in engine.store.known_hashes(each) for each in contrary):
        return "Routing is unchanged, because that message was taught. Use `sea teach` again."
    router = engine.router(embed=False)
    if not learn_from_feedback(engine.store, router, skill, message_hash, useful=useful, by=by):
        return "Routing is unchanged, because nothing of that message was kept. Use `sea teach`."
    return ""


def _last_activation(
    entity: Entity, project: str | None, *, anywhere: bool
) -> tuple[Event, Event | None]:
    """Return the last activation since any reset, with its latest mark."""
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
    last = marks.get(found.timestamp.isoformat())
    return found, last if last and last.useful is not None else None


def _extra(event: Event, name: str) -> str:
    return str(event.extra.get(name))
