"""The hook's decisions, as they happen."""

from __future__ import annotations

import time

from starlette.responses import Response

from sea.ops.status import totals_by_caller, totals_of
from sea.server.dashboard.visit import Visit, page_of
from sea.store.stored import hash_text

_ROWS = 40


def show(visit: Visit) -> Response:
    entries, hosts = visit.site.feed.read()
    minute = time.time() // 60  # "3 min ago" goes out of date too
    stamp = hash_text(repr((hosts, minute)))[:16]
    if visit.text("stamp") == stamp:
        return Response(status_code=204)
    query = {"host": visit.text("host"), "agent": visit.text("agent")}
    chosen = [
        each
        for each in entries
        if query["host"] in ("", each.host) and query["agent"] in ("", each.agent)
    ]
    return visit.render(
        "activity.html",
        stamp=stamp,
        query=query,
        totals=totals_of(chosen),
        callers=totals_by_caller(entries),
        since=chosen[-1].time if chosen else None,
        paged=page_of(chosen, visit.page_number, _ROWS),
        failing=[each for each in hosts if each.standing_failure],
    )
