"""The parts that all the libraries of one home share."""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from sea.config import Settings, load_settings
from sea.errors import ModelError, StorageError
from sea.index.signal import ReloadSignal
from sea.skills.scanner import Scanner
from sea.store import open_store
from sea.store.home import Home

# What needs NumPy is imported where it is first used, so that `sea list` starts at once.
if TYPE_CHECKING:
    from sea.index.library import Indexer
    from sea.index.vectors import VectorStore
    from sea.memory.graph.store import GraphStore
    from sea.memory.store import PassageStore
    from sea.routing.judge.judge import Judge
    from sea.routing.learning.advice import Learning

log = logging.getLogger(__name__)


class Parts:
    """Each is opened when it is first needed."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.download = True  # a process that answers hooks must never wait for the network
        self.model_problem: str | None = None  # why `vectors` is None, if a model is wanted
        self._passages: dict[str, PassageStore] = {}
        self.scanner = Scanner(home)
        self.store = open_store(home)
        self.signal = ReloadSignal(home)

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.home.config)

    @cached_property
    def vectors(self) -> VectorStore | None:
        from sea.index.vectors import VectorStore
        from sea.models.embedder import open_embedder

        try:
            embedder = open_embedder(
                self.settings.embedding, download=self.download, home=self.home
            )
        except ModelError as error:
            self.model_problem = str(error)
            log.warning("%s Until then SEA routes on keywords.", error)
            return None
        self.make_home()
        return VectorStore(self.home.cache / "vectors.sqlite", embedder) if embedder else None

    @cached_property
    def indexer(self) -> Indexer:
        from sea.index.library import Indexer

        self.make_home()
        return Indexer(self.home, self.vectors)

    @cached_property
    def judge(self) -> Judge:
        from sea.routing.judge.judge import Judge

        return Judge(self.settings.judge)

    @cached_property
    def graph(self) -> GraphStore:
        from sea.memory.graph.store import GraphStore

        self.make_home()
        return GraphStore(self.home, self.store, self.settings.procedural)

    @cached_property
    def learning(self) -> Learning:
        from sea.routing.learning.advice import Learning

        return Learning(self.store, self.vectors)

    def passages(self, file: str) -> PassageStore:
        """One for all libraries, so that open files do not grow with the projects seen."""
        from sea.memory.store import PassageStore

        if file not in self._passages:
            self.make_home()
            self._passages.setdefault(file, PassageStore(self.home.cache / file))
        return self._passages[file]

    def make_home(self) -> None:
        with suppress(StorageError):  # the caches then live in memory
            self.home.ensure()

    def close(self) -> None:
        for store in self._passages.values():
            store.close()
        for name in ("vectors", "indexer", "judge", "graph"):
            if close := getattr(vars(self).get(name), "close", None):
                close()
