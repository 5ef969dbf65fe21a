"""What people say in the situations that perspective skills are written for.

Such a skill names a situation ("the user wants to give up"), and a message shows it ("they said
no again"). The model sees little in common between the two. So the bundle has two fitted
directions for each of many situations: how it is described, and how it is said.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sea.index.entry import Entry
from sea.models.bundle import Situations
from sea.models.embedder import Matrix

_WORTH_A_LOOK = 0.2  # the whole file's cosine; a large library reads its entries from disk
_EVEN_ODDS = 0.37  # the cosine at which a skill is as likely about a situation as about none
_SOFTNESS = 0.035
_LEAST_SHARE = 0.2  # most tools are under it, and then cost a decision nothing


@dataclass(frozen=True, slots=True)
class Perspectives:
    """The skills of one library that are about a situation."""

    rows: NDArray[np.intp]
    said: Matrix  # for each of them, the direction of the messages that it is for
    found: dict[int, tuple[int, float]]  # by row: its place in `said`, and how surely it is one


NO_PERSPECTIVES = Perspectives(np.zeros(0, np.intp), np.zeros((0, 0), np.float32), {})


def find_perspectives(
    situations: Situations, entries: Sequence[Entry], matrix: Matrix | None
) -> Perspectives:
    """*matrix* is None unless it is from the encoder that the situations were fitted on."""
    if matrix is None or not len(matrix):
        return NO_PERSPECTIVES
    described, said = situations.described, situations.said
    near = np.flatnonzero((matrix @ described.T).max(axis=1) > _WORTH_A_LOOK)
    if not len(near):
        return NO_PERSPECTIVES
    cosines = gists((entries[row] for row in near.tolist()), matrix[near]) @ described.T
    odds = np.exp((cosines - _EVEN_ODDS) / _SOFTNESS)
    total = odds.sum(axis=1)
    sureness = (total / (1 + total) - _LEAST_SHARE) / (1 - _LEAST_SHARE)
    kept = sureness > 0
    mixes = odds[kept] * (sureness / total)[kept, None]
    found = dict(zip(near[kept].tolist(), enumerate(sureness[kept].tolist()), strict=True))
    return Perspectives(near[kept], mixes @ said, found)


def gists(entries: Iterable[Entry], files: Matrix) -> Matrix:
    """Return a unit vector for each skill, midway between its whole file and its profile."""
    facets = (entry.facets for entry in entries)
    both: Matrix = files + np.array([f.rows[0] * np.float32(f.step) for f in facets if f])
    both /= np.linalg.norm(both, axis=1, keepdims=True).clip(min=1e-6)
    return both
