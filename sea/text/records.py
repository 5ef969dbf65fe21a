"""Typed records, and reading them from JSON or TOML that people also write by hand.

They are msgspec's, since pydantic takes longer to import than a short command takes to run. A
function in `Annotated[type, function]` converts the written value before it is checked.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
from msgspec import inspect as types

T = TypeVar("T")
_Converter = Callable[[Any], Any]
_YES_OR_NO = {
    **dict.fromkeys(("y", "yes", "on", "t"), True),
    **dict.fromkeys(("n", "no", "off", "f"), False),
}


class Fault(NamedTuple):
    name: str  # dotted, if it is nested
    value: object
    expected: str


class Record(msgspec.Struct, frozen=True):
    """Only `parse` checks values. The constructor and `but` take them as they are."""

    @classmethod
    def parse(cls, written: dict[str, Any]) -> Self:
        """Raise ValueError, which names the first wrong field."""
        try:
            return msgspec.convert(cls.converted(written), cls, strict=False)
        except ValueError as error:
            fault = next(cls.faults(written), None)
            cause = f'"{fault.name}" should be {fault.expected}' if fault else str(error)
            raise ValueError(cause) from None

    @classmethod
    def faults(cls, written: dict[str, Any]) -> Iterator[Fault]:
        with suppress(ValueError):  # the fast path, since most input has no fault
            msgspec.convert(cls.converted(written), cls, strict=False)
            return
        for name, kind in cls.field_types().items():
            if name in written:
                yield from _faults(name, written[name], kind)

    @classmethod
    def converted(cls, written: dict[str, Any]) -> dict[str, Any]:
        """Drop the unknown fields, and run each converter on its field."""
        known = _fields(cls)
        return {name: known[name][1](value) for name, value in written.items() if name in known}

    @classmethod
    def field_names(cls) -> list[str]:
        return [name for name in cls.__struct_fields__ if name != "extra"]

    @classmethod
    def field_types(cls) -> dict[str, Any]:
        return {name: kind for name, (kind, _) in _fields(cls).items()}

    def to_dict(self, *names: str) -> dict[str, Any]:
        """Return these fields, or all, as JSON's types."""
        return {name: _plain(getattr(self, name)) for name in names or self.field_names()}

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


def to_json(value: object) -> str:
    """Encode a value that only SEA writes, and that `from_json` reads back strictly."""
    return msgspec.json.encode(value, enc_hook=_builtin).decode()


def from_json(data: str | bytes, kind: type[T]) -> T:
    """Raise ValueError unless *data* is what `to_json` makes of a *kind*."""
    return msgspec.json.decode(data, type=kind, dec_hook=lambda path, text: path(text))


def json_fields(value: msgspec.Struct, *names: str) -> dict[str, Any]:
    """Return these fields or all, also those that `to_json` leaves out as defaults."""
    fields = {name: getattr(value, name) for name in names or value.__struct_fields__}
    return from_json(to_json(fields), dict)


def _builtin(value: Any) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.item()  # NumPy's numbers


def as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


def _as_boolean(value: object) -> object:
    return _YES_OR_NO.get(value.lower(), value) if isinstance(value, str) else value


def _as_finite(value: Any) -> object:
    if isinstance(value, float | str) and not math.isfinite(value := float(value)):
        raise ValueError("it is not finite")
    return value


_SCALARS: dict[object, _Converter] = {str: as_text, bool: _as_boolean, float: _as_finite}


@cache
def _fields(record: type[Record]) -> dict[str, tuple[Any, _Converter]]:
    hints = get_type_hints(record, include_extras=True)
    return {name: (hints[name], _converter(hints[name])) for name in record.field_names()}


def _converter(kind: Any) -> _Converter:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return next(filter(callable, parts[1:]), None) or _converter(parts[0])
    if origin in (Union, UnionType):
        inner = _converter(parts[0])
        return lambda value: None if value is None else inner(value)
    if origin is tuple:
        item = _converter(parts[0])
        return lambda value: [*map(item, value)] if isinstance(value, list) else value
    if origin is dict:
        item = _converter(parts[1])
        return lambda value: (
            {key: item(each) for key, each in value.items()} if isinstance(value, dict) else value
        )
    if _is_record(kind):
        return lambda value: kind.converted(value) if isinstance(value, dict) else value
    return _SCALARS.get(kind, lambda value: value)


def _faults(name: str, value: Any, kind: Any) -> Iterator[Fault]:
    origin, parts = get_origin(kind), get_args(kind)
    if _is_record(kind) and isinstance(value, dict):
        yield from (each._replace(name=f"{name}.{each.name}") for each in kind.faults(value))
    elif origin is tuple and isinstance(value, list):
        for number, item in enumerate(value):
            yield from _faults(f"{name}.{number}", item, parts[0])
    elif origin is dict and isinstance(value, dict):
        for key, item in value.items():
            yield from _faults(f"{name}.{key}", item, parts[1])
    else:
        try:
            msgspec.convert(_converter(kind)(value), kind, strict=False)
        except ValueError:
            yield Fault(name, value, _described(types.type_info(kind)))


def _is_record(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Record)


def _plain(value: object) -> object:
    match value:
        case Record():
            return value.to_dict()
        case tuple() | list():
            return [_plain(each) for each in value]
        case dict():
            return {key: _plain(each) for key, each in value.items()}
        case datetime():
            return value.isoformat()
    return value


def _described(kind: types.Type) -> str:
    match kind:
        case types.UnionType():
            return _described(kind.types[0])
        case types.IntType() | types.FloatType():
            limits = {"at least": kind.ge, "above": kind.gt, "at most": kind.le}
            within = " and ".join(f"{word} {n:,}" for word, n in limits.items() if n is not None)
            number = "a whole number" if isinstance(kind, types.IntType) else "a number"
            return f"{number}, {within}" if within else number
        case types.LiteralType():
            return "one of " + ", ".join(f'"{each}"' for each in kind.values)
        case types.BoolType():
            return "true or false"
        case types.StrType():
            size = f" of at most {kind.max_length:,} characters" if kind.max_length else ""
            shape = f" that matches {kind.pattern}" if kind.pattern else ""
            return f"{'non-empty ' * bool(kind.min_length)}text{size}{shape}"
        case types.DateTimeType():
            return 'a time, such as "2026-01-31T09:30:00Z"'
        case types.VarTupleType():
            size = f" of at most {kind.max_length:,}" if kind.max_length else ""
            return f"a list{size}, each item {_described(kind.item_type)}"
    return "a table of names and values"
