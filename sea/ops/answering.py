"""All that the hook does with an event: the one path of the daemon, `Sea.turn` and `sea serve`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from sea.engine import Engine
from sea.engine.background import IMPACTS_LANE, Background
from sea.engine.recording import Recorder
from sea.errors import DaemonError
from sea.hosts.events import HookEvent
from sea.hosts.host import AgentHost, Host
from sea.hosts.registry import host_named
from sea.skills.scope import Scope
from sea.store.recording import Change
from sea.turns.context import within_limit
from sea.turns.conversations import Conversation
from sea.turns.subagents import unrouted_task
from sea.turns.turn import Request, Turn

_LONGEST_NAME = 200
_ATTEMPTS = 8  # to answer a message while other processes answer the same conversation


def background_for(engine: Engine) -> Background:
    """Keep *engine* running for turns. With inject = "off" it still decides, for the log."""
    settings = engine.settings
    if settings.routing.inject == "off":
        routing = settings.routing.but(inject="all")
        other = Engine(home=str(engine.home))
        other.settings = settings.but(routing=routing)
        other.store, other.model, other.jobs = engine.store, engine.model, engine.jobs
        engine = other
    _ = engine.judge_queue, engine.model  # before two threads could each make one
    return Background(engine, record=True, report=_queue_impacts)


def _queue_impacts(engine: Engine, changes: Sequence[Change]) -> None:
    """An edit's impact takes routing every example, so it waits for a pause in the messages."""
    if engine.background and any(change.version for change in changes):
        from sea.ops.impact import record_impacts

        work = partial(record_impacts, engine, changes, engine.background.await_quiet)
        engine.jobs.submit(IMPACTS_LANE, work, failure="Cannot work out the impact of an edit.")


def agent_of(event: HookEvent, usual: str | None) -> str:
    return (event.agent or usual or "default").replace("\0", "")[:_LONGEST_NAME]


def request_for(engine: Engine, host: Host, event: HookEvent, *, observing: bool) -> Request:
    return Request(
        host,
        event.but(message=within_limit(event.message)),
        message_hash=engine.store.hash_message(event.message),
        digest=engine.store.hash_message,
        observing=observing,
        judged=True,
    )


def handle(engine: Engine, request: Request, conversation: Conversation) -> Turn:
    """A subagent's task that no message has brought is routed before its first tool call."""
    host, event = request.host or host_named("json"), request.event
    if task := unrouted_task(host, event, conversation):
        event = event.but(kind="message", message=within_limit(task))
        as_message = replace(request, event=event, message_hash=engine.store.hash_message(task))
        turn = engine.handle(as_message, conversation)
        if any(each.form or each.cause == "observing" for each in turn.injection.deliveries):
            return turn
    return engine.handle(request, conversation)


def forget_if_over(recorder: Recorder, owner: str, event: HookEvent) -> None:
    """*owner* is the host or tenant whose conversation it is. A named agent forgets alone."""
    if event.kind in ("start", "compact", "end") and event.conversation:
        agent = agent_of(event, None) if event.agent else None
        subject_too = event.kind != "compact"
        recorder.conversations.forget(owner, event.conversation, agent, subject_too=subject_too)


@contextmanager
def answering(
    recorder: Recorder, engine: Engine, conversation: Conversation, wait_s: float
) -> Iterator[None]:
    """Take a conversation's events one at a time, while other work gives way."""
    with engine.jobs.answering():
        if not recorder.keep_up(time.monotonic() + wait_s):
            raise DaemonError("Messages came faster than they could be recorded. Check the disk.")
        with conversation.answering:
            yield


def record(recorder: Recorder, engine: Engine, turn: Turn, *first: Callable[[], object]) -> None:
    def removed() -> int:
        if not isinstance(turn.request.host, AgentHost):
            return 0
        from sea.ops.totals import tokens_removed  # here, so that a start does not wait for it

        return tokens_removed(engine, turn)

    recorder.record_turn(engine, turn, removed, *first)


class GatewayService:
    """Answers the events of `sea-hook json` in this process. Safe to share between threads.

    An answer counts as given once it is returned. Other processes may answer the same
    conversations, so each is read from the store before an event and written before its answer.
    """

    def __init__(self, engine: Engine) -> None:
        self.observes = engine.settings.routing.inject == "off"
        self.background = background_for(engine)
        self.recorder = Recorder(engine.store, engine.jobs)
        self._host = host_named("json")

    def engine_for(self, scope: Scope, agent: str) -> Engine:
        """A library's first use waits until it is indexed."""
        indexing = self.background.load(scope)
        if not indexing.is_watched:
            wait([indexing.embedded])
        return indexing.engine_for(agent)

    def answer(self, engine: Engine, event: HookEvent, owner: str = "json") -> Turn | None:
        """Return None for an event that needs no decision."""
        recorder, conversations = self.recorder, self.recorder.conversations
        forget_if_over(recorder, owner, event)
        if event.kind not in ("message", "tool"):
            return None
        request = request_for(engine, self._host, event, observing=self.observes)
        conversation = conversations.of(owner, event.conversation, engine.agent, load=False)
        with answering(recorder, engine, conversation, request.seconds_left):
            history = conversation.history
            for _ in range(_ATTEMPTS):
                conversations.pull(conversation)
                conversation.history, given = history, conversation.state.given
                turn = handle(engine, request, conversation)
                turn.hand_over()
                if conversations.push(conversation):
                    break
                conversation.state.given = given  # that answer is not sent
            if turn.is_worth_recording:
                record(recorder, engine, turn)
        return turn

    def close(self) -> None:
        """Return once all that was answered is recorded."""
        self.recorder.finish()
        self.background.engine.close()
        self.background.engine.background = None
