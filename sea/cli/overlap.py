"""`sea overlap`."""

from __future__ import annotations

import click

from sea.cli.common import json_option, print_json, print_table, say, with_sea
from sea.cli.listing import mention_problems
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.phrases import plural
from sea.routing.overlap import competing_pairs, rivals_of

_PAIRS_SHOWN = 20


@click.command()
@skill_argument("name", metavar="[SKILL]", required=False)
@click.option("--all", "everything", is_flag=True, help=f"List more than {_PAIRS_SHOWN} pairs.")
@json_option
@with_sea
def overlap(sea: Engine, name: str | None, *, everything: bool, as_json: bool) -> None:
    """List the pairs of skills that compete, or the rivals of SKILL, and the words they share."""
    mention_problems(sea)
    if name:
        key = sea.library.find(name).key
        pairs = rivals_of(sea.router(), key)
    else:
        pairs = competing_pairs(sea.router(), progress=sea.progress)
    if as_json:
        print_json({"pairs": [each.to_dict() for each in pairs]})
        return
    if not pairs:
        among = plural(len(sea.library.skills), "skill")
        say(f"No skill competes with {name}." if name else f"No two compete, among {among}.")
        return
    shown = pairs if everything else pairs[:_PAIRS_SHOWN]
    rows = [(e.skill.id, e.rival.id, f"{e.strength:.2f}", ", ".join(e.words)) for e in shown]
    print_table(["skill", "competes with", "strength", "on"], rows, clip="on")
    if rest := len(pairs) - len(shown):
        say(f"and {plural(rest, 'weaker pair')}, which --all lists", "dim")
    say("\nTo part two skills, say in each description what it is not for. Or merge them.")
