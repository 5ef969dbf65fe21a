"""The files that a note is about: finding notes by a file's name, and detecting stale notes.

A note may be stale if it is old, or if a file that it is about has changed or gone. A clone or a
checkout resets file times, so times are the last resort. SEA stores the files' hashes when it
writes or confirms a note, and for other notes asks git when the times are ambiguous.
"""

from __future__ import annotations

import hashlib
import logging
import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from sea.errors import StorageError
from sea.memory.note import Note
from sea.store.home import Home
from sea.text.files import Stamp, file_stamp, write_atomically

log = logging.getLogger(__name__)

FRESH_DAYS = 30
_CHECKOUT_S = 5  # files written this close together came with one clone or checkout
_HASHED_BYTES = 4_000_000
_GIT_TIMEOUT_S = 0.3  # the hook may be waiting
_GIT_REUSED_S = 60

_PLACE_IN_FILE = re.compile(r"(?<=\w)(:\d+([-:]\d+)?|::.+|#.*)$")
_FILE_NAME = re.compile(r"[^*?]*(/|\.[A-Za-z]\w{0,9})")
_PRODUCT_NAME = re.compile(r"(?i)[\w-]*\.(js|net|io|com|org|ai|dev)")


class _Seen(BaseModel):
    created: date | None
    files: dict[str, str]


@lru_cache(maxsize=4096)
def path_in(entry: str) -> str:
    """Return a `related` entry without the line or anchor that may follow a file's name."""
    return _PLACE_IN_FILE.sub("", entry).replace("\\", "/").removeprefix("./")


def looks_like_file(name: str) -> bool:
    """`related` mixes files with subjects, such as invoicing, ci/cd and Node.js."""
    return bool(_FILE_NAME.fullmatch(name)) and not _PRODUCT_NAME.fullmatch(name)


