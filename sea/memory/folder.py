"""A folder of notes. Nothing that is read or written here can lie outside it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sea.documents.files import Stamp, file_stamp
from sea.documents.git import git_output
from sea.errors import LimitError, StorageError
from sea.memory.note import Note, Place, parse_note
from sea.skills.project import real
from sea.skills.scope import Scope

PROJECT_FOLDER = ".memory"
INDEX = "index.md"
MAX_NOTE_BYTES = 1_000_000
_MAX_DEPTH = 8
_ENDINGS = (".md", ".markdown")

Trouble = tuple[Path, str]


@dataclass(frozen=True, slots=True)
class Listing:
    notes: tuple[Note, ...] = ()
    problems: tuple[Trouble, ...] = ()


class NoteFolder:
    """With *within*, the folder itself may not be a link to somewhere outside that."""

    def __init__(self, root: Path, place: Place, *, within: Path | None = None) -> None:
        self.root = root
        self.place: Place = place
        self._within = within
        self._lock = threading.Lock()
        self._listing = Listing()
        self._read: dict[str, tuple[Stamp | None, Note]] = {}
        self._folders: dict[str, Stamp | None] = {}

    def scan(self, *, quick: bool = False) -> Listing:
        """Return the notes: the same object as last time, if nothing has changed.

        A *quick* scan sees files that came, went or were replaced, but no edit in place.
        """
        if quick and self._folders and _unchanged(self._folders):
            return self._listing
        with self._lock:
            files = {str(note.path): stamp for stamp, note in self._read.values()}
            settled = self._folders and not self._listing.problems
            if not (settled and _unchanged(self._folders) and _unchanged(files)):
                self._rescan()
            return self._listing

    def forget_listing(self) -> None:
        """List the folders at the next scan: their times miss a change within one clock tick."""
        self._folders = {}

    def path_of(self, address: str) -> Path:
        """Return where to write *address*, or refuse if a link would lead the write elsewhere."""
        path = self.root / address
        if not self._is_inside(path):
            raise StorageError(
                f"{path} leads out of {self._within if self._escapes() else self.root} through "
                "a link, so SEA will not touch it. Replace the link with a real file or folder."
            )
        return path

    def _escapes(self) -> bool:
        return self._within is not None and not real(self.root).is_relative_to(real(self._within))

    def _is_inside(self, path: Path) -> bool:
        return not self._escapes() and real(path).is_relative_to(real(self.root))

    def _rescan(self) -> None:
        problems: list[Trouble] = []
        folders = {str(self.root): file_stamp(self.root)}
        read = {}
        if self._escapes():
            problems.append((self.root, "is a link out of the project, and is not read."))
        elif self.root.is_dir():
            for address, path in self._walk(str(self.root), "", folders, problems):
                try:
                    read[address] = self._load(address, path)
                except OSError as error:
                    problems.append((Path(path), f"cannot be read: {error.strerror or error}."))
                except LimitError as error:
                    problems.append((Path(path), str(error)))
        listing = Listing(tuple(note for _, note in read.values()), tuple(problems))
        self._listing = self._listing if listing == self._listing else listing
        self._read, self._folders = read, folders

    def _walk(
        self, folder: str, prefix: str, seen: dict[str, Stamp | None], problems: list[Trouble]
    ) -> Iterator[tuple[str, str]]:
        seen[folder] = file_stamp(folder)
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            problems.append((Path(folder), f"cannot be read: {error.strerror or error}."))
            return
        for entry in entries:
            address = prefix + entry.name
            if entry.name.startswith(".") or address.lower() == INDEX:
                continue
            is_folder = entry.is_dir(follow_symlinks=False)
            # A Windows junction passes for a plain folder, so folders are checked too.
            if (is_folder or entry.is_symlink()) and not self._is_inside(Path(entry.path)):
                problems.append((Path(entry.path), "is a link out of the notes, and is not read."))
            elif is_folder and prefix.count("/") < _MAX_DEPTH:
                yield from self._walk(entry.path, f"{address}/", seen, problems)
            # A link that stays inside names a file that the walk finds anyway.
            elif entry.name.lower().endswith(_ENDINGS) and entry.is_file(follow_symlinks=False):
                yield address, entry.path

    def _load(self, address: str, path: str) -> tuple[Stamp | None, Note]:
        stamp = file_stamp(path)
        if (known := self._read.get(address)) and known[0] == stamp:
            return known
        with Path(path).open("rb") as file:
            data = file.read(MAX_NOTE_BYTES + 1)
            modified = os.fstat(file.fileno()).st_mtime
        if len(data) > MAX_NOTE_BYTES:
            raise LimitError(f"is over {MAX_NOTE_BYTES:,} bytes, and is not read. Split it.")
        return stamp, parse_note(data, self.root, address, self.place, modified)


def project_notes(checkout: Path) -> NoteFolder:
    return NoteFolder(checkout / PROJECT_FOLDER, "project", within=checkout)


class OtherCheckouts:
    """The notes that git does not track in a project's other checkouts. Tracked ones it carries."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._stamp: Stamp | None = None
        self._folders: list[NoteFolder] = []
        self._untracked: dict[Path, tuple[Listing, Listing]] = {}  # after the whole listing

    def scan(self, *, quick: bool) -> list[Listing]:
        project = self._scope.project
        if project is None or project.git_folder is None:
            return []
        stamp = file_stamp(project.git_folder / "worktrees")
        if stamp != self._stamp:
            self._folders = list(map(project_notes, project.other_checkouts()))
            self._stamp, self._untracked = stamp, {}
        listings = ((each, each.scan(quick=quick)) for each in self._folders)
        return [
            self._untracked_in(folder, whole)
            for folder, whole in listings
            if whole.notes and not self._scope.distrusts(folder.root.parent)
        ]

    def _untracked_in(self, folder: NoteFolder, whole: Listing) -> Listing:
        known = self._untracked.get(folder.root)
        if known is None or known[0] is not whole:
            addresses = _untracked_files(folder.root)
            notes = tuple(note for note in whole.notes if note.address in addresses)
            known = self._untracked[folder.root] = whole, Listing(notes)
        return known[1]


def _untracked_files(folder: Path) -> set[str]:
    """Ignored files count."""
    return set(os.fsdecode(git_output(folder, "ls-files", "-z", "--others") or b"").split("\0"))


def _unchanged(stamps: dict[str, Stamp | None]) -> bool:
    return all(file_stamp(path) == stamp for path, stamp in stamps.items())
