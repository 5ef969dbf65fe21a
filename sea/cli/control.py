"""`sea mute`, `unmute`, `pin`, `unpin` and `reset`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import click
from msgspec.structs import asdict

from sea.cli.common import json_option, print_json, say, short_path, with_sea
from sea.cli.options import Decorated, skill_argument
from sea.engine import Engine
from sea.ops import control, pins
from sea.ops.control import ControlResult
from sea.ops.usage import library_pins
from sea.ops.wording import describe_mute, describe_pin
from sea.phrases import with_tilde

_skills = skill_argument("names", metavar="SKILL...", nargs=-1, required=True)


@click.command()
@_skills
@click.option("--reason", default="", metavar="TEXT", help="Why; `sea status` shows it.")
@click.option("--for", "length", metavar="TIME", help="For how long, such as 30m, 2h or 3d.")
@click.option("--here", is_flag=True, help="Only in this project.")
@json_option
@with_sea
def mute(
    sea: Engine,
    names: tuple[str, ...],
    *,
    reason: str,
    length: str | None,
    here: bool,
    as_json: bool,
) -> None:
    """Keep skills from firing, from the next message on.

    A SKILL is an id, or a pattern in quotes such as 'art:*'. Every copy of it is muted, in every
    host's folders. A host can still load a muted skill from its own listing.
    """
    duration = None if length is None else control.parse_duration(length)
    outcomes = control.mute(sea, names, reason=reason, duration=duration, here=here)

    def describe(each: ControlResult) -> str:
        return f"{each.skill} is {_described(sea, each)}.{_copies(each)}"

    _report(outcomes, as_json, describe)
    for limit in control.mute_limits(sea):
        say(limit, "dim", stderr=True)


@click.command()
@_skills
@click.option("--here", is_flag=True, help="Lift only this project's own mute.")
@json_option
@with_sea
def unmute(sea: Engine, names: tuple[str, ...], *, here: bool, as_json: bool) -> None:
    """Let muted skills fire again. A SKILL is an id, or a pattern in quotes such as 'art:*'."""

    def describe(each: ControlResult) -> str:
        if each.mute:
            return f"{each.skill} is still {_described(sea, each)}. Unmute it without --here."
        state = f"is unmuted.{_copies(each)}" if each.changed else "was not muted."
        return f"{each.skill} {state}"

    _report(control.unmute(sea, names, here=here), as_json, describe)


def _pin_options(command: Decorated) -> Decorated:
    several = partial(click.option, multiple=True)
    for add in (
        json_option,
        click.option("--save", is_flag=True, help="In the project's .sea/pins.toml, to commit."),
        click.option("--here", is_flag=True, help="Only in this project."),
        several("--command", "commands", metavar="PREFIX", help="When a command begins with this."),
        several("--files", metavar="GLOB", help="When a file matches. Quote it: '*.tf'."),
        skill_argument("name", metavar="SKILL"),
    ):
        command = add(command)
    return command


@click.command()
@_pin_options
@with_sea
def pin(sea: Engine, /, name: str, *, as_json: bool, **which: Any) -> None:
    """Bring SKILL in every conversation, or whenever the agent meets a file or runs a command.

    Give --files and --command as often as needed; any one of them brings the skill. It arrives
    once in a conversation, and again after compaction. A mute outranks a pin.
    """
    pinned = pins.pin(sea, name, pins.PinChoice(**which))
    _report_pins(sea, pinned, as_json, "is pinned" if pinned.changed else "was already pinned")


@click.command()
@_pin_options
@with_sea
def unpin(sea: Engine, /, name: str, *, as_json: bool, **which: Any) -> None:
    """Remove the pins of SKILL: yours in every project, and those in this one's .sea/pins.toml.

    With the options of `sea pin`, only those pins are removed.
    """
    pinned = pins.unpin(sea, name, pins.PinChoice(**which))
    if not pinned.changed:
        state = "had no such pin, and stays pinned" if pinned.pins else "had no such pin"
    else:
        state = "has only these pins left" if pinned.pins else "is unpinned"
    _report_pins(sea, pinned, as_json, state)


def _report_pins(sea: Engine, pinned: pins.Pinned, as_json: bool, state: str) -> None:
    for problem in library_pins(sea, ()).problems:
        say(f"Warning: {short_path(problem.path)} {problem.message}", stderr=True)
    if as_json:
        print_json(pinned.to_dict())
        return
    listed = "".join(f"\n  {describe_pin(each)}" for each in pinned.pins)
    say(f"{pinned.skill} {state}{f':{listed}' if listed else '.'}")
    if pinned.note:
        say(pinned.note)
    if pinned.file:
        say(f"Commit {short_path(pinned.file)} to share the change.")


@click.command()
@_skills
@json_option
@with_sea
def reset(sea: Engine, names: tuple[str, ...], *, as_json: bool) -> None:
    """Clear skills' counters and mutes, and what was taught and learned.

    The log, the versions, the pins and the topics that you wrote stay, as do the lessons in a
    skill's own folder. A SKILL is an id, or a pattern in quotes such as 'art:*'.
    """
    outcomes = control.reset(sea, names)
    _report(outcomes, as_json, lambda each: f"{each.skill} is reset. {each.note}".strip())


def _described(sea: Engine, outcome: ControlResult) -> str:
    project = sea.scope.project
    return describe_mute(outcome.mute, with_tilde(project.root) if project else None)


def _copies(outcome: ControlResult) -> str:
    paths = "".join(f"\n  {short_path(path)}" for path in outcome.paths)
    return f" That goes for each copy:{paths}" if len(outcome.paths) > 1 else ""


def _report(
    outcomes: list[ControlResult], as_json: bool, describe: Callable[[ControlResult], str]
) -> None:
    if as_json:
        print_json({"skills": list(map(_as_dict, outcomes))})
    for each in outcomes:
        if each.error:
            say(f"Error: {each.error}", stderr=True)
        elif not as_json:
            say(describe(each))
    if any(each.error for each in outcomes):
        raise click.exceptions.Exit(1)


def _as_dict(outcome: ControlResult) -> dict[str, object]:
    if outcome.error:
        return {"skill": outcome.skill, "error": outcome.error}
    return {
        "skill": outcome.skill,
        "changed": outcome.changed,
        "muted": outcome.mute is not None,
        "mute": outcome.mute and asdict(outcome.mute),
        "paths": outcome.paths,
    }
