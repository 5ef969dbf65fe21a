"""What is known of a skill beyond its text: taught examples, pins, profiles and its source."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import dropwhile
from typing import Any, TypeVar

from msgspec.structs import asdict

from sea.errors import StorageError
from sea.store.entity import Entity
from sea.store.overrides import NO_OVERRIDES, Example, Overrides, Pin
from sea.store.state import cold_topics_of, dropped_topics_of, hot_topics_of
from sea.store.stored import Moment, Phrases, Stored, format_object, parse_object, warn_once
from sea.store.versions import VERSIONS_FILE, Version, short_hash
from sea.text.encoding import decode, encodable
from sea.text.jsonlines import join_lines, split_lines

EXAMPLES_FILE = "examples.jsonl"
PINS_FILES = ("pins.jsonl", "local-pins.jsonl")  # the second, for projects, stays out of git
SIGNALS_FILE = "learned.jsonl"
PROFILE_FILE = "profile.json"
ENRICHMENT_FILE = "enrichment.json"
IMPACT_FILE = "impact.json"
PROVENANCE_FILE = "source.json"
OVERRIDE_FILES = (PROFILE_FILE, EXAMPLES_FILE, *PINS_FILES, ENRICHMENT_FILE)  # besides the state
_WRITTEN = "written"  # the hash of the text that has these words in its front matter
_CASE_FIELDS = ("expect", "reject", "should_trigger")
_Item = TypeVar("_Item")
_Model = TypeVar("_Model", bound=Stored)


def wording_of(message: str) -> str:
    """Two messages are the same if only case, spacing and the closing mark tell them apart."""
    spaced = " ".join(unicodedata.normalize("NFKC", encodable(message)).casefold().split())
    return spaced.rstrip(".!?。 ") or spaced


def read_examples(entity: Entity) -> tuple[Example, ...]:
    return parse_examples(entity.read(EXAMPLES_FILE) or b"", entity.where(EXAMPLES_FILE))


def parse_examples(data: bytes, where: str) -> tuple[Example, ...]:
    """Of two lines with one message the higher revision holds, and else the later."""
    latest: dict[str, tuple[Example, int]] = {}
    for example, revision in parse_lines(data, where, _example):
        wording = wording_of(example.message)
        if wording not in latest or revision >= latest[wording][1]:
            latest[wording] = example, revision
    return tuple(example for example, _ in latest.values())


def parse_lines(data: bytes, where: str, parse: Callable[[dict[str, Any]], _Item]) -> list[_Item]:
    """Read a JSON object from each line. A bad line is reported and passed over."""
    items, faults = [], []
    for number, line in enumerate(split_lines(data), start=1):
        try:
            if decode(line).text.strip():
                items.append(parse(parse_object(line)))
        except ValueError as error:
            faults.append(f"line {number}, is ignored: {error}")
    if faults:
        more = f" The same goes for {len(faults) - 1:,} more." if faults[1:] else ""
        warn_once(f"{where}, {faults[0]}. Correct it or remove it.{more}")
    return items


def _example(written: dict[str, Any]) -> tuple[Example, int]:
    # A test case that was copied here may mean the opposite.
    message = written.get("message")
    wanted = written.get("wanted", True if written.keys().isdisjoint(_CASE_FIELDS) else None)
    if not isinstance(message, str) or not message.strip() or not isinstance(wanted, bool):
        raise ValueError('it should look like {"message": "…", "wanted": true}')
    revision = written.get("revision")
    return Example(encodable(message), wanted), revision if isinstance(revision, int) else 0


def write_example(entity: Entity, example: Example) -> bool:
    """Add *example* in place of any line with its message. Return whether anything changed."""
    return _edit(entity, EXAMPLES_FILE, lambda d: with_example(d, example.message, example.wanted))


def remove_example(entity: Entity, message: str) -> bool:
    return _edit(entity, EXAMPLES_FILE, lambda data: with_example(data, message, None))


def with_example(data: bytes, message: str, wanted: bool | None) -> bytes:
    """Set the line for *message*, or with None remove it. Every other line stays as it is."""
    wording, lines = wording_of(message), split_lines(data)
    held = {line: each for line in lines if (each := _example_saying(line, wording))}
    examples = [example for example, _ in held.values()]
    if examples == ([] if wanted is None else [Example(encodable(message), wanted)]):
        return data
    fields: dict[str, object] = {"message": message, "wanted": wanted}
    # git's union merge can put a replaced line back, before or after this one.
    if revision := max((n + (each.wanted != wanted) for each, n in held.values()), default=0):
        fields["revision"] = revision
    new = json.dumps(fields, ensure_ascii=False)
    return join_lines([line for line in lines if line not in held], None if wanted is None else new)


def _edit(entity: Entity, document: str, edit: Callable[[bytes], bytes]) -> bool:
    """An emptied document stays, since git cannot merge a deletion with another clone's edit."""
    changed = False

    def change(before: bytes | None) -> bytes | None:
        nonlocal changed
        after = edit(before or b"")
        changed = after != (before or b"")
        return after if changed else before

    entity.update(document, change)
    return changed


