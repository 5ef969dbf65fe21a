"""What SEA needs to know about an agent host."""

from __future__ import annotations

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from sea.hosts.events import HookEvent
from sea.hosts.roots import SkillSearch
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import Message, Rows
from sea.text.encoding import size


class Host(ABC):
    name: str  # as typed in commands
    title: str  # as written in prose
    cap: int = 100_000  # the most context that reaches the model uncut, as `length` counts it
    # Its Skill tool acts on `allowed-tools`, `$ARGUMENTS` and the like, which pasting bypasses.
    acts_on_features: bool = False
    how_to_read = "in full"
    # A mention loads nothing when two of its skills have that name.
    needs_unique_names: bool = False

    def length(self, text: str) -> int:
        return size(text)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Say whether the agent can open *path* without asking the user. In doubt, it cannot."""
        return False

    def session_folder(self, surroundings: Surroundings) -> Path:
        """Return the folder whose skills and settings the session has, wherever its agent is."""
        return surroundings.cwd

    def packages_entered(
        self, event: HookEvent, surroundings: Surroundings, known: Collection[str], since: int
    ) -> list[str]:
        """Return the folders, beyond the *known*, whose own skills the session gains by *event*.

        They are relative to `surroundings.cwd`. The transcript has been read up to *since*.
        """
        return []

    def messages_backwards(self, rows: Rows) -> Iterable[Message]:
        """Pick the prompts and replies from the rows of an event's transcript, newest first."""
        return ()

    def transcript_base(self, path: Path) -> tuple[str, int] | None:
        """Return the id of the transcript that this one continues, and the bytes that it keeps."""
        return None

    def most_stacked(self, surroundings: Surroundings) -> int | None:
        """Say how many names it loads from a message's start. None if it loads them anywhere."""
        return None

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        """Return the names on whose mention it loads a skill. *declared* is the skill's `name`."""
        return {host_name}

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        """Say whether the user has told it not to trust this project, or the working folder."""
        return False

    @abstractmethod
    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        """Say where this host looks now. Settings that cannot be read count as empty."""

    @abstractmethod
    def parse(self, payload: bytes) -> HookEvent:
        """Read what the hook got on stdin. Raises `UsageError` if it is not a JSON object."""

    @abstractmethod
    def render(
        self, event: HookEvent, context: str = "", notice: str = "", activated: Sequence[str] = ()
    ) -> bytes:
        """Return the hook's stdout: *context* for the model, and *notice* for the user."""


def is_inside(path: Path, folder: Path) -> bool:
    """Hosts refuse both a path outside their workspace and a link that leads out of it."""
    real = Path(os.path.realpath(folder))
    as_written = path.is_relative_to(folder) or path.is_relative_to(real)
    return as_written and Path(os.path.realpath(path)).is_relative_to(real)


def is_git_ignored(path: Path, folder: Path) -> bool:
    """Ask the repository around *folder*, if there is one. Without git, assume that it is."""
    command = ["git", "-C", str(folder), "check-ignore", "-q", "--no-index", str(path)]
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return True
