"""A project's .sea/pins.toml: reading it, and editing it with its comments kept."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from sea.errors import LimitError, StorageError, UsageError
from sea.skills.paths import MAX_PATTERN_CHARS
from sea.skills.skill import read_skill_file
from sea.store.overrides import Pin
from sea.text.encoding import decode, encodable
from sea.text.files import Stamp, file_stamp, real, write_atomically
from sea.text.shell import simple_commands

PINS_PATH = ".sea/pins.toml"
MAX_SAVED_PINS = 1000

_MOST_WILDCARDS = 6  # each one multiplies the time that a match can take
_KEYS = ("files", "command")
_HEADER = re.compile(r"(?m)^(?=[ \t]*\[\[[ \t]*pin[ \t]*\]\])")


class SavedPins(NamedTuple):
    pins: tuple[tuple[str, Pin], ...] = ()  # each with its skill's name, as it is written
    faults: tuple[str, ...] = ()  # worded to follow the file's path


def checked_pin(key: str, text: str) -> Pin:
    """Return the pin for one of "files" and "command". Raise ValueError if it could never match."""
    text = encodable(text.strip())
    if not 0 < len(text) <= MAX_PATTERN_CHARS or not text.isprintable():
        raise ValueError(f"{key} must be one line of 1 to {MAX_PATTERN_CHARS} characters")
    if key == "command":
        if len(simple_commands(text)) != 1:
            raise ValueError(f'"{text}" is not the start of one command, such as "git push"')
        return Pin(command=text)
    if text.startswith("!") or not text.strip("./\\,"):
        raise ValueError(f'"{text}" is not a pattern for files, such as "*.tf" or "docs/**"')
    if len(re.findall(r"\*+", text)) > _MOST_WILDCARDS:
        raise ValueError(f'"{text}" has over {_MOST_WILDCARDS} wildcards; give several patterns')
    return Pin(files=text)


def read_saved_pins(root: Path) -> SavedPins:
    """Return the same object until the file changes."""
    return _read(root, file_stamp(f"{root}/{PINS_PATH}"))


@lru_cache(maxsize=64)
def _read(root: Path, stamp: Stamp | None) -> SavedPins:
    try:
        return _parse(decode(_bytes_of(root)).text) if stamp else SavedPins()
    except (StorageError, LimitError) as error:
        return SavedPins((), (str(error),))


def _bytes_of(root: Path) -> bytes:
    path = root / PINS_PATH
    if not real(path).is_relative_to(real(root)):
        raise StorageError("leads out of the project, so it is not used. Replace the link.")
    return read_skill_file(path) if os.path.lexists(path) else b""


def _parse(text: str) -> SavedPins:
    """Each table is parsed by itself, so that a fault costs no other pin."""
    pins: list[tuple[str, Pin]] = []
    faults, line = [], 1
    for block in _HEADER.split(text):
        try:
            pins += list(_pins_in(block))
        except ValueError as error:
            cause = _with_line_from(line, str(error))
            faults.append(f"has a pin from line {line} that is ignored: {cause}. Correct it.")
        if len(pins) + len(faults) > MAX_SAVED_PINS:
            return SavedPins((), (f"has over {MAX_SAVED_PINS:,} pins, so none is used.",))
        line += block.count("\n")
    return SavedPins(tuple(dict.fromkeys(pins)), tuple(faults))


def _with_line_from(first: int, error: str) -> str:
    return re.sub(r"(?<=\(at line )\d+", lambda found: str(int(found[0]) + first - 1), error)


def _pins_in(block: str) -> Iterator[tuple[str, Pin]]:
    import tomllib  # most projects have no such file

    try:
        written = tomllib.loads(block)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    tables = written.pop("pin", [])
    if written or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
        raise ValueError("each pin must begin with the line [[pin]]")
    for table in tables:
        name = table.pop("skill", None)
        if not isinstance(name, str) or not name.strip():
            raise ValueError('it needs a line like skill = "deploy"')
        # A misspelt key would otherwise pin the skill to every conversation.
        if unknown := table.keys() - set(_KEYS):
            raise ValueError(f'"{min(unknown)}" is none of "skill", "files" and "command"')
        pins = [checked_pin(key, text) for key in table for text in _texts(table, key)]
        if table and not pins:
            raise ValueError("its lists are empty")
        yield from ((name.strip(), pin) for pin in pins or [Pin()])


def _texts(table: Any, key: str) -> list[str]:
    value = table.get(key, [])
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in texts):
        raise ValueError(f"{key} must be a text in quotes, or a list of them")
    return list(texts)


def save_pins(root: Path, name: str, pins: Sequence[Pin]) -> None:
    """Add one table with *pins*, which are all conditional or the one that is not."""
    import tomlkit

    table = {key: texts for key in _KEYS if (texts := [t for p in pins if (t := getattr(p, key))])}
    block = tomlkit.dumps({"pin": [{"skill": name, **table}]})

    def append(text: str) -> str:
        return text + "\n" * (2 - text[-2:].count("\n") if text.endswith("\n") else 2) + block

    _rewrite(root, lambda text: append(text) if text else block)


def remove_pins(root: Path, is_removed: Callable[[str, Pin], bool]) -> None:
    def edited(block: str) -> str:
        if not any(is_removed(*each) for each in _pins_in(block)):
            return block
        return _without(block, is_removed)

    _rewrite(root, lambda text: "".join(map(edited, _HEADER.split(text))))


def _without(block: str, is_removed: Callable[[str, Pin], bool]) -> str:
    import tomlkit

    if not _HEADER.match(block):
        raise ValueError("its pins are not written as [[pin]] tables")
    if all(is_removed(*each) for each in _pins_in(block)):
        # A comment after the last key is about the next table.
        return "".join(re.findall(r"(?m)^[ \t]*#.*\n?", block))
    document: Any = tomlkit.parse(block)
    table = document["pin"][0]
    for key in _KEYS:
        texts = _texts(table, key)
        gone = [
            text for text in texts if is_removed(table["skill"].strip(), checked_pin(key, text))
        ]
        if gone == texts:
            table.pop(key, None)
        for text in gone if key in table else ():
            table[key].remove(text)
    return str(document.as_string())


def _rewrite(root: Path, edit: Callable[[str], str]) -> None:
    """A file with a fault is left alone. Its byte order mark and line ends stay."""
    import tomllib

    path = root / PINS_PATH
    try:
        before = _bytes_of(root)
        text = decode(before).text
        if not (faults := _parse(text).faults):
            text = edit(text)
            tomllib.loads(text)
            faults = _parse(text).faults
    except (StorageError, LimitError) as error:
        faults = (str(error),)
    except ValueError as error:
        faults = (f"is in a form that SEA cannot edit ({error}). Edit it by hand.",)
    if faults:
        raise UsageError(f"Nothing was changed: {path} {faults[0]}")
    mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    data = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
    write_atomically(path, mark + data, expected=before)
