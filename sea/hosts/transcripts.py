"""Reading the hosts' transcripts: whole for a replay, and from the end for a live message."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
from msgspec import Struct

from sea.hosts.events import HookEvent, SkillUse, read_loosely, reply_end
from sea.hosts.prompts import own_words
from sea.hosts.settings import dig, list_at, text_at
from sea.text.records import Record

# Longer lines hold images or tool output, and would make memory follow the transcript.
LONGEST_LINE_BYTES = 8_000_000
LONGEST_TAIL_BYTES = 16_000_000
_BLOCK_BYTES = 1 << 16
_OPENING_ROWS = 5

Rows = Iterable[tuple[int, dict[str, Any]]]  # each with the offset at which it starts


class Exchange(Record, frozen=True):
    """A person's message, and what the agent did before their next one."""

    message: str
    conversation: str
    cwd: Path | None = None
    time: datetime | None = None
    used: tuple[SkillUse, ...] = ()
    agent: str | None = None
    reply: str = ""  # the end of what the agent said before this message
    calls: tuple[HookEvent, ...] = ()  # its "tool" and "skill_loaded" events, in order


class ReadStats(Struct):
    """Counts of the lines read and skipped, and the files that could not be read."""

    lines: int = 0
    skipped: int = 0  # torn, overlong, or of no known shape
    unreadable: list[tuple[Path, str]] = []


def json_lines(path: Path, stats: ReadStats) -> Iterator[dict[str, Any]]:
    try:
        with path.open("rb") as file:
            while line := file.readline(LONGEST_LINE_BYTES):
                rest = line
                while len(rest) == LONGEST_LINE_BYTES and not rest.endswith(b"\n"):
                    rest = file.readline(LONGEST_LINE_BYTES)
                if line.strip() and (row := parse_row(line, stats)) is not None:
                    yield row
    except OSError as error:
        stats.unreadable.append((path, error.strerror or str(error)))


def parse_row(line: bytes, stats: ReadStats) -> dict[str, Any] | None:
    stats.lines += 1
    try:
        row = msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError):
        row = read_loosely(line) if b"\\ud" in line else None  # half an emoji, in cut output
    if isinstance(row, dict):
        return row
    stats.skipped += 1
    return None


# A prompt, a load, a tool call, a reply, or None for a turn that no person started.
Step = Exchange | SkillUse | HookEvent | str | None


def exchanges_from(steps: Iterable[Step]) -> Iterator[Exchange]:
    """Attach loads and calls to the message before them, and a reply to the message after it."""
    current: Exchange | None = None
    calls: list[HookEvent] = []
    reply = ""
    for step in steps:
        if isinstance(step, str):
            reply = reply_end(step) or reply
        elif step is None or isinstance(step, Exchange):
            if current:
                yield current.but(calls=tuple(calls))
            words, calls = own_words(step.message) if step else "", []
            current = step.but(message=words, reply=reply) if step and words else None
        elif current and isinstance(step, HookEvent):
            calls.append(step)
        elif current and isinstance(step, SkillUse) and step not in current.used:
            current = current.but(used=(*current.used, step))
            calls.append(HookEvent("skill_loaded", from_person=False, used=(step,)))
    if current:
        yield current.but(calls=tuple(calls))


class Message(NamedTuple):
    """A prompt or a reply in a transcript."""

    offset: int
    reply: str  # empty for a prompt
    rewound: bool = False  # the user has gone back to before it


class Tail(Struct):
    """What the end of a transcript says about the conversation now."""

    size: int
    reply: str = ""
    # The parts that a rewind removed, as the sizes that the transcript had at those times.
    rewound: list[range] = []


def read_tail(messages: Iterable[Message], size: int, since: int) -> Tail:
    """Read *messages*, newest first, until past both the last reply and the offset *since*."""
    tail, later = Tail(size), None
    for message in messages:
        if later and later.rewound:
            tail.rewound.append(range(message.offset + 1, later.offset + 1))
        later = message
        if not message.rewound:
            tail.reply = tail.reply or reply_end(message.reply)
            if tail.reply and message.offset < since:
                break
    if later and later.rewound:
        tail.rewound.append(range(later.offset + 1))
    return tail


def rows_backwards(file: BinaryIO, size: int) -> Rows:
    """Yield the rows of the last `LONGEST_TAIL_BYTES`, newest first, reading only on demand."""
    start, partial, stats = size, b"", ReadStats()
    while start and size - start < LONGEST_TAIL_BYTES:
        end, length = start + len(partial), min(start, max(_BLOCK_BYTES, len(partial)))
        start = file.seek(start - length)
        lines = (file.read(length) + partial).split(b"\n")
        partial = lines.pop(0) if start else b""
        for line in reversed(lines):
            end -= len(line) + 1
            if row := parse_row(line, stats):
                yield end + 1, row


def last_rows(path: Path | None, count: int) -> Iterator[dict[str, Any]]:
    """Yield the newest rows first, or none if the file cannot be read."""
    if path and os.path.isfile(path):  # noqa: PTH113 - is_file can raise; a pipe would never end
        with suppress(OSError), path.open("rb") as file:
            for _, row in islice(rows_backwards(file, file.seek(0, os.SEEK_END)), count):
                yield row


def first_prompt(path: Path | None) -> str:
    """Return the task at the start of a subagent's transcript, in Claude Code or Gemini CLI."""
    if not (path and os.path.isfile(path)):  # noqa: PTH113 - as above
        return ""
    rows = (row for row in json_lines(path, ReadStats()) if not row.get("isMeta"))
    prompts = (row for row in islice(rows, _OPENING_ROWS) if row.get("type") == "user")
    return next((own_words(texts_of(row.get("message", row))) for row in prompts), "")


def texts_of(message: object) -> str:
    """Return the text of a message whose "content" is a string, or a list of blocks."""
    blocks = (block for block in list_at(message, "content") if not dig(block, "thought"))
    return (
        text_at(message, "content") or "\n".join(text_at(block, "text") for block in blocks).strip()
    )


def time_of(written: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(written)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
