"""Indexing passages for recall, on one thread, in the pauses between messages."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence

from sea.engine import Engine
from sea.models.background import in_background

log = logging.getLogger(__name__)

QUIET_S = 0.3
_RETRY_S = 30.0


class PassageIndexer:
    def __init__(self, libraries: Callable[[], Sequence[Engine]]) -> None:
        self._libraries = libraries  # the most wanted first
        self._due = threading.Event()
        self._closed = threading.Event()
        self._last_message = 0.0
        in_background(self._work)

    def wake(self) -> None:
        self._due.set()

    def make_way(self) -> None:
        """A message has come. Afterwards start again, since the agent may have written a note."""
        self._last_message = time.monotonic()
        self._due.set()

    def await_quiet(self) -> None:
        """Hold other background work until no message has come for a moment."""
        while (pause := self._last_message + QUIET_S - time.monotonic()) > 0:
            if self._closed.wait(pause):
                return

    def close(self) -> None:
        self._closed.set()
        self._due.set()

    def _work(self) -> None:
        while self._due.wait() and not self._closed.is_set():
            self._due.clear()
            if (pause := self._last_message + QUIET_S - time.monotonic()) > 0:
                self._closed.wait(pause)
                self._due.set()
                continue
            try:
                self._catch_up()
            except Exception:
                log.exception("Cannot index the passages for recall.")
                self._closed.wait(_RETRY_S)

    def _catch_up(self) -> None:
        for sea in self._libraries():
            if self._due.is_set():
                return
            for _ in sea.memory().catch_up():
                if self._due.is_set():
                    return
