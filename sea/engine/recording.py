"""What is recorded once a message has its answer: events, the decision, lessons."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from sea.engine.jobs import Jobs
from sea.errors import UnreachableError, describe
from sea.hosts.events import HookEvent
from sea.models.deadline import time_limit
from sea.phrases import plural
from sea.routing.learning.signals import learn_from_load, remember_activations
from sea.store.decisions import LoggedDecision, SkillOutcome
from sea.store.lessons import QueryRecord, remember_activation
from sea.store.overrides import NO_OVERRIDES
from sea.store.state import Caller, conversation_hash
from sea.store.store import Store
from sea.store.stored import now
from sea.store.tenants import TenantDocuments
from sea.text.encoding import encodable, estimate_tokens
from sea.turns.context import activated
from sea.turns.conversations import Conversation, Conversations
from sea.turns.injection import Delivery, Injection
from sea.turns.loads import Load
from sea.turns.tool_calls import trigger_text
from sea.turns.turn import Request, Turn

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.routing.decision import Decision

log = logging.getLogger(__name__)

_LONGEST_QUEUE = 500
_MOST_HELD = 10_000  # records that wait for the database; a turn makes up to two
_RETRY_S = 0.1
_MOST_RULED_OUT = 5
LONGEST_DELAY_S = 0.25  # that a record waits for other messages, which may never stop
_HOOK_EXIT_S = 0.005  # after its answer, a hook still needs a processor for this long
_EMBEDDING_S = 1.0  # a stalled server must hold up neither the other records nor a stop


class Recorder:
    """Writes in order, as jobs, so that no answer waits for the disk.

    While the database is down, records are held in a lane of their own, which nothing waits for.
    Each starts again from its first step, which a crash may have undone, so steps must bear that.
    """

    def __init__(self, store: Store, jobs: Jobs) -> None:
        self.store = store
        self.conversations = Conversations(store.conversations, partial(self._hold, ""))
        self.problem: str | None = None  # of the last job; on a full disk it is kept only here
        self._jobs, self._held = jobs, object()
        self._finishing = threading.Event()
        self._lost, self._counting = 0, threading.Lock()  # records given up, and not yet reported

    @property
    def backlog(self) -> int:
        return self._jobs.backlog(self) + self._jobs.backlog(self._held)

    def keep_up(self, deadline: float) -> bool:
        """Hold back a flood of messages, which would otherwise fill the memory."""
        return self._jobs.wait(self, deadline - time.monotonic(), down_to=_LONGEST_QUEUE)

    def finish(self) -> None:
        """Wait for all records, but give up on those that the database still does not take."""
        self._jobs.wait(self)
        self._finishing.set()
        self._jobs.wait(self._held)
        self._finishing.clear()
        self._report_lost()

    def flush(self) -> None:
        """Wait for what is queued now, and not for what other threads go on adding."""
        self._jobs.submit(self, lambda: None).result()

    def close(self) -> None:
        self.finish()
        self.store.close()

    def record_turn(
        self,
        engine: Engine,
        turn: Turn,
        removed_tokens: Callable[[], int],
        *first: Callable[[], object],
    ) -> None:
        self._submit(
            turn.request,
            *first,
            partial(log_turn, engine, turn),
            lambda: self.store.decisions.add(entry_of(engine, turn, removed_tokens())),
            partial(_pass_to_learning, engine, turn),
        )

    def record_loads(
        self,
        engine: Engine,
        request: Request,
        conversation: Conversation,
        loads: Sequence[Load],
        last: Turn | None,
    ) -> None:
        """*last* is the conversation's last message that said something."""
        self._submit(
            request,
            partial(self.conversations.save, conversation),
            partial(_log_loads, engine, request, loads, last, now()),
        )

    def _submit(self, request: Request, *steps: Callable[[], object]) -> None:
        """A step that fails becomes its host's last failure, and the others still run."""
        host = request.host.name if request.host else ""
        self._jobs.submit(self, partial(self._run, host, steps, time.monotonic()))

    def _run(self, host: str, steps: Sequence[Callable[[], object]], since: float) -> None:
        if self._jobs.backlog(self._held):  # which come first
            self._hold(host, *steps)
            return
        self.problem = None
        for step in steps:
            self._jobs.give_way(since + LONGEST_DELAY_S - time.monotonic(), quiet_s=_HOOK_EXIT_S)
            if not self._attempt(host, step):
                self._hold(host, *steps)
                return

    def _hold(self, host: str, *steps: Callable[[], object]) -> None:
        if self._jobs.backlog(self._held) < _MOST_HELD:
            self._jobs.submit(self._held, partial(self._retry, host, steps))
        else:
            self._lose(host, "The database has been out of reach for too many turns.")

    def _retry(self, host: str, steps: Sequence[Callable[[], object]]) -> None:
        while not all(self._attempt(host, step) for step in steps):
            if self._finishing.is_set():
                self._lose(host, "The database was still out of reach when SEA stopped.")
                return
            self._finishing.wait(_RETRY_S)
        if self._jobs.backlog(self._held) == 1:
            self._report_lost()

    def _lose(self, host: str, cause: str) -> None:
        with self._counting:
            self._lost += 1
        self._fail(host, cause)

    def _report_lost(self) -> None:
        with self._counting:
            lost, self._lost = self._lost, 0
        if lost:
            log.error("An outage of the database has cost %s of turns.", plural(lost, "record"))

    def _attempt(self, host: str, step: Callable[[], object]) -> bool:
        """Return False if it is worth another try."""
        try:
            with time_limit(_EMBEDDING_S):
                step()
        except UnreachableError:
            return False
        except Exception as error:
            self._fail(host, describe(error), error)
        return True

    def _fail(self, host: str, cause: str, error: Exception | None = None) -> None:
        problem = f"Answered, but not recorded. {cause}"
        if error or problem != self.problem:
            log.error("%s", problem, exc_info=error)
        self.problem = problem
        if host:
            self.store.home.note_failure(host, problem)


