"""The judge's review of a decision, and when it runs: before the answer, or from a queue."""

from __future__ import annotations

import logging
import threading
import zlib
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sea.config import JudgeSettings, RoutingSettings
from sea.errors import ConfigError, ModelError, SeaError
from sea.models.endpoint import ServerTimeoutError
from sea.routing.decision import Candidate, Decision, ScoreResult
from sea.routing.judge import Brief, History
from sea.routing.judge_stats import JudgeStatsWriter, Result
from sea.routing.learning.signals import learn_from_verdicts
from sea.store.state import NOBODY, Caller
from sea.store.store import Store

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.engine.jobs import Jobs
    from sea.skills.skill import Skill

log = logging.getLogger(__name__)
QUEUE_LENGTH = 32
FAST_PASS_ONE_IN = 10


@dataclass(frozen=True, slots=True)
class Review:
    decision: Decision  # with the verdicts applied; without one, Tier 1's result holds
    judged: tuple[Candidate, ...] = ()
    failures: tuple[ModelError, ...] = ()


def doubtful(decision: Decision) -> list[Candidate]:
    """Return every tier2_review candidate, also those too weak for a pointer."""
    return [each for each in decision.candidates if each.tier == "tier2_review"]


def review(
    engine: Engine,
    decision: Decision,
    history: History = (),
    *,
    candidates: Sequence[Candidate] | None = None,
    retry: bool = True,
) -> Review:
    """Judge the doubtful candidates, or those given. Nothing is recorded."""
    asked: list[tuple[Candidate, Brief]] = []
    for candidate in doubtful(decision) if candidates is None else candidates:
        if brief := brief_unless_muted(engine, decision.trace.skill(candidate.key)):
            asked.append((candidate, brief))
    if not asked:
        return Review(decision)
    briefs = [brief for _, brief in asked]
    reading = decision.trace.reading  # the judge is shown only the ends of a long text
    message = reading.text if reading.is_passage else decision.message
    outcomes = engine.judge.assess(briefs, message, history, retry=retry)
    judged = {
        candidate.key: replace(candidate, judge=outcome)
        for (candidate, _), outcome in zip(asked, outcomes, strict=True)
        if isinstance(outcome, ScoreResult)
    }
    decision = replace(
        decision, candidates=tuple(judged.get(each.key, each) for each in decision.candidates)
    )
    return Review(
        replace(decision, activated=_activated(decision, engine.settings.routing)),
        tuple(judged.values()),
        tuple(outcome for outcome in outcomes if isinstance(outcome, ModelError)),
    )


def brief_unless_muted(engine: Engine, skill: Skill) -> Brief | None:
    """Read the skill's folder now: a mute may have come while its message waited in the queue."""
    if engine.store.overrides([skill])[skill.key].is_muted(engine.project_key):
        return None
    return brief_of(engine, skill)


def brief_of(engine: Engine, skill: Skill) -> Brief:
    state = engine.store.of(skill).state()
    overrides = engine.store.overrides([skill])[skill.key]
    return Brief.of(skill, overrides, state.hot_topics, state.cold_topics)


def log_verdict(
    engine: Engine,
    skill: Skill,
    message: str,
    result: ScoreResult,
    caller: Caller,
    **fields: object,
) -> None:
    """The judge's reason is left out, since it may quote the message."""
    engine.store.of(skill).log_event(
        "verdict",
        caller,
        message_hash=engine.store.hash_message(message),
        score=result.score,
        inject=result.inject,
        **fields,
    )


def _activated(decision: Decision, settings: RoutingSettings) -> tuple[str, ...]:
    """Those that Tier 1 was sure of, then those the judge wants, then any unjudged pointers."""
    if settings.inject == "off":
        return ()
    sure = [each.skill for each in decision.candidates if each.tier == "fast_pass"]
    scores = {c.skill: c.judge.score for c in doubtful(decision) if c.judge and c.judge.inject}
    wanted = sorted(scores, key=lambda skill: -scores[skill])
    pointers = [
        c.skill for c in doubtful(decision) if not c.judge and c.skill in decision.activated
    ]
    return (*sure, *wanted, *pointers)[: settings.max_skills]


