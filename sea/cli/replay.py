"""`sea replay`."""

from __future__ import annotations

import logging
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import click

from sea.cli.common import json_option, print_json, print_table, say, with_sea
from sea.cli.options import given_options
from sea.engine import Engine
from sea.errors import ConfigError, UsageError
from sea.hosts.registry import host_named
from sea.ops import replay as replaying
from sea.ops.replay import Agreement, HostRecord, ReplayedMessage, Report, Selection, SkillRecord
from sea.ops.wording import BROUGHT_BY, local_time, quote
from sea.phrases import plural

log = logging.getLogger(__name__)

_SKILLS_SHOWN = 15
_SAMPLES_SHOWN = 5
_MAX_DAYS = 36_500


@click.command()
@click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=click.Path(True, dir_okay=False, path_type=Path)
)
@click.option(
    "--days", type=click.IntRange(1, _MAX_DAYS), metavar="N", help="Only the last N days."
)
@click.option("--each", is_flag=True, help="Also print each message that got or loaded a skill.")
@click.option("--learn", is_flag=True, help="Learn from the skills that the agent loaded.")
@json_option
@with_sea
def replay(
    sea: Engine,
    files: tuple[Path, ...],
    *,
    days: int | None,
    each: bool,
    learn: bool,
    as_json: bool,
) -> None:
    """Show what SEA would have injected in past conversations, beside what the agent loaded.

    It reads every host's transcripts, or only those of --host, of --project, or the FILEs of
    --host. Without --learn, nothing of them is stored.
    """
    if files and not sea.scope.host:
        raise UsageError("Say which host wrote the files, as in: --host claude-code")
    if learn and not sea.settings.routing.learn:
        raise ConfigError(f"--learn needs `learn = true` under [routing] in {sea.home.config}.")
    selection = Selection(
        files,
        since=datetime.now(UTC) - timedelta(days) if days else None,
        project=sea.scope.project if "project" in given_options() else None,
    )
    observer = _print_message if as_json else _show_message
    report = replaying.replay(sea, selection, learn=learn, observer=observer if each else None)
    for record in report.hosts:
        for path, cause in record.stats.unreadable:
            log.warning("%s cannot be read (%s), and was skipped.", path, cause)
    if as_json:
        print_json(report.to_dict())
    else:
        _show(report)


def _print_message(replayed: ReplayedMessage) -> None:
    print_json(asdict(replayed))


def _show_message(replayed: ReplayedMessage) -> None:
    given = [f"{name} {BROUGHT_BY.get(by, '')}".strip() for name, by in replayed.brought_by.items()]
    injected, loaded = (", ".join(ids) or "-" for ids in (given, replayed.loaded))
    time, message = local_time(replayed.time), quote(replayed.message, 70)
    say(f"{time}  {message}  SEA: {injected}  agent: {loaded}")


def _show(report: Report) -> None:
    if not report.hosts:
        say("No transcripts were found. To name one: sea replay --host HOST FILE")
        return
    for record in report.hosts:
        _show_host(record)
    both, only_agent = report.total("both"), report.total("only_agent")
    loads = plural(both + only_agent, "time")
    say(f"The agent loaded a skill {loads}; SEA agrees on {both:,}.", "bold")
    say(f"SEA would have added {report.total('only_sea'):,} that the agent did not load.", "bold")
    if report.unknown_loads:
        say(f"Not counted: {plural(report.unknown_loads, 'load')} of skills that SEA does not see.")
    if report.skills:
        say()
        _show_skills(report)
    _show_samples(report, "only_agent", "SEA would have missed:")
    _show_samples(report, "only_sea", "The agent did not load:")
    if report.learned is not None:
        say(f"\nLearned from {plural(report.learned, 'new choice')} of the agent.", "green")
    elif only_agent:
        say("\nTo learn from the agent's choices: sea replay --learn", "dim")


def _show_host(record: HostRecord) -> None:
    read = f"{plural(record.messages, 'message')} in {plural(record.transcripts, 'transcript')}"
    say(f"{host_named(record.host).title}: {read}", "bold")
    if record.stats.skipped:
        say(f"  {plural(record.stats.skipped, 'line')} skipped, as torn or of no known shape")
    if record.messages:
        tokens = plural(record.tokens_injected, "token")
        say(f"  SEA would have injected on {record.injections:,} of them, {tokens} in all")
    for condition in +record.tokens_saved:  # those above zero
        saved = plural(record.saved_on_a_request(condition), "token")
        say(f"  --slim would save about {saved} on each request to the model {condition}".rstrip())
    say()


def _show_skills(report: Report) -> None:
    busiest = report.busiest()
    kinds = get_args(Agreement)
    rows = [
        (name, *(each.counts[kind] for kind in kinds), _sources(each))
        for name, each in busiest[:_SKILLS_SHOWN]
    ]
    print_table(["skill", "both", "only SEA", "only the agent", "brought by"], rows)
    if len(busiest) > _SKILLS_SHOWN:
        say(f"and {len(busiest) - _SKILLS_SHOWN:,} more, which --json lists", "dim")


def _sources(record: SkillRecord) -> str:
    return ", ".join(f"{source} {count}" for source, count in record.brought_by.most_common())


def _show_samples(report: Report, agreement: Agreement, title: str) -> None:
    samples = [(n, e.samples[agreement]) for n, e in report.busiest() if agreement in e.samples]
    if samples:
        say(f"\n{title}")
    for name, message in samples[:_SAMPLES_SHOWN]:
        say(f"  {name}  {quote(message, 80)}")
