"""The Python interface: `Sea`, its results, and the original SEA's three functions."""

from __future__ import annotations

import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from sea.engine import Engine
from sea.errors import SeaError, UsageError
from sea.hosts.gateway import event_from
from sea.hosts.registry import host_named
from sea.ops import control
from sea.skills.scope import Scope, absolute
from sea.text.encoding import encodable

if TYPE_CHECKING:
    from sea.memory import recall as recalling
    from sea.ops.answering import GatewayService
    from sea.routing import decision as routing
    from sea.routing.decision import ScoreResult
    from sea.routing.judge import History
    from sea.turns import turn as turns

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


@dataclass(frozen=True, slots=True, kw_only=True)
class GivenSkill:
    id: str
    form: Literal["whole", "load", "pointer"]
    path: Path
    score: float  # 0 for one that came unscored, such as one that another requires


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    context: str  # to put before the user's message; mostly empty
    activated: tuple[str, ...]  # the id of each skill in `context`
    skills: tuple[GivenSkill, ...]


class Sea:
    """A library of skills, ready to route. Safe to share between threads.

    Each argument means what the flag of its name does. Leaving the `with` block closes it.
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
        self._gateway: GatewayService | None = None
        self._close_gateway: Callable[[], object] = lambda: None
        self._lock = threading.Lock()

    def turn(
        self,
        message: str = "",
        *,
        event: Literal["message", "tool", "compact", "end"] = "message",
        conversation: str | int | None = None,
        reply: str | None = "",
        reads_files: bool = False,
        keeps_context: bool = True,
        cwd: str | os.PathLike[str] | None = None,
        agent: str | None = None,
        paths: Iterable[str | os.PathLike[str]] | None = (),
        command: str | None = "",
        task: str | None = "",
        failed: bool = False,
    ) -> Turn:
        """Do all that `sea-hook json` does with these fields, recording included."""
        from sea.ops.answering import agent_of

        texts = (each for each in (reply, command, task) if each is not None)
        _check_texts("The message, reply, command and task", message, *texts)
        if not isinstance(conversation, str | int | None):
            raise TypeError(f"conversation must be a str, and not {type(conversation).__name__}.")
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
        parsed = event_from(
            {
                "message": message,
                "event": event,
                "conversation": conversation,
                "reply": reply,
                "reads_files": bool(reads_files),
                "keeps_context": bool(keeps_context),
                "cwd": cwd and os.fspath(cwd),
                "agent": agent,
                "paths": [os.fspath(each) for each in listed],
                "command": command,
                "task": task,
                "failed": bool(failed),
            }
        )
        gateway, scope = self._open_gateway(), self._app.scope
        if parsed.cwd:
            around = scope.surroundings.but(cwd=absolute(parsed.cwd, scope.surroundings))
            scope = Scope.of(around, home=self._app.home, host=scope.host, roots=scope.roots)
        engine = gateway.engine_for(scope, agent_of(parsed, self._app.agent))
        return public_turn(gateway.answer(engine, parsed))

    def route(
        self, message: str, *, history: Sequence[str] = (), reply: str = "", top_k: int = 5
    ) -> Decision:
        """Decide which skills *message* needs, given the user's earlier messages, oldest first.

        *reply* is the agent's previous reply, or its end. Most messages need no skill.
        Nothing is recorded.
        """
        earlier = [history] if isinstance(history, str) else list(history)
        _check_texts("The message, the reply, and each one in history,", message, reply, *earlier)
        return public_decision(self._app.route(message, history=earlier, reply=reply, top_k=top_k))

    def recall(self, question: str, *, max_tokens: int = 2000) -> Recall:
        """Return the passages of skills and notes that best answer *question*, if any do."""
        _check_texts("The question", question)
        return public_recall(self._app.recall(question, max_tokens=max_tokens))

    def teach(self, skill: str, message: str, *, wanted: bool = True) -> None:
        """Say that *skill* is, or is not, the one for *message* and its paraphrases."""
        from sea.ops.teach import teach

        _check_texts("The skill and the message", skill, message)
        teach(self._app, skill, message, wanted=bool(wanted))

    def feedback(self, skill: str, *, useful: bool) -> None:
        """Mark the last activation of *skill*. Routing learns from it."""
        from sea.ops.feedback import feedback

        _check_texts("The skill", skill)
        if gateway := self._gateway:
            gateway.recorder.flush()
        feedback(self._app, skill, useful=bool(useful))

    def mute(
        self, skill: str, *, reason: str = "", duration: timedelta | str | float | None = None
    ) -> None:
        """Keep a skill, or all that match a pattern, from firing in any project."""
        _check_texts("The skill and the reason", skill, reason)
        duration = control.duration_of(duration)
        raise_first_error(control.mute(self._app, [skill], reason=reason, duration=duration))

    def unmute(self, skill: str) -> None:
        _check_texts("The skill", skill)
        raise_first_error(control.unmute(self._app, [skill]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._close_gateway()
            self._gateway = None
        self._app.close()

    def _open_gateway(self) -> GatewayService:
        from sea.ops.answering import GatewayService

        with self._lock:
            if self._gateway is None:
                self._gateway = GatewayService(self._app)
                # It also runs when the program exits, so that no record is lost.
                self._close_gateway = weakref.finalize(self, self._gateway.close)
            return self._gateway


def public_turn(turn: turns.Turn | None) -> Turn:
    if turn is None:
        return Turn(context="", activated=(), skills=())
    scores = {each.key: each.score for each in turn.decision.candidates}
    skills = tuple(
        GivenSkill(id=s.id, form=each.form, path=s.path, score=scores.get(s.key, 0.0))
        for each in turn.injection.deliveries
        if each.form and (s := each.skill)
    )
    context = encodable(turn.injection.text)
    return Turn(context=context, activated=tuple(each.id for each in skills), skills=skills)


def public_decision(decision: routing.Decision) -> Decision:
    return Decision(
        message=decision.message,
        candidates=tuple(Candidate(**_shared(Candidate, each)) for each in decision.candidates),
        activated=decision.activated,
        mode=decision.mode,
    )


def public_recall(recall: recalling.Recall) -> Recall:
    return Recall(
        passages=tuple(Passage(**_shared(Passage, each)) for each in recall.passages),
        mode=recall.mode,
        corrections=recall.corrections,
    )


def raise_first_error(outcomes: Iterable[control.ControlResult]) -> None:
    for each in outcomes:
        if each.error:
            raise SeaError(each.error)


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
        return control.is_muted(sea, skill)


def _check_texts(what: str, *values: object) -> None:
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{what} must be a str, and not {type(value).__name__}.")


def _shared(public: type[Candidate | Passage], inner: object) -> dict[str, Any]:
    return {field.name: getattr(inner, field.name) for field in fields(public)}
