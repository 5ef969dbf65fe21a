"""Cutting skills and notes into passages, and storing those and their words in SQLite FTS5.

A file is indexed once, however many libraries see it. FTS5's own ranking would count every
project's documents. So the store says only where words occur, and a `Corpus` works out the
statistics over the documents that one request can see.
"""

from __future__ import annotations

import hashlib
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from sea.errors import StorageError
from sea.index.terms import TERMS_VERSION, token_of, words_of
from sea.memory.note import Note
from sea.skills.profile import PROFILE_VERSION
from sea.skills.skill import Skill
from sea.store.cache import Database
from sea.store.home import Home
from sea.text.encoding import decode, encodable
from sea.text.frontmatter import split_front_matter
from sea.text.markdown import Section, split_code, split_sections

MAX_CHARS = 1400  # only a code fence is ever longer, since half of one is of no use
_TINY_CHARS = 120
# From the best place to cut to the worst: paragraphs, lines, sentences, words.
_CUTS = tuple(
    map(re.compile, (r"(?<=\n\n)(?!\n)", r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？])", r"(?<= )"))
)

Kind = Literal["skill", "note"]
Source = Skill | Note

Ids: TypeAlias = NDArray[np.int64]
ROW_BITS = 16  # a row's id is its document's id, then its place in the document
_FORMAT = f"1.{TERMS_VERSION}.{PROFILE_VERSION}"  # raise it when a file would get other rows
_MIGRATIONS = (
    (
        """CREATE TABLE documents (
            id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE,
            format TEXT NOT NULL, sha256 TEXT NOT NULL, lengths BLOB NOT NULL)""",
        """CREATE TABLE vocabularies (
            id INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE, words TEXT NOT NULL)""",
        "CREATE TABLE pieces (id INTEGER PRIMARY KEY, heading TEXT NOT NULL, text TEXT NOT NULL)",
        "CREATE VIRTUAL TABLE tokens USING fts5(line, tokenize = ascii, columnsize = 0)",
        "CREATE VIRTUAL TABLE occurrences USING fts5vocab(tokens, instance)",
        "CREATE TABLE epoch AS SELECT random() AS number, random() AS lineage",
    ),
)
_MAX_LOOKED_UP = 900
_LISTED = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class Piece:
    """The text of one row: a passage, or a document's card."""

    heading: tuple[str, ...]
    text: str


def split_passages(body: str) -> list[Piece]:
    """Every word of *body* is in exactly one passage, in order."""
    return [
        Piece(section.path, text)
        for section in _merge_tiny(split_sections(body))
        for part in _packed(_blocks(section.text))
        if (text := part.lstrip("\n").rstrip())
    ]


def _merge_tiny(sections: list[Section]) -> list[Section]:
    """Join each tiny section to the one that it leads into, or else to the one before."""
    kept: list[Section] = []
    for section, following in zip(sections, [*sections[1:], None], strict=False):
        last = kept[-1] if kept else None
        leads_on = following is not None and _is_under(following, section)
        if last and (
            _is_tiny(last) or (_is_tiny(section) and not leads_on and _fit_together(last, section))
        ):
            kept[-1] = _joined(last, section)
        else:
            kept.append(section)
    return kept


def _is_tiny(section: Section) -> bool:
    return len(section.text.strip()) < _TINY_CHARS


def _is_under(section: Section, above: Section) -> bool:
    return section.path[: len(above.path)] == above.path


def _fit_together(first: Section, second: Section) -> bool:
    return len(first.text) + len(second.text) <= MAX_CHARS


def _joined(first: Section, second: Section) -> Section:
    named_by = second if len(second.content) > len(first.content) else first
    return Section(named_by.path, named_by.level, first.text + second.text)


def _blocks(text: str) -> Iterator[str]:
    if len(text) <= MAX_CHARS:
        yield text
        return
    for prose, code in split_code(text):
        yield from _cut(prose, _CUTS)
        yield code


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


@dataclass(frozen=True, slots=True)
class ParsedDocument:
    """A document's rows. The first is its card: a skill's description, or a note's title."""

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
    """Cut a skill or a note into rows. A skill's file is reread, and may be newer than its scan."""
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
    """Put the name and the headings first, since a passage seldom repeats its subject."""
    name = name_of(source).replace("-", " ").replace("_", " ")
    return " > ".join((name, *piece.heading[1:-1])) + "\n" + piece.text


@dataclass(frozen=True, slots=True)
class StoredDocument:
    id: int
    sha256: str
    lengths: NDArray[np.uint32]  # of each row, in words


@cache
def has_fts5() -> bool:
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
        except sqlite3.OperationalError:
            return False
    return True


