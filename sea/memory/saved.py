"""Changing a few keys of a note, or its body, and no other byte.

Unlike a skill's, a note's front matter is edited even when it is not sound YAML, so this goes by
lines, and afterwards reads the result to see that no other key has suffered.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence

from sea.errors import StorageError
from sea.text.encoding import decode
from sea.text.frontmatter import Document, quoted, split_front_matter

Value = str | Sequence[str] | None

_PLAIN = re.compile(r"[^\W\d][\w ./+()'-]*(?<! )|\d{4}-\d\d-\d\d")
_YAML_WORDS = frozenset({"true", "false", "null", "yes", "no", "on", "off", "y", "n"})
_KEY = re.compile(r"""(?P<indent>[ \t]*)["']?(?P<key>\w[\w. -]*?)["']?[ \t]*:(?!//)""")
_COMMENT_AFTER = re.compile(r"""(?>"(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|[^"])*?([ \t]+#.*)""")


class SavedNote:
    """A note's lines as they were saved. Only UTF-16 is re-encoded, as UTF-8."""

    def __init__(self, data: bytes) -> None:
        if b"\0" in data[:64]:
            data = decode(data).text.encode()
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self._lines = data.removeprefix(self._mark).splitlines(keepends=True)
        self._ending = b"\r\n" if self._lines and self._lines[0].endswith(b"\r\n") else b"\n"

    def to_bytes(self) -> bytes:
        return self._mark + b"".join(self._lines)

    def set_fields(self, changes: Mapping[str, Value]) -> None:
        """Set each key, or with None remove it. An error is worded to follow the file's path."""
        wanted = self._fields()
        for key, value in changes.items():
            self._set(key, value)
            wanted[key] = value if isinstance(value, str | None) else list(value)
        after = self._fields()
        if any(after.get(key) != wanted.get(key) for key in {*wanted, *after}):
            raise StorageError(
                "has front matter that cannot be edited line by line, so it is left alone. "
                'Write it as one "key: value" a line, between two lines of "---".'
            )

    def set_body(self, body: str) -> None:
        span = self._document().span
        kept = self._lines[: span[1] + 1] if span else []
        if kept and not kept[-1].endswith((b"\n", b"\r")):
            kept[-1] += self._ending
        self._lines = kept + self._encoded(body.removesuffix("\n").split("\n"))

    def _document(self) -> Document:
        return split_front_matter(decode(self.to_bytes()).text)

    def _fields(self) -> dict[str, object]:
        return {key.lower(): value for key, value in self._document().fields.items()}

    def _encoded(self, lines: Sequence[str]) -> list[bytes]:
        return [line.encode(errors="replace") + self._ending for line in lines]

    def _set(self, key: str, value: Value) -> None:
        span = self._document().span
        if span is None:
            if value is not None:
                self._lines[:0] = self._encoded(["---", f"{key}: {_as_yaml(value)}", "---", ""])
            return
        first, last = span
        lines = [decode(line).text.rstrip("\n") for line in self._lines[first : last + 1]]
        keys = [(n, found) for n, line in enumerate(lines) if (found := _KEY.match(line))]
        indent = keys[0][1]["indent"] if keys else ""
        tops = [(n, found) for n, found in keys if found["indent"] == indent]
        mine = [(n, found) for n, found in tops if found["key"].lower() == key]
        if not mine and value is not None:
            self._lines[last:last] = self._encoded([f"{indent}{key}: {_as_yaml(value)}"])
        for start, found in reversed(mine):
            end = next((n for n, _ in tops if n > start), len(lines) - 1)
            asides = [self._lines[first + n] for n in range(start + 1, end) if _is_aside(lines[n])]
            # In a title, " #" is read as part of the text.
            comment = None if key == "title" else _COMMENT_AFTER.fullmatch(lines[start])
            written = "" if value is None else f"{found[0]} {_as_yaml(value)}"
            line = written + (comment[1] if comment else "")
            self._lines[first + start : first + end] = self._encoded([line] * bool(line)) + asides


def _is_aside(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith("#")


def _as_yaml(value: str | Sequence[str]) -> str:
    if not isinstance(value, str):
        return f"[{', '.join(map(_as_yaml, value))}]"
    if _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    return quoted(value)
