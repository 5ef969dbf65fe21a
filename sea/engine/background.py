"""An engine that keeps running: it loads libraries, finishes their indexes and watches them."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from sea.engine.cold_start import partial_snapshot
from sea.engine.jobs import Cancelled
from sea.engine.watcher import Reloader, Report, Watcher
from sea.errors import DaemonError
from sea.index.progress import no_progress
from sea.models.deadline import time_limit

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.memory.catalogue import Step
    from sea.skills.scope import Scope
    from sea.store.recording import Change
    from sea.turns.snapshot import Snapshot
    from sea.turns.turn import Request

log = logging.getLogger(__name__)

MAX_LIBRARIES = 16
IDLE_LIBRARY_S = 3600.0
IMPACTS_LANE = "impacts"  # of the jobs that work out what an edit did to routing
_QUIET_S = 0.3  # since the last message, before idle work goes on
_LONGEST_IDLE_WAIT_S = 3600.0
_RETRY_S = 30.0  # after a job has failed, or an index has ended without vectors
_NAMING_S = 0.5
_PATIENCE_S = 2.0  # a message waits for an index that began less than this ago
_PATIENT_SHARE = 0.7  # of the time that the message has left
_FIRST_NOTE_STEPS = 60
_UNREAD_SKILL_S = 0.015  # to read and index one: three times what an idle processor takes
_LONGEST_PAUSE_S = 3.0


class Indexing:
    """How far one scope has come. Skills are read, which allows keyword search, then embedded."""

    read: Future[None]
    embedded: Future[None]

    def __init__(self, engine: Engine) -> None:
        self.engine = engine  # only for jobs, since it reports its progress here
        self.used = self.began = time.monotonic()
        self.step: Step | None = None
        self.unread = 0  # at least this many skills were in no cache
        self.is_watched = False  # from the end of its first index
        self.is_retry = False
        self.is_dropped = False
        engine.progress = self._note_progress

    @property
    def error(self) -> BaseException | None:
        return self.read.exception() if self.read.done() else None

    @property
    def is_read(self) -> bool:
        return self.read.done() and not self.error

    @property
    def is_embedding(self) -> bool:
        """For new skills. A retry after the model has failed does not count."""
        return not self.embedded.done() and not self.is_retry

    def engine_for(self, agent: str) -> Engine:
        engine = self.engine.within(self.engine.scope, agent)
        engine.progress = no_progress
        return engine

    def await_read(self, deadline: float = math.inf) -> None:
        if not self.read.done():
            wait([self.read], None if deadline == math.inf else max(deadline - time.monotonic(), 0))
        if not self.read.done():
            raise DaemonError("The daemon was still reading the skills. Run `sea index` once.")
        self.read.result()

    def will_be_late(self, deadline: float) -> bool:
        """Give the reading half the time left, and less if too many skills prove to be unread."""
        until = (time.monotonic() + deadline) / 2
        while not self.read.done():
            now = time.monotonic()
            if now > until or self.unread * _UNREAD_SKILL_S > deadline - now:
                return True
            wait([self.read], 0.01)
        return False

    def _note_progress(self, label: str, done: int, total: int) -> None:
        self.step = (label, done, total) if done < total else None
        self.unread = max(total, self.unread + 1)  # *total* is only that of one root
        self.engine.jobs.give_way(_LONGEST_PAUSE_S, to=self)
        if self.is_dropped and self.read.done():
            raise Cancelled


class Background:
    """Makes *engine* a running one, until either is closed.

    With *record*, edits also get versions. *report* hears of each look at a library. Files are
    polled every *poll_s* if that is given, and else watched.
    """

    def __init__(
        self,
        engine: Engine,
        *,
        record: bool,
        report: Report | None = None,
        poll_s: float | None = None,
        passages: bool = True,
    ) -> None:
        self.model: str | None = None  # its name, once it is open
        self.engine, self._jobs, self._report = engine, engine.jobs, report
        self._embeds_passages = passages
        self._libraries: OrderedDict[Scope, Indexing] = OrderedDict()
        self._lock = threading.Lock()
        self._is_open = False
        self._opening = threading.Lock()
        self.closed = threading.Event()
        self._watcher = Watcher(
            Reloader(self._watched, self._after_refresh, record=record),
            interval_s=poll_s or engine.settings.procedural.reconcile_interval_s,
            use_events=not poll_s,
        )
        engine.background = self
        self._jobs.submit(self._watcher, self._watch)

    def open_model(self) -> None:
        """Do it once, here, and not in each library's job."""
        with self._opening:
            if not self._is_open:
                vectors = self.engine.vectors
                with time_limit(_NAMING_S):  # this asks a server, which may be stalled
                    self.model = vectors.embedder.name if vectors else None
                _ = self.engine.indexer, self.engine.learning
                self._is_open = True

    def load(self, scope: Scope, *, new_notes: bool = True) -> Indexing:
        """Begin to read and index *scope*, unless that is under way or done.

        With *new_notes*, also look for notes that the agent has written meanwhile.
        """
        self.open_model()
        with self._lock:
            library = self._libraries.get(scope)
            if library is None or library.error:
                library = self._libraries[scope] = Indexing(self.engine.within(scope))
                library.read = self._jobs.submit(library, partial(self._read, library))
                self._embed_soon(library)
            self._libraries.move_to_end(scope)
            library.used = time.monotonic()
            if len(self._libraries) > MAX_LIBRARIES:
                self._libraries.popitem(last=False)[1].is_dropped = True
        if new_notes:
            self._index_passages_soon()
        return library

    def libraries(self) -> list[Indexing]:
        """The least recently used first."""
        with self._lock:
            return list(self._libraries.values())

    def snapshot(self, engine: Engine, request: Request) -> Snapshot:
        """Return the best snapshot that can be had by the request's deadline."""
        library = self.load(engine.scope, new_notes=request.event.kind != "tool")
        deadline = request.deadline
        if library.will_be_late(deadline):
            with self._jobs.answering(library):
                return partial_snapshot(engine, request.event.message, deadline)
        library.await_read(deadline)
        if not library.engine.is_up_to_date:
            self._embed_again(library)
        if not (library.embedded.done() or _lacks_nothing(engine, library)):
            now = time.monotonic()
            patience = library.began + _PATIENCE_S - now
            wait([library.embedded], max(min(patience, (deadline - now) * _PATIENT_SHARE), 0))
        snapshot = engine.snapshot(embed=deadline == math.inf)
        lacks_vectors = not snapshot.router.embedder and snapshot.library.skills and engine.vectors
        if lacks_vectors and time.monotonic() - library.began > _RETRY_S:
            self._embed_again(library, retry=True)  # the embedding server may be back
        return snapshot

    def embed_passages(self) -> None:
        """From now on, if that was put off at the start."""
        self._embeds_passages = True
        if not self._jobs.backlog(self):  # a new run stops the last, so polling would starve it
            self._index_passages_soon()

    def await_quiet(self, *step: object) -> None:
        """Hold idle work until no message has come for a moment. It can serve as a `Progress`."""
        self._jobs.give_way(_LONGEST_IDLE_WAIT_S, quiet_s=_QUIET_S)
        if self.closed.is_set():
            raise Cancelled

    def unload_idle(self) -> None:
        """The one used last stays, so that the first message after a break is as quick as any."""
        with self._lock:
            for scope, library in list(self._libraries.items())[:-1]:
                if time.monotonic() - library.used > IDLE_LIBRARY_S:
                    self._libraries.pop(scope).is_dropped = True
                    self._watcher.wake()
                    kept = [e.engine.library for e in self._libraries.values() if e.is_read]
                    if library.is_read and library.engine.library not in kept:
                        self.engine.scanner.forget(library.engine.library)

    def close(self, *, wait_s: float = 3) -> None:
        self.closed.set()
        self._watcher.stop()
        libraries, until = self.libraries(), time.monotonic() + wait_s
        for library in libraries:
            library.is_dropped = True
        # Python aborts if it exits while a thread is inside the model.
        for lane in (self._watcher, self, *libraries, IMPACTS_LANE):
            self._jobs.wait(lane, until - time.monotonic())

    def _read(self, library: Indexing) -> None:
        library.engine.snapshot(embed=False)
        library.engine.notes.notebook.notes()

    def _embed_soon(self, library: Indexing) -> None:
        library.began = time.monotonic()
        embed = partial(self._embed, library)
        library.embedded = self._jobs.submit(library, embed, failure="Cannot index the skills.")

    def _embed_again(self, library: Indexing, *, retry: bool = False) -> None:
        with self._lock:
            if library.embedded.done():
                library.is_retry = retry
                self._embed_soon(library)

    def _embed(self, library: Indexing) -> None:
        library.read.result()
        library.began = time.monotonic()
        try:
            if library.is_retry or not library.engine.is_up_to_date:
                library.engine.finish_index()
            if not library.is_watched:  # a first message should not meet its notes without vectors
                list(islice(library.engine.notes.catch_up(skills=False), _FIRST_NOTE_STEPS))
        finally:
            library.step = None
            if not library.is_watched:
                library.is_watched = True
                self._jobs.submit(library, self._wake_watcher)

    def _wake_watcher(self) -> None:
        """Its first sweep records every skill, which would slow the message that began the load."""
        self._jobs.give_way(_LONGEST_PAUSE_S)
        self._watcher.wake()

    def _watch(self) -> None:
        while not self.closed.is_set():
            try:
                with suppress(Cancelled):  # a library was dropped while it was refreshed
                    self._watcher.run()
            except Exception:
                log.exception("The watcher failed, and will start again.")
                self.closed.wait(_RETRY_S)

    def _watched(self) -> list[Engine]:
        return [each.engine for each in reversed(self.libraries()) if each.is_watched]

    def _after_refresh(self, engine: Engine, changes: Sequence[Change]) -> None:
        self._index_passages_soon()
        if self._report:
            self._report(engine, changes)

    def _index_passages_soon(self) -> None:
        if self._embeds_passages and self._jobs.backlog(self) < 2:
            self._jobs.submit(self, self._index_passages)

    def _index_passages(self) -> None:
        """In the pauses between messages. It stops if a later run, with newer files, is queued."""
        if self.closed.wait(_QUIET_S):
            return
        self.await_quiet()
        try:
            for engine in self._watched():
                if self._jobs.backlog(self) > 1 or self.closed.is_set():
                    return
                for step in engine.memory().catch_up():
                    engine.progress(*step)
                    self.await_quiet()
                    if self._jobs.backlog(self) > 1:
                        return
        except Exception:
            log.exception("Cannot index the passages for recall.")
            self.closed.wait(_RETRY_S)


def _lacks_nothing(engine: Engine, library: Indexing) -> bool:
    """The first index has nothing to add if the caches held every vector."""
    return not (
        library.is_watched
        or engine.router(embed=False).embedder is None
        or engine.notes.notebook.notes(quick=True)
    )
