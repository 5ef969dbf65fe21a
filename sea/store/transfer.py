"""Copying a home's store into a shared one, and a shared store into a new home."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from sea.errors import ConflictError, LimitError, StorageError
from sea.phrases import shortened
from sea.store.contents import MAX_BYTES, File, Files, is_generated_folder, regular, write_file
from sea.store.decisions import KEPT_DECISIONS
from sea.store.entity import Entity
from sea.store.files.layout import Layout
from sea.store.lessons import TOPICS_BASIS_FILE
from sea.store.metadata import IMPACT_FILE
from sea.store.names import encoded, folder_name
from sea.store.published import SHARED, Folder, Published, SharedLibrary
from sea.store.recording import WorkingCopy
from sea.store.store import INDEX, Notes, Store, StoredNote
from sea.store.stored import hash_text
from sea.store.versions import History, Step, Trail, Version, Versions, listed
from sea.text.files import storage_errors

_IMPORTED = "imported.digest"  # of what was copied, so that a repeat knows it
_DERIVED = {TOPICS_BASIS_FILE, IMPACT_FILE, _IMPORTED}
_VECTORS_A_STEP = 500


@dataclass(slots=True)
class Copied:
    skills: int = 0  # deleted ones too
    notes: int = 0
    warnings: list[str] = field(default_factory=list)


class Move(NamedTuple):
    source: Entity
    target: Entity
    path: Path | None  # of its SKILL.md, if it has one now


def import_home(source: Store, target: Store, moves: Sequence[Move]) -> Copied:
    """Copy all that *target* lacks, or nothing if it would have to overwrite something.

    A shared skill arrives withdrawn. Recording its folder then publishes it.
    """
    assert target.shared
    known = {each.key for each in target.all()}
    new = [each for each in moves if each.target.key not in known or _is_wanted(each)]
    taken = [each.target.id for each in new if each.target.key in known and not _gives_way(each)]
    copied, keys = Copied(len(new)), _new_keys(moves)
    if taken := taken + list(_other_conflicts(source, target, keys)):
        raise ConflictError(
            f"The database already has its own {listed([shortened(each, 60) for each in taken])}, "
            "so nothing was copied. Import into an empty database, or publish only this home's "
            "skills with: sea index"
        )
    _copy_rest(source, target, keys, copied)
    _recover_files(source, moves)
    _import_loose(source, target.shared, moves, copied)
    for move in new:
        with move.target._transaction():
            if move.target.history().versions and not _gives_way(move):  # another import was first
                continue
            move.target.versions.discard(move.target.history().versions)
            _copy_entity(move, SHARED if move.target.is_shared else None, keys, copied)
            _write(move.target, _IMPORTED, _digest(move.source))
    return copied


def export_store(source: Store, target: Store) -> Copied:
    """Fill *target*, an empty home, and write each skill's current version into its skills/."""
    assert source.shared
    entities, published = source.all(), source.shared.published()
    ids, moves = {each.id for each in entities if not each.origin}, []
    folders: set[str] = set()
    for entity in entities:
        row, origin, path = published[entity.key], entity.origin, None
        if origin and row.version and not row.copies and row.id not in ids:
            origin = ""  # it came from a host's folder on another machine
            ids.add(row.id)
        if entity.is_shared and not origin:
            path = target.home.skills / _place_for(row, folders)
        elif entity.is_shared:
            path = next(map(Path, row.copies), None)
        moves.append(Move(entity, target.named(entity.id, origin), path))
    copied, keys = Copied(len(moves)), _new_keys(moves)
    _copy_rest(source, target, keys, copied)
    names: set[str] = set()
    for move in moves:
        if (name := move.target.where().casefold()) in names:  # ask again, now that it is taken
            move = move._replace(target=target.named(move.target.id, move.target.origin))
        names.add(name)
        _copy_entity(move, move.target.place_of(move.path) if move.path else None, keys, copied)
    for entity, exported, path in moves:
        current = entity.history().current if published[entity.key].version else None
        if path and current and not exported.origin:
            _write_version(entity.versions, current, path)
    _export_loose(source.shared, target, copied)
    return copied


# Skills


def _is_wanted(move: Move) -> bool:
    """False if the target already has all that the source would give it."""
    if move.target.read(_IMPORTED) == _digest(move.source):
        return False
    return not _adds_nothing(move.source, to=move.target)


def _gives_way(move: Move) -> bool:
    return _adds_nothing(move.target, to=move.source)


