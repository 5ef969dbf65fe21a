"""What is written down once the hook has its answer: each skill's log, and the journal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sea.routing.learning.signals import remember_activations
from sea.store.events import Caller, conversation_hash
from sea.text.encoding import encodable, estimate_tokens
from sea.turns.context import activated
from sea.turns.injection import Delivery
from sea.turns.journal import Entry, SkillOutcome
from sea.turns.turn import Request, Turn

if TYPE_CHECKING:
    from sea.routing.workspace import Workspace


def caller_of(workspace: Workspace, request: Request) -> Caller:
    host = request.host.name if request.host else None
    return Caller(workspace.agent, workspace.project_key, host, request.event.conversation)


def log_turn(turn: Turn) -> None:
    """Log and count each activation, injection and suppression in its skill's folder."""
    entities, trace = turn.workspace.store, turn.decision.trace
    caller = caller_of(turn.workspace, turn.request)
    message_hash = turn.request.message_hash
    given = {each.skill.key: each for each in turn.injection.given if turn.taken}
    for candidate in activated(turn.decision):
        verdict = trace.verdict(candidate.key)
        entities.of(verdict.skill).record_activation(
            message_hash=message_hash,
            score=candidate.score,
            was_injected=candidate.key in given,
            hot_topics_matched=verdict.hot_topics,
            cold_topics_hit=len(verdict.cold_topics),
            caller=caller,
        )
    for each in given.values():
        entities.of(each.skill).log_event(
            "injection", caller, message_hash=message_hash, form=each.form, tokens=each.tokens
        )
    if not turn.step.is_small_talk:
        for skill in trace.muted:
            entities.of(skill).record_suppression(message_hash, caller)


def pass_to_learning(turn: Turn) -> None:
    """Keep what `sea feedback` will need, and queue the decision for the judge."""
    if turn.request.event.from_person:
        remember_activations(turn.workspace, turn.decision, turn.request.message_hash)
    if turn.judge:
        caller = caller_of(turn.workspace, turn.request)
        turn.judge.after(turn.workspace, turn.decision, turn.history, caller)


def entry_of(turn: Turn, removed_tokens: int = 0) -> Entry:
    workspace, request = turn.workspace, turn.request
    project, conversation = workspace.scope.project, request.event.conversation
    return Entry(
        time=turn.time,
        host=request.host.name if request.host else "",
        agent=workspace.agent,
        project=workspace.project_key,
        project_root=encodable(str(project.root)) if project else None,
        conversation=conversation and conversation_hash(conversation),
        message_hash=request.message_hash,
        mode=turn.decision.mode,
        relation=turn.step.relation,
        skills=list(_outcomes(turn)),
        taken=turn.taken,
        observing=request.observing,
        tokens=estimate_tokens(turn.injection.text) if turn.taken else 0,
        removed_tokens=removed_tokens,
        elapsed_ms=round(1000 * turn.elapsed_s, 1),
    )


def _outcomes(turn: Turn) -> Iterator[SkillOutcome]:
    decision = turn.decision
    deliveries = {each.skill.key: each for each in turn.injection.deliveries}
    for candidate in decision.candidates:
        yield SkillOutcome(
            skill=candidate.skill,
            key=candidate.key,
            score=round(candidate.score, 4),
            tier=candidate.tier,
            verdict=decision.trace.verdict(candidate.key).cause,
            activated=candidate.skill in decision.activated,
            judge=candidate.judge.score if candidate.judge else None,
        ).model_copy(update=_fate(deliveries.pop(candidate.key, None), taken=turn.taken))
    for key, each in deliveries.items():
        outcome = SkillOutcome(skill=each.skill.id, key=key, score=0, tier="none")
        yield outcome.model_copy(update=_fate(each, taken=turn.taken))


def _fate(delivery: Delivery | None, *, taken: bool) -> dict[str, object]:
    if delivery is None:
        return {}
    if delivery.form and not taken:
        return {"cause": "deadline"}
    return {"form": delivery.form, "cause": delivery.cause, "tokens": delivery.tokens}
