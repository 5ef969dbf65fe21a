"""Another embedding model's cosines, on the scale that the gate was fitted to."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

log = logging.getLogger(__name__)

Cosines = TypeVar("Cosines", float, NDArray[np.float32], NDArray[np.float64])
EmbedMany = Callable[[Sequence[str]], list[NDArray[np.float32]]]


@dataclass(frozen=True, slots=True)
class Scale:
    """A rising straight line, so it keeps every order, and commutes with `max` and `mean`."""

    slope: float = 1.0
    offset: float = 0.0
    native: bool = False  # the vectors are the bundle's encoder's, so its weights can read them

    def __call__(self, cosines: Cosines) -> Cosines:
        return cosines * self.slope + self.offset


class ProbeCosines(NamedTuple):
    unrelated: float  # the mean, between a message and the skills that it does not want
    spread: float  # their standard deviation
    related: float


FINGERPRINT_TEXT = "Which of these skills does the agent need for this message?"
BUILT_IN_SCALE = Scale(native=True)
BUILT_IN_COSINES = ProbeCosines(unrelated=0.054, spread=0.087, related=0.310)

_LEAST_SPREAD = 1e-4


def probe(embed: EmbedMany) -> ProbeCosines:
    from sea.models.probes import PROBES

    skills, messages = (np.array(embed(texts)) for texts in zip(*PROBES, strict=True))
    cosines = messages @ skills.T
    unrelated = cosines[~np.eye(len(PROBES), dtype=bool)]
    return ProbeCosines(*map(float, (unrelated.mean(), unrelated.std(), cosines.diagonal().mean())))


def fit_scale(embed: EmbedMany, label: str) -> Scale:
    """Make unrelated texts look as unrelated as they do to the built-in model.

    The related ones are left to fall where they will. So a weaker model activates fewer right
    skills, and not more wrong ones.
    """
    found = probe(embed)
    if found.related - found.unrelated <= max(found.spread, _LEAST_SPREAD):
        log.warning(
            "%s hardly tells related texts from unrelated ones, so routing will be poor. "
            "Check that [embedding] model names an embedding model, and not a chat model.",
            label,
        )
    slope = BUILT_IN_COSINES.spread / max(found.spread, _LEAST_SPREAD)
    return Scale(slope, BUILT_IN_COSINES.unrelated - slope * found.unrelated)
