"""Codex's rollout files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from sea.hosts.events import skills_in_command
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
from sea.hosts.values import dig, list_at, mapping_at, path_at, text_at, texts_at


def steps_in(path: Path, tally: Tally) -> Iterator[Step]:
    conversation, cwd = path.stem, None
    for row in json_lines(path, tally):
        kind, payload = text_at(row, "type"), mapping_at(row, "payload")
        item = mapping_at(payload, "item")
        if not kind or "payload" not in row:
            tally.skipped += 1
        elif kind == "session_meta":
            if dig(payload, "source", "subagent"):  # its "user" is another agent
                return
            conversation, cwd = text_at(payload, "id") or conversation, path_at(payload, "cwd")
        elif kind == "turn_context":
            cwd = path_at(payload, "cwd") or cwd
        elif kind != "event_msg":
            continue
        elif reply := _reply(payload):
            yield reply
        elif text_at(item, "type") == "CommandExecution":
            yield from skills_in_command("\n".join(texts_at(item, "command")), cwd)
        elif text := _typed(payload):
            yield Exchange(text, conversation, cwd, time_of(text_at(row, "timestamp")))


def messages_backwards(rows: Rows) -> Iterator[Message]:
    rolled_back = 0  # turns, as older versions mark a rewind
    for offset, row in rows:
        payload = mapping_at(row, "payload") if row.get("type") == "event_msg" else {}
        turns = payload.get("num_turns")
        if payload.get("type") == "thread_rolled_back" and isinstance(turns, int):
            rolled_back += turns
        elif reply := _reply(payload):
            yield Message(offset, reply, rewound=rolled_back > 0)
        elif _typed(payload):
            yield Message(offset, "", rewound=rolled_back > 0)
            rolled_back = max(rolled_back - 1, 0)


def base_of(path: Path) -> tuple[str, int] | None:
    """A rewind starts a new file, whose first row says how much of an earlier one it keeps."""
    base = dig(next(json_lines(path, Tally()), None), "payload", "history_base")
    kept = dig(base, "end_byte_offset")
    return (text_at(base, "thread_id"), kept) if isinstance(kept, int) else None


def _reply(payload: object) -> str:
    if text_at(payload, "type") == "agent_message":  # as older versions wrote it
        return text_at(payload, "message")
    item = dig(payload, "item")
    return texts_of(item) if text_at(item, "type") == "AgentMessage" else ""


def _typed(payload: object) -> str:
    kind = text_at(payload, "type")
    if kind == "user_message":  # as older versions wrote it
        return text_at(payload, "message").strip()
    if kind != "item_completed" or text_at(payload, "item", "type") != "UserMessage":
        return ""
    return "\n".join(text_at(part, "text") for part in list_at(payload, "item", "content")).strip()
