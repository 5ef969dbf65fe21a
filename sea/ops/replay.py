"""Past conversations run through the engine, and compared with the agent's choices."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from sea.engine import Engine
from sea.hosts.events import HookEvent
from sea.hosts.host import AgentHost, Listing
from sea.hosts.registry import AGENT_HOSTS, agent_host_named
from sea.hosts.transcripts import Exchange, ReadStats
from sea.index.progress import no_progress
from sea.ops.connect import Outcome, as_host_sees, host_listings, stopped_after
from sea.phrases import shortened
from sea.routing.decision import Decision
from sea.routing.learning.signals import learn_from_choices
from sea.skills.scope import Project
from sea.skills.skill import Skill
from sea.store.state import conversation_hash
from sea.text.encoding import estimate_tokens
from sea.text.files import newest_first, real
from sea.turns.context import within_limit
from sea.turns.conversations import Conversation, Injected
from sea.turns.loads import skill_used, version_of
from sea.turns.turn import Request, Turn

Agreement = Literal["both", "only_sea", "only_agent"]

log = logging.getLogger(__name__)

PREVIEW_S = 3.0
_LONGEST_SAMPLE = 200
_CHOICES_AT_ONCE = 100
_LIBRARIES_KEPT = 4
_FOLDERS_KEPT = 256
_SKILLS_SHOWN = 3


@dataclass(slots=True)
class SkillRecord:
    """A skill counts once in a conversation, however often it comes up."""

    counts: Counter[Agreement] = field(default_factory=Counter)
    samples: dict[Agreement, str] = field(default_factory=dict)  # the latest message of each kind
    brought_by: Counter[str] = field(default_factory=Counter)  # "message", or a `trace.Source`


@dataclass(slots=True)
class HostRecord:
    host: str
    transcripts: int = 0
    messages: int = 0
    injections: int = 0  # messages that would have got something, at once or during their work
    tokens_injected: int = 0
    # By the condition that decides the host's budget, summed over the messages.
    tokens_saved: Counter[str] = field(default_factory=Counter)
    stats: ReadStats = field(default_factory=ReadStats)

    def to_dict(self) -> dict[str, object]:
        return {
            "host": self.host,
            "transcripts": self.transcripts,
            "messages": self.messages,
            "injections": self.injections,
            "tokens_injected": self.tokens_injected,
            "slim": [
                {
                    "condition": condition,
                    "tokens_saved_per_request": self.saved_on_a_request(condition),
                }
                for condition in self.tokens_saved
            ],
            "lines": self.stats.lines,
            "skipped_lines": self.stats.skipped,
            "unreadable": [{"path": path, "cause": cause} for path, cause in self.stats.unreadable],
        }

    def saved_on_a_request(self, condition: str) -> int:
        return round(self.tokens_saved[condition] / (self.messages or 1))


@dataclass(slots=True)
class Report:
    hosts: list[HostRecord] = field(default_factory=list)
    skills: dict[str, SkillRecord] = field(default_factory=dict)
    unknown_loads: int = 0  # of skills that are built into the host, or no longer installed
    learned: int | None = None  # how many signals are new; None unless asked to learn

    def note(self, skill: str, agreement: Agreement, message: str) -> None:
        record = self.skills.setdefault(skill, SkillRecord())
        record.counts[agreement] += 1
        record.samples[agreement] = message[:_LONGEST_SAMPLE]

    def total(self, agreement: Agreement) -> int:
        return sum(each.counts[agreement] for each in self.skills.values())

    def busiest(self) -> list[tuple[str, SkillRecord]]:
        return sorted(self.skills.items(), key=lambda item: (-item[1].counts.total(), item[0]))

    def to_dict(self) -> dict[str, object]:
        kinds = get_args(Agreement)
        return {
            "messages": sum(each.messages for each in self.hosts),
            "skipped_lines": sum(each.stats.skipped for each in self.hosts),
            **{kind: self.total(kind) for kind in kinds},
            "unknown_loads": self.unknown_loads,
            "learned": self.learned,
            "hosts": [each.to_dict() for each in self.hosts],
            "skills": [
                {
                    "skill": name,
                    **{kind: each.counts[kind] for kind in kinds},
                    "samples": each.samples,
                    "brought_by": dict(each.brought_by),
                }
                for name, each in self.busiest()
            ],
        }


class AgentChoices:
    """Learns from the skills that the agent loaded by itself, and stores that in batches."""

    def __init__(self) -> None:
        self._engine: Engine | None = None
        self._waiting: list[tuple[Decision, Skill]] = []
        self._offered_in: dict[str, set[str | None]] = {}
        self._learned = 0

    def add(self, engine: Engine, turn: Turn, skill: Skill, conversation: str) -> None:
        if engine is not self._engine or len(self._waiting) >= _CHOICES_AT_ONCE:
            self.finish()
        self._engine = engine
        if not self._was_offered(self._engine, skill, conversation):
            self._waiting.append((turn.decision, skill))

    def finish(self) -> int:
        """Store what is waiting, and return how many signals are new in all."""
        if self._engine and self._waiting:
            self._engine.record()
            store, router = self._engine.store, self._engine.router(embed=False)
            self._learned += learn_from_choices(store, router, self._waiting)
            self._waiting = []
        return self._learned

    def _was_offered(self, engine: Engine, skill: Skill, conversation: str) -> bool:
        """If SEA offered the skill in that conversation, the load was not the agent's idea."""
        if skill.key not in self._offered_in:
            injections = engine.store.of(skill).events("injection")
            self._offered_in[skill.key] = {each.conversation for each in injections}
        return conversation_hash(conversation) in self._offered_in[skill.key]


