"""A skill's versions: comparing them, making one on purpose, and going back to one."""

from __future__ import annotations

import difflib
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sea.engine import Engine
from sea.errors import NotFoundError, SeaError, StorageError
from sea.ops.copying import digest_of
from sea.ops.installed import all_skills, changing_installed, former_place, restore
from sea.ops.subjects import Subject, find_subject
from sea.phrases import one_line
from sea.store.contents import File, Files, differing, skipped
from sea.store.entity import Entity
from sea.store.metadata import change_provenance, provenance_at, read_provenance
from sea.store.recording import (
    WorkingCopy,
    is_cached,
    pending_rollback,
    restore_version,
    write_version,
)
from sea.store.versions import History, Part, Version, hash_of, summarize_edit
from sea.text.encoding import decode
from sea.text.files import read_if_present
from sea.text.git import Commits
from sea.text.skill_folder import is_single_file, is_skill_file

UNRECORDED = "unrecorded"  # stands for the file itself, where it is not yet a version
_DELETED = "deleted"
_LARGEST_COMPARED = 2**20


class VersionText(NamedTuple):
    version: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Timeline:
    """A skill's history, and where its folder stands in it."""

    subject: Subject
    history: History
    copy: WorkingCopy
    at: Version | None  # the version that the folder holds; None if it is edited or deleted

    @classmethod
    def of(cls, subject: Subject, path: Path | None = None) -> Timeline:
        history, copy = (
            subject.entity.history(),
            WorkingCopy.read(subject.entity, path or subject.path),
        )
        return cls(subject, history, copy, copy.version(history))

    @property
    def text(self) -> bytes | None:
        """The bytes of SKILL.md, or None if it is deleted."""
        return self.copy.text

    def files(self, name: str) -> Files | None:
        """What lies beside SKILL.md under a name from `pair`. None if that was not kept."""
        if name in (UNRECORDED, _DELETED):
            return self.copy.files
        return self.subject.entity.versions.files(self.history.find(name))

    def changed_files(self, version: Version) -> list[str]:
        """The files beside SKILL.md that going back to *version* would write or delete."""
        files = self.files(version.version)
        return [] if files is None else differing(self.copy.files, files)

    def snapshot(self, version: Version) -> bytes:
        if version == self.at and self.text is not None:
            return self.text
        return self.subject.entity.versions.snapshot(version)

    def pair(self, old: str | None, new: str | None) -> tuple[VersionText, VersionText]:
        """Return two versions' texts: by default, the one before and the file as it is now."""
        first = self.history.find(old) if old else self.before()
        if second := self.history.find(new) if new else self.at:
            after = VersionText(second.version, self.snapshot(second))
        else:
            after = (
                VersionText(_DELETED, b"")
                if self.text is None
                else VersionText(UNRECORDED, self.text)
            )
        return VersionText(first.version, self.snapshot(first)), after

    def before(self) -> Version:
        """The last other version that this copy held. Never another branch's or worktree's."""
        if found := next(self._earlier(), None):
            return found
        if not all(map(self.copy.holds, self.history.versions)):
            raise NotFoundError(
                f"{self.subject.id} has no earlier text in this checkout. To take another's, name "
                f"its version: `sea history {shlex.quote(self.subject.id)}` lists them."
            )
        raise NotFoundError(
            f"{self.subject.id} has no earlier text. SEA makes a version of each edit that it "
            "sees: keep `sea watch` or the daemon running, or run `sea index` before you edit."
        )

    def earlier_text(self) -> Version | None:
        """The last version that this copy held with another SKILL.md."""
        return next(
            (each for each in self._earlier() if each.hash != hash_of(self.text or b"")), None
        )

    def _earlier(self) -> Iterator[Version]:
        copy, trail = self.copy, self.copy.trail(self.history)
        steps = (trail.after(self.at, copy.branch) if self.at else trail).steps
        held = (
            (step.branch, version)
            for step in reversed(steps)
            for version in self.history.versions_of([step])
            if not copy.holds(version)
        )
        first = next(held, None)
        if first and (copy.checkout is None or first[0] == copy.branch):
            yield first[1]
        if copy.checkout is None:
            yield from (version for _, version in held)
            return
        # What it held last was seen on another branch, or nothing was. Git knows which is its own.
        commits = Commits(copy.path if is_single_file(copy.path) else copy.path.parent)
        if first and self._is_own(*first, commits, is_last=True):
            yield first[1]
        yield from self._committed(commits)
        yield from (each[1] for each in held if self._is_own(*each, commits, is_last=False))

    def _is_own(
        self, branch: str | None, version: Version, commits: Commits, *, is_last: bool
    ) -> bool:
        """Say whether a version that no commit here holds belongs to this branch even so."""
        if branch == self.copy.branch:
            return True
        contents = self._other_contents(version)
        if contents and all(commits.age(each) is not None for each in contents):
            return False
        names = self.copy.files.keys() & self.changed_files(version)
        present = [self.text, *(_readable(self, name, self.copy.files[name]) for name in names)]
        # Uncommitted edits come along to a new branch.
        came_along = is_last and any(commits.age(each or b"") is None for each in present)
        return (came_along or branch is None) and not any(map(commits.is_elsewhere, contents))

    def _committed(self, commits: Commits) -> list[Version]:
        """The other versions that this branch's commits hold, the latest commit's first."""
        found = []
        for version in reversed(self.history.versions):
            ages = [commits.age(each) for each in self._other_contents(version)]
            if ages and None not in ages:
                found.append((max(each or 0 for each in ages), version))
        return [version for _, version in sorted(found, key=lambda each: each[0])]

    def _other_contents(self, version: Version) -> list[bytes]:
        """Return the contents in *version* that the folder lacks, or [] if one is unreadable."""
        files, content = self.files(version.version) or {}, self.subject.entity.versions.content
        try:
            text = self.snapshot(version)
            names = files.keys() & self.changed_files(version)
            return [text] * (text != self.text) + [content(n, files[n]) for n in names]
        except StorageError:
            return []


