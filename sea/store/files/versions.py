"""versions.json, snapshots/ and files/, and the contents that all versions share."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sea.errors import StorageError
from sea.store.contents import File, Files, format_files, parse_files, read_unchanged, regular
from sea.store.files.folders import all_folders
from sea.store.files.layout import Layout, set_damaged_aside
from sea.store.stored import format_object, parse_object, warn_once
from sea.store.versions import VERSIONS_FILE, History, Version, Versions, hash_of, version_numbers
from sea.text.files import file_stamp, read_if_present, storage_errors, write_atomically

_SNAPSHOT = re.compile(r"v(\d{1,19}\.\d{1,19}\.\d{1,19})\.md", re.ASCII)


class VersionFiles(Versions):
    def __init__(self, home: Layout, folder: Path, skill: str) -> None:
        self.path = folder / VERSIONS_FILE
        self._snapshots = folder / "snapshots"
        self._lists = folder / "files"
        self._skill = skill
        self._home = home

    def read(self) -> History:
        """Never writes: a missing or damaged list is made up from the snapshots, in memory."""
        try:
            history = self._load()
        except ValueError as error:
            warn_once(
                f"{self.path} does not parse ({error}), so the snapshots stand in for it. "
                "Correct it, or `sea index` will set it aside and rebuild it."
            )
            history = History()
        return self._with_unlisted(history.but(skill=self._skill))

    def repaired(self) -> History:
        try:
            self._load()
        except ValueError as error:
            set_damaged_aside(self.path, str(error), "its versions come from the snapshots")
        return self.read()

    def save(self, history: History) -> None:
        data = format_object(history.document())
        if data != read_if_present(self.path):
            write_atomically(self.path, data, durable=len(history.versions) > 1)

    def keep(self, version: Version, data: bytes, *, durable: bool = True) -> None:
        if not self.stored(version):
            write_atomically(self._snapshot_path(version), data, expected=b"", durable=durable)

    def keep_files(self, version: Version, files: Files) -> None:
        write_atomically(
            self._list_path(version), format_files(files), durable=version.source != "initial"
        )

    def files(self, version: Version) -> Files | None:
        if version.files == "":
            return {}
        data = read_if_present(path := self._list_path(version))
        try:
            return None if data is None else parse_files(data)
        except ValueError as error:
            warn_once(f"{path} does not parse ({error}), so that version is its SKILL.md alone.")
            return None

    def stored(self, version: Version) -> bytes | None:
        return read_if_present(self._snapshot_path(version))

    def content(self, name: str, file: File) -> bytes:
        return Contents(self._home).read(name, file)

    def keep_contents(self, folder: Path, files: Files, *, durable: bool = True) -> None:
        Contents(self._home).keep(folder, files, durable=durable)

    def keep_content(self, file: File, data: bytes) -> None:
        Contents(self._home).put(file, data, durable=False)

    def size(self, file: File) -> int:
        return Contents(self._home).size(file)

    def discard(self, versions: Sequence[Version]) -> None:
        files = [file for each in versions for _, file in regular(self.files(each) or {})]
        with storage_errors(self.path.parent):
            for each in versions:
                self._snapshot_path(each).unlink(missing_ok=True)
                self._list_path(each).unlink(missing_ok=True)
        Contents(self._home).discard(files)

    def where(self, version: Version | None = None) -> str:
        return str(self._snapshot_path(version) if version else self._snapshots)

    def _snapshot_path(self, version: Version) -> Path:
        return self._snapshots / f"v{version.version.removeprefix('v')}.md"

    def _list_path(self, version: Version) -> Path:
        return self._lists / f"v{version.version.removeprefix('v')}.json"

    def _load(self) -> History:
        data = read_if_present(self.path)
        return History() if data is None else History.parse(parse_object(data))

    def _with_unlisted(self, history: History) -> History:
        """Take in snapshots that a crash, a lost list or a person left without an entry."""
        listed = {self._snapshot_path(each).name for each in history.versions}
        with storage_errors(self._snapshots, "read"):
            unlisted = {
                found[1]: path
                for path in self._snapshots.glob("v*.md")
                if path.name not in listed and (found := _SNAPSHOT.fullmatch(path.name))
            }
            for name in sorted(unlisted, key=version_numbers):
                history = self._with_found(history, name, unlisted[name])
        return history

    def _with_found(self, history: History, name: str, path: Path) -> History:
        data = path.read_bytes()
        earlier = [
            each
            for each in history.versions
            if version_numbers(each.version) < version_numbers(name)
        ]
        saved = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        version = Version(
            version=name,
            hash=hash_of(data),
            timestamp=saved.isoformat(timespec="seconds"),
            source="recovered" if earlier else "initial",
            changes=self._summary(earlier[-1] if earlier else None, data),
        )
        if len(earlier) == len(history.versions):
            return history.plus(version)
        later = [each for each in history.versions if each not in earlier]
        return history.but(versions=(*earlier, version, *later))


class Contents:
    """One store for the home, so that versions, skills and checkouts share what is equal."""

    def __init__(self, home: Layout) -> None:
        self._root = home.memory / ".contents"

    def size(self, file: File) -> int:
        stamp = file_stamp(self._path(file)) if file.kind in ("file", "executable") else None
        return stamp[0] if stamp else 0

    def discard(self, files: Iterable[File]) -> None:
        """Delete those of *files* that no version of any skill lists."""
        unused = {each.content: each for each in files}
        for folder in all_folders(self._root.parent):
            for path in folder.glob("files/v*.json"):
                for digest in re.findall(rb"[0-9a-f]{64}", read_if_present(path) or b""):
                    unused.pop(digest.decode(), None)
        with storage_errors(self._root):
            for each in unused.values():
                self._path(each).unlink(missing_ok=True)

    def keep(self, folder: Path, files: Files, *, durable: bool = True) -> None:
        for name, file in regular(files):
            source, stored = folder / name, self._path(file)
            with suppress(OSError):
                # Copy again if a power cut left it short, or if it is a hard link to the source.
                if stored.stat().st_size == source.stat().st_size and not stored.samefile(source):
                    continue
            self.put(file, read_unchanged(source, file), durable=durable)

    def put(self, file: File, data: bytes, *, durable: bool = True) -> None:
        write_atomically(self._path(file), data, durable=durable, mode=file.mode)

    def read(self, name: str, file: File) -> bytes:
        if file.kind == "link":
            return os.fsencode(file.content)
        data = read_if_present(self._path(file))
        if data is None or hashlib.sha256(data).hexdigest() != file.content:
            raise StorageError(
                f"The stored copy of {name}, {self._path(file)}, is missing or damaged. "
                "Put it back from a backup, or choose another version."
            )
        return data

    def share(self, folder: Path, files: Files) -> None:
        """Replace files that nobody will edit by hard links to their stored copies."""
        for name, file in regular(files):
            path, stored = folder / name, self._path(file)
            draft = path.with_name(f".{path.name[:40]}.00000000.tmp")
            with suppress(OSError, StorageError):  # the file then stays as it is
                self.read(name, file)
                if stat.S_IMODE(stored.stat().st_mode) == file.mode and not stored.samefile(path):
                    draft.hardlink_to(stored)
                    draft.replace(path)

    def _path(self, file: File) -> Path:
        name = re.sub(r"[^0-9a-f]", "", file.content)
        return self._root / name[:2] / name[2:]


def unshare(folder: Path, files: Files) -> None:
    """Undo `Contents.share`, before the folder goes back into use."""
    for name, _ in regular(files):
        with storage_errors(path := folder / name):
            if path.stat().st_nlink > 1:
                write_atomically(path, path.read_bytes())
