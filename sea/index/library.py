"""One library's vectors and keywords, and the indexer that keeps them up to date."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from sea.errors import ModelError, StorageError
from sea.index.draft import Draft
from sea.index.entry import (
    Entry,
    lines_of,
    name_and_purpose,
    pack_facets,
    read_keywords,
    texts_to_embed,
)
from sea.index.entry_bytes import pack
from sea.index.entry_cache import EntryCache
from sea.index.keywords import Postings
from sea.index.progress import Progress, no_progress
from sea.index.situations import find_perspectives
from sea.index.spill import Opened, bag_of, entry_of
from sea.index.vectors import VectorStore
from sea.models.bundle import ModelBundle, default_bundle
from sea.models.embedder import Matrix
from sea.models.kinds import GENERAL, read_skill_kinds, skill_card
from sea.skills.skill import Skill
from sea.store.home import Home
from sea.store.overrides import Overrides
from sea.text.encoding import decode

log = logging.getLogger(__name__)

MOST_IN_MEMORY = 2000  # skills; a larger library spills its entries
_LEAST_GENERAL = 0.03  # most skills are under it, and then cost a decision nothing
_SKILLS_A_STEP = 16  # between two saves, and two reports of progress


class LibraryIndex:
    """Immutable. Rows are in the order of `competitors`, which begins with `skills`."""

    def __init__(
        self, draft: Draft, postings: Postings, offered: int, bundle: ModelBundle, *, native: bool
    ) -> None:
        self._draft = draft
        self.bundle = bundle
        # A skill that its host has disabled still competes, so that no neighbour gets its messages.
        self.competitors = draft.skills
        self.skills = draft.skills[:offered]
        self.overrides = draft.overrides[:offered]  # as it was when the entries were made
        self.rows = draft.rows
        if offered < len(draft.skills):
            self.rows = {key: row for key, row in draft.rows.items() if row < offered}
        self.kinds = draft.kinds  # for each row, as `read_skill_kinds` gives them
        self.general_rows = np.flatnonzero(self.kinds[:, GENERAL] > _LEAST_GENERAL)
        self.general_kinds = self.kinds[self.general_rows]
        self.postings = postings
        self.model = draft.model  # the name of the embedder, or empty
        self.held = tuple(filter(None, draft.held))  # each is the same object until it is remade
        self.entries: Sequence[Entry] = Opened(self.held, entry_of)
        # Each whole file's vector; None in a keyword index.
        self.matrix = draft.matrix if all(draft.has_vector) else None
        self.perspectives = find_perspectives(
            bundle.situations, self.entries, self.matrix if native else None
        )


class Indexer:
    def __init__(
        self, home: Home | None, vectors: VectorStore | None, bundle: ModelBundle | None = None
    ) -> None:
        self._bundle = bundle or default_bundle()
        self._vectors = vectors
        self._folder = home.cache if home else None
        self._cache = EntryCache(home.cache / "entries.sqlite" if home else None)

    def build(
        self,
        skills: Sequence[Skill],
        overrides: Mapping[str, Overrides],
        *,
        disabled: Sequence[Skill] = (),
        previous: LibraryIndex | None = None,
        embed: bool = True,
        progress: Progress = no_progress,
    ) -> LibraryIndex:
        """Index what changed since *previous*, which is itself returned if nothing did.

        If a vector is missing and *embed* is false or the model fails, it is a keyword index.
        """
        model = self._vectors.embedder.name if self._vectors else ""
        earlier = previous._draft if previous else None
        draft = Draft([*skills, *disabled], overrides, model, self._bundle.version, earlier)
        complete = earlier and draft.is_same_as(earlier) and not earlier.lacking()
        if previous and complete and len(previous.skills) == len(skills):
            return previous
        kept = draft.take_over(earlier) if earlier else {}
        if self._folder and len(skills) > MOST_IN_MEMORY:
            draft.spill_to(self._folder)
        wanted = [(draft.skills[row], draft.stamps[row]) for row in draft.lacking()]
        for key, data in self._cache.load(wanted):
            draft.put(draft.rows[key], draft.stamps[draft.rows[key]], data)
        self._make_entries(draft, embed, progress)
        held = tuple(filter(None, draft.held))
        # An entry with no stamp was made again, of a file that had changed meanwhile.
        kept = {row: old for row, old in kept.items() if held[row].stamp}
        postings = Postings(Opened(held, bag_of), previous.postings if previous else None, kept)
        native = bool(self._vectors and self._vectors.embedder.scale.native)
        return LibraryIndex(draft, postings, len(skills), self._bundle, native=native)

    def close(self) -> None:
        self._cache.close()

    def _make_entries(self, draft: Draft, embed: bool, progress: Progress) -> None:
        vectors, to_do = self._vectors, draft.lacking()
        for start in range(0, len(to_do), _SKILLS_A_STEP):
            progress("Indexing skills", start, len(to_do))
            made = []
            for row in to_do[start : start + _SKILLS_A_STEP]:
                if draft.held[row] and not vectors:
                    continue
                skill, overrides = draft.skills[row], draft.overrides[row]
                file, unchanged = _read(skill)
                keywords, lines = read_keywords(skill, overrides, file), lines_of(skill, overrides)
                about = name_and_purpose(skill, overrides)
                texts = [*texts_to_embed(file, lines), skill_card(*about)]
                embedded = _embed(vectors, texts, embed) if vectors else None
                if embedded is None or vectors is None:
                    vectors = None  # one such skill makes it a keyword index
                    data = pack(keywords, read_skill_kinds(self._bundle.skills, *about, None))
                else:
                    card = embedded[-1] if vectors.embedder.scale.native else None
                    kinds = read_skill_kinds(self._bundle.skills, *about, card)
                    data = pack(keywords, kinds, pack_facets(embedded[:-1], lines), embedded[0])
                stamp = draft.stamps[row] if unchanged else b""
                draft.put(row, stamp, data)
                made.append((skill, stamp, data))
            self._cache.save(made)
        if to_do:
            progress("Indexing skills", len(to_do), len(to_do))


def _read(skill: Skill) -> tuple[str, bool]:
    """Return the skill's text, or if it changed since the scan, what the scan remembers of it."""
    try:
        return decode(skill.read_bytes(exact=True)).text, True
    except StorageError:
        return f"{skill.id}\n{skill.description}", False


def _embed(vectors: VectorStore, texts: Sequence[str], embed: bool) -> Matrix | None:
    try:
        return vectors.get(texts) if embed or not vectors.missing(texts) else None
    except ModelError as error:
        log.warning("%s Until then SEA routes on keywords.", error)
        return None
