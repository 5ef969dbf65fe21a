"""The hook and MCP commands, and the entries in a host's settings that run them."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, groupby, pairwise
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

from msgspec import Struct

from sea.hosts.documents import Document, KeyPath
from sea.hosts.settings import SettingsFile, dig, list_at, mapping_at, text_at, texts_at
from sea.hosts.surroundings import Surroundings
from sea.text.patterns import lazy_pattern
from sea.text.records import Record

_LAUNCHER = Path(__file__).resolve().parent.parent / "run_hook.py"
_MCP_ARGUMENTS = ["-I", "-m", "sea", "mcp", "--home"]
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME")
# The other hosts give a server their own environment.
_FOLDER_VARIABLES = {
    "codex": ("CODEX_HOME",),
    "openclaw": ("OPENCLAW_CONFIG_PATH", "OPENCLAW_HOME", "OPENCLAW_PROFILE", "OPENCLAW_STATE_DIR"),
}
_UNINSTALLED_NOTICE = (
    '{"systemMessage": "SEA was moved or removed, and --slim is on, so the agent has no skills. '
    'Install it and run sea connect again."}'
)
_HOSTS = ("claude-code", "codex", "gemini", "openclaw")
_PROGRAM = lazy_pattern(r"(?:.*[/\\])?sea-hook(?:\.exe)?|.*[/\\]sea[/\\]run_hook\.py|sea\.hook")
# In a line: the program with its host, and then its options.
_CALL = lazy_pattern(
    rf"""((?:sea-hook(?:\.exe)?|run_hook\.py|sea\.hook)[)}}]?["']?\s+"""
    rf"""(["']?)(?:{"|".join(_HOSTS)})\2)"""
    r"([^;&|\n]*)"
)
# $(which sea-hook) and ${SEA_HOOK:-sea-hook} stand for the program.
_LOOKED_UP = lazy_pattern(r"(?:\$\((?:which|command -v) |\$\{\w+:?-)([^\s()}]*sea-hook)[)}]")
_FLAG = lazy_pattern(r"""\s+(["']?)--(?:observe|slim)\b\1""")
_BEFORE_PROGRAM = lazy_pattern(r"\w+=.*|exec|env|command|then|else|\{", re.DOTALL)
_SHELL_OPERATORS = "();<>|&\n"
# PowerShell takes typographic quotes for plain ones.
_QUOTES = "'\u2018-\u201b"
_TO_QUOTE = lazy_pattern(rf"([{_QUOTES}]+)|[^\w/:.+=\-{_QUOTES}][^{_QUOTES}]*", re.ASCII)

# "any" is the part that sh and PowerShell have in common.
Shell = Literal["sh", "powershell", "any"]


