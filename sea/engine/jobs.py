"""The one queue for all work that no caller waits for."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")


class Cancelled(BaseException):
    """Raised from a report of progress, to end a long job that is no longer wanted."""


class Jobs:
    """The jobs of one lane run in order. Each busy lane has a thread, so none holds up another.

    The threads never delay the process's exit. Python runs one thread at a time, so any job slows
    a message that is being answered; a job that can wait calls `give_way` between its steps.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, deque[Callable[[], None]]] = {}
        self._answering: Counter[Hashable] = Counter()
        self._answered_at = float("-inf")

    def submit(self, lane: Hashable, work: Callable[[], T], *, failure: str = "") -> Future[T]:
        """An exception ends up in the future. With *failure*, it is also logged in those words."""
        future: Future[T] = Future()
        with self._changed:
            waiting = self._lanes.setdefault(lane, deque())
            waiting.append(partial(_run, work, future, failure))
            if len(waiting) == 1:
                threading.Thread(target=self._work, args=[lane], name="sea", daemon=True).start()
        return future

    def backlog(self, lane: Hashable) -> int:
        """Count the lane's jobs, including the one that is running."""
        return len(self._lanes.get(lane, ()))

    def wait(self, lane: Hashable, timeout_s: float | None = None, *, down_to: int = 0) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.backlog(lane) <= down_to, timeout_s)

    @contextmanager
    def answering(self, kind: Hashable = "message") -> Iterator[None]:
        with self._changed:
            self._answering[kind] += 1
        try:
            yield
        finally:
            with self._changed:
                self._answering -= Counter([kind])
                self._answered_at = time.monotonic()
                self._changed.notify_all()

    def give_way(self, longest_s: float, *, quiet_s: float = 0, to: Hashable = "message") -> None:
        """Return once nothing has been `answering` for *quiet_s*, or after *longest_s*."""
        if not quiet_s:
            with self._changed:
                self._changed.wait_for(lambda: not self._answering[to], longest_s)
            return
        # This sleeps, since waking it after each answer would slow that answer's way back.
        until = time.monotonic() + longest_s
        while True:
            now = time.monotonic()
            end = min(until, (now if self._answering[to] else self._answered_at) + quiet_s)
            if end <= now:
                return
            time.sleep(end - now)

    def _work(self, lane: Hashable) -> None:
        waiting = self._lanes[lane]
        while True:
            waiting[0]()
            with self._changed:
                waiting.popleft()
                self._changed.notify_all()
                if not waiting:
                    del self._lanes[lane]
                    return


def _run(work: Callable[[], T], future: Future[T], failure: str) -> None:
    try:
        future.set_result(work())
    except BaseException as error:  # also a panic in an extension, which would end the lane
        if failure and not isinstance(error, Cancelled):
            log.exception("%s", failure)
        future.set_exception(error)
