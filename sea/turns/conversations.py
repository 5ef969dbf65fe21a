"""What each conversation has been given, on disk, and what its user said, in memory alone."""

from __future__ import annotations

import hashlib
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from sea.errors import StorageError, UnreachableError
from sea.hosts.events import HookEvent
from sea.hosts.host import Host
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import read_tail, rows_backwards
from sea.skills.scope import Scope
from sea.store.store import ConversationStates
from sea.text.records import Record, from_json, to_json
from sea.turns.context import TaskSkill
from sea.turns.tool_calls import Work

KEPT_IN_MEMORY = 4096
_KEPT_INJECTED = 200
_KEPT_PACKAGES = 32
_RECEIPT_S = 0.5


class Injected(Record, frozen=True, omit_defaults=True):
    version: str  # of the skill or note
    turn: int
    pointer: bool = False
    loaded: bool = False  # by the agent itself
    lasts: bool = False  # until a compaction, though the host drops other injected text
    position: int = -1  # in the transcript, at the time; -1 if that was in an earlier transcript


class ConversationState(msgspec.Struct, omit_defaults=True):
    """The part of a conversation that outlives the daemon. Replace its dicts; never edit them."""

    turn: int = 0
    has_begun: bool = False  # it has had a message or, if it is a subagent's, its task
    project: str | None = None
    given: dict[str, Injected] = {}  # by the skill's key
    task: dict[str, TaskSkill] = {}
    transcript: str = ""  # its id, hashed
    position: int = 0  # its size at the last message
    packages: tuple[str, ...] = ()  # of a monorepo, whose own skills it has gained
    work: Work = msgspec.field(default_factory=Work)


_UNUSED = to_json(ConversationState())


@dataclass(slots=True)
class Answer:
    """An answer to a hook, which the agent holds only once the hook has printed it."""

    message: tuple[str, bool]  # its hash, and whether the hook only observes
    taken: threading.Event = field(default_factory=threading.Event)
    made_at: float = field(default_factory=time.monotonic)
    taken_at: float = 0

    def await_receipt(self) -> bool:
        """Say whether the hook took it. One that is slower than this has died or given up."""
        return self.taken.wait(self.made_at + _RECEIPT_S - time.monotonic())


@dataclass(slots=True)
class Conversation:
    id: str | None = None  # hashed; None if the host names none, and then nothing is remembered
    agent: str = ""
    state: ConversationState = field(default_factory=ConversationState)
    history: tuple[str, ...] = ()  # the last few messages, for the judge
    forgettings: int = 0  # an answer that a compaction overtook must not count as given
    lock: threading.Lock = field(default_factory=threading.Lock)
    answering: threading.Lock = field(default_factory=threading.Lock)  # one message at a time
    last_answer: Answer | None = None
    last_scope: tuple[Surroundings, Scope] | None = None  # and what it was worked out from
    stored: str | None = None  # its state in the store, when it was last pulled or pushed
    is_ahead: bool = False  # of the store, which was out of reach
    # Skills held back as given, when a rewind that did not show yet had cut them out.
    missed: set[str] = field(default_factory=set)
    last_call: str = ""  # the host's id for the last tool call

    def holds(self, key: str, version: str, *, pointer: bool, kept_turns: int | None) -> bool:
        """Say whether the agent can still see this version, in at least this form."""
        injected = self.state.given.get(key)
        if injected is None or injected.version != version or (injected.pointer and not pointer):
            return False
        age = self.state.turn - injected.turn
        return injected.lasts or kept_turns is None or age <= kept_turns

    def has(self, key: str, kept_turns: int | None) -> bool:
        """Say whether the agent can still see any version, in any form."""
        held = self.state.given.get(key)
        return bool(held and self.holds(key, held.version, pointer=True, kept_turns=kept_turns))

    def receive(self, given: dict[str, Injected]) -> None:
        earlier = [each for each in self.state.given.items() if each[0] not in given]
        new = [(key, injected.but(position=self.state.position)) for key, injected in given.items()]
        self.state.given = dict([*earlier, *new][-_KEPT_INJECTED:])

    def follow_transcript(self, host: Host, path: Path) -> str:
        """Return the agent's last reply, and forget what a rewind has cut out."""
        if not os.path.isfile(path):  # noqa: PTH113 - is_file can raise; a pipe would never end
            return ""
        state, before = self.state, self.state.given
        if state.transcript not in ("", _transcript_id(path.stem)):
            base, size = host.transcript_base(path) or ("", 0)
            kept = size if _transcript_id(base) == state.transcript else -1
            state.position, state.given = (
                0,
                {
                    key: injected.but(position=-1)
                    for key, injected in before.items()
                    if injected.position < kept
                },
            )
        state.transcript = _transcript_id(path.stem)
        try:
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                messages = host.messages_backwards(rows_backwards(file, size))
                tail = read_tail(messages, size, state.position if state.given else size)
        except OSError:
            return ""
        if size < state.position:
            tail.rewound.append(range(size, state.position + 1))
        state.position, state.given = (
            size,
            {
                key: injected
                for key, injected in state.given.items()
                if not any(injected.position in span for span in tail.rewound)
            },
        )
        self.missed = {
            key
            for key in before.keys() - state.given.keys()
            if key in state.task and state.task[key].turn > before[key].turn
        }
        return tail.reply

    def follow_packages(self, host: Host, event: HookEvent, scope: Scope) -> Scope:
        """Return *scope* with the packages that the conversation has worked in, up to *event*."""
        state, around = self.state, scope.surroundings
        if scope.project is None:
            return scope
        if new := host.packages_entered(event, around, state.packages, state.position):
            with self.lock:
                state.packages = tuple(dict.fromkeys([*state.packages, *new]))[-_KEPT_PACKAGES:]
        return scope.but(surroundings=around.but(packages=tuple(sorted(state.packages))))

    def forget(self, *, subject_too: bool) -> None:
        self.state.given, self.last_answer = {}, None
        self.forgettings += 1
        if subject_too:
            self.drop_subject()
            self.state.has_begun, self.state.work = False, Work()

    def drop_subject(self) -> None:
        self.state.task = {}
        self.history = ()


