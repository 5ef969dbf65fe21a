"""The dashboard's routes, and who may ask for them.

The token is the first part of every path. A cookie would not do: browsers send it to every port
of a host, and so to any other program that listens on this machine. The browser is started on
a one-time address that redirects there, since other users can read its command line.
"""

from __future__ import annotations

import re
import secrets
import time
from pathlib import Path
from typing import Self

from starlette.datastructures import Headers
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from sea.engine import Engine
from sea.server.dashboard import (
    activity_page,
    library_page,
    map_page,
    search_page,
    skill_page,
    trial_page,
)
from sea.server.dashboard.diagnostics import Diagnostics
from sea.server.dashboard.page import DashboardState, Page
from sea.server.http import LOOPBACK, Server, is_same_secret, listen

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # any port, for `ssh -L`
_ONE_TIME_S = 120.0  # then an unused one expires
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, a form's Origin would be "null"
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_PAGES: dict[str, Page] = {
    "/": trial_page.show,
    "/library": library_page.show,
    "/findings": library_page.show_findings,
    "/skill": skill_page.show,
    "/skill/impact": skill_page.show_impact,
    "/skill/rollback": skill_page.confirm_rollback,
    "/activity": activity_page.show,
    "/map": map_page.show,
    "/search": search_page.show,
    "/note": search_page.show_note,
    "/progress": lambda request: request.render("progress.html"),
}
_FORMS: dict[str, Page] = {
    "/": trial_page.send,  # a message is posted, so that it stays out of the browser's history
    "/activity": activity_page.correct,
    "/mute": library_page.change_mutes,
    "/skill/topics": skill_page.save_topics,
    "/skill/forget": skill_page.forget_example,
    "/skill/rollback": skill_page.roll_back,
    "/note/confirm": search_page.confirm_note,
}


class Dashboard:
    """Listens from the moment that it is made, and answers from `serve` until `stop`."""

    def __init__(self, sea: Engine, port: int) -> None:
        self._socket = listen(port)
        self.diagnostics = Diagnostics(sea)
        self._token = secrets.token_urlsafe(24)
        self._one_time, self._expires = "", 0.0
        self._origin = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}"
        self.url = f"{self._origin}/{self._token}/"
        routes = _routes(DashboardState(sea, self.diagnostics, f"/{self._token}"))
        self._server = Server(routes, self._check, headers=_HEADERS)

    def one_time_url(self) -> str:
        """Return an address that leads to `url` once, for a browser's command line."""
        self._one_time, self._expires = secrets.token_urlsafe(24), time.monotonic() + _ONE_TIME_S
        return f"{self._origin}/{self._one_time}/"

    def serve(self) -> None:
        self._server.run(sockets=[self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def __enter__(self) -> Self:
        try:
            self.diagnostics.start()
        except BaseException:
            self._socket.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._socket.close()
        self.diagnostics.stop()

    def _check(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOCAL_HOST.fullmatch(host):
            return _refusal("The dashboard answers only to the names 127.0.0.1 and localhost.")
        is_read = scope["method"] in ("GET", "HEAD")
        if origin != f"http://{host}" and not (is_read and origin is None):
            return _refusal("The dashboard takes this request only from its own pages.")
        given = scope["path"].removeprefix("/").partition("/")[0]
        if is_same_secret(given, self._token):
            return None
        if not (self._one_time and is_same_secret(given, self._one_time)):
            return _refusal(
                "Open the whole address that `sea web` printed. It is a new one on each run."
            )
        if time.monotonic() >= self._expires:
            return _refusal(
                "This address works once, and is used up or out of date. Open the one that "
                "`sea web` printed. If you have not used this one, start `sea web` again."
            )
        self._expires = 0.0
        return RedirectResponse(f"/{self._token}/", 303)


def _routes(state: DashboardState) -> Router:
    # The middleware turns a missing file's exception into a 404.
    files = ExceptionMiddleware(StaticFiles(directory=Path(__file__).with_name("static")))
    routes = [
        *(Route(path, state.endpoint(page), methods=["GET"]) for path, page in _PAGES.items()),
        *(Route(path, state.endpoint(page), methods=["POST"]) for path, page in _FORMS.items()),
        Mount("/static", files),
    ]
    return Router([Mount(state.base, Router(routes, default=state.not_found))])


def _refusal(reason: str) -> Response:
    return PlainTextResponse(f"{reason}\n", 403)
