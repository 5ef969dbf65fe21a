"""A folder of notes, with their earlier versions in the home's trash."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from sea.errors import LimitError, StorageError
from sea.phrases import kebab
from sea.store.files.layout import Layout
from sea.store.store import (
    INDEX,
    KEPT_NOTE_DAYS,
    KEPT_NOTE_VERSIONS,
    MAX_NOTE_BYTES,
    EarlierNote,
    Notes,
    StoredNote,
    StoredNotes,
)
from sea.text.files import (
    Stamp,
    file_stamp,
    read_if_present,
    remove_temp_files,
    storage_errors,
    time_after,
    write_atomically,
)

_TIME = "%Y%m%dT%H%M%S.%f"
_MAX_DEPTH = 8
_ENDINGS = (".md", ".markdown")


class NoteFolder(Notes):
    """Nothing that is read or written can lie outside *root*.

    With *within*, *root* itself may not be a link out of that folder. Earlier versions lie at
    trash/notes/<name>/<address>/<time>.md, so that they stay out of a project's git. The name
    comes from *first_root* and *suffix*, which let it outlast a project's move.
    """

    def __init__(
        self,
        home: Layout,
        root: Path,
        *,
        within: Path | None = None,
        first_root: Path | None = None,
        suffix: str = "",
    ) -> None:
        self.root = root
        self._home, self._within = home, within
        self._first_root, self._suffix = first_root, suffix
        self._lock = threading.Lock()
        self._listing = StoredNotes()
        self._read: dict[str, tuple[Stamp | None, StoredNote]] = {}
        self._folders: dict[str, Stamp | None] = {}

    def where(self) -> str:
        return str(self.root)

    def scan(self, *, quick: bool = False) -> StoredNotes:
        if quick and self._folders and _unchanged(self._folders):
            return self._listing
        with self._lock:
            files = {f"{self.root}/{note.address}": stamp for stamp, note in self._read.values()}
            settled = self._folders and not self._listing.problems
            if not (settled and _unchanged(self._folders) and _unchanged(files)):
                self._rescan()
            return self._listing

    def modified(self, address: str) -> float | None:
        stamp = file_stamp(self.root / address)
        return None if stamp is None else stamp[1] / 1e9

    def read(self, address: str) -> bytes | None:
        return read_if_present(self._path_of(address))

    @contextmanager
    def editing(self) -> Iterator[None]:
        self._home.ensure()
        with self._home.lock(f"notes-{self._trash.name}"):
            for folder in {each.parent for each in self.root.rglob(".*.tmp")}:
                remove_temp_files(folder)
            self._forget_listing()
            yield

    def write(
        self, address: str, data: bytes, *, expected: bytes, modified: float | None = None
    ) -> None:
        write_atomically(self._path_of(address), data, expected=expected)
        if modified:
            os.utime(self._path_of(address), (modified, modified))
        self._forget_listing()

    def delete(self, address: str) -> None:
        with storage_errors(self.root / address, "remove"):
            self._path_of(address).unlink()
        self._forget_listing()

    def keep(self, address: str, data: bytes, index_entry: bytes | None = None) -> str:
        # A note can move to another category, so the order is among all of the folder's versions.
        kept = (path.stem for path in self._trash.rglob("[0-9]*T*.md") if path.is_file())
        path = self._trash / address / f"{time_after([max(kept, default='')], _TIME)}.md"
        write_atomically(path, data)
        if index_entry:
            write_atomically(path.with_suffix(".index"), index_entry)
        _prune(path.parent)
        return str(path)

    def earlier(self, is_wanted: Callable[[str], bool]) -> Iterator[EarlierNote]:
        for path in sorted(self._trash.rglob("*.md"), key=lambda each: each.name, reverse=True):
            address = path.parent.relative_to(self._trash).as_posix()
            if path.is_file() and is_wanted(address):
                entry = read_if_present(path.with_suffix(".index"))
                yield EarlierNote(address, read_if_present(path) or b"", entry)

    @cached_property
    def _trash(self) -> Path:
        folder = _real(self.root)
        if self._within and self._first_root and folder.is_relative_to(self._within):
            folder = self._first_root / folder.relative_to(self._within)
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
        return (
            self._home.trash / "notes" / f"{kebab(folder.parent.name)[:40]}-{digest}{self._suffix}"
        )

    def _forget_listing(self) -> None:
        """List the folders at the next scan: their times miss a change within one clock tick."""
        self._folders = {}

    def _path_of(self, address: str) -> Path:
        """Return where to write *address*, or refuse if a link would lead the write elsewhere."""
        path = self.root / address
        if not self._is_inside(path):
            raise StorageError(
                f"{path} leads out of {self._within if self._escapes() else self.root} through "
                "a link, so SEA will not touch it. Replace the link with a real file or folder."
            )
        return path

    def _escapes(self) -> bool:
        return self._within is not None and not _real(self.root).is_relative_to(_real(self._within))

    def _is_inside(self, path: Path) -> bool:
        return not self._escapes() and _real(path).is_relative_to(_real(self.root))

    def _rescan(self) -> None:
        problems: list[tuple[str, str]] = []
        folders = {str(self.root): file_stamp(self.root)}
        read = {}
        if self._escapes():
            problems.append((str(self.root), "is a link out of the project, and is not read."))
        elif self.root.is_dir():
            for address, path in self._walk(str(self.root), "", folders, problems):
                try:
                    read[address] = self._load(address, path)
                except OSError as error:
                    problems.append((path, f"cannot be read: {error.strerror or error}."))
                except LimitError as error:
                    problems.append((path, str(error)))
        listing = StoredNotes(tuple(note for _, note in read.values()), tuple(problems))
        self._listing = self._listing if listing == self._listing else listing
        self._read, self._folders = read, folders

    def _walk(
        self,
        folder: str,
        prefix: str,
        seen: dict[str, Stamp | None],
        problems: list[tuple[str, str]],
    ) -> Iterator[tuple[str, str]]:
        seen[folder] = file_stamp(folder)
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            problems.append((folder, f"cannot be read: {error.strerror or error}."))
            return
        for entry in entries:
            address = prefix + entry.name
            if entry.name.startswith(".") or address.lower() == INDEX:
                continue
            is_folder = entry.is_dir(follow_symlinks=False)
            # A Windows junction passes for a plain folder, so folders are checked too.
            if (is_folder or entry.is_symlink()) and not self._is_inside(Path(entry.path)):
                problems.append((entry.path, "is a link out of the notes, and is not read."))
            elif is_folder and prefix.count("/") < _MAX_DEPTH:
                yield from self._walk(entry.path, f"{address}/", seen, problems)
            # A link that stays inside names a file that the walk finds anyway.
            elif entry.name.lower().endswith(_ENDINGS) and entry.is_file(follow_symlinks=False):
                yield address, entry.path

    def _load(self, address: str, path: str) -> tuple[Stamp | None, StoredNote]:
        stamp = file_stamp(path)
        if (known := self._read.get(address)) and known[0] == stamp:
            return known
        with Path(path).open("rb") as file:
            data = file.read(MAX_NOTE_BYTES + 1)
            modified = os.fstat(file.fileno()).st_mtime
        if len(data) > MAX_NOTE_BYTES:
            raise LimitError(f"is over {MAX_NOTE_BYTES:,} bytes, and is not read. Split it.")
        return stamp, StoredNote(address, data, modified)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _unchanged(stamps: dict[str, Stamp | None]) -> bool:
    return all(file_stamp(path) == stamp for path, stamp in stamps.items())


def _prune(versions: Path) -> None:
    oldest = (datetime.now(UTC) - timedelta(days=KEPT_NOTE_DAYS)).strftime(_TIME)
    for path in sorted(versions.glob("[0-9]*T*.md"))[:-KEPT_NOTE_VERSIONS]:
        if path.name < oldest:
            with suppress(OSError):  # the note's own change must not fail for this
                path.unlink()
                path.with_suffix(".index").unlink(missing_ok=True)
