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


def _most_watched() -> int:
    """Half of what Linux gives a user for all their programs. Elsewhere each watch costs more."""
    try:
        return int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
    except OSError:
        return 4000 if sys.platform == "linux" else 250


MOST_WATCHED = _most_watched()
_UNWATCHED_INTERVAL_S = 5.0  # the wait for a sweep while some folder gives no events
_REST_AFTER_SWEEP = 10  # or this many times what a needless one took, if that is longer
_WATCH_AGAIN_S = 60.0  # after watching has failed
_AGAIN_S = 0.4
_QUIET_MS = 25  # a burst of events is over once it has paused for this long
_BURST_MS = 1000
_TICK_MS = 100
_MOST_PATHS = 100  # in a burst; above this, scan everything

Report = Callable[["Engine", Sequence[Change]], None]


@dataclass(frozen=True, slots=True)
class Sweep:
    """What a sweep found."""

    folders: tuple[str, ...]  # to watch, without recursion, the most needed first
    changed: bool = False
    again: bool = False  # a half-written file is waiting for its version


class Watched(Protocol):
    def sweep(self, *, prompted: bool, paths: Sequence[str] = ()) -> Sweep:
        """Compare the files with what is known. *prompted* says that a change is likely.

        With *paths*, nothing else is known to have changed.
        """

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

    def _sweep(self, *, prompted: bool, paths: Sequence[str] = ()) -> Sweep:
        if not paths:
            self._woken.clear()
        began = time.thread_time()
        self._last = self._watched.sweep(prompted=prompted, paths=paths)
        idle = not (prompted or self._last.changed)
        rest_s = _REST_AFTER_SWEEP * (time.thread_time() - began) if idle else 0
        wait_s = self._interval_s
        if not self._all_watched:
            wait_s = min(wait_s, max(_UNWATCHED_INTERVAL_S, rest_s))
        if self._last.again:
            wait_s = min(wait_s, _AGAIN_S)
        due = time.monotonic() + wait_s
        self._due = min(self._due, due) if paths else due  # a run of edits puts off no full sweep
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
                woken, edited = self._woken.is_set(), list(filter(self._watched.matters, paths))
                prompted = woken or bool(edited)
                # The first tick shows that the watches are set. Until then events were missed.
                whole = woken or number == 0 or time.monotonic() >= self._due
                if not (prompted or whole):
                    continue
                few = not whole and len(edited) <= _MOST_PATHS
                found = self._sweep(prompted=prompted, paths=edited if few else ())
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

    def sweep(self, *, prompted: bool, paths: Sequence[str] = ()) -> Sweep:
        before = self._seen
        self._seen = seen = {
            engine: self._refresh(engine, before.get(engine), prompted, paths)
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

    def _refresh(
        self, engine: Engine, last: _Folders | None, prompted: bool, paths: Sequence[str]
    ) -> _Folders:
        quick = last is not None and not prompted and time.monotonic() < last.thorough_at
        thorough_at = time.monotonic() + engine.settings.procedural.reconcile_interval_s
        try:
            changes = engine.refresh_files(paths, record=self._record) if last and paths else None
            if changes is None:
                changes = engine.refresh(record=self._record, patient=True, quick=quick)
            elif last:
                thorough_at = last.thorough_at
            if self._report:
                self._report(engine, changes)
            self._failure = ""
            if last and quick and not changes and engine.library is last.library:
                return last
        except SeaError as error:
            if str(error) != self._failure:
                log.warning("%s", error)
            self._failure = str(error)
        return _Folders.of(engine, thorough_at)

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
