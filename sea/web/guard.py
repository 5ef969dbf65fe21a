"""Who may ask, and what the browser may do with the answer.

The token is the first part of every path. A cookie would not do: browsers send it to every port
of a host, and so to any other program that listens on this machine. The browser is started on
an address that leads there once, since other users can read its command line.
"""

from __future__ import annotations

import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # any port, for `ssh -L`
_ONE_TIME_S = 120.0  # in case no browser ever comes for it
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


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._one_time, self._expires = "", 0.0

    def one_time_token(self) -> str:
        self._one_time, self._expires = secrets.token_urlsafe(24), time.monotonic() + _ONE_TIME_S
        return self._one_time

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app_for(scope)(scope, receive, send_with_policy)

    def _app_for(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOCAL_HOST.fullmatch(host):
            return _refusal("The dashboard answers only to the names 127.0.0.1 and localhost.")
        only_looks = scope["method"] in ("GET", "HEAD")
        if origin != f"http://{host}" and not (only_looks and origin is None):
            return _refusal("The dashboard takes this request only from its own pages.")
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if secrets.compare_digest(given, self._token.encode()):
            return self._app
        if not (self._one_time and secrets.compare_digest(given, self._one_time.encode())):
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


def _refusal(reason: str) -> ASGIApp:
    return PlainTextResponse(f"{reason}\n", 403)
