"""Turning a requested change to a note into the bytes of its file."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from sea.errors import StorageError, UsageError, did_you_mean
from sea.memory.note import CATEGORIES, TITLE_LINE, Category, Note, category_named, without_title
from sea.phrases import kebab, one_line
from sea.text.encoding import decode, encodable
from sea.text.frontmatter import Document, quoted, split_front_matter

Value = str | Sequence[str] | None

_SLUG_CHARS = 60
_DEVICES = {"con", "prn", "aux", "nul", *(f"{n}{d}" for n in ("com", "lpt") for d in range(10))}


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """In an update, None leaves that part as it is, and an empty value removes it."""

    title: str | None = None
    text: str | None = None
    append: bool = False  # the text goes after what the note says, and not in its place
    category: str | None = None
    slug: str | None = None
    related: Sequence[str] | None = None
    context: str | None = None
    keywords: Sequence[str] | None = None
    tags: Sequence[str] | None = None
    source: str = "default"

    @property
    def is_empty(self) -> bool:
        parts = (self.title, self.text, self.category, self.context)
        return all(part is None for part in (*parts, self.related, self.keywords, self.tags))

    def category_or(self, usual: Category) -> Category:
        if self.category is None:
            return usual
        if known := category_named(self.category):
            return known
        hint = did_you_mean(self.category, CATEGORIES) or f" Use {', '.join(CATEGORIES)}."
        raise UsageError(f'"{self.category}" is not a category.{hint}')


def slug_for(draft: Draft) -> str:
    if draft.slug is not None and any(mark in draft.slug for mark in ("/", "\\", "..")):
        raise UsageError(f'"{draft.slug}" cannot be a slug. Use words and hyphens: cursor-paging.')
    slug = kebab((draft.slug or "").removesuffix(".md") or draft.title or "")
    if len(slug) > _SLUG_CHARS:
        slug = slug[: _SLUG_CHARS + 1].rpartition("-")[0] or slug[:_SLUG_CHARS]
    return f"{slug}-note".lstrip("-") if not slug or slug in _DEVICES else slug


def new_note(draft: Draft) -> bytes:
    title, text = _line(draft.title or ""), _lines(draft.text or "")
    if not title or not text:
        raise UsageError("A note needs a title, and a text that says what was learned.")
    fields: dict[str, Value] = {
        "created": date.today().isoformat(),
        "category": draft.category_or("context"),
        "related": [],
        "title": title,
        "source": _line(draft.source),
    }
    document = SavedNote(b"")
    document.set_fields(fields | _optional_fields(draft))
    document.set_body(f"\n## {title}\n\n{without_title(text, title)}")
    return document.to_bytes()


def revised_note(note: Note, saved: bytes, draft: Draft) -> bytes:
    """A new text dates the note today. Any other change leaves it as old as it was."""
    if draft.is_empty:
        raise UsageError("Nothing to change: give a text or an option. Or use `sea note confirm`.")
    title = note.title if draft.title is None else _line(draft.title)
    if not title or (draft.text is not None and not draft.text.strip()):
        raise UsageError("A note needs a title and a text. `sea note delete` removes a note.")
    fields = _optional_fields(draft)
    if draft.title is not None:
        fields["title"] = title
    if draft.category is not None:
        fields["category"] = draft.category_or(note.category)
    text = note.text
    if draft.text is not None:
        added = without_title(_lines(draft.text), title)
        text = f"{text}\n\n{added}".strip() if draft.append else added
        fields["created"] = date.today().isoformat()
    document = with_fields(note, saved, fields)
    if (title, text) != (note.title, note.text):
        heading = TITLE_LINE.match(note.body)
        marks = heading[0].split()[0] if heading else "##"
        untitled = note.text == note.body.strip() and draft.append and draft.title is None
        document.set_body(f"\n{text}" if untitled else f"\n{marks} {title}\n\n{text}")
    return document.to_bytes()


def with_fields(note: Note, saved: bytes, fields: dict[str, Value]) -> SavedNote:
    document = SavedNote(saved)
    try:
        document.set_fields(fields)
    except StorageError as error:
        raise StorageError(f"{note.path} {error}") from error
    return document


def _optional_fields(draft: Draft) -> dict[str, Value]:
    fields: dict[str, Value] = {}
    if draft.related is not None:
        fields["related"] = _items(draft.related)
    if draft.context is not None:
        fields["context"] = _line(draft.context) or None
    for key, items in (("keywords", draft.keywords), ("tags", draft.tags)):
        if items is not None:
            fields[key] = _items(items) or None
    return fields


def _line(text: str) -> str:
    return one_line(encodable(text).replace("\0", ""))


def _lines(text: str) -> str:
    plain = encodable(text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return plain.lstrip("\n").rstrip()


def _items(items: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_line, items))))


_PLAIN = re.compile(r"[^\W\d][\w ./+()'-]*(?<! )|\d{4}-\d\d-\d\d")
_YAML_WORDS = frozenset({"true", "false", "null", "yes", "no", "on", "off", "y", "n"})
_KEY = re.compile(r"""(?P<indent>[ \t]*)["']?(?P<key>\w[\w. -]*?)["']?[ \t]*:(?!//)""")
_COMMENT_AFTER = re.compile(r"""(?>"(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|[^"])*?([ \t]+#.*)""")


class SavedNote:
    """Edits a note's keys or body and keeps every other byte. UTF-16 is re-encoded as UTF-8.

    Unlike a skill's, a note's front matter is edited even when it is not valid YAML. So this edits
    lines, then parses the result to check that no other key has changed.
    """

    def __init__(self, data: bytes) -> None:
        if b"\0" in data[:64]:
            data = decode(data).text.encode()
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self._lines = data.removeprefix(self._mark).splitlines(keepends=True)
        self._ending = b"\r\n" if self._lines and self._lines[0].endswith(b"\r\n") else b"\n"

    def to_bytes(self) -> bytes:
        return self._mark + b"".join(self._lines)

    def set_fields(self, changes: Mapping[str, Value]) -> None:
        """Set each key, or with None remove it. An error is worded to follow the file's path."""
        wanted = self._fields()
        for key, value in changes.items():
            self._set(key, value)
            wanted[key] = value if isinstance(value, str | None) else list(value)
        after = self._fields()
        if any(after.get(key) != wanted.get(key) for key in {*wanted, *after}):
            raise StorageError(
                "has front matter that cannot be edited line by line, so it is left alone. "
                'Write it as one "key: value" a line, between two lines of "---".'
            )

    def set_body(self, body: str) -> None:
        span = self._document().span
        kept = self._lines[: span[1] + 1] if span else []
        if kept and not kept[-1].endswith((b"\n", b"\r")):
            kept[-1] += self._ending
        self._lines = kept + self._encoded(body.removesuffix("\n").split("\n"))

    def _document(self) -> Document:
        return split_front_matter(decode(self.to_bytes()).text)

    def _fields(self) -> dict[str, object]:
        return {key.lower(): value for key, value in self._document().fields.items()}

    def _encoded(self, lines: Sequence[str]) -> list[bytes]:
        return [line.encode(errors="replace") + self._ending for line in lines]

    def _set(self, key: str, value: Value) -> None:
        span = self._document().span
        if span is None:
            if value is not None:
                self._lines[:0] = self._encoded(["---", f"{key}: {_as_yaml(value)}", "---", ""])
            return
        first, last = span
        lines = [decode(line).text.rstrip("\n") for line in self._lines[first : last + 1]]
        keys = [(n, found) for n, line in enumerate(lines) if (found := _KEY.match(line))]
        indent = keys[0][1]["indent"] if keys else ""
        tops = [(n, found) for n, found in keys if found["indent"] == indent]
        mine = [(n, found) for n, found in tops if found["key"].lower() == key]
        if not mine and value is not None:
            self._lines[last:last] = self._encoded([f"{indent}{key}: {_as_yaml(value)}"])
        for start, found in reversed(mine):
            end = next((n for n, _ in tops if n > start), len(lines) - 1)
            kept = [
                self._lines[first + n]
                for n in range(start + 1, end)
                if _is_blank_or_comment(lines[n])
            ]
            # In a title, " #" is read as part of the text.
            comment = None if key == "title" else _COMMENT_AFTER.fullmatch(lines[start])
            written = "" if value is None else f"{found[0]} {_as_yaml(value)}"
            line = written + (comment[1] if comment else "")
            self._lines[first + start : first + end] = self._encoded([line] * bool(line)) + kept


def _is_blank_or_comment(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith("#")


def _as_yaml(value: str | Sequence[str]) -> str:
    if not isinstance(value, str):
        return f"[{', '.join(map(_as_yaml, value))}]"
    if _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    return quoted(value)
