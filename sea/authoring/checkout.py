"""A folder as it was at a git ref, without touching the repository or its working tree."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sea.errors import NotFoundError, SeaError
from sea.manage.git import export
from sea.manage.sources import Source
from sea.skills.project import real


@contextmanager
def checked_out(folder: Path, ref: str) -> Iterator[Path]:
    """Yield a copy of *folder* at *ref*. It does not exist if the folder did not."""
    top = _rev_parse(folder, "--show-toplevel")
    if top is None:
        raise NotFoundError(
            f"{folder} is in no git repository that git trusts, so it has no {ref}."
        )
    commit = _rev_parse(folder, "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if commit is None:
        raise NotFoundError(
            f'"{ref}" is no commit of {top}. Check the name; in CI, fetch that branch first.'
        )
    root = real(Path(top))
    with tempfile.TemporaryDirectory(prefix="sea-", ignore_cleanup_errors=True) as name:
        # The whole tree, since skills link to each other; and under its own name, since a skill
        # with no `name` is called by its folder.
        copy = Path(name, "tree", root.name)
        export(Source(str(root), is_git=True, ref=commit), Path(name, "git"), copy)
        yield copy / real(folder).relative_to(root)


def _rev_parse(folder: Path, *arguments: str) -> str | None:
    # Inside a git hook these are set, and would make *folder* pass for the top of the tree.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), "rev-parse", *arguments],
            capture_output=True,
            env=environment,
            check=False,
        )
    except FileNotFoundError:
        raise SeaError("git is not installed. Install it, or leave out --against.") from None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\r\n")
