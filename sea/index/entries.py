"""The entries of one library: read from the cache, and made when the cache lacks them.

Each skill has three rows there. The shortlist needs every skill's keywords and summary. Its facets
cost as much again to embed, and only a skill on a shortlist needs them, so they can come later.
"""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from sea.errors import ModelError, NotIndexedError, StorageError
from sea.index.entry import (
    Entry,
    Facets,
    Keywords,
    Summary,
    embedded_part,
    is_intact,
    lines_of,
    name_and_purpose,
    read_keywords,
)
from sea.index.postings import Bag
from sea.index.progress import Progress, no_progress
from sea.index.situations import is_near_a_situation, perspective_of
from sea.index.vectors import VectorStore
from sea.models.bundle import ModelBundle
from sea.models.deadline import seconds_left
from sea.models.embedder import Matrix, Vector
from sea.models.kinds import read_skill_kinds, skill_card
from sea.skills.skill import Skill
from sea.store.cache import VectorTable
from sea.store.overrides import Overrides
from sea.text.encoding import decode

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_IN_MEMORY = 2000  # entries, of about 9 kB each
# A key in the cache is a stamp and one of these.
KEYWORDS, FACETS, SUMMARY, KEYWORD_SUMMARY = b"k", b"f", b"s", b"w"
_CHANGED = b"?"  # ends the stamp of a skill whose file was no longer the one that was scanned
_ROWS_A_READ = 500
_ROWS_A_CALL = 16  # to a model server, and between two saves
_ROWS_A_THREAD = 4
_MOST_THREADS = 16
_NO_VECTOR = np.empty(0, np.float32)


