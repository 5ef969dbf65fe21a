"""What use has shown of a skill: vectors of messages, and never their text."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Literal, TypeVar, get_args

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sea.config import Home
from sea.documents.files import Stamp, file_stamp, locked, write_atomically
from sea.store.entity import Entity
from sea.store.stored import warn_once

SIGNALS_FILE = "learned.jsonl"
RECENT_FILE = "learned-recent.jsonl"
TOPICS_BASIS_FILE = "learned-topics.digest"

MOST_SIGNALS = 200  # for each skill
MOST_RECENT = 8
_NEWS_LENGTH = 100

Source = Literal["agent", "judge", "person"]  # the least trusted first
Probability = Annotated[float, Field(ge=0, le=1)]


class Sighting(BaseModel):
    """A message as one skill may remember it."""

    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )

    message_hash: str
    project: str | None = None
    model: str = ""  # that made the vector
    vector: bytes = b""  # a signed byte for each dimension; empty in keyword mode
    terms: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = ()  # only those that the skill has
    other_terms: Annotated[int, Field(ge=0, lt=2**32)] = 0  # how many more the message had
    scores: dict[str, Probability] = {}  # by skill key, as they were without any lesson


class Signal(Sighting):
    """Somebody's word on whether the skill was wanted for that message."""

    wanted: bool
    source: Source

    @property
    def trust(self) -> int:
        return get_args(Source).index(self.source)


_Kept = TypeVar("_Kept", bound=Sighting)


def read_signals(entity: Entity) -> list[Signal]:
    """Oldest first."""
    return _parse(entity, SIGNALS_FILE, entity.read_file(SIGNALS_FILE), Signal)


def signals_stamp(entity: Entity) -> Stamp | None:
    return file_stamp(f"{entity.folder}/{SIGNALS_FILE}")


def add_signals(entity: Entity, new: Iterable[Signal]) -> int:
    """Keep one signal for each message, the most trusted. Return how many were news."""
    added = 0

    def change(signals: list[Signal]) -> list[Signal]:
        nonlocal added
        held = {each.message_hash: each for each in signals}
        for signal in new:
            old = held.get(signal.message_hash)
            if old is None or _overrules(signal, old):
                held.pop(signal.message_hash, None)
                held[signal.message_hash] = signal
        kept = _most_telling(list(held.values()))
        added = len(set(map(id, kept)) - set(map(id, signals)))
        return kept

    _update(entity, SIGNALS_FILE, Signal, change)
    if added:
        News(entity.home).announce(entity.key)
    return added


def replace_hash(entity: Entity, plain: str, keyed: str) -> None:
    """Key a signal of format 1 when its message comes again, so that a new one can overrule it."""
    old, new = plain.encode(), keyed.encode()
    if old in (entity.read_file(SIGNALS_FILE) or b""):
        entity.update_file(SIGNALS_FILE, lambda data: data and data.replace(old, new))


def drop_other_models(entity: Entity, model: str) -> int:
    """Return how many signals went."""
    dropped = 0

    def change(held: list[_Kept]) -> list[_Kept]:
        nonlocal dropped
        kept = [each for each in held if each.model in ("", model)]
        dropped = len(held) - len(kept)
        return kept

    _update(entity, RECENT_FILE, Sighting, change)
    _update(entity, SIGNALS_FILE, Signal, change)
    News(entity.home).announce(entity.key)
    return dropped


def read_topics_basis(entity: Entity) -> str:
    """Return the digest of the lessons that the learned topics were last drawn from."""
    return (entity.read_file(TOPICS_BASIS_FILE) or b"").decode(errors="replace")


def write_topics_basis(entity: Entity, basis: str) -> None:
    entity.update_file(TOPICS_BASIS_FILE, lambda _: basis.encode() or None)


def remember_activation(entity: Entity, sighting: Sighting) -> None:
    """Keep the last activation in each of a few projects, in case feedback comes for it."""

    def change(held: list[Sighting]) -> list[Sighting]:
        others = [each for each in held if each.project != sighting.project]
        return [*others, sighting][-MOST_RECENT:]

    _update(entity, RECENT_FILE, Sighting, change)


def recall_activation(entity: Entity, message_hash: str) -> Sighting | None:
    held = _parse(entity, RECENT_FILE, entity.read_file(RECENT_FILE), Sighting)
    return next((each for each in reversed(held) if each.message_hash == message_hash), None)


class News:
    """Which skills have new signals. The reload signal would have every router scan again."""

    def __init__(self, home: Home) -> None:
        self._path = home.memory / "learned-news.json"
        self._lock_path = home.run / "learned-news.lock"

    def stamp(self) -> Stamp | None:
        return file_stamp(self._path)

    def announce(self, key: str) -> None:
        with locked(self._lock_path):
            serial, keys = self._read()
            # After a lost file, the clock gives a number that no reader has seen.
            serial = (serial or time.time_ns() // 1000) + 1
            news = {"serial": serial, "skills": [*keys, key][-_NEWS_LENGTH:]}
            write_atomically(self._path, orjson.dumps(news), durable=False)

    def since(self, seen: int) -> tuple[int, list[str] | None]:
        """Return the latest serial, and the keys after *seen*: None if some are no longer known."""
        serial, keys = self._read()
        return serial, keys[seen - serial :] if 0 < serial - seen <= len(keys) else None

    def _read(self) -> tuple[int, list[str]]:
        with suppress(OSError, ValueError, TypeError, LookupError):
            news = orjson.loads(self._path.read_bytes())
            return int(news["serial"]), list(map(str, news["skills"]))
        return 0, []


def _overrules(new: Signal, old: Signal) -> bool:
    if new.trust != old.trust:
        return new.trust > old.trust
    return (new.wanted, new.model) != (old.wanted, old.model)


def _most_telling(signals: list[Signal]) -> list[Signal]:
    """A person's signals go last. Before those, the oldest of whichever answer has more."""
    while len(signals) > MOST_SIGNALS:
        spare = [each for each in signals if each.source != "person"] or signals
        commoner = 2 * sum(each.wanted for each in spare) > len(spare)
        oldest = next(each for each in spare if each.wanted == commoner)
        signals = [each for each in signals if each is not oldest]
    return signals


def _update(
    entity: Entity, name: str, kind: type[_Kept], change: Callable[[list[_Kept]], Sequence[_Kept]]
) -> None:
    def rewrite(data: bytes | None) -> bytes | None:
        after = change(_parse(entity, name, data, kind))
        lines = (f"{each.model_dump_json(exclude_defaults=True)}\n" for each in after)
        return "".join(lines).encode() or None

    entity.update_file(name, rewrite)


def _parse(entity: Entity, name: str, data: bytes | None, kind: type[_Kept]) -> list[_Kept]:
    held = []
    for line in filter(bytes.strip, (data or b"").splitlines()):
        try:
            held.append(kind.model_validate_json(line))
        except ValidationError:
            warn_once(f"{entity.folder / name} has damaged lines. SEA learns on from the others.")
    return held
