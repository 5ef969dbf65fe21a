"""`sea list`, `sea related` and `sea index`, and warnings about a library that did not all load."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sea.cli.common import json_option, print_json, print_table, say, short_path, styled, with_sea
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.ops.usage import library_warnings, listed_skills, muted_and_pinned
from sea.ops.wording import describe_pin
from sea.phrases import one_line, plural
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.text.records import json_fields
from sea.turns.pins import Pins

if TYPE_CHECKING:
    from sea.memory.graph import Neighbourhood, SkillStats

log = logging.getLogger(__name__)

GET_STARTERS = "To begin with SEA's starter skills, run: sea add --starters"
_LONG_SKILLS_NAMED = 5
_WARNINGS_SHOWN = 3


@click.command("list")
@click.option("--ranked", is_flag=True, help="Order by importance to the agent.")
@json_option
@with_sea
def list_skills(sea: Engine, *, ranked: bool, as_json: bool) -> None:
    """List the skills that loaded, from where, and those that did not and why."""
    if as_json:
        print_json({"skills": listed_skills(sea, ranked=ranked), **_problems(sea)})
    elif ranked:
        _show_ranked(sea.graph().ranked(), *muted_and_pinned(sea))
    else:
        _show(sea, *muted_and_pinned(sea))
    if not sea.library.skills:
        _explain_empty(sea)
    elif sea.home.cache.is_dir():  # `sea list` must not create the home
        sea.scanner.save()


def mention_problems(sea: Engine) -> None:
    mention_warnings(sea)
    if not sea.library.skills:
        _explain_empty(sea)


def mention_warnings(sea: Engine) -> None:
    warnings = library_warnings(sea)
    for problem in warnings[:_WARNINGS_SHOWN]:
        log.warning("%s %s", short_path(problem.path), problem.message)
    if more := len(warnings[_WARNINGS_SHOWN:]):
        log.warning("`sea list` shows %s more.", more)


def mention_starters(sea: Engine) -> None:
    """Suggest the starter skills. Not with --skills, where the home is not searched."""
    if not (sea.library.skills or sea.library.left_out or sea.scope.roots):
        log.info("%s", GET_STARTERS)


def warn_of_long_skills(sea: Engine, only: Collection[str] | None = None) -> None:
    from sea.ops.skill_checks import check_lengths

    found = (each for each in check_lengths(sea) if only is None or each.skills[0] in only)
    for finding in islice(found, _LONG_SKILLS_NAMED):
        log.warning("%s %s", finding.problem, finding.fix.text)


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


def _problems(sea: Engine) -> dict[str, object]:
    return {
        "warnings": [
            {"path": each.path, "message": each.message} for each in library_warnings(sea)
        ],
        "left_out": [
            {"id": each.id, "path": each.path, "cause": each.cause, "reason": each.reason}
            for each in sea.library.left_out
        ],
    }


def _show(sea: Engine, muted: set[str], pins: Pins) -> None:
    library = sea.library
    for root, group in groupby(library.skills, key=lambda skill: _root_of(skill, library)):
        skills = list(group)
        say(f"{short_path(root)}  ({skills[0].origin.kind})", "bold")
        rows = [(f"  {skill.id}", _summary(skill, muted, pins)) for skill in skills]
        print_table(["", " "], rows, clip=" ")
        say()
    absent = [f"{short_path(each.path)} {each.reason}" for each in library.left_out]
    warned = [f"{short_path(each.path)} {each.message}" for each in library_warnings(sea)]
    pinned = [f"{each.id} {describe_pin(pin)}" for each in library for pin in pins.of(each)]
    warned = sorted(set(warned) - set(absent))
    for title, lines in (("Pins", pinned), ("Not loaded", absent), ("Warnings", warned)):
        if lines:
            say(title, "bold" if lines is pinned else "bold yellow")
            say("".join(f"  {line}\n" for line in lines))
    if library.skills:
        not_loaded = f", {len(absent)} not loaded" if absent else ""
        say(plural(len(library.skills), "skill") + not_loaded)


def _root_of(skill: Skill, library: Library) -> Path:
    holding = (root.path for root in library.roots if skill.path.is_relative_to(root.path))
    return next(holding, skill.folder.parent)


def _summary(skill: Skill, muted: Collection[str], pins: Pins) -> object:
    marks = "[muted] " * (skill.key in muted) + "[pinned] " * bool(pins.of(skill))
    marks += "[manual] " * (not skill.automatic)
    return styled(marks, "yellow") + styled(one_line(skill.description), "dim")


@click.command()
@skill_argument("name", metavar="SKILL")
@click.option("--all", "everything", is_flag=True, help="List more than 15 of each kind.")
@json_option
@with_sea
def related(sea: Engine, name: str, *, everything: bool, as_json: bool) -> None:
    """List the skills, notes, tools and files that SKILL is connected to, and why."""
    from sea.memory.graph import neighbourhood

    graph = sea.graph()
    skill = graph.library.find(name)
    stats, metadata = graph.stats(skill), graph.metadata(skill)
    around = neighbourhood(graph, skill)
    if as_json:
        about = {"skill": skill.id, "agent_id": graph.agent, **stats.to_dict()}
        known = metadata and json_fields(metadata)
        print_json({**about, "metadata": known, **around.to_dict()})
        return
    uses = plural(stats.uses, "use")
    say(f"{skill.id}: importance {stats.importance:.2f}, {uses} by {graph.agent}", "bold")
    _show_related(around, None if everything else 15)


def _show_ranked(all_stats: Sequence[SkillStats], muted: Collection[str], pins: Pins) -> None:
    rows = [
        (
            each.skill.id,
            f"{each.importance:.2f}",
            each.uses,
            f"{each.last_used.astimezone():%Y-%m-%d}" if each.last_used else "never",
            each.links,
            _summary(each.skill, muted, pins),
        )
        for each in all_stats
    ]
    if rows:
        print_table(["skill", "importance", "uses", "last used", "links", " "], rows, clip=" ")


def _show_related(around: Neighbourhood, limit: int | None) -> None:
    skills = [(n.skill.id, "; ".join(each.text for each in n.reasons)) for n in around.skills]
    sections = {
        "Skills": skills,
        "Required, but not installed": [(name, "") for name in around.missing],
        "Notes that mention it": [(short_path(note.path), note.summary) for note in around.notes],
        "Tools that it names": [(tool, "") for tool in around.tools],
        "Files that it names": [(file, "") for file in around.files],
    }
    for title, rows in sections.items():
        if rows:
            say(f"\n{title}")
            shown = [(f"  {name}", styled(reason, "dim")) for name, reason in rows[:limit]]
            print_table(["", " "], shown)
            if len(rows) > len(shown):
                say(f"  and {len(rows) - len(shown)} more, which --all shows", "dim")
    if not any(sections.values()):
        say("Nothing is connected to it yet. Links come from its text, from notes, and from use.")


@click.command()
@json_option
@with_sea
def index(sea: Engine, *, as_json: bool) -> None:
    """Build the index now: the skills for routing, then their passages and this project's notes.

    Only what changed is embedded, and an interrupted build resumes.
    """
    started = time.monotonic()
    mention_problems(sea)
    sea.refresh(record=True)
    sea.memory().index()
    hybrid = sea.router().index.matrix is not None
    report = {
        "skills": len(sea.library.skills),
        "embedded": sea.vectors.embedded if sea.vectors else 0,
        "model": sea.vectors.embedder.name if sea.vectors and hybrid else None,
        "mode": "hybrid" if hybrid else "keyword",
    }
    if as_json:
        print_json(report)
        return
    indexed = f"Indexed {plural(len(sea.library.skills), 'skill')}"
    seconds = f"in {time.monotonic() - started:.1f} s"
    if sea.vectors and hybrid:
        say(f"{indexed} {seconds}; {plural(sea.vectors.embedded, 'text')} needed embedding.")
    else:
        say(f"{indexed} {seconds}{', by keywords alone' if sea.library.skills else ''}.")
