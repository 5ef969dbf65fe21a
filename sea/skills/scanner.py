"""Looking at the roots as they are now, and reading only what has changed."""

from __future__ import annotations

import threading
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from sea.config import SkillSettings
from sea.errors import StorageError
from sea.skills.assembly import Assembly, Made, Verdict
from sea.skills.cache import Reading, prune
from sea.skills.library import Library
from sea.skills.ownership import Ownership
from sea.skills.scope import Scope
from sea.skills.search import Place, Search, plan_search
from sea.skills.shelf import Report, Shelf
from sea.skills.skill import folder_key
from sea.store.home import Home

MAX_LIBRARIES = 32  # remembered at once; an older one is put together again when asked for

_Key = tuple[Search, tuple[str, ...]]


@dataclass(slots=True)
class _Memo:
    """A library, with all that it was made from."""

    shelves: list[Shelf]
    lock: threading.Lock = field(default_factory=threading.Lock)
    library: Library = field(default_factory=Library)
    seen: object = None
    links: object = None
    verdicts: list[Verdict] = field(default_factory=list)
    made: Made = field(default_factory=dict)

    def holds(self, seen: object, search: Search, ownership: Ownership) -> bool:
        return (
            seen == self.seen
            and (self.links is None or self.links == ownership.links)
            and all(search.refusal(host, skill) == said for host, skill, said in self.verdicts)
        )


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
            ownership = Ownership(search)
            walks = [ownership.walk(place) for place in search.places]
            readings: list[list[Reading]] = [
                shelf.read(walk, progress) for shelf, walk in zip(memo.shelves, walks, strict=True)
            ]
            seen = readings, [(list(w.stamps), w.folders, w.problems, w.exists) for w in walks]
            if not memo.holds(seen, search, ownership):
                assembly = Assembly(search, ownership, settings.exclude, memo.made)
                memo.library = assembly.build(readings)
                memo.seen, memo.verdicts, memo.made = seen, assembly.verdicts, assembly.made
                memo.links = ownership.links if ownership.looked_at_links else None
            return memo.library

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
            memo = self._memos.pop(key, None) or _Memo(list(map(self._shelf, search.places)))
            self._memos[key] = memo
            if len(self._memos) > MAX_LIBRARIES:
                self._memos.popitem(last=False)
            return memo

    def _shelf(self, place: Place) -> Shelf:
        name = f"{folder_key(place.root.path)}.cache"
        return self._shelves.setdefault(name, Shelf(self._cache_folder / name))
