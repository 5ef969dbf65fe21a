"""The skills that a store shares between machines, and their folders in this machine's cache."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sea.store.contents import File, Files, restore_files
from sea.store.home import Home
from sea.store.names import folder_name
from sea.store.stored import hash_text
from sea.text.files import storage_errors
from sea.text.skill_folder import is_single_file

if TYPE_CHECKING:
    from sea.store.cache import VectorTable

SHARED = "shared"  # the one place in a shared skill's history, wherever its copies lie
_SKILLS_A_READ = 100
_UNUSED_S = 24 * 3600  # an agent may still be reading a version that was replaced


def is_shared(origin: str) -> bool:
    """A project's skills follow its checkout, and a plugin's its installed version."""
    return not origin.startswith(("project", "plugin"))


def last_parts(path: Path, home: Home) -> str:
    """Return the part of a skill's path that is the same on every machine."""
    if home.skills in path.parent.parents:
        return path.relative_to(home.skills).as_posix()
    return path.name if is_single_file(path) else f"{path.parent.name}/{path.name}"


class Copy(NamedTuple):
    """What a skill's folder on this machine held when it was last recorded."""

    hash: str
    files: str
    stamp: str
    version: str | None  # one of an older format has no hashes to compare with


class Published(NamedTuple):
    key: str
    origin: str
    id: str
    file: str  # see `last_parts`
    version: str | None  # None if it is withdrawn, or not shared
    hash: str | None  # as in `Version`, and so is the next
    files: str | None
    texts: Sequence[str]  # the hashes of all its versions
    copies: Mapping[str, Copy]  # this machine's, by SKILL.md

    @property
    def digest(self) -> str:
        """Covers all that its folder in the cache holds."""
        return hash_text(f"{self.key}\0{self.file}\0{self.hash}\0{self.files}")[:24]

    def is_in(self, copy: Copy) -> bool:
        """Say whether *copy* held the current version."""
        is_equal = (copy.hash, copy.files) == (self.hash, self.files)
        return bool(self.version) and (is_equal or copy.version == self.version)

    @property
    def difference(self) -> str:
        """Worded to follow the path of a copy that is not the current version."""
        if self.version is None:
            return f"was removed from the database. Edit it, or run: sea rollback {self.id}"
        return (
            f"differs from version {self.version} in the database, which SEA routes on. "
            "Its next edit is published over that."
        )


class Folder(NamedTuple):
    """All that one version holds."""

    text: bytes
    files: Files
    content: Callable[[str, File], bytes]

    def write(self, path: Path) -> None:
        """*path* is that of its SKILL.md, in a folder that is new."""
        kept = {name: file for name, file in self.files.items() if file.is_kept}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.text)
        if kept:
            restore_files(path.parent, {}, kept, self.content)


class SharedLibrary(ABC):
    """A folder in the cache is named for its contents, appears whole, and never changes."""

    def __init__(self, home: Home) -> None:
        self.root = home.cache / "library"
        self._home = home

    @property
    @abstractmethod
    def cache(self) -> VectorTable:
        """For what any machine has worked out from a skill, such as its index entry."""

    @abstractmethod
    def published(self) -> Mapping[str, Published]:
        """Return every stored skill by key: the same object while nothing changes.

        It is as recent as `Store.changes`, costs no query, and outlasts an outage.
        """

    @abstractmethod
    def read(self, skills: Sequence[Published]) -> Iterator[tuple[Published, Folder]]: ...

    @abstractmethod
    def withdraw(self, key: str) -> None:
        """Stop every machine from routing on it. Its versions stay."""

    @abstractmethod
    def name_file(self, key: str, path: Path) -> None:
        """Set `Published.file`, inside the entity's transaction."""

    @abstractmethod
    def keep_loose(self, name: str, file: File, data: bytes) -> bool:
        """Keep an imported home's file for an export. Return False if another has its name."""

    @abstractmethod
    def loose(self) -> Iterator[tuple[str, File, bytes]]:
        """Each name is a path within a home."""

    def path_of(self, skill: Published) -> Path:
        parts = map(folder_name, (skill.file or f"{skill.id}/SKILL.md").split("/")[-2:])
        return self.root.joinpath(skill.digest, *parts)

    def current_path(self, key: str) -> Path:
        """Return the SKILL.md of the current version. A withdrawn skill's is never there."""
        skill = self.published().get(key)
        if skill is None or skill.version is None:
            return self.root / "withdrawn" / folder_name(key) / "SKILL.md"
        self.fetch([skill])
        return self.path_of(skill)

    def lacking(self, skills: Iterable[Published]) -> list[Published]:
        present = set(self._listing())
        return [each for each in skills if each.digest not in present]

    def fetch(self, skills: Sequence[Published]) -> None:
        """Write out those whose folders are not there."""
        wanted = [each for each in skills if not self.path_of(each).exists()]
        if wanted:
            self._home.ensure()
        for start in range(0, len(wanted), _SKILLS_A_READ):
            for skill, folder in self.read(wanted[start : start + _SKILLS_A_READ]):
                self._write(skill, folder)

    def sweep(self) -> None:
        """Delete the folders that have long been no skill's current version."""
        current = {each.digest for each in self.published().values() if each.version}
        for name in set(self._listing()) - current:
            with suppress(OSError):
                mark = self.root / name / ".unused"
                if not mark.exists():
                    mark.touch()
                elif time.time() - mark.stat().st_mtime > _UNUSED_S:
                    shutil.rmtree(self.root / name)

    def _listing(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(self.root)  # noqa: PTH208 - it may hold many thousands
        return []

    def _write(self, skill: Published, folder: Folder) -> None:
        path, target = self.path_of(skill), self.root / skill.digest
        with storage_errors(target):
            self.root.mkdir(exist_ok=True)
            draft = Path(tempfile.mkdtemp(prefix=".", dir=self.root))
            folder.write(written := draft / path.relative_to(target))
            written.chmod(0o444)  # an edit here would reach no other machine
            if target.exists() and not path.exists():  # someone has deleted part of it
                shutil.rmtree(target, ignore_errors=True)
            try:
                draft.rename(target)
            except OSError:
                shutil.rmtree(draft, ignore_errors=True)
                if not path.exists():  # or another process was first
                    raise
