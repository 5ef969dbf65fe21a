"""`sea connect` and `sea disconnect`."""

from __future__ import annotations

import click

from sea.cli.common import (
    json_option,
    print_diff,
    print_json,
    print_table,
    say,
    short_path,
    with_sea,
)
from sea.cli.listing import GET_STARTERS, warn_of_long_skills
from sea.cli.options import complete_host
from sea.engine import Engine
from sea.errors import SeaError, UsageError
from sea.hosts.registry import AGENT_HOSTS, agent_host_named
from sea.ops import connect as connecting
from sea.ops.connect import Outcome
from sea.ops.connect_check import is_present
from sea.ops.connect_plan import Options
from sea.ops.connections import find_connections
from sea.ops.replay import Preview, preview
from sea.ops.wording import quote
from sea.phrases import plural

scope_option = click.option(
    "--scope",
    type=click.Choice(["user", "project"]),
    default="user",
    show_default=True,
    help="Whose settings: yours, or this project's.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")


@click.command()
@click.argument("host", required=False, shell_complete=complete_host)
@scope_option
@click.option("--observe", is_flag=True, help="Log decisions, and inject nothing.")
@click.option("--slim", is_flag=True, help="Also shrink the host's own list of skills.")
@click.option("--mcp", is_flag=True, help="Also register SEA's MCP server.")
@dry_run_option
@json_option
@with_sea
def connect(
    sea: Engine, /, host: str | None, scope: str, dry_run: bool, as_json: bool, **flags: bool
) -> None:
    """Put SEA on every message of HOST: claude-code, codex, gemini or openclaw.

    With no HOST, list the hosts found. Running it again leaves on only the flags then given.
    """
    if not (host := host or sea.scope.host):
        if any(flags.values()):
            raise UsageError("Name the HOST to connect, as in: sea connect claude-code")
        _list_hosts(sea, as_json)
        return
    site = connecting.site_of(sea.scope, scope)
    outcome = connecting.connect(
        sea, agent_host_named(host), site, Options(**flags), dry_run=dry_run
    )
    if not as_json:
        _print_connection(outcome)
    works = outcome.trial and not outcome.trial.problem
    if works and not as_json:
        warn_of_long_skills(connecting.as_host_sees(sea, outcome.host))
    past = preview(sea, outcome) if works else None
    if as_json:
        print_json(outcome.to_dict() | {"preview": past and past.to_dict()})
    else:
        _print_ending(outcome, past)
    if outcome.trial and outcome.trial.problem:
        raise SeaError(
            f"The hook is installed, but the test message failed: {outcome.trial.problem}. "
            "Messages go on without skills. See `sea daemon status`, then connect again."
        )


@click.command()
@click.argument("host", shell_complete=complete_host)
@scope_option
@dry_run_option
@json_option
@with_sea
def disconnect(sea: Engine, host: str, scope: str, dry_run: bool, as_json: bool) -> None:
    """Take SEA's entries out of HOST's settings, those of --slim and --mcp too."""
    site = connecting.site_of(sea.scope, scope)
    outcome = connecting.disconnect(sea, agent_host_named(host), site, dry_run=dry_run)
    if as_json:
        print_json(outcome.to_dict())
        return
    state = "would be disconnected" if dry_run else "is disconnected"
    state = state if outcome.changes else "is not connected"
    state = "stays connected by your own command" if outcome.command else state
    say(f"{outcome.host.title} {state} ({scope} scope).", "bold")
    _print_changes(outcome)
    _print_advice(outcome)


def _list_hosts(sea: Engine, as_json: bool) -> None:
    connections = find_connections(sea.scope)
    found = [
        (host, [each for each in connections if each.host is host])
        for host in AGENT_HOSTS
        if is_present(host, sea.scope) or any(each.host is host for each in connections)
    ]
    around = sea.scope.surroundings
    if as_json:
        hosts = [
            {
                "host": host.name,
                "folder": host.folder(around),
                "connected": [c.site.scope for c in own],
            }
            for host, own in found
        ]
        print_json({"hosts": hosts})
        return
    if not found:
        say(f"No host was found. SEA knows {', '.join(host.name for host in AGENT_HOSTS)}.")
    else:
        rows = [
            (
                host.name,
                short_path(host.folder(around)),
                ", ".join(c.site.scope for c in own) or "no",
            )
            for host, own in found
        ]
        print_table(("host", "settings", "connected"), rows)
    say("To connect one, run: sea connect HOST", "dim", stderr=True)