class HookCommand(Record, frozen=True):
    program: tuple[str, ...]
    host: str
    home: Path | None
    observe: bool = False
    # It also shows that SEA, and not the user, shrank the host's listing.
    slim: bool = False
    # If the user wrote it, and not `sea connect`: a line for a shell, or a process's arguments.
    written: str | tuple[str, ...] = ""
    written_for: str = ""  # the shell that its handler names

    @classmethod
    def of(cls, host: str, home: str, *, observe: bool = False) -> HookCommand:
        """Return this install's command. -I keeps a project's modules out, and -S saves time."""
        program = (Path(sys.executable).as_posix(), "-I", "-S", _LAUNCHER.as_posix())
        return cls(program, host, Path(home), observe)

    @classmethod
    def from_arguments(cls, words: Sequence[str]) -> HookCommand | None:
        """Recognise a call of any install's hook, and nothing else."""
        found = cls._in_statement(words)
        if found is None or (found._has_full_paths() and list(words) == found.arguments):
            return found
        return found.but(written=tuple(words))

    @classmethod
    def from_shell(cls, line: str, shell: str = "") -> HookCommand | None:
        found = cls._in_line(line)
        if found is None:
            return None
        forms = (found.shell, found.shell_at_start)
        if found._has_full_paths() and line in (
            form(it) for form in forms for it in get_args(Shell)
        ):
            return found
        return found.but(written=line, written_for=shell)

    @classmethod
    def _in_line(cls, line: str) -> HookCommand | None:
        if not _CALL.search(line):
            return None
        if line.startswith("& '"):  # PowerShell doubles a quote where sh would leave the string
            line = line.replace("''", "'\"'\"'")
        line = _LOOKED_UP.sub(r"\1", line)
        lexer = shlex.shlex(line, posix=True, punctuation_chars=_SHELL_OPERATORS)
        lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
        if re.search(r"\\(?:sea-hook|run_hook)", line):  # a Windows path
            lexer.escape = ""
        try:
            runs = groupby(lexer, lambda word: not word.strip(_SHELL_OPERATORS))
            statements = [list(words) for is_operator, words in runs if not is_operator]
        except ValueError:
            return None
        return next(filter(None, map(cls._in_statement, statements)), None)

    @classmethod
    def _in_statement(cls, words: Sequence[str]) -> HookCommand | None:
        words = list(dropwhile(_BEFORE_PROGRAM.fullmatch, words))
        if not words or words[0] in ("echo", "printf", "#"):
            return None
        for at, (word, after) in enumerate(pairwise(words)):
            if _PROGRAM.fullmatch(word) and after in _HOSTS:
                options = [
                    part
                    for each in words[at + 2 :]
                    for part in (each.split("=", 1) if each.startswith("--home=") else [each])
                ]
                home = dict(pairwise(options)).get("--home")
                flags = "--observe" in options, "--slim" in options
                return cls(tuple(words[: at + 1]), after, Path(home) if home else None, *flags)
            if re.fullmatch(r"-l?c|-Command", word) and (inner := cls._in_line(after)):
                return inner
        return None

    def _has_full_paths(self) -> bool:
        """Say whether it names a Python, a launcher and a home by full paths, as `of` does."""
        paths = (self.program[0], self.program[-1], self.home or "")
        return self.program[1:-1] == ("-I", "-S") and all(map(os.path.isabs, paths))

    @property
    def is_users(self) -> bool:
        """Say whether the user wrote it: it is neither `sea connect`'s nor a snippet of hooks/."""
        snippets = (self.shell("sh"), self.shell("any")) if self.program == ("sea-hook",) else ()
        return bool(self.written) and self.written not in snippets

    def with_flags(self, *, observe: bool, slim: bool) -> HookCommand:
        """Set --observe and --slim, and keep the rest of a line that the user wrote."""
        if (observe, slim) == (self.observe, self.slim):
            return self
        flags = ["--observe"] * observe + ["--slim"] * slim

        def in_line(line: str) -> str:
            return _CALL.sub(lambda it: " ".join([it[1], *flags]) + _FLAG.sub("", it[3]), line)

        written = self.written
        if isinstance(written, str):
            written = in_line(written)
        elif self.program[-1] in written:
            written = (*(each for each in written if each not in ("--observe", "--slim")), *flags)
        else:
            written = tuple(map(in_line, written))
        return self.but(observe=observe, slim=slim, written=written)

    @property
    def arguments(self) -> list[str]:
        if isinstance(self.written, tuple):
            return list(self.written)
        home = ["--home", self.home.as_posix()] if self.home else []
        flags = ["--observe"] * self.observe + ["--slim"] * self.slim
        return [*self.program, self.host, *home, *flags]

    def shell(self, shell: Shell = "sh") -> str:
        """Return a line that exits 0 even if SEA is uninstalled: 2 or 127 would block a message."""
        if shell == "sh":
            return f"{shlex.join(self.arguments)} || true"
        if shell == "any":
            return f"{' '.join(map(_quoted_inside, self.arguments))}; exit 0"
        quoted = ("'" + word.replace("'", "''") + "'" for word in self.arguments)
        return f"& {' '.join(quoted)}; exit 0"

    def shell_at_start(self, shell: Shell) -> str:
        """Return the line for SessionStart. Under --slim it tells the user if SEA is uninstalled.

        No exit status blocks that event. Where the line cannot use `||`, the host shows the error.
        """
        line = self.shell(shell)
        if not self.slim:
            return line
        if shell == "sh":
            return line.removesuffix("true") + shlex.join(["echo", _UNINSTALLED_NOTICE])
        return line.removesuffix("; exit 0")

    def handler_fields(self, shell: Shell, *, at_start: bool = False) -> dict[str, object]:
        if isinstance(self.written, tuple):
            return {"command": self.written[0], "args": list(self.written[1:])}
        named = {"shell": self.written_for} if self.written_for else {}
        line = self.shell_at_start(shell) if at_start else self.shell(shell)
        return {"command": self.written or line, **named}


