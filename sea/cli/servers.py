"""`sea daemon`, `sea mcp` and `sea web`."""

from __future__ import annotations

import os
import signal
import threading
import webbrowser
from contextlib import suppress

import click

from sea.cli.common import json_option, print_json, print_table, say, short_path, with_sea
from sea.cli.narrowing import misleading
from sea.cli.options import given_options, shared_options
from sea.config import load_settings
from sea.engine import Engine
from sea.errors import UsageError
from sea.index.progress import no_progress
from sea.ops.daemon_client import DaemonClient, DaemonStatus
from sea.ops.wording import local_time
from sea.phrases import plural
from sea.store.home import Home

MCP_PORT = 7321
_POLL_S = 30.0

WEB_PORT = 7320  # clear of OpenClaw, whose ports run upwards from 18789


@click.group()
@shared_options
def daemon() -> None:
    """Control the process that answers the hook.

    It starts by itself on the first message, and exits when it has long been idle.
    """


@daemon.command()
@json_option
@shared_options
def start(as_json: bool) -> None:
    """Start it in the background, unless it is running."""
    home = _home_to_change()
    load_settings(home.config)  # report a broken file here, and not only in the daemon's log
    _present(DaemonClient(home).start(), as_json)


@daemon.command()
@json_option
@shared_options
def stop(as_json: bool) -> None:
    """Stop it, once it has recorded its answers."""
    stopped = DaemonClient(_home_to_change()).stop()
    if as_json:
        print_json({"running": False, "stopped": stopped})
    else:
        say("Stopped the daemon." if stopped else "The daemon was not running.")


@daemon.command()
@json_option
@shared_options
def status(as_json: bool) -> None:
    """Show what it has loaded. Exits 1 if it is not running."""
    if found := DaemonClient(_home()).status():
        _present(found, as_json)
        return
    if as_json:
        print_json({"running": False})
    else:
        say("The daemon is not running. It starts with the next message, or: sea daemon start")
    raise click.exceptions.Exit(1)


@daemon.command()
@shared_options
def run() -> None:
    """Run it in the foreground, for systemd or launchd."""
    from sea.server import launch

    home = _home_to_change()
    load_settings(home.config)
    launch.start_logging()
    launch.run(home, detached=False)
    os._exit(0)  # all is recorded; a thread stuck on a model must not keep the process


def _home() -> Home:
    return Home.locate(given_options().get("home"))


def _home_to_change() -> Home:
    for option in sorted(given_options().keys() - {"home"}):
        raise misleading(option, "one daemon serves every host, project and agent of a home")
    return _home()


def _present(found: DaemonStatus, as_json: bool) -> None:
    if as_json:
        print_json(found.to_dict())
        return
    since = local_time(found.started)
    say(f"The daemon is running: process {found.pid}, SEA {found.version}, since {since}.")
    places = [found.socket and short_path(found.socket), found.port and f"127.0.0.1:{found.port}"]
    answered = f"{plural(found.messages, 'message')}, {plural(found.conversations, 'conversation')}"
    rows = [("Listens on", ", ".join(map(str, filter(None, places)))), ("Answered", answered)]
    if found.model or found.libraries:
        rows.append(("Model", found.model or "none, so it routes on keywords"))
    rows += [("Library", str(library)) for library in found.libraries]
    print_table(("", ""), rows)
    for fault in filter(None, (found.problem, *found.faults)):
        say(fault, "yellow", stderr=True)


@click.command()
@click.option("--http", is_flag=True, help="Serve streamable HTTP on loopback, with a token.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"With --http: {MCP_PORT} by default, and 0 takes any free one.",
)
@with_sea
def mcp(sea: Engine, http: bool, port: int | None) -> None:
    """Serve skills and notes over the Model Context Protocol, by default on stdio."""
    if port is not None and not http:
        raise UsageError("--port is for HTTP. Add --http, or leave it out for stdio.")
    from sea.engine.background import Background
    from sea.server.mcp import HttpTransport, build_server

    sea.progress = no_progress
    server = build_server(sea)
    transport = HttpTransport(sea.home, MCP_PORT if port is None else port) if http else None
    # An agent that has only MCP has no daemon to embed for it. Each session starts one of these
    # servers, so they poll, and leave the system's few file watches to the daemon.
    background = Background(sea, record=False, poll_s=_POLL_S)
    # As a job, since opening the model may download it, and the client waits for the handshake.
    sea.jobs.submit("start", lambda: background.load(sea.scope), failure="Cannot load the skills.")
    if transport:
        say(transport.url)
        say(
            f"Send `Authorization: Bearer TOKEN`, with the token in {transport.token_file}",
            stderr=True,
        )
        transport.serve(server)
    else:
        server.run("stdio")


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=WEB_PORT,
    show_default=True,
    metavar="N",
    help="0 takes any free one.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@with_sea
def web(sea: Engine, *, port: int, no_browser: bool) -> None:
    """Serve the dashboard on this machine, and open it in the browser, until Ctrl-C.

    The address holds a token that is good for this run. Whoever has it can change your skills.
    """
    from sea.server.dashboard.server import Dashboard

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Dashboard(sea, port) as dashboard:
        say(dashboard.url)
        say("The dashboard is at that address until you press Ctrl-C.", "dim", stderr=True)
        if not no_browser:  # some browsers do not return until they are closed
            url = dashboard.one_time_url()
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        dashboard.serve()
