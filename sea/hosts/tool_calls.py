"""Reading a call of one of the agent's tools. The hosts name their arguments much alike."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal

from sea.hosts.events import HookEvent
from sea.hosts.settings import list_at, text_at, texts_at
from sea.text.encoding import encodable
from sea.text.patterns import lazy_pattern

ToolKind = Literal["file", "patch", "shell", "todo"]

_MAX_PATHS = 1000
_PATH_KEYS = ("file_path", "notebook_path", "path", "include", "pdf", "pdfs")
_PATCHED = lazy_pattern(
    r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\r\n\0]+)", re.MULTILINE
)


def with_call(
    event: HookEvent, kind: ToolKind | None, arguments: object, *, failed: bool = False
) -> HookEvent:
    """Return *event* as a tool event, or unchanged if the call shows nothing of the work."""
    paths: list[str] = []
    command = task = ""
    if kind == "file":
        paths = [each for key in _PATH_KEYS for each in texts_at(arguments, key)]
    elif kind == "patch":
        paths = _PATCHED.findall(text_at(arguments, "command") or text_at(arguments, "input"))
    elif kind == "shell":
        command = text_at(arguments, "command")
    elif kind == "todo":
        items = list_at(arguments, "todos") or list_at(arguments, "plan") or [arguments]
        task = next(filter(None, map(_started, items)), "")
    if not (paths or command or task):
        return event
    files = tuple(Path(encodable(each)) for each in paths[:_MAX_PATHS])
    return event.but(kind="tool", paths=files, command=command, task=task, failed=failed)


def past_call(
    kind: ToolKind | None, arguments: object, cwd: Path | None, *, failed: bool = False
) -> list[HookEvent]:
    """Return the event, if any, that a call in a transcript would have been."""
    event = with_call(
        HookEvent("other", cwd=cwd, from_person=False), kind, arguments, failed=failed
    )
    return [event] if event.kind == "tool" else []


def _started(item: object) -> str:
    if text_at(item, "status") != "in_progress":
        return ""
    titles = (text_at(item, key) for key in ("content", "step", "subject", "description"))
    return next(filter(None, titles), "")
