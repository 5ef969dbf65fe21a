"""Hot reload. A sweep compares the files with what is known; file events trigger an early one."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sea.errors import SeaError
from sea.store.recording import Change
from sea.text.encoding import encodable

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.skills.library import Library

log = logging.getLogger(__name__)

# Linux gives a user as few as 8,192 watches, for all their programs. Elsewhere each costs more.
MOST_WATCHED = 4000 if sys.platform == "linux" else 250
_UNWATCHED_INTERVAL_S = 5.0  # the wait for a sweep while some folder gives no events
_REST_AFTER_SWEEP = 10  # or this many times what a needless one took, if that is longer
_WATCH_AGAIN_S = 60.0  # after watching has failed
_AGAIN_S = 0.4
_QUIET_MS = 25  # a burst of events is over once it has paused for this long
_BURST_MS = 1000
_TICK_MS = 100

Report = Callable[["Engine", Sequence[Change]], None]


@dataclass(frozen=True, slots=True)
class Sweep:
    """What a sweep found."""

    folders: tuple[str, ...]  # to watch, without recursion, the most needed first
    changed: bool = False
    again: bool = False  # a half-written file is waiting for its version


class Watched(Protocol):
    def sweep(self, *, prompted: bool) -> Sweep:
        """Compare the files with what is known. *prompted* says that a change is likely."""

    def matters(self, path: str) -> bool:
        """Say whether an event at *path* is worth a sweep."""


class Watcher:
    """`run` does all the work, in its caller's thread. Any thread may call `wake` and `stop`."""

    def __init__(self, watched: Watched, *, interval_s: float, use_events: bool = True) -> None:
        self._watched = watched
        self._interval_s = interval_s
        self._use_events = use_events
        self._stopping = threading.Event()
        self._woken = threading.Event()
        self._due = 0.0
        self._all_watched = True
        self._failed_at: float | None = None
        self._last = Sweep(())

    def run(self) -> None:
        """Sweep at once, and from then on until `stop`."""
        self._sweep(prompted=True)
        while not self._stopping.is_set():
            resting = self._failed_at and time.monotonic() < self._failed_at + _WATCH_AGAIN_S
            if self._use_events and not resting:
                self._follow_events()
                continue
            woken = self._woken.wait(max(self._due - time.monotonic(), 0))
            if not self._stopping.is_set():
                self._sweep(prompted=woken)

    def wake(self) -> None:
        """Ask for a sweep now, as when there is a new library to watch."""
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def _sweep(self, *, prompted: bool) -> Sweep:
        self._woken.clear()
        began = time.thread_time()
        self._last = self._watched.sweep(prompted=prompted)
        idle = not (prompted or self._last.changed)
        rest_s = _REST_AFTER_SWEEP * (time.thread_time() - began) if idle else 0
        wait_s = self._interval_s
        if not self._all_watched:
            wait_s = min(wait_s, max(_UNWATCHED_INTERVAL_S, rest_s))
        if self._last.again:
            wait_s = min(wait_s, _AGAIN_S)
        self._due = time.monotonic() + wait_s
        return self._last

    def _follow_events(self) -> None:
        """Watch the present folders, and return when the watches have to be set anew."""
        wanted = self._last.folders
        folders = [each for each in wanted if os.access(each, os.R_OK)]
        # watchfiles takes only names that are UTF-8.
        watching = frozenset([each for each in folders if encodable(each) == each][:MOST_WATCHED])
        self._all_watched = len(watching) == len(folders)
        with closing(self._events(watching)) as events:
            for number, paths in enumerate(events):
                prompted = self._woken.is_set() or any(map(self._watched.matters, paths))
                # The first tick shows that the watches are set. Until then events were missed.
                if not (prompted or number == 0 or time.monotonic() >= self._due):
                    continue
                found = self._sweep(prompted=prompted)
                # A watch dies with its folder, even if another of that name takes its place.
                replaced = not watching.isdisjoint(paths) or (found.changed and not prompted)
                if replaced or found.folders != wanted:
                    return

    def _events(self, folders: Iterable[str]) -> Generator[set[str]]:
        """Yield the paths of each burst of events, and an empty set at each quiet tick."""
        import watchfiles

        try:
            for burst in watchfiles.watch(
                *folders,
                watch_filter=None,
                recursive=False,
                step=_QUIET_MS,
                debounce=_BURST_MS,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                stop_event=self._stopping,
                # True would hide every error, also that the system has no watches left.
                ignore_permission_denied=False,
                # Under WSL it would list every folder three times a second. The sweep is enough.
                force_polling=False,
            ):
                yield {path for _, path in burst}
        except FileNotFoundError:  # a folder went while the watches were being set
            self._stopping.wait(_TICK_MS / 1000)
            self._sweep(prompted=True)
        except (OSError, RuntimeError) as error:  # a limit, or an event on a name that is not UTF-8
            if self._failed_at is None:
                seconds = min(self._interval_s, _UNWATCHED_INTERVAL_S)
                cause = str(error).partition(" about [")[0].rstrip(".")
                log.warning(
                    "Files cannot be watched (%s), so SEA looks every %g s.", cause, seconds
                )
            self._failed_at, self._all_watched, self._due = time.monotonic(), False, 0


