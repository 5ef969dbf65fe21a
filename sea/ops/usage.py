"""Reporting a skill's use, suggesting the next skills, and listing skills by importance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from sea.skills.library import Problem
from sea.skills.skill import Skill
from sea.store.state import Caller, conversation_hash
from sea.turns.pins import Pins, pins_in

# `sea list` imports this module, and needs the graph only with --ranked.
if TYPE_CHECKING:
    from sea.engine import Engine
    from sea.memory.graph import Neighbour, SkillStats


def report_use(
    engine: Engine, names: Sequence[str], *, conversation: str | None = None
) -> list[SkillStats]:
    """Log a use of each skill, in order. If one name is unknown, none is logged."""
    from sea.memory.graph_store import REPORTED_USE

    library = engine.scan()
    engine.graph(fresh=False)  # raises if the graph is off, before anything is logged
    skills = {skill.key: skill for skill in map(library.find, names)}.values()
    caller = Caller(engine.agent, engine.project_key, engine.scope.host, conversation)
    for skill in skills:
        engine.store.of(skill).log_event(REPORTED_USE, caller)
    return list(map(engine.graph().stats, skills))


def suggest_next(
    engine: Engine, names: Sequence[str], *, conversation: str | None = None, limit: int = 5
) -> list[Neighbour]:
    """The skills in use are those named, and those that the conversation has used so far."""
    from sea.memory.graph import suggest

    graph = engine.graph()
    in_use = [graph.library.find(name) for name in names]
    if conversation:
        in_use += graph.used_in(conversation_hash(conversation))
    distinct = list({skill.key: skill for skill in in_use}.values())
    return suggest(graph, distinct, muted=muted_and_pinned(engine)[0], limit=limit)


def listed_skills(engine: Engine, *, ranked: bool) -> list[dict[str, Any]]:
    """Return the entries of `sea list --json`; if *ranked*, by importance and with it."""
    muted, pins = muted_and_pinned(engine)
    if not ranked:
        return [_entry(skill, muted, pins) for skill in engine.library.skills]
    return [_entry(each.skill, muted, pins) | each.to_dict() for each in engine.graph().ranked()]


def _entry(skill: Skill, muted: set[str], pins: Pins) -> dict[str, Any]:
    return {
        "id": skill.id,
        "description": skill.description,
        "path": str(skill.path),
        "automatic": skill.automatic,
        "muted": skill.key in muted,
        "pins": list(map(asdict, pins.of(skill))),
    }


def library_pins(engine: Engine, skills: Sequence[Skill] | None = None) -> Pins:
    """With *skills*, the answer holds only for those, and is quicker."""
    library = engine.library
    overrides = engine.store.overrides(library.skills if skills is None else skills)
    return pins_in(engine.scope, library, overrides)


def muted_and_pinned(engine: Engine) -> tuple[set[str], Pins]:
    library = engine.library
    overrides = engine.store.overrides(library.skills)
    muted = {key for key, each in overrides.items() if each.is_muted(engine.project_key)}
    return muted, pins_in(engine.scope, library, overrides)


def library_warnings(engine: Engine) -> tuple[Problem, ...]:
    """Return the warnings about the skills' files, and the project's pins and trust."""
    scope, problems = engine.scope, library_pins(engine, ()).problems
    if scope.project and scope.distrusts(scope.project.root):
        why = f"is distrusted in {scope.host}, so its skills, pins and notes are not used there."
        return (Problem(scope.project.root, why), *problems, *engine.library.warnings)
    return (*problems, *engine.library.warnings)
