"""Which folder under skill-memory/ belongs to which skill."""

from __future__ import annotations

import os
import unicodedata
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec import Struct

from sea.errors import StorageError
from sea.store.names import encoded, folder_name
from sea.store.stored import parse_object
from sea.text.files import read_if_present


class Owner(Struct, frozen=True):
    """The skill that SEA last recorded in a folder."""

    id: str
    origin: str
    path: str


def owner_of(folder: Path | str) -> Owner | None:
    """None for a folder that SEA has not recorded in, such as one made by hand."""
    with suppress(StorageError, ValueError):
        match parse_object(read_if_present(f"{folder}/state.json") or b"{}"):
            case {"skill": str(name), "origin": str(origin), "path": str(path)} if path:
                return Owner(name, origin, path)
    return None


class OriginFolder:
    """The skills' folders of one origin. They are listed once, on first use."""

    def __init__(self, memory: Path, origin: str) -> None:
        self.path = memory / f"@{folder_name(origin)}" if origin else memory

    def find(self, skill_id: str, skill_folder: str = "") -> Path:
        """Return the skill's folder, which may not exist yet.

        It is the one named for the id; else one that bears the name of the skill's own folder,
        which also keeps a history through a change of `name:`; else one adopted earlier.
        """
        plain, coded = folder_name(skill_id), encoded(skill_id)
        for name in (coded, plain, skill_folder):
            if name in self.names and self._is_open_to(name, skill_id, skill_folder):
                return self.path / name
        if adopted := self._adopted.get(skill_id):
            return self.path / adopted
        return self.path / (coded if _folded(plain) in self._taken else plain)

    def take(self, folder: Path) -> None:
        """Note a folder that has been made since the listing."""
        self._taken.add(_folded(folder.name))

    @cached_property
    def names(self) -> frozenset[str]:
        with suppress(OSError), os.scandir(self.path) as entries:
            return frozenset(e.name for e in entries if e.name[0] not in ".@" and e.is_dir())
        return frozenset()

    @cached_property
    def _taken(self) -> set[str]:
        return set(map(_folded, self.names))

    @cached_property
    def _adopted(self) -> dict[str, str]:
        owners = ((name, owner_of(self.path / name)) for name in sorted(self.names))
        return {owner.id: name for name, owner in owners if owner}

    def _is_open_to(self, name: str, skill_id: str, skill_folder: str) -> bool:
        owner = owner_of(f"{self.path}/{name}")
        if owner is None or owner.id == skill_id:
            return True
        return name == skill_folder == PurePosixPath(owner.path).parent.name


class Origins(dict[str, OriginFolder]):
    """Each origin's folder, by its key. Make a new one for each pass."""

    def __init__(self, memory: Path) -> None:
        super().__init__()
        self._memory = memory

    def __missing__(self, origin: str) -> OriginFolder:
        folders = self[origin] = OriginFolder(self._memory, origin)
        return folders


def all_folders(memory: Path) -> list[Path]:
    found = [*memory.glob("[!.@]*/"), *memory.glob("@*/[!.]*/")]
    return sorted(found)


def _folded(name: str) -> str:
    """As macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()
