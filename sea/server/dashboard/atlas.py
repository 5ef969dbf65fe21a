"""The library in small groups of skills that belong together, so that a map stays legible."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sea.routing.overlap import LEAST_STRENGTH, Overlap
from sea.server.dashboard.grouping import gather, titles
from sea.server.dashboard.listing import Row

Edge = tuple[str, str, str]  # as `Graph.edges` gives them
Kind = Literal["competes", "related", "alike"]

ALIKE = 0.25  # the least overlap that says where a skill belongs; it is far from competing
SHEET = 350  # the most skills on one page
_PULL = {"requires": 0.5, "names": 0.15, "used_with": 0.05}
_RIVALS_PULL = 3  # times their overlap, so that they are seen side by side
_TIES_SHOWN = 2  # of each skill, besides its rivals; all of them at once would be a tangle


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
class Atlas:
    sheets: tuple[Sheet, ...]
    rivalries: Mapping[str, list[Tie]]  # by either skill's key, the strongest first
    competing_pairs: int
    made_from: object = field(repr=False)

    @classmethod
    def of(
        cls,
        rows: Mapping[str, Row],
        overlaps: Sequence[Overlap],
        edges: Sequence[Edge],
        *,
        last: Atlas | None = None,
    ) -> Atlas:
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
        return cls(sheets, rivalries, len(contests), (nodes, overlaps, edges))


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
    gathered = gather(nodes, pulls)
    named = titles([[rows[key].skill for key in keys] for keys in gathered])
    groups = [
        Group(title, tuple(nodes[key] for key in keys))
        for title, keys in zip(named, gathered, strict=True)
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
