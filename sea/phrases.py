"""Counts, lists and paths, as every message words them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def series(items: Sequence[str], most: int = 5) -> str:
    """Give "a, b and c", or "a, b and 4 more"."""
    shown = list(items) if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def one_line(text: str) -> str:
    return " ".join(text.split())


def shortened(text: str, length: int) -> str:
    """Give one line of at most *length* characters."""
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 1].rstrip()}…"


def with_tilde(path: Path | str) -> str:
    with suppress(ValueError, RuntimeError):
        return str("~" / Path(path).relative_to(Path.home()))
    return str(path)


def kebab(text: str) -> str:
    """Drop the accents of Latin letters, and keep other scripts as they are."""
    bare = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    return "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", bare)))
