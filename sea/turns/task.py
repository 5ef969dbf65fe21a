"""Which skills a turn wants: those that its message activated, and those of a task that goes on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sea.turns.context import TaskSkill, activated
from sea.turns.injection import Want

if TYPE_CHECKING:
    from sea.turns.turn import Turn


def update_task(turn: Turn) -> list[Want]:
    """Add the judge's word to the conversation's task. Return the skills wanted, best first."""
    event, context = turn.request.event, turn.step.context
    verdicts = {each.key: each.judge.inject for each in turn.decision.candidates if each.judge}
    task = {key: each for key, each in context.task.items() if verdicts.get(key, True)}
    task |= {key: TaskSkill(context.turn, sure=True) for key, wanted in verdicts.items() if wanted}
    if event.from_person:
        turn.conversation.ledger.task = task
    wanted = {
        each.key: each.tier == "fast_pass" or (each.key in task and task[each.key].sure)
        for each in activated(turn.decision)
    }
    # "Go ahead" brings nothing new, but a host that drops our text needs the old again.
    if turn.step.relation == "assent" and event.kept_turns == 0:
        wanted = {key: each.sure for key, each in task.items()}
    return [Want(turn.decision.trace.skill(key), sure) for key, sure in wanted.items()]
