"""The `sea` command. A subcommand's module is imported only when it is run."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from sea.cli.options import shared_options
from sea.cli.reporting import reporting
from sea.errors import did_you_mean
from sea.text.encoding import printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# group: {command: (where it is under sea.cli, its line in --help)}
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Route": {
        "route": ("route:route", "Show which skills a message would get."),
        "list": ("listing:list_skills", "List the skills that loaded, and those that did not."),
        "index": ("index:index", "Build the index now."),
    },
    "Agents": {
        "connect": ("connect:connect", "Put SEA on every message of an agent host."),
        "disconnect": ("connect:disconnect", "Undo what connect did."),
        "daemon": ("daemon:daemon", "Start, stop or look at the process that answers the hook."),
        "mcp": ("mcp:mcp", "Serve skills and notes over the Model Context Protocol."),
    },
    "Control": {
        "status": ("status:status", "Show the library at a glance, or one skill."),
        "mute": ("control:mute", "Keep skills from firing."),
        "unmute": ("control:unmute", "Let muted skills fire again."),
        "reset": ("control:reset", "Clear a skill's counters, mute and what was learned."),
        "add": ("install:add", "Install a skill from a folder or a git repository."),
        "remove": ("install:remove", "Move an installed skill to the trash."),
        "enrich": ("enrich:enrich", "Have a model write triggers for skills that have none."),
    },
    "Versions": {
        "history": ("versions:history", "List a skill's versions."),
        "diff": ("versions:diff", "Show what changed between two versions."),
        "bump": ("versions:bump", "Mark a minor or major version."),
        "rollback": ("versions:rollback", "Restore an earlier version."),
        "watch": ("watch:watch", "Record and index edits as they are saved."),
    },
    "Improve": {
        "teach": ("teach:teach", "Say that a skill is, or is not, the one for a message."),
        "feedback": ("teach:feedback", "Mark a skill's last activation as useful or wrong."),
        "why": ("why:why", "Explain why a skill fired, or did not."),
        "test": ("test:test", "Run the skills' routing cases."),
        "doctor": ("doctor:doctor", "Check the set-up and the library."),
        "overlap": ("overlap:overlap", "List the skills that compete."),
        "replay": ("replay:replay", "Show what SEA would have done in past conversations."),
        "web": ("web:web", "Open the dashboard: see which skills fire, and why."),
    },
    "Memory": {
        "recall": ("recall:recall", "Get the passages of skills and notes that answer a question."),
        "search": ("recall:search", "Find skills and notes by their words."),
        "related": ("graph:related", "List what a skill is joined to, and why."),
        "note": ("notes:note", "Write and read the project's notes."),
    },
    "Set-up": {
        "completion": ("completion:completion", "Print the script for a shell's completion."),
        "scripts": ("scripts:scripts", "Write the original SEA's six scripts."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(
                f'There is no command "{printable(cmd_name)}".{did_you_mean(cmd_name, COMMANDS)}'
            )
        module, _, name = COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"sea.cli.{module}"), name)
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
        # More threads would gain nothing on one message's product, and they spin after each.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
