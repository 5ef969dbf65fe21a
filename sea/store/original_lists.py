"""The lists that people kept in two of the original scripts. The code is parsed, and never run."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sea.documents.files import read_if_present
from sea.documents.text import decode
from sea.errors import StorageError
from sea.store.profile import WrittenProfile


class _Script:
    """The top-level statements of an old script. What cannot be read is added to *problems*."""

    def __init__(self, path: Path, problems: list[str]) -> None:
        self._path, self._problems = path, problems
        self._statements: list[ast.stmt] = []
        try:
            with warnings.catch_warnings(action="ignore"):  # such as of an old "\d"
                self._statements = ast.parse(decode(read_if_present(path) or b"").text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError, StorageError) as error:
            problems.append(f"{path} does not parse ({error}), so nothing was imported from it.")

    def parts_of(self, name: str) -> list[ast.expr]:
        """What a list or dict was set to, then each list or dict that was added to it."""
        parts: list[ast.expr] = []
        for statement in self._statements:
            match statement:
                case ast.Assign([ast.Name(target)], value) if target == name:
                    parts = [value]
                case ast.AnnAssign(ast.Name(target), _, value) if target == name and value:
                    parts = [value]
                case ast.AugAssign(ast.Name(target), _, value) if target == name:
                    parts.append(value)
                case ast.Assign([ast.Subscript(ast.Name(target), key)], value) if target == name:
                    parts.append(ast.Dict([key], [value]))
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(target), method), [value])) if (
                    target == name and method in ("append", "extend", "update")
                ):
                    parts.append(ast.List([value]) if method == "append" else value)
        return parts

    def entries_of(self, name: str) -> Iterator[tuple[ast.expr | None, ast.expr]]:
        for part in self.parts_of(name):
            if isinstance(part, ast.Dict):
                yield from zip(part.keys, part.values, strict=True)
            else:
                self.pass_over(part)

    def literal(self, node: ast.expr | None) -> object:
        """The value of text, or of lists, dicts, sums and `dict(a=…)` of it; else None."""
        with suppress(RecursionError):  # a sum of some hundred strings
            return self._value(node)
        if node:
            self.pass_over(node)
        return None

    def _value(self, node: ast.expr | None) -> object:
        match node:
            case ast.Constant(value):
                return value if isinstance(value, str) else None
            case ast.Call(ast.Name("dict"), [], keywords):
                return {each.arg: self._value(each.value) for each in keywords}
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return {str(self._value(key)): self._value(value) for key, value in pairs}
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [each for each in map(self._value, items) if each is not None]
            case ast.BinOp(left, ast.Add(), right):
                with suppress(TypeError):
                    return self._value(left) + self._value(right)  # type: ignore[operator]
        if node:
            self.pass_over(node)
        return None

    def pass_over(self, node: ast.expr) -> None:
        problem = f"{self._path}, line {node.lineno}, is not plain data, and was not imported."
        if problem not in self._problems:
            self._problems.append(problem)


def read_profiles(path: Path, problems: list[str]) -> dict[str, WrittenProfile]:
    """Read SKILL_DESCRIPTIONS."""
    script, profiles = _Script(path, problems), {}
    for key, value in script.entries_of("SKILL_DESCRIPTIONS"):
        match script.literal(key), script.literal(value):
            case str(skill_id), dict(fields):
                plain = {str(k): v for k, v in fields.items() if isinstance(v, str | list)}
                profiles[skill_id] = WrittenProfile.salvage(plain)
            case _:
                script.pass_over(value)
    return profiles


def read_listed(path: Path, problems: list[str]) -> tuple[str, ...] | None:
    """Read SEA_SKILLS, if it is there."""
    script = _Script(path, problems)
    parts = map(script.literal, script.parts_of("SEA_SKILLS"))
    lists = [part for part in parts if isinstance(part, list)]
    return tuple(str(each) for part in lists for each in part) if lists else None
