"""Reading a host's settings files, and taking values out of JSON that may have any shape."""

from __future__ import annotations

import codecs
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sea.errors import ConfigError
from sea.hosts.documents import Dialect, Document, JsonDocument, parse_json
from sea.text.encoding import decode, encodable
from sea.text.files import Stamp, file_stamp

log = logging.getLogger(__name__)

_LARGEST_BYTES = 50_000_000


class SettingsFile(Struct, frozen=True):
    path: Path
    syntax: Dialect | Literal["toml"] = "json"

    def open(self, data: bytes | None) -> Document:
        with self.refusing():
            # Stray bytes of another encoding pass through unchanged.
            text = (data or b"").decode("utf-8-sig", "surrogateescape")
            if self.syntax != "toml":
                return JsonDocument(text, self.syntax)
            from sea.hosts.toml_document import TomlDocument

            return TomlDocument(text)

    def saved(self, document: Document, original: bytes | None) -> bytes:
        mark = codecs.BOM_UTF8 if (original or b"").startswith(codecs.BOM_UTF8) else b""
        return mark + document.text.encode("utf-8", "surrogateescape")

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Turn a fault in the file into an error that names it."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise ConfigError(
                f"{self.path} cannot be used as {self.syntax.upper()} settings in UTF-8: {error}. "
                "Nothing was changed. Correct the file, then try again."
            ) from error


def read_settings(path: Path) -> dict[str, Any]:
    """Return the file's values, or none if it is missing or broken. Do not change the result."""
    stamp = None if "\0" in str(path) else file_stamp(path)
    return _read(path, stamp) if stamp else {}


def read_uncached(path: Path, stamp: Stamp) -> dict[str, Any]:
    # A project's file can be a link to a pipe or a device, which has no end.
    if not os.path.isfile(path) or stamp[0] > _LARGEST_BYTES:  # noqa: PTH113 - is_file can raise
        return {}
    import tomllib

    try:
        text = decode(path.read_bytes()).text
        values = tomllib.loads(text) if path.suffix == ".toml" else parse_loosely(text)
    except (OSError, ValueError, RecursionError) as error:
        log.warning("%s cannot be read, so SEA does not follow it: %s", path, error)
        return {}
    return values if isinstance(values, dict) else {}


_read = lru_cache(maxsize=1024)(read_uncached)


def parse_loosely(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text if text.strip() else "{}")
    return parse_json(text).value


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in entries if entry.is_dir())
    except (OSError, ValueError):
        return []


def dig(tree: object, *keys: str) -> Any:
    """Return the value under *keys*, or None where the tree has another shape."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def effective(layers: Sequence[object], *keys: str) -> Any:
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
