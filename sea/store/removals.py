"""Noticing that a skill has left the place where it was recorded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from sea.config import Home
from sea.documents.files import file_stamp
from sea.store.entity import Entity
from sea.store.folders import all_folders, owner_of


class Whereabouts:
    """Whose SKILL.md is at each path. Folders in *known* are not read, as `left` will be told."""

    def __init__(self, home: Home, known: Collection[Path]) -> None:
        self._entities = {
            home.root / owner.path: Entity(home, folder, owner.id, owner.origin)
            for folder in all_folders(home.memory)
            if folder not in known and (owner := owner_of(folder))
        }

    def left(
        self, live: Mapping[Path, Entity], is_gone: Callable[[Path], bool]
    ) -> Iterator[tuple[Entity, Path]]:
        """Yield each entity whose file was deleted or is now another skill's, and that path."""
        for path, entity in live.items():
            former = self._entities.get(path, entity)
            self._entities[path] = entity
            if _is_another_of_its_origin(former, entity):
                yield former, path
        for path in self._entities.keys() - live.keys():
            if not file_stamp(path) and is_gone(path):
                yield self._entities.pop(path), path


def _is_another_of_its_origin(former: Entity, entity: Entity) -> bool:
    return (
        former is not entity and former.origin == entity.origin and former.folder != entity.folder
    )
