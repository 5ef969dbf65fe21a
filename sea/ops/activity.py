"""The hook's decisions as rows that a person can read and correct.

A row's text comes from the daemon's memory or the host's transcript, and is never written.
A correction is a person's feedback, so it stores no text either.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

from cachetools import LRUCache

from sea.engine import Engine
from sea.errors import NotFoundError, SeaError, UsageError
from sea.hosts.host import AgentHost, CommandHookHost
from sea.hosts.registry import AGENT_HOSTS
from sea.hosts.transcripts import ReadStats, first_prompt
from sea.index.terms import split_words, term_of, terms_of
from sea.models.kinds import KINDS
from sea.ops.daemon_client import DaemonClient
from sea.ops.feedback import Marked, await_recording, mark, unmark
from sea.ops.teach import OBSTACLES
from sea.ops.wording import command, quoted_series
from sea.routing.files import describe_type
from sea.skills.scope import Scope
from sea.skills.skill import Skill
from sea.store.decisions import LoggedDecision, SkillOutcome
from sea.store.lessons import read_signals, signals_revision
from sea.store.state import conversation_hash
from sea.store.store import Cursor
from sea.store.tenants import scope_key
from sea.text.files import file_stamp, newest_first
from sea.turns.context import clipped
from sea.turns.tool_calls import trigger_text

TextSource = Literal["daemon", "transcript"]
_Key = tuple[str | None, str]  # the hashes of a conversation and of a text
_Marks = Mapping[str, Mapping[str, tuple[Skill, bool]]]  # by a message's hash and a skill's key

_TENANT = scope_key("")
_TRANSCRIPTS_KEPT = 32
_PROJECTS_KEPT = 16
_WRITTEN_BEFORE = timedelta(days=1)  # a host may write a message before its hook runs
_MOST_PASSED_OVER = 2
_WORDS_READ = 2000  # characters of a message

_EVENTS = {"file": "file", "command": "command", "task": "to-do item", "pin": "pin"}
_BY_VERDICT = {
    "requested": "the message asks for it by name",
    "taught": "this very message was taught for it, or marked as right",
    "confident": "its score is enough",
    "pointer": "its score is enough for a pointer only",
    "ongoing": "an earlier message brought it, and this one follows up",
    "muted": "it is muted",
    "manual_only": "it is manual-only, and was not asked for",
    "disabled": "its host has disabled it",
    "refused": "the message says not to use it",
    "mentioned": "the message speaks of it, and does not ask for it",
    "taught_not": "this very message was taught as wrong for it, or marked so",
    "cold_topic": "the message raises one of its cold topics",
    "outranked": "its score is too low, and another's is higher",
    "under_threshold": "its score is too low",
    "max_skills": "better skills took all the places",
    "inject_setting": "the inject setting holds it back",
}
_BY_CAUSE = {
    "already_given": "this conversation was already given it",
    "budget": "it does not fit the budget",
    "deadline": "the answer came too late for the hook",
    "host_acts": "only the host can run it",
    "host_loads": "the host loads it itself",
    "inject_setting": 'inject is "pointers"',
    "muted": "it is muted",
    "observing": "the hook only observes",
    "paths": "the conversation names none of its files",
    "unreadable": "its file could not be read",
}
_LABELS = {"cold_topic": "cold", "taught_not": "ruled out", "observing": "only observed"}


@dataclass(frozen=True, slots=True)
class SkillLine:
    """What became of one skill."""

    outcome: SkillOutcome
    label: str  # its form, or in a word or two why it has none
    why: str
    mark: bool | None
    choices: tuple[bool, ...]  # the marks that would mean something


@dataclass(frozen=True, slots=True)
class ActivityRow:
    entry: LoggedDecision
    project: str  # its name
    event: str
    text: str | None
    origin: TextSource | None
    lines: Sequence[SkillLine]
    others: Mapping[str, bool]  # a person's marks on skills that have no line
    takes_others: bool

    @property
    def no_text(self) -> str:
        """What to say in the place of the text."""
        if _tenant(self.entry):
            return "A tenant's text is never shown."
        what = "call" if self.entry.event == "tool" else "message"
        return f"Neither the daemon's memory nor a transcript of yours has this {what}."

    @property
    def silence(self) -> str:
        """Why no skill came, where no line says so."""
        if self.lines:
            return ""
        if self.entry.relation in ("assent", "aside"):
            return "it is small talk"
        return "none comes near it"


class Activity:
    """Safe to share between threads. What it has read, it keeps in memory until that changes."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store
        self._lock = threading.RLock()
        self._cursor: Cursor | None = None
        self._revision = 0
        self._engines: LRUCache[str | None, Engine] = LRUCache(_PROJECTS_KEPT)
        self._marks: dict[Scope, _Marks] = {}
        self._transcripts: LRUCache[Path, tuple[object, dict[_Key, str]]] = LRUCache(
            _TRANSCRIPTS_KEPT
        )

    def revision(self) -> int:
        """Return a number that changes when a skill or a mark may have."""
        with self._lock:
            self._cursor, skills, lessons = self._store.changes(self._cursor)
            if skills:
                self._engines.clear()
            if skills or lessons != frozenset():
                self._marks.clear()
                self._revision += 1
            return self._revision

    def rows(
        self, entries: Sequence[LoggedDecision], *, with_text: bool = True
    ) -> list[ActivityRow]:
        with self._lock:
            self.revision()
            texts = self._texts(entries) if with_text else {}
            return [self._row(each, *texts.get(each.number, (None, None))) for each in entries]

    def entry(self, number: int) -> LoggedDecision:
        """Return a decision that is this user's to correct."""
        entry = self._store.decisions.numbered(number) if 0 < number < 2**63 else None
        if entry is None:
            raise NotFoundError(f"There is no row {number}. See the rows with: sea status --recent")
        if tenant := _tenant(entry):
            raise UsageError(
                f"Row {number} is the tenant {tenant}'s, and a correction here would hold for "
                "all. A tenant corrects its own with /api/feedback or /api/teach."
            )
        return entry

    def message(self, entry: LoggedDecision) -> str:
        instead = f"`sea feedback SKILL --row {entry.number}` corrects it without one."
        if entry.event == "tool":
            raise UsageError(f"Row {entry.number} is a tool call, and has no message. {instead}")
        if (text := self._text(entry)) is None:
            raise NotFoundError(
                f"Neither the daemon's memory nor a transcript has row {entry.number}'s message. "
                + instead
            )
        return text

    def engine_for(self, entry: LoggedDecision) -> Engine:
        """Return the engine that sees the skills of the decision's project."""
        engine, scope = self._engine, self._engine.scope
        if entry.project == engine.project_key or not entry.project_root:
            return engine
        with self._lock:
            if entry.project not in self._engines:
                self._engines[entry.project] = engine
                with suppress(SeaError):  # the folder is gone, or is on another machine
                    other = Scope.of(
                        scope.surroundings, project=entry.project_root, roots=scope.roots
                    )
                    self._engines[entry.project] = engine.within(other)
            return self._engines[entry.project]

    def correct(self, number: int, name: str, useful: bool | None) -> Marked:
        """Mark a skill as right or wrong for a row, or with None take that back."""
        await_recording(self._engine.home)
        entry = self.entry(number)
        engine = self.engine_for(entry)
        engine.record()
        outcomes = [*entry.skills, *entry.ruled_out]
        known = (engine.library.get(each.key) for each in outcomes if each.skill == name)
        skill = next(known, None) or engine.library.find(name)
        outcome = next((each for each in outcomes if each.key == skill.key), None)
        hashes = self._hashes(entry, outcome)
        try:
            if useful is None:
                changed = unmark(engine, skill, hashes)
                return Marked(skill.id, None, entry.time, changed, changed)
            _check(entry, skill, outcome, useful=useful)
            before = self._marked(entry, hashes).get(skill.key)
            text = None if entry.event == "tool" else self._text(entry)
            carries_over = mark(engine, skill, entry, hashes[0], text, useful=useful)
        finally:
            with self._lock:  # a shared store may take a moment to announce it
                self._marks.clear()
        note = ""
        if entry.event == "tool":
            note = f"That holds whenever {_trigger(outcome or _triggered(entry)[0])}."
        elif engine.settings.routing.scoring == "cosine":
            note = 'Lessons play no part while [routing] scoring is "cosine".'
        elif not carries_over:
            note = "It holds for this exact message, and not for paraphrases."
        if useful and engine.router().is_muted(skill.key):
            note = OBSTACLES["muted"]
        elif useful and not skill.automatic:
            note = OBSTACLES["manual_only"]
        return Marked(skill.id, useful, entry.time, before != (skill, useful), True, note)

    def _row(
        self, entry: LoggedDecision, text: str | None, origin: TextSource | None
    ) -> ActivityRow:
        tenant, lines = _tenant(entry), []
        for each in _shown(entry):
            marked = self._marked(entry, self._hashes(entry, each)).get(each.key)
            choices = () if tenant else _choices(entry, each)
            skill = self.engine_for(entry).library.get(each.key) if text else None
            why = _why(entry, each, _shared_words(text, skill) if text and skill else [])
            lines.append(SkillLine(each, _label(each), why, marked and marked[1], choices))
        hashes = [] if tenant else self._hashes(entry, None)
        listed = {each.outcome.key for each in lines}
        others = [each for key, each in self._marked(entry, hashes).items() if key not in listed]
        project = Path(entry.project_root).name if entry.project_root else "no project"
        if text and entry.event == "tool" and entry.project_root:
            text = text.removeprefix(f"{entry.project_root}/")
        return ActivityRow(
            entry,
            f"tenant {tenant}" if tenant else project,
            _event(entry),
            text,
            origin,
            lines,
            others={skill.id: wanted for skill, wanted in others},
            takes_others=bool(others or (hashes and not entry.small_talk)),
        )

    # Marks

    def _hashes(self, entry: LoggedDecision, outcome: SkillOutcome | None) -> list[str]:
        """Return what a mark on this skill is kept under: the message, or the call's trigger."""
        if entry.event != "tool":
            return [entry.message_hash]
        outcomes = [outcome] if outcome and outcome.trigger else _triggered(entry)[:1]
        return [self._store.hash_message(trigger_text(each.trigger or "")) for each in outcomes]

    def _marked(self, entry: LoggedDecision, hashes: list[str]) -> Mapping[str, tuple[Skill, bool]]:
        if _tenant(entry) or not hashes:
            return {}
        engine = self.engine_for(entry)
        with self._lock:
            if engine.scope not in self._marks:
                self._marks[engine.scope] = _read_marks(engine)
            return self._marks[engine.scope].get(hashes[0], {})

    # Texts

    def _text(self, entry: LoggedDecision) -> str | None:
        with self._lock:
            return self._texts([entry]).get(entry.number, (None,))[0]

    def _texts(self, entries: Sequence[LoggedDecision]) -> dict[int, tuple[str, TextSource]]:
        """Only this home's daemon and this user's transcripts are asked."""
        own = [each for each in entries if not _tenant(each)]
        held = zip(own, DaemonClient(self._engine.home).texts_of(own) if own else (), strict=True)
        found: dict[int, tuple[str, TextSource]] = {
            each.number: (text, "daemon") for each, text in held if text is not None
        }
        missing = [each for each in own if each.number not in found]
        for entry, text in self._in_transcripts([e for e in missing if e.sender != "subagent"]):
            found[entry.number] = text, "transcript"
        tasks = [each for each in missing if (each.sender, each.event) == ("subagent", "message")]
        for path in _recent_files(self._beside(tasks, "*/**/*.jsonl"), tasks) if tasks else ():
            message_hash = self._store.hash_message(task := first_prompt(path))
            for entry in tasks:
                if task and entry.message_hash == message_hash:
                    found[entry.number] = clipped(task), "transcript"
        return found

    def _in_transcripts(
        self, entries: Sequence[LoggedDecision]
    ) -> Iterator[tuple[LoggedDecision, str]]:
        for host in AGENT_HOSTS:
            if not (missing := [each for each in entries if each.host == host.name]):
                continue
            usual = host.transcripts(self._engine.scope.surroundings)
            for path in _recent_files({*usual, *self._beside(missing, "*.jsonl")}, missing):
                texts = self._read(host, path, missing)
                for each in list(missing):
                    if text := texts.get((each.conversation, each.message_hash)):
                        missing.remove(each)
                        yield each, text
                if not missing:
                    break

    def _beside(self, entries: Sequence[LoggedDecision], pattern: str) -> set[Path]:
        """Search the logged transcript folders. A shared log may name other users', so not then."""
        folders = set() if self._engine.shared else {each.transcripts for each in entries}
        return {path for folder in folders if folder for path in Path(folder).glob(pattern)}

    def _read(
        self, host: AgentHost, path: Path, entries: Sequence[LoggedDecision]
    ) -> Mapping[_Key, str]:
        stamp = file_stamp(path), file_stamp(path.with_name(f"{path.name}-wal"))
        if (known := self._transcripts.get(path)) and known[0] == stamp:
            return known[1]
        hash_of, texts = self._store.hash_message, dict[_Key, str]()
        wanted = {each.conversation for each in entries}
        is_wanted = conversation_hash(path.stem) in wanted or not isinstance(host, CommandHookHost)
        for exchange in host.read_transcript(path, ReadStats()):
            conversation = conversation_hash(exchange.conversation)
            if not (is_wanted := is_wanted or conversation in wanted):
                return {}  # this host has a file for each conversation, and it is not wanted
            for text in filter(None, (exchange.message, *(e.text for e in exchange.calls))):
                texts[conversation, hash_of(text)] = clipped(text)
        self._transcripts[path] = stamp, texts
        return texts


