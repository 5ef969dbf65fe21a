"""A library's overlaps and findings: worked out whole at times, and mended after each edit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sea.authoring.bench import Bench
from sea.authoring.doctor.examine import check_skill, library_findings
from sea.authoring.doctor.files import check_files, check_links
from sea.authoring.findings import Finding, worst_first
from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import StorageError
from sea.index.library import LibraryIndex
from sea.routing.overlap import Overlap, competing_pairs, rivals_of
from sea.routing.router import Router
from sea.skills.skill import Skill
from sea.web.atlas import ALIKE

_MOST_MENDED = 100  # skills; past that, the whole is hardly dearer


class Survey:
    """One thread works on it. Each result is replaced whole, so any other may read."""

    def __init__(self, workspace: Engine) -> None:
        self.overlaps: Sequence[Overlap] = ()
        self.findings: Sequence[Finding] | None = None  # None until they are first known
        self._workspace = workspace
        self._index: LibraryIndex | None = None
        self._of_files: frozenset[Finding] = frozenset()

    def compare_all(self, router: Router) -> None:
        self.overlaps = competing_pairs(router, least=ALIKE, progress=self._workspace.progress)

    def examine_all(self) -> None:
        self._of_files = frozenset(check_files(self._workspace.library))
        self.findings = library_findings(self._workspace)

    def mend(self, router: Router) -> bool:
        """Look again at the skills that changed since the last call, unless they are too many.

        What an edit does to other skills, such as taking their triggers, waits for the whole.
        """
        before, self._index = self._index, router.index
        if before is None or self.findings is None:
            return False
        old, new = _missing_from(router.index, before), _missing_from(before, router.index)
        if len(new) > _MOST_MENDED:
            return False
        self._mend_overlaps(router, old, new)
        self._mend_findings(self.findings, router.index, old, new)
        return True

    def recheck_links(self) -> bool:
        """Say if any was mended. A file that is added beside a skill changes no index."""
        findings, skills = self.findings or (), {each.id: each for each in self._workspace.library}
        now: list[Finding] = []
        for each in findings:
            skill = skills.get(each.skills[0]) if each.kind == "broken_link" else None
            now += _broken_links(skill) if skill else [each]
        changed = now != list(findings)
        if changed:
            self.findings = now
        return changed

    def _mend_overlaps(self, router: Router, old: Sequence[Skill], new: Sequence[Skill]) -> None:
        gone = {skill.key for skill in old}
        kept = [each for each in self.overlaps if gone.isdisjoint(_pair(each))]
        found = (each for skill in new for each in rivals_of(router, skill.key, least=ALIKE))
        self.overlaps = [*kept, *{_pair(each): each for each in found}.values()]

    def _mend_findings(
        self,
        findings: Sequence[Finding],
        index: LibraryIndex,
        old: Sequence[Skill],
        new: Sequence[Skill],
    ) -> None:
        ids = {skill.id for skill in old}
        mended = [
            each
            for each in findings
            if each not in self._of_files and not (each.skills and ids.issuperset(each.skills))
        ]
        of_files = list(check_files(self._workspace.library))
        router = Bench(self._workspace, RoutingSettings()).router(index)
        for skill in new:
            mended += check_skill(router, skill, index.guidance[index.rows[skill.key]])
        self._of_files = frozenset(of_files)
        self.findings = worst_first(dict.fromkeys([*of_files, *mended]))


def _missing_from(index: LibraryIndex, other: LibraryIndex) -> list[Skill]:
    """Return the skills of *other* that *index* lacks, or holds in another state."""
    return [
        skill
        for skill, entry in zip(other.skills, other.held, strict=True)
        if skill.key not in index.rows or index.held[index.rows[skill.key]] is not entry
    ]


def _pair(overlap: Overlap) -> frozenset[str]:
    return frozenset((overlap.skill.key, overlap.rival.key))


def _broken_links(skill: Skill) -> Iterable[Finding]:
    try:
        return check_links(skill, skill.body())
    except StorageError:  # it is gone, and the next scan will say so
        return ()
