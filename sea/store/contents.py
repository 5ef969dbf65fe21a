"""The files beside a SKILL.md: listing, comparing and restoring them."""

from __future__ import annotations

import hashlib
import heapq
import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from sea.errors import ConflictError, StorageError
from sea.store.home import Home
from sea.store.stored import format_object, hash_text, parse_object
from sea.text.files import (
    is_temp_file,
    read_if_present,
    remove_temp_files,
    storage_errors,
    write_atomically,
)
from sea.text.skill_folder import MATERIAL

MAX_ENTRIES = 2000
MAX_BYTES = 50 * 2**20
LIMIT = f"{MAX_ENTRIES:,} files and {MAX_BYTES // 2**20} MiB"

# Generated and editor files are ignored, so that one save makes one version.
_GENERATED = re.compile(
    r"\.git|node_modules|__pycache__|\.DS_Store|Thumbs\.db|.*\.(log|pyc|sw[op])|.*~|\.#.*"
)
_GENERATED_FOLDER_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
_TICK_NS = 50_000_000  # two writes this close can leave a file with the same times


@dataclass(frozen=True, slots=True)
class File:
    """A "skipped" path is over the limit or unreadable. A "skill" has versions of its own."""

    kind: Literal["file", "executable", "link", "skipped", "skill"]
    content: str = ""  # a SHA-256, or where a link leads
    mode: int = field(default=0o644, compare=False)  # not compared: it varies with the umask

    @property
    def is_kept(self) -> bool:
        return self.kind in ("file", "executable", "link")


Files = Mapping[str, File]  # by path within the skill's folder, with "/"


def differing(old: Files, new: Files) -> list[str]:
    """Return the paths that differ, leaving out those that either side did not keep."""
    unknown = {name for files in (old, new) for name, each in files.items() if not each.is_kept}
    return sorted(
        name
        for name in old.keys() | new.keys()
        if old.get(name) != new.get(name)
        and unknown.isdisjoint([name, *map(str, PurePosixPath(name).parents)])
    )


def skipped(*listings: Files) -> list[str]:
    return sorted({name for each in listings for name in each if each[name].kind == "skipped"})


def regular(files: Files) -> Iterator[tuple[str, File]]:
    return (each for each in files.items() if each[1].kind in ("file", "executable"))


def read_unchanged(path: Path, file: File) -> bytes:
    data = read_if_present(path)
    if data is None or hashlib.sha256(data).hexdigest() != file.content:
        raise ConflictError(f"{path} changed while it was being read. Try again.")
    return data


def digest_of_files(files: Files) -> str:
    listed = sorted((name, each.kind, each.content) for name, each in files.items())
    return f"sha256:{hash_text(ascii(listed))[:16]}" if files else ""


def format_files(files: Files) -> bytes:
    return format_object({name: asdict(files[name]) for name in sorted(files)})


def parse_files(data: bytes) -> Files:
    """Raise ValueError for a list that is damaged, or that names a path outside the folder."""
    files = {}
    for name, fields in parse_object(data).items():
        match fields:
            case {"kind": kind, "content": str(content), "mode": int(mode)} if is_inside(name):
                files[name] = File(kind, content, mode & 0o777)
            case _:
                raise ValueError(f"its entry for {name!r} is wrong")
    return files


def is_inside(name: str) -> bool:
    path = Path(name)
    return not (path.anchor or "\0" in name or {"..", ".git"} & {p.lower() for p in path.parts})


class _Status(NamedTuple):
    size: int
    mode: int
    mtime_ns: int
    ctime_ns: int
    inode: int


