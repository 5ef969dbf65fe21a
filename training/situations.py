"""Fit the directions of the situations in data/situations.jsonl."""

from __future__ import annotations

import numpy as np

from benchmarks.common import read_rows
from benchmarks.routing_libraries import ORDINARY
from sea.index.library import LibraryIndex
from sea.index.situations import gists
from sea.index.vectors import VectorStore
from sea.models.bundle import Situations
from sea.models.embedder import Matrix
from training.corpus import OWN

PENALTY = 5.0
DISCOUNT = 100.0


def unit(vectors: Matrix) -> Matrix:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fit_described(descriptions: list[Matrix], tools: Matrix) -> Matrix:
    """Each situation's mean, less the directions that skills of any kind have in common."""
    means = np.array([each.mean(axis=0) for each in descriptions])
    common = DISCOUNT * tools.T @ tools / len(tools)
    return unit(np.linalg.solve(np.eye(len(common)) + common, means.T).T)


def fit_said(examples: list[Matrix], ordinary: Matrix) -> Matrix:
    """Ridge regression, of each situation against the others and the ordinary messages."""
    inputs = np.vstack([*examples, ordinary])
    kinds = np.repeat(np.arange(len(examples)), list(map(len, examples)))
    wanted = np.zeros((len(inputs), len(examples)))
    wanted[np.arange(len(kinds)), kinds] = 1
    spread = inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1])
    return unit(np.linalg.solve(spread, inputs.T @ wanted).T)


def fit_situations(tools: LibraryIndex, vectors: VectorStore) -> Situations:
    rows = read_rows(OWN / "situations.jsonl")
    described = fit_described(
        [vectors.get(row["described"]) for row in rows], gists(tools.entries, tools.matrix)
    )
    said = fit_said(
        [vectors.get(row["described"] + row["said"]) for row in rows],
        vectors.get(ORDINARY["chatter"] + ORDINARY["requests"]),
    )
    return Situations(described.astype(np.float32), said.astype(np.float32))