@dataclass(frozen=True, slots=True)
class Diff:
    skill: str
    old: str  # a version's name, as is the next
    new: str
    summary: str
    lines: tuple[str, ...]  # a unified diff


@dataclass(frozen=True, slots=True)
class Rollback:
    skill: str
    path: Path
    restored: Version
    made: Version | None  # None if the file had that text already
    replaced: Version | None  # to roll back to, to undo this; None if the file was deleted
    files: tuple[str, ...] = ()  # beside SKILL.md, and written or deleted
    skipped: tuple[str, ...] = ()  # over the limit, and left as they are
    text_only: bool = False  # the version is older than format 2, and the other files stay
    earlier_text: Version | None = None  # if a bare rollback left SKILL.md as it was
    with_inner: bool = False  # the skills inside its folder went back too


def timeline(engine: Engine, name: str) -> Timeline:
    subject = find_subject(engine, name)
    if subject.skill is None and not _is_in_a_root(engine, subject.path):
        # A deleted skill may last have been recorded in another worktree.
        paths = list(map(subject.entity.path_at, subject.entity.history().all_trails))
        here = [path for path in paths if _is_in_a_root(engine, path)]
        if here and subject.path in paths:
            return Timeline.of(subject, here[-1])
    return Timeline.of(subject)


def diff(engine: Engine, name: str, old: str | None = None, new: str | None = None) -> Diff:
    line = timeline(engine, name)
    skill_id = line.subject.id
    (old, before), (new, after) = line.pair(old, new)
    lines = diff_lines(before, after, f"{skill_id} {old}", f"{skill_id} {new}")
    of_files = diff_files(line, old, new)
    summary = summarize_edit(before, after, line.files(old), line.files(new))
    same = before == after and not of_files
    return Diff(skill_id, old, new, "No difference" if same else summary, lines + of_files)


