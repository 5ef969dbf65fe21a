"""Finding the skill files under one root.

A daemon walks every root again and again, so this works on plain strings and opens no skill.
"""

# ruff: noqa: PTH112, PTH113, PTH118, PTH120, PTH202

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sea.errors import SeaError
from sea.skills.files import LINK_STUB, MAX_STUB_CHARS, cannot_read, is_link_stub, read_skill_file
from sea.skills.invocation import POLICY_FILE
from sea.skills.library import Problem
from sea.skills.search import Place, lies_in
from sea.text.files import file_stamp
from sea.text.skill_folder import MATERIAL, is_single_file

MAX_DEPTH = 20
MAX_FOLDERS = 500_000

_SKILL_FILE = "skill.md"
_MISNAMED = frozenset({"skill.md.txt", "skill.md.md", "skill.txt", "skill.markdown", "skills.md"})
_NEVER_ENTERED = frozenset(
    {"node_modules", "bower_components", "site-packages", "dist-packages", "__pycache__"}
    | {"__macosx", "_archive", "_archives", "_archived"}
)
# A skill may bear one of these names. A folder of skills that does is not meant to be live.
_ENTERED_IF_A_SKILL = frozenset({"venv", "virtualenv", "archive", "archives", "archived"})
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})


class Found(NamedTuple):
    parts: tuple[str, ...]  # the path below the root; first, since it gives the order
    path: str
    real: str


@dataclass(slots=True)
class Walk:
    stamps: dict[Found, tuple[int, ...]] = field(default_factory=dict)  # then its policy file's
    folders: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    exists: bool = True
    complete: bool = True


def walk_root(place: Place, may_follow: Callable[[str], bool] | None = None) -> Walk:
    """*may_follow* is asked about the real path behind each link."""
    return _Walker(place, may_follow).run()


