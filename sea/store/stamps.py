"""Cheap signs of change in an entity, for caches that are derived from it."""

from __future__ import annotations

from sea.documents.files import file_stamp
from sea.store.entity import Entity
from sea.store.profile import ENRICHMENT_FILE
from sea.store.provenance import PROVENANCE_FILE


def records_stamp(entity: Entity) -> str:
    """Changes with its versions, its enrichment and where it came from."""
    folder = entity.folder
    paths = entity.version_file.path, f"{folder}/{ENRICHMENT_FILE}", f"{folder}/{PROVENANCE_FILE}"
    return repr([file_stamp(path) for path in paths])


def log_stamp(entity: Entity) -> str:
    """Changes with its log, also when only a rotated part comes or goes."""
    return repr([file_stamp(entity.folder), file_stamp(entity.log.path)])
