"""The MCP server. A tool's docstring is what the agent reads, and its answer is text for it."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import INVALID_PARAMS, CallToolResult, InputRequiredResult, Tool, ToolAnnotations
from pydantic import Field

from sea.bundled import AGENTIC_SKILL, MEMORY_SKILL
from sea.engine import Engine
from sea.engine.recording import log_lookup
from sea.errors import NotFoundError, SeaError, StorageError, UsageError
from sea.hosts.events import HookEvent
from sea.memory.catalogue import Only
from sea.memory.note import Category, Draft
from sea.memory.notebook import NoteView
from sea.memory.passages import Kind
from sea.memory.proposals import NotePreview
from sea.memory.recall import DEFAULT_TOKENS, MAX_TOKENS, MIN_TOKENS
from sea.memory.search import Filters, Hit
from sea.ops import control
from sea.ops.feedback import feedback
from sea.phrases import one_line
from sea.routing.decision import Decision
from sea.server.http import LOOPBACK, Server, check_bearer, lasting_token, listen
from sea.skills.skill import Skill
from sea.store.home import Home
from sea.text.encoding import encodable
from sea.turns.turn import Query, Request

log = logging.getLogger(__name__)
_IGNORED_ARGUMENTS = ("wait_for_previous",)  # Gemini CLI adds this to every tool, and passes it on
_READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_REVERSIBLE = ToolAnnotations(destructive_hint=False, open_world_hint=False)  # each can be undone


class Tools:
    def __init__(self, sea: Engine) -> None:
        self._sea = sea

    def find_skills(self, task: str, limit: Annotated[int, Field(ge=1, le=20)] = 5) -> str:
        """Find the installed skills for a task, given in a sentence or two. Each comes with the
        probability that it is wanted; load one with `get`. Often none is needed."""
        decision = self._look_up(task, limit)
        lines = []
        for candidate in decision.candidates:
            skill = decision.trace.skill(candidate.key)
            verdict = "use it" if candidate.tier == "fast_pass" else "may fit"
            about = one_line(skill.description)
            lines.append(f"- {skill.id} ({candidate.score:.2f}, {verdict}): {about}")
        return "\n".join(lines) or "No skill fits this task."

    def get(self, name: str, kind: Kind | None = None) -> str:
        """Read a whole skill, by its id, or a note, by its slug. A note comes with its links,
        its backlinks and whether it may be stale. For one detail, `recall` costs less."""
        notebook = self._sea.notes.notebook
        if kind == "note":
            return _note_text(notebook.view(notebook.find(name)))
        try:
            return self._skill_text(self._sea.scan().find(name))
        except NotFoundError as no_skill:
            if kind == "skill":
                raise
            try:
                return _note_text(notebook.view(notebook.find(name)))
            except NotFoundError as no_note:
                raise NotFoundError(f"{no_skill}\n{no_note}") from None

    def recall(
        self,
        question: str,
        max_tokens: Annotated[int, Field(ge=MIN_TOKENS, le=MAX_TOKENS)] = DEFAULT_TOKENS,
        only: Only | None = None,
    ) -> str:
        """Get the passages of skills and project notes that answer a question in plain words.
        Ask before you change unfamiliar code, choose a design or chase a surprising error."""
        self._sea.scan()
        answer = self._sea.memory().recall(question, max_tokens=max_tokens, only=only)
        passages = (f"{each.caption}\n{each.text}" for each in answer.passages)
        return "\n\n".join([*answer.remarks, *passages])

    def search(
        self,
        query: str,
        kind: Kind | None = None,
        tag: str | None = None,
        category: str | None = None,
        muted: bool | None = None,
        stale: bool = False,
        page: Annotated[int, Field(ge=1)] = 1,
    ) -> str:
        """List the skills and notes that hold certain words, with a snippet of each.
        Takes "exact phrases", AND, OR, NOT and prefix*. With "", lists all that the filters fit."""
        self._sea.scan()
        tags = [tag] if tag else []
        filters = Filters(kind=kind, tags=tags, category=category, muted=muted, stale=stale)
        results = self._sea.memory().search(query, filters, page=page)
        paging = [f"Page {page} of {results.pages}, {results.total} in all."] * (results.pages > 1)
        return "\n".join([*results.remarks, *map(_hit_line, results.hits), *paging])

    def write_note(
        self,
        title: Annotated[str | None, Field(description="The finding itself, in a line")] = None,
        text: Annotated[str | None, Field(description="Markdown; link notes as [[slug]]")] = None,
        category: Category | None = None,
        related: Annotated[list[str] | None, Field(description="Files it is about")] = None,
        context: str | None = None,
        keywords: list[str] | None = None,
        tags: list[str] | None = None,
        update: Annotated[str | None, Field(description="Slug of a note to change")] = None,
        append: bool = False,
        place: Literal["project", "global"] = "project",
        preview: bool = False,
        token: Annotated[str | None, Field(description="From a preview, to apply it")] = None,
    ) -> str:
        """Write down one thing that a later session should know and that the code and git do not
        say: a gotcha, a decision, a pattern. A new note needs title and text. With `update`, only
        what is given changes; with nothing given, the note is confirmed as still true."""
        memory = self._sea.notes
        draft = Draft(
            title=title,
            text=text,
            append=append,
            category=category,
            related=related,
            context=context,
            keywords=keywords,
            tags=tags,
            source=self._sea.agent,
        )
        if update and draft.is_empty and not preview:
            return f"Confirmed {memory.writer(place).confirm(update).path}"
        result = memory.write(draft, update, place=place, preview=preview, token=token)
        if isinstance(result, NotePreview):
            then = f'Not written yet. To write it, call again with token "{result.edit.token}".'
            return "\n".join([result.edit.diff, "", *result.remarks, then])
        broken = (f"[[{name}]] leads to no note." for name in result.broken_links)
        return "\n".join([f"Wrote {result.note.slug}: {result.note.path}", *broken])

    def feedback(self, skill: str, useful: bool) -> str:
        """Say whether a skill that SEA last offered here was useful, or wrong for the task.
        Routing learns from it."""
        marked = feedback(self._sea, skill, useful=useful, by="agent")
        verdict = "useful" if marked.useful else "wrong"
        done = "marked" if marked.changed else "was already marked"
        return f"{marked.skill}: {done} {verdict}. {marked.note}".strip()

    def mute(
        self,
        skills: Annotated[list[str], Field(min_length=1, description="Ids, or patterns: aws-*")],
        muted: Annotated[bool, Field(description="False unmutes")] = True,
        duration: Annotated[str | None, Field(description="Such as 2h or 3d")] = None,
        here: Annotated[bool, Field(description="Only in this project")] = False,
        reason: str = "",
    ) -> str:
        """Mute or unmute skills, when the user asks for that. A muted skill is never offered.
        Answers with a line for each, so one wrong name does not stop the rest."""
        if muted:
            lasting = control.parse_duration(duration) if duration else None
            outcomes = control.mute(self._sea, skills, reason=reason, duration=lasting, here=here)
        else:
            outcomes = control.unmute(self._sea, skills, here=here)
        return "\n".join(f"{each.skill}: {_outcome(each)}" for each in outcomes)

    def _look_up(self, task: str, limit: int) -> Decision:
        """Rescan first, to see a skill just written. During a first index it uses keywords."""
        sea = self._sea
        if sea.scan() is not sea.snapshot(embed=False).library:
            sea.refresh()
        event = HookEvent("message", message=task, from_person=False)
        request = Request(None, event, query=Query(top_k=limit))
        decision = sea.handle(request).decision
        try:
            log_lookup(sea, decision)
        except StorageError as error:
            log.warning("%s", error)
        return decision

    def _skill_text(self, skill: Skill) -> str:
        overrides = self._sea.store.overrides([skill]).get(skill.key)
        if overrides and overrides.is_muted(self._sea.project_key):
            raise UsageError(f"The user has muted {skill.id}. Unmute it only if they ask.")
        manual = " Use it only when the user asks for it by name." * (not skill.automatic)
        lead = f"Skill {skill.id}. Its relative paths start from {skill.folder} .{manual}"
        return f"{lead}\n\n{skill.body().strip() or skill.description}"


def _note_text(view: NoteView) -> str:
    facts = (f"{label}: {value}" for label, value in view.facts.items())
    return "\n".join([view.note.title, *facts, "", view.note.text])


def _hit_line(hit: Hit) -> str:
    snippet = "".join(f"«{text}»" if found else text for text, found in hit.snippet.parts())
    return f"- {hit.name} ({', '.join([hit.kind, *hit.marks])}): {snippet}"


def _outcome(outcome: control.ControlResult) -> str:
    if outcome.error:
        return f"failed. {outcome.error}"
    if outcome.mute is None:
        return "unmuted" if outcome.changed else "was not muted"
    until = outcome.mute.until
    return f"muted until {until:%Y-%m-%d %H:%M} UTC" if until else "muted"


class _Server(MCPServer):
    async def list_tools(self) -> list[Tool]:
        """The list stays in the agent's context, so titles and nulls are cut from its schemas."""
        return [
            tool.model_copy(update={"input_schema": _compact(tool.input_schema)})
            for tool in await super().list_tools()
        ]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """Refuse unknown tools and arguments. The SDK would misreport or ignore them."""
        tools = {tool.name: tool for tool in await self.list_tools()}
        if name not in tools:
            message = f'Unknown tool "{name}". There are {", ".join(tools)}.'
            raise MCPError(INVALID_PARAMS, encodable(message))
        arguments = {
            key: value for key, value in arguments.items() if key not in _IGNORED_ARGUMENTS
        }
        known = tools[name].input_schema["properties"]
        if unknown := [each for each in arguments if each not in known]:
            message = f'{name} has no "{unknown[0]}". It takes {", ".join(known)}.'
            raise ToolError(encodable(message))
        return await super().call_tool(name, arguments, context)


