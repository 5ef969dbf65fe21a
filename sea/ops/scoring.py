"""Scoring skills that the caller names, as `score_skill` and tier2_scorer.py do."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from sea.config import JudgeSettings
from sea.engine.judging import brief_unless_muted, log_verdict
from sea.errors import SeaError, StorageError, UsageError
from sea.routing.decision import ScoreResult
from sea.routing.judge import History, Judge
from sea.store.state import Caller

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.skills.skill import Skill

log = logging.getLogger(__name__)

MUTED = ScoreResult(0.0, "The skill is muted, so the judge was not asked.", inject=False)


def score_skills(
    engine: Engine,
    settings: JudgeSettings,
    names: Sequence[str],
    message: str,
    history: History = (),
) -> list[ScoreResult | SeaError]:
    """Return a result for each name, or the error in its place, and log each in its skill."""
    if not isinstance(message, str) or not message.strip():
        raise UsageError("There is no message to score. Give the user's message, as text.")
    library = engine.scan()
    outcomes: dict[str, ScoreResult | SeaError] = {}
    skills: dict[str, Skill] = {}
    for name in names:
        try:
            skills[name] = library.find(name)
        except SeaError as error:
            outcomes[name] = error
    briefs = {n: brief for n, s in skills.items() if (brief := brief_unless_muted(engine, s))}
    if briefs:
        assessed = _judge_for(settings).assess(list(briefs.values()), message, history)
        outcomes.update(zip(briefs, assessed, strict=True))
    for name, skill in skills.items():
        if isinstance(outcome := outcomes.setdefault(name, MUTED), ScoreResult):
            _log(engine, skill, message, outcome)
    return [outcomes[name] for name in names]


def score_one(
    engine: Engine, settings: JudgeSettings, name: str, message: str, history: History
) -> ScoreResult:
    [outcome] = score_skills(engine, settings, [name], message, history)
    if isinstance(outcome, SeaError):
        raise outcome
    return outcome


@lru_cache(maxsize=2)
def _judge_for(settings: JudgeSettings) -> Judge:
    """Cached across engines, so that repeated calls share verdicts and the backoff."""
    return Judge(settings)


def _log(engine: Engine, skill: Skill, message: str, result: ScoreResult) -> None:
    caller = Caller(engine.agent, engine.project_key)
    try:
        engine.home.ensure()
        if result is MUTED:
            engine.store.of(skill).record_suppression(engine.store.hash_message(message), caller)
        else:
            log_verdict(engine, skill, message, result, caller)
    except StorageError as error:
        log.warning("The verdict on %s was not logged. %s", skill.id, error)
