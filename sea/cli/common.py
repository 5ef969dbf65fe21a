"""What the commands share: an open `Engine`, progress, and printing that is safe for any text."""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from itertools import accumulate, takewhile, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self

import click

from sea.cli.narrowing import refuse_misleading_options
from sea.cli.options import given_options, shared_options
from sea.engine import Engine
from sea.phrases import with_tilde
from sea.text.encoding import encodable, printable

if TYPE_CHECKING:
    from rich.progress import Progress

Arguments = ParamSpec("Arguments")

# JSON allows these unescaped, but terminals act on them, or readers take them for line ends.
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_CODE_OR_CHARACTER = re.compile(r"\x1b\[\d+m|.")
_GAP = "  "
_MIN_CLIPPED = 10  # columns

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_QUIET_S = 0.5
_LINE_EVERY_S = 5.0


def with_sea(command: Callable[Concatenate[Engine, Arguments], None]) -> Callable[Arguments, None]:
    """Give *command* the shared options and the `Engine` that they describe. Apply it first."""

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


class Styled(str):
    """Text that is safe for a terminal, with escape codes for its style. A pipe gets none."""

    def __add__(self, other: str) -> Styled:
        return Styled(super().__add__(_safe(other)))

    def __str__(self) -> str:
        return click.unstyle(self[:])


def styled(text: object, style: str = "") -> Styled:
    """*style* has any of "bold", "dim" and a colour."""
    safe, words = printable(str(text)).expandtabs(), style.split()
    if not (safe and style) or os.environ.get("TERM") == "dumb":
        return Styled(safe)
    colour = None if os.environ.get("NO_COLOR") or words[-1] in ("bold", "dim") else words[-1]
    bold, dim = "bold" in words or None, "dim" in words or None
    return Styled(click.style(safe, fg=colour, bold=bold, dim=dim))


def _safe(value: object) -> Styled:
    return value if isinstance(value, Styled) else styled(value)


def say(text: object = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a line, unwrapped, so that paths and commands in it can be copied."""
    click.echo(styled(text, style) if style else _safe(text), err=stderr)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, clip: str | None = None
) -> None:
    """Print plain values or `styled` ones. If *clip* heads the last column, it is cut to fit.

    In a pipe a row stays one line, for grep.
    """
    table = [list(map(_safe, row)) for row in rows]
    if any(map(str.strip, headings)):
        table.insert(0, [styled(each.strip(), "dim") for each in headings])
    widths = [max(map(_width, column)) for column in zip_longest(*table, fillvalue="")]
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    room = columns - sum(widths[:-1]) - len(_GAP) * len(widths[:-1])
    if clip == headings[-1] and room >= _MIN_CLIPPED:
        table = [[*row[:-1], _clipped(row[-1], room)] for row in table]
    elif table and (widths[-1] > room or any("\n" in cell for row in table for cell in row)):
        _print_wrapped(table, min(columns, 10_000), clip=clip == headings[-1])
        return
    for row in table:
        padded = (cell + " " * (to - _width(cell)) for cell, to in zip(row, widths, strict=False))
        click.echo(_GAP.join(padded).rstrip())


def _width(cell: str) -> int:
    if (plain := click.unstyle(cell)).isascii():
        return len(plain)
    from rich.cells import cell_len

    return cell_len(plain)


def _clipped(cell: Styled, room: int) -> Styled:
    text = cell.replace("\n", " ")
    if _width(text) <= room:
        return Styled(text)
    parts = _CODE_OR_CHARACTER.findall(text)
    used = zip(parts, accumulate(map(_width, parts)), strict=True)
    kept = "".join(part for part, _ in takewhile(lambda each: each[1] < room, used))
    return Styled(kept + click.style("…"))  # which also ends the style that was cut short


def _print_wrapped(rows: Sequence[Sequence[Styled]], width: int, *, clip: bool) -> None:
    """rich is slow to import, so it is used only for a table that must be wrapped."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    out, table = Console(width=width), Table(box=None, pad_edge=False, show_header=False)
    for row in rows:
        table.add_row(*map(Text.from_ansi, row))
    for column in table.columns:
        column.overflow = "fold"
    if clip:
        last = table.columns[-1]
        table.expand, last.no_wrap, last.overflow, last.ratio = True, True, "ellipsis", 1
    for line in out.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def print_diff(lines: Iterable[str], *, indent: str = "") -> None:
    for line in lines:
        say(indent + line, _DIFF_STYLES.get(line[:1], ""))


def short_path(path: Path | str) -> str:
    """Relative to the working folder, else with "~". Text that is no path stays as it is."""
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
