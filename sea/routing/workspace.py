"""What the layers above routing may ask of an open `Engine`, which they cannot import."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, Self

from sea.memory.owner import Owner

if TYPE_CHECKING:
    from sea.index.library import Indexer
    from sea.memory.graph.graph import Graph
    from sea.memory.memory import Memory
    from sea.routing.judge.judge import Judge
    from sea.routing.router import Router
    from sea.skills.scope import Scope
    from sea.store.recording import Change


class Workspace(Owner, Protocol):
    """One library (a scope's) in one home, as one agent uses it."""

    agent: str

    @property
    def indexer(self) -> Indexer: ...

    @property
    def judge(self) -> Judge: ...

    def record(self, *, patient: bool = False) -> Sequence[Change]:
        """Scan, then give new skills their state and edited ones a version. Loads no model."""

    def refresh(
        self, *, record: bool = False, embed: bool = True, patient: bool = False
    ) -> Sequence[Change]:
        """Scan, index and, if asked, record. A *patient* one lets a half-written file settle."""

    def router(self, *, embed: bool = True) -> Router:
        """Return the router for the current generation. Without *embed*, never wait for vectors."""

    def memory(self) -> Memory: ...

    def graph(self, *, fresh: bool = True) -> Graph:
        """Return the graph as this agent sees it. Unless *fresh*, as it was last reconciled."""

    def within(self, scope: Scope, agent: str | None = None) -> Self:
        """Return another library of the same home, sharing the model and the caches."""
