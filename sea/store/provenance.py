"""source.json: where `sea add` took a skill from."""

from __future__ import annotations

from sea.store.entity import Entity
from sea.store.profile import read_optional
from sea.store.stored import Moment, Stored, format_object

PROVENANCE_FILE = "source.json"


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


def read_provenance(entity: Entity) -> Provenance | None:
    stored = read_optional(Provenance, entity.folder / PROVENANCE_FILE)
    return stored if stored.location else None


def write_provenance(entity: Entity, provenance: Provenance | None) -> None:
    data = format_object(provenance.model_dump(mode="json")) if provenance else None
    entity.update_file(PROVENANCE_FILE, lambda _: data)