@dataclass(frozen=True, slots=True)
class _Job:
    engine: Engine
    decision: Decision
    history: History
    caller: Caller


class JudgeQueue:
    """Call `before` and `after` for every message; each does what the settings ask, if anything."""

    def __init__(self, store: Store, settings: JudgeSettings, jobs: Jobs) -> None:
        self._when = settings.when
        self._jobs = jobs
        self._stats = JudgeStatsWriter(store, settings)
        self._waiting: deque[_Job] = deque()
        self._lock = threading.Lock()
        self._closed = False
        self._stats.save()

    def before(self, engine: Engine, decision: Decision, history: History = ()) -> Decision:
        """Settle the doubtful candidates within `timeout_s`. Where that fails, Tier 1 stands."""
        if self._when != "before":
            return decision
        job = _Job(engine, decision, history, NOBODY)
        return self._review(job, doubtful(decision), retry=False, counted=True).decision

    def after(
        self,
        engine: Engine,
        decision: Decision,
        history: History = (),
        caller: Caller = NOBODY,
    ) -> None:
        """Queue what `before` returned, to be judged, logged and learned from. Never waits."""
        if not (doubtful(decision) or sample(decision)):
            return
        with self._lock:
            self._waiting.append(_Job(engine, decision, tuple(history), caller))
            if len(self._waiting) <= QUEUE_LENGTH:
                self._jobs.submit(self, self._judge_next)
                return
            self._waiting.popleft()  # the oldest is the least useful
            if self._when == "after":
                self._stats.count("dropped")

    def close(self) -> None:
        """Queued messages are dropped, since their text must not be stored."""
        self._closed = True

    def _judge_next(self) -> None:
        with self._lock:
            job = self._waiting.popleft()
        if self._closed:
            return
        try:
            self._finish(job)
        except SeaError as error:
            log.warning("A verdict was lost. %s", error)
        except Exception as error:  # its text is not logged, as it might quote the message
            log.warning("A verdict was lost to a bug in SEA (%s).", type(error).__name__)
        self._stats.save()

    def _finish(self, job: _Job) -> None:
        decision, afterwards = job.decision, self._when == "after"
        waiting = (doubtful(decision) if afterwards else []) + sample(decision)
        settled = [each for each in decision.candidates if each.judge]
        judged = [*settled, *self._review(job, waiting, retry=True, counted=afterwards).judged]
        for each in judged:
            assert each.judge
            log_verdict(
                job.engine,
                decision.trace.skill(each.key),
                decision.message,
                each.judge,
                job.caller,
                tier=each.tier,
                tier1_score=round(each.score, 4),
                when="before" if each in settled else "after",
            )
        if judged and job.engine.settings.routing.learn:
            router = job.engine.router(embed=False)
            learn_from_verdicts(job.engine.store, router, decision, judged)

    def _review(
        self, job: _Job, candidates: list[Candidate], *, retry: bool, counted: bool
    ) -> Review:
        failure: SeaError | None
        try:
            done = review(job.engine, job.decision, job.history, candidates=candidates, retry=retry)
            failure = next(iter(done.failures), None)
        except ConfigError as error:
            done, failure = Review(job.decision), error
        if counted and failure:
            result: Result = "timed_out" if isinstance(failure, ServerTimeoutError) else "failed"
            if self._stats.count(result, str(failure)):
                log.warning("The judge gave no verdict. %s", failure)
        elif counted and done.judged:
            self._stats.count("judged")
        return done


def sample(decision: Decision) -> list[Candidate]:
    """Pick fast_pass candidates to check, by the message, so that a run can be repeated.

    What the user asked for by name, or taught, is never sent to the judge.
    """
    if zlib.crc32(decision.message.encode(errors="replace")) % FAST_PASS_ONE_IN:
        return []
    sure = (each for each in decision.candidates if each.tier == "fast_pass")
    return [c for c in sure if decision.trace.verdict(c.key).cause not in ("requested", "taught")]
