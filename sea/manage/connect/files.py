"""Changing a host's settings files: planned in full first, backed up, and undone on a failure."""

from __future__ import annotations

import difflib
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sea.errors import ConfigError, SeaError
from sea.hosts.settings import SettingsFile
from sea.hosts.wiring import Entry
from sea.text.encoding import decode
from sea.text.files import (
    read_if_present,
    remove_drafts,
    storage_errors,
    time_after,
    write_atomically,
)

KEPT_BACKUPS = 10


class _Receipt(BaseModel):
    written: str  # the SHA-256 of what SEA left in the file
    existed: bool
    made_folder: bool
    slim: bool


@dataclass(frozen=True, slots=True)
class Backups:
    """One file's dated copies, and the file as it would be without SEA. They can hold keys."""

    folder: Path

    @classmethod
    def of(cls, root: Path, host: str, path: Path, project: Path | None) -> Backups:
        return cls(root / f"{host}-{_digest(os.fsencode(f'{path}:{project}'))[:8]}")

    def receipt(self) -> _Receipt | None:
        with suppress(ValidationError):
            return _Receipt.model_validate_json(
                read_if_present(self.folder / "receipt.json") or b""
            )
        return None

    def unconnected(self) -> bytes | None:
        return read_if_present(self.folder / "unconnected")

    def keep_copy(self, name: str, data: bytes) -> Path:
        times = (each.name.partition("-")[0] for each in self.folder.glob("[0-9]*"))
        path = self.folder / f"{time_after(times, '%Y%m%dT%H%M%S%f')}-{name}"
        self._write(path, data)
        for old in sorted(self.folder.glob("[0-9]*"))[:-KEPT_BACKUPS]:
            old.unlink(missing_ok=True)
        return path

    def remember(self, change: FileChange, made_folder: bool, *, pending: bool = False) -> None:
        """While the change is *pending*, the file may still hold the old setting of --slim."""
        earlier = self.receipt() if pending else None
        receipt = _Receipt(
            written=_digest(change.new or b""),
            existed=change.unconnected is not None,
            made_folder=made_folder,
            slim=change.slim or bool(earlier and earlier.slim),
        )
        self._write(self.folder / "unconnected", change.unconnected or b"")
        self._write(self.folder / "receipt.json", receipt.model_dump_json().encode())

    def forget(self) -> None:
        with storage_errors(self.folder):
            for name in ("receipt.json", "unconnected"):
                (self.folder / name).unlink(missing_ok=True)

    def _write(self, path: Path, data: bytes) -> None:
        with storage_errors(self.folder, "create"):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _replace(path, data, read_if_present(path))


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file now and afterwards. None is a file that is not there."""

    path: Path
    old: bytes | None
    new: bytes | None
    unconnected: bytes | None = None
    backups: Backups | None = None  # None for a file of SEA's own
    slim: bool = False  # the new file holds the setting of --slim

    @property
    def action(self) -> str:
        return "create" if self.old is None else "delete" if self.new is None else "change"

    @property
    def connects(self) -> bool:
        return self.new is not None and self.new != self.unconnected

    def diff(self) -> list[str]:
        """Return only the lines that change, since their neighbours can hold keys."""
        old, new = (decode(data or b"").text.splitlines() for data in (self.old, self.new))
        return list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]


def plan_change(
    file: SettingsFile, backups: Backups, *, present: Sequence[Entry], wanted: Sequence[Entry]
) -> FileChange:
    """Work out the file with *wanted* in it, and without the rest of what may be *present*."""
    old = read_if_present(file.path)
    unconnected = without(present, file, old, backups)
    if not wanted:
        return FileChange(file.path, old, unconnected, unconnected, backups)
    document, before = file.open(old), file.open(unconnected)
    with file.refusing():
        for entry in present:
            if entry not in wanted:
                entry.remove(document, before)
        for entry in wanted:
            entry.add(document)
    return FileChange(file.path, old, file.saved(document, old), unconnected, backups)


def without(
    entries: Sequence[Entry], file: SettingsFile, data: bytes | None, backups: Backups
) -> bytes | None:
    """Return the file with none of *entries*: to the byte as it was, if only SEA has changed it."""
    if data is None:
        return None
    receipt, original = backups.receipt(), backups.unconnected()
    before = None
    if receipt and original is not None:
        if receipt.written == _digest(data):
            return original if receipt.existed else None
        with suppress(ConfigError):
            before = file.open(original)
    document = file.open(data)
    as_found = document.text
    with file.refusing():
        for entry in reversed(entries):
            entry.remove(document, before)
    if document.text == as_found:
        return data
    if receipt and not receipt.existed and document.text.strip() in ("", "{}"):
        return None
    return file.saved(document, data)


def apply_changes(changes: Sequence[FileChange]) -> dict[Path, Path]:
    """Make all the changes or none. Return where each file's backup is."""
    copies = {
        change.path: change.backups.keep_copy(change.path.name, change.old)
        for change in changes
        if change.backups and change.old is not None
    }
    made_folder = {change.path: _makes_folder(change) for change in changes}
    first_time = [each.backups for each in changes if each.backups and not each.backups.receipt()]
    done: list[FileChange] = []
    try:
        for change in changes:
            remove_drafts(change.path.parent)
            if change.backups and change.connects:  # first, so that a kill cannot lose the way back
                change.backups.remember(change, made_folder[change.path], pending=True)
            _replace(change.path, change.new, change.old)
            done.append(change)
    except SeaError:
        for change in reversed(done):
            with suppress(SeaError):
                _replace(change.path, change.old, change.new)
        with suppress(SeaError):
            for backups in first_time:
                backups.forget()
        raise
    for change in sorted(changes, key=lambda change: -len(change.path.parts)):
        _settle(change, made_folder[change.path])
    return copies


def _makes_folder(change: FileChange) -> bool:
    receipt = change.backups.receipt() if change.backups else None
    return not change.path.parent.exists() or bool(receipt and receipt.made_folder)


def _settle(change: FileChange, made_folder: bool) -> None:
    if change.new is None and (made_folder or not change.backups):
        with suppress(OSError):  # it holds other files
            change.path.parent.rmdir()
    if change.backups and change.connects:
        change.backups.remember(change, made_folder)
    elif change.backups:
        change.backups.forget()


def _replace(path: Path, new: bytes | None, old: bytes | None) -> None:
    with storage_errors(path):
        if new is None:
            path.resolve().unlink(missing_ok=True)
            return
        if old is not None and not os.access(path, os.W_OK):  # a rename would get round this
            raise PermissionError("the file is read-only")
        write_atomically(path, new, expected=old or b"")
        if old is None:
            path.chmod(0o600)  # hosts go on to keep keys in these files


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
