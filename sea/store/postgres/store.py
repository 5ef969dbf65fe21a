"""`PostgresStore`: the store that the machines of a fleet share."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sea.errors import StorageError
from sea.store.decisions import JudgeStats
from sea.store.entity import Recordable, is_personal
from sea.store.files.layout import Layout
from sea.store.files.trash import TrashFolder
from sea.store.home import Home
from sea.store.overrides import NO_OVERRIDES, Overrides
from sea.store.postgres.database import NO_FLUSH
from sea.store.postgres.entity import ALL_STATES, PostgresEntity, Preloaded, Remembered
from sea.store.postgres.library import LibraryRows, Publisher
from sea.store.postgres.mirror import Mirror, SkillRow
from sea.store.postgres.tables import (
    ConversationRows,
    DecisionRows,
    NoteRows,
    TenantRows,
    VectorRows,
)
from sea.store.recording import Change
from sea.store.store import Changes, Cursor, Store, StoreStatus
from sea.store.versions import short_hash
from sea.text.records import from_json, to_json

if TYPE_CHECKING:
    from sea.store.store import Matrix

_CONVERSATION_DAYS, _VECTOR_DAYS = 30, 180  # after the last use
_ROWS_A_PRUNE = 2000


class _Cursor(NamedTuple):
    generation: tuple[str, int]  # with the database's id
    lessons: int


class PostgresStore(Store):
    """The trash stays in the home, since it holds one machine's folders exactly as they were."""

    shared: LibraryRows

    def __init__(self, home: Home, url: str, *, event_days: int) -> None:
        super().__init__(home)
        self.mirror = Mirror(url, home)
        self.database = self.mirror.database
        self.notes = NoteRows(self.mirror)
        self.tenants = TenantRows(self.mirror)
        self.trash = TrashFolder(Layout.of(home))
        self.vectors = VectorRows(self.database, "vectors")
        self.decisions = DecisionRows(self.database, self.prune)
        self.conversations = ConversationRows(self.database)
        self.shared = LibraryRows(self)
        self.preloaded = Preloaded()
        self._publisher = Publisher(self)
        self._event_days = event_days
        self._is_pruned = False
        self._indexed: dict[str, set[str]] = defaultdict(set)  # by model: what this process sent

    def status(self) -> StoreStatus:
        size = self.database.value(
            "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class"
            " WHERE relnamespace = 'sea'::regnamespace AND relkind = 'r'"
        )
        return StoreStatus(
            self.mirror.latest().generation, {"database": size}, None, self.database.name
        )

    def close(self) -> None:
        self.database.close()
        if "cache" in vars(self.shared):
            self.shared.cache.close()

    def lock(self, name: str) -> AbstractContextManager[None]:
        return self.database.lock(name)

    def prune(self) -> None:
        """Delete some of what is too old. Counters and mutes do not depend on the events."""
        for table, column, days in (
            ("events", "added", self._event_days),
            ("conversations", "used", _CONVERSATION_DAYS),
            ("vectors", "used", _VECTOR_DAYS),
            ("entries", "used", _VECTOR_DAYS),
        ):
            self.database.run(
                f"""DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM {table} WHERE {column} < current_date - {days}
                    ORDER BY {column} LIMIT {_ROWS_A_PRUNE} FOR UPDATE SKIP LOCKED
                )) RETURNING {NO_FLUSH}"""
            )

    # Skills

    @contextmanager
    def reading_all(self) -> Iterator[None]:
        with suppress(StorageError):  # each entity then fails by itself
            self.preloaded.rows = {row[0]: row[1:] for row in self.database.run(ALL_STATES)}
        try:
            yield
        finally:
            self.preloaded.rows = None

    def of_each(self, skills: Sequence[Recordable]) -> list[PostgresEntity]:
        return [PostgresEntity(self, skill.id, skill.origin.key) for skill in skills]

    def named(self, skill_id: str, origin: str) -> PostgresEntity:
        return PostgresEntity(self, skill_id, origin)

    def all(self, *, besides: Sequence[Recordable] = ()) -> list[PostgresEntity]:
        rows = self.mirror.latest().skills
        left = (rows[key].published for key in sorted(rows.keys() - {s.key for s in besides}))
        return [PostgresEntity(self, each.id, each.origin) for each in left]

    def _read_overrides(self, skills: Sequence[Recordable]) -> dict[str, Overrides]:
        rows = self.mirror.latest().skills
        muted = defaultdict(list)
        for row in rows.values():
            if row.state and row.state.get("mutes") and is_personal(row.published.origin):
                muted[row.published.id.casefold()].append(row)
        found = {}
        for skill in skills:
            own = self._overrides_in(rows.get(skill.key), skill.sha256)
            for row in muted.get(skill.id.casefold(), ()):
                if row.published.key != skill.key and (
                    is_personal(skill.origin.key) or short_hash(skill.sha256) in row.published.texts
                ):
                    own = own.but(mutes=own.mutes + self._overrides_in(row, "").mutes)
            found[skill.key] = own
        return found

    def _overrides_in(self, row: SkillRow | None, sha256: str) -> Overrides:
        if row is None or not (row.state or row.documents):
            return NO_OVERRIDES
        if sha256 not in row.overrides:
            row.overrides[sha256] = Remembered.of(self, row).overrides(sha256)
        return row.overrides[sha256]

    def record(
        self,
        skills: Sequence[Recordable],
        *,
        is_gone: Callable[[Path], bool] | None = None,
        patient: bool = False,
    ) -> list[Change]:
        changes = self._publisher.record(skills, is_gone, patient=patient)
        if not self._is_pruned:
            self._is_pruned = True
            self.prune()
        return changes

    @property
    def is_settling(self) -> bool:
        return bool(self._publisher.waiting)

    def subfolders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        known = self._publisher.subfolders
        return tuple(each for skill in skills for each in known.get(skill.path, ()))

    def publish_matrix(self, model: str, skills: Sequence[Recordable], matrix: Matrix) -> None:
        """The vectors are stored already, so this only notes which texts have one."""
        if new := {short_hash(skill.sha256) for skill in skills} - self._indexed[model]:
            self.database.run(
                """INSERT INTO indexed SELECT %(model)s, hash FROM (
                    SELECT unnest(%(new)b::text[]) EXCEPT SELECT hash FROM indexed
                    WHERE model = %(model)s ORDER BY 1
                ) new(hash) ON CONFLICT DO NOTHING""",
                {"model": model, "new": list(new)},
            )
            self._indexed[model] |= new

    def count_published(self, model: str | None, skills: Sequence[Recordable]) -> int:
        rows = self.database.run("SELECT hash FROM indexed WHERE model = %s", [model])
        hashes = {each for (each,) in rows}
        return sum(short_hash(skill.sha256) in hashes for skill in skills)

    # Changes

    def changes(self, cursor: Cursor | None = None) -> Changes:
        view = self.mirror.view if cursor else self.mirror.latest()
        now = _Cursor((view.id, view.generation), view.lessons)
        if not isinstance(cursor, _Cursor):
            return Changes(Cursor(now), True, None)
        missed = view.lessons - cursor.lessons
        is_known = 0 <= missed <= len(view.news)
        lessons = frozenset(view.news[len(view.news) - missed :]) if is_known else None
        return Changes(Cursor(now), now.generation != cursor.generation, lessons)

    def announce(
        self, skill_ids: Iterable[str], *, seen: Cursor | None = None, only_texts: bool = False
    ) -> Cursor | None:
        with self.database.transaction() as transaction:
            transaction.announces = True
        database, generation = self.mirror.view.id, transaction.generation
        if isinstance(seen, _Cursor) and seen.generation == (database, generation - 1):
            return Cursor(seen._replace(generation=(database, generation)))
        return None

    # Messages

    def judge_stats(self) -> JudgeStats:
        with suppress(StorageError, ValueError):
            stored = self.database.value("SELECT value FROM settings WHERE name = 'judge'")
            return from_json(stored or "", JudgeStats)
        return JudgeStats()

    def save_judge_stats(self, stats: JudgeStats) -> None:
        self.database.run(
            "INSERT INTO settings VALUES ('judge', %s)"
            f" ON CONFLICT (name) DO UPDATE SET value = excluded.value RETURNING {NO_FLUSH}",
            [to_json(stats)],
        )

    def _message_key(self, *, create: bool | bytes) -> bytes | None:
        key = self.mirror.view.message_key or self.mirror.latest().message_key
        if key or not create:
            return key
        with self.database.transaction() as transaction:
            transaction.is_marked = True
            ((key,),) = self.database.run(
                "UPDATE clock SET message_key = coalesce(message_key, %s) RETURNING message_key",
                [create if isinstance(create, bytes) else secrets.token_hex().encode()],
            )
        return bytes(key)
