"""Scanning the roots into a library: ids, refusals, exclusions and shadowing."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

from msgspec import Struct, field

from sea.config import SkillSettings
from sea.errors import StorageError
from sea.hosts.surroundings import FoundSkill, Root
from sea.skills.cache import ParseCache, ParsedSkill, ProgressCallback, prune
from sea.skills.discovery import FoundFile, Ownership, ResolvedRoot, Search, plan_search
from sea.skills.library import LeftOut, Library, Problem, ScannedRoot, matches_id
from sea.skills.reader import POLICY_FILE, Content, as_name
from sea.skills.scope import Scope
from sea.skills.skill import Skill, folder_key
from sea.store.home import Home
from sea.text.files import file_stamp
from sea.text.skill_folder import is_single_file, name_by_path

MAX_LIBRARIES = 32  # remembered at once; an older one is put together again when asked for

_Key = tuple[Search, tuple[str, ...]]


class HostCheck(NamedTuple):
    """What a host said of a skill. Its settings may change, so it is asked again on each scan."""

    host: str
    skill: FoundSkill
    refusal: str | None


class _Occurrence(NamedTuple):
    place: ResolvedRoot
    found: FoundFile
    reading: ParsedSkill

    @property
    def too_deep(self) -> bool:
        depth = self.place.root.depth
        return depth is not None and len(self.found.parts) - 1 > depth

    def host_name(self, content: Content | None) -> str:
        root, parts = self.place.root, self.found.parts
        if not root.commands:
            return _host_name(content.name if content else "", root, self.found.path)
        is_file = parts and is_single_file(parts[-1])
        words = (*parts[:-1], name_by_path(parts[-1])) if is_file else parts[:-1]
        return as_name(root.prefix + ":".join(words))


# By real path: a skill, and all that it was made from.
Made = dict[str, tuple[tuple[object, list[_Occurrence]], Skill]]


class Assembly(Struct):
    search: Search
    ownership: Ownership
    exclude: Sequence[str]
    # The last assembly's `made`, so that one edit does not cost making every skill anew.
    earlier: Made = {}
    made: Made = {}
    host_checks: dict[str, list[HostCheck]] = {}  # by real path
    _winners: dict[str, tuple[Skill, ResolvedRoot]] = {}
    _warnings: list[Problem] = []
    _left_out: list[LeftOut] = []

    def build(self, readings: Sequence[Sequence[ParsedSkill]]) -> Library:
        """*readings* are those of each place of the search, in the order of its walk."""
        by_file: dict[str, list[_Occurrence]] = {}
        roots: dict[Path, ScannedRoot] = {}
        folders: list[str] = []
        for place, read in zip(self.search.places, readings, strict=True):
            walk = self.ownership.walk(place)
            self._warnings += walk.problems
            folders += walk.folders
            complete = walk.complete and not any(reading.retry for reading in read)
            path = place.root.path
            roots.setdefault(path, ScannedRoot(path, place.origin, walk.exists, complete))
            for found, reading in sorted(zip(walk.stamps, read, strict=True)):
                earlier = by_file.get(found.real, [])
                if earlier and all(each.too_deep for each in earlier):
                    del by_file[found.real]  # it ranks by the root that reaches it
                by_file[found.real] = [*earlier, _Occurrence(place, found, reading)]
        for occurrences in by_file.values():
            self._add(occurrences)
        return Library(
            skills=tuple(skill for skill, _ in self._winners.values()),
            warnings=tuple(dict.fromkeys(self._warnings)),
            left_out=tuple(self._left_out),
            roots=tuple(roots.values()),
            walked=tuple(dict.fromkeys(folders)),
        )

    def revise(self, library: Library, readings: Mapping[FoundFile, ParsedSkill]) -> Library | None:
        """Return the earlier assembly's *library* with these files read anew.

        Return None unless each is an offered skill that keeps its id, its warnings and its place.
        `made` and `verdicts` then hold those files alone.
        """
        reals = {found.real for found in readings}
        if not reals <= self.earlier.keys():
            return None
        before = Assembly(self.search, self.ownership, self.exclude, self.earlier)
        for real in reals:
            occurrences = self.earlier[real][0][1]
            before._add(occurrences)
            self._add([s._replace(reading=readings.get(s.found, s.reading)) for s in occurrences])
        new = {id(self.earlier[real][1]): skill for real, (_, skill) in self.made.items()}
        ids = list(map(id, library.skills))
        is_simple = (
            len(self._winners) == len(reals)
            and list(self._winners) == list(before._winners)
            and self._warnings == before._warnings
            and not any(skill.package for skill in new.values())
            and not any(each.id in self._winners for each in library.left_out)
            and not any(reading.retry for reading in readings.values())
            and len(new.keys() & ids) == len(new)
        )
        if not is_simple:
            return None
        return replace(library, skills=tuple(map(new.get, ids, library.skills)))

    def _add(self, occurrences: list[_Occurrence]) -> None:
        """Add or leave out one file, which several links may lead to."""
        in_reach = [each for each in occurrences if not each.too_deep]
        first = (in_reach or occurrences)[0]
        if (content := first.reading.content) is None:
            self._add_broken(first)
            return
        skill = self._skill(content, first, occurrences)
        rival = self._winners.get(skill.id)
        if skill.package and rival and rival[0].sha256 != skill.sha256:  # the host keeps both
            name = as_name(f"{skill.package}:{skill.id}")
            skill = replace(skill, id=name, host_name=name)
        if pattern := self._excluding(skill.id):
            self._leave_out(skill, "excluded", f'matches "{pattern}" in skills.exclude.')
        elif refusal := self._refusal(content, skill, in_reach):
            self._leave_out(skill, "refused", refusal)
        elif skill.id in self._winners:
            self._add_shadowed(skill, first.place)
        else:
            self._winners[skill.id] = skill, first.place
            if not skill.is_single_file or content.fields:  # a command needs no front matter
                self._warnings += [Problem(skill.path, warning) for warning in content.warnings]
            for warning in first.reading.policy_warnings:
                self._warnings.append(Problem(skill.folder.joinpath(*POLICY_FILE), warning))

    def _skill(self, content: Content, first: _Occurrence, occurrences: list[_Occurrence]) -> Skill:
        owned = self.ownership.owner(first.place, first.found)
        made = self.earlier.get(first.found.real)
        if made is None or made[0] != (owned, occurrences):
            made = (owned, occurrences), _new_skill(content, *owned, first, occurrences)
        self.made[first.found.real] = made
        return made[1]

    def _excluding(self, skill_id: str) -> str | None:
        return next((pattern for pattern in self.exclude if matches_id(pattern, skill_id)), None)

    def _refusal(self, content: Content, skill: Skill, in_reach: list[_Occurrence]) -> str | None:
        """A skill is refused only if each host that has it refuses it."""
        if self.search.host and not in_reach:
            return (
                f"lies deeper than {self.search.host} looks. Move or link it into the root itself."
            )
        refusals: dict[str, str | None] = {}
        for occurrence in in_reach:
            place, found, _ = occurrence
            if place.host:
                path = skill.path if found.path == str(skill.path) else Path(found.path)
                name = occurrence.host_name(content)
                asked = FoundSkill(name, path, content.fields, place.root, found.real)
                refusal = self.search.refusal(place.host, asked)
                self.host_checks.setdefault(found.real, []).append(
                    HostCheck(place.host, asked, refusal)
                )
                refusals[place.host] = refusals.get(place.host) or refusal
        return _sentences(refusals.items()) if refusals and all(refusals.values()) else None

    def _add_shadowed(self, skill: Skill, place: ResolvedRoot) -> None:
        winner, its_place = self._winners[skill.id]
        reason = (
            f'has the id "{skill.id}", as does {winner.path}, which wins. Rename or remove one.'
        )
        self._leave_out(skill, "shadowed", reason)
        # Installers put the same file in each host's folder, and nothing is lost by that.
        # A command often just calls the skill of its name.
        is_loss = winner.sha256 != skill.sha256 or its_place.real == place.real
        if is_loss and not skill.is_single_file:
            self._warnings.append(Problem(skill.path, reason))

    def _add_broken(self, occurrence: _Occurrence) -> None:
        path, failure = Path(occurrence.found.path), occurrence.reading.failure
        name = occurrence.host_name(None)
        self._left_out.append(LeftOut(name, path, "broken", failure))
        if not self._excluding(name):
            self._warnings.append(Problem(path, failure))

    def _leave_out(
        self, skill: Skill, cause: Literal["shadowed", "excluded", "refused"], reason: str
    ) -> None:
        self._left_out.append(LeftOut(skill.id, skill.path, cause, reason, skill))


def _new_skill(
    content: Content,
    owner: ResolvedRoot,
    owned_path: str,
    first: _Occurrence,
    occurrences: list[_Occurrence],
) -> Skill:
    # A command may be a link to a skill that has a folder of its own.
    is_link_to_skill = is_single_file(first.found.path) and not is_single_file(first.found.real)
    if first.place.root.commands and (owner.root.commands or not is_link_to_skill):
        skill_id = first.host_name(content)
    elif owner.root.kind == "plugin":
        skill_id = _host_name(content.name, owner.root, owned_path)
    else:
        skill_id = content.name or _folder_name(owned_path)
    host_names = [each.host_name(content) for each in occurrences]
    names = (*host_names, content.name, *(_folder_name(each.found.path) for each in occurrences))
    path = Path(first.found.real if is_link_to_skill else first.found.path)
    return content.as_skill(
        skill_id,
        owner.origin,
        path,
        real_path=path if first.found.real == first.found.path else Path(first.found.real),
        host_name=host_names[occurrences.index(first)],
        in_host_root=first.place.root.kind not in ("home", "root"),
        aliases=tuple(name for name in dict.fromkeys(names) if name and name != skill_id),
        manual=any(each.reading.manual for each in occurrences),
        package=first.place.root.package,
    )


def _folder_name(path: str) -> str:
    return as_name(name_by_path(path))


def _host_name(declared: str, root: Root, path: str) -> str:
    name = _folder_name(path) if root.names_by_folder else declared or _folder_name(path)
    return name if name.startswith(root.prefix) else as_name(root.prefix + name)


def _sentences(refusals: Iterable[tuple[str, str | None]]) -> str:
    each = (f"{host} ({(refusal or '').rstrip('.')})" for host, refusal in refusals)
    return f"is not offered by {' or '.join(each)}."


class _LastScan(Struct):
    """A library and its inputs, to detect that a scan changed nothing."""

    caches: list[ParseCache]
    search: Search  # with the hosts' rules as the last scan found them
    exclude: tuple[str, ...]
    lock: threading.Lock = field(default_factory=threading.Lock)
    library: Library = field(default_factory=Library)
    layout: object = None  # which files and folders there were
    links: object = None
    readings: dict[FoundFile, ParsedSkill] = {}
    host_checks: dict[str, list[HostCheck]] = {}
    made: Made = {}

    def holds(self, layout: object, search: Search, ownership: Ownership) -> bool:
        """Say whether nothing but the files' texts can have changed."""
        host_checks = chain.from_iterable(self.host_checks.values())
        return (
            layout == self.layout
            and (self.links is None or self.links == ownership.links)
            and all(search.refusal(host, skill) == said for host, skill, said in host_checks)
        )

    def revise(self, assembly: Assembly, readings: Mapping[FoundFile, ParsedSkill]) -> bool:
        """Update the library for edited files. Return False if it must be rebuilt instead."""
        edited = {found: each for found, each in readings.items() if each != self.readings[found]}
        library = assembly.revise(self.library, edited) if edited else self.library
        if library is not None:
            self.library = library
            self.readings |= edited
            self.host_checks |= assembly.host_checks
            self.made |= assembly.made
        return library is not None


