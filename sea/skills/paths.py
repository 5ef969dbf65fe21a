"""The `paths` key, which keeps a skill for work on certain files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any

from sea.text.patterns import lazy_pattern

_MAX_PATTERNS = 100  # with their braces spelt out
MAX_PATTERN_CHARS = 500
_MAX_FILES = 200
_MAX_PARTS = 32
_MAX_NAMED = 20
_END = 2000  # characters at each end of a long message, where its request stands

_LISTED = re.compile(r"(?:\{[^{}]*+\}|[^,\n])++")
# Chinese, Japanese and Korean text touches a path, and is part of it only at a slash or a dot.
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f"
# Not compiled here: its ranges take 7 ms, which every command would pay.
_WORD = (
    rf"(?:[^\W{_CJK}]|[.~/\\+-]"
    rf"|(?<=[/\\])[{_CJK}]++(?=[\w-]{{0,100}}[./\\])"
    rf"|(?<![{_CJK}])[{_CJK}]++(?=[/\\]|\.\w))++"
)
_MAY_NAME_FILE = lazy_pattern(r"[./\\]\w|[a-z]file\b")  # or one such as Dockerfile
_PRODUCT = lazy_pattern(r"(?i)(?:node|next|nuxt|nest|vue|react|express|three|d3|chart|p5)\.js")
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
    for part in {part for each in globs for part in each.split("/") if not part.isascii()}:
        text = re.sub(rf"(?<=[{_CJK}])(?={re.escape(part)})", " ", text)
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(_WORD, text))
    names = tuple(name for each in globs if (name := each.rpartition("/")[2]).strip("*"))
    # A name such as Dockerfile looks like a word.
    files = [_normal(each) for each in words if each.lower() in names or re.search(r"[./\\]", each)]
    by_path, by_name = _matcher(globs), _matcher(globs + names)
    return any((by_path if "/" in each else by_name)(each) for each in files[:_MAX_FILES])


def covers(patterns: Sequence[str], path: PurePath, root: PurePath | None = None) -> bool:
    """Say whether *patterns* cover a file, by its path alone. *root* is the project's."""
    return bool(patterns) and _matcher(_globs(tuple(patterns)))(_from_root(path, root))


@lru_cache(maxsize=16)  # each skill with `paths` asks about the same few
def _from_root(path: PurePath, root: PurePath | None) -> str:
    return _normal(str(path.relative_to(root) if root and path.is_relative_to(root) else path))


def files_named(text: str) -> list[str]:
    """Return the words of *text* that look like a file's name or path."""
    if not _MAY_NAME_FILE.search(text):
        return []
    ends = text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}"
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(_WORD, ends))
    names = (word for word in words if _MAY_NAME_FILE.search(word) and not _PRODUCT.fullmatch(word))
    return list(names)[:_MAX_NAMED]


def is_named_by(patterns: Sequence[str], name: str) -> bool:
    """Like `covers`, but a file that a pattern spells out is known without its folders."""
    globs, file = _globs(tuple(patterns)), _normal(name)
    return _matcher(globs)(file) or any(each.endswith(f"/{file}") for each in globs)


@lru_cache(maxsize=1024)
def _globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    import bracex

    short = (each.replace("\\", "/") for each in patterns if len(each) <= MAX_PATTERN_CHARS)
    # A range such as {1..99999999} would take minutes to spell out.
    plain = (each.replace("..", r"\.\.") for each in short if not each.startswith("!"))
    spelt_out = (one for each in plain for one in bracex.iexpand(each, limit=0))
    return tuple(filter(None, map(_normal, islice(spelt_out, _MAX_PATTERNS))))


@lru_cache(maxsize=1024)
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """As in .gitignore, a pattern holds at any depth, and a folder covers all that is in it."""
    from wcmatch import glob  # slow to import, and few skills have `paths`

    anywhere = [f"**/{each.removesuffix('/**')}{below}" for each in globs for below in ("", "/**")]
    return glob.compile(anywhere, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX).match


def _normal(path: str) -> str:
    parts = [part for part in _SEPARATOR.split(path.lower()) if part not in ("", ".", "..")]
    return "/".join(parts[-_MAX_PARTS:])
