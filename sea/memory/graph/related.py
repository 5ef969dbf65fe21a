"""A skill's neighbours, and the skills that tend to come next, each with its reasons."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sea.memory.graph.graph import Graph, Relation
from sea.memory.graph.references import Kind, missing_for
from sea.memory.note import Note
from sea.phrases import plural
from sea.skills.skill import Skill

# The assumed chance that the other skill is wanted too. For co-use, it is counted instead.
_WRITTEN: dict[Relation, tuple[float, str]] = {
    "requires": (0.9, "required by {}"),
    "required_by": (0.2, "requires {}"),
    "names": (0.25, "named by {}"),
    "named_by": (0.1, "names {}"),
}
_SHARED = 0.05
_MOST_SHARING = 5  # a tool that more skills use than this, such as git, says nothing about them
_BUNDLE_FOLDERS = ("scripts/", "references/", "assets/")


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
        *_written(graph, skill),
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
    graph: Graph, in_use: Sequence[Skill], *, muted: Collection[str] = (), limit: int = 5
) -> list[Neighbour]:
    """Return what tends to come next. With nothing in use, the most important skills."""
    if in_use:
        reasons = [each for s in in_use for each in (*_written(graph, s), *_used_after(graph, s))]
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


def _written(graph: Graph, skill: Skill) -> Iterator[tuple[str, Reason]]:
    for key, relations in graph.relations(skill).items():
        # Whoever requires a skill also names it, which adds nothing.
        implied = {"names"} if "requires" in relations else set()
        implied |= {"named_by"} if "required_by" in relations else set()
        for relation, (strength, text) in _WRITTEN.items():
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
    """Two skills that each have a scripts/run.sh share nothing."""
    return file.startswith(_BUNDLE_FOLDERS) or os.path.lexists(skill.folder / file)


def _sharing(graph: Graph, kind: Kind, named: list[str]) -> Iterator[tuple[str, Reason]]:
    shared: dict[str, list[str]] = {}
    for target, skills in graph.naming(kind, named).items():
        for other in skills if len(skills) <= _MOST_SHARING else ():
            shared.setdefault(other.key, []).append(target)
    for key, targets in shared.items():
        yield key, Reason(kind, f"also uses {', '.join(targets)}", _SHARED)


def _share(count: int, total: int) -> str:
    return f"{count} of {plural(total, 'conversation')}"
