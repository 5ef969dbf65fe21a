"""One note's file: parsing it as it was saved, and turning a requested change into its bytes."""

from __future__ import annotations

import codecs
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from sea.errors import StorageError, UsageError, did_you_mean
from sea.phrases import kebab, one_line, shortened
from sea.text.encoding import decode, encodable
from sea.text.frontmatter import Document, quoted, split_front_matter
from sea.text.markdown import without_code

Category = Literal["decisions", "patterns", "gotchas", "context"]
Place = Literal["project", "global"]
CATEGORIES: tuple[Category, ...] = ("decisions", "patterns", "gotchas", "context")

TITLE_LINE = re.compile(r"\A\s*#{1,2}[^\S\n]+(.+)\n?")
_INLINE_CODE = re.compile(r"`[^`\n]+`")
WIKILINK = re.compile(r"\[\[([^\[\]|#\s][^\[\]|#\n]*)(?:[|#][^\[\]\n]*)?\]\]")
_SUMMARY_CHARS = 120

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_YEAR_FIRST = re.compile(r"(\d{4})\s*[-/.年]\s*(\d\d?)\s*[-/.月]\s*(\d\d?)(?!\d)")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?")

Value = str | Sequence[str] | None
_SLUG_CHARS = 60
# Windows reserves these file names.
_DEVICES = {"con", "prn", "aux", "nul", *(f"{n}{d}" for n in ("com", "lpt") for d in range(10))}

_PLAIN = re.compile(r"[^\W\d][\w ./+()'-]*(?<! )|\d{4}-\d\d-\d\d")
_YAML_WORDS = frozenset({"true", "false", "null", "yes", "no", "on", "off", "y", "n"})
_KEY = re.compile(r"""(?P<indent>[ \t]*)["']?(?P<key>\w[\w. -]*?)["']?[ \t]*:(?!//)""")
_COMMENT_AFTER = re.compile(r"""(?>"(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|[^"])*?([ \t]+#.*)""")


@dataclass(frozen=True, slots=True)
class Note:
    path: Path
    place: Place
    address: str  # the path within its notes folder, such as gotchas/paging.md
    sha256: str
    modified: float
    title: str
    category: Category
    created: date | None
    source: str
    context: str
    related: tuple[str, ...]
    keywords: tuple[str, ...]
    tags: tuple[str, ...]
    body: str
    warnings: tuple[str, ...]

    @property
    def slug(self) -> str:
        return self.path.stem

    @property
    def written(self) -> date:
        return self.created or date.fromtimestamp(self.modified)

    @property
    def summary(self) -> str:
        return shortened(self.title, _SUMMARY_CHARS)

    @property
    def text(self) -> str:
        """The body without its title."""
        return without_title(self.body, self.title).strip()

    @property
    def links(self) -> tuple[str, ...]:
        """The names in [[double brackets]], except in code, where those are not links."""
        if "[[" not in self.body:
            return ()
        names = WIKILINK.findall(_INLINE_CODE.sub("", without_code(self.body)))
        return tuple(dict.fromkeys(name.strip() for name in names))

    def to_dict(self) -> dict[str, Any]:
        return {
            "slug": self.slug,
            "path": str(self.path),
            "place": self.place,
            "title": self.title,
            "category": self.category,
            "created": self.created and self.created.isoformat(),
            "source": self.source,
            "context": self.context,
            "related": list(self.related),
            "keywords": list(self.keywords),
            "tags": list(self.tags),
        }


def parse_note(data: bytes, folder: Path, address: str, place: Place, modified: float) -> Note:
    decoded = decode(data)
    document = split_front_matter(decoded.text)
    fields = {str(key).lower(): value for key, value in document.fields.items()}
    created, warning = _created(fields)
    name = PurePosixPath(address)
    return Note(
        path=folder / address,
        place=place,
        address=address,
        sha256=hashlib.sha256(data).hexdigest(),
        modified=modified,
        title=_text(fields.get("title")) or _first_line(document.body) or name.stem,
        category=category_named(name.parts[0])
        or category_named(_text(fields.get("category")))
        or "context",
        created=created,
        source=_text(fields.get("source")),
        context=_text(fields.get("context") or fields.get("description")),
        related=_items(fields.get("related")),
        keywords=_items(fields.get("keywords")),
        tags=tuple(tag.removeprefix("#") for tag in _items(fields.get("tags"))),
        body=document.body,
        warnings=tuple(filter(None, (decoded.warning, *document.warnings, warning))),
    )


