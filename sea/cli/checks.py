"""`sea test`, `sea doctor` and `sea overlap`."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import click

from sea.cli.common import json_option, print_json, print_table, say, short_path, with_sea
from sea.cli.listing import mention_problems
from sea.cli.options import ANY_PATH, skill_argument
from sea.engine import Engine
from sea.errors import SeaError, UsageError
from sea.ops.doctor import DoctorReport, examine
from sea.ops.testing import Limits, Result, Run, run_folder, run_installed
from sea.ops.wording import quote
from sea.phrases import plural
from sea.routing.overlap import competing_pairs, rivals_of

log = logging.getLogger(__name__)

_MISSES_SHOWN = 20
_CONFUSIONS_SHOWN = 10
_PAIRS_SHOWN = 20
_SHOWN_OF_A_KIND = 3  # findings
_SHARE = click.FloatRange(0, 1)
_STYLES = {"error": "red", "warning": "yellow", "advice": ""}


@click.command()
@click.argument("path", required=False, type=ANY_PATH)
@click.option("--min-recall", type=_SHARE, metavar="SHARE", help="Fail if recall is below this.")
@click.option(
    "--max-false", type=_SHARE, metavar="SHARE", help="Fail if the false rate is above this."
)
@click.option("--against", metavar="REF", help="Fail on cases that passed at this git ref.")
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML here."
)
@click.option("--all", "everything", is_flag=True, help=f"List more than {_MISSES_SHOWN} misses.")
@json_option
@with_sea
def test(
    sea: Engine,
    path: str | None,
    *,
    min_recall: float | None,
    max_false: float | None,
    against: str | None,
    junit: Path | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Run the cases in each skill's evals/ folder, and the taught examples.

    With PATH, use only the skills and cases there, and no mutes, lessons or routing settings.
    A miss fails the run only through --min-recall, --max-false or --against.
    """
    if any(share is not None and math.isnan(share) for share in (min_recall, max_false)):
        raise UsageError("--min-recall and --max-false take a share from 0 to 1.")
    if path == "" or (against is not None and path is None):
        raise UsageError("Give the PATH of the skills, as in: sea test skills --against main")
    limits = Limits(min_recall, max_false)
    try:
        run = run_folder(sea, path, limits, against) if path else run_installed(sea, limits)
    except SeaError as error:
        _write_junit(junit, (), [str(error)])  # or CI would read an older run's report
        raise
    for warning in run.warnings:
        log.warning("%s", warning)
    if as_json:
        print_json(run.to_dict())
    else:
        _show_run(run, everything)
    _write_junit(junit, run.results, run.failures)
    if run.failures:
        raise click.exceptions.Exit(1)


def _write_junit(path: Path | None, results: Sequence[Result], failures: Sequence[str]) -> None:
    if path:
        from sea.ops.junit import write_junit

        write_junit(path, results, failures)


def _show_run(run: Run, everything: bool) -> None:
    failed = [each for each in run.results if not each.passed]
    others = [each for each in failed if each not in run.regressions]
    shown = others if everything else others[:_MISSES_SHOWN]
    for result in run.regressions:
        _show_miss(result, f"; it passed at {run.against}", "red")
    for result in shown:
        _show_miss(result, "", "yellow")
    if rest := len(others) - len(shown):
        say(f"and {rest:,} more, which --all lists", "dim")
    if pairs := run.confusions:
        say()
        print_table(["wanted", "got", "cases"], pairs if everything else pairs[:_CONFUSIONS_SHOWN])
    if failed:
        say("\nFor any of them, ask: sea why SKILL MESSAGE", "dim")
    if results := run.results:
        passed = f"{len(results) - len(failed):,} of {plural(len(results), 'case')} pass"
        say(f"{passed}, with {plural(run.skills, 'skill')} and {run.model or 'no model'}.", "bold")
        say(f"Recall {run.recall}, precision {run.precision}, false {run.false_share}.")
    for failure in run.failures:
        say(f"Failed: {failure}", "red")


def _show_miss(result: Result, remark: str, style: str) -> None:
    case = result.case
    place = f"{short_path(case.path)}:{case.line}" if case.path else case.place
    say(f"{place}  {quote(case.message)}", style)
    say(f"  {result.complaint}{remark}")


@click.command()
@click.argument("path", required=False, type=ANY_PATH)
@click.option("--all", "everything", is_flag=True, help="List every finding of each kind.")
@json_option
@with_sea
def doctor(sea: Engine, path: str | None, *, everything: bool, as_json: bool) -> None:
    """Check the set-up and the library, or only the skills under PATH. Nothing is changed.

    It exits 1 if there is an error, which is something that does not work at all.
    """
    report = examine(sea, path)
    if as_json:
        print_json(asdict(report))
    else:
        _show_report(report, everything)
    if report.has_errors:
        raise click.exceptions.Exit(1)


def _show_report(report: DoctorReport, everything: bool) -> None:
    for (severity, _), group in groupby(report.findings, lambda f: (f.severity, f.kind)):
        findings = list(group)
        shows_all = everything or len(findings) <= _SHOWN_OF_A_KIND + 1
        shown = findings if shows_all else findings[:_SHOWN_OF_A_KIND]
        for each in shown:
            say(f"{severity}: {each.problem}", _STYLES[severity])
            say(f"  → {each.fix}")
        if rest := len(findings) - len(shown):
            say(f"  and {rest:,} more like these, which --all lists", "dim")
        say()
    if report.sound:
        say(f"Set-up: {'; '.join(report.sound)}.", "dim")
    counts = Counter(each.severity for each in report.findings)
    faults = [plural(counts[name], name) for name in ("error", "warning") if counts[name]]
    verdict = ", ".join(faults) or "no problems"
    say(f"{plural(report.skills, 'skill')}: {verdict}.", "bold" if faults else "green")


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
