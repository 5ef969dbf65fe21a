"""`sea add`, `sea update`, `sea remove` and `sea enrich`."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Sequence

import click

from sea.cli.common import (
    json_option,
    print_diff,
    print_json,
    print_table,
    say,
    short_path,
    styled,
    with_sea,
)
from sea.cli.listing import warn_of_long_skills
from sea.cli.options import ANY_PATH, skill_argument
from sea.cli.versions import show_impact
from sea.engine import Engine
from sea.errors import ModelError, UsageError
from sea.ops import add as adding
from sea.ops import enrich as enriching
from sea.ops import installed as removing
from sea.ops import update as updating
from sea.ops.add import PostInstall, post_install
from sea.ops.enrich import EnrichResult
from sea.ops.fetch import Fetched, Offer, fetched
from sea.ops.sources import STARTERS, parse_source
from sea.ops.update import Update
from sea.ops.wording import command, local_time, quoted_series
from sea.phrases import one_line, plural, series

_TOTALS = {
    "updated": "updated",
    "available": "changed upstream",
    "unchanged": "up to date",
    "conflict": "in conflict",
    "failed": "failed",
}
_MOST_FILES_NAMED = 8


@click.command()
@click.argument("source", required=False, type=ANY_PATH)
@click.argument("names", metavar="[SKILL]...", nargs=-1)
@click.option("--starters", is_flag=True, help="In place of a SOURCE, SEA's own starter skills.")
@click.option("--ref", metavar="REF", help="A branch, a tag or a commit.")
@click.option("--path", metavar="DIR", help="Look only in this folder of the source.")
@click.option("--all", "everything", is_flag=True, help="Take every skill that the source has.")
@click.option("--list", "only_list", is_flag=True, help="Show what it has, and install nothing.")
@click.option("--replace", is_flag=True, help="Overwrite a skill from another source.")
@json_option
@with_sea
def add(
    sea: Engine,
    source: str | None,
    names: Sequence[str],
    *,
    starters: bool,
    ref: str | None,
    path: str | None,
    everything: bool,
    only_list: bool,
    replace: bool,
    as_json: bool,
) -> None:
    """Install skills from SOURCE into the SEA home.

    SOURCE is a folder, a .zip or .skill file, owner/repo on GitHub, or a git address.
    Nothing from the source is run. Adding again overwrites, and the old folder goes to the trash.
    Where SOURCE has several skills, name those that you want, or give a pattern such as 'aws-*'.
    With --starters and no name, all are installed.
    """
    if starters:
        if ref or path:
            raise UsageError("--ref and --path go with a SOURCE, and not with --starters.")
        origin, names = STARTERS, [source, *names] if source else []
    elif source is not None:
        origin = parse_source(source, ref=ref, path=path)
    else:
        raise UsageError("Give a SOURCE, such as a folder, a .zip or owner/repo, or --starters.")
    if everything and names:
        raise UsageError("Give --all, or the names of skills, but not both.")
    with fetched(sea.home, origin) as found:
        if only_list:
            _show_offers(found.offers, as_json=as_json)
            return
        offers = _chosen(found, names, everything=everything or starters)
        added = adding.add(sea, found, offers, replace=replace)
    if not as_json:
        for each in added:  # before the model and the index, which can take a while
            _show_added(each)
        others = {each.skill.id for each in found.offers} - {each.skill.id for each in added}
        if others and not names and len(found.outermost) == 1:
            say(f"Not installed, but in the source too: {', '.join(sorted(others))}", "dim")
    results = post_install(sea, added)
    if as_json:
        print_json({"skills": [each.to_dict() for each in results]})
    else:
        for result in results:
            _show_post_install(result)
        warn_of_long_skills(sea, {each.skill.id for each in added})


@click.command()
@skill_argument("names", metavar="SKILL...", nargs=-1)
@click.option("--restore", is_flag=True, help="Bring SKILL, or an item of --list, back instead.")
@click.option("--list", "only_list", is_flag=True, help="Show what is in the trash.")
@json_option
@with_sea
def remove(
    sea: Engine, names: Sequence[str], *, restore: bool, only_list: bool, as_json: bool
) -> None:
    """Move skills from the SEA home to its trash. Their state and versions stay.

    If a skill is a link, only the link is moved. Skills in other roots are never touched.
    """
    if only_list == bool(names):
        raise UsageError("Name the skills, or give --list alone to see the trash.")
    if only_list:
        _show_trash(sea, as_json=as_json)
    elif restore:
        _restore(sea, names, as_json=as_json)
    else:
        _remove(sea, names, as_json=as_json)


def _chosen(found: Fetched, names: Sequence[str], *, everything: bool) -> Sequence[Offer]:
    if names:
        return found.choose(names)
    if everything:
        return found.offers
    return found.outermost if len(found.outermost) == 1 else _ask(found)


def _ask(found: Fetched) -> list[Offer]:
    offers = found.offers
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        names = "".join(f"\n  {each.skill.id}" for each in offers)
        raise UsageError(
            f"{found.source.location} has {len(offers)} skills. "
            f"Name those that you want after it, or give --all:{names}"
        )
    for number, offer in enumerate(offers, start=1):
        say(f"{number:4}  {offer.skill.id}  {one_line(offer.skill.description)[:60]}", stderr=True)
    answer = click.prompt("Which? (numbers, names, or * for all)", err=True)
    numbered = {str(number): each.skill.id for number, each in enumerate(offers, start=1)}
    return found.choose([numbered.get(word, word) for word in re.findall(r"[^\s,]+", answer)])


def _show_offers(offers: Sequence[Offer], *, as_json: bool) -> None:
    if as_json:
        rows = [
            {"id": o.skill.id, "description": o.skill.description, "path": o.path} for o in offers
        ]
        print_json({"skills": rows})
    else:
        lines = [(o.skill.id, styled(one_line(o.skill.description), "dim")) for o in offers]
        print_table(["", " "], lines, clip=" ")


def _show_added(added: adding.Added) -> None:
    name = added.skill.id
    if added.outcome == "unchanged":
        say(f"{name} is up to date.")
    else:
        folder = short_path(added.skill.folder)
        say(f"{added.outcome.capitalize()} {name} {added.version} in {folder}")
    if added.trashed:
        say(f"  The old folder is in the trash. {_how_to_restore(name)}", "dim")
    if added.shared.copied and added.outcome != "unchanged":
        say(f"  Files from elsewhere in the source came along: {', '.join(added.shared.copied)}")
    if missing := added.shared.missing(added.skill.folder):
        say(f"  It refers to files that did not come along: {', '.join(missing)}", "yellow")


def _show_post_install(result: PostInstall) -> None:
    name = result.added.skill.id
    if result.enriched:
        _show_enriched(result.enriched)
    if result.overlaps:
        others = ", ".join(skill.id for skill in result.overlaps)
        say(f"{name} overlaps {others}. They will compete for the same messages.", "yellow")
    if result.missing:
        say(f"{name} requires what is not installed: {', '.join(result.missing)}.", "yellow")


def _remove(sea: Engine, names: Sequence[str], *, as_json: bool) -> None:
    trashed, withdrawn = removing.remove(sea, names)
    if as_json:
        print_json({"removed": [item.to_dict() for item in trashed], "withdrawn": withdrawn})
        return
    for item in trashed:
        say(f"Moved {item.label.skill} to the trash. {_how_to_restore(item.label.skill)}")
    for name in withdrawn:
        say(f"No machine routes on {name} now. To undo that: sea rollback {shlex.quote(name)}")


def _restore(sea: Engine, names: Sequence[str], *, as_json: bool) -> None:
    rows = []
    for name in names:
        done = removing.restore(sea, name)
        trashed = done.trashed and done.trashed.to_dict()
        rows.append({"skill": done.skill, "path": done.path, "trashed": trashed})
        if not as_json:
            swap = " What was there is in the trash." if trashed else ""
            say(f"Restored {done.skill} to {short_path(done.path)}.{swap}")
    if as_json:
        print_json({"restored": rows})


def _show_trash(sea: Engine, *, as_json: bool) -> None:
    items = sea.store.trash.items()
    if as_json:
        print_json({"trash": [item.to_dict() for item in items]})
    elif items:
        rows = [
            (i.label.skill, f"{i.label.cause} {local_time(i.label.time)}", i.name) for i in items
        ]
        print_table(["skill", "when", "item"], rows)
    else:
        say("The trash has no skills.")


def _how_to_restore(name: str) -> str:
    return f"To bring it back: sea remove --restore {shlex.quote(name)}"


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
    and counts in routing at once. An interrupted run resumes.
    """
    skills = sea.library.select(names) if names else sea.library.skills
    outcomes, stopped = [], None
    try:
        for outcome in enriching.enrich(sea, skills, force=force):
            outcomes.append(
                enriching.write(sea, outcome, dry_run=dry_run) if write or dry_run else outcome
            )
            if not as_json:
                _show_enriched(outcomes[-1], named=bool(names))
    except ModelError as error:
        stopped = f"{error} What was done is kept: run this again to go on."
    if as_json:
        print_json({"results": [each.to_dict() for each in outcomes], "error": stopped})
    elif len(outcomes) > 1 or not (names or stopped):
        say(_enrichment_summary(outcomes))
    if advice := enriching.how_to_set_a_model(sea):
        say(f"No skill needed a model this time. {advice}", "dim", stderr=True)
    if stopped:
        raise ModelError(stopped)
    if any(each.error for each in outcomes):
        raise click.exceptions.Exit(1)


