"""The thread that writes things down, in order, so that no answer waits for the disk."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections.abc import Callable

from sea.daemon.diary import describe
from sea.daemon.traffic import Traffic
from sea.models.hurry import hurry

log = logging.getLogger(__name__)

_LONGEST_QUEUE = 500
_LONGEST_DELAY_S = 0.25  # for the sake of other messages, which in a crowd never let up
_HOOK_EXIT_S = 0.005
_EMBEDDING_S = 1.0  # a stalled server must hold up neither the other records nor a stop

_Jobs = tuple[Callable[[], object], ...]


class Clerk:
    def __init__(self, note_failure: Callable[[str, str], None]) -> None:
        self._note_failure = note_failure
        self.problem: str | None = None  # of the last jobs; on a full disk it is kept only here
        self._queue: queue.Queue[tuple[str, _Jobs, float]] = queue.Queue()
        self.traffic = Traffic(wake_s=_HOOK_EXIT_S)
        threading.Thread(target=self._work, name="sea-clerk", daemon=True).start()

    @property
    def backlog(self) -> int:
        return self._queue.unfinished_tasks

    def submit(self, host: str, *jobs: Callable[[], object]) -> None:
        """A job that fails is put down as *host*'s last failure, and costs no other."""
        self._queue.put((host, jobs, time.monotonic() + _LONGEST_DELAY_S))

    def keep_up(self, deadline: float) -> bool:
        """Hold back a flood of messages, which would otherwise fill the memory."""
        while self.backlog > _LONGEST_QUEUE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def finish(self) -> None:
        self._queue.join()

    def _work(self) -> None:
        while True:
            self._do(*self._queue.get())
            self._queue.task_done()

    def _do(self, host: str, jobs: _Jobs, due: float) -> None:
        problem = None
        for job in jobs:
            self.traffic.give_way(due)
            try:
                with hurry(_EMBEDDING_S):
                    job()
            except Exception as error:
                log.exception("A message was answered, but not recorded.")
                problem = f"Answered, but not recorded. {describe(error)}"
                self._note_failure(host, problem)
        self.problem = problem
