"""`Store`: the interface to everything that SEA keeps."""

from __future__ import annotations

import hmac
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sea.errors import ConflictError, StorageError
from sea.store.entity import Entity, Recordable
from sea.store.guidance import Guidance
from sea.store.home import Home
from sea.store.notes import Notes
from sea.store.recording import Change
from sea.store.stored import hash_text
from sea.store.trash import Trash


class Store(ABC):
    """Values go in and out; how they are kept is the back end's business. Thread-safe.

    A `Path` in this interface is a skill's or a project's own, never one of the store's.
    tests/store/test_contract.py is the specification that each back end must pass.
    """

    home: Home
    notes: Notes  # the user's own
    trash: Trash

    # Skills

    def of(self, skill: Recordable) -> Entity:
        return self.of_each([skill])[0]

    @abstractmethod
    def of_each(self, skills: Sequence[Recordable]) -> Sequence[Entity]:
        """Return each skill's entity, recorded or not. Nothing is written."""

    @abstractmethod
    def all(self, *, besides: Sequence[Recordable] = ()) -> Sequence[Entity]:
        """Return every stored entity: of any project, and also those whose skill is gone."""

    @abstractmethod
    def guidance(self, skills: Sequence[Recordable]) -> Mapping[str, Guidance]:
        """Return them by the skill's key: the same object while nothing changes."""

    @abstractmethod
    def record(
        self,
        skills: Sequence[Recordable],
        *,
        is_gone: Callable[[Path], bool] | None = None,
        patient: bool = False,
    ) -> list[Change]:
        """Give new skills their state and edited ones a version. Return what is to be announced.

        *is_gone* says whether a SKILL.md is proved deleted. A watcher is *patient*: it leaves a
        text that looks half written for a later call, while `is_settling` is true.
        """

    @property
    @abstractmethod
    def is_settling(self) -> bool: ...

    # Edits by hand, which nothing announces

    @abstractmethod
    def subfolders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        """Return the recorded skills' own subfolders in which an edit makes a version."""

    def folders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        """Return what a file watcher should watch, if people can edit this store by hand."""
        return ()

    def has_news(self, folder: str) -> bool:
        """Say whether an edit in one of `folders_of` is waiting for `record`."""
        return False

    # Messages

    def hash_message(self, message: str) -> str:
        """Return the HMAC-SHA-256 that stands for *message* in anything that is stored."""
        key = None
        with suppress(StorageError, ConflictError):
            key = self._message_key(create=True)
        # Without the key, routing goes on, and this hash matches no other.
        return _keyed(key or secrets.token_bytes(), message)

    def known_hashes(self, message: str) -> tuple[str, ...]:
        """Return each hash that *message* may be stored under: format 1's, then the keyed one."""
        with suppress(StorageError):
            if key := self._message_key(create=False):
                return hash_text(message), _keyed(key, message)
        return (hash_text(message),)

    @abstractmethod
    def _message_key(self, *, create: bool) -> bytes | None: ...


def _keyed(key: bytes, message: str) -> str:
    return hmac.digest(key, message.encode(errors="replace"), "sha256").hex()
