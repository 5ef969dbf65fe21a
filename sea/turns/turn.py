"""One message of a conversation, from its text to what the agent gets."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from sea.hosts.events import HookEvent
from sea.hosts.host import Host
from sea.hosts.registry import host_named
from sea.memory.references import required_by
from sea.models.deadline import time_limit
from sea.skills.paths import in_play
from sea.skills.skill import Skill
from sea.turns.context import (
    Context,
    Step,
    TaskSkill,
    activated,
    clipped,
    context_of,
    follow,
    read_request,
    within_limit,
)
from sea.turns.conversations import Answer, Conversation, Injected
from sea.turns.injection import Cause, Delivery, Injection, Recipient, Want, fit
from sea.turns.loads import loaded_by_host, version_of
from sea.turns.notes import NoteText, notes_for
from sea.turns.pins import copy_mark, pinned_skills
from sea.turns.tool_calls import Digest, skills_for_call

if TYPE_CHECKING:
    from sea.config import Scoring
    from sea.memory.memory import Memory
    from sea.routing.decision import Decision
    from sea.routing.router import Router
    from sea.routing.trace import Source
    from sea.turns.snapshot import Snapshot

_EMBEDDING_SHARE = 0.6  # of the time left; after that, keywords stand in for a stalled server
_HISTORY_MESSAGES = 3
_HISTORY_LENGTH = 1000
_LONGEST_WAIT_S = 60.0
MAX_REQUIRED = 5


@dataclass(frozen=True, slots=True)
class Query:
    """Asks for the decision alone, on the whole message. None stands for the setting."""

    history: Sequence[str] = ()  # the user's earlier messages, oldest first
    top_k: int = 5
    threshold: float | None = None
    scoring: Scoring | None = None


def _in_process_hash(text: str) -> str:
    return f"{hash(text):x}"


@dataclass(frozen=True, slots=True)
class Request:
    host: Host | None
    event: HookEvent
    message_hash: str = ""  # of the whole message, which `event` may hold only the ends of
    digest: Digest = _in_process_hash  # for the words of a failed test, if they may be stored
    observing: bool = False  # decide and log, but inject nothing
    judged: bool = False  # the configured judge takes part
    query: Query | None = None
    deadline: float = float("inf")  # on the monotonic clock; the judge's time comes on top
    began: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return min(max(self.deadline - time.monotonic(), 0), _LONGEST_WAIT_S)


@dataclass(slots=True)
class Turn:
    snapshot: Snapshot
    request: Request
    conversation: Conversation
    step: Step
    history: tuple[str, ...]  # the user's last few messages before this one
    forgettings: int  # the conversation's count of them, at the time
    decision: Decision
    injection: Injection = field(default_factory=Injection)
    offered: dict[str, Injected] = field(
        default_factory=dict
    )  # theirs once the hook takes the answer
    sources: dict[str, Source] = field(default_factory=dict)  # by the skill's key
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    elapsed_s: float = 0
    taken: bool = False
    answer: Answer | None = None
    has_new_cause: bool = False  # for withholding a skill from a tool call

    @property
    def router(self) -> Router:
        return self.snapshot.router

    @property
    def is_for_judge(self) -> bool:
        request = self.request
        return request.judged and request.event.from_person and not self.step.is_small_talk

    @property
    def is_tool_call(self) -> bool:
        return self.request.event.kind == "tool"

    @property
    def is_worth_recording(self) -> bool:
        """An agent makes hundreds of calls, and most bring nothing."""
        return not self.is_tool_call or self.has_new_cause or bool(self.injection.given)

    def hand_over(self) -> None:
        """The hook has printed the answer, so the agent now holds what was in it."""
        self.taken = True
        if self.conversation.forgettings == self.forgettings:
            self.conversation.receive(self.offered)
        if self.answer:
            self.answer.taken_at = time.monotonic()
            self.answer.taken.set()

    def offer(self, key: str, version: str, *, pointer: bool = False) -> None:
        turn, lasts = self.step.context.turn, self.request.event.lasts
        self.offered[key] = Injected(version=version, turn=turn, pointer=pointer, lasts=lasts)

    def holds(self, key: str, version: str, *, pointer: bool = False) -> bool:
        kept_turns = self.request.event.kept_turns
        return self.conversation.holds(key, version, pointer=pointer, kept_turns=kept_turns)


def decide(snapshot: Snapshot, request: Request, conversation: Conversation | None) -> Turn:
    router, conversation = snapshot.router, conversation or Conversation()
    if query := request.query:
        reading = router.read(request.event.message, request.event.reply)
        step = follow(
            router,
            replace(reading, from_person=request.event.from_person),
            context_of(router, query.history),
            top_k=query.top_k,
            threshold=query.threshold,
            scoring=query.scoring,
        )
        return Turn(snapshot, request, conversation, step, (), 0, step.decision)
    with time_limit(request.seconds_left * _EMBEDDING_SHARE):
        follow_event = _follow_call if request.event.kind == "tool" else _follow_conversation
        return follow_event(snapshot, request, conversation)


def _follow_call(snapshot: Snapshot, request: Request, conversation: Conversation) -> Turn:
    """A tool call is an aside to the conversation's subject. It repeats no skill in any form."""
    router, event = snapshot.router, request.event
    root = snapshot.scope.project.root if snapshot.scope.project else None

    def obstacle(key: str) -> Cause | None:
        if router.is_muted(key):
            return "muted"
        if request.observing:
            return "observing" if work.has_logged(key, "observing") else None
        return "already_given" if conversation.has(key, event.kept_turns) else None

    with conversation.lock:
        work, skills = conversation.state.work, router.index.competitors
        brought = skills_for_call(router, event, root, work, request.digest)
        causes = {row: obstacle(skills[row].key) for row in brought}
        # The others are decided on only for the log, so they must take no new skill's place.
        rows = [row for row, cause in causes.items() if not cause] or [
            row for row, cause in causes.items() if not work.has_logged(skills[row].key, cause)
        ]
        decision = router.decide_on_call({row: brought[row] for row in rows})
        step = Step(decision, "aside", Context(conversation.state.turn), decision.trace.reading)
        return Turn(snapshot, request, conversation, step, (), conversation.forgettings, decision)


