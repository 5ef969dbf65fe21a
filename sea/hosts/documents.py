"""Editing a settings file one value at a time, so that every other byte stays. JSON5 included."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from typing import Any, Literal, NoReturn

from msgspec import Struct

from sea.text.patterns import lazy_pattern

KeyPath = tuple[str | int, ...]

MISSING: Any = object()

Dialect = Literal["json", "jsonc", "json5"]  # "jsonc" is JSON with comments
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_STRING = r""""(?:[^"\\\r\n]|\\\r\n|\\.)*+"|'(?:[^'\\\r\n]|\\\r\n|\\.)*+'"""
_GAP = lazy_pattern(rf"(?:[\s\ufeff]+|{_COMMENT})*+", re.DOTALL)
# This also matches an unclosed string or comment, which would otherwise take quadratic time.
_STRING_OR_COMMENT = lazy_pattern(rf"""({_STRING}|["'][^\r\n]*)|{_COMMENT}|/\*.*""", re.DOTALL)
_QUOTED = lazy_pattern(_STRING, re.DOTALL)
_NAME = lazy_pattern(r"(?!\d)[\w$]+")
_NUMBER = lazy_pattern(
    r"[+-]?(?:0[xX][0-9a-fA-F]+|Infinity|NaN|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
)
_ESCAPE = lazy_pattern(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\r\n|.)", re.DOTALL)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True))
_ESCAPED |= dict.fromkeys(("\n", "\r", "\r\n", "\u2028", "\u2029"), "")  # a line continues
_WORDS = {"true": True, "false": False, "null": None}
_WORD = lazy_pattern("|".join(_WORDS))

_INDENT = lazy_pattern(r"[ \t]*")
_BLANK_TO_LINE_END = lazy_pattern(r"[ \t]*[\r\n]")


class ShapeError(ValueError):
    """A value on the way to a setting is not the kind of value that the host expects there."""

    def __init__(self, path: KeyPath, expected: str) -> None:
        where = f'"{".".join(map(str, path))}"' if path else "its top level"
        super().__init__(f"{where} is not {expected}")


class Document(ABC):
    text: str
    data: dict[str, Any]

    @abstractmethod
    def put(self, path: KeyPath, value: object) -> None:
        """Set a value, creating its parents. An index just past a list's end appends."""

    @abstractmethod
    def delete(self, path: KeyPath) -> None: ...

    @abstractmethod
    def is_empty(self, path: KeyPath) -> bool:
        """Say whether *path* is a container with nothing in it, not even a comment."""

    def copy_from(self, other: Document, path: KeyPath) -> None:
        self.put(path, other.get(path))

    def get(self, path: KeyPath, default: Any = MISSING) -> Any:
        value: Any = self.data
        for key in path:
            members = dict(enumerate(value)) if isinstance(value, list) else value
            if not isinstance(members, dict) or key not in members:
                return default
            value = members[key]
        return value

    def list_at(self, path: KeyPath) -> list[Any]:
        found = self.get(path, [])
        if not isinstance(found, list):
            raise ShapeError(path, "a list")
        return found

    def restore(self, path: KeyPath, before: Document | None) -> None:
        """Give *path* the value that it had in *before*, or remove it if it had none."""
        if before is not None and before.get(path) is not MISSING:
            self.copy_from(before, path)
        else:
            self.remove(path, before)

    def remove(self, path: KeyPath, before: Document | None) -> None:
        """Delete a value, and the containers that this empties unless *before* had them empty."""
        self.delete(path)
        parent = path[:-1]
        if not self.is_empty(parent):
            return
        if before is not None and before.get(parent) in ({}, []):
            self.copy_from(before, parent)
        elif parent:
            self.remove(parent, before)


class Node(Struct, frozen=True):
    value: Any
    start: int
    end: int
    members: tuple[Member, ...] = ()


class Member(Struct, frozen=True):
    key: str | int
    start: int  # of its key, in an object
    node: Node
    comma: int | None  # where the comma after it stands


def parse_json(text: str, dialect: Dialect = "json5") -> Node:
    """Raise `json.JSONDecodeError`, with the line and column, unless *text* is in *dialect*."""
    if dialect != "json5":
        json.loads(text if dialect == "json" else without_comments(text))
    parser = _Parser(text)
    root = parser.value()
    if parser.peek():
        parser.fail("Expecting the end of the file")
    return root


