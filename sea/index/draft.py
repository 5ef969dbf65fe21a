"""An index in the making. A vector goes straight to its row, so that none is held twice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sea.index.entry_bytes import unpack_entry, unpack_kinds, unpack_vector
from sea.index.entry_cache import stamp_of
from sea.index.spill import Held, Spill
from sea.models.embedder import Matrix, Vector
from sea.models.kinds import ANY
from sea.skills.skill import Skill
from sea.store.overrides import NO_OVERRIDES, Overrides


class Draft:
    """Rows are in the order of `skills`. Once an index is made of it, nothing changes it."""

    def __init__(
        self,
        skills: Sequence[Skill],
        overrides: Mapping[str, Overrides],
        model: str,  # the encoder's name; empty for a keyword index
        weights: str,  # the bundle's version
        earlier: Draft | None,
    ) -> None:
        self.skills = tuple(skills)
        self.overrides = tuple(overrides.get(skill.key, NO_OVERRIDES) for skill in skills)
        self.model, self.weights = model, weights
        self.rows = {skill.key: row for row, skill in enumerate(skills)}
        self.stamps: list[bytes] = [self._stamp(row, earlier) for row in range(len(skills))]
        self.held: list[Held | None] = [None] * len(skills)
        self.has_vector = [False] * len(skills)
        self.matrix: Matrix | None = None
        self.kinds = np.zeros((len(skills), ANY + 1), np.float32)
        self.spill: Spill | None = None

    def is_same_as(self, earlier: Draft) -> bool:
        made_from = [held and held.stamp for held in earlier.held]
        return self.skills == earlier.skills and self.stamps == made_from

    def take_over(self, earlier: Draft) -> dict[int, int]:
        """Take the entries that are still good. Return the row that each had, by its row here."""
        self.spill, kept = earlier.spill, {}
        for old, (skill, held) in enumerate(zip(earlier.skills, earlier.held, strict=True)):
            row = self.rows.get(skill.key)
            if row is not None and held and held.stamp == self.stamps[row]:
                kept[row], self.held[row], self.kinds[row] = old, held, earlier.kinds[old]
                if earlier.matrix is not None and earlier.has_vector[old]:
                    self._set_vector(row, earlier.matrix[old])
        return kept

    def spill_to(self, folder: Path) -> None:
        with suppress(OSError):  # the home is read-only
            self.spill = self.spill or Spill(folder)

    def put(self, row: int, stamp: bytes, data: bytes) -> None:
        """Take a packed entry, unless the row has one and this adds no vector to it."""
        vector = unpack_vector(data)
        if vector is not None:
            self._set_vector(row, vector)
        elif self.held[row]:
            return
        self.kinds[row] = unpack_kinds(data)
        self.held[row] = self.spill.hold(stamp, data) if self.spill else unpack_entry(stamp, data)

    def lacking(self) -> list[int]:
        """Return the rows with no entry or, if there is a model, with no vector."""
        done = self.has_vector if self.model else self.held
        return [row for row, is_done in enumerate(done) if not is_done]

    def _stamp(self, row: int, earlier: Draft | None) -> bytes:
        skill, overrides = self.skills[row], self.overrides[row]
        if earlier and (earlier.model, earlier.weights) == (self.model, self.weights):
            old = earlier.rows.get(skill.key)
            if (
                old is not None
                and earlier.skills[old] is skill
                and earlier.overrides[old] is overrides
            ):
                return earlier.stamps[old]
        return stamp_of(skill, overrides, f"{self.model} {self.weights}")

    def _set_vector(self, row: int, vector: Vector) -> None:
        if self.matrix is None:
            self.matrix = np.empty((len(self.skills), len(vector)), dtype=np.float32)
        self.matrix[row], self.has_vector[row] = vector, True
