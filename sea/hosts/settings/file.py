"""One of a host's settings files: read leniently to follow the host, and strictly to edit it."""

from __future__ import annotations

import codecs
import logging
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import orjson

from sea.errors import ConfigError
from sea.hosts.settings.document import Document
from sea.hosts.settings.json_document import JsonDocument
from sea.hosts.settings.json_syntax import Dialect, parse_json
from sea.text.encoding import decode
from sea.text.files import Stamp, file_stamp

log = logging.getLogger(__name__)

_LARGEST_BYTES = 50_000_000


@dataclass(frozen=True, slots=True)
class SettingsFile:
    path: Path
    syntax: Dialect | Literal["toml"] = "json"

    def open(self, data: bytes | None) -> Document:
        with self.refusing():
            # Stray bytes of another encoding pass through unchanged.
            text = (data or b"").decode("utf-8-sig", "surrogateescape")
            if self.syntax != "toml":
                return JsonDocument(text, self.syntax)
            from sea.hosts.settings.toml_document import TomlDocument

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
    try:
        text = decode(path.read_bytes()).text
        values = tomllib.loads(text) if path.suffix == ".toml" else parse_loosely(text)
    except (OSError, ValueError, RecursionError) as error:
        log.warning("%s cannot be read, so SEA does not follow it: %s", path, error)
        return {}
    return values if isinstance(values, dict) else {}


_read = lru_cache(maxsize=1024)(read_uncached)


def parse_loosely(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text if text.strip() else "{}")
    return parse_json(text).value


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in entries if entry.is_dir())
    except (OSError, ValueError):
        return []
