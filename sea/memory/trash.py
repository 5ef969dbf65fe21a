"""Earlier versions of notes, kept in the home so that they stay out of the project's git."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath

from sea.documents.files import read_if_present, time_after, write_atomically
from sea.memory.links import kebab
from sea.skills.project import Project, real
from sea.skills.skill import folder_key
from sea.store.files.layout import Layout
from sea.store.home import Home

KEPT_VERSIONS = 20  # of each note, however old
KEPT_DAYS = 90  # every version, so that an agent in a loop cannot push out a good one
_TIME = "%Y%m%dT%H%M%S.%f"


class NoteTrash:
    """A version lies at trash/notes/<notes folder>/<the note's address>/<time>.md."""

    def __init__(self, home: Home, notes_folder: Path, project: Project | None) -> None:
        """The name outlasts a rename of *project*, and is not that of a later one at its path."""
        folder, suffix = real(notes_folder), ""
        if project:
            first_root = project.first_root or project.root
            if folder.is_relative_to(project.root):
                folder = first_root / folder.relative_to(project.root)
            if not project.main:
                suffix = project.key.removeprefix(folder_key(first_root))
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
        self.name = f"{kebab(folder.parent.name)[:40]}-{digest}{suffix}"
        self._notes = notes_folder
        self._root = Layout.of(home).trash / "notes" / self.name

    def keep(self, address: str, data: bytes) -> Path:
        # A note can move to another category, so the order is among all of the folder's versions.
        last = max(
            (path.stem for path in self._root.rglob("[0-9]*T*.md") if path.is_file()), default=""
        )
        path = self._root / address / f"{time_after([last], _TIME)}.md"
        write_atomically(path, data)
        _prune(path.parent)
        return path

    def latest(self, name: str) -> tuple[str, Path] | None:
        """Return the address and the last kept version of the note of that slug or address."""
        wanted = kebab(name.removesuffix(".md"))
        versions = [
            (address.as_posix(), path)
            for path in self._root.rglob("*.md")
            if path.is_file()
            for address in [PurePosixPath(path.parent.relative_to(self._root).as_posix())]
            if wanted in (kebab(address.stem), kebab(str(address.with_suffix(""))))
        ]
        versions.sort(key=lambda version: version[1].name, reverse=True)
        # An update that was killed leaves a copy of the text that the note still has.
        other = (
            each
            for each in versions
            if read_if_present(each[1]) != read_if_present(self._notes / each[0])
        )
        return next(other, versions[0] if versions else None)


def _prune(versions: Path) -> None:
    oldest = (datetime.now(UTC) - timedelta(days=KEPT_DAYS)).strftime(_TIME)
    for path in sorted(versions.glob("[0-9]*T*.md"))[:-KEPT_VERSIONS]:
        if path.name < oldest:
            with suppress(OSError):  # the note's own change must not fail for this
                path.unlink()
                path.with_suffix(".index").unlink(missing_ok=True)
