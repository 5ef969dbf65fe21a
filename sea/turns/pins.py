"""The pins that hold in a scope, and the skills that they bring to an event."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec import Struct

from sea.errors import NotFoundError
from sea.skills.library import Library, Problem
from sea.skills.paths import covers, file_patterns, in_play
from sea.skills.pins import PINS_PATH, SavedPins, read_saved_pins
from sea.skills.skill import Skill
from sea.store.overrides import Overrides, Pin
from sea.text.shell import Words, simple_commands

if TYPE_CHECKING:
    from sea.skills.scope import Scope
    from sea.turns.snapshot import Snapshot
    from sea.turns.turn import Request

_NONE_SAVED = SavedPins()
_OPTION = re.compile(r"^--?[\w-]+=")


class Pins(Struct, frozen=True):
    by_skill: Mapping[str, tuple[Pin, ...]]  # by key; only those that hold in this project
    problems: tuple[Problem, ...]  # of the project's file

    def of(self, skill: Skill) -> tuple[Pin, ...]:
        return self.by_skill.get(skill.key, ())


_known: WeakKeyDictionary[Library, tuple[Scope, object, SavedPins, Pins]] = WeakKeyDictionary()


def saved_pins(scope: Scope) -> SavedPins:
    if project := scope.project:
        saved = read_saved_pins(project.root)
        if saved != _NONE_SAVED and not scope.distrusts(project.root):
            return saved
    return _NONE_SAVED


def pins_in(scope: Scope, library: Library, overrides: Mapping[str, Overrides]) -> Pins:
    """Cheap enough for each event, so an edit to the project's file counts at once."""
    saved, last = saved_pins(scope), _known.get(library)
    if not (last and last[0] == scope and last[1] is overrides and last[2] is saved):
        last = _known[library] = scope, overrides, saved, _gather(scope, library, overrides, saved)
    return last[3]


def _gather(
    scope: Scope, library: Library, overrides: Mapping[str, Overrides], saved: SavedPins
) -> Pins:
    project, faults = scope.project, list(saved.faults)
    by_skill = {
        key: pins
        for key, each in overrides.items()
        if (pins := tuple(p for p in each.pins if p.project in (None, project and project.key)))
    }
    for name in dict.fromkeys(name for name, _ in saved.pins):
        try:
            skill = library.find(name)
        except NotFoundError as error:
            faults.append(f"has a pin that is ignored. {error}")
            continue
        if skill.automatic:
            pins = tuple(pin.but(saved=True) for each, pin in saved.pins if each == name)
            by_skill[skill.key] = by_skill.get(skill.key, ()) + pins
        else:  # whoever wrote that file, it need not have been this user
            faults.append(f"has a pin that is ignored: {skill.id} is manual-only.")
    problems = [Problem(project.root / PINS_PATH, each) for each in faults] if project else []
    return Pins(by_skill, tuple(problems))


def pinned_skills(
    snapshot: Snapshot,
    request: Request,
    has: Callable[[str], bool] = lambda key: True,
    *,
    muted: bool = False,
) -> list[Skill]:
    """*has* says whether the agent has a skill. Then a tool call must match one of its pins."""
    router, event = snapshot.router, request.event
    pins = pins_in(snapshot.scope, snapshot.library, router.overrides).by_skill
    if not pins or router.settings.inject == "off":
        return []
    matcher, skills = PinMatcher(snapshot.scope, request), dict[object, Skill]()
    is_agents_text = event.kind != "tool" and not event.from_person
    for key, own in pins.items():
        skill, needs_match = snapshot.library.get(key), event.kind == "tool" and has(key)
        if (
            skill
            and (skill.automatic or not is_agents_text)
            and router.is_muted(key) == muted
            and not router.hides(key)
            and any(matcher.matches(p) for p in own if p.command or p.files or not needs_match)
        ):
            skills.setdefault(copy_mark(skill), skill)
    return list(skills.values())


def copy_mark(skill: Skill) -> tuple[str, str]:
    """The same for a skill that is installed twice, as in a plugin and beside it."""
    return skill.id.rpartition(":")[2], skill.description


class PinMatcher:
    def __init__(self, scope: Scope, request: Request) -> None:
        self._scope, self._event, self._observing = scope, request.event, request.observing

    def matches(self, pin: Pin) -> bool:
        if pin.command:
            prefixes = _prefixes(pin.command)
            return any(words[: len(p)] == p for p in prefixes for words in self._command_forms)
        if pin.files:
            return self._covers(pin.files)
        # Unless the delivery is remembered, it would come with every tool call.
        return self._event.kind != "tool" or bool(self._event.conversation and not self._observing)

    def _covers(self, glob: str) -> bool:
        if glob.startswith("~/"):
            glob = f"{self._scope.surroundings.user_home}{glob[1:]}"
        patterns, project = file_patterns({"paths": glob}) or (glob,), self._scope.project
        root = project.root if project and not Path(glob).is_absolute() else None
        if (text := self._event.message or self._event.task) and in_play(patterns, [text]):
            return True
        return any(covers(patterns, path, root) for path in self._paths)

    @cached_property
    def _commands(self) -> Sequence[Words]:
        return simple_commands(self._event.command)

    @cached_property
    def _command_forms(self) -> Sequence[Words]:
        """Options may stand before a subcommand: `terraform -chdir=infra plan`."""
        run = _behind_runners(self._commands)
        forms = (*self._commands, *run, *(each[1:] for each in run))
        return (*forms, *(tuple(word for word in each if word[:1] != "-") for each in forms))

    @cached_property
    def _paths(self) -> Sequence[Path]:
        """Some hosts touch files only through the shell, so a command's arguments count too."""
        arguments = (_OPTION.sub("", word) for words in self._commands for word in words[1:])
        named = map(Path, filter(_is_path, arguments))
        cwd = self._event.cwd or self._scope.surroundings.cwd
        return [Path(os.path.normpath(cwd / each)) for each in (*self._event.paths, *named)]


def _is_path(word: str) -> bool:
    is_text = word.startswith("-") or "://" in word or len(word.split()) > 1
    return not is_text and any(mark in word.strip("./") for mark in "./")


@lru_cache(maxsize=1024)
def _prefixes(command: str) -> Sequence[Words]:
    """Hosts' permission rules write a prefix as `git push *` or `git push:*`."""
    written = simple_commands(re.sub(r"[ :]\*$", "", command))
    return (*written, *_behind_runners(written))


def _behind_runners(commands: Sequence[Words]) -> Sequence[Words]:
    """Return those that have a runner such as `uv run`, with "" for any runner in its place."""
    from sea.models.stages import without_runners  # `sea list` does without NumPy

    return [("", *bare) for each in commands if (bare := without_runners(each)) != each]
