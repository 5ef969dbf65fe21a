"""Reading the YAML of front matter: strictly if it is valid, otherwise key by key with repairs.

Values are built from the parser's events, so no tag makes an object, numbers and dates stay as
written, and a limit stops the work as soon as it is passed.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml
from msgspec import Struct

from sea.errors import LimitError
from sea.text.encoding import encodable

MAX_NESTING = 20
MAX_ALIAS_CHARS = 256 * 1024

# libyaml is many times faster, and is in every wheel of PyYAML; a source build may lack it.
PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_PROSE_KEYS = frozenset({"description", "when_to_use", "title"})
_COMMENT = re.compile(r"[ \t]+#")
_MISTAKEN_KEY = re.compile(r"\s|(?:name|description)[:：]")
_OPEN_BRACKETS = re.compile(r"[\[{]++")
_MERGE_KEY = "<<"


class NotYamlError(Exception):
    """The text is not valid YAML, or YAML would drop a part of what its author wrote."""


def load_mapping(source: str) -> dict[str, Any]:
    """Read *source* as a YAML mapping, or raise NotYamlError or LimitError."""
    try:
        return _Builder(source, yaml.parse(source, Loader=PARSER)).document()
    except yaml.YAMLError as error:
        # The parser looks far ahead, and may give up on brackets before it has reported any.
        check_nesting(max(map(len, _OPEN_BRACKETS.findall(source)), default=0))
        raise NotYamlError("is not valid YAML") from error
    except ValueError as error:  # a lone surrogate, or an escape for no character
        raise NotYamlError("holds a character that YAML does not allow") from error


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"nests its YAML over {MAX_NESTING} levels deep. Flatten it.")


class _Builder(Struct):
    """Builds values from the parser's events, within the limits on depth and aliases."""

    source: str
    events: Iterator[Any]
    anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
    size: int = 0
    deepest: int = 0
    repeated: int = 0

    def document(self) -> dict[str, Any]:
        next(self.events)
        if isinstance(next(self.events), yaml.StreamEndEvent):
            return {}
        value = self._value(next(self.events), depth=0)
        next(self.events)
        if not isinstance(value, dict) or not isinstance(next(self.events), yaml.StreamEndEvent):
            raise NotYamlError("is not a list of keys and values")
        return value

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, depth)
        size_before, deepest_before = self.size, self.deepest
        self.deepest = depth
        self._record_depth(depth)
        self.size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            value = event.value if event.style else _WORDS.get(event.value.lower(), event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size_before, self.deepest - depth
        self._record_depth(deepest_before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key_event in self._until(yaml.MappingEndEvent):
            if not isinstance(key_event, yaml.ScalarEvent):
                self._value(key_event, depth)  # a LimitError takes precedence
                raise NotYamlError("is not valid YAML")
            key, event = key_event.value, next(self.events)
            self.size += len(key)
            value = self._value(event, depth)
            if depth == 1:
                value = self._top_value(key, event, value, seen=key in mapping)
            if key == _MERGE_KEY:
                for base in value if isinstance(value, list) else [value]:
                    mapping = (base if isinstance(base, dict) else {}) | mapping
            else:
                mapping[key] = value
        return mapping

    def _top_value(self, key: str, event: Any, value: Any, *, seen: bool) -> Any:
        if seen:
            raise NotYamlError("is given twice")
        if _MISTAKEN_KEY.match(key):
            raise NotYamlError("lacks a plain space where YAML needs one")
        if not isinstance(event, yaml.ScalarEvent):
            if key == "description" and getattr(event, "flow_style", False):
                raise NotYamlError("has brackets that YAML does not take as text")
            return value
        if key in _PROSE_KEYS and not event.style:
            self._check_nothing_dropped(event)
        is_text = key == "name" or (key in _PROSE_KEYS and value is not None)
        return event.value if is_text and event.value else value

    def _check_nothing_dropped(self, event: Any) -> None:
        if _COMMENT.match(self.source, event.end_mark.index):
            raise NotYamlError('has a "#" at which YAML would cut it short')
        stray_tag = event.tag and not event.tag.startswith("tag:")
        if stray_tag or (event.anchor and f"*{event.anchor}" not in self.source):
            raise NotYamlError("begins with a word that YAML would drop")

    def _alias(self, name: str, depth: int) -> Any:
        if name not in self.anchors:
            raise NotYamlError("is not valid YAML")
        value, size, height = self.anchors[name]
        self._record_depth(depth + height)
        self.size += size
        self.repeated += size
        if self.repeated > MAX_ALIAS_CHARS:
            raise LimitError(
                f"has YAML aliases that repeat over {MAX_ALIAS_CHARS:,} characters. "
                "Write the values out."
            )
        return value

    def _record_depth(self, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        check_nesting(depth)

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event


_MAX_WARNINGS = 5
# The space after the colon may be missing, but an address is not a key.
_ENTRY = re.compile(
    r"""(?P<quote>["']?)(?P<key>\w[\w.-]*+|<<)(?P=quote)[ \t]*+(?:：|:(?!//))(?P<rest>.*)"""
)
_WELL_KNOWN_KEY = re.compile(
    r" +(?:name|description|disable-model-invocation|user-invocable|allowed-tools|paths): "
)
_INDENT = re.compile(r"^[^\S\n]+", re.MULTILINE)
_BLOCK_MARK = re.compile(r"[>|][+\-\d]{0,2}(?:\s+|$)")
_CONFLICT_MARKS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}
_TEXT_KEYS = frozenset({"name", "description", "title"})


class _RawField(Struct):
    key: str
    line: int
    lines: list[str]  # as written
    rest: str  # what follows the colon


def read_fields(source: str, *, first_line: int = 1) -> tuple[dict[str, Any], list[str]]:
    """Return the fields and a warning for each repair. It raises only LimitError."""
    with suppress(NotYamlError):
        return load_mapping(source), []
    fields: dict[str, Any] = {}
    warnings = []
    for entry in _entries(_with_plain_indents(source), first_line):
        value, fault = _read_entry(entry)
        if entry.key in fields:
            warnings.append(
                f'line {entry.line}: "{entry.key}" is given twice, and the last counts. Remove one.'
            )
        elif fault:
            warnings.append(
                f'line {entry.line}: "{entry.key}" {fault}, and was read as it is written. '
                "Put each text in quotes."
            )
        fields[entry.key] = value
    general = "is not valid YAML, and was read key by key. Check its indents: YAML needs spaces."
    return fields, warnings[:_MAX_WARNINGS] or [general]


def _with_plain_indents(source: str) -> str:
    """Turn tabs, and the no-break spaces of a web page, into the spaces that YAML demands."""
    spaced = _INDENT.sub(lambda indent: " " * len(indent[0].expandtabs(4)), source)
    return textwrap.dedent(spaced)


def _entries(source: str, first_line: int) -> Iterator[_RawField]:
    entry = None
    for number, line in enumerate(source.split("\n"), first_line):
        if entry and _is_misindented(line, entry):
            line = line.lstrip()
        start = _ENTRY.match(line)
        if start and not (entry and _continues(entry, start["key"])):
            if entry:
                yield entry
            entry = _RawField(start["key"], number, [line], start["rest"].strip())
        elif entry and not line.startswith(_CONFLICT_MARKS):
            entry.lines.append(line)
    if entry:
        yield entry


def _is_misindented(line: str, above: _RawField) -> bool:
    """Say whether *line* is a top-level key that was indented by mistake, below a whole value."""
    finished = above.rest and above.rest[0] not in "|>[{&"
    return bool(finished and _WELL_KNOWN_KEY.match(line))


def _continues(entry: _RawField, key: str) -> bool:
    """Take an unindented "Examples: …" or "user: …" for more of the description above it."""
    if entry.key != "description" or key.lower() in _TEXT_KEYS or "-" in key:
        return False
    return key[0].isupper() or key in ("user", "assistant")


def _read_entry(entry: _RawField) -> tuple[Any, str | None]:
    try:
        (value,) = load_mapping("\n".join(entry.lines) + "\n").values()
    except NotYamlError as fault:
        return _repaired_value(entry), str(fault)
    except ValueError:  # more than one key, so the unindented lines were prose
        return _repaired_value(entry), "runs on without an indent"
    return value, None


def _repaired_value(entry: _RawField) -> Any:
    below = [line for line in entry.lines[1:] if not line.startswith("#")]
    if entry.key not in _TEXT_KEYS:
        if entry.rest.startswith(("[", "{")) or not entry.rest:
            if (structure := _as_structure(entry.rest, below)) is not None:
                return structure
        else:
            with suppress(NotYamlError):  # only the colon was at fault, or a stray line below
                if isinstance(flag := load_mapping(f"key: {entry.rest}")["key"], bool):
                    return flag
    first = _BLOCK_MARK.sub("", entry.rest, 1) if _BLOCK_MARK.match(entry.rest) else entry.rest
    if entry.key == "name" and first:
        return _unquoted(first)
    return _unquoted(" ".join(filter(None, (line.strip() for line in (first, *below)))))


def _as_structure(rest: str, below: list[str]) -> Any:
    """Recover a list or a mapping of which only a part is at fault."""
    inner = textwrap.dedent("\n".join(below)).strip("\n")
    whole = f"{rest}\n{inner}".strip()
    if whole.startswith(("[", "{")):
        with suppress(NotYamlError):
            return load_mapping(f"key: {_as_flow(whole)}")["key"]
        if whole.startswith("[") and whole.count("[") == 1 and not whole.partition("]")[2]:
            return [
                _unquoted(item.strip()) for item in whole.strip("[]").split(",") if item.strip()
            ]
        return None
    if inner.startswith("- "):
        items = re.split(r"^ *- ", inner, flags=re.MULTILINE)[1:]
        return [_unquoted(" ".join(item.split())) for item in items]
    return _nested_fields(inner) if _ENTRY.match(inner) else None


def _as_flow(text: str) -> str:
    """Put brackets on one line. JSON may also hold escapes that YAML lacks, such as for emoji."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text, parse_float=str), ensure_ascii=False)
    return " ".join(text.split())


def _nested_fields(source: str) -> dict[str, Any]:
    check_nesting(len({len(indent) for indent in _INDENT.findall(source)}) + 2)
    return {entry.key: _read_entry(entry)[0] for entry in _entries(source, 1)}


def _unquoted(text: str) -> str:
    """Drop quotes that wrap the whole text, or one that opens it and never closes."""
    closing = _QUOTES.get(text[:1])
    if closing is None:
        return text
    if text[0] == '"':
        with suppress(ValueError):
            return encodable(json.loads(text, strict=False))
    inner = text[1:]
    if closing not in inner:
        return inner
    # In `"A" or "B"` the first inner quote ends a phrase; in `"Say "A" now"` it begins one.
    at = inner.index(closing)
    ends_phrase = inner[at - 1 : at].strip() and inner[at + 1 : at + 2] in (" ", ",")
    if inner.endswith(closing) and not (ends_phrase and closing in '"”'):
        return inner[:-1].replace("\\" + closing, closing).replace("''", "'")
    return text
