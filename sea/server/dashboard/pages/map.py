"""The map of the whole library."""

from __future__ import annotations

from functools import lru_cache

from markupsafe import Markup
from starlette.responses import Response

from sea.server.dashboard import drawing
from sea.server.dashboard.atlas import Sheet
from sea.server.dashboard.paging import page_of
from sea.server.dashboard.rendering import Renderer
from sea.server.dashboard.visit import Visit


def show(visit: Visit) -> Response:
    atlas = visit.diagnostics.atlas
    sheets = page_of(atlas.sheets if atlas else (), visit.page_number, 1)
    drawn = _drawn(visit.site.renderer, sheets.items[0]) if sheets.items else None
    return visit.render("map.html", atlas=atlas, sheets=sheets, drawn=drawn)


@lru_cache(maxsize=8)
def _drawn(renderer: Renderer, sheet: Sheet) -> Markup:
    numbers = {node.key: number for number, node in enumerate(sheet.nodes)}
    values = {
        "sheet": sheet,
        "numbers": numbers,
        "names": {node.key: node.id for node in sheet.nodes},
        "overview": drawing.overview(sheet, numbers),
        "cards": [(group, drawing.arcs(group, sheet.ties, numbers)) for group in sheet.groups],
        "width": drawing.WIDTH,
        "gutter": drawing.GUTTER,
    }
    return Markup(renderer.render("sheet.html", values))
