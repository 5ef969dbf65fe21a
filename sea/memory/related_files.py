"""The files that a note is about: finding notes by a file's name, and detecting stale notes.

A note may be stale if it is old, if a `related` file has changed or gone, or if a file that its
text cites has gone. A clone or a checkout resets file times, so times are the last resort. SEA
stores the files' hashes when it writes or confirms a note. For other notes it stores which names
were files when it first saw them, and asks git when the times are ambiguous.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from cachetools.func import ttl_cache
from msgspec import Struct

from sea.errors import StorageError
from sea.memory.note import Note
from sea.store.home import Home
from sea.text.files import Stamp, file_stamp, read_if_present, real, write_atomically
from sea.text.git import git_output
from sea.text.records import from_json, to_json

FRESH_DAYS = 30
_CHECKOUT_S = 5  # files written this close together came with one clone or checkout
_HASHED_BYTES = 4_000_000
_GIT_TIMEOUT_S = 0.3  # the hook may be waiting
_GIT_CACHE_S = 60
_MAX_CITED = 20
_READ_CHARS = 8000  # of a note or a message, searched for paths

# What a record holds for a name, in place of a hash.
_EXISTED, _ABSENT = "existed", "absent"

_PLACE_IN_FILE = re.compile(r"(?<=\w)(:\d+([-:]\d+)?|::.+|#.*)$")
_FILE_NAME = re.compile(r"[^*?]*(/|\.[A-Za-z]\w{0,9})|(.*/)?(\.[a-z][\w-]+|[A-Z]\w+file)")
_PRODUCT_NAME = re.compile(
    r"[\w-]*\.(?i:net|io|com|org|ai|dev)|[A-Z][\w-]*\.(?i:js)"
    r"|(node|next|nuxt|nest|vue|react|angular|ember|express|three|d3|chart)\.js"
)
_PATH = re.compile(r"[A-Za-z0-9_./\\-]+|[^\x00-\x7f]+")
_WORD_OR_PATH = re.compile(r"[\w./\\-]+")

Parts = tuple[str, ...]


class _FileRecord(Struct):
    """The stored record of a note's files: for each name a hash, `_EXISTED` or `_ABSENT`."""

    created: date | None
    files: dict[str, str]


class _Named(NamedTuple):
    """A name in a note that may be a file's."""

    name: str
    path: Path
    stamp: Stamp | None  # None if nothing is there
    is_related: bool  # False if only the text cites it


class _Commit(NamedTuple):
    day: date
    deletes: bool


@lru_cache(maxsize=4096)
def path_in(entry: str) -> str:
    """Return a `related` entry without the line or anchor that may follow a file's name."""
    return _PLACE_IN_FILE.sub("", entry).replace("\\", "/").removeprefix("./")


def looks_like_file(name: str) -> bool:
    """`related` mixes files with subjects, such as invoicing, ci/cd and Node.js."""
    return bool(_FILE_NAME.fullmatch(name)) and not _PRODUCT_NAME.fullmatch(name)


def from_project_root(entry: str, cwd: Path, project: Path) -> str:
    """Rewrite a `related` entry that names a file from *cwd*, as a shell would read it."""
    entry = entry.strip()
    name = path_in(entry)
    if not name or not name.isprintable():
        return entry
    path, root = Path(os.path.normpath(real(cwd) / name)), project.resolve()
    if not path.is_relative_to(root):
        path = real(path)
    is_folder = ("/" in name or name in (".", "..")) and os.path.isdir(path)  # noqa: PTH112
    if root not in path.parents or not (is_folder or os.path.isfile(path)):  # noqa: PTH113
        return entry
    if (relative := path.relative_to(root).as_posix()) == name.removesuffix("/"):
        return entry
    place = _PLACE_IN_FILE.search(entry)
    return relative + "/" * is_folder + (place[0] if place else "")


