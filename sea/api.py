"""The Python interface: `Sea`, its results, and the original SEA's three functions."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from sea.engine import Engine
from sea.errors import UsageError
from sea.hosts.registry import host_named
from sea.ops import mute as muting

if TYPE_CHECKING:
    from sea.routing.decision import ScoreResult
    from sea.routing.judge import History

log = logging.getLogger(__name__)


# The results hold only what is promised, so that the inner types are free to change.


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    skill: str  # its id
    similarity: float | None  # the cosine against the whole file; None with no model
    score: float  # the probability that the skill is wanted
    tier: Literal["fast_pass", "tier2_review", "none"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    message: str
    candidates: tuple[Candidate, ...]  # best first
    activated: tuple[str, ...]  # ids of the skills that would reach the agent, pointers included
    mode: Literal["hybrid", "keyword", "cosine"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    path: Path
    heading: str  # the titles that lead to it, joined by " > "
    text: str
    kind: Literal["skill", "note"]
    name: str  # the skill's id or the note's slug
    score: float  # only for comparing the passages of one answer
    stale: tuple[str, ...]  # why a note may be out of date
    truncated: bool  # the whole passage is larger than the budget


@dataclass(frozen=True, slots=True, kw_only=True)
class Recall:
    passages: tuple[Passage, ...]  # best first
    mode: Literal["hybrid", "keyword"]
    corrections: dict[str, str]  # each word that is found nowhere, and what was taken for it


class Sea:
    """A library of skills, ready to route. Safe to share between threads.

    Each argument means what the flag of its name does. Leaving the `with` block closes the caches.
    """

    def __init__(
        self,
        *,
        home: str | os.PathLike[str] | None = None,
        skills: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
        project: str | os.PathLike[str] | None = None,
        host: str | None = None,
        agent: str | None = None,
    ) -> None:
        if host is not None:
            host_named(host)  # a slip shows here, and not at the first message
        if skills is not None and not isinstance(skills, str | os.PathLike):
            skills = list(skills)
            if not skills:
                raise UsageError("skills is empty. Name a folder, or leave it out to search.")
        self._app = Engine(home=home, skills=skills, project=project, host=host, agent=agent)
        for root in self._app.scope.roots or ():
            if not os.path.isdir(root):  # noqa: PTH112 - Path.is_dir can raise
                log.warning("%s is not a folder, so no skills come from it. Check the path.", root)

    def route(
        self, message: str, *, history: Sequence[str] = (), reply: str = "", top_k: int = 5
    ) -> Decision:
        """Decide which skills *message* needs, given the user's earlier messages, oldest first.

        *reply* is the agent's previous reply, or its end. Most messages need no skill.
        Nothing is recorded.
        """
        earlier = [history] if isinstance(history, str) else list(history)
        _check_texts("The message, the reply, and each one in history,", message, reply, *earlier)
        decision = self._app.route(message, history=earlier, reply=reply, top_k=top_k)
        return Decision(
            message=decision.message,
            candidates=tuple(Candidate(**_shared(Candidate, each)) for each in decision.candidates),
            activated=decision.activated,
            mode=decision.mode,
        )

    def recall(self, question: str, *, max_tokens: int = 2000) -> Recall:
        """Return the passages of skills and notes that best answer *question*, if any do."""
        _check_texts("The question", question)
        recall = self._app.recall(question, max_tokens=max_tokens)
        return Recall(
            passages=tuple(Passage(**_shared(Passage, each)) for each in recall.passages),
            mode=recall.mode,
            corrections=recall.corrections,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._app.close()


def route_message(user_message: str, threshold: float = 0.6, top_k: int = 5) -> dict[str, Any]:
    """Return what `tier1_router.py --json` prints. Nothing is recorded."""
    _check_texts("The message", user_message)
    with Engine() as sea:
        return sea.route(user_message, top_k=top_k, threshold=threshold).to_dict()


def score_skill(skill: str, user_message: str, history: History = ()) -> ScoreResult:
    """Ask the configured judge how well *skill* fits. A failure raises SeaError, and is never a 0.

    *history* is oldest first: the user's earlier messages, or turns as `{"role", "content"}`.
    """
    from sea.ops.scoring import score_one

    _check_texts("The skill", skill)
    with Engine() as sea:
        return score_one(sea, sea.settings.judge, skill, user_message, history)


def is_muted(skill: str) -> bool:
    """Say whether *skill* is muted in the current project. A name that is unknown is not."""
    _check_texts("The skill", skill)
    with Engine() as sea:
        return muting.is_muted(sea, skill)


def _check_texts(what: str, *values: object) -> None:
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{what} must be a str, and not {type(value).__name__}.")


def _shared(public: type[Candidate | Passage], inner: object) -> dict[str, Any]:
    return {field.name: getattr(inner, field.name) for field in fields(public)}