def log_turn(engine: Engine, turn: Turn) -> None:
    """Log and count each activation, injection and suppression in its skill's folder."""
    caller, message_hash = _caller_of(engine, turn.request), turn.request.message_hash
    given = {each.skill.key: each for each in turn.injection.given if turn.taken}
    _log_activations(engine, turn.decision, message_hash, caller, given, turn.time)
    for each in given.values():
        engine.store.of(each.skill).log_event(
            "injection",
            caller,
            timestamp=turn.time,
            message_hash=message_hash,
            form=each.form,
            tokens=each.tokens,
        )
    if turn.is_tool_call or not turn.step.is_small_talk:
        for skill in turn.decision.trace.muted:
            engine.store.of(skill).record_suppression(message_hash, caller, timestamp=turn.time)


def log_lookup(engine: Engine, decision: Decision) -> None:
    """Log what an agent that asked for skills itself was told, so that feedback can mark it."""
    if activated(decision):
        message_hash = engine.store.hash_message(decision.message)
        caller = Caller(engine.agent, engine.project_key, engine.scope.host)
        _log_activations(engine, decision, message_hash, caller, (), now())
        _remember(engine, decision, message_hash)


def _caller_of(engine: Engine, request: Request) -> Caller:
    host = request.host.name if request.host else None
    return Caller(engine.agent, engine.caller_key, host, request.event.conversation)


def _log_activations(
    engine: Engine,
    decision: Decision,
    message_hash: str,
    caller: Caller,
    given: Collection[str],
    at: datetime,
) -> None:
    for candidate in activated(decision):
        verdict = decision.trace.verdict(candidate.key)
        engine.store.of(verdict.skill).record_activation(
            message_hash=message_hash,
            score=candidate.score,
            was_injected=candidate.key in given,
            hot_topics_matched=verdict.hot_topics,
            cold_topics_hit=len(verdict.cold_topics),
            caller=caller,
            timestamp=at,
        )


def _log_loads(
    engine: Engine, request: Request, loads: Sequence[Load], last: Turn | None, at: datetime
) -> None:
    caller = _caller_of(engine, request)
    for skill, led_by_sea in loads:
        engine.store.of(skill).log_event("load", caller, timestamp=at, led_by_sea=led_by_sea)
        if last and last.request.event.from_person and skill.key in last.router.index.rows:
            router = engine.router(embed=False)
            learn_from_load(engine.store, router, last.decision, skill, led_by_sea=led_by_sea)


def _remember(engine: Engine, decision: Decision, message_hash: str) -> None:
    """After a partial snapshot this waits for the whole library, whose scores are the true ones."""
    if engine.settings.routing.learn and decision.activated:
        remember_activations(engine.store, engine.router(embed=False), decision, message_hash)


def _remember_triggers(engine: Engine, tenant: str, decision: Decision) -> None:
    """A tenant cannot mark a row of the log, which is where a call's trigger is otherwise found."""
    trace = decision.trace
    for each in activated(decision) if engine.settings.routing.learn else ():
        if brought := trace.brought.get(trace.index.rows[each.key]):
            seen = QueryRecord(
                message_hash=engine.store.hash_message(trigger_text(brought.trigger))
            )
            remember_activation(TenantDocuments(engine.store, tenant, each.key), seen)


