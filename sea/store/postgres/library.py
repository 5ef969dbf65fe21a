"""Publishing this machine's skills to the database, and writing out the published ones."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from sea.errors import ConflictError, StorageError, UnreachableError
from sea.store.contents import File, digest_of_files
from sea.store.entity import Recordable
from sea.store.postgres.entity import PostgresEntity, checked, files_of
from sea.store.postgres.mirror import SkillRow
from sea.store.postgres.tables import SharedCache, VectorRows
from sea.store.published import SHARED, Folder, Published, SharedLibrary, last_parts
from sea.store.recording import Change, WorkingCopy, list_files, record_removal, record_skill
from sea.store.stored import hash_text, warn_once
from sea.store.versions import History, hash_of

if TYPE_CHECKING:
    from sea.store.postgres.store import PostgresStore

_SKILLS_A_TRANSACTION = 50
_LOCK = 0x5EA_0002  # an advisory lock's key


class LibraryRows(SharedLibrary):
    def __init__(self, store: PostgresStore) -> None:
        super().__init__(store.home)
        self._store, self._mirror, self._database = store, store.mirror, store.database
        self._published: tuple[Mapping[str, SkillRow], Mapping[str, Published]] = {}, {}

    @cached_property
    def cache(self) -> SharedCache:
        path = self._store.home.cache / f"shared-{self._mirror.view.id}.sqlite"
        return SharedCache(path, VectorRows(self._database, "entries"))

    def published(self) -> Mapping[str, Published]:
        rows, (seen, published) = self._mirror.view.skills, self._published
        if rows is not seen:
            fresh = {key: rows[key].published for key in sorted(rows)}
            published = published if fresh == published else fresh
            self._published = rows, published
        return published

    def read(self, skills: Sequence[Published]) -> Iterator[tuple[Published, Folder]]:
        which = [[each.key for each in skills], [each.version for each in skills]]
        wanted = "unnest(%s::text[], %s::text[]) wanted(skill, name)"
        sql = f"SELECT skill, text FROM {wanted} JOIN versions USING (skill, name)"
        texts = dict(self._database.run(sql, which))
        listed: dict[str, list[Any]] = defaultdict(list)
        for key, *row in self._database.run(
            f"""SELECT own.skill, path, kind, content, mode FROM {wanted}
            JOIN version_files own ON (own.skill, version) = (wanted.skill, name)""",
            which,
        ):
            listed[key].append(row)
        for each in skills:
            if (text := texts.get(each.key)) is not None:
                files, contents = files_of(listed[each.key]), {}
                if files:
                    sql = "SELECT sha256, data FROM contents WHERE sha256 = ANY(%b)"
                    contents = dict(self._database.run(sql, [[r[2] for r in listed[each.key]]]))
                yield each, Folder(text, files, partial(self._content, contents))

    def withdraw(self, key: str) -> None:
        if published := self.published().get(key):
            record_removal(PostgresEntity(self._store, published.id, published.origin), self.root)

    def name_file(self, key: str, path: Path) -> None:
        file = _quoted(last_parts(path, self._store.home))
        self._database.run("UPDATE skills SET file = %s WHERE key = %s", [file, key])

    def keep_loose(self, name: str, file: File, data: bytes) -> bool:
        return bool(
            self._database.run(
                """INSERT INTO loose_files AS old VALUES (%s, %s, %s, %s, %s)
                ON CONFLICT (path) DO UPDATE SET mode = old.mode
                WHERE (old.link, old.data) = (excluded.link, excluded.data) RETURNING true""",
                [os.fsencode(name), file.kind, os.fsencode(file.content), file.mode, data],
            )
        )

    def loose(self) -> Iterator[tuple[str, File, bytes]]:
        rows = self._database.run("SELECT path, kind, link, mode FROM loose_files ORDER BY path")
        for name, file in files_of(rows).items():
            sql = "SELECT data FROM loose_files WHERE path = %s"
            yield name, file, self._database.value(sql, [os.fsencode(name)])

    def _content(self, contents: Mapping[bytes, bytes], name: str, file: File) -> bytes:
        return checked(name, file, contents.get(os.fsencode(file.content)), self._database.name)


class Publisher:
    """Records this machine's copies of skills. A shared skill gets a version only from a change.

    So a copy that is merely behind, as after a rollback elsewhere, undoes nothing.
    """

    def __init__(self, store: PostgresStore) -> None:
        self.subfolders: dict[Path, list[str]] = {}  # by SKILL.md
        self.waiting: set[Path] = set()  # half written, or edited during an outage
        self._store, self._mirror, self._database = store, store.mirror, store.database
        self._lock = threading.Lock()

    def record(
        self, skills: Sequence[Recordable], is_gone: Callable[[Path], bool] | None, *, patient: bool
    ) -> list[Change]:
        with self._lock:
            rows = self._mirror.latest().skills
            heirs = {s.key for s in skills if is_gone and _succeeds(rows.get(s.key), s, is_gone)}
            stamped = ((each, self._stamp(each)) for each in sorted(skills, key=lambda s: s.key))
            stale = [
                (skill, stamp)
                for skill, stamp in stamped
                if skill.key in heirs or stamp != _last_stamp(rows.get(skill.key), skill)
            ]
            self.waiting = {skill.path for skill, _ in stale}
            self._mirror.catch_up()  # refuses during an outage, even with nothing to record
            changes: list[Change | None] = []
            for start in range(0, len(stale), _SKILLS_A_TRANSACTION):
                with self._database.transaction():
                    # Two such transactions could each wait for a content that the other adds.
                    self._database.run("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
                    for skill, stamp in stale[start : start + _SKILLS_A_TRANSACTION]:
                        is_heir = skill.key in heirs
                        changes.append(self._try_to_record(skill, stamp, patient, is_heir))
            if is_gone:
                changes += self._removals(skills, is_gone)
        return [each for each in changes if each]

    def _stamp(self, skill: Recordable) -> str:
        listing = list_files(self._store.of(skill), skill.path)
        self.subfolders[skill.path] = listing.subfolders if listing else []
        return hash_text(skill.sha256 + (listing.stamp if listing else ""))[:16]

    def _try_to_record(
        self, skill: Recordable, stamp: str, patient: bool, is_heir: bool
    ) -> Change | None:
        """One folder that cannot be read does not hold up the rest."""
        try:
            with suppress(ConflictError):  # it changed while it was read
                return self._record(skill, stamp, patient, is_heir)
        except UnreachableError:
            raise
        except StorageError as error:
            self.waiting.discard(skill.path)
            warn_once(f"{skill.id} could not be recorded. {error}")
        return None

    def _record(self, skill: Recordable, stamp: str, patient: bool, is_heir: bool) -> Change | None:
        entity = PostgresEntity(self._store, skill.id, skill.origin.key)
        which = [skill.key, self._mirror.machine, _quoted(skill.path)]
        with entity._transaction() as transaction:
            copy, change = WorkingCopy(entity, skill.path, skill.read_bytes(exact=True)), None
            history = entity.history()
            is_restoring = copy.name in history.restoring
            is_behind = not (is_restoring or is_heir) and self._is_behind(copy, history, which)
            if not is_behind:
                change = record_skill(entity, skill, patient=patient)
                if change and change.kind == "settling":
                    return None
                self._store.shared.name_file(skill.key, skill.path)
            if is_restoring:  # recording has finished that rollback
                copy = WorkingCopy.read(entity, skill.path)
            self._database.run(
                """INSERT INTO copies
                SELECT key, %s, %s, %s, %s, %s, CASE WHEN %s THEN published END
                FROM skills WHERE key = %s ON CONFLICT (skill, machine, path)
                DO UPDATE SET (hash, files, stamp, version)
                    = (excluded.hash, excluded.files, excluded.stamp, excluded.version)""",
                [*which[1:], *_hashes(copy), stamp, not is_behind, skill.key],
            )
            transaction.skills.add(skill.key)
        self.waiting.discard(skill.path)
        return change

    def _is_behind(self, copy: WorkingCopy, history: History, which: list[str]) -> bool:
        if not copy.entity.is_shared:
            return False
        is_published, content = SHARED in history.places, _hashes(copy)
        if history.current is None or (is_published and copy.holds(history.current)):
            return False
        sql = "SELECT hash, files FROM copies WHERE (skill, machine, path) = (%s, %s, %s)"
        if last := self._database.run(sql, which):
            return last == [content]
        earlier = (each for each in history.versions if each.hash == content[0])
        return is_published and any(map(copy.holds, earlier))

    def _removals(
        self, skills: Sequence[Recordable], is_gone: Callable[[Path], bool]
    ) -> Iterator[Change | None]:
        """A shared skill is withdrawn when no machine has a copy at another path."""
        live = {str(skill.path): skill for skill in skills}
        for row in self._mirror.view.skills.values():
            known = row.published
            for path in known.copies:
                now = live.get(path)
                is_renamed = now and now.key != known.key and now.origin.key == known.origin
                if is_renamed or (now is None and is_gone(Path(path))):
                    yield self._remove(known, Path(path))

    def _remove(self, known: Published, path: Path) -> Change | None:
        entity = PostgresEntity(self._store, known.id, known.origin)
        which = [known.key, _quoted(path)]
        with entity._transaction() as transaction:
            transaction.skills.add(known.key)
            was_there = self._database.value(
                "DELETE FROM copies WHERE (skill, path, machine) = (%s, %s, %s) RETURNING true",
                [*which, self._mirror.machine],
            )
            sql = "SELECT true FROM copies WHERE skill = %s AND path <> %s LIMIT 1"
            if not was_there or (entity.is_shared and self._database.value(sql, which)):
                return None
            # Another machine with this path may be this one under an earlier name, as a container
            # is. If it does have the current version, it now publishes that again.
            self._database.run(
                "DELETE FROM copies USING skills"
                " WHERE key = skill AND (skill, path) = (%s, %s) AND version = published",
                which,
            )
            return record_removal(entity, path)


def _hashes(copy: WorkingCopy) -> tuple[str, str]:
    return hash_of(copy.text or b""), digest_of_files(copy.files)


def _succeeds(row: SkillRow | None, skill: Recordable, is_gone: Callable[[Path], bool]) -> bool:
    """Say whether *skill* takes the place of a deleted copy here that held the current version."""
    return row is not None and any(
        path != str(skill.path) and row.published.is_in(copy) and is_gone(Path(path))
        for path, copy in row.published.copies.items()
    )


def _last_stamp(row: SkillRow | None, skill: Recordable) -> str | None:
    copy = row.published.copies.get(str(skill.path)) if row else None
    return copy.stamp if copy else None


def _quoted(path: Path | str) -> str:
    return quote(str(path), errors="surrogateescape")
