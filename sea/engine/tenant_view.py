"""One tenant's view of the shared library. It shares the index, and adds what is its own."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from sea.errors import StorageError
from sea.routing.learning.advice import TenantLessons
from sea.routing.learning.lessons import Lesson, LessonCache
from sea.skills.library import matches_id
from sea.store.lessons import parse_signals
from sea.store.metadata import parse_examples
from sea.store.store import TOKENS, Store
from sea.store.stored import hash_text
from sea.store.tenants import (
    TenantDocuments,
    TenantState,
    Token,
    parse_state,
    parse_tokens,
    scope_key,
)

if TYPE_CHECKING:
    from sea.engine.engine import Engine
    from sea.memory.memory import Memory
    from sea.routing.router import Router
    from sea.skills.skill import Skill
    from sea.turns.snapshot import Snapshot

_KEPT_IN_MEMORY = 4096


class Tenant:
    """Safe to share between threads."""

    def __init__(self, engine: Engine, token: Token) -> None:
        self.token, self.name, self.key = token, token.name, scope_key(token.name)
        self._engine = engine
        self._stored_notes = engine.store.tenants.notes(token.name)
        self._data: bytes | None = None
        self._state = TenantState()
        # By the shared router, so that an idle tenant keeps no old index alive.
        self._views: WeakKeyDictionary[Router, tuple[TenantState, Router]] = WeakKeyDictionary()
        self._embedded: object = None
        self._lock = threading.Lock()

    def allows(self, skill: Skill) -> bool:
        allow = self.token.allow
        return not allow or any(matches_id(pattern, skill.id) for pattern in allow)

    @property
    def state(self) -> TenantState:
        with self._lock:
            data = self._engine.store.tenants.read(self.name)
            if data is not self._data:
                self._state, self._data = parse_state(self.name, data), data
            return self._state

    def view(self, snapshot: Snapshot) -> Snapshot:
        shared, state = snapshot.router, self.state
        last = self._views.get(shared)
        if last is None or last[0] is not state:
            mutes = {key: each.as_mute() for key, each in state.mutes.items()}
            router = shared.restricted(mutes, last[1].hidden if last else self._hidden(shared))
            router.lessons = self._lessons(router, state)
            last = self._views[shared] = state, router
        return replace(snapshot, router=last[1])

    @cached_property
    def notes(self) -> Memory:
        """Its own notes, in the place of a project's, and the global ones."""
        return self._engine.notes_with(self._stored_notes)

    def notes_if_any(self) -> Memory | None:
        """Return `notes`, ready to be searched, or None if the global ones are all there is."""
        with suppress(StorageError):  # a message goes without them
            if self._stored_notes.scan(quick=True).notes:
                corpus = self.notes.catalogue.corpus("notes")
                if corpus is not self._embedded:
                    self._embedded = corpus
                    failure = "Cannot embed a tenant's notes."
                    self._engine.jobs.submit(Tenant, self.embed_notes, failure=failure)
                return self.notes
        return None

    def embed_notes(self) -> None:
        self.notes.catalogue.embed_notes()

    def _hidden(self, router: Router) -> NDArray[np.bool_] | None:
        if not self.token.allow:
            return None
        return ~np.fromiter(map(self.allows, router.index.competitors), dtype=bool)

    def _lessons(self, router: Router, state: TenantState) -> TenantLessons:
        store, rows = self._engine.store, router.index.rows
        examples = {
            key: parse_examples(lines.encode(), f"{self.name}'s examples of {key}")
            for key, lines in state.examples.items()
            if key in rows
        }
        lessons, dense = list[Lesson](), router.embedder is not None
        for key, each in examples.items():
            lessons += self._cache.taught(key, each, dense=dense, embed=True)
        for key in state.signals.keys() & rows if router.settings.learn else ():
            signals = parse_signals(state.signals[key].encode(), f"{self.name}'s signals of {key}")
            lessons += (Lesson.learned(key, each, router.index.model) for each in signals)
        name = self.name
        return TenantLessons(
            router, examples, lessons, store, lambda key: TenantDocuments(store, name, key)
        )

    @cached_property
    def _cache(self) -> LessonCache:
        return LessonCache(self._engine.vectors)


class TenantDirectory:
    """Finds a request's token, and its tenant. Safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store: Store = engine.store
        self._tokens: tuple[bytes | None, Mapping[str, Token]] = None, {}
        self._tenants: LRUCache[str, Tenant] = LRUCache(_KEPT_IN_MEMORY)
        self._lock = threading.Lock()

    def tokens(self) -> Mapping[str, Token]:
        """Return them by their hash."""
        data, last = self._store.tenants.read(TOKENS), self._tokens
        if data is not last[0]:
            last = self._tokens = data, {each.hash: each for each in parse_tokens(data)}
        return last[1]

    def token(self, secret: str) -> Token | None:
        return self.tokens().get(hash_text(secret))

    def tenant(self, token: Token) -> Tenant | None:
        """An admin's token has none."""
        if token.admin:
            return None
        with self._lock:
            if token.hash not in self._tenants:
                self._tenants[token.hash] = Tenant(self._engine, token)
            return self._tenants[token.hash]
