"""The skills and notes that one library can see, indexed and kept up to date."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from sea.errors import ModelError, UsageError
from sea.index.progress import Progress, no_progress
from sea.index.vectors import LazyVectors
from sea.memory.collection import Collection, Step, embed_missing
from sea.memory.corpus import Corpus, Flags, Part
from sea.memory.evidence import (
    Evidence,
    documents_by_words,
    gather,
    likely_slips,
    with_corrections,
    words_asked,
)
from sea.memory.note import Note
from sea.memory.notebook import Notebook
from sea.memory.recall import Indexed
from sea.memory.sources import Source
from sea.memory.store import PassageStores, has_fts5
from sea.models.embedder import Vector

if TYPE_CHECKING:
    from sea.skills.skill import Skill
    from sea.store.guidance import Guidance

log = logging.getLogger(__name__)

Only = Literal["skills", "notes"]
Admit = Callable[[Corpus], Flags]

BATCH = 64  # documents or passages a step, when someone is waiting for them all
_MOSTLY = 0.8  # with fewer of the passages embedded, vectors would favour those that came first
EXACT_UP_TO = 25_000  # rows; past that, reading every vector would be most of an answer's time
_WHILE_WAITING = 10  # changed notes that the hook will read in itself


class Weighing(NamedTuple):
    evidence: Evidence
    allowed: Flags  # by document
    corrections: dict[str, str]
    indexed: Indexed | None


class Catalogue:
    """The skills are those that it was given. Notes are looked at on each call."""

    def __init__(
        self, notebook: Notebook, project: str | None, model: LazyVectors, stores: PassageStores
    ) -> None:
        self.skills: Sequence[Skill] = ()
        self.guidance: Mapping[str, Guidance] = {}
        self.progress: Progress = no_progress
        self._notebook, self._project, self._model, self._stores = notebook, project, model, stores
        self._collections: dict[Only | None, Collection] = {}

    def corpus(self, only: Only | None = None) -> Corpus:
        groups, collection = self._groups(only), self._collection(only)
        for step in collection.read_in(collection.outdated(groups), BATCH):
            self.progress(*step)
        return collection.corpus(groups)

    def muted(self, corpus: Corpus) -> Flags:
        keys = {
            k for k, each in self.guidance.items() if each.mutes and each.is_muted(self._project)
        }
        if not keys:
            return np.zeros(len(corpus.sources), dtype=bool)
        flags = (not isinstance(each, Note) and each.key in keys for each in corpus.sources)
        return np.fromiter(flags, dtype=bool)

    def indexed(self) -> Indexed | None:
        store = self._model.open()
        if store is None or not has_fts5():
            return None
        return self._collection(None).vectors(self.corpus(), store).indexed

    def weigh(
        self, question: str, only: Only | None = None, admit: Admit | None = None
    ) -> Weighing:
        """*admit* says which documents may answer. By default, all but the muted ones may.

        Of a large corpus, the evidence covers only the part that is likeliest to answer.
        """
        corpus, words = self.corpus(only), words_asked(question)
        allowed = admit(corpus) if admit else ~self.muted(corpus)
        corrections = corpus.corrections(likely_slips(words))
        store = self._model.open()
        rows = self._collection(only).vectors(corpus, store) if store else None
        vector = None
        if store and rows and words and np.count_nonzero(rows.present) > _MOSTLY * corpus.size:
            try:
                vector = store.embedder.embed(with_corrections(question, corrections))
            except ModelError as error:
                log.warning("%s Until then SEA recalls by keywords.", error)
        if not (store and rows) or vector is None:
            evidence = gather(corpus, words, corrections)
            return Weighing(evidence, allowed, corrections, rows.indexed if rows else None)
        if corpus.size > EXACT_UP_TO:
            chosen = rows.shortlist(documents_by_words(corpus, words, corrections), vector, allowed)
            corpus, allowed = Part(corpus, chosen), allowed[chosen]
        evidence = rows.add_to(gather(corpus, words, corrections), store.embedder, vector)
        return Weighing(evidence, allowed, corrections, rows.indexed)

    def weigh_for_hook(
        self, notes: Sequence[Note], message: str, vector: Vector | None
    ) -> Evidence | None:
        """Embed nothing, guess no spelling, and give up rather than wait."""
        if not has_fts5():
            return None
        collection = self._collection("notes")
        outdated = collection.outdated([notes])
        if len(outdated) > _WHILE_WAITING:
            return None
        list(collection.read_in(outdated, _WHILE_WAITING))
        corpus = collection.corpus([notes])
        evidence = gather(corpus, words_asked(message), {})
        if vector is not None and (store := self._model.open()):
            rows = collection.vectors(corpus, store)
            if rows.present.any():
                return rows.add_to(evidence, store.embedder, vector)
        return evidence

    def catch_up(self, only: Only | None, at_once: int) -> Iterator[Step]:
        if not has_fts5():
            return
        collection, groups = self._collection(only), self._groups(only)
        if collection.is_finished(groups):
            return
        yield from collection.read_in(collection.outdated(groups), at_once)
        collection.forget_deleted()
        corpus = collection.corpus(groups)
        if store := self._model.open():
            yield from embed_missing(corpus, store, at_once)
            if only == "notes":  # loaded now, and not while a hook waits
                collection.vectors(corpus, store)
        collection.finished = corpus

    def _collection(self, only: Only | None) -> Collection:
        if only not in self._collections:
            store = self._stores.get(only_notes=only == "notes")
            self._collections.setdefault(only, Collection(store))
        return self._collections[only]

    def _groups(self, only: Only | None) -> list[Sequence[Source]]:
        if only not in (None, "skills", "notes"):
            raise UsageError(f'"{only}" is nothing to recall from. Give "skills" or "notes".')
        groups: list[Sequence[Source]] = []
        if only != "notes":
            groups.append(self.skills)
        if only != "skills":
            groups.append(self._notebook.notes())
        return groups
