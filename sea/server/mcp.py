"""SEA's tools on the official SDK."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import INVALID_PARAMS, CallToolResult, InputRequiredResult, Tool, ToolAnnotations

from sea.bundled import AGENTIC_SKILL, MEMORY_SKILL
from sea.engine import Engine
from sea.errors import SeaError
from sea.server.http import LOOPBACK, Server, check_bearer, lasting_token, listen
from sea.server.mcp_tools import Tools
from sea.store.home import Home
from sea.text.encoding import encodable

_FOR_THE_CLIENT = ("wait_for_previous",)  # Gemini CLI adds this to every tool, and passes it on
_LOOKS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_CHANGES = ToolAnnotations(destructive_hint=False, open_world_hint=False)  # each can be undone


class _Server(MCPServer):
    async def list_tools(self) -> list[Tool]:
        """The list is in the agent's context for good, so its schemas lose what says nothing."""
        return [
            tool.model_copy(update={"input_schema": _lean(tool.input_schema)})
            for tool in await super().list_tools()
        ]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """The SDK takes an unknown tool for a failed one, and drops an unknown argument."""
        tools = {tool.name: tool for tool in await self.list_tools()}
        if name not in tools:
            message = f'Unknown tool "{name}". There are {", ".join(tools)}.'
            raise MCPError(INVALID_PARAMS, encodable(message))
        arguments = {key: value for key, value in arguments.items() if key not in _FOR_THE_CLIENT}
        known = tools[name].input_schema["properties"]
        if unknown := [each for each in arguments if each not in known]:
            raise ToolError(
                encodable(f'{name} has no "{unknown[0]}". It takes {", ".join(known)}.')
            )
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
        (_LOOKS, (tools.find_skills, tools.get, tools.recall, tools.search)),
        (_CHANGES, (tools.write_note, tools.feedback, tools.mute)),
    ):
        for function in functions:
            server.add_tool(
                _explaining_errors(function),
                description=" ".join(inspect.cleandoc(function.__doc__ or "").split()),
                annotations=hints,
                structured_output=False,
            )
    return server


class HttpDoor:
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


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    lean = {key: value for key, value in schema.items() if key != "title" and value is not None}
    choices = [each for each in lean.get("anyOf", ()) if each != {"type": "null"}]
    if len(choices) == 1:
        del lean["anyOf"]
        lean |= choices[0]
    if "properties" in lean:
        lean["properties"] = {name: _lean(each) for name, each in lean["properties"].items()}
    return lean
