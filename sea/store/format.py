"""format.json: the version of the formats in a home, and the step from an older one."""

from __future__ import annotations

import logging
from pathlib import Path

from sea.config import PROJECT_TEXT, Home
from sea.documents.files import read_if_present, write_atomically
from sea.documents.git import git_output
from sea.errors import ConfigError
from sea.store.stored import format_object, parse_object

log = logging.getLogger(__name__)

FORMAT = 2


def check_format(home: Home) -> int:
    """Refuse a newer format. Return the home's own; an original or new home's is 0."""
    path = _path(home)
    data = read_if_present(path)
    if data is None:
        return 0
    try:
        written = parse_object(data).get("format")
    except ValueError:
        written = None
    if not isinstance(written, int):
        raise ConfigError(
            f'{path} should read like {{"format": {FORMAT}}}, so SEA cannot tell whether it may '
            "write here. Correct the file, or delete it if no newer SEA has used this home."
        )
    if written > FORMAT:
        raise ConfigError(
            f"{home.root} is in format {written}, and this SEA knows only format {FORMAT}. "
            "Nothing was changed. Upgrade SEA, or choose another home with --home."
        )
    return written


def migrate(home: Home) -> None:
    """No stored file is rewritten, and the mark comes last, so a killed run is just repeated."""
    _untrack_project_text(home)
    written = parse_object(read_if_present(_path(home)) or b"{}")
    write_atomically(_path(home), format_object(written | {"format": FORMAT}))


def _untrack_project_text(home: Home) -> None:
    """A .gitignore has no effect on the files that git already tracks."""
    patterns = [f":(glob){each}**" for each in PROJECT_TEXT]
    if not git_output(home.memory, "ls-files", "--", *patterns):
        return
    untrack = "rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", "--"
    if git_output(home.memory, *untrack, *patterns) is None:
        log.warning(
            "Git tracks projects' text in %s, and would not let go of it. Run this there: git %s",
            home.memory,
            " ".join([*untrack, *(f"'{each}'" for each in patterns)]),
        )
    else:
        log.warning(
            "Git tracked projects' text in %s. It is now ignored and out of the index, and the "
            "files are untouched. Earlier commits still hold it.",
            home.memory,
        )


def _path(home: Home) -> Path:
    return home.memory / "format.json"
