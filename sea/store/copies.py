"""The mute of a user's own skill also holds for its copies, even those that are made later."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sea.config import Home
from sea.documents.files import Stamp, file_stamp
from sea.errors import StorageError
from sea.store.entity import Entity
from sea.store.folders import folder_name
from sea.store.guidance import Mute
from sea.store.log import ActivationLog
from sea.store.state import StateFile
from sea.store.versions import short_hash


def is_personal(origin: str) -> bool:
    """Say whether an origin's key is that of the SEA home, or of a host's user folder."""
    return not origin or origin.startswith("user")


class Copies:
    """Finds the personal entities that share an id. Safe to share between threads."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._listing: tuple[dict[Path, Stamp | None], dict[str, list[Path]]] = {}, {}

    def inherited_mutes(self, skills: Sequence[tuple[Entity, str]]) -> list[tuple[Mute, ...]]:
        """Return the mutes that each entity, with its skill's SHA-256, has from its namesakes.

        Among the user's own folders, one id is one skill. Elsewhere a copy must have its text.
        """
        folders = self._personal_folders()
        return [
            tuple(
                mute
                for folder in folders.get(folder_name(entity.id).casefold(), ())
                if folder != entity.folder
                for mute in self._mutes_for(entity, sha256, folder)
            )
            for entity, sha256 in skills
        ]

    def _mutes_for(self, copy: Entity, sha256: str, folder: Path) -> tuple[Mute, ...]:
        with suppress(StorageError):  # reported where that skill itself is read
            mutes = _mutes_in(folder, file_stamp(folder / "state.json"))
            if not mutes or is_personal(copy.origin):
                return mutes
            versions = Entity(self._home, folder, copy.id, "").history().versions
            if any(each.hash == short_hash(sha256) for each in versions):
                return mutes
        return ()

    def _personal_folders(self) -> dict[str, list[Path]]:
        memory, (stamps, folders) = self._home.memory, self._listing
        if not stamps or any(file_stamp(path) != stamp for path, stamp in stamps.items()):
            stamps, folders = {memory: file_stamp(memory)}, {}
            for shelf in (memory, *memory.glob("@user*/")):
                stamps.setdefault(shelf, file_stamp(shelf))
                with suppress(OSError), os.scandir(shelf) as entries:
                    for entry in entries:
                        folders.setdefault(entry.name.casefold(), []).append(shelf / entry.name)
            self._listing = stamps, folders
        return folders


@lru_cache(maxsize=8192)
def _mutes_in(folder: Path, stamp: Stamp | None) -> tuple[Mute, ...]:
    return tuple(each.as_mute() for each in StateFile(folder, ActivationLog(folder)).read().mutes)
