"""enrichment.json: what a model wrote about one text of a skill."""

from __future__ import annotations

from sea.store.entity import Entity
from sea.store.profile import ENRICHMENT_FILE, Enrichment, read_optional
from sea.store.stored import format_object
from sea.store.versions import short_hash

_WRITTEN = "written"  # the hash of the text that has these words in its front matter


def stored_enrichment(entity: Entity, sha256: str) -> Enrichment | None:
    """Return the enrichment that was made for this very text, if there is one."""
    stored = _read(entity)
    return stored if stored.hash == short_hash(sha256) else None


def is_enriched(entity: Entity, sha256: str) -> bool:
    """Say whether this text has an enrichment, beside it or written into it."""
    stored = _read(entity)
    return short_hash(sha256) in (stored.hash, getattr(stored, _WRITTEN, None))


def store_enrichment(entity: Entity, enrichment: Enrichment) -> None:
    data = format_object(enrichment.model_dump(mode="json"))
    entity.update_file(ENRICHMENT_FILE, lambda _: data)


def mark_written(entity: Entity, enrichment: Enrichment, new_hash: str) -> None:
    """It stays tied to the old text too, so that it counts again after a rollback."""
    store_enrichment(entity, enrichment.but(**{_WRITTEN: new_hash}))


def _read(entity: Entity) -> Enrichment:
    return read_optional(Enrichment, entity.folder / ENRICHMENT_FILE)
