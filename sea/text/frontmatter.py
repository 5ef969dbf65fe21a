"""Finding a Markdown file's front matter, however it was saved, and setting keys in it.

No YAML library writes a document back byte for byte, so an edit uses the parser only to locate the
key. PyYAML is imported lazily, because a start on a warm cache does not need it.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from sea.errors import LimitError, StorageError
from sea.text.encoding import decode
from sea.text.patterns import lazy_pattern

MAX_FRONT_MATTER_CHARS = 64 * 1024

_FENCE = lazy_pattern(r"^-{3,}[^\S\n]*$\n?", re.MULTILINE)
# What editors, chat windows and hand-typing make of the three dashes.
_MISSPELT_FENCE = lazy_pattern(r"^[^\S\n]*+(?:[-–—]{2,}+|[–—]|\.\.\.)[^\S\n]*+$\n?", re.MULTILINE)
_UNDERLINED_TITLE = lazy_pattern(r"[^\n]++\n-++[^\S\n]*+\n\s*(?=^---)", re.MULTILINE)
_INVISIBLE = lazy_pattern(r"(?:[\s\ufeff\u200b]|<!--.*?-->)*+", re.DOTALL)
_KEY = lazy_pattern(r"""^[^\S\n]*+["']?\w[\w.-]*+["']?[^\S\n]*+[:：]""", re.MULTILINE)
_SKILL_KEY = lazy_pattern(r"^[^\S\n]*+(?:name|description)[^\S\n]*+:", re.MULTILINE | re.IGNORECASE)
_CODE_FENCE = lazy_pattern(r"^[^\S\n]*+(?:```|~~~)", re.MULTILINE)
_WRAPPER = lazy_pattern(r"(?:`{3,}+|~{3,}+)[\w ]*+\s*+")
_PARAGRAPH_END = lazy_pattern(r"\n[^\S\n]*+\n|\n(?=#)|\Z")
_MAX_LINES_ABOVE = 10


class Document(Struct, frozen=True):
    """*fields* hold text, booleans, None, lists and dicts. A number or date stays as written."""

    fields: dict[str, Any]
    body: str
    warnings: tuple[str, ...] = ()
    repaired: bool = False  # the front matter is not well formed, so *fields* are a best guess
    span: tuple[int, int] | None = None  # its first and last line, fences included, counted from 0


class _Block(Struct, frozen=True):
    start: int
    yaml_start: int
    yaml_end: int
    end: int
    faults: tuple[str, ...] = ()


def split_front_matter(text: str) -> Document:
    """Split decoded *text*, and repair malformed front matter. It raises only LimitError."""
    top = found.end() if (found := _INVISIBLE.match(text)) else 0
    block = _fenced_block(text, top) or _unfenced_block(text, top)
    if block is None:
        return Document({}, text)
    source = text[block.yaml_start : block.yaml_end]
    if len(source) > MAX_FRONT_MATTER_CHARS:
        raise LimitError(
            f"has front matter of over {MAX_FRONT_MATTER_CHARS:,} characters. "
            "Move the long parts into the body."
        )
    from sea.text.yaml_fields import read_fields

    fields, faults = read_fields(source, first_line=text.count("\n", 0, block.yaml_start) + 1)
    warnings = (*block.faults, *faults)
    span = text.count("\n", 0, block.start), text.count("\n", 0, block.end - 1)
    body = text[top : block.start] + text[block.end :]
    return Document(fields, body, warnings, bool(warnings), span)


def _fenced_block(text: str, top: int) -> _Block | None:
    rest = text[top:]
    title = _UNDERLINED_TITLE.match(rest)
    below_title = title.end() if title else 0
    opening = _FENCE.match(rest) or _MISSPELT_FENCE.search(
        rest, below_title, MAX_FRONT_MATTER_CHARS
    )
    if opening is None:
        return None
    above, inside = rest[: opening.start()], rest[opening.end() :]
    if not _may_precede_front_matter(above):
        return None
    length, closing = _find_end(inside)
    if not _holds_fields(inside[:length], strict=bool(above) or not closing):
        return None
    faults = []
    if above:
        faults.append("has text above its front matter. Move the front matter to the top.")
    if not closing:
        faults.append('never closes its front matter. Add a line "---" after the last key.')
    if not all(_FENCE.match(fence) for fence in (opening[0], closing) if fence):
        faults.append('has a misspelt fence around its front matter. Write each as "---".')
    start = top + opening.end()
    end = start + length
    return _Block(top + opening.start(), start, end, end + len(closing), tuple(faults))


def _may_precede_front_matter(text: str) -> bool:
    """Allow a title, a remark or a pasted answer's code fence, but no sign of an example."""
    if _WRAPPER.fullmatch(text):
        return True
    short = text.count("\n") <= _MAX_LINES_ABOVE
    return short and not _CODE_FENCE.search(text) and not _SKILL_KEY.search(text)


def _find_end(inside: str) -> tuple[int, str]:
    """Return the length of the front matter that *inside* begins with, and its closing fence."""
    closing = _FENCE.search(inside)
    limit = closing.start() if closing else len(inside)
    keys = _first_paragraph_length(inside[:limit])
    last_key = max((key.start() for key in _SKILL_KEY.finditer(inside, 0, limit)), default=-1)
    for odd in _MISSPELT_FENCE.finditer(inside, 0, min(keys, MAX_FRONT_MATTER_CHARS)):
        in_a_value = closing and (odd[0][0].isspace() or last_key >= odd.end())
        if not in_a_value:
            return odd.start(), odd[0]
    if closing and not _is_body(inside[keys:limit]):
        return limit, closing[0]
    return keys, ""


def _is_body(after: str) -> bool:
    """Say whether *after* is Markdown, in which case the dashes below it are only a rule."""
    if _SKILL_KEY.search(after):
        return False
    unindented = [line for line in after.split("\n") if line[:1].strip()]
    has_heading = any(line.startswith("#") for line in unindented)
    prose = sum(not _KEY.match(line) for line in unindented if line[0] not in "#-]}")
    keys = sum(bool(_KEY.match(line)) for line in unindented)
    return has_heading and prose > keys


def _first_paragraph_length(source: str) -> int:
    """Measure up to the first heading, or blank line that no indented text follows."""
    first_key = _KEY.search(source)
    for gap in _PARAGRAPH_END.finditer(source, first_key.start() if first_key else 0):
        if not source.startswith((" ", "\t"), gap.end()):
            return min(gap.start() + 1, len(source))
    return len(source)


def _holds_fields(source: str, *, strict: bool) -> bool:
    """Tell front matter from prose between two rules. With *strict*, require a skill's keys."""
    lines = (line for line in source.split("\n") if line.strip() and not line.startswith("#"))
    first = next(lines, "")
    if strict:
        return bool(_KEY.match(first) and _SKILL_KEY.search(source))
    return bool(
        not first or first.lstrip()[0] == "{" or _KEY.match(first) or _SKILL_KEY.search(source)
    )


def _unfenced_block(text: str, top: int) -> _Block | None:
    """Find keys at the very top whose opening fence, or both, were lost in copying."""
    rest = text[top:]
    if not (_SKILL_KEY.match(rest) and rest[0].islower()):
        return None
    length, closing = _find_end(rest)
    fault = 'does not open its front matter. Put a line "---" before and after the keys.'
    return _Block(top, top, top + length, top + length + len(closing), (fault,))


Value = str | Sequence[str]

_LINE = lazy_pattern(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = lazy_pattern(r"\r\n|\r|\n")
# A JSON string is valid YAML except for these, which YAML forbids or reads as line ends.
_TO_ESCAPE = lazy_pattern("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class _KeySpan(Struct, frozen=True):
    """A top-level key and its value, as offsets in the YAML."""

    key: str
    start: int
    end: int
    column: int


def set_keys(data: bytes, values: Mapping[str, Value]) -> bytes:
    """Replace each key's value where it stands, or add the key after the last.

    Raise StorageError, worded to follow the file's path, unless that can be done exactly.
    """
    before = _valid_document(data)
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    text = data.removeprefix(mark).decode()
    line_end = found[0] if (found := _LINE_END.search(text)) else "\n"
    if before.span:
        lines, (first, last) = _LINE.findall(text), before.span
        head, source, tail = map(
            "".join, (lines[: first + 1], lines[first + 1 : last], lines[last:])
        )
    else:
        head, source, tail = f"---{line_end}", "", f"---{line_end}{text}"
    expected = dict(before.fields)
    for key, value in values.items():
        spelling = key_as_written(before.fields, key)
        source = _with_key(source, spelling, value, line_end)
        expected[spelling] = value if isinstance(value, str) else list(value)
    edited = mark + (head + source + tail).encode()
    after = split_front_matter(decode(edited).text)
    if after.repaired or after.fields != expected or (before.span and after.body != before.body):
        raise _not_editable()
    return edited


def key_as_written(fields: Mapping[str, object], key: str) -> str:
    return key if key in fields else next((each for each in fields if each.lower() == key), key)


def _valid_document(data: bytes) -> Document:
    decoded = decode(data)
    if decoded.warning:
        raise StorageError(decoded.warning)
    document = split_front_matter(decoded.text)
    if document.repaired:
        raise StorageError(
            f"has front matter that had to be repaired, so it is left alone: {document.warnings[0]}"
        )
    return document


def _with_key(source: str, key: str, value: Value, line_end: str) -> str:
    import yaml

    try:
        entries = list(_entries(source))
    except yaml.YAMLError as error:
        raise _not_editable() from error
    indent = " " * entries[0].column if entries else ""
    written = _written(key, value, line_end + indent)
    for entry in entries:
        if entry.key == key:
            return source[: entry.start] + written + source[entry.end :]
    return f"{source}{indent}{written}{line_end}"


def _entries(source: str) -> Iterator[_KeySpan]:
    import yaml

    from sea.text.yaml_fields import PARSER

    key = None
    flows: list[bool] = []  # for each open collection, whether it has brackets
    end = 0
    for event in yaml.parse(source, Loader=PARSER):
        if isinstance(event, yaml.CollectionStartEvent):
            flows.append(bool(event.flow_style))
            if flows[0]:
                raise _not_editable()
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            # Without brackets, it ends with its last item, and not at the comments below that.
            end = event.end_mark.index if flows.pop() else end
        elif isinstance(event, yaml.NodeEvent):
            end = event.end_mark.index
        if len(flows) == 1 and key is None:
            key = event
        elif len(flows) == 1 and key:
            start = key.start_mark
            last = len(source[:end].rstrip(" \t\r\n"))
            yield _KeySpan(getattr(key, "value", ""), start.index, last, start.column)
            key = None


def _written(key: str, value: Value, new_line: str) -> str:
    if isinstance(value, str):
        return f"{key}: {quoted(value)}"
    return f"{key}:" + ("".join(f"{new_line}  - {quoted(item)}" for item in value) or " []")


def quoted(text: str) -> str:
    """Write *text* as a YAML string on one line."""
    written = json.dumps(text, ensure_ascii=False)
    return _TO_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", written)


def _not_editable() -> StorageError:
    return StorageError(
        "has front matter in which one key cannot be changed alone, so it is left alone. "
        "Write it as plain keys, one under the other, with no anchors."
    )
