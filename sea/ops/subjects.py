"""Finding the skill that a command names, loaded or deleted, and showing or editing its topics."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator, Sequence
from itertools import product
from pathlib import Path

from msgspec import Struct

from sea.engine import Engine
from sea.errors import NotFoundError, UsageError
from sea.ops.wording import quote
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.state import State, cold_topics_of, hot_topics_of, with_derived_topics, without
from sea.store.stored import tidy_phrases
from sea.text.git import git_output


class Subject(Struct, frozen=True):
    entity: Entity
    skill: Skill | None  # None if its file is deleted, broken or left out

    @property
    def id(self) -> str:
        return self.entity.id

    @property
    def path(self) -> Path:
        """Where its SKILL.md is, or was."""
        if self.skill:
            return self.skill.on_disk()
        entity = self.entity
        return entity.last_path() or entity.store.home.skills / entity.name / "SKILL.md"


def find_subject(engine: Engine, name: str) -> Subject:
    try:
        skill = engine.library.find(name)
    except NotFoundError:
        if not (subjects := _absent_called(engine, name)):
            raise
        return _only(name, subjects)
    if skill.id != name:  # a loose match gives way to a deleted skill of exactly that id
        exact = [each for each in _absent_called(engine, name) if each.id == name]
        if exact:
            return _only(name, exact)
    return Subject(engine.store.of(skill), skill)


def select_subjects(engine: Engine, pattern: str) -> list[Subject]:
    """Find what a name, or a pattern such as "art:*", stands for."""
    try:
        skills = engine.library.select([pattern])
    except NotFoundError:
        if subjects := _absent_called(engine, pattern):
            return subjects
        skills = _with_packages(engine, engine.scope.host).select([pattern])
    return list(map(Subject, engine.store.of_each(skills), skills))


def with_copies(engine: Engine, subjects: Sequence[Subject]) -> list[list[Subject]]:
    """Return each subject, followed by its copies in every host's folders, offered or not."""
    library = _with_packages(engine, None)
    skills = [*library.skills, *(each.skill for each in library.left_out if each.skill)]
    by_key: dict[object, list[Skill]] = {}
    for skill in skills:
        for key in _copy_keys(skill):
            by_key.setdefault(key, []).append(skill)
    groups = []
    for subject in subjects:
        known = [*filter(None, [subject.skill]), *by_key.get(subject.id.casefold(), ())]
        keys = [key for each in known for key in _copy_keys(each)]
        found = {each.real_path: each for key in keys for each in by_key.get(key, ())}
        copies = [each for each in found.values() if each.path != subject.path]
        copies = [each for each in copies if not (each.fetch and each.key == subject.entity.key)]
        groups.append([subject, *map(Subject, engine.store.of_each(copies), copies)])
    return groups


def _with_packages(engine: Engine, host: str | None) -> Library:
    """Return the library of a conversation that has worked in every package of a monorepo."""
    scope, packages = engine.scope, set()
    if scope.project and scope.project.git_folder:
        files = ("--cached", "--others", "--exclude-standard", ":(glob)*/**/.claude/skills/**")
        listed = git_output(scope.surroundings.cwd, "ls-files", "-z", *files) or b""
        packages = {
            each.partition("/.claude/skills/")[0] for each in os.fsdecode(listed).split("\0")
        }
    surroundings = scope.surroundings.but(packages=tuple(sorted(packages - {""})))
    return engine.within(scope.but(host=host, surroundings=surroundings)).library


def _copy_keys(skill: Skill) -> list[object]:
    """Files that share one of these keys are copies. A plugin's copy has another id."""
    names = (skill.id, *skill.aliases)
    return [
        skill.id.casefold(),
        (skill.host_name or skill.id).casefold(),
        *((name.casefold(), skill.description) for name in names),
    ]


def absent_subjects(engine: Engine) -> list[Subject]:
    """Return the skills that this library once had, but not those of other projects."""
    library = engine.library
    origins = {root.origin.key for root in library.roots}
    if engine.scope.roots is None:
        origins.add("")

    def was_here(entity: Entity) -> bool:
        if entity.origin in origins:
            return True
        # A root that --skills names may be one whose skills have another origin, such as the home.
        path = entity.last_path() if engine.scope.roots else None
        return path is not None and any(path.is_relative_to(root.path) for root in library.roots)

    absent = engine.store.all(besides=library.skills)
    return [Subject(entity, None) for entity in absent if was_here(entity)]


def _absent_called(engine: Engine, name: str) -> list[Subject]:
    absent = absent_subjects(engine)
    return [each for each in absent if name in (each.id, each.entity.key)] or [
        each
        for each in absent
        if name.casefold() in (each.id.casefold(), each.entity.name.casefold())
    ]


def _only(name: str, subjects: list[Subject]) -> Subject:
    if len(subjects) > 1:
        choices = "".join(f"\n  {each.entity.key}  {each.path}" for each in subjects)
        raise NotFoundError(f'"{name}" fits several deleted skills. Give one of these:{choices}')
    return subjects[0]


def state_shown(subject: Subject) -> State:
    """A skill that is not recorded yet shows the topics that it is about to be given."""
    state, skill = subject.entity.state(), subject.skill
    if skill is None or state.path:
        return state
    return with_derived_topics(state, skill.profile.hot_topics, skill.profile.cold_topics)


def edit_topics(
    engine: Engine,
    name: str,
    *,
    hot: Sequence[str],
    cold: Sequence[str],
    kept: Container[str],
    revision: str,
) -> tuple[str, ...]:
    """Set the person's topics, and keep those of SEA's that are in *kept*. Return SEA's that went.

    Nothing changes if the lists are no longer those of *revision*.
    """
    hot, cold = tidy_phrases(hot), tidy_phrases(cold)
    for clash in topic_clashes(hot, cold):
        raise UsageError(f"{clash} Take one of them out.")
    engine.record()
    subject = find_subject(engine, name)
    before, own = subject.entity.state(), (*hot, *cold)
    sea_hot, sea_cold = (
        without(each.listed, (*each.personal, *own))
        for each in (hot_topics_of(before), cold_topics_of(before))
    )
    subject.entity.set_topics(
        hot=[*hot, *(each for each in sea_hot if each in kept)],
        cold=[*cold, *(each for each in sea_cold if each in kept)],
        own=own,
        revision=revision,
    )
    if not engine.record():
        engine.store.announce([subject.id])
    after = subject.entity.state()
    return without(sea_hot, after.hot_topics) + without(sea_cold, after.cold_topics)


def topic_clashes(hot: Sequence[str], cold: Sequence[str]) -> Iterator[str]:
    """Describe each hot topic that can never count, since it has every word of a cold one."""
    from sea.index.terms import terms_of  # it imports numpy

    for wanted, unwanted in product(hot, cold):
        if wanted.casefold() == unwanted.casefold():
            yield f"{quote(wanted)} is both hot and cold."
        elif set() < set(terms_of(unwanted)) <= set(terms_of(wanted)):
            yield f"The cold topic {quote(unwanted)} rules out the hot topic {quote(wanted)}."
