"""Claude Code's transcripts, and its tool calls that load a skill."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sea.hosts.events import SkillUse, skill_read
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


def skills_used(tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
    if tool == "Skill" and (name := text_at(arguments, "skill").lstrip("/")):
        return (SkillUse(name=name),)
    return skill_read(path_at(arguments, "file_path"), cwd) if tool == "Read" else ()


def steps_in(path: Path, tally: Tally) -> Iterator[Step]:
    for row in json_lines(path, tally):
        kind, cwd = text_at(row, "type"), path_at(row, "cwd")
        if not kind or (kind in ("user", "assistant") and dig(row, "message", "content") is None):
            tally.skipped += 1
        elif row.get("isMeta") or row.get("isSidechain") or row.get("isCompactSummary"):
            continue
        elif kind == "assistant":
            yield _reply(row)
            for block in list_at(row, "message", "content"):
                yield from skills_used(text_at(block, "name"), dig(block, "input"), cwd)
        elif kind == "user" and (text := _typed(row["message"])):
            conversation = text_at(row, "sessionId") or path.stem
            yield Exchange(text, conversation, cwd, time_of(text_at(row, "timestamp")))


def messages_backwards(rows: Rows) -> Iterator[Message]:
    """Rows form a tree. A rewind writes nothing, but the next prompt hangs from an earlier row."""
    expected: object = ...  # the next row up the branch that is in use
    for offset, row in rows:
        if row.get("isSidechain"):
            continue
        on_branch = "parentUuid" not in row or expected in (..., row.get("uuid"))
        if on_branch:  # a compaction starts a new tree, and names the row that it follows
            expected = row.get("logicalParentUuid") or row.get("parentUuid", expected)
        is_prompt = row.get("type") == "user" and not row.get("isMeta")
        if (reply := _reply(row)) or (is_prompt and _typed(row.get("message"))):
            yield Message(offset, reply, rewound=not on_branch)


def _reply(row: dict[str, Any]) -> str:
    """The host writes its own notices, such as an API error, as a synthetic model's."""
    is_agents = row.get("type") == "assistant" and dig(row, "message", "model") != "<synthetic>"
    return texts_of(row.get("message")) if is_agents else ""


def _typed(message: object) -> str:
    blocks = list_at(message, "content")
    if any(text_at(block, "type") == "tool_result" for block in blocks):
        return ""
    return texts_of(message).strip()
