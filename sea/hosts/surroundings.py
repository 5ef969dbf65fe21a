"""The environment that a request comes from, and the roots in which a host finds skills there."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from sea.hook import VARIABLES
from sea.text.files import real
from sea.text.records import Record

# A shell sets these as it goes, so they would tell apart requests that see the same skills.
_INCIDENTAL = frozenset({"_", "OLDPWD", "PWD", "SHLVL"})

OriginKind = Literal["home", "user", "plugin", "project", "root"]


class Surroundings(Record, frozen=True):
    """The part of the caller's environment that decides which skills it sees. Has no secrets."""

    cwd: Path
    user_home: Path
    variables: tuple[tuple[str, str], ...] = ()
    defined: frozenset[str] = frozenset()  # names alone, for skills that require a variable
    main_checkout: Path | None = None  # if `cwd` is in a git worktree
    packages: tuple[str, ...] = ()  # below `cwd`: folders with skills, where the agent has worked

    @classmethod
    def of(cls, cwd: Path, environment: Mapping[str, str]) -> Surroundings:
        present = {name: value for name, value in environment.items() if value}
        user_home = present.get("USERPROFILE" if os.name == "nt" else "HOME")
        return cls(
            cwd,
            Path(user_home) if user_home else Path.home(),
            tuple(sorted(item for item in present.items() if item[0] in VARIABLES)),
            frozenset(present.keys() - _INCIDENTAL),
        )

    @classmethod
    def here(cls) -> Surroundings:
        try:
            cwd = Path.cwd()
        except OSError:  # the folder was deleted under the shell
            cwd = Path.home()
        return cls.of(cwd, os.environ)

    def variable(self, name: str) -> str | None:
        return next((value for key, value in self.variables if key == name), None)

    def expand(self, written: str, base: Path | None = None) -> Path:
        """Read a path as a host would from its settings, where `~` is this user's home."""
        if written == "~" or written.startswith(("~/", "~\\")):
            return self.user_home / written[2:]
        return (base or self.cwd) / written

    def folder(self, variable: str, default: Path) -> Path:
        """Return the path that *variable* names, or *default* if it is not set."""
        written = self.variable(variable)
        return self.expand(written) if written else default

    def program(self, name: str) -> Path | None:
        """Return the real file of the program that *name* would start."""
        found = shutil.which(name, path=self.variable("PATH") or os.defpath)
        return real(found) if found else None

    def folders_up_to(self, project_root: Path | None) -> list[Path]:
        """Return the working folder and each one above it in the project, nearest first."""
        if project_root is None:
            return []
        here = real(self.cwd)
        if not here.is_relative_to(project_root):
            return [project_root]
        return [here, *here.parents[: len(here.parts) - len(project_root.parts)]]


class Root(Record, frozen=True):
    path: Path
    kind: OriginKind
    name: str = ""  # a plugin's name, or what tells one user folder from another ("claude")
    prefix: str = ""  # what the host puts before each id here, such as "plugin:"
    depth: int | None = None  # how many folders down the host looks; None for no limit of its own
    names_by_folder: bool = False  # the host calls a skill by its folder, not its `name`
    # Each Markdown file below it is a skill, named by its path. It may also be one such file,
    # which `prefix` then names.
    commands: bool = False
    package: str = ""  # the folder of a monorepo that it is for; the host may not list it yet


class FoundSkill(Struct, frozen=True):
    """The fields that a host needs to decide whether it offers a skill."""

    host_name: str
    path: Path
    fields: Mapping[str, Any]
    root: Root
    real: str  # the path, with links resolved


class SkillSearch(Struct, frozen=True):
    """A host's roots, the winning one first, under its settings as they are now."""

    roots: tuple[Root, ...]
    refusal: Callable[[FoundSkill], str | None]  # why the host would not offer this skill
