"""Fit the topic score, on the suites and on libraries that are made from them."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import routing_libraries as libraries
from benchmarks.routing_libraries import ORDINARY, Case, Labelled, sample
from sea.index.library import Indexer, LibraryIndex
from sea.index.situations import NO_PERSPECTIVES
from sea.index.terms import terms_of
from sea.index.vectors import VectorStore
from sea.models.bundle import TopicModel
from sea.models.classifier import logistic
from sea.models.scale import BUILT_IN_SCALE
from sea.routing.pastes import without_pastes
from sea.routing.requests import find_namings, name_table
from sea.routing.topic_score import (
    HYBRID_FEATURES,
    KEYWORD_FEATURES,
    SHORTLIST,
    CandidateSet,
    topic_features,
    with_standings,
)
from training.optimiser import NetworkFit, descend

RELEVANCE = ("words", "pairs", "wordiness", "whole_file", "all_lines", "best_line", "situation")
UNITS = 12
DECAY = 1.2e-3
CONTENDERS = 5  # the network learns from this many of each shortlist; the rest are seldom wanted
# In use, messages that need no skill are commoner than in the suites, and near misses rarer.
KIND_WEIGHTS = {"wanted": 1.0, "near-miss": 0.6, "chatter": 1.5, "off-topic": 2.2}
# The libraries written here get many more of the ordinary messages than they have of their own.
OWN_KIND_WEIGHTS = {"wanted": 1.0, "near-miss": 1.0, "chatter": 1.2, "off-topic": 0.9}
CHATTER = [Case(each, "chatter") for each in ORDINARY["chatter"]]
REQUESTS = [Case(each, "off-topic") for each in ORDINARY["requests"]]
BROAD = ("assistant", "dotfiles", "starter")  # an everyday request may well be one of theirs


@dataclass(frozen=True)
class Group:
    """Libraries that were made in one way from one source."""

    source: str
    weight: float
    kind_weights: Mapping[str, float]
    libraries: Sequence[Labelled]
    indexes: Sequence[LibraryIndex]

    @property
    def as_written(self) -> bool:
        return self.weight == 1


class Shortlist(NamedTuple):
    features: np.ndarray
    wanted: np.ndarray
    kind: str


@dataclass(frozen=True)
class Shortlists:
    """What Tier 1 found for the messages of one library."""

    source: str
    as_written: bool  # not one of the libraries made from it
    lists: Sequence[Shortlist]
    weights: Sequence[float]


def variants(library: Labelled) -> Iterator[tuple[float, list[Labelled]]]:
    """Yield the library and those made from it, each group with its weight in the fit."""
    chance = random.Random(library.source)
    chatter = sample(CHATTER, 80, chance)
    requests = sample(REQUESTS, 120, chance)
    narrow = len(library.skills) < 50 and library.source not in BROAD
    yield 1.0, [library]
    yield 0.3, [replace(library, cases=chatter + requests * narrow)]
    with_requests = replace(library, cases=[*library.cases, *requests[:60]])
    for size, count in (1, 24), (3, 10), (8, 4):
        yield 0.25, list(libraries.small(with_requests, size, count))
    few = [*libraries.small(with_requests, 1, 12), *libraries.small(with_requests, 3, 4)]
    few[::2] = map(libraries.thinned, few[::2])
    yield 0.2, list(map(libraries.twinned, few))
    if len(library.cases) > 150 and library.source != "toole":  # the others are thin already
        others = library.of_kind("near-miss", "chatter", "off-topic")
        cases = sample(library.of_kind("wanted"), 200, chance) + sample(others, 250, chance)
        yield 0.4, [replace(libraries.thinned(library), cases=cases)]


def wordier(library: Labelled) -> Iterator[tuple[float, list[Labelled]]]:
    """The perspective libraries are all terse, and the gate must not know their kind by that."""
    chance = random.Random(f"{library.source} wordier")
    ordinary = [*sample(CHATTER, 20, chance), *sample(REQUESTS, 30, chance)]
    for amount in 0.4, 1.0:
        yield 0.8, [replace(libraries.padded(library, amount), cases=[*library.cases, *ordinary])]


def groups(data: Path, indexer: Indexer) -> list[Group]:
    suites = libraries.suites(data)
    own = *libraries.perspectives(), libraries.starter(), libraries.namesakes()
    made = [each for library in (*suites, *own) for each in variants(library)]
    made += [each for library in libraries.perspectives() for each in wordier(library)]
    made += [(0.3, [each]) for each in libraries.large(data, suites)]
    chance = random.Random(0)
    for part in libraries.LONE_PARTS:
        lone = libraries.lone(data, part)
        made.append(
            (1.5, [replace(e, cases=[*e.cases, *sample(CHATTER, 1, chance)]) for e in lone])
        )
    found, index = [], None
    for weight, some in (each for each in made if each[1]):
        source = some[0].source
        kinds = KIND_WEIGHTS if any(source == each.source for each in suites) else OWN_KIND_WEIGHTS
        indexes = [index := indexer.build(each.skills, {}, previous=index) for each in some]
        found.append(Group(source, weight, kinds, some, indexes))
    return found


def collect(groups: Sequence[Group], vectors: VectorStore) -> dict[str, list[Shortlists]]:
    """Return the shortlists by mode."""
    perspectives = {each.source for each in libraries.perspectives()}
    found: dict[str, list[Shortlists]] = {"hybrid": [], "keyword": []}
    for group in groups:
        seen: dict[str, list[Shortlist]] = {mode: [] for mode in found}
        for library, index in zip(group.libraries, group.indexes, strict=True):
            seen["hybrid"] += _shortlists(index, library.cases, vectors)
            if group.source in perspectives and group.as_written:
                seen["hybrid"] += _shortlists(_without_situations(index), library.cases, vectors)
            seen["keyword"] += _shortlists(index, library.cases, None)
        for mode, lists in seen.items():
            each = (
                group.weight * len(lists) ** -0.7
            )  # more messages count for more, but far less so
            weights = [each * group.kind_weights[shortlist.kind] for shortlist in lists]
            found[mode].append(Shortlists(group.source, group.as_written, lists, weights))
    return found


def _without_situations(index: LibraryIndex) -> LibraryIndex:
    """As under another embedding model, or with skills for situations that were not foreseen."""
    bare = copy(index)
    bare.perspectives = NO_PERSPECTIVES
    return bare


def _shortlists(
    index: LibraryIndex, cases: Sequence[Case], vectors: VectorStore | None
) -> Iterator[Shortlist]:
    names = name_table(index.skills)
    texts = [without_pastes(case.message) for case in cases]
    embedded = vectors.get(texts) if vectors else [None] * len(texts)
    for case, text, vector in zip(cases, texts, embedded, strict=True):
        if not find_namings(text, names):
            shortlist = topic_features(
                CandidateSet(index, BUILT_IN_SCALE, (), {}), terms_of(text), vector
            )
            wanted = [index.skills[row].id in case.expect for row in shortlist.rows]
            yield Shortlist(shortlist.features, np.array(wanted), case.kind)


def fit_topic_model(groups: Sequence[Shortlists]) -> TopicModel:
    relevance = _fit_relevance([each for each in groups if each.as_written])
    inputs, wanted, weights = [], [], []
    for group in groups:
        for (features, labels, _), weight in zip(group.lists, group.weights, strict=True):
            best = np.argsort(-relevance @ features)[:CONTENDERS]
            if len(features) == len(KEYWORD_FEATURES):  # these are ruled out without the network
                best = best[features[0, best] > 0]
            inputs.append(with_standings(features, relevance)[:, best])
            wanted.append(labels[best])
            weights += [weight] * len(best)
    total = sum(sum(group.weights) for group in groups)
    shares = np.array(weights, dtype=np.float32) / np.float32(total)
    fit, labels = NetworkFit(np.hstack(inputs), units=UNITS, decay=DECAY), np.concatenate(wanted)
    descend(
        lambda *_: fit.slopes((logistic(fit.log_odds()) - labels) * shares), fit.weights, rate=0.1
    )
    return TopicModel(relevance, fit.finished())


def _fit_relevance(groups: Sequence[Shortlists]) -> np.ndarray:
    """Fit by the softmax loss over each shortlist that holds a wanted skill."""
    count = len(groups[0].lists[0].features)
    used = [at for at, name in enumerate(HYBRID_FEATURES[:count]) if name in RELEVANCE]
    lists = [
        (features[used], labels, weight)
        for group in groups
        for (features, labels, _), weight in zip(group.lists, group.weights, strict=True)
        if labels.any()
    ]
    x = np.zeros((len(lists), SHORTLIST, len(used)), dtype=np.float32)
    present, target = np.zeros((2, len(lists), SHORTLIST), dtype=np.float32)
    for at, (features, labels, _) in enumerate(lists):
        x[at, : len(labels)], present[at, : len(labels)] = features.T, 1
        target[at, : len(labels)] = labels / labels.sum()
    shares = np.array([[weight] for *_, weight in lists], dtype=np.float32)
    shares /= shares.sum()

    def gradient(weights: np.ndarray) -> list[np.ndarray]:
        odds = np.exp(x @ weights) * present
        error = (odds / odds.sum(axis=1, keepdims=True) - target) * shares
        return [error.ravel() @ x.reshape(-1, len(used)) + 1e-4 * weights]

    relevance = np.zeros(count, dtype=np.float32)
    (relevance[used],) = descend(gradient, [np.zeros(len(used), dtype=np.float32)], rate=0.3)
    return relevance