@dataclass(frozen=True, slots=True)
class Selection:
    files: Sequence[Path] = ()  # of the engine's host, in place of all that it keeps
    since: datetime | None = None
    project: Project | None = None


@dataclass(frozen=True, slots=True)
class ReplayedMessage:
    """One message, with the work that followed it, in which SEA or the agent chose a skill."""

    host: str
    time: datetime | None
    message: str
    injected: tuple[str, ...]
    loaded: tuple[str, ...]
    brought_by: dict[str, str]  # for each that was injected


def replay(
    engine: Engine,
    selection: Selection,
    *,
    learn: bool = False,
    observer: Callable[[ReplayedMessage], None] | None = None,
    report: Report | None = None,
) -> Report:
    """Compare SEA with the agent, on today's skills. Only *learn* stores anything.

    A caller that may stop it, by raising from `engine.progress`, gives the *report* to fill.
    """
    report, scope = report or Report(), engine.scope
    choices = AgentChoices() if learn else None
    for host in (agent_host_named(scope.host),) if scope.host else AGENT_HOSTS:
        if paths := selection.files or host.transcripts(scope.surroundings):
            _HostReplay(engine, host, selection, report, choices, observer).read(paths)
    if choices:
        report.learned = choices.finish()
    return report


@dataclass(frozen=True, slots=True)
class _Library:
    engine: Engine
    listings: tuple[Listing, ...]


@dataclass(slots=True)
class _ReplayState:
    """One conversation so far. Skills are named by id, with the message that brought each up."""

    conversation: Conversation = field(default_factory=Conversation)
    offered: dict[str, str] = field(default_factory=dict)
    loaded: set[str] = field(default_factory=set)


