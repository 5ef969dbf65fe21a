"""The routes of `sea serve`. FastAPI checks each body, and describes them in /openapi.json."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import AliasChoices, BaseModel, Field, model_validator
from starlette.exceptions import HTTPException

from sea import api
from sea.engine import Engine
from sea.engine.recording import LONGEST_DELAY_S
from sea.engine.tenant_view import TenantDirectory
from sea.errors import (
    ConflictError,
    LimitError,
    NotFoundError,
    SeaError,
    StorageError,
    UsageError,
)
from sea.hosts.gateway import event_from
from sea.memory.memory import Memory
from sea.memory.note import Category, Draft, Note, Place
from sea.memory.recall import DEFAULT_TOKENS, MAX_TOKENS, MIN_TOKENS
from sea.memory.related_files import path_in
from sea.ops import control, tenant_requests
from sea.ops import feedback as marking
from sea.ops import teach as teaching
from sea.ops.answering import GatewayService, agent_of
from sea.server.launch import installed_version
from sea.skills.scope import Scope
from sea.skills.skill import Skill
from sea.store.tenants import scope_key
from sea.text.encoding import decode, encodable

log = logging.getLogger(__name__)

PROBES = ("/healthz", "/readyz")
MAX_NOTES = 1000  # of one tenant
MAX_NOTE_CHARACTERS = 20_000
_ROUTING = ("/api/turn", "/api/route")
_WORKERS = 16
_RECORDING_S = LONGEST_DELAY_S + 0.15  # for another server to record the turn that feedback is on
_STATUSES: dict[type, int] = {
    UsageError: 400,
    NotFoundError: 404,
    ConflictError: 409,
    LimitError: 413,
}
_STORE_FAILED = (
    "The store (the database or the disk) is unavailable, so this request may not have been "
    "carried out. Routing goes on. Try again later; the server's log has the cause."
)

Name = Annotated[str, Field(min_length=1, max_length=500)]
Names = Annotated[list[Name], Field(max_length=100)]


class TurnBody(BaseModel, strict=True):
    """The fields of `sea-hook json`. As there, any other is ignored, and so is `cwd`."""

    message: str | None = None
    event: Literal["message", "tool", "compact", "end"] | None = None
    conversation: str | int | None = None
    reply: str | None = Field(None, description="The agent's previous reply, or its end.")
    reads_files: bool | None = Field(False, description="The agent can open a skill's path.")
    keeps_context: bool | None = Field(True, description="Injected text stays in its view.")
    agent: str | int | None = None
    paths: list[str] | None = Field(None, description="Of a tool event. They are never opened.")
    command: str | None = None
    task: str | None = None
    failed: bool | None = None


class _Body(BaseModel, strict=True, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, body: object) -> object:
        """Many clients send null for a field that they leave out."""
        return {k: v for k, v in body.items() if v is not None} if isinstance(body, dict) else body


class RouteBody(_Body):
    message: str
    history: list[str] = Field([], description="The user's earlier messages, oldest first.")
    reply: str = ""
    top_k: int = Field(5, ge=1, le=100)


class RecallBody(_Body):
    question: str
    max_tokens: int = Field(DEFAULT_TOKENS, ge=MIN_TOKENS, le=MAX_TOKENS)


class SkillBody(_Body):
    skill: Name


class TeachBody(SkillBody):
    message: str
    wanted: bool = True
    forget: bool = Field(False, description="Remove the example with this message.")


class FeedbackBody(SkillBody):
    useful: bool


class MuteBody(SkillBody):
    reason: str = Field("", max_length=500)
    duration: Name | float | None = Field(
        None,
        validation_alias=AliasChoices("duration", "for"),
        description="Seconds, or such as 30m, 2h or 3d. By default, no end.",
    )


class NoteBody(_Body):
    title: Name | None = None
    text: str | None = Field(None, max_length=MAX_NOTE_CHARACTERS)
    slug: Name | None = Field(None, description="By default, from the title.")
    category: Category | None = None
    related: Names | None = Field(None, description="Files it is about. They are never opened.")
    context: Name | None = None
    keywords: Names | None = None
    tags: Names | None = None
    update: Name | None = Field(None, description="The slug of a note to change.")


@dataclass(frozen=True)
class Error:
    error: str


@dataclass(frozen=True)
class Status:
    status: str


@dataclass(frozen=True)
class Taught:
    skill: str
    wanted: bool | None
    activated: tuple[str, ...]  # what the message gets now


@dataclass(frozen=True)
class Marked:
    skill: str
    useful: bool
    learned: bool


@dataclass(frozen=True)
class Muted:
    skill: str
    muted: bool


@dataclass(frozen=True)
class ListedSkill:
    id: str
    description: str
    path: Path
    automatic: bool
    muted: bool


@dataclass(frozen=True)
class WholeSkill(ListedSkill):
    text: str


@dataclass(frozen=True)
class Skills:
    skills: list[ListedSkill]


@dataclass(frozen=True)
class StoredNote:
    slug: str
    title: str
    category: Category
    text: str


@dataclass(frozen=True)
class Notes:
    notes: list[StoredNote]


class Api:
    """A request has passed `FleetServer` first, which left its token in the scope."""

    def __init__(
        self,
        gateway: GatewayService,
        directory: TenantDirectory,
        scope: Scope,
        started: Future[None],
        registry: prometheus.CollectorRegistry,
    ) -> None:
        self._gateway, self._directory, self._scope = gateway, directory, scope
        self._started, self._registry = started, registry
        # Two pools, so that writes which wait for the store hold up no message.
        self._routing, self._others = (ThreadPoolExecutor(_WORKERS, "sea") for _ in range(2))
        self._given = prometheus.Counter(
            "sea_skills_given", "Skills in answers to turns.", ["form"], registry=registry
        )
        recorder = gateway.recorder
        for name, about, value in (
            ("sea_ready", "1 once the skills are indexed.", self._is_ready),
            ("sea_unrecorded", "Turns waiting to be recorded.", lambda: recorder.backlog),
            ("sea_recording_fails", "1 if the last record failed.", lambda: bool(recorder.problem)),
        ):
            prometheus.Gauge(name, about, registry=registry).set_function(value)
        self.app = self._make_app()

    async def turn(self, body: TurnBody, request: Request) -> Response:
        """Do all that the hook does. Put `context` before the user's message."""

        def work(engine: Engine) -> api.Turn:
            event = event_from(vars(body))
            engine.agent = agent_of(event, engine.agent)
            owner = scope_key(request.scope["token"].name)
            turn = api.public_turn(self._gateway.answer(engine, event, owner))
            for each in turn.skills:
                self._given.labels(each.form).inc()
            return turn

        return await self._answer(request, work)

    async def route(self, body: RouteBody, request: Request) -> Response:
        """Say which skills a message would get. Nothing is recorded."""

        def work(engine: Engine) -> api.Decision:
            decision = api.public_decision(engine.route(**vars(body)))
            return replace(decision, activated=()) if self._gateway.observes else decision

        return await self._answer(request, work)

    async def recall(self, body: RecallBody, request: Request) -> Response:
        """Get the passages of skills and notes that answer a question."""

        def work(engine: Engine) -> api.Recall:
            if engine.tenant:
                return api.public_recall(
                    tenant_requests.recall(engine, engine.tenant, **vars(body))
                )
            return api.public_recall(engine.recall(**vars(body)))

        return await self._answer(request, work)

    async def teach(self, body: TeachBody, request: Request) -> Response:
        """Say that a skill is, or is not, the one for a message and its paraphrases."""

        def work(engine: Engine) -> Taught:
            skill, wanted = tenant_requests.find_skill(engine, body.skill), body.wanted
            if engine.tenant:
                tenant_requests.teach(
                    engine, engine.tenant, skill, body.message, None if body.forget else wanted
                )
            elif body.forget:
                teaching.forget(engine, skill.id, body.message)
            else:
                teaching.teach(engine, skill.id, body.message, wanted=wanted)
            activated = engine.route(body.message).activated
            return Taught(skill.id, None if body.forget else wanted, activated)

        return await self._answer(request, work)

    async def feedback(self, body: FeedbackBody, request: Request) -> Response:
        """Mark a skill's last activation as useful or wrong."""

        def work(engine: Engine) -> Marked:
            skill, learned = tenant_requests.find_skill(engine, body.skill), True
            self._gateway.recorder.flush()
            if engine.tenant:
                tenant_requests.feedback(engine, engine.tenant, skill, useful=body.useful)
            else:
                learned = marking.feedback(engine, skill.id, useful=body.useful).learned
            return Marked(skill.id, body.useful, learned)

        await asyncio.sleep(_RECORDING_S)
        return await self._answer(request, work)

    async def mute(self, body: MuteBody, request: Request) -> Response:
        """Keep a skill from firing."""

        def work(engine: Engine) -> Muted:
            skill, reason = tenant_requests.find_skill(engine, body.skill), encodable(body.reason)
            duration = control.duration_of(body.duration)
            if engine.tenant:
                tenant_requests.mute(engine, engine.tenant, skill, reason=reason, duration=duration)
            else:
                _check_stored(control.mute(engine, [skill.id], reason=reason, duration=duration))
            return Muted(skill.id, muted=True)

        return await self._answer(request, work)

    async def unmute(self, body: SkillBody, request: Request) -> Response:
        """Lift your own mute. `muted` stays true while an admin's holds."""

        def work(engine: Engine) -> Muted:
            skill = tenant_requests.find_skill(engine, body.skill)
            if engine.tenant:
                tenant_requests.unmute(engine, engine.tenant, skill)
            else:
                _check_stored(control.unmute(engine, [skill.id]))
            return Muted(skill.id, engine.router(embed=False).is_muted(skill.key))

        return await self._answer(request, work)

    async def write_note(self, body: NoteBody, request: Request) -> Response:
        """Add a note, with `title` and `text`, or change one."""

        def work(engine: Engine) -> StoredNote:
            memory, place = _notes_of(engine)
            # Only a global note's files are ever looked at, and only those with a full path.
            for path in map(path_in, body.related or () if place == "global" else ()):
                if path.startswith("~") or PurePath(path).anchor:
                    raise UsageError(f'"related" has the full path {path}. Give a relative one.')
            if engine.tenant and not body.update and len(_own_notes(engine)) >= MAX_NOTES:
                raise LimitError(f"A tenant may have {MAX_NOTES:,} notes. Delete one first.")
            draft = Draft(**body.model_dump(exclude={"update"}), source=engine.agent)
            note = memory.writer(place).write(
                draft, body.update and _find_note(engine, body.update)
            )
            memory.catalogue.embed_notes()
            return _stored_note(note)

        return await self._answer(request, work)

    async def list_notes(self, request: Request) -> Response:
        """List your own notes."""
        return await self._answer(
            request, lambda engine: Notes(list(map(_stored_note, _own_notes(engine))))
        )

    async def delete_note(self, slug: str, request: Request) -> Response:
        def work(engine: Engine) -> StoredNote:
            memory, place = _notes_of(engine)
            return _stored_note(memory.writer(place).delete(_find_note(engine, slug))[0])

        return await self._answer(request, work)

    async def list_skills(self, request: Request) -> Response:
        """List the skills that your token may get."""

        def work(engine: Engine) -> Skills:
            is_muted = engine.router(embed=False).is_muted
            skills = sorted(tenant_requests.visible_skills(engine), key=lambda each: each.id)
            return Skills([_listed(each, is_muted(each.key)) for each in skills])

        return await self._answer(request, work)

    async def get_skill(self, skill_id: str, request: Request) -> Response:
        """Get a skill with its whole SKILL.md, for an agent that cannot open its path."""

        def work(engine: Engine) -> WholeSkill:
            skill = tenant_requests.find_skill(engine, skill_id)
            listed = _listed(skill, engine.router(embed=False).is_muted(skill.key))
            return WholeSkill(**vars(listed), text=decode(skill.read_bytes()).text)

        return await self._answer(request, work)

    async def metrics(self) -> Response:
        """Get this server's Prometheus metrics."""
        text = prometheus.generate_latest(self._registry)
        return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)

    async def healthz(self) -> Response:
        """Answer as long as the process does."""
        return _json(Status("ok"))

    async def readyz(self) -> Response:
        """Answer 200 once the skills are indexed, also while the store is out of reach."""
        if self._is_ready():
            return _json(Status("ready"))
        return error_response(503, "The skills are not indexed yet.")

    def _is_ready(self) -> bool:
        return self._started.done() and self._gateway.background.load(self._scope).is_read

    async def _answer(self, request: Request, work: Callable[[Engine], object]) -> Response:
        def run() -> Response:
            try:
                engine = self._gateway.engine_for(self._scope, "default")
                engine.tenant = self._directory.tenant(request.scope["token"])
                return _json(work(engine))
            except Exception as error:
                return refusal(error)

        if not self._started.done():
            await asyncio.wait([asyncio.wrap_future(self._started)])
        pool = self._routing if request.scope["path"] in _ROUTING else self._others
        return await asyncio.wrap_future(pool.submit(run))

    def _make_app(self) -> FastAPI:
        app = FastAPI(
            title="SEA",
            version=installed_version(),
            docs_url=None,
            redoc_url=None,
            responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
            exception_handlers={RequestValidationError: _refuse_body, HTTPException: _refuse_http},
            generate_unique_id_function=lambda route: route.name,
        )
        routes: list[tuple[str, str, Callable[..., Any], object]] = [
            ("POST", "/api/turn", self.turn, api.Turn),
            ("POST", "/api/route", self.route, api.Decision),
            ("POST", "/api/recall", self.recall, api.Recall),
            ("POST", "/api/teach", self.teach, Taught),
            ("POST", "/api/feedback", self.feedback, Marked),
            ("POST", "/api/mute", self.mute, Muted),
            ("POST", "/api/unmute", self.unmute, Muted),
            ("POST", "/api/notes", self.write_note, StoredNote),
            ("GET", "/api/notes", self.list_notes, Notes),
            ("DELETE", "/api/notes/{slug}", self.delete_note, StoredNote),
            ("GET", "/api/skills", self.list_skills, Skills),
            ("GET", "/api/skills/{skill_id:path}", self.get_skill, WholeSkill),
            ("GET", "/metrics", self.metrics, None),
            ("GET", "/healthz", self.healthz, Status),
            ("GET", "/readyz", self.readyz, Status),
        ]
        for method, path, endpoint, model in routes:
            security: dict[str, Any] = {"security": [] if path in PROBES else [{"bearer": []}]}
            app.add_api_route(
                path, endpoint, methods=[method], response_model=model, openapi_extra=security
            )
        describe_api = app.openapi

        def with_bearer() -> dict[str, Any]:
            schema = describe_api()
            schema["components"]["securitySchemes"] = {
                "bearer": {"type": "http", "scheme": "bearer"}
            }
            return schema

        app.openapi = with_bearer  # type: ignore[method-assign]
        return app


