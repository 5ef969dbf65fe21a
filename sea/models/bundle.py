"""The router's trained weights and thresholds, with the identity of the encoder that they fit.

`python -m training` writes bundle.npz.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self, get_type_hints
from zipfile import BadZipFile

import numpy as np

from sea.errors import ConfigError
from sea.models.classifier import Classifier, Floats

BUNDLE_FILE = Path(__file__).with_name("bundle.npz")

_SAME_ENCODER = 0.95  # the cosine between the same model's vectors in 8 bits and in 32


class Weights:
    """A dataclass of arrays, and of more such dataclasses, that is kept in one file."""

    __slots__ = ()

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **dict(_flattened(self)))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                weights: Self = _assembled(cls, arrays)
        except (OSError, KeyError, ValueError, BadZipFile) as error:
            raise ConfigError(
                f"{path} is not a model bundle: {error}. "
                "Unset SEA_BUNDLE or, if it is not set, install SEA again."
            ) from error
        return weights


@dataclass(frozen=True, slots=True)
class Network:
    """A linear model plus one hidden layer. The last row of its inputs is ones, for the bias."""

    hidden: Floats  # a row of weights for each unit
    direct: Floats  # the same inputs, straight to the output
    output: Floats  # a weight for each unit

    def log_odds(self, inputs: Floats) -> Floats:
        units = np.tanh(self.hidden.dot(inputs))
        log_odds: Floats = self.direct.dot(inputs) + self.output.dot(units)
        return log_odds


@dataclass(frozen=True, slots=True)
class TopicModel:
    """Says how likely a message is about a skill's subject."""

    relevance: Floats  # a weight for each feature; the sum ranks the shortlist
    network: Network


@dataclass(frozen=True, slots=True)
class Gate:
    """Each network corrects a first estimate of the log-odds that a skill is wanted."""

    topic: Network
    kind: Network


@dataclass(frozen=True, slots=True)
class Situations:
    """Two vectors for each situation that perspective skills address."""

    described: Floats  # as a skill describes it
    said: Floats  # as a person in it writes


@dataclass(frozen=True, slots=True, eq=False)
class ModelBundle(Weights):
    version: str
    fingerprint: Floats  # the encoder's vector for `scale.FINGERPRINT_TEXT`
    messages: Classifier  # the kinds of work that a message asks for
    skills: Classifier  # the kinds that a skill serves
    situations: Situations
    hybrid: TopicModel
    keyword: TopicModel  # for when there is no vector
    gate: Gate
    pointer_cut: float
    rivals_pointer_cut: float  # the lowest that it falls to among close rivals
    review_cut: float

    def is_encoder(self, fingerprint: Floats) -> bool:
        """Say whether this vector is from the encoder that the weights were fitted on."""
        same_width = fingerprint.shape == self.fingerprint.shape
        return same_width and bool(fingerprint @ self.fingerprint >= _SAME_ENCODER)


@cache
def default_bundle() -> ModelBundle:
    """SEA_BUNDLE lets a benchmark score weights that never saw its data."""
    return ModelBundle.load(Path(os.environ.get("SEA_BUNDLE") or BUNDLE_FILE))


def _flattened(part: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields(part):
        value = getattr(part, field.name)
        if is_dataclass(value):
            yield from _flattened(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def _assembled(kind: Any, arrays: Mapping[str, Any], name: str = "") -> Any:
    if not is_dataclass(kind):
        return arrays[name].item() if kind in (str, float) else arrays[name]
    parts = get_type_hints(kind).items()
    values = {key: _assembled(part, arrays, f"{name}.{key}".lstrip(".")) for key, part in parts}
    return kind(**values)  # type: ignore[operator]
