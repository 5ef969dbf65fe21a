"""Which folder under skill-memory/ is whose."""

from __future__ import annotations

import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from sea.store.stored import hash_text, parse_object

_LONGEST_BYTES = 120
# "@" begins an origin's folder, "~" and a hash end an encoded name, and the named files are the
# home's own.
_UNSAFE = re.compile(
    r"[/\\\x00-\x1f\x7f\ud800-\udfff]|^[.@\s]|[.\s]$|~[0-9a-f]{10}$"
    r"|^(embedding-cache\.npz|(reload-signal|format|learned-news)\.json)",
    re.IGNORECASE,
)
_UNSAFE_ON_WINDOWS = re.compile(r'[<>:"|?*]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


def folder_name(name: str, *, windows: bool = os.name == "nt") -> str:
    """Return *name* itself wherever it makes a safe folder name."""
    unsafe = _UNSAFE.search(name) or (windows and _UNSAFE_ON_WINDOWS.search(name))
    return encoded(name) if unsafe or not 0 < len(name.encode()) <= _LONGEST_BYTES else name


def encoded(name: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    return f"{readable}~{hash_text(ascii(name))[:10]}"


@dataclass(frozen=True, slots=True)
class Owner:
    """The skill that SEA last recorded in a folder."""

    id: str
    origin: str
    path: str


def owner_of(folder: Path) -> Owner | None:
    """None for a folder that SEA has not recorded in, such as one made by hand."""
    with suppress(OSError, ValueError):
        match parse_object((folder / "state.json").read_bytes()):
            case {"skill": str(name), "origin": str(origin), "path": str(path)} if path:
                return Owner(name, origin, path)
    return None


class Shelf:
    """The folders of one origin, as they were when first asked about."""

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
        owner = owner_of(self.path / name)
        if owner is None or owner.id == skill_id:
            return True
        return name == skill_folder == PurePosixPath(owner.path).parent.name


class Shelves(dict[str, Shelf]):
    """Each origin's shelf, listed at most once. Make a new one for each pass."""

    def __init__(self, memory: Path) -> None:
        super().__init__()
        self._memory = memory

    def __missing__(self, origin: str) -> Shelf:
        shelf = self[origin] = Shelf(self._memory, origin)
        return shelf


def all_folders(memory: Path) -> list[Path]:
    found = [*memory.glob("[!.@]*/"), *memory.glob("@*/[!.]*/")]
    return sorted(found)


def _folded(name: str) -> str:
    """As macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()
