"""Rough cosines from a byte or a bit a dimension, to choose a few vectors to compare in full."""

from __future__ import annotations

import numpy as np
import simsimd
from numpy.typing import NDArray

from sea.index.postings import GONE, Rows
from sea.models.embedder import Matrix, Vector

_ROWS_A_STEP = 4096


class ByteVectors:
    """Unit vectors in 8 bits. A quarter of the bytes is read in well under half the time."""

    def __init__(self, matrix: Matrix, previous: ByteVectors | None, kept: Rows) -> None:
        """*previous* only saves time. *kept* gives each row's number there, or GONE."""
        if previous:
            self._bytes: NDArray[np.int8] = previous._bytes.take(kept, axis=0)
            self._steps: Vector = previous._steps.take(kept)
            self._error: float = previous._error
            new = np.flatnonzero(kept == GONE)
        else:
            self._bytes, self._steps = np.empty(matrix.shape, np.int8), np.empty(len(matrix), "f4")
            self._error, new = 0.0, np.arange(len(matrix))
        for start in range(0, len(new), _ROWS_A_STEP):
            rows = new[start : start + _ROWS_A_STEP]
            self._bytes[rows], self._steps[rows], error = _rounded(matrix[rows])
            self._error = max(self._error, error)

    def rough_cosines(self, vector: Vector) -> tuple[Vector, float]:
        """Also return the most by which any of them can be wrong."""
        own, (step,), error = _rounded(vector[None])
        cosines = np.empty((1, len(self._bytes)), np.float32)
        simsimd.cdist(own, self._bytes, metric="dot", out=cosines)  # NumPy's is slow for integers
        cosines *= self._steps * step
        return cosines[0], self._error + (1 + self._error) * error + 1e-5


def _rounded(vectors: Matrix) -> tuple[NDArray[np.int8], Vector, float]:
    """Return them as bytes, what 1 stands for in each, and the length of the largest error."""
    steps = np.abs(vectors).max(axis=1, keepdims=True) / np.float32(127)
    rounded = np.rint(vectors / steps)
    error = np.linalg.norm(vectors - rounded * steps, axis=1).max()
    return rounded.astype(np.int8), steps[:, 0], float(error)


class BinaryVectors:
    """Each vector is given as whether it lies above the centre of them all, in each dimension.

    Not above 0: some models put all texts in one corner, where nearly every sign would be the same.
    """

    def __init__(self, above: NDArray[np.bool_]) -> None:
        self._words = np.ascontiguousarray(_packed(above).T)

    def rough_cosines(self, above: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The share of signs that differ between two vectors is close to their angle over pi."""
        differing = np.bitwise_count(self._words ^ _packed(above[None]).T)
        rough: NDArray[np.float32] = differing.sum(axis=0, dtype=np.uint16).astype(np.float32)
        rough *= np.pi / len(above)
        return np.cos(rough, out=rough)


def _packed(above: NDArray[np.bool_]) -> NDArray[np.uint64]:
    packed = np.packbits(above, axis=1)
    if spare := -packed.shape[1] % 8:
        packed = np.pad(packed, ((0, 0), (0, spare)))
    return packed.view(np.uint64)
