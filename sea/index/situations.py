"""What people say in the situations that perspective skills are written for.

Such a skill names a situation ("the user wants to give up"), and a message shows it ("they said
no again"). The model sees little in common between the two. So the bundle has two fitted
directions for each of many situations: how it is described, and how it is said.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sea.index.entry import Entry, Facets
from sea.index.postings import Rows
from sea.models.bundle import Situations
from sea.models.embedder import Matrix, Vector

_WORTH_A_LOOK = 0.2  # the whole file's cosine; under it, the skill's lines are not needed
_EVEN_ODDS = 0.37  # the cosine at which a skill is as likely about a situation as about none
_SOFTNESS = 0.035
_LEAST_SHARE = 0.2  # most tools are under it, and then cost a decision nothing


@dataclass(frozen=True, slots=True)
class Perspectives:
    """The skills of one library that are about a situation."""

    rows: NDArray[np.intp]
    said: Matrix  # for each of them, the direction of the messages that it is for
    found: dict[int, tuple[int, float]]  # by row: its place in `said`, and how surely it is one

    def updated(self, kept: Rows, new: Mapping[int, tuple[Vector, float]]) -> Perspectives:
        """*kept* gives, for each row of the next library, its number in this one."""
        rows = np.flatnonzero(np.isin(kept, self.rows))
        places = self.rows.searchsorted(kept[rows])
        sureness = np.array([sure for _, sure in self.found.values()])[places].tolist()
        parts = [self.said[places]] if len(places) else []
        parts += [said[None] for said, _ in new.values()]
        if not parts:
            return NO_PERSPECTIVES
        rows = np.append(rows, np.array(list(new), np.intp))
        order = rows.argsort()
        sureness = np.array([*sureness, *(sure for _, sure in new.values())])[order].tolist()
        found = dict(zip(rows[order].tolist(), enumerate(sureness), strict=True))
        return Perspectives(rows[order], np.concatenate(parts)[order], found)


NO_PERSPECTIVES = Perspectives(np.zeros(0, np.intp), np.zeros((0, 0), np.float32), {})


def is_near_a_situation(situations: Situations, file: Vector) -> bool:
    return bool(np.vecdot(situations.described, file).max(initial=0) > _WORTH_A_LOOK)


def perspective_of(
    situations: Situations, file: Vector, facets: Facets
) -> tuple[Vector, float] | None:
    """Return the direction of the messages that a skill is for, and how surely it has one."""
    cosines = np.vecdot(situations.described, _gist(file, facets))
    odds = np.exp((cosines - _EVEN_ODDS) / _SOFTNESS)
    total = odds.sum()
    sureness = (total / (1 + total) - _LEAST_SHARE) / (1 - _LEAST_SHARE)
    if sureness <= 0:
        return None
    return (odds * (sureness / total)) @ situations.said, float(sureness)


def gists(entries: Iterable[Entry], files: Matrix) -> Matrix:
    pairs = zip(files, entries, strict=True)
    return np.array([_gist(file, entry.facets) for file, entry in pairs if entry.facets])


def _gist(file: Vector, facets: Facets) -> Vector:
    """Return the unit vector midway between a skill's whole file and its profile."""
    both: Vector = file + facets.rows[0] * np.float32(facets.step)
    both /= np.linalg.norm(both) or 1
    return both