def _print_connection(outcome: Outcome) -> None:
    assert outcome.command and outcome.skills is not None
    host, trial = outcome.host, outcome.trial
    state = "would be connected" if outcome.dry_run else "is connected"
    state = state if outcome.changes else "is already connected"
    manner = ", only observing" if outcome.command.observe else ""
    say(f"{host.title} {state} ({outcome.site.scope} scope{manner}).", "bold")
    _print_changes(outcome)
    if outcome.skills:
        say(f"{'Indexed' if outcome.is_indexed else 'Found'} {plural(outcome.skills, 'skill')}.")
        if not (outcome.is_indexed or outcome.dry_run):
            say("They are being indexed in the background; `sea status` shows how far that is.")
    else:
        say(f"No skills were found. `sea list --host {host.name}` shows where SEA looks.")
        say(GET_STARTERS)
    if trial and not trial.problem:
        brought = f", and brought {trial.expected}" if trial.arrived else ""
        say(f"A test message went through the installed command{brought}.")
    _print_advice(outcome)


def _print_ending(outcome: Outcome, past: Preview | None) -> None:
    host = f"--host {outcome.host.name}"
    has_messages = bool(past and past.record.messages)
    if past and has_messages:
        _print_preview(past)
        if past.by_keywords:
            say("That is by keywords alone. SEA chooses better once the index is built.", "dim")
    _print_savings(outcome, however_small=has_messages)
    if past and (has_messages or not past.is_complete):
        say(f"To replay all of your past conversations: sea replay {host}", "dim")
    if past and not past.times:
        none = "There are no past conversations to show. " * (past.is_complete and not has_messages)
        say(f'{none}To try a message: sea route {host} "what you would ask"')


def _print_preview(past: Preview) -> None:
    record = past.record
    read = plural(record.messages, "past message" if past.is_complete else "recent message")
    if not past.times:
        say(f"\nOn your {read}, SEA would have brought no skill, and cost no tokens.", "bold")
        return
    say(
        f"\nOn your {read}, SEA would have brought skills {plural(record.injections, 'time')}:",
        "bold",
    )
    width = max(len(skill) for skill, _, _ in past.busiest)
    for skill, times, sample in past.busiest:
        say(f"  {skill:{width}}  {times:3,}×  {quote(sample, 60) if sample else ''}".rstrip())
    each = round(record.tokens_injected / record.messages)
    say(f"That would have cost about {record.tokens_injected:,} tokens, or {each:,} a message.")


def _print_savings(outcome: Outcome, *, however_small: bool) -> None:
    assert outcome.command
    amounts = " or ".join(
        f"{listing.tokens_saved:,} tokens {listing.condition}".strip()
        for listing in outcome.listings
    )
    if outcome.command.slim:
        say(f"From each request, --slim removes about {amounts}. {outcome.host.slim_effect}")
    elif however_small and not any(each.tokens_saved for each in outcome.listings):
        say(f"--slim would save nothing here: {outcome.host.title}'s own list would be no shorter.")
    elif however_small or (outcome.listings[0].tokens_saved >= 500 and not outcome.command.observe):
        say(f"From each request, --slim would remove about {amounts}.")


def _print_changes(outcome: Outcome) -> None:
    for change in outcome.changes:
        verb = f"Would {change.action}" if outcome.dry_run else f"{change.action.title()}d"
        backup = outcome.backups.get(change.path)
        say(
            f"{verb} {short_path(change.path)}"
            + (f" (backup: {short_path(backup)})" if backup else "")
        )
        if outcome.dry_run and change.backups:
            print_diff(change.diff(), indent="  ")


def _print_advice(outcome: Outcome) -> None:
    for note in outcome.notes:
        say(note, "dim")
    for step in outcome.steps:
        say(f"Next: {step}", "bold yellow")
