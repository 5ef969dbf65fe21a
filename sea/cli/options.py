"""The options that every command takes, before its name or after it, and what completes them."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sea.errors import SeaError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

# The command itself says what is wrong with a path. The type only tells a shell what to offer.
ANY_PATH = click.Path(readable=False)

_GIVEN = "sea.options"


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

_SHARED = (
    ("--home", "DIR", "Where SEA keeps its files.  [env: SEA_HOME; default: ~/.sea]"),
    ("--skills", "DIRS", "Look for skills only here.  [env: SEA_SKILLS]"),
    ("--host", "HOST", "See exactly what this host's hook sees."),
    ("--project", "DIR", "Act as if run in this folder."),
    ("--agent", "NAME", "Whose usage is counted.  [env: SEA_AGENT]"),
)
_COMPLETIONS = {"DIR": _complete_folder, "DIRS": _complete_folder, "HOST": complete_host}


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