def _quoted_inside(word: str) -> str:
    """Quote only the special parts: PowerShell does not run a word that starts with a quote."""
    return _TO_QUOTE.sub(lambda part: f'"{part[0]}"' if part[1] else f"'{part[0]}'", word)


def mcp_server(hook: HookCommand, project: Path | None = None) -> dict[str, object]:
    """Return the entry of SEA's MCP server. *project* is for a client that starts it elsewhere.

    Clients pass on few variables, so it names Python and each variable that moves a folder.
    """
    arguments = [*_MCP_ARGUMENTS, str(hook.home), "--host", hook.host]
    arguments += ["--project", str(project)] if project else []
    names = (*_CACHE_VARIABLES, *_FOLDER_VARIABLES.get(hook.host, ()))
    moved = {name: value for name in names if (value := os.environ.get(name))}
    return {"command": sys.executable, "args": arguments, **({"env": moved} if moved else {})}


def _is_mcp_server(entry: object) -> bool:
    arguments = entry.get("args") if isinstance(entry, dict) else None
    return isinstance(arguments, list) and arguments[: len(_MCP_ARGUMENTS)] == _MCP_ARGUMENTS


class Site(Struct, frozen=True):
    """Whose settings are meant: the user's, or those of the project at `project`."""

    surroundings: Surroundings
    project: Path | None = None

    @property
    def scope(self) -> str:
        return "project" if self.project else "user"


class Entry(Protocol):
    """Something that SEA adds to a settings file, and can take out again."""

    @property
    def file(self) -> SettingsFile: ...

    def add(self, document: Document) -> None:
        """Add it, or bring it up to date where it stands."""

    def remove(self, document: Document, before: Document | None) -> None:
        """Take it out if it is there. *before* is the file without SEA, if that is known."""


class Wiring(Struct, frozen=True):
    """All that `sea connect` can add to a host: three entries in its settings, and whole files."""

    hook: Entry
    slim: Setting
    mcp: McpServer
    own_files: Mapping[Path, bytes] = {}


class Setting(Struct, frozen=True):
    file: SettingsFile
    path: KeyPath
    value: object

    def holds(self, document: Document) -> bool:
        return bool(document.get(self.path) == self.value)

    def add(self, document: Document) -> None:
        document.put(self.path, self.value)

    def remove(self, document: Document, before: Document | None) -> None:
        if self.holds(document):
            document.restore(self.path, before)


class McpServer(Setting, frozen=True):
    def holds(self, document: Document) -> bool:
        return _is_mcp_server(document.get(self.path))

    def is_in(self, settings: Mapping[str, Any]) -> bool:
        return _is_mcp_server(dig(settings, *map(str, self.path)))

    def add(self, document: Document) -> None:
        if self.holds(document):  # keeps what the user added to it
            _merge(document, self.path, self.value)
        else:
            document.put(self.path, self.value)


