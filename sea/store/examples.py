"""examples.jsonl: the messages that a person taught, one a line."""

from __future__ import annotations

import json
import unicodedata
from contextlib import suppress

from sea.store.entity import Entity
from sea.store.overrides import Example
from sea.store.stored import parse_object, warn_once
from sea.text.encoding import decode, encodable
from sea.text.jsonlines import join_lines, split_lines

EXAMPLES_FILE = "examples.jsonl"


def wording_of(message: str) -> str:
    """Two messages are the same if only case, spacing and the closing mark tell them apart."""
    spaced = " ".join(unicodedata.normalize("NFKC", encodable(message)).casefold().split())
    return spaced.rstrip(".!?。 ") or spaced


def read_examples(entity: Entity) -> tuple[Example, ...]:
    """Of two lines with one message the later holds. A bad line is reported and passed over."""
    examples: dict[str, Example] = {}
    faults = []
    lines = [decode(line).text for line in split_lines(entity.read(EXAMPLES_FILE) or b"")]
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            example = _parse(line)
        except ValueError as error:
            faults.append(f"line {number}, is ignored: {error}")
        else:
            examples[wording_of(example.message)] = example
    if faults:
        more = f" The same goes for {len(faults) - 1:,} more." if faults[1:] else ""
        warn_once(f"{entity.where(EXAMPLES_FILE)}, {faults[0]}. Correct it or remove it.{more}")
    return tuple(examples.values())


def _parse(line: str) -> Example:
    written = parse_object(line.encode())
    message, wanted = written.get("message"), written.get("wanted", True)
    if not isinstance(message, str) or not message.strip() or not isinstance(wanted, bool):
        raise ValueError('it should look like {"message": "…", "wanted": true}')
    return Example(encodable(message), wanted)


def write_example(entity: Entity, example: Example) -> bool:
    """Add *example* in place of any line with its message. Return whether anything changed."""
    fields = {"message": example.message, "wanted": example.wanted}
    return _rewrite(entity, example.message, json.dumps(fields, ensure_ascii=False))


def remove_example(entity: Entity, message: str) -> bool:
    return _rewrite(entity, message, None)


def _rewrite(entity: Entity, message: str, new_line: str | None) -> bool:
    """Every other line stays as the person left it, also one that does not parse."""
    wording, changed = wording_of(message), False

    def change(before: bytes | None) -> bytes | None:
        nonlocal changed
        lines = split_lines(before or b"")
        held = {line: each for line in lines if (each := _example_saying(line, wording))}
        if list(held.values()) == ([_parse(new_line)] if new_line else []):
            return before
        changed = True
        return join_lines([line for line in lines if line not in held], new_line) or None

    entity.update(EXAMPLES_FILE, change)
    return changed


def _example_saying(line: bytes, wording: str) -> Example | None:
    with suppress(ValueError):
        example = _parse(decode(line).text)
        if wording_of(example.message) == wording:
            return example
    return None