class Staleness:
    def __init__(self, home: Home, project: Path | None) -> None:
        self._records = home.cache / "related"
        self._project = project and Path(os.path.realpath(project))

    def reasons(self, note: Note) -> tuple[str, ...]:
        """Return why *note* may be stale, or nothing."""
        age = (date.today() - note.written).days
        reasons = [f"{age} days old"] if age > FRESH_DAYS else []
        files = list(self._files(note))
        seen = self._recorded(note) if files else {}
        for name, path, stamp in files:
            if stamp is None:
                if name in seen or (looks_like_file(name) and not _names_a_note(note, name)):
                    reasons.append(f"{name} is gone")
            elif name in seen:
                if seen[name] != _fingerprint(path, stamp):
                    reasons.append(f"{name} has changed")
            elif os.path.isfile(path) and self._changed_since(note, name, stamp):  # noqa: PTH113
                reasons.append(f"{name} has changed")
        return tuple(reasons)

    def record(self, note: Note, *, earlier: Note | None = None) -> None:
        """Store the hashes of the note's files. Those stored for *earlier* are kept."""
        seen = self._recorded(earlier) if earlier else {}
        known = set(map(path_in, earlier.related)) if earlier else set()
        for name, path, stamp in self._files(note):
            if name not in known and stamp:
                seen[name] = _fingerprint(path, stamp)
        kept = _record_of(self._records, note.path)
        if seen or kept.exists():
            record = _Seen(created=note.created, files=seen).model_dump_json()
            with suppress(StorageError):  # file times are the fallback
                write_atomically(kept, record.encode(), durable=False)

    def _files(self, note: Note) -> Iterator[tuple[str, Path, Stamp | None]]:
        """A project's note can name only the project's files, and a global one absolute paths."""
        for name in dict.fromkeys(map(path_in, note.related)):
            if not name or "://" in name or not name.isprintable():
                continue
            if note.place == "global":
                if (path := Path(os.path.expanduser(name))).is_absolute():  # noqa: PTH111 - never raises
                    yield name, path, file_stamp(path)
            elif self._project:
                stamp = file_stamp(os.path.join(self._project, name))  # noqa: PTH118 - for speed
                if inside := _within(self._project, name, stamp):
                    yield name, inside, stamp

    def _recorded(self, note: Note) -> dict[str, str]:
        try:
            seen = _Seen.model_validate_json(_record_of(self._records, note.path).read_bytes())
        except (OSError, ValidationError):
            return {}
        return seen.files if seen.created == note.created else {}  # else confirmed elsewhere

    def _changed_since(self, note: Note, name: str, stamp: Stamp) -> bool:
        modified, written = stamp[1] / 1e9, note.written
        if modified > note.modified + _CHECKOUT_S:
            return True
        if date.fromtimestamp(modified) <= written:
            return False
        in_project = self._project if note.place == "project" else None
        commits = in_project and _last_commits(in_project, int(time.time() // _GIT_REUSED_S))
        return commits.get(name, written) > written if isinstance(commits, dict) else True


# A conversation's first message checks some fifty notes, and resolving paths is the main cost.
@lru_cache(maxsize=4096)
def _within(project: Path, name: str, stamp: Stamp | None) -> Path | None:
    """A link that is pointed elsewhere gives another *stamp*, and so is resolved again."""
    path = Path(os.path.realpath(project / name))
    return path if path.is_relative_to(project) else None


@lru_cache(maxsize=4096)
def _record_of(records: Path, note: Path) -> Path:
    return records / f"{hashlib.sha256(os.fsencode(note)).hexdigest()[:32]}.json"


def _names_a_note(note: Note, name: str) -> bool:
    if note.place == "global":  # it names files only by their full paths
        return False
    folder = note.path.parents[note.address.count("/")]
    return name.endswith(".md") and any(
        file_stamp(base / name) for base in (note.path.parent, folder)
    )


@lru_cache(maxsize=4096)
def _fingerprint(path: Path, stamp: Stamp) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return f"{stamp[0]}:{hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()[:16]}"
    return "present"


@lru_cache(maxsize=16)
def _last_commits(project: Path, period: int) -> dict[str, date] | None:
    """Return the day of each file's last recent commit. None if there is no history.

    *period* is only a part of the cache's key, so that an answer goes out of date.
    """
    if not (project / ".git").exists():
        return None
    command = [
        *("git", "-C", str(project), "log", "-z", f"--since={FRESH_DAYS + 1}.days"),
        *("--no-show-signature", "--no-renames", "--diff-filter=M", "--name-only", "--format=/%cs"),
    ]
    try:
        listed = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT_S,
            check=True,
        ).stdout
    except subprocess.TimeoutExpired:
        return {}
    except (OSError, subprocess.CalledProcessError) as error:
        log.debug("No history for %s: %s", project, error)
        return None
    days: dict[str, date] = {}
    day = date.min
    for item in os.fsdecode(listed).replace("\n", "").split("\0"):
        if item.startswith("/"):  # no file's name does
            day = date.fromisoformat(item[1:])
        else:
            days.setdefault(item, day)
    return days


_PATH = re.compile(r"[A-Za-z0-9_./\\-]+|[^\x00-\x7f]+")
_WORD_OR_PATH = re.compile(r"[\w./\\-]+")
_BUILD_FILE = re.compile(r"(.*/)?[A-Z]\w+file")  # Makefile, Dockerfile
_READ_CHARS = 8000

Parts = tuple[str, ...]


class Mentions:
    """Finds the notes about the files that a message names."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self._files: dict[str, dict[Parts, list[Note]]] = {}  # by the file's name
        self._folders: dict[Parts, list[Note]] = {}
        for note in notes:
            for parts, is_file in _places(note.related, note.body[:_READ_CHARS]):
                table = self._files.setdefault(parts[-1], {}) if is_file else self._folders
                table.setdefault(parts, []).append(note)

    def notes_for(self, message: str) -> list[Note]:
        """Notes about the file itself come before notes about a folder that holds it."""
        named = [PurePosixPath(name).parts for name in dict.fromkeys(_paths(message))]
        found = [note for parts in named for note in self._about_file(parts)]
        found += [note for parts in named for note in self._about_folder(parts)]
        return list({note.path: note for note in found}.values())

    def _about_file(self, named: Parts) -> list[Note]:
        fitting = {
            known: notes
            for known, notes in self._files.get(named[-1], {}).items()
            if known[-len(named) :] == named or named[-len(known) :] == known
        }
        # index.ts alone says nothing about which of several is meant.
        if len(named) == 1 and sum(len(known) > 1 for known in fitting) > 1:
            return fitting.get(named, [])
        return [note for notes in fitting.values() for note in notes]

    def _about_folder(self, named: Parts) -> Iterator[Note]:
        for folder, notes in self._folders.items() if len(named) > 1 else ():
            if any(named[start : start + len(folder)] == folder for start in range(len(named))):
                yield from notes


@lru_cache(maxsize=4096)  # so that one new note does not make the hook parse all the others
def _places(related: tuple[str, ...], body: str) -> list[tuple[Parts, bool]]:
    """Return the files and folders that a note is about, each with whether it is a file."""
    listed = [name for name in map(path_in, related) if "/" in name or _is_file(name)]
    # In prose, a bare name with a dot is as likely a method or a host.
    in_text = [name for name in _paths(body) if "/" in name and _is_file(name)]
    names = dict.fromkeys([*listed, *in_text])
    return [(parts, _is_file(name)) for name in names if (parts := PurePosixPath(name).parts)]


def _is_file(name: str) -> bool:
    is_script = name.endswith(".js")  # if it is Node.js, a message that names that fits as well
    return not name.endswith("/") and bool(
        looks_like_file(name) or is_script or _BUILD_FILE.fullmatch(name)
    )


def _paths(text: str) -> Iterator[str]:
    text = text[:_READ_CHARS]
    # Chinese and Japanese put no space around a file's name, and a name may itself be in either.
    words = _WORD_OR_PATH.findall(text) + ([] if text.isascii() else _PATH.findall(text))
    for word in words:
        name = word.replace("\\", "/").rstrip(".").removeprefix("./")
        if ("." in name or "/" in name or name.endswith("file")) and name.strip("./"):
            yield name
