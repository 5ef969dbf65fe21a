"""One library's vectors and keywords, and the indexer that keeps them up to date."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter, is_

import numpy as np
from numpy.typing import NDArray

from sea.errors import ModelError
from sea.index.entries import Entries
from sea.index.entry import Summary, stamp_of
from sea.index.postings import GONE, Postings, Rows
from sea.index.progress import Progress, no_progress
from sea.index.quantization import ByteVectors
from sea.index.situations import NO_PERSPECTIVES, Perspectives
from sea.index.vectors import VectorStore
from sea.models.bundle import ModelBundle, default_bundle
from sea.models.classifier import Floats
from sea.models.embedder import Matrix, Vector
from sea.models.kinds import ANY, GENERAL
from sea.skills.skill import Skill
from sea.store.cache import VectorTable
from sea.store.home import Home
from sea.store.overrides import NO_OVERRIDES, Overrides

log = logging.getLogger(__name__)

_LEAST_GENERAL = 0.03  # most skills are under it, and then cost a decision nothing
_MANY_SKILLS = 16_384  # the matrix then no longer fits in a processor's cache
_FEW_SKILLS = 8  # one shortlist; putting off their facets would save nothing


@dataclass(slots=True)
class _Summaries:
    """Every row's summary, in columns."""

    kinds: Floats
    has_vector: NDArray[np.bool_]
    vectors: Matrix | None = None
    perspectives: dict[int, tuple[Vector, float]] = field(default_factory=dict)  # of new rows

    def take(self, rows: Rows) -> _Summaries:
        """A row that is GONE gets any values, and no vector."""
        has_vector = self.has_vector.take(rows) & (rows != GONE)
        vectors = self.vectors
        vectors = vectors.take(rows, axis=0) if vectors is not None and has_vector.any() else None
        return _Summaries(self.kinds.take(rows, axis=0), has_vector, vectors)

    def put(self, row: int, summary: Summary) -> None:
        self.kinds[row] = summary.kinds
        if len(summary.vector):
            if self.vectors is None:
                self.vectors = np.empty((len(self.kinds), len(summary.vector)), np.float32)
            self.vectors[row], self.has_vector[row] = summary.vector, True
        if summary.sureness:
            self.perspectives[row] = summary.said, summary.sureness


class LibraryIndex:
    """Rows are in the order of `competitors`, which begins with `skills`.

    Nothing that it answers ever changes. Until it is finished, it embeds some things on demand.
    """

    def __init__(
        self,
        entries: Entries,
        rows: dict[str, int],
        offered: int,
        bundle: ModelBundle,
        postings: Postings,
        summaries: _Summaries,
        perspectives: Perspectives,
        unfinished: Sequence[int],
        rough: ByteVectors | None,
    ) -> None:
        self.entries, self.bundle, self.postings = entries, bundle, postings
        self.model = entries.model  # the name of the embedder, or empty
        # A skill that its host has disabled still competes, so that no neighbour gets its messages.
        self.competitors = entries.skills
        self.skills = entries.skills[:offered]
        self.overrides = entries.overrides[:offered]  # as it was when the entries were made
        self.rows = rows
        if offered < len(entries):
            self.rows = {key: row for key, row in rows.items() if row < offered}
        self.kinds = summaries.kinds  # for each row, as `read_skill_kinds` gives them
        self.general_rows = np.flatnonzero(self.kinds[:, GENERAL] > _LEAST_GENERAL)
        self.general_kinds = np.asfortranarray(self.kinds[self.general_rows])  # read by kind
        # Each whole file's vector; None in a keyword index.
        self.matrix = summaries.vectors if entries.has_facets else None
        self.rough = rough  # the matrix in 8 bits, if it is large
        self.perspectives = perspectives if entries.has_facets else NO_PERSPECTIVES
        # The next index starts from these, which a keyword index has in part.
        self._all_rows, self._summaries, self._perspectives = rows, summaries, perspectives
        self._unfinished = unfinished

    @property
    def is_finished(self) -> bool:
        """Say whether `finish` has nothing to do. It has none in a keyword index."""
        return self.matrix is None or not self._unfinished

    def finish(self, progress: Progress = no_progress, *, parallel: bool = True) -> None:
        """Embed all that is still left for demand. With *parallel*, on every core."""
        if not self.is_finished:
            try:
                rows = self.entries.without_facets(self._unfinished)
                self.entries.add_facets(rows, progress, parallel=parallel)
                self._unfinished = ()
            except ModelError as error:
                log.warning("%s Until then SEA routes some messages on keywords.", error)


