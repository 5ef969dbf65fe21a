"""The hook's decisions, held in memory and read a piece at a time."""

from __future__ import annotations

import threading

from sea.store.decisions import KEPT_DECISIONS, HostActivity, LoggedDecision
from sea.store.store import Store


class Feed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._entries: list[LoggedDecision] = []

    def read(self) -> tuple[list[LoggedDecision], list[HostActivity]]:
        """Return the entries, newest first, and each host's last message and failure."""
        with self._lock:
            known = self._entries
            # The newest known entry is read again: if it is gone, this is another log.
            fresh = self._store.decisions.recent(
                KEPT_DECISIONS, after=known[0].number - 1 if known else 0
            )
            if known and fresh[-1:] != known[:1]:
                known, fresh = [], self._store.decisions.recent(KEPT_DECISIONS)
            self._entries = [*fresh, *known[1:]][:KEPT_DECISIONS]
            return self._entries, self._store.host_activity()
