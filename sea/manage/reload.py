"""Hot reload: what a `Watcher` does for the libraries that it serves."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sea.engine import Engine
from sea.errors import SeaError
from sea.index.watcher import MOST_WATCHED, Sweep
from sea.skills.library import Library
from sea.skills.scope import Scope
from sea.store.recording import Change

log = logging.getLogger(__name__)

Report = Callable[[Engine, Sequence[Change]], None]


@dataclass(frozen=True, slots=True)
class _Seen:
    """A library as it was last synced, and where a change to it would show."""

    workspace: Engine
    library: Library
    skill_folders: tuple[str, ...]
    state_folders: tuple[str, ...]
    subfolders: tuple[str, ...]  # of scripts and references
    awaited: tuple[Path, ...]  # roots that do not exist yet
    sync_by: float  # a sync also takes in what no skill's file shows: new log lines, and notes

    @classmethod
    def of(cls, workspace: Engine) -> _Seen:
        library = workspace.library
        return cls(
            workspace,
            library,
            library.walked,
            workspace.store.folders_of(library.skills),
            workspace.store.subfolders_of(library.skills),
            tuple(root.path for root in library.roots if not root.exists),
            time.monotonic() + workspace.settings.procedural.reconcile_interval_s,
        )


class Reloader:
    """Keeps each of *workspaces* recorded and indexed. They may come and go between sweeps.

    *report* hears of each library that was synced. A failure is logged, and tried again.
    """

    def __init__(
        self, workspaces: Callable[[], Iterable[Engine]], report: Report | None = None
    ) -> None:
        self._workspaces = workspaces
        self._report = report
        self._seen: dict[Scope, _Seen] = {}
        self._skill_folders: frozenset[str] = frozenset()
        self._failure = ""

    def sweep(self, *, prompted: bool) -> Sweep:
        before, self._seen = self._seen, {}
        changed = False
        for workspace in list(self._workspaces()):
            last = before.get(workspace.scope)
            try:
                seen = self._catch_up(workspace, last, prompted)
            except SeaError as error:
                self._complain(error)
                seen = _Seen.of(workspace)
            changed |= last is not None and seen.library is not last.library
            self._seen[workspace.scope] = seen
        again = any(seen.workspace.store.is_settling for seen in self._seen.values())
        return Sweep(self._folders(), changed, again)

    def matters(self, path: str) -> bool:
        folder = os.path.dirname(path)  # noqa: PTH120 - a checkout brings thousands
        if folder in self._skill_folders or path in self._skill_folders:
            return True
        # Every activation writes in a skill's state folder, and must not cost a sweep.
        return any(
            seen.workspace.store.has_news(folder)
            or any(root.is_relative_to(path) for root in seen.awaited)
            for seen in self._seen.values()
        )

    def _catch_up(self, workspace: Engine, last: _Seen | None, prompted: bool) -> _Seen:
        changes: list[Change] = []
        if (
            last
            and last.workspace is workspace
            and not prompted
            and time.monotonic() < last.sync_by
        ):
            library = workspace.scan()
            if library is last.library:
                changes += workspace.store.record(library.skills, patient=True)
                if not changes:
                    return last
                workspace.signal.raise_for(change.skill for change in changes)
        changes += workspace.refresh(record=True, patient=True)
        if last and not changes and (switched := _ids(last.library) ^ _ids(workspace.library)):
            workspace.signal.raise_for(switched)  # such as a skill that its host has disabled
        if self._report:
            self._report(workspace, changes)
        self._failure = ""
        return _Seen.of(workspace)

    def _folders(self) -> tuple[str, ...]:
        libraries = self._seen.values()
        above = [_nearest_folder(root) for seen in libraries for root in seen.awaited]
        skills = [folder for seen in libraries for folder in seen.skill_folders]
        states = [folder for seen in libraries for folder in seen.state_folders]
        needed = dict.fromkeys([*above, *skills, *states])
        # Routing does not read these, so they are not worth passing the limit on watches for.
        subfolders = [folder for seen in libraries for folder in seen.subfolders]
        subfolders = subfolders[: max(MOST_WATCHED - len(needed), 0)]
        self._skill_folders = frozenset([*skills, *subfolders])
        return tuple(dict.fromkeys([*needed, *subfolders]))

    def _complain(self, error: SeaError) -> None:
        if str(error) != self._failure:
            log.warning("%s", error)
        self._failure = str(error)


def _ids(library: Library) -> set[str]:
    return {skill.id for skill in library.skills}


def _nearest_folder(path: Path) -> str:
    return str(next((each for each in path.parents if os.path.isdir(each)), path))  # noqa: PTH112
