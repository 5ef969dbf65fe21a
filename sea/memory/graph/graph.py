"""Reading the graph for one agent and one library."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sea.config import ProceduralSettings
from sea.memory.graph.metadata import Metadata
from sea.memory.graph.references import Kind, name_index
from sea.memory.note import Note
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.cache import Database
from sea.text.encoding import encodable
from sea.text.records import from_json

Relation = Literal["requires", "required_by", "names", "named_by"]

_REVERSE: dict[Relation, Relation] = {"requires": "required_by", "names": "named_by"}


@dataclass(frozen=True, slots=True)
class TextEdges:
    """The stored names, resolved within one library. Both mappings are by a skill's key."""

    skills: dict[str, dict[str, set[Relation]]] = field(default_factory=dict)
    notes: dict[str, dict[str, Note]] = field(default_factory=dict)

    def join(self, source: str, relation: Relation, target: str) -> None:
        self.skills.setdefault(source, {}).setdefault(target, set()).add(relation)
        self.skills.setdefault(target, {}).setdefault(source, set()).add(_REVERSE[relation])


def note_key(note: Note) -> str:
    return json.dumps(str(note.path))


def read_text_edges(database: Database, library: Library, notes: Sequence[Note]) -> TextEdges:
    names = name_index(library)
    visible = {note_key(note): note for note in notes}
    edges = TextEdges()
    for written_in, key, relation, name in database.read(
        """SELECT type, key, kind, target FROM edges JOIN entities ON id = entity
        WHERE target IN (SELECT value FROM json_each(?)) AND kind IN ('requires', 'names')""",
        (json.dumps(list(names.by_name)),),
    ):
        if written_in == "note":
            if key in visible and (target := names.resolve(name)):
                edges.notes.setdefault(target.key, {})[key] = visible[key]
        elif (writer := library.get(key)) and (target := names.resolve(name, writer)):
            edges.join(key, relation, target.key)
    return edges


_SKILL = "(SELECT id FROM entities WHERE type = 'skill' AND key = :key)"


@dataclass(frozen=True, slots=True)
class SkillStats:
    skill: Skill
    importance: float
    uses: int
    last_used: datetime | None
    links: int  # the skills and notes that it is joined to

    def to_dict(self) -> dict[str, Any]:
        return {
            "importance": self.importance,
            "use_count": self.uses,
            "last_used": self.last_used and self.last_used.isoformat(),
            "links": self.links,
        }


class CoUse(NamedTuple):
    """How often another skill was used in the same conversation as this one."""

    conversations: int
    afterwards: int  # of those, the ones in which it was used after this one


class _Usage(NamedTuple):
    uses: int = 0
    last_at: float | None = None
    installed_at: float | None = None


