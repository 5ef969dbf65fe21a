"""The public routes under /api/skills, for gateways that choose or load skills themselves."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from msgspec import Meta
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sea.engine import Engine
from sea.errors import ConfigError, LimitError, NotFoundError, SeaError, UsageError
from sea.ops.usage import listed_skills, report_use, suggest_next
from sea.server.http import read_body
from sea.store.stored import parse_object
from sea.text.records import Record

MAX_BODY_BYTES = 64 * 1024

_STATUSES = {UsageError: 400, NotFoundError: 404, ConfigError: 409, LimitError: 413}


def _in_utf8(value: object) -> object:
    """A lone surrogate raises ValueError. Unlike in a person's file, a number is not text."""
    return value.encode().decode() if isinstance(value, str) else value


def _as_names(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return list(map(_in_utf8, names)) if isinstance(names, list) else names


Text = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$"), _in_utf8]
Names = Annotated[tuple[Text, ...], _as_names]
ALIASES = {"agent": "agent_id", "cwd": "project", "skill": "skills"}


class Call(Record, frozen=True):
    """A request's fields, from its query or its JSON."""

    agent_id: Text = "default"
    project: Text | None = None
    host: Text | None = None
    roots: Names = ()
    conversation: Text | None = None
    skills: Annotated[Names, Meta(max_length=100)] = ()
    limit: Annotated[int, Meta(ge=1)] | None = None
    ranked: bool = False


Opener = Callable[[Call], Engine]  # gives the library that a call asks about, as its agent


def skill_routes(open_library: Opener) -> list[Route]:
    return [
        Route("/api/skills", _endpoint(open_library, _list)),
        Route("/api/skills/suggest", _endpoint(open_library, _suggest)),
        Route("/api/skills/used", _endpoint(open_library, _used), methods=["POST"]),
    ]


def _list(sea: Engine, call: Call) -> dict[str, Any]:
    return {"skills": listed_skills(sea, ranked=call.ranked)[: call.limit]}


def _suggest(sea: Engine, call: Call) -> dict[str, Any]:
    found = suggest_next(sea, call.skills, conversation=call.conversation, limit=call.limit or 5)
    return {"suggestions": [each.to_dict() for each in found]}


def _used(sea: Engine, call: Call) -> dict[str, Any]:
    if not call.skills:
        raise UsageError('The request names no skill. Send {"skill": "its id"}.')
    standings = report_use(sea, call.skills, conversation=call.conversation)
    return {"used": [{"skill": each.skill.id, **each.to_dict()} for each in standings]}


def _endpoint(
    open_library: Opener, answer: Callable[[Engine, Call], dict[str, Any]]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            call = await _read_call(request)
            found = await run_in_threadpool(lambda: answer(open_library(call), call))
        except SeaError as error:
            return _json({"error": str(error)}, _STATUSES.get(type(error), 500))
        return _json({"agent_id": call.agent_id, **found})

    return endpoint


async def _read_call(request: Request) -> Call:
    query = request.query_params
    fields: dict[str, Any] = dict(query)
    names = query.getlist("skill") + [
        n for each in query.getlist("skills") for n in each.split(",")
    ]
    fields |= {"skills": list(filter(None, names)), "roots": query.getlist("roots")}
    if request.method == "POST":
        body = _parse(await read_body(request, MAX_BODY_BYTES))
        if "skill" in body:
            del fields["skills"]
        fields |= body
    try:
        return Call.parse({ALIASES[key]: fields[key] for key in fields.keys() & ALIASES} | fields)
    except ValueError as error:
        raise UsageError(f"{error}. Correct it.") from None


def _parse(body: bytes) -> dict[str, Any]:
    try:
        return parse_object(body)
    except ValueError as error:
        raise UsageError(
            f'The request does not parse ({error}). Send {{"skill": "its id"}}.'
        ) from None


def _json(value: object, status: int = 200) -> Response:
    # Escaped to ASCII, since a path can hold what UTF-8 cannot.
    return Response(json.dumps(value), status, media_type="application/json")
