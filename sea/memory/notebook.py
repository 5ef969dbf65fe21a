"""The notes that one request can see (its project's and the user's own), and their links."""

from __future__ import annotations

import os
import re
import shlex
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sea.errors import LimitError, NotFoundError, StorageError, UsageError, did_you_mean
from sea.memory.note import Category, Note, Place, parse_note
from sea.memory.related_files import Mentions, Staleness
from sea.phrases import kebab
from sea.skills.scope import Project, Scope
from sea.skills.skill import folder_key
from sea.store import project_notes
from sea.store.home import Home
from sea.store.store import Notes, Store, StoredNote, StoredNotes
from sea.text.files import Stamp, file_stamp
from sea.text.git import git_output

PROJECT_FOLDER = ".memory"

NoteProblem = tuple[Path, str]


@dataclass(frozen=True, slots=True)
class ParsedNotes:
    notes: tuple[Note, ...] = ()
    problems: tuple[NoteProblem, ...] = ()


class NoteReader:
    """Parses the notes that *stored* holds, each once."""

    def __init__(self, stored: Notes, place: Place) -> None:
        self.stored = stored
        self.root = Path(stored.where())  # a note's path is its name in messages, and its identity
        self.place: Place = place
        self._lock = threading.Lock()
        self._last = StoredNotes(), ParsedNotes()
        self._parsed: dict[StoredNote, Note] = {}

    def scan(self, *, quick: bool = False) -> ParsedNotes:
        """Return the notes: the same object as last time, if nothing has changed."""
        found = self.stored.scan(quick=quick)
        with self._lock:
            if found is not self._last[0]:
                self._last = found, self._parse(found)
            return self._last[1]

    def _parse(self, found: StoredNotes) -> ParsedNotes:
        parsed, problems = {}, [(Path(where), why) for where, why in found.problems]
        for each in found.notes:
            try:
                parsed[each] = self._parsed.get(each) or parse_note(
                    each.data, self.root, each.address, self.place, each.modified
                )
            except LimitError as error:
                problems.append((self.root / each.address, str(error)))
        self._parsed = parsed
        return ParsedNotes(tuple(parsed.values()), tuple(problems))


def _project_reader(home: Home, project: Project) -> NoteReader:
    """Open a project's notes. Old versions belong to the project, not to its path."""
    first_root = project.first_root or project.root
    suffix = "" if project.main else project.key.removeprefix(folder_key(first_root))
    folder = project.root / PROJECT_FOLDER
    return NoteReader(project_notes(home, folder, first_root=first_root, suffix=suffix), "project")


class OtherCheckouts:
    """The untracked notes in a project's other checkouts. Tracked ones arrive through git."""

    def __init__(self, home: Home, scope: Scope) -> None:
        self._home, self._scope = home, scope
        self._stamp: Stamp | None = None
        self._folders: list[NoteReader] = []
        self._untracked: dict[Path, tuple[ParsedNotes, ParsedNotes]] = {}  # all, and untracked

    def scan(self, *, quick: bool) -> list[ParsedNotes]:
        project = self._scope.project
        if project is None or project.git_folder is None:
            return []
        stamp = file_stamp(project.git_folder / "worktrees")
        if stamp != self._stamp:
            self._folders = [
                NoteReader(project_notes(self._home, each / PROJECT_FOLDER), "project")
                for each in project.other_checkouts()
            ]
            self._stamp, self._untracked = stamp, {}
        listings = ((each, each.scan(quick=quick)) for each in self._folders)
        return [
            self._untracked_in(folder, whole)
            for folder, whole in listings
            if whole.notes and not self._scope.distrusts(folder.root.parent)
        ]

    def _untracked_in(self, folder: NoteReader, whole: ParsedNotes) -> ParsedNotes:
        known = self._untracked.get(folder.root)
        if known is None or known[0] is not whole:
            addresses = _untracked_files(folder.root)
            notes = tuple(note for note in whole.notes if note.address in addresses)
            known = self._untracked[folder.root] = whole, ParsedNotes(notes)
        return known[1]


def _untracked_files(folder: Path) -> set[str]:
    """Include the files that git ignores."""
    return set(os.fsdecode(git_output(folder, "ls-files", "-z", "--others") or b"").split("\0"))


_ENDING = re.compile(r"(?i)\.(md|markdown)$")


