"""Which roots a request searches, in which order, and whose they are."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sea.hosts.registry import HOSTS, host_named
from sea.hosts.surroundings import FoundSkill, Root, SkillSearch
from sea.skills.project import Project
from sea.skills.scope import Scope, absolute
from sea.skills.skill import Origin, folder_key
from sea.store.home import Home

_GATEWAY = "json"  # it has no roots of its own, and sees what `sea list` shows


@dataclass(frozen=True, slots=True)
class Place:
    """A root, resolved as it stands now."""

    root: Root
    real: str
    origin: Origin
    host: str | None = None  # the host whose rules hold here
    named: bool = False  # the user named it, and would want to know if it is missing
    confined: bool = False  # it is the project's, so links may not lead just anywhere


@dataclass(frozen=True, slots=True)
class Search:
    places: tuple[Place, ...]  # the winning one first
    known: tuple[Place, ...]  # all that give an origin, searched or not, in an order that is fixed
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
    own = [Place(Root(home.skills, "home"), os.path.realpath(home.skills), Origin("home"), host)]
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
    known = [own[0], *personal, *(p for p in in_project if lies_in(p.real, folders)), *own[1:]]
    return Search(tuple(places), tuple(known), folders, host, rules)


def lies_in(path: str, folders: Iterable[str]) -> bool:
    return any(path == each or path.startswith(each.rstrip(os.sep) + os.sep) for each in folders)


def _places_at_the_top(scope: Scope) -> list[Place]:
    """Not every host looks upwards from a subfolder, but what lies there is still the project's."""
    project = scope.project
    if project is None or project.root == scope.surroundings.cwd:
        return []
    top = replace(scope.surroundings, cwd=project.root)
    return [
        _host_place(root, host.name, project)
        for host in HOSTS
        for root in host.skill_search(top, project.root).roots
        if root.kind == "project"
    ]


def _host_place(root: Root, host: str, project: Project | None) -> Place:
    real = os.path.realpath(root.path)
    if project and root.kind == "project":
        return Place(root, real, Origin("project", project.key), host, confined=True)
    return Place(root, real, Origin(root.kind, root.name), host)


def _named_place(path: Path, host: str | None) -> Place:
    real = os.path.realpath(path)
    return Place(Root(path, "root"), real, Origin("root", folder_key(Path(real))), host, named=True)


def _given_place(
    path: Path, host: str | None, scope: Scope, project: tuple[str, ...], home: Home
) -> Place:
    """A root in a repository is that project's from any working folder, so its state is too."""
    place = _named_place(path, host)
    owner = Project.in_git(Path(place.real), scope.surroundings.user_home, home)
    origin = Origin("project", owner.key) if owner else place.origin
    confined = bool(owner) and lies_in(place.real, project)
    return Place(place.root, place.real, origin, host, named=True, confined=confined)