def _merge(document: Document, path: KeyPath, value: object) -> None:
    if isinstance(value, dict) and isinstance(document.get(path), dict):
        for key, each in value.items():
            _merge(document, (*path, key), each)
    else:
        document.put(path, value)


class Handlers(Struct, frozen=True):
    """SEA's handlers under `hooks`: for each event, groups of one handler."""

    file: SettingsFile
    groups: Mapping[str, list[dict[str, Any]]]
    keeps_lines: bool = False  # leave a line that runs the same command, so it stays trusted

    def is_wider_than(self, settings: Mapping[str, Any]) -> bool:
        """Say whether it has an event or a tool on which *settings* do not run SEA."""
        present = {
            (event, name)
            for (_, event, place, *_), _ in sea_handlers(settings)
            for name in _matched(settings["hooks"][event][place])
        }
        return any(
            present.isdisjoint((event, each) for each in (name, "", "*", ".*"))
            for event, groups in self.groups.items()
            for group in groups
            for name in _matched(group)
        )

    def add(self, document: Document) -> None:
        # Update in place or append, since Codex keys its trust on positions in the lists.
        stale = dict(sea_handlers(document.data))
        for event, groups in self.groups.items():
            for group in groups:
                matcher = group.get("matcher")
                same = (at for at in stale if document.get((*at[:3], "matcher"), None) == matcher)
                if path := next((at for at in same if at[1] == event), None):
                    del stale[path]
                    old, wanted = document.get(path), group["hooks"][0]
                    if self.keeps_lines and _command_in(old) == _command_in(wanted):
                        wanted = wanted | {"command": old["command"]}
                    document.put(path, _updated(old, wanted))
                else:
                    document.put(("hooks", event, len(document.list_at(("hooks", event)))), group)
        for path in reversed(stale):
            _remove_handler(document, path, None)

    def remove(self, document: Document, before: Document | None) -> None:
        """A line that the user wrote stays, but not the copies that `add` made of it."""
        earlier = sea_handlers(before.data) if before else ()
        theirs = Counter(path[1] for path, command in earlier if command.is_users)
        present = list(sea_handlers(document.data))
        for place, (path, command) in reversed(list(enumerate(present))):
            ahead = sum(at[1] == path[1] and each.is_users for at, each in present[:place])
            if not command.is_users or (theirs and ahead >= theirs[path[1]]):
                _remove_handler(document, path, before)
            elif command.slim:
                kept = command.with_flags(observe=command.observe, slim=False)
                document.put(path, document.get(path) | kept.handler_fields("sh"))


def _matched(group: object) -> list[str]:
    return text_at(group, "matcher").strip("^()$").split("|")


def _updated(handler: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """If the user wrote the command and it is being kept, change only its flags."""
    old, new = _command_in(handler), _command_in(wanted)
    if old and new and old.written and new.written:
        kept = old.with_flags(observe=new.observe, slim=new.slim)
        return handler | kept.handler_fields("sh")
    return {key: value for key, value in handler.items() if key != "args"} | wanted


def _command_in(handler: object) -> HookCommand | None:
    command = text_at(handler, "command")
    if arguments := texts_at(handler, "args"):  # Claude Code then starts it without a shell
        return HookCommand.from_arguments([command, *arguments])
    return HookCommand.from_shell(command, text_at(handler, "shell"))


def _remove_handler(document: Document, path: KeyPath, before: Document | None) -> None:
    alone = len(document.get(path[:-1])) == 1
    document.remove(path[:-2] if alone else path, before)


def sea_handlers(settings: Mapping[str, Any]) -> Iterator[tuple[KeyPath, HookCommand]]:
    for event in mapping_at(settings, "hooks"):
        for group_index, group in enumerate(list_at(settings, "hooks", event)):
            for index, handler in enumerate(list_at(group, "hooks")):
                if command := _command_in(handler):
                    yield ("hooks", event, group_index, "hooks", index), command
