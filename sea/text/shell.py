"""Finding the commands that a shell line runs, leaving out quoted text and here-documents."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from sea.text.patterns import lazy_pattern

Words = tuple[str, ...]

# What is read of a line, before and after its here-documents are taken out.
MAX_WHOLE_LENGTH, MAX_LENGTH = 500_000, 20_000
MAX_COMMANDS = 50

_HERE_DOCUMENT = lazy_pattern(
    r"""(?sx) (?<!<) <<-? [ \t]*+ \\?['"]? (?P<end>[A-Za-z_][\w-]*+) ['"]? (?P<rest>[^\n]{0,1000}+)
    \n .*? (?: (?<=\n) [ \t]*+ (?P=end) (?![^\r\n)]) | \Z )"""
)
_QUOTED = r"""'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\\."""
_WORD = rf"""(?:[^\s'"\\;&|()<>`]++|{_QUOTED})++"""
_TOKEN = lazy_pattern(
    rf"""(?sx) \\\r?\n | \#[^\n]*+ | (?:\d|&)?[<>]++[&|]? [ \t]*+ (?:{_WORD})?
    | (?P<word>{_WORD}) | (?P<end>[;&|()`\n]++)"""
)
_QUOTES = lazy_pattern(f"(?s){_QUOTED}")
_ASSIGNMENT = lazy_pattern(r"[A-Za-z_]\w*\+?=")
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell"}
_SCRIPT_OPTION = lazy_pattern(r"(?i)-[a-z]{0,3}c|-command")
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"}
# Programs that run the rest of their line, each with its options that take a value.
_WRAPPERS = {
    "command": "",
    "doas": "-u",
    "env": "-u -C",
    "exec": "",
    "nice": "-n",
    "nohup": "",
    "rtk": "",
    "stdbuf": "",
    "sudo": "-u -g -C -D",
    "time": "",
    "timeout": "-s -k",
    "xargs": "-I -n -P -L -d",
}
# Options that may stand between a program and its subcommand, and take a value.
_LEADING_OPTIONS = {
    "git": "-C -c --git-dir --work-tree",
    "gh": "-R --repo",
    "kubectl": "-n --namespace --context --kubeconfig",
    "npm": "--prefix -w --workspace",
    "pnpm": "-C --dir -F --filter",
    "yarn": "--cwd",
}


def simple_commands(line: str, *, depth: int = 2) -> list[Words]:
    """Return the words of each command in *line*, unquoted, from its program's bare name on.

    `cd x && A=1 sudo /bin/git -C y add .` gives ("cd", "x") and ("git", "add", ".").
    """
    commands: list[Words] = []
    for words in filter(None, map(_unwrapped, islice(_split(line), MAX_COMMANDS))):
        options = enumerate(words[1:-1], 2) if depth and words[0] in _SHELLS else ()
        script = next((words[at] for at, each in options if _SCRIPT_OPTION.fullmatch(each)), "")
        commands += simple_commands(script, depth=depth - 1) if script else [words]
    return commands[:MAX_COMMANDS]


def _split(line: str) -> Iterator[list[str]]:
    if "<<" in line:
        line = _HERE_DOCUMENT.sub(r"\g<rest>\n", line[:MAX_WHOLE_LENGTH])
    words: list[str] = []
    for word, end in _TOKEN.findall(line[:MAX_LENGTH] + "\n"):
        if word:
            words.append(_QUOTES.sub(_unquoted, word))
        elif end and words:
            yield words
            words = []
    if words:  # a quote was left open
        yield words


def _unquoted(found: re.Match[str]) -> str:
    mark, text = found[0][0], found[0][1:]
    if mark == "\\":
        return found[0] if text.isalnum() else text  # a Windows path keeps its separators
    return text.removesuffix(mark)


def _unwrapped(words: list[str]) -> Words:
    at = 0
    while at < len(words):
        program = words[at].replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
        if program in _KEYWORDS or _ASSIGNMENT.match(words[at]):
            at += 1
        elif program in _WRAPPERS and words[at : at + 2] != ["command", "-v"]:
            at = _after_options(words, at + 1, _WRAPPERS[program]) + (program == "timeout")
        elif program in _LEADING_OPTIONS:
            return program, *words[_after_options(words, at + 1, _LEADING_OPTIONS[program]) :]
        else:
            return program, *words[at + 1 :]
    return ()


def _after_options(words: list[str], at: int, with_value: str) -> int:
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in with_value.split() else 1
    return at
