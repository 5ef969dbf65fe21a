"""`sea doctor`."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from itertools import groupby

import click

from sea.cli.common import json_option, print_json, say, with_sea
from sea.cli.options import ANY_PATH
from sea.engine import Engine
from sea.ops.doctor import Checkup, examine
from sea.phrases import plural

_SHOWN_OF_A_KIND = 3
_STYLES = {"error": "red", "warning": "yellow", "advice": ""}


@click.command()
@click.argument("path", required=False, type=ANY_PATH)
@click.option("--all", "everything", is_flag=True, help="List every finding of each kind.")
@json_option
@with_sea
def doctor(sea: Engine, path: str | None, *, everything: bool, as_json: bool) -> None:
    """Check the set-up and the library, or only the skills under PATH. Nothing is changed.

    It exits 1 if there is an error, which is something that does not work at all.
    """
    checkup = examine(sea, path)
    if as_json:
        print_json(asdict(checkup))
    else:
        _show(checkup, everything)
    if checkup.has_errors:
        raise click.exceptions.Exit(1)


def _show(checkup: Checkup, everything: bool) -> None:
    for (severity, _), group in groupby(checkup.findings, lambda f: (f.severity, f.kind)):
        findings = list(group)
        shown = (
            findings
            if everything or len(findings) <= _SHOWN_OF_A_KIND + 1
            else findings[:_SHOWN_OF_A_KIND]
        )
        for each in shown:
            say(f"{severity}: {each.problem}", _STYLES[severity])
            say(f"  → {each.fix}")
        if rest := len(findings) - len(shown):
            say(f"  and {rest:,} more like these, which --all lists", "dim")
        say()
    if checkup.sound:
        say(f"Set-up: {'; '.join(checkup.sound)}.", "dim")
    counts = Counter(each.severity for each in checkup.findings)
    faults = [plural(counts[name], name) for name in ("error", "warning") if counts[name]]
    verdict = ", ".join(faults) or "no problems"
    say(f"{plural(checkup.skills, 'skill')}: {verdict}.", "bold" if faults else "green")
