"""What the dashboard shows that is slow in a large library, computed in the background."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sea.config import RoutingSettings
from sea.engine import Engine
from sea.engine.background import Background
from sea.engine.jobs import Cancelled
from sea.errors import SeaError, StorageError
from sea.index.library import LibraryIndex
from sea.index.progress import no_progress
from sea.memory.catalogue import Step
from sea.memory.graph import Graph
from sea.ops.doctor import check_skill, library_findings
from sea.ops.offline_router import OfflineRouting
from sea.ops.skill_checks import Finding, check_files, check_links, worst_first
from sea.routing.overlap import Overlap, competing_pairs, rivals_of
from sea.routing.router import Router
from sea.server.dashboard.clusters import ALIKE, Edge, SkillMap
from sea.server.dashboard.listing import LibraryTable
from sea.skills.skill import Skill
from sea.store.store import Cursor

log = logging.getLogger(__name__)

_MAX_PATCHED = 100  # skills; above this, recompute everything
_MAX_SKILLS_MARKED = 10  # a finding on more skills is about the library, and would mark every row
_TICK_S = 0.25
_PAUSE_AFTER_FAULT_S = 10.0
_PAUSE_FACTOR = 50  # a pause is this many times the work before it, which uses 2% of a core
_ANALYSIS_PAUSE_FACTOR = 10  # so that a run of edits in a large library does not hold a core
_SHORTEST_PAUSE_S = 1.0
_LONGEST_PAUSE_S = 300.0


class _Links(NamedTuple):
    edges: Sequence[Edge] = ()
    importance: Mapping[str, float] = {}


class Diagnostics:
    """Derived from the engine's latest library. Each result is replaced whole, so takes no lock.

    One job updates the listing. Another runs the analysis, which may take minutes.
    """

    listing: LibraryTable

    def __init__(self, engine: Engine) -> None:
        self.skill_map: SkillMap | None = None
        self.graph: Graph | None = None
        self.problem = ""
        self.settled = threading.Event()  # set while no work is due
        self._engine = engine
        self._analysis_engine = engine.within(engine.scope)
        self._analysis_engine.progress = self._note_progress
        self._analysis = Analysis(self._analysis_engine)
        self._step: Step | None = None
        self._links = _Links()
        self._stamps: dict[str, object] = {}
        self._cursor: Cursor | None = None
        self._paused_until: dict[str, float] = {}
        self._list_due = self._list_s = 0.0
        self._listing_lock = threading.Lock()

    @property
    def findings(self) -> Sequence[Finding] | None:
        return self._analysis.findings

    @property
    def step(self) -> Step | None:
        """The progress of the job that is running."""
        return self._step or self._indexing.step

    def start(self) -> None:
        """Return once there is something to show. Keywords answer while skills are embedded."""
        engine = self._engine
        engine.snapshot(embed=False)
        _ = engine.notes, engine.graphs  # create these now, or two threads could each make one
        self.relist()
        engine.progress = no_progress
        # Embedding the passages takes hours in a large library, so it waits for a first search.
        self.background = Background(engine, record=False, passages=False)
        self._indexing = self.background.load(engine.scope)
        for work in (self._update_listing, self._update_analysis):
            engine.jobs.submit(work, partial(self._repeat, work))

    def stop(self) -> None:
        self.background.close()
        for work in (self._update_listing, self._update_analysis):
            self._engine.jobs.wait(work, 5)

    def relist(self) -> None:
        """Call this after a change, so that the next page shows it."""
        with self._listing_lock:
            by_skill: dict[str, list[Finding]] = {}
            for finding in self.findings or ():
                for name in finding.skills if len(finding.skills) <= _MAX_SKILLS_MARKED else ():
                    by_skill.setdefault(name, []).append(finding)
            self.listing = LibraryTable(self._engine, self._links.importance, by_skill)

    def _repeat(self, work: Callable[[], None]) -> None:
        pause = 0.0
        while not self.background.closed.wait(pause):
            try:
                work()
                pause = _TICK_S
            except Exception as error:  # the pages say so, and it is tried again
                log.warning("%s", error, exc_info=not isinstance(error, SeaError))
                self.problem = f"This page may be out of date. {error}"
                self._step, pause = None, _PAUSE_AFTER_FAULT_S

    def _run_if_changed(
        self, name: str, stamp: object, work: Callable[[], object], pause_factor: float = 0
    ) -> None:
        """Do *work* unless it was last done for an equal *stamp*, or ran too recently.

        The pause after a run is *pause_factor* times as long as the run took.
        """
        began = time.monotonic()
        if self._stamps.get(name) != (stamp,) and began >= self._paused_until.get(name, 0):
            self.settled.clear()
            work()
            self._stamps[name], ended = (stamp,), time.monotonic()
            self._paused_until[name] = ended + pause_factor * (ended - began)

    def _update_listing(self) -> None:
        """Changes to counters and logs raise no signal, so they are polled."""
        engine = self._engine
        library = engine.library
        cursor, changed, _ = engine.store.changes(self._cursor)
        is_current = not changed and self._stamps.get("listing") == library
        if is_current and time.monotonic() < self._list_due:
            return
        began = time.thread_time()
        if engine.settings.procedural.enabled:
            graph = self.graph = engine.graph(library=library)
            importance = {each.skill.key: each.importance for each in graph.ranked()}
            self._links = _Links(list(graph.edges()), importance)
        self.relist()
        self._stamps["listing"], self._cursor = library, cursor
        # Use the faster of the last two runs, since the first after an install reads every file.
        before, self._list_s = self._list_s, time.thread_time() - began
        pause_s = _PAUSE_FACTOR * min(before, self._list_s)
        self._list_due = time.monotonic() + min(max(pause_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)

    def _update_analysis(self) -> None:
        if not self._indexing.is_watched:
            return
        engine, analysis = self._analysis_engine, self._analysis
        snapshot = engine.snapshot()
        router = snapshot.router
        skills = router.index, snapshot.library  # a file that does not load changes only the second
        texts = snapshot.library, engine.notes.notebook.notes(quick=True)
        self._run_if_changed("words", texts, lambda: engine.memory().catalogue.corpus())
        self._run_if_changed("edits", skills, lambda: self._patch(router))
        self._run_if_changed(
            "overlaps", router.index, lambda: analysis.compare_all(router), _ANALYSIS_PAUSE_FACTOR
        )
        self._run_if_changed(
            "skill_map", (analysis.overlaps, self._links.edges, self.listing), self._draw
        )
        self._run_if_changed("findings", skills, self._examine, _ANALYSIS_PAUSE_FACTOR)
        self._run_if_changed("links", self.listing, self._recheck_links, _PAUSE_FACTOR)
        self._step, self.problem = None, ""
        if "listing" in self._stamps:
            self.settled.set()

    def _patch(self, router: Router) -> None:
        if self._analysis.patch(router):
            self.relist()
        else:
            self._paused_until.clear()

    def _recheck_links(self) -> None:
        if self._analysis.recheck_links():
            self.relist()

    def _draw(self) -> None:
        overlaps = self._analysis.overlaps
        self.skill_map = SkillMap.of(
            self.listing.rows, overlaps, self._links.edges, last=self.skill_map
        )

    def _examine(self) -> None:
        self._analysis.examine_all()
        self.relist()

    def _note_progress(self, label: str, done: int, total: int) -> None:
        if self.background.closed.is_set():
            raise Cancelled
        self._step = (label, done, total) if done < total else None


class Analysis:
    """Overlaps and findings: recomputed in full now and then, and patched after each edit."""

    def __init__(self, engine: Engine) -> None:
        self.overlaps: Sequence[Overlap] = ()
        self.findings: Sequence[Finding] | None = None  # None until they are first known
        self._engine = engine
        self._index: LibraryIndex | None = None
        self._of_files: frozenset[Finding] = frozenset()

    def compare_all(self, router: Router) -> None:
        self.overlaps = competing_pairs(router, least=ALIKE, progress=self._engine.progress)

    def examine_all(self) -> None:
        self._of_files = frozenset(check_files(self._engine.library))
        self.findings = library_findings(self._engine)

    def patch(self, router: Router) -> bool:
        """Recheck the skills that changed since the last call, unless they are too many.

        What an edit does to other skills, such as taking their triggers, waits for a full run.
        """
        before, self._index = self._index, router.index
        if before is None or self.findings is None:
            return False
        old, new = _missing_from(router.index, before), _missing_from(before, router.index)
        if len(new) > _MAX_PATCHED:
            return False
        self._patch_overlaps(router, old, new)
        self._patch_findings(self.findings, router.index, old, new)
        return True

    def recheck_links(self) -> bool:
        """Return whether a broken link was fixed. Adding its target changes no index."""
        findings, skills = self.findings or (), {each.id: each for each in self._engine.library}
        now: list[Finding] = []
        for each in findings:
            skill = skills.get(each.skills[0]) if each.kind == "broken_link" else None
            now += _broken_links(skill) if skill else [each]
        changed = now != list(findings)
        if changed:
            self.findings = now
        return changed

    def _patch_overlaps(self, router: Router, old: Sequence[Skill], new: Sequence[Skill]) -> None:
        gone = {skill.key for skill in old}
        kept = [each for each in self.overlaps if gone.isdisjoint(_pair(each))]
        found = (each for skill in new for each in rivals_of(router, skill.key, least=ALIKE))
        self.overlaps = [*kept, *{_pair(each): each for each in found}.values()]

    def _patch_findings(
        self,
        findings: Sequence[Finding],
        index: LibraryIndex,
        old: Sequence[Skill],
        new: Sequence[Skill],
    ) -> None:
        ids = {skill.id for skill in old}
        patched = [
            each
            for each in findings
            if each not in self._of_files and not (each.skills and ids.issuperset(each.skills))
        ]
        of_files = list(check_files(self._engine.library))
        router = OfflineRouting(self._engine, RoutingSettings()).router(index)
        for skill in new:
            patched += check_skill(router, skill, index.overrides[index.rows[skill.key]])
        self._of_files = frozenset(of_files)
        self.findings = worst_first(dict.fromkeys([*of_files, *patched]))


def _missing_from(index: LibraryIndex, other: LibraryIndex) -> list[Skill]:
    """Return the skills of *other* that *index* lacks, or holds in another state."""
    return [
        skill
        for skill, stamp in zip(other.skills, other.entries.stamps, strict=False)
        if skill.key not in index.rows or index.entries.stamps[index.rows[skill.key]] != stamp
    ]


def _pair(overlap: Overlap) -> frozenset[str]:
    return frozenset((overlap.skill.key, overlap.rival.key))


def _broken_links(skill: Skill) -> Iterable[Finding]:
    try:
        return check_links(skill, skill.body())
    except StorageError:  # it is gone, and the next scan will say so
        return ()
