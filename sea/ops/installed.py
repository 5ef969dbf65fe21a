"""The skills in <home>/skills: locking the folder, and removing or restoring one of them."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sea.errors import ConflictError, NotFoundError, SeaError, StorageError
from sea.memory.references import required_by
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.contents import restore_files
from sea.store.metadata import change_provenance, read_provenance
from sea.store.recording import WorkingCopy
from sea.store.store import TrashItem
from sea.text.files import storage_errors, write_atomically

if TYPE_CHECKING:
    from sea.engine import Engine

log = logging.getLogger(__name__)


def installed_only(engine: Engine) -> Engine:
    return engine.within(engine.scope.but(host=None, roots=(engine.home.skills,), local=True))


@contextmanager
def changing_installed(engine: Engine) -> Iterator[Engine]:
    """Yield the library of <home>/skills alone, with any edit recorded, under the install lock."""
    home = engine.home
    home.ensure()
    with storage_errors(home.skills, "create"):
        home.skills.mkdir(exist_ok=True)
    own = installed_only(engine)
    with home.lock("install"):
        own.record()
        try:
            yield own
        finally:
            own.record()


def take_copy(engine: Engine, skill: Skill) -> None:
    """Put a database's current version into <home>/skills, over a copy that is behind it."""
    with changing_installed(engine) as own:
        entity = own.store.of(skill)
        behind = next((each for each in all_skills(own.library) if each.key == skill.key), None)
        path = behind.path if behind else own.home.skills / skill.folder.name / skill.path.name
        place = place_of(path, own.home.skills, own.library)
        if _is_link(place) or (not behind and os.path.lexists(place)):
            raise ConflictError(f"{place} is a link or another skill. Move it, then try again.")
        if version := entity.history().current:
            present, versions = WorkingCopy.read(entity, path).files, entity.versions
            files = versions.files(version)  # unknown for a version of format 1
            write_atomically(path, versions.snapshot(version))
            if files is not None:
                restore_files(path.parent, present, files, versions.content)


def all_skills(library: Library) -> list[Skill]:
    """Return the installed skills, with those that a setting excludes."""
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


@dataclass(frozen=True, slots=True)
class Restored:
    skill: str
    path: Path
    trashed: TrashItem | None  # the version that it took the place of


class Removed(NamedTuple):
    trashed: list[TrashItem]
    withdrawn: list[str]  # ids, with a shared store


@dataclass(frozen=True, slots=True)
class _Removal:
    id: str
    file: Path
    skill: Skill | None  # None if it does not load


def remove(engine: Engine, patterns: Sequence[str]) -> Removed:
    """Move skills to the trash, and withdraw them from a shared store. It is all or none."""
    seen, trash = engine.scan(), engine.store.trash
    with changing_installed(engine) as own:
        removals = [each for pattern in patterns for each in _named(pattern, own.library, seen)]
        places = {place_of(each.file, own.home.skills, own.library): each for each in removals}
        _warn_of_loss(seen, places)
        items = []
        for place, each in sorted(places.items()):
            if os.path.lexists(place):  # or it went with the folder around it
                entity = own.store.of(each.skill) if each.skill else None
                provenance = read_provenance(entity) if entity else None
                items.append(trash.put(place, each.id, "removed", provenance))
                if entity:  # a skill written later under this name did not come from there
                    change_provenance(entity, None)
    withdrawn = {each.id for each in removals} | {s.id for s in _published(seen, patterns)}
    if shared := engine.store.shared:
        for skill in filter(lambda each: each.id in withdrawn, seen):
            if skill.fetch or not skill.origin.key:
                shared.withdraw(skill.key)
    engine.store.announce(withdrawn)
    return Removed(items, sorted(withdrawn) if shared else [])


def _published(seen: Library, patterns: Sequence[str]) -> list[Skill]:
    """Return the matching skills that this machine has only from a shared store."""
    found = []
    for pattern in patterns:
        with suppress(NotFoundError):
            found += [each for each in seen.select([pattern]) if each.fetch]
    return found


def restore(engine: Engine, name: str) -> Restored:
    """Put a folder back where it lay. A later version of the skill goes to the trash in turn."""
    trash, trashed = engine.store.trash, None
    with changing_installed(engine) as own:
        item, root = trash.find(name), own.home.skills
        label, place = item.label, former_place(item, root)
        present = next((each for each in all_skills(own.library) if each.id == label.skill), None)
        taken = place_of(present.path, root, own.library) if present else None
        if os.path.lexists(place) and place != taken:
            raise ConflictError(f"Something else is at {place} now. Move it, then try again.")
        if present and taken:
            trashed = trash.put(
                taken, present.id, "replaced", read_provenance(own.store.of(present))
            )
        put_back(own, item, place)
    engine.store.announce([label.skill])
    return Restored(label.skill, place, trashed)


def put_back(own: Engine, item: TrashItem, place: Path) -> None:
    for entity in own.store.all():  # first, since the label goes with the item
        if entity.key == item.label.skill:
            change_provenance(entity, item.label.provenance)
    own.store.trash.take_out(item, place)


def former_place(item: TrashItem, root: Path) -> Path:
    place = Path(os.path.normpath(root / item.label.place))
    if Path(os.path.normpath(root)) not in place.parents:
        raise StorageError(
            f"The label of {item.where} names a place outside {root}. Move it back by hand."
        )
    return root / item.label.place


def _named(pattern: str, own: Library, seen: Library) -> list[_Removal]:
    try:
        return [_Removal(skill.id, skill.path, skill) for skill in own.select([pattern])]
    except NotFoundError:
        if absent := own.why_left_out(pattern):
            return [_Removal(absent.id, absent.path, absent.skill)]
        other = next((each for each in seen.select([pattern]) if not each.fetch), None)
    if other is None:
        return []
    place = other.path if other.is_single_file else other.folder
    raise SeaError(
        f"{other.id} is at {place}, and SEA removes only what lies in {own.roots[0].path}. "
        f"Delete it there, or keep it from firing with: sea mute {other.id}"
    )


def _warn_of_loss(library: Library, places: dict[Path, _Removal]) -> None:
    files = {each.file for each in places.values()}
    for skill in library.skills:
        if skill.path in files:
            continue
        if any(folder in places for folder in skill.path.parents):
            log.warning("%s lies inside a folder that is removed, and goes with it.", skill.id)
        for needed in required_by(skill, library):
            if needed.path in files:
                log.warning("%s requires %s, and will be without it.", skill.id, needed.id)
