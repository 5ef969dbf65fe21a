"""Which note a name means, and so where [[links]] lead."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from sea.memory.note import Note
from sea.phrases import kebab

_ENDING = re.compile(r"(?i)\.(md|markdown)$")


class Links:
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
        """A global note is read in every project, so its links lead only to other global ones."""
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