class Entries(Sequence[Entry]):
    """Safe to share between threads once `summarise` is done."""

    def __init__(
        self,
        skills: Sequence[Skill],
        overrides: Sequence[Overrides],
        stamps: list[bytes],
        cache: VectorTable | None,
        vectors: VectorStore | None,
        bundle: ModelBundle,
    ) -> None:
        self.skills, self.overrides, self.stamps = skills, overrides, stamps
        self.model = vectors.embedder.name if vectors else ""
        self.has_facets = False  # set once every skill has its vector
        self.changed: set[int] = set()  # rows that the next build makes again
        self._cache, self._vectors, self._bundle = cache, vectors, bundle
        # A model in this process takes one text a call, on any number of threads. A server takes
        # many, and may be down when a message comes, so its work is never put off.
        self.is_local = bool(vectors and not hasattr(vectors.embedder, "embed_many"))
        self._can_embed = vectors is not None
        self._unsaved: dict[bytes, bytes] = {}  # of skills with no file, or on a full disk
        self._recent: dict[bytes, Any] = {}  # unpacked, by key

    def take_over(self, previous: Entries) -> None:
        self._recent = previous._recent
        if unsaved := previous._unsaved.copy():
            stamps = set(self.stamps)
            self._unsaved = {key: data for key, data in unsaved.items() if key[:-1] in stamps}

    # Reading

    def __len__(self) -> int:
        return len(self.skills)

    def __getitem__(self, rows: int | slice) -> Any:
        if isinstance(rows, slice):
            return self.take(range(len(self))[rows])
        return self.take([rows])[0]

    def take(self, rows: Sequence[int], *, facets: bool = True) -> list[Entry]:
        """Raise NotIndexedError if facets are missing, and the model fails or time runs out."""
        keywords = self._parts(rows, KEYWORDS, Keywords.from_bytes, self._make_keywords)
        if not (facets and self.has_facets):
            return list(map(Entry, keywords))
        lines = self._parts(rows, FACETS, Facets.from_bytes, self._make_facets_now)
        return list(map(Entry, keywords, lines))

    def keywords(self, row: int) -> Keywords:
        return self.take([row], facets=False)[0].keywords

    def bags(self, rows: Sequence[int]) -> Iterator[Bag]:
        for some in _batches(rows, _ROWS_A_READ):
            yield from (entry.keywords.words for entry in self.take(some, facets=False))

    def without_facets(self, rows: Sequence[int]) -> list[int]:
        return self._absent(rows, FACETS)

    # Making

    def summarise(
        self,
        rows: Sequence[int],
        *,
        embed: bool,
        facets: bool,
        progress: Progress,
    ) -> Iterator[tuple[int, Summary]]:
        """Yield the rows' summaries in any order. Without *embed*, stored vectors must do.

        After the first skill that can get no vector, no other is given one.
        """
        to_do: list[int] = []
        yield from self._stored_summaries(rows, SUMMARY if self._can_embed else b"", to_do)
        if to_do and self._can_embed and not embed:
            yield from self._summarise(to_do[:1], embed=False, facets=facets)
            del to_do[0]
        if not self._can_embed:
            rows, to_do = to_do, []
            yield from self._stored_summaries(rows, KEYWORD_SUMMARY, to_do)
        work = partial(self._summarise, embed=embed, facets=facets or not self.is_local)
        parallel = embed and self._can_embed
        for made in self._in_steps(work, to_do, "Indexing skills", progress, parallel=parallel):
            yield from made

    def add_facets(self, rows: Sequence[int], progress: Progress, *, parallel: bool) -> None:
        def work(some: Sequence[int]) -> None:
            self._make_facets(self.without_facets(some))  # a message may have needed them since

        deque(self._in_steps(work, rows, "Finishing the index", progress, parallel=parallel), 0)

    def _stored_summaries(
        self, rows: Sequence[int], part: bytes, absent: list[int]
    ) -> Iterator[tuple[int, Summary]]:
        for some in _batches(rows, _ROWS_A_READ):
            stored = self._load([self.stamps[row] + part for row in some]) if part else {}
            for row in some:
                if data := stored.get(self.stamps[row] + part):
                    yield row, Summary.from_bytes(data)
                else:
                    absent.append(row)

    def _summarise(
        self, rows: Sequence[int], *, embed: bool, facets: bool
    ) -> list[tuple[int, Summary]]:
        files = {}
        for row in rows:
            files[row], unchanged = _read(self.skills[row])
            if not unchanged and row not in self.changed:
                self.changed.add(row)
                self.stamps[row] += _CHANGED
        made = {
            (row, KEYWORDS): read_keywords(self.skills[row], self.overrides[row], files[row])
            for row in self._absent(rows, KEYWORDS)
        }
        summaries, part = None, SUMMARY
        if self._can_embed:
            try:
                summaries = self._embedded_summaries(files, embed=embed, facets=facets)
            except NotIndexedError:
                self._can_embed = False
            except ModelError as error:
                if self._stop_embedding():
                    log.warning("%s Until then SEA routes on keywords.", error)
        if summaries is None:
            part = KEYWORD_SUMMARY
            summaries = {row: self._summary(row, _NO_VECTOR, None, None) for row in rows}
        self._save(made | {(row, part): each for row, each in summaries.items()})
        return list(summaries.items())

    def _stop_embedding(self) -> bool:
        """Return whether this call stopped it, so that one thread warns."""
        was_on, self._can_embed = self._can_embed, False
        return was_on

    def _embedded_summaries(
        self, files: dict[int, str], *, embed: bool, facets: bool
    ) -> dict[int, Summary]:
        assert self._vectors
        rows, native = list(files), self._vectors.embedder.scale.native
        texts = [embedded_part(file) for file in files.values()]
        if native:  # the bundle's weights know no other model's vectors
            texts += [skill_card(*self._about(row)) for row in rows]
        vectors = self._embed(texts, embed=embed)
        whole = dict(zip(rows, vectors, strict=False))
        cards = dict(zip(rows, vectors[len(rows) :], strict=False))
        near = [row for row in cards if is_near_a_situation(self._bundle.situations, whole[row])]
        # A router compares every message with every topic.
        with_topics = [
            r for r in rows if self.overrides[r].hot_topics + self.overrides[r].cold_topics
        ]
        needed = rows if facets else sorted({*near, *with_topics})
        lines = self._make_facets(needed, embed=embed)
        return {
            row: self._summary(row, whole[row], cards.get(row), lines[row] if row in near else None)
            for row in rows
        }

    def _summary(
        self, row: int, file: Vector, card: Vector | None, facets: Facets | None
    ) -> Summary:
        kinds = read_skill_kinds(self._bundle.skills, *self._about(row), card)
        perspective = perspective_of(self._bundle.situations, file, facets) if facets else None
        return Summary(kinds.astype(np.float16), file, *(perspective or (_NO_VECTOR, 0.0)))

    def _about(self, row: int) -> tuple[str, str]:
        return name_and_purpose(self.skills[row], self.overrides[row])

    def _make_keywords(self, rows: Sequence[int]) -> dict[int, Keywords]:
        """For a row that the cache has lost."""
        made = {}
        for row in rows:
            file, unchanged = _read(self.skills[row])
            made[row] = read_keywords(self.skills[row], self.overrides[row], file)
            if unchanged:
                self._save({(row, KEYWORDS): made[row]})
            else:
                self.changed.add(row)
        return made

    def _make_facets(self, rows: Sequence[int], *, embed: bool = True) -> dict[int, Facets]:
        lines = [lines_of(self.skills[row], self.overrides[row]) for row in rows]
        vectors = self._embed([text for each in lines for text in each.texts], embed=embed)
        parts = np.split(vectors, np.cumsum([len(each.texts) for each in lines], dtype=int)[:-1])
        made = dict(zip(rows, map(Facets.of, parts, lines), strict=True))
        self._save({(row, FACETS): each for row, each in made.items()})
        return made

    def _make_facets_now(self, rows: Sequence[int]) -> dict[int, Facets]:
        def check_time(label: str, done: int, total: int) -> None:
            if done < total and seconds_left() == 0:
                raise NotIndexedError("The index is not finished yet. Run `sea index`.")

        made: dict[int, Facets] = {}
        try:
            for some in self._in_steps(self._make_facets, rows, "", check_time, parallel=True):
                made |= some
        except ModelError as error:
            raise NotIndexedError(str(error)) from error
        return made

    def _embed(self, texts: Sequence[str], *, embed: bool) -> Matrix:
        assert self._vectors
        if not embed and self._vectors.missing(texts):
            raise NotIndexedError("Some skills are not embedded yet. Run `sea index`.")
        vectors = self._vectors.get(texts)
        if self._vectors.embedder.name != self.model:
            raise ModelError("The embedding server has another model now. Run `sea index`.")
        return vectors

    def _in_steps(
        self,
        work: Callable[[Sequence[int]], T],
        rows: Sequence[int],
        label: str,
        progress: Progress = no_progress,
        *,
        parallel: bool,
    ) -> Iterator[T]:
        """*progress* runs on this thread. If it blocks or raises, no further step begins."""
        if not rows:
            return
        progress(label, 0, len(rows))
        threads = min(os.cpu_count() or 1, _MOST_THREADS, len(rows)) if parallel else 1
        done = 0
        if not self.is_local or threads == 1:
            for some in _batches(rows, _ROWS_A_THREAD if self.is_local else _ROWS_A_CALL):
                yield work(some)
                progress(label, done := done + len(some), len(rows))
            return
        steps = deque(_batches(rows, _ROWS_A_THREAD if len(rows) > 16 * threads else 1))
        running: deque[tuple[Future[T], int]] = deque()
        pool = ThreadPoolExecutor(threads, "sea-index")
        try:
            while steps or running:
                while steps and len(running) < 3 * threads:
                    running.append((pool.submit(work, steps[0]), len(steps.popleft())))
                future, count = running.popleft()
                yield future.result()
                progress(label, done := done + count, len(rows))
        finally:
            pool.shutdown(cancel_futures=True)

    # The cache

    def _parts(
        self,
        rows: Sequence[int],
        part: bytes,
        from_bytes: Callable[[bytes], T],
        make: Callable[[Sequence[int]], dict[int, T]],
    ) -> list[T]:
        keys = [self.stamps[row] + part for row in rows]
        found: dict[bytes, Any] = {key: self._recent.get(key) for key in keys}
        if absent := [key for key, each in found.items() if each is None]:
            found |= {key: from_bytes(data) for key, data in self._load(absent).items()}
            made = make([row for row, key in zip(rows, keys, strict=True) if found[key] is None])
            if len(self._recent) > 2 * MOST_IN_MEMORY:
                self._recent.clear()
            self._recent |= found  # what was made is read back, if it was fit to be saved
            found |= {self.stamps[row] + part: each for row, each in made.items()}
        return [found[key] for key in keys]

    def _load(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {key: self._unsaved[key] for key in keys if key in self._unsaved}
        with suppress(StorageError):  # what cannot be read is made again
            for some in _batches(keys, _ROWS_A_READ):
                stored = self._cache.get(some) if self._cache else {}
                found |= {key: data for key, data in stored.items() if is_intact(data)}
        return found

    def _absent(self, rows: Sequence[int], part: bytes) -> list[int]:
        absent = []
        for some in _batches(rows, _ROWS_A_READ):
            keys = [self.stamps[row] + part for row in some]
            present: set[bytes] = set()
            with suppress(StorageError):
                present = self._cache.present(keys) if self._cache else present
            pairs = zip(some, keys, strict=True)
            absent += [row for row, key in pairs if not (key in present or key in self._unsaved)]
        return absent

    def _save(self, made: dict[tuple[int, bytes], Any]) -> None:
        with_file: dict[bytes, bytes] = {}
        for (row, part), each in made.items():
            target = with_file if self.skills[row].data is None else self._unsaved
            target[self.stamps[row] + part] = each.to_bytes()
        if with_file and not (self._cache and self._cache.put(with_file)):
            self._unsaved |= with_file


def _batches(rows: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _read(skill: Skill) -> tuple[str, bool]:
    """Return the skill's text, or if it changed since the scan, what the scan remembers of it."""
    try:
        return decode(skill.read_bytes(exact=True)).text, True
    except StorageError:
        return f"{skill.id}\n{skill.description}", False
