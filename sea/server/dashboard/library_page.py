"""The library's table, and muting from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from starlette.responses import Response

from sea.errors import ConflictError, UsageError
from sea.ops import mute as muting
from sea.ops.usage import library_pins
from sea.ops.wording import describe_mute
from sea.phrases import series
from sea.server.dashboard.listing import ORDERS, VIEWS, Row
from sea.server.dashboard.visit import Notice, Visit, page_of

_ROWS = 50
_FINDINGS = 25


def show(visit: Visit) -> Response:
    query, listing = _query(visit), visit.diagnostics.listing
    rows = listing.select(
        query["view"],
        query["sort"],
        reverse=bool(query["reverse"]),
        origin=query["origin"],
        text=query["q"],
    )
    paged = page_of(rows, visit.page_number, _ROWS)
    shown = [row.as_of_now(visit.sea) for row in paged.items]
    lists_unloaded = query["view"] == "findings" and paged.page == 1 and not query["origin"]
    pins = library_pins(visit.sea, [row.skill for row in shown])
    return visit.render(
        "library.html",
        query=query,
        paged=paged,
        rows=shown,
        unloaded=listing.unloaded_with(query["q"]) if lists_unloaded else (),
        pins=pins,
        row_token=row_token,
    )


def show_findings(visit: Visit) -> Response:
    paged = page_of(visit.diagnostics.findings or (), visit.page_number, _FINDINGS)
    return visit.render("findings.html", paged=paged)


def change_mutes(visit: Visit) -> Response:
    """Mute or unmute all of the chosen skills or, if any has changed meanwhile, none."""
    action = visit.choice("action", "mute", "unmute")
    tokens, here = visit.fields.get("skill", []), bool(visit.text("here"))
    if one := visit.text("one"):  # a row's own button, which leaves the ticked ones alone
        row = _unchanged_row(visit, one)
        action, tokens = "unmute" if row.mute else "mute", [one]
        here = bool(row.mute.project) if row.mute else here
    names = [_unchanged_row(visit, each).skill.id for each in dict.fromkeys(tokens)]
    if not names:
        return _back(visit, "Tick at least one skill first.", good=False)
    try:
        if action == "mute":
            length, reason = visit.text("for").strip(), visit.text("reason").strip()
            duration = muting.parse_duration(length) if length else None
            outcomes = muting.mute(visit.sea, names, reason=reason, duration=duration, here=here)
        else:
            outcomes = muting.unmute(visit.sea, names, here=here)
    except UsageError as error:
        return _back(visit, str(error), good=False)
    visit.diagnostics.relist()
    errors = [each.error for each in outcomes if each.error]
    said = _confirmation(visit, action, outcomes)
    return _back(visit, " ".join([*said, *errors]), good=not errors)


def _confirmation(visit: Visit, action: str, outcomes: Sequence[muting.Outcome]) -> Iterator[str]:
    project = visit.sea.scope.project
    folder = project.root.name if project else None
    changed = [each for each in outcomes if each.changed]
    if not changed:
        yield "Nothing was changed."
    elif action == "unmute":
        yield f"Unmuted {series([each.skill for each in changed])}."
    else:
        for mute in dict.fromkeys(each.mute for each in changed):
            terms = describe_mute(mute, folder).removeprefix("muted")
            ending = "" if mute and mute.until else ", until you unmute"
            names = [each.skill for each in changed if each.mute == mute]
            yield f"Muted {series(names)}{terms}{ending}."
        yield from muting.mute_limits(visit.sea)
    if action == "unmute":
        yield from (
            f"{o.skill} is still {describe_mute(o.mute, folder)}." for o in outcomes if o.mute
        )


def row_token(row: Row) -> str:
    """Name a skill in a form, with the state of its mutes that the page showed."""
    return f"{row.revision}:{quote(row.skill.key, errors='surrogateescape')}"


def _unchanged_row(visit: Visit, given: str) -> Row:
    revision, _, quoted = given.partition(":")
    key = unquote(quoted, errors="surrogateescape")
    row = visit.diagnostics.listing.rows.get(key)
    if row is None or row.as_of_now(visit.sea).revision != revision:
        what = f"The mute of {row.skill.id} has changed" if row else "A skill has left the library"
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


def _back(visit: Visit, said: str, *, good: bool) -> Response:
    if name := visit.text("id"):
        return visit.redirect("skill", Notice(said, good), id=name)
    return visit.redirect("library", Notice(said, good), **_query(visit), page=visit.page_number)
