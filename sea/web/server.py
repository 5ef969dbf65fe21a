"""The dashboard's socket, its routes and its life."""

from __future__ import annotations

import errno
import secrets
import socket
from pathlib import Path
from typing import Self

import uvicorn
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles

from sea.engine import Engine
from sea.errors import SeaError
from sea.web.diagnostics import Diagnostics
from sea.web.guard import Guard
from sea.web.pages import activity, history, library, map, search, skill, trial
from sea.web.visit import Page, Site

_LOOPBACK = "127.0.0.1"

_LOOKS: dict[str, Page] = {
    "/": trial.show,
    "/library": library.show,
    "/findings": library.show_findings,
    "/skill": skill.show,
    "/skill/impact": history.show_impact,
    "/skill/rollback": history.confirm_rollback,
    "/activity": activity.show,
    "/map": map.show,
    "/search": search.show,
    "/note": search.show_note,
    "/progress": lambda visit: visit.render("progress.html"),
}
_FORMS: dict[str, Page] = {
    "/": trial.send,  # a message is posted, so that it stays out of the browser's history
    "/mute": library.change_mutes,
    "/skill/topics": skill.save_topics,
    "/skill/forget": skill.forget_example,
    "/skill/rollback": history.roll_back,
}


class Dashboard:
    """Listens from the moment that it is made, and answers from `serve` until `stop`."""

    def __init__(self, sea: Engine, port: int) -> None:
        self._socket = _listen(port)
        self.diagnostics = Diagnostics(sea)
        token, port = secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self._origin = f"http://{_LOOPBACK}:{port}"
        self.url = f"{self._origin}/{token}/"
        self._guard = Guard(_routes(Site(sea, self.diagnostics, f"/{token}")), token)
        self._server = uvicorn.Server(
            uvicorn.Config(
                self._guard,
                log_level="warning",
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
        )

    def one_time_url(self) -> str:
        """Return an address that leads to `url` once, for a browser's command line."""
        return f"{self._origin}/{self._guard.one_time_token()}/"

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


def _routes(site: Site) -> Router:
    files = StaticFiles(directory=Path(__file__).with_name("static"))
    routes = [
        *(Route(path, site.endpoint(page), methods=["GET"]) for path, page in _LOOKS.items()),
        *(Route(path, site.endpoint(page), methods=["POST"]) for path, page in _FORMS.items()),
        Mount("/static", ExceptionMiddleware(files)),  # which turns their refusals into answers
    ]
    return Router([Mount(site.base, Router(routes, default=site.not_found))])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        in_use = error.errno == errno.EADDRINUSE
        cause = "is in use, perhaps by another `sea web`" if in_use else "is not allowed here"
        raise SeaError(
            f"Port {port} {cause}. Give another with --port, or --port 0 for any free one."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
