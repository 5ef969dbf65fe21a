"""Fit the gate, which joins topic and kind of work, on the suites and on real conversations."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.routing_libraries import LONE_PARTS, ORDINARY, Case, Labelled, sample, two_requests
from sea.index.library import LibraryIndex
from sea.models.bundle import Gate
from sea.models.classifier import Classifier, Floats, logistic
from sea.models.embedder import Embedder
from sea.models.kinds import is_foreign, read_intent
from sea.models.scale import BUILT_IN_SCALE
from sea.routing.gate import GATE_FEATURES, topic_correction
from sea.routing.ranking import gate_features
from sea.routing.reading import read_message
from sea.routing.requests import find_namings, name_table
from sea.routing.topic_score import CandidateSet
from training.corpus import LabelledSkill, Message, rambling
from training.optimiser import NetworkFit, averaged, descend
from training.topics import Group

TOPIC_UNITS, KIND_UNITS = 8, 8
DECAY = 1e-3
FITS = 3  # are averaged, since one fit depends much on its random start
CASES_A_GROUP = 150  # of the libraries that are made from a suite
KEYWORD_SHARE = 0.15  # of the messages, that are routed with no vector
REPLY_SHARE = 0.35
WANTED_WEIGHT = 1.72  # on a suite, a miss costs more than a wrong pointer beside the right one
FOREIGN_WANTED_WEIGHT = 2.5  # the classifier is less sure there, and would otherwise stay quiet
KIND_CAUTION = 0.18  # in log-odds; it holds needless deliveries under 6 in 100 messages
# What a skill that is only "ok" counts for. In the middle of work it should not be brought.
OK_AT_START, OK_UNDER_WAY = 0.45, 0.25
# Each network goes without what would only let it tell the training sets apart.
NOT_FOR_TOPIC = ("asked", "served", "rival_topic")
NOT_FOR_KIND = (
    "kind",
    "perspective",
    "asks",
    "namesake",
    "part_gain",
    "part_announced",
    "part_distance",
)
_HOPELESS, _CLEAR_KIND = -4.0, -0.7  # as first estimates
_WEAK_RIVAL = 0.3  # as a topic score


@dataclass(frozen=True)
class Example:
    text: str
    reply: str
    label: Callable[[str], float]  # from a skill's id to how far it is wanted
    weight: float
    wanted_weight: float = 1.0  # times that, for a skill that is wanted


@dataclass(frozen=True)
class Rows:
    """The gate's inputs for some messages on one library, with a column for each candidate."""

    sources: frozenset[str]  # a fit that leaves out one of these leaves out the rows
    features: Floats
    wanted: Floats
    weights: Floats


def collect(
    index: LibraryIndex,
    examples: Iterable[Example],
    classifier: Classifier,
    embedder: Embedder,
    sources: Iterable[str],
) -> Rows:
    names, chance = name_table(index.skills), random.Random(0)
    candidates = CandidateSet(index, BUILT_IN_SCALE, (), {})
    features, wanted, weights = [np.zeros((len(GATE_FEATURES) + 1, 0), np.float32)], [], []
    for each in examples:
        model = None if chance.random() < KEYWORD_SHARE else embedder
        reading = read_message(each.text, model, each.reply)
        if not reading.text.strip() or find_namings(reading.text, names):
            continue
        intent = read_intent(classifier, reading.text, each.reply, reading.vector)
        _, inputs = gate_features(candidates, reading, intent, model)
        # One hopeless candidate stands for all of them.
        hopeless = inputs.features[:2].max(axis=0) < _HOPELESS
        stand_in = chance.choice(np.flatnonzero(hopeless)) if hopeless.any() else None
        kept = [at for at in range(len(hopeless)) if at == stand_in or not hopeless[at]]
        features.append(inputs.features[:, kept])
        for at in kept:
            wanted.append(label := each.label(index.skills[inputs.rows[at]].id))
            count = hopeless.sum() if at == stand_in else 1
            weights.append(each.weight * count * (each.wanted_weight if label > 0.5 else 1))
    arrays = np.array(wanted, np.float32), np.array(weights, np.float32)
    return Rows(frozenset(sources), np.hstack(features), *arrays)


