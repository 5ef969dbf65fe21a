"""The original SEA's scripts in terms of today's commands, and `sea scripts`, which writes them."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from sea.cli import control, versions
from sea.cli.common import json_option, print_json, say, short_path, with_sea
from sea.cli.listing import index, mention_problems
from sea.cli.main import reporting
from sea.cli.route import route
from sea.cli.status import status
from sea.cli.versions import INTERVAL, watch
from sea.engine import Engine
from sea.errors import ModelError, UsageError
from sea.ops.scripts import write_scripts

_POLL_S = 10.0
skill_controller = click.Group(
    commands=[control.mute, control.unmute, status, control.reset], help="A skill's state."
)


def run(command: click.Command) -> None:
    """Run one of the scripts, with `sea`'s way of reporting warnings and errors."""
    try:
        with reporting():
            command.main(help_option_names=["-h", "--help"])
    except click.ClickException as error:
        error.show()
        raise SystemExit(error.exit_code) from None


def _invoke(command: click.Command, **options: Any) -> None:
    click.get_current_context().invoke(command, **options)


@click.command()
@click.option("--build", is_flag=True, help="Build the embedding cache.")
@click.option("--matrix", is_flag=True, help="Show the cosine between each pair of skills.")
@json_option
@with_sea
def embedding_indexer(sea: Engine, *, build: bool, matrix: bool, as_json: bool) -> None:
    """Embed the skills. `sea index` does the same."""
    if not (build or matrix):
        raise UsageError("Give --build or --matrix.")
    if build:
        _invoke(index, as_json=as_json)
    if matrix:
        _show_cosines(sea, as_json)


def _show_cosines(sea: Engine, as_json: bool) -> None:
    mention_problems(sea)
    built = sea.router().index
    if built.matrix is None:
        raise ModelError("Cosines need the embedding model. `sea status` says why there is none.")
    ids = [skill.id for skill in built.skills]
    cosines = (built.matrix @ built.matrix.T).astype(float).round(4).tolist()
    if as_json:
        print_json({"skills": ids, "matrix": cosines})
        return
    numbers = [str(number) for number in range(1, len(ids) + 1)]
    width = max(map(len, ids), default=0)
    say(" " * (width + 5) + "".join(f"{number:>6}" for number in numbers), "dim")
    for number, skill_id, row in zip(numbers, ids, cosines, strict=True):
        say(f"{number:>4} {skill_id:{width}}" + "".join(f"{cosine:6.2f}" for cosine in row))


@click.command()
@click.option("--message", required=True, metavar="TEXT", help="The user's message.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="The score for fast_pass.")
@click.option("--top-k", type=click.IntRange(min=1), default=5, help="How many to rank.")
@json_option
@with_sea
def tier1_router(
    sea: Engine, message: str, *, threshold: float | None, top_k: int, as_json: bool
) -> None:
    """Rank the skills for a message. `sea route` does the same."""
    _invoke(route, message=message, threshold=threshold, top_k=top_k, as_json=as_json)


@click.command()
@click.argument("name", metavar="SKILL")
@with_sea
def init(sea: Engine, name: str) -> None:
    """Record the first version of SKILL. SEA now does this by itself."""
    sea.record()
    skill = sea.library.find(name)
    say(f"{skill.id} is at version {sea.store.of(skill).history().current_version}.")


@click.command()
@click.option("--check", is_flag=True, help="Look once, and exit.")
@click.option("--daemon", is_flag=True, help="Poll until stopped.")
@click.option("--interval", type=INTERVAL, default=_POLL_S, metavar="SECONDS", help="How often.")
@json_option
@with_sea
def skill_watcher(
    sea: Engine, *, check: bool, daemon: bool, interval: float, as_json: bool
) -> None:
    """Give edits a version and reload them. `sea watch` does the same, without polling."""
    if check == daemon:
        raise UsageError("Give either --check or --daemon.")
    _invoke(watch, check=check, interval=interval if daemon else None, as_json=as_json)


skill_versioner = click.Group(
    commands=[init, versions.history, versions.rollback], help="A skill's versions."
)


@click.command()
@click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)
@json_option
@with_sea
def scripts(sea: Engine, folder: Path | None, *, as_json: bool) -> None:
    """Write the original SEA's six scripts into DIR, by default <home>/scripts/sea.

    They take the same arguments, and run this SEA. The files that they replace are backed up.
    """
    written = write_scripts(sea, folder)
    if as_json:
        print_json(asdict(written))
        return
    say(f"These scripts in {short_path(written.folder)} now run this SEA:")
    say("\n".join(f"  {name}" for name in written.scripts))
    if written.backup:
        say(f"The files that they replaced are in {short_path(written.backup)}")