def diff_files(line: Timeline, old: str, new: str) -> tuple[str, ...]:
    """Compare the files beside SKILL.md, where both versions kept them."""
    old_files, new_files = line.files(old), line.files(new)
    if old_files is None or new_files is None:
        return ()
    lines: list[str] = []
    for name in differing(old_files, new_files):
        ends = (old, old_files.get(name)), (new, new_files.get(name))
        labels = [f"{name} {version} ({file.kind if file else 'absent'})" for version, file in ends]
        before, after = (_readable(line, name, file) for _, file in ends)
        compared = () if before is None or after is None else diff_lines(before, after, *labels)
        lines += compared or (f"--- {labels[0]}", f"+++ {labels[1]}")
    return tuple(lines)


def _readable(line: Timeline, name: str, file: File | None) -> bytes | None:
    """Return None for content that is binary, very long or lost."""
    if file is None:
        return b""
    try:
        if file.kind != "link" and line.copy.files.get(name) == file:  # it may not be stored yet
            data = read_if_present(line.copy.path.parent / name) or b""
        else:
            data = line.subject.entity.versions.content(name, file)
    except StorageError:
        return None
    return data if is_comparable(data) else None


def is_comparable(data: bytes) -> bool:
    return b"\0" not in data and len(data) <= _LARGEST_COMPARED


def diff_lines(before: bytes, after: bytes, old_label: str, new_label: str) -> tuple[str, ...]:
    old, new = (decode(data).text.splitlines() for data in (before, after))
    return tuple(difflib.unified_diff(old, new, old_label, new_label, lineterm=""))


def bump(engine: Engine, name: str, part: Part, *, message: str | None = None) -> Version:
    """Mark the folder as it is as a minor or major version. No file is touched."""
    engine.record()
    skill = engine.library.find(name)
    data = skill.read_bytes()
    changes = one_line(message or "") or f"Marked as a {part} version"
    entity = engine.store.of(skill)
    return write_version(
        entity, skill.path, data, source="bump", changes=changes, part=part, expected=data
    )


def rollback(engine: Engine, name: str, version: str | None = None) -> Rollback:
    """Restore a version's whole folder, as a new version, so that this too can be undone."""
    engine.scan()
    line = timeline(engine, name)
    subject, path = line.subject, line.copy.path
    _check_writable(engine, subject, path)
    if not version and (done := _undo_update(engine, line)):
        return done
    # Repeating a command that was killed must finish it, and not undo it.
    target = line.history.find(version) if version else pending_rollback(line.copy, line.history)
    was_removed = _take_from_trash(engine, line)
    engine.record()
    seen, line = line, Timeline.of(subject, path)
    target = target or (line.at if was_removed else None) or line.before()
    if line.files(target.version) is None and not line.copy.holds(target):
        engine.store.trash.recover_files(line.copy, target)
    files, changed = line.files(target.version), line.changed_files(target)
    made, replaced = None, line.at
    same_text = not (version or was_removed) and target.hash == hash_of(line.text or b"")
    earlier_text = line.earlier_text() if same_text else None
    if not line.copy.holds(target) or was_removed:
        _restore_source(subject.entity, target)  # first, in case of a kill
        made, replaced = restore_version(line.copy, target)
    elif seen.copy.name in seen.history.restoring:
        made, replaced, changed = line.at, seen.copy.last(seen.history), seen.changed_files(target)
    if made and not engine.record():
        engine.store.announce([subject.id])
    if is_cached(subject.entity, path) and (now := engine.library.get(subject.entity.key)):
        path = now.on_disk()
    # The old text may bear another name.
    ids = (skill.id for skill in engine.library.skills if skill.path == path)
    has_files = any(each.is_kept for each in line.copy.files.values())
    return Rollback(
        next(ids, subject.id),
        path,
        target,
        made,
        None if was_removed else replaced,
        files=tuple(changed),
        skipped=tuple(skipped(line.copy.files, files or {})),
        text_only=files is None and has_files,
        earlier_text=earlier_text,
    )


