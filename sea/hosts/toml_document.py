"""Editing TOML, with its comments and layout kept."""

from __future__ import annotations

import re
import secrets
import tomllib
from collections.abc import MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import Table

from sea.hosts.documents import Document, KeyPath, ShapeError


class TomlDocument(Document):
    def __init__(self, text: str) -> None:
        self.text, self.data = text, tomllib.loads(text)
        # tomlkit ends new lines with LF, so a CRLF file is edited as LF and turned back.
        self._crlf = text.count("\r\n") == text.count("\n") > 0

    def put(self, path: KeyPath, value: object) -> None:
        if self.get(path) == value:
            return
        flat = value
        if isinstance(value, dict):
            flat = {key: _inline(each) for key, each in value.items()}
        text = self._with(path, flat)
        # Under a dotted key, a table with a header would swallow the keys that follow it.
        if isinstance(value, dict) and _at(tomllib.loads(text), path) != value:
            text = self._with(path, _inline(value))
        self._load(text)
        if self.get(path) != value:
            raise ShapeError(path[:-1], "written in a form that SEA can add to")

    def remove(self, path: KeyPath, before: Document | None) -> None:
        super().remove(path, before)
        # Adding a key beside `[[skills.config]]` also added a `[skills]` header. Remove that too.
        was = _at(before._tree(), path[:-1]) if isinstance(before, TomlDocument) else None
        root = self._tree()
        table = _at(root, path[:-1])
        implied = isinstance(was, Table) and was.is_super_table()
        if implied and isinstance(table, Table) and set(table) <= set(was or ()):
            self._drop_header(root, table)

    def delete(self, path: KeyPath) -> None:
        root = self._tree()
        table = _at(root, path[:-1])
        item = table.get(path[-1])
        if isinstance(item, Table) and not item.is_super_table():
            # tomlkit would take along the comments above the next table, as part of this one.
            for key in list(item):
                del item[key]
            self._drop_header(root, item)
        elif item is not None:  # a table without a header has gone with its last child
            del table[path[-1]]
            self._load(root.as_string())

    def is_empty(self, path: KeyPath) -> bool:
        return self.get(path, {}) == {} and (bool(path) or not self.text.strip())

    def _drop_header(self, root: tomlkit.TOMLDocument, table: Table) -> None:
        mark = secrets.token_hex(8)
        table.comment(mark)
        self._load(re.sub(rf"(?m)(^\n)?^.*{mark}.*\n?", "", root.as_string()))

    def _with(self, path: KeyPath, value: object) -> str:
        root = self._tree()
        table: Any = root
        depth = 0
        while depth < len(path) - 1 and path[depth] in table:
            table = table[path[depth]]
            depth += 1
            if not isinstance(table, MutableMapping):
                raise ShapeError(path[:depth], "a table")
        nested = value
        for key in reversed(path[depth + 1 :]):
            nested = {key: nested}
        table[path[depth]] = nested
        return root.as_string()

    def _tree(self) -> tomlkit.TOMLDocument:
        return tomlkit.parse(self.text.replace("\r\n", "\n") if self._crlf else self.text)

    def _load(self, text: str) -> None:
        text = text.replace("\n", "\r\n") if self._crlf else text
        self.text, self.data = text, tomllib.loads(text)


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _at(table: Any, path: KeyPath) -> Any:
    for key in path:
        table = table.get(key, {})
    return table
