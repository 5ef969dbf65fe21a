"""Answering a hook: from its bytes to the host's format, and what is recorded afterwards."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cachetools import FIFOCache

from sea import hook
from sea.config import Settings, load_settings
from sea.engine import Engine
from sea.engine.background import Background, Indexing
from sea.engine.jobs import Jobs
from sea.engine.recording import Recorder
from sea.errors import ConfigError, ModelError, SeaError
from sea.hosts.events import HookEvent
from sea.hosts.host import AgentHost, CommandHookHost, Host
from sea.hosts.surroundings import Surroundings
from sea.models.embedder import open_embedder
from sea.ops.answering import (
    agent_of,
    answering,
    background_for,
    forget_if_over,
    handle,
    record,
    request_for,
)
from sea.skills.scope import Scope
from sea.store import open_files
from sea.store.home import Home
from sea.store.store import Cursor
from sea.text.files import file_stamp
from sea.turns.context import clipped
from sea.turns.conversations import Answer, Conversation
from sea.turns.loads import note_loads
from sea.turns.pins import saved_pins
from sea.turns.subagents import Delegations
from sea.turns.turn import Request, Turn

log = logging.getLogger(__name__)

_RECEIPT_GRACE_S = 2.0  # after its deadline, for the receipt that the hook printed the answer
_TURNS_REMEMBERED = 32  # each keeps its generation of the index alive
_CONVERSATIONS_TOLD = 1000
_TEXT_REMEMBERED = 2_000_000  # characters, of the messages and calls that Activity shows
_TEXT_OVERHEAD = 400  # so that it is no more than the log's 5,000
_NO_MODEL = (
    "SEA's embedding model is not available, so it chooses skills by keywords alone and will "
    "miss some. `sea doctor` gives the cause."
)
_BROKEN_PINS = "SEA ignores a pin in this project's .sea/pins.toml. `sea list` gives the cause."
_INJECTS_NOTHING = (
    'SEA has inject = "off" and --slim is on, so the agent gets no skills. '
    "Remove that setting, or run `sea connect` without --slim."
)
_STILL_INDEXING = (
    "SEA is still indexing your skills, and may have missed one for this message. "
    "`sea status` shows how far it has come."
)


@dataclass(frozen=True, slots=True)
class Call:
    """One run of the hook."""

    id: str
    host: Host
    body: bytes  # the working folder and each variable, ended by nulls; a null; the host's input
    observe: bool
    began: float
    deadline: float
    slim: bool = False

    def unpack(self) -> tuple[HookEvent, Surroundings]:
        head, _, payload = self.body.partition(b"\0\0")
        cwd, *variables = os.fsdecode(head).split("\0")
        event = self.host.parse(payload)
        environment = dict(each.partition("=")[::2] for each in variables)
        return event, Surroundings.of(Path(cwd, event.cwd or ""), environment)


class Answered(NamedTuple):
    engine: Engine
    turn: Turn


@dataclass(frozen=True, slots=True)
class _Visit:
    """A call, once it is known which library it is for."""

    call: Call
    engine: Engine
    indexing: Indexing
    request: Request
    conversation: Conversation
    probe: bool  # a test message, which is answered in any case and leaves no trace


class HookService:
    """Safe to share between threads.

    A changed config.toml gets a new engine. A broken one leaves the last good settings in force.
    With none, messages go without SEA: the defaults could inject what the user had turned off.
    """

    def __init__(self, home: Home, preloaded: Engine | None = None) -> None:
        """The first engine takes over the model of *preloaded*."""
        self.home = home
        self.jobs = Jobs()
        # A home in a newer format is refused with each message, where the user sees it.
        self.recorder = Recorder(open_files(home, check=False), self.jobs)
        self.settings = Settings()  # as written
        self.background: Background | None = None
        self.problem: str | None = None  # with config.toml
        self.messages = 0
        self.lacked_vectors = False  # the last message did, though its library was indexed
        self._lock = threading.Lock()
        self._opening = threading.Lock()
        self._config_stamp = file_stamp(home.config)
        self._cursor: Cursor | None = None  # when the model was last looked for
        self._told: FIFOCache[tuple[str, str | None, str], bool] = FIFOCache(_CONVERSATIONS_TOLD)
        self._unclaimed: dict[str, tuple[float, Answered]] = {}  # with the hook's deadline
        self._last_in_project: FIFOCache[str | None, Answered] = FIFOCache(_TURNS_REMEMBERED)
        self._last_in_conversation: FIFOCache[object, Turn] = FIFOCache(_TURNS_REMEMBERED)
        self._texts: FIFOCache[datetime, str] = FIFOCache(
            _TEXT_REMEMBERED, getsizeof=lambda text: len(text) + _TEXT_OVERHEAD
        )
        self._delegations = Delegations()
        self._open_engine(preloaded)

    def answer(self, call: Call) -> bytes:
        event, surroundings = call.unpack()
        forget_if_over(self.recorder, call.host.name, event)
        if event.subagent and event.kind == "delegation":
            self._delegations.add(event.subagent, event.message, call.deadline)
        elif event.kind != "end":  # any other event is a chance to load the library early
            if event.subagent and event.name == "SubagentStart":
                event = event.but(message=self._delegations.claim(event.subagent))
            visit = self._visit(call, event, surroundings)
            if event.used and not visit.probe:
                self._note_loads(visit)
            if event.kind in ("message", "tool"):
                return self._answer_turn(visit)
        return call.host.render(event)

    def take(self, call_id: str) -> None:
        """The hook has printed its answer."""
        with self._lock:
            if call_id in self._unclaimed:
                _, answered = self._unclaimed.pop(call_id)
                answered.turn.hand_over()
                self._record(*answered)

    def give_up_on_overdue(self, *, everything: bool = False) -> None:
        """Record the answers that no hook took."""
        overdue = float("inf") if everything else time.monotonic() - _RECEIPT_GRACE_S
        with self._lock:
            for call_id, (deadline, answered) in list(self._unclaimed.items()):
                if deadline < overdue:
                    del self._unclaimed[call_id]
                    self._record(*answered)

    @property
    def unrecorded(self) -> int:
        with self._lock:
            return len(self._unclaimed) + self.recorder.backlog

    @property
    def awaits_receipts(self) -> bool:
        with self._lock:
            return any(deadline > time.monotonic() for deadline, _ in self._unclaimed.values())

    def last_in(self, project_key: str | None) -> Answered | None:
        """Return a person's last message in the project, with its decision's whole trace."""
        with self._lock:
            return self._last_in_project.get(project_key)

    def texts_at(self, times: Iterable[datetime]) -> list[str | None]:
        """Return the message or tool call of the decision that was made at each time."""
        with self._lock:
            return [self._texts.get(each) for each in times]

    def current(self) -> Background:
        self.follow_config()
        if self.background is None:
            raise ConfigError(self.problem)
        return self.background

    def follow_config(self) -> None:
        with self._opening:
            stamp = file_stamp(self.home.config)
            if stamp != self._config_stamp or self.background is None:
                self._config_stamp = stamp
                self._open_engine()

    def look_for_model(self, *, thorough: bool) -> None:
        """Take up a model that was missing, once `sea index` has fetched it."""
        if not (self.background and self.background.engine.model.problem):
            return
        self._cursor, changed, _ = self.background.engine.store.changes(self._cursor)
        if thorough or changed:
            with suppress(ModelError):
                if open_embedder(self.settings.embedding, download=False):
                    with self._opening:
                        self._open_engine(new_model=True)

    def close(self) -> None:
        self.give_up_on_overdue(everything=True)
        self.recorder.close()
        if self.background:
            self.background.engine.close()

    def _open_engine(self, preloaded: Engine | None = None, *, new_model: bool = False) -> None:
        former = self.background
        try:
            settings = load_settings(self.home.config)
            if new_model or not former or settings != self.settings:
                engine = self._engine_with(settings, former.engine if former else preloaded)
                self.background = background_for(engine)
                self.settings = settings
                if (store := engine.store).shared is not self.recorder.store.shared:
                    self.recorder = Recorder(store, self.jobs)
        except SeaError as error:
            self.problem = str(error)
            log.warning("%s", error)
            return
        self.problem = None
        if former and self.background and self.background is not former:
            log.info("Took up new settings.")
            former.close(wait_s=0)
            if former.engine.judge_queue:
                former.engine.judge_queue.close()
            for library in former.libraries()[-1:]:
                self.background.load(library.engine.scope)

    def _engine_with(self, settings: Settings, former: Engine | None) -> Engine:
        engine = Engine(home=str(self.home), download=False)  # a hook never waits for the network
        engine.settings, engine.jobs = settings, self.jobs
        if former and former.settings.store == settings.store:
            if former.store.shared:  # its connections stay open
                engine.store = former.store
            if former.settings.embedding == settings.embedding and not former.model.problem:
                engine.model = former.model
        return engine

    def _visit(self, call: Call, event: HookEvent, surroundings: Surroundings) -> _Visit:
        background, host = self.current(), call.host
        if problem := self.problem:
            self.home.note_failure(host.name, f"Used the earlier settings. {problem}")
        probe = hook.PROBE in surroundings.defined
        if probe:  # so that the library that it warms is the one that real messages use
            surroundings = surroundings.but(defined=surroundings.defined - {hook.PROBE})
        agent = agent_of(event, surroundings.variable("SEA_AGENT"))
        name = None if probe else event.conversation
        conversation = self.recorder.conversations.of(host.name, name, agent)
        # An agent's hundreds of calls do not each look for the project, or for new notes.
        is_work = event.kind in ("tool", "other")
        seen_from, scope = conversation.last_scope or (None, None)
        if not (is_work and scope and seen_from == surroundings):
            scope = Scope.of(surroundings, home=self.home, host=host.name)
            conversation.last_scope = surroundings, scope
        scope = conversation.follow_packages(host, event, scope)
        indexing = background.load(scope, new_notes=not is_work)
        engine = indexing.engine_for(agent)
        observing = (call.observe or self.settings.routing.inject == "off") and not probe
        request = replace(
            request_for(engine, host, event, observing=observing),
            judged=not probe,
            deadline=call.deadline - judging_s(engine.settings),
            began=call.began,
        )
        return _Visit(call, engine, indexing, request, conversation, probe)

    def _answer_turn(self, visit: _Visit) -> bytes:
        call, request, conversation = visit.call, visit.request, visit.conversation
        # A host runs each hook that is registered, at once. Without the lock, all would inject.
        with answering(self.recorder, visit.engine, conversation, call.deadline - time.monotonic()):
            last, position = conversation.last_answer, conversation.state.position
            was_taken = last is not None and last.await_receipt()
            event, message = request.event, (request.message_hash, request.observing)
            if event.kind == "message":
                if event.transcript:
                    reply = conversation.follow_transcript(call.host, event.transcript)
                    event = event.but(reply=reply)
                is_same = last and was_taken and last.message == message
                if last and is_same and isinstance(call.host, AgentHost):
                    unchanged = 0 < position == conversation.state.position
                    if unchanged or call.began < last.taken_at:  # through a second hook
                        return call.host.render(event)
            elif event.failed and event.call_id:
                if conversation.last_call == event.call_id:  # a second hook; no second failure
                    event = event.but(command="")
                conversation.last_call = event.call_id
            turn = handle(visit.engine, replace(request, event=event), conversation)
            if not turn.is_worth_recording:
                return call.host.render(event)
            turn.answer = conversation.last_answer = Answer(message)
            if not visit.probe:
                self._remember(call, Answered(visit.engine, turn))
        injection = turn.injection
        skills = [each.skill.id for each in injection.given]
        context, notice = injection.text, injection.notice
        if (
            event.kind == "message"
            and not event.subagent
            and (warning := self._warning(visit, turn))
        ):
            if isinstance(call.host, CommandHookHost):
                notice = f"{notice}\n{warning}".strip()
            elif call.slim:
                context = f"{hook.through_agent(warning)}\n\n{context}".strip()
        return call.host.render(event, context, notice, skills)

    def _warning(self, visit: _Visit, turn: Turn) -> str:
        """Return what may have cost this message a skill, once in each conversation."""
        engine, indexing, warning = visit.engine, visit.indexing, ""
        if turn.step.is_small_talk or (indexing.is_read and not engine.library.skills):
            return ""
        if saved_pins(engine.scope).faults:
            warning = _BROKEN_PINS
        wants_vectors = engine.settings.embedding.backend != "off"
        lacks_vectors = wants_vectors and turn.decision.mode == "keyword"
        self.lacked_vectors = lacks_vectors and not indexing.is_embedding
        if self.lacked_vectors or engine.model.problem:
            warning = _NO_MODEL
        elif (lacks_vectors or not indexing.is_read) and not turn.decision.activated:
            warning = _STILL_INDEXING if visit.call.slim else warning  # else the host lists them
        if self.settings.routing.inject == "off":
            warning = _INJECTS_NOTHING if visit.call.slim else ""
        told = visit.call.host.name, turn.request.event.conversation, warning
        if not warning or visit.probe or visit.call.observe or told in self._told:
            return ""
        with self._lock:
            self._told[told] = True
        return warning

    def _remember(self, call: Call, answered: Answered) -> None:
        engine, turn = answered
        with self._lock:
            self._unclaimed[call.id] = call.deadline, answered
            self._texts[turn.time] = clipped(turn.request.event.text)
            if turn.is_tool_call:
                return
            self.messages += 1
            if turn.request.event.from_person:
                self._last_in_project[engine.project_key] = answered
            if turn.conversation.id and not turn.step.is_small_talk:
                self._last_in_conversation[turn.conversation.id, turn.conversation.agent] = turn

    def _record(self, engine: Engine, turn: Turn) -> None:
        save = partial(self.recorder.conversations.save, turn.conversation)
        record(self.recorder, engine, turn, save, partial(self._end_outage, turn))

    def _end_outage(self, turn: Turn) -> None:
        """The hook reports a failure once. After an answer, the next failure is a new one."""
        if turn.taken and (host := turn.request.host):
            for told in self.home.find_run_folder().glob(f"{hook.TOLD}{host.name}-*"):
                told.unlink(missing_ok=True)

    def _note_loads(self, visit: _Visit) -> None:
        engine, conversation = visit.engine, visit.conversation
        visit.indexing.await_read(visit.call.deadline)
        with self._lock:
            last = self._last_in_conversation.get((conversation.id, conversation.agent))
        loads = note_loads(engine.library, engine.scope, visit.request.event.used, conversation)
        self.recorder.record_loads(engine, visit.request, conversation, loads, last)


def judging_s(settings: Settings) -> float:
    """Return the time that a message's deadline allows for the judge."""
    judge = settings.judge
    return judge.timeout_s if judge.backend != "off" and judge.when == "before" else 0