def _transcript_id(name: str) -> str:
    """Hosts end a transcript's name with its UUID."""
    return conversation_id("", name[-36:])


def conversation_id(host: str, name: str) -> str:
    return hashlib.sha256(f"{host}\0{name}".encode(errors="replace")).hexdigest()[:24]


class Conversations:
    """Safe to share between threads. Agents that share a conversation each have their own."""

    def __init__(
        self, stored: ConversationStates, later: Callable[[Callable[[], object]], None]
    ) -> None:
        """*later* takes a write to repeat until the store is back."""
        self._stored, self._later = stored, later
        self._open: OrderedDict[tuple[str, str], Conversation] = OrderedDict()
        self._lock = threading.Lock()
        self._writing = threading.Lock()  # or a save could bring back what was just forgotten

    def __len__(self) -> int:
        return len(self._open)

    def of(self, host: str, name: str | None, agent: str, *, load: bool = True) -> Conversation:
        """Without *load*, one that is not open comes back empty, for a caller that will `pull`."""
        if name is None:
            return Conversation(agent=agent)
        key = conversation_id(host, name), agent
        with self._lock:
            if (conversation := self._open.get(key)) is None:
                conversation = self._open[key] = Conversation(*key)
                if load:
                    self.pull(conversation)
            self._open.move_to_end(key)
            if len(self._open) > KEPT_IN_MEMORY:
                self._open.popitem(last=False)
        return conversation

    def save(self, conversation: Conversation) -> None:
        if conversation.id is None:
            return
        with self._writing:
            state = to_json(conversation.state)
            self._stored.save(conversation.id, conversation.agent, state)

    def pull(self, conversation: Conversation) -> None:
        """Take up what another process has stored. Without the store, go on from memory."""
        with suppress(StorageError):
            self._pull(conversation)

    def push(self, conversation: Conversation) -> bool:
        """Store it, or return False if another process has done so since the `pull`."""
        with suppress(StorageError):
            try:
                return self._push(conversation)
            except UnreachableError:
                conversation.is_ahead = True
                self._later(partial(self._catch_up, conversation))
        return True

    def forget(self, host: str, name: str, agent: str | None = None, *, subject_too: bool) -> None:
        """Note that what was injected is gone. After a compaction, the subject goes on."""
        if agent:
            conversation = self.of(host, name, agent, load=False)
            with conversation.answering:
                self.pull(conversation)
                conversation.forget(subject_too=subject_too)
                self.push(conversation)
            return
        hashed = conversation_id(host, name)
        with self._lock, self._writing:
            conversations = [each for each in self._open.values() if each.id == hashed]
            for conversation in conversations:
                conversation.forget(subject_too=subject_too)
            try:
                self._stored.forget(hashed)
            except UnreachableError:
                self._later(partial(self._stored.forget, hashed))
                return
            for conversation in conversations:
                conversation.stored = None

    def _pull(self, conversation: Conversation) -> None:
        if conversation.id is None:
            return
        text = self._stored.load(conversation.id, conversation.agent)
        if text != conversation.stored:
            conversation.stored, own = text, conversation.state
            with suppress(ValueError):
                theirs = from_json(text or "{}", ConversationState)
                if conversation.is_ahead:  # the agent holds what either has given
                    own.given = theirs.given | own.given
                else:
                    conversation.state = theirs

    def _push(self, conversation: Conversation) -> bool:
        name, before, text = conversation.id, conversation.stored, to_json(conversation.state)
        if name is not None and text != (before or _UNUSED):
            if not self._stored.replace(name, conversation.agent, text, expected=before):
                conversation.stored = ""  # so that the next `pull` reads it again
                return False
            conversation.stored = text
        conversation.is_ahead = False
        return True

    def _catch_up(self, conversation: Conversation) -> None:
        """Store what was given during an outage, so that no other process gives it again."""
        with conversation.answering:
            conversation.is_ahead = True
            while conversation.is_ahead:
                self._pull(conversation)
                self._push(conversation)
