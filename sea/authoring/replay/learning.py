"""Passing the agent's past choices to the learning, a few at a time."""

from __future__ import annotations

from sea.engine import Engine
from sea.routing.decision import Decision
from sea.routing.learning.signals import learn_from_choices
from sea.skills.skill import Skill
from sea.store.events import conversation_hash
from sea.turns.turn import Turn

_CHOICES_AT_ONCE = 100


class Choices:
    def __init__(self) -> None:
        self._workspace: Engine | None = None
        self._waiting: list[tuple[Decision, Skill]] = []
        self._offered_in: dict[str, set[str | None]] = {}
        self._learned = 0

    def add(self, workspace: Engine, turn: Turn, skill: Skill, conversation: str) -> None:
        if workspace is not self._workspace or len(self._waiting) >= _CHOICES_AT_ONCE:
            self.finish()
        self._workspace = workspace
        if not self._was_led(self._workspace, skill, conversation):
            self._waiting.append((turn.decision, skill))

    def finish(self) -> int:
        """Store what is waiting, and return how many signals are new in all."""
        if self._workspace and self._waiting:
            self._workspace.record()
            store, router = self._workspace.store, self._workspace.router(embed=False)
            self._learned += learn_from_choices(store, router, self._waiting)
            self._waiting = []
        return self._learned

    def _was_led(self, workspace: Engine, skill: Skill, conversation: str) -> bool:
        """Where SEA was connected and offered the skill, the agent's loading it proves nothing."""
        if skill.key not in self._offered_in:
            injections = workspace.store.of(skill).events("injection")
            self._offered_in[skill.key] = {each.conversation for each in injections}
        return conversation_hash(conversation) in self._offered_in[skill.key]
