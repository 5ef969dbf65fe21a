"""What a tool call shows of the agent's work, and the skills that this asks for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from sea.models.stages import STAGES, is_plain, stage_model, without_runners
from sea.routing.reading import Reading
from sea.routing.stages import skill_for_stage
from sea.routing.trace import Brought, Source
from sea.skills.paths import files_named
from sea.text.shell import Words, simple_commands

if TYPE_CHECKING:
    from sea.hosts.events import HookEvent
    from sea.routing.router import Router

Digest = Callable[[str], str]

_SURE = 0.85
_DOUBTFUL = 0.5
_FAILURES_KEPT, _NAMES_KEPT, _HASH_LENGTH = 8, 16, 8
_SCRIPT_READ = 20_000
_INTERPRETER = re.compile(r"python[\d.]*|py|node|ruby|Rscript")
_FILE_IN_CODE = re.compile(r"""[(=] ?r?\\?["']([^"'\n]{1,200}\.\w+)\\?["']""")
_TEST_NAME = re.compile(r"[^\s:]+")


class SeenStage(NamedTuple):
    source: Source
    stage: str
    chance: float
    program: str = ""


class Work(Struct, omit_defaults=True):
    """What earlier calls have shown. It is stored, so it holds none of their text."""

    has_branched: bool = False
    in_play: tuple[str, ...] = ()  # keys of skills whose `paths` it has touched
    # For each run of tests that failed and has not passed since, the keyed hashes of its words.
    failures: tuple[tuple[str, ...], ...] = ()
    logged: tuple[tuple[str, str | None], ...] = ()  # a skill's key, and why a call went without it

    def has_logged(self, key: str, cause: str | None) -> bool:
        return (key, cause) in self.logged

    def log(self, key: str, cause: str | None) -> bool:
        """Return False if it was there already."""
        if is_new := not self.has_logged(key, cause):
            self.logged = (*self.logged, (key, cause))
        return is_new

    def fails_again(self, words: Words, digest: Digest, *, failed: bool) -> bool:
        """A run that narrows or widens an earlier one is taken for the same test."""
        if not (failed or self.failures):
            return False
        names = [name for word in words if word[:1] != "-" for name in _TEST_NAME.findall(word)]
        run = {digest(name)[:_HASH_LENGTH] for name in names[:_NAMES_KEPT]}
        if not failed:
            self.failures = tuple(each for each in self.failures if not run.issubset(each))
            return False
        again = any(run.issubset(each) or run.issuperset(each) for each in self.failures)
        self.failures = tuple(dict.fromkeys([*self.failures, tuple(sorted(run))]))[-_FAILURES_KEPT:]
        return again


def skills_for_call(
    router: Router, event: HookEvent, root: Path | None, work: Work, digest: Digest
) -> dict[int, Brought]:
    """Return the skills by row. The router has yet to say whether each may be offered."""
    commands = [each for each in simple_commands(event.command) if not is_plain(each)]
    found = router.files.of_types(_operands(commands, event.command))
    if event.task:
        found = router.files.named(files_named(event.task)) | found
    for written in event.paths:
        path = PurePath(os.path.normpath(PurePath(event.cwd or "", written)))
        covering = router.files.covering(path, root)
        keys = (router.index.competitors[row].key for row in covering)
        work.in_play = tuple(dict.fromkeys([*work.in_play, *keys]))
        found |= router.files.for_file(path.name, covering, touched=True)
    skills = router.index.competitors
    found = {
        row: each._replace(trigger=each.file_type or f"paths:{skills[row].key}")
        for row, each in found.items()
    }
    triggers = {each.trigger: each.source for each in found.values()}
    for source, stage, chance, program in stages_of(event, commands, work, digest, root):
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


def _operands(commands: list[Words], line: str) -> Iterator[str]:
    """The files that the commands work on. Git treats every type alike."""
    for program, *rest in commands:
        if program != "git":
            yield from (word for word in rest if "." in word and "\n" not in word)
    if any(_INTERPRETER.fullmatch(without_runners(words)[0]) for words in commands):
        yield from _FILE_IN_CODE.findall(line[:_SCRIPT_READ])  # after -c, or in a here-document


def stages_of(
    event: HookEvent, commands: list[Words], work: Work, digest: Digest, root: Path | None = None
) -> Iterator[SeenStage]:
    for words in commands:
        for sign, chance in stage_model().of_command(words).items():
            bare = without_runners(words)
            seen = SeenStage("command", sign, chance, bare[0].lower())
            match sign:
                case "branch":
                    work.has_branched |= not event.failed
                case "push" if _is_on_default_branch(root):
                    pass
                case "push" if work.has_branched:
                    yield seen._replace(stage="pr")
                # In one line with a commit or a pull, it only brings an old branch up to date.
                case "push" if sum(each[0] == "git" for each in commands) == 1:
                    yield seen._replace(stage="pr", chance=_DOUBTFUL)
                case "merge" if event.failed:
                    yield seen._replace(stage="conflict")
                case "test_run" if work.fails_again(bare, digest, failed=event.failed):
                    yield seen._replace(stage="bug")
                case _ if sign in STAGES:
                    yield seen
    for sign, chance in stage_model().of_task(event.task).items() if event.task else ():
        if sign in STAGES:
            yield SeenStage("task", sign, chance)


def _is_on_default_branch(root: Path | None) -> bool:
    """A clone records its remote's default branch. Where there is no such record, say no."""
    if root is None:
        return False
    try:
        default = (root / ".git/refs/remotes/origin/HEAD").read_bytes()
        return (root / ".git/HEAD").read_bytes() == default.replace(b"remotes/origin/", b"heads/")
    except OSError:
        return False
