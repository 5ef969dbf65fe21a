"""The HTTP set-up of every door: the socket, the server, authentication and request bodies."""

from __future__ import annotations

import errno
import secrets
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sea.errors import LimitError, SeaError
from sea.text.files import locked, read_if_present, storage_errors, write_atomically

LOOPBACK = "127.0.0.1"
STOPPING_S = 3  # for the requests in hand

Check = Callable[[Scope], Response | None]  # the answer for a request that may not pass


class Server(uvicorn.Server):
    """Serves *app* to the requests that pass *check*, with *headers* on every answer.

    Unless it *handles_signals*, its owner does: uvicorn ends the process with the signal.
    """

    def __init__(
        self,
        app: ASGIApp,
        check: Check | None,
        *,
        headers: Mapping[str, str] | None = None,
        lifespan: bool = False,
        handles_signals: bool = True,
        stopping_s: int = STOPPING_S,
    ) -> None:
        self._handles_signals = handles_signals
        super().__init__(
            uvicorn.Config(
                _authenticated(app, check, headers or {}) if check else app,
                interface="asgi3",
                loop="asyncio",
                http="h11",
                ws="none",
                lifespan="on" if lifespan else "off",
                log_config=None,
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_graceful_shutdown=stopping_s,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        with super().capture_signals() if self._handles_signals else nullcontext():
            yield


def _authenticated(app: ASGIApp, check: Check, headers: Mapping[str, str]) -> ASGIApp:
    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else check(scope)
        await (refusal or app)(scope, receive, send_with_headers if headers else send)

    return middleware


def listen(
    port: int,
    remedy: str = "Give another with --port, or 0 for any free one.",
    host: str = LOOPBACK,
) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        number = getattr(error, "errno", None)
        if number not in (errno.EADDRINUSE, errno.EACCES, errno.EPERM):
            raise SeaError(f"{host} is no address of this machine. {remedy}") from error
        cause = "is in use" if number == errno.EADDRINUSE else "is not allowed here"
        raise SeaError(f"Port {port} {cause}. {remedy}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def bearer_token(scope: Scope) -> str:
    scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def check_bearer(tokens: Iterable[str], file: str, scope: Scope) -> Response | None:
    """Refuse a request that shows none of *tokens*. *file* is where a user finds one."""
    if any(is_same_secret(bearer_token(scope), each) for each in tokens):
        return None
    advice = f"Send the header `Authorization: Bearer TOKEN`, with the token in {file}."
    return JSONResponse({"error": advice}, 401, {"WWW-Authenticate": "Bearer"})


def is_same_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def lasting_token(path: Path) -> str:
    """It outlives a run, since a client's settings hold it. Deleting the file makes a new one."""
    with locked(path.with_suffix(".lock")), storage_errors(path):
        if not (token := (read_if_present(path) or b"").decode(errors="replace").strip()):
            token = secrets.token_urlsafe(32)
            path.touch(mode=0o600)
            write_atomically(path, f"{token}\n".encode())
        path.chmod(0o600)
    return token


async def read_body(request: Request, most_bytes: int, *, drain: bool = False) -> bytes:
    """With *drain*, one that is too long is read to its end, or a browser shows no answer."""
    body, length = bytearray(), request.headers.get("content-length", "")
    too_long = LimitError(f"The request is over {most_bytes:,} bytes. Send a shorter text.")
    if not drain and length.isdecimal() and int(length) > most_bytes:
        raise too_long
    async for chunk in request.stream():
        if len(body) <= most_bytes:
            body += chunk
        if len(body) > most_bytes and not drain:
            break
    if len(body) > most_bytes:
        raise too_long
    return bytes(body)
