"""`sea mcp`."""

from __future__ import annotations

import click

from sea.cli.common import say, with_sea
from sea.engine import Engine
from sea.errors import UsageError
from sea.index.progress import no_progress

DEFAULT_PORT = 7321
_POLL_S = 30.0


@click.command()
@click.option("--http", is_flag=True, help="Serve streamable HTTP on loopback, with a token.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"With --http: {DEFAULT_PORT} by default, and 0 takes any free one.",
)
@with_sea
def mcp(sea: Engine, http: bool, port: int | None) -> None:
    """Serve skills and notes over the Model Context Protocol, by default on stdio."""
    if port is not None and not http:
        raise UsageError("--port is for HTTP. Add --http, or leave it out for stdio.")
    from sea.engine.background import Background
    from sea.server.mcp import HttpDoor, build_server

    sea.progress = no_progress
    server = build_server(sea)
    door = HttpDoor(sea.home, DEFAULT_PORT if port is None else port) if http else None
    # An agent that has only MCP has no daemon to embed for it. Each session starts one of these
    # servers, so they poll, and leave the system's few file watches to the daemon.
    Background(sea, record=False, poll_s=_POLL_S).load(sea.scope)
    if door:
        say(door.url)
        say(f"Send `Authorization: Bearer TOKEN`, with the token in {door.token_file}", stderr=True)
        door.serve(server)
    else:
        server.run("stdio")