class _Walker:
    def __init__(self, place: Place, may_follow: Callable[[str], bool] | None) -> None:
        self.place = place
        self.may_follow = may_follow
        self.walk = Walk()
        self.entered: set[str] = set()
        # Links wait until the real folders are done, so that a skill is found where it lies.
        self.links: deque[tuple[tuple[str, ...], str, str, bool]] = deque()

    def run(self) -> Walk:
        path = str(self.place.root.path)
        if self.place.root.commands and os.path.isfile(path):
            if self._allowed(path, real := self.place.real):
                self.walk.stamps[Found((), path, real)] = file_stamp(real) or ()
                self.walk.folders.append(os.path.dirname(real))
        elif not os.path.isdir(path):
            self._note_absent(path)
        elif self._allowed(path, self.place.real):
            self._enter((), path, self.place.real, in_skill=False)
        while self.links:
            self._enter(*self.links.popleft())
        return self.walk

    def _enter(self, parts: tuple[str, ...], path: str, real: str, in_skill: bool) -> None:
        try:
            with os.scandir(path) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            self._fail(path, cannot_read(error))
            return
        files = [name for name in entries if name.lower() == _SKILL_FILE]
        has_policy = bool(files) and POLICY_FILE[0] in entries
        is_skill = bool(files)
        if self.place.root.commands:
            if not (parts and is_skill):  # the root is never one skill's folder
                files, is_skill, has_policy = _commands_among(entries), False, False
        elif parts and not files and _is_set_apart(parts[-1], entries):
            return
        for name in files:
            self._add_file(parts, entries.pop(name), real, has_policy=has_policy)
        if real not in self.entered:
            self.entered.add(real)
            self.walk.folders.append(real)
            in_skill = in_skill or is_skill
            for name in sorted(entries):
                self._look_at(parts, entries[name], real, in_skill)

    def _add_file(
        self, parts: tuple[str, ...], entry: os.DirEntry[str], folder: str, *, has_policy: bool
    ) -> None:
        real: str | None = folder + os.sep + entry.name
        if entry.is_symlink() and (real := self._follow(entry.path, quietly=False)):
            self.walk.folders.append(os.path.dirname(real))
        if real:
            stamp: tuple[int, ...] = file_stamp(real) or ()
            if has_policy:
                stamp += file_stamp(os.path.join(folder, *POLICY_FILE)) or ()
            self.walk.stamps[Found((*parts, entry.name), entry.path, real)] = stamp

    def _look_at(
        self, parts: tuple[str, ...], entry: os.DirEntry[str], folder: str, in_skill: bool
    ) -> None:
        name = entry.name.lower()
        if name[0] == "." or name in _NEVER_ENTERED or (in_skill and name in MATERIAL):
            return
        try:
            is_link, is_folder = _is_link(entry), entry.is_dir(follow_symlinks=False)
        except OSError as error:
            self._fail(entry.path, cannot_read(error))
            return
        if is_link:
            self._queue_link((*parts, entry.name), entry.path, folder, in_skill)
        elif not is_folder:
            if not in_skill:
                self._check_stray_file(entry, below_root=bool(parts))
        elif self._within_limits(entry.path, len(parts) + 1):
            self._enter((*parts, entry.name), entry.path, folder + os.sep + entry.name, in_skill)

    def _queue_link(self, parts: tuple[str, ...], path: str, folder: str, in_skill: bool) -> None:
        if os.path.isfile(path) or path.endswith(".md"):
            return
        real = self._follow(path, quietly=in_skill)
        loops = real and (lies_in(folder, [real]) or lies_in(self.place.real, [real]))
        if real and not loops and os.path.isdir(real) and self._within_limits(path, len(parts)):
            self.links.append((parts, path, real, in_skill))

    def _follow(self, link: str, *, quietly: bool) -> str | None:
        try:
            real = os.path.realpath(link, strict=True)
        except OSError as error:
            if not quietly:  # its target may be on a drive that is only away for now
                self._fail(
                    link, f"is a link that leads nowhere: {error.strerror}. Mend or delete it."
                )
            return None
        return real if self._allowed(link, real) else None

    def _allowed(self, link: str, real: str) -> bool:
        if self.may_follow is None or self.may_follow(real):
            return True
        self._fail(
            link,
            f"is a link out of the project, to {real}, and was not followed. "
            "If you trust that folder, add it to skills.extra_roots in config.toml.",
        )
        return False

    def _within_limits(self, path: str, depth: int) -> bool:
        if depth > MAX_DEPTH:
            self._fail(
                path, f"lies over {MAX_DEPTH} folders deep, and was not searched. Move it up."
            )
        elif len(self.entered) >= MAX_FOLDERS:
            self._fail(
                str(self.place.root.path),
                f"holds over {MAX_FOLDERS:,} folders, too many to search. Name a narrower root.",
            )
        else:
            return True
        return False

    def _check_stray_file(self, entry: os.DirEntry[str], *, below_root: bool) -> None:
        if below_root and entry.name.lower() in _MISNAMED:
            self._warn(
                entry.path, "is not loaded under this name. If it is a skill, call it SKILL.md."
            )
        elif "." not in entry.name and _holds_a_path(entry.path):
            self._warn(entry.path, LINK_STUB)

    def _note_absent(self, path: str) -> None:
        self.walk.exists = self.walk.complete = False
        try:
            os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            if self.place.named:
                self._warn(path, "does not exist, so no skills come from it. Check the path.")
        except OSError as error:
            self._warn(path, cannot_read(error))
        else:
            if self._follow(path, quietly=False):
                self._warn(path, "is not a folder. A root is the folder that holds the skills.")

    def _fail(self, path: str, message: str) -> None:
        self.walk.complete = False
        self._warn(path, message)

    def _warn(self, path: str, message: str) -> None:
        problem = Problem(Path(path), message)
        if problem not in self.walk.problems[-1:]:
            self.walk.problems.append(problem)


def _commands_among(entries: dict[str, os.DirEntry[str]]) -> list[str]:
    named = (name for name in entries if name.endswith(".md") and name[0] != ".")
    return [name for name in named if is_single_file(name) and not os.path.isdir(entries[name])]


def _is_set_apart(name: str, entries: dict[str, os.DirEntry[str]]) -> bool:
    return name.lower() in _ENTERED_IF_A_SKILL or not _ENVIRONMENT_MARKS.isdisjoint(entries)


def _is_link(entry: os.DirEntry[str]) -> bool:
    if os.name == "nt":  # where a junction is the usual link, and does not count as a symbolic one
        return bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) & 0x20000000)
    return entry.is_symlink()


def _holds_a_path(path: str) -> bool:
    try:
        small = os.path.getsize(path) <= MAX_STUB_CHARS
        return small and is_link_stub(read_skill_file(path).decode(errors="replace"))
    except (OSError, SeaError):
        return False
