"""Fit the two classifiers: the kinds of work that a message asks for, and that a skill serves."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from sea.index.vectors import VectorStore
from sea.models.classifier import Classifier, Fields, Floats, NgramVocabulary, logistic
from sea.models.kinds import KINDS, STANCES, is_foreign, message_inputs, skill_card, skill_inputs
from training.corpus import LabelledSkill, Message
from training.optimiser import Adam

REAL_WEIGHT = 2.0  # of a real message, against a written one
BATCH = 128
VECTOR_GAIN = 3.0  # a unit vector's numbers are small beside the cues


@dataclass(frozen=True)
class Recipe:
    least_count: int  # an n-gram that is in fewer texts is left out
    epochs: int
    gram_rate: float
    vector_rate: float
    gram_dropout: float


MESSAGES = Recipe(least_count=3, epochs=6, gram_rate=0.3, vector_rate=0.006, gram_dropout=0.4)
SKILLS = Recipe(least_count=4, epochs=8, gram_rate=0.2, vector_rate=0.01, gram_dropout=0.6)


@dataclass(frozen=True)
class Examples:
    fields: Sequence[Fields]
    cues: Floats
    vectors: Floats
    labels: Floats
    weights: Floats  # for each label of each example; 0 where it is not known
    unlike: Floats  # 1 where the text is not of the sort that is classified in use

    def only(self, kept: Sequence[bool]) -> Examples:
        rows = np.flatnonzero(kept)
        arrays = self.cues, self.vectors, self.labels, self.weights, self.unlike
        return Examples([self.fields[row] for row in rows], *(each[rows] for each in arrays))


def message_examples(messages: Sequence[Message], vectors: VectorStore) -> Examples:
    # A stance must not depend on whether the host passes the reply on.
    chance, replies = random.Random(0), [each.reply for each in messages if each.reply]
    messages = [
        replace(each, reply=chance.choice(replies))
        if each.stance and chance.random() < 0.5
        else each
        for each in messages
    ]
    labels, weights = [], []
    for each in messages:
        known_kinds = each.asks is not None or (each.stance in STANCES[1:] and not each.reply)
        asks, weight = each.asks or frozenset(), 1.0 if each.fold is None else REAL_WEIGHT
        kinds = [*(k in asks for k in KINDS), *(k in asks or k in each.touches for k in KINDS)]
        labels.append([*kinds, *(each.stance == stance for stance in STANCES)])
        stands_alone = each.fold is None and bool(not each.reply and len(each.text.encode()) > 25)
        known_stance = 2.0 if each.stance else 0.2 * stands_alone
        weights.append([weight * known_kinds] * len(kinds) + [known_stance] * len(STANCES))
    inputs = [message_inputs(each.text, each.reply) for each in messages]
    readable = np.array([[not is_foreign(each.text)] for each in messages])
    embedded = vectors.get([each.text for each in messages]) * readable
    written = [each.fold is None and not each.stance for each in messages]
    return _examples(inputs, embedded, labels, weights, written)


def skill_examples(
    skills: Sequence[LabelledSkill], messages: Sequence[Message], vectors: VectorStore
) -> Examples:
    """The labels are each kind, given that there is one; then `general`; then any kind at all.

    *messages* follow the skills, and teach more words for each kind.
    """
    about = [each.about for each in skills]
    labels, weights = [], []
    for each in skills:
        kinds = each.general | each.narrow
        labels.append([*(kind in kinds for kind in KINDS), bool(each.general), bool(kinds)])
        weights.append([1 if kinds else 0.02] * len(KINDS) + [0.3, 0.3])
    labels += [[*(kind in each.asks for kind in KINDS), 0, 0] for each in messages]
    weights += [[0.2] * len(KINDS) + [0, 0]] * len(messages)
    inputs = [skill_inputs(*each) for each in [*about, *(("", m.text) for m in messages)]]
    texts = [skill_card(*each) for each in about] + [each.text for each in messages]
    return _examples(
        inputs, vectors.get(texts), labels, weights, [False] * len(about) + [True] * len(messages)
    )


def fit_classifier(examples: Examples, recipe: Recipe) -> Classifier:
    """Fit with and without the vector at once, so that both share the n-grams' weights."""
    vocabulary = _vocabulary(examples.fields, recipe.least_count)
    grams = _matrix(vocabulary, examples.fields)
    count, labels = examples.labels.shape
    # `unlike` takes up how the labels' shares differ there, and is then dropped.
    rest = np.hstack([examples.cues, examples.unlike[:, None], np.ones((count, 1), np.float32)])
    dense = np.hstack([VECTOR_GAIN * examples.vectors, rest])
    share = np.average(examples.labels, axis=0, weights=examples.weights + 1e-6) + 1e-3
    with_vector, without = (
        np.zeros((labels, n), np.float32) for n in (dense.shape[1], 1 + rest.shape[1])
    )
    with_vector[:, -1] = without[:, -1] = np.log(share / (1 - share))
    without[:, 0] = 1
    weights = np.zeros((grams.shape[1], labels), np.float32)
    squares = np.full(len(weights), 0.02, np.float32)
    chance = np.random.default_rng(0)
    orders = (chance.permutation(count) for _ in range(recipe.epochs))
    batches = [each for order in orders for each in np.array_split(order, count // BATCH)]
    adam = Adam([with_vector, without], recipe.vector_rate, len(batches))
    for rows in batches:
        some = grams[rows]
        some.data *= (chance.random(some.nnz) > recipe.gram_dropout) / (1 - recipe.gram_dropout)
        used, columns = np.unique(some.indices, return_inverse=True)
        some = csr_matrix((some.data, columns, some.indptr), shape=(len(rows), len(used)))
        sums, wanted, weight = some @ weights[used], examples.labels[rows], examples.weights[rows]
        error = weight * (logistic(sums + dense[rows] @ with_vector.T) - wanted)
        bare = weight * (logistic(sums * without[:, 0] + rest[rows] @ without[:, 1:].T) - wanted)
        # The n-grams follow AdaGrad, which lets a rare one learn from few examples.
        slope = some.T @ (error + 0.3 * bare)
        squares[used] += (slope * slope).mean(axis=1)
        weights[used] -= recipe.gram_rate * adam.remaining * slope / np.sqrt(squares[used, None])
        adam.step(
            [error.T @ dense[rows], np.column_stack([(bare * sums).sum(0), bare.T @ rest[rows]])]
        )
    with_vector[:, : examples.vectors.shape[1]] *= VECTOR_GAIN
    with_vector, without = (np.delete(each, -2, axis=1) for each in (with_vector, without))
    step = np.abs(weights).max(axis=0).clip(min=1e-6) / 63  # 7 bits lose nothing, and pack better
    return Classifier(
        vocabulary, np.rint(weights / step).astype(np.int8), step, with_vector, without
    )


def _examples(inputs: Sequence[tuple[Fields, list[float]]], *columns: object) -> Examples:
    fields, cues = zip(*inputs, strict=True)
    return Examples(fields, *(np.array(each, np.float32) for each in (cues, *columns)))


def _vocabulary(texts: Sequence[Fields], least_count: int) -> NgramVocabulary:
    every = np.concatenate([np.unique(grams) for fields in texts for grams, _ in fields])
    grams, counts = np.unique(every, return_counts=True)
    kept = counts >= least_count
    return NgramVocabulary(grams[kept], np.log(len(texts) / counts[kept]).astype(np.float32))


def _matrix(vocabulary: NgramVocabulary, texts: Sequence[Fields]) -> csr_matrix:
    columns, amounts = zip(*map(vocabulary.weigh, texts), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    parts = np.concatenate(amounts), np.concatenate(columns), starts
    return csr_matrix(parts, shape=(len(texts), len(vocabulary.grams)))
