"""The skills that one request can see, and what became of the rest."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sea.errors import NotFoundError, did_you_mean
from sea.skills.skill import Origin, Skill
from sea.text.files import real


class Problem(Struct, frozen=True):
    path: Path
    message: str  # worded to follow the path

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class LeftOut(Struct, frozen=True):
    """A file that is not offered. One that could not be loaded has only its folder's name as id."""

    id: str
    path: Path
    cause: Literal["shadowed", "excluded", "refused", "broken", "superseded"]
    reason: str  # worded to follow the path
    skill: Skill | None = None


class ScannedRoot(Struct, frozen=True):
    path: Path
    origin: Origin
    exists: bool
    complete: bool  # if not, nothing under it may be taken as deleted


@dataclass(frozen=True, eq=False)
class Library:
    skills: tuple[Skill, ...] = ()
    warnings: tuple[Problem, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    roots: tuple[ScannedRoot, ...] = ()
    walked: tuple[str, ...] = ()  # the real folders in which a change can alter this library
    local: Library | None = None  # with a shared store: what this machine's folders hold

    @property
    def own(self) -> Library:
        """The skills in this machine's folders, which are the ones recorded and published."""
        return self.local or self

    def __iter__(self) -> Iterator[Skill]:
        return iter(self.skills)

    @cached_property
    def _by_key(self) -> dict[str, Skill]:
        return {skill.key: skill for skill in self.skills}

    @cached_property
    def _paths(self) -> frozenset[Path]:
        return frozenset([each.path for each in self.skills] + [e.path for e in self.left_out])

    @cached_property
    def disabled(self) -> tuple[Skill, ...]:
        """The skills that their host refuses, unless a skill of the same name is offered."""
        refused = [each.skill for each in self.left_out if each.cause == "refused" and each.skill]
        offered = {skill.id.rpartition(":")[2] for skill in self.skills} if refused else set()
        return tuple({s.key: s for s in refused if s.id.rpartition(":")[2] not in offered}.values())

    @property
    def superseded(self) -> list[LeftOut]:
        """This machine's copies that a shared store has replaced or withdrawn."""
        return [each for each in self.left_out if each.cause == "superseded"]

    def get(self, key: str) -> Skill | None:
        return self._by_key.get(key)

    def find(self, name: str) -> Skill:
        """Find a skill by its id; else by another of its names, in any case; else by its path."""
        matches = _called(name, self.skills)
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = "".join(f"\n  {skill.id}  {skill.path}" for skill in matches)
            raise NotFoundError(f'"{name}" fits several skills. Give one id or path:{choices}')
        if absent := self.why_left_out(name):
            raise NotFoundError(f'"{name}" is not loaded: {absent.path} {absent.reason}')
        hint = did_you_mean(name, (skill.id for skill in self.skills))
        raise NotFoundError(f'No skill is called "{name}".{hint or " See them all with: sea list"}')

    def why_left_out(self, name: str) -> LeftOut | None:
        wanted = _folded(name)
        for each in self.left_out:
            if wanted in map(_folded, (each.id, *(each.skill.aliases if each.skill else ()))):
                return each
        return None

    def select(self, patterns: Iterable[str]) -> list[Skill]:
        """Find the skills that names, or patterns such as "aws-*", stand for. Each must match."""
        chosen: dict[str, Skill] = {}
        for pattern in patterns:
            if any(mark in pattern for mark in "*?[") and not _called(pattern, self.skills):
                matches = [skill for skill in self.skills if matches_id(pattern, skill.id)]
                if not matches:
                    raise NotFoundError(f'No skill matches "{pattern}". See them with: sea list')
            else:
                matches = [self.find(pattern)]
            chosen.update((skill.key, skill) for skill in matches)
        return list(chosen.values())

    def is_gone(self, path: Path) -> bool:
        """Say whether this scan proves that the skill once found at *path* has been deleted."""
        above = [root for root in self.roots if path.is_relative_to(root.path)]
        proved = bool(above) and all(root.complete for root in above)
        return proved and path not in self._paths and not os.path.lexists(path)


def matches_id(pattern: str, skill_id: str) -> bool:
    return pattern == skill_id or fnmatchcase(_folded(skill_id), _folded(pattern))


def _called(name: str, skills: tuple[Skill, ...]) -> list[Skill]:
    wanted = _folded(name)
    return (
        [skill for skill in skills if skill.id == name]
        or [skill for skill in skills if _folded(skill.id) == wanted or skill.key == name]
        or [skill for skill in skills if wanted in map(_folded, skill.aliases)]
        or _lying_at(name, skills)
    )


def _lying_at(name: str, skills: tuple[Skill, ...]) -> list[Skill]:
    if not (os.sep in name or "/" in name) or not os.path.exists(name):  # noqa: PTH110 - never raises
        return []
    path = real(name)
    return [
        skill
        for skill in skills
        if path == skill.real_path or (path == skill.real_path.parent and not skill.is_single_file)
    ]


def _folded(name: str) -> str:
    """macOS spells accents in a folder's name otherwise than a keyboard does."""
    return unicodedata.normalize("NFC", name).strip().casefold()
