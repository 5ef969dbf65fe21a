"""`Engine`: the one way from an event to a decision, and from a changed file to a snapshot."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from msgspec import Struct, field

from sea.config import Scoring, Settings, load_settings
from sea.errors import StorageError
from sea.hosts.events import HookEvent
from sea.hosts.registry import host_named
from sea.hosts.surroundings import Surroundings
from sea.index.progress import Progress, no_progress
from sea.skills.lessons import with_saved_examples
from sea.skills.library import Library
from sea.skills.scanner import Scanner
from sea.skills.scope import PathLike, Scope
from sea.skills.skill import Skill
from sea.store import open_store
from sea.store.home import Home
from sea.store.overrides import Overrides
from sea.store.recording import Change
from sea.store.store import Cursor, Notes

# What needs NumPy is imported where it is first used, so that `sea list` starts at once.
if TYPE_CHECKING:
    from sea.engine.background import Background
    from sea.engine.jobs import Jobs
    from sea.engine.judging import JudgeQueue
    from sea.engine.tenant_view import Tenant
    from sea.index.library import Indexer, LibraryIndex
    from sea.index.vectors import LazyVectors, VectorStore
    from sea.memory.graph import Graph
    from sea.memory.graph_store import GraphStore
    from sea.memory.memory import Memory
    from sea.memory.passages import PassageStores
    from sea.memory.recall import Recall
    from sea.routing.decision import Decision
    from sea.routing.judge import Judge
    from sea.routing.learning.advice import Learning
    from sea.routing.router import Router
    from sea.skills.overlay import SharedSkills
    from sea.turns.conversations import Conversation
    from sea.turns.snapshot import Snapshot
    from sea.turns.turn import Request, Turn

_FINISHING = "finishing"  # the lane of the job that finishes indexes
_FETCHING = "fetching"  # and of the one that writes out a shared store's folders
_FINISH_AFTER_S = 1.0  # a command that answers once has ended by then
_FINISH_QUIET_S, _LONGEST_PAUSE_S = 0.3, 3.0


class _Latest(Struct):
    """The latest of each thing that is known about one scope. Each is replaced whole."""

    library: Library | None = None
    overrides: tuple[Cursor, Library, Mapping[str, Overrides]] | None = None
    snapshot: Snapshot | None = None
    recorded: Library | None = None
    finishing: LibraryIndex | None = None
    exported: weakref.ref[LibraryIndex] | None = None  # or it would outlive an edit
    notes: Memory | None = None
    refreshing: threading.RLock = field(default_factory=threading.RLock)


class Engine:
    """One home, seen from one scope by one agent. Safe to share between threads.

    It is private: `sea.Sea` is the part of it that is promised.
    """

    # Each engine from `within` has slots of its own, and shares all that is in `__dict__`.
    __slots__ = ("__dict__", "_latest", "agent", "progress", "scope", "tenant")

    def __init__(
        self,
        *,
        home: PathLike | None = None,
        skills: PathLike | Iterable[PathLike] | None = None,
        project: PathLike | None = None,
        host: str | None = None,
        agent: str | None = None,
        download: bool = True,
    ) -> None:
        self.home = Home.locate(home)
        self.scope = Scope.of(
            Surroundings.here(), home=self.home, project=project, host=host, roots=skills
        )
        self.agent = agent or os.environ.get("SEA_AGENT") or "default"
        self.progress: Progress = no_progress
        self.tenant: Tenant | None = None  # if set, `handle` and `router` give its view
        self.scanner = Scanner(self.home)
        self.store = open_store(self.home)
        self.background: Background | None = None
        self.waits_for_vectors = True  # else `handle` ranks by keywords while any are missing
        self._download = download
        self._closing = threading.Event()
        self._latest = _Latest()

    def within(self, scope: Scope, agent: str | None = None) -> Self:
        """Return the engine for another scope or agent. It shares the model, caches and jobs."""
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__
        other.scope, other.agent, other.progress = scope, agent or self.agent, self.progress
        other.tenant = self.tenant
        other._latest = self._latest if scope == self.scope else _Latest()
        return other

    def close(self) -> None:
        self._stop_finishing()
        opened = "background", "judge_queue", "_passages", "model", "indexer", "judge", "graphs"
        for name in opened:
            if each := vars(self).get(name):
                each.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # Deciding

    def handle(self, request: Request, conversation: Conversation | None = None) -> Turn:
        """Decide what a message gets. With no *conversation* it is a first. Nothing is recorded."""
        from sea.turns.turn import decide, inject

        if self.background:
            snapshot = self.background.snapshot(self, request)
        else:
            snapshot = self.snapshot(embed=self.waits_for_vectors)
        turn = decide(self._seen(snapshot), request, conversation)
        if turn.is_for_judge and self.judge_queue:
            turn.decision = self.judge_queue.before(self, turn.decision, turn.history)
        if not request.query:
            inject(turn, (self.tenant and self.tenant.notes_if_any()) or self.notes)
        if self.shared:  # the answer gives their paths
            named = [each.skill for each in turn.injection.given]
            named += filter(None, (snapshot.library.get(c.key) for c in turn.decision.candidates))
            for skill in named:
                with suppress(StorageError):
                    skill.on_disk()
        return turn

    def preview(self, message: str) -> Turn:
        """Return the turn that *message* would be as a conversation's first."""
        from sea.turns.turn import Request

        host = host_named(self.scope.host) if self.scope.host else None
        return self.handle(Request(host, HookEvent("message", message=message)))

    def route(
        self,
        message: str,
        *,
        history: Sequence[str] = (),
        reply: str = "",
        top_k: int = 5,
        threshold: float | None = None,
        scoring: Scoring | None = None,
        review: Callable[[Decision], Decision] | None = None,
    ) -> Decision:
        """*review* comes first, since only an activated skill brings those that it requires."""
        from sea.turns.turn import Query, Request, with_required

        query = Query(history, top_k, threshold, scoring)
        event = HookEvent("message", message=message, reply=reply)
        turn = self.handle(Request(None, event, query=query))
        return with_required(turn.snapshot, review(turn.decision) if review else turn.decision)

    def recall(self, question: str, *, max_tokens: int = 2000) -> Recall:
        return self.memory().recall(question, max_tokens=max_tokens)

    # The library as it is now

    @property
    def project_key(self) -> str | None:
        return self.scope.project.key if self.scope.project else None

    @property
    def caller_key(self) -> str | None:
        """The project's or the tenant's, for events and the log of decisions."""
        return self.tenant.key if self.tenant else self.project_key

    @property
    def library(self) -> Library:
        """The skills as last scanned."""
        return self.scan() if self._latest.library is None else self._latest.library

    def snapshot(self, *, embed: bool = True) -> Snapshot:
        """Refresh first if a change was announced. Without *embed*, never wait for vectors."""
        latest = self._latest
        last = latest.snapshot
        # A running engine embeds in a job, and answers by keywords until then.
        is_enough = last and (last.finished or not embed or self.background)
        if last and is_enough and self._is_current(last):
            return last
        if not latest.refreshing.acquire(blocking=last is None):
            assert last  # an index is being built, and a mute must not wait for it
            overrides = self.overrides(last.library.skills)
            return replace(last, router=self.router_over(last.router.index, overrides, embed=False))
        try:
            snapshot = latest.snapshot
            if not (snapshot and self._is_current(snapshot) and snapshot.finished >= embed):
                snapshot = self._catch_up(embed=embed)
            if last is None and embed:  # otherwise the next `refresh` saves them
                self._save_caches(snapshot)
            return snapshot
        finally:
            latest.refreshing.release()

    def overrides(self, skills: Sequence[Skill]) -> Mapping[str, Overrides]:
        """The store's, with the lessons beside each skill: the same object while none changes."""
        stored, last = self.store.overrides(skills), self._latest.snapshot
        fresh = with_saved_examples(stored, skills)
        is_same = fresh is not stored and last and fresh == last.router.overrides
        return last.router.overrides if last and is_same else fresh

    def router(self, *, embed: bool = True) -> Router:
        return self._seen(self.snapshot(embed=embed)).router

    def _seen(self, snapshot: Snapshot) -> Snapshot:
        return self.tenant.view(snapshot) if self.tenant else snapshot

    @property
    def is_up_to_date(self) -> bool:
        """Say whether `finish_index` has nothing to do, short of trying a failed model again."""
        last = self._latest.snapshot
        return bool(last and last.finished and self._is_current(last))

    @property
    def notes(self) -> Memory:
        """Memory without the skills, which spares a scan."""
        if self._latest.notes is None:
            self._latest.notes = self.notes_with(None)
        return self._latest.notes.over((), {}, self.progress)

    def notes_with(self, tenants: Notes | None) -> Memory:
        from sea.memory.memory import Memory

        return Memory(self.store, self.scope, self.settings, self.model, self._passages, tenants)

    def memory(self) -> Memory:
        """Return recall and search over the notes and the skills. It builds no routing index."""
        latest, last = self._latest, self._latest.overrides
        cursor, changed, _ = self.store.changes(last[0] if last else None)
        library = self.scan() if last and changed else self.library
        if last is None or changed or last[1] != library:
            last = latest.overrides = cursor, library, self.store.overrides(library.skills)
        return self.notes.over(library.skills, last[2], self.progress)

    def graph(self, *, fresh: bool = True, library: Library | None = None) -> Graph:
        """Return the graph as this agent sees it. Unless *fresh*, as it was last reconciled."""
        library = library or (self.scan() if fresh else self.library)
        notes = self.notes.notebook.notes()
        if fresh:
            with self.store.reading_all():
                self.graphs.reconcile(library, notes, self.progress)
        return self.graphs.view(library, notes, self.agent)

    # Keeping up with the files

    def scan(self) -> Library:
        """Look at the disk again. It writes nothing, and loads no model."""
        library = self.scanner.scan(self.scope, self.settings.skills, progress=self.progress)
        if self.shared:
            library = self.shared.over(library, self.scope, self.settings.skills)
            if self.shared.lacks_folders and not self.jobs.backlog(_FETCHING):
                self.jobs.submit(_FETCHING, self._fetch, failure="Cannot fetch the skills.")
        self._latest.library = library
        return library

    def record(self) -> Sequence[Change]:
        """Scan, then give new skills their state and edited ones a version. It loads no model."""
        changes = self._record(self.scan(), patient=False)
        if changes:
            self.store.announce(change.skill for change in changes)
        self.scanner.save()
        if self.shared:  # what was published or withdrawn decides which copy is routed on
            self.scan()
        return changes

    def refresh(
        self,
        *,
        record: bool = False,
        embed: bool = True,
        patient: bool = False,
        quick: bool = False,
    ) -> Sequence[Change]:
        """Scan once, publish a snapshot and, if asked, record. A second run changes nothing.

        A *patient* one lets a half-written file settle before it makes a version. A *quick* one
        ends early if no skill has changed, and so misses new log lines and notes.
        """
        latest = self._latest
        with latest.refreshing:
            cursor = self.store.changes().cursor
            before, library = latest.snapshot, self.scan()
            is_known = not record or latest.recorded is library
            if before and before.library is library and is_known and self.is_up_to_date and quick:
                own = library.own.skills
                changes = self.store.record(own, patient=patient) if record else []
                if not changes:
                    return changes
                snapshot = before
            else:
                snapshot = self._index(cursor, library, embed=embed, finish=not self.background)
                # Last, so that whoever hears of the change finds the new vectors stored.
                changes = self._record(library, patient=patient) if record else []
            if record:
                snapshot = self._announce(snapshot, changes, embed=embed)
            if embed and not self.background:  # recording may have led to another index
                snapshot.router.index.finish(self.progress)
            self._save_caches(snapshot)
        if record:
            self._record_derived(snapshot)
        return changes

    def refresh_files(self, paths: Iterable[str], *, record: bool) -> Sequence[Change] | None:
        """Do a patient `refresh` of just the skills that lie beside the changed files at *paths*.

        Return None if that may not be enough, as when a skill has come or gone.
        """
        latest = self._latest
        with latest.refreshing:
            last, cursor = latest.snapshot, self.store.changes().cursor
            if not (last and self.is_up_to_date) or (
                record and latest.recorded is not last.library
            ):
                return None
            found = self.scanner.rescan(last.library, paths)
            if found is None:
                return None
            library, skills = found
            snapshot = self._index_edits(cursor, last, library, skills, embed=True)
            changes = self.store.record(skills, patient=True) if record else []
            if record:
                latest.recorded = library
                snapshot = self._announce(snapshot, changes, embed=True)
            self._save_caches(snapshot)
        if changes:
            self._record_derived(snapshot)
        return changes

    def finish_index(self) -> None:
        """Embed what the snapshot lacks. It scans only if a change was announced."""
        with self._latest.refreshing:
            last, cursor = self._latest.snapshot, self.store.changes().cursor
            if last and self._is_current(last):
                self._save_caches(self._index(cursor, last.library, embed=True))
            else:
                self._save_caches(self._catch_up(embed=True))

    def router_over(
        self,
        index: LibraryIndex,
        overrides: Mapping[str, Overrides],
        *,
        embed: bool,
        earlier: Router | None = None,
    ) -> Router:
        from sea.routing.router import Router

        router = Router(
            index,
            overrides,
            self.settings.routing,
            embedder=self.vectors.embedder if self.vectors else None,
            project=self.project_key,
            earlier=earlier,
        )
        return self.learning.advised(router, embed=embed, earlier=earlier)

    def _is_current(self, snapshot: Snapshot) -> bool:
        return not self.store.changes(snapshot.cursor).skills

    def _catch_up(self, *, embed: bool) -> Snapshot:
        """Refresh after an announcement. If it names a few edited skills, read only those."""
        last, cursor = self._latest.snapshot, self.store.changes().cursor
        names = last and self.store.edited_after(last.cursor)
        if last and names:
            skills = [skill for skill in last.library if skill.id in names]
            found = self.scanner.rescan(last.library, (str(skill.real_path) for skill in skills))
            left_out = last.library.left_out
            if found and len(skills) == len(names) and names.isdisjoint(e.id for e in left_out):
                return self._index_edits(cursor, last, *found, embed=embed)
        return self._index(cursor, self.scan(), embed=embed)

    def _index_edits(
        self,
        cursor: Cursor,
        last: Snapshot,
        library: Library,
        edited: Sequence[Skill],
        *,
        embed: bool,
    ) -> Snapshot:
        self._latest.library = library
        overrides, own = last.router.overrides, self.overrides(edited)
        overrides = overrides if own.items() <= overrides.items() else {**overrides, **own}
        return self._index(cursor, library, overrides, embed=embed)

    def _index(
        self,
        cursor: Cursor,
        library: Library,
        overrides: Mapping[str, Overrides] | None = None,
        *,
        embed: bool,
        finish: bool = False,
    ) -> Snapshot:
        """Without *finish*, what a shortlist does not need is left to a job.

        *overrides* are given when nothing but a few texts has changed since the last snapshot.
        """
        from sea.turns.snapshot import Snapshot

        latest, last = self._latest, self._latest.snapshot
        keeps_lessons = overrides is not None
        overrides = overrides or self.overrides(library.skills)
        latest.overrides = cursor, library, overrides
        index = self.indexer.build(
            library.skills,
            overrides,
            disabled=library.disabled,
            previous=last.router.index if last else None,
            embed=embed,
            finish=finish,
            progress=self.progress,
        )
        is_current = last is not None and self._is_current(last)
        if (
            last
            and is_current
            and last.router.index is index
            and last.router.overrides is overrides
            and last.finished >= embed
        ):
            snapshot = last if last.library is library else replace(last, library=library)
        else:
            earlier = last.router if last and (is_current or keeps_lessons) else None
            router = self.router_over(index, overrides, embed=embed, earlier=earlier)
            snapshot = Snapshot(self.scope, self.settings, library, router, cursor, embed)
        latest.snapshot = snapshot
        if index.is_finished:
            latest.finishing = None
        elif embed and latest.finishing is not index:
            latest.finishing = index
            finishing = partial(self._finish, index)
            self.jobs.submit(_FINISHING, finishing, failure="Cannot finish the index.")
        return snapshot

    @property
    def is_finishing(self) -> bool:
        return self._latest.finishing is not None

    def _finish(self, index: LibraryIndex) -> None:
        """On one core, and in the pauses between messages. A newer index has a job of its own."""
        from sea.engine.jobs import Cancelled

        def between_steps(label: str, done: int, total: int) -> None:
            if self._closing.is_set() or self._latest.finishing is not index:
                raise Cancelled
            if self.background:  # any other caller has stopped watching
                self.progress(label, done, total)
            self.jobs.give_way(_LONGEST_PAUSE_S, quiet_s=_FINISH_QUIET_S)

        # Python aborts if it exits while a thread is inside the model.
        atexit.register(self._stop_finishing)
        try:
            if self._latest.finishing is index and not self._closing.wait(_FINISH_AFTER_S):
                index.finish(between_steps, parallel=False)
        finally:
            atexit.unregister(self._stop_finishing)
            if self._latest.finishing is index:
                self._latest.finishing = None

    def _fetch(self) -> None:
        from sea.engine.jobs import Cancelled

        def between_steps() -> None:
            self.jobs.give_way(_FINISH_QUIET_S)
            if self._closing.is_set():
                raise Cancelled

        if self.shared and not self._closing.wait(_FINISH_AFTER_S):
            self.shared.fetch_all(between_steps)

    def _stop_finishing(self) -> None:
        if "jobs" in vars(self):
            self._closing.set()
            if all(self.jobs.wait(lane, _LONGEST_PAUSE_S) for lane in (_FETCHING, _FINISHING)):
                self._closing.clear()  # a closed engine opens again when it is used

    def _record(self, library: Library, *, patient: bool) -> list[Change]:
        self.home.ensure()
        if self.scope.project:
            self.scope.project.reserve_key(self.home)
        own = library.own
        changes = self.store.record(own.skills, is_gone=own.is_gone, patient=patient)
        if self.shared:
            self.shared.remember(own)
        return changes

    def _record_derived(self, snapshot: Snapshot) -> None:
        with suppress(StorageError), self.store.reading_all():  # the next refresh catches up
            self.learning.record(snapshot.router)
            self.graphs.reconcile(snapshot.library, self.notes.notebook.notes(), self.progress)

    def _announce(self, snapshot: Snapshot, changes: Sequence[Change], *, embed: bool) -> Snapshot:
        """Tell other processes, and move this one's cursor so that it does not scan again."""
        latest, library = self._latest, snapshot.library
        before, latest.recorded = latest.recorded, library
        names = {change.skill for change in changes}
        if not names and before and before is not library:  # a host may have disabled a skill
            names = {skill.id for skill in before.own} ^ {skill.id for skill in library.own}
        if not names:
            return snapshot
        only_texts = self._are_only_edits(snapshot, changes)
        # A file that is not offered here makes no change, but another scope may offer it.
        same_files = bool(
            before and (before.walked, before.left_out) == (library.walked, library.left_out)
        )
        cursor = self.store.announce(
            names, seen=snapshot.cursor, only_texts=only_texts and same_files
        )
        if cursor is None:  # another process has announced a change too
            return self._index(self.store.changes().cursor, self.scan(), embed=embed)
        if not only_texts:
            return self._index(cursor, library, embed=embed)
        latest.overrides = cursor, library, snapshot.router.overrides
        latest.snapshot = replace(snapshot, cursor=cursor)
        return latest.snapshot

    def _are_only_edits(self, snapshot: Snapshot, changes: Sequence[Change]) -> bool:
        """Recording anything else may move a skill's state, and so change its overrides."""
        if not changes or any(change.kind not in ("changed", "settling") for change in changes):
            return False
        skills = list(filter(None, (snapshot.library.get(change.key) for change in changes)))
        return self.overrides(skills).items() <= snapshot.router.overrides.items()

    def _save_caches(self, snapshot: Snapshot) -> None:
        """No answer needs these, so they come after the announcement."""
        self.scanner.save()
        index, exported = snapshot.router.index, self._latest.exported
        if weakref.ref(index) != exported and self.vectors and index.matrix is not None:
            self._latest.exported = weakref.ref(index)
            with suppress(StorageError):  # routing goes on from memory
                model = self.vectors.embedder.name
                self.store.publish_matrix(model, snapshot.library.skills, index.matrix)

    # What all the scopes of a home share. Each is opened when it is first needed.

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.home.config)

    @cached_property
    def shared(self) -> SharedSkills | None:
        if self.store.shared is None:
            return None
        from sea.skills.overlay import SharedSkills

        return SharedSkills(self.home, self.store.shared)

    @cached_property
    def model(self) -> LazyVectors:
        from sea.index.vectors import LazyVectors

        return LazyVectors(self.store, self.settings.embedding, download=self._download)

    @property
    def vectors(self) -> VectorStore | None:
        """None when there is no model."""
        return self.model.open()

    @cached_property
    def indexer(self) -> Indexer:
        from sea.index.library import Indexer

        vectors = self.vectors
        with suppress(StorageError):  # the cache then lives in memory
            self.home.ensure()
        return Indexer(
            self.home, vectors, cache=self.store.shared.cache if self.store.shared else None
        )

    @cached_property
    def learning(self) -> Learning:
        from sea.routing.learning.advice import Learning

        return Learning(self.store, self.vectors)

    @cached_property
    def graphs(self) -> GraphStore:
        from sea.memory.graph_store import GraphStore

        with suppress(StorageError):  # the graph then lives in memory
            self.home.ensure()
        return GraphStore(self.home, self.store, self.settings.procedural)

    @cached_property
    def judge(self) -> Judge:
        from sea.routing.judge import Judge

        return Judge(self.settings.judge)

    @cached_property
    def judge_queue(self) -> JudgeQueue | None:
        if self.settings.judge.backend == "off":
            return None
        from sea.engine.judging import JudgeQueue

        return JudgeQueue(self.store, self.settings.judge, self.jobs)

    @cached_property
    def jobs(self) -> Jobs:
        from sea.engine.jobs import Jobs

        return Jobs()

    @cached_property
    def _passages(self) -> PassageStores:
        from sea.memory.passages import PassageStores

        return PassageStores(self.home)