class Listing:
    """What lies beside a SKILL.md. Making one opens no file, and follows no link."""

    def __init__(self, skill_file: Path, home: Home) -> None:
        self.folder = skill_file.parent
        self.subfolders: list[str] = []
        self._home = home
        self._found: dict[str, _Status] = {}
        self._apart: dict[str, File] = {}
        self._waiting: list[tuple[int, str, list[os.DirEntry[str]]]] = []
        self._queue(".", str(self.folder))
        room = MAX_ENTRIES + 1
        while self._waiting:  # small folders first, so that a large one cannot use up the limit
            count, name, entries = heapq.heappop(self._waiting)
            if count > room:
                self._apart[name] = File("skipped")
                continue
            room -= count
            if name != ".":
                self.subfolders.append(f"{self.folder}/{name}")
            for entry in entries:
                inner = entry.name if name == "." else f"{name}/{entry.name}"
                if inner != skill_file.name:
                    self._add(inner, entry)

    @property
    def stamp(self) -> str:
        """Changes whenever a file does."""
        return hash_text(ascii(sorted(self._found.items()))) if self._found else ""

    @property
    def modified(self) -> float:
        return max((each.mtime_ns for each in self._found.values()), default=0) / 1e9

    def files(self) -> Files:
        files, room = dict(self._apart), MAX_BYTES
        for name, status in sorted(self._found.items(), key=lambda each: (each[1].size, each[0])):
            room -= status.size
            files[name] = File("skipped")
            if room >= 0:
                is_new = abs(time.time_ns() - status.ctime_ns) < _TICK_NS
                with suppress(OSError):
                    files[name] = (_describe if is_new else _remembered)(self.folder / name, status)
        return files

    def _add(self, name: str, entry: os.DirEntry[str]) -> None:
        if _GENERATED.fullmatch(entry.name) or is_temp_file(entry.name):
            return
        with suppress(OSError):
            it = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(it.st_mode):
                if not _is_same(entry.path, str(self._home)):
                    self._queue(name, entry.path)
            elif stat.S_ISREG(it.st_mode) or stat.S_ISLNK(it.st_mode):
                self._found[name] = _Status(
                    it.st_size, it.st_mode, it.st_mtime_ns, it.st_ctime_ns, it.st_ino
                )

    def _queue(self, name: str, path: str) -> None:
        try:
            with os.scandir(path) as listing:
                entries = list(islice(listing, MAX_ENTRIES + 2))
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError:
            self._apart[name] = File("skipped")
            return
        if name != ".":
            names = {entry.name for entry in entries}
            if not _GENERATED_FOLDER_MARKS.isdisjoint(names):
                return
            if "skill.md" in map(str.lower, names) and MATERIAL.isdisjoint(name.lower().split("/")):
                self._apart[name] = File("skill")
                return
        heapq.heappush(self._waiting, (len(entries), name, entries))


def is_generated_folder(name: str, entries: Collection[str]) -> bool:
    return bool(_GENERATED.fullmatch(name)) or not _GENERATED_FOLDER_MARKS.isdisjoint(entries)


def _describe(path: Path, status: _Status) -> File:
    if stat.S_ISLNK(status.mode):
        return File("link", os.readlink(path))  # noqa: PTH115 - Path would tidy the text
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return File("executable" if status.mode & 0o100 else "file", digest, status.mode & 0o777)


_remembered = lru_cache(maxsize=2 * MAX_ENTRIES)(_describe)


def _is_same(path: str, other: str) -> bool:
    with suppress(OSError):
        return Path(other).samefile(path)
    return False


def restore_files(
    folder: Path, present: Files, wanted: Files, read: Callable[[str, File], bytes]
) -> None:
    """Make *folder* hold *wanted*. Repeating it finishes one that was stopped."""
    names = differing(present, wanted)
    data = {name: read(name, wanted[name]) for name in names if name in wanted}
    with storage_errors(folder):
        for parent in {(folder / name).parent for name in (*present, *wanted)}:
            remove_temp_files(parent)
        for name in names:
            if name in present and (name not in wanted or _has_link(name, present, wanted)):
                _remove(folder, name)
        for name, content in data.items():
            write_file(folder, name, wanted[name], content)


def _has_link(name: str, *listings: Files) -> bool:
    return any(each[name].kind == "link" for each in listings)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):  # stops at the first folder that is not empty
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def write_file(folder: Path, name: str, file: File, data: bytes) -> None:
    path = folder / name
    if os.path.realpath(path) != os.path.normpath(Path(os.path.realpath(folder), name)):
        raise StorageError(f"{path} lies behind a link. Move the link away, then try again.")
    if file.kind == "link":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(file.content)
    else:
        write_atomically(path, data, mode=file.mode)
