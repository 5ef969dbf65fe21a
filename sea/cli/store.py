"""`sea store import` and `export`."""

from __future__ import annotations

import logging
from dataclasses import asdict
from pathlib import Path

import click

from sea.cli.common import json_option, print_json, say, short_path, with_sea
from sea.cli.options import shared_options
from sea.engine import Engine
from sea.ops.import_export import export_to, import_store
from sea.phrases import plural
from sea.store.transfer import Copied

log = logging.getLogger(__name__)


@click.group()
@shared_options
def store() -> None:
    """Copy a home into the database that SEA_STORE or [store] url names, or out of it."""


@store.command("import")
@json_option
@with_sea
def import_home(sea: Engine, *, as_json: bool) -> None:
    """Copy this home into the database, and publish its skills.

    It is safe to repeat. If it would overwrite anything there, nothing is copied.
    """
    _report(import_store(sea), "the database", as_json)


@store.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
@with_sea
def export(sea: Engine, folder: Path, *, as_json: bool) -> None:
    """Copy the database into DIR, a new home."""
    _report(export_to(sea, folder), short_path(folder.absolute()), as_json)


def _report(copied: Copied, where: str, as_json: bool) -> None:
    for warning in copied.warnings:
        log.warning("%s", warning)
    if as_json:
        print_json(asdict(copied))
    else:
        skills, notes = plural(copied.skills, "skill"), plural(copied.notes, "note")
        say(f"Copied {skills} and {notes} to {where}.")
