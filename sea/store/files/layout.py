"""Where the file store keeps each thing, and the version of its formats."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from sea.errors import ConfigError
from sea.store.files.log import LOG_FILE
from sea.store.home import LOCAL_HISTORY, PROJECT_TEXT, Home
from sea.store.stored import format_object, parse_object
from sea.store.versions import VERSIONS_FILE
from sea.text.files import read_if_present, set_aside, write_atomically
from sea.text.git import git_output

log = logging.getLogger(__name__)

FORMAT = 2
_LOCAL_PATTERNS = (
    *(f":(glob){each}**" for each in PROJECT_TEXT),
    *(f":(glob)**/{each}" for each in LOCAL_HISTORY),
)


class Layout(Home, frozen=True):
    """The whole home. Lint keeps this class inside `sea.store`."""

    @classmethod
    def of(cls, home: Home) -> Layout:
        return cls(home._root)

    @property
    def root(self) -> Path:
        return self._root

    @property
    def memory(self) -> Path:
        return self.root / "skill-memory"

    @property
    def notes(self) -> Path:
        return self.root / "notes"

    @property
    def trash(self) -> Path:
        return self.root / "trash"

    @property
    def keys(self) -> Path:
        return self.root / "keys"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def matrix_file(self) -> Path:
        return self.memory / "embedding-cache.npz"

    @property
    def format_file(self) -> Path:
        return self.memory / "format.json"


def check_format(home: Layout) -> int:
    """Refuse a newer format. Return the home's own; an original or new home's is 0."""
    path = home.format_file
    data = read_if_present(path)
    if data is None:
        return 0
    try:
        written = parse_object(data).get("format")
    except ValueError:
        written = None
    if not isinstance(written, int):
        raise ConfigError(
            f'{path} should read like {{"format": {FORMAT}}}, so SEA cannot tell whether it may '
            "write here. Correct the file, or delete it if no newer SEA has used this home."
        )
    if written > FORMAT:
        raise ConfigError(
            f"{home.root} is in format {written}, and this SEA knows only format {FORMAT}. "
            "Nothing was changed. Upgrade SEA, or choose another home with --home."
        )
    return written


def migrate(home: Layout) -> None:
    """No stored file is rewritten, and format.json comes last, so a killed run is just repeated."""
    _untrack_local_files(home)
    written = parse_object(read_if_present(home.format_file) or b"{}")
    write_atomically(home.format_file, format_object(written | {"format": FORMAT}))


def _untrack_local_files(home: Layout) -> None:
    """A .gitignore has no effect on the files that git already tracks."""
    if not git_output(home.memory, "ls-files", "--", *_LOCAL_PATTERNS):
        return
    untrack = "rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", "--"
    if git_output(home.memory, *untrack, *_LOCAL_PATTERNS) is None:
        log.warning(
            "Git tracks local history in %s, and would not let go of it. Run this there: git %s",
            home.memory,
            " ".join([*untrack, *(f"'{each}'" for each in _LOCAL_PATTERNS)]),
        )
    else:
        log.warning(
            "Git tracked counters, versions or projects' text in %s. They are now ignored and out "
            "of the index, and the files are untouched. Earlier commits still hold them. "
            "Commit the change, with the new files.",
            home.memory,
        )


def recover_untracked_files(home: Layout) -> None:
    """Put back what git deleted here on pulling another machine's upgrade of the home.

    A folder with no log was never used on this machine, and so has lost nothing.
    """
    if check_format(home) != FORMAT:
        return
    deletions = "log", "-1", "--diff-filter=D", "--no-renames", "--format=%H"
    commit = git_output(home.memory, *deletions, "--", f":(glob)**/{VERSIONS_FILE}")
    if not commit:
        return
    after = commit.decode().strip()
    deleted = "diff", "--name-only", "-z", "--relative", "--diff-filter=D", "--no-renames"
    names = git_output(home.memory, *deleted, f"{after}^", after, "--", *_LOCAL_PATTERNS) or b""
    lost = []
    for name in filter(None, names.split(b"\0")):
        path = home.memory / os.fsdecode(name)
        folder = path.parents[path.parent.name in ("snapshots", "files")]
        if (folder / LOG_FILE).exists() and not os.path.lexists(path):
            lost.append(name)
    restore = "restore", f"--source={after}^", "--pathspec-from-file=-", "--pathspec-file-nul"
    if lost:
        git_output(home.memory, "--literal-pathspecs", *restore, stdin=b"\0".join(lost))


def set_damaged_aside(path: Path, cause: str, remedy: str) -> None:
    kept = set_aside(path, "damaged")
    log.warning(
        "%s does not parse (%s). It was kept as %s, and %s.", path, cause, kept.name, remedy
    )
