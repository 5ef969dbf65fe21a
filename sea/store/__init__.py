"""Everything that SEA stores. No other package reads or writes the home's data."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from sea.store.home import Home
    from sea.store.notes import Notes
    from sea.store.store import Store


def open_store(home: Home) -> Store:
    """Open the store that *home* uses. One in a newer format is refused, and nothing is written."""
    from sea.store.files.layout import Layout
    from sea.store.files.store import FileStore

    return FileStore(Layout.of(home))


def project_notes(
    home: Home, folder: Path, *, first_root: Path | None = None, suffix: str = ""
) -> Notes:
    """Open the notes in a *folder* at a project's root. They are files, whichever store is in use.

    Their earlier versions are kept in *home*, under the project's *first_root* and *suffix*.
    """
    from sea.store.files.layout import Layout
    from sea.store.files.notes import NoteFolder

    return NoteFolder(
        Layout.of(home), folder, within=folder.parent, first_root=first_root, suffix=suffix
    )