def _adds_nothing(entity: Entity, *, to: Entity) -> bool:
    """Say whether it was only ever indexed, with contents that the other has too."""
    contents = {(each.hash, each.files) for each in to.history().versions}
    return (
        all((each.hash, each.files) in contents for each in entity.history().versions)
        and _DERIVED.issuperset(entity.documents())
        and not entity.state().holds_a_persons_choices
        and next(entity.events(), None) is None
    )


def _digest(entity: Entity) -> bytes:
    documents = [(name, entity.read(name)) for name in entity.documents() if name not in _DERIVED]
    return hash_text(repr((entity.state(), entity.history().versions, documents))).encode()


def _new_keys(moves: Sequence[Move]) -> dict[bytes, bytes]:
    pairs = ((each.source.key, each.target.key) for each in moves)
    return {_quoted(old): _quoted(new) for old, new in pairs if old != new}


def _quoted(key: str) -> bytes:
    return json.dumps(key, ensure_ascii=False).encode(errors="replace")


def _with_keys(data: bytes, keys: Mapping[bytes, bytes]) -> bytes:
    """Lessons, tenants and conversations name skills by key, and only one with an @ changes."""
    return re.sub(rb'"@[^"]+"', lambda found: keys.get(found[0], found[0]), data) if keys else data


def _copy_entity(
    move: Move, place: str | None, keys: Mapping[bytes, bytes], copied: Copied
) -> None:
    """With a *place*, the history gets that one, and leaves it to `record` to find a copy there."""
    source, target, _ = move
    state, history = source.state().but(origin=target.origin), source.history()
    if place:
        trail = Trail(steps=tuple(Step(version=each.version) for each in _held(move, history)))
        history = history.but(places={}, trails={place: trail}, restoring={})
        state = state.but(path=place)
    target.fill(state, source.events())
    for name in source.documents():
        if name != _IMPORTED and (data := source.read(name)) is not None:
            _write(target, name, _with_keys(data, keys) if name.startswith("learned") else data)
    kept: set[str] = set()
    for version in history.versions:
        try:
            if (files := source.versions.files(version)) is not None:
                _copy_files(source.versions, target.versions, version, files, kept)
            target.versions.keep(version, source.versions.snapshot(version), durable=False)
        except StorageError as error:
            source.history()  # raises if the cause is the store, and not one lost file
            target.history()
            copied.warnings.append(str(error))
    if history.versions:
        target.versions.save(history)


def _held(move: Move, history: History) -> Sequence[Version]:
    """The versions that a bare rollback goes back through."""
    trail = move.path and history.all_trails.get(move.source.place_of(move.path))
    return history.versions_of(trail.steps) if trail else history.versions


def _copy_files(
    source: Versions, target: Versions, version: Version, files: Files, kept: set[str]
) -> None:
    if version.files != "":
        target.keep_files(version, files)
    for name, file in regular(files):
        if file.content not in kept:
            target.keep_content(file, source.content(name, file))
            kept.add(file.content)


def _write(entity: Entity, document: str, data: bytes) -> None:
    entity.update(document, lambda _: data)


def _place_for(row: Published, taken: set[str]) -> Path:
    """Keep the folder's name, unless another skill has it. A command becomes a skill."""
    *folders, name = map(folder_name, (row.file or "-").split("/"))
    if not folders:
        folders, name = [folder_name(row.id)], "SKILL.md"
    if "/".join(folders).casefold() in taken:
        folders = [encoded(row.key), folders[-1]]
    taken.add("/".join(folders).casefold())
    return Path(*folders, name)


def _write_version(versions: Versions, version: Version, path: Path) -> None:
    with storage_errors(path):
        Folder(versions.snapshot(version), versions.files(version) or {}, versions.content).write(
            path
        )


def _recover_files(source: Store, moves: Sequence[Move]) -> None:
    """A version of format 1 has its other files only in the trash, which other machines lack."""
    entities = {each.source.key: each.source for each in moves}
    for item in source.trash.items():
        if entity := entities.get(item.label.skill):
            copy = WorkingCopy.read(entity, Path(item.where, "SKILL.md"))
            for version in entity.history().versions:
                if entity.versions.files(version) is None:
                    source.trash.recover_files(copy, version)


# Loose files: the trash, and what lies in skills/ but in no skill's current version


