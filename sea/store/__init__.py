"""Everything that SEA stores. No other package reads or writes the home's data."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from sea.store.home import Home
    from sea.store.store import Notes, Store


def open_store(home: Home) -> Store:
    """Open the store that *home* uses. A database is reached at the first use."""
    from sea.config import store_settings

    settings = store_settings(home.config)
    if not settings.url:
        return open_files(home)
    from sea.errors import ConfigError

    if not settings.url.startswith(("postgresql://", "postgres://")):
        raise ConfigError(
            f"SEA_STORE, or [store] url in {home.config}, must begin with postgresql://. "
            "Correct it, or remove it to keep everything in the home."
        )
    try:
        from sea.store.postgres.store import PostgresStore
    except ImportError as error:
        raise ConfigError(
            f"A PostgreSQL store needs psycopg ({error}). "
            "Install SEA again with its extra. In its clone: pipx install --force '.[postgres]'"
        ) from error
    return PostgresStore(home, settings.url, event_days=settings.event_days)


def open_files(home: Home, *, check: bool = True) -> Store:
    """Open the store in *home*'s own files, whichever it uses. *check* refuses a newer format."""
    from sea.store.files.layout import Layout, check_format
    from sea.store.files.store import FileStore

    layout = Layout.of(home)
    if check:
        check_format(layout)
    return FileStore(layout)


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
