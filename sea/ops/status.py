"""The facts that `sea status` and the dashboard show. Gathering them writes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from sea.engine import Engine
from sea.errors import SeaError
from sea.models.embedder import open_embedder
from sea.ops.connect_check import check_connections
from sea.ops.control import mute_on, mutes_of
from sea.ops.subjects import absent_subjects, find_subject, state_shown
from sea.ops.usage import library_pins
from sea.ops.versions import Timeline
from sea.routing.judge_stats import judge_status
from sea.skills.lessons import saved_examples
from sea.skills.scope import last_folder
from sea.store.lessons import read_signals
from sea.store.overrides import Mute
from sea.store.state import State, cold_topics_of, hot_topics_of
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


def library_status(engine: Engine) -> Facts:
    home, library = engine.home, engine.library
    entities = engine.store.of_each(library.skills)
    with engine.store.reading_all():
        states = [entity.state() for entity in entities]
    overrides = engine.store.overrides(library.skills)
    model, pins = _model(engine), library_pins(engine)
    stored = engine.store.status()
    return {
        "home": str(home),
        "store": stored.database,
        "project": engine.scope.project and engine.scope.project.root,
        "imported": stored.imported,
        "skills": len(library.skills),
        "not_loaded": len(library.left_out),
        "warnings": len(library.warnings) + len(pins.problems),
        "deleted": [
            each.id
            for each in absent_subjects(engine)
            if not file_stamp(each.path) and each.entity.history().versions
        ],
        "superseded": _superseded(engine),
        "model": model,
        "index": {
            "indexed": engine.store.count_published(model["name"], library.skills),
            "generation": stored.generation,
        },
        "judge": judge_status(engine.store, engine.settings.judge),
        "connections": [each.to_dict() for each in check_connections(home, engine.scope)],
        "hosts": _host_activity(engine.store),
        "disk": stored.disk,
        "muted": [
            {"skill": skill.id, **_mute(engine, mute)}
            for skill in library.skills
            if (mute := mute_on(engine, overrides[skill.key].mutes))
        ],
        "pins": [{"skill": each.id, **asdict(pin)} for each in library for pin in pins.of(each)],
        **_use(states),
    }


def skill_status(engine: Engine, name: str) -> Facts:
    subject = find_subject(engine, name)
    entity, skill = subject.entity, subject.skill
    state, line, mutes = state_shown(subject), Timeline.of(subject), mutes_of(engine, subject)
    version = line.at or line.history.current
    left_out = None if skill else engine.library.why_left_out(subject.id)
    return {
        "skill": subject.id,
        "description": skill and skill.description,
        "origin": entity.origin or "home",
        "path": subject.path,
        "folder": entity.where(),
        "deleted": line.text is None,
        "left_out": left_out and left_out.reason,
        "superseded": [each for each in _superseded(engine) if each["skill"] == subject.id],
        "automatic": skill and skill.automatic,
        "muted": mute_on(engine, mutes) is not None,
        "mutes": [_mute(engine, each) for each in mutes],
        "pins": list(map(asdict, library_pins(engine, [skill]).of(skill))) if skill else [],
        "version": version and version.version,
        "versions": len(line.history.versions),
        "unrecorded": line.text is not None and line.at is None,
        "examples": len(engine.store.overrides([skill])[skill.key].examples) if skill else 0,
        "saved_examples": len(saved_examples(skill)) if skill else 0,
        "your_topics": {
            "hot": hot_topics_of(state).personal,
            "cold": cold_topics_of(state).personal,
        },
        "learned_signals": len(read_signals(entity)),
        **{field: getattr(state, field) for field in _ORIGINAL_FIELDS},
    }


def _superseded(engine: Engine) -> list[Facts]:
    """This machine's copies that are not routed on, also in folders that are not searched now."""
    library, shared = engine.library, engine.store.shared
    found = {each.path: (each.id, each.reason) for each in library.superseded}
    scanned = {str(skill.path) for skill in library.own} if shared else set()
    for each in shared.published().values() if shared else ():
        for path, copy in each.copies.items():
            if each.version and path not in scanned and not each.is_in(copy) and file_stamp(path):
                found[Path(path)] = each.id, each.difference
    return [{"skill": name, "path": path, "reason": why} for path, (name, why) in found.items()]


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


def _mute(engine: Engine, mute: Mute) -> Facts:
    return asdict(mute) | {"folder": mute.project and last_folder(engine.home, mute.project)}


def _model(engine: Engine) -> Facts:
    settings = engine.settings.embedding
    facts = {"backend": settings.backend, "name": None, "problem": None}
    try:
        embedder = open_embedder(settings, download=False)
    except SeaError as error:
        return facts | {"problem": str(error)}
    return facts | {"name": embedder and embedder.name}
