"""JSON that people also write by hand, read forgivingly and written back without loss."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
)

from sea.text.encoding import decode

log = logging.getLogger(__name__)

EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST = datetime(9999, 12, 30, tzinfo=UTC)
_STRING_OR_LAST_COMMA = re.compile(r"""("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[\]}])""")


def now() -> datetime:
    return datetime.now(UTC)


def hash_text(text: str) -> str:
    """The SHA-256, in hex. A message that is stored gets `hash_message` instead."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _split_phrases(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value or ()


def tidy_phrases(phrases: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, phrases))))


def _clamped(moment: datetime) -> datetime:
    """People write the year 1 for "never" and 9999 for "always". Clamp them, or they overflow."""
    return min(max(moment if moment.tzinfo else moment.replace(tzinfo=UTC), EPOCH), _LATEST)


Total = Annotated[int, Field(ge=0, le=2**53)]  # the largest integer that is safe in JSON
Phrases = Annotated[tuple[str, ...], BeforeValidator(_split_phrases), AfterValidator(tidy_phrases)]
Moment = Annotated[
    datetime,
    AfterValidator(_clamped),
    PlainSerializer(lambda moment: moment.isoformat(), when_used="json"),
]


class Stored(BaseModel):
    """Keeps the fields that it does not know, and gives missing ones their defaults."""

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def salvage(cls, written: dict[str, Any], source: str | None = None) -> Self:
        """Read what can be read: one wrong value costs that field, not the whole file."""
        try:
            return cls.model_validate(written)
        except ValidationError as error:
            faults = {
                str(fault["loc"][0]): fault["msg"] for fault in error.errors() if fault["loc"]
            }
        if source:
            for name, cause in faults.items():
                warn_once(f'{source}: "{name}" is ignored until it is corrected. {cause}.')
        return cls.model_validate({k: v for k, v in written.items() if k not in faults})

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def parse_object(data: bytes) -> dict[str, Any]:
    """Raise ValueError, with the cause, unless *data* is a JSON object."""
    try:
        written = _loads(decode(data).text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(written, dict):
        raise ValueError("it is not a JSON object")
    return written


def _loads(text: str) -> object:
    """Accept a trailing comma, which hand edits often leave."""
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