def _pass_to_learning(engine: Engine, turn: Turn) -> None:
    """Keep what `sea feedback` will need, and queue the decision for the judge."""
    if engine.tenant and turn.is_tool_call:
        _remember_triggers(engine, engine.tenant.name, turn.decision)
    elif engine.tenant or turn.request.event.from_person:
        _remember(engine, turn.decision, turn.request.message_hash)
    if turn.is_for_judge and engine.judge_queue:
        caller = _caller_of(engine, turn.request)
        engine.judge_queue.after(engine, turn.decision, turn.history, caller)


def entry_of(engine: Engine, turn: Turn, removed_tokens: int = 0) -> LoggedDecision:
    request = turn.request
    project, conversation = engine.scope.project, request.event.conversation
    event, trace = request.event, turn.decision.trace
    triggers = {trace.index.competitors[row].key: e.trigger for row, e in trace.brought.items()}
    notes = Injection(notes=turn.injection.notes if turn.taken else ())
    return LoggedDecision(
        time=turn.time,
        host=request.host.name if request.host else "",
        agent=engine.agent,
        project=engine.caller_key,
        project_root=encodable(str(project.root)) if project else None,
        conversation=conversation and conversation_hash(conversation),
        event=request.event.kind,
        sender=_sender(turn),
        message_hash=_hash_of(engine, turn),
        transcripts=None if engine.shared else _transcripts_folder(event),
        mode=turn.decision.mode,
        relation=turn.step.relation,
        small_talk=not turn.is_tool_call and trace.intent.is_small_talk,
        skills=[
            each.but(brought_by=turn.sources.get(each.key), trigger=triggers.get(each.key) or None)
            for each in _outcomes(turn)
        ],
        ruled_out=list(islice(_ruled_out(turn), _MOST_RULED_OUT)),
        taken=turn.taken,
        observing=request.observing,
        tokens=estimate_tokens(turn.injection.text) if turn.taken else 0,
        note_tokens=estimate_tokens(notes.text),
        removed_tokens=removed_tokens,
        elapsed_ms=round(1000 * turn.elapsed_s, 1),
    )


def _hash_of(engine: Engine, turn: Turn) -> str:
    request = turn.request
    return (
        engine.store.hash_message(request.event.text) if turn.is_tool_call else request.message_hash
    )


def _transcripts_folder(event: HookEvent) -> str | None:
    """A subagent's lies in a folder that is named for its session, and that name is left out."""
    session = event.subagent.session if event.subagent else event.conversation
    path = event.subagent.transcript if event.subagent else event.transcript
    folders = (each for each in path.parents if session not in each.parts) if path else ()
    return next((encodable(str(each)) for each in folders), None)


def _sender(turn: Turn) -> str:
    event = turn.request.event
    if event.from_person:
        return "person"
    if event.subagent or (event.task and not turn.is_tool_call):  # a gateway sends only its task
        return "subagent"
    return "agent" if turn.is_tool_call else "host"


def _ruled_out(turn: Turn) -> Iterator[SkillOutcome]:
    """Yield the skills that the message might have got, but for a rule."""
    trace = turn.decision.trace
    scores = trace.ranking.silenced
    for row, cause in trace.causes.items():
        skill, score = trace.index.competitors[row], scores.get(row, 0)
        is_notable = cause in ("cold_topic", "refused", "taught_not") or (
            skill in trace.muted if cause == "muted" else score and score >= trace.cuts(row).pointer
        )
        is_listed = turn.is_tool_call and skill.key in turn.sources
        if is_notable and not (is_listed or turn.router.hides(skill.key)):
            yield SkillOutcome(
                skill=skill.id, key=skill.key, score=round(score, 4), tier="none", verdict=cause
            )


def _outcomes(turn: Turn) -> Iterator[SkillOutcome]:
    decision = turn.decision
    deliveries = {each.skill.key: each for each in turn.injection.deliveries}
    for candidate in decision.candidates:
        verdict = decision.trace.verdict(candidate.key)
        typed = turn.router.overrides.get(candidate.key, NO_OVERRIDES).hot_topics
        yield SkillOutcome(
            skill=candidate.skill,
            key=candidate.key,
            score=round(candidate.score, 4),
            tier=candidate.tier,
            verdict=verdict.cause,
            kind=verdict.kind,
            hot=any(each in typed for each in verdict.hot_topics),
            activated=candidate.skill in decision.activated,
            judge=candidate.judge.score if candidate.judge else None,
        ).but(**_fate(deliveries.pop(candidate.key, None), taken=turn.taken))
    for key, each in deliveries.items():
        outcome = SkillOutcome(skill=each.skill.id, key=key, score=0, tier="none")
        yield outcome.but(**_fate(each, taken=turn.taken))


def _fate(delivery: Delivery | None, *, taken: bool) -> dict[str, object]:
    if delivery is None:
        return {}
    if delivery.form and not taken:
        return {"cause": "deadline"}
    return {"form": delivery.form, "cause": delivery.cause, "tokens": delivery.tokens}
