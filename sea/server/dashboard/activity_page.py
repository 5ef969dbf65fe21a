"""The hook's decisions as they happen, and corrections to them."""

from __future__ import annotations

from starlette.responses import Response

from sea.errors import SeaError, UsageError
from sea.ops.activity import ActivityRow
from sea.ops.connections import find_connections
from sea.ops.feedback import describe_mark
from sea.ops.totals import totals_by_caller, totals_of
from sea.server.dashboard.page import Notice, PageRequest, page_of, status_of
from sea.store.stored import hash_text

_ROWS = 40
_MARKS = {"right": True, "wrong": False, "none": None}


def correct(request: PageRequest) -> Response:
    """Mark a skill in a row. The answer has the page's old rows, so the button does not move."""
    row, name, status = _number(request, "row"), request.text("skill").strip(), 200
    try:
        if not name or request.text("mark") not in _MARKS:
            raise UsageError("Type the name of the skill that you wanted.")
        marked = request.state.activity.correct(row, name, _MARKS[request.text("mark")])
        notice, name = Notice(describe_mark(marked, f"row {row}")), marked.skill
    except SeaError as error:
        notice, status = Notice(str(error), good=False), status_of(error)
    if request.text("part") or not notice.good:
        return show(request, notice, name, status)
    place = {"upto": _number(request, "upto"), "page": request.page_number}
    return request.redirect(f"activity#row-{row}", notice, **_query(request), **place)


def show(
    request: PageRequest, notice: Notice | None = None, name: str = "", status: int = 200
) -> Response:
    activity, (entries, hosts) = request.state.activity, request.state.feed.read()
    connected = [] if entries else [each.host.title for each in find_connections(request.sea.scope)]
    stamp = hash_text(repr((hosts, connected, activity.revision())))[:16]
    if request.text("stamp") == stamp:
        return Response(status_code=204)
    query = _query(request)
    chosen = [
        each
        for each in entries
        if query["host"] in ("", each.host) and query["agent"] in ("", each.agent)
    ]
    newest = entries[0].number if entries else 0
    upto = min(_number(request, "upto") or newest, newest)
    if upto < newest:  # leave the newer rows for the next poll, so nothing moves now
        stamp, entries = "", [each for each in entries if each.number <= upto]
        chosen = [each for each in chosen if each.number <= upto]
    paged = page_of(chosen, request.page_number, _ROWS)
    engines = {activity.engine_for(each) for each in paged.items}
    return request.render(
        "activity.html",
        status=status,
        stamp=stamp,
        query=query,
        upto=upto,
        said=notice,
        connected=list(dict.fromkeys(connected)),
        totals=totals_of(chosen),
        callers=totals_by_caller(entries),
        since=chosen[-1].time if chosen else None,
        paged=paged,
        rows=[(row, _other_skills(request, row, name)) for row in activity.rows(paged.items)],
        names=sorted({skill.id for engine in engines for skill in engine.library}),
        failing=[each for each in hosts if each.standing_failure],
    )


def _other_skills(
    request: PageRequest, row: ActivityRow, name: str
) -> list[tuple[str, bool | None]]:
    """Return the other skills marked in *row*, and an empty field. *name* keeps its place."""
    if not row.takes_others:
        return []
    fields: list[tuple[str, bool | None]] = list(row.others.items())
    if (slot := _number(request, "slot")) and row.entry.number == _number(request, "row"):
        marks = {each.outcome.skill: each.mark for each in row.lines} | dict(row.others)
        fields = [each for each in fields if each[0] != name]
        fields.insert(slot - 1, (name, marks.get(name)))
    return fields if any(mark is None for _, mark in fields) else [*fields, ("", None)]


def _query(request: PageRequest) -> dict[str, str]:
    return {"host": request.text("host"), "agent": request.text("agent")}


def _number(request: PageRequest, name: str) -> int:
    given = request.text(name)
    return int(given) if given.isdecimal() and len(given) < 19 else 0
