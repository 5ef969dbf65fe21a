"""The `sea` command, and how it reports warnings and errors.

A subcommand's module is imported only when it is run.
"""

from __future__ import annotations

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from sea.cli.options import shared_options
from sea.errors import SeaError, UsageError, did_you_mean
from sea.text.encoding import printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# group: {command: (where it is under sea.cli, its line in --help)}
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Route": {
        "route": ("route:route", "Show which skills a message would get."),
        "list": ("listing:list_skills", "List the skills that loaded, and those that did not."),
        "index": ("listing:index", "Build the index now."),
    },
    "Agents": {
        "connect": ("connect:connect", "Put SEA on every message of an agent host."),
        "disconnect": ("connect:disconnect", "Undo what connect did."),
        "daemon": ("servers:daemon", "Start, stop or look at the process that answers the hook."),
        "mcp": ("servers:mcp", "Serve skills and notes over the Model Context Protocol."),
        "serve": ("serve:serve", "Answer gateways over HTTP."),
        "token": ("serve:token", "Add, list or revoke the tokens of its tenants."),
    },
    "Control": {
        "status": ("status:status", "Show the library at a glance, or one skill."),
        "mute": ("control:mute", "Keep skills from firing."),
        "unmute": ("control:unmute", "Let muted skills fire again."),
        "pin": ("control:pin", "Bring a skill always, or with certain files or commands."),
        "unpin": ("control:unpin", "Remove a skill's pins."),
        "reset": ("control:reset", "Clear a skill's counters, mute and what was learned."),
        "add": ("install:add", "Install a skill from a folder or a git repository."),
        "update": ("install:update", "Get the authors' changes to installed skills."),
        "remove": ("install:remove", "Move an installed skill to the trash."),
        "enrich": ("install:enrich", "Have a model write triggers for skills that have none."),
    },
    "Versions": {
        "history": ("versions:history", "List a skill's versions."),
        "diff": ("versions:diff", "Show what changed between two versions."),
        "bump": ("versions:bump", "Mark a minor or major version."),
        "rollback": ("versions:rollback", "Restore an earlier version."),
        "watch": ("versions:watch", "Record and index edits as they are saved."),
    },
    "Improve": {
        "teach": ("teach:teach", "Say that a skill is, or is not, the one for a message."),
        "feedback": ("teach:feedback", "Mark a skill's last activation as useful or wrong."),
        "why": ("route:why", "Explain why a skill fired, or did not."),
        "test": ("checks:test", "Run the skills' routing cases."),
        "doctor": ("checks:doctor", "Check the set-up and the library."),
        "overlap": ("checks:overlap", "List the skills that compete."),
        "replay": ("replay:replay", "Show what SEA would have done in past conversations."),
        "web": ("servers:web", "Open the dashboard: see which skills fire, and why."),
    },
    "Memory": {
        "recall": ("memory:recall", "Get the passages of skills and notes that answer a question."),
        "search": ("memory:search", "Find skills and notes by their words."),
        "related": ("listing:related", "List what a skill is connected to, and why."),
        "note": ("memory:note", "Write and read the project's notes."),
    },
    "Set-up": {
        "completion": ("completion:completion", "Print the script for a shell's completion."),
        "store": ("store:store", "Copy a home into a fleet's database, or out of it."),
        "scripts": ("original:scripts", "Write the original SEA's six scripts."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}


def _import_without_gc(module: str) -> object:
    """Imports make almost no garbage, so collecting what they made, now or at exit, is wasted."""
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as a program. It exits without the interpreter's shutdown, which takes 15 ms."""
        status = None

        @atexit.register  # the first to be registered is the last to run
        def leave() -> None:
            if isinstance(status, int):
                with suppress(OSError, ValueError, AttributeError):  # Python reports these itself
                    sys.stdout.flush()
                    sys.stderr.flush()
                    os._exit(status)

        try:
            return super().__call__(*args, **kwargs)
        except SystemExit as end:
            status = end.code
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(
                f'There is no command "{printable(cmd_name)}".{did_you_mean(cmd_name, COMMANDS)}'
            )
        module, _, name = f"sea.cli.{COMMANDS[cmd_name][0]}".partition(":")
        command: click.Command = getattr(
            sys.modules.get(module) or _import_without_gc(module), name
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """click would import every command, to ask for its summary."""
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        # One message's matrix product is too small for threads, which then busy-wait.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Looking for pydantic's plugins reads the metadata of every installed package.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
        with reporting():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sea-router", message="sea %(version)s")
@shared_options
def main() -> None:
    """Pick the skills that an AI agent needs, on every message.

    These options may also follow the command. A host runs the program `sea-hook`, which
    `sea connect` sets up.
    """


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
