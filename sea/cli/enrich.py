"""`sea enrich`."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence

import click

from sea.cli.common import json_option, print_diff, print_json, say, with_sea
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.errors import ModelError
from sea.ops import enrich as enriching
from sea.ops.enrich import Outcome
from sea.phrases import plural


@click.command()
@skill_argument("names", metavar="[SKILL]...", nargs=-1)
@click.option(
    "--write", is_flag=True, help="Also put the result in the front matter, as a version."
)
@click.option("--dry-run", is_flag=True, help="Enrich, and only show what --write would change.")
@click.option("--force", is_flag=True, help="Ask again, also about a skill that has triggers.")
@json_option
@with_sea
def enrich(
    sea: Engine, names: Sequence[str], *, write: bool, dry_run: bool, force: bool, as_json: bool
) -> None:
    """Have the judge's model write triggers and tags for skills that have no trigger.

    A very short description gets a fuller one too. The result is kept beside the skill's state,
    and counts in routing at once. A run that is stopped goes on from there the next time.
    """
    skills = sea.library.select(names) if names else sea.library.skills
    outcomes, stopped = [], None
    try:
        for outcome in enriching.enrich(sea, skills, force=force):
            outcomes.append(
                enriching.write(sea, outcome, dry_run=dry_run) if write or dry_run else outcome
            )
            if not as_json:
                show_outcome(outcomes[-1], named=bool(names))
    except ModelError as error:
        stopped = f"{error} What was done is kept: run this again to go on."
    if as_json:
        print_json({"results": [each.to_dict() for each in outcomes], "error": stopped})
    elif len(outcomes) > 1 or not (names or stopped):
        say(_summary(outcomes))
    if advice := enriching.how_to_set_a_model(sea):
        say(f"No skill needed a model this time. {advice}", "dim", stderr=True)
    if stopped:
        raise ModelError(stopped)
    if any(each.error for each in outcomes):
        raise click.exceptions.Exit(1)


def show_outcome(outcome: Outcome, *, named: bool = False) -> None:
    """Say nothing of a skill that needed nothing, unless it was asked about by name."""
    name, words = outcome.skill.id, outcome.enrichment
    if outcome.diff:
        print_diff(outcome.diff)
    elif words and (outcome.status == "enriched" or named):
        say(f"Enriched {name}{' earlier' if outcome.status == 'stored' else ''}.", "bold")
        if words.description:
            say(f"  description  {words.description}")
        say(f"  triggers     {'; '.join(words.triggers)}\n  tags         {', '.join(words.tags)}")
    elif named and not outcome.error:
        say(f"{name} has triggers already. With --force the model is asked all the same.")
    if outcome.version:
        undo = f"sea rollback {shlex.quote(name)}"
        say(f"Wrote {name} as version {outcome.version}. To undo it: {undo}")
    if outcome.error:
        what = "was not enriched" if outcome.status == "failed" else "was not written"
        say(f"{name} {what}: {outcome.error}", "red", stderr=True)


def _summary(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(each.status for each in outcomes)
    others = {
        "enriched earlier": counts["stored"],
        "with triggers already": counts["not_needed"],
        "written": sum(bool(each.version) for each in outcomes),
        "failed": sum(bool(each.error) for each in outcomes),
    }
    rest = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    return f"{plural(counts['enriched'], 'skill')} enriched{rest}."
