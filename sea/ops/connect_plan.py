"""Planning the changes to a host's settings files, and applying them with backups and undo."""

from __future__ import annotations

import difflib
import hashlib
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sea.config import Settings
from sea.errors import ConfigError, SeaError
from sea.hosts.host import AgentHost
from sea.hosts.settings import SettingsFile
from sea.hosts.wiring import Entry, HookCommand, Site, Wiring
from sea.ops.connect_check import why_unusable
from sea.ops.connections import Connection
from sea.store.home import Home
from sea.text.encoding import decode
from sea.text.files import (
    read_if_present,
    remove_temp_files,
    storage_errors,
    time_after,
    write_atomically,
)

KEPT_BACKUPS = 10

_SHORTEST_TIMEOUT_S = 15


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


def _plan_change(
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
            remove_temp_files(change.path.parent)
            if change.backups and change.connects:  # first, so that undo survives a kill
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


@dataclass(frozen=True, slots=True)
class Options:
    observe: bool = False
    slim: bool = False
    mcp: bool = False


def host_timeout_s(settings: Settings) -> int:
    """The hook keeps its own deadline. The host's is a backstop, with room for later changes."""
    judging = settings.judge.timeout_s if settings.judge.when == "before" else 0
    return max(
        _SHORTEST_TIMEOUT_S, math.ceil(3 * settings.routing.deadline_ms / 1000 + judging + 2)
    )


class Planner:
    """Plans one host's connection at one site. It reads files, and writes none."""

    def __init__(self, home: Home, host: AgentHost, site: Site) -> None:
        self.home, self.host, self.site = home, host, site
        self.installed = host.installed(site)

    def connection(self, options: Options, timeout_s: int) -> tuple[HookCommand, list[FileChange]]:
        """Return the command to install, and the changes that leave exactly *options* on."""
        command = HookCommand.of(self.host.name, str(self.home))
        had = self.installed
        if (
            had
            and had.written
            and not why_unusable(Connection(self.host, self.site, had), self.home)
        ):
            command = had.but(home=command.home)  # the home is for an MCP server's entry
        command = command.with_flags(observe=options.observe, slim=options.slim)
        wiring = self.host.wiring(self.site, command, timeout_s)
        if command.slim and self._shrunk_by_user(wiring):
            command = command.with_flags(observe=options.observe, slim=False)
            wiring = self.host.wiring(self.site, command, timeout_s)
        wanted = [wiring.hook, *[wiring.slim] * command.slim, *[wiring.mcp] * options.mcp]
        own = [FileChange(at, read_if_present(at), data) for at, data in wiring.own_files.items()]
        return command, _differing([*own, *self._changes(wiring, wanted)])

    def disconnection(self) -> list[FileChange]:
        command = HookCommand.of(self.host.name, str(self.home))
        wiring = self.host.wiring(self.site, command, _SHORTEST_TIMEOUT_S)
        changes = self._changes(wiring, wanted=[])
        settings = changes[0].new or b""
        # Another scope's connection may still load them.
        unused = [at for at in wiring.own_files if at.parent.name.encode() not in settings]
        return _differing([*changes, *(FileChange(at, read_if_present(at), None) for at in unused)])

    def _changes(self, wiring: Wiring, wanted: list[Entry]) -> list[FileChange]:
        present, changes = self._present(wiring), []
        for file in dict.fromkeys(entry.file for entry in (*present, *wanted)):
            backups = self._backups(file)
            wanted_here = [entry for entry in wanted if entry.file == file]
            present_here = [entry for entry in present if entry.file == file]
            try:
                change = _plan_change(file, backups, present=present_here, wanted=wanted_here)
                changes.append(replace(change, slim=wiring.slim in wanted_here))
            except ConfigError:
                # Ignore a broken file that SEA has no entry in and adds none to.
                if wanted_here or present_here != [wiring.mcp] or backups.receipt():
                    raise
        return changes

    def _present(self, wiring: Wiring) -> list[Entry]:
        # The hook may have been removed by hand, or the receipt lost with the home.
        records = (self.installed, self._backups(wiring.slim.file).receipt())
        slim = any(record and record.slim for record in records)
        return [wiring.hook, *[wiring.slim] * slim, wiring.mcp]

    def _shrunk_by_user(self, wiring: Wiring) -> bool:
        file = wiring.slim.file
        present = [entry for entry in self._present(wiring) if entry.file == file]
        unconnected = without(present, file, read_if_present(file.path), self._backups(file))
        return wiring.slim.holds(file.open(unconnected))

    def _backups(self, file: SettingsFile) -> Backups:
        return Backups.of(self.home.backups, self.host.name, file.path, self.site.project)


def _differing(changes: list[FileChange]) -> list[FileChange]:
    return [change for change in changes if change.old != change.new]
