"""What was last read and recorded in each skill's folder, so that unchanged ones are skipped."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from sea.errors import StorageError
from sea.store.entity import Recordable, is_personal
from sea.store.files.entity import FileEntity, StateFile
from sea.store.files.folders import all_folders, owner_of
from sea.store.files.layout import Layout
from sea.store.files.log import ActivationLog
from sea.store.files.shared_state import SHARED_FILE
from sea.store.files.versions import VersionFiles
from sea.store.metadata import OVERRIDE_FILES, WrittenProfile, read_overrides
from sea.store.names import folder_name
from sea.store.overrides import (
    DEFAULT_CALIBRATION,
    DEFAULT_CONTEXT_WINDOW,
    NO_OVERRIDES,
    Mute,
    Overrides,
)
from sea.store.state import STATE_FILE
from sea.store.stored import format_object, hash_text, parse_object
from sea.store.versions import short_hash
from sea.text.files import Stamp, file_stamp, read_if_present, write_atomically

if TYPE_CHECKING:
    from sea.store.files.store import FileStore

_FILES = (STATE_FILE, SHARED_FILE, *OVERRIDE_FILES)
_PLAIN_STATE = {
    "mutes": [],
    "dropped_topics": [],
    "learned_topics": {"hot": [], "cold": []},
    "context_window": DEFAULT_CONTEXT_WINDOW,
    "confidence_calibration": DEFAULT_CALIBRATION,
}
_RECORDS = ("", STATE_FILE, SHARED_FILE, "versions.json", "activation-log.jsonl", "snapshots")


class CachedOverrides(Struct, frozen=True):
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
            parent = sys.intern(str(entity.folder.parent))  # one for thousands of skills
            stamps[parent] = file_stamp(parent)
            overrides = _from_profile(unimported) if unimported else NO_OVERRIDES
        else:
            files = (f"{folder}/{name}" for name in _FILES)
            stamps |= {path: stamp for path in files if (stamp := file_stamp(path))}
            state = f"{folder}/{STATE_FILE}"
            is_plain = not unimported and stamps.keys() == {folder, state} and _is_plain(state)
            if not is_plain:
                entity.keep_up_with_git()
            overrides = NO_OVERRIDES if is_plain else read_overrides(entity, sha256, unimported)
        return cls(entity, sha256, overrides, tuple(stamps), tuple(stamps.values()))

    def is_current(self) -> bool:
        return tuple(map(file_stamp, self.paths)) == self.stamps


def _is_plain(state_path: str) -> bool:
    """Say whether a state overrides nothing, as most do. Validating each would slow a start."""
    with suppress(StorageError, ValueError, LookupError, TypeError, RecursionError):
        state: dict[str, object] = msgspec.json.decode(read_if_present(state_path) or b"")
        listed = {"hot": state["hot_topics"], "cold": state["cold_topics"]}
        return listed == state["derived_topics"] and _PLAIN_STATE.items() <= state.items()
    return False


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
