"""Recording a skill's folder as versions, and writing a version back to the folder."""

from __future__ import annotations

import logging
import os
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from sea.errors import ConflictError, SeaError
from sea.store.contents import Files, Listing, differing, restore_files
from sea.store.entity import Entity, Recordable
from sea.store.state import State, has_room_for_topics, with_derived_topics
from sea.store.versions import History, Part, Trail, Version, hash_of
from sea.text.files import read_if_present, remove_temp_files, storage_errors, write_atomically
from sea.text.git import Checkout
from sea.text.records import Record
from sea.text.skill_folder import is_single_file

log = logging.getLogger(__name__)

SETTLE_S = 1.5
_MOST_TRAILS_OF_GONE_PLACES = 16

Kind = Literal["added", "changed", "restored", "removed", "settling", "unrecorded", "guidance"]


class Change(Record, frozen=True):
    """What recording found had happened to a skill.

    "settling" is a text that looks half written: it is routed on, and gets its version once it
    has stopped changing. "unrecorded" is routed on too, but its folder could not be written.
    "guidance" is an edit in the skill's folder, such as to its topics.
    """

    kind: Kind
    skill: str
    key: str
    version: str | None = None  # the one that was made, if any
    summary: str = ""

    @classmethod
    def of(cls, kind: Kind, entity: Entity, version: Version | None = None) -> Change:
        if version is None:
            return cls(kind, entity.id, entity.key)
        return cls(kind, entity.id, entity.key, version.version, version.changes or "")


def list_files(entity: Entity, path: Path) -> Listing | None:
    """A plugin's skill cannot be rolled back, and a command has no folder: both give None."""
    return None if entity.is_plugins or is_single_file(path) else Listing(path, entity.store.home)


class WorkingCopy:
    """One copy of a skill as it is on disk now. A project's worktrees each have one."""

    def __init__(self, entity: Entity, path: Path, text: bytes | None) -> None:
        self.entity = entity
        self.path = path
        self.text = text  # None if SKILL.md is deleted
        self.place = entity.place_of(path)
        self.listing = list_files(entity, path)
        self.files: Files = self.listing.files() if self.listing else {}
        # Machines that share a store may have the same paths, and a disk may pass to another
        # machine. So while a rollback is under way, a file that no version holds names the disk.
        self._mark = path.with_name(f".{path.name}.rollback~") if entity.store.shared else None
        self._disk = (self._mark and read_if_present(self._mark)) or b""

    @classmethod
    def read(cls, entity: Entity, path: Path) -> WorkingCopy:
        return cls(entity, path, read_if_present(path))

    @cached_property
    def checkout(self) -> Checkout | None:
        is_apart = self.entity.is_plugins or self.entity.is_shared  # neither follows a branch
        return None if is_apart else Checkout.around(self.path.parent)

    @property
    def name(self) -> str:
        """Its key in `History.restoring`. In a shared store, many copies have one place."""
        return f"{os.path.realpath(self.path)} {self._disk.hex()}" if self._mark else self.place

    def mark_disk(self) -> None:
        if self._mark:
            self._disk = self._disk or os.urandom(8).hex().encode()
            write_atomically(self._mark, self._disk)

    def unmark_disk(self) -> None:
        if self._mark and self._disk:
            with storage_errors(self._mark):
                self._mark.unlink(missing_ok=True)

    @property
    def branch(self) -> str | None:
        return self.checkout.branch if self.checkout else None

    def holds(self, version: Version) -> bool:
        return self.text is not None and self.entity.versions.holds(version, self.text, self.files)

    def trail(self, history: History) -> Trail:
        """The versions that this copy has held, also before it was moved here."""
        trails = history.all_trails
        if self.place in trails:
            return trails[self.place]
        worktree = self.checkout.worktree if self.checkout else ""
        moved = (
            trail
            for place, trail in reversed(trails.items())
            if trail.worktree == worktree and (self.entity.is_plugins or not self._exists(place))
        )
        return next(moved, Trail(worktree=worktree))

    def last(self, history: History) -> Version | None:
        """The version that it held when it was last recorded."""
        return next(iter(history.versions_of(self.trail(history).steps[-1:])), None)

    def version(self, history: History) -> Version | None:
        """Return the version that this copy is, or None if it would make a new one."""
        last, steps = self.last(history), self.trail(history).steps
        if last and self.holds(last):
            return last
        known = [history.current] if history.current else []
        # Branches and worktrees go back and forth between texts. Elsewhere, going back is an edit.
        if self.checkout or (self._others(history) and not self.entity.is_plugins):
            own = history.versions_of([each for each in steps if each.branch == self.branch])
            known = [*reversed(own), *reversed(history.versions)]
        return next(filter(self.holds, known), None)

    def recorded(self, history: History) -> History:
        """Return the history updated for this copy, with a new version if its content is new."""
        version = self.version(history)
        if version is None:
            return self.with_version(history, "edit")
        self.entity.versions.keep(version, self.text or b"")
        if self.entity.versions.files(version) is None:  # it was made in format 1
            self.entity.versions.keep_files(version, self.files)
        self._keep_files(history)
        return self.at(history, version)

    def with_version(
        self, history: History, source: str, changes: str | None = None, part: Part = "patch"
    ) -> History:
        self._keep_files(history)
        previous = self.last(history) or history.current
        version = self.entity.versions.add(
            history, previous, self.text or b"", self.files, source, changes, part
        )
        return self.at(history.but(trails=history.all_trails).plus(version), version)

    def _keep_files(self, history: History) -> None:
        # A first version can be taken again from the skill, and thousands come at once.
        self.entity.versions.keep_contents(
            self.path.parent, self.files, durable=bool(history.versions)
        )

    def at(self, history: History, version: Version) -> History:
        """Return the history in which this copy holds *version*."""
        trail, digest = self.trail(history), hash_of(self.text or b"")
        others, moved = self._others(history), trail.after(version, self.branch)
        if moved != trail or not others:
            history = history.but(current_version=version.version, current_hash=digest)
        if moved != history.all_trails.get(self.place):
            trails = {
                at: each
                for at, each in history.all_trails.items()
                if each != trail or self._exists(at)
            }
            gone = [at for at in trails if not self._exists(at)][:-_MOST_TRAILS_OF_GONE_PLACES]
            kept = {at: each for at, each in trails.items() if at not in gone}
            history = history.but(trails={**kept, self.place: moved})
        return history.but(places={**others, self.place: digest})

    def _others(self, history: History) -> dict[str, str]:
        places = history.places.items()
        return {at: seen for at, seen in places if at != self.place and self._exists(at)}

    def _exists(self, place: str) -> bool:
        return bool(place) and os.path.lexists(self.entity.path_at(place))


