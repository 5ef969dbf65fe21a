"""Whatever costs more in a larger library is worked out here, so that no page waits for it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sea.authoring.findings import Finding
from sea.engine import Engine
from sea.errors import SeaError
from sea.memory.collection import Step
from sea.memory.graph.graph import Graph
from sea.routing.router import Router
from sea.web.atlas import Atlas, Edge
from sea.web.listing import Listing
from sea.web.survey import Survey

log = logging.getLogger(__name__)

_MOST_CONCERNED = 10  # a finding on more skills is about the library, and would mark every row
_TICK_S = 0.25
_PAUSE_AFTER_FAULT_S = 10.0
_REST = 50  # times as long as a look at the disk took, which keeps it to 2% of a core
_REST_AFTER_SURVEY = 10  # so that a run of edits in a large library does not hold a core
_SHORTEST_REST_S = 1.0
_LONGEST_REST_S = 300.0


class _Stopped(BaseException):
    """Ends a long piece of work at its next report of progress."""


class _Links(NamedTuple):
    edges: Sequence[Edge] = ()
    importance: Mapping[str, float] = {}


class Keeper:
    """Only looks, as `sea route` does. Each result is replaced whole, so pages take no lock.

    One thread follows the files. Another does what may take minutes, and so is no hindrance to it.
    """

    listing: Listing

    def __init__(self, sea: Engine) -> None:
        self.atlas: Atlas | None = None
        self.graph: Graph | None = None
        self.step: Step | None = None  # of the long work in hand
        self.problem = ""
        self.embeds_passages = False  # hours in a large library, so it waits for a first search
        self.settled = threading.Event()  # set while no work is due
        self._sea = sea
        self._links = _Links()
        self._survey = Survey(sea)
        self._stamps: dict[str, object] = {}
        self._rests_until: dict[str, float] = {}
        self._passages: Iterator[Step] = iter(())
        self._look_due = self._look_s = 0.0
        self._listing_lock = threading.Lock()
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[work], name="sea-web", daemon=True)
            for work in (self._follow, self._study)
        ]

    @property
    def findings(self) -> Sequence[Finding] | None:
        return self._survey.findings

    def start(self) -> None:
        """Return once there is something to show. Keywords answer while skills are embedded."""
        self._sea.router(embed=False)
        self._sea.memory()  # opened here, so that two threads do not each open one
        _ = self._sea.parts.graph
        self.relist()
        self._sea.progress = self._report
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=5)

    def relist(self) -> None:
        """Call this after a change, so that the next page shows it."""
        with self._listing_lock:
            by_skill: dict[str, list[Finding]] = {}
            for finding in self.findings or ():
                for name in finding.skills if len(finding.skills) <= _MOST_CONCERNED else ():
                    by_skill.setdefault(name, []).append(finding)
            self.listing = Listing(self._sea, self._links.importance, by_skill)

    def _repeat(self, work: Callable[[], None]) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                work()
                pause = _TICK_S
            except _Stopped:
                return
            except Exception as error:  # the pages say so, and it is tried again
                log.warning("%s", error, exc_info=not isinstance(error, SeaError))
                self.problem = f"This page may be out of date. {error}"
                self.step, pause = None, _PAUSE_AFTER_FAULT_S

    def _once(self, name: str, stamp: object, work: Callable[[], object], rest: float = 0) -> None:
        """Do *work* unless it was last done for an equal *stamp*, or is still to *rest*.

        The rest is that many times as long as the work last took.
        """
        began = time.monotonic()
        if self._stamps.get(name) != (stamp,) and began >= self._rests_until.get(name, 0):
            self.settled.clear()
            work()
            self._stamps[name], ended = (stamp,), time.monotonic()
            self._rests_until[name] = ended + rest * (ended - began)

    def _follow(self) -> None:
        generation = self._sea.signal.generation()
        if time.monotonic() < self._look_due and self._stamps.get("look") == generation:
            return
        began = time.thread_time()
        if self._sea.settings.procedural.enabled:
            graph = self.graph = self._sea.graph()
            importance = {each.skill.key: each.importance for each in graph.ranked()}
            self._links = _Links(list(graph.edges()), importance)
        else:
            self._sea.scan()
        self.relist()
        self._stamps["look"] = generation
        # The lesser of two, since the first look after an install reads every file.
        before, self._look_s = self._look_s, time.thread_time() - began
        rest_s = _REST * min(before, self._look_s)
        self._look_due = time.monotonic() + min(max(rest_s, _SHORTEST_REST_S), _LONGEST_REST_S)

    def _study(self) -> None:
        sea = self._sea
        self._once("index", (sea.library, sea.signal.generation()), sea.refresh)
        router, survey = sea.router(), self._survey
        skills = router.index, sea.library  # a file that does not load changes only the second
        self._once("words", (sea.library, sea.memory().notebook.notes(quick=True)), self._read_in)
        self._once("edits", skills, lambda: self._mend(router))
        self._once("overlaps", router.index, lambda: survey.compare_all(router), _REST_AFTER_SURVEY)
        self._once("atlas", (survey.overlaps, self._links.edges, self.listing), self._draw)
        self._once("findings", skills, self._examine, _REST_AFTER_SURVEY)
        self._once("links", self.listing, self._recheck_links, _REST)
        if not self._embed_passages():
            self.step, self.problem = None, ""
            if "look" in self._stamps:
                self.settled.set()

    def _read_in(self) -> None:
        self._sea.memory().catalogue.corpus()
        self._passages = self._sea.memory().catch_up()

    def _mend(self, router: Router) -> None:
        if self._survey.mend(router):
            self.relist()
        else:
            self._rests_until.clear()

    def _recheck_links(self) -> None:
        if self._survey.recheck_links():
            self.relist()

    def _draw(self) -> None:
        overlaps = self._survey.overlaps
        self.atlas = Atlas.of(self.listing.rows, overlaps, self._links.edges, last=self.atlas)

    def _examine(self) -> None:
        self._survey.examine_all()
        self.relist()

    def _embed_passages(self) -> bool:
        """Work for a second, so that an edit need not wait for the end. Say if any is left."""
        until = time.monotonic() + 1
        for step in self._passages if self.embeds_passages else ():
            self.settled.clear()
            self._report(*step)
            if time.monotonic() > until:
                return True
        return False

    def _report(self, label: str, done: int, total: int) -> None:
        if threading.current_thread() in self._threads and self._stopping.is_set():
            raise _Stopped
        if threading.current_thread() is self._threads[-1]:  # a routine look is not news
            self.step = (label, done, total) if done < total else None
