"""Writing, deleting and restoring notes. Each change keeps the old version and updates index.md."""

from __future__ import annotations

import difflib
import hashlib
import itertools
import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePosixPath
from urllib.parse import unquote

from sea.errors import ConflictError, LimitError, NotFoundError, StorageError
from sea.memory.note import (
    Category,
    Draft,
    Note,
    Place,
    category_named,
    new_note,
    parse_note,
    revised_note,
    slug_for,
    with_fields,
)
from sea.memory.notebook import Notebook
from sea.memory.related_files import from_project_root
from sea.phrases import kebab, one_line
from sea.store.store import INDEX, MAX_NOTE_BYTES, EarlierNote
from sea.text.encoding import decode

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class NoteEdit:
    """A change that has not been made yet."""

    note: Note  # as it would be
    data: bytes
    old: Note | None = None
    old_data: bytes = b""

    @property
    def token(self) -> str:
        """Identifies this change together with the version that it applies to."""
        parts = (str(self.note.path).encode(errors="replace"), self.old_data, self.data)
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]

    @property
    def diff(self) -> str:
        before, after = (decode(data).text.splitlines() for data in (self.old_data, self.data))
        names = (self.old.address if self.old else "/dev/null", self.note.address)
        return "\n".join(difflib.unified_diff(before, after, *names, lineterm=""))