class Staleness:
    def __init__(self, home: Home, project: Path | None) -> None:
        self._records = home.cache / "related"
        self._project = project and real(project)

    def reasons(self, note: Note) -> tuple[str, ...]:
        """Return why *note* may be stale, or nothing."""
        age = (date.today() - note.written).days
        reasons = [f"{age} days old"] if age > FRESH_DAYS else []
        files = list(self._files(note))
        seen = self._observe(note, files) if files else {}
        for name, path, stamp, is_related in files:
            if stamp is None:
                if seen[name] != _ABSENT:
                    reasons.append(f"{name} is gone")
            elif is_related and (
                os.path.isfile(path) and self._changed_since(note, name, stamp)  # noqa: PTH113
                if seen[name] == _EXISTED
                else seen[name] != _fingerprint(path, stamp)
            ):
                reasons.append(f"{name} has changed")
        return tuple(reasons)

    def record(self, note: Note, *, earlier: Note | None = None, confirmed: bool = False) -> None:
        """Store the hashes of the note's files. Those stored for *earlier* are kept.

        Once the note is *confirmed*, files that are already gone no longer make it stale.
        """
        seen = self._read(earlier)[1] if earlier else {}
        known = {each.name for each in self._files(earlier)} if earlier else set()
        for name, path, stamp, is_related in self._files(note):
            if name in known:
                continue
            if stamp:
                seen[name] = _fingerprint(path, stamp) if is_related else _EXISTED
            elif confirmed or not is_related:
                seen[name] = _ABSENT
        if seen or _record_of(self._records, note.path).exists():
            self._write(note, seen)

    def _files(self, note: Note) -> Iterator[_Named]:
        """A project's note can name only the project's files, and a global one absolute paths."""
        related = dict.fromkeys(map(path_in, note.related), True)
        cited = _cited(note.body[:_READ_CHARS]) if note.place == "project" else ()
        for name, is_related in (related | dict.fromkeys(cited, False) | related).items():
            if not name or "://" in name or not name.isprintable():
                continue
            if note.place == "global":
                if (path := Path(os.path.expanduser(name))).is_absolute():  # noqa: PTH111 - never raises
                    yield _Named(name, path, file_stamp(path), is_related)
            elif self._project:
                stamp = file_stamp(os.path.join(self._project, name))  # noqa: PTH118 - for speed
                if inside := _within(self._project, name, stamp):
                    yield _Named(name, inside, stamp, is_related)

    def _observe(self, note: Note, files: Sequence[_Named]) -> dict[str, str]:
        """Return the note's record, after adding the names that are new or have become files."""
        saved, seen = self._read(note)
        new = {
            each.name: _EXISTED if each.stamp or self._was_file(note, each) else _ABSENT
            for each in files
            if each.name not in seen or (each.stamp and seen[each.name] == _ABSENT)
        }
        if new and saved is not None:
            self._write(note, seen | new, expected=saved)
        return seen | new

    def _was_file(self, note: Note, missing: _Named) -> bool:
        """Guess whether a missing name was once a file: by git, or else by its spelling."""
        name = missing.name
        if _names_a_note(note, name):
            return False
        if self._project and note.place == "project":
            tracked = _committed_files(self._project)
            if f"\0{name}\0" in tracked:
                return True
            last = (_last_commits(self._project) or {}).get(name)
            if last and last.deletes:
                return last.day >= note.written
            if f"/{name}\0" in tracked:  # it was named from a subfolder
                return False
        if missing.is_related:
            return looks_like_file(name)
        return "/" in name and os.path.isdir(missing.path.parent)  # noqa: PTH112 - never raises

    def _read(self, note: Note) -> tuple[bytes | None, dict[str, str]]:
        """Return the record's bytes, or None if it must not be replaced, and what it holds."""
        saved = None
        with suppress(StorageError, ValueError):
            saved = read_if_present(_record_of(self._records, note.path)) or b""
            seen = from_json(saved, _FileRecord)
            if seen.created == note.created:
                return saved, seen.files
            if (seen.created or date.min) > (note.created or date.min):
                return None, {}  # this copy of the note was read before it was confirmed
        return saved, {}

    def _write(self, note: Note, seen: dict[str, str], expected: bytes | None = None) -> None:
        record = to_json(_FileRecord(created=note.created, files=seen)).encode()
        with suppress(StorageError):  # file times are the fallback
            path = _record_of(self._records, note.path)
            write_atomically(path, record, expected=expected, durable=False)

    def _changed_since(self, note: Note, name: str, stamp: Stamp) -> bool:
        modified, written = stamp[1] / 1e9, note.written
        if modified > note.modified + _CHECKOUT_S:
            return True
        if date.fromtimestamp(modified) <= written:
            return False
        project = self._project if note.place == "project" else None
        commits = _last_commits(project) if project else None
        if commits is None:
            return True
        return name in commits and commits[name].day > written


@lru_cache(maxsize=4096)
def _cited(body: str) -> list[str]:
    """Return the files that *body* names, paths first: a bare a.b may be a method or a host."""
    names = [name for name in dict.fromkeys(_paths(body)) if _is_file(name)]
    return sorted(names, key=lambda name: "/" not in name)[:_MAX_CITED]


# A conversation's first message checks some fifty notes, and resolving paths is the main cost.
@lru_cache(maxsize=4096)
def _within(project: Path, name: str, stamp: Stamp | None) -> Path | None:
    """Resolve *name*, or None if it leaves the project. A new *stamp* makes the cache miss."""
    path = real(project / name)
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


@ttl_cache(maxsize=16, ttl=_GIT_CACHE_S)
def _last_commits(project: Path) -> dict[str, _Commit] | None:
    """Return the last recent commit that changed or deleted each file. None with no history."""
    listed = _git(
        project,
        *("log", "-z", f"--since={FRESH_DAYS + 1}.days", "--no-show-signature", "--no-renames"),
        *("--diff-filter=MD", "--name-status", "--format=/%cs"),
    )
    if listed is None:
        return None
    commits: dict[str, _Commit] = {}
    day, items = date.min, iter(listed.replace("\n", "").split("\0"))
    for item in items:
        if item.startswith("/"):
            day = date.fromisoformat(item[1:])
        elif item:  # a status, which a file's name follows
            commits.setdefault(next(items, ""), _Commit(day, item == "D"))
    return commits


@ttl_cache(maxsize=4, ttl=_GIT_CACHE_S)
def _committed_files(project: Path) -> str:
    """Return the names of the files in HEAD, each between two NULs."""
    return "\0" + (_git(project, "ls-tree", "-r", "-z", "--name-only", "HEAD") or "")


def _git(project: Path, *arguments: str) -> str | None:
    """Return git's output: None if there is no history, and "" if git is too slow."""
    if not (project / ".git").exists():
        return None
    output = git_output(project, *arguments, timeout_s=_GIT_TIMEOUT_S, if_late=b"")
    return None if output is None else os.fsdecode(output)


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
    return not name.endswith("/") and (looks_like_file(name) or is_script)


def _paths(text: str) -> Iterator[str]:
    text = text[:_READ_CHARS]
    # Chinese and Japanese put no space around a file's name, and a name may itself be in either.
    words = _WORD_OR_PATH.findall(text) + ([] if text.isascii() else _PATH.findall(text))
    for word in words:
        name = word.replace("\\", "/").rstrip(".").removeprefix("./")
        if ("." in name or "/" in name or name.endswith("file")) and name.strip("./"):
            yield name
