"""JSON that people also write by hand, read forgivingly and written back without loss."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, field

from sea.text.encoding import decode
from sea.text.records import Record, as_text

log = logging.getLogger(__name__)

EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST = datetime(9999, 12, 30, tzinfo=UTC)
_STRING_OR_LAST_COMMA = re.compile(r"""("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[\]}])""")


def now() -> datetime:
    return datetime.now(UTC)


def hash_text(text: str) -> str:
    """The SHA-256, in hex. A message that is stored gets `hash_message` instead."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def tidy_phrases(phrases: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, phrases))))


def _as_phrases(value: object) -> object:
    value = value.split(",") if isinstance(value, str) else value or ()
    if not isinstance(value, list | tuple):
        return value
    phrases: list[Any] = [as_text(each) for each in value]
    return tidy_phrases(phrases) if all(isinstance(each, str) for each in phrases) else phrases


def _as_moment(value: object) -> object:
    """People write the year 1 for "never" and 9999 for "always". Clamp them, or they overflow."""
    if isinstance(text := value, str):
        try:
            value = datetime.fromisoformat(text.upper())
        except ValueError:
            value = float(text)
    if isinstance(value, int | float) and not isinstance(value, bool) and value < 2e14:
        value = EPOCH + timedelta(seconds=max(value, 0) if value < 2e10 else value / 1000)  # or ms
    if not isinstance(value, datetime):
        return value
    return min(max(value if value.tzinfo else value.replace(tzinfo=UTC), EPOCH), _LATEST)


Total = Annotated[int, Meta(ge=0, le=2**53)]  # the largest integer that is safe in JSON
Phrases = Annotated[tuple[str, ...], _as_phrases]
Moment = Annotated[datetime, _as_moment]


class Stored(Record, frozen=True, kw_only=True):
    """Keeps the fields that it does not know, and gives missing ones their defaults."""

    extra: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def salvage(cls, written: dict[str, Any], source: str | None = None) -> Self:
        """Read what can be read: one wrong value costs that field, not the whole file."""
        with suppress(ValueError):
            return cls.parse(written)
        faults = {fault.name.partition(".")[0]: fault for fault in cls.faults(written)}
        if source:
            for name, fault in faults.items():
                warn_once(
                    f'{source}: "{name}" is ignored until it is corrected. '
                    f'"{fault.name}" should be {fault.expected}.'
                )
        return cls.parse({name: each for name, each in written.items() if name not in faults})

    @classmethod
    def converted(cls, written: dict[str, Any]) -> dict[str, Any]:
        known = super().converted(written)
        return known | {"extra": {name: written[name] for name in written if name not in known}}

    def to_dict(self, *names: str) -> dict[str, Any]:
        return super().to_dict(*names) | ({} if names else self.extra)

    def __hash__(self) -> int:
        return hash(tuple(getattr(self, name) for name in self.field_names()))


def parse_object(data: bytes) -> dict[str, Any]:
    """Raise ValueError, with the cause, unless *data* is a JSON object."""
    try:
        written = _loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(written, dict):
        raise ValueError("it is not a JSON object")
    return written


def _loads(data: bytes) -> object:
    """Accept any encoding, and a trailing comma, which hand edits often leave."""
    with suppress(ValueError):
        return msgspec.json.decode(data)
    text = decode(data).text
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return json.loads(_STRING_OR_LAST_COMMA.sub(lambda found: found[1] or " ", text))


def format_object(fields: dict[str, Any]) -> bytes:
    # A lone surrogate, which a file name can hold, comes out as its own JSON escape.
    return (json.dumps(fields, indent=2, ensure_ascii=False) + "\n").encode(
        errors="backslashreplace"
    )


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """A damaged file is read many times between two edits. Report it only once."""
    log.warning("%s", message)
