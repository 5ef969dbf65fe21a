"""Which skills an earlier process left fully recorded, so that a new one can pass over them."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property

from sea.config import Home
from sea.documents.files import file_stamp, read_if_present, write_atomically
from sea.errors import StorageError
from sea.store.entity import Entity
from sea.store.recordable import Recordable
from sea.store.stored import format_object, hash_text, parse_object

_RECORDS = ("", "state.json", "versions.json", "activation-log.jsonl", "snapshots")


class Receipts:
    """A cache with no lock: a receipt that is lost or out of date costs only time."""

    def __init__(self, home: Home) -> None:
        self._path = home.cache / "recorded.json"
        self._new: dict[str, str] = {}

    def has(self, entity: Entity, skill: Recordable, files_stamp: str) -> bool:
        return self._kept.get(str(skill.path)) == _receipt(entity, skill, files_stamp)

    def add(self, entity: Entity, skill: Recordable, files_stamp: str) -> None:
        self._new[str(skill.path)] = _receipt(entity, skill, files_stamp)

    def save(self) -> None:
        if self._new:
            kept = {path: each for path, each in self._kept.items() if os.path.lexists(path)}
            with suppress(StorageError):
                write_atomically(self._path, format_object(kept | self._new), durable=False)

    @cached_property
    def _kept(self) -> dict[str, object]:
        with suppress(StorageError, ValueError):
            return parse_object(read_if_present(self._path) or b"{}")
        return {}


def _receipt(entity: Entity, skill: Recordable, files_stamp: str) -> str:
    stamps = [file_stamp(f"{entity.folder}/{name}") for name in _RECORDS]
    return hash_text(repr((skill.key, skill.sha256, files_stamp, stamps)))[:16]
