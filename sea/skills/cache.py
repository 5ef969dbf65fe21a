"""The parse cache on disk: one file a root, so that no library pays for another's skills.

A file is a line that names its format and checksum, and then lines of JSON. Whatever is wrong with
one, it is passed over and later replaced.
"""

from __future__ import annotations

import dataclasses
import io
import logging
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from sea.errors import StorageError
from sea.skills.profile import PROFILE_VERSION, Profile
from sea.skills.reader import READER_VERSION, Content
from sea.text.files import write_atomically

log = logging.getLogger(__name__)

MAX_FILES = 500
MAX_IDLE_DAYS = 30
_ROWS_A_LINE = 200  # no other thread runs while a line is parsed, and a silent daemon is ended
_DAY_S = 24 * 60 * 60


class Reading(NamedTuple):
    """What came of reading a skill's file, and Codex's policy file beside it."""

    content: Content | None
    failure: str = ""
    manual: bool = False
    policy_warnings: tuple[str, ...] = ()
    retry: bool = False  # a file could not be read, which may pass without its changing


class Entry(NamedTuple):
    stamp: tuple[int, ...] | None  # None where an equal stamp would prove nothing
    reading: Reading


def load_entries(file: Path) -> dict[str, Entry]:
    try:
        with file.open("rb") as stream:
            header, data = stream.readline(), stream.read()
        if header != _header(data):
            return {}
        rows = (row for line in io.BytesIO(data) for row in orjson.loads(line))
        entries = {_path(path): _entry(*rest) for path, *rest in rows}
    except (OSError, ValueError, TypeError):
        return {}
    with suppress(OSError):
        if time.time() - file.stat().st_mtime > _DAY_S:
            file.touch()  # so that `prune` sees it is in use
    return entries


def save_entries(file: Path, entries: dict[str, Entry]) -> None:
    rows = [_row(path, entry) for path, entry in entries.items()]
    try:
        starts = range(0, len(rows), _ROWS_A_LINE)
        data = b"\n".join(orjson.dumps(rows[start : start + _ROWS_A_LINE]) for start in starts)
        write_atomically(file, _header(data) + data, durable=False)
    except (StorageError, orjson.JSONEncodeError) as error:
        log.debug("The parse cache stays in memory: %s", error)


def prune(folder: Path) -> None:
    """Delete the caches of roots that nobody has looked at for long, and the oldest of too many."""
    with suppress(OSError):
        used = sorted(((file.stat().st_mtime, file) for file in folder.iterdir()), reverse=True)
        for rank, (when, file) in enumerate(used):
            if rank >= MAX_FILES or time.time() - when > MAX_IDLE_DAYS * _DAY_S:
                file.unlink(missing_ok=True)


def _header(data: bytes) -> bytes:
    shape = ",".join(each.name for kind in (Content, Profile) for each in dataclasses.fields(kind))
    versions = f"{READER_VERSION}.{PROFILE_VERSION}.{zlib.crc32(shape.encode()):08x}"
    return f"sea-skills {versions} {zlib.crc32(data):08x}\n".encode()


def _row(path: str, entry: Entry) -> list[Any]:
    # JSON cannot hold a file name that is not UTF-8, but it can hold the name's bytes as Latin-1.
    return [os.fsencode(path).decode("latin-1"), entry.stamp, *entry.reading]


def _path(stored: str) -> str:
    return stored if stored.isascii() else os.fsdecode(stored.encode("latin-1"))


def _entry(
    stamp: list[int] | None,
    content: dict[str, Any] | None,
    failure: str,
    manual: bool,
    policy_warnings: list[str],
    retry: bool,
) -> Entry:
    reading = Reading(_content(content), failure, manual, tuple(policy_warnings), retry)
    return Entry(tuple(stamp) if stamp else None, reading)


def _content(stored: dict[str, Any] | None) -> Content | None:
    if stored is None:
        return None
    # The description mostly stands three times, and is the largest part of a skill in memory.
    for holder, key in (stored["fields"], "description"), (stored["profile"], "purpose"):
        if holder.get(key) == stored["description"]:
            holder[key] = stored["description"]
    stored["profile"] = Profile(**_with_tuples(stored["profile"]))
    return Content(**_with_tuples(stored))


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if type(value) is list else value for key, value in stored.items()}
