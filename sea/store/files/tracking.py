"""What was recorded where, so that unchanged skills are skipped and deleted ones noticed."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sea.errors import StorageError
from sea.store.entity import Recordable
from sea.store.files.entity import FileEntity
from sea.store.files.folders import all_folders, owner_of
from sea.store.files.layout import Layout
from sea.store.stored import format_object, hash_text, parse_object
from sea.text.files import file_stamp, read_if_present, write_atomically

if TYPE_CHECKING:
    from sea.store.files.store import FileStore


_RECORDS = ("", "state.json", "versions.json", "activation-log.jsonl", "snapshots")


class RecordedCache:
    """Which skills an earlier process left fully recorded. A lost entry costs only time."""

    def __init__(self, home: Layout) -> None:
        self._path = home.cache / "recorded.json"
        self._new: dict[str, str] = {}

    def has(self, entity: FileEntity, skill: Recordable, files_stamp: str) -> bool:
        return self._kept.get(str(skill.path)) == _fingerprint(entity, skill, files_stamp)

    def add(self, entity: FileEntity, skill: Recordable, files_stamp: str) -> None:
        self._new[str(skill.path)] = _fingerprint(entity, skill, files_stamp)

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


def _fingerprint(entity: FileEntity, skill: Recordable, files_stamp: str) -> str:
    stamps = [file_stamp(f"{entity.folder}/{name}") for name in _RECORDS]
    return hash_text(repr((skill.key, skill.sha256, files_stamp, stamps)))[:16]


class Locations:
    """The entity recorded at each SKILL.md. Those in *known* are passed to `left`, not read."""

    def __init__(self, store: FileStore, known: Collection[Path]) -> None:
        self._entities = {
            store.home.root / owner.path: FileEntity(store, folder, owner.id, owner.origin)
            for folder in all_folders(store.home.memory)
            if folder not in known and (owner := owner_of(folder))
        }

    def left(
        self, live: Mapping[Path, FileEntity], is_gone: Callable[[Path], bool]
    ) -> Iterator[tuple[FileEntity, Path]]:
        """Yield each entity whose file was deleted or is now another skill's, and that path."""
        for path, entity in live.items():
            former = self._entities.get(path, entity)
            self._entities[path] = entity
            if _is_another_of_its_origin(former, entity):
                yield former, path
        for path in self._entities.keys() - live.keys():
            if not file_stamp(path) and is_gone(path):
                yield self._entities.pop(path), path


def _is_another_of_its_origin(former: FileEntity, entity: FileEntity) -> bool:
    return (
        former is not entity and former.origin == entity.origin and former.folder != entity.folder
    )
