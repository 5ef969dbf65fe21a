"""Teaching a message to a skill, saving it beside the skill, and forgetting it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from sea.engine import Engine
from sea.errors import LimitError, NotFoundError, UsageError
from sea.ops.daemon_client import DaemonClient
from sea.ops.feedback import recorded_skill, unmark
from sea.skills.lessons import LESSONS_PATH, read_inside, saved_examples
from sea.skills.skill import Skill
from sea.store.metadata import (
    EXAMPLES_FILE,
    remove_example,
    with_example,
    wording_of,
    write_example,
)
from sea.store.overrides import Example
from sea.store.state import Caller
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
    skill = recorded_skill(engine, name)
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
    skill = recorded_skill(engine, name)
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
