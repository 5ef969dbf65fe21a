"""Waiting for, and looking at, what another process or thread does."""

import time
from contextlib import suppress


def eventually(condition, timeout_s=60):
    """Return the condition's first true value. The limit is for a hang, not a check of speed."""
    until = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.02)
    return result


def files_under(folder):
    """Return each file's bytes. Start again if a writer renames its draft after the listing."""

    def read():
        with suppress(FileNotFoundError):
            return [{path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}]

    return eventually(read)[0]


def files_holding(folder, text):
    """Return the files in which the text stands, in any case."""
    wanted = text.lower().encode()
    return [path for path, data in files_under(folder).items() if wanted in data.lower()]
