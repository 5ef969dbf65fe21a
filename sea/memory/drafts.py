"""What someone wants a note to say, and the bytes that would say it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sea.errors import StorageError, UsageError, did_you_mean
from sea.memory.note import CATEGORIES, TITLE_LINE, Category, Note, category_named
from sea.memory.saved import SavedNote, Value
from sea.phrases import kebab, one_line
from sea.text.encoding import encodable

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
    document.set_body(f"\n## {title}\n\n{_without_title(text, title)}")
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
        added = _without_title(_lines(draft.text), title)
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


def _without_title(text: str, title: str) -> str:
    heading = TITLE_LINE.match(text)
    repeats = heading and one_line(heading[1]).casefold() == title.casefold()
    return text[heading.end() :].lstrip("\n") if heading and repeats else text


def _line(text: str) -> str:
    return one_line(encodable(text).replace("\0", ""))


def _lines(text: str) -> str:
    plain = encodable(text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return plain.lstrip("\n").rstrip()


def _items(items: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_line, items))))
