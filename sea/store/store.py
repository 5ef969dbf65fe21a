"""skill-memory/: an entity for each skill. No other package knows that they are folders."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from sea.config import Home
from sea.documents.files import file_stamp, locked, read_if_present, write_atomically
from sea.documents.skill_folder import is_single_file
from sea.errors import StorageError
from sea.store.advice import Reading
from sea.store.copies import Copies
from sea.store.entity import Entity
from sea.store.folders import Shelves, all_folders, owner_of
from sea.store.format import FORMAT, check_format, migrate
from sea.store.guidance import NO_GUIDANCE, Guidance
from sea.store.message_key import hash_message, known_hashes
from sea.store.original import NOTICE_FILE, OriginalHome
from sea.store.profile import WrittenProfile
from sea.store.receipts import Receipts
from sea.store.recordable import Recordable
from sea.store.recording import Change, list_files, record_removal, record_skill
from sea.store.removals import Whereabouts
from sea.store.stored import format_object, hash_text, parse_object, warn_once

__all__ = ["Change", "Store"]

log = logging.getLogger(__name__)

_LIBRARIES_REMEMBERED = 32
_FOLDERS_A_SWEEP = 500  # a watcher lists a larger library's folders in turns


class Store:
    """Safe to share between threads and libraries. Opening it refuses a home of a newer format."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._original = None if check_format(home) else OriginalHome.read(home)
        self._readings: dict[str, Reading] = {}
        self._guidance: dict[tuple[str, ...], dict[str, Guidance]] = {}
        self._copies = Copies(home)
        self._recording = threading.Lock()
        self._recorded: dict[Path, Reading] = {}  # by SKILL.md, as it was when last recorded
        self._by_folder: dict[str, Reading] = {}  # the same readings
        self._files: dict[Path, tuple[int, str]] = {}  # by SKILL.md: the last turn, and a stamp
        self._subfolders: dict[Path, list[str]] = {}
        self._turns = count()
        self._settling: dict[Path, str] = {}
        self._unrecorded: set[tuple[Path, str]] = set()  # texts that routers were told of
        self._whereabouts: Whereabouts | None = None

    def of(self, skill: Recordable) -> Entity:
        return self._reading(skill, Shelves(self.home.memory)).entity

    def of_each(self, skills: Sequence[Recordable]) -> list[Entity]:
        shelves = Shelves(self.home.memory)
        return [self._reading(skill, shelves).entity for skill in skills]

    def all(self, *, besides: Sequence[Recordable] = ()) -> list[Entity]:
        """Every entity of the home: of any project, and also those whose skill is gone."""
        passed_over = {entity.folder for entity in self.of_each(besides)}
        entities = []
        for folder in sorted(set(all_folders(self.home.memory)) - passed_over):
            if owner := owner_of(folder):
                entities.append(Entity(self.home, folder, owner.id, owner.origin))
            else:
                origin = "" if folder.parent == self.home.memory else folder.parent.name[1:]
                entities.append(Entity(self.home, folder, folder.name, origin))
        return entities

    def hash_message(self, message: str) -> str:
        """Return what stands for *message* in anything that is stored."""
        return hash_message(self.home, message)

    def known_hashes(self, message: str) -> tuple[str, ...]:
        """Return the hashes to look *message* up by, the plain one first. It writes nothing."""
        return known_hashes(self.home, message)

    def guidance(self, skills: Sequence[Recordable]) -> Mapping[str, Guidance]:
        """Return what each skill's folder says, by key: the same object while nothing changes."""
        shelves = Shelves(self.home.memory)
        readings = [self._reading(skill, shelves) for skill in skills]
        inherited = self._copies.inherited_mutes([(each.entity, each.sha256) for each in readings])
        fresh = {
            skill.key: replace(own, mutes=(*own.mutes, *mutes)) if mutes else own
            for skill, reading, mutes in zip(skills, readings, inherited, strict=True)
            for own in [reading.guidance]
        }
        if len(fresh) == 1 and len(self._guidance) >= _LIBRARIES_REMEMBERED // 2:
            return fresh  # questions about single skills must not crowd out the libraries
        keys = tuple(fresh)
        if (last := self._guidance.get(keys)) == fresh:
            return last
        if len(self._guidance) >= _LIBRARIES_REMEMBERED:
            self._guidance.clear()
        self._guidance[keys] = fresh
        return fresh

    def record(
        self,
        skills: Sequence[Recordable],
        *,
        is_gone: Callable[[Path], bool] | None = None,
        patient: bool = False,
    ) -> list[Change]:
        """Bring the entities up to date, and return what routers have not been told of yet.

        *is_gone* says whether a SKILL.md is proved deleted. A watcher is *patient*: it leaves a
        text that looks half written for a later call, while `is_settling` is true.
        """
        with self._recording:
            self._migrate()
            shelves = Shelves(self.home.memory)
            edited = self._with_edited_files(skills, _FOLDERS_A_SWEEP if patient else len(skills))
            stale = [s for s in skills if s.path in edited or not self._is_recorded(s)]
            changes = self._record_each(stale, shelves, patient) if stale else []
            changes += self._guidance_changes(stale, {change.key for change in changes})
            if is_gone:
                changes += self._removals(skills, is_gone)
        return changes

    @property
    def is_settling(self) -> bool:
        return bool(self._settling)

    def folders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        """Where a person's edit can change the guidance of these skills, once they are recorded."""
        readings = (self._recorded.get(skill.path) for skill in skills)
        return tuple(reading.paths[0] for reading in readings if reading)

    def subfolders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        """Where else an edit makes a version of these skills, once they are recorded."""
        return tuple(each for skill in skills for each in self._subfolders.get(skill.path, ()))

    def has_news(self, folder: str) -> bool:
        """Say whether one of `folders_of` now holds other guidance than was last recorded."""
        last = self._by_folder.get(folder)
        if last is None or last.is_current():
            return False
        return Reading.of(last.entity, last.sha256).guidance != last.guidance

    def _reading(self, skill: Recordable, shelves: Shelves) -> Reading:
        last = self._readings.get(skill.key)
        if last and last.sha256 == skill.sha256 and last.is_current():
            return last
        reading = self._readings[skill.key] = self._read(skill, self._locate(skill, shelves))
        return reading

    def _locate(self, skill: Recordable, shelves: Shelves) -> Entity:
        # Another skill may have the name of a command's folder, or of the one in PACKAGE:NAME.
        name = skill.path.parent.name
        is_shared = is_single_file(skill.path) or (
            skill.origin.key and skill.id.endswith(f":{name}")
        )
        folder = shelves[skill.origin.key].find(skill.id, "" if is_shared else name)
        return Entity(self.home, folder, skill.id, skill.origin.key)

    def _read(self, skill: Recordable, entity: Entity) -> Reading:
        return Reading.of(entity, skill.sha256, self._unimported_profile(skill))

    def _unimported_profile(self, skill: Recordable) -> WrittenProfile | None:
        """So that a command that only looks routes an original home as it will be routed later."""
        if self._original and check_format(self.home):
            self._original = None
        profiles = self._original.profiles if self._original and not skill.origin.key else {}
        return profiles.get(skill.id) or profiles.get(skill.path.parent.name)

    def _migrate(self) -> None:
        if check_format(self.home) == FORMAT:
            return
        self.home.ensure()
        with locked(self.home.run / "format.lock"):
            found = check_format(self.home)
            if not found and (original := self._original):
                original.import_profiles()
                kept = self.home.root / NOTICE_FILE
                write_atomically(kept, f"{original.notice()}\n".encode(errors="replace"))
                log.warning("%s\n\nThis is said once, and kept in %s.", original.notice(), kept)
            if found != FORMAT:
                migrate(self.home)

    def _with_edited_files(self, skills: Sequence[Recordable], most: int) -> set[Path]:
        """List the folders that were looked at longest ago, and those that are settling."""
        known = [skill.path for skill in skills if skill.path in self._files]
        edited = self._settling.keys() & known
        for path in sorted(known, key=self._files.__getitem__)[:most]:
            stamp = self._files[path][1]
            self._files[path] = next(self._turns), stamp
            if self._files_stamp(self._recorded[path].entity, path) != stamp:
                edited.add(path)
        return edited

    def _files_stamp(self, entity: Entity, path: Path) -> str:
        listing = list_files(entity, path)
        self._subfolders[path] = listing.subfolders if listing else []
        return listing.stamp if listing else ""

    def _is_recorded(self, skill: Recordable) -> bool:
        last = self._recorded.get(skill.path)
        if last is None or last.sha256 != skill.sha256 or last.entity.key != skill.key:
            return False
        return last.is_current()

    def _record_each(
        self, skills: list[Recordable], shelves: Shelves, patient: bool
    ) -> list[Change]:
        """One folder that cannot be written does not hold up the rest."""
        changes, errors, receipts = [], [], Receipts(self.home)
        # A folder goes to the skill that it is named for, before any other could adopt it.
        for skill in sorted(skills, key=lambda each: each.id not in shelves[each.origin.key].names):
            try:
                if change := self._record_one(skill, shelves, receipts, patient):
                    changes.append(change)
            except StorageError as error:
                errors.append(error)
                changes += self._failure_of(skill)
        receipts.save()
        if errors and not self._recorded:  # the fault is the home's, and not one folder's
            raise errors[0]
        if errors:
            warn_once(f"{len(errors)} of the skills could not be recorded. {errors[0]}")
        return changes

    def _failure_of(self, skill: Recordable) -> list[Change]:
        """Routers must hear of a new text even so, but not at every sweep."""
        if (skill.path, skill.sha256) in self._unrecorded:
            return []
        self._unrecorded.add((skill.path, skill.sha256))
        return [Change("unrecorded", skill.id, skill.key)]

    def _record_one(
        self, skill: Recordable, shelves: Shelves, receipts: Receipts, patient: bool
    ) -> Change | None:
        entity = self._locate(skill, shelves)
        announced = self._settling.pop(skill.path, None)
        # Later in a process, a few skills come at a time, and are not worth the receipts' file.
        is_first = skill.path not in self._recorded
        stamp = self._files_stamp(entity, skill.path)  # first, so that no later edit is missed
        done = is_first and receipts.has(entity, skill, stamp)
        change = None if done else record_skill(entity, skill, patient=patient)
        shelves[skill.origin.key].take(entity.folder)
        if change and change.kind == "settling":
            self._settling[skill.path] = skill.sha256
            return None if announced == skill.sha256 else change
        if is_first and not done:
            receipts.add(entity, skill, stamp)
        reading = self._reading(skill, shelves) if done else self._read(skill, entity)
        self._recorded[skill.path] = self._readings[skill.key] = reading
        self._files[skill.path] = next(self._turns), stamp
        self._by_folder[str(entity.folder)] = reading
        return change

    def _guidance_changes(self, skills: list[Recordable], told: set[str]) -> list[Change]:
        """Compare with what any process last recorded, since a hand edit raises no signal."""
        readings = [self._recorded[s.path] for s in skills if s.path in self._recorded]
        if not readings:
            return []
        path = self.home.cache / "guidance.json"
        with locked(self.home.run / "guidance.lock"):
            digests: dict[str, object] = {}
            with suppress(ValueError):
                digests = parse_object(read_if_present(path) or b"{}")
            changed = [r for r in readings if digests.get(r.entity.key, "") != _digest(r.guidance)]
            if changed:
                digests |= {each.entity.key: _digest(each.guidance) for each in changed}
                write_atomically(path, format_object(digests), durable=False)
        return [Change.of("guidance", r.entity) for r in changed if r.entity.key not in told]

    def _removals(
        self, skills: Sequence[Recordable], is_gone: Callable[[Path], bool]
    ) -> Iterator[Change]:
        if self._whereabouts is None:
            known = {reading.entity.folder for reading in self._recorded.values()}
            self._whereabouts = Whereabouts(self.home, known)
        live = {s.path: last.entity for s in skills if (last := self._recorded.get(s.path))}
        for entity, path in self._whereabouts.left(live, is_gone):
            if path not in live:
                self._recorded.pop(path, None)
                self._files.pop(path, None)
                self._subfolders.pop(path, None)
            if change := record_removal(entity, path):
                yield change
        self._settling = {path: each for path, each in self._settling.items() if file_stamp(path)}


def _digest(guidance: Guidance) -> str:
    return "" if guidance == NO_GUIDANCE else hash_text(repr(guidance))[:16]
