"""graph.sqlite: one cache for all the libraries and agents of a home."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from sea.config import ProceduralSettings
from sea.errors import ConfigError
from sea.index.progress import Progress, no_progress
from sea.memory.graph.graph import Graph
from sea.memory.graph.reconcile import reconcile
from sea.memory.graph.schema import MIGRATIONS
from sea.memory.graph.text_edges import TextEdges, read_text_edges
from sea.memory.note import Note
from sea.skills.library import Library
from sea.store.home import Home
from sea.store.sqlite import Database
from sea.store.store import Store


class GraphStore:
    """Safe to share between threads, and between processes."""

    def __init__(self, home: Home, entities: Store, settings: ProceduralSettings) -> None:
        self._home = home
        self._entities = entities
        self._settings = settings
        self._path = home.cache / "graph.sqlite"
        self._database = Database(self._path, MIGRATIONS)
        self._on_disk = False
        self._reconciling = threading.Lock()
        self._resolved: WeakKeyDictionary[Library, tuple[object, TextEdges]] = WeakKeyDictionary()

    def reconcile(
        self, library: Library, notes: Sequence[Note], progress: Progress = no_progress
    ) -> int:
        """Bring the graph up to date, unless it is switched off. Return the number of writes."""
        if not self._settings.enabled:
            return 0
        with self._reconciling:
            if self._on_disk and not self._path.exists():  # deleted under a running daemon
                self.close()
            count = reconcile(self._database, library, self._entities, notes, progress)
            self._on_disk = self._path.exists()
        return count

    def view(self, library: Library, notes: Sequence[Note], agent: str) -> Graph:
        """Return the part of the graph that is *library*'s and *agent*'s, as last reconciled."""
        if not self._settings.enabled:
            raise ConfigError(
                f"The skill graph is switched off. In {self._home.config}, "
                "under [procedural], set enabled = true."
            )
        return Graph(
            self._database, library, self._text_edges(library, notes), agent, self._settings
        )

    def close(self) -> None:
        self._database.close()
        self._resolved.clear()

    def _text_edges(self, library: Library, notes: Sequence[Note]) -> TextEdges:
        writes = self._database.read(
            "SELECT data_version, total_changes() FROM pragma_data_version"
        )
        last = self._resolved.get(library)
        if last is None or last[0] != (writes, notes):
            edges = read_text_edges(self._database, library, notes)
            last = self._resolved[library] = (writes, notes), edges
        return last[1]
