"""When an injected skill requires another, a pointer to that one comes along."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from sea.memory.graph.directory import required_by
from sea.skills.skill import Skill
from sea.store.guidance import NO_GUIDANCE
from sea.turns.injection import Want

if TYPE_CHECKING:
    from sea.routing.decision import Decision
    from sea.turns.snapshot import Snapshot

MAX_REQUIRED = 5


def required_wants(snapshot: Snapshot, injected: Iterable[Skill]) -> list[Want]:
    """Muted and manual-only skills stay away: another skill cannot ask for them."""
    if not snapshot.settings.procedural.enabled:
        return []
    router, wants = snapshot.router, dict[str, Want]()
    for skill in injected:
        for other in required_by(skill, snapshot.library):
            muted = router.guidance.get(other.key, NO_GUIDANCE).is_muted(router.project)
            if other.automatic and not muted:
                advice = "is required by a skill above; load it"
                wants.setdefault(other.key, Want(other, sure=False, advice=advice))
    return list(wants.values())[:MAX_REQUIRED]


def with_required(snapshot: Snapshot, decision: Decision) -> Decision:
    """Add to `activated` the pointers that the hook would bring along.

    The original cosine rule activates only what passes its threshold, and so is left as it is.
    """
    if decision.mode == "cosine":
        return decision
    injected = [
        decision.trace.verdict(each.key).skill
        for each in decision.candidates
        if each.skill in decision.activated
        and (each.tier == "fast_pass" or (each.judge and each.judge.inject))
    ]
    required = [want.skill.id for want in required_wants(snapshot, injected)]
    return replace(decision, activated=tuple(dict.fromkeys([*decision.activated, *required])))