class _HostReplay:
    def __init__(
        self,
        engine: Engine,
        host: AgentHost,
        selection: Selection,
        report: Report,
        choices: AgentChoices | None,
        observer: Callable[[ReplayedMessage], None] | None,
    ) -> None:
        self._engine, self._host, self._selection = engine, host, selection
        self._report, self._choices, self._observer = report, choices, observer
        self._record, self._transcripts = HostRecord(host.name), 0
        self._library_of = lru_cache(_LIBRARIES_KEPT)(self._open_library)
        self._project_at = lru_cache(_FOLDERS_KEPT)(self._find_project)

    def read(self, paths: Sequence[Path]) -> None:
        self._report.hosts.append(self._record)
        self._transcripts = len(paths)
        for path in paths:
            self._record.transcripts += 1
            for _, exchanges in groupby(self._exchanges(path), lambda each: each.conversation):
                self._replay_conversation(exchanges)
            self._show_progress(self._record.transcripts)

    def _show_progress(self, done: int) -> None:
        self._engine.progress(f"Replaying {self._host.title}", done, self._transcripts)

    def _exchanges(self, path: Path) -> Iterator[Exchange]:
        since, project = self._selection.since, self._selection.project
        for each in self._host.read_transcript(path, self._record.stats):
            self._show_progress(self._record.transcripts - 1)
            is_recent = since is None or each.time is None or each.time >= since
            its_own = self._project_at(each.cwd)
            if is_recent and (project is None or (its_own and its_own.key == project.key)):
                yield each

    def _replay_conversation(self, exchanges: Iterator[Exchange]) -> None:
        state = _ReplayState()
        for exchange in exchanges:
            library = self._library_of(self._project_at(exchange.cwd))
            turn = self._take_turn(library, state, exchange)
            brought, loaded = self._note_offers(state, turn, turn), []
            for call in exchange.calls:
                self._show_progress(self._record.transcripts - 1)
                if call.kind == "tool":
                    at_work = self._answer(library, state, call)
                    brought |= self._note_offers(state, at_work, turn)
                else:
                    loaded += self._note_loads(library.engine, state, turn, call, exchange)
            self._record.injections += bool(brought)
            if self._observer and (brought or loaded):
                said = self._host.name, exchange.time, turn.decision.message
                self._observer(ReplayedMessage(*said, tuple(brought), tuple(loaded), brought))
        for name in state.offered.keys() - state.loaded:
            self._report.note(name, "only_sea", state.offered[name])

    def _take_turn(self, library: _Library, state: _ReplayState, exchange: Exchange) -> Turn:
        host, record = self._host, self._record
        cwd = library.engine.scope.surroundings.cwd
        event = host.parse(host.test_payload(within_limit(exchange.message), cwd))
        record.messages += 1
        record.tokens_saved.update({each.condition: each.tokens_saved for each in library.listings})
        return self._answer(library, state, event.but(reply=exchange.reply))

    def _answer(self, library: _Library, state: _ReplayState, event: HookEvent) -> Turn:
        turn = library.engine.handle(Request(self._host, event), state.conversation)
        turn.hand_over()
        self._record.tokens_injected += estimate_tokens(turn.injection.text)
        return turn

    def _note_offers(self, state: _ReplayState, turn: Turn, asked: Turn) -> dict[str, str]:
        """Return what brought each skill that *turn* gave. *asked* is the person's last message."""
        message, brought = asked.decision.message, dict[str, str]()
        for each in turn.injection.deliveries:
            name, source = each.skill.id, turn.sources.get(each.skill.key, "message")
            if each.form:
                brought[name] = source
            if (each.form or each.cause == "host_loads") and name not in state.offered:
                state.offered[name] = turn.request.event.text if turn.is_tool_call else message
                self._report.skills.setdefault(name, SkillRecord()).brought_by[source] += 1
            if each.cause == "host_loads" and name not in state.loaded:
                state.loaded.add(name)
                self._report.note(name, "both", message)
        return brought

    def _note_loads(
        self, engine: Engine, state: _ReplayState, turn: Turn, call: HookEvent, exchange: Exchange
    ) -> list[str]:
        seen, message = turn.snapshot, turn.decision.message
        found = [skill_used(seen.library, seen.scope, use) for use in call.used]
        self._report.unknown_loads += found.count(None)
        for skill in filter(None, found):
            version, number = version_of(skill) or "", turn.step.context.turn
            injected = Injected(version=version, turn=number, loaded=True)
            state.conversation.receive({skill.key: injected})
            if skill.id not in state.loaded:
                state.loaded.add(skill.id)
                agreed = skill.id in state.offered
                self._report.note(skill.id, "both" if agreed else "only_agent", message)
                if self._choices and not turn.step.is_small_talk:
                    self._choices.add(engine, turn, skill, exchange.conversation)
        return [skill.id for skill in found if skill]

    def _find_project(self, cwd: Path | None) -> Project | None:
        """A folder that is gone still belongs to the repository that it was in."""
        if cwd is None or not cwd.is_absolute():
            return None
        user_home = self._engine.scope.surroundings.user_home
        nearest = next(filter(os.path.isdir, (cwd, *cwd.parents)), None)
        if nearest == cwd:
            return Project.around(cwd, user_home)
        return Project.in_git(real(nearest), user_home) if nearest else None

    def _open_library(self, project: Project | None) -> _Library:
        scope = self._engine.scope
        cwd = project.root if project else scope.surroundings.user_home
        scope = scope.but(surroundings=scope.surroundings.but(cwd=cwd))
        seen = self._engine.within(scope.but(project=project, host=self._host.name))
        return _Library(seen, host_listings(seen, self._host))


