"""The tenants of `sea serve`, under <home>/tenants."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from sea.store.files.layout import Layout
from sea.store.files.notes import NoteFolder
from sea.store.store import Tenants
from sea.text.files import Stamp, file_stamp, read_if_present, storage_errors, write_atomically


class TenantFolder(Tenants):
    """A tenant's name is safe in a file's name: `sea token add` takes no other."""

    def __init__(self, home: Layout) -> None:
        self._home = home
        self._root = home.root / "tenants"
        self._read: dict[str, tuple[Stamp | None, bytes | None]] = {}

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._root.glob("*.json"))

    def read(self, name: str) -> bytes | None:
        stamp, last = file_stamp(f"{self._root}/{name}.json"), self._read.get(name)
        if last is None or last[0] != stamp:
            last = self._read[name] = stamp, read_if_present(self._path_of(name))
        return last[1]

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        self._home.ensure()
        with storage_errors(self._root, "set up"):
            self._root.mkdir(mode=0o700, exist_ok=True)
        with self._home.lock("tenants"):
            path = self._path_of(name)
            write_atomically(path, change(read_if_present(path)), mode=0o600)
            self._read.pop(name, None)

    def notes(self, name: str) -> NoteFolder:
        return NoteFolder(self._home, self._root / f"{name}.notes")

    def _path_of(self, name: str) -> Path:
        return self._root / f"{name}.json"
