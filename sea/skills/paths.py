"""The `paths` key, which keeps a skill for work on certain files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePath
from typing import Any

_MAX_PATTERNS = 100  # with their braces spelt out
_MAX_PATTERN_CHARS = 500  # each pair of braces costs a pass over the whole of it
_MAX_FILES = 200
_MAX_PARTS = 32

_LISTED = re.compile(r"(?:\{[^{}]*+\}|[^,\n])++")
_BRACES = re.compile(r"\{([^{}]*+)\}")
# Chinese, Japanese and Korean text touches a path, and is part of it only at a slash or a dot.
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f"
# Not compiled here: its ranges take 7 ms, which every command would pay.
_WORD = (
    rf"(?:[^\W{_CJK}]|[.~/\\+-]"
    rf"|(?<=[/\\])[{_CJK}]++(?=[\w-]{{0,100}}[./\\])"
    rf"|(?<![{_CJK}])[{_CJK}]++(?=[/\\]|\.\w))++"
)
_SEPARATOR = re.compile(r"[/\\]")


def file_patterns(fields: Mapping[str, Any]) -> tuple[str, ...]:
    """Read `paths`: a list, or one text with commas. One that matches all is no limit."""
    written = fields.get("paths")
    texts = written if isinstance(written, list) else [written]
    listed = (each for text in texts if isinstance(text, str) for each in _LISTED.findall(text))
    patterns = tuple(filter(None, (each.strip(" \t\"'") for each in listed)))
    return () if any(not each.strip("*/") for each in patterns) else patterns


def in_play(patterns: Sequence[str], texts: Iterable[str]) -> bool:
    """Say whether *texts* name a file that *patterns* cover. With no patterns, anything does.

    People give a path from wherever they stand, or only the file's name, so either will do.
    """
    if not patterns:
        return True
    globs = _globs(tuple(patterns))
    text = "\n".join(texts)
    for part in {part for glob in globs for part in glob if not part.isascii()}:
        text = re.sub(rf"(?<=[{_CJK}])(?={re.escape(part)})", " ", text)
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(_WORD, text))
    exact = {glob[-1] for glob in globs}  # such as Dockerfile, which looks like a word
    files = [word for word in words if word.lower() in exact or re.search(r"[./\\]", word)]
    return any(_covers(glob, _parts(file)) for file in files[:_MAX_FILES] for glob in globs)


def covers(patterns: Sequence[str], path: PurePath, root: PurePath | None = None) -> bool:
    """Say whether *patterns* cover a file, by its path alone. *root* is the project's."""
    if root and path.is_relative_to(root):
        path = path.relative_to(root)
    file = _parts(str(path))
    return any(_covers(glob, file, by_name=False) for glob in _globs(tuple(patterns)))


@lru_cache(maxsize=1024)
def _globs(patterns: tuple[str, ...]) -> list[list[str]]:
    return list(filter(None, map(_parts, _spelt_out(patterns))))


def _spelt_out(patterns: Sequence[str]) -> list[str]:
    waiting = [each for each in patterns[:_MAX_PATTERNS] if len(each) <= _MAX_PATTERN_CHARS]
    done: list[str] = []
    while waiting:
        pattern = waiting.pop(0)
        if braces := _BRACES.search(pattern):
            before, after = pattern[: braces.start()], pattern[braces.end() :]
            choices = braces[1].split(",")[: _MAX_PATTERNS - len(waiting) - len(done)]
            waiting += [before + choice + after for choice in choices]
        elif not pattern.startswith("!"):
            done.append(pattern)
    return done


def _parts(path: str) -> list[str]:
    return [part for part in _SEPARATOR.split(path.lower()) if part not in ("", ".")][-_MAX_PARTS:]


def _covers(glob: list[str], file: list[str], *, by_name: bool = True) -> bool:
    if by_name and len(file) == 1 and glob[-1].strip("*") and fnmatchcase(file[0], glob[-1]):
        return True
    reached = set(range(len(file)))  # how many of the file's parts can have been used up
    for part in glob:
        if part == "**":
            reached = set(range(min(reached), len(file) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(file) and fnmatchcase(file[at], part)}
        if not reached:
            return False
    return True  # as in .gitignore, a folder covers all that is in it
