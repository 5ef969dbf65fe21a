"""The daemon's HTTP routes. Those outside /api/ are private, and change with the protocol."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from sea import hook
from sea.engine import Engine
from sea.engine.recording import entry_of
from sea.errors import DaemonError, LimitError, SeaError, UsageError, describe
from sea.hosts.registry import host_named
from sea.hosts.surroundings import Surroundings
from sea.ops.daemon_client import LastTurn
from sea.server import skills_api
from sea.server.hooks import Call
from sea.server.http import read_body
from sea.skills.scope import Scope as LibraryScope
from sea.text.records import to_json

if TYPE_CHECKING:
    from sea.server.daemon import Daemon

log = logging.getLogger(__name__)

_MAX_BODY_BYTES = hook.MAX_INPUT_BYTES + (4 << 20)  # with room for the environment
_WAY_BACK_S = 0.025  # of the deadline, kept for the answer to reach the hook
_LONGEST_DEADLINE_MS = 3_600_000


def make_app(daemon: Daemon) -> ASGIApp:
    routes = _Routes(daemon)
    return Starlette(
        routes=[
            Route("/hook/{host}", routes.hook, methods=["POST"]),
            Route("/taken/{call}", routes.taken, methods=["POST"]),
            Route("/proof", routes.proof, methods=["POST"]),
            Route("/status", routes.status, methods=["GET", "POST"]),
            Route("/last", routes.last, methods=["POST"]),
            Route("/texts", routes.texts, methods=["POST"]),
            Route("/why", routes.why, methods=["POST"]),
            Route("/stop", routes.stop, methods=["POST"]),
            *skills_api.skill_routes(routes.open_library),
        ],
        exception_handlers={SeaError: _refuse, ClientDisconnect: _refuse},
    )


class _Routes:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._service = daemon.service
        self._last_failure = ""

    async def hook(self, request: Request) -> Response:
        began, query = time.monotonic(), request.query_params
        allowed_ms = query.get("ms", "")
        if not (allowed_ms.isascii() and allowed_ms.isdigit() and len(allowed_ms) < 12):
            raise UsageError("The hook's deadline had passed before it reached the daemon.")
        call = Call(
            id=query.get("turn", ""),
            host=host_named(request.path_params["host"]),
            body=await read_body(request, _MAX_BODY_BYTES),
            observe=query.get("observe") == "1",
            slim=query.get("slim") == "1",
            began=began,
            deadline=began + min(int(allowed_ms), _LONGEST_DEADLINE_MS) / 1000 - _WAY_BACK_S,
        )
        work = self._daemon.in_worker(lambda: self._answer(call))
        done, _ = await asyncio.wait([work], timeout=max(call.deadline - time.monotonic(), 0))
        if not done:
            raise DaemonError(
                "The answer was not ready by the deadline. If that is common, run `sea index`, "
                "or raise `deadline_ms` under [routing] in config.toml."
            )
        return work.result()

    def _answer(self, call: Call) -> Response:
        try:
            answer = self._service.answer(call)
        except Exception as error:
            if repr(error) != self._last_failure:  # it may recur on each of hundreds of tool calls
                log.exception("A message from %s went without SEA.", call.host.name)
            self._last_failure = repr(error)
            return _refusal(error)
        return Response(answer)

    def open_library(self, call: skills_api.Call) -> Engine:
        self._daemon.note_use()
        surroundings = Surroundings.of(Path.home(), {})
        scope = LibraryScope.of(
            surroundings,
            home=self._service.home,
            project=call.project,
            host=call.host,
            roots=call.roots,
        )
        return self._service.current().load(scope).engine_for(call.agent_id)

    async def taken(self, request: Request) -> Response:
        self._service.take(request.path_params["call"])
        return Response()

    async def proof(self, request: Request) -> Response:
        return PlainTextResponse(self._daemon.listeners.proof)

    async def status(self, request: Request) -> Response:
        return Response(to_json(self._daemon.status()), media_type="application/json")

    async def last(self, request: Request) -> Response:
        project = await read_body(request, _MAX_BODY_BYTES)
        answered = self._service.last_in(project.decode(errors="replace") or None)
        if answered is None:
            return Response()
        last = LastTurn(message=answered.turn.decision.message, entry=entry_of(*answered))
        return Response(to_json(last), media_type="application/json")

    async def texts(self, request: Request) -> Response:
        try:
            times = map(
                datetime.fromisoformat, json.loads(await read_body(request, _MAX_BODY_BYTES))
            )
            return Response(json.dumps(self._service.texts_at(times)))
        except (ValueError, TypeError) as error:
            raise UsageError("The request is not a list of times.") from error

    async def why(self, request: Request) -> Response:
        from sea.ops.why import answer_for, read_question

        project, skill = read_question(await read_body(request, _MAX_BODY_BYTES))
        answered = self._service.last_in(project)
        if answered is None:
            return Response()
        return await self._daemon.in_worker(lambda: Response(answer_for(*answered, skill)))

    async def stop(self, request: Request) -> Response:
        self._daemon.stop("it was asked to")
        return Response()


async def _refuse(request: Request, error: Exception) -> Response:
    return _refusal(error)


def _refusal(error: Exception) -> Response:
    code = 413 if isinstance(error, LimitError) else 400 if isinstance(error, UsageError) else 503
    return PlainTextResponse(describe(error).encode(errors="replace"), code)
