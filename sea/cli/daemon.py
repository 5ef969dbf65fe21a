"""`sea daemon start|stop|status|run`."""

from __future__ import annotations

import os

import click

from sea.cli.common import json_option, print_json, print_table, say, short_path
from sea.cli.narrowing import misleading
from sea.cli.options import given_options, shared_options
from sea.config import load_settings
from sea.phrases import plural
from sea.store.home import Home
from sea.turns.client import DaemonClient, DaemonStatus


@click.group()
@shared_options
def daemon() -> None:
    """Control the process that answers the hook.

    It starts by itself on the first message, and leaves when it has long been idle.
    """


@daemon.command()
@json_option
@shared_options
def start(as_json: bool) -> None:
    """Start it in the background, unless it is running."""
    home = _home_to_change()
    load_settings(home.config)  # a broken file is better told of here than in the daemon's log
    _present(DaemonClient(home).start(), as_json)


@daemon.command()
@json_option
@shared_options
def stop(as_json: bool) -> None:
    """Stop it, and return once all that it answered is recorded."""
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
    from sea.server.log import start_logging

    home = _home_to_change()
    load_settings(home.config)
    start_logging()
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
    since = found.started.astimezone().strftime("%Y-%m-%d %H:%M")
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
