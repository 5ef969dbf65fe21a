"""The pieces that explanations and findings are worded from."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from sea.phrases import series, shortened
from sea.text.encoding import encodable


@dataclass(frozen=True, slots=True)
class Fix:
    text: str
    command: str = ""  # ready to paste into a shell

    def __str__(self) -> str:
        return f"{self.text.removesuffix('.')}: {self.command}" if self.command else self.text


def command(name: str, *values: str, options: str = "") -> str:
    """Write a `sea` command in which *values* stay text, whatever they hold."""
    guard = "--" if any(value.startswith("-") for value in values) else ""
    quoted = shlex.join(values)
    parts = (options, guard, quoted) if guard else (quoted, options)
    return " ".join(filter(None, ("sea", name, *parts)))


def quote(text: str, length: int = 100) -> str:
    return f"“{shortened(encodable(text[: 20 * length]), length)}”"


def quoted_series(words: Sequence[str], most: int = 5) -> str:
    return series([quote(word) for word in words[:most]])