def _recent_files(paths: set[Path], entries: Sequence[LoggedDecision]) -> list[Path]:
    """Leave out files that are too old for the decisions. A database's mtime is unreliable."""
    oldest = (min(each.time for each in entries) - _WRITTEN_BEFORE).timestamp()
    times = newest_first(paths).items()
    return [path for path, time in times if time >= oldest or path.suffix != ".jsonl"]


def _read_marks(engine: Engine) -> _Marks:
    marks: dict[str, dict[str, tuple[Skill, bool]]] = {}
    skills = engine.scan().skills
    for skill, entity in zip(skills, engine.store.of_each(skills), strict=True):
        for each in read_signals(entity) if signals_revision(entity) else ():
            if each.source == "person":
                marks.setdefault(each.message_hash, {})[skill.key] = skill, each.wanted
    return marks


def _tenant(entry: LoggedDecision) -> str:
    project = entry.project or ""
    return project.removeprefix(_TENANT) if project.startswith(_TENANT) else ""


def _triggered(entry: LoggedDecision) -> list[SkillOutcome]:
    return [each for each in entry.skills if each.trigger]


def _choices(entry: LoggedDecision, outcome: SkillOutcome) -> tuple[bool, ...]:
    """A pin outranks a mark. Right on "go ahead" would bring the skill to every "go ahead"."""
    if outcome.brought_by == "pin" or entry.small_talk:
        return ()
    return (False,) if outcome.verdict == "ongoing" else (True, False)


