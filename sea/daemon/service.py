"""Answering a hook: from its bytes to the host's format, and what is recorded afterwards."""

from __future__ import annotations

import os
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sea import hook
from sea.daemon.clerk import Clerk
from sea.daemon.glance import Glance
from sea.daemon.recent import Recent
from sea.daemon.setup import Setup, Setups, judging_s
from sea.daemon.warm_library import WarmLibrary
from sea.engine import Engine
from sea.hosts.agent_host import AgentHost
from sea.hosts.command_hooks import CommandHookHost
from sea.hosts.events import HookEvent
from sea.hosts.host import Host
from sea.hosts.surroundings import Surroundings
from sea.manage.activity import tokens_removed
from sea.skills.scope import Scope
from sea.store.home import Home
from sea.turns.client import DaemonError
from sea.turns.context import clipped
from sea.turns.conversations import Answer, Conversation, Conversations
from sea.turns.journal import Journal, find_run_folder
from sea.turns.loads import note_loads, record_loads
from sea.turns.recording import entry_of, log_turn, pass_to_learning
from sea.turns.turn import Request, Turn, take_turn

_RECEIPT_GRACE_S = 2.0  # after its deadline, for word that the hook took the answer
_TURNS_REMEMBERED = 32  # each keeps its generation of the index alive
_CONVERSATIONS_TOLD = 1000
_LONGEST_NAME = 200
_NO_MODEL = (
    "SEA's embedding model is not available, so it chooses skills by keywords alone and will "
    "miss some. `sea doctor` gives the cause."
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


@dataclass(frozen=True, slots=True)
class _Visit:
    """A call, once it is known which library it is for."""

    call: Call
    setup: Setup
    library: WarmLibrary
    sea: Engine  # that library, as this agent uses it
    request: Request
    conversation: Conversation
    probe: bool  # a test message, which is answered in any case and leaves no trace


class Service:
    """Safe to share between threads."""

    def __init__(self, home: Home) -> None:
        self.setups = Setups(home)
        self.journal = Journal(home)
        self.conversations = Conversations(home)
        self.clerk = Clerk(self.journal.note_failure)
        self.messages = 0
        self.lacked_vectors = False  # the last message did, though its library was indexed
        self._told: Recent[bool] = Recent(_CONVERSATIONS_TOLD)
        self._lock = threading.Lock()
        self._unclaimed: dict[str, tuple[float, Turn]] = {}  # with the hook's deadline
        self._last_in_project: Recent[Turn] = Recent(_TURNS_REMEMBERED)
        self._last_in_conversation: Recent[Turn] = Recent(_TURNS_REMEMBERED)

    def answer(self, call: Call) -> bytes:
        event, surroundings = call.unpack()
        if event.kind in ("start", "compact", "end") and event.conversation:
            subject_too = event.kind != "compact"
            self.conversations.forget(call.host.name, event.conversation, subject_too=subject_too)
        if event.kind != "end":  # any other event is a chance to load the library early
            visit = self._visit(call, event, surroundings)
            if event.kind == "message":
                with self.clerk.traffic.right_of_way():
                    return self._answer_message(visit)
            if event.kind == "skill_loaded" and not visit.probe:
                self._note_loads(visit)
        return call.host.render(event)

    def take(self, call_id: str) -> None:
        """The hook has printed its answer."""
        with self._lock:
            if call_id in self._unclaimed:
                _, turn = self._unclaimed.pop(call_id)
                turn.hand_over()
                self._record(turn)

    def give_up_on_overdue(self, *, everything: bool = False) -> None:
        """Record the answers that no hook took."""
        overdue = float("inf") if everything else time.monotonic() - _RECEIPT_GRACE_S
        with self._lock:
            for call_id, (deadline, turn) in list(self._unclaimed.items()):
                if deadline < overdue:
                    del self._unclaimed[call_id]
                    self._record(turn)

    @property
    def unrecorded(self) -> int:
        with self._lock:
            return len(self._unclaimed) + self.clerk.backlog

    @property
    def awaits_receipts(self) -> bool:
        with self._lock:
            return any(deadline > time.monotonic() for deadline, _ in self._unclaimed.values())

    def last_turn(self, project_key: str | None) -> Turn | None:
        """Return a person's last message in the project, with its decision's whole trace."""
        return self._last_in_project.get(project_key)

    def close(self) -> None:
        self.give_up_on_overdue(everything=True)
        self.clerk.finish()
        if setup := self.setups.latest:
            setup.close(wait_s=3)
            setup.libraries.sea.close()
        self.conversations.close()
        self.journal.close()

    def _visit(self, call: Call, event: HookEvent, surroundings: Surroundings) -> _Visit:
        setup, host = self.setups.current(), call.host
        if problem := self.setups.problem:
            self.journal.note_failure(host.name, f"Used the earlier settings. {problem}")
        probe = hook.PROBE in surroundings.defined
        if probe:  # so that the library that it warms is the one that real messages use
            surroundings = replace(surroundings, defined=surroundings.defined - {hook.PROBE})
        agent = (event.agent or surroundings.variable("SEA_AGENT") or "default")[:_LONGEST_NAME]
        conversation = self.conversations.of(
            host.name, None if probe else event.conversation, agent
        )
        scope = Scope.of(surroundings, home=self.setups.home, host=host.name)
        library = setup.libraries.get(conversation.follow_packages(host, event, scope))
        sea = library.sea.within(library.sea.scope, agent)
        request = Request(
            host,
            replace(event, message=clipped(event.message)),
            message_hash=sea.store.hash_message(event.message),
            observing=(call.observe or setup.observing) and not probe,
            deadline=call.deadline - judging_s(setup.settings),
            began=call.began,
        )
        return _Visit(call, setup, library, sea, request, conversation, probe)

    def _answer_message(self, visit: _Visit) -> bytes:
        call, request = visit.call, visit.request
        if not self.clerk.keep_up(call.deadline):
            raise DaemonError("Messages came faster than they could be recorded. Check the disk.")
        conversation = visit.conversation
        # A host runs each hook that is registered, at once. Without the lock, all would inject.
        with conversation.answering:
            last, position = conversation.last_answer, conversation.ledger.position
            was_taken = last is not None and last.await_receipt()
            event, message = request.event, (request.message_hash, request.observing)
            if event.transcript:
                event = replace(
                    event, reply=conversation.follow_transcript(call.host, event.transcript)
                )
            if last and was_taken and last.message == message and isinstance(call.host, AgentHost):
                unchanged = 0 < position == conversation.ledger.position
                if unchanged or call.began < last.taken_at:  # one message, through a second hook
                    return call.host.render(event)
            turn = self._take_turn(visit, replace(request, event=event), conversation)
            turn.answer = conversation.last_answer = Answer(message)
            if not visit.probe:
                self._remember(call, turn)
        injection = turn.injection
        skills = [each.skill.id for each in injection.given]
        context, notice = injection.text, injection.notice
        if warning := self._warning(visit, turn):
            if isinstance(call.host, CommandHookHost):
                notice = f"{notice}\n{warning}".strip()
            elif call.slim:
                context = f"{hook.through_agent(warning)}\n\n{context}".strip()
        return call.host.render(event, context, notice, skills)

    def _take_turn(self, visit: _Visit, request: Request, conversation: Conversation) -> Turn:
        judge = None if visit.probe else visit.setup.judge
        if visit.library.will_be_late(request.deadline):
            with visit.library.traffic.right_of_way():
                glance = Glance(visit.sea, request.event.message, request.deadline)
                router = glance.router_in_time()
                turn = take_turn(glance, router, request, conversation, judge)
            turn.workspace = visit.sea  # `why` and learning can wait for the whole library
        else:
            router = visit.library.router(request.deadline)
            turn = take_turn(visit.sea, router, request, conversation, judge)
        return turn

    def _warning(self, visit: _Visit, turn: Turn) -> str:
        """Return what may have cost this message a skill, once in each conversation."""
        library, warning = visit.library, ""
        if turn.step.is_small_talk or (library.is_loaded and not library.sea.library.skills):
            return ""
        wants_vectors = visit.setup.settings.embedding.backend != "off"
        lacks_vectors = wants_vectors and turn.decision.mode == "keyword"
        self.lacked_vectors = lacks_vectors and not library.is_indexing
        if self.lacked_vectors or visit.setup.libraries.model_problem:
            warning = _NO_MODEL
        elif (lacks_vectors or not library.is_loaded) and not turn.decision.activated:
            warning = _STILL_INDEXING if visit.call.slim else ""  # else the host lists them
        told = visit.call.host.name, turn.request.event.conversation, warning
        if not warning or visit.probe or turn.request.observing or self._told.get(told):
            return ""
        self._told.put(told, True)
        return warning

    def _remember(self, call: Call, turn: Turn) -> None:
        with self._lock:
            self.messages += 1
            self._unclaimed[call.id] = call.deadline, turn
        if turn.request.event.from_person:
            self._last_in_project.put(turn.workspace.project_key, turn)
        if turn.conversation.id and not turn.step.is_small_talk:
            self._last_in_conversation.put((turn.conversation.id, turn.conversation.agent), turn)

    def _record(self, turn: Turn) -> None:
        assert turn.request.host
        self.clerk.submit(
            turn.request.host.name,
            partial(self.conversations.save, turn.conversation),
            partial(log_turn, turn),
            lambda: self.journal.add(entry_of(turn, tokens_removed(turn))),
            partial(pass_to_learning, turn),
            partial(self._end_outage, turn),
        )

    def _end_outage(self, turn: Turn) -> None:
        """The hook tells of a failure once. After an answer, the next failure is a new one."""
        if turn.taken and (host := turn.request.host):
            for told in find_run_folder(self.setups.home).glob(f"{hook.TOLD}{host.name}-*"):
                told.unlink(missing_ok=True)

    def _note_loads(self, visit: _Visit) -> None:
        visit.library.await_skills(visit.call.deadline)
        conversation = visit.conversation
        last = self._last_in_conversation.get((conversation.id, conversation.agent))
        loads = note_loads(visit.sea, visit.request, conversation)
        self.clerk.submit(
            visit.call.host.name,
            partial(self.conversations.save, conversation),
            partial(record_loads, visit.sea, visit.request, loads, last),
        )
