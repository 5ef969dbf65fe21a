"""`Notes`: the bytes of one set of notes, and their earlier versions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

INDEX = "index.md"
MAX_NOTE_BYTES = 1_000_000


class StoredNote(NamedTuple):
    address: str  # such as gotchas/paging.md
    data: bytes
    modified: float


class StoredNotes(NamedTuple):
    notes: tuple[StoredNote, ...] = ()
    problems: tuple[tuple[str, str], ...] = ()  # where something was left out, and why


class EarlierNote(NamedTuple):
    address: str
    data: bytes
    index_entry: bytes | None  # its lines in the index, if it was deleted


class Notes(ABC):
    """The user's own notes, or one project's. Write only inside `editing`."""

    @abstractmethod
    def where(self) -> str:
        """Say, for a message, where they are kept."""

    @abstractmethod
    def scan(self, *, quick: bool = False) -> StoredNotes:
        """Return all but the index: the same object as last time, if nothing has changed.

        A *quick* scan may miss a hand edit to a note that was already there.
        """

    @abstractmethod
    def modified(self, address: str) -> float | None:
        """Return when it last changed, or None if the address is free."""

    @abstractmethod
    def read(self, address: str) -> bytes | None: ...

    @abstractmethod
    def editing(self) -> AbstractContextManager[None]:
        """Make the block one change, which no other writer comes between."""

    @abstractmethod
    def write(self, address: str, data: bytes, *, expected: bytes) -> None:
        """Raise `ConflictError` unless it holds *expected*, which is empty for a new note."""

    @abstractmethod
    def delete(self, address: str) -> None: ...

    @abstractmethod
    def keep(self, address: str, data: bytes, index_entry: bytes | None = None) -> str:
        """Keep an earlier version, and say where."""

    @abstractmethod
    def earlier(self, is_wanted: Callable[[str], bool]) -> Iterator[EarlierNote]:
        """Yield the kept versions of the addresses that are wanted, the latest first."""
