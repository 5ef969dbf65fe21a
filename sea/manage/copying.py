"""Copying a skill's folder, and nothing from outside its source."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from sea.errors import LimitError
from sea.skills.project import real

log = logging.getLogger(__name__)

MAX_FILES = 20_000
MAX_BYTES = 256 * 2**20

_NOT_COPIED = frozenset({".git", "__pycache__", ".DS_Store"})


def copy_skill(folder: Path, target: Path, *, source: Path) -> None:
    """A link within *source* becomes a copy of what it leads to, so the skill stands alone."""
    size = 0
    walk = _contents(real(folder), Path(), source, above=(real(target),))
    target.mkdir()
    for count, (name, path) in enumerate(walk, start=1):
        status = path.stat()
        size += status.st_size
        if count > MAX_FILES or size > MAX_BYTES:
            raise LimitError(
                f"{folder.name} holds over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB, too "
                "much for a skill. Take out what it does not need, such as an environment."
            )
        if path.is_dir():
            (target / name).mkdir()
        else:
            (target / name).touch(0o777 if status.st_mode & 0o100 else 0o666)
            shutil.copyfile(path, target / name)


def digest_of(folder: Path) -> str:
    """Hash the names, contents and run permissions of the files in *folder*."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and _NOT_COPIED.isdisjoint(name.parts):
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
            digest.update(ascii((name.as_posix(), content, path.stat().st_mode & 0o100)).encode())
    return f"sha256:{digest.hexdigest()[:16]}"


def _contents(
    folder: Path, name: Path, source: Path, above: tuple[Path, ...]
) -> Iterator[tuple[Path, Path]]:
    """Yield the name in the copy and the real path of each thing, a folder before its contents."""
    above = (*above, folder)
    for entry in sorted(folder.iterdir()):
        if entry.name in _NOT_COPIED:
            continue
        path = real(entry)
        if fault := _fault(path, source, above):
            log.warning("%s %s, and was left out.", entry.relative_to(source), fault)
            continue
        yield name / entry.name, path
        if path.is_dir():
            yield from _contents(path, name / entry.name, source, above)


def _fault(path: Path, source: Path, above: tuple[Path, ...]) -> str | None:
    if not path.is_relative_to(source) or ".git" in path.relative_to(source).parts:
        return "is a link out of the source"
    if not os.path.exists(path):  # noqa: PTH110 - a loop of links must not raise
        return "is a link that leads nowhere"
    if any(folder.is_relative_to(path) for folder in above):
        return "would have to hold itself"
    return None if path.is_file() or path.is_dir() else "is a pipe or a device"
