"""The facts that `sea status` shows. Gathering them writes nothing and loads no model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sea.engine import Engine
from sea.errors import SeaError
from sea.manage.connect.check import check_connections
from sea.manage.control import mute_on, mutes_of
from sea.manage.subjects import absent_subjects, find_subject
from sea.manage.topics import state_shown
from sea.manage.versions import Timeline
from sea.models.embedder import open_embedder
from sea.routing.judge_stats import judge_status
from sea.store.lessons import read_signals
from sea.store.state import State
from sea.store.store import Store
from sea.text.files import file_stamp

Facts = dict[str, Any]

_MOST_USED = 5
_ORIGINAL_FIELDS = (
    "total_activations",
    "useful_activations",
    "suppressed_count",
    "hot_topics",
    "cold_topics",
    "context_window",
    "confidence_calibration",
    "last_activated",
)


def library_status(workspace: Engine) -> Facts:
    home, library = workspace.home, workspace.library
    entities = workspace.store.of_each(library.skills)
    states = [entity.state() for entity in entities]
    overrides = workspace.store.overrides(library.skills)
    model = _model(workspace)
    stored = workspace.store.status()
    return {
        "home": str(home),
        "project": workspace.scope.project and workspace.scope.project.root,
        "imported": stored.imported,
        "skills": len(library.skills),
        "not_loaded": len(library.left_out),
        "warnings": len(library.warnings),
        "deleted": [
            each.id
            for each in absent_subjects(workspace)
            if not file_stamp(each.path) and each.entity.history().versions
        ],
        "model": model,
        "index": {
            "indexed": workspace.store.count_published(model["name"], library.skills),
            "generation": stored.generation,
        },
        "judge": judge_status(workspace.store, workspace.settings.judge),
        "connections": [each.to_dict() for each in check_connections(home, workspace.scope)],
        "hosts": _host_activity(workspace.store),
        "disk": stored.disk,
        "muted": [
            {"skill": skill.id, **asdict(mute)}
            for skill in library.skills
            if (mute := mute_on(workspace, overrides[skill.key].mutes))
        ],
        **_use(states),
    }


def skill_status(workspace: Engine, name: str) -> Facts:
    subject = find_subject(workspace, name)
    entity, skill = subject.entity, subject.skill
    state, line, mutes = state_shown(subject), Timeline.of(subject), mutes_of(workspace, subject)
    version = line.at or line.history.current
    left_out = None if skill else workspace.library.why_left_out(subject.id)
    return {
        "skill": subject.id,
        "description": skill and skill.description,
        "origin": entity.origin or "home",
        "path": subject.path,
        "folder": entity.where(),
        "deleted": line.text is None,
        "left_out": left_out and left_out.reason,
        "automatic": skill and skill.automatic,
        "muted": mute_on(workspace, mutes) is not None,
        "mutes": [asdict(each) for each in mutes],
        "version": version and version.version,
        "versions": len(line.history.versions),
        "unrecorded": line.text is not None and line.at is None,
        "examples": len(workspace.store.overrides([skill])[skill.key].examples) if skill else 0,
        "learned_signals": len(read_signals(entity)),
        **{field: getattr(state, field) for field in _ORIGINAL_FIELDS},
    }


def _host_activity(store: Store) -> list[Facts]:
    """Each host's last message and last failure."""
    return [
        {
            "host": each.host,
            "last_message": each.last_message and each.last_message.time,
            "last_failure": each.last_failure and asdict(each.last_failure),
        }
        for each in store.host_activity()
    ]


def _use(states: Sequence[State]) -> Facts:
    used = sorted((s for s in states if s.total_activations), key=lambda s: -s.total_activations)
    return {
        "most_used": [
            {"skill": state.skill, "total_activations": state.total_activations}
            for state in used[:_MOST_USED]
        ],
        "never_used": [state.skill for state in states if not state.total_activations],
    }


def _model(workspace: Engine) -> Facts:
    settings = workspace.settings.embedding
    facts = {"backend": settings.backend, "name": None, "problem": None}
    try:
        embedder = open_embedder(settings, download=False)
    except SeaError as error:
        return facts | {"problem": str(error)}
    return facts | {"name": embedder and embedder.name}