def _example_saying(line: bytes, wording: str) -> tuple[Example, int] | None:
    with suppress(ValueError):
        example, revision = _example(parse_object(line))
        if wording_of(example.message) == wording:
            return example, revision
    return None


def read_pins(entity: Entity) -> tuple[Pin, ...]:
    latest: dict[Pin, bool] = {}
    for name in PINS_FILES:
        latest.update(parse_lines(entity.read(name) or b"", entity.where(name), _pin))
    return tuple(pin for pin, pinned in latest.items() if pinned)


def set_pins(entity: Entity, pins: Iterable[Pin], *, pinned: bool) -> bool:
    """Return whether anything changed. Lines are only added, so that two clones' edits merge."""
    held = read_pins(entity)
    changed = [pin for pin in dict.fromkeys(pins) if (pin in held) != pinned]
    for pin in changed:
        fields = {name: value for name, value in asdict(pin).items() if value}
        line = json.dumps({"pinned": pinned, **fields}, ensure_ascii=False)
        _edit(entity, PINS_FILES[bool(pin.project)], partial(_with_line, line=line))
    return bool(changed)


def _with_line(data: bytes, line: str) -> bytes:
    return join_lines(split_lines(data), line)


def _pin(written: dict[str, Any]) -> tuple[Pin, bool]:
    """A misspelt field would otherwise pin the skill everywhere."""
    pinned = written.pop("pinned", True)
    if not (
        isinstance(pinned, bool)
        and written.keys() - {"project"} in (set(), {"files"}, {"command"})
        and all(isinstance(value, str) and value.strip() for value in written.values())
    ):
        raise ValueError('it should look like {"pinned": true, "files": "*.tf"}')
    return Pin(**written), pinned


class WrittenProfile(Stored, frozen=True):
    """A person's own words, in the fields of the original `SKILL_DESCRIPTIONS`."""

    name: str = ""
    purpose: str = ""
    activates_for: Phrases = ()
    suppresses_for: Phrases = ()


class Enrichment(Stored, frozen=True):
    """A model's words, good only for the text whose short hash they carry."""

    hash: str = ""
    description: str = ""
    triggers: Phrases = ()
    tags: Phrases = ()
    model: str = ""


class Provenance(Stored, frozen=True):
    location: str = ""  # a folder, or a git address with no password in it
    path: str = ""  # the skill's folder within that
    ref: str | None = None
    commit: str | None = None
    digest: str = ""  # of all its files as they were installed, to notice later edits
    files: dict[str, str] | None = None  # each one's hash then: the base of an update's merge
    root: str | None = None  # of a folder: the one that was given, which may hold shared files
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
    return short_hash(sha256) in (stored.hash, stored.extra.get(_WRITTEN))


def store_enrichment(entity: Entity, enrichment: Enrichment) -> None:
    data = format_object(enrichment.to_dict())
    entity.update(ENRICHMENT_FILE, lambda _: data)


def mark_written(entity: Entity, enrichment: Enrichment, new_hash: str) -> None:
    """It stays tied to the old text too, so that it counts again after a rollback."""
    store_enrichment(entity, enrichment.but(extra={**enrichment.extra, _WRITTEN: new_hash}))


def read_provenance(entity: Entity) -> Provenance | None:
    stored = _read(Provenance, entity, PROVENANCE_FILE)
    return stored if stored.location else None


def write_provenance(entity: Entity, provenance: Provenance | None) -> None:
    data = format_object(provenance.to_dict()) if provenance else None
    entity.update(PROVENANCE_FILE, lambda _: data)


def change_provenance(entity: Entity, provenance: Provenance | None) -> None:
    """Like `write_provenance`, but the current version keeps the old one, for a rollback."""
    earlier = read_provenance(entity)
    with entity._transaction():
        history = entity.versions.repaired()
        last = history.current
        if last and last.provenance is None and earlier != provenance:
            kept = last.but(provenance=earlier.to_dict() if earlier else {})
            versions = (kept if each.version == last.version else each for each in history.versions)
            entity.versions.save(history.but(versions=tuple(versions)))
    write_provenance(entity, provenance)


def provenance_at(entity: Entity, version: Version) -> Provenance | None:
    """Return where the skill came from when it was *version*."""
    later = dropwhile(lambda each: each.version != version.version, entity.history().versions)
    kept = next((each.provenance for each in later if each.provenance is not None), None)
    if kept is None:
        return read_provenance(entity)
    return Provenance.salvage(kept) if kept else None


def read_overrides(
    entity: Entity, sha256: str, unimported: WrittenProfile | None = None
) -> Overrides:
    """Gather all that affects routing. *unimported* stands in for the stored profile."""
    try:
        state = entity.state()
        examples, pins = read_examples(entity), read_pins(entity)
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
        pins=pins,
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
