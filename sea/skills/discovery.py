"""Choosing the roots of a request, walking them, and finding which root owns each file.

The daemon walks every root often, so the walk uses plain strings and opens no skill.
"""

# ruff: noqa: PTH112, PTH113, PTH118, PTH120, PTH202
from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from sea.errors import SeaError
from sea.hosts.registry import HOSTS, host_named
from sea.hosts.surroundings import FoundSkill, Root, SkillSearch
from sea.skills.library import Problem
from sea.skills.reader import POLICY_FILE
from sea.skills.scope import Project, Scope, absolute
from sea.skills.skill import (
    LINK_STUB,
    MAX_STUB_CHARS,
    Origin,
    cannot_read,
    folder_key,
    is_link_stub,
    read_skill_file,
)
from sea.store.home import Home
from sea.text.files import file_stamp
from sea.text.skill_folder import MATERIAL, is_single_file

_GATEWAY = "json"  # it has no roots of its own, and sees what `sea list` shows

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


class ResolvedRoot(Struct, frozen=True):
    """A root with its real path and its origin."""

    root: Root
    real: str
    origin: Origin
    host: str | None = None  # the host whose rules hold here
    named: bool = False  # the user named it, and would want to know if it is missing
    confined: bool = False  # it is the project's, so links may not lead just anywhere


@dataclass(frozen=True, slots=True)
class Search:
    places: tuple[ResolvedRoot, ...]  # the winning one first
    known: tuple[
        ResolvedRoot, ...
    ]  # all that give an origin, searched or not, in an order that is fixed
    project_folders: tuple[str, ...]
    host: str | None
    rules: Mapping[str, SkillSearch] = field(compare=False)

    def refusal(self, host: str, skill: FoundSkill) -> str | None:
        return self.rules[host].refusal(skill)


def plan_search(home: Home, scope: Scope, extra_roots: Iterable[str]) -> Search:
    host = host_named(scope.host).name if scope.host not in (None, _GATEWAY) else None
    project = scope.project
    rules = {
        each.name: each.skill_search(scope.surroundings, project.root if project else None)
        for each in HOSTS
    }
    folders = tuple(str(each) for each in (project.root, project.main) if each) if project else ()
    hosted = [
        _host_place(root, name, project)
        for name, search in rules.items()
        for root in search.roots
        if project or root.kind != "project"
    ]
    own = [
        ResolvedRoot(Root(home.skills, "home"), os.path.realpath(home.skills), Origin("home"), host)
    ]
    own += [
        _named_place(absolute(each, scope.surroundings, home.config.parent), host)
        for each in extra_roots
    ]
    in_project = [place for place in hosted if place.confined]
    personal = [place for place in hosted if not place.confined]
    if scope.roots:
        places = [_given_place(path, host, scope, folders, home) for path in scope.roots]
    elif host:
        usable = personal if project and scope.distrusts(project.root) else hosted
        places = [place for place in usable if place.host == host] + own
    else:
        in_project += [place for place in _places_at_the_top(scope) if place not in in_project]
        places = sorted(in_project + own + personal, key=lambda place: place.root.commands)
    known = [own[0], *personal, *(p for p in in_project if _lies_in(p.real, folders)), *own[1:]]
    return Search(tuple(places), tuple(known), folders, host, rules)


def _lies_in(path: str, folders: Iterable[str]) -> bool:
    return any(path == each or path.startswith(each.rstrip(os.sep) + os.sep) for each in folders)


def _places_at_the_top(scope: Scope) -> list[ResolvedRoot]:
    """Not every host looks upwards from a subfolder, but what lies there is still the project's."""
    project = scope.project
    if project is None or project.root == scope.surroundings.cwd:
        return []
    top = scope.surroundings.but(cwd=project.root)
    return [
        _host_place(root, host.name, project)
        for host in HOSTS
        for root in host.skill_search(top, project.root).roots
        if root.kind == "project"
    ]


def _host_place(root: Root, host: str, project: Project | None) -> ResolvedRoot:
    real = os.path.realpath(root.path)
    if project and root.kind == "project":
        return ResolvedRoot(root, real, Origin("project", project.key), host, confined=True)
    return ResolvedRoot(root, real, Origin(root.kind, root.name), host)


