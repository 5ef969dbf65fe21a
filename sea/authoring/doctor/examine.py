"""A check-up of the set-up and of the library."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sea.authoring.bench import Bench, library_at
from sea.authoring.doctor.files import check_files, check_lengths, check_links, check_listings
from sea.authoring.doctor.routing import check_duplicates, check_triggers
from sea.authoring.doctor.setup import check_model, check_setup
from sea.authoring.doctor.wording import check_description
from sea.authoring.findings import Finding, worst_first
from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import StorageError
from sea.index.library import LibraryIndex
from sea.routing.router import Router
from sea.skills.library import Library
from sea.skills.scope import PathLike
from sea.skills.skill import Skill
from sea.store.overrides import Overrides


@dataclass(frozen=True, slots=True)
class Checkup:
    skills: int
    sound: tuple[str, ...]  # the parts of the set-up that work, each in a few words
    findings: tuple[Finding, ...]  # worst first

    @property
    def has_errors(self) -> bool:
        return any(each.severity == "error" for each in self.findings)


def examine(workspace: Engine, path: PathLike | None = None) -> Checkup:
    """Check everything, or with *path* only the skills there and the model that judges them."""
    results = list(check_model(workspace) if path else check_setup(workspace))
    sound = tuple(each for each in results if isinstance(each, str))
    findings = [each for each in results if isinstance(each, Finding)]
    if path is None:
        library = workspace.library
        findings += library_findings(workspace)
    else:
        library, bench = library_at(workspace, path), Bench(workspace, RoutingSettings())
        findings += check_listings(workspace, library)
        findings += check_lengths(workspace, library)
        findings += _check_library(workspace, library, bench.index(library.skills, {}))
    return Checkup(len(library.skills), sound, tuple(worst_first(findings)))


def library_findings(workspace: Engine) -> list[Finding]:
    """Check the skills alone. It reads and routes for each, so keep the answer while they stand."""
    index = workspace.router().index
    findings = _check_library(workspace, workspace.library, index)
    return worst_first([*check_listings(workspace), *check_lengths(workspace), *findings])


def check_skill(router: Router, skill: Skill, overrides: Overrides) -> Iterator[Finding]:
    try:
        body = skill.body()
    except StorageError:  # it was deleted or is being saved, and the next scan will say so
        return
    yield from check_links(skill, body)
    if skill.automatic:
        yield from check_description(skill, overrides, body)
        yield from check_triggers(router, skill, overrides)


def _check_library(workspace: Engine, library: Library, index: LibraryIndex) -> Iterator[Finding]:
    router = Bench(workspace, RoutingSettings()).router(index)
    yield from check_files(library)
    yield from check_duplicates(router, workspace.progress)
    for done, (skill, overrides) in enumerate(zip(index.skills, index.overrides, strict=True), 1):
        workspace.progress("Checking skills", done, len(index.skills))
        yield from check_skill(router, skill, overrides)
