"""What the graph knows of a skill, from its front matter and its entity."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct

from sea.phrases import one_line
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.metadata import Enrichment, is_enriched, read_provenance, stored_enrichment
from sea.store.stored import Moment, Stored
from sea.text.encoding import encodable

DEFAULT_ROLE = "utility"

_MAX_CHARS = 300
_MAX_ITEMS = 100
_PERMISSION = re.compile(r"[^\s,()]+(?:\([^()]*\))?")  # such as Read, or Bash(git log:*)


class Metadata(Struct, frozen=True):
    version: str | None  # the author's, else the one that SEA recorded
    author: str | None
    license: str | None
    source: str
    role: str
    triggers: tuple[str, ...]
    tags: tuple[str, ...]
    permissions: tuple[str, ...]
    path: str
    installed_at: datetime | None  # None until the skill is first recorded
    enriched: bool


class _Dated(Stored, frozen=True):
    timestamp: Moment | None = None


def describe(skill: Skill, entity: Entity) -> Metadata:
    history = entity.history()
    provenance = read_provenance(entity)
    enrichment = stored_enrichment(entity, skill.sha256) or Enrichment()
    first_seen = _Dated.salvage(history.versions[0].to_dict() if history.versions else {})
    written_source = _text(skill, "source", "repository", "homepage")
    profile = skill.profile
    own_triggers = (profile.triggers or profile.uses) if profile.has_triggers else ()
    return Metadata(
        version=_text(skill, "version") or history.current_version,
        author=_text(skill, "author", "authors"),
        license=_text(skill, "license"),
        source=encodable(str(provenance or written_source or skill.origin)),
        role=_text(skill, "role") or DEFAULT_ROLE,
        triggers=_distinct(*own_triggers, *enrichment.triggers),
        tags=_distinct(*profile.tags, *enrichment.tags),
        permissions=_distinct(*permissions(skill)),
        path=encodable(str(skill.path)),
        installed_at=(provenance and provenance.installed) or first_seen.timestamp,
        enriched=is_enriched(entity, skill.sha256),
    )


def permissions(skill: Skill) -> Iterator[str]:
    for value in declared(skill, "allowed_tools", "permissions"):
        if isinstance(value, Mapping):
            granted = ((key, each) for key, each in value.items() if each)
            yield from (f"{key}: {', '.join(texts(each)) or 'yes'}" for key, each in granted)
        elif isinstance(value, str):
            yield from _PERMISSION.findall(value)
        else:
            yield from texts(value)


def declared(skill: Skill, *keys: str) -> Iterator[Any]:
    """Yield these keys' values: from the top, from `metadata`, and from a host's part of that."""
    places = [skill.fields]
    if isinstance(metadata := skill.fields.get("metadata"), Mapping):
        places += [metadata, *(each for each in metadata.values() if isinstance(each, Mapping))]
    for key in keys:
        for place in places:
            yield from (v for k, v in place.items() if v and k.lower().replace("-", "_") == key)


def texts(value: Any) -> list[str]:
    """Read one text or a list of them. Of a mapping, such as a full author, take the name."""
    if isinstance(value, list):
        return [text for each in value[:_MAX_ITEMS] for text in texts(each)]
    if isinstance(value, Mapping):
        return texts(value.get("name") or value.get("url"))
    return [one_line(value)[:_MAX_CHARS]] if isinstance(value, str) else []


def _text(skill: Skill, *keys: str) -> str | None:
    written = (", ".join(texts(value)) for value in declared(skill, *keys))
    return next((encodable(text) for text in written if text), None)


def _distinct(*items: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(encodable, items)))[:_MAX_ITEMS]