def record_skill(entity: Entity, skill: Recordable, *, patient: bool) -> Change | None:
    """Give *skill* whatever it lacks of state, log and version. Do nothing a second time.

    Call it inside the entity's transaction.
    """
    try:
        # Read here, or a watcher with an old scan would record the old text as an edit.
        copy = WorkingCopy(entity, skill.path, skill.read_bytes(exact=True))
        before = entity.versions.repaired()
        if finished := _finish_rollback(copy, before):
            return Change.of("changed", entity, finished)
        if patient and _is_settling(copy, before):
            return Change.of("settling", entity)
        after = copy.recorded(_without_rollback(before, copy))
    except ConflictError:
        return Change.of("settling", entity)
    made = after.current if len(after.versions) > len(before.versions) else None
    is_new = after.current != before.current
    entity._update_state(lambda state: _recorded_state(entity, state, skill, after, is_new))
    entity.versions.save(after)
    if made and before.holding(copy.text or b""):
        entity.versions.prune(after)
    if before.places == after.places and not made:
        return None
    if before.places:
        return Change.of("changed", entity, made)
    if before.had_places:
        return Change.of("restored", entity, made)
    return Change.of("changed" if made and before.versions else "added", entity, made)


def record_removal(entity: Entity, path: Path) -> Change | None:
    """Note that the skill has left *path*. Nothing of its history is lost."""
    place = entity.place_of(path)
    with entity._transaction():
        history = entity.versions.repaired()
        if place not in history.places:
            return None
        places = {other: seen for other, seen in history.places.items() if other != place}
        entity.versions.save(history.but(places=places, trails=history.all_trails))
    return Change.of("removed", entity)


