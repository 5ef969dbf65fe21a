"""`sea why`."""

from __future__ import annotations

from dataclasses import asdict

import click

from sea.cli.common import json_option, print_json, say, with_sea
from sea.cli.options import skill_argument
from sea.cli.prose import ProseCommand, text_or_stdin
from sea.engine import Engine
from sea.errors import UsageError
from sea.ops import why as explaining
from sea.ops.explanation import Explanation
from sea.ops.why import LastDecision, why_last
from sea.ops.wording import ago, quote


@click.command(cls=ProseCommand)
@skill_argument("name", metavar="[SKILL]", required=False)
@click.argument("message", required=False)
@click.option("--last", is_flag=True, help="Explain the hook's last decision in this project.")
@json_option
@with_sea
def why(sea: Engine, name: str | None, message: str | None, *, last: bool, as_json: bool) -> None:
    """Say what decides whether MESSAGE gets SKILL, and what would change that.

    SKILL may be a path, and with - the message is read from stdin. With --last, SKILL is optional.
    """
    if last and message is None:
        decided = why_last(sea, name)
        if as_json:
            print_json(asdict(decided))
        else:
            _show_last(decided)
    elif name and message is not None and not last:
        explained = explaining.why(sea, name, text_or_stdin(message))
        if as_json:
            print_json(asdict(explained))
        else:
            _show(explained)
    else:
        raise UsageError("Give a SKILL and a MESSAGE, in quotes; or --last, with no message.")


def _show_last(last: LastDecision) -> None:
    message = "A message that is no longer held" if last.message is None else quote(last.message)
    say(f"{message}, from {last.host}, {ago(last.time)}", "dim")
    for each in last.explanations:
        say()
        _show(each)
    if not last.explanations:
        say("No skill was a candidate.")
    if last.failure:
        say(f"\nSince then, the hook has failed. {last.failure}", "yellow")


def _show(explained: Explanation) -> None:
    say(explained.summary, "bold green" if explained.given else "bold")
    for detail in explained.details:
        say(f"  {detail}")
    for fix in explained.fixes:
        say(f"→ {fix}", "cyan")