class Indexer:
    def __init__(
        self,
        home: Home | None,
        vectors: VectorStore | None,
        bundle: ModelBundle | None = None,
        cache: VectorTable | None = None,
    ) -> None:
        self._bundle = bundle or default_bundle()
        self._vectors = vectors
        self._cache = cache or (VectorTable(home.cache / "index.sqlite") if home else None)
        for released in home.cache.glob("entries.*") if home else ():  # an earlier release's cache
            with suppress(OSError):
                released.unlink()

    def build(
        self,
        skills: Sequence[Skill],
        overrides: Mapping[str, Overrides],
        *,
        disabled: Sequence[Skill] = (),
        previous: LibraryIndex | None = None,
        embed: bool = True,
        finish: bool = True,
        progress: Progress = no_progress,
    ) -> LibraryIndex:
        """Index what changed since *previous*, which is itself returned if nothing did.

        If a vector is missing and *embed* is false or the model fails, it is a keyword index.
        Without *finish*, only what a shortlist needs is embedded, and the answers are the same.
        """
        model = self._vectors.embedder.name if self._vectors else ""
        if previous and (previous.model != model or previous.bundle is not self._bundle):
            previous = None
        competitors = (*skills, *disabled)
        keys = list(map(attrgetter("key"), competitors))
        each_overrides = tuple(map(overrides.get, keys, repeat(NO_OVERRIDES)))
        rows, kept, stamps = _match(
            keys, competitors, each_overrides, f"{model} {self._bundle.version}", previous
        )
        if (
            previous
            and (previous.matrix is not None or not model or not keys)
            and np.array_equal(kept, np.arange(len(previous.competitors)))
            and len(previous.skills) == len(skills)
            and previous.competitors == competitors
        ):
            index = previous
        else:
            entries = Entries(
                competitors, each_overrides, stamps, self._cache, self._vectors, self._bundle
            )
            index = self._update(
                entries, rows, len(skills), previous, kept, embed, finish, progress
            )
        if embed and finish:
            index.finish(progress)
        return index

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    def _update(
        self,
        entries: Entries,
        rows: dict[str, int],
        offered: int,
        previous: LibraryIndex | None,
        kept: Rows,
        embed: bool,
        finish: bool,
        progress: Progress,
    ) -> LibraryIndex:
        size = len(entries)
        if previous and previous.competitors:
            entries.take_over(previous.entries)
            summaries = previous._summaries.take(kept)
        else:
            summaries = _Summaries(np.zeros((size, ANY + 1), np.float32), np.zeros(size, bool))
        new = np.flatnonzero(~summaries.has_vector if entries.model else kept == GONE).tolist()
        facets = embed and (finish or len(new) <= _FEW_SKILLS)
        for row, summary in entries.summarise(new, embed=embed, facets=facets, progress=progress):
            summaries.put(row, summary)
        entries.has_facets = bool(size and summaries.has_vector.all())
        kept[list(entries.changed)] = GONE
        postings = Postings(size, entries.bags, previous.postings if previous else None, kept)
        before = previous._perspectives if previous else NO_PERSPECTIVES
        unfinished = entries.without_facets([row for row in new if summaries.has_vector[row]])
        if previous and previous._unfinished:
            unfinished += np.flatnonzero(np.isin(kept, previous._unfinished)).tolist()
        perspectives = before.updated(kept, summaries.perspectives)
        rough = None
        if summaries.vectors is not None and entries.has_facets and size >= _MANY_SKILLS:
            rough = ByteVectors(summaries.vectors, previous.rough if previous else None, kept)
        return LibraryIndex(
            entries,
            rows,
            offered,
            self._bundle,
            postings,
            summaries,
            perspectives,
            unfinished,
            rough,
        )


def _match(
    keys: Sequence[str],
    skills: Sequence[Skill],
    overrides: Sequence[Overrides],
    models: str,
    previous: LibraryIndex | None,
) -> tuple[dict[str, int], Rows, list[bytes]]:
    """Return the rows by key, each one's number in *previous* if it is unchanged, and its stamp.

    Every pass over the library runs in C, and only a skill that is a new object is hashed.
    """
    size = len(keys)
    if previous is None or not previous.competitors:
        stamps = list(map(stamp_of, skills, overrides, repeat(models)))
        return dict(zip(keys, range(size), strict=True)), np.full(size, GONE), stamps
    rows, old = previous._all_rows, previous.entries
    old_skills, old_overrides, stamps = old.skills, old.overrides, old.stamps.copy()
    kept = np.arange(size)
    if keys != list(rows) or size != len(old):
        places = list(map(rows.get, keys, repeat(GONE)))
        rows, kept = dict(zip(keys, range(size), strict=True)), np.array(places, np.intp)
        old_skills = list(map(old_skills.__getitem__, places))
        old_overrides = list(map(old_overrides.__getitem__, places))
        stamps = list(map(stamps.__getitem__, places))
    kept[np.isin(kept, list(old.changed))] = GONE
    same = np.fromiter(map(is_, skills, old_skills), bool, size) & (kept != GONE)
    same &= np.fromiter(map(is_, overrides, old_overrides), bool, size)
    for row in np.flatnonzero(~same).tolist():
        stamp = stamp_of(skills[row], overrides[row], models)
        if stamp != stamps[row]:
            stamps[row], kept[row] = stamp, GONE
    return rows, kept, stamps