def without_title(text: str, title: str) -> str:
    heading = TITLE_LINE.match(text)
    repeats = heading and one_line(heading[1]).casefold() == title.casefold()
    return text[heading.end() :].lstrip("\n") if heading and repeats else text


def category_named(name: str) -> Category | None:
    """Accept any case, and the singular."""
    singular = name.strip().lower().removesuffix("s")
    return next((each for each in CATEGORIES if each.removesuffix("s") == singular), None)


def _created(fields: Mapping[str, Any]) -> tuple[date | None, str | None]:
    written = _text(fields.get("created") or fields.get("date"))
    days = possible_dates(written[:100])
    if len(days) == 1 or not written:
        return (days[0] if days else None), None
    if days:  # the earlier reading errs towards calling the note stale
        warning = f"can be read in two ways, and was taken as {days[0]}"
        return days[0], f'has the date "{written}", which {warning}. Write it as YYYY-MM-DD.'
    return None, (
        f'has "{written[:100]}" for a date, so its age is taken from the file. '
        "Write it as YYYY-MM-DD."
    )


def _first_line(body: str) -> str:
    for line in body.splitlines():
        if re.search(r"\w", line) and not line.lstrip().startswith(("<!--", "```", "~~~")):
            return one_line(line.lstrip("#>-* \t"))
    return ""


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "" if value is None or isinstance(value, dict) else one_line(str(value))


def _items(value: object) -> tuple[str, ...]:
    items = map(_text, value if isinstance(value, list) else _text(value).split(","))
    return tuple(dict.fromkeys(filter(None, items)))


def possible_dates(written: str) -> list[date]:
    """Return the days that *written* can mean, earliest first: 03/04/2026 has two."""
    days = set()
    for year, month, day in _year_month_day(written.strip().lower()):
        try:
            days.add(date(year + 2000 * (year < 100), month, day))
        except ValueError:
            continue
    return sorted(days)


def _year_month_day(text: str) -> list[tuple[int, int, int]]:
    if found := _YEAR_FIRST.match(text) or _COMPACT.match(text):
        return [(int(found[1]), int(found[2]), int(found[3]))]
    if found := _YEAR_LAST.match(text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        day_first = [(year, second, first)]
        return day_first if found[2] == "." else [*day_first, (year, first, second)]
    months = [word[:3] for word in re.findall("[a-z]+", text) if word[:3] in _MONTHS]
    numbers = re.findall(r"\d{1,4}", _TIME.sub("", text))
    if not months or len(numbers) < 2:
        return []
    day, year_written = reversed(numbers[:2]) if len(numbers[0]) == 4 else numbers[:2]
    return [(int(year_written), _MONTHS.index(months[0]) + 1, int(day))]


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """A new note, or an update: there None keeps a part, and an empty value removes it."""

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
    title, text = _clean_line(draft.title or ""), _clean_lines(draft.text or "")
    if not title or not text:
        raise UsageError("A note needs a title, and a text that says what was learned.")
    fields: dict[str, Value] = {
        "created": date.today().isoformat(),
        "category": draft.category_or("context"),
        "related": [],
        "title": title,
        "source": _clean_line(draft.source),
    }
    document = SavedNote(b"")
    document.set_fields(fields | _optional_fields(draft))
    document.set_body(f"\n## {title}\n\n{without_title(text, title)}")
    return document.to_bytes()


def revised_note(note: Note, saved: bytes, draft: Draft) -> bytes:
    """Apply *draft* to a note's *saved* bytes. Only a new text sets its date to today."""
    if draft.is_empty:
        raise UsageError("Nothing to change: give a text or an option. Or use `sea note confirm`.")
    title = note.title if draft.title is None else _clean_line(draft.title)
    if not title or (draft.text is not None and not draft.text.strip()):
        raise UsageError("A note needs a title and a text. `sea note delete` removes a note.")
    fields = _optional_fields(draft)
    if draft.title is not None:
        fields["title"] = title
    if draft.category is not None:
        fields["category"] = draft.category_or(note.category)
    text = note.text
    if draft.text is not None:
        added = without_title(_clean_lines(draft.text), title)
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
        fields["related"] = _clean_items(draft.related)
    if draft.context is not None:
        fields["context"] = _clean_line(draft.context) or None
    for key, items in (("keywords", draft.keywords), ("tags", draft.tags)):
        if items is not None:
            fields[key] = _clean_items(items) or None
    return fields


def _clean_line(text: str) -> str:
    return one_line(encodable(text).replace("\0", ""))


def _clean_lines(text: str) -> str:
    plain = encodable(text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return plain.lstrip("\n").rstrip()


def _clean_items(items: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_clean_line, items))))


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
