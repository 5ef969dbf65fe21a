"""Pinning and unpinning a skill, in the home or in the project's file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sea.engine import Engine
from sea.errors import NotFoundError, UsageError
from sea.ops.control import required_project
from sea.ops.subjects import Subject, find_subject, with_copies
from sea.ops.usage import library_pins
from sea.skills.pins import PINS_PATH, checked_pin, read_saved_pins, remove_pins, save_pins
from sea.skills.scope import Project
from sea.store.entity import Entity
from sea.store.metadata import read_pins, set_pins
from sea.store.overrides import Pin
from sea.text.records import Record


class PinChoice(Record, frozen=True):
    files: Sequence[str] = ()
    commands: Sequence[str] = ()
    here: bool = False
    save: bool = False  # in the project's file

    def pins(self) -> list[Pin]:
        given = [*(("files", e) for e in self.files), *(("command", e) for e in self.commands)]
        try:
            return list(dict.fromkeys(checked_pin(key, text) for key, text in given))
        except ValueError as error:
            raise UsageError(f"Nothing was changed: {error}.") from None

    def project(self, engine: Engine) -> Project | None:
        """Return the project that it is limited to, if it is."""
        if not (self.here or self.save):
            return None
        return required_project(engine, "--save" if self.save else "--here")


class Pinned(Record, frozen=True):
    skill: str
    changed: bool
    pins: tuple[Pin, ...]  # those that hold here afterwards
    file: Path | None = None  # the project's, if it was written
    note: str = ""  # what keeps the pins from working


def pin(engine: Engine, name: str, which: PinChoice) -> Pinned:
    pins, project = which.pins() or [Pin()], which.project(engine)
    engine.record()
    skill = engine.library.find(name)
    subject = Subject(engine.store.of(skill), skill)
    if not (which.save and project):
        pins = [each.but(project=project.key if project else None) for each in pins]
        changes = [set_pins(entity, pins, pinned=True) for entity in _copies(engine, subject)]
        return _pinned(engine, subject, changed=any(changes))
    if not skill.automatic:
        raise UsageError(
            f"{skill.id} is manual-only, and a project's file cannot release it. "
            "Use --here in place of --save, to pin it for yourself."
        )
    with engine.home.lock("pins"):
        saved = read_saved_pins(project.root).pins
        held = [each for written, each in saved if _id_of(engine, written) == skill.id]
        if new := [each for each in pins if each not in held]:
            save_pins(project.root, skill.id, new)
    return _pinned(engine, subject, changed=False, file=project.root / PINS_PATH if new else None)


def unpin(engine: Engine, name: str, which: PinChoice) -> Pinned:
    """Remove every pin of the skill, in the store and in this project's file, or those named."""
    named, project = which.pins(), which.project(engine) or engine.scope.project

    def is_named(each: Pin) -> bool:
        return not named or each.but(project=None) in named

    engine.record()
    saved = read_saved_pins(project.root).pins if project else ()
    try:
        subject = find_subject(engine, name)
    except NotFoundError:  # a project may pin a skill that this user does not have
        if name not in dict(saved):
            raise
        subject = None
    skill_id, file = subject.id if subject else name, None

    def is_removed(written: str, each: Pin) -> bool:
        return _id_of(engine, written) == skill_id and is_named(each)

    if project and any(is_removed(*each) for each in saved):
        with engine.home.lock("pins"):
            remove_pins(project.root, is_removed)
        file = project.root / PINS_PATH
    if subject is None:
        return Pinned(name, bool(file), (), file)
    changed = False
    for entity in () if which.save else _copies(engine, subject):
        own = [p for p in read_pins(entity) if not which.here or p.project == engine.project_key]
        changed |= set_pins(entity, filter(is_named, own), pinned=False)
    return _pinned(engine, subject, changed=changed, file=file)


def _id_of(engine: Engine, written: str) -> str:
    with suppress(NotFoundError):
        return engine.library.find(written).id
    return written


def _copies(engine: Engine, subject: Subject) -> list[Entity]:
    """Return the skill and the hosts' copies of it: those with its name and description."""
    skill, (group,) = subject.skill, with_copies(engine, [subject])
    same = (e for e in group if e.skill and skill and e.skill.description == skill.description)
    return list(dict.fromkeys([subject.entity, *(each.entity for each in same)]))


def _pinned(engine: Engine, subject: Subject, *, changed: bool, file: Path | None = None) -> Pinned:
    """*changed* says whether the store changed, and *file* is the project's if that did."""
    if changed:
        engine.store.announce([subject.id])
    pins: tuple[Pin, ...] = ()
    note = ""
    if (skill := subject.skill) and (pins := library_pins(engine, [skill]).of(skill)):
        if engine.store.overrides([skill])[skill.key].is_muted(engine.project_key):
            note = "It is muted, and a mute outranks a pin."
        elif engine.settings.routing.inject == "off":
            note = 'Nothing arrives while [routing] inject is "off".'
    return Pinned(subject.id, changed or bool(file), pins, file, note)
