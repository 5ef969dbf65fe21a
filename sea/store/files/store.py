"""`FileStore`: the store of one machine."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from sea.errors import StorageError
from sea.store.cache import VectorTable
from sea.store.decisions import JudgeStats
from sea.store.entity import Recordable
from sea.store.files.changes import ChangeFiles
from sea.store.files.entity import FileEntity
from sea.store.files.folders import Origins, all_folders, owner_of
from sea.store.files.layout import FORMAT, Layout, check_format, migrate
from sea.store.files.notes import NoteFolder
from sea.store.files.original import NOTICE_FILE, OriginalHome
from sea.store.files.tenants import TenantFolder
from sea.store.files.tracking import CachedOverrides, Copies, Locations, RecordedCache
from sea.store.metadata import WrittenProfile
from sea.store.overrides import NO_OVERRIDES, Overrides
from sea.store.recording import Change, list_files, record_removal
from sea.store.store import Changes, Cursor, Store, StoreStatus
from sea.store.stored import format_object, hash_text, parse_object, warn_once
from sea.text.files import file_stamp, read_if_present, write_atomically
from sea.text.records import from_json, to_json
from sea.text.skill_folder import is_single_file

if TYPE_CHECKING:
    from sea.store.files.tables import ConversationTable, DecisionTable
    from sea.store.files.trash import TrashFolder
    from sea.store.store import Matrix

log = logging.getLogger(__name__)

_FOLDERS_A_SWEEP = 500  # a watcher lists a larger library's folders in turns


class FileStore(Store):
    home: Layout

    def __init__(self, home: Layout) -> None:
        super().__init__(home)
        self.notes = NoteFolder(home, home.notes)
        self.vectors = VectorTable(home.cache / "vectors.sqlite")
        self.tenants = TenantFolder(home)
        self.change_files = ChangeFiles(home)
        self._cached: dict[str, CachedOverrides] = {}
        self._copies = Copies(home)
        self._recording = threading.Lock()
        self._recorded: dict[Path, CachedOverrides] = {}  # by SKILL.md, as last recorded
        self._by_folder: dict[str, CachedOverrides] = {}  # the same entries
        self._files: dict[Path, tuple[int, str]] = {}  # by SKILL.md: the last turn, and a stamp
        self._subfolders: dict[Path, list[str]] = {}
        self._turns = count()
        self._settling: dict[Path, str] = {}
        self._unrecorded: set[tuple[Path, str]] = set()  # texts that routers were told of
        self._locations: Locations | None = None

    def status(self) -> StoreStatus:
        home, notice = self.home, self.home.root / NOTICE_FILE
        # An original home holds much that is not SEA's.
        folders = (home.memory, home.cache, home.logs, home.trash, home.backups)
        return StoreStatus(
            generation=self.change_files.generation(),
            disk={folder.name: _size(folder) for folder in folders},
            imported=str(notice) if file_stamp(notice) else None,
        )

    def of_each(self, skills: Sequence[Recordable]) -> list[FileEntity]:
        origins = Origins(self.home.memory)
        return [self._overrides_of(skill, origins).entity for skill in skills]

    def named(self, skill_id: str, origin: str) -> FileEntity:
        return FileEntity(self, Origins(self.home.memory)[origin].find(skill_id), skill_id, origin)

    def all(self, *, besides: Sequence[Recordable] = ()) -> list[FileEntity]:
        passed_over = {entity.folder for entity in self.of_each(besides)}
        entities = []
        for folder in sorted(set(all_folders(self.home.memory)) - passed_over):
            if owner := owner_of(folder):
                entities.append(FileEntity(self, folder, owner.id, owner.origin))
            else:
                origin = "" if folder.parent == self.home.memory else folder.parent.name[1:]
                entities.append(FileEntity(self, folder, folder.name, origin))
        return entities

    def _read_overrides(self, skills: Sequence[Recordable]) -> dict[str, Overrides]:
        origins = Origins(self.home.memory)
        entries = [self._overrides_of(skill, origins) for skill in skills]
        inherited = self._copies.inherited_mutes([(each.entity, each.sha256) for each in entries])
        return {
            skill.key: own.but(mutes=(*own.mutes, *mutes)) if mutes else own
            for skill, entry, mutes in zip(skills, entries, inherited, strict=True)
            for own in [entry.overrides]
        }

    def record(
        self,
        skills: Sequence[Recordable],
        *,
        is_gone: Callable[[Path], bool] | None = None,
        patient: bool = False,
    ) -> list[Change]:
        with self._recording:
            self._migrate()
            origins = Origins(self.home.memory)
            edited = self._with_edited_files(skills, _FOLDERS_A_SWEEP if patient else len(skills))
            stale = [s for s in skills if s.path in edited or not self._is_recorded(s)]
            changes = self._record_each(stale, origins, patient) if stale else []
            changes += self._overrides_changes(stale, {change.key for change in changes})
            if is_gone:
                changes += self._removals(skills, is_gone)
        return changes

    @property
    def is_settling(self) -> bool:
        return bool(self._settling)

    def publish_matrix(self, model: str, skills: Sequence[Recordable], matrix: Matrix) -> None:
        from sea.store.files.matrix import publish_matrix  # NumPy is slow to import

        publish_matrix(self.home, model, skills, matrix)

    def count_published(self, model: str | None, skills: Sequence[Recordable]) -> int:
        from sea.store.files.matrix import count_published

        return count_published(self.home, model, skills)

    def changes(self, cursor: Cursor | None = None) -> Changes:
        return self.change_files.after(cursor)

    def announce(
        self, skill_ids: Iterable[str], *, seen: Cursor | None = None, only_texts: bool = False
    ) -> Cursor | None:
        return self.change_files.announce_skills(skill_ids, seen, only_texts=only_texts)

    def edited_after(self, cursor: Cursor | None) -> frozenset[str] | None:
        return self.change_files.edited_after(cursor)

    @cached_property
    def trash(self) -> TrashFolder:  # type: ignore[override]
        from sea.store.files.trash import TrashFolder

        return TrashFolder(self.home)

    @cached_property
    def decisions(self) -> DecisionTable:  # type: ignore[override]
        from sea.store.files.tables import DecisionTable

        return DecisionTable(self.home.logs / "journal.sqlite")

    @cached_property
    def conversations(self) -> ConversationTable:  # type: ignore[override]
        from sea.store.files.tables import ConversationTable

        return ConversationTable(self.home.cache / "conversations.sqlite")

    def judge_stats(self) -> JudgeStats:
        with suppress(OSError, ValueError):
            return from_json((self.home.logs / "judge.json").read_bytes(), JudgeStats)
        return JudgeStats()

    def save_judge_stats(self, stats: JudgeStats) -> None:
        data = to_json(stats).encode()
        write_atomically(self.home.logs / "judge.json", data, durable=False)

    def close(self) -> None:
        for name in "vectors", "decisions", "conversations":
            if table := vars(self).get(name):
                table.close()

    def watched_folders(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        entries = (self._recorded.get(skill.path) for skill in skills)
        return tuple(entry.paths[0] for entry in entries if entry)

    def subfolders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        return tuple(each for skill in skills for each in self._subfolders.get(skill.path, ()))

    def was_edited_in(self, folder: str) -> bool:
        last = self._by_folder.get(folder)
        if last is None or last.is_current():
            return False
        return CachedOverrides.of(last.entity, last.sha256).overrides != last.overrides

    @cached_property
    def _original(self) -> OriginalHome | None:
        return None if check_format(self.home) else OriginalHome.read(self.home)

    def _message_key(self, *, create: bool | bytes) -> bytes | None:
        path = self.home.keys / "message"
        if (key := read_if_present(path)) or not create:
            return key
        self.home.ensure()
        with self.home.lock("key"):
            if not (key := read_if_present(path)):
                key = create if isinstance(create, bytes) else os.urandom(32).hex().encode()
                write_atomically(path, key, mode=0o600)
        return key

    def _overrides_of(self, skill: Recordable, origins: Origins) -> CachedOverrides:
        last = self._cached.get(skill.key)
        if last and last.sha256 == skill.sha256 and last.is_current():
            return last
        entry = self._cached[skill.key] = self._read(skill, self._locate(skill, origins))
        return entry

    def _locate(self, skill: Recordable, origins: Origins) -> FileEntity:
        # Another skill may have the name of a command's folder, or of the one in PACKAGE:NAME.
        name = skill.path.parent.name
        is_shared = is_single_file(skill.path) or (
            skill.origin.key and skill.id.endswith(f":{name}")
        )
        folder = origins[skill.origin.key].find(skill.id, "" if is_shared else name)
        return FileEntity(self, folder, skill.id, skill.origin.key)

    def _read(self, skill: Recordable, entity: FileEntity) -> CachedOverrides:
        return CachedOverrides.of(entity, skill.sha256, self._unimported_profile(skill))

    def _unimported_profile(self, skill: Recordable) -> WrittenProfile | None:
        """Use an original home's profiles before they are imported, so routing stays the same."""
        if self._original and check_format(self.home):
            self._original = None
        profiles = self._original.profiles if self._original and not skill.origin.key else {}
        return profiles.get(skill.id) or profiles.get(skill.path.parent.name)

    def _migrate(self) -> None:
        if check_format(self.home) == FORMAT:
            return
        self.home.ensure()
        with self.home.lock("format"):
            found = check_format(self.home)
            if not found and (original := self._original):
                original.import_profiles()
                kept = self.home.root / NOTICE_FILE
                write_atomically(kept, f"{original.notice()}\n".encode(errors="replace"))
                log.warning("%s\n\nThis is said once, and kept in %s.", original.notice(), kept)
            if found != FORMAT:
                for entity in self.all():  # first, since git is about to lose state.json
                    with suppress(StorageError):  # it is reported when that skill is recorded
                        entity.begin_sharing()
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

    def _files_stamp(self, entity: FileEntity, path: Path) -> str:
        listing = list_files(entity, path)
        self._subfolders[path] = listing.subfolders if listing else []
        return listing.stamp if listing else ""

    def _is_recorded(self, skill: Recordable) -> bool:
        last = self._recorded.get(skill.path)
        if last is None or last.sha256 != skill.sha256 or last.entity.key != skill.key:
            return False
        return last.is_current()

    def _record_each(
        self, skills: list[Recordable], origins: Origins, patient: bool
    ) -> list[Change]:
        """One folder that cannot be written does not hold up the rest."""
        changes, errors, cache = [], [], RecordedCache(self.home)
        # A folder goes to the skill that it is named for, before any other could adopt it.
        for skill in sorted(skills, key=lambda each: each.id not in origins[each.origin.key].names):
            try:
                if change := self._record_one(skill, origins, cache, patient):
                    changes.append(change)
            except StorageError as error:
                errors.append(error)
                changes += self._failure_of(skill)
        cache.save()
        if errors and not self._recorded:  # the fault is the home's, and not one folder's
            raise errors[0]
        if errors:
            warn_once(f"{len(errors)} of the skills could not be recorded. {errors[0]}")
        return changes

    def _failure_of(self, skill: Recordable) -> list[Change]:
        """Announce a text that could not be recorded, but only once."""
        if (skill.path, skill.sha256) in self._unrecorded:
            return []
        self._unrecorded.add((skill.path, skill.sha256))
        return [Change("unrecorded", skill.id, skill.key)]

    def _record_one(
        self, skill: Recordable, origins: Origins, cache: RecordedCache, patient: bool
    ) -> Change | None:
        entity = self._locate(skill, origins)
        announced = self._settling.pop(skill.path, None)
        # Only a process's first pass uses the cache. Later passes have few skills.
        is_first = skill.path not in self._recorded
        stamp = self._files_stamp(entity, skill.path)  # first, so that no later edit is missed
        done = is_first and cache.has(entity, skill, stamp)
        change = None if done else entity.record(skill, patient=patient)
        origins[skill.origin.key].take(entity.folder)
        if change and change.kind == "settling":
            self._settling[skill.path] = skill.sha256
            return None if announced == skill.sha256 else change
        if is_first and not done:
            cache.add(entity, skill, stamp)
        entry = self._overrides_of(skill, origins) if done else self._read(skill, entity)
        self._recorded[skill.path] = self._cached[skill.key] = entry
        self._files[skill.path] = next(self._turns), stamp
        self._by_folder[str(entity.folder)] = entry
        return change

    def _overrides_changes(self, skills: list[Recordable], told: set[str]) -> list[Change]:
        """Compare with what any process last recorded, since nothing announces a hand edit."""
        entries = [self._recorded[s.path] for s in skills if s.path in self._recorded]
        if not entries:
            return []
        path = self.home.cache / "guidance.json"
        with self.home.lock("guidance"):
            digests: dict[str, object] = {}
            with suppress(ValueError):
                digests = parse_object(read_if_present(path) or b"{}")
            changed = [r for r in entries if digests.get(r.entity.key, "") != _digest(r.overrides)]
            if changed:
                digests |= {each.entity.key: _digest(each.overrides) for each in changed}
                write_atomically(path, format_object(digests), durable=False)
        return [Change.of("guidance", r.entity) for r in changed if r.entity.key not in told]

    def _removals(
        self, skills: Sequence[Recordable], is_gone: Callable[[Path], bool]
    ) -> Iterator[Change]:
        if self._locations is None:
            known = {entry.entity.folder for entry in self._recorded.values()}
            self._locations = Locations(self, known)
        live = {s.path: last.entity for s in skills if (last := self._recorded.get(s.path))}
        for entity, path in self._locations.left(live, is_gone):
            if path not in live:
                self._recorded.pop(path, None)
                self._files.pop(path, None)
                self._subfolders.pop(path, None)
            if change := record_removal(entity, path):
                yield change
        self._settling = {path: each for path, each in self._settling.items() if file_stamp(path)}


def _digest(overrides: Overrides) -> str:
    return "" if overrides == NO_OVERRIDES else hash_text(repr(overrides))[:16]


def _size(folder: Path) -> int:
    files = (f"{above}/{name}" for above, _, names in os.walk(folder) for name in names)
    return sum(stamp[0] for stamp in map(file_stamp, files) if stamp)
