"""How warnings and errors reach the person at the terminal."""

from __future__ import annotations

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from sea.errors import SeaError, UsageError
from sea.text.encoding import printable


class _WarningPrinter(logging.Handler):
    """Says each thing once, on stderr."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage())
        if text not in self._said:
            self._said.add(text)
            is_warning = record.levelno >= logging.WARNING
            label = click.style("Warning: ", fg="yellow") if is_warning else ""
            click.echo(label + text, err=True, color=False if os.environ.get("NO_COLOR") else None)


@contextmanager
def reporting() -> Iterator[None]:
    """Print SEA's warnings, and turn its errors into one line and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page must not end a command
    logger, printer = logging.getLogger("sea"), _WarningPrinter()
    logger.setLevel(logging.INFO)
    logger.addHandler(printer)
    try:
        yield
    except SeaError as error:
        kind = click.UsageError if isinstance(error, UsageError) else click.ClickException
        raise kind(printable(str(error))) from error
    finally:
        logger.removeHandler(printer)