def _check(
    entry: LoggedDecision, skill: Skill, outcome: SkillOutcome | None, *, useful: bool
) -> None:
    if outcome and outcome.brought_by == "pin":
        unpin = command("unpin", skill.id)
        raise UsageError(f"A pin brought {skill.id}, and no mark outranks that. Run: {unpin}")
    if entry.small_talk:
        teach = command("teach", skill.id, options=f"--row {entry.number}{' --not' * (not useful)}")
        raise UsageError(
            f'Row {entry.number} is small talk, like "yes", and a mark would hold whenever you say '
            f"that. Mark the request before it. If you do mean every time: {teach}"
        )
    if outcome and useful not in _choices(entry, outcome):
        raise UsageError(f"An earlier message brought {skill.id}. Mark that one's row instead.")
    if entry.event == "tool" and not _triggered(entry):
        raise UsageError(f"Only a pin answered that call. Add one with: {command('pin', skill.id)}")


def _event(entry: LoggedDecision) -> str:
    if entry.event != "tool":
        return {"subagent": "subagent", "host": "automatic message"}.get(entry.sender, "message")
    sources = dict.fromkeys(_EVENTS[e.brought_by] for e in entry.skills if e.brought_by in _EVENTS)
    event = " and ".join(sources) or "tool call"
    return f"{event}, in a subagent" if entry.sender == "subagent" else event


