import json
from dataclasses import replace

import pytest

from sea.routing.decision import ScoreResult
from sea.routing.learning.signals import learn_from_verdicts, remember_activations
from sea.store.state import Caller


@pytest.fixture
def score(sea):
    """The score of a skill for a message, in an `Engine` that stays open through the test."""
    return lambda skill, message: sea.route(message).trace.verdict(skill).score


@pytest.fixture
def activate(sea):
    """Record a message's activations as the daemon does."""

    def record(message, workspace=sea):
        decision = workspace.route(message)
        for each in decision.candidates:
            if each.skill in decision.activated:
                workspace.store.of(decision.trace.skill(each.key)).record_activation(
                    message,
                    score=each.score,
                    was_injected=True,
                    caller=Caller(project=workspace.project_key),
                )
        remember_activations(
            workspace.store, workspace.router(), decision, workspace.store.hash_message(message)
        )
        return decision.activated

    return record


@pytest.fixture
def judge(sea):
    """Hand the learning one verdict, as the judge's queue does."""

    def give(skill, message, *, inject, workspace=sea):
        decision = workspace.router().decide(message, top_k=12)
        candidate = next(each for each in decision.ranked if each.skill == skill)
        verdict = ScoreResult(float(inject), "A reason.", inject)
        learn_from_verdicts(
            workspace.store, workspace.router(), decision, [replace(candidate, judge=verdict)]
        )

    return give


@pytest.fixture
def state(home):
    return lambda skill: json.loads((home.memory / skill / "state.json").read_text())
