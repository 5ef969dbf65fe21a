"""The answer to "why?", as data with its sentences in it."""

from __future__ import annotations

from dataclasses import dataclass

from sea.authoring.phrases import Fix


@dataclass(frozen=True, slots=True)
class Explanation:
    skill: str
    cause: str  # a `trace.Cause`, an `injection.Cause`, or why the file is not loaded
    summary: str  # what happened, and what decided it
    details: tuple[str, ...] = ()  # the evidence
    fixes: tuple[Fix, ...] = ()  # what would change it
    given: bool = False  # something of the skill reaches the agent
    score: float | None = None  # None if it was not scored
    fast_pass_cut: float | None = None
    pointer_cut: float | None = None
    rival: str | None = None  # the skill that outranked it
    kind: str | None = None  # of work, if that is why it scores