def _shown(entry: LoggedDecision) -> Iterator[SkillOutcome]:
    """Yield the skills that were wanted or ruled out; or else, the nearest."""
    chosen = [each for each in entry.skills if each.activated or each.form or each.cause]
    others = [each for each in entry.skills if each not in chosen]
    held_back = [each for each in others if each.verdict in ("max_skills", "inject_setting")]
    yield from (*chosen, *entry.ruled_out)
    yield from held_back if chosen or entry.ruled_out else others[:_MOST_PASSED_OVER]


def _label(outcome: SkillOutcome) -> str:
    if outcome.form:
        return outcome.form
    cause = outcome.cause or outcome.verdict or ""
    if outcome.cause or cause in ("muted", "manual_only", "disabled", "refused", *_LABELS):
        return _LABELS.get(cause) or cause.replace("_", " ")
    return "not given"


def _shared_words(text: str, skill: Skill) -> list[str]:
    own = set(terms_of(" ".join([skill.id, skill.description, *skill.profile.triggers])))
    words = dict.fromkeys(split_words(clipped(text, _WORDS_READ)))
    return [word for word in words if term_of(word) in own]


def _why(entry: LoggedDecision, outcome: SkillOutcome, words: Sequence[str]) -> str:
    why = _BY_VERDICT.get(outcome.verdict or "", "a task that goes on or another skill needs it")
    if outcome.brought_by == "pin":
        why = "it is pinned"
    elif outcome.trigger:
        why = _trigger(outcome)
    elif outcome.brought_by:
        why = "the message names a file that it is for"
    elif outcome.judge is not None:
        why = f"the judge scored it {outcome.judge:.2f}"
    elif outcome.verdict in ("confident", "pointer"):
        if outcome.hot:
            why = "the message raises one of its hot topics"
        elif entry.small_talk:
            why = "the message accepts an offer in the agent's last reply"
        elif outcome.kind:
            why = f"the message asks for {KINDS.get(outcome.kind, outcome.kind)}, which it is for"
        elif words:
            why = f"its description and triggers have {quoted_series(words)}; {why}"
        else:
            why = f"the message fits its text; {why}"
    elif not outcome.verdict and outcome.score:
        why = _BY_VERDICT["confident" if outcome.activated else "under_threshold"]
    obstacle = _BY_CAUSE.get(outcome.cause or "")
    return f"{why}; but {obstacle}" if obstacle else why


def _trigger(outcome: SkillOutcome) -> str:
    trigger = outcome.trigger or ""
    if trigger.startswith("paths:"):
        owner = trigger.removeprefix("paths:").rpartition("/")[2]
        return f"the agent touches a file in the paths of {owner}"
    if trigger.startswith("."):
        return f"the agent works on {describe_type(trigger)}"
    return f"the agent's work reaches the {trigger} stage"
