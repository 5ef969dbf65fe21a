"""Which SEA this process runs, and whether it is still the one on disk."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from sea.text.files import Stamp, file_stamp

PACKAGE = Path(__file__).absolute().parent.parent


@cache
def installed_version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("sea-router")
    except PackageNotFoundError:
        return "0"


class Install:
    """An upgrade under a running daemon would have it import new modules into old ones."""

    def __init__(self) -> None:
        self._stamps: dict[str, Stamp | None] = {
            str(path): file_stamp(path) for path in PACKAGE.rglob("*.py")
        }

    def has_changed(self, *, thorough: bool) -> bool:
        """An installer rewrites every file, so one tells. Only a checkout changes piecemeal."""
        paths = self._stamps if thorough else [str(PACKAGE / "__init__.py")]
        return any(file_stamp(path) != self._stamps.get(path) for path in paths)