class Links:
    """Resolves the names of notes, and so their [[links]]."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self._notes = notes

    def named(self, name: str) -> list[Note]:
        """Return the notes of that address or slug; failing that, of that spelling or title."""
        written = _ENDING.sub("", name.strip().replace("\\", "/"))
        if ".." in written.split("/"):
            return []
        exact, loose = self._tables
        return exact.get(written) or loose.get(kebab(written), [])

    def follow(self, source: Note, name: str) -> Note | None:
        """Resolve a link. A global note is read in every project, so it links only global ones."""
        reachable = [
            note
            for note in self.named(name)
            if source.place == "project" or note.place == source.place
        ]
        return min(
            reachable,
            key=lambda note: (note.place != source.place, note.category != source.category),
            default=None,
        )

    def targets(self, note: Note) -> dict[str, Note | None]:
        return {name: self.follow(note, name) for name in note.links}

    def broken(self, note: Note) -> list[str]:
        return [name for name, target in self.targets(note).items() if target is None]

    def backlinks(self, note: Note) -> list[Note]:
        return self._backlinks.get(note.path, [])

    @cached_property
    def _backlinks(self) -> dict[Path, list[Note]]:
        linking: dict[Path, list[Note]] = {}
        for note in self._notes:
            for path in {each.path for each in self.targets(note).values() if each} - {note.path}:
                linking.setdefault(path, []).append(note)
        return linking

    @cached_property
    def _tables(self) -> tuple[dict[str, list[Note]], dict[str, list[Note]]]:
        exact: dict[str, list[Note]] = {}
        loose: dict[str, list[Note]] = {}
        for note in self._notes:
            names = {note.slug, _ENDING.sub("", note.address)}
            for name in names:
                exact.setdefault(name, []).append(note)
            for name in set(map(kebab, {*names, note.title})) - {""}:
                loose.setdefault(name, []).append(note)
        return exact, loose


@dataclass(frozen=True, slots=True)
class NoteView:
    """A note with its links, its backlinks and the reasons why it may be stale."""

    note: Note
    stale: tuple[str, ...]
    links: dict[str, Note | None]
    backlinks: tuple[Note, ...]

    @property
    def broken_links(self) -> list[str]:
        return [name for name, target in self.links.items() if target is None]

    @property
    def facts(self) -> dict[str, str]:
        """The fields that are shown above the text, by label."""
        note = self.note
        facts = {
            "path": str(note.path),
            "category": note.category,
            "written": f"{note.written}" + f" by {note.source}" * bool(note.source),
            "possibly stale": "; ".join(self.stale),
            "context": note.context,
            "related": ", ".join(note.related),
            "keywords": ", ".join(note.keywords),
            "tags": ", ".join(note.tags),
            "links": ", ".join(target.slug for target in self.links.values() if target),
            "broken links": ", ".join(self.broken_links),
            "backlinks": ", ".join(other.slug for other in self.backlinks),
        }
        return {label: value for label, value in facts.items() if value}

    def to_dict(self, *, text: bool = True) -> dict[str, Any]:
        return (
            self.note.to_dict()
            | ({"text": self.note.text} if text else {})
            | {
                "stale": list(self.stale),
                "links": [str(target.path) for target in self.links.values() if target],
                "broken_links": self.broken_links,
                "backlinks": [str(note.path) for note in self.backlinks],
            }
        )


@dataclass(frozen=True, slots=True)
class Overview:
    """The project's notes before the global ones, and of each the newest first."""

    gotchas: list[Note]
    others: list[Note]
    in_project: Counter[Category]


@dataclass(frozen=True)
class _AllNotes:
    listings: tuple[ParsedNotes, ...]
    notes: tuple[Note, ...]
    links: Links

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.notes)

    @cached_property
    def overview(self) -> Overview:
        notes = sorted(self.notes, key=lambda n: (n.place == "project", n.written), reverse=True)
        return Overview(
            gotchas=[note for note in notes if note.category == "gotchas"],
            others=[note for note in notes if note.category != "gotchas"],
            in_project=Counter(note.category for note in notes if note.place == "project"),
        )


