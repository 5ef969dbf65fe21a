"""What the engine hands to the layers below it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sea.config import Settings
    from sea.routing.router import Router
    from sea.skills.library import Library
    from sea.skills.scope import Scope
    from sea.store.store import Cursor


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One library at one moment. A change makes a new one, so readers take no lock."""

    scope: Scope
    settings: Settings
    library: Library
    router: Router  # the index of `library`, with its overrides and lessons
    cursor: Cursor | None = None  # in the store's changes, taken before the library was read
    finished: bool = False  # indexing waited for the model, and did not only use stored vectors
