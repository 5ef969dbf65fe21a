"""embedding-cache.npz: the whole-file vector of every skill that this home has indexed."""

from __future__ import annotations

import io
import logging
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sea.models.embedder import Matrix
from sea.skills.library import Library
from sea.store.files.layout import Layout
from sea.store.home import Home
from sea.text.files import file_stamp, set_aside, storage_errors, write_atomically

log = logging.getLogger(__name__)

_WRITER = "sea"


class _Label(NamedTuple):
    path: str
    skill: str
    hash: str


def matrix_path(home: Home) -> Path:
    return Layout.of(home).memory / "embedding-cache.npz"


def publish_matrix(home: Home, model: str, library: Library, matrix: Matrix) -> None:
    """Bring one library's rows up to date. Other libraries' rows stay."""
    path = matrix_path(home)
    labels = [_Label(str(s.real_path), s.id, f"sha256:{s.sha256[:16]}") for s in library.skills]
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
            write_atomically(path, _pack(model, labels, matrix), durable=False)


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


def _pack(model: str, labels: list[_Label], matrix: Matrix) -> bytes:
    archive = io.BytesIO()
    np.savez(
        archive,
        embeddings=matrix,
        skills=np.array([label.skill for label in labels], dtype=str),
        hashes=np.array([label.hash for label in labels], dtype=str),
        paths=np.array([label.path for label in labels], dtype=str),
        model=np.array(model),
        writer=np.array(_WRITER),
    )
    return archive.getvalue()
