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
from sea.server.dashboard.listing import LibraryRow
from sea.skills.skill import Skill

Edge = tuple[str, str, str]  # as `Graph.edges` gives them
Kind = Literal["competes", "related", "alike"]

ALIKE = 0.25  # the least overlap that counts for clustering; far below that of competing skills
PAGE_SIZE = 350  # the most skills on one page
_WEIGHT = {"requires": 0.5, "names": 0.15, "used_with": 0.05}
_RIVALS_WEIGHT = 3  # times their overlap, so that rivals land in one group
_LINKS_SHOWN = 2  # of each skill, besides its rivals; more would make the map unreadable


class Link(NamedTuple):
    one: str  # a skill's key, as is the next
    other: str
    kind: Kind
    weight: float
    words: tuple[str, ...] = ()  # that rivals compete on
    minor: bool = False  # shown only while the pointer is on one of its skills


class MapNode(NamedTuple):
    key: str
    id: str
    uses: int
    muted: bool


@dataclass(frozen=True, slots=True)
class Cluster:
    title: str
    nodes: tuple[MapNode, ...]  # similar ones are adjacent


@dataclass(frozen=True, slots=True, eq=False)
class MapPage:
    groups: tuple[Cluster, ...]
    links: tuple[Link, ...]  # with both ends on this page
    ungrouped: tuple[MapNode, ...]

    @property
    def nodes(self) -> list[MapNode]:
        return [*(node for group in self.groups for node in group.nodes), *self.ungrouped]


@dataclass(frozen=True, slots=True)
class SkillMap:
    pages: tuple[MapPage, ...]
    rivals: Mapping[str, list[Link]]  # by either skill's key, the strongest first
    competing_pairs: Sequence[Link]  # the strongest first
    made_from: object = field(repr=False)

    @classmethod
    def of(
        cls,
        rows: Mapping[str, LibraryRow],
        overlaps: Sequence[Overlap],
        edges: Sequence[Edge],
        *,
        last: SkillMap | None = None,
    ) -> SkillMap:
        """Return *last* itself if nothing that a map shows has changed."""
        nodes = {key: MapNode(key, r.skill.id, r.uses, bool(r.mute)) for key, r in rows.items()}
        if last and last.made_from == (nodes, overlaps, edges):
            return last
        links = [
            link for link in _links(overlaps, edges) if link.one in nodes and link.other in nodes
        ]
        competing = [link for link in links if link.kind == "competes"]
        rivals: dict[str, list[Link]] = {}
        for link in competing:
            rivals.setdefault(link.one, []).append(link)
            rivals.setdefault(link.other, []).append(link._replace(one=link.other, other=link.one))
        pages = tuple(_pages(_groups(rows, nodes, links), _with_minor_marked(links)))
        return cls(pages, rivals, competing, (nodes, overlaps, edges))


def _links(overlaps: Iterable[Overlap], edges: Iterable[Edge]) -> list[Link]:
    """Return one link for each pair, the strongest first. Competing outweighs any other kind."""
    links: dict[frozenset[str], Link] = {}
    for each in overlaps:
        kind: Kind = "competes" if each.strength >= LEAST_STRENGTH else "alike"
        pair = each.skill.key, each.rival.key
        links[frozenset(pair)] = Link(*pair, kind, each.strength, each.words)
    for one, edge, other in edges:
        link = links.get(frozenset((one, other)), Link(one, other, "related", 0))
        if link.kind != "competes":
            weight = 1 - (1 - link.weight) * (1 - _WEIGHT[edge])
            links[frozenset((one, other))] = link._replace(kind="related", weight=weight)
    return sorted(links.values(), key=lambda link: (link.kind != "competes", -link.weight))


def _with_minor_marked(links: Sequence[Link]) -> list[Link]:
    shown: Counter[str] = Counter()
    marked = []
    for link in links:
        minor = link.kind != "competes" and min(shown[link.one], shown[link.other]) >= _LINKS_SHOWN
        shown.update(() if minor else (link.one, link.other))
        marked.append(link._replace(minor=minor))
    return [link for link in marked if link.kind != "alike" or not link.minor]


def _groups(
    rows: Mapping[str, LibraryRow], nodes: Mapping[str, MapNode], links: Sequence[Link]
) -> list[Cluster]:
    """Return the most used first, and last those of one skill."""
    weights = (
        (t.one, t.other, t.weight * (_RIVALS_WEIGHT if t.kind == "competes" else 1)) for t in links
    )
    clusters = _cluster(nodes, weights)
    named = _titles([[rows[key].skill for key in keys] for keys in clusters])
    groups = [
        Cluster(title, tuple(nodes[key] for key in keys))
        for title, keys in zip(named, clusters, strict=True)
    ]
    return sorted(
        groups,
        key=lambda g: (len(g.nodes) == 1, -sum(node.uses for node in g.nodes), -len(g.nodes)),
    )


def _pages(groups: Sequence[Cluster], links: Sequence[Link]) -> Iterator[MapPage]:
    parts: list[list[Cluster]] = []
    room = 0
    for group in groups:
        if len(group.nodes) > room:
            parts.append([])
            room = PAGE_SIZE
        parts[-1].append(group)
        room -= len(group.nodes)
    for part in parts:
        keys = {node.key for group in part for node in group.nodes}
        yield MapPage(
            groups=tuple(group for group in part if len(group.nodes) > 1),
            links=tuple(link for link in links if link.one in keys and link.other in keys),
            ungrouped=tuple(group.nodes[0] for group in part if len(group.nodes) == 1),
        )


_LARGEST = 18
_MIN_LINKAGE = 0.2
_NAME_WEIGHT = 2  # a word of a skill's name counts as this many of its description
_WORDS_READ = 25  # of a description; the rest tends to say what the skill is not for


def _cluster(keys: Iterable[str], weights: Iterable[tuple[str, str, float]]) -> list[list[str]]:
    """Agglomerative clustering: keep joining the two most strongly linked groups, up to a size."""
    groups = {key: [key] for key in keys}
    between: dict[str, dict[str, float]] = {key: {} for key in groups}
    for one, other, weight in weights:
        between[one][other] = between[other][one] = weight

    def linkage(one: str, other: str) -> float:
        return between[one][other] / math.sqrt(len(groups[one]) * len(groups[other]))

    queue = [(-linkage(a, b), a, b) for a in groups for b in between[a] if a < b]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= _MIN_LINKAGE:
        queued, one, other = heapq.heappop(queue)
        is_current = one in groups and other in groups and -queued == linkage(one, other)
        if not is_current or len(groups[one]) + len(groups[other]) > _LARGEST:
            continue
        groups[one] += groups.pop(other)
        for third, weight in between.pop(other).items():
            del between[third][other]
            if third != one:
                between[one][third] = between[third][one] = between[one].get(third, 0) + weight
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
