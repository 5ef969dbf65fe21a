"""What a skill is for, as said outside its own text: by a person, or by a model."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from sea.documents.files import read_if_present
from sea.store.stored import Phrases, Stored, parse_object, warn_once

PROFILE_FILE = "profile.json"
ENRICHMENT_FILE = "enrichment.json"

_Model = TypeVar("_Model", bound=Stored)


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


def read_optional(model: type[_Model], path: Path) -> _Model:
    """A file that is missing or does not parse reads as an empty one."""
    data = read_if_present(path)
    try:
        return model() if data is None else model.salvage(parse_object(data), path)
    except ValueError as error:
        warn_once(f"{path} does not parse ({error}), and is ignored until it is corrected.")
        return model()
