"""A skill's id as the name of a folder."""

from __future__ import annotations

import os
import re

from sea.store.stored import hash_text
from sea.text.patterns import lazy_pattern

_LONGEST_BYTES = 120
# "@" begins an origin's folder, "~" and a hash end an encoded name, and the named files are the
# home's own.
_UNSAFE = lazy_pattern(
    r"[/\\\x00-\x1f\x7f\ud800-\udfff]|^[.@\s]|[.\s]$|~[0-9a-f]{10}$"
    r"|^(embedding-cache\.npz|(reload-signal|format|learned-news)\.json)",
    re.IGNORECASE,
)
_UNSAFE_ON_WINDOWS = lazy_pattern(r'[<>:"|?*]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


def folder_name(name: str, *, windows: bool = os.name == "nt") -> str:
    """Return *name* itself wherever it makes a safe folder name."""
    unsafe = _UNSAFE.search(name) or (windows and _UNSAFE_ON_WINDOWS.search(name))
    return encoded(name) if unsafe or not 0 < len(name.encode()) <= _LONGEST_BYTES else name


def encoded(name: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    return f"{readable}~{hash_text(ascii(name))[:10]}"
