"""Files of one JSON object a line, as people and their shells write them."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator
from typing import IO, Any

from msgspec import Struct

from sea.text.encoding import decode, marked_encoding

MAX_LINE_BYTES = 8 * 2**20  # room for the longest message, with every character escaped


class Line(Struct, frozen=True):
    number: int
    fields: dict[str, Any]
    error: str | None = None  # worded to follow "line 3"


def read_json_lines(stream: IO[bytes]) -> Iterator[Line]:
    """Yield each line that is not blank as soon as it arrives. Bad lines carry an error."""
    for number, text in enumerate(_texts(stream), start=1):
        if text is None:
            yield Line(number, {}, f"is over the limit of {MAX_LINE_BYTES // 2**20} MiB")
        elif text.strip():
            yield _parse(number, text)


def _texts(stream: IO[bytes]) -> Iterator[str | None]:
    line = stream.readline(MAX_LINE_BYTES + 1)
    if encoding := marked_encoding(line):  # PowerShell's `>` writes UTF-16
        yield from _wide_texts(line, stream, encoding)
        return
    while line:
        if len(line) <= MAX_LINE_BYTES:
            yield from decode(line).text.removesuffix("\n").split("\n")
        else:
            while line and not line.endswith(b"\n"):
                line = stream.readline(MAX_LINE_BYTES)
            yield None
        line = stream.readline(MAX_LINE_BYTES + 1)


def _wide_texts(chunk: bytes, stream: IO[bytes], encoding: str) -> Iterator[str | None]:
    """Split UTF-16 or UTF-32 after decoding, since their line ends are more than one byte."""
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    begun, too_long = "", False
    while chunk:
        *ended, begun = (begun + decoder.decode(chunk)).split("\n")
        for text in ended:
            yield None if too_long else text
            too_long = False
        if len(begun) > MAX_LINE_BYTES:
            begun, too_long = "", True
        chunk = stream.read(2**20)
    yield None if too_long else begun


def _parse(number: int, text: str) -> Line:
    try:
        value = json.loads(text, strict=False, parse_constant=str)
    except json.JSONDecodeError as error:
        return Line(number, {}, f"is not JSON ({error.msg}, at column {error.colno})")
    except (RecursionError, ValueError):
        return Line(number, {}, "is nested too deeply, or holds too long a number")
    if not isinstance(value, dict):
        return Line(number, {}, "is not a JSON object")
    return Line(number, value)


def split_lines(data: bytes) -> list[bytes]:
    """Return the lines with their ends, as UTF-8, so that a new line can be appended."""
    if 0 in data[:4]:  # in UTF-16, a line's end is not one byte
        data = decode(data).text.encode()
    lines = data.splitlines(keepends=True)  # decoded singly, since a file can mix encodings
    return [read.text.encode() if (read := decode(line)).warning else line for line in lines]


def join_lines(lines: list[bytes], new_line: str | None) -> bytes:
    data = b"".join(lines)
    if new_line is None:
        return data
    end = b"\r\n" if b"\r\n" in data else b"\n"
    return data + (end if data and not data.endswith(b"\n") else b"") + new_line.encode() + end