def _show_enriched(outcome: EnrichResult, *, named: bool = False) -> None:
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


def _enrichment_summary(outcomes: Sequence[EnrichResult]) -> str:
    counts = Counter(each.status for each in outcomes)
    others = {
        "enriched earlier": counts["stored"],
        "with triggers already": counts["not_needed"],
        "written": sum(bool(each.version) for each in outcomes),
        "failed": sum(bool(each.error) for each in outcomes),
    }
    rest = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    return f"{plural(counts['enriched'], 'skill')} enriched{rest}."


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
            _show_update(each, is_named=bool(names), check=only_list)
        _show_totals(updates, is_named=bool(names))
    failures = ("failed",) if only_list else ("failed", "conflict")
    if any(each.outcome in failures for each in updates):
        raise click.exceptions.Exit(1)


def _show_update(done: Update, *, is_named: bool, check: bool) -> None:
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
        _show_post_install(result)


def _show_totals(updates: Sequence[Update], *, is_named: bool) -> None:
    counts = Counter[str](each.outcome for each in updates)
    if not updates:
        say("No skill was installed by `sea add`, so there is nothing to update.")
    elif len(updates) > 1 or not is_named:
        totals = [f"{counts[kind]:,} {words}" for kind, words in _TOTALS.items() if counts[kind]]
        say(f"{plural(len(updates), 'skill')}: {', '.join(totals)}.")