class PassageStore:
    def __init__(self, path: Path | None) -> None:
        if not has_fts5():
            raise StorageError(
                f"This Python's SQLite ({sqlite3.sqlite_version}) was built without FTS5, which "
                "recall and search need. Install SEA on a Python from python.org, uv or conda. "
                "Routing and notes work without it."
            )
        self._database = Database(path, _MIGRATIONS)

    def close(self) -> None:
        self._database.close()

    def epoch(self) -> int:
        """Changes when any row is removed, by whichever process."""
        return int(self._database.read("SELECT number FROM epoch")[0][0])

    def generation(self) -> int:
        """Changes when the database is rebuilt. Until then no id is reused."""
        return int(self._database.read("SELECT lineage FROM epoch")[0][0])

    def documents(self, wanted: Collection[Path | str]) -> dict[str, StoredDocument]:
        """Return the *wanted* documents by path. If they are many, return all, which is faster."""
        sql, paths = "SELECT path, id, sha256, lengths FROM documents WHERE format = ?", []
        if len(wanted) <= _MAX_LOOKED_UP:
            sql += f" AND path IN ({','.join('?' * len(wanted))})"
            paths = list(map(os.fsencode, wanted))
        rows = self._database.read(sql, (_FORMAT, *paths))
        return {
            os.fsdecode(path): StoredDocument(number, sha256, np.frombuffer(lengths, np.uint32))
            for path, number, sha256, lengths in rows
        }

    def add(self, documents: Sequence[tuple[Path, ParsedDocument]]) -> None:
        """Store the documents, each in place of what was stored for its file."""
        prepared = [(os.fsencode(path), each, _words_by_row(each)) for path, each in documents]
        with self._database.transaction() as connection:
            for path, parsed, rows in prepared:
                held = connection.execute(
                    "SELECT id, format, sha256 FROM documents WHERE path = ?", (path,)
                ).fetchone()
                if held and held[1:] == (_FORMAT, parsed.sha256):
                    continue  # another process has stored it
                if held:
                    _remove(connection, held[0])
                _insert(connection, path, parsed, rows)

    def forget_deleted(self) -> None:
        """Remove the documents whose files are gone. A database's note has no file, and stays."""
        rows = self._database.read("SELECT path FROM documents")
        paths = (Path(os.fsdecode(path)) for (path,) in rows)
        self.forget([path for path in paths if path.is_absolute() and not path.exists()])

    def forget(self, paths: Sequence[Path]) -> None:
        for path in map(os.fsencode, paths):
            with self._database.transaction() as connection:
                sql = "SELECT id FROM documents WHERE path = ?"
                for (number,) in connection.execute(sql, (path,)).fetchall():
                    _remove(connection, number)

    def occurrences(self, token: str) -> Ids:
        """Return the row of each occurrence, in order."""
        return self._ids("SELECT group_concat(doc) FROM occurrences WHERE term = ?", token)

    def rows_with_phrase(self, tokens: Sequence[str]) -> Ids:
        query = "SELECT group_concat(rowid) FROM tokens WHERE tokens MATCH ?"
        return self._ids(query, f'"{" ".join(tokens)}"')

    def pieces(self, ids: Sequence[int]) -> list[Piece]:
        """A row that another process has just replaced comes back empty."""
        rows = self._listed(f"SELECT id, heading, text FROM pieces WHERE id IN {_LISTED}", ids)
        found = {
            row: Piece(tuple(msgspec.json.decode(heading)), text) for row, heading, text in rows
        }
        return [found.get(row, Piece((), "")) for row in ids]

    def vocabularies(self, documents: Sequence[int]) -> Iterator[list[str]]:
        rows = self._listed(f"SELECT words FROM vocabularies WHERE id IN {_LISTED}", documents)
        return (words.split() for (words,) in rows)

    def _listed(self, query: str, ids: Sequence[int]) -> list[Any]:
        return self._database.read(query, (msgspec.json.encode(ids).decode(),))

    def _ids(self, query: str, parameter: str) -> Ids:
        # Fetching one string is many times faster than fetching a tuple for each row.
        listed = self._database.read(query, (parameter,))[0][0] or ""
        return np.fromstring(listed, dtype=np.int64, sep=",")


def _words_by_row(parsed: ParsedDocument) -> list[list[str]]:
    card, *passages = parsed.pieces[: 1 << ROW_BITS]
    texts = ["\n".join((*each.heading, each.text)) for each in passages]
    return [words_of(text) for text in (f"{parsed.labels}\n{card.text}", *texts)]


def _insert(
    connection: sqlite3.Connection, path: bytes, parsed: ParsedDocument, rows: list[list[str]]
) -> None:
    lengths = np.array(list(map(len, rows)), dtype=np.uint32).tobytes()
    number = connection.execute(
        "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", (path, _FORMAT, parsed.sha256, lengths)
    ).lastrowid
    assert number
    vocabulary = " ".join({word for words in rows for word in words})
    connection.execute("INSERT INTO vocabularies VALUES (?, ?)", (number, vocabulary))
    for row, (piece, words) in enumerate(
        zip(parsed.pieces, rows, strict=False), start=number << ROW_BITS
    ):
        heading = msgspec.json.encode(list(map(encodable, piece.heading))).decode()
        connection.execute(
            "INSERT INTO pieces VALUES (?, ?, ?)", (row, heading, encodable(piece.text))
        )
        connection.execute(
            "INSERT INTO tokens (rowid, line) VALUES (?, ?)",
            (row, " ".join(map(token_of, words))),
        )


def _remove(connection: sqlite3.Connection, document: int) -> None:
    rows = (document << ROW_BITS, (document + 1 << ROW_BITS) - 1)
    connection.execute("DELETE FROM tokens WHERE rowid BETWEEN ? AND ?", rows)
    connection.execute("DELETE FROM pieces WHERE id BETWEEN ? AND ?", rows)
    connection.execute("DELETE FROM documents WHERE id = ?", (document,))
    connection.execute("UPDATE epoch SET number = random()")


class PassageStores:
    """The two stores that all libraries share, so that more projects open no more files."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._open: dict[str, PassageStore] = {}

    def get(self, *, only_notes: bool) -> PassageStore:
        """Notes have a small store of their own too, so that the hook never waits on skills."""
        file = "note-passages.sqlite" if only_notes else "passages.sqlite"
        if file not in self._open:
            with suppress(StorageError):  # the cache then lives in memory
                self._home.ensure()
            self._open.setdefault(file, PassageStore(self._home.cache / file))
        return self._open[file]

    def close(self) -> None:
        for store in self._open.values():
            store.close()
