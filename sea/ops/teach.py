"""Teaching and forgetting messages, and marking an activation as useful or wrong."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from sea.engine import Engine
from sea.errors import ConflictError, LimitError, NotFoundError, SeaError, UsageError
from sea.ops.daemon_client import DaemonClient
from sea.ops.wording import command
from sea.routing.learning.signals import learn_from_feedback, learn_from_mark, unlearn_mark
from sea.skills.lessons import LESSONS_PATH, read_inside, saved_examples
from sea.skills.skill import Skill
from sea.store.decisions import LoggedDecision
from sea.store.entity import Entity
from sea.store.home import Home
from sea.store.metadata import (
    EXAMPLES_FILE,
    remove_example,
    with_example,
    wording_of,
    write_example,
)
from sea.store.overrides import Example
from sea.store.state import Caller, Event
from sea.store.stored import parse_object
from sea.text.encoding import encodable
from sea.text.files import read_if_present, real, write_atomically
from sea.text.jsonlines import join_lines, split_lines

LONGEST_EXAMPLE = 20_000  # characters
CASE_FILE = "evals/cases.jsonl"
# So that git keeps both sides' lines when two people have taught one skill.
_ATTRIBUTES_FILE = "evals/.gitattributes"
_ATTRIBUTES = b"/cases.jsonl merge=union\n/lessons.jsonl merge=union\n"

# Why a skill may stay silent on a message that was taught for it, by the router's cause.
OBSTACLES = {
    "muted": "It is muted, so it stays silent until `sea unmute`.",
    "manual_only": "It is manual-only, so it is still activated only when asked for by name.",
    "inject_setting": 'Nothing is activated while [routing] inject is "off".',
    "max_skills": "Other skills take all the places that [routing] max_skills allows.",
}

By = Literal["person", "agent"]
_LONGEST_WAIT_S = 3.0


@dataclass(frozen=True, slots=True)
class Taught:
    skill: str
    message: str
    wanted: bool | None  # None if the example was removed
    changed: bool
    path: str  # where the skill's examples are kept
    activated: tuple[str, ...]  # what the message gets now
    note: str = ""  # why it does not route as taught
    case_file: Path | None = None
    lessons_file: Path | None = None  # in the skill's folder, if the message was saved there


def teach(
    engine: Engine, name: str, message: str, *, wanted: bool = True, save: bool = False
) -> Taught:
    """Keep *message* as an example. With *save*, also in the skill's own folder."""
    message = checked_example(message)
    skill = _recorded_skill(engine, name)
    case_file = _save_case(engine, skill, Example(message, wanted)) if save else None
    lessons_file = _save_lesson(engine, skill, message, wanted) if save else None
    entity = engine.store.of(skill)
    changed = write_example(entity, Example(message, wanted))
    if changed:
        caller = Caller(engine.agent, engine.project_key)
        try:
            entity.log_event(
                "teach",
                caller,
                message_hash=engine.store.hash_message(message),
                wanted=wanted,
            )
        finally:
            engine.store.announce([skill.id])
    taught = _outcome(engine, skill, message, wanted, changed=changed)
    return replace(taught, case_file=case_file, lessons_file=lessons_file)


def forget(engine: Engine, name: str, message: str) -> Taught:
    """Remove the example with this message and its saved lesson; or else, its feedback."""
    skill = _recorded_skill(engine, name)
    entity = engine.store.of(skill)
    is_saved = wording_of(message) in (wording_of(each.message) for each in saved_examples(skill))
    lessons_file = _save_lesson(engine, skill, message, None) if is_saved else None
    was_taught = remove_example(entity, message) or is_saved
    if not (was_taught or unmark(engine, skill, engine.store.known_hashes(message))):
        raise NotFoundError(
            f"{skill.id} was not taught that message. "
            f"Its examples, if it has any, are in {entity.where(EXAMPLES_FILE)}."
        )
    engine.store.announce([skill.id])
    return replace(_outcome(engine, skill, message, None, changed=True), lessons_file=lessons_file)


def last_message(engine: Engine) -> str:
    """Return the hook's last message in this project. Only the daemon's memory holds it."""
    return DaemonClient(engine.home).last_turn(engine.project_key).message


def checked_example(message: str) -> str:
    if not message.strip():
        raise UsageError("The message is empty. Give one as a user would type it.")
    if len(message) > LONGEST_EXAMPLE:
        raise LimitError(
            f"The message has {len(message):,} characters, and an example may have "
            f"{LONGEST_EXAMPLE:,}. Teach its request alone, without what was pasted."
        )
    return encodable(message.strip())