def without_comments(text: str) -> str:
    """Blank out the comments, leaving everything else on its line and column."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def fail(self, reason: str) -> NoReturn:
        raise json.JSONDecodeError(reason, self.text, self.at)

    def take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def peek(self) -> str:
        self.take(_GAP)
        return self.text[self.at : self.at + 1]

    def value(self) -> Node:
        first, start = self.peek(), self.at
        if first in ("{", "["):
            return self.container(first)
        if quoted := self.take(_QUOTED):
            return Node(_unquote(quoted), start, self.at)
        if number := self.take(_NUMBER):
            return Node(_number(number), start, self.at)
        word = self.take(_WORD) or self.fail("Expecting a value")
        return Node(_WORDS[word], start, self.at)

    def container(self, opening: str) -> Node:
        start, closing = self.at, "}" if opening == "{" else "]"
        members: list[Member] = []
        self.at += 1
        while self.peek() != closing:
            if members and members[-1].comma is None:
                self.fail(f"Expecting ',' or '{closing}'")
            member_start = self.at
            key = self.key() if opening == "{" else len(members)
            node = self.value()
            comma = self.at if self.peek() == "," else None
            self.at += comma is not None
            members.append(Member(key, member_start, node, comma))
        self.at += 1
        values = {member.key: member.node.value for member in members}
        value = values if opening == "{" else list(values.values())
        return Node(value, start, self.at, tuple(members))

    def key(self) -> str:
        quoted = self.take(_QUOTED)
        key = _unquote(quoted) if quoted else self.take(_NAME) or self.fail("Expecting a key")
        if self.peek() != ":":
            self.fail("Expecting ':'")
        self.at += 1
        return key


def _unquote(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    text = _ESCAPE.sub(_unescape, quoted[1:-1])
    # An escaped emoji is two surrogates, which this joins.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    return chr(int(code[1:], 16)) if len(code) > 2 else _ESCAPED.get(code, code)


def _number(written: str) -> int | float:
    if "x" in written.lower():
        return int(written, 16)
    return int(written) if written.lstrip("+-").isdigit() else float(written)


class JsonDocument(Document):
    def __init__(self, text: str, dialect: Dialect) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        if not without_comments(text).strip():
            heading = text.rstrip() + self._newline if text.strip() else ""
            text = heading + "{}" + self._newline
        self._load(text, dialect)
        if not isinstance(self.data, dict):
            raise ShapeError((), "an object")
        first = self._root.members[0].start if self._root.members else 0
        self._step = self._indent_at(first) or "  "

    def put(self, path: KeyPath, value: object) -> None:
        if self.get(path) == value:
            return
        node, rest = self._descend(path)
        if not rest:
            multiline = "\n" in self.text[node.start : node.end]
            indent = self._indent_at(node.start) if multiline else None
            self._splice((node.start, node.end, self._written(value, indent)))
            return
        wants_list = isinstance(rest[0], int)
        if not isinstance(node.value, list if wants_list else dict):
            raise ShapeError(path[: -len(rest)], "a list" if wants_list else "an object")
        for key in reversed(rest[1:]):
            value = [value] if isinstance(key, int) else {key: value}
        self._append(node, "" if wants_list else f"{json.dumps(rest[0])}: ", value)

    def delete(self, path: KeyPath) -> None:
        parent, _ = self._descend(path[:-1])
        member = _member(parent, path[-1])
        if member is None:
            return
        start, end = member.start, member.node.end
        cuts = []
        if member.comma == end:
            end += 1
        elif member.comma is not None:
            cuts.append(member.comma)
        elif len(parent.members) > 1 and parent.members[-2].comma is not None:
            cuts.append(parent.members[-2].comma)
        gap = self.text[len(self.text[:start].rstrip()) : start]
        # The line break before it may end a comment, so it goes only if another one follows.
        if "\n" not in gap or _BLANK_TO_LINE_END.match(self.text, end):
            start -= len(gap)
        self._splice((start, end, ""), *((comma, comma + 1, "") for comma in cuts))
        if len(path) == 1 and self.is_empty(()):
            self._splice((self._root.start, self._root.end, "{}"))

    def is_empty(self, path: KeyPath) -> bool:
        node, _ = self._descend(path)
        return not self.text[node.start + 1 : node.end - 1].strip()

    def copy_from(self, other: Document, path: KeyPath) -> None:
        assert isinstance(other, JsonDocument)
        (mine, _), (theirs, _) = self._descend(path), other._descend(path)
        self._splice((mine.start, mine.end, other.text[theirs.start : theirs.end]))

    def _append(self, node: Node, label: str, value: object) -> None:
        closing = node.end - 1
        at = len(self.text[:closing].rstrip())  # after the last member and its comments
        last = node.members[-1] if node.members else None
        if last and "\n" not in self.text[node.start : node.end]:
            added = f" {label}{self._written(value, None)}"
        else:
            outer = self._indent_at(node.start)
            on_own_line = last and "\n" in self.text[node.start : last.start]
            indent = self._indent_at(last.start) if last and on_own_line else outer + self._step
            added = f"{self._newline}{indent}{label}{self._written(value, indent)}"
            if not last and "\n" not in self.text[at:closing]:
                added += self._newline + outer
        if last is None:
            self._splice((at, at, added))
        elif last.comma is not None:
            self._splice((at, at, added + ","))
        else:
            self._splice((last.node.end, at, "," + self.text[last.node.end : at] + added))

    def _written(self, value: object, indent: str | None) -> str:
        """Write *value* for a line indented by *indent*, or with None on one line."""
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        text = json.dumps(value, ensure_ascii=False, indent=self._step)
        return text.replace("\n", self._newline + indent)

    def _indent_at(self, position: int) -> str:
        found = _INDENT.match(self.text, self.text.rfind("\n", 0, position) + 1)
        return found[0] if found else ""

    def _descend(self, path: KeyPath) -> tuple[Node, KeyPath]:
        """Follow *path* as far as it exists. Return the last node, and the keys left over."""
        node = self._root
        for depth, key in enumerate(path):
            member = _member(node, key)
            if member is None:
                return node, path[depth:]
            node = member.node
        return node, ()

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, replacement in sorted(edits, reverse=True):
            text = text[:start] + replacement + text[end:]
        self._load(text, "json5")

    def _load(self, text: str, dialect: Dialect) -> None:
        self._root = parse_json(text, dialect)
        self.text, self.data = text, self._root.value


def _member(node: Node, key: str | int) -> Member | None:
    """Return the last member with *key*, which is the one that the hosts use."""
    return next((member for member in reversed(node.members) if member.key == key), None)
