"""Asking git about the checkout that a folder lies in."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sea.text.files import real

_TIMEOUT_S = 30
# Set inside a git hook, these would point git at another repository.
_REDIRECTING = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|.*OBJECT_DIR.*)")


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _REDIRECTING.fullmatch(name)}
    return kept | {"GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}


def git_output(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    timeout_s: float = _TIMEOUT_S,
    if_late: bytes | None = None,
) -> bytes | None:
    """Return None if git fails or is not installed, and *if_late* if it times out."""
    import subprocess

    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=", "-C", str(folder), *arguments],
            input=stdin,
            capture_output=True,
            env=git_environment(),
            timeout=timeout_s,
            check=True,
        ).stdout
    except subprocess.TimeoutExpired:
        return if_late
    except (OSError, subprocess.SubprocessError):
        return None


class Checkout(Struct, frozen=True):
    git_folder: Path
    branch: str  # or the commit, on a detached HEAD

    @classmethod
    def around(cls, folder: Path) -> Checkout | None:
        """Find the checkout that holds *folder*. It reads two small files, and runs no git."""
        folder = real(folder)
        for top in (folder, *folder.parents):
            with suppress(OSError):
                found = top / ".git"
                if found.is_file():
                    found = top / _first_line(found).removeprefix("gitdir: ")
                if (found / "HEAD").is_file():
                    return cls(found, _first_line(found / "HEAD").removeprefix("ref: refs/heads/"))
        return None

    @property
    def worktree(self) -> str:
        """A linked worktree's name, which survives a move. It is empty for the main checkout."""
        return self.git_folder.name if self.git_folder.parent.name == "worktrees" else ""

    @property
    def is_busy(self) -> bool:
        return os.path.lexists(self.git_folder / "index.lock")


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip().replace("\0", "")


class Commits:
    """Which contents the files under a folder have had in the commits that lead to HEAD."""

    def __init__(self, folder: Path) -> None:
        folder = real(folder)
        self._folder = next(each for each in (folder, *folder.parents) if each.is_dir())
        path = f":(literal){folder.relative_to(self._folder).as_posix()}"
        listed = git_output(self._folder, "rev-list", "--objects", "HEAD", "--", path) or b""
        self._ages = {line.split()[0].decode(): n for n, line in enumerate(listed.splitlines())}

    def age(self, data: bytes) -> int | None:
        """Lower for a later commit. None if no commit here has *data*."""
        return next((self._ages[each] for each in _blob_ids(data) if each in self._ages), None)

    def is_elsewhere(self, data: bytes) -> bool:
        """Say whether only another branch, or a stash, has *data*."""
        asked = "\n".join(_blob_ids(data)).encode()
        return self.age(data) is None and b" blob " in (
            git_output(self._folder, "cat-file", "--batch-check", stdin=asked) or b""
        )


def _blob_ids(data: bytes) -> list[str]:
    """Return each id that git may have for *data*: with either line end, and either hash."""
    blobs = {b"blob %d\0%b" % (len(each), each) for each in (data, data.replace(b"\r\n", b"\n"))}
    return [hashlib.new(name, blob).hexdigest() for blob in blobs for name in ("sha1", "sha256")]