@dataclass(slots=True)
class Preview:
    """The end of `sea connect`: a short replay of the latest conversations."""

    record: HostRecord
    transcripts: int = 0  # found, of which the record may have read only the latest
    is_complete: bool = False
    by_keywords: bool = False  # the vectors are still being made
    times: Counter[str] = field(default_factory=Counter)  # that each skill would have been injected
    samples: dict[str, str] = field(default_factory=dict)

    def note(self, replayed: ReplayedMessage) -> None:
        self.times.update(replayed.injected)
        if sample := shortened(replayed.message[: 10 * _LONGEST_SAMPLE], _LONGEST_SAMPLE):
            for skill in replayed.injected:
                if replayed.brought_by[skill] == "message":  # else the message would mislead
                    self.samples.setdefault(skill, sample)

    @property
    def busiest(self) -> list[tuple[str, int, str]]:
        most = self.times.most_common(_SKILLS_SHOWN)
        return [(skill, times, self.samples.get(skill, "")) for skill, times in most]

    def to_dict(self) -> dict[str, object]:
        return self.record.to_dict() | {
            "transcripts_found": self.transcripts,
            "complete": self.is_complete,
            "by_keywords": self.by_keywords,
            "skills": [
                {"skill": skill, "times": times, "sample": sample}
                for skill, times, sample in self.busiest
            ],
        }


def preview(engine: Engine, outcome: Outcome) -> Preview:
    """Replay the newest transcripts for `PREVIEW_S`. It stores nothing and never raises."""
    host, site = outcome.host, outcome.site
    seen, report, found = as_host_sees(engine, host), Report(), Preview(HostRecord(host.name))
    found.by_keywords = outcome.lacks_vectors
    seen.progress = no_progress
    try:
        files = list(newest_first(host.transcripts(seen.scope.surroundings)))
        found.transcripts = len(files)
        # A model server would be sent old messages unasked, and may be slow.
        if files and seen.settings.embedding.backend in ("onnx", "off"):
            selection = Selection(files, project=seen.scope.project if site.project else None)
            with stopped_after(seen, PREVIEW_S):  # also while a project's skills are indexed
                replay(seen, selection, observer=found.note, report=report)
                found.is_complete = True
    except Exception as error:  # the host is connected, whatever its transcripts hold
        log.warning("Your past conversations could not be replayed: %s", error)
    found.record = next(iter(report.hosts), found.record)
    found.is_complete |= not found.transcripts
    return found
