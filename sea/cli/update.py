"""`sea update`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence

import click

from sea.cli.common import json_option, print_diff, print_json, say, short_path, with_sea
from sea.cli.install import show_post_install
from sea.cli.options import skill_argument
from sea.cli.versions import show_impact
from sea.engine import Engine
from sea.ops import update as updating
from sea.ops.update import Update
from sea.ops.wording import command, quoted_series
from sea.phrases import plural, series

_TOTALS = {
    "updated": "updated",
    "available": "changed upstream",
    "unchanged": "up to date",
    "conflict": "in conflict",
    "failed": "failed",
}
_MOST_FILES_NAMED = 8


@click.command()
@skill_argument("names", metavar="[SKILL]...", nargs=-1)
@click.option(
    "--check", "only_list", is_flag=True, help="List what changed upstream, and change nothing."
)
@json_option
@with_sea
def update(sea: Engine, names: Sequence[str], *, only_list: bool, as_json: bool) -> None:
    """Update the skills that `sea add` installed, or each SKILL, from their sources.

    Your edits are kept by a three-way merge, and on a conflict the skill stays as it is.
    Nothing from a source is run. `sea rollback SKILL` undoes an update.
    """
    if not names:  # a repository that is gone would have git ask for a password
        os.environ |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        os.environ["SSH_ASKPASS_REQUIRE"] = "never"
    updates = updating.update(sea, names, check=only_list)
    if as_json:
        print_json({"skills": [each.to_dict() for each in updates]})
    else:
        for each in updates:
            _show(each, is_named=bool(names), check=only_list)
        _show_totals(updates, is_named=bool(names))
    failures = ("failed",) if only_list else ("failed", "conflict")
    if any(each.outcome in failures for each in updates):
        raise click.exceptions.Exit(1)


def _show(done: Update, *, is_named: bool, check: bool) -> None:
    source = done.upstream or done.source
    ref = f" at {source.ref}" if source.ref else ""
    if done.outcome == "failed":
        say(f"{done.id} cannot be updated. {done.error}", "red", stderr=True)
        return
    if done.outcome == "unchanged":
        if is_named:
            say(f"{done.id} is up to date with {source}{ref}.")
        return
    if done.added:
        versions = series([f"{each.skill.id} to {each.version}" for each in done.added])
        say(f"Updated {versions}, from {source}{ref}", "bold")
    else:
        say(f"{done.id} has changed in {source}{ref}", "bold")
    if done.new and done.new.id != done.skill.id:
        say(f"  Upstream renamed it from {done.skill.id} to {done.new.id}.", "yellow")
    if done.files:
        files = [f"{name} ({how})" for name, how in done.files.items()]
        say(f"  {series(files, _MOST_FILES_NAMED)}")
    if done.added or (check and is_named):
        print_diff(done.diff)
    if done.scripts:
        say(f"  New or changed scripts, which SEA has not run: {', '.join(done.scripts)}", "yellow")
    if done.conflicts:
        _show_conflicts(done, check=check)
    elif done.has_edits:
        say(f"  Your edits {'would be' if check else 'were'} kept.")
    if done.added:
        _show_routing(done)
        say(f"  To undo the update: {done.rollback}")
    say()


def _show_conflicts(done: Update, *, check: bool) -> None:
    for name, reason in done.conflicts.items():
        say(f"  Conflict in {name}: {reason}.", "red")
    if check:
        return
    say(f"  {done.id} was left as it is.")
    if done.conflict_folder:
        say(f"  Resolve the marked files in {short_path(done.conflict_folder)}")
    say(f"  Then run: {command('update', done.id)}")


def _show_routing(done: Update) -> None:
    for title, kind in ("Now also for", "gained"), ("No longer for", "lost"):
        if topics := done.topics[kind]:
            say(f"  {title}: {quoted_series(topics)}")
    if done.new and done.new.automatic != done.skill.automatic:
        say(f"  It now fires {'by itself' if done.new.automatic else 'only on request'}.", "yellow")
    for impact in done.impacts:
        show_impact(f"  Routing: {impact.skill} {impact.summary}", None, impact.shifts)
    if not done.impacts:
        say("  Routing: no earlier text differs, so nothing was compared.")
    for result in done.results:
        show_post_install(result)


def _show_totals(updates: Sequence[Update], *, is_named: bool) -> None:
    counts = Counter[str](each.outcome for each in updates)
    if not updates:
        say("No skill was installed by `sea add`, so there is nothing to update.")
    elif len(updates) > 1 or not is_named:
        totals = [f"{counts[kind]:,} {words}" for kind, words in _TOTALS.items() if counts[kind]]
        say(f"{plural(len(updates), 'skill')}: {', '.join(totals)}.")
