"""What follows an install. None of it can undo one: a fault here is only a warning."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sea.errors import SeaError
from sea.manage.add import Added
from sea.manage.enrich import Outcome, enrich, is_thin
from sea.memory.graph.references import missing_for
from sea.routing.overlap import rivals_of
from sea.skills.library import Library
from sea.skills.skill import Skill

if TYPE_CHECKING:
    from sea.engine import Engine

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Arrival:
    added: Added
    enriched: Outcome | None = None
    overlaps: Sequence[Skill] = ()
    missing: Sequence[str] = ()  # what it requires, and the library lacks

    def to_dict(self) -> dict[str, object]:
        added = self.added
        return {
            "skill": added.skill.id,
            "outcome": added.outcome,
            "version": added.version,
            "path": str(added.skill.path),
            "source": added.provenance.model_dump(include={"location", "path", "ref", "commit"}),
            "trashed": added.trashed and added.trashed.to_dict(),
            "enrichment": self.enriched and self.enriched.to_dict(),
            "overlaps": [skill.id for skill in self.overlaps],
            "missing": list(self.missing),
            "within": added.within,
            "shared_files": added.shared.copied,
            "missing_files": added.shared.missing(added.skill.folder),
        }


def welcome(workspace: Engine, added: Sequence[Added]) -> list[Arrival]:
    """Enrich and index the new skills, and see how they fit among those that are there."""
    new = [each.skill for each in added if each.outcome != "unchanged"]
    library = workspace.scan()
    _warn_of_names(library, new)
    if new and all(root.path != workspace.home.skills for root in library.roots):
        log.warning(
            "%s is not searched while --skills or SEA_SKILLS is set.", workspace.home.skills
        )
    enriched = _enriched(workspace, new)
    overlaps = _overlaps(workspace, new) if new else {}
    return [
        Arrival(
            each,
            enriched.get(each.skill.key),
            overlaps.get(each.skill.key, ()),
            missing_for(each.skill, library),
        )
        for each in added
    ]


def _warn_of_names(library: Library, new: Sequence[Skill]) -> None:
    paths, ids = {skill.path for skill in new}, {skill.id for skill in new}
    for absent in library.left_out:
        if absent.path in paths or absent.id in ids:
            log.warning("%s %s", absent.path, absent.reason)
    for problem in library.warnings:
        if problem.path in paths:
            log.warning("%s %s", problem.path, problem.message)


def _enriched(workspace: Engine, new: Sequence[Skill]) -> dict[str, Outcome]:
    settings, outcomes = workspace.settings, {}
    if not (settings.procedural.enabled and settings.procedural.enrich_on_install):
        return {}
    if settings.judge.backend == "off":  # the advice to set one is worth giving only for these
        new = [skill for skill in new if is_thin(workspace, skill)]
    try:
        for outcome in enrich(workspace, new):
            outcomes[outcome.skill.key] = outcome
    except SeaError as error:
        log.warning(
            "The install is complete. Triggers are still to be written, which `sea enrich` does "
            "later. %s",
            error,
        )
    return outcomes


def _overlaps(workspace: Engine, new: Sequence[Skill]) -> dict[str, list[Skill]]:
    try:
        workspace.refresh(record=True)
    except SeaError as error:
        log.warning("%s The install is complete, but overlaps were not looked for.", error)
        return {}
    router = workspace.router()
    keys = {skill.key for skill in new}
    return {
        key: [each.rival for each in rivals_of(router, key) if each.rival.key not in keys]
        for key in keys
        if key in router.index.rows  # or another skill of its name hides it here
    }
