"""Cutting a skill or a note into a card and passages, the rows that recall and search index."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from sea.memory.note import Note
from sea.skills.skill import Skill
from sea.text.encoding import decode
from sea.text.frontmatter import split_front_matter
from sea.text.markdown import Section, code_spans, split_sections

MAX_CHARS = 1400  # only a code fence is ever longer, since half of one is of no use
_TINY_CHARS = 120
# From the best place to cut to the worst: paragraphs, lines, sentences, words.
_CUTS = tuple(
    map(re.compile, (r"(?<=\n\n)(?!\n)", r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？])", r"(?<= )"))
)


@dataclass(frozen=True, slots=True)
class Piece:
    heading: tuple[str, ...]
    text: str


def split_passages(body: str) -> list[Piece]:
    """Every word of *body* is in exactly one passage, in order."""
    return [
        Piece(section.path, text)
        for section in _folded(split_sections(body))
        for part in _packed(_blocks(section.text))
        if (text := part.lstrip("\n").rstrip())
    ]


def _folded(sections: list[Section]) -> list[Section]:
    """Join each tiny section to the one that it leads into, or else to the one before."""
    kept: list[Section] = []
    for section, following in zip(sections, [*sections[1:], None], strict=False):
        last = kept[-1] if kept else None
        leads_on = following is not None and _is_under(following, section)
        if last and (
            _is_tiny(last) or (_is_tiny(section) and not leads_on and _fit(last, section))
        ):
            kept[-1] = _joined(last, section)
        else:
            kept.append(section)
    return kept


def _is_tiny(section: Section) -> bool:
    return len(section.text.strip()) < _TINY_CHARS


def _is_under(section: Section, above: Section) -> bool:
    return section.path[: len(above.path)] == above.path


def _fit(first: Section, second: Section) -> bool:
    return len(first.text) + len(second.text) <= MAX_CHARS


def _joined(first: Section, second: Section) -> Section:
    named_by = second if len(second.content) > len(first.content) else first
    return Section(named_by.path, named_by.level, first.text + second.text)


def _blocks(text: str) -> Iterator[str]:
    if len(text) <= MAX_CHARS:
        yield text
        return
    position = 0
    for start, end in code_spans(text):
        yield from _cut(text[position:start], _CUTS)
        yield text[start:end]
        position = end
    yield from _cut(text[position:], _CUTS)


def _cut(prose: str, cuts: tuple[re.Pattern[str], ...]) -> Iterator[str]:
    if not cuts:
        yield from (prose[n : n + MAX_CHARS] for n in range(0, len(prose), MAX_CHARS))
        return
    for part in cuts[0].split(prose):
        yield from [part] if len(part) <= MAX_CHARS else _cut(part, cuts[1:])


def _packed(blocks: Iterable[str]) -> list[str]:
    """Fill passages in order. A tiny part, such as a heading, joins its neighbour."""
    parts = [""]
    for block in _blanks_joined(blocks):
        if len(parts[-1]) + len(block) <= MAX_CHARS or len(parts[-1].strip()) < _TINY_CHARS:
            parts[-1] += block
        else:
            parts.append(block)
    if len(parts) > 1 and len(parts[-1].strip()) < _TINY_CHARS:
        parts[-2:] = [parts[-2] + parts[-1]]
    return parts


def _blanks_joined(blocks: Iterable[str]) -> Iterator[str]:
    """Join runs of blank blocks, which would otherwise make packing take quadratic time."""
    for is_blank, run in groupby(blocks, str.isspace):
        together = list(run)
        yield from ["".join(together)] if is_blank else together


Kind = Literal["skill", "note"]
Source = Skill | Note


@dataclass(frozen=True, slots=True)
class ParsedDocument:
    """A document's rows. The first is its card: what it says that it is about."""

    sha256: str
    pieces: tuple[Piece, ...]
    labels: str  # name, tags and triggers, which are searched but not shown


def kind_of(source: Source) -> Kind:
    return "note" if isinstance(source, Note) else "skill"


def name_of(source: Source) -> str:
    return source.slug if isinstance(source, Note) else source.id


def tags_of(source: Source) -> Sequence[str]:
    return (*source.tags, *source.keywords) if isinstance(source, Note) else source.profile.tags


def file_of(source: Source) -> Path:
    return source.path if isinstance(source, Note) else source.real_path


def read_source(source: Source) -> ParsedDocument:
    """A skill is read as it is now, which may be later than its scan."""
    if isinstance(source, Note):
        card = "\n".join(filter(None, (source.title, source.context)))
        labels = [source.slug, *tags_of(source), *source.related]
        sha256, body = source.sha256, source.body
    else:
        data = source.read_bytes()
        card = source.description
        labels = [source.id, *source.profile.tags, *source.profile.triggers]
        sha256, body = hashlib.sha256(data).hexdigest(), split_front_matter(decode(data).text).body
    passages = split_passages(body) or [Piece((), card[:MAX_CHARS])]
    return ParsedDocument(sha256, (Piece((), card), *passages), "\n".join(labels))


def text_to_embed(source: Source, piece: Piece) -> str:
    """A passage seldom repeats its subject, so the name and the headings above it go first."""
    name = name_of(source).replace("-", " ").replace("_", " ")
    return " > ".join((name, *piece.heading[1:-1])) + "\n" + piece.text
