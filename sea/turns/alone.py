"""A message that is in no conversation, decided as the hook would decide it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sea.turns.requirements import with_required

if TYPE_CHECKING:
    from sea.config import Scoring
    from sea.routing.decision import Decision
    from sea.routing.workspace import Workspace


def route_alone(
    workspace: Workspace,
    message: str,
    *,
    top_k: int,
    threshold: float | None,
    scoring: Scoring | None = None,
    review: Callable[[Decision], Decision] | None = None,
) -> Decision:
    """*review* comes first, since only a skill that is still activated brings those it requires."""
    decision = workspace.router().decide(message, top_k=top_k, threshold=threshold, scoring=scoring)
    return with_required(workspace, review(decision) if review else decision)
