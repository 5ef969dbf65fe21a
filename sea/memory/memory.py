"""`Memory`: recall, search and notes for one library and its project."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

import numpy as np

from sea.config import Settings
from sea.errors import ModelError, UsageError
from sea.index.progress import Progress
from sea.index.vectors import LazyVectors
from sea.memory.catalogue import BATCH, Catalogue, Only, Step, cosines
from sea.memory.corpus import Corpus, Flags
from sea.memory.note import Draft, Note, Place
from sea.memory.notebook import Links, Notebook, NoteView
from sea.memory.passages import PassageStores, Source
from sea.memory.proposals import NotePreview, Proposal, compare, gist, nearest_notes, propose
from sea.memory.ranking import rank
from sea.memory.recall import DEFAULT_TOKENS, MAX_TOKENS, MIN_TOKENS, Indexed, Mode, Recall, fill
from sea.memory.search import (
    MAX_PAGE,
    Filters,
    Hit,
    Results,
    best_snippet,
    match_all,
    match_meaning,
    match_words,
)
from sea.memory.writer import NoteWriter
from sea.skills.scope import Scope
from sea.skills.skill import Skill
from sea.store.overrides import Overrides
from sea.store.store import Notes, Store


class Memory:
    """Safe to share between threads."""

    def __init__(
        self,
        store: Store,
        scope: Scope,
        settings: Settings,
        model: LazyVectors,
        stores: PassageStores,
        tenants: Notes | None,
    ) -> None:
        self.is_agentic = settings.experimental.agentic_memory
        self.model = model
        self.notebook = Notebook(store, scope, tenants)
        project = scope.project.key if scope.project else None
        self.catalogue = Catalogue(self.notebook, project, model, stores)

    def over(
        self, skills: Sequence[Skill], overrides: Mapping[str, Overrides], progress: Progress
    ) -> Memory:
        """Return a copy that searches *skills*. It shares this one's notes and caches."""
        other, catalogue = copy.copy(self), copy.copy(self.catalogue)
        catalogue.skills, catalogue.overrides, catalogue.progress = skills, overrides, progress
        other.catalogue = catalogue
        return other

    def recall(
        self, question: str, *, max_tokens: int = DEFAULT_TOKENS, only: Only | None = None
    ) -> Recall:
        if not MIN_TOKENS <= max_tokens <= MAX_TOKENS:
            raise UsageError(
                f"A budget of {max_tokens} tokens is out of range. "
                f"Give {MIN_TOKENS} to {MAX_TOKENS:,}."
            )
        features, allowed, corrections, indexed = self.catalogue.score(question, only)
        ranked = rank(features, allowed)
        passages = fill(features, ranked, max_tokens, self._stale)
        mode: Mode = "hybrid" if features.embedded.any() else "keyword"
        return Recall(passages, mode, corrections if passages else {}, indexed)

    def search(
        self,
        query: str,
        filters: Filters | None = None,
        *,
        page: int = 1,
        limit: int = 10,
        by: Literal["words", "meaning"] = "words",
    ) -> Results:
        """Return one page of hits. With filters and no *query*, list everything that passes."""
        if page < 1 or not 1 <= limit <= MAX_PAGE:
            raise UsageError(f"Pages count from 1, and hold 1 to {MAX_PAGE} results.")
        filters = filters or Filters()
        only: Only | None = "notes" if filters.kind == "note" else None
        if not query.strip() and filters != Filters():
            corpus = self.catalogue.corpus(only)
            matches = match_all(corpus, self._admitted(filters, corpus))
        elif by == "meaning":
            admit = partial(self._admitted, filters)
            scored = self.catalogue.score(query, only, admit, correct_all=True)
            corpus = scored.features.corpus
            matches = match_meaning(scored.features, scored.corrections, scored.allowed)
        else:
            corpus = self.catalogue.corpus(only)
            matches = match_words(corpus, query, self._admitted(filters, corpus))
        muted = self.catalogue.muted(corpus)

        def hit(document: int) -> Hit:
            source = corpus.sources[document]
            heading, snippet = best_snippet(corpus, matches, document)
            return Hit(source, heading, snippet, bool(muted[document]), self._stale(source))

        hits = tuple(map(hit, matches.documents[(page - 1) * limit : page * limit]))
        total = len(matches.documents)
        return Results(hits, total, page, -(-total // limit), matches.matched, matches.corrections)

    def write(
        self,
        draft: Draft,
        name: str | None = None,
        *,
        place: Place = "project",
        preview: bool = False,
        token: str | None = None,
    ) -> NoteView | NotePreview:
        """Add a note or, with *name*, update it, and return it as it was read back.

        With agentic memory on, there is only a preview until its *token* is given.
        """
        writer = self.writer(place)
        if not preview and (token or not self.is_agentic):
            return self.notebook.view(writer.write(draft, name, token=token))
        edit = writer.plan(draft, name)
        broken = Links((edit.note, *self.notebook.notes())).broken(edit.note)
        proposal = self._propose(edit.note) if self.is_agentic and name is None else None
        return NotePreview(edit, broken, proposal)

    def writer(self, place: Place) -> NoteWriter:
        return NoteWriter(self.notebook, place)

    def index(self) -> Indexed | None:
        """Index and embed all that has changed, and return when it is done."""
        for step in self.catch_up(at_once=BATCH):
            self.catalogue.progress(*step)
        return self.catalogue.indexed()

    def catch_up(self, *, at_once: int = 1, skills: bool = True) -> Iterator[Step]:
        """Do the work of `index` in steps of about 15 ms, notes first, and yield after each."""
        yield from self.catalogue.catch_up("notes", at_once)
        self.notebook.mentions()  # both are built now, and not while a hook waits
        self.notebook.overview()
        if skills:
            yield from self.catalogue.catch_up(None, at_once)

    def _admitted(self, filters: Filters, corpus: Corpus) -> Flags:
        if filters == Filters():  # avoids a call for each of thousands of documents
            return np.ones(len(corpus.sources), dtype=bool)
        muted = self.catalogue.muted(corpus).tolist()
        admitted = (
            filters.admit(source, is_muted) and (not filters.stale or bool(self._stale(source)))
            for source, is_muted in zip(corpus.sources, muted, strict=True)
        )
        return np.fromiter(admitted, dtype=bool)

    def _stale(self, source: Source) -> tuple[str, ...]:
        return self.notebook.staleness.reasons(source) if isinstance(source, Note) else ()

    def _propose(self, draft: Note) -> Proposal:
        notes = nearest_notes(draft, self.catalogue.score(gist(draft), "notes").features)
        similarities: Sequence[float | None] = [None] * len(notes)
        if notes and (store := self.model.open()):
            with suppress(ModelError):
                theirs, ours = store.get(list(map(gist, notes))), store.embedder.embed(gist(draft))
                similarities = cosines(store.embedder, theirs, ours).tolist()
        return propose([compare(draft, *each) for each in zip(notes, similarities, strict=True)])
