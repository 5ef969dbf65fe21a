"""An agent that asks for skills itself, where there is no hook to offer them."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from sea.errors import StorageError
from sea.routing.learning.signals import remember_activations
from sea.store.events import Caller
from sea.turns.context import activated

if TYPE_CHECKING:
    from sea.routing.decision import Decision
    from sea.routing.workspace import Workspace

log = logging.getLogger(__name__)


def look_up_skills(workspace: Workspace, task: str, top_k: int) -> Decision:
    """Route *task*, and log its activations as the hook would, so that feedback can mark them."""
    # No watcher runs here. A long first index is not waited for: keywords serve meanwhile.
    if workspace.scan().skills != tuple(workspace.router(embed=False).index.skills):
        workspace.refresh()
    decision = workspace.router(embed=False).decide(task, top_k=top_k)
    caller = Caller(workspace.agent, workspace.project_key, workspace.scope.host)
    try:
        for candidate in activated(decision):
            verdict = decision.trace.verdict(candidate.key)
            workspace.store.of(verdict.skill).record_activation(
                message_hash=workspace.store.hash_message(task),
                score=candidate.score,
                was_injected=False,
                hot_topics_matched=verdict.hot_topics,
                cold_topics_hit=len(verdict.cold_topics),
                caller=caller,
            )
        remember_activations(workspace, decision, workspace.store.hash_message(task))
    except StorageError as error:
        log.warning("%s", error)
    return decision
