"""Past conversations, as every host's transcripts are read: one exchange at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from sea.hosts.events import SkillUse

# Longer lines hold images or tool output, and would make memory follow the transcript.
LONGEST_LINE_BYTES = 8_000_000


@dataclass(frozen=True, slots=True)
class Exchange:
    """A person's message, and the skills that the agent loaded before their next one."""

    message: str
    conversation: str
    cwd: Path | None = None
    time: datetime | None = None
    used: tuple[SkillUse, ...] = ()
    agent: str | None = None
    reply: str = ""  # the end of what the agent said before this message


@dataclass(slots=True)
class Tally:
    """What the reading has met so far."""

    lines: int = 0
    skipped: int = 0  # torn, overlong, or of no known shape
    unreadable: list[tuple[Path, str]] = field(default_factory=list)


def json_lines(path: Path, tally: Tally) -> Iterator[dict[str, Any]]:
    try:
        with path.open("rb") as file:
            while line := file.readline(LONGEST_LINE_BYTES):
                rest = line
                while len(rest) == LONGEST_LINE_BYTES and not rest.endswith(b"\n"):
                    rest = file.readline(LONGEST_LINE_BYTES)
                if line.strip() and (row := parse_row(line, tally)) is not None:
                    yield row
    except OSError as error:
        tally.unreadable.append((path, error.strerror or str(error)))


def parse_row(line: bytes, tally: Tally) -> dict[str, Any] | None:
    tally.lines += 1
    try:
        row = orjson.loads(line.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError:
        row = None
    if isinstance(row, dict):
        return row
    tally.skipped += 1
    return None


def gather(steps: Iterable[Exchange | SkillUse | None]) -> Iterator[Exchange]:
    """Attach each load to the message before it. None is a turn that no person started."""
    current: Exchange | None = None
    for step in steps:
        if not isinstance(step, SkillUse):
            if current:
                yield current
            current = step
        elif current and step not in current.used:
            current = replace(current, used=(*current.used, step))
    if current:
        yield current


def time_of(written: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(written)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