class NoteWriter:
    """Writes to the project's notes or to the global ones."""

    def __init__(self, notebook: Notebook, place: Place) -> None:
        self._notebook = notebook
        self._place: Place = place
        self._folder = notebook.folder(place)
        self._stored = self._folder.stored

    def plan(self, draft: Draft, name: str | None = None) -> NoteEdit:
        """Plan a new note or, with *name*, an update. Nothing is written."""
        if name is None:
            return self._plan_new(self._with_project_paths(draft))
        old, saved = self._read(name)
        draft = self._with_project_paths(draft, kept=old.related)
        category = draft.category_or(old.category)
        address = old.address
        if category != old.category:
            address = f"{self._folder_for(category)}/{old.path.name}"
            if self._exists(address):
                raise ConflictError(f"{self._folder.root / address} exists. Merge the two notes.")
        return self._edit(address, revised_note(old, saved, draft), old, saved)

    def write(self, draft: Draft, name: str | None = None, *, token: str | None = None) -> Note:
        """With a preview's *token*, write only if the result is what that preview showed."""
        with self._stored.editing():
            edit = self.plan(draft, name)
            if token is not None and token != edit.token:
                raise ConflictError(
                    f"{edit.note.path} or the draft has changed since that preview, "
                    "so nothing was written. Preview it again."
                )
            return self._apply(edit, confirmed=draft.text is not None)

    def confirm(self, name: str) -> Note:
        with self._stored.editing():
            old, saved = self._read(name)
            data = with_fields(old, saved, {"created": date.today().isoformat()}).to_bytes()
            return self._apply(self._edit(old.address, data, old, saved), confirmed=True)

    def delete(self, name: str) -> tuple[Note, str]:
        """Return the note, and where its copy is kept."""
        with self._stored.editing():
            note, saved = self._read(name)
            with self._editing_index() as index:
                lines = "".join(f"{line}\n" for line in index.remove(note))
                kept = self._stored.keep(note.address, saved, lines.encode(errors="replace"))
                self._stored.delete(note.address)
            return note, kept

    def restore(self, name: str) -> Note:
        """Bring back the last version that was deleted or overwritten. A repeat undoes that."""
        with self._stored.editing():
            latest = self._latest_version(name)
            if latest is None:
                raise NotFoundError(
                    f'No earlier version of "{name}" is kept among the {self._place} notes. '
                    "Give the note's slug, with --global for a global one."
                )
            address, data, entry = latest
            old, saved = None, b""
            if self._exists(address):
                old, saved = self._read(address)
            return self._apply(self._edit(address, data, old, saved), confirmed=False, entry=entry)

    def _with_project_paths(self, draft: Draft, kept: Sequence[str] = ()) -> Draft:
        project, cwd = self._notebook.project, self._notebook.cwd
        if not (draft.related and project and self._place == "project"):
            return draft
        related = [
            each if each in kept else from_project_root(each, cwd, project.root)
            for each in draft.related
        ]
        return replace(draft, related=related)

    def _latest_version(self, name: str) -> EarlierNote | None:
        """Return the latest kept version that differs from the note, named by slug or address."""
        wanted, newest = kebab(name.removesuffix(".md")), None

        def is_named(address: str) -> bool:
            bare = address.rpartition(".")[0]
            return wanted in (kebab(bare), kebab(bare.rpartition("/")[2]))

        for each in self._stored.earlier(is_named):
            # An update that was killed leaves a copy of the text that the note still has.
            if each.data != self._stored.read(each.address):
                return each
            newest = newest or each
        return newest

    def _exists(self, address: str) -> bool:
        return self._stored.read(address) is not None

    def _plan_new(self, draft: Draft) -> NoteEdit:
        """A title that is in use gets a numbered slug, unless an identical note exists."""
        data, slug = new_note(draft), slug_for(draft)
        folder = self._folder_for(draft.category_or("context"))
        by_slug = {note.slug.casefold(): note for note in self._folder.scan().notes}
        # The slug of another checkout's note would hide that note here, and clash in a merge.
        seen = () if draft.slug else self._notebook.notes()
        elsewhere = {note.slug.casefold() for note in seen if note.place == self._place}
        for each in itertools.chain([slug], (f"{slug}-{n}" for n in itertools.count(2))):
            address, holder = f"{folder}/{each}.md", by_slug.get(each)
            if holder and holder.sha256 == hashlib.sha256(data).hexdigest():
                return self._edit(holder.address, data, holder, data)
            if not (holder or each in elsewhere) and not self._exists(address):
                break
            if draft.slug:
                raise ConflictError(
                    f"{holder.path if holder else self._folder.root / address} exists. "
                    f"Change it with `sea note update {each}`, or choose another slug."
                )
        return self._edit(address, data, None, b"")

    def _edit(self, address: str, data: bytes, old: Note | None, old_data: bytes) -> NoteEdit:
        if len(data) > MAX_NOTE_BYTES:
            raise LimitError(f"A note holds at most {MAX_NOTE_BYTES:,} bytes. Split this one.")
        note = parse_note(data, self._folder.root, address, self._place, time.time())
        return NoteEdit(note, data, old, old_data)

    def _read(self, name: str) -> tuple[Note, bytes]:
        note = self._notebook.find(name, self._place)
        if not note.path.is_relative_to(self._folder.root):
            raise ConflictError(
                f"{note.path} lies in another checkout of this project. Run the command there."
            )
        saved = self._stored.read(note.address) or b""
        return parse_note(saved, self._folder.root, note.address, self._place, note.modified), saved

    def _folder_for(self, category: Category) -> str:
        """Use the folder that the category's notes are already in, which may be spelt Gotchas/."""
        tops = (PurePosixPath(note.address).parts[0] for note in self._folder.scan().notes)
        return max((top for top in tops if category_named(top) == category), default=category)

    def _apply(self, edit: NoteEdit, *, confirmed: bool, entry: bytes | None = None) -> Note:
        note, old = edit.note, edit.old
        moved = old is not None and old.address != note.address
        with self._editing_index() as index:
            if edit.data != edit.old_data:
                if old:
                    self._stored.keep(note.address, edit.old_data)
                self._stored.write(
                    note.address, edit.data, expected=b"" if moved else edit.old_data
                )
            if self._stored.read(note.address) != edit.data:
                raise ConflictError(f"{note.path} was changed just after it was written. Check it.")
            if old and moved:
                self._stored.delete(old.address)
            if old:
                index.revise(old, note)
            elif entry:
                index.add(note.category, decode(entry).text.splitlines())
        earlier = None if confirmed else old or note
        self._notebook.staleness.record(note, earlier=earlier, confirmed=confirmed and bool(old))
        return note

    @contextmanager
    def _editing_index(self) -> Iterator[IndexFile]:
        """Save index.md after the block, with a line for each note that lacks one."""
        saved = self._stored.read(INDEX) or b""
        index = IndexFile(saved)
        yield index
        index.include(self._folder.scan().notes)
        try:
            if index.to_bytes() != saved:
                self._stored.write(INDEX, index.to_bytes(), expected=saved)
        except StorageError as error:
            log.warning("The note is changed, but not its index. %s", error)


