"""Why a skill is not in the library at all."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from sea.authoring.explanation import Explanation
from sea.authoring.phrases import Fix, command
from sea.engine import Engine
from sea.errors import NotFoundError
from sea.manage.subjects import find_subject
from sea.phrases import series
from sea.skills.library import LeftOut
from sea.skills.project import real
from sea.skills.scope import absolute
from sea.text.skill_folder import is_single_file, name_by_path


def explain_left_out(workspace: Engine, name: str) -> Explanation | None:
    """Return None if nothing is known by *name*, which may be a path."""
    library = workspace.library
    path = real(absolute(name, workspace.scope.surroundings))
    lying_there = (e for e in library.left_out if path in (real(e.path), real(e.path).parent))
    if absent := library.why_left_out(name) or next(lying_there, None):
        return _of_file(workspace, absent)
    return _out_of_reach(workspace, name, path) or _deleted(workspace, name)


def _of_file(workspace: Engine, absent: LeftOut) -> Explanation:
    cause, summary, fix = {
        "broken": ("not_loaded", "its file cannot be read as a skill", f"Correct {absent.path}."),
        "shadowed": (
            "shadowed",
            "another skill of that name shadows it",
            f'Give {absent.path} another "name:", or remove one of the two.',
        ),
        "excluded": (
            "excluded",
            "SEA's settings exclude it",
            f"Take the pattern out of `exclude`, under [skills] in {workspace.home.config}.",
        ),
        "refused": (
            "disabled_by_host",
            "its host does not offer it, and SEA follows the host",
            f"Enable it in the host, or move its folder into {workspace.home.skills}.",
        ),
    }[absent.cause]
    detail = f"{absent.path} {absent.reason}"
    headline = f"{absent.id} is not loaded: {summary}."
    return Explanation(absent.id, cause, headline, (detail,), (Fix(fix),))


def _out_of_reach(workspace: Engine, name: str, path: Path) -> Explanation | None:
    """Explain a skill that is in another host's folders, or in none that is searched."""
    scope = workspace.scope
    try:
        path = workspace.within(replace(scope, host=None, roots=None)).library.find(name).path
    except NotFoundError:
        path = path if path.name.lower() == "skill.md" else path / "SKILL.md"
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            return None
    if any(skill.real_path == real(path) for skill in workspace.library):
        return None  # the name is only ambiguous
    roots = [str(root.path) for root in workspace.library.roots if root.exists]
    searcher = f"{scope.host} searches" if scope.host and not scope.roots else "are searched"
    install = Fix("Install it for every host.", command("add", str(path.parent)))
    return Explanation(
        name_by_path(path),
        "not_loaded",
        f"{path} is not loaded: it is in none of the folders that {searcher}.",
        (f"Those are {series(roots, 10)}.",) if roots else (),
        (Fix("Make a skill of it, in a folder of its own.") if is_single_file(path) else install,),
    )


def _deleted(workspace: Engine, name: str) -> Explanation | None:
    try:
        subject = find_subject(workspace, name)
    except NotFoundError:
        return None
    return Explanation(
        subject.id,
        "not_loaded",
        f"{subject.id} is not loaded: it was last at {subject.path}, and is not found now.",
        fixes=(Fix("Bring it back.", command("rollback", subject.id)),),
    )
