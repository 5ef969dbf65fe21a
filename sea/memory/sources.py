"""Skills and notes as one kind of thing: a document with a card, and passages."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sea.memory.note import Note
from sea.memory.passages import MAX_CHARS, Piece, split_passages
from sea.skills.skill import Skill
from sea.text.encoding import decode
from sea.text.frontmatter import split_front_matter

Kind = Literal["skill", "note"]
Source = Skill | Note


@dataclass(frozen=True, slots=True)
class Reading:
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


def read_source(source: Source) -> Reading:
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
    return Reading(sha256, (Piece((), card), *passages), "\n".join(labels))


def text_to_embed(source: Source, piece: Piece) -> str:
    """A passage seldom repeats its subject, so the name and the headings above it go first."""
    name = name_of(source).replace("-", " ").replace("_", " ")
    return " > ".join((name, *piece.heading[1:-1])) + "\n" + piece.text
