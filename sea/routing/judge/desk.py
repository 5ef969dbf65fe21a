"""The judge at work in the daemon: before the hook answers, or from a queue after it."""

from __future__ import annotations

import logging
import threading
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sea.config import JudgeSettings
from sea.errors import ConfigError, SeaError
from sea.models.faults import StallError
from sea.routing.decision import Candidate, Decision
from sea.routing.judge.prompt import History
from sea.routing.judge.review import Review, doubtful, log_verdict, review
from sea.routing.judge.tally import Result, TallyKeeper
from sea.store.events import NOBODY, Caller
from sea.store.home import Home

if TYPE_CHECKING:
    from sea.routing.workspace import Workspace

log = logging.getLogger(__name__)

QUEUE_LENGTH = 32
FAST_PASS_ONE_IN = 10

# It gets only candidates that have a verdict, in `Candidate.judge`, and runs on the queue's thread.
OnVerdicts = Callable[["Workspace", Decision, Sequence[Candidate]], object]


@dataclass(frozen=True, slots=True)
class _Job:
    workspace: Workspace
    decision: Decision
    history: History
    caller: Caller


class JudgeDesk:
    """Call `before` and `after` for every message; each does what the settings ask, if anything."""

    def __init__(
        self, home: Home, settings: JudgeSettings, on_verdicts: OnVerdicts | None = None
    ) -> None:
        self._when = None if settings.backend == "off" else settings.when
        self._on_verdicts = on_verdicts
        self._tally = TallyKeeper(home, settings)
        self._jobs: deque[_Job] = deque(maxlen=QUEUE_LENGTH)
        self._changed = threading.Condition()
        self._closed = False
        if self._when:
            self._tally.save()
            threading.Thread(target=self._work, name="sea-judge", daemon=True).start()

    def before(self, workspace: Workspace, decision: Decision, history: History = ()) -> Decision:
        """Settle the doubtful candidates within `timeout_s`. Where that fails, Tier 1 stands."""
        if self._when != "before":
            return decision
        job = _Job(workspace, decision, history, NOBODY)
        return self._review(job, doubtful(decision), patient=False, counted=True).decision

    def after(
        self,
        workspace: Workspace,
        decision: Decision,
        history: History = (),
        caller: Caller = NOBODY,
    ) -> None:
        """Queue what `before` returned, to be judged, logged and learned from. Never waits."""
        if self._when and (doubtful(decision) or sample(decision)):
            with self._changed:
                if len(self._jobs) == QUEUE_LENGTH and self._when == "after":
                    self._tally.count("dropped")  # the oldest, which says least about the present
                self._jobs.append(_Job(workspace, decision, tuple(history), caller))
                self._changed.notify()

    def close(self) -> None:
        """Messages still queued are let go, since they may not be stored."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _work(self) -> None:
        while job := self._next_job():
            try:
                self._finish(job)
            except SeaError as error:
                log.warning("A verdict was lost. %s", error)
            except Exception as error:  # its text is not logged, as it might quote the message
                log.warning("A verdict was lost to a bug in SEA (%s).", type(error).__name__)
            self._tally.save()

    def _next_job(self) -> _Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            return None if self._closed else self._jobs.popleft()

    def _finish(self, job: _Job) -> None:
        decision, afterwards = job.decision, self._when == "after"
        waiting = (doubtful(decision) if afterwards else []) + sample(decision)
        settled = [each for each in decision.candidates if each.judge]
        judged = [*settled, *self._review(job, waiting, patient=True, counted=afterwards).judged]
        for each in judged:
            assert each.judge
            log_verdict(
                job.workspace,
                decision.trace.skill(each.key),
                decision.message,
                each.judge,
                job.caller,
                tier=each.tier,
                tier1_score=round(each.score, 4),
                when="before" if each in settled else "after",
            )
        if judged and self._on_verdicts:
            self._on_verdicts(job.workspace, decision, judged)

    def _review(
        self, job: _Job, candidates: list[Candidate], *, patient: bool, counted: bool
    ) -> Review:
        failure: SeaError | None
        try:
            done = review(
                job.workspace, job.decision, job.history, candidates=candidates, patient=patient
            )
            failure = next(iter(done.failures), None)
        except ConfigError as error:
            done, failure = Review(job.decision), error
        if counted and failure:
            result: Result = "timed_out" if isinstance(failure, StallError) else "failed"
            if self._tally.count(result, str(failure)):
                log.warning("The judge gave no verdict. %s", failure)
        elif counted and done.judged:
            self._tally.count("judged")
        return done


def sample(decision: Decision) -> list[Candidate]:
    """Pick fast_pass candidates to check, by the message, so that a run can be repeated.

    What the user asked for by name, or taught, is not the judge's to doubt.
    """
    if zlib.crc32(decision.message.encode(errors="replace")) % FAST_PASS_ONE_IN:
        return []
    sure = (each for each in decision.candidates if each.tier == "fast_pass")
    return [c for c in sure if decision.trace.verdict(c.key).cause not in ("requested", "taught")]
