"""Adam, and the fit of a small network by it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from sea.models.bundle import Network
from sea.models.classifier import Floats

STEPS = 300


class Adam:
    """Changes *weights* in place, with a rate that falls to 0 over *steps*."""

    def __init__(self, weights: Sequence[Floats], rate: float, steps: int) -> None:
        self._weights, self._rate, self._steps, self._done = weights, rate, steps, 0
        self._moments = [(np.zeros_like(each), np.zeros_like(each)) for each in weights]

    @property
    def remaining(self) -> float:
        return 1 - self._done / self._steps

    def step(self, slopes: Sequence[Floats]) -> None:
        self._done += 1
        pace = self._rate * self.remaining * (1 - 0.99**self._done) ** 0.5 / (1 - 0.9**self._done)
        for each, slope, (mean, square) in zip(self._weights, slopes, self._moments, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            each -= pace * mean / (np.sqrt(square) + 1e-8)


def descend(
    gradient: Callable[..., list[Floats]], weights: list[Floats], *, rate: float
) -> list[Floats]:
    adam = Adam(weights, rate, STEPS)
    for _ in range(STEPS):
        adam.step(gradient(*weights))
    return weights


class NetworkFit:
    """A network in training. It reads standardised inputs, which `finished` folds into it."""

    def __init__(
        self, inputs: Floats, *, units: int, decay: float, unused: Sequence[int] = (), seed: int = 0
    ) -> None:
        self._mean, self._spread = inputs.mean(axis=1), inputs.std(axis=1).clip(min=0.1)
        self._mean[-1], self._spread[-1] = 0, 1  # the constant
        self._spread[list(unused)] = np.inf
        self._inputs = (inputs - self._mean[:, None]) / self._spread[:, None]
        self._decay = decay
        chance = np.random.default_rng(seed)
        shapes = (units, len(inputs)), len(inputs), units
        self.weights = [chance.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]

    def log_odds(self) -> Floats:
        hidden, direct, output = self.weights
        self._states = np.tanh(hidden @ self._inputs)
        return direct @ self._inputs + output @ self._states

    def slopes(self, error: Floats) -> list[Floats]:
        """*error* is the loss's slope at each of the last `log_odds`."""
        hidden, direct, output = self.weights
        decays = np.append(np.full(len(direct) - 1, self._decay), 0).astype(np.float32)
        back = output[:, None] * (1 - self._states * self._states) * error
        return [
            back @ self._inputs.T + decays * hidden,
            self._inputs @ error + 0.3 * decays * direct,
            self._states @ error + self._decay * output,
        ]

    def finished(self) -> Network:
        hidden, direct = (each / self._spread for each in self.weights[:2])
        for weights in hidden, direct:
            weights[..., -1] -= weights @ self._mean
        return Network(hidden, direct, self.weights[2])


def averaged(networks: Sequence[Network]) -> Network:
    """Return one network whose log-odds are the mean of theirs."""
    return Network(
        np.vstack([each.hidden for each in networks]),
        np.mean([each.direct for each in networks], axis=0),
        np.concatenate([each.output for each in networks]) / len(networks),
    )
