"""`sea watch`."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import click

from sea.cli.common import json_option, print_json, say, with_sea
from sea.cli.impact import show_impact
from sea.cli.listing import mention_problems
from sea.engine import Engine
from sea.engine.watcher import Reloader, Watcher
from sea.errors import ModelError, UsageError
from sea.ops.impact import record_impacts
from sea.phrases import plural
from sea.store.recording import Change

INTERVAL = click.FloatRange(0, 86_400, min_open=True)

_SWEEP_S = 10.0
_MOST_ADDED_NAMED = 10
_PLAIN_NEWS = {
    "added": "added",
    "changed": "changed",
    "restored": "is back",
    "removed": "removed; its history stays",
    "unrecorded": "could not be recorded",
    "guidance": "reloaded: its topics, mute, profile or examples changed",
}


@click.command()
@click.option("--check", is_flag=True, help="Look once, and exit.")
@click.option(
    "--interval",
    type=INTERVAL,
    metavar="SECONDS",
    help="Poll this often, where file events do not arrive.",
)
@json_option
@with_sea
def watch(sea: Engine, *, check: bool, interval: float | None, as_json: bool) -> None:
    """Give each saved edit a version, index it and tell the running routers, until Ctrl-C.

    The daemon does this too. With --json, each change is a line; with --check, they are one list.
    """
    if interval is not None and (check or math.isnan(interval)):
        raise UsageError("--interval takes a number of seconds, and does not go with --check.")
    mention_problems(sea)
    # A home that cannot be written is an error now. Later it is a warning, and is tried again.
    changes = sea.refresh(record=True, patient=not check)
    if check and as_json:
        print_json({"changes": _as_dicts(sea, changes)})
    elif check:
        _show(sea, changes, "")
        if not changes:
            say(f"No changes in {plural(len(sea.library.skills), 'skill')}.")
    else:
        _keep_watching(sea, changes, interval, as_json)
    if check and any(change.kind == "unrecorded" for change in changes):
        raise click.exceptions.Exit(1)


def _keep_watching(
    sea: Engine, found: Sequence[Change], interval: float | None, as_json: bool
) -> None:
    def report(engine: Engine, changes: Sequence[Change]) -> None:
        if changes:
            mention_problems(sea)
        settled = [change for change in changes if change.kind != "settling"]
        if not as_json:
            _show(sea, settled, time.strftime("%H:%M:%S  "))
            return
        for change in _as_dicts(sea, settled):
            print_json(change)

    watcher = Watcher(
        Reloader(lambda: [sea], report), interval_s=interval or _SWEEP_S, use_events=not interval
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):  # the usual way to end, and safe at any moment
        report(sea, found)
        if sea.vectors and sea.settings.embedding.backend == "onnx":
            with suppress(ModelError):  # load the model now, so that the first edit need not wait
                sea.vectors.embedder.embed("ready")
        say(f"Watching {plural(len(sea.library.skills), 'skill')}. Ctrl-C stops it.", stderr=True)
        watcher.run()


def _as_dicts(sea: Engine, changes: Sequence[Change]) -> list[dict[str, object]]:
    impacts = {key: each.to_dict() for key, each in record_impacts(sea, changes).items()}
    return [asdict(change) | {"impact": impacts.get(change.key)} for change in changes]


def _show(sea: Engine, changes: Sequence[Change], prefix: str) -> None:
    added = [change for change in changes if change.kind == "added"]
    if len(added) > _MOST_ADDED_NAMED:
        say(f"{prefix}{plural(len(added), 'skill')} added")
        changes = [change for change in changes if change.kind != "added"]
    for change in changes:
        news = _PLAIN_NEWS.get(change.kind, "is still being written")
        if change.version and change.kind == "changed":
            news = f"{change.version}: {change.summary}"
        elif change.version:
            news = f"{news}, as {change.version}"
        say(f"{prefix}{change.skill} {news}")
    for impact in record_impacts(sea, changes).values():
        show_impact(f"{prefix}{impact.skill}: {impact.summary}", impact.rollback, impact.shifts)