def _recorded_skill(engine: Engine, name: str) -> Skill:
    engine.record()
    return engine.library.find(name)


def _outcome(
    engine: Engine, skill: Skill, message: str, wanted: bool | None, *, changed: bool
) -> Taught:
    engine.refresh(record=True)  # embeds the example, so that no hook has to
    decision = engine.route(message)
    note = OBSTACLES.get(decision.trace.verdict(skill.key).cause, "") if wanted else ""
    if decision.mode == "cosine":
        note = 'Lessons play no part while [routing] scoring is "cosine".'
    path = engine.store.of(skill).where(EXAMPLES_FILE)
    return Taught(skill.id, message, wanted, changed, path, decision.activated, note)


def _own_folder(skill: Skill) -> Path:
    if skill.fetch:
        raise UsageError(
            f"This machine has no folder of its own with the current version of {skill.id}, "
            "so nothing was changed. Run this where it is published from."
        )
    return skill.real_path.parent


def _save_lesson(engine: Engine, skill: Skill, message: str, wanted: bool | None) -> Path:
    folder = _own_folder(skill)
    with engine.home.lock("cases"):
        before = read_inside(folder, LESSONS_PATH)
        if (after := with_example(before, message, wanted)) != before:
            write_atomically(folder / LESSONS_PATH, after, expected=before)
        if wanted is not None and not os.path.lexists(folder / _ATTRIBUTES_FILE):
            write_atomically(folder / _ATTRIBUTES_FILE, _ATTRIBUTES)
    return skill.folder / LESSONS_PATH


def _save_case(engine: Engine, skill: Skill, example: Example) -> Path:
    if skill.is_single_file:
        raise UsageError(f"{skill.path} has no folder of its own for cases. Leave out --save.")
    path = _own_folder(skill) / CASE_FILE
    if not real(path).is_relative_to(skill.real_path.parent):
        raise UsageError(f"{path} leads out of the skill's folder. Replace the link.")
    with engine.home.lock("cases"):
        read_inside(skill.real_path.parent, LESSONS_PATH)  # so that both are written, or neither
        before = read_if_present(path) or b""
        lines = split_lines(before)
        own = {line: case for line in lines if (case := _case_saying(line, example.message))}
        old = next(reversed(own.values()), {})
        if (case := _amended(old, skill, example)) != old:
            others = [line for line in lines if line not in own]
            line = encodable(json.dumps(case, ensure_ascii=False))
            write_atomically(path, join_lines(others, line), expected=before)
    return skill.folder / CASE_FILE


def _case_saying(line: bytes, message: str) -> dict[str, object]:
    try:
        case = parse_object(line)
    except ValueError:
        return {}
    return case if wording_of(str(case.get("message"))) == wording_of(message) else {}


def _amended(case: dict[str, object], skill: Skill, example: Example) -> dict[str, object]:
    """Return *case* with this skill expected or rejected, and other skills as they were."""
    amended = {"message": example.message, **case}
    for field, holds_it in (("expect", example.wanted), ("reject", not example.wanted)):
        written = case.get(field) or []
        names = written if isinstance(written, list) else [written]
        if holds_it:
            amended[field] = names if skill.id in names else [*names, skill.id]
        else:
            amended[field] = [name for name in names if name != skill.id]
    return amended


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
    engine.record()
    skill = engine.library.find(name)
    entity = engine.store.of(skill)
    await_recording(engine.home)
    with engine.store.lock("feedback"):  # or two marks at once would both count
        anywhere = by == "person" and not here
        activation, last = _last_activation(entity, engine.project_key, anywhere=anywhere)
        if last and by == "agent" and _extra(last, "by") != "agent":
            note = "A person has marked this activation, and their mark stands."
            return Marked(skill.id, bool(last.useful), activation.timestamp, False, False, note)
        at, earlier = activation.timestamp.isoformat(), [last] if last else []
        changed = _count(engine, entity, activation.message_hash, at, earlier, useful, by)
        note = _learn(engine, skill, activation.message_hash or "", useful=useful, by=by)
    return Marked(skill.id, useful, activation.timestamp, changed, not note, note)


def forget_feedback(engine: Engine, name: str, *, here: bool = False) -> Marked:
    """Take back the mark on the activation that `feedback` would mark."""
    skill = _recorded_skill(engine, name)
    await_recording(engine.home)
    last, _ = _last_activation(engine.store.of(skill), engine.project_key, anywhere=not here)
    changed = unmark(engine, skill, [last.message_hash or ""])
    return Marked(skill.id, None, last.timestamp, changed, changed)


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
            if event.timestamp < entry.time:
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
