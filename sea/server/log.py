"""The daemon's own log: small, free of repeats, and free of anything that a user typed."""

from __future__ import annotations

import logging
import os
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from sea.errors import SeaError, describe
from sea.text.encoding import printable

MAX_LOG_BYTES = 1 << 20
_REMEMBERED_WARNINGS = 2000


class _Handler(logging.StreamHandler[Any]):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._said: set[int] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            frames = [] if isinstance(error, SeaError) else traceback.format_tb(error.__traceback__)
            text = f"{text}\n{''.join(frames)}{describe(error)}"
        if record.levelno >= logging.WARNING:
            if hash(text) in self._said:
                return
            if len(self._said) >= _REMEMBERED_WARNINGS:
                self._said.clear()
            self._said.add(hash(text))
        super().emit(logging.makeLogRecord({"msg": printable(text), "levelname": record.levelname}))


def start_logging() -> None:
    """Log to stderr, which for a detached daemon is daemon.log."""
    logging.basicConfig(handlers=[_Handler()], level=logging.WARNING, force=True)
    own = logging.getLogger("sea")
    own.handlers.clear()
    own.setLevel(logging.INFO)


def trim_log(path: Path) -> None:
    """Cut the log in place, since stderr stays open on it. The older part is kept once."""
    with suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            path.with_suffix(".log.1").write_bytes(path.read_bytes()[-MAX_LOG_BYTES:])
            os.truncate(path, 0)
