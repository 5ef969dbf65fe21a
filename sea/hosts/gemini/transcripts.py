"""Gemini CLI's chat files, and its tool calls that load a skill."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sea.hosts.events import SkillUse, skill_read
from sea.hosts.settings.file import read_settings
from sea.hosts.transcripts import (
    Exchange,
    Message,
    Rows,
    Step,
    Tally,
    json_lines,
    texts_of,
    time_of,
)
from sea.hosts.values import dig, list_at, path_at, text_at

_REMEMBERED_IDS = 10_000


def skills_used(tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
    if tool == "activate_skill" and (name := text_at(arguments, "name")):
        return (SkillUse(name=name),)
    return skill_read(path_at(arguments, "file_path"), cwd) if tool == "read_file" else ()


def steps_in(path: Path, tally: Tally) -> Iterator[Step]:
    conversation, cwd = path.stem, _workspace(path.parent.parent)
    # A row is written again whenever it changes, and a message counts once.
    seen: dict[str, None] = {}
    for row in json_lines(path, tally):
        kind, identifier = text_at(row, "type"), text_at(row, "id")
        if kind == "gemini":
            yield texts_of(row)
            for call in list_at(row, "toolCalls"):
                yield from skills_used(text_at(call, "name"), dig(call, "args"), cwd)
        elif kind == "user" and identifier not in seen and (text := texts_of(row)):
            if identifier:
                seen[identifier] = None
            if len(seen) > _REMEMBERED_IDS:
                del seen[next(iter(seen))]
            yield Exchange(text, conversation, cwd, time_of(text_at(row, "timestamp")))
        elif "sessionId" in row:
            if row.get("kind") == "subagent":
                return
            conversation = text_at(row, "sessionId") or conversation
        elif not kind and not any(key.startswith("$") for key in row):
            tally.skipped += 1


def messages_backwards(rows: Rows) -> Iterator[Message]:
    rewound_to = set()  # each names the first message that a rewind removed
    for offset, row in rows:
        kind = text_at(row, "type")
        if first := text_at(row, "$rewindTo"):
            rewound_to.add(first)
        elif kind in ("user", "gemini") and (text := texts_of(row)):
            yield Message(offset, text if kind == "gemini" else "", rewound=bool(rewound_to))
        rewound_to.discard(text_at(row, "id"))


def _workspace(project_folder: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return Path((project_folder / ".project_root").read_text(encoding="utf-8").strip())
    projects = dig(read_settings(project_folder.parent.parent / "projects.json"), "projects")
    named = projects.items() if isinstance(projects, dict) else ()
    return next((Path(path) for path, name in named if name == project_folder.name), None)