def _check_stored(outcomes: list[control.ControlResult]) -> None:
    for each in outcomes:
        if each.error:
            raise StorageError(each.error)


def _listed(skill: Skill, muted: bool) -> ListedSkill:
    return ListedSkill(skill.id, skill.description, skill.path, skill.automatic, muted)


def _notes_of(engine: Engine) -> tuple[Memory, Place]:
    return (engine.tenant.notes, "project") if engine.tenant else (engine.notes, "global")


def _own_notes(engine: Engine) -> list[Note]:
    memory, place = _notes_of(engine)
    return [note for note in memory.notebook.notes() if note.place == place]


def _find_note(engine: Engine, slug: str) -> str:
    """Return the address of one of the caller's own notes."""
    for note in _own_notes(engine):
        if note.slug == slug:
            return note.address
    raise NotFoundError(f'You have no note "{slug}". GET /api/notes lists them.')


def _stored_note(note: Note) -> StoredNote:
    return StoredNote(note.slug, note.title, note.category, note.text)


def refusal(error: Exception) -> Response:
    """Only the caller's own faults are quoted. Any other's text might be another tenant's."""
    if status := _STATUSES.get(type(error)):
        return error_response(status, str(error))
    log.error("A request failed.", exc_info=error)
    if isinstance(error, StorageError):
        return error_response(503, _STORE_FAILED, {"Retry-After": "5"})
    if isinstance(error, SeaError):
        return error_response(503, "The server cannot answer now. Its log has the cause.")
    return error_response(500, f"An unexpected {type(error).__name__}. Please report it.")


def error_response(status: int, text: str, headers: Mapping[str, str] | None = None) -> Response:
    return _json(Error(text), status, headers)


async def _refuse_body(request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid" or len(fault["loc"]) < 2:
        return error_response(400, "The body is not a JSON object. /openapi.json has its fields.")
    said = {"missing": "is missing", "extra_forbidden": "is not a field of this call"}
    what = said.get(fault["type"], f"is wrong: {fault['msg']}")
    return error_response(400, f'"{fault["loc"][1]}" {what}. /openapi.json has the fields.')


async def _refuse_http(request: Request, error: HTTPException) -> Response:
    text = f"{error.detail}. /openapi.json describes the routes."
    return error_response(error.status_code, text, error.headers)


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, since a path or a message can hold what UTF-8 cannot.
    return Response(json.dumps(value, default=_plain), status, headers, "application/json")


def _plain(value: Any) -> object:
    if isinstance(value, PurePath):
        return str(value)
    return {name: getattr(value, name) for name in value.__dataclass_fields__}
