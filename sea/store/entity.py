"""`Entity`: one skill's state, events, documents and versions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sea.errors import ConflictError
from sea.store.state import (
    NOBODY,
    Caller,
    Event,
    EventPage,
    State,
    topics_revision,
    with_derived_topics,
    with_edited_topics,
    with_learned_topics,
)
from sea.store.versions import History, Versions

if TYPE_CHECKING:
    from sea.store.store import Store


class _Origin(Protocol):
    @property
    def key(self) -> str: ...


class _Profile(Protocol):
    @property
    def hot_topics(self) -> Sequence[str]: ...

    @property
    def cold_topics(self) -> Sequence[str]: ...


class Recordable(Protocol):
    """What the store needs of a `Skill`. It cannot import that, which is in a layer above."""

    @property
    def id(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def origin(self) -> _Origin: ...

    @property
    def path(self) -> Path: ...

    @property
    def real_path(self) -> Path: ...

    @property
    def sha256(self) -> str: ...

    @property
    def profile(self) -> _Profile: ...

    def read_bytes(self, *, exact: bool = False) -> bytes: ...


def is_personal(origin: str) -> bool:
    """Say whether an origin's key is that of the SEA home, or of a host's user folder."""
    return not origin or origin.startswith("user")


class Entity(ABC):
    """All that is stored about one skill. It caches nothing, so it is never out of date.

    Two entities are equal if they stand for the same stored data. A back end implements the
    abstract methods; the rest, and the functions that take an entity, are built on those.
    """

    def __init__(self, store: Store, skill_id: str, origin: str, name: str) -> None:
        self.store = store
        self.id = skill_id
        self.origin = origin  # an origin's key
        self.name = name  # what it is stored under, which may be an encoded or earlier id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entity) and self.where() == other.where()

    def __hash__(self) -> int:
        return hash(self.where())

    @property
    @abstractmethod
    def versions(self) -> Versions: ...

    @abstractmethod
    def where(self, document: str = "") -> str:
        """Say, for a message, where this entity or one of its documents is kept."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def log_event(self, event_type: str, caller: Caller = NOBODY, **fields: Any) -> None:
        """Append an event of any type, and apply it to the state. Both happen, or neither.

        A call that gives its `timestamp` may be repeated after `UnreachableError`, and counts once.
        """

    @abstractmethod
    def events(self, *types: str, newest_first: bool = False) -> Iterator[Event]:
        """Yield the events of these types, or of all."""

    @abstractmethod
    def events_after(self, cursor: str, *types: str) -> EventPage:
        """Return the events that followed an earlier page. The first cursor is ""."""

    @abstractmethod
    def documents(self) -> list[str]:
        """Return the names that `read` has something for, sorted."""

    @abstractmethod
    def read(self, document: str) -> bytes | None:
        """Return a small named document, such as the examples, or None if there is none."""

    @abstractmethod
    def update(self, document: str, change: Callable[[bytes | None], bytes | None]) -> None:
        """Read, change and write a document in one step. None stands for no document.

        *change* must be quick and write to no entity. A document whose name begins with
        "learned" is private, and `reset` deletes it.
        """

    @abstractmethod
    def revision(self, *documents: str) -> str:
        """Return a cheap token that changes when one of them does: "" while none exists.

        It is as recent as `Store.changes`.
        """

    @abstractmethod
    def reset(self) -> str | None:
        """Clear the counters, the mutes and what was learned. The log and the versions stay.

        Taught examples are a person's words, so they are only set aside. Say where.
        """

    @abstractmethod
    def fill(self, state: State, events: Iterable[Event]) -> None:
        """Give a new entity the state and the events that another store had for it."""

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[object]:
        """Keep out other writers. It does not nest, on this entity or any other."""

    @abstractmethod
    def _update_state(self, change: Callable[[State], State]) -> State:
        """Call it inside `_transaction`."""

    @property
    def key(self) -> str:
        """The same as its skill's."""
        return f"@{self.origin}/{self.id}" if self.origin else self.id

    @property
    def is_plugins(self) -> bool:
        return self.origin.startswith("plugin")

    @property
    def is_shared(self) -> bool:
        """Whether the store says which version is routed on, and not the skill's folder."""
        return False

    def history(self) -> History:
        return self.versions.read()

    def last_path(self) -> Path | None:
        """Where the skill's SKILL.md was when it was last recorded."""
        place = self.state().path
        return self.path_at(place) if place else None

    def path_at(self, place: str) -> Path:
        """Return the SKILL.md that one of the history's places stands for."""
        return self.store.home._root / place

    def place_of(self, path: Path) -> str:
        """Relative where it can be, so that a home can be moved or kept in git."""
        root = self.store.home._root
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def record_activation(
        self,
        message: str | None = None,
        *,
        message_hash: str | None = None,
        score: float,
        was_injected: bool,
        hot_topics_matched: Sequence[str] = (),
        cold_topics_hit: int = 0,
        caller: Caller = NOBODY,
        **fields: Any,
    ) -> None:
        """Log and count an activation. Give the message or its hash; only the hash is kept."""
        self.log_event(
            "activation",
            caller,
            message_hash=message_hash if message is None else self.store.hash_message(message),
            score=round(float(score), 4),
            was_injected=was_injected,
            hot_topics_matched=list(hot_topics_matched),
            cold_topics_hit=cold_topics_hit,
            **fields,
        )

    def record_suppression(self, message_hash: str, caller: Caller = NOBODY, **fields: Any) -> None:
        """Log and count a message for which the skill would have been scored, but was muted."""
        self.log_event("suppression", caller, message_hash=message_hash, **fields)

    def record_feedback(
        self, *, useful: bool | None, caller: Caller = NOBODY, **fields: Any
    ) -> None:
        """None takes a mark back."""
        self.log_event("feedback", caller, useful=useful, **fields)

    def mute(
        self, *, reason: str = "", until: datetime | None = None, project: str | None = None
    ) -> None:
        """Mute the skill everywhere, or in one project. It replaces a mute of the same scope."""
        self.log_event("mute", Caller(project=project), reason=reason, until=until)

    def unmute(self, *, project: str | None = None) -> None:
        """Lift every mute, or only one project's."""
        self.log_event("unmute", Caller(project=project))

    def learn_topics(
        self, *, hot: Sequence[str], cold: Sequence[str], own: _Profile | None = None
    ) -> bool:
        """Replace the learned topics, best first, in the room that a person's topics leave.

        Return whether the lists changed. A topic that a person deleted is passed over.
        The skill's *own* topics take back any room that is freed.
        """

        def change(state: State) -> State:
            state = with_learned_topics(state, hot, cold)
            return with_derived_topics(state, own.hot_topics, own.cold_topics) if own else state

        with self._transaction():
            before = topics_revision(self.state())
            after = self._update_state(change)
        return topics_revision(after) != before

    def set_topics(
        self, *, hot: Sequence[str], cold: Sequence[str], revision: str, own: Sequence[str] = ()
    ) -> None:
        """Edit the lists as a person would, unless they have changed since *revision*."""

        def edit(state: State) -> State:
            if topics_revision(state) != revision:
                raise ConflictError(
                    f"The topics of {self.id} changed meanwhile, so they were left alone. "
                    "Look at them again, then repeat the edit."
                )
            return with_edited_topics(state, hot, cold, own)

        with self._transaction():
            self._update_state(edit)