def _named_place(path: Path, host: str | None) -> ResolvedRoot:
    real = os.path.realpath(path)
    return ResolvedRoot(
        Root(path, "root"), real, Origin("root", folder_key(Path(real))), host, named=True
    )


def _given_place(
    path: Path, host: str | None, scope: Scope, project: tuple[str, ...], home: Home
) -> ResolvedRoot:
    """A root in a repository is that project's from any working folder, so its state is too."""
    place = _named_place(path, host)
    owner = Project.in_git(Path(place.real), scope.surroundings.user_home, home)
    origin = Origin("project", owner.key) if owner else place.origin
    confined = bool(owner) and _lies_in(place.real, project)
    return ResolvedRoot(place.root, place.real, origin, host, named=True, confined=confined)


class FoundFile(NamedTuple):
    parts: tuple[str, ...]  # the path below the root; first, since it gives the order
    path: str
    real: str


class Walk(Struct):
    stamps: dict[FoundFile, tuple[int, ...]] = {}  # a file's stamp, then its policy file's
    folders: list[str] = []
    problems: list[Problem] = []
    exists: bool = True
    complete: bool = True


def walk_root(place: ResolvedRoot, may_follow: Callable[[str], bool] | None = None) -> Walk:
    """*may_follow* is asked about the real path behind each link."""
    return _Walker(place, may_follow).run()


class _Walker:
    def __init__(self, place: ResolvedRoot, may_follow: Callable[[str], bool] | None) -> None:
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
                self.walk.stamps[FoundFile((), path, real)] = file_stamp(real) or ()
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
        elif parts and not files and _is_archive_or_environment(parts[-1], entries):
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
            # Equal strings are shared, since a large library holds these for good.
            real = entry.path if real == entry.path else real
            self.walk.stamps[FoundFile((*parts, sys.intern(entry.name)), entry.path, real)] = stamp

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
        loops = real and (_lies_in(folder, [real]) or _lies_in(self.place.real, [real]))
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


def _is_archive_or_environment(name: str, entries: dict[str, os.DirEntry[str]]) -> bool:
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


class Ownership:
    """The walks of one scan. A root that is not searched is walked only to place a link."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._walks: dict[tuple[str, bool, bool], Walk] = {}
        self._personal = [place for place in search.known if not place.confined]
        self._trusted = (*search.project_folders, *(place.real for place in self._personal))
        self.looked_at_links = False

    def walk(self, place: ResolvedRoot) -> Walk:
        key = str(place.root.path), place.confined, place.root.commands
        if key not in self._walks:
            self._walks[key] = walk_root(place, self._may_follow if place.confined else None)
        return self._walks[key]

    def owner(self, place: ResolvedRoot, found: FoundFile) -> tuple[ResolvedRoot, str]:
        """Return the root that gives *found* its origin, and the file's path as seen from there.

        That is the known root in which it really lies; else the first of the user's that links
        to it; else the one in which it was found.
        """
        for prefix, holder in self._holders:
            if found.real.startswith(prefix):
                return holder, found.real
        if not found.real.startswith(place.real + os.sep):
            self.looked_at_links = True
            if link := self.links.get(found.real):
                return link
        return place, found.path

    @cached_property
    def links(self) -> dict[str, tuple[ResolvedRoot, str]]:
        """For each file that the user's own roots lead to, the first of them that does."""
        links: dict[str, tuple[ResolvedRoot, str]] = {}
        for place in self._linking:
            for found in self.walk(place).stamps:
                links.setdefault(found.real, (place, found.path))
        return links

    @property
    def _linking(self) -> list[ResolvedRoot]:
        return [place for place in self._personal if place.origin.kind != "plugin"]

    @cached_property
    def _holders(self) -> list[tuple[str, ResolvedRoot]]:
        """The innermost root first; and a folder before a link to it, which may be made later."""
        ranked = sorted(
            self._search.known,
            key=lambda place: (-len(place.real), os.path.islink(place.root.path)),  # noqa: PTH114
        )
        return [(place.real + os.sep, place) for place in ranked]

    @cached_property
    def _linked_folders(self) -> set[str]:
        return {folder for place in self._linking for folder in self.walk(place).folders}

    def _may_follow(self, real: str) -> bool:
        return _lies_in(real, self._trusted) or real in self.links or real in self._linked_folders