_TITLE = "# Memory Index"
_ENTRY = re.compile(r"\s*[-*+]\s+\[(?:\\.|[^\]\\])*\]\(<?(?:\./)?([^)>]+)>?\)")
_LINE_END = re.compile(r"\r\n|\r|\n")
_UNSAFE_IN_LINK = re.compile(r"[\s%()<>]")


def entry_for(note: Note) -> str:
    label = re.sub(r"[\[\]\\]", r"\\\g<0>", one_line(note.slug))
    target = _UNSAFE_IN_LINK.sub(_percent_encoded, note.address)
    return f"- [{label}]({target}) — {note.summary}"


class IndexFile:
    """index.md, the table of contents. People edit it too, so it is changed line by line."""

    def __init__(self, saved: bytes) -> None:
        wide = b"\0" in saved[:64]  # UTF-16, as PowerShell writes it
        text = decode(saved).text if wide else saved.decode(errors="surrogateescape")
        self._ending = found[0] if (found := _LINE_END.search(text)) else "\n"
        self._lines = _LINE_END.split(text.rstrip("\r\n")) if text.strip() else [_TITLE]

    def to_bytes(self) -> bytes:
        return "".join(line + self._ending for line in self._lines).encode(errors="surrogateescape")

    def include(self, notes: Iterable[Note]) -> None:
        listed = set(map(_target, self._lines))
        missing: dict[Category, list[str]] = {}
        for note in notes:
            if note.address not in listed:
                missing.setdefault(note.category, []).append(entry_for(note))
        for category, entries in missing.items():
            self.add(category, entries)

    def revise(self, old: Note, new: Note) -> None:
        """Update a note's line for a new title or address. A summary that a person wrote stays."""
        places = [n for n, line in enumerate(self._lines) if _target(line) == old.address]
        if not places:
            return
        line = self._lines[places[0]]
        if line == entry_for(old):
            line = entry_for(new)
        elif new.address != old.address:
            line = _link_of(entry_for(new)) + line.removeprefix(_link_of(line))
        if new.category == old.category:
            self._lines[places[0]] = line
        else:
            del self._lines[places[0]]
            self._drop_if_empty(old.category)
            self.add(new.category, [line])

    def remove(self, note: Note) -> list[str]:
        """Take out the note's entries, and return those that a person had reworded."""
        entries = [line for line in self._lines if _target(line) == note.address]
        self._lines = [line for line in self._lines if line not in entries]
        self._drop_if_empty(note.category)
        return [line for line in entries if line != entry_for(note)]

    def add(self, category: Category, entries: list[str]) -> None:
        section = self._section(category)
        if section is None:
            gap = [""] if self._lines and self._lines[-1].strip() else []
            self._lines += [*gap, f"## {category.title()}", "", *entries]
            return
        last = max(n for n in section if self._lines[n].strip())
        gap = [] if _target(self._lines[last]) else [""]
        self._lines[last + 1 : last + 1] = [*gap, *entries]

    def _section(self, category: Category) -> range | None:
        """Return the lines from the category's heading up to the next heading."""
        headings = [n for n, line in enumerate(self._lines) if re.match(r"#+\s", line)]
        for start, end in zip(headings, [*headings[1:], len(self._lines)], strict=False):
            if category_named(self._lines[start].removeprefix("##")) == category:
                return range(start, end)
        return None

    def _drop_if_empty(self, category: Category) -> None:
        section = self._section(category)
        if section is None or any(self._lines[n].strip() for n in section[1:]):
            return
        if not "".join(self._lines[section.stop : section.stop + 1]).startswith("###"):
            del self._lines[section.start : section.stop]
        while self._lines and not self._lines[-1].strip():
            self._lines.pop()


def _link_of(line: str) -> str:
    found = _ENTRY.match(line)
    return found[0] if found else ""


def _target(line: str) -> str | None:
    found = _ENTRY.match(line)
    return unquote(found[1]) if found else None


def _percent_encoded(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())
