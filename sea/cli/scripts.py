"""`sea scripts`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from sea.cli.common import json_option, print_json, say, short_path, with_sea
from sea.engine import Engine
from sea.ops.scripts import write_scripts


@click.command()
@click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)
@json_option
@with_sea
def scripts(sea: Engine, folder: Path | None, *, as_json: bool) -> None:
    """Write the original SEA's six scripts into DIR, by default <home>/scripts/sea.

    They take the command lines of old, and run this SEA. The files that they replace are backed up.
    """
    written = write_scripts(sea, folder)
    if as_json:
        print_json(asdict(written))
        return
    say(f"These scripts in {short_path(written.folder)} now run this SEA:")
    say("\n".join(f"  {name}" for name in written.scripts))
    if written.backup:
        say(f"The files that they replaced are in {short_path(written.backup)}")
