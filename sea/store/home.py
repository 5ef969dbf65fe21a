"""The parts of the SEA home that belong to one machine, whichever store is in use."""

from __future__ import annotations

import os
import re
import stat
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from msgspec import Struct

from sea import hook
from sea.errors import ConfigError, StorageError
from sea.text.files import locked, read_if_present, storage_errors, write_atomically
from sea.text.records import Record

# The folders under skill-memory/ that quote skills which are not the user's own.
PROJECT_TEXT = ("@project*/", "@root*/", "@plugin*/*/snapshots/")
# The files in a skill's folder that use changes, and that two clones could not merge.
LOCAL_HISTORY = (
    "state.json",
    "shared-state.seen",
    "versions.json",
    "impact.json",
    "snapshots/v*.md",
    "files/v*.json",
    "activation-log*",
    "learned*.*",
    "local-pins.jsonl",
)
_GITIGNORE = """\
# SEA's caches and private history. The rest of this folder is worth keeping in git.
/cache/
/logs/
/run/
/trash/
/backups/
/keys/
/tenants/
/imported.txt
/skill-memory/embedding-cache.npz*
/skill-memory/reload-signal.json
/skill-memory/**/*.damaged-*
/skill-memory/**/*.reset-*
/skill-memory/**/*.lock
/skill-memory/.contents/
.*.tmp
"""
_GITIGNORE += "".join(f"/skill-memory/**/{each}\n" for each in LOCAL_HISTORY)
_GITIGNORE += "".join(f"/skill-memory/{each}\n" for each in PROJECT_TEXT)
_GITATTRIBUTES = """\
# When two clones add lines to one of these, a merge keeps both.
/skill-memory/**/*.jsonl merge=union
/notes/index.md merge=union
"""
_GIT_FILES = {".gitignore": _GITIGNORE, ".gitattributes": _GITATTRIBUTES}
_OURS = frozenset(
    {"config.toml", "skills", "skill-memory", "notes", "cache", "logs", ".git", *_GIT_FILES}
)


class Failure(Record, frozen=True):
    time: datetime
    cause: str


class Home(Struct, frozen=True):
    """Hands out local files and folders. All other data is read and written through a `Store`.

    `str(home)` is where it is, for messages and for `--home`. Nothing is made before `ensure`.
    """

    _root: Path

    def __str__(self) -> str:
        return str(self._root)

    @classmethod
    def locate(cls, given: str | os.PathLike[str] | None = None) -> Self:
        if chosen := given or os.environ.get("SEA_HOME"):
            try:
                return cls(Path(chosen).expanduser().absolute())
            except RuntimeError as error:
                raise ConfigError(
                    f"The home {chosen} begins with a user who is not known. Give its full path."
                ) from error
        usual, original = Path.home() / ".sea", Path.home() / ".clawdbot"
        only_original = not usual.exists() and (original / "skill-memory").is_dir()
        return cls(original if only_original else usual)

    def ensure(self) -> None:
        """Make the home, private to its owner. A folder that serves others too keeps its mode."""
        with storage_errors(self._root, "set up"):
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.run.exists() and self._holds_only_ours():  # made by hand, or cloned
                with suppress(PermissionError):
                    self._root.chmod(self._root.stat().st_mode & 0o700)
            for private in ("skill-memory", "cache", "run", "logs"):
                (self._root / private).mkdir(mode=0o700, exist_ok=True)
            for name, rules in _GIT_FILES.items():
                if not (self._root / name).exists():
                    write_atomically(self._root / name, rules.encode(), durable=False)
        with (
            suppress(StorageError),
            storage_errors(self._root),
        ):  # a full disk must not stop routing
            for name, rules in _GIT_FILES.items():
                self._complete_rules(name, rules)

    @property
    def config(self) -> Path:
        return self._root / "config.toml"

    @property
    def skills(self) -> Path:
        """The root that `sea add` installs into."""
        return self._root / "skills"

    @property
    def scripts(self) -> Path:
        """Where the six original scripts were kept."""
        return self._root / "scripts" / "sea"

    @property
    def cache(self) -> Path:
        """For files that can be deleted without loss."""
        return self._root / "cache"

    @property
    def run(self) -> Path:
        """The daemon's socket, token and log, and lock files."""
        return self._root / "run"

    @property
    def backups(self) -> Path:
        """What `sea connect` and `sea scripts` replaced."""
        return self._root / "backups"

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Keep out this machine's other processes. The store does its own locking."""
        return locked(self.run / f"{name}.lock")

    def find_run_folder(self) -> Path:
        """Return `run`, or the spare folder that a read-only home uses. Nothing is made."""
        if os.name != "nt" and not os.access(self.run, os.W_OK):
            with suppress(OSError):
                return Path(hook.spare_folder(str(self), make=False))
        return self.run

    def note_failure(self, host: str, cause: str) -> None:
        """Leave *cause* where the hook leaves its own, for a message that was still answered."""
        with suppress(OSError):
            path = self.find_run_folder() / f"failure-{host}"
            path.write_bytes(cause.encode(errors="replace"))

    def failures(self) -> dict[str, Failure]:
        """Return each host's last failure."""
        found = {}
        for path in self.find_run_folder().glob("failure-*"):
            with suppress(OSError):
                when = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                cause = path.read_text("utf-8", "replace")
                found[path.name.removeprefix("failure-")] = Failure(when, cause)
        return found

    def _complete_rules(self, file: str, wanted: str) -> None:
        """An older or hand-written file stays as it is. What it lacks goes one level down."""
        present = (self._root / file).read_text("utf-8", "replace").splitlines()
        lacking = [rule for rule in wanted.splitlines() if rule not in present]
        rules: dict[Path, list[bytes]] = {}
        for name, below in re.findall(r"(?m)^/([\w-]+)/(.*)$", "\n".join(lacking)):
            rules.setdefault(self._root / name, []).append(f"/{below or '*'}".encode())
        for folder, lines in rules.items():
            written = read_if_present(folder / file) or b""
            if new := [line for line in lines if line not in written.splitlines()]:
                folder.mkdir(mode=0o700, exist_ok=True)
                write_atomically(folder / file, b"\n".join([written, *new, b""]).lstrip())

    def _holds_only_ours(self) -> bool:
        shared = self._root.stat().st_mode & (stat.S_ISVTX | stat.S_ISGID)
        return not shared and _OURS.issuperset(each.name for each in self._root.iterdir())
