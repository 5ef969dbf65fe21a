"""Parsing one note, as a person or another tool saved it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from sea.phrases import one_line, shortened
from sea.text.encoding import decode
from sea.text.frontmatter import split_front_matter
from sea.text.markdown import without_code

Category = Literal["decisions", "patterns", "gotchas", "context"]
Place = Literal["project", "global"]
CATEGORIES: tuple[Category, ...] = ("decisions", "patterns", "gotchas", "context")

TITLE_LINE = re.compile(r"\A\s*#{1,2}[^\S\n]+(.+)\n?")
_INLINE_CODE = re.compile(r"`[^`\n]+`")
WIKILINK = re.compile(r"\[\[([^\[\]|#\s][^\[\]|#\n]*)(?:[|#][^\[\]\n]*)?\]\]")
_SUMMARY_CHARS = 120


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
        """The names in [[double brackets]]. In code, those are a shell test or a nested list."""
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
    created, doubt = _created(fields)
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
        warnings=tuple(filter(None, (decoded.warning, *document.warnings, doubt))),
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
        doubt = f"can be read in two ways, and was taken as {days[0]}"
        return days[0], f'has the date "{written}", which {doubt}. Write it as YYYY-MM-DD.'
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


_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_YEAR_FIRST = re.compile(r"(\d{4})\s*[-/.年]\s*(\d\d?)\s*[-/.月]\s*(\d\d?)(?!\d)")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?")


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