class Graph:
    """Made for one request: it reads each thing once, and fixes the time when it is made."""

    def __init__(
        self,
        database: Database,
        library: Library,
        text: TextEdges,
        agent: str,
        settings: ProceduralSettings,
    ) -> None:
        self.library = library
        self.agent = encodable(agent)
        self._database = database
        self._text = text
        self._settings = settings
        self._now = time.time()

    def metadata(self, skill: Skill) -> Metadata | None:
        """None for a skill that has not been reconciled yet."""
        rows = self._read(f"SELECT metadata FROM skills WHERE entity = {_SKILL}", skill)
        return from_json(rows[0][0], Metadata) if rows else None

    def stats(self, skill: Skill) -> SkillStats:
        usage = self._usage(f"AND id = {_SKILL}", skill)
        return self._stats(skill, usage.get(skill.key, _Usage()), self.co_use(skill))

    def ranked(self) -> list[SkillStats]:
        """Return every skill, the most important first."""
        usage, co_use = self._usage(), self._all_co_use
        all_stats = [
            self._stats(skill, usage.get(skill.key, _Usage()), co_use.get(skill.key, {}))
            for skill in self.library.skills
        ]
        return sorted(all_stats, key=lambda each: (-each.importance, -each.uses, each.skill.id))

    def relations(self, skill: Skill) -> Mapping[str, set[Relation]]:
        """Return, by key, the skills that this one's text names, or whose text names it."""
        return self._text.skills.get(skill.key, {})

    def mentions(self, skill: Skill) -> list[Note]:
        return [note for _, note in sorted(self._text.notes.get(skill.key, {}).items())]

    def co_use(self, skill: Skill) -> Mapping[str, CoUse]:
        """Return, by key, the skills that this agent used in a conversation with this one."""
        return self._co_use(f"AND one.entity = {_SKILL}", skill).get(skill.key, {})

    def conversations(self, skill: Skill) -> int:
        mine = f"entity = {_SKILL} AND agent_id = :agent AND conversation != ''"
        return int(self._read(f"SELECT count(*) FROM uses WHERE {mine}", skill)[0][0])

    def used_in(self, hashed_conversation: str) -> list[Skill]:
        rows = self._database.read(
            """SELECT key FROM uses JOIN entities ON id = entity
            WHERE agent_id = ? AND conversation = ? ORDER BY first_at""",
            (self.agent, hashed_conversation),
        )
        return [skill for (key,) in rows if (skill := self.library.get(key))]

    def targets(self, skill: Skill, kind: Kind) -> list[str]:
        """Return the tools or files that the skill names."""
        sql = f"SELECT target FROM edges WHERE entity = {_SKILL} AND kind = :kind ORDER BY target"
        return [target for (target,) in self._read(sql, skill, kind=kind)]

    def naming(self, kind: Kind, targets: list[str]) -> dict[str, list[Skill]]:
        """Return the skills that name each of these tools or files."""
        found: dict[str, list[Skill]] = {}
        for target, key in self._database.read(
            """SELECT target, key FROM edges JOIN entities ON id = entity
            WHERE target IN (SELECT value FROM json_each(?)) AND kind = ? ORDER BY target, key""",
            (json.dumps(targets), kind),
        ):
            if skill := self.library.get(key):
                found.setdefault(target, []).append(skill)
        return found

    def edges(self) -> Iterator[tuple[str, str, str]]:
        """Yield each edge between two skills once, as (key, relation, key)."""
        for key, others in sorted(self._text.skills.items()):
            for other, relations in sorted(others.items()):
                yield from (
                    (key, each, other) for each in ("requires", "names") if each in relations
                )
        for key, co_use in sorted(self._all_co_use.items()):
            yield from ((key, "used_with", other) for other in sorted(co_use) if key < other)

    def _stats(self, skill: Skill, usage: _Usage, co_use: Mapping[str, CoUse]) -> SkillStats:
        links = len({*self.relations(skill), *co_use}) + len(self._text.notes.get(skill.key, ()))
        active_at = usage.last_at or usage.installed_at or self._now
        value = importance(
            self._settings, uses=usage.uses, links=links, idle_s=self._now - active_at
        )
        last_used = datetime.fromtimestamp(usage.last_at, UTC) if usage.last_at else None
        return SkillStats(skill, value, usage.uses, last_used, links)

    def _usage(self, condition: str = "", skill: Skill | None = None) -> dict[str, _Usage]:
        rows = self._read(
            f"""SELECT key, coalesce(sum(count), 0), max(last_at), installed_at
            FROM entities JOIN skills ON skills.entity = id {condition}
            LEFT JOIN uses ON uses.entity = id AND agent_id = :agent GROUP BY id""",
            skill,
        )
        return {key: _Usage(*usage) for key, *usage in rows}

    @cached_property
    def _all_co_use(self) -> dict[str, dict[str, CoUse]]:
        return self._co_use()

    def _co_use(
        self, condition: str = "", skill: Skill | None = None
    ) -> dict[str, dict[str, CoUse]]:
        co_use: dict[str, dict[str, CoUse]] = {}
        for key, other, *counts in self._read(
            f"""SELECT (SELECT key FROM entities WHERE id = one.entity),
                (SELECT key FROM entities WHERE id = other.entity),
                count(*), sum(other.last_at > one.first_at)
            FROM uses AS one JOIN uses AS other USING (agent_id, conversation)
            WHERE agent_id = :agent AND conversation != '' AND one.entity != other.entity
            {condition} GROUP BY one.entity, other.entity""",
            skill,
        ):
            if self.library.get(key) and self.library.get(other):
                co_use.setdefault(key, {})[other] = CoUse(*counts)
        return co_use

    def _read(self, sql: str, skill: Skill | None, **more: str) -> list[Any]:
        return self._database.read(sql, {"agent": self.agent, "key": skill and skill.key, **more})


_DAY_S = 24 * 3600
_HALFWAY = 10  # the uses that lift a skill halfway from where it started to 1


def importance(settings: ProceduralSettings, *, uses: int, links: int, idle_s: float) -> float:
    """How much a skill matters to an agent. It orders lists, and is never an input to routing.

    Links count by their logarithm, so that a table of contents cannot outrank real use.
    """
    weight = uses + math.log2(1 + links)
    start = settings.importance_on_install
    peak = start + (1 - start) * weight / (weight + _HALFWAY)
    idle_days = max(0, int(idle_s // _DAY_S))
    return round(max(settings.min_importance, peak * settings.decay_rate**idle_days), 4)
