"""`sea teach` and `sea feedback`."""

from __future__ import annotations

from dataclasses import asdict

import click

from sea.cli.common import json_option, print_json, say, short_path, with_sea
from sea.cli.options import ProseCommand, given_options, skill_argument, text_or_stdin
from sea.engine import Engine
from sea.errors import UsageError
from sea.ops import feedback as marking
from sea.ops import teach as teaching
from sea.ops.feedback import Marked, describe_mark
from sea.ops.teach import Taught
from sea.phrases import shortened

_SHOWN_LENGTH = 80


@click.command(cls=ProseCommand)
@skill_argument("name", metavar="SKILL")
@click.argument("message", required=False)
@click.option("--not", "unwanted", is_flag=True, help="The skill is wrong for this message.")
@click.option("--last", is_flag=True, help="Teach the hook's last message in this project.")
@click.option("--row", type=int, help="Teach the message of this row of `sea status --recent`.")
@click.option("--save", is_flag=True, help="Also write it to the skill's evals/, to commit.")
@click.option("--forget", is_flag=True, help="Remove the example with this message.")
@json_option
@with_sea
def teach(
    sea: Engine,
    name: str,
    message: str | None,
    *,
    unwanted: bool,
    last: bool,
    row: int | None,
    save: bool,
    forget: bool,
    as_json: bool,
) -> None:
    """Say that SKILL is right for MESSAGE and its paraphrases, from the next message on.

    The message is kept, as text, in the skill's examples.jsonl. With "-" it is read from stdin.
    --save adds it to the skill's own folder, as a lesson for all who have the skill and as a test.
    """
    if last + (message is not None) + (row is not None) != 1:
        raise UsageError("Give either a MESSAGE or --last, or else --row.")
    if forget and (unwanted or save):
        raise UsageError("--forget goes with neither --not nor --save.")
    if row is None:
        text = teaching.last_message(sea) if message is None else text_or_stdin(message)
    else:
        from sea.ops.activity import Activity

        activity = Activity(sea)
        entry = activity.entry(row)
        sea, text = activity.engine_for(entry), activity.message(entry)
    if forget:
        taught = teaching.forget(sea, name, text)
    else:
        taught = teaching.teach(sea, name, text, wanted=not unwanted, save=save)
    if as_json:
        print_json(asdict(taught))
    else:
        _say_taught(taught)


@click.command()
@skill_argument("name", metavar="SKILL")
@click.option("--useful", is_flag=True, help="It helped.")
@click.option("--wrong", is_flag=True, help="It should not have fired.")
@click.option("--forget", is_flag=True, help="Take the mark back.")
@click.option("--row", type=int, help="Mark this row of `sea status --recent`, for any skill.")
@json_option
@with_sea
def feedback(
    sea: Engine,
    name: str,
    *,
    useful: bool,
    wrong: bool,
    forget: bool,
    row: int | None,
    as_json: bool,
) -> None:
    """Mark the last activation of SKILL. Routing learns from it, and keeps no message text."""
    if useful + wrong + forget != 1:
        raise UsageError("Give either --useful or --wrong, or else --forget.")
    here = "project" in given_options()
    if row is not None:
        from sea.ops.activity import Activity

        marked = Activity(sea).correct(row, name, None if forget else useful)
    elif forget:
        marked = marking.forget_feedback(sea, name, here=here)
    else:
        marked = marking.feedback(sea, name, useful=useful, here=here)
    if as_json:
        print_json(asdict(marked))
    elif forget or row is not None:
        say(describe_mark(marked, "its last activation" if row is None else f"row {row}"))
    else:
        _say_marked(marked)


def _say_taught(taught: Taught) -> None:
    message = shortened(taught.message, _SHOWN_LENGTH)
    if taught.wanted is None:
        say(f'{taught.skill} has forgotten "{message}".')
    else:
        verb = "Taught" if taught.changed else "Already taught"
        say(f'{verb}: {taught.skill} is {"for" if taught.wanted else "not for"} "{message}".')
    say(f"That message now gets {', '.join(taught.activated) or 'no skill'}. {taught.note}".strip())
    if taught.wanted is not None:
        say(f"Examples: {short_path(taught.path)}", "dim")
    if taught.lessons_file:
        say(f"Lessons, to commit: {short_path(taught.lessons_file)}", "dim")
    if taught.case_file:
        say(f"Test cases: {short_path(taught.case_file)}", "dim")


def _say_marked(marked: Marked) -> None:
    when = f"{marked.activated_at.astimezone():%Y-%m-%d %H:%M:%S}"
    verb = "is now" if marked.changed else "was already"
    word = "useful" if marked.useful else "wrong"
    say(f"The activation of {marked.skill} at {when} {verb} marked {word}.")
    if marked.note:
        say(marked.note)
