"""What memory may ask of an open `Engine`. The layers above it get more: see `Workspace`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from sea.config import Settings
    from sea.index.progress import Progress
    from sea.index.signal import ReloadSignal
    from sea.index.vectors import VectorStore
    from sea.memory.store import PassageStore
    from sea.skills.library import Library
    from sea.skills.scope import Scope
    from sea.store.home import Home
    from sea.store.store import Store


class Owner(Protocol):
    """Each property is opened only when it is first used."""

    home: Home
    scope: Scope
    progress: Progress

    @property
    def settings(self) -> Settings: ...

    @property
    def store(self) -> Store: ...

    @property
    def signal(self) -> ReloadSignal: ...

    @property
    def vectors(self) -> VectorStore | None:
        """None when there is no model."""

    @property
    def project_key(self) -> str | None: ...

    @property
    def library(self) -> Library:
        """The skills as last scanned."""

    def passages(self, file: str) -> PassageStore:
        """The store in that file of the home's cache."""

    def scan(self) -> Library:
        """Look at the disk again. Writes nothing, and loads no model."""
