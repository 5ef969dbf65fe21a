"""Taking over a home that the original six scripts kept."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import fill

from msgspec import Struct

from sea.errors import StorageError
from sea.store.files.folders import OriginFolder, all_folders
from sea.store.files.layout import Layout
from sea.store.metadata import PROFILE_FILE, WrittenProfile
from sea.store.stored import format_object
from sea.text.encoding import decode
from sea.text.files import file_stamp, read_if_present, write_atomically

NOTICE_FILE = "imported.txt"

_OLD_MODELS = """\
    [embedding]
    backend = "ollama"
    model = "all-minilm"

    [judge]
    backend = "openai"
    url = "http://localhost:18080/v1"
    model = "MiniMax-M2.5\""""


class OriginalHome(Struct, frozen=True):
    home: Layout
    folders: tuple[str, ...]  # of state
    profiles: dict[str, WrittenProfile] = {}
    listed: tuple[str, ...] | None = None  # SEA_SKILLS, if it could be read
    problems: tuple[str, ...] = ()

    @classmethod
    def read(cls, home: Layout) -> OriginalHome | None:
        """Return None for a home with no sign of the original scripts."""
        scripts = home.scripts
        folders = tuple(
            folder.name
            for folder in all_folders(home.memory)
            if folder.parent == home.memory and _is_hand_made(folder)
        )
        if not folders and not scripts.is_dir():
            return None
        problems: list[str] = []
        profiles = _read_profiles(scripts / "tier2_scorer.py", problems)
        listed = _read_listed(scripts / "embedding_indexer.py", problems)
        return cls(home, folders, profiles, listed, tuple(problems))

    def import_profiles(self) -> None:
        """A profile that exists already is a person's, and stays."""
        folders = OriginFolder(self.home.memory, "")
        for skill_id, profile in self.profiles.items():
            folder = folders.find(skill_id)
            folders.take(folder)
            if read_if_present(folder / PROFILE_FILE) is None:
                write_atomically(folder / PROFILE_FILE, format_object(profile.to_dict()))

    def notice(self) -> str:
        """What a person should know, once."""
        home = self.home
        lines = [f"{home.root} was kept by the original SEA scripts, and opens as it is."]
        if self.folders:
            lines.append(_item("State, logs and versions were kept for:", self.folders))
        if self.profiles:
            where = f"skill-memory/<id>/{PROFILE_FILE}"
            heading = f"SKILL_DESCRIPTIONS was imported into {where}, which you can edit, for:"
            lines.append(_item(heading, tuple(self.profiles)))
        if unlisted := self._unlisted():
            heading = "These were not in SEA_SKILLS, and are now routed too (`sea mute` stops one):"
            lines.append(_item(heading, unlisted))
        lines += [f"- {problem}" for problem in self.problems]
        lines += [
            "- Stop the old watcher (skill_watcher.py --daemon), which would make versions of its",
            "  own. `sea watch` takes its place.",
            "- SEA would not see a mute made by the old scripts from now on. `sea scripts` backs",
            "  them up, and puts in their place six that take the same command lines.",
            "- SEA now embeds in its own process and needs no judge. To go on with Ollama and",
            f"  MiniMax, put this in {home.config}:",
            "",
            _OLD_MODELS,
        ]
        return "\n".join(lines)

    def _unlisted(self) -> tuple[str, ...]:
        if self.listed is None:
            return ()
        present = {path.parent.name for path in self.home.skills.glob("*/SKILL.md")}
        return tuple(sorted(present - set(self.listed)))


def _is_hand_made(folder: Path) -> bool:
    state, versions = _peek(folder / "state.json"), _peek(folder / "versions.json")
    if b'"derived_topics"' in state or b'"places"' in versions:  # fields that only SEA writes
        return False
    return bool(state or versions or file_stamp(folder / "activation-log.jsonl"))


def _peek(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _item(heading: str, names: tuple[str, ...]) -> str:
    text = f"{heading} {', '.join(names)}"
    return fill(text, 96, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)


class _Script:
    """An old script, parsed and never run. What cannot be read is added to *problems*."""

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


def _read_profiles(path: Path, problems: list[str]) -> dict[str, WrittenProfile]:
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


def _read_listed(path: Path, problems: list[str]) -> tuple[str, ...] | None:
    """Read SEA_SKILLS, if it is there."""
    script = _Script(path, problems)
    parts = map(script.literal, script.parts_of("SEA_SKILLS"))
    lists = [part for part in parts if isinstance(part, list)]
    return tuple(str(each) for part in lists for each in part) if lists else None
