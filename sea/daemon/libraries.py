"""The libraries that the daemon keeps warm: one for each scope that has asked lately."""

from __future__ import annotations

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import wait
from typing import TYPE_CHECKING

from sea.daemon.passages import PassageIndexer
from sea.daemon.warm_library import WarmLibrary
from sea.engine import Engine
from sea.index.watcher import Watcher
from sea.manage.reload import Reloader
from sea.models.background import in_background
from sea.models.hurry import hurry
from sea.skills.scope import Scope

if TYPE_CHECKING:
    from sea.engine import Engine
    from sea.store.recording import Change

log = logging.getLogger(__name__)

MAX_LIBRARIES = 16
IDLE_LIBRARY_S = 3600.0
_RETRY_S = 30.0
_NAMING_S = 0.5


class Libraries:
    """One watcher records and re-indexes them all."""

    def __init__(self, sea: Engine) -> None:
        self.sea = sea
        self._warm: OrderedDict[Scope, WarmLibrary] = OrderedDict()
        self._lock = threading.Lock()
        self.model: str | None = None  # its name, once it is open
        self._is_model_open = False
        self._model_lock = threading.Lock()
        self._impact_lock = threading.Lock()
        self._closed = threading.Event()
        self._passages = PassageIndexer(self._indexed)
        self._watcher = Watcher(
            Reloader(self._indexed, self._after_sync),
            interval_s=sea.settings.procedural.reconcile_interval_s,
        )
        self._watching = in_background(self._watch)

    def open_model(self) -> None:
        """Do it once, here, and not in each library's thread."""
        with self._model_lock:
            if not self._is_model_open:
                vectors = self.sea.vectors
                with hurry(_NAMING_S):  # a server is asked which model it has, and may be stalled
                    self.model = vectors.embedder.name if vectors else None
                _ = self.sea.indexer
                self._is_model_open = True

    @property
    def model_problem(self) -> str | None:
        return self.sea.parts.model_problem

    def get(self, scope: Scope) -> WarmLibrary:
        self._passages.make_way()
        self.open_model()
        with self._lock:
            library = self._warm.get(scope)
            if library is None or library.has_failed:
                library = WarmLibrary(self.sea.within(scope), self._watcher.wake)
                self._warm[scope] = library
            self._warm.move_to_end(scope)
            library.used = time.monotonic()
            if len(self._warm) > MAX_LIBRARIES:
                self._warm.popitem(last=False)[1].unload()
        return library

    def all(self) -> list[WarmLibrary]:
        """The least recently used first."""
        with self._lock:
            return list(self._warm.values())

    def unload_idle(self) -> None:
        """The one used last stays, so that the first message after lunch is as quick as any."""
        with self._lock:
            for scope, library in list(self._warm.items())[:-1]:
                if time.monotonic() - library.used > IDLE_LIBRARY_S:
                    self._warm.pop(scope).unload()
                    self._watcher.wake()
                    in_use = [each.sea.library for each in self._warm.values() if each.is_loaded]
                    if library.is_loaded and library.sea.library not in in_use:
                        self.sea.parts.scanner.forget(library.sea.library)

    def close(self, *, wait_s: float = 0) -> None:
        self._closed.set()
        self._watcher.stop()
        self._passages.close()
        for library in self.all():
            library.unload()
        wait([self._watching], wait_s)

    def _indexed(self) -> list[Engine]:
        return [each.sea for each in reversed(self.all()) if each.is_indexed]

    def _after_sync(self, workspace: Engine, changes: Sequence[Change]) -> None:
        self._passages.wake()
        if any(change.version for change in changes):
            in_background(lambda: self._record_impacts(workspace, changes))

    def _record_impacts(self, workspace: Engine, changes: Sequence[Change]) -> None:
        """It routes every example, so it holds up neither the watcher nor any message."""
        from sea.authoring.impact_log import record_impacts

        try:
            with self._impact_lock:
                record_impacts(workspace, changes, lambda *step: self._passages.await_quiet())
        except Exception:
            log.exception("Cannot work out the impact of an edit.")

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                self._watcher.run()
            except Exception:
                log.exception("The watcher failed, and will start again.")
                self._closed.wait(_RETRY_S)