def _follow_conversation(snapshot: Snapshot, request: Request, conversation: Conversation) -> Turn:
    router = snapshot.router
    message, state = within_limit(request.event.message), conversation.state
    top_k = max(5, router.settings.max_skills)
    reading = read_request(router, message, request.event.reply)
    with conversation.lock:
        if state.project != router.project:
            conversation.drop_subject()
            state.project = router.project
        history = conversation.history
        if request.event.from_person:
            step = follow(router, reading, Context(state.turn, state.task), top_k=top_k)
            state.turn, state.task = step.context.turn, dict(step.context.task)
            conversation.history = (*history, clipped(message, _HISTORY_LENGTH))[
                -_HISTORY_MESSAGES:
            ]
        else:  # a timer's message neither leans on the user's subject nor ends it
            reading = replace(reading, from_person=False)
            step = follow(router, reading, Context(state.turn - 1), top_k=top_k)
        forgettings = conversation.forgettings
    return Turn(snapshot, request, conversation, step, history, forgettings, step.decision)


def inject(turn: Turn, memory: Memory) -> None:
    """Fill in what the agent gets: skills in their forms, and notes."""
    host = turn.request.host or host_named("json")
    recipient = Recipient(host, turn.request.event, turn.snapshot.scope, turn.router.settings)
    left_to_host = _loaded_by_host(turn)
    wants = _update_task(turn)
    wants = _with_pins(turn, wants + _missed(turn, wants))
    if turn.is_tool_call and not (wants := wants + _muted_wants(turn)):
        return
    turn.sources = {want.skill.key: want.source for want in wants if want.source}
    versions: dict[str, str] = {}

    def deliver(wants: list[Want], earlier: Injection) -> Injection:
        wants = [w for w in wants if turn.is_tool_call or not turn.router.is_muted(w.skill.key)]
        versions.update({want.skill.key: version_of(want.skill) or "" for want in wants})
        return _deliver(turn, wants, versions, recipient, earlier, left_to_host)

    # Notes go first, with a share, or one long skill would leave them nothing.
    given = turn.conversation.state.given
    shared = any(w.sure and not (w.source == "pin" and w.skill.key in given) for w in wants)
    notes = _notes(turn, memory, recipient.budget // (2 if shared else 1))
    injection = deliver(wants, Injection(notes=tuple(each.text for each in notes)))
    if notes and _crowded_out(injection):
        without = deliver(wants, Injection())
        if _crowded_out(without) < _crowded_out(injection):  # the notes can come later
            injection, notes = without, []
    sure = [each.skill for each in injection.given if not each.is_suggestion]
    required = _required_wants(turn.snapshot, sure)
    turn.injection = deliver([w for w in required if w.skill.key not in versions], injection)
    for note in notes:
        turn.offer(note.key, note.version)
    for each in turn.injection.given:
        turn.offer(each.skill.key, versions[each.skill.key], pointer=each.form == "pointer")
    for skill in left_to_host:
        turn.offer(skill.key, version_of(skill) or "")
    for each in turn.injection.deliveries if turn.is_tool_call else ():
        if not each.form:
            turn.has_new_cause |= turn.conversation.state.work.log(each.skill.key, each.cause)
    turn.elapsed_s = time.monotonic() - turn.request.began


def _update_task(turn: Turn) -> list[Want]:
    """Add the judge's word to the conversation's task. Return the skills wanted, best first."""
    event, context = turn.request.event, turn.step.context
    verdicts = {each.key: each.judge.inject for each in turn.decision.candidates if each.judge}
    task = {key: each for key, each in context.task.items() if verdicts.get(key, True)}
    task |= {key: TaskSkill(context.turn, sure=True) for key, wanted in verdicts.items() if wanted}
    if event.from_person:
        turn.conversation.state.task = task
    wanted = {
        each.key: each.tier == "fast_pass" or (each.key in task and task[each.key].sure)
        for each in activated(turn.decision)
    }
    # "Go ahead" brings nothing new, but a host that drops our text needs the old again.
    if turn.step.relation == "assent" and event.kept_turns == 0:
        wanted = {key: each.sure for key, each in task.items()}
    trace = turn.decision.trace
    sources = {trace.index.competitors[row].key: each.source for row, each in trace.brought.items()}
    return [Want(trace.skill(key), sure, source=sources.get(key)) for key, sure in wanted.items()]


def _with_pins(turn: Turn, wants: list[Want]) -> list[Want]:
    """Put the pinned skills first, but for one that this very message refuses."""
    has = partial(turn.conversation.has, kept_turns=turn.request.event.kept_turns)
    pinned = {
        copy_mark(skill): Want(skill, sure=True, source="pin")
        for skill in pinned_skills(turn.snapshot, turn.request, has)
        if turn.is_tool_call or turn.decision.trace.verdict(skill.key).cause != "refused"
    }
    return [*pinned.values(), *(want for want in wants if copy_mark(want.skill) not in pinned)]


def _muted_wants(turn: Turn) -> list[Want]:
    """Return what a tool call would have brought, so that the log can say why it did not."""
    trace = turn.decision.trace
    skills = trace.index.competitors
    sources = {skills[r]: e.source for r, e in trace.brought.items() if skills[r] in trace.muted}
    sources |= dict.fromkeys(pinned_skills(turn.snapshot, turn.request, muted=True), "pin")
    return [Want(skill, sure=False, source=source) for skill, source in sources.items()]


def _required_wants(snapshot: Snapshot, injected: Iterable[Skill]) -> list[Want]:
    """Muted and manual-only skills stay away: another skill cannot ask for them."""
    if not snapshot.settings.procedural.enabled:
        return []
    router, wants = snapshot.router, dict[str, Want]()
    for skill in injected:
        for other in required_by(skill, snapshot.library):
            if other.automatic and not router.is_muted(other.key):
                advice = "is required by a skill above; load it"
                wants.setdefault(other.key, Want(other, sure=False, advice=advice))
    return list(wants.values())[:MAX_REQUIRED]


def with_required(snapshot: Snapshot, decision: Decision) -> Decision:
    """Add to `activated` the pointers that the hook would bring along.

    The original cosine rule activates only what passes its threshold, and so is left as it is.
    """
    if decision.mode == "cosine":
        return decision
    injected = [
        decision.trace.verdict(each.key).skill
        for each in decision.candidates
        if each.skill in decision.activated
        and (each.tier == "fast_pass" or (each.judge and each.judge.inject))
    ]
    required = [want.skill.id for want in _required_wants(snapshot, injected)]
    return replace(decision, activated=tuple(dict.fromkeys([*decision.activated, *required])))


def _missed(turn: Turn, wants: list[Want]) -> list[Want]:
    """Return what the last message went without, if its task goes on."""
    conversation = turn.conversation
    if turn.is_tool_call:
        return []
    keys, conversation.missed = conversation.missed - {want.skill.key for want in wants}, set()
    task = conversation.state.task if turn.request.event.from_person else {}
    return [Want(turn.decision.trace.skill(key), task[key].sure) for key in task if key in keys]


def _notes(turn: Turn, memory: Memory, room: int) -> list[NoteText]:
    if turn.request.observing or turn.is_tool_call:
        return []
    reading = None if turn.step.is_small_talk else turn.step.reading
    may_open = turn.conversation.id is not None
    return notes_for(memory, turn.snapshot, reading, room=room, held=turn.holds, may_open=may_open)


def _crowded_out(injection: Injection) -> int:
    """Count the sure skills that got only a pointer, for lack of room."""
    return sum(each.form == "pointer" and each.cause == "budget" for each in injection.deliveries)


def _deliver(
    turn: Turn,
    wants: list[Want],
    versions: dict[str, str],
    recipient: Recipient,
    earlier: Injection,
    left_to_host: list[Skill],
) -> Injection:
    """Return *earlier* with *wants* added."""
    deliveries = {
        want.skill.key: Delivery(want.skill, None, cause)
        for want in wants
        if (cause := _held_back(turn, want, versions[want.skill.key], left_to_host))
    }
    free = [want for want in wants if want.skill.key not in deliveries]
    for each in fit(free, recipient, earlier):
        key = each.skill.key
        repeated = each.form == "pointer" and turn.holds(key, versions[key], pointer=True)
        deliveries[key] = Delivery(each.skill, None, "already_given") if repeated else each
    more = tuple(deliveries[want.skill.key] for want in wants)
    return Injection(earlier.deliveries + more, earlier.notes)


def _held_back(turn: Turn, want: Want, version: str, left_to_host: list[Skill]) -> Cause | None:
    key, kept_turns = want.skill.key, turn.request.event.kept_turns
    if turn.router.is_muted(key):
        return "muted"
    if want.skill in left_to_host:
        return "host_loads"
    if not version:
        return "unreadable"
    if want.source not in ("file", "pin") and not _concerns_its_files(turn, want.skill):
        return "paths"
    if turn.request.observing:
        return "observing"
    if turn.is_tool_call and want.source not in ("pin", None):
        return "already_given" if turn.conversation.has(key, kept_turns) else None
    return "already_given" if turn.holds(key, version, pointer=not want.sure) else None


def _concerns_its_files(turn: Turn, skill: Skill) -> bool:
    """A skill with `paths` waits until the user names it, or such a file comes up."""
    return (
        not skill.paths
        or skill.key in turn.conversation.state.given
        or skill.key in turn.conversation.state.work.in_play
        or turn.decision.trace.verdict(skill.key).cause in ("requested", "taught")
        or in_play(skill.paths, [turn.decision.message, *turn.history])
    )


def _loaded_by_host(turn: Turn) -> list[Skill]:
    host, names = turn.request.host, turn.request.event.host_loads
    if not (host and names):
        return []
    stacked = host.most_stacked(turn.snapshot.scope.surroundings)
    left_out = turn.snapshot.library.left_out
    return loaded_by_host(host, names, stacked, turn.router.index.skills, left_out)
