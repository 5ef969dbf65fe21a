"""Reading a file that may be anything: huge, a pipe, a device, or gone.

Errors here leave out the path, which the caller puts in front.
"""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

from sea.errors import LimitError, StorageError

MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_STUB_CHARS = 1024
LINK_STUB = (
    "holds only a path, as a link does when Git checks it out on Windows. "
    "Set core.symlinks to true and check it out again, or copy the skill here."
)

_LONE_PATH = re.compile(
    r"(?:\.{0,2}|~|[A-Z]:)[/\\].*|(?!\w+://)\S*[/\\]\S*|\S+\.md|[^#:\n]*[/\\]skill\.md",
    re.IGNORECASE,
)
_NOT_A_FILE = "is a pipe, a device or a folder. Replace it with a file."
_NEVER_WAIT = getattr(os, "O_NONBLOCK", 0)


def read_skill_file(path: Path | str) -> bytes:
    try:
        # Merely opening a device can act on it, and opening a pipe waits for a writer.
        status = os.stat(path)  # noqa: PTH116 - a scan passes plain strings
        if not stat.S_ISREG(status.st_mode):
            raise StorageError(_NOT_A_FILE)
        check_size(status.st_size)
        with open(path, "rb", opener=_open_without_waiting) as file:
            data = file.read(status.st_size + 1) or b""
            if len(data) > status.st_size:  # it grew meanwhile
                data += file.read(MAX_FILE_BYTES) or b""
    except OSError as error:
        raise StorageError(cannot_read(error)) from error
    check_size(len(data))
    return data


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"is over the limit of {MAX_FILE_BYTES // 2**20} MiB. "
            "Move the long parts into files beside it."
        )


def is_link_stub(text: str) -> bool:
    """`@PATH` is none: it has a host include that file."""
    is_short = len(text) <= MAX_STUB_CHARS
    return is_short and not text.startswith("@") and bool(_LONE_PATH.fullmatch(text.strip()))


def cannot_read(error: OSError) -> str:
    return f"cannot be read: {error.strerror or error}. Check that it is there and open to you."


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | _NEVER_WAIT)
