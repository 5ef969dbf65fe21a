"""The notes of one folder, parsed, and those in a project's other checkouts."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from pathlib import Path

from sea.errors import LimitError
from sea.memory.note import Note, Place, parse_note
from sea.skills.project import Project
from sea.skills.scope import Scope
from sea.skills.skill import folder_key
from sea.store import project_notes
from sea.store.home import Home
from sea.store.notes import Notes, StoredNote, StoredNotes
from sea.text.files import Stamp, file_stamp
from sea.text.git import git_output

PROJECT_FOLDER = ".memory"

Trouble = tuple[Path, str]


@dataclass(frozen=True, slots=True)
class Listing:
    notes: tuple[Note, ...] = ()
    problems: tuple[Trouble, ...] = ()


class NoteFolder:
    """Parses the notes that *stored* holds, each once."""

    def __init__(self, stored: Notes, place: Place) -> None:
        self.stored = stored
        self.root = Path(stored.where())  # a note's path is its name in messages, and its identity
        self.place: Place = place
        self._lock = threading.Lock()
        self._last = StoredNotes(), Listing()
        self._parsed: dict[StoredNote, Note] = {}

    def scan(self, *, quick: bool = False) -> Listing:
        """Return the notes: the same object as last time, if nothing has changed."""
        found = self.stored.scan(quick=quick)
        with self._lock:
            if found is not self._last[0]:
                self._last = found, self._parse(found)
            return self._last[1]

    def _parse(self, found: StoredNotes) -> Listing:
        parsed, problems = {}, [(Path(where), why) for where, why in found.problems]
        for each in found.notes:
            try:
                parsed[each] = self._parsed.get(each) or parse_note(
                    each.data, self.root, each.address, self.place, each.modified
                )
            except LimitError as error:
                problems.append((self.root / each.address, str(error)))
        self._parsed = parsed
        return Listing(tuple(parsed.values()), tuple(problems))


def project_folder(home: Home, project: Project) -> NoteFolder:
    """Earlier versions follow a project that moves, and never pass to a later one at its path."""
    first_root = project.first_root or project.root
    suffix = "" if project.main else project.key.removeprefix(folder_key(first_root))
    folder = project.root / PROJECT_FOLDER
    return NoteFolder(project_notes(home, folder, first_root=first_root, suffix=suffix), "project")


class OtherCheckouts:
    """The notes that git does not track in a project's other checkouts. Tracked ones it carries."""

    def __init__(self, home: Home, scope: Scope) -> None:
        self._home, self._scope = home, scope
        self._stamp: Stamp | None = None
        self._folders: list[NoteFolder] = []
        self._untracked: dict[Path, tuple[Listing, Listing]] = {}  # after the whole listing

    def scan(self, *, quick: bool) -> list[Listing]:
        project = self._scope.project
        if project is None or project.git_folder is None:
            return []
        stamp = file_stamp(project.git_folder / "worktrees")
        if stamp != self._stamp:
            self._folders = [
                NoteFolder(project_notes(self._home, each / PROJECT_FOLDER), "project")
                for each in project.other_checkouts()
            ]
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
