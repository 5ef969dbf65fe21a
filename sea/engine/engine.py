"""`Engine` wires the parts together and runs `sync`."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from sea.config import Settings
from sea.engine.parts import Parts
from sea.errors import StorageError
from sea.hosts.surroundings import Surroundings
from sea.index.progress import Progress, no_progress
from sea.index.signal import ReloadSignal
from sea.skills.library import Library
from sea.skills.scope import PathLike, Scope
from sea.store.guidance import Guidance
from sea.store.home import Home
from sea.store.recording import Change
from sea.store.store import Store

if TYPE_CHECKING:
    from sea.index.library import Indexer, LibraryIndex
    from sea.index.vectors import VectorStore
    from sea.memory.graph.graph import Graph
    from sea.memory.memory import Memory
    from sea.memory.recall import Recall
    from sea.memory.store import PassageStore
    from sea.routing.decision import Decision
    from sea.routing.judge.judge import Judge
    from sea.routing.router import Router


@dataclass(frozen=True, slots=True)
class _Generation:
    number: int
    router: Router
    embedded: bool  # built by a caller that could wait for vectors


@dataclass(slots=True)
class _View:
    """One scope's library. A writer replaces each field whole, so readers take no lock."""

    library: Library | None = None
    generation: _Generation | None = None
    published: LibraryIndex | None = None
    memory: Memory | None = None
    indexing: threading.RLock = field(default_factory=threading.RLock)


class Engine:
    """One library in one home, as every door uses it. Safe to share between threads.

    It is private: `sea.Sea` is the part of it that is promised.
    """

    def __init__(
        self,
        *,
        home: PathLike | None = None,
        skills: PathLike | Iterable[PathLike] | None = None,
        project: PathLike | None = None,
        host: str | None = None,
        agent: str | None = None,
    ) -> None:
        self.home = Home.locate(home)
        self.scope = Scope.of(
            Surroundings.here(), home=self.home, project=project, host=host, roots=skills
        )
        self.agent = agent or os.environ.get("SEA_AGENT") or "default"
        self.progress: Progress = no_progress
        self.parts = Parts(self.home)
        self._view = _View()

    def route(
        self, message: str, *, history: Sequence[str] = (), reply: str = "", top_k: int = 5
    ) -> Decision:
        from sea.turns.context import decide_in_context
        from sea.turns.requirements import with_required

        decision = decide_in_context(self.router(), message, history, reply=reply, top_k=top_k)
        return with_required(self, decision)

    def recall(self, question: str, *, max_tokens: int = 2000) -> Recall:
        return self.memory().recall(question, max_tokens=max_tokens)

    def close(self) -> None:
        self.parts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The rest is `Workspace`, and is described there.

    @property
    def settings(self) -> Settings:
        return self.parts.settings

    @property
    def store(self) -> Store:
        return self.parts.store

    @property
    def signal(self) -> ReloadSignal:
        return self.parts.signal

    @property
    def vectors(self) -> VectorStore | None:
        return self.parts.vectors

    @property
    def indexer(self) -> Indexer:
        return self.parts.indexer

    @property
    def judge(self) -> Judge:
        return self.parts.judge

    @property
    def project_key(self) -> str | None:
        return self.scope.project.key if self.scope.project else None

    @property
    def library(self) -> Library:
        return self.scan() if self._view.library is None else self._view.library

    def passages(self, file: str) -> PassageStore:
        return self.parts.passages(file)

    def within(self, scope: Scope, agent: str | None = None) -> Self:
        other = copy.copy(self)
        other.scope, other.agent = scope, agent or self.agent
        if scope != self.scope:
            other._view = _View()
        return other

    def scan(self) -> Library:
        library = self.parts.scanner.scan(self.scope, self.settings.skills, progress=self.progress)
        self._view.library = library
        return library

    def record(self, *, patient: bool = False) -> Sequence[Change]:
        return self._record(self.scan(), patient=patient)

    def refresh(
        self, *, record: bool = False, embed: bool = True, patient: bool = False
    ) -> Sequence[Change]:
        with self._view.indexing:
            library = self._index(embed=embed)
            # Last, so that whoever sees the signal finds the new vectors already stored.
            changes = self._record(library, patient=patient) if record else ()
            if changes:
                library = self._index(embed=embed)  # or the next message would pay for it
            self._save_caches(library)
        if record:
            with suppress(StorageError):  # the next sync catches up
                self.parts.learning.record(self.router(embed=embed))
                self.parts.graph.reconcile(library, self.memory().notebook.notes(), self.progress)
        return changes

    def memory(self) -> Memory:
        from sea.memory.memory import Memory

        memory = self._view.memory = self._view.memory or Memory(self)
        return memory

    def graph(self, *, fresh: bool = True) -> Graph:
        library, notes = self.scan() if fresh else self.library, self.memory().notebook.notes()
        if fresh:
            self.parts.graph.reconcile(library, notes, self.progress)
        return self.parts.graph.view(library, notes, self.agent)

    def router(self, *, embed: bool = True) -> Router:
        view = self._view
        last = view.generation
        if last and last.number == self.signal.generation():
            return last.router
        if view.indexing.acquire(blocking=last is None):
            try:
                library = self._index(embed=embed)
                if last is None and embed:  # otherwise the next `sync` saves them
                    self._save_caches(library)
            finally:
                view.indexing.release()
            assert view.generation
            return view.generation.router
        assert last  # an index is being built; a mute must not wait for it
        index = last.router.index
        return self._router_over(index, self.store.guidance(index.skills), embed=False)

    def _index(self, *, embed: bool) -> Library:
        view, last = self._view, self._view.generation
        number = self.signal.generation()  # first, so that a change meanwhile is not taken as seen
        library = self.scan()
        guidance = self.store.guidance(library.skills)
        index = self.indexer.build(
            library.skills,
            guidance,
            disabled=library.disabled,
            previous=last.router.index if last else None,
            embed=embed,
            progress=self.progress,
        )
        same_index = last is not None and last.router.index is index and last.embedded >= embed
        if not (last and same_index and last.number == number and last.router.guidance is guidance):
            router = self._router_over(index, guidance, embed=embed)
            view.generation = _Generation(number, router, embedded=embed)
        return library

    def _router_over(
        self, index: LibraryIndex, guidance: Mapping[str, Guidance], *, embed: bool
    ) -> Router:
        from sea.routing.router import Router

        router = Router(
            index,
            guidance,
            self.settings.routing,
            embedder=self.vectors.embedder if self.vectors else None,
            project=self.project_key,
        )
        return self.parts.learning.advised(router, embed=embed)

    def _save_caches(self, library: Library) -> None:
        """No answer needs these, so they come after the signal."""
        from sea.index.matrix import publish_matrix

        self.parts.scanner.save()
        view = self._view
        index = view.generation and view.generation.router.index
        if index and index is not view.published and self.vectors and index.matrix is not None:
            view.published = index  # first, which frees the last one
            with suppress(StorageError):  # routing goes on from memory
                publish_matrix(self.home, self.vectors.embedder.name, library, index.matrix)

    def _record(self, library: Library, *, patient: bool = False) -> Sequence[Change]:
        self.home.ensure()
        if self.scope.project:
            self.scope.project.reserve_key(self.home)
        changes = self.store.record(library.skills, is_gone=library.is_gone, patient=patient)
        if changes:
            self.signal.raise_for(change.skill for change in changes)
        return changes
