"""The skill graph as one agent and library see it: importance, neighbours and what comes next."""

from __future__ import annotations

import json
import math
import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sea.config import ProceduralSettings
from sea.memory.note import Note
from sea.memory.references import Kind, Metadata, missing_for, name_index
from sea.phrases import plural
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.cache import Database
from sea.text.encoding import encodable
from sea.text.records import from_json

Relation = Literal["requires", "required_by", "names", "named_by"]

_REVERSE: dict[Relation, Relation] = {"requires": "required_by", "names": "named_by"}

_SKILL = "(SELECT id FROM entities WHERE type = 'skill' AND key = :key)"

_DAY_S = 24 * 3600
_HALFWAY = 10  # the uses that lift a skill halfway from where it started to 1

# The assumed probability that the other skill is wanted too. For co-use it is measured.
_BY_RELATION: dict[Relation, tuple[float, str]] = {
    "requires": (0.9, "required by {}"),
    "required_by": (0.2, "requires {}"),
    "names": (0.25, "named by {}"),
    "named_by": (0.1, "names {}"),
}
_SHARING_STRENGTH = 0.05
_MAX_SHARING = 5  # a tool that more skills use than this, such as git, says nothing about them
_BUNDLE_FOLDERS = ("scripts/", "references/", "assets/")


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


@dataclass(frozen=True, slots=True)
class SkillStats:
    skill: Skill
    importance: float
    uses: int
    last_used: datetime | None
    links: int  # the skills and notes that it has an edge with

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
    """A view for one request. It caches what it reads, and measures ages from its creation."""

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


def importance(settings: ProceduralSettings, *, uses: int, links: int, idle_s: float) -> float:
    """How much a skill matters to an agent. It orders lists, and is never an input to routing.

    Links count by their logarithm, so that a table of contents cannot outrank real use.
    """
    weight = uses + math.log2(1 + links)
    start = settings.importance_on_install
    peak = start + (1 - start) * weight / (weight + _HALFWAY)
    idle_days = max(0, int(idle_s // _DAY_S))
    return round(max(settings.min_importance, peak * settings.decay_rate**idle_days), 4)


class Reason(NamedTuple):
    kind: str
    text: str  # worded to follow the neighbour's name
    strength: float


@dataclass(frozen=True, slots=True)
class Neighbour:
    skill: Skill
    reasons: tuple[Reason, ...]
    importance: float

    @property
    def strength(self) -> float:
        """From 0 to 1. The reasons combine as independent probabilities."""
        return 1 - math.prod(1 - reason.strength for reason in self.reasons)

    @property
    def weight(self) -> float:
        return round(self.strength * self.importance, 4)

    def to_dict(self) -> dict[str, Any]:
        return {
            "skill": self.skill.id,
            "path": str(self.skill.path),
            "reasons": [{"kind": each.kind, "text": each.text} for each in self.reasons],
            "importance": self.importance,
            "weight": self.weight,
        }


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    skills: list[Neighbour]
    notes: list[Note]
    tools: list[str]
    files: list[str]
    missing: list[str]  # what it requires, and the library lacks

    def to_dict(self) -> dict[str, Any]:
        return {
            "related": [each.to_dict() for each in self.skills],
            "notes": [{"title": note.title, "path": str(note.path)} for note in self.notes],
            "tools": self.tools,
            "files": self.files,
            "missing": self.missing,
        }


def neighbourhood(graph: Graph, skill: Skill) -> Neighbourhood:
    tools, files = graph.targets(skill, "tool"), graph.targets(skill, "file")
    reasons = [
        *_from_text(graph, skill),
        *_used_with(graph, skill),
        # A tool with a capital, such as Read, is the host's own, and every skill has it.
        *_sharing(graph, "tool", [tool for tool in tools if not tool[0].isupper()]),
        *_sharing(graph, "file", [file for file in files if not _is_bundled(file, skill)]),
    ]
    return Neighbourhood(
        skills=_neighbours(graph, reasons, {skill.key}),
        notes=graph.mentions(skill),
        tools=tools,
        files=files,
        missing=missing_for(skill, graph.library),
    )


def suggest(
    graph: Graph, in_use: Sequence[Skill], *, muted: Collection[str], limit: int
) -> list[Neighbour]:
    """Return what tends to come next. With nothing in use, the most important skills."""
    if in_use:
        reasons = [each for s in in_use for each in (*_from_text(graph, s), *_used_after(graph, s))]
        found: Iterable[Neighbour] = _neighbours(graph, reasons, {skill.key for skill in in_use})
    else:
        reason = Reason("important", "among the most important", 1)
        found = (Neighbour(each.skill, (reason,), each.importance) for each in graph.ranked())
    return [each for each in found if each.skill.automatic and each.skill.key not in muted][:limit]


def _neighbours(
    graph: Graph, reasons: Iterable[tuple[str, Reason]], left_out: Collection[str]
) -> list[Neighbour]:
    by_key: dict[str, list[Reason]] = {}
    for key, reason in reasons:
        by_key.setdefault(key, []).append(reason)
    neighbours = [
        Neighbour(skill, tuple(found), graph.stats(skill).importance)
        for key, found in by_key.items()
        if key not in left_out and (skill := graph.library.get(key))
    ]
    return sorted(neighbours, key=lambda each: (-each.weight, each.skill.id))


def _from_text(graph: Graph, skill: Skill) -> Iterator[tuple[str, Reason]]:
    for key, relations in graph.relations(skill).items():
        # "requires" implies "names", so the weaker relation is not counted too.
        implied = {"names"} if "requires" in relations else set()
        implied |= {"named_by"} if "required_by" in relations else set()
        for relation, (strength, text) in _BY_RELATION.items():
            if relation in relations and relation not in implied:
                yield key, Reason(relation, text.format(skill.id), strength)


def _used_with(graph: Graph, skill: Skill) -> Iterator[tuple[str, Reason]]:
    total = graph.conversations(skill)
    for key, co_use in graph.co_use(skill).items():
        text = f"used with {skill.id} in {_share(co_use.conversations, total)}"
        yield key, Reason("used_with", text, co_use.conversations / (total + 1))


def _used_after(graph: Graph, skill: Skill) -> Iterator[tuple[str, Reason]]:
    total = graph.conversations(skill)
    for key, co_use in graph.co_use(skill).items():
        if co_use.afterwards:
            text = f"used after {skill.id} in {_share(co_use.afterwards, total)}"
            yield key, Reason("used_after", text, co_use.afterwards / (total + 1))
        else:
            text = f"used before {skill.id} in {_share(co_use.conversations, total)}"
            yield key, Reason("used_with", text, co_use.conversations / (total + 1) / 4)


def _is_bundled(file: str, skill: Skill) -> bool:
    """Say whether *file* is the skill's own. Two skills' own scripts/run.sh are not one file."""
    return file.startswith(_BUNDLE_FOLDERS) or os.path.lexists(skill.folder / file)


def _sharing(graph: Graph, kind: Kind, named: list[str]) -> Iterator[tuple[str, Reason]]:
    shared: dict[str, list[str]] = {}
    for target, skills in graph.naming(kind, named).items():
        for other in skills if len(skills) <= _MAX_SHARING else ():
            shared.setdefault(other.key, []).append(target)
    for key, targets in shared.items():
        yield key, Reason(kind, f"also uses {', '.join(targets)}", _SHARING_STRENGTH)


def _share(count: int, total: int) -> str:
    return f"{count} of {plural(total, 'conversation')}"
