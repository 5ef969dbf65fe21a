"""What the engine hands to the layers below it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sea.config import Settings
    from sea.routing.router import Router
    from sea.skills.library import Library
    from sea.skills.scope import Scope


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One library at one moment. A change makes a new one, so readers take no lock."""

    scope: Scope
    settings: Settings
    library: Library
    router: Router  # the index of `library`, with its overrides and lessons
    generation: int = 0  # of the reload signal, read before the library was
    finished: bool = False  # indexing waited for the model, and did not only use stored vectors
