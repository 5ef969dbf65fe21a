"""The library as a table, sorted every way in advance, so that a page only picks its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from markupsafe import Markup

from sea.engine import Engine
from sea.ops.control import mute_on, mutes_of
from sea.ops.skill_checks import Finding, check_warnings
from sea.ops.subjects import Subject
from sea.skills.scope import name_in_key
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.overrides import Mute
from sea.store.stored import hash_text
from sea.text.encoding import encodable


@dataclass(frozen=True, slots=True)
class LibraryRow:
    skill: Skill
    entity: Entity
    origin: str
    words: str  # its id and description, folded, for the filter
    importance: float | None  # None while the graph is off, or still being built
    findings: Sequence[Finding]
    uses: int = 0
    last_used: datetime | None = None
    mute: Mute | None = None
    revision: str = ""  # of its mutes

    def as_of_now(self, engine: Engine) -> LibraryRow:
        state, mutes = self.entity.state(), mutes_of(engine, Subject(self.entity, self.skill))
        return replace(
            self,
            uses=state.total_activations,
            last_used=state.last_activated,
            mute=mute_on(engine, mutes),
            revision=hash_text(repr(mutes))[:12],
        )


ORDERS: dict[str, Callable[[LibraryRow], Any]] = {
    "use": lambda row: -row.uses,
    "name": lambda row: row.skill.id.casefold(),
    "origin": lambda row: row.origin,
    "last": lambda row: -row.last_used.timestamp() if row.last_used else 0,
    "importance": lambda row: -(row.importance or 0),
    "findings": lambda row: -len(row.findings),
}
VIEWS: dict[str, Callable[[LibraryRow], object]] = {
    "all": lambda row: True,
    "findings": lambda row: row.findings,
    "unused": lambda row: not row.uses,
    "muted": lambda row: row.mute,
}


class LibraryTable:
    def __init__(
        self,
        engine: Engine,
        importance: Mapping[str, float],
        findings: Mapping[str, Sequence[Finding]],
    ) -> None:
        self.library = library = engine.library
        with engine.store.reading_all():
            rows = [
                LibraryRow(
                    skill=skill,
                    entity=entity,
                    origin=origin_label(skill),
                    words=f"{skill.id} {skill.description}".casefold(),
                    importance=importance.get(skill.key),
                    findings=findings.get(skill.id, ()),
                ).as_of_now(engine)
                for skill, entity in zip(library, engine.store.of_each(library.skills), strict=True)
            ]
        rows.sort(key=ORDERS["name"])
        self.rows = {row.skill.key: row for row in rows}
        self.origins = sorted(Counter(row.origin for row in rows).items())
        views = {view: list(filter(admits, rows)) for view, admits in VIEWS.items()}
        self.counts = {view: len(admitted) for view, admitted in views.items()}
        # A file that does not load has no row, and is the first thing to fix.
        self._unloaded = [each for each in check_warnings(library) if each.kind == "not_loaded"]
        self.counts["findings"] += len(self._unloaded)
        self._sorted = {
            (view, order): sorted(admitted, key=key)
            for view, admitted in views.items()
            for order, key in ORDERS.items()
        }

    @cached_property
    def options(self) -> Markup:
        """The ids for a `<datalist>`. Thousands are too slow to render on each page."""
        option = Markup('<option value="{}">')
        return Markup().join(option.format(encodable(row.skill.id)) for row in self.rows.values())

    def unloaded_with(self, text: str) -> list[Finding]:
        words = text.casefold().split()
        return [f for f in self._unloaded if all(word in f.problem.casefold() for word in words)]

    def select(
        self, view: str, order: str, *, reverse: bool = False, origin: str = "", text: str = ""
    ) -> Sequence[LibraryRow]:
        rows = self._sorted[view, order]
        if origin:
            rows = [row for row in rows if row.origin == origin]
        for word in text.casefold().split():
            rows = [row for row in rows if word in row.words]
        return rows[::-1] if reverse else rows


def origin_label(skill: Skill) -> str:
    """Leave out the hash that ends a project's or a root's key."""
    origin = skill.origin
    if origin.kind == "root":
        return name_in_key(origin.name)
    return "project" if origin.kind == "project" else str(origin)
