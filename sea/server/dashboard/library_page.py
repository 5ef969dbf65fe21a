"""The library's table, and muting from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from starlette.responses import Response

from sea.errors import ConflictError, UsageError
from sea.ops import control
from sea.ops.usage import library_pins
from sea.ops.wording import describe_mute
from sea.phrases import series
from sea.server.dashboard.listing import ORDERS, VIEWS, LibraryRow
from sea.server.dashboard.page import Notice, PageRequest, page_of

_ROWS = 50
_FINDINGS = 25


def show(request: PageRequest) -> Response:
    query, listing = _query(request), request.diagnostics.listing
    rows = listing.select(
        query["view"],
        query["sort"],
        reverse=bool(query["reverse"]),
        origin=query["origin"],
        text=query["q"],
    )
    paged = page_of(rows, request.page_number, _ROWS)
    shown = [row.as_of_now(request.sea) for row in paged.items]
    lists_unloaded = query["view"] == "findings" and paged.page == 1 and not query["origin"]
    pins = library_pins(request.sea, [row.skill for row in shown])
    return request.render(
        "library.html",
        query=query,
        paged=paged,
        rows=shown,
        unloaded=listing.unloaded_with(query["q"]) if lists_unloaded else (),
        pins=pins,
        row_token=row_token,
    )


def show_findings(request: PageRequest) -> Response:
    paged = page_of(request.diagnostics.findings or (), request.page_number, _FINDINGS)
    return request.render("findings.html", paged=paged)


def change_mutes(request: PageRequest) -> Response:
    """Mute or unmute all of the chosen skills or, if any has changed meanwhile, none."""
    action = request.choice("action", "mute", "unmute")
    tokens, here = request.fields.get("skill", []), bool(request.text("here"))
    if one := request.text("one"):  # a row's own button, which leaves the ticked ones alone
        row = _unchanged_row(request, one)
        action, tokens = "unmute" if row.mute else "mute", [one]
        here = bool(row.mute.project) if row.mute else here
    names = [_unchanged_row(request, each).skill.id for each in dict.fromkeys(tokens)]
    if not names:
        return _back(request, "Tick at least one skill first.", good=False)
    try:
        if action == "mute":
            length, reason = request.text("for").strip(), request.text("reason").strip()
            duration = control.parse_duration(length) if length else None
            outcomes = control.mute(request.sea, names, reason=reason, duration=duration, here=here)
        else:
            outcomes = control.unmute(request.sea, names, here=here)
    except UsageError as error:
        return _back(request, str(error), good=False)
    request.diagnostics.relist()
    errors = [each.error for each in outcomes if each.error]
    said = _confirmation(request, action, outcomes)
    return _back(request, " ".join([*said, *errors]), good=not errors)


def _confirmation(
    request: PageRequest, action: str, outcomes: Sequence[control.ControlResult]
) -> Iterator[str]:
    project = request.sea.scope.project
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
        yield from control.mute_limits(request.sea)
    if action == "unmute":
        yield from (
            f"{o.skill} is still {describe_mute(o.mute, folder)}." for o in outcomes if o.mute
        )


def row_token(row: LibraryRow) -> str:
    """Name a skill in a form, with the state of its mutes that the page showed."""
    return f"{row.revision}:{quote(row.skill.key, errors='surrogateescape')}"


def _unchanged_row(request: PageRequest, given: str) -> LibraryRow:
    revision, _, quoted = given.partition(":")
    key = unquote(quoted, errors="surrogateescape")
    row = request.diagnostics.listing.rows.get(key)
    if row is None or row.as_of_now(request.sea).revision != revision:
        what = f"The mute of {row.skill.id} has changed" if row else "A skill has left the library"
        typed = f" Your reason was: {request.text('reason')}" if request.text("reason") else ""
        raise ConflictError(f"{what} since that page was loaded, so nothing was changed.{typed}")
    return row


def _query(request: PageRequest) -> dict[str, str]:
    return {
        "view": request.choice("view", *VIEWS),
        "sort": request.choice("sort", *ORDERS),
        "reverse": request.choice("reverse", "", "1"),
        "origin": request.text("origin"),
        "q": request.text("q"),
    }


def _back(request: PageRequest, said: str, *, good: bool) -> Response:
    notice = Notice(said, good)
    if name := request.text("id"):
        return request.redirect("skill", notice, id=name)
    return request.redirect("library", notice, **_query(request), page=request.page_number)