@dataclass(frozen=True, slots=True)
class _Folders:
    """Where a change to a library would show."""

    library: Library
    states: tuple[str, ...]
    subfolders: tuple[str, ...]  # of scripts and references
    awaited: tuple[Path, ...]  # roots that do not exist yet
    thorough_at: float  # when a refresh is due for what no skill's file shows: log lines, and notes

    @classmethod
    def of(cls, engine: Engine, thorough_at: float) -> _Folders:
        library = engine.library
        return cls(
            library,
            engine.store.watched_folders(library.skills),
            engine.store.subfolders_of(library.skills),
            tuple(root.path for root in library.roots if not root.exists),
            thorough_at,
        )


class Reloader:
    """Refreshes each of *engines*, which may come and go between sweeps, and tells *report*.

    A failure is logged, and tried again.
    """

    def __init__(
        self,
        engines: Callable[[], Iterable[Engine]],
        report: Report | None = None,
        *,
        record: bool = True,
    ) -> None:
        self._engines, self._report, self._record = engines, report, record
        self._seen: dict[Engine, _Folders] = {}
        self._skill_folders: frozenset[str] = frozenset()
        self._failure = ""

    def sweep(self, *, prompted: bool) -> Sweep:
        before = self._seen
        self._seen = seen = {
            engine: self._refresh(engine, before.get(engine), prompted)
            for engine in list(self._engines())
        }
        changed = any(e in before and before[e].library is not seen[e].library for e in seen)
        return Sweep(self._folders(), changed, any(each.store.is_settling for each in seen))

    def matters(self, path: str) -> bool:
        folder = os.path.dirname(path)  # noqa: PTH120 - a checkout brings thousands
        if folder in self._skill_folders or path in self._skill_folders:
            return True
        # Every activation writes in a skill's state folder, and must not cost a sweep.
        return any(
            engine.store.was_edited_in(folder)
            or any(root.is_relative_to(path) for root in folders.awaited)
            for engine, folders in self._seen.items()
        )

    def _refresh(self, engine: Engine, last: _Folders | None, prompted: bool) -> _Folders:
        quick = last is not None and not prompted and time.monotonic() < last.thorough_at
        try:
            changes = engine.refresh(record=self._record, patient=True, quick=quick)
            if self._report:
                self._report(engine, changes)
            self._failure = ""
            if last and quick and not changes and engine.library is last.library:
                return last
        except SeaError as error:
            if str(error) != self._failure:
                log.warning("%s", error)
            self._failure = str(error)
        interval_s = engine.settings.procedural.reconcile_interval_s
        return _Folders.of(engine, time.monotonic() + interval_s)

    def _folders(self) -> tuple[str, ...]:
        libraries = self._seen.values()
        above = [_nearest_folder(root) for each in libraries for root in each.awaited]
        skills = [folder for each in libraries for folder in each.library.walked]
        states = [folder for each in libraries for folder in each.states]
        needed = dict.fromkeys([*above, *skills, *states])
        # Routing does not read these, so they are not worth passing the limit on watches for.
        subfolders = [folder for each in libraries for folder in each.subfolders]
        subfolders = subfolders[: max(MOST_WATCHED - len(needed), 0)]
        self._skill_folders = frozenset([*skills, *subfolders])
        return tuple(dict.fromkeys([*needed, *subfolders]))


def _nearest_folder(path: Path) -> str:
    return str(next((each for each in path.parents if os.path.isdir(each)), path))  # noqa: PTH112
