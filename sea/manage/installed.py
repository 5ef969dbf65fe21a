"""<home>/skills, the one root that `sea add` and `sea remove` change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sea.errors import SeaError
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.text.files import storage_errors

if TYPE_CHECKING:
    from sea.engine import Engine


@contextmanager
def changing_installed(workspace: Engine) -> Iterator[Engine]:
    """Yield the library of <home>/skills alone, with any edit recorded, and keep others out."""
    home = workspace.home
    home.ensure()
    with storage_errors(home.skills, "create"):
        home.skills.mkdir(exist_ok=True)
    own = workspace.within(replace(workspace.scope, host=None, roots=(home.skills,)))
    with home.lock("install"):
        own.record()
        try:
            yield own
        finally:
            own.record()


def all_skills(library: Library) -> list[Skill]:
    """Those that a setting excludes are installed too."""
    excluded = (each.skill for each in library.left_out if each.cause != "shadowed")
    return [*library.skills, *filter(None, excluded)]


def place_of(skill_file: Path, root: Path, library: Library) -> Path:
    """Return what to move to take this skill, and no other, out of *root*.

    That is its folder; but where a link leads to it, the link, since what is behind is not SEA's.
    """
    folders = [each for each in reversed(skill_file.parents) if root in each.parents]
    link = next((each for each in folders if _is_link(each)), None)
    place = link or (folders[-1] if folders else skill_file)
    if place != skill_file.parent:
        paths = (each.path for each in all_skills(library))
        if others := [path for path in paths if path != skill_file and place in path.parents]:
            raise SeaError(
                f"{skill_file.parent} lies behind the link {place}, as does {others[0].parent}. "
                "SEA changes nothing behind a link. Mute the skill, or delete the link yourself."
            )
    return place


def _is_link(path: Path) -> bool:
    return path.resolve() != path.parent.resolve() / path.name  # a Windows junction is one too
