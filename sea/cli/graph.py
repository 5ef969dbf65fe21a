"""`sea related`, and `sea list --ranked`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import click

from sea.cli.common import json_option, print_json, print_table, say, short_path, styled, with_sea
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.phrases import one_line, plural

if TYPE_CHECKING:
    from sea.memory.graph.graph import Standing
    from sea.memory.graph.related import Neighbourhood


@click.command()
@skill_argument("name", metavar="SKILL")
@click.option("--all", "everything", is_flag=True, help="Do not stop at the closest 15 of a kind.")
@json_option
@with_sea
def related(sea: Engine, name: str, *, everything: bool, as_json: bool) -> None:
    """List the skills, notes, tools and files that SKILL is joined to, and why."""
    from sea.memory.graph.related import neighbourhood

    graph = sea.graph()
    skill = graph.library.find(name)
    standing, metadata = graph.standing(skill), graph.metadata(skill)
    around = neighbourhood(graph, skill)
    if as_json:
        about = {"skill": skill.id, "agent_id": graph.agent, **standing.to_dict()}
        known = metadata and metadata.model_dump(mode="json")
        print_json({**about, "metadata": known, **around.to_dict()})
        return
    uses = plural(standing.uses, "use")
    say(f"{skill.id}: importance {standing.importance:.2f}, {uses} by {graph.agent}", "bold")
    _show(around, None if everything else 15)


def show_ranked(standings: Sequence[Standing], muted: Collection[str]) -> None:
    rows = [
        (
            each.skill.id,
            f"{each.importance:.2f}",
            each.uses,
            f"{each.last_used.astimezone():%Y-%m-%d}" if each.last_used else "never",
            each.links,
            styled("[muted] " if each.skill.key in muted else "", "yellow")
            + styled(one_line(each.skill.description), "dim"),
        )
        for each in standings
    ]
    if rows:
        print_table(["skill", "importance", "uses", "last used", "links", " "], rows, clip=" ")


def _show(around: Neighbourhood, limit: int | None) -> None:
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
        say("Nothing is joined to it yet. Links come from its text, from notes, and from use.")
