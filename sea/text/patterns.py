"""Regular expressions that are compiled when first used. A short command uses few of them."""

from __future__ import annotations

import re
from typing import cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> object:
        value = getattr(re.compile(*self._source), name)
        setattr(self, name, value)  # so that this runs once
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return a stand-in that has a pattern's methods. It cannot be passed to `re`'s functions."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))
