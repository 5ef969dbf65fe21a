"""The library map and its layout. Skills stand in rows or on rings, so no labels overlap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import Response

from sea.ops.skill_checks import DUPLICATE
from sea.server.dashboard.clusters import Cluster, Link, MapNode, MapPage
from sea.server.dashboard.page import PageRequest, Renderer, page_of

ROW = 26  # pixels; the same as `.skill-map li` in the style sheet
GUTTER = 64
WIDTH = 1080
_CELL = 154
_PAIRS = 100  # on a page
_MAX_NAMED = 28  # up to this many skills go on one ring, with their names


class Point(NamedTuple):
    x: float
    y: float

    def __str__(self) -> str:
        return f"{self.x:.0f} {self.y:.0f}"

    def towards(self, other: Point, share: float) -> Point:
        return Point(self.x + (other.x - self.x) * share, self.y + (other.y - self.y) * share)


class Dot(NamedTuple):
    node: MapNode
    number: int  # on this page; the script finds a skill's lines and rows by it
    at: Point
    radius: float


class Curve(NamedTuple):
    kind: str
    ends: str  # the two numbers
    path: str


class Ring(NamedTuple):
    title: str
    centre: Point
    radius: float


class GroupLine(NamedTuple):
    """All the links between two groups, as one line."""

    start: Point
    end: Point
    width: float


@dataclass(frozen=True, slots=True)
class Drawing:
    height: float
    dots: Sequence[Dot]
    lines: Sequence[Curve]
    rings: Sequence[Ring] = ()  # with none, each dot is labelled
    group_lines: Sequence[GroupLine] = ()


def overview(page: MapPage, numbers: Mapping[str, int]) -> Drawing:
    return _one_ring(page, numbers) if len(numbers) <= _MAX_NAMED else _rings(page, numbers)


def _one_ring(page: MapPage, numbers: Mapping[str, int]) -> Drawing:
    radius = 110 + 5 * len(numbers)
    centre = Point(WIDTH / 2, radius + 40)
    ring = _ring(page.nodes, centre, radius)
    dots = [Dot(node, numbers[node.key], at, 1.5 * _size(node)) for node, at in ring]
    lines = list(_chords(page.links, dots, dict.fromkeys(numbers, centre)))
    return Drawing(2 * centre.y, dots, lines)


def _rings(page: MapPage, numbers: Mapping[str, int]) -> Drawing:
    weights = _weights_between(page)
    places = _places(weights)
    rings, dots, centres = [], [], {}
    for group, centre in zip(page.groups, places, strict=True):
        rings.append(Ring(group.title, centre, 12 + 2 * len(group.nodes)))
        for node, at in _ring(group.nodes, centre, rings[-1].radius):
            dots.append(Dot(node, numbers[node.key], at, _size(node)))
            centres[node.key] = centre
    height = max((place.y for place in places), default=0) + _CELL * 0.6
    lines = list(_chords(page.links, dots, centres))
    return Drawing(height, dots, lines, rings, list(_group_lines(weights, places)))


def arcs(group: Cluster, links: Sequence[Link], numbers: Mapping[str, int]) -> Drawing:
    """Draw a group as a list, with its links as arcs in the gutter beside it."""
    dots = {
        node.key: Dot(node, numbers[node.key], Point(GUTTER - 8, ROW * (row + 0.5)), _size(node))
        for row, node in enumerate(group.nodes)
    }
    lines = []
    for link, one, other in _between(links, dots):
        reach = min(10 + abs(one.at.y - other.at.y) / 4, (GUTTER - 10) * 4 / 3)
        bends = (Point(end.at.x - reach, end.at.y) for end in (one, other))
        lines.append(_line(link, one, other, "C{} {}".format(*bends)))
    return Drawing(ROW * len(dots), list(dots.values()), lines)


def _weights_between(page: MapPage) -> list[dict[int, float]]:
    """For each group, add up its links to each of the others."""
    group_of = {node.key: n for n, group in enumerate(page.groups) for node in group.nodes}
    weights: list[dict[int, float]] = [{} for _ in page.groups]
    for link in page.links:
        one, other = group_of.get(link.one), group_of.get(link.other)
        if one is not None and other is not None and one != other:
            weights[one][other] = weights[other][one] = weights[one].get(other, 0) + link.weight
    return weights


def _places(weights: Sequence[Mapping[int, float]]) -> list[Point]:
    """Put the groups on a staggered grid, each in the free place nearest to its links."""
    free = [
        Point((column + 0.5 + row % 2 / 2) * _CELL, (row + 0.5) * _CELL * 0.95)
        for row in range(len(weights))
        for column in range(WIDTH // _CELL - row % 2)
    ][: len(weights)]
    middle = Point(WIDTH / 2, free[-1].y / 2 if free else 0)
    placed: dict[int, Point] = {}
    while free:
        waiting = (number for number in range(len(weights)) if number not in placed)
        group = max(waiting, key=lambda n: sum(p for to, p in weights[n].items() if to in placed))
        anchors = [(placed[to], weight**2) for to, weight in weights[group].items() if to in placed]
        placed[group] = _nearest(free, [(middle, 0.01), *anchors])
        free.remove(placed[group])
    return [placed[number] for number in range(len(placed))]


def _group_lines(
    weights: Sequence[Mapping[int, float]], places: Sequence[Point]
) -> Iterator[GroupLine]:
    """Join only groups that lie side by side, so that no line runs through a third."""
    for one, others in enumerate(weights):
        for other, weight in others.items():
            if one < other and math.dist(places[one], places[other]) < 1.2 * _CELL:
                yield GroupLine(places[one], places[other], round(min(2 * weight**0.75, 14), 1))


def _nearest(places: Sequence[Point], anchors: Sequence[tuple[Point, float]]) -> Point:
    return min(places, key=lambda at: sum(weight * math.dist(at, to) for to, weight in anchors))


def _ring(
    nodes: Sequence[MapNode], centre: Point, radius: float
) -> Iterator[tuple[MapNode, Point]]:
    """No skill is placed at the very top, so that labels there go left or right."""
    for place, node in enumerate(nodes):
        angle = math.tau * (place + 0.5) / len(nodes)
        yield node, Point(centre.x + radius * math.sin(angle), centre.y - radius * math.cos(angle))


def _chords(
    links: Sequence[Link], dots: Sequence[Dot], centres: Mapping[str, Point]
) -> Iterator[Curve]:
    """Lines bend through the middle of their groups, which gathers those that run together."""
    for link, one, other in _between(links, {dot.node.key: dot for dot in dots}):
        start, end = centres[link.one], centres[link.other]
        if start == end:
            bend = one.at.towards(other.at, 0.5).towards(start, 0.6)
            yield _line(link, one, other, f"Q{bend}")
        else:
            bends = f"C{start.towards(end, 0.3)} {end.towards(start, 0.3)}"
            yield _line(link._replace(minor=link.kind != "competes"), one, other, bends)


def _between(links: Sequence[Link], dots: Mapping[str, Dot]) -> Iterator[tuple[Link, Dot, Dot]]:
    for link in reversed(links):  # the strongest are drawn last, and so on top
        if link.one in dots and link.other in dots:
            yield link, dots[link.one], dots[link.other]


def _line(link: Link, one: Dot, other: Dot, bends: str) -> Curve:
    kind = link.kind + " minor" * link.minor
    return Curve(kind, f"{one.number} {other.number}", f"M{one.at}{bends} {other.at}")


def _size(node: MapNode) -> float:
    return round(min(3 + 0.8 * math.log1p(node.uses), 6.5), 1)


def show(request: PageRequest) -> Response:
    skill_map = request.diagnostics.skill_map
    pages = page_of(skill_map.pages if skill_map else (), request.page_number, 1)
    drawn = _drawn(request.state.renderer, pages.items[0]) if pages.items else None
    pairs = page_of(skill_map.competing_pairs if skill_map else (), request.number("pairs"), _PAIRS)
    return request.render(
        "map.html", skill_map=skill_map, pages=pages, drawn=drawn, pairs=pairs, duplicate=DUPLICATE
    )


@lru_cache(maxsize=8)
def _drawn(renderer: Renderer, page: MapPage) -> Markup:
    numbers = {node.key: number for number, node in enumerate(page.nodes)}
    values = {
        "page": page,
        "numbers": numbers,
        "overview": overview(page, numbers),
        "cards": [(group, arcs(group, page.links, numbers)) for group in page.groups],
        "width": WIDTH,
        "gutter": GUTTER,
    }
    return Markup(renderer.render("map_groups.html", values))
