"""Everything that SEA stores. No other package reads or writes the home's data."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sea.store.home import Home
    from sea.store.store import Store


def open_store(home: Home) -> Store:
    """Open the store that *home* uses. One in a newer format is refused, and nothing is written."""
    from sea.store.files.layout import Layout
    from sea.store.files.store import FileStore

    return FileStore(Layout.of(home))
