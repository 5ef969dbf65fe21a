"""Rough cosines from one bit a dimension, for choosing which few vectors to compare in full."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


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