def build_server(sea: Engine) -> MCPServer:
    guide = AGENTIC_SKILL if sea.notes.is_agentic else MEMORY_SKILL
    server = _Server(
        "sea",
        version=version("sea-router"),
        instructions=(
            "SEA holds the user's skills (how to do things) and notes (what was found out). "
            "Call find_skills when a task begins, and recall before you work in a new area. "
            f"Before you write a note, read {guide}"
        ),
        log_level=None,
    )
    tools = Tools(sea)
    for hints, functions in (
        (_READ_ONLY, (tools.find_skills, tools.get, tools.recall, tools.search)),
        (_REVERSIBLE, (tools.write_note, tools.feedback, tools.mute)),
    ):
        for function in functions:
            server.add_tool(
                _explaining_errors(function),
                description=one_line(function.__doc__ or ""),
                annotations=hints,
                structured_output=False,
            )
    return server


class HttpTransport:
    """Streamable HTTP: on loopback only, and only for those with the token."""

    def __init__(self, home: Home, port: int) -> None:
        home.ensure()
        self.token_file = home.run / "mcp-token"
        self._token = lasting_token(self.token_file)
        self._socket = listen(port)
        self.url = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}/mcp"

    def serve(self, server: MCPServer) -> None:
        # Told that it is on loopback, the SDK refuses any other Host or Origin. Its own token check
        # presumes an OAuth server, and would send clients to look for one.
        app = server.streamable_http_app(host=LOOPBACK, stateless_http=True)
        check = functools.partial(check_bearer, [self._token], "run/mcp-token")
        with self._socket:
            Server(app, check, lifespan=True).run([self._socket])


def _explaining_errors(function: Callable[..., str]) -> Callable[..., str]:
    """The SDK hides the text of any error but its own."""

    @functools.wraps(function)
    def call(**arguments: object) -> str:
        try:
            return encodable(function(**arguments))
        except SeaError as error:
            raise ToolError(encodable(str(error))) from error

    return call


def _compact(schema: dict[str, Any]) -> dict[str, Any]:
    compact = {key: value for key, value in schema.items() if key != "title" and value is not None}
    choices = [each for each in compact.get("anyOf", ()) if each != {"type": "null"}]
    if len(choices) == 1:
        del compact["anyOf"]
        compact |= choices[0]
    if "properties" in compact:
        compact["properties"] = {
            name: _compact(each) for name, each in compact["properties"].items()
        }
    return compact