def write_version(
    entity: Entity,
    path: Path,
    data: bytes,
    *,
    source: str,
    changes: str | None = None,
    part: Part = "patch",
    expected: bytes | None = None,
) -> Version:
    """Make *data* the text at *path*, as a new version. An unrecorded edit is kept first.

    With *expected*, refuse unless the file holds those bytes, or those of *data* already.
    """
    if is_cached(entity, path):
        return _publish(WorkingCopy.read(entity, path), data, None, source, changes, part)[0]
    with entity._transaction():
        history, copy = entity.versions.repaired(), WorkingCopy.read(entity, path)
        if expected is not None and (copy.text or b"") not in (expected, data):
            raise _changed_meanwhile(path)
        if copy.text != data:
            if copy.text:
                history = copy.recorded(history)
                entity.versions.save(history)
            _write_text(copy, data)
            copy = WorkingCopy(entity, path, data)
        history = copy.with_version(history, source, changes, part)
        entity.versions.save(history)
    return history.versions[-1]


def keep_contents(entity: Entity, folder: Path, files: Files) -> None:
    """Store *files* of *folder* with the versions' contents, though no version lists them."""
    with entity._transaction():
        entity.versions.keep_contents(folder, files)


def restore_version(seen: WorkingCopy, target: Version) -> tuple[Version, Version | None]:
    """Make the folder hold *target*. Return the new version, and the one that was replaced.

    The intent is committed before the first file changes, so the next command finishes a killed
    one.
    """
    entity = seen.entity
    if is_cached(entity, seen.path):
        text, changes = entity.versions.snapshot(target), f"Rolled back to {target.version}"
        return _publish(seen, text, entity.versions.files(target), "rollback", changes, "patch")
    with entity._transaction():
        history, copy = entity.versions.repaired(), WorkingCopy.read(entity, seen.path)
        if copy.text != seen.text:
            raise _changed_meanwhile(copy.path)
        replaced = None
        wanted = entity.versions.files(target)
        loses_files = any(name in copy.files for name in differing(copy.files, wanted or {}))
        if pending_rollback(copy, history) is None and (
            copy.text or (wanted is not None and loses_files)
        ):
            if copy.text is None:  # the files that outlasted SKILL.md are kept with its last text
                last = copy.last(history) or target
                copy = WorkingCopy(entity, copy.path, entity.versions.snapshot(last))
            history = copy.recorded(history)
            replaced, copy = copy.version(history), WorkingCopy.read(entity, copy.path)
        copy.mark_disk()
        restoring = {**history.restoring, copy.name: target.version}
        entity.versions.save(history.but(trails=history.all_trails, restoring=restoring))
    try:
        with entity._transaction():
            latest = entity.versions.repaired()
            if latest.restoring.get(copy.name) == target.version:
                return _restore(copy, latest, target), replaced
    except SeaError:
        # If this fails too, the next command finishes the rollback.
        with suppress(SeaError), entity._transaction():
            _undo_rollback(copy, history)
        raise
    copy = WorkingCopy.read(entity, copy.path)  # a watcher came between, and may have finished it
    if (made := copy.last(latest)) and copy.holds(target):
        return made, replaced
    raise _changed_meanwhile(copy.path)


def _undo_rollback(copy: WorkingCopy, before: History) -> None:
    """*copy* is the folder as it was. An earlier rollback that had been killed stays pending."""
    versions, present = copy.entity.versions, WorkingCopy.read(copy.entity, copy.path)
    history = versions.repaired()
    if copy.name in history.restoring:
        copy.mark_disk()  # again, if only the commit failed
        restore_files(copy.path.parent, present.files, copy.files, versions.content)
        if present.text == copy.text and copy.name not in before.restoring:
            versions.save(_without_rollback(history, copy))


def _changed_meanwhile(what: object) -> ConflictError:
    return ConflictError(f"{what} changed meanwhile, so it was left alone. Try again.")


def is_cached(entity: Entity, path: Path) -> bool:
    """Say whether *path* only shows a shared store's version, and so is never written."""
    shared = entity.store.shared
    return shared is not None and path.is_relative_to(shared.root)


