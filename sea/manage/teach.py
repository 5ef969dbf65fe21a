"""Teaching a message, or forgetting one. Both hold from the next message on."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from sea.engine import Engine
from sea.errors import LimitError, NotFoundError, UsageError
from sea.skills.skill import Skill
from sea.store.events import Caller
from sea.store.examples import (
    EXAMPLES_FILE,
    remove_example,
    wording_of,
    write_example,
)
from sea.store.overrides import Example
from sea.store.stored import parse_object
from sea.text.encoding import encodable
from sea.text.files import read_if_present, write_atomically
from sea.text.jsonlines import join_lines, split_lines
from sea.turns.client import DaemonClient
from sea.turns.context import decide_in_context

LONGEST_EXAMPLE = 20_000  # characters
CASE_FILE = "evals/cases.jsonl"

# Why a skill may stay silent on a message that was taught for it, by the router's cause.
_OBSTACLES = {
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


def teach(
    workspace: Engine, name: str, message: str, *, wanted: bool = True, save: bool = False
) -> Taught:
    """Keep *message* as an example. With *save*, also as a case in the skill's own folder."""
    message = _checked(message)
    skill = _recorded_skill(workspace, name)
    case_file = _save_case(workspace, skill, Example(message, wanted)) if save else None
    entity = workspace.store.of(skill)
    changed = write_example(entity, Example(message, wanted))
    if changed:
        caller = Caller(workspace.agent, workspace.project_key)
        try:
            entity.log_event(
                "teach",
                caller,
                message_hash=workspace.store.hash_message(message),
                wanted=wanted,
            )
        finally:
            workspace.store.announce([skill.id])
    return _outcome(workspace, skill, message, wanted, changed=changed, case_file=case_file)


def forget(workspace: Engine, name: str, message: str) -> Taught:
    """Remove the example with this message."""
    skill = _recorded_skill(workspace, name)
    entity = workspace.store.of(skill)
    if not remove_example(entity, message):
        raise NotFoundError(
            f"{skill.id} was not taught that message. "
            f"Its examples, if it has any, are in {entity.where(EXAMPLES_FILE)}."
        )
    workspace.store.announce([skill.id])
    return _outcome(workspace, skill, message, None, changed=True)


def last_message(workspace: Engine) -> str:
    """Return the hook's last message in this project. Only the daemon's memory holds it."""
    return DaemonClient(workspace.home).last_turn(workspace.project_key).message


def _checked(message: str) -> str:
    if not message.strip():
        raise UsageError("The message is empty. Give one as a user would type it.")
    if len(message) > LONGEST_EXAMPLE:
        raise LimitError(
            f"The message has {len(message):,} characters, and an example may have "
            f"{LONGEST_EXAMPLE:,}. Teach its request alone, without what was pasted."
        )
    return encodable(message.strip())


def _recorded_skill(workspace: Engine, name: str) -> Skill:
    workspace.record()
    return workspace.library.find(name)


def _outcome(
    workspace: Engine,
    skill: Skill,
    message: str,
    wanted: bool | None,
    *,
    changed: bool,
    case_file: Path | None = None,
) -> Taught:
    workspace.refresh(record=True)  # embeds the example, so that no hook has to
    decision = decide_in_context(workspace.router(), message)
    note = _OBSTACLES.get(decision.trace.verdict(skill.key).cause, "") if wanted else ""
    if decision.mode == "cosine":
        note = 'Lessons play no part while [routing] scoring is "cosine".'
    path = workspace.store.of(skill).where(EXAMPLES_FILE)
    return Taught(skill.id, message, wanted, changed, path, decision.activated, note, case_file)


def _save_case(workspace: Engine, skill: Skill, example: Example) -> Path:
    if skill.is_single_file:
        raise UsageError(f"{skill.path} has no folder of its own for cases. Leave out --save.")
    path = skill.folder / CASE_FILE
    with workspace.home.lock("cases"):
        before = read_if_present(path) or b""
        lines = split_lines(before)
        own = {line: case for line in lines if (case := _case_saying(line, example.message))}
        old = next(reversed(own.values()), {})
        if (case := _amended(old, skill, example)) != old:
            others = [line for line in lines if line not in own]
            line = encodable(json.dumps(case, ensure_ascii=False))
            write_atomically(path, join_lines(others, line), expected=before)
    return path


def _case_saying(line: bytes, message: str) -> dict[str, object]:
    try:
        case = parse_object(line)
    except ValueError:
        return {}
    return case if wording_of(str(case.get("message"))) == wording_of(message) else {}


def _amended(case: dict[str, object], skill: Skill, example: Example) -> dict[str, object]:
    """What the case says of other skills stays."""
    amended = {"message": example.message, **case}
    for field, holds_it in (("expect", example.wanted), ("reject", not example.wanted)):
        written = case.get(field) or []
        names = written if isinstance(written, list) else [written]
        if holds_it:
            amended[field] = names if skill.id in names else [*names, skill.id]
        else:
            amended[field] = [name for name in names if name != skill.id]
    return amended
