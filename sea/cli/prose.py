"""Arguments that are free text: a message, a question, a note."""

from __future__ import annotations

import re
import sys
from itertools import pairwise

import click

from sea.errors import LimitError
from sea.text.encoding import decode
from sea.text.jsonlines import MAX_LINE_BYTES

_DASHED = re.compile(r"-[^=\s]*\s")


class ProseCommand(click.Command):
    """Takes "- a bullet" or "--force is ignored" for text. No option's name holds a space."""

    _SHIELD = "\0"  # which no real argument can hold

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for each in self.params if isinstance(each, click.Option))
        taking_a_value = {flag for each in options if not each.is_flag for flag in each.opts}
        shielded = [
            self._SHIELD + each if _DASHED.match(each) and before not in taking_a_value else each
            for before, each in pairwise(["", *args])
        ]
        rest = super().parse_args(ctx, shielded)
        ctx.params = {name: self._bared(value) for name, value in ctx.params.items()}
        return rest

    def _bared(self, value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(self._bared, value))
        return value.removeprefix(self._SHIELD) if isinstance(value, str) else value


def text_or_stdin(argument: str) -> str:
    """Return the text given, or stdin for "-". An endless one is not read to its end."""
    if argument != "-":
        return argument
    data = sys.stdin.buffer.read(MAX_LINE_BYTES + 1)
    if len(data) > MAX_LINE_BYTES:
        raise LimitError(
            f"The text on stdin is over {MAX_LINE_BYTES >> 20} MiB, far past the limit for a "
            "message (1 MiB) or a note. Give only the part that matters."
        )
    return decode(data).text.removesuffix("\n")
