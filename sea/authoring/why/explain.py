"""Why a skill reached the agent, or did not. Every fact is read from the decision's own trace."""

from __future__ import annotations

from dataclasses import replace

from sea.authoring.explanation import Explanation
from sea.authoring.why.delivery import with_delivery
from sea.authoring.why.left_out import explain_left_out
from sea.authoring.why.routing import explain_routing
from sea.engine import Engine
from sea.errors import NotFoundError
from sea.turns.turn import Turn

_MOST_PASSED_OVER = 2


def why(workspace: Engine, name: str, message: str) -> Explanation:
    """Explain what *message*, as a conversation's first, would do for one skill."""
    return explain_named(workspace, workspace.preview(message), name)


def explain_named(workspace: Engine, turn: Turn, name: str, *, late: bool = False) -> Explanation:
    """*name* may also be that of a file that is not loaded."""
    library = workspace.library
    try:
        skill = library.find(name)
    except NotFoundError:
        if found := explain_left_out(workspace, name):
            return found
        raise
    if skill.key not in turn.decision.trace.index.rows:
        return Explanation(skill.id, "not_loaded", f"{skill.id} was added after that message.")
    explained = explain(workspace, turn, skill.key, late=late)
    hidden = [
        f"Edits to {each.path} play no part: it is shadowed by {skill.path}."
        for each in library.left_out
        if each.cause == "shadowed" and each.id == skill.id
        if each.skill and each.skill.sha256 != skill.sha256
    ]
    return replace(explained, details=(*explained.details, *hidden))


def explain(workspace: Engine, turn: Turn, key: str, *, late: bool = False) -> Explanation:
    """Explain any skill of the turn's library. *late* says that the hook had given up by then."""
    explained = explain_routing(workspace, turn, key)
    for each in turn.injection.deliveries:
        if each.skill.key == key:
            cause = "deadline" if late and each.form else each.cause
            form = None if late else each.form
            return with_delivery(explained, form, cause, turn.router.settings)
    return explained


def explain_all(workspace: Engine, turn: Turn, *, late: bool = False) -> list[Explanation]:
    """Explain each skill that was wanted, the nearest that were not, and any that a mute kept."""
    decision = turn.decision
    wanted = [each.skill.key for each in turn.injection.deliveries]
    others = [each.key for each in decision.candidates if each.key not in wanted]
    muted = [skill.key for skill in decision.trace.muted]
    keys = [*wanted, *others[:_MOST_PASSED_OVER], *muted] or [e.key for e in decision.ranked[:1]]
    return [explain(workspace, turn, key, late=late) for key in dict.fromkeys(keys)]
