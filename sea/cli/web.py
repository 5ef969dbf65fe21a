"""`sea web`."""

from __future__ import annotations

import signal
import threading
import webbrowser
from contextlib import suppress

import click

from sea.cli.common import say, with_sea
from sea.engine import Engine

DEFAULT_PORT = 7320  # clear of OpenClaw, whose ports run upwards from 18789


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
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
