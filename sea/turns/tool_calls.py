"""What a tool call shows of the agent's work, and the skills that this asks for."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from sea.models.stages import STAGES, is_plain, stage_model, without_runners
from sea.routing.reading import Reading
from sea.routing.stages import skill_for_stage
from sea.routing.trace import Brought, Source
from sea.skills.paths import files_named
from sea.text.shell import Words, simple_commands

if TYPE_CHECKING:
    from sea.hosts.events import HookEvent
    from sea.routing.router import Router

_SURE = 0.85
_FAILURES_KEPT = 16
_TEST_NAME = re.compile(r"[^\s:]+")


class SeenStage(NamedTuple):
    source: Source
    stage: str
    chance: float
    program: str = ""


@dataclass(slots=True)
class Work:
    """What earlier calls have shown. It is kept in memory alone, and holds none of their text."""

    has_branched: bool = False
    in_play: set[str] = field(default_factory=set)  # keys of skills whose `paths` it has touched
    observed: set[str] = field(default_factory=set)  # keys, where the hook injects nothing
    # For each run of tests that failed and has not passed since, the hashes of its words.
    failures: deque[set[int]] = field(default_factory=lambda: deque(maxlen=_FAILURES_KEPT))

    def stage_of(self, sign: str, words: Words, *, failed: bool) -> str | None:
        if sign == "branch":
            self.has_branched |= not failed
        if sign == "push" and self.has_branched:
            return "pr"
        if sign == "merge" and failed:
            return "conflict"
        if sign == "test_run" and self._fails_again(words, failed=failed):
            return "bug"
        return sign if sign in STAGES else None

    def _fails_again(self, words: Words, *, failed: bool) -> bool:
        """A run that narrows or widens an earlier one is taken for the same test."""
        names = (name for word in words if word[:1] != "-" for name in _TEST_NAME.findall(word))
        run = set(map(hash, names))
        if not failed:
            for passed in [each for each in self.failures if run <= each]:
                self.failures.remove(passed)
            return False
        again = any(run <= each or each <= run for each in self.failures)
        self.failures.append(run)
        return again


def skills_for_call(
    router: Router, event: HookEvent, root: PurePath | None, work: Work
) -> dict[int, Brought]:
    """Return the skills by row. The router has yet to say whether each may be offered."""
    commands = [each for each in simple_commands(event.command) if not is_plain(each)]
    found = router.files.of_types(_operands(commands))
    if event.task:
        found = router.files.named(files_named(event.task)) | found
    for written in event.paths:
        path = PurePath(os.path.normpath(PurePath(event.cwd or "", written)))
        covering = router.files.covering(path, root)
        work.in_play.update(router.index.competitors[row].key for row in covering)
        found |= router.files.for_file(path.name, covering)
    skills = router.index.competitors
    found = {
        row: each._replace(trigger=each.file_type or f"paths:{skills[row].key}")
        for row, each in found.items()
    }
    triggers = {each.trigger: each.source for each in found.values()}
    for source, stage, chance, program in stages_of(event, commands, work):
        triggers[stage] = source
        for row, sure in skill_for_stage(router, stage, program).items():
            found.setdefault(row, Brought(source, sure and chance >= _SURE, trigger=stage))
    return _as_marked(router, found, triggers)


def trigger_text(trigger: str) -> str:
    """Return what stands in for a message when a person marks a tool call's skill."""
    return f"\0{trigger}"


def _as_marked(
    router: Router, found: dict[int, Brought], triggers: dict[str, Source]
) -> dict[int, Brought]:
    if not router.lessons:
        return found
    for trigger, source in triggers.items():
        reading = Reading(trigger_text(trigger), "", (), (), None, None)
        for key, wanted in router.lessons.advise(reading).taught.items():
            row = router.index.rows[key]
            if wanted:
                file_type = trigger if trigger.startswith(".") else ""
                found[row] = Brought(source, True, file_type, trigger=trigger)
            elif row in found and found[row].trigger == trigger:
                del found[row]
    return found


def _operands(commands: list[Words]) -> Iterator[str]:
    """The files that the commands work on. Git treats every type alike."""
    for program, *rest in commands:
        if program != "git":
            yield from (word for word in rest if "." in word and "\n" not in word)


def stages_of(event: HookEvent, commands: list[Words], work: Work) -> Iterator[SeenStage]:
    for words in commands:
        for sign, chance in stage_model().of_command(words).items():
            bare = without_runners(words)
            if stage := work.stage_of(sign, bare, failed=event.failed):
                yield SeenStage("command", stage, chance, bare[0].lower())
    for sign, chance in stage_model().of_task(event.task).items() if event.task else ():
        if sign in STAGES:
            yield SeenStage("task", sign, chance)
