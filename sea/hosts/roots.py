"""A folder in which a host looks for skills, and the rules that it applies there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

OriginKind = Literal["home", "user", "plugin", "project", "root"]


@dataclass(frozen=True, slots=True)
class Root:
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


@dataclass(frozen=True, slots=True)
class FoundSkill:
    """As much of a skill as a host needs to say whether it would offer it."""

    host_name: str
    path: Path
    fields: Mapping[str, Any]
    root: Root
    real: str  # the path, with links resolved


@dataclass(frozen=True, slots=True)
class SkillSearch:
    """A host's roots, the winning one first, under its settings as they are now."""

    roots: tuple[Root, ...]
    refusal: Callable[[FoundSkill], str | None]  # why the host would not offer this skill
