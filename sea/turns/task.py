"""Which skills a turn wants: those that its message activated, and those of a task that goes on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sea.store.guidance import NO_GUIDANCE
from sea.turns.context import activated, context_window
from sea.turns.conversations import TaskSkill
from sea.turns.injection import Want

if TYPE_CHECKING:
    from sea.turns.turn import Turn

_TURNED_AWAY = ("refused", "taught_not", "cold_topic")


def update_task(turn: Turn) -> list[Want]:
    """Bring the conversation's task up to this turn, and return the skills wanted, best first."""
    ledger, event, relation = turn.conversation.ledger, turn.request.event, turn.step.relation
    earlier = ledger.task if relation != "new" and event.from_person else {}
    lasting = {key: each for key, each in earlier.items() if _still_counts(turn, key, each)}
    now = {
        each.key: TaskSkill(
            turn=turn.step.context.turn,
            sure=each.tier == "fast_pass"
            or bool(each.judge and each.judge.inject)
            or (each.key in lasting and lasting[each.key].sure),
        )
        for each in activated(turn.decision)
    }
    task = dict(list((now | lasting | now).items())[: turn.router.settings.max_skills])
    if event.from_person:
        ledger.task = task
    # "Go ahead" brings nothing new, but a host that drops our text needs the old again.
    goes_on = relation in ("related", "follow_up") or (
        relation in ("assent", "reply") and event.kept_turns == 0
    )
    skill = turn.decision.trace.skill
    return [Want(skill(key), each.sure) for key, each in (task if goes_on else now).items()]


def _still_counts(turn: Turn, key: str, skill: TaskSkill) -> bool:
    router = turn.router
    return (
        key in router.index.rows
        and turn.step.context.turn - skill.turn <= context_window(router, key)
        and not router.guidance.get(key, NO_GUIDANCE).is_muted(router.project)
        and turn.decision.trace.verdict(key).cause not in _TURNED_AWAY
    )
