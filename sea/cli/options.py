"""Options and arguments that commands share, and their completion."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sea.errors import LimitError, SeaError
from sea.text.encoding import decode
from sea.text.jsonlines import MAX_LINE_BYTES

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


Decorated = TypeVar("Decorated", bound=Callable[..., Any])

# The command itself says what is wrong with a path. The type only tells a shell what to offer.
ANY_PATH = click.Path(readable=False)

_GIVEN = "sea.options"
_SHARED = (
    ("--home", "DIR", "Where SEA keeps its files.  [env: SEA_HOME; default: ~/.sea]"),
    ("--skills", "DIRS", "Look for skills only here.  [env: SEA_SKILLS]"),
    ("--host", "HOST", "See exactly what this host's hook sees."),
    ("--project", "DIR", "Act as if run in this folder."),
    ("--agent", "NAME", "Whose usage is counted.  [env: SEA_AGENT]"),
)

_DASHED = re.compile(r"-[^=\s]*\s")


def complete_host(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    from sea.hosts.registry import AGENT_HOSTS

    return [host.name for host in AGENT_HOSTS if host.name.startswith(begun)]


def _complete_folder(
    context: click.Context, parameter: click.Parameter, begun: str
) -> list[CompletionItem]:
    return click.Path(file_okay=False).shell_complete(context, parameter, begun)


def _complete_skill(
    context: click.Context, parameter: click.Parameter, begun: str
) -> list[CompletionItem]:
    from click.shell_completion import CompletionItem

    from sea.engine import Engine

    try:
        with Engine(**context.meta.get(_GIVEN, {})) as sea:
            skills = [each for each in sea.library.skills if each.id.startswith(begun)]
    except SeaError:
        return []  # the command will say what is wrong, once it is run
    return [CompletionItem(each.id, help=each.description) for each in skills]


skill_argument = partial(click.argument, shell_complete=_complete_skill)

_COMPLETIONS = {"DIR": _complete_folder, "DIRS": _complete_folder, "HOST": complete_host}


def combined(*decorators: Callable[[Any], Any]) -> Callable[[Decorated], Decorated]:
    """Return one decorator that does what these would, written one above the other."""

    def decorate(command: Decorated) -> Decorated:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def shared_options(command: Decorated) -> Decorated:
    for flag, metavar, text in reversed(_SHARED):
        option = click.option(
            flag,
            f"shared_{flag[2:]}",  # leaves `host` and `project` free for a command's arguments
            metavar=metavar,
            help=text,
            multiple=flag == "--skills",
            expose_value=False,
            callback=_remember,
            shell_complete=_COMPLETIONS.get(metavar),
        )
        command = option(command)
    return command


def given_options() -> dict[str, Any]:
    """Return the shared options that were given, named as `Engine` takes them."""
    return dict(click.get_current_context().meta.get(_GIVEN, {}))


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if isinstance(value, tuple):
        value = os.pathsep.join(value)
    if value:
        context.meta.setdefault(_GIVEN, {})[option.opts[0][2:]] = value


class ProseCommand(click.Command):
    """Reads "- a bullet" or "--force is ignored" as text, since no option's name has a space."""

    _TEXT_MARK = "\0"  # which no real argument can hold

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for each in self.params if isinstance(each, click.Option))
        taking_a_value = {flag for each in options if not each.is_flag for flag in each.opts}
        marked = [
            self._TEXT_MARK + each if _DASHED.match(each) and before not in taking_a_value else each
            for before, each in pairwise(["", *args])
        ]
        rest = super().parse_args(ctx, marked)
        ctx.params = {name: self._unmarked(value) for name, value in ctx.params.items()}
        return rest

    def _unmarked(self, value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(self._unmarked, value))
        return value.removeprefix(self._TEXT_MARK) if isinstance(value, str) else value


def text_or_stdin(argument: str) -> str:
    """Return the text given, or stdin for "-". Reading stops at the size limit."""
    if argument != "-":
        return argument
    data = sys.stdin.buffer.read(MAX_LINE_BYTES + 1)
    if len(data) > MAX_LINE_BYTES:
        raise LimitError(
            f"The text on stdin is over {MAX_LINE_BYTES >> 20} MiB, far past the limit for a "
            "message (1 MiB) or a note. Give only the part that matters."
        )
    return decode(data).text.removesuffix("\n")
