"""`sea history`, `sea diff`, `sea bump` and `sea rollback`."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Mapping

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
from sea.cli.impact import show_impact
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.errors import SeaError
from sea.ops import versions
from sea.ops.impact import Impact, Noted, history_impacts, impact_of
from sea.ops.versions import Timeline
from sea.ops.wording import local_time
from sea.store.contents import LIMIT
from sea.store.versions import Part, Version, listed

log = logging.getLogger(__name__)

_WHOLE_FOLDER = f"A version is the skill's whole folder, up to {LIMIT}."

_skill = skill_argument("name", metavar="SKILL")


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


def _show_impacts(line: Timeline, impacts: Mapping[str, Noted]) -> None:
    noted = [each for each in reversed(line.history.versions) if each.version in impacts]
    if noted:
        say()
    for version in noted:
        impact = impacts[version.version]
        show_impact(impact.summary, impact.rollback if version == line.at else None)


def _as_dict(line: Timeline, impacts: Mapping[str, Noted]) -> dict[str, object]:
    return {
        "skill": line.subject.id,
        "path": line.copy.path,
        "current_version": line.history.current and line.history.current.version,
        "current_hash": line.history.current and line.history.current.hash,
        "deleted": line.text is None,
        "unrecorded": line.text is not None and line.at is None,
        "versions": [each.model_dump() for each in line.history.versions],
        "impact": {version: each.model_dump() for version, each in impacts.items()},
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
        print_json({"skill": skill_id, **made.model_dump()})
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
    _show_left_alone(done)
    if done.made and done.replaced:
        say(f"Undo it with: sea rollback {shlex.quote(done.skill)} {done.replaced.version}")


def _show_left_alone(done: versions.Rollback) -> None:
    if done.skipped:
        names = listed(done.skipped)
        say(f"Left as it is, being unreadable or over the limit of {LIMIT}: {names}", "yellow")
    if done.text_only:
        said = f"SEA kept only the SKILL.md of {done.restored.version}, so the other files stay."
        say(said, "yellow")
