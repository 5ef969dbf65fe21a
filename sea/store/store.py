"""`Store`, the interface to everything that SEA keeps, and the interfaces of its parts."""

from __future__ import annotations

import hmac
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, NewType

from msgspec import Struct

from sea.errors import ConflictError, NotFoundError, StorageError, did_you_mean
from sea.store.decisions import DecisionLog, HostActivity, JudgeStats
from sea.store.entity import Entity, Recordable
from sea.store.home import Home
from sea.store.metadata import Provenance
from sea.store.overrides import Overrides
from sea.store.recording import Change, WorkingCopy
from sea.store.stored import Moment, Stored, hash_text
from sea.store.versions import Version

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from sea.store.published import SharedLibrary

    Matrix = NDArray[np.float32]

INDEX = "index.md"
TOKENS = ".tokens"  # the one document of `Tenants` that is no tenant's
MAX_NOTE_BYTES = 1_000_000
KEPT_NOTE_VERSIONS = 20  # of each note, however old
KEPT_NOTE_DAYS = 90  # every version, so that an agent in a loop cannot push out a good one
_LIBRARIES_REMEMBERED = 32
Cause = Literal["removed", "replaced"]
Cursor = NewType("Cursor", object)  # a point in a store's changes; only that store can read it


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
    def write(
        self, address: str, data: bytes, *, expected: bytes, modified: float | None = None
    ) -> None:
        """Raise `ConflictError` unless it holds *expected*, which is empty for a new note."""

    @abstractmethod
    def delete(self, address: str) -> None: ...

    @abstractmethod
    def keep(self, address: str, data: bytes, index_entry: bytes | None = None) -> str:
        """Keep an earlier version, and say where."""

    @abstractmethod
    def earlier(self, is_wanted: Callable[[str], bool]) -> Iterator[EarlierNote]:
        """Yield the kept versions of the addresses that are wanted, the latest first."""


class Label(Stored, frozen=True):
    skill: str
    place: str  # where it lay, under <home>/skills
    cause: Cause
    time: Moment
    serial: int = 0  # gives the order, which a clock that was set back would not
    provenance: Provenance | None = None
    successor: str = ""  # the digest of the update that replaced it, if either has inner skills


class TrashItem(Struct, frozen=True):
    name: str
    label: Label
    where: str  # for a message

    def to_dict(self) -> dict[str, object]:
        about = self.label.to_dict("skill", "cause", "time")
        return {**about, "item": self.name, "path": self.where}


class Trash(ABC):
    """Each *path* is under `Home.skills`. Whoever moves things holds the home's "install" lock."""

    @abstractmethod
    def put(
        self,
        path: Path,
        skill_id: str,
        cause: Cause,
        provenance: Provenance | None,
        successor: str = "",
    ) -> TrashItem:
        """Move a folder, a file or a link into the trash. Of a link, only the link."""

    @abstractmethod
    def take_out(self, item: TrashItem, path: Path) -> None: ...

    @abstractmethod
    def items(self) -> list[TrashItem]:
        """Return what can be restored, the latest first."""

    def recover_files(self, copy: WorkingCopy, version: Version) -> None:
        """Give a version of format 1 its other files, if the trash has the folder that held it."""
        return

    def find(self, name: str) -> TrashItem:
        """Find an item by its own name, or the latest of a skill's."""
        items = self.items()
        for item in items:
            if name in (item.name, item.label.skill):
                return item
        hint = did_you_mean(name, (item.label.skill for item in items))
        raise NotFoundError(
            f'The trash has no skill "{name}".{hint or " See what it has with: sea remove --list"}'
        )


class Changes(NamedTuple):
    """What any process has changed after a cursor."""

    cursor: Cursor  # to ask with next time
    skills: bool  # a skill or its overrides, so the library must be read again
    lessons: frozenset[str] | None  # keys of the skills with new lessons; None if any may have


class Vectors(ABC):
    """Embeddings, by a key that covers both model and text. Long unused ones may be dropped."""

    @abstractmethod
    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        """Return those that are there. Ask for at most a few hundred at a time."""

    @abstractmethod
    def put(self, vectors: Mapping[bytes, bytes]) -> bool:
        """Return whether they were saved. A failure is only logged: they can be computed again."""

    @abstractmethod
    def keys(self) -> Iterator[bytes]: ...

    @abstractmethod
    def close(self) -> None:
        """Release what is open. The next call opens it again."""


class ConversationStates(ABC):
    """What each agent of a conversation has been given, as JSON. Old ones may be dropped."""

    @abstractmethod
    def load(self, conversation: str, agent: str) -> str | None: ...

    @abstractmethod
    def save(self, conversation: str, agent: str, state: str) -> None: ...

    @abstractmethod
    def replace(self, conversation: str, agent: str, state: str, *, expected: str | None) -> bool:
        """Save only if `load` would return *expected*, in one step. Return whether it did."""

    @abstractmethod
    def forget(self, conversation: str) -> None:
        """Delete it for every agent."""

    @abstractmethod
    def all(self) -> Iterator[tuple[str, str, str]]:
        """Yield each conversation, agent and state, the least recently used first."""


class Tenants(ABC):
    """A document for each tenant of `sea serve`, one named `TOKENS`, and each tenant's notes."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the documents' names, sorted."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """Cheap enough for each request: the same object while nothing changes.

        While the store is out of reach, return what it last held.
        """

    @abstractmethod
    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        """Read, change and write a document in one step. It is no part of `Store.changes`."""

    @abstractmethod
    def notes(self, name: str) -> Notes:
        """No two tenants' have the same `where`. A quick scan is made for each message."""


