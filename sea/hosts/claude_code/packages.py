"""A monorepo's packages, whose `.claude/skills` Claude Code loads once it touches a file there."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sea.hosts.events import HookEvent
from sea.hosts.host import is_git_ignored, is_inside
from sea.hosts.transcripts import LONGEST_TAIL_BYTES, Tally, parse_row
from sea.hosts.values import path_at

_MOST_PATHS = 50
_MOST_DEPTH = 32
_SEARCHED_CHARACTERS = 20_000
# The second finds a path that touches Chinese or Japanese text, where no space sets it apart.
_WORDS = re.compile(r"[\w.:@/\\+-]+"), re.compile(r"[\w.:@/\\+-]+", re.ASCII)


def entered(event: HookEvent, started: Path, known: Collection[str], since: int) -> list[str]:
    """The transcript says which it has loaded. Those that it is about to work in count too."""
    started = Path(os.path.realpath(started))
    here = Path(os.path.realpath(event.cwd or started))
    paths = [here, *(Path(os.path.realpath(here / each)) for each in event.paths)]
    paths += [base / each for each in _paths_in(event.message) for base in {here, started}]

    def is_new(folder: Path) -> bool:
        return (
            started in folder.parents
            and folder.relative_to(started).as_posix() not in known
            and os.path.isdir(folder / ".claude/skills")  # noqa: PTH112 - Path.is_dir can raise
            and is_inside(folder, started)
        )

    folders = dict.fromkeys(each for path in paths for each in _own_folders(path, started))
    found = [each for each in folders if is_new(each) and not is_git_ignored(each, started)]
    if event.kind == "message" and event.transcript:
        found += filter(is_new, _loaded(event.transcript, since))
    return [each.relative_to(started).as_posix() for each in dict.fromkeys(found)]


def _paths_in(message: str) -> list[str]:
    words = (word for each in _WORDS for word in each.findall(message[:_SEARCHED_CHARACTERS]))
    paths = (word.lstrip("@").rstrip(".:") for word in words if "/" in word or os.sep in word)
    return list(dict.fromkeys(paths))[:_MOST_PATHS]


def _own_folders(path: Path, started: Path) -> Iterator[Path]:
    """Yield the folders on the way down to *path*, as far as they are this project's own."""
    path, folder = Path(os.path.normpath(path)), started
    for part in path.parts[len(started.parts) :][:_MOST_DEPTH] * path.is_relative_to(started):
        folder /= part
        if part == "node_modules" or os.path.lexists(folder / ".git"):
            return
        yield folder


def _loaded(transcript: Path, since: int) -> Iterator[Path]:
    if not os.path.isfile(transcript):  # noqa: PTH113 - is_file can raise; a pipe would never end
        return
    with suppress(OSError), transcript.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(since if since <= size else 0, size - LONGEST_TAIL_BYTES))
        rows = (parse_row(line, Tally()) for line in file if b'"dynamic_skill"' in line)
        for skills in filter(None, (path_at(row, "attachment", "skillDir") for row in rows)):
            yield Path(os.path.realpath(skills.parent.parent))
