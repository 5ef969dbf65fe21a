"""Reading a message in its conversation: it opens a subject, or the subject's skills go on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from sea.routing.pastes import without_pastes
from sea.routing.policy import continued
from sea.routing.reading import is_too_long
from sea.store.overrides import NO_OVERRIDES

if TYPE_CHECKING:
    from sea.config import Scoring
    from sea.routing.decision import Candidate, Decision
    from sea.routing.reading import Reading
    from sea.routing.router import Router

Relation = Literal[
    "new",  # it opens a subject, and any earlier one is dropped
    "follow_up",  # the subject goes on
    "assent",  # "yes, go ahead"
    "aside",  # "thanks"; the subject is neither used nor dropped
]

_LIKELY, _LIKELY_OF_DETAIL = 0.5, 0.2
_HISTORY_READ = 50


@dataclass(frozen=True, slots=True)
class TaskSkill:
    """A skill that the present subject has activated."""

    turn: int
    sure: bool


@dataclass(frozen=True, slots=True)
class Context:
    turn: int = 0  # how many messages came before
    task: Mapping[str, TaskSkill] = field(default_factory=dict)  # by key, the latest first


@dataclass(frozen=True, slots=True)
class Step:
    decision: Decision
    relation: Relation
    context: Context  # for the next message
    reading: Reading

    @property
    def is_small_talk(self) -> bool:
        return self.relation in ("assent", "aside")


def context_of(router: Router, history: Sequence[str]) -> Context:
    context = Context()
    for earlier in [history] if isinstance(history, str) else list(history)[-_HISTORY_READ:]:
        context = follow(router, read_request(router, clipped(earlier)), context).context
    return context


def read_request(router: Router, message: str, reply: str = "") -> Reading:
    """Read *message* for the same decision, but do not embed a paste just for its `similarity`."""
    if router.settings.scoring == "cosine":
        return router.read(message, reply)
    return replace(router.read(without_pastes(message), reply), message=message)


def follow(
    router: Router,
    reading: Reading,
    context: Context,
    *,
    top_k: int = 5,
    threshold: float | None = None,
    scoring: Scoring | None = None,
) -> Step:
    """A follow-up keeps the subject's skills. Earlier messages never bring a new one."""
    decision = router.decide(reading, top_k=top_k, threshold=threshold, scoring=scoring)
    turn = context.turn + 1
    task = {
        key: each
        for key, each in context.task.items()
        if turn - each.turn <= router.overrides.get(key, NO_OVERRIDES).context_window
        and key in router.index.rows
        and not decision.trace.is_ruled_out(key)
    }
    elliptical = bool(task) and _is_elliptical(decision)
    relation = "follow_up" if elliptical else _relate(decision, task)
    own = {
        each.key: TaskSkill(turn, each.tier == "fast_pass" or _is_sure(task, each.key))
        for each in ([] if elliptical else activated(decision))
    }
    if relation == "new":
        task = {}
    elif relation == "follow_up" and task:
        ongoing = {key: each.sure for key, each in task.items()}
        decision = continued(decision, ongoing, top_k=top_k, only=elliptical)
    task = dict(list((own | task | own).items())[: router.settings.max_skills])
    return Step(decision, relation, Context(turn, task), reading)


def activated(decision: Decision) -> list[Candidate]:
    return [each for each in decision.candidates if each.skill in decision.activated]


def within_limit(message: str) -> str:
    """A hook cannot refuse a message, so it reads the ends of one that is too long."""
    return clipped(message) if is_too_long(message) else message


def clipped(message: str, length: int = 100_000) -> str:
    """Keep both ends of a huge paste, where a request usually stands."""
    half = length // 2
    return message if len(message) <= length else f"{message[:half]}\n{message[-half:]}"


def _is_sure(task: Mapping[str, TaskSkill], key: str) -> bool:
    return key in task and task[key].sure


def _is_elliptical(alone: Decision) -> bool:
    """In "and the same for staging?", the one word is a detail, whichever skill has it."""
    trace = alone.trace
    verdicts = [trace.verdict(each.key) for each in activated(alone)]
    by_a_word = all(
        each.cause in ("confident", "pointer") and not (each.kind or each.brought)
        for each in verdicts
    )
    return by_a_word and len(trace.reading.words) <= 1 and trace.intent.leans >= _LIKELY


def _relate(alone: Decision, task: Mapping[str, TaskSkill]) -> Relation:
    intent = alone.trace.intent
    small_talk = intent.assent + intent.aside
    if own := activated(alone):
        return "follow_up" if any(each.key in task for each in own) else "new"
    if small_talk >= max(intent.leans, 1 - small_talk - intent.leans):
        return "assent" if intent.assent > intent.aside else "aside"
    hints_at_task = any(each.key in task for each in alone.candidates)
    reading = alone.trace.reading
    is_detail = len(reading.words) <= 2 and "?" not in reading.text  # "only on staging"
    depends = intent.leans + intent.assent >= (_LIKELY_OF_DETAIL if is_detail else _LIKELY)
    return "follow_up" if task and (depends or hints_at_task) else "new"
