"""One library in the daemon: read, then embedded, and routed on as far as it has come."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from itertools import islice
from typing import TYPE_CHECKING

from sea.daemon.diary import describe
from sea.daemon.traffic import Traffic
from sea.engine import Engine
from sea.errors import SeaError
from sea.models.background import in_background
from sea.turns.client import DaemonError, LoadedLibrary

if TYPE_CHECKING:
    from sea.routing.router import Router

log = logging.getLogger(__name__)

_PATIENCE_S = 2.0  # an index that is not done in this time is a long one, and nobody waits for it
_PATIENT_SHARE = 0.7  # of the time that a message has left
_RETRY_S = 30.0  # after an index that ended without vectors
_FIRST_NOTE_STEPS = 60
_UNREAD_SKILL_S = 0.015  # to read and index one: three times what an idle processor takes
_LONGEST_PAUSE_S = 3.0


class _UnloadedError(SeaError):
    """Ends the indexing of a library that is no longer wanted."""


class WarmLibrary:
    """One scope's skills. They are read first, which is enough for keywords, and then embedded."""

    def __init__(self, sea: Engine, on_indexed: Callable[[], None]) -> None:
        self.sea = sea
        self.used = time.monotonic()
        self.is_indexed = False
        self.traffic = Traffic()  # of the messages that do not wait for the skills to be read
        self._on_indexed = on_indexed
        self._unloaded = False
        self._is_retrying = False
        self._progress = 0, 0
        self._unread = 0  # at least this many skills were in no cache
        self._lock = threading.Lock()
        self._generation = sea.signal.generation()
        sea.progress = self._note_progress
        self._loading = in_background(self._load)
        self._indexing_began = self.used
        self._indexing = in_background(self._index)

    @property
    def is_loaded(self) -> bool:
        return self._loading.done() and not self.has_failed

    @property
    def has_failed(self) -> bool:
        return self._loading.done() and self._loading.exception() is not None

    @property
    def is_indexing(self) -> bool:
        """For new skills. A retry after the model has failed does not count."""
        return not self._indexing.done() and not self._is_retrying

    @property
    def problem(self) -> str | None:
        error = self._loading.exception() if self._loading.done() else None
        return describe(error) if error else None

    def will_be_late(self, deadline: float) -> bool:
        """Give the reading half the time left, and less if too many skills prove to be unread."""
        until = (time.monotonic() + deadline) / 2
        while not self._loading.done():
            now = time.monotonic()
            if now > until or self._unread * _UNREAD_SKILL_S > deadline - now:
                return True
            wait([self._loading], 0.01)
        return False

    def await_skills(self, deadline: float) -> None:
        if not self._loading.done():
            wait([self._loading], max(deadline - time.monotonic(), 0))
            if not self._loading.done():
                raise DaemonError("The daemon was still reading the skills. Run `sea index` once.")
        if error := self._loading.exception():
            raise error

    def router(self, deadline: float) -> Router:
        """Return the best router that can be had by *deadline*."""
        self.await_skills(deadline)
        if self.sea.signal.generation() != self._generation:
            self._catch_up()
        if not (self._indexing.done() or self._lacks_nothing()):
            now = time.monotonic()
            patience = self._indexing_began + _PATIENCE_S - now
            wait([self._indexing], max(min(patience, (deadline - now) * _PATIENT_SHARE), 0))
        router = self.sea.router(embed=False)
        lacks_vectors = router.embedder is None and router.index.skills and self.sea.vectors
        if lacks_vectors and time.monotonic() - self._indexing_began > _RETRY_S:
            self._catch_up(retry=True)  # the embedding server may be back
        return router

    def describe(self) -> LoadedLibrary:
        scope, indexing = self.sea.scope, not self._indexing.done()
        embedded, to_embed = self._progress if indexing else (0, 0)
        return LoadedLibrary(
            host=scope.host,
            project=scope.project.root if scope.project else None,
            skills=len(self.sea.library.skills) if self.is_loaded else 0,
            indexing=indexing,
            embedded=embedded,
            to_embed=to_embed,
        )

    def unload(self) -> None:
        self._unloaded = True

    def _load(self) -> None:
        self.sea.router(embed=False)
        self.sea.memory().notebook.notes()

    def _lacks_nothing(self) -> bool:
        """The first index has nothing to add if the caches held every vector."""
        return not (
            self.is_indexed
            or self.sea.router(embed=False).embedder is None
            or self.sea.memory().notebook.notes(quick=True)
        )

    def _catch_up(self, *, retry: bool = False) -> None:
        with self._lock:
            if self._indexing.done():
                self._is_retrying = retry
                self._generation = self.sea.signal.generation()
                self._indexing_began = time.monotonic()
                self._indexing = in_background(self._index)

    def _index(self) -> None:
        try:
            self._loading.result()
            self._indexing_began = time.monotonic()
            self.sea.refresh()
            if not self.is_indexed:  # a first message should not meet its notes without vectors
                list(islice(self.sea.memory().catch_up(skills=False), _FIRST_NOTE_STEPS))
        except _UnloadedError:
            return
        except Exception:
            log.exception("Cannot index the skills.")
        if self.is_loaded and not self.is_indexed:
            self.is_indexed = True
            self._on_indexed()

    def _note_progress(self, label: str, done: int, total: int) -> None:
        self._progress = done, total
        self._unread = max(total, self._unread + 1)  # *total* is only that of one root
        self.traffic.give_way(time.monotonic() + _LONGEST_PAUSE_S)
        if self._unloaded and self.is_loaded and not self.is_indexed:
            raise _UnloadedError("The library was unloaded.")
