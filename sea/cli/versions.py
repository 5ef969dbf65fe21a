"""`sea history`, `sea diff`, `sea bump`, `sea rollback` and `sea watch`."""

from __future__ import annotations

import logging
import math
import shlex
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import click
from msgspec.structs import asdict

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
from sea.cli.listing import mention_problems
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.engine.watcher import Reloader, Watcher
from sea.errors import ModelError, SeaError, UsageError
from sea.ops import versions
from sea.ops.impact import (
    Impact,
    RoutingChange,
    StoredImpact,
    history_impacts,
    impact_of,
    record_impacts,
)
from sea.ops.versions import Timeline
from sea.ops.wording import local_time, quote
from sea.phrases import plural
from sea.store.contents import LIMIT
from sea.store.recording import Change
from sea.store.versions import Part, Version, listed

log = logging.getLogger(__name__)

_WHOLE_FOLDER = f"A version is the skill's whole folder, up to {LIMIT}."

_skill = skill_argument("name", metavar="SKILL")

INTERVAL = click.FloatRange(0, 86_400, min_open=True)
_SWEEP_S = 10.0
_MOST_ADDED_NAMED = 10
_PLAIN_NEWS = {
    "added": "added",
    "changed": "changed",
    "restored": "is back",
    "removed": "removed; its history stays",
    "unrecorded": "could not be recorded",
    "guidance": "reloaded: its topics, mute, profile or examples changed",
}

_SHIFTS_SHOWN = 8


@click.command(epilog=_WHOLE_FOLDER)
@_skill
@json_option
@with_sea
def history(sea: Engine, name: str, *, as_json: bool) -> None:
    """List the versions of SKILL, newest first. A deleted skill keeps them."""
    line = versions.timeline(sea, name)
    impacts = history_impacts(sea, line)
    if as_json:
        print_json(_as_dict(line, impacts))
        return
    if line.history.versions:
        rows = [_row(each, each == line.at) for each in reversed(line.history.versions)]
        print_table(["version", "when", "source", "changes"], rows)
    _show_impacts(line, impacts)
    skill, path = shlex.quote(line.subject.id), short_path(line.copy.path)
    if not line.history.versions:
        say(f"{line.subject.id} has no version yet. `sea index` makes the first.")
    elif line.text is None:
        say(f"\n{path} is deleted. Bring it back with: sea rollback {skill}", "yellow")
    elif line.at is None:
        say(f"\n{path} has an edit that is not recorded yet. See it: sea diff {skill}", "yellow")


def _show_impacts(line: Timeline, impacts: Mapping[str, StoredImpact]) -> None:
    noted = [each for each in reversed(line.history.versions) if each.version in impacts]
    if noted:
        say()
    for version in noted:
        impact = impacts[version.version]
        show_impact(impact.summary, impact.rollback if version == line.at else None)


def _as_dict(line: Timeline, impacts: Mapping[str, StoredImpact]) -> dict[str, object]:
    return {
        "skill": line.subject.id,
        "path": line.copy.path,
        "current_version": line.history.current and line.history.current.version,
        "current_hash": line.history.current and line.history.current.hash,
        "deleted": line.text is None,
        "unrecorded": line.text is not None and line.at is None,
        "versions": [each.to_dict() for each in line.history.versions],
        "impact": {version: each.to_dict() for version, each in impacts.items()},
    }


def _row(version: Version, is_current: bool) -> list[object]:
    name = styled(f"{version.version} *", "bold") if is_current else version.version
    changes = " ".join((version.changes or "").split())
    return [name, local_time(version.timestamp), version.source or "", changes]


@click.command(epilog=_WHOLE_FOLDER)
@_skill
@click.argument("old", required=False)
@click.argument("new", required=False)
@json_option
@with_sea
def diff(sea: Engine, name: str, old: str | None, new: str | None, *, as_json: bool) -> None:
    """Show what changed in SKILL from version OLD to version NEW.

    NEW is by default the file as it is now, and OLD the text before that.
    """
    found = versions.diff(sea, name, old, new)
    impact = _impact_if_known(sea, name, old, new)
    if as_json:
        ends = {"skill": found.skill, "old": found.old, "new": found.new}
        text = {"summary": found.summary, "diff": "\n".join(found.lines)}
        print_json({**ends, **text, "impact": impact and impact.to_dict()})
        return
    say(f"{found.skill} {found.old} to {found.new}: {found.summary}", "bold")
    print_diff(found.lines)
    if impact:
        say()
        show_impact(impact.summary, impact.rollback, impact.shifts)


def _impact_if_known(sea: Engine, name: str, old: str | None, new: str | None) -> Impact | None:
    try:
        return impact_of(sea, name, old, new)
    except SeaError as error:
        log.warning("The impact is not known. %s", error)
        return None


@click.command(epilog=_WHOLE_FOLDER)
@_skill
@click.argument("part", type=click.Choice(["minor", "major"]))
@click.option("-m", "--message", metavar="TEXT", help="What the history says of this version.")
@json_option
@with_sea
def bump(sea: Engine, name: str, part: Part, *, message: str | None, as_json: bool) -> None:
    """Mark the present text of SKILL as a minor or major version. The file is not touched."""
    made = versions.bump(sea, name, part, message=message)
    skill_id = sea.library.find(name).id
    if as_json:
        print_json({"skill": skill_id, **made.to_dict()})
    else:
        say(f"{skill_id} is now {made.version}.")


