"""What is kept of the hook's recent decisions and of the judge. It holds no message's text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import datetime

from msgspec import Struct, field

from sea.store.home import Failure
from sea.text.records import Record, from_json

KEPT_DECISIONS = 5000


class SkillOutcome(Record, frozen=True, omit_defaults=True):
    """One candidate of a decision, and what became of it."""

    skill: str
    key: str
    score: float
    tier: str
    verdict: str | None = None  # `trace.Cause`
    activated: bool = False  # one that is given but not activated serves a task that goes on
    form: str | None = None  # `injection.Form`; None if nothing of it reached the agent
    cause: str | None = None  # `injection.Cause`
    tokens: int = 0
    judge: float | None = None
    brought_by: str | None = None  # `trace.Source`; None for a message's own words
    trigger: str | None = None  # `trace.Brought.trigger`
    kind: str | None = None  # of work, if most of the score comes from that
    hot: bool = False  # the message raised a hot topic that a person gave it


class LoggedDecision(Record, frozen=True, kw_only=True, omit_defaults=True):
    number: int = 0  # rises with each decision
    time: datetime
    host: str
    agent: str
    project: str | None = None  # its key
    project_root: str | None = None
    conversation: str | None = None  # hashed
    event: str = "message"  # or "tool", which is logged only with a skill, or a new cause for none
    sender: str = "person"  # or "agent", "subagent", or "host" for a timer and the like
    message_hash: str  # of a tool call, that of `HookEvent.text`
    transcripts: str | None = None  # the folder; a file's name would give the conversation away
    mode: str
    relation: str  # `context.Relation`
    small_talk: bool = False  # surely so, even if it brought a skill by accepting an offer
    skills: list[SkillOutcome] = field(default_factory=list)  # the best first
    ruled_out: list[SkillOutcome] = field(default_factory=list)  # by a mute, a cold topic, ...
    taken: bool = True  # False if the hook had given up by the time of the answer
    observing: bool = False
    tokens: int = 0  # injected, in all
    note_tokens: int = 0  # of those
    removed_tokens: int = 0  # what --slim takes out of the host's own listing
    elapsed_ms: float = 0.0

    @property
    def given(self) -> list[SkillOutcome]:
        return [each for each in self.skills if each.form]


class HostActivity(Struct, frozen=True):
    host: str
    last_message: LoggedDecision | None
    last_failure: Failure | None

    @property
    def standing_failure(self) -> Failure | None:
        """The last failure, unless a message has been answered since."""
        failure, last = self.last_failure, self.last_message
        return None if failure and last and last.time > failure.time else failure


class JudgeStats(Struct):
    """Messages that had candidates for the judge, since its settings last changed."""

    settings: str = ""
    since: datetime | None = None
    judged: int = 0
    timed_out: int = 0
    failed: int = 0
    dropped: int = 0  # the queue was full
    daemon_sees_key: bool | None = None  # when it last started; None if no key is named
    last_failure: str | None = None
    last_failure_at: datetime | None = None

    @property
    def messages(self) -> int:
        return self.judged + self.timed_out + self.failed + self.dropped


class DecisionLog(ABC):
    """It keeps at least the last `KEPT_DECISIONS`, and each host's last, and does not grow."""

    _TABLE = "entries"

    @abstractmethod
    def add(self, decision: LoggedDecision) -> LoggedDecision:
        """Return it with its number."""

    def recent(
        self, limit: int = 20, *, after: int = 0, host: str | None = None
    ) -> list[LoggedDecision]:
        """Return the newest first, and only those whose number is over *after*."""
        return self._select("number > ? AND host = coalesce(?, host)", (after, host), limit)

    def numbered(self, number: int) -> LoggedDecision | None:
        return next(iter(self._select("number = ?", (number,), 1)), None)

    def last_in(self, project_key: str | None) -> LoggedDecision | None:
        return next(iter(self._select("project = ?", (project_key or "",), 1)), None)

    def last_by_host(self) -> dict[str, LoggedDecision]:
        latest = self._select(
            f"number IN (SELECT max(number) FROM {self._TABLE} GROUP BY host)", (), 100
        )
        return {each.host: each for each in latest}

    @abstractmethod
    def _rows(self, condition: str, values: tuple[object, ...]) -> list[tuple[int, str]]:
        """Return each number and JSON that meet an SQL *condition*. A ? stands for each value."""

    def _select(self, where: str, values: tuple[object, ...], limit: int) -> list[LoggedDecision]:
        decisions = []
        for number, text in self._rows(f"{where} ORDER BY number DESC LIMIT ?", (*values, limit)):
            with suppress(ValueError):
                decisions.append(from_json(text, LoggedDecision).but(number=number))
        return decisions
