"""SEA's own hook format, for any gateway that can run a program."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sea.errors import LimitError, UsageError
from sea.hosts.events import EventKind, HookEvent, read_payload, reply_end
from sea.hosts.host import Host
from sea.hosts.prompts import own_words
from sea.hosts.settings import path_at, text_at, texts_at
from sea.hosts.surroundings import SkillSearch, Surroundings
from sea.text.encoding import encodable

_EVENTS: dict[str, EventKind] = {
    "message": "message",
    "tool": "tool",
    "compact": "compact",
    "end": "end",
}
MAX_PATHS = 1000
MAX_PATH_LENGTH = 4096


class Gateway(Host):
    name = "json"
    title = "JSON gateway"

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return SkillSearch((), lambda skill: None)

    def parse(self, payload: bytes) -> HookEvent:
        return event_from(read_payload(payload))

    def subagent_task(self, event: HookEvent) -> str:
        """Take an agent whose first event is a to-do item for a subagent, with that task."""
        return own_words(event.task) if event.agent and event.conversation else ""


def event_from(fields: Mapping[str, Any]) -> HookEvent:
    """Read the hook's fields, which `Sea.turn` and `POST /api/turn` take too."""
    name = text_at(fields, "event") or "message"
    if name not in _EVENTS:
        raise UsageError('"event" must be "message", "tool", "compact" or "end".')
    if name == "message" and not isinstance(fields.get("message"), str):
        raise UsageError('"message" is missing or not a string. Send {"message": "the text"}.')
    message = "" if name == "tool" else own_words(text_at(fields, "message"))
    event = HookEvent(
        _EVENTS[name],
        name=name,
        message=message,
        from_person=bool(message),
        reply=reply_end(text_at(fields, "reply")),
        conversation=_identifier(fields.get("conversation")),
        cwd=path_at(fields, "cwd"),
        agent=_identifier(fields.get("agent")),
        reads_files=fields.get("reads_files") is True,
        kept_turns=0 if fields.get("keeps_context") is False else None,
    )
    return _with_tool_call(event, fields) if name == "tool" else event


def _with_tool_call(event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
    for name, kind, wanted in (
        ("paths", list, "a list of strings"),
        ("command", str, "a string"),
        ("task", str, "a string"),
        ("failed", bool, "true or false"),
    ):
        if not isinstance(fields.get(name), kind | None):
            raise UsageError(f'A tool event\'s "{name}" must be {wanted}.')
    paths = fields.get("paths") or []
    if len(paths) > MAX_PATHS:
        raise LimitError(f'A tool event has {len(paths)} "paths"; the limit is {MAX_PATHS}.')
    if not all(isinstance(each, str) for each in paths):
        raise UsageError('A tool event\'s "paths" must be a list of strings.')
    if any(len(each) > MAX_PATH_LENGTH for each in paths):
        raise LimitError(f'One of "paths" is over the limit of {MAX_PATH_LENGTH} characters.')
    return event.but(
        paths=tuple(Path(encodable(each)) for each in texts_at(fields, "paths")),
        command=text_at(fields, "command"),
        task=text_at(fields, "task"),
        failed=fields.get("failed") is True,
    )


def _identifier(value: object) -> str | None:
    """Chat platforms often number their conversations."""
    return (encodable(str(value)) or None) if isinstance(value, str | int) else None
