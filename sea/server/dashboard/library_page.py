"""The library's table, and muting from it."""

from __future__ import annotations

from urllib.parse import quote, unquote

from starlette.responses import Response

from sea.errors import ConflictError
from sea.ops import mute as muting
from sea.ops.usage import library_pins
from sea.ops.wording import describe_mute
from sea.phrases import series
from sea.server.dashboard.listing import ORDERS, VIEWS, Row
from sea.server.dashboard.visit import Notice, Visit, page_of

_ROWS = 50
_FINDINGS = 25


def show(visit: Visit) -> Response:
    query = _query(visit)
    rows = visit.diagnostics.listing.select(
        query["view"],
        query["sort"],
        reverse=bool(query["reverse"]),
        origin=query["origin"],
        text=query["q"],
    )
    paged = page_of(rows, visit.page_number, _ROWS)
    shown = [row.as_of_now(visit.sea) for row in paged.items]
    pins = library_pins(visit.sea, [row.skill for row in shown])
    return visit.render(
        "library.html", query=query, paged=paged, rows=shown, pins=pins, ticket=ticket
    )


def show_findings(visit: Visit) -> Response:
    paged = page_of(visit.diagnostics.findings or (), visit.page_number, _FINDINGS)
    return visit.render("findings.html", paged=paged)


def change_mutes(visit: Visit) -> Response:
    """Mute or unmute all of the chosen skills or, if any has changed meanwhile, none."""
    tickets = visit.fields.get("skill", [])
    names = [_unchanged_row(visit, each).skill.id for each in tickets]
    action = visit.choice("action", "mute", "unmute")
    if not names:
        return _back(visit, Notice("Choose at least one skill first.", good=False))
    here = bool(visit.text("here"))
    if action == "mute":
        duration = muting.parse_duration(visit.text("for")) if visit.text("for") else None
        reason = visit.text("reason").strip()
        outcomes = muting.mute(visit.sea, names, reason=reason, duration=duration, here=here)
    else:
        outcomes = muting.unmute(visit.sea, names, here=here)
    visit.diagnostics.relist()
    errors = [each.error for each in outcomes if each.error]
    changed = [each.skill for each in outcomes if each.changed]
    said = [f"{action.capitalize()}d {series(changed)}." if changed else "Nothing was changed."]
    if changed and action == "mute":
        said += muting.mute_limits(visit.sea)
    if action == "unmute":
        said += [f"{o.skill} is still {describe_mute(o.mute)}." for o in outcomes if o.mute]
    return _back(visit, Notice(" ".join(said + errors), good=not errors))


def ticket(row: Row) -> str:
    """Name a skill in a form, with the state of its mutes that the page showed."""
    return f"{row.revision}:{quote(row.skill.key, errors='surrogateescape')}"


def _unchanged_row(visit: Visit, given: str) -> Row:
    revision, _, quoted = given.partition(":")
    key = unquote(quoted, errors="surrogateescape")
    row = visit.diagnostics.listing.rows.get(key)
    if row is None or row.as_of_now(visit.sea).revision != revision:
        what = f"The mute of {row.skill.id} has changed" if row else f"{key} has left the library"
        typed = f" Your reason was: {visit.text('reason')}" if visit.text("reason") else ""
        raise ConflictError(f"{what} since that page was loaded, so nothing was changed.{typed}")
    return row


def _query(visit: Visit) -> dict[str, str]:
    return {
        "view": visit.choice("view", *VIEWS),
        "sort": visit.choice("sort", *ORDERS),
        "reverse": visit.choice("reverse", "", "1"),
        "origin": visit.text("origin"),
        "q": visit.text("q"),
    }


def _back(visit: Visit, notice: Notice) -> Response:
    if name := visit.text("id"):
        return visit.redirect("skill", notice, id=name)
    return visit.redirect("library", notice, **_query(visit), page=visit.page_number)
