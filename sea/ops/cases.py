"""Routing test cases, from the files in each skill's evals/ folder and from taught examples.

A file's format is recognised by its content, not by its name.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

from sea.errors import LimitError, NotFoundError, StorageError
from sea.routing.reading import MAX_MESSAGE_BYTES
from sea.skills.lessons import LESSONS_PATH
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.metadata import wording_of
from sea.store.overrides import Overrides
from sea.text.encoding import decode, encodable
from sea.text.files import storage_errors
from sea.text.jsonlines import Line, read_json_lines

MAX_FILE_BYTES = 64 * 2**20

_TEXT_KEYS = ("message", "query", "prompt")
_TEXT_KEY = re.compile(rf'(?<!\\)"(?:{"|".join(_TEXT_KEYS)})"\s*:\s*(?=")')
_DECODER = json.JSONDecoder(strict=False)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True, slots=True)
class RawCase:
    """A case as written. It names skills, or `triggers_own` is about the skill that holds it."""

    line: int
    message: str
    expect: tuple[str, ...] = ()
    reject: tuple[str, ...] = ()
    triggers_own: bool | None = None
    is_task: bool = False  # a prompt of evals.json, written to test the body


@dataclass(frozen=True, slots=True)
class BadLine:
    line: int
    text: str  # worded to follow "line 3"


def case_files(skill_folder: Path) -> list[Path]:
    """Folders below evals/ hold the tasks' own input, and are not searched."""
    try:
        paths = sorted((skill_folder / "evals").iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    wanted = (path for path in paths if path.suffix.lower() in (".json", ".jsonl"))
    cases = (path for path in wanted if path != skill_folder / LESSONS_PATH)
    return [path for path in cases if not (path.name.startswith(".") or path.is_dir())]


def read_case_file(path: Path) -> list[RawCase | BadLine]:
    """Return nothing for a file of other data. Raise if it cannot be read at all."""
    with storage_errors(path, "read"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
        if not path.is_file():
            raise StorageError(f"{path} is not an ordinary file. Remove it.")
        text = decode(path.read_bytes()).text
    lines = list(_lines(text, is_json=path.suffix.lower() == ".json"))
    holds_cases = any(_is_case(line.fields) for line in lines)
    return [_read(line) for line in lines if holds_cases or line.error]


def _lines(text: str, *, is_json: bool) -> Iterator[Line]:
    try:
        whole = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        one_a_line = not is_json or getattr(error, "msg", "") == "Extra data" or not text.strip()
        if one_a_line:
            yield from read_json_lines(BytesIO(encodable(text).encode()))
        else:
            cause = getattr(error, "msg", "it is nested too deeply")
            yield Line(getattr(error, "lineno", 1), {}, f"is not JSON ({cause})")
        return
    lines_by_message, number = _line_numbers(text), 1
    for item in _items(whole):
        fields = item if isinstance(item, dict) else {}
        numbers = lines_by_message.get(str(_message(fields)))
        number = numbers.pop(0) if numbers else number
        yield Line(number, fields)


def _items(whole: Any) -> list[Any]:
    """Authors put the list of cases at the top, or under a key such as "evals"."""
    if not isinstance(whole, dict) or _is_case(whole):
        return whole if isinstance(whole, list) else [whole]
    lists = (value for value in whole.values() if isinstance(value, list))
    return [item for each in lists if any(map(_is_case, each)) for item in each]


def _line_numbers(text: str) -> dict[str, list[int]]:
    """Return the lines on which each message stands, which the JSON parser does not keep."""
    lines_by_message: defaultdict[str, list[int]] = defaultdict(list)
    line, counted = 1, 0
    for key in _TEXT_KEY.finditer(text):
        line, counted = line + text.count("\n", counted, key.start()), key.start()
        with suppress(ValueError):
            lines_by_message[_DECODER.raw_decode(text, key.end())[0]].append(line)
    return lines_by_message


def _message(fields: dict[str, Any]) -> object:
    return next((fields[key] for key in _TEXT_KEYS if key in fields), None)


def _is_case(item: object) -> bool:
    marks = ("prompt", "should_trigger", "expect", "reject")
    return isinstance(item, dict) and _message(item) is not None and any(m in item for m in marks)


def _read(line: Line) -> RawCase | BadLine:
    if line.error:
        return BadLine(line.number, line.error)
    try:
        return _case(line.number, line.fields)
    except ValueError as error:
        return BadLine(line.number, str(error))


def _case(line: int, fields: dict[str, Any]) -> RawCase:
    message = _message(fields)
    if not isinstance(message, str) or not message.strip():
        raise ValueError('has a case with no text under "message", "query" or "prompt"')
    message = encodable(message)
    if len(message.encode()) > MAX_MESSAGE_BYTES:
        raise ValueError("has a message over the limit of 1 MiB")
    if "should_trigger" in fields:
        triggers = _TRUTHS.get(str(fields["should_trigger"]).strip().lower())
        if triggers is None:
            raise ValueError('has a "should_trigger" that is neither true nor false')
        return RawCase(line, message, triggers_own=triggers)
    if "expect" in fields or "reject" in fields:
        return RawCase(line, message, _names(fields, "expect"), _names(fields, "reject"))
    if "prompt" in fields:
        return RawCase(line, message, triggers_own=True, is_task=True)
    raise ValueError('has a case with none of "expect", "reject" and "should_trigger"')


def _names(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    value = fields.get(key)
    names = value if isinstance(value, list) else [] if value in (None, "") else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f'has something other than a list of skill names under "{key}"')
    return tuple(names)


@dataclass(frozen=True, slots=True)
class Case:
    """With nothing to expect and nothing to reject, the message should get no skill."""

    message: str
    expect: tuple[str, ...]  # ids, as in the next two
    reject: tuple[str, ...]
    owner: str  # the skill that it was written or taught for
    path: Path | None = None  # None for a taught example
    line: int = 0

    @property
    def forbids_any(self) -> bool:
        return bool(self.reject) or not self.expect

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path else f"taught for {self.owner}"

    def forbids(self, skill: str) -> bool:
        return skill in self.reject or not (self.expect or self.reject)


@dataclass(slots=True)
class CaseSet:
    cases: list[Case] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # files and lines that cannot be read
    unknown: list[str] = field(default_factory=list)  # lines that name a skill that is not there
    other_files: list[Path] = field(default_factory=list)  # in evals/, and of no known shape


def gather_cases(library: Library, overrides: Mapping[str, Overrides] | None = None) -> CaseSet:
    """Read every skill's case files, and with *overrides* its taught examples too."""
    gathered, names = CaseSet(), {skill.id: skill.id for skill in library}
    for skill in library:
        try:
            with storage_errors(skill.folder / "evals", "read"):
                paths = [] if skill.is_single_file else case_files(skill.folder)
        except StorageError as error:
            gathered.faults.append(str(error))
            continue
        for path in paths:
            _add_file(gathered, library, names, skill, path)
    if overrides:
        gathered.cases += list(_taught(library, overrides, gathered.cases))
    return gathered


def _add_file(
    gathered: CaseSet, library: Library, names: dict[str, str], skill: Skill, path: Path
) -> None:
    try:
        entries = read_case_file(path)
    except (StorageError, LimitError) as error:
        gathered.faults.append(str(error))
        return
    if not entries:
        gathered.other_files.append(path)
    for entry in entries:
        if isinstance(entry, BadLine):
            gathered.faults.append(
                f"{path}, line {entry.line}, {entry.text}. Correct it or remove it."
            )
            continue
        for name in (*entry.expect, *entry.reject):
            try:
                names[name] = names.get(name) or library.find(name).id
            except NotFoundError as error:
                gathered.unknown.append(f"{path}, line {entry.line}: {error}")
        if case := _resolved(entry, names, skill, path):
            gathered.cases.append(case)


def _resolved(entry: RawCase, names: Mapping[str, str], skill: Skill, path: Path) -> Case | None:
    """Turn names into ids. Return None if the case does not apply to this library."""
    if entry.is_task and not skill.automatic:
        return None
    if entry.triggers_own is None:
        expect, reject = (
            tuple(dict.fromkeys(names[name] for name in group if name in names))
            for group in (entry.expect, entry.reject)
        )
        if (entry.expect or entry.reject) and not (expect or reject):
            return None
    else:
        expect, reject = ((skill.id,), ()) if entry.triggers_own else ((), (skill.id,))
    return Case(entry.message, expect, reject, skill.id, path, entry.line)


def _taught(
    library: Library, overrides: Mapping[str, Overrides], saved: list[Case]
) -> Iterator[Case]:
    """An example that `sea teach --save` also wrote to a file is one case, and not two."""
    said = {
        (wording_of(case.message), name, name in case.expect)
        for case in saved
        for name in (*case.expect, *case.reject)
    }
    for skill in library:
        for example in overrides[skill.key].examples if skill.key in overrides else ():
            if (wording_of(example.message), skill.id, example.wanted) not in said:
                own = (skill.id,)
                expect, reject = (own, ()) if example.wanted else ((), own)
                yield Case(example.message, expect, reject, skill.id)
