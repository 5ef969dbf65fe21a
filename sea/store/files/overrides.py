"""Reading overrides from skills' folders, again only when a file has changed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from sea.errors import StorageError
from sea.store.entity import is_personal
from sea.store.examples import EXAMPLES_FILE
from sea.store.files.entity import FileEntity, StateFile
from sea.store.files.layout import Layout
from sea.store.files.log import ActivationLog
from sea.store.files.versions import VersionFiles
from sea.store.metadata import ENRICHMENT_FILE, PROFILE_FILE, WrittenProfile, read_overrides
from sea.store.names import folder_name
from sea.store.overrides import NO_OVERRIDES, Mute, Overrides
from sea.store.state import STATE_FILE
from sea.store.versions import short_hash
from sea.text.files import Stamp, file_stamp

_FILES = (STATE_FILE, PROFILE_FILE, EXAMPLES_FILE, ENRICHMENT_FILE)


@dataclass(frozen=True, slots=True)
class CachedOverrides:
    """A skill's overrides, with the stamps of the files that they were read from."""

    entity: FileEntity
    sha256: str
    overrides: Overrides
    paths: tuple[str, ...]
    stamps: tuple[Stamp | None, ...]

    @classmethod
    def of(
        cls, entity: FileEntity, sha256: str, unimported: WrittenProfile | None = None
    ) -> CachedOverrides:
        # A folder's own stamp tells of files that come or go, so only those present are watched.
        folder = str(entity.folder)
        stamps = {folder: file_stamp(folder)}
        if stamps[folder] is None:
            stamps[str(entity.folder.parent)] = file_stamp(entity.folder.parent)
            overrides = _from_profile(unimported) if unimported else NO_OVERRIDES
        else:
            files = (f"{folder}/{name}" for name in _FILES)
            stamps |= {path: stamp for path in files if (stamp := file_stamp(path))}
            overrides = read_overrides(entity, sha256, unimported)
        return cls(entity, sha256, overrides, tuple(stamps), tuple(stamps.values()))

    def is_current(self) -> bool:
        return tuple(map(file_stamp, self.paths)) == self.stamps


def _from_profile(profile: WrittenProfile) -> Overrides:
    return Overrides(
        purpose=profile.purpose, uses=profile.activates_for, avoid=profile.suppresses_for
    )


class Copies:
    """The mute of a user's own skill also holds for its copies. Safe to share between threads."""

    def __init__(self, home: Layout) -> None:
        self._home = home
        self._listing: tuple[dict[Path, Stamp | None], dict[str, list[Path]]] = {}, {}

    def inherited_mutes(self, skills: Sequence[tuple[FileEntity, str]]) -> list[tuple[Mute, ...]]:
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

    def _mutes_for(self, copy: FileEntity, sha256: str, folder: Path) -> tuple[Mute, ...]:
        with suppress(StorageError):  # reported where that skill itself is read
            mutes = _mutes_in(folder, file_stamp(folder / "state.json"))
            if not mutes or is_personal(copy.origin):
                return mutes
            versions = VersionFiles(self._home, folder, copy.id).read().versions
            if any(each.hash == short_hash(sha256) for each in versions):
                return mutes
        return ()

    def _personal_folders(self) -> dict[str, list[Path]]:
        memory, (stamps, folders) = self._home.memory, self._listing
        if not stamps or any(file_stamp(path) != stamp for path, stamp in stamps.items()):
            stamps, folders = {memory: file_stamp(memory)}, {}
            for parent in (memory, *memory.glob("@user*/")):
                stamps.setdefault(parent, file_stamp(parent))
                with suppress(OSError), os.scandir(parent) as entries:
                    for entry in entries:
                        folders.setdefault(entry.name.casefold(), []).append(parent / entry.name)
            self._listing = stamps, folders
        return folders


@lru_cache(maxsize=8192)
def _mutes_in(folder: Path, stamp: Stamp | None) -> tuple[Mute, ...]:
    return tuple(each.as_mute() for each in StateFile(folder, ActivationLog(folder)).read().mutes)
