"""The library map and its layout. Skills stand in rows or on rings, so no labels overlap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import Response

from sea.ops.library_checks import DUPLICATE
from sea.server.dashboard.clusters import Group, Node, Sheet, Tie
from sea.server.dashboard.visit import Renderer, Visit, page_of

ROW = 26  # pixels; the same as `.skill-map li` in the style sheet
GUTTER = 64
WIDTH = 1080
_CELL = 154
_PAIRS = 100  # on a page
_MOST_NAMED = 28  # skills; with no more than this, one ring has room for every name


class Point(NamedTuple):
    x: float
    y: float

    def __str__(self) -> str:
        return f"{self.x:.0f} {self.y:.0f}"

    def towards(self, other: Point, share: float) -> Point:
        return Point(self.x + (other.x - self.x) * share, self.y + (other.y - self.y) * share)


class Dot(NamedTuple):
    node: Node
    number: int  # on this sheet; the script finds a skill's lines and rows by it
    at: Point
    radius: float


class Line(NamedTuple):
    kind: str
    ends: str  # the two numbers
    path: str


class Island(NamedTuple):
    title: str
    centre: Point
    radius: float


class Bridge(NamedTuple):
    """All the ties between two groups, as one line."""

    start: Point
    end: Point
    width: float


@dataclass(frozen=True, slots=True)
class Drawing:
    height: float
    dots: Sequence[Dot]
    lines: Sequence[Line]
    islands: Sequence[Island] = ()  # with none, each dot is labelled
    bridges: Sequence[Bridge] = ()


def overview(sheet: Sheet, numbers: Mapping[str, int]) -> Drawing:
    return _one_ring(sheet, numbers) if len(numbers) <= _MOST_NAMED else _islands(sheet, numbers)


def _one_ring(sheet: Sheet, numbers: Mapping[str, int]) -> Drawing:
    radius = 110 + 5 * len(numbers)
    centre = Point(WIDTH / 2, radius + 40)
    ring = _ring(sheet.nodes, centre, radius)
    dots = [Dot(node, numbers[node.key], at, 1.5 * _size(node)) for node, at in ring]
    lines = list(_chords(sheet.ties, dots, dict.fromkeys(numbers, centre)))
    return Drawing(2 * centre.y, dots, lines)


def _islands(sheet: Sheet, numbers: Mapping[str, int]) -> Drawing:
    pulls = _pulls_between(sheet)
    places = _places(pulls)
    islands, dots, centres = [], [], {}
    for group, centre in zip(sheet.groups, places, strict=True):
        islands.append(Island(group.title, centre, 12 + 2 * len(group.nodes)))
        for node, at in _ring(group.nodes, centre, islands[-1].radius):
            dots.append(Dot(node, numbers[node.key], at, _size(node)))
            centres[node.key] = centre
    height = max((place.y for place in places), default=0) + _CELL * 0.6
    lines = list(_chords(sheet.ties, dots, centres))
    return Drawing(height, dots, lines, islands, list(_bridges(pulls, places)))


def arcs(group: Group, ties: Sequence[Tie], numbers: Mapping[str, int]) -> Drawing:
    """Draw a group as a list, with its ties as arcs in the gutter beside it."""
    dots = {
        node.key: Dot(node, numbers[node.key], Point(GUTTER - 8, ROW * (row + 0.5)), _size(node))
        for row, node in enumerate(group.nodes)
    }
    lines = []
    for tie, one, other in _between(ties, dots):
        reach = min(10 + abs(one.at.y - other.at.y) / 4, (GUTTER - 10) * 4 / 3)
        bends = (Point(end.at.x - reach, end.at.y) for end in (one, other))
        lines.append(_line(tie, one, other, "C{} {}".format(*bends)))
    return Drawing(ROW * len(dots), list(dots.values()), lines)


def _pulls_between(sheet: Sheet) -> list[dict[int, float]]:
    """For each group, add up its ties to each of the others."""
    group_of = {node.key: n for n, group in enumerate(sheet.groups) for node in group.nodes}
    pulls: list[dict[int, float]] = [{} for _ in sheet.groups]
    for tie in sheet.ties:
        one, other = group_of.get(tie.one), group_of.get(tie.other)
        if one is not None and other is not None and one != other:
            pulls[one][other] = pulls[other][one] = pulls[one].get(other, 0) + tie.pull
    return pulls


def _places(pulls: Sequence[Mapping[int, float]]) -> list[Point]:
    """Put the groups on a staggered grid, each in the free place nearest to those it is tied to."""
    free = [
        Point((column + 0.5 + row % 2 / 2) * _CELL, (row + 0.5) * _CELL * 0.95)
        for row in range(len(pulls))
        for column in range(WIDTH // _CELL - row % 2)
    ][: len(pulls)]
    middle = Point(WIDTH / 2, free[-1].y / 2 if free else 0)
    placed: dict[int, Point] = {}
    while free:
        waiting = (number for number in range(len(pulls)) if number not in placed)
        group = max(waiting, key=lambda n: sum(p for to, p in pulls[n].items() if to in placed))
        anchors = [(placed[to], pull**2) for to, pull in pulls[group].items() if to in placed]
        placed[group] = _nearest(free, [(middle, 0.01), *anchors])
        free.remove(placed[group])
    return [placed[number] for number in range(len(placed))]


def _bridges(pulls: Sequence[Mapping[int, float]], places: Sequence[Point]) -> Iterator[Bridge]:
    """Join only groups that lie side by side, so that no bridge runs through a third."""
    for one, others in enumerate(pulls):
        for other, pull in others.items():
            if one < other and math.dist(places[one], places[other]) < 1.2 * _CELL:
                yield Bridge(places[one], places[other], round(min(2 * pull**0.75, 14), 1))


def _nearest(places: Sequence[Point], anchors: Sequence[tuple[Point, float]]) -> Point:
    return min(places, key=lambda at: sum(pull * math.dist(at, to) for to, pull in anchors))


def _ring(nodes: Sequence[Node], centre: Point, radius: float) -> Iterator[tuple[Node, Point]]:
    """No skill is placed at the very top, so that labels there go left or right."""
    for place, node in enumerate(nodes):
        angle = math.tau * (place + 0.5) / len(nodes)
        yield node, Point(centre.x + radius * math.sin(angle), centre.y - radius * math.cos(angle))


def _chords(
    ties: Sequence[Tie], dots: Sequence[Dot], centres: Mapping[str, Point]
) -> Iterator[Line]:
    """Lines bend through the middle of their groups, which gathers those that run together."""
    for tie, one, other in _between(ties, {dot.node.key: dot for dot in dots}):
        start, end = centres[tie.one], centres[tie.other]
        if start == end:
            bend = one.at.towards(other.at, 0.5).towards(start, 0.6)
            yield _line(tie, one, other, f"Q{bend}")
        else:
            bends = f"C{start.towards(end, 0.3)} {end.towards(start, 0.3)}"
            yield _line(tie._replace(minor=tie.kind != "competes"), one, other, bends)


def _between(ties: Sequence[Tie], dots: Mapping[str, Dot]) -> Iterator[tuple[Tie, Dot, Dot]]:
    for tie in reversed(ties):  # the strongest are drawn last, and so on top
        if tie.one in dots and tie.other in dots:
            yield tie, dots[tie.one], dots[tie.other]


def _line(tie: Tie, one: Dot, other: Dot, bends: str) -> Line:
    kind = tie.kind + " minor" * tie.minor
    return Line(kind, f"{one.number} {other.number}", f"M{one.at}{bends} {other.at}")


def _size(node: Node) -> float:
    return round(min(3 + 0.8 * math.log1p(node.uses), 6.5), 1)


def show(visit: Visit) -> Response:
    skill_map = visit.diagnostics.skill_map
    sheets = page_of(skill_map.sheets if skill_map else (), visit.page_number, 1)
    drawn = _drawn(visit.site.renderer, sheets.items[0]) if sheets.items else None
    pairs = page_of(skill_map.competing_pairs if skill_map else (), visit.number("pairs"), _PAIRS)
    return visit.render(
        "map.html",
        skill_map=skill_map,
        sheets=sheets,
        drawn=drawn,
        pairs=pairs,
        duplicate=DUPLICATE,
    )


@lru_cache(maxsize=8)
def _drawn(renderer: Renderer, sheet: Sheet) -> Markup:
    numbers = {node.key: number for number, node in enumerate(sheet.nodes)}
    values = {
        "sheet": sheet,
        "numbers": numbers,
        "overview": overview(sheet, numbers),
        "cards": [(group, arcs(group, sheet.ties, numbers)) for group in sheet.groups],
        "width": WIDTH,
        "gutter": GUTTER,
    }
    return Markup(renderer.render("sheet.html", values))