def _import_loose(
    source: Store, target: SharedLibrary, moves: Sequence[Move], copied: Copied
) -> None:
    home, versioned = Layout.of(source.home), set[Path]()
    for entity, _, path in moves:
        if path and home.skills in path.parents:
            files = WorkingCopy.read(entity, path).files
            versioned |= {path, *path.parents}
            versioned |= {path.parent / name for name, file in files.items() if file.is_kept}
    for path in chain(_files_under(home.skills), _files_under(home.trash)):
        if path in versioned:
            continue
        try:
            file, data = _read_loose(path)
        except (OSError, LimitError) as error:
            copied.warnings.append(f"{path} was not copied. {error}")
        else:
            if not target.keep_loose(path.relative_to(home.root).as_posix(), file, data):
                copied.warnings.append(f"{path} was not copied: the database has another there.")


def _files_under(root: Path) -> Iterator[Path]:
    """Yield files and links, but for those that a tool has generated."""
    for folder, folders, files in os.walk(root):
        if is_generated_folder(Path(folder).name, {*folders, *files}):
            folders.clear()
        else:
            paths = (Path(folder, name) for name in sorted(folders + files) if name != ".git")
            yield from (each for each in paths if each.is_symlink() or each.is_file())


def _read_loose(path: Path) -> tuple[File, bytes]:
    if path.is_symlink():
        return File("link", os.readlink(path)), b""  # noqa: PTH115 - Path would tidy the text
    status = path.stat()
    if status.st_size > MAX_BYTES:
        raise LimitError(f"It is over {MAX_BYTES // 2**20} MiB.")
    return File("file", mode=status.st_mode & 0o777), path.read_bytes()


def _export_loose(source: SharedLibrary, target: Store, copied: Copied) -> None:
    """A skill's current version comes first."""
    root = Layout.of(target.home).root
    for name, file, data in source.loose():
        try:
            if not os.path.lexists(root / name):
                write_file(root, name, file, data)
        except (OSError, StorageError) as error:
            copied.warnings.append(f"{name} was not written. {error}")


# All else


def _notebooks(source: Store, target: Store) -> Iterator[tuple[Notes, Notes]]:
    yield source.notes, target.notes
    for name in source.tenants.names():
        yield source.tenants.notes(name), target.tenants.notes(name)


def _tenant(source: Store, name: str, keys: Mapping[bytes, bytes]) -> bytes:
    return _with_keys(source.tenants.read(name) or b"", keys)


def _held_or(data: bytes, held: bytes | None) -> bytes:
    return held or data


def _other_conflicts(source: Store, target: Store, keys: Mapping[bytes, bytes]) -> Iterator[str]:
    for name in source.tenants.names():
        if target.tenants.read(name) not in (None, _tenant(source, name, keys)):
            yield f"tenant {name}"
    for notes, theirs in _notebooks(source, target):
        for note in notes.scan().notes:
            if theirs.read(note.address) not in (None, note.data):
                yield f"note {note.address}"


def _copy_rest(source: Store, target: Store, keys: Mapping[bytes, bytes], copied: Copied) -> None:
    if key := source._message_key(create=False):
        target._message_key(create=key)
    for name in source.tenants.names():
        target.tenants.update(name, partial(_held_or, _tenant(source, name, keys)))
    for notes, theirs in _notebooks(source, target):
        _copy_notes(notes, theirs, copied)
    for conversation, agent, state in source.conversations.all():
        state = _with_keys(state.encode(), keys).decode()
        target.conversations.replace(conversation, agent, state, expected=None)
    if not target.decisions.recent(1):
        for decision in reversed(source.decisions.recent(KEPT_DECISIONS)):
            target.decisions.add(decision)
    if source.judge_stats().since and not target.judge_stats().since:
        target.save_judge_stats(source.judge_stats())
    remaining = source.vectors.keys()
    while some := list(islice(remaining, _VECTORS_A_STEP)):
        target.vectors.put(source.vectors.get(some))


def _copy_notes(source: Notes, target: Notes, copied: Copied) -> None:
    found, index = source.scan(), source.read(INDEX)
    copied.warnings += [f"{where} {why}" for where, why in found.problems]
    earlier = list(source.earlier(lambda _: True))
    if not (found.notes or index or earlier):
        return
    with target.editing():
        for note in (*found.notes, *([StoredNote(INDEX, index, 0)] if index else [])):
            if target.read(note.address) is None:
                target.write(note.address, note.data, expected=b"", modified=note.modified or None)
                copied.notes += note.address != INDEX
        kept = set(target.earlier(lambda _: True))
        for version in reversed(earlier):
            if version not in kept:
                target.keep(*version)
