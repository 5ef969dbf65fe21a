"""Putting a decision's candidates before the judge, and what its verdicts change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sea.config import RoutingSettings
from sea.errors import ModelError
from sea.routing.decision import Candidate, Decision, ScoreResult
from sea.routing.judge import Brief, History
from sea.store.events import Caller

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.skills.skill import Skill


@dataclass(frozen=True, slots=True)
class Review:
    decision: Decision  # with the verdicts applied; where there is none, Tier 1's word stands
    judged: tuple[Candidate, ...] = ()
    failures: tuple[ModelError, ...] = ()


def doubtful(decision: Decision) -> list[Candidate]:
    """Return every tier2_review candidate, also those too weak for a pointer."""
    return [each for each in decision.candidates if each.tier == "tier2_review"]


def review(
    engine: Engine,
    decision: Decision,
    history: History = (),
    *,
    candidates: Sequence[Candidate] | None = None,
    patient: bool = True,
) -> Review:
    """Judge the doubtful candidates, or those given. Nothing is recorded."""
    asked: list[tuple[Candidate, Brief]] = []
    for candidate in doubtful(decision) if candidates is None else candidates:
        if brief := brief_unless_muted(engine, decision.trace.skill(candidate.key)):
            asked.append((candidate, brief))
    if not asked:
        return Review(decision)
    briefs = [brief for _, brief in asked]
    reading = decision.trace.reading  # the judge is shown only the ends of a long text
    message = reading.text if reading.is_passage else decision.message
    outcomes = engine.judge.assess(briefs, message, history, patient=patient)
    judged = {
        candidate.key: replace(candidate, judge=outcome)
        for (candidate, _), outcome in zip(asked, outcomes, strict=True)
        if isinstance(outcome, ScoreResult)
    }
    decision = replace(
        decision, candidates=tuple(judged.get(each.key, each) for each in decision.candidates)
    )
    return Review(
        replace(decision, activated=_activated(decision, engine.settings.routing)),
        tuple(judged.values()),
        tuple(outcome for outcome in outcomes if isinstance(outcome, ModelError)),
    )


def brief_unless_muted(engine: Engine, skill: Skill) -> Brief | None:
    """Read the skill's folder now: a mute may have come while its message waited in the queue."""
    if engine.store.overrides([skill])[skill.key].is_muted(engine.project_key):
        return None
    return brief_of(engine, skill)


def brief_of(engine: Engine, skill: Skill) -> Brief:
    state = engine.store.of(skill).state()
    overrides = engine.store.overrides([skill])[skill.key]
    return Brief.of(skill, overrides, state.hot_topics, state.cold_topics)


def log_verdict(
    engine: Engine,
    skill: Skill,
    message: str,
    result: ScoreResult,
    caller: Caller,
    **fields: object,
) -> None:
    """The judge's reason is left out, since it may quote the message."""
    engine.store.of(skill).log_event(
        "verdict",
        caller,
        message_hash=engine.store.hash_message(message),
        score=result.score,
        inject=result.inject,
        **fields,
    )


def _activated(decision: Decision, settings: RoutingSettings) -> tuple[str, ...]:
    """Those that Tier 1 was sure of, then those the judge wants, then any unjudged pointers."""
    if settings.inject == "off":
        return ()
    sure = [each.skill for each in decision.candidates if each.tier == "fast_pass"]
    scores = {c.skill: c.judge.score for c in doubtful(decision) if c.judge and c.judge.inject}
    wanted = sorted(scores, key=lambda skill: -scores[skill])
    pointers = [
        c.skill for c in doubtful(decision) if not c.judge and c.skill in decision.activated
    ]
    return (*sure, *wanted, *pointers)[: settings.max_skills]
