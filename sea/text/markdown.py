"""Splitting Markdown into sections, paragraphs and sentences.

Every skill is split when it is first read, and a full Markdown parser would take most of that time.
So this looks only at the lines that can open a heading or hide one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from sea.text.patterns import lazy_pattern

MAX_HEADINGS = 10_000  # what follows the last of them stays in one section

_MARK = lazy_pattern(
    r"""^(?:
        (?P<lead>[ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?)(?P<fence>`{3,}+(?!.*`)|~{3,}+).*
      | [ ]{0,3}(?P<hashes>\#{1,6})(?P<title>[ \t].*)?
      | [ ]{0,3}(?P<underline>=++|-{2,}+)[ \t]*+
      | [ ]{0,3}(?P<comment><!--).*
    )$""",
    re.MULTILINE | re.VERBOSE,
)
_CLOSING_FENCE = lazy_pattern(r"^(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)[ \t]*+$", re.MULTILINE)
_NOT_PROSE = lazy_pattern(r"\s*+$| {4}|\t|\s*+(?:[#>|<]|```|~~~|[-*+]\s|\d+[.)]\s|[-=*_ ]++$)")
_COMMENT = lazy_pattern(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_PICTURE_OR_TAG = lazy_pattern(r"\[?!\[[^\[\]]*+\]\([^()]*+\)(?:\]\([^()]*+\))?|</?\w[^<>]*+>")
_BLANK_LINE = lazy_pattern(r"\n[^\S\n]*+\n")


class Section(Struct, frozen=True):
    path: tuple[str, ...]  # the titles that lead here, its own last; empty before the first heading
    level: int  # 1 to 6, or 0 before the first heading
    text: str  # with its heading

    @property
    def title(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def content(self) -> str:
        """The text below the heading."""
        if not self.level:
            return self.text
        heading_lines = 1 if self.text.lstrip(" ").startswith("#") else 2
        return "".join(self.text.split("\n", heading_lines)[heading_lines:])


class _Mark(Struct, frozen=True):
    """A heading, or with level 0, code or a comment."""

    start: int
    end: int
    level: int = 0
    title: str = ""
    is_code: bool = False


def split_sections(body: str) -> list[Section]:
    """Cut *body* before each heading that is not in code. The texts join back to *body*."""
    headings = list(islice((mark for mark in _marks(body) if mark.level), MAX_HEADINGS))
    starts = [*(heading.start for heading in headings), len(body)]
    sections = [Section((), 0, body[: starts[0]])] if starts[0] else []
    trail: list[_Mark] = []
    for heading, end in zip(headings, starts[1:], strict=True):
        trail = [*(above for above in trail if above.level < heading.level), heading]
        path = tuple(each.title for each in trail)
        sections.append(Section(path, heading.level, body[heading.start : end]))
    return sections


def code_spans(body: str) -> list[tuple[int, int]]:
    """Return where each block of fenced code starts and ends, fences included."""
    return [(mark.start, mark.end) for mark in _marks(body) if mark.is_code]


def split_code(body: str) -> Iterator[tuple[str, str]]:
    """Yield each stretch of prose with the fenced code that follows it. The last has none."""
    return _split_at(body, (mark for mark in _marks(body) if mark.is_code))


def without_code(body: str) -> str:
    """Replace each block of fenced code with a line break."""
    return "\n".join(prose for prose, _ in split_code(body))


def unclosed_fence(body: str) -> str:
    """Return the marks that would close a block of code left open at the end, if there is one."""
    spans = code_spans(f"{body}\n")
    opening = _MARK.match(body, spans[-1][0]) if spans and spans[-1][1] > len(body) else None
    return opening["fence"] if opening else ""


def first_paragraph(body: str) -> str:
    """Return, on one line, the first words that are not a heading, code, a comment or a picture."""
    for text, _ in _split_at(body, _marks(body)):
        for block in _BLANK_LINE.split(_COMMENT.sub("", text)):
            if any(map(str.isalnum, _PICTURE_OR_TAG.sub("", block))):
                return " ".join(word for line in block.split("\n") for word in _words(line))
    return ""


def _words(line: str) -> list[str]:
    return line.lstrip("> \t").split() if any(map(str.isalnum, line)) else []


def _split_at(body: str, marks: Iterator[_Mark]) -> Iterator[tuple[str, str]]:
    position = 0
    for mark in marks:
        yield body[position : mark.start], body[mark.start : mark.end]
        position = mark.end
    yield body[position:], ""


def _marks(body: str) -> Iterator[_Mark]:
    position = last_end = 0
    while found := _MARK.search(body, position):
        position = found.end()
        if mark := _read_mark(body, found, last_end):
            yield mark
            position = last_end = mark.end


def _read_mark(body: str, found: re.Match[str], last_end: int) -> _Mark | None:
    if found["fence"]:
        return _Mark(found.start(), _end_of_code(body, found), is_code=True)
    if found["hashes"]:
        return _Mark(*found.span(), len(found["hashes"]), _title(found["title"] or ""))
    if found["comment"]:
        close = body.find("-->", found.start())
        return _Mark(found.start(), len(body) if close < 0 else close + len("-->"))
    return _underlined(body, found, last_end)


def _title(text: str) -> str:
    bare = text.rstrip().rstrip("#")
    return (bare if bare[-1:].isspace() else text).strip()  # "C#" keeps its mark


def _end_of_code(body: str, opening: re.Match[str]) -> int:
    lead = len(opening["lead"])
    deepest = 3 if lead < 2 else lead + 3  # an indented fence is usually in a list
    for closing in _CLOSING_FENCE.finditer(body, opening.end()):
        if closing["fence"].startswith(opening["fence"]) and len(closing["indent"]) <= deepest:
            return closing.end()
    return len(body)


def _underlined(body: str, underline: re.Match[str], last_end: int) -> _Mark | None:
    """Read an underlined heading of one line. Under a longer paragraph, dashes are a rule."""
    end = underline.start() - 1
    if end <= last_end:
        return None
    start = body.rfind("\n", 0, end) + 1
    if start < last_end or _NOT_PROSE.match(body[start:end]):
        return None
    above = body[max(body.rfind("\n", 0, max(start - 1, 0)) + 1, last_end) : start]
    if above.strip():
        return None
    level = 1 if underline["underline"][0] == "=" else 2
    return _Mark(start, underline.end(), level, body[start:end].strip())


_SENTENCE_END = lazy_pattern(
    r"""(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)\s+
      | (?<=[.!?]["'”’)])\s+(?=[A-Z])
      | (?<=[。！？])
      | \n""",
    re.VERBOSE,
)


def split_sentences(text: str) -> list[str]:
    """A line break ends a sentence too, so unwrap hard-wrapped prose first."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]