class StoreStatus(NamedTuple):
    """The store's part of `sea status`."""

    generation: int  # rises with each `announce`
    disk: dict[str, int]  # bytes, by part
    imported: str | None  # where the notice is, if the original scripts once kept this home
    database: str | None = None  # its URL, with no user or password


class Store(ABC):
    """Values go in and out; how they are kept is the back end's business. Thread-safe.

    A `Path` in this interface is a skill's or a project's own, never one of the store's.
    tests/store/test_contract.py is the specification that each back end must pass.
    """

    home: Home
    notes: Notes  # the user's own
    trash: Trash
    vectors: Vectors
    decisions: DecisionLog
    conversations: ConversationStates
    tenants: Tenants
    shared: SharedLibrary | None = None  # if not, each machine's own folders are its library

    def __init__(self, home: Home) -> None:
        self.home = home
        self._overrides: dict[tuple[str, ...], dict[str, Overrides]] = {}

    @abstractmethod
    def status(self) -> StoreStatus: ...

    @abstractmethod
    def close(self) -> None:
        """Release what is open. The next call opens it again."""

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Keep out each other process that uses this store, over several calls. Never nest it."""
        return self.home.lock(name)

    # Skills

    def reading_all(self) -> AbstractContextManager[None]:
        """Wrap a pass over many entities. What they read in it may be as old as its start."""
        return nullcontext()

    def of(self, skill: Recordable) -> Entity:
        return self.of_each([skill])[0]

    @abstractmethod
    def of_each(self, skills: Sequence[Recordable]) -> Sequence[Entity]:
        """Return each skill's entity, recorded or not. Nothing is written."""

    @abstractmethod
    def named(self, skill_id: str, origin: str) -> Entity:
        """Return the entity of a skill that may have no file here. Nothing is written."""

    @abstractmethod
    def all(self, *, besides: Sequence[Recordable] = ()) -> Sequence[Entity]:
        """Return every stored entity: of any project, and also those whose skill is gone."""

    def overrides(self, skills: Sequence[Recordable]) -> Mapping[str, Overrides]:
        """Return them by the skill's key: the same object while nothing changes."""
        fresh = self._read_overrides(skills)
        if len(fresh) == 1 and len(self._overrides) >= _LIBRARIES_REMEMBERED // 2:
            return fresh  # questions about single skills must not crowd out the libraries
        keys = tuple(fresh)
        if (last := self._overrides.get(keys)) == fresh:
            return last
        if len(self._overrides) >= _LIBRARIES_REMEMBERED:
            self._overrides.clear()
        self._overrides[keys] = fresh
        return fresh

    @abstractmethod
    def _read_overrides(self, skills: Sequence[Recordable]) -> dict[str, Overrides]: ...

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

    @abstractmethod
    def publish_matrix(self, model: str, skills: Sequence[Recordable], matrix: Matrix) -> None:
        """Store each skill's whole-file vector for other programs. Other libraries' rows stay."""

    @abstractmethod
    def count_published(self, model: str | None, skills: Sequence[Recordable]) -> int:
        """Return how many of *skills* have a published vector of their present text."""

    # Changes

    @abstractmethod
    def changes(self, cursor: Cursor | None = None) -> Changes:
        """Cheap enough to ask for each message. Counters and events are no change.

        Another machine's change may take a moment to show, unless no *cursor* is given.
        With none, all has changed. Take a cursor first and read afterwards, so that no
        change in between counts as seen.
        """

    @abstractmethod
    def announce(
        self, skill_ids: Iterable[str], *, seen: Cursor | None = None, only_texts: bool = False
    ) -> Cursor | None:
        """Tell every process that these skills or their overrides have changed.

        If nothing else was announced after *seen*, return that cursor moved past this change.
        *only_texts* says that the skills were edited in place, and none has come or gone.
        """

    def edited_after(self, cursor: Cursor | None) -> frozenset[str] | None:
        """Return the skills' ids if all that was announced after *cursor* was `only_texts`."""
        return None

    # Edits by hand, which nothing announces

    @abstractmethod
    def subfolders_of(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        """Return the recorded skills' own subfolders in which an edit makes a version."""

    def watched_folders(self, skills: Sequence[Recordable]) -> tuple[str, ...]:
        """Return what a file watcher should watch, if people can edit this store by hand."""
        return ()

    def was_edited_in(self, folder: str) -> bool:
        """Say whether an edit in one of `watched_folders` is waiting for `record`."""
        return False

    # Messages

    def host_activity(self) -> list[HostActivity]:
        """Return each host's last decision, with its last failure on this machine."""
        decisions, failures = self.decisions.last_by_host(), self.home.failures()
        return [
            HostActivity(host, decisions.get(host), failures.get(host))
            for host in sorted(decisions.keys() | failures.keys())
        ]

    @abstractmethod
    def judge_stats(self) -> JudgeStats: ...

    @abstractmethod
    def save_judge_stats(self, stats: JudgeStats) -> None: ...

    def hash_message(self, message: str) -> str:
        """Return the HMAC-SHA-256 that stands for *message* in anything that is stored."""
        key = None
        with suppress(StorageError, ConflictError):
            key = self._message_key(create=True)
        # Without the key, routing goes on, and this hash matches no other.
        return _keyed(key or os.urandom(32), message)

    def known_hashes(self, message: str) -> tuple[str, ...]:
        """Return each hash that *message* may be stored under: format 1's, then the keyed one."""
        with suppress(StorageError):
            if key := self._message_key(create=False):
                return hash_text(message), _keyed(key, message)
        return (hash_text(message),)

    @abstractmethod
    def _message_key(self, *, create: bool | bytes) -> bytes | None:
        """If there is none, *create* makes one at random, or is the one to take."""


def _keyed(key: bytes, message: str) -> str:
    return hmac.digest(key, message.encode(errors="replace"), "sha256").hex()
