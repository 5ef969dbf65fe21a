"""The MCP server over streamable HTTP: on loopback only, and only for those with the token."""

from __future__ import annotations

import socket

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sea.errors import SeaError
from sea.store.home import Home
from sea.text.tokens import is_bearer, lasting_token

_LOOPBACK = "127.0.0.1"


class HttpDoor:
    def __init__(self, home: Home, port: int) -> None:
        home.ensure()
        self.token_file = home.run / "mcp-token"
        self._token = lasting_token(self.token_file)
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise SeaError(
                f"Cannot listen on port {port}: it is in use, or not allowed. "
                "Give another with --port, or 0 for any free one."
            ) from error
        self.url = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/mcp"

    def serve(self, server: MCPServer) -> None:
        # Told that it is on loopback, the SDK refuses any other Host or Origin.
        app = server.streamable_http_app(host=_LOOPBACK, stateless_http=True)
        config = uvicorn.Config(
            self._guarded(app), log_level="warning", timeout_graceful_shutdown=2
        )
        with self._socket:
            uvicorn.Server(config).run(sockets=[self._socket])

    def _guarded(self, app: ASGIApp) -> ASGIApp:
        """The SDK's own check presumes an OAuth server, and would send clients to look for one."""

        async def guard(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan" or self._accepts(scope):
                await app(scope, receive, send)
                return
            advice = "Send `Authorization: Bearer TOKEN`, with the token in run/mcp-token."
            refusal = JSONResponse({"error": advice}, 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

        return guard

    def _accepts(self, scope: Scope) -> bool:
        return is_bearer(Headers(scope=scope).get("authorization", ""), [self._token])
