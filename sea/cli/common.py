"""What the commands share: an open `Engine`, progress, and printing that is safe for any text."""

from __future__ import annotations

import functools
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self

import click

from sea.cli.options import given_options, refuse_misleading_options, shared_options
from sea.engine import Engine
from sea.phrases import with_tilde
from sea.text.encoding import encodable, printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.text import Text

Arguments = ParamSpec("Arguments")

# JSON lets these through, but terminals obey them or readers end a line at them.
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_QUIET_S = 0.5
_LINE_EVERY_S = 5.0


def with_sea(command: Callable[Concatenate[Engine, Arguments], None]) -> Callable[Arguments, None]:
    """Give *command* the shared options and the `Engine` that they describe. Goes next to `def`."""

    @functools.wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        with Engine(**given_options()) as sea, ProgressBar() as bar:
            sea.progress = bar
            refuse_misleading_options(sea)
            command(sea, *args, **kwargs)

    return shared_options(run)


def print_json(value: Any) -> None:
    """Print one line of UTF-8, with paths and times as text, and no raw control character."""
    line = encodable(json.dumps(value, ensure_ascii=False, default=_as_text))
    click.echo(_RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", line).encode())


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def console(*, stderr: bool = False) -> Console:
    """Return a console that takes strings as they are, with no markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def styled(text: object, style: str = "") -> Text:
    from rich.text import Text

    return Text(printable(str(text)), style)


def say(text: object = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a line, unwrapped, so that paths and commands in it can be copied."""
    if style:
        console(stderr=stderr).print(styled(text, style), soft_wrap=True)
    else:  # spares short commands the import of rich
        click.echo(printable(str(text)).expandtabs(), err=stderr)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, clip: str | None = None
) -> None:
    """Print plain values or `styled` ones. The column headed *clip* is cut to fit one line."""
    from rich.table import Table
    from rich.text import Text

    out = console()
    clipping = clip in headings and out.is_terminal
    table = Table(
        box=None,
        pad_edge=False,
        header_style="dim",
        show_header=any(map(str.strip, headings)),
        expand=clipping,
    )
    for heading in headings:
        if clipping and heading == clip:
            table.add_column(heading, no_wrap=True, overflow="ellipsis", ratio=1)
        else:
            table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else styled(cell) for cell in row))
    # In a pipe, a row stays one line, for grep.
    width = out.width if out.is_terminal else 10_000
    for line in out.render_lines(table, out.options.update_width(width), pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def print_diff(lines: Iterable[str], *, indent: str = "") -> None:
    for line in lines:
        say(indent + line, _DIFF_STYLES.get(line[:1], ""))


def short_path(path: Path | str) -> str:
    """Text, such as where the store keeps something, is shortened only if it is a path."""
    with suppress(ValueError, OSError):
        return str(Path(path).relative_to(Path.cwd()))
    return with_tilde(path)


class ProgressBar:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._label: str | None = None
        self._next_report = 0.0

    def __call__(self, label: str, done: int, total: int, /) -> None:
        now = time.monotonic()
        if label != self._label:
            self.close()
            self._label, self._next_report = label, now + _QUIET_S
        if done >= total:
            self.close()
        elif now >= self._next_report and sys.stderr.isatty():
            bar = self._bar = self._bar or _start_bar(label)
            bar.update(bar.task_ids[0], completed=done, total=total)
        elif now >= self._next_report:
            click.echo(f"{label}: {done:,} of {total:,}", err=True)
            self._next_report = now + _LINE_EVERY_S

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = self._label = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _start_bar(label: str) -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(label)
    bar.start()
    return bar
