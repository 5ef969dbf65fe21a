"""The notes that one request can see: its project's, and the user's own."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sea.errors import NotFoundError, UsageError, did_you_mean
from sea.memory.folder import (
    PROJECT_FOLDER,
    Listing,
    NoteFolder,
    OtherCheckouts,
    Trouble,
    project_folder,
)
from sea.memory.links import Links
from sea.memory.mentions import Mentions
from sea.memory.note import Category, Note, Place
from sea.memory.staleness import Staleness
from sea.skills.scope import Scope
from sea.store.store import Store
from sea.text.files import file_stamp


@dataclass(frozen=True, slots=True)
class NoteView:
    """A note, with what only the other notes and the project's files can tell about it."""

    note: Note
    stale: tuple[str, ...]
    links: dict[str, Note | None]
    backlinks: tuple[Note, ...]

    @property
    def broken_links(self) -> list[str]:
        return [name for name, target in self.links.items() if target is None]

    @property
    def facts(self) -> dict[str, str]:
        """What there is to say above the note's text, by label."""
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
class _Shelf:
    listings: tuple[Listing, ...]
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
    def __init__(self, store: Store, scope: Scope) -> None:
        home, project = store.home, scope.project
        self.project, self._scope = project, scope
        self.staleness = Staleness(home, project.root if project else None)
        self.project_folder = project.root / PROJECT_FOLDER if project else None
        self._folders: dict[Place, NoteFolder] = {}
        if project:
            self._folders["project"] = project_folder(home, project)
        self._other_checkouts = OtherCheckouts(home, scope)
        self._folders["global"] = NoteFolder(store.notes, "global")
        self._shelf = _Shelf((), (), Links(()))

    @property
    def is_trusted(self) -> bool:
        """False also outside a project. It is asked each time, since trust can be withdrawn."""
        return self.project is not None and not self._scope.distrusts(self.project.root)

    def notes(self, *, quick: bool = False) -> tuple[Note, ...]:
        """Return the project's notes, then the global ones: the same object while none changes."""
        return self._current(quick).notes

    def links(self) -> Links:
        return self._current().links

    def mentions(self) -> Mentions:
        return self._current(quick=True).mentions

    def overview(self) -> Overview:
        return self._current(quick=True).overview

    def problems(self) -> list[Trouble]:
        """Return what was left out, repaired or guessed at."""
        shelf = self._current()
        left_out = [problem for listing in shelf.listings for problem in listing.problems]
        return left_out + [(note.path, text) for note in shelf.notes for text in note.warnings]

    def folder(self, place: Place) -> NoteFolder:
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
        """Take a slug, category/slug, a title or a path. With no *place*, the project's wins."""
        shelf = self._current()
        named = [note for note in shelf.notes if str(note.path) == name] or shelf.links.named(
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
        hint = did_you_mean(name, (note.slug for note in shelf.notes))
        raise NotFoundError(f'There is no note "{name}".{hint or " `sea note list` shows them."}')

    def was_edited(self, note: Note) -> bool:
        """Say whether *note* has changed since it was read, which a quick scan can miss."""
        if note.place == "global":
            modified = self._folders["global"].stored.modified(note.address)
        else:  # it may lie in another checkout
            modified = stamp[1] / 1e9 if (stamp := file_stamp(note.path)) else None
        return modified is None or abs(modified - note.modified) > 1e-4

    def view(self, note: Note) -> NoteView:
        links = self._current(quick=True).links
        return NoteView(
            note, self.staleness.reasons(note), links.targets(note), tuple(links.backlinks(note))
        )

    def _current(self, quick: bool = False) -> _Shelf:
        shelf = self._shelf
        listings: tuple[Listing, ...] = (self._folders["global"].scan(quick=quick),)
        if self.is_trusted:
            own = self._folders["project"].scan(quick=quick)
            listings = own, *self._other_checkouts.scan(quick=quick), *listings
        if list(map(id, listings)) != list(map(id, shelf.listings)):
            by_address: dict[tuple[Place, str], Note] = {}
            for note in (note for listing in listings for note in listing.notes):
                by_address.setdefault((note.place, note.address), note)
            notes = tuple(by_address.values())
            shelf = self._shelf = _Shelf(listings, notes, Links(notes))
        return shelf