def _publish(
    seen: WorkingCopy,
    text: bytes,
    files: Files | None,
    source: str,
    changes: str | None,
    part: Part,
) -> tuple[Version, Version | None]:
    """Make a version in the store alone, unless another has been made since *seen* was."""
    entity, versions = seen.entity, seen.entity.versions
    with entity._transaction():
        history = versions.read()
        last = history.current
        replaced = last if history.places else None
        if not (seen.holds(replaced) if replaced else seen.text is None):
            raise _changed_meanwhile(entity.id)
        if files is None:
            files = (last and versions.files(last)) or {}
        made = versions.add(history, last, text, files, source, changes, part)
        versions.save(WorkingCopy(entity, seen.path, text).at(history.plus(made), made))
    return made, replaced


def pending_rollback(copy: WorkingCopy, history: History) -> Version | None:
    """Return the target of a rollback that was killed, unless the folder was edited since."""
    name = history.restoring.get(copy.name)
    target = next((each for each in history.versions if each.version == name), None)
    if target is None:
        return None
    store = copy.entity.versions
    # In a shared store, another machine may have made the last version since.
    ends = history.versions if copy.entity.store.shared else (target, copy.last(history) or target)
    if copy.text and not any(store.holds(each, copy.text) for each in ends):
        return None
    listings = [files for each in ends if (files := store.files(each)) is not None]
    kept = (each for each in copy.files.items() if each[1].is_kept)
    is_known = all(any(files.get(name) == file for files in listings) for name, file in kept)
    return target if is_known else None


def _finish_rollback(copy: WorkingCopy, history: History) -> Version | None:
    target = pending_rollback(copy, history)
    if target is None:
        return None
    made = _restore(copy, history, target)
    log.warning(
        "Finished the rollback of %s to %s, which had been stopped.", copy.entity.id, target.version
    )
    return made


def _restore(copy: WorkingCopy, history: History, target: Version) -> Version:
    entity = copy.entity
    text, files = entity.versions.snapshot(target), entity.versions.files(target)
    if files is not None and copy.listing:
        restore_files(copy.path.parent, copy.files, files, entity.versions.content)
    _write_text(copy, text)  # last, so that a deleted skill is not live before it is whole
    history, copy = _without_rollback(history, copy), WorkingCopy(entity, copy.path, text)
    newest = history.versions[-1]
    is_orphan = newest.source == "recovered" and newest not in (target, copy.last(history))
    if is_orphan and copy.holds(newest):
        history = copy.at(history, newest)  # the killed command got as far as its snapshot
    else:
        history = copy.with_version(history, "rollback", f"Rolled back to {target.version}")
    entity.versions.save(history)
    return history.versions[-1]


def _without_rollback(history: History, copy: WorkingCopy) -> History:
    copy.unmark_disk()
    return history.but(
        restoring={at: each for at, each in history.restoring.items() if at != copy.name}
    )


def _write_text(copy: WorkingCopy, data: bytes) -> None:
    remove_temp_files(Path(os.path.realpath(copy.path)).parent)
    if data != copy.text:
        write_atomically(copy.path, data, expected=copy.text or b"")


def _recorded_state(
    entity: Entity, state: State, skill: Recordable, history: History, is_new: bool
) -> State:
    if is_new or not state.path or has_room_for_topics(state):
        state = with_derived_topics(state, skill.profile.hot_topics, skill.profile.cold_topics)
    stays = state.path in history.places and not is_new
    path = state.path if stays else entity.place_of(skill.path)
    return state.but(skill=entity.id, origin=entity.origin, path=path)


def _is_settling(copy: WorkingCopy, history: History) -> bool:
    data, store = copy.text or b"", copy.entity.versions
    last = copy.last(history) or history.current
    if last is None:
        return _is_recent(copy.path)
    if copy.holds(last):
        return False
    if store.holds(last, data):  # only other files differ, and more may follow
        return copy.listing is not None and 0 <= time.time() - copy.listing.modified < SETTLE_S
    if not _is_recent(copy.path):
        return False
    # Git writes the files one by one, and names the new branch last.
    if copy.checkout and (copy.checkout.is_busy or history.holding(data)):
        return True
    if differing(store.files(last) or {}, copy.files):
        return True
    if not data.endswith(b"\n"):
        return not history.holding(data)
    # A text that was cut short is shorter than the last one, and ends on another line.
    before = store.stored(last) or b""
    return len(data) < len(before) and data.splitlines()[-1] != before.splitlines()[-1]


def _is_recent(path: Path) -> bool:
    with storage_errors(path, "read"):
        return 0 <= time.time() - path.stat().st_mtime < SETTLE_S