class Notebook:
    def __init__(self, store: Store, scope: Scope, tenants: Notes | None) -> None:
        """A tenant's notes take the place of a project's, in a scope that has no project."""
        home, project = store.home, scope.project
        self.project, self.cwd, self._scope = project, scope.surroundings.cwd, scope
        self.staleness = Staleness(home, project.root if project else None)
        self.project_folder = project.root / PROJECT_FOLDER if project else None
        self._folders: dict[Place, NoteReader] = {}
        if project:
            self._folders["project"] = _project_reader(home, project)
        elif tenants:
            self._folders["project"] = NoteReader(tenants, "project")
            self.project_folder = self._folders["project"].root
        self._other_checkouts = OtherCheckouts(home, scope)
        self._folders["global"] = NoteReader(store.notes, "global")
        self._last = _AllNotes((), (), Links(()))

    @property
    def is_trusted(self) -> bool:
        """Whether project notes are used. It is not cached, since trust can be withdrawn."""
        if self.project is None:
            return "project" in self._folders
        return not self._scope.distrusts(self.project.root)

    def notes(self, *, quick: bool = False) -> tuple[Note, ...]:
        """Return the project's notes, then the global ones: the same object while none changes."""
        return self._current(quick).notes

    def links(self) -> Links:
        return self._current().links

    def mentions(self) -> Mentions:
        return self._current(quick=True).mentions

    def overview(self) -> Overview:
        return self._current(quick=True).overview

    def problems(self) -> list[NoteProblem]:
        """Return what was left out, repaired or guessed at."""
        current = self._current()
        left_out = [problem for listing in current.listings for problem in listing.problems]
        return left_out + [(note.path, text) for note in current.notes for text in note.warnings]

    def folder(self, place: Place) -> NoteReader:
        if place not in self._folders:
            raise UsageError(
                "This is not a project, so it has no notes of its own. "
                "Run this in a project's folder, or use --global for your own notes."
            )
        if place == "project" and not self.is_trusted:
            raise UsageError(
                f"{self._scope.host} distrusts this project, so its notes are not used. "
                "Trust the folder there, or use --global for your own notes."
            )
        return self._folders[place]

    def find(self, name: str, place: Place | None = None) -> Note:
        """Find a note by slug, category/slug, title or path. By default a project's note wins."""
        current = self._current()
        named = [note for note in current.notes if str(note.path) == name] or current.links.named(
            name.removeprefix(f"{PROJECT_FOLDER}/")
        )
        wanted = place or (named[0].place if named else None)
        found = [note for note in named if note.place == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " or ".join(note.address for note in found)
            raise NotFoundError(f'"{name}" names {len(found)} notes. Say which: {choices}.')
        if named:
            advice = "Add" if named[0].place == "global" else "Leave out"
            raise NotFoundError(f'"{name}" is a {named[0].place} note. {advice} --global.')
        hint = did_you_mean(name, (note.slug for note in current.notes))
        raise NotFoundError(f'There is no note "{name}".{hint or " `sea note list` shows them."}')

    def confirm_command(self, note: Note) -> str:
        """The command that marks *note* as still true. For a shared slug it gives the address."""
        namesakes = [each for each in self.links().named(note.slug) if each.place == note.place]
        name = note.slug if len(namesakes) == 1 else note.address
        options = ["--global"] * (note.place == "global") + ["--"] * name.startswith("-")
        return shlex.join(["sea", "note", "confirm", *options, name])

    def was_edited(self, note: Note) -> bool:
        """Say whether *note* has changed since it was read, which a quick scan can miss."""
        if note.place == "global" or self.project is None:
            try:
                modified = self._folders[note.place].stored.modified(note.address)
            except StorageError:  # during an outage, keep using what was last read
                return False
        else:  # it may lie in another checkout
            modified = stamp[1] / 1e9 if (stamp := file_stamp(note.path)) else None
        return modified is None or abs(modified - note.modified) > 1e-4

    def view(self, note: Note) -> NoteView:
        links = self._current(quick=True).links
        return NoteView(
            note, self.staleness.reasons(note), links.targets(note), tuple(links.backlinks(note))
        )

    def _current(self, quick: bool = False) -> _AllNotes:
        current = self._last
        listings: tuple[ParsedNotes, ...] = (self._folders["global"].scan(quick=quick),)
        if self.is_trusted:
            own = self._folders["project"].scan(quick=quick)
            listings = own, *self._other_checkouts.scan(quick=quick), *listings
        if list(map(id, listings)) != list(map(id, current.listings)):
            by_address: dict[tuple[Place, str], Note] = {}
            for note in (note for listing in listings for note in listing.notes):
                by_address.setdefault((note.place, note.address), note)
            notes = tuple(by_address.values())
            current = self._last = _AllNotes(listings, notes, Links(notes))
        return current