def _restore_source(entity: Entity, version: Version) -> None:
    """Restore the version's provenance, which `sea update` takes as its merge base."""
    if (source := provenance_at(entity, version)) != read_provenance(entity):
        change_provenance(entity, source)


def _undo_update(engine: Engine, line: Timeline) -> Rollback | None:
    """No version holds the skills inside a folder, so an update of those is undone from the trash.

    Return None if there is no such update, or the folder was changed after it.
    """
    entity, path, trash = line.subject.entity, line.copy.path, engine.store.trash
    place = line.history.versions.index(line.at) if line.at else 0
    if not (place and line.history.versions[place].source in ("add", "update")):
        return None
    items = (each for each in trash.items() if each.label.successor)
    item = next((e for e in items if former_place(e, engine.home.skills) == path.parent), None)
    if item is None or item.label.successor != digest_of(path.parent):
        return None
    target = line.history.versions[place - 1]
    with changing_installed(engine) as own:
        trash.put(path.parent, line.subject.id, "replaced", read_provenance(entity))
        change_provenance(entity, item.label.provenance)
        trash.take_out(item, path.parent)
        data, changes = path.read_bytes(), f"Rolled back to {target.version}"
        made = write_version(entity, path, data, source="rollback", changes=changes, expected=data)
        for skill in all_skills(own.scan()):
            if path.parent in skill.folder.parents:
                inner = Timeline.of(Subject(own.store.of(skill), skill))
                if held := next(filter(inner.copy.holds, reversed(inner.history.versions)), None):
                    _restore_source(inner.subject.entity, held)
    engine.store.announce([line.subject.id])
    return Rollback(item.label.skill, path, target, made, None, with_inner=True)


def _take_from_trash(engine: Engine, line: Timeline) -> bool:
    """Undo `sea remove` from the trash, which also has links, environments and large files."""
    if line.text is not None or line.subject.entity.origin or line.subject.entity.is_shared:
        return False
    items = engine.store.trash.items()
    item = next((each for each in items if each.label.skill == line.subject.id), None)
    if item is None or item.label.cause != "removed":
        return False
    if os.path.lexists(engine.home.skills / item.label.place):
        return False
    restore(engine, item.name)
    return True


def write_skill(
    engine: Engine,
    subject: Subject,
    data: bytes,
    *,
    source: str,
    changes: str | None = None,
    expected: bytes | None = None,
) -> Version:
    """Write *data* to the skill as a new version from *source*, and tell the routers.

    An edit not yet recorded gets its own version first. With *expected*, a file that holds other
    bytes is left alone. A file that holds *data* already just gets the version.
    """
    _check_writable(engine, subject, subject.path)
    engine.home.ensure()
    made = write_version(
        subject.entity, subject.path, data, source=source, changes=changes, expected=expected
    )
    if not engine.record():
        engine.store.announce([subject.id])
    return made


def _check_writable(engine: Engine, subject: Subject, path: Path) -> None:
    if subject.entity.is_plugins:
        raise SeaError(
            f"{subject.id} belongs to a plugin, whose next update would overwrite the change. "
            "Install another version of the plugin, or mute the skill and copy the text that you "
            f"want from {subject.entity.versions.where()} into a skill of your own."
        )
    # A deleted skill's path comes from its state.json, which anything may have edited.
    if subject.skill is None and not _is_in_a_root(engine, path):
        raise SeaError(
            f"{subject.id} was last at {path}, which is under none of the roots searched from "
            "here. Run this where the skill was, or copy the text that you want from "
            f"{subject.entity.versions.where()}."
        )


def _is_in_a_root(engine: Engine, path: Path) -> bool:
    path, roots = Path(os.path.normpath(path)), engine.library.roots
    in_root = any(path.is_relative_to(os.path.normpath(root.path)) for root in roots)
    return in_root and is_skill_file(path)
