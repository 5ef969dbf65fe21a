"""What `sea doctor` finds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from sea.authoring.phrases import Fix

Severity = Literal[
    "error",  # something does not work at all
    "warning",  # it works, but badly
    "advice",
]
# Of two findings of one severity, the earlier kind is the worse.
Kind = Literal[
    "model",
    "hook",
    "daemon",
    "judge",
    "index",
    "not_loaded",
    "empty",
    "host_listing",
    "too_long",
    "duplicate",
    "thin",
    "general",
    "unreached",
    "file",
    "broken_link",
    "requires",
    "cases",
]


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Severity
    kind: Kind
    problem: str
    fix: Fix
    skills: tuple[str, ...] = ()  # the ids of those that it concerns
    path: Path | None = None


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    severities, kinds = get_args(Severity), get_args(Kind)
    return sorted(findings, key=lambda f: (severities.index(f.severity), kinds.index(f.kind)))
