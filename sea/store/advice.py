"""Reading a skill's `Guidance` from its folder, and knowing cheaply when to read it again."""

from __future__ import annotations

from dataclasses import dataclass

from sea.documents.files import Stamp, file_stamp
from sea.errors import StorageError
from sea.store import topics
from sea.store.entity import Entity
from sea.store.examples import EXAMPLES_FILE, read_examples
from sea.store.guidance import NO_GUIDANCE, Guidance
from sea.store.profile import (
    ENRICHMENT_FILE,
    PROFILE_FILE,
    Enrichment,
    WrittenProfile,
    read_optional,
)
from sea.store.stored import warn_once
from sea.store.versions import short_hash

_FILES = ("state.json", PROFILE_FILE, EXAMPLES_FILE, ENRICHMENT_FILE)


@dataclass(frozen=True, slots=True)
class Reading:
    entity: Entity
    sha256: str
    guidance: Guidance
    paths: tuple[str, ...]
    stamps: tuple[Stamp | None, ...]

    @classmethod
    def of(cls, entity: Entity, sha256: str, unimported: WrittenProfile | None = None) -> Reading:
        # A folder's own stamp tells of files that come or go, so only those present are watched.
        folder = str(entity.folder)
        stamps = {folder: file_stamp(folder)}
        if stamps[folder] is None:
            stamps[str(entity.folder.parent)] = file_stamp(entity.folder.parent)
            guidance = _from_profile(unimported) if unimported else NO_GUIDANCE
        else:
            files = (f"{folder}/{name}" for name in _FILES)
            stamps |= {path: stamp for path in files if (stamp := file_stamp(path))}
            guidance = _read_guidance(entity, sha256, unimported)
        return cls(entity, sha256, guidance, tuple(stamps), tuple(stamps.values()))

    def is_current(self) -> bool:
        return tuple(map(file_stamp, self.paths)) == self.stamps


def _from_profile(profile: WrittenProfile) -> Guidance:
    return Guidance(
        purpose=profile.purpose, uses=profile.activates_for, avoid=profile.suppresses_for
    )


def _read_guidance(entity: Entity, sha256: str, unimported: WrittenProfile | None) -> Guidance:
    try:
        state = entity.state()
        examples = read_examples(entity.folder / EXAMPLES_FILE)
        profile = unimported or read_optional(WrittenProfile, entity.folder / PROFILE_FILE)
        enrichment = read_optional(Enrichment, entity.folder / ENRICHMENT_FILE)
    except StorageError as error:
        warn_once(f"{error} Until then {entity.id} is routed on its text alone.")
        return NO_GUIDANCE
    if enrichment.hash != short_hash(sha256):
        enrichment = Enrichment()
    hot, cold = topics.hot_of(state).personal, topics.cold_of(state).personal
    return Guidance(
        mutes=tuple(mute.as_mute() for mute in state.mutes),
        calibration=state.confidence_calibration,
        context_window=state.context_window,
        hot_topics=hot,
        cold_topics=cold,
        dropped_topics=tuple(each for each in topics.dropped_of(state) if each not in hot + cold),
        purpose=profile.purpose or enrichment.description,
        uses=profile.activates_for + enrichment.triggers + enrichment.tags,
        avoid=profile.suppresses_for,
        examples=examples,
    )
