"""`sea serve`: its life, and what each request passes first: the token, the limits, the metrics."""

from __future__ import annotations

import gc
import logging
import math
import signal
import socket
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import prometheus_client as prometheus
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from sea.engine import Engine
from sea.engine.tenant_view import TenantDirectory
from sea.errors import LimitError, StorageError
from sea.ops.answering import GatewayService
from sea.server.http import Server, bearer_token, read_body
from sea.server.serve_api import PROBES, Api, error_response, refusal

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1 << 20
MAX_OPEN_REQUESTS = 128  # of one token
_STOPPING_S = 25  # for the requests in hand; a container gets 30 in all
_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class RateLimiter:
    """A token bucket for each name, which holds one second's requests. For one thread."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._full_at: dict[str, float] = {}

    def wait_s(self, name: str) -> float:
        """Count a request and return 0, or return how long until there is room for one."""
        now, cost_s = time.monotonic(), 1 / self.per_second
        used_s = max(self._full_at.get(name, now) - now, 0)
        if (over_s := used_s + cost_s - max(1, cost_s)) > 0:
            return over_s
        self._full_at[name] = now + used_s + cost_s
        return 0


class FleetServer:
    def __init__(self, engine: Engine) -> None:
        self._gateway = GatewayService(engine)
        self._engine = self._gateway.background.engine
        self._directory = TenantDirectory(self._engine)
        if not self._directory.tokens():
            log.warning("There is no token yet, so every call is refused. Run: sea token add NAME")
        self._rate = RateLimiter(engine.settings.serve.requests_per_second)
        self._open: Counter[str] = Counter()
        # No label comes from a request, a tenant or a skill.
        registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "sea_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "sea_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=_SECONDS
        )
        started: Future[None] = self._engine.jobs.submit(
            self, lambda: self._start(engine), failure="Cannot load the skills."
        )
        self._app = Api(self._gateway, self._directory, engine.scope, started, registry).app

    def serve(self, listener: socket.socket) -> None:
        """After SIGTERM or Ctrl-C, return once every request is answered and recorded."""
        server = Server(self._measured, None, handles_signals=False, stopping_s=_STOPPING_S)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        try:
            server.run([listener])
        finally:
            self._gateway.close()

    def _start(self, engine: Engine) -> None:
        """Record first, so that a server that is ready has published its skills."""
        try:
            self._engine.within(engine.scope).record()
        except StorageError as error:
            log.warning("%s", error)
        serving = self._gateway.engine_for(engine.scope, engine.agent)
        serving.router()
        for problem in serving.library.warnings:
            log.warning("%s %s", problem.path, problem.message)
        gc.freeze()  # a full collection over the modules and skills would stall a request

    async def _measured(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 499  # unless an answer is begun, the client has left

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with suppress(ClientDisconnect):
                await self._admit(scope, receive, send_and_note)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._requests.labels(route, status).inc()
            self._seconds.labels(route).observe(time.perf_counter() - began)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        if refused := self._refusal(scope):
            return await refused(scope, receive, send)
        name = scope["token"].name
        self._open[name] += 1
        try:
            body = await read_body(Request(scope, receive), MAX_BODY_BYTES)
        except LimitError as error:
            await refusal(error)(scope, receive, send)
        else:
            MutableHeaders(scope=scope)["content-type"] = "application/json"  # as `curl -d` omits

            async def replay() -> dict[str, Any]:
                return {"type": "http.request", "body": body}

            await self._app(scope, replay, send)
        finally:
            self._open[name] -= 1

    def _refusal(self, scope: Scope) -> Response | None:
        try:
            token = scope["token"] = self._directory.token(bearer_token(scope))
        except StorageError as error:
            return refusal(error)
        if token is None:
            advice = "Send `Authorization: Bearer TOKEN`, with a token from `sea token add`."
            return error_response(401, advice, {"WWW-Authenticate": "Bearer"})
        if self._open[token.name] >= MAX_OPEN_REQUESTS:
            advice = f"This token has {MAX_OPEN_REQUESTS} requests open. Wait for their answers."
            return error_response(429, advice, {"Retry-After": "1"})
        if wait_s := self._rate.wait_s(token.name):
            advice = f"This token may send {self._rate.per_second:g} requests a second. Slow down."
            return error_response(429, advice, {"Retry-After": str(math.ceil(wait_s))})
        return None
