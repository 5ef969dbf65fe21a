"""Looking at the roots as they are now, and reading only what has changed."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from weakref import WeakValueDictionary

from sea.config import SkillSettings
from sea.errors import StorageError
from sea.skills.assembly import Assembly, Made, Verdict
from sea.skills.cache import Reading, prune
from sea.skills.invocation import POLICY_FILE
from sea.skills.library import Library
from sea.skills.ownership import Ownership
from sea.skills.scope import Scope
from sea.skills.search import Place, Search, plan_search
from sea.skills.shelf import Report, Shelf
from sea.skills.skill import Skill, folder_key
from sea.skills.walk import Found
from sea.store.home import Home
from sea.text.files import file_stamp

MAX_LIBRARIES = 32  # remembered at once; an older one is put together again when asked for

_Key = tuple[Search, tuple[str, ...]]


@dataclass(slots=True)
class _Memo:
    """A library, with all that it was made from."""

    shelves: list[Shelf]
    search: Search  # with the hosts' rules as the last scan found them
    exclude: tuple[str, ...]
    lock: threading.Lock = field(default_factory=threading.Lock)
    library: Library = field(default_factory=Library)
    layout: object = None  # which files and folders there were
    links: object = None
    readings: dict[Found, Reading] = field(default_factory=dict)
    verdicts: dict[str, list[Verdict]] = field(default_factory=dict)
    made: Made = field(default_factory=dict)

    def holds(self, layout: object, search: Search, ownership: Ownership) -> bool:
        """Say whether nothing but the files' texts can have changed."""
        verdicts = chain.from_iterable(self.verdicts.values())
        return (
            layout == self.layout
            and (self.links is None or self.links == ownership.links)
            and all(search.refusal(host, skill) == said for host, skill, said in verdicts)
        )

    def revise(self, assembly: Assembly, readings: Mapping[Found, Reading]) -> bool:
        """Take new texts into the library, unless that needs a whole assembly."""
        edited = {found: each for found, each in readings.items() if each != self.readings[found]}
        library = assembly.revise(self.library, edited) if edited else self.library
        if library is not None:
            self.library = library
            self.readings |= edited
            self.verdicts |= assembly.verdicts
            self.made |= assembly.made
        return library is not None


class Scanner:
    """One serves any number of scopes and threads. Only `save` writes anything."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._cache_folder = home.cache / "skills"
        self._lock = threading.Lock()
        self._memos: OrderedDict[_Key, _Memo] = OrderedDict()
        self._shelves: WeakValueDictionary[str, Shelf] = WeakValueDictionary()

    def scan(
        self, scope: Scope, settings: SkillSettings | None = None, *, progress: Report | None = None
    ) -> Library:
        """Return the library of *scope*: the same object as last time, if nothing has changed."""
        settings = settings or SkillSettings()
        search = plan_search(self._home, scope, settings.extra_roots)
        memo = self._memo(search, settings.exclude)
        with memo.lock:
            memo.search, ownership = search, Ownership(search)
            walks = [ownership.walk(place) for place in search.places]
            readings: list[list[Reading]] = [
                shelf.read(walk, progress) for shelf, walk in zip(memo.shelves, walks, strict=True)
            ]
            layout = [(list(w.stamps), w.folders, w.problems, w.exists) for w in walks]
            files = chain.from_iterable(walk.stamps for walk in walks)
            by_file = dict(zip(files, chain.from_iterable(readings), strict=True))
            assemble = partial(Assembly, search, ownership, settings.exclude, memo.made)
            if not (memo.holds(layout, search, ownership) and memo.revise(assemble(), by_file)):
                assembly = assemble()
                memo.library = assembly.build(readings)
                memo.layout, memo.readings = layout, by_file
                memo.verdicts, memo.made = assembly.verdicts, assembly.made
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
                shelf = memo.shelves[search.places.index(place)]
                readings[found] = shelf.read_one(found, stamp + policy)
            assembly = Assembly(search, Ownership(search), memo.exclude, memo.made)
            if not memo.revise(assembly, readings):
                return None
            return memo.library, [memo.made[real][1] for real in reals]

    def save(self) -> None:
        """Keep anything newly read for the next start, if the home can be written."""
        with self._lock:
            unsaved = [shelf for shelf in self._shelves.values() if shelf.is_worth_saving]
        if unsaved:
            with suppress(StorageError):
                self._home.ensure()  # skills may be private, and the home is what keeps them so
                for shelf in unsaved:
                    shelf.save()
                prune(self._cache_folder)

    def forget(self, library: Library) -> None:
        """Free the memory of a library that is no longer in use. Unsaved readings are lost."""
        with self._lock:
            for key in [key for key, memo in self._memos.items() if memo.library is library]:
                del self._memos[key]

    def _memo(self, search: Search, exclude: tuple[str, ...]) -> _Memo:
        key = search, exclude
        with self._lock:
            memo = self._memos.pop(key, None) or _Memo(list(map(self._shelf, search.places)), *key)
            self._memos[key] = memo
            if len(self._memos) > MAX_LIBRARIES:
                self._memos.popitem(last=False)
            return memo

    def _shelf(self, place: Place) -> Shelf:
        name = f"{folder_key(place.root.path)}.cache"
        return self._shelves.setdefault(name, Shelf(self._cache_folder / name))


def _skill_beside(path: str, memo: _Memo) -> str:
    """Return the SKILL.md in the folder of *path*, or nothing if *path* may hold or be another."""
    folder, name = os.path.split(path)
    is_file = not (os.path.isdir(path) or os.path.islink(path))  # noqa: PTH112, PTH114 - never raise
    is_twin = name != "SKILL.md" and name.lower() == "skill.md"
    was_folder = name != "SKILL.md" and path in memo.library.walked
    return f"{folder}{os.sep}SKILL.md" if is_file and not (is_twin or was_folder) else ""
