"""embedding-cache.npz: the whole-file vector of every skill that this home has indexed."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from sea.store.entity import Recordable
from sea.store.files.layout import Layout
from sea.store.versions import short_hash
from sea.text.files import file_stamp, set_aside, storage_errors, write_atomically

if TYPE_CHECKING:
    from sea.store.store import Matrix

log = logging.getLogger(__name__)

_WRITER = "sea"


class _Label(NamedTuple):
    path: str
    skill: str
    hash: str


def publish_matrix(home: Layout, model: str, skills: Sequence[Recordable], matrix: Matrix) -> None:
    """Bring one library's rows up to date. Other libraries' rows stay."""
    path = home.matrix_file
    labels = [_Label(str(s.real_path), s.id, short_hash(s.sha256)) for s in skills]
    matrix = matrix[: len(labels)]
    with home.lock("embedding-cache"):
        before, own = _read_labels(path, model), {label.path for label in labels}
        others = {
            row: label
            for row, label in enumerate(before or ())
            if label.path not in own and file_stamp(label.path)
        }
        labels += others.values()
        if before is None or set(before) != set(labels):
            if others:
                with storage_errors(path, "read"), np.load(path, allow_pickle=False) as cache:
                    matrix = np.concatenate([matrix, cache["embeddings"][list(others)]])
            write_atomically(path, partial(_write, model, labels, matrix), durable=False)


def count_published(home: Layout, model: str | None, skills: Sequence[Recordable]) -> int:
    """A cache that is missing, foreign or damaged holds none of them."""
    with suppress(Exception), home.matrix_file.open("rb") as file, np.load(file) as cache:
        if cache["model"].item() == model:
            hashes = set(cache["hashes"].tolist())
            return sum(short_hash(skill.sha256) in hashes for skill in skills)
    return 0


def _read_labels(path: Path, model: str) -> list[_Label] | None:
    """Return None if the file has to be made anew. The vectors are checked, but not loaded."""
    if not path.exists():
        return None
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as cache:
            is_ours = cache["writer"].item() == _WRITER and "embeddings" in cache
            if not is_ours or cache.zip.testzip():
                raise ValueError("another writer, or a wrong checksum")
            if cache["model"].item() != model:
                return None
            columns = (cache[name].tolist() for name in ("paths", "skills", "hashes"))
            return list(starmap(_Label, zip(*columns, strict=True)))
    except Exception:  # a foreign or torn archive fails in zipfile, zlib or NumPy, each its own way
        aside = set_aside(path, "unreadable")
        log.warning("%s is damaged or not SEA's. It is kept as %s, and rebuilt.", path, aside.name)
        return None


def _write(model: str, labels: list[_Label], matrix: Matrix, archive: BinaryIO) -> None:
    np.savez(
        archive,
        embeddings=matrix,
        skills=np.array([label.skill for label in labels], dtype=str),
        hashes=np.array([label.hash for label in labels], dtype=str),
        paths=np.array([label.path for label in labels], dtype=str),
        model=np.array(model),
        writer=np.array(_WRITER),
    )
