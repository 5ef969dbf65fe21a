"""Clustering the library into small titled groups of related skills, for the map."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sea.index.terms import split_words
from sea.routing.overlap import LEAST_STRENGTH, Overlap
from sea.server.dashboard.listing import Row
from sea.skills.skill import Skill

Edge = tuple[str, str, str]  # as `Graph.edges` gives them
Kind = Literal["competes", "related", "alike"]

ALIKE = 0.25  # the least overlap that counts for clustering; far below that of competing skills
SHEET = 350  # the most skills on one page
_PULL = {"requires": 0.5, "names": 0.15, "used_with": 0.05}
_RIVALS_PULL = 3  # times their overlap, so that they are seen side by side
_TIES_SHOWN = 2  # of each skill, besides its rivals; more would make the map unreadable


class Tie(NamedTuple):
    one: str  # a skill's key, as is the next
    other: str
    kind: Kind
    pull: float
    words: tuple[str, ...] = ()  # that rivals compete on
    minor: bool = False  # shown only while one of its skills is pointed at


class Node(NamedTuple):
    key: str
    id: str
    uses: int
    muted: bool


@dataclass(frozen=True, slots=True)
class Group:
    title: str
    nodes: tuple[Node, ...]  # close ones stand together


@dataclass(frozen=True, slots=True, eq=False)
class Sheet:
    groups: tuple[Group, ...]
    ties: tuple[Tie, ...]  # with both ends on this sheet
    loners: tuple[Node, ...]

    @property
    def nodes(self) -> list[Node]:
        return [*(node for group in self.groups for node in group.nodes), *self.loners]


@dataclass(frozen=True, slots=True)
class SkillMap:
    sheets: tuple[Sheet, ...]
    rivalries: Mapping[str, list[Tie]]  # by either skill's key, the strongest first
    competing_pairs: Sequence[Tie]  # the strongest first
    made_from: object = field(repr=False)

    @classmethod
    def of(
        cls,
        rows: Mapping[str, Row],
        overlaps: Sequence[Overlap],
        edges: Sequence[Edge],
        *,
        last: SkillMap | None = None,
    ) -> SkillMap:
        """Return *last* itself if nothing that a map shows has changed."""
        nodes = {key: Node(key, r.skill.id, r.uses, bool(r.mute)) for key, r in rows.items()}
        if last and last.made_from == (nodes, overlaps, edges):
            return last
        ties = [tie for tie in _ties(overlaps, edges) if tie.one in nodes and tie.other in nodes]
        contests = [tie for tie in ties if tie.kind == "competes"]
        rivalries: dict[str, list[Tie]] = {}
        for tie in contests:
            rivalries.setdefault(tie.one, []).append(tie)
            rivalries.setdefault(tie.other, []).append(tie._replace(one=tie.other, other=tie.one))
        sheets = tuple(_sheets(_groups(rows, nodes, ties), _with_minor_marked(ties)))
        return cls(sheets, rivalries, contests, (nodes, overlaps, edges))


def _ties(overlaps: Iterable[Overlap], edges: Iterable[Edge]) -> list[Tie]:
    """Return one tie for each pair, the strongest first. Competing outweighs any other kind."""
    ties: dict[frozenset[str], Tie] = {}
    for each in overlaps:
        kind: Kind = "competes" if each.strength >= LEAST_STRENGTH else "alike"
        pair = each.skill.key, each.rival.key
        ties[frozenset(pair)] = Tie(*pair, kind, each.strength, each.words)
    for one, relation, other in edges:
        tie = ties.get(frozenset((one, other)), Tie(one, other, "related", 0))
        if tie.kind != "competes":
            pull = 1 - (1 - tie.pull) * (1 - _PULL[relation])
            ties[frozenset((one, other))] = tie._replace(kind="related", pull=pull)
    return sorted(ties.values(), key=lambda tie: (tie.kind != "competes", -tie.pull))


def _with_minor_marked(ties: Sequence[Tie]) -> list[Tie]:
    shown: Counter[str] = Counter()
    marked = []
    for tie in ties:
        minor = tie.kind != "competes" and min(shown[tie.one], shown[tie.other]) >= _TIES_SHOWN
        shown.update(() if minor else (tie.one, tie.other))
        marked.append(tie._replace(minor=minor))
    return [tie for tie in marked if tie.kind != "alike" or not tie.minor]


def _groups(rows: Mapping[str, Row], nodes: Mapping[str, Node], ties: Sequence[Tie]) -> list[Group]:
    """Return the most used first, and last those of one skill."""
    pulls = ((t.one, t.other, t.pull * (_RIVALS_PULL if t.kind == "competes" else 1)) for t in ties)
    clusters = _cluster(nodes, pulls)
    named = _titles([[rows[key].skill for key in keys] for keys in clusters])
    groups = [
        Group(title, tuple(nodes[key] for key in keys))
        for title, keys in zip(named, clusters, strict=True)
    ]
    return sorted(
        groups,
        key=lambda g: (len(g.nodes) == 1, -sum(node.uses for node in g.nodes), -len(g.nodes)),
    )


def _sheets(groups: Sequence[Group], ties: Sequence[Tie]) -> Iterator[Sheet]:
    parts: list[list[Group]] = []
    room = 0
    for group in groups:
        if len(group.nodes) > room:
            parts.append([])
            room = SHEET
        parts[-1].append(group)
        room -= len(group.nodes)
    for part in parts:
        keys = {node.key for group in part for node in group.nodes}
        yield Sheet(
            groups=tuple(group for group in part if len(group.nodes) > 1),
            ties=tuple(tie for tie in ties if tie.one in keys and tie.other in keys),
            loners=tuple(group.nodes[0] for group in part if len(group.nodes) == 1),
        )


_LARGEST = 18
_LEAST_LINKAGE = 0.2
_NAME_WEIGHT = 2  # a word of a skill's name counts as this many of its description
_WORDS_READ = 25  # of a description; the rest tends to say what the skill is not for


def _cluster(keys: Iterable[str], pulls: Iterable[tuple[str, str, float]]) -> list[list[str]]:
    """Agglomerative clustering: keep joining the two most strongly linked groups, up to a size."""
    groups = {key: [key] for key in keys}
    between: dict[str, dict[str, float]] = {key: {} for key in groups}
    for one, other, pull in pulls:
        between[one][other] = between[other][one] = pull

    def linkage(one: str, other: str) -> float:
        return between[one][other] / math.sqrt(len(groups[one]) * len(groups[other]))

    queue = [(-linkage(a, b), a, b) for a in groups for b in between[a] if a < b]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= _LEAST_LINKAGE:
        queued, one, other = heapq.heappop(queue)
        is_current = one in groups and other in groups and -queued == linkage(one, other)
        if not is_current or len(groups[one]) + len(groups[other]) > _LARGEST:
            continue
        groups[one] += groups.pop(other)
        for third, pull in between.pop(other).items():
            del between[third][other]
            if third != one:
                between[one][third] = between[third][one] = between[one].get(third, 0) + pull
        for third in between[one]:
            heapq.heappush(queue, (-linkage(one, third), one, third))
    return list(groups.values())


def _titles(groups: Sequence[Sequence[Skill]]) -> list[str]:
    """Title each group with two words from its names, that its skills share and others lack."""
    counts = [_word_counts(group) for group in groups]
    everywhere: Counter[str] = Counter()
    for each in counts:
        everywhere.update(each)
    return [_title(group, each, everywhere) for group, each in zip(groups, counts, strict=True)]


def _word_counts(group: Sequence[Skill]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for skill in group:
        counts.update(set(split_words(skill.description.casefold())[:_WORDS_READ]))
        counts.update(dict.fromkeys(split_words(skill.id.casefold()), _NAME_WEIGHT))
    return counts


def _title(group: Sequence[Skill], counts: Mapping[str, int], everywhere: Mapping[str, int]) -> str:
    words = {word for skill in group for word in split_words(skill.id.casefold())}
    best = sorted(words, key=lambda word: (-(counts[word] ** 2) / everywhere[word], word))
    others = [word for word in best if word[:4] != best[0][:4]]  # not "test" after "testing"
    return ", ".join(best[:1] + others[:1]) or group[0].id
