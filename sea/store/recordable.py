"""What this package needs to know of a skill. `sea.skills` is in its row, so it cannot ask."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class _Origin(Protocol):
    @property
    def key(self) -> str: ...


class _Profile(Protocol):
    @property
    def hot_topics(self) -> Sequence[str]: ...

    @property
    def cold_topics(self) -> Sequence[str]: ...


class Recordable(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def origin(self) -> _Origin: ...

    @property
    def path(self) -> Path: ...

    @property
    def sha256(self) -> str: ...

    @property
    def profile(self) -> _Profile: ...

    def read_bytes(self, *, exact: bool = False) -> bytes: ...