def suite_examples(
    group: Group, library: Labelled, replies: Sequence[str], chance: random.Random
) -> Iterator[Example]:
    """Some come after some reply, since a request on a topic may come at any point."""
    total = sum(len(each.cases) for each in group.libraries)
    share = 1 if group.as_written or group.source in LONE_PARTS else min(1, CASES_A_GROUP / total)
    cases: list[Case] = sample(library.cases, round(share * len(library.cases)), chance)
    weight = group.weight * total**0.3 / (share * total)
    if group.as_written:
        cases += two_requests(library, len(library.of_kind("wanted")) // 6, chance)
    if group.as_written:
        cases += [Case(rambling(ORDINARY["chatter"], chance), "chatter") for _ in range(10)]
    for case in cases:
        reply = chance.choice(replies) if chance.random() < REPLY_SHARE else ""
        share = weight * group.kind_weights[case.kind]
        yield Example(case.message, reply, case.expect.__contains__, share, WANTED_WEIGHT)


def without_open_labels(rows: Rows) -> Rows:
    """A suite names only its own skill for a message, and so does not rule out a general one.

    Leave out the skills that clearly serve the kind of work, where no other has the topic.
    """
    kind, rival = (rows.features[GATE_FEATURES.index(name)] for name in ("kind", "rival_topic"))
    is_open = (rows.wanted == 0) & (kind > _CLEAR_KIND) & (rival < _WEAK_RIVAL)
    return replace(rows, weights=rows.weights * ~is_open)


def conversation_example(message: Message, weight: float) -> Example:
    def label(skill: str) -> float:
        return 1.0 if skill in message.want else _ok(message) * (skill in message.ok)

    return _real_example(message, label, weight)


def drawn_example(message: Message, skills: dict[str, LabelledSkill], weight: float) -> Example:
    """For a library that no message was labelled on, go by the kinds of both."""

    def label(skill: str) -> float:
        kinds = skills[skill].general
        if skills[skill].narrow & message.asks:
            return 0.15  # it is wanted if the project uses its product, which is not labelled
        if kinds & message.asks:
            # The public labels tell work from a trivial edit, as a written message's `asks` does.
            return 1.0 if message.want or message.fold is None else 0.6
        return _ok(message) * bool(kinds & message.touches)

    return _real_example(message, label, weight)


def draw_library(
    skills: Sequence[LabelledSkill], chance: random.Random
) -> dict[str, LabelledSkill]:
    """As people's own are: a few workflow skills, among others about products and chores."""
    general = [each for each in skills if each.general]
    others = [each for each in skills if not each.general]
    chores = [each for each in others if each.source == "written"]
    some = chance.sample(general, chance.randint(3, 16)) + chance.sample(chores, 8)
    return {each.skill.id: each for each in some + chance.sample(others, chance.randint(0, 25))}


def fit_gate(rows: Sequence[Rows], ablated: Sequence[str] = ()) -> Gate:
    fits = [_fit_once(rows, ablated, seed) for seed in range(FITS)]
    gate = Gate(averaged([each.topic for each in fits]), averaged([each.kind for each in fits]))
    gate.kind.direct[-1] -= KIND_CAUTION
    return gate


def _fit_once(rows: Sequence[Rows], ablated: Sequence[str], seed: int) -> Gate:
    """Fit both networks together, by the log loss of "wanted in either way"."""
    features = np.hstack([each.features for each in rows])
    wanted = np.concatenate([each.wanted for each in rows])
    weights = np.concatenate([each.weights for each in rows])
    weights *= 8 / weights.sum()  # the shortlist's size, so that each message counts as one

    def network(units: int, unused: Sequence[str]) -> NetworkFit:
        places = [GATE_FEATURES.index(name) for name in (*unused, *ablated)]
        return NetworkFit(features, units=units, decay=DECAY, unused=places, seed=seed)

    topic, kind = network(TOPIC_UNITS, NOT_FOR_TOPIC), network(KIND_UNITS, NOT_FOR_KIND)

    def gradient(*_: Floats) -> list[Floats]:
        doubt = topic.log_odds()
        by_topic = logistic(features[0] + topic_correction(doubt))
        by_kind = logistic(features[1] + kind.log_odds())
        either = (1 - (1 - by_topic) * (1 - by_kind)).clip(min=1e-6)
        error = (either - wanted) / either * weights
        return [*topic.slopes(-error * by_topic * logistic(doubt)), *kind.slopes(error * by_kind)]

    descend(gradient, [*topic.weights, *kind.weights], rate=0.1)
    return Gate(topic.finished(), kind.finished())


def _real_example(message: Message, label: Callable[[str], float], weight: float) -> Example:
    wanted_weight = FOREIGN_WANTED_WEIGHT if is_foreign(message.text) else 1.0
    return Example(message.text, message.reply, label, weight, wanted_weight)


def _ok(message: Message) -> float:
    return OK_AT_START if message.asks else OK_UNDER_WAY
