"""A three-way merge of a skill's folder: the user's edits, with the changes made upstream."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from sea.errors import SeaError
from sea.ops.copying import Fingerprint, Fingerprints, fingerprints_of
from sea.skills.lessons import LESSONS_PATH
from sea.store.stored import hash_text
from sea.text.files import read_if_present, write_atomically
from sea.text.git import git_environment

_Value = TypeVar("_Value")

_MARKER = re.compile(rb"(?m)^(<{7} yours|>{7} upstream)")
_MOST_CONFLICTS = 127  # git's exit status is their number up to this, and an error above it


class FileContent(NamedTuple):
    data: bytes
    runs: bool


class Conflict(NamedTuple):
    reason: str
    marked: FileContent | None = None  # None if only a change to the live skill can resolve it


@dataclass(slots=True)
class Merge:
    """What turns the folder *ours* into the merged one. Working it out writes to neither side."""

    ours: Path
    theirs: Path
    base: Fingerprints
    read_base: Callable[[str, Fingerprint], bytes | None]  # None if the content is lost
    changes: dict[str, FileContent | None] = field(default_factory=dict)  # None deletes
    conflicts: dict[str, Conflict] = field(default_factory=dict)

    def run(self, ours: Fingerprints, theirs: Fingerprints) -> None:
        for name in sorted(self.base.keys() | theirs.keys()):
            base, mine, new = self.base.get(name), ours.get(name), theirs.get(name)
            if new not in (base, mine):
                self._merge_file(name, base, mine, new)
        for name in [*self.changes, *self.conflicts]:
            if obstacle := self._obstacle(name):
                self.conflicts[name] = Conflict(obstacle)

    def _merge_file(
        self, name: str, base: Fingerprint | None, mine: Fingerprint | None, new: Fingerprint | None
    ) -> None:
        ours = (self.ours / name).read_bytes() if mine else b""
        theirs = (self.theirs / name).read_bytes() if new else b""
        hashes = [each and each.sha256 for each in (base, mine, new)]
        runs = _changed_side(*(bool(each and each.runs) for each in (base, mine, new)))
        if len(set(hashes)) < 3:  # at most one side changed the content
            winner = _changed_side(*hashes)
            data = ours if winner == hashes[1] else theirs
            self._change(name, FileContent(data, runs) if winner else None, mine, ours)
            return
        old = self.read_base(name, base) if base else b""
        if f"/{name}".endswith(f"/{LESSONS_PATH}"):
            self._change(
                name, FileContent(_merge_lines(old or b"", ours, theirs), runs), mine, ours
            )
        elif not (mine and new) or b"\0" in (old or b"") + ours + theirs:
            reason = (
                "it is binary, and both changed it"
                if mine and new
                else "you changed it, and upstream deleted it"
                if mine
                else "you deleted it, and upstream changed it"
            )
            advice = (
                f"<<<<<<< yours\nThis file conflicts: {reason}.\n=======\nReplace it by the .yours "
                "or .upstream file beside it, or delete it if one side did.\n>>>>>>> upstream\n"
            )
            self.conflicts[name] = Conflict(reason, FileContent(advice.encode(), runs))
        else:
            data, is_clean = _merge_text(old or b"", ours, theirs)
            if is_clean:
                self._change(name, FileContent(data, runs), mine, ours)
            else:
                reason = "both changed the same lines" if base and old else "the two sides differ"
                self.conflicts[name] = Conflict(reason, FileContent(data, runs))

    def _change(
        self, name: str, content: FileContent | None, mine: Fingerprint | None, ours: bytes
    ) -> None:
        if content != (FileContent(ours, mine.runs) if mine else None):
            self.changes[name] = content

    def _obstacle(self, name: str) -> str | None:
        """Nothing is written through the user's links, or over what the merge does not delete."""
        path = self.ours / name
        for part in (name, *map(str, PurePosixPath(name).parents[:-1])):
            there = self.ours / part
            if there.is_symlink():
                return f"your {part} is a link; move it away"
            if part != name and there.is_file() and not self._deletes(part):
                return f"your file {part} is a folder upstream; rename it"
        if path.is_dir() and not all(self._deletes(f"{name}/{n}") for n in fingerprints_of(path)):
            return "your folder is a file upstream; rename it"
        return None

    def _deletes(self, name: str) -> bool:
        return name in self.changes and self.changes[name] is None

    @property
    def conflict_id(self) -> str:
        """Changes with either side of a conflict, so that an outdated resolution is never used."""
        sides = [(name, self._sides(name)) for name, each in self.conflicts.items() if each.marked]
        return hash_text(ascii(sides))[:8]

    def _sides(self, name: str) -> dict[str, bytes]:
        paths = {"yours": self.ours / name, "upstream": self.theirs / name}
        return {side: path.read_bytes() for side, path in paths.items() if path.is_file()}

    def take_resolutions(self, folder: Path) -> None:
        """Accept each file that `write_conflicts` put in *folder* and that has no markers now."""
        for name, (_, marked) in list(self.conflicts.items()):
            if marked is None:
                continue
            data, sides = read_if_present(folder / name), self._sides(name)
            was_written = any((folder / f"{name}.{side}").exists() for side in sides)
            if data is not None and not _MARKER.search(data):
                self.changes[name] = FileContent(data, marked.runs)
            elif data is None and len(sides) == 1 and was_written:
                self.changes[name] = None
            else:
                continue
            del self.conflicts[name]

    def write_conflicts(self, folder: Path) -> None:
        """A file that is there already may be half resolved, and stays."""
        for name, (_, marked) in self.conflicts.items():
            if marked and not (folder / name).exists():
                write_atomically(folder / name, marked.data)
                for side, data in self._sides(name).items():
                    write_atomically(folder / f"{name}.{side}", data)

    def write(self, target: Path) -> None:
        shutil.copytree(self.ours, target, symlinks=True)
        for name in filter(self._deletes, self.changes):
            (target / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                if (target / parent).is_dir() and not any((target / parent).iterdir()):
                    (target / parent).rmdir()
        for name, content in self.changes.items():
            if content:
                path = target / name
                if path.is_dir():  # it holds no file
                    shutil.rmtree(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                if not path.exists():
                    path.touch()
                mode = path.stat().st_mode & 0o666
                path.unlink()  # it may be read-only
                path.write_bytes(content.data)
                path.chmod(mode | (mode & 0o444) >> 2 if content.runs else mode)


def _changed_side(base: _Value, ours: _Value, theirs: _Value) -> _Value:
    return theirs if ours == base else ours


def _merge_lines(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Each line stands alone, and both sides append, which git would call a conflict."""
    old, mine, new = (dict.fromkeys(data.splitlines()) for data in (base, ours, theirs))
    kept = (line for line in mine | new if line not in old or (line in mine and line in new))
    return b"".join(line + b"\n" for line in kept)


def _merge_text(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """Line ends are merged apart from the text, or converting them would touch every line."""
    texts = {"ours": ours, "base": base, "theirs": theirs}
    crlf = {side: 0 < data.count(b"\r\n") == data.count(b"\n") for side, data in texts.items()}
    labels = ["-L", "yours", "-L", "installed", "-L", "upstream"]
    with TemporaryDirectory() as folder:
        for side, data in texts.items():
            Path(folder, side).write_bytes(data.replace(b"\r\n", b"\n") if crlf[side] else data)
        try:
            done = subprocess.run(
                ["git", "merge-file", "--stdout", *labels, *texts],
                cwd=folder,
                env=git_environment() | {"GIT_CEILING_DIRECTORIES": str(Path(folder).parent)},
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            raise SeaError("git is needed to merge your edits. Install it.") from None
    if not 0 <= done.returncode <= _MOST_CONFLICTS:
        raise SeaError(f"git cannot merge your edits: {os.fsdecode(done.stderr).strip()}")
    to_crlf = _changed_side(crlf["base"], crlf["ours"], crlf["theirs"])
    return re.sub(rb"\r?\n", b"\r\n", done.stdout) if to_crlf else done.stdout, not done.returncode
