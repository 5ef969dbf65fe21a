"""Giving triggers to skills that have none. Each result is stored at once, so a run can resume."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from sea.errors import ConfigError, LimitError, ModelError, SeaError, StorageError
from sea.manage.enrich_prompt import ask_for_enrichment, checked
from sea.manage.subjects import Subject
from sea.manage.versions import diff_lines, write_skill
from sea.models.chat import NO_CHAT_MODEL, ChatModel, open_chat
from sea.models.faults import RefusalError, ServerError
from sea.skills.skill import Skill
from sea.store.metadata import (
    Enrichment,
    is_enriched,
    mark_written,
    store_enrichment,
    stored_enrichment,
)
from sea.store.overrides import NO_OVERRIDES, Overrides
from sea.store.versions import hash_of
from sea.text.frontmatter import Value, key_as_written, set_keys

if TYPE_CHECKING:
    from sea.engine import Engine

_LEAST_TIMEOUT_S = 120  # the judge's own suits one sentence, written while a user waits
_SAYS_WHEN = re.compile(
    r"\b(?<!not )(?<!n't )(?<!never )(?:use|invoke|activate|load|trigger)(?:s|d|ed)?"
    r"(?: (?:it|this|skill|only|proactively)){0,3} when(?:ever)?\b"
    r"|\btriggers(?: on\b| include\b|:)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Outcome:
    skill: Skill
    status: Literal["enriched", "stored", "not_needed", "failed"]  # "stored": by an earlier run
    enrichment: Enrichment | None = None
    error: str | None = None
    version: str | None = None  # the one that writing made
    diff: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, object]:
        keys = {"triggers", "tags", "description"}
        words = self.enrichment.model_dump(include=keys) if self.enrichment else {}
        written = {"version": self.version, "diff": "\n".join(self.diff)} if self.diff else {}
        return (
            {"skill": self.skill.id, "status": self.status, "error": self.error} | words | written
        )


def enrich(workspace: Engine, skills: Sequence[Skill], *, force: bool = False) -> Iterator[Outcome]:
    """Yield each skill's outcome as it comes. A server that fails ends the run with its error.

    With *force*, ask again, and also about a skill that has triggers.
    """
    overrides = workspace.store.overrides(skills)
    wanting = []
    for skill, entity in zip(skills, workspace.store.of_each(skills), strict=True):
        if force:
            wanting.append(skill)
        elif is_enriched(entity, skill.sha256):
            yield Outcome(skill, "stored", stored_enrichment(entity, skill.sha256))
        elif _has_triggers(workspace, skill, overrides.get(skill.key, NO_OVERRIDES)):
            yield Outcome(skill, "not_needed")
        else:
            wanting.append(skill)
    if wanting:
        yield from _ask_about(workspace, wanting)


def write(workspace: Engine, outcome: Outcome, *, dry_run: bool = False) -> Outcome:
    """Put a stored enrichment into the skill's front matter, as a new version."""
    skill, enrichment = outcome.skill, outcome.enrichment
    if enrichment is None:
        return outcome
    try:
        before = skill.read_bytes(exact=True)
        after = _with_enrichment(skill, before, enrichment)
        diff = diff_lines(before, after, str(skill.path), str(skill.path))
        if dry_run or after == before:
            return replace(outcome, diff=diff)
        subject = Subject(workspace.store.of(skill), skill)
        changes = "Enriched its front matter"
        made = write_skill(
            workspace, subject, after, source="enrich", changes=changes, expected=before
        )
        mark_written(subject.entity, enrichment, hash_of(after))
    except SeaError as error:
        return replace(outcome, error=str(error))
    return replace(outcome, version=made.version, diff=diff)


def is_thin(workspace: Engine, skill: Skill) -> bool:
    # With none written, `description` is only SEA's guess from the first paragraph.
    written = skill.description if skill.fields.get("description") else ""
    return len(written) < workspace.settings.procedural.enrich_min_description


def how_to_set_a_model(workspace: Engine) -> str | None:
    """None if one is set."""
    is_off = workspace.settings.judge.backend == "off"
    return f"{NO_CHAT_MODEL} The file is {workspace.home.config}." if is_off else None


def _has_triggers(workspace: Engine, skill: Skill, overrides: Overrides) -> bool:
    """They may be in its keys, its description, its "When to Use", or a person's words."""
    if skill.profile.has_triggers or overrides.uses or overrides.hot_topics:
        return True
    return not is_thin(workspace, skill) and bool(_SAYS_WHEN.search(skill.description))


def _ask_about(workspace: Engine, skills: list[Skill]) -> Iterator[Outcome]:
    if advice := how_to_set_a_model(workspace):
        raise ConfigError(advice)
    workspace.record()
    with closing(open_chat(workspace.settings.judge)) as model:
        for done, skill in enumerate(skills):
            workspace.progress("Enriching", done, len(skills))
            yield _enrich_one(workspace, model, skill)
    workspace.progress("Enriching", len(skills), len(skills))


def _enrich_one(workspace: Engine, model: ChatModel, skill: Skill) -> Outcome:
    try:
        enrichment = ask_for_enrichment(
            model,
            skill,
            describe=is_thin(workspace, skill),
            timeout_s=max(workspace.settings.judge.timeout_s, _LEAST_TIMEOUT_S),
        )
    except (ModelError, StorageError) as error:
        about_this_skill = isinstance(error, RefusalError) and error.is_too_long
        if isinstance(error, ServerError) and not about_this_skill:
            raise
        return Outcome(skill, "failed", error=str(error))
    store_enrichment(workspace.store.of(skill), enrichment)
    workspace.store.announce([skill.id])
    return Outcome(skill, "enriched", enrichment)


def _with_enrichment(skill: Skill, data: bytes, enrichment: Enrichment) -> bytes:
    try:  # checked again, since a person may have edited the stored file
        sound = checked(dict(enrichment), describe=bool(enrichment.description))
    except ValueError as fault:
        raise StorageError(
            f"The stored enrichment has {fault}. Make a new one with: sea enrich --force {skill.id}"
        ) from None
    values: dict[str, Value] = {"description": sound.description} if sound.description else {}
    try:
        values["triggers"] = _after_the_authors(skill, "triggers", sound.triggers)
        values["tags"] = _after_the_authors(skill, "tags", sound.tags)
        return set_keys(data, values)
    except (StorageError, LimitError) as error:
        raise StorageError(f"{skill.path} {error}") from error


def _after_the_authors(skill: Skill, key: str, new: Sequence[str]) -> list[str]:
    value = skill.fields.get(key_as_written(skill.fields, key)) or []
    present = [each.strip() for each in value.split(",")] if isinstance(value, str) else value
    if not (isinstance(present, list) and all(isinstance(each, str) for each in present)):
        raise StorageError(
            f'has "{key}" that are not a plain list, so it is left alone. Add to them by hand.'
        )
    taken = {each.casefold() for each in present}
    return [*filter(None, present), *(each for each in new if each.casefold() not in taken)]
