"""index.md, the notes' table of contents. People write in it too, so it is edited by the line."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote

from sea.memory.note import Category, Note, category_named
from sea.phrases import one_line
from sea.text.encoding import decode

_TITLE = "# Memory Index"
_ENTRY = re.compile(r"\s*[-*+]\s+\[(?:\\.|[^\]\\])*\]\(<?(?:\./)?([^)>]+)>?\)")
_LINE_END = re.compile(r"\r\n|\r|\n")
_UNSAFE_IN_LINK = re.compile(r"[\s%()<>]")


def entry_for(note: Note) -> str:
    label = re.sub(r"[\[\]\\]", r"\\\g<0>", one_line(note.slug))
    target = _UNSAFE_IN_LINK.sub(_percent_encoded, note.address)
    return f"- [{label}]({target}) — {note.summary}"


class Contents:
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
        """Follow a note's new title or place. A summary that a person wrote is kept."""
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
