"""activation-log.jsonl, and the numbered, compressed files that it rotates into."""

from __future__ import annotations

import gzip
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase, BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sea.errors import StorageError
from sea.store.state import Caller, Event, EventPage, event_line
from sea.store.stored import (
    hash_text,
    parse_object,
    warn_once,
)
from sea.text.files import file_stamp, storage_errors, write_atomically

ROTATE_AT_BYTES = 8 * 1024 * 1024
EVENTS_A_PAGE = 10_000
LOG_FILE = "activation-log.jsonl"
_ROTATED = re.compile(r"activation-log\.(\d{6})\.jsonl(\.gz)?")
_SERIAL = re.compile(rb'"serial":(\d{1,15})[,}]')
_TAIL_BYTES = 4096


class Position(NamedTuple):
    """A place in a log, which stays good when the log rotates."""

    part: int = 1
    offset: int = 0


START = Position()


class ActivationLog:
    """Anyone may read at any time. Whoever writes holds the entity's lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG_FILE

    @contextmanager
    def appended(self, event_type: str, caller: Caller, fields: dict[str, Any]) -> Iterator[None]:
        """Append an event, and take it back if the block cannot write, so that the two agree."""
        line = event_line(event_type, caller, fields)
        with storage_errors(self.path):
            with suppress(FileNotFoundError):
                if self.path.stat().st_size >= ROTATE_AT_BYTES:
                    self.path.rename(self._rotated(self._live_part()))
            self.path.touch()
            size = self.path.stat().st_size
        try:
            with storage_errors(self.path), self.path.open("a+b") as file:
                file.write(b"\n" + line if _ends_in_torn_line(file) else line)
            yield
        except StorageError:
            with suppress(OSError):
                os.truncate(self.path, size)
            raise

    def fill(self, events: Iterable[Event]) -> None:
        with storage_errors(self.path), self.path.open("w", encoding="ascii") as file:
            file.writelines(f"{each.as_line()}\n" for each in events)

    def compress(self) -> None:
        """Compress what has rotated. `appended` leaves this, so that no event waits for it."""
        with storage_errors(self.path):
            for part in self._rotated_parts():
                plain = self._rotated(part)
                if plain.exists():
                    write_atomically(_gz(plain), gzip.compress(plain.read_bytes(), 6))
                    plain.unlink()

    def events(self, *types: str) -> Iterator[Event]:
        """Yield the events of these types, or of all, oldest first."""
        return (event for event, _ in self.since(START, *types))

    def since(self, start: Position, *types: str) -> Iterator[tuple[Event, Position]]:
        """Yield the events after *start*, each with the position from which to go on."""
        for part in self._parts():
            if part < start.part:
                continue
            offset = start.offset if part == start.part else 0
            with self._open(part) as file:
                file.seek(offset)
                for line in file:
                    offset += len(line)
                    if event := _parse(line, types):
                        yield event, Position(part, offset)

    def page(self, cursor: str, *types: str) -> EventPage:
        """A cursor is a stamp of the files, a hash of the log's first event, and a position."""
        # The folder's stamp changes when a rotated part comes or goes.
        stamp = hash_text(repr([file_stamp(self.path.parent), file_stamp(self.path)]))[:16]
        seen_stamp, seen_first, part, offset = (cursor or "::1:0").split(":")
        if stamp == seen_stamp:
            return EventPage((), cursor)
        first = hash_text(repr(next(self.events(), None)))[:16]
        position = Position(int(part), int(offset))
        if restarted := first != seen_first or position > self.end():
            position = START
        found = list(islice(self.since(position, *types), EVENTS_A_PAGE))
        position = found[-1][1] if found else position
        has_more = len(found) == EVENTS_A_PAGE
        cursor = f"{'' if has_more else stamp}:{first}:{position.part}:{position.offset}"
        return EventPage([event for event, _ in found], cursor, restarted, has_more)

    def newest_first(self, *types: str) -> Iterator[Event]:
        for part in reversed(self._parts()):
            with self._open(part) as file:
                lines = file.readlines()
                yield from filter(None, (_parse(line, types) for line in reversed(lines)))

    def last_serial(self) -> int:
        """The last in the log's final few lines, or 0. The log's length makes no difference."""
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return int([0, *_SERIAL.findall(file.read())][-1])
        return 0

    def end(self) -> Position:
        """Where the next event will go. A saved position past this is from another log."""
        part = self._live_part()
        with self._open(part) as file:
            return Position(part, file.seek(0, os.SEEK_END))

    @contextmanager
    def _open(self, part: int) -> Iterator[BufferedIOBase]:
        with storage_errors(self.path, "read"):
            try:
                with self._find(part) as file:
                    yield file
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                damaged = _gz(self._rotated(part))
                warn_once(f"{damaged} is damaged ({error}), so some of its events are left out.")

    def _find(self, part: int) -> BufferedIOBase:
        """Try live, rotated, then compressed: the order in which a writer may be moving it."""
        plain = self._rotated(part)
        with suppress(FileNotFoundError):
            live = self.path.open("rb")
            if not plain.exists() and not _gz(plain).exists():
                return live
            live.close()
        with suppress(FileNotFoundError):
            return plain.open("rb")
        with suppress(FileNotFoundError):
            return gzip.open(_gz(plain))
        return BytesIO()

    def _rotated(self, part: int) -> Path:
        return self.path.with_name(f"activation-log.{part:06}.jsonl")

    def _rotated_parts(self) -> list[int]:
        names = (path.name for path in self.path.parent.glob("activation-log.*"))
        return sorted({int(found[1]) for found in map(_ROTATED.fullmatch, names) if found})

    def _parts(self) -> list[int]:
        rotated = self._rotated_parts()
        return [*rotated, max(rotated, default=0) + 1]

    def _live_part(self) -> int:
        return self._parts()[-1]


def _gz(path: Path) -> Path:
    return path.with_name(f"{path.name}.gz")


def _ends_in_torn_line(file: BufferedIOBase) -> bool:
    if file.seek(0, os.SEEK_END) == 0:
        return False
    file.seek(-1, os.SEEK_END)
    return file.read(1) != b"\n"


def _parse(line: bytes, types: Collection[str]) -> Event | None:
    if types and not any(each.encode() in line for each in types):
        return None
    try:
        event = Event.salvage(parse_object(line))
    except ValueError:
        return None
    return event if event.event_type and (not types or event.event_type in types) else None