@click.command(epilog=_WHOLE_FOLDER)
@_skill
@click.argument("version", required=False)
@json_option
@with_sea
def rollback(sea: Engine, name: str, version: str | None, *, as_json: bool) -> None:
    """Restore the folder of VERSION, by default the last one that this checkout had before.

    It also undoes a deletion. An edit not yet recorded is kept first, and the rollback is itself
    a new version.
    """
    done = versions.rollback(sea, name, version)
    if as_json:
        print_json(
            {
                "skill": done.skill,
                "path": done.path,
                "restored": done.restored.version,
                "version": done.made and done.made.version,
                "replaced": done.replaced and done.replaced.version,
                "files": done.files,
                "skipped": done.skipped,
                "text_only": done.text_only,
            }
        )
        return
    path, restored = short_path(done.path), done.restored.version
    if done.made is None:
        say(f"{path} has the text of {restored} already, so nothing was changed.")
    else:
        say(f"Restored {restored} to {path}, as version {done.made.version}.")
    if done.files:
        say(f"Beside it, these were put back or taken out: {listed(done.files)}")
    if done.with_inner:
        say("The skills in its folder are as they were before the update, too.")
    _show_left_alone(done)
    if done.earlier_text:
        way = f"sea rollback {shlex.quote(done.skill)} {done.earlier_text.version}"
        say(f"{done.path.name} itself did not change. To undo its last edit too: {way}", "yellow")
    if done.made and done.replaced:
        say(f"Undo it with: sea rollback {shlex.quote(done.skill)} {done.replaced.version}")


def _show_left_alone(done: versions.Rollback) -> None:
    if done.skipped:
        names = listed(done.skipped)
        say(f"Left as it is, being unreadable or over the limit of {LIMIT}: {names}", "yellow")
    if done.text_only:
        said = f"SEA kept only the SKILL.md of {done.restored.version}, so the other files stay."
        say(said, "yellow")


@click.command()
@click.option("--check", is_flag=True, help="Look once, and exit.")
@click.option(
    "--interval",
    type=INTERVAL,
    metavar="SECONDS",
    help="Poll this often, where file events do not arrive.",
)
@json_option
@with_sea
def watch(sea: Engine, *, check: bool, interval: float | None, as_json: bool) -> None:
    """Give each saved edit a version, index it and tell the running routers, until Ctrl-C.

    The daemon does this too. With --json, each change is a line; with --check, they are one list.
    """
    if interval is not None and (check or math.isnan(interval)):
        raise UsageError("--interval takes a number of seconds, and does not go with --check.")
    mention_problems(sea)
    # A home that cannot be written is an error now. Later it is a warning, and is tried again.
    changes = sea.refresh(record=True, patient=not check)
    if check and as_json:
        print_json({"changes": _as_dicts(sea, changes)})
    elif check:
        _show_changes(sea, changes, "")
        if not changes:
            say(f"No changes in {plural(len(sea.library.skills), 'skill')}.")
    else:
        _keep_watching(sea, changes, interval, as_json)
    if check and any(change.kind == "unrecorded" for change in changes):
        raise click.exceptions.Exit(1)


def _keep_watching(
    sea: Engine, found: Sequence[Change], interval: float | None, as_json: bool
) -> None:
    def report(engine: Engine, changes: Sequence[Change]) -> None:
        if changes:
            mention_problems(sea)
        settled = [change for change in changes if change.kind != "settling"]
        if not as_json:
            _show_changes(sea, settled, time.strftime("%H:%M:%S  "))
            return
        for change in _as_dicts(sea, settled):
            print_json(change)

    watcher = Watcher(
        Reloader(lambda: [sea], report), interval_s=interval or _SWEEP_S, use_events=not interval
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):  # the usual way to end, and safe at any moment
        report(sea, found)
        if sea.vectors and sea.settings.embedding.backend == "onnx":
            with suppress(ModelError):  # load the model now, so that the first edit need not wait
                sea.vectors.embedder.embed("ready")
        say(f"Watching {plural(len(sea.library.skills), 'skill')}. Ctrl-C stops it.", stderr=True)
        watcher.run()


def _as_dicts(sea: Engine, changes: Sequence[Change]) -> list[dict[str, object]]:
    impacts = {key: each.to_dict() for key, each in record_impacts(sea, changes).items()}
    return [asdict(change) | {"impact": impacts.get(change.key)} for change in changes]


def _show_changes(sea: Engine, changes: Sequence[Change], prefix: str) -> None:
    added = [change for change in changes if change.kind == "added"]
    if len(added) > _MOST_ADDED_NAMED:
        say(f"{prefix}{plural(len(added), 'skill')} added")
        changes = [change for change in changes if change.kind != "added"]
    for change in changes:
        news = _PLAIN_NEWS.get(change.kind, "is still being written")
        if change.version and change.kind == "changed":
            news = f"{change.version}: {change.summary}"
        elif change.version:
            news = f"{news}, as {change.version}"
        say(f"{prefix}{change.skill} {news}")
    for impact in record_impacts(sea, changes).values():
        show_impact(f"{prefix}{impact.skill}: {impact.summary}", impact.rollback, impact.shifts)


def show_impact(summary: str, rollback: str | None, shifts: Sequence[RoutingChange] = ()) -> None:
    say(f"{summary}.", "yellow" if rollback else "")
    for shift in shifts[:_SHIFTS_SHOWN]:
        before, after = (", ".join(ids) or "no skill" for ids in (shift.before, shift.after))
        say(f"  {quote(shift.message, 70)}: {before} → {after}")
    if len(shifts) > _SHIFTS_SHOWN:
        say(f"  and {len(shifts) - _SHIFTS_SHOWN:,} more, which `sea diff --json` lists", "dim")
    if rollback:
        say(f"  Undo it with: {rollback}")
