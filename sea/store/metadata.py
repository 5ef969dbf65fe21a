"""What is known of a skill beyond its text: taught examples, profiles, and its source."""

from __future__ import annotations

import json
import unicodedata
from contextlib import suppress
from typing import TypeVar

from sea.errors import StorageError
from sea.store.entity import Entity
from sea.store.overrides import NO_OVERRIDES, Example, Overrides
from sea.store.state import cold_topics_of, dropped_topics_of, hot_topics_of
from sea.store.stored import Moment, Phrases, Stored, format_object, parse_object, warn_once
from sea.store.versions import VERSIONS_FILE, short_hash
from sea.text.encoding import decode, encodable
from sea.text.jsonlines import join_lines, split_lines

EXAMPLES_FILE = "examples.jsonl"
PROFILE_FILE = "profile.json"
ENRICHMENT_FILE = "enrichment.json"
PROVENANCE_FILE = "source.json"
_WRITTEN = "written"  # the hash of the text that has these words in its front matter
_Model = TypeVar("_Model", bound=Stored)


def wording_of(message: str) -> str:
    """Two messages are the same if only case, spacing and the closing mark tell them apart."""
    spaced = " ".join(unicodedata.normalize("NFKC", encodable(message)).casefold().split())
    return spaced.rstrip(".!?。 ") or spaced


def read_examples(entity: Entity) -> tuple[Example, ...]:
    """Of two lines with one message the later holds. A bad line is reported and passed over."""
    examples: dict[str, Example] = {}
    faults = []
    lines = [decode(line).text for line in split_lines(entity.read(EXAMPLES_FILE) or b"")]
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            example = _parse(line)
        except ValueError as error:
            faults.append(f"line {number}, is ignored: {error}")
        else:
            examples[wording_of(example.message)] = example
    if faults:
        more = f" The same goes for {len(faults) - 1:,} more." if faults[1:] else ""
        warn_once(f"{entity.where(EXAMPLES_FILE)}, {faults[0]}. Correct it or remove it.{more}")
    return tuple(examples.values())


def _parse(line: str) -> Example:
    written = parse_object(line.encode())
    message, wanted = written.get("message"), written.get("wanted", True)
    if not isinstance(message, str) or not message.strip() or not isinstance(wanted, bool):
        raise ValueError('it should look like {"message": "…", "wanted": true}')
    return Example(encodable(message), wanted)


def write_example(entity: Entity, example: Example) -> bool:
    """Add *example* in place of any line with its message. Return whether anything changed."""
    fields = {"message": example.message, "wanted": example.wanted}
    return _rewrite(entity, example.message, json.dumps(fields, ensure_ascii=False))


def remove_example(entity: Entity, message: str) -> bool:
    return _rewrite(entity, message, None)


def _rewrite(entity: Entity, message: str, new_line: str | None) -> bool:
    """Every other line stays as the person left it, also one that does not parse."""
    wording, changed = wording_of(message), False

    def change(before: bytes | None) -> bytes | None:
        nonlocal changed
        lines = split_lines(before or b"")
        held = {line: each for line in lines if (each := _example_saying(line, wording))}
        if list(held.values()) == ([_parse(new_line)] if new_line else []):
            return before
        changed = True
        return join_lines([line for line in lines if line not in held], new_line) or None

    entity.update(EXAMPLES_FILE, change)
    return changed


def _example_saying(line: bytes, wording: str) -> Example | None:
    with suppress(ValueError):
        example = _parse(decode(line).text)
        if wording_of(example.message) == wording:
            return example
    return None


class WrittenProfile(Stored):
    """A person's own words, in the fields of the original `SKILL_DESCRIPTIONS`."""

    name: str = ""
    purpose: str = ""
    activates_for: Phrases = ()
    suppresses_for: Phrases = ()


class Enrichment(Stored):
    """A model's words, good only for the text whose short hash they carry."""

    hash: str = ""
    description: str = ""
    triggers: Phrases = ()
    tags: Phrases = ()


class Provenance(Stored):
    location: str = ""  # a folder, or a git address with no password in it
    path: str = ""  # the skill's folder within that
    ref: str | None = None
    commit: str | None = None
    digest: str = ""  # of all its files as they were installed, to notice later edits
    installed: Moment | None = None
    updated: Moment | None = None

    def __str__(self) -> str:
        return f"{self.location} ({self.path})" if self.path else self.location


def read_profile(entity: Entity) -> WrittenProfile:
    return _read(WrittenProfile, entity, PROFILE_FILE)


def stored_enrichment(entity: Entity, sha256: str) -> Enrichment | None:
    """Return the enrichment that was made for this very text, if there is one."""
    stored = _read(Enrichment, entity, ENRICHMENT_FILE)
    return stored if stored.hash == short_hash(sha256) else None


def is_enriched(entity: Entity, sha256: str) -> bool:
    """Say whether this text has an enrichment, beside it or written into it."""
    stored = _read(Enrichment, entity, ENRICHMENT_FILE)
    return short_hash(sha256) in (stored.hash, getattr(stored, _WRITTEN, None))


def store_enrichment(entity: Entity, enrichment: Enrichment) -> None:
    data = format_object(enrichment.model_dump(mode="json"))
    entity.update(ENRICHMENT_FILE, lambda _: data)


def mark_written(entity: Entity, enrichment: Enrichment, new_hash: str) -> None:
    """It stays tied to the old text too, so that it counts again after a rollback."""
    store_enrichment(entity, enrichment.but(**{_WRITTEN: new_hash}))


def read_provenance(entity: Entity) -> Provenance | None:
    stored = _read(Provenance, entity, PROVENANCE_FILE)
    return stored if stored.location else None


def write_provenance(entity: Entity, provenance: Provenance | None) -> None:
    data = format_object(provenance.model_dump(mode="json")) if provenance else None
    entity.update(PROVENANCE_FILE, lambda _: data)


def read_overrides(
    entity: Entity, sha256: str, unimported: WrittenProfile | None = None
) -> Overrides:
    """Gather all that affects routing. *unimported* stands in for the stored profile."""
    try:
        state = entity.state()
        examples = read_examples(entity)
        profile = unimported or read_profile(entity)
        enrichment = stored_enrichment(entity, sha256) or Enrichment()
    except StorageError as error:
        warn_once(f"{error} Until then {entity.id} is routed on its text alone.")
        return NO_OVERRIDES
    hot, cold = hot_topics_of(state).personal, cold_topics_of(state).personal
    return Overrides(
        mutes=tuple(mute.as_mute() for mute in state.mutes),
        calibration=state.confidence_calibration,
        context_window=state.context_window,
        hot_topics=hot,
        cold_topics=cold,
        dropped_topics=tuple(each for each in dropped_topics_of(state) if each not in hot + cold),
        purpose=profile.purpose or enrichment.description,
        uses=profile.activates_for + enrichment.triggers + enrichment.tags,
        avoid=profile.suppresses_for,
        examples=examples,
    )


def metadata_revision(entity: Entity) -> str:
    """Return a token that changes with the skill's versions, enrichment or source."""
    return entity.revision(VERSIONS_FILE, ENRICHMENT_FILE, PROVENANCE_FILE)


def _read(model: type[_Model], entity: Entity, name: str) -> _Model:
    """A document that is missing or does not parse reads as an empty one."""
    data = entity.read(name)
    if data is None:
        return model()
    where = entity.where(name)
    try:
        return model.salvage(parse_object(data), where)
    except ValueError as error:
        warn_once(f"{where} does not parse ({error}), and is ignored until it is corrected.")
        return model()
