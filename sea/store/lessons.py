"""What is learned from a skill's use. It stores vectors of messages, never their text."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Literal, Protocol, TypeVar, get_args

from msgspec import Meta, field

from sea.store.entity import Entity
from sea.store.metadata import SIGNALS_FILE
from sea.store.stored import parse_object, warn_once
from sea.text.records import Record, to_json

RECENT_FILE = "learned-recent.jsonl"
TOPICS_BASIS_FILE = "learned-topics.digest"

MOST_SIGNALS = 200  # for each skill
MOST_RECENT = 8

Source = Literal["agent", "judge", "person"]  # the least trusted first
Probability = Annotated[float, Meta(ge=0, le=1)]
# In either alphabet of Base64, since format 1 used the one for URLs.
Packed = Annotated[bytes, lambda text: b64decode(str(text), b"-_", validate=True)]


class QueryRecord(Record, frozen=True, omit_defaults=True):
    """What is stored about one message for one skill."""

    message_hash: str
    project: str | None = None
    model: str = ""  # that made the vector
    vector: Packed = b""  # a signed byte for each dimension; empty in keyword mode
    terms: tuple[Annotated[int, Meta(ge=0, lt=2**32)], ...] = ()  # only those that the skill has
    other_terms: Annotated[int, Meta(ge=0, lt=2**32)] = 0  # how many more the message had
    scores: dict[str, Probability] = field(default_factory=dict)  # by key, with no lesson
    kinds: dict[str, Probability] = field(default_factory=dict)  # of work, as asked for


class Signal(QueryRecord, frozen=True, kw_only=True):
    """A verdict on whether the skill was wanted for that message."""

    wanted: bool
    source: Source
    vectors: dict[str, Packed] = field(default_factory=dict)  # by the store's other models
    overruled: Signal | None = None  # what a person's mark replaced, in case they take it back

    def vector_of(self, model: str | None) -> bytes:
        return self.vector if model == self.model else self.vectors.get(model or "", b"")

    @property
    def trust(self) -> int:
        return get_args(Source).index(self.source)


class Documents(Protocol):
    """Where one skill's lessons are kept: its `Entity`, or a tenant's own documents."""

    def where(self, document: str = "") -> str: ...

    def read(self, document: str) -> bytes | None: ...

    def update(self, document: str, change: Callable[[bytes | None], bytes | None]) -> None: ...


_Kept = TypeVar("_Kept", bound=QueryRecord)


def read_signals(entity: Documents) -> list[Signal]:
    """Oldest first."""
    return parse_signals(entity.read(SIGNALS_FILE), entity.where(SIGNALS_FILE))


def parse_signals(data: bytes | None, where: str) -> list[Signal]:
    return _parse(where, data, Signal)


def signals_revision(entity: Entity) -> str:
    return entity.revision(SIGNALS_FILE)


def add_signals(entity: Documents, new: Iterable[Signal]) -> int:
    """Keep one signal for each message, the most trusted. Return how many were new."""
    added = 0

    def change(signals: list[Signal]) -> list[Signal]:
        nonlocal added
        held = {each.message_hash: each for each in signals}
        for signal in new:
            old = held.get(signal.message_hash)
            if old is None or _overrules(signal, old):
                held.pop(signal.message_hash, None)
                held[signal.message_hash] = _replacing(old, signal)
        kept = _trimmed(list(held.values()))
        added = len(set(map(id, kept)) - set(map(id, signals)))
        return kept

    _update(entity, SIGNALS_FILE, Signal, change)
    return added


def remove_mark(entity: Documents, hashes: Collection[str]) -> bool:
    """Take back a person's signal on one message. Return whether there was one."""
    found = False

    def change(signals: list[Signal]) -> list[Signal]:
        nonlocal found
        marks = [e for e in signals if e.source == "person" and e.message_hash in hashes]
        found = bool(marks)
        return list(filter(None, (each.overruled if each in marks else each for each in signals)))

    _update(entity, SIGNALS_FILE, Signal, change)
    return found


def replace_hash(entity: Documents, plain: str, keyed: str) -> None:
    """Key a signal of format 1 when its message comes again, so that a new one can overrule it."""
    old, new = plain.encode(), keyed.encode()
    if old in (entity.read(SIGNALS_FILE) or b""):
        entity.update(SIGNALS_FILE, lambda data: data and data.replace(old, new))


def read_topics_basis(entity: Entity) -> str:
    """Return the digest of the lessons that the learned topics were last drawn from."""
    return (entity.read(TOPICS_BASIS_FILE) or b"").decode(errors="replace")


def write_topics_basis(entity: Entity, basis: str) -> None:
    entity.update(TOPICS_BASIS_FILE, lambda _: basis.encode() or None)


def remember_activation(entity: Documents, query: QueryRecord) -> None:
    """Keep the last activation in each of a few projects, in case feedback comes for it."""

    def change(held: list[QueryRecord]) -> list[QueryRecord]:
        others = [each for each in held if each.project != query.project]
        return [*others, query][-MOST_RECENT:]

    _update(entity, RECENT_FILE, QueryRecord, change)


def recall_activation(entity: Documents, message_hash: str | None = None) -> QueryRecord | None:
    """Return the last one, or the last of that message."""
    held = _parse(entity.where(RECENT_FILE), entity.read(RECENT_FILE), QueryRecord)
    return next(
        (each for each in reversed(held) if message_hash in (None, each.message_hash)), None
    )


def recall_signal(entity: Documents, message_hash: str) -> QueryRecord | None:
    """Return what a signal has kept of that message, if that is more than its hash."""
    for each in read_signals(entity):
        if each.message_hash == message_hash and (each.vector or each.terms):
            return QueryRecord(**{name: getattr(each, name) for name in QueryRecord.field_names()})
    return None


def _overrules(new: Signal, old: Signal) -> bool:
    if new.trust != old.trust:
        return new.trust > old.trust
    return new.wanted != old.wanted or bool(new.vector and not old.vector_of(new.model))


def _replacing(old: Signal | None, new: Signal) -> Signal:
    held = {**old.vectors, old.model: old.vector} if old else {}
    others = {model: vector for model, vector in held.items() if vector and model != new.model}
    overruled = old.overruled if old and old.source == "person" else old
    return new.but(vectors=others, overruled=overruled if new.source == "person" else None)


def _trimmed(signals: list[Signal]) -> list[Signal]:
    """Drop the oldest with the commoner verdict, and a person's only when no other is left."""
    while len(signals) > MOST_SIGNALS:
        spare = [each for each in signals if each.source != "person"] or signals
        commoner = 2 * sum(each.wanted for each in spare) > len(spare)
        oldest = next(each for each in spare if each.wanted == commoner)
        signals = [each for each in signals if each is not oldest]
    return signals


def _update(
    entity: Documents,
    name: str,
    kind: type[_Kept],
    change: Callable[[list[_Kept]], Sequence[_Kept]],
) -> None:
    def rewrite(data: bytes | None) -> bytes | None:
        after = change(_parse(entity.where(name), data, kind))
        lines = (f"{to_json(each)}\n" for each in after)
        return "".join(lines).encode() or None

    entity.update(name, rewrite)


def _parse(where: str, data: bytes | None, kind: type[_Kept]) -> list[_Kept]:
    held = []
    for line in filter(bytes.strip, (data or b"").splitlines()):
        try:
            held.append(kind.parse(parse_object(line)))
        except ValueError:
            warn_once(f"{where} has damaged lines. SEA learns on from the others.")
    return held
