"""Taking values out of what a host wrote, which may have any shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sea.text.encoding import encodable


def dig(tree: object, *keys: str) -> Any:
    """Return the value under *keys*, or None where the tree has another shape."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def strongest(layers: Sequence[object], *keys: str) -> Any:
    """Return the value under *keys* in the last of the layers of settings that has one."""
    values = (dig(layer, *keys) for layer in reversed(layers))
    return next((value for value in values if value is not None), None)


def text_at(tree: object, *keys: str) -> str:
    value = dig(tree, *keys)
    return encodable(value) if isinstance(value, str) else ""


def path_at(tree: object, *keys: str) -> Path | None:
    written = text_at(tree, *keys)
    return Path(written) if written and "\0" not in written else None


def mapping_at(tree: object, *keys: str) -> Mapping[str, Any]:
    value = dig(tree, *keys)
    return value if isinstance(value, Mapping) else {}


def list_at(tree: object, *keys: str) -> list[Any]:
    value = dig(tree, *keys)
    return list(value) if isinstance(value, list | tuple) else []


def texts_at(tree: object, *keys: str) -> list[str]:
    """Return the strings of a list, or a lone string as a list of one."""
    values = list_at(tree, *keys) or [dig(tree, *keys)]
    return [each for each in values if isinstance(each, str) and each and "\0" not in each]
