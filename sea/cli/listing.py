"""`sea list`, and what other commands say of a library that is empty or did not all load."""

from __future__ import annotations

import logging
from itertools import groupby
from pathlib import Path

import click

from sea.cli.common import json_option, print_json, print_table, say, short_path, styled, with_sea
from sea.engine import Engine
from sea.ops.usage import listed_skills, muted_keys
from sea.phrases import one_line, plural
from sea.skills.library import Library
from sea.skills.skill import Skill

log = logging.getLogger(__name__)

GET_STARTERS = "To begin with SEA's starter skills, run: sea add --starters"
_WARNINGS_IN_PASSING = 3


@click.command("list")
@click.option("--ranked", is_flag=True, help="Order by importance to the agent.")
@json_option
@with_sea
def list_skills(sea: Engine, *, ranked: bool, as_json: bool) -> None:
    """List the skills that loaded, from where, and those that did not and why."""
    if as_json:
        print_json({"skills": listed_skills(sea, ranked=ranked), **_problems(sea.library)})
    elif ranked:
        from sea.cli.graph import show_ranked

        show_ranked(sea.graph().ranked(), muted_keys(sea))
    else:
        _show(sea.library, muted_keys(sea))
    if not sea.library.skills:
        _explain_empty(sea)


def mention_problems(sea: Engine) -> None:
    mention_warnings(sea)
    if not sea.library.skills:
        _explain_empty(sea)


def mention_warnings(sea: Engine) -> None:
    warnings = sea.library.warnings
    for problem in warnings[:_WARNINGS_IN_PASSING]:
        log.warning("%s %s", short_path(problem.path), problem.message)
    if more := len(warnings[_WARNINGS_IN_PASSING:]):
        log.warning("`sea list` shows %s more.", more)


def mention_starters(sea: Engine) -> None:
    """Not under --skills, since they would go where SEA then does not look."""
    if not (sea.library.skills or sea.library.left_out or sea.scope.roots):
        log.info("%s", GET_STARTERS)


def _explain_empty(sea: Engine) -> None:
    if absent := len(sea.library.left_out):
        log.warning("Found %s, but loaded none. `sea list` says why.", plural(absent, "skill"))
    looked = "".join(
        f"\n  {root.path}{'' if root.exists else '  (no such folder)'}"
        for root in sea.library.roots
    )
    log.warning(
        "No skills found. SEA looked in:%s\nPut a folder with a SKILL.md in one of these, "
        "or name where yours are with --skills DIR.",
        looked,
    )
    mention_starters(sea)


def _problems(library: Library) -> dict[str, object]:
    return {
        "warnings": [{"path": each.path, "message": each.message} for each in library.warnings],
        "left_out": [
            {"id": each.id, "path": each.path, "cause": each.cause, "reason": each.reason}
            for each in library.left_out
        ],
    }


def _show(library: Library, muted: set[str]) -> None:
    for root, group in groupby(library.skills, key=lambda skill: _root_of(skill, library)):
        skills = list(group)
        say(f"{short_path(root)}  ({skills[0].origin.kind})", "bold")
        rows = [(f"  {skill.id}", _summary(skill, skill.key in muted)) for skill in skills]
        print_table(["", " "], rows, clip=" ")
        say()
    absent = [f"{short_path(each.path)} {each.reason}" for each in library.left_out]
    warned = [f"{short_path(each.path)} {each.message}" for each in library.warnings]
    warned = sorted(set(warned) - set(absent))
    for title, lines in (("Not loaded", absent), ("Warnings", warned)):
        if lines:
            say(title, "bold yellow")
            say("".join(f"  {line}\n" for line in lines))
    if library.skills:
        say(
            plural(len(library.skills), "skill") + (f", {len(absent)} not loaded" if absent else "")
        )


def _root_of(skill: Skill, library: Library) -> Path:
    holding = (root.path for root in library.roots if skill.path.is_relative_to(root.path))
    return next(holding, skill.folder.parent)


def _summary(skill: Skill, muted: bool) -> object:
    marks = ("[muted] " if muted else "") + ("" if skill.automatic else "[manual] ")
    return styled(marks, "yellow") + styled(one_line(skill.description), "dim")
