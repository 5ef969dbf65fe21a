"""Each version's impact: working it out when the version is made, and keeping it in a sentence."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from pydantic import BaseModel, TypeAdapter, ValidationError

from sea.authoring.impact import Assessor, Impact
from sea.engine import Engine
from sea.errors import NotFoundError, SeaError
from sea.index.progress import Progress
from sea.manage.versions import Text, Timeline, timeline
from sea.store.entity import Entity
from sea.store.recording import Change

log = logging.getLogger(__name__)

IMPACT_FILE = "impact.json"
_MOST_AT_ONCE = 20  # a checkout can change thousands; `sea diff` works out any of the rest


class Noted(BaseModel):
    """It holds no message, so an example that is forgotten leaves nothing here."""

    summary: str
    rollback: str | None = None  # the command, if the edit did harm


_FORMAT = TypeAdapter(dict[str, Noted])


def impact_of(
    workspace: Engine, name: str, old: str | None = None, new: str | None = None
) -> Impact | None:
    """Compare two versions, by default as `versions.diff` does. Nothing is recorded.

    Return None if there is no example to route, or the skill is not loaded.
    """
    return _between(Assessor(workspace), timeline(workspace, name), old, new)


def record_impacts(
    workspace: Engine, changes: Sequence[Change], progress: Progress | None = None
) -> dict[str, Impact]:
    """Work out and keep the impact of each edit and new skill, and return it by skill key."""
    edits = [each for each in changes if each.kind == "changed" and each.version]
    added = [each for each in changes if each.kind == "added" and each.version]
    if len(added) <= _MOST_AT_ONCE and len(added) < len(workspace.library.skills):
        edits += added  # otherwise a library is being seen for the first time
    if not edits:
        return {}
    assessor, impacts = Assessor(workspace, progress), {}
    for change in edits[:_MOST_AT_ONCE]:
        try:
            line = timeline(workspace, change.key)
            if impact := _of_version(assessor, line, change.version or ""):
                impacts[change.key] = impact
                _keep(line.subject.entity, impact)
        except SeaError as error:
            log.warning("The impact of the edit to %s is not known. %s", change.skill, error)
    return impacts


def noted_impacts(entity: Entity) -> dict[str, Noted]:
    """Return what was kept, by version. It reads one small file."""
    return _parse(entity.read(IMPACT_FILE))


def history_impacts(workspace: Engine, line: Timeline) -> dict[str, Noted]:
    """Like `noted_impacts`, but works out the present version's if no watcher saw it made."""
    noted = noted_impacts(line.subject.entity)
    if line.at is None or line.at.version in noted or line.at == line.history.versions[0]:
        return noted
    try:
        impact = _of_version(Assessor(workspace), line, line.at.version)
    except SeaError as error:
        log.warning("The impact of %s is not known. %s", line.at.version, error)
        return noted
    return noted | {impact.new: _note(impact)} if impact else noted


def _of_version(assessor: Assessor, line: Timeline, name: str) -> Impact | None:
    version = line.history.find(name)
    place = line.history.versions.index(version)
    if place == 0:
        skill, text = line.subject.skill, Text(name, line.snapshot(version))
        return assessor.impact(skill, None, text) if skill and assessor.cases else None
    previous = line.history.versions[place - 1]
    if previous.hash == version.hash:
        return None
    # The version listed before it may be another checkout's, and no way back for this one.
    return _between(assessor, line, None if version == line.at else previous.version, name)


def _between(assessor: Assessor, line: Timeline, old: str | None, new: str | None) -> Impact | None:
    skill = line.subject.skill
    if skill is None or line.text is None or not assessor.cases:
        return None
    try:
        old = old or line.before().version
    except NotFoundError:
        return None
    return assessor.impact(skill, *line.pair(old, new))


def _keep(entity: Entity, impact: Impact) -> None:
    def add(before: bytes | None) -> bytes:
        return _FORMAT.dump_json(_parse(before) | {impact.new: _note(impact)}, indent=2) + b"\n"

    entity.update(IMPACT_FILE, add)


def _note(impact: Impact) -> Noted:
    return Noted(summary=impact.summary, rollback=impact.rollback)


def _parse(data: bytes | None) -> dict[str, Noted]:
    """A damaged file counts as empty: `sea diff` can work out any of it again."""
    try:
        return _FORMAT.validate_json(data or b"{}")
    except ValidationError:
        return {}