class Scanner:
    """Shared by all scopes and threads. Only `save` writes anything."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._cache_folder = home.cache / "skills"
        self._lock = threading.Lock()
        self._memos: OrderedDict[_Key, _LastScan] = OrderedDict()
        self._caches: WeakValueDictionary[str, ParseCache] = WeakValueDictionary()

    def scan(
        self,
        scope: Scope,
        settings: SkillSettings | None = None,
        *,
        progress: ProgressCallback | None = None,
    ) -> Library:
        """Return the library of *scope*: the same object as last time, if nothing has changed."""
        settings = settings or SkillSettings()
        search = plan_search(self._home, scope, settings.extra_roots)
        memo = self._memo(search, settings.exclude)
        with memo.lock:
            memo.search, ownership = search, Ownership(search)
            walks = [ownership.walk(place) for place in search.places]
            readings: list[list[ParsedSkill]] = [
                cache.read(walk, progress) for cache, walk in zip(memo.caches, walks, strict=True)
            ]
            layout = [(list(w.stamps), w.folders, w.problems, w.exists) for w in walks]
            files = chain.from_iterable(walk.stamps for walk in walks)
            by_file = dict(zip(files, chain.from_iterable(readings), strict=True))
            assemble = partial(Assembly, search, ownership, settings.exclude, memo.made)
            if not (memo.holds(layout, search, ownership) and memo.revise(assemble(), by_file)):
                assembly = assemble()
                memo.library = assembly.build(readings)
                memo.layout, memo.readings = layout, by_file
                memo.host_checks, memo.made = assembly.host_checks, assembly.made
                memo.links = ownership.links if ownership.looked_at_links else None
            return memo.library

    def rescan(self, last: Library, paths: Iterable[str]) -> tuple[Library, list[Skill]] | None:
        """Look only at the skills of *last* in whose folders the files at *paths* have changed.

        Return the library and those skills, or None if more than their texts may have changed.
        """
        with self._lock:
            memo = next((each for each in self._memos.values() if each.library is last), None)
        if memo is None:
            return None
        with memo.lock:
            search = memo.search
            reals = {_skill_beside(path, memo) for path in paths}
            if memo.library is not last or not reals <= memo.made.keys():
                return None
            readings = {}
            for place, found, _ in (each for real in reals for each in memo.made[real][0][1]):
                stamp = file_stamp(found.real)
                if stamp is None or place.root.commands:
                    return None
                policy = file_stamp(Path(found.path).parent.joinpath(*POLICY_FILE)) or ()
                cache = memo.caches[search.places.index(place)]
                readings[found] = cache.read_one(found, stamp + policy)
            assembly = Assembly(search, Ownership(search), memo.exclude, memo.made)
            if not memo.revise(assembly, readings):
                return None
            return memo.library, [memo.made[real][1] for real in reals]

    def save(self) -> None:
        """Keep anything newly read for the next start, if the home can be written."""
        with self._lock:
            unsaved = [cache for cache in self._caches.values() if cache.is_worth_saving]
        if unsaved:
            with suppress(StorageError):
                self._home.ensure()  # skills may be private, and the home is what keeps them so
                for cache in unsaved:
                    cache.save()
                prune(self._cache_folder)

    def forget(self, library: Library) -> None:
        """Free the memory of a library that is no longer in use. Unsaved readings are lost."""
        with self._lock:
            for key in [key for key, memo in self._memos.items() if memo.library is library]:
                del self._memos[key]

    def _memo(self, search: Search, exclude: tuple[str, ...]) -> _LastScan:
        key = search, exclude
        with self._lock:
            memo = self._memos.pop(key, None) or _LastScan(
                list(map(self._cache, search.places)), *key
            )
            self._memos[key] = memo
            if len(self._memos) > MAX_LIBRARIES:
                self._memos.popitem(last=False)
            return memo

    def _cache(self, place: ResolvedRoot) -> ParseCache:
        name = f"{folder_key(place.root.path)}.cache"
        return self._caches.setdefault(name, ParseCache(self._cache_folder / name))


def _skill_beside(path: str, memo: _LastScan) -> str:
    """Return the SKILL.md in the folder of *path*, or nothing if *path* may hold or be another."""
    folder, name = os.path.split(path)
    is_file = not (os.path.isdir(path) or os.path.islink(path))  # noqa: PTH112, PTH114 - never raise
    is_twin = name != "SKILL.md" and name.lower() == "skill.md"
    was_folder = name != "SKILL.md" and path in memo.library.walked
    return f"{folder}{os.sep}SKILL.md" if is_file and not (is_twin or was_folder) else ""
