"""The hook's journal, held in memory and read a piece at a time."""

from __future__ import annotations

import threading

from sea.store.home import Home
from sea.turns.journal import KEPT_ENTRIES, Entry, HostActivity, Journal


class Feed:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._entries: list[Entry] = []

    def read(self) -> tuple[list[Entry], list[HostActivity]]:
        """Return the entries, newest first, and each host's last message and failure."""
        with self._lock, Journal(self._home) as journal:
            known = self._entries
            # The newest known entry is read again: if it is gone, this is another journal.
            fresh = journal.recent(KEPT_ENTRIES, after=known[0].number - 1 if known else 0)
            if known and fresh[-1:] != known[:1]:
                known, fresh = [], journal.recent(KEPT_ENTRIES)
            self._entries = [*fresh, *known[1:]][:KEPT_ENTRIES]
            return self._entries, journal.hosts()
