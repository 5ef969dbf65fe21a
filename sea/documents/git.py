"""Asking git about the checkout that a folder lies in."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

_TIMEOUT_S = 30
# Set inside a git hook, these would point git at another repository.
_REDIRECTING = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|.*OBJECT_DIR.*)")


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _REDIRECTING.fullmatch(name)}
    return kept | {"GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}


def git_output(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return None if git fails or is not installed."""
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=", "-C", str(folder), *arguments],
            input=stdin,
            capture_output=True,
            env=git_environment(),
            timeout=_TIMEOUT_S,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
