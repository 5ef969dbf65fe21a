"""The gate: two ways for a skill to be wanted, by its topic and by the kind of work it serves.

Each starts from a plain estimate, which a small network corrects. The topic score knows only tidy
requests, so it is lowered for talk in the middle of work that merely shares a skill's words.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sea.models.bundle import Gate
from sea.models.classifier import Floats, logistic
from sea.models.kinds import ANY, GENERAL, Intent

GATE_FEATURES = (
    "topic",  # the log-odds of the topic score, for the message or a part: the first estimate
    "kind",  # the log of how well it meets a kind that is asked for: the first estimate by kind
    "asked",  # the log of the chance that the message asks for that kind
    "served",  # and that the skill does such work
    "general",  # it does so in any project
    "perspective",  # it is about a person's situation, and not about work
    "any_kind",  # it does some kind of software work, if only for one product
    "kind_touched",  # work of its kinds bears on the message
    "rival_topic",  # the best other skill's topic score
    "rival_kind",
    "asks",  # the message asks for some kind of work
    "touches",
    "leans",
    "small_talk",
    "has_reply",
    "length",
    "no_vector",  # there is no model, or it cannot read the message
    "foreign",  # it is in another script
    "namesake",  # all that they share is a plain word that is also a product's name
    "not_for",  # how far the message is nearer to what the skill says it is not for
    "not_for_words",
    "not_for_cosine",
    "part_gain",  # how much of the topic score is there only for one of two parts of the message
    "part_announced",  # the same, if words such as "also" mark the second request
    "part_distance",  # the same, times how far apart the two parts are
)

_FLOOR = 0.02  # added to a probability before its logarithm
_TINY = 0.001
_EVERY_KIND = slice(GENERAL)
_MOST_RAISE = 0.6  # in log-odds; more would undo the order of the topic scores


@dataclass(slots=True)
class Signs:
    """What the wording says of one skill, besides its topic score."""

    namesake: float = 0.0
    not_for_words: float = 0.0
    not_for: float = 0.0
    not_for_cosine: float = 0.0
    perspective: float = 0.0
    part: float = 0.0
    announced: float = 0.0
    distance: float = 0.0


@dataclass(frozen=True, slots=True)
class GateInputs:
    rows: list[int]
    features: Floats  # a column for each of them; a row for each of GATE_FEATURES, and one of ones
    kinds: list[int]  # the kind in which each best meets the message


def chances(gate: Gate, features: Floats) -> tuple[Floats, Floats]:
    """Return, for each column, the chance that the skill is wanted by topic, and by kind."""
    return (
        logistic(features[0] + topic_correction(gate.topic.log_odds(features))),
        logistic(features[1] + gate.kind.log_odds(features)),
    )


def topic_correction(doubt: Floats) -> Floats:
    return (_MOST_RAISE - np.logaddexp(0, doubt)).astype(np.float32)


def meeting(kinds: Floats, intent: Intent, among: NDArray[np.intp] | slice = _EVERY_KIND) -> Floats:
    """How well rows of skills' *kinds* meet the message, in each kind.

    A skill with several kinds splits the classifier's belief among them, hence the root.
    """
    met: Floats = np.sqrt(kinds[:, among]) * intent.asks[among]
    return met


def gate_inputs(
    topics: Mapping[int, float],
    kinds: Floats,
    signs: Mapping[int, Signs],
    intent: Intent,
    *,
    no_vector: bool,
) -> GateInputs:
    """*kinds* has a row for each skill in *topics*, as `read_skill_kinds` gives it."""
    best = meeting(kinds, intent).argmax(axis=1).tolist()
    asks, each_kinds = intent.asks.tolist(), kinds.tolist()
    matches = [asks[at] * own[at] * own[GENERAL] for at, own in zip(best, each_kinds, strict=True)]
    touched = (kinds[:, :GENERAL] * intent.touches).max(axis=1).tolist()
    message = (
        max(asks),
        float(intent.touches.max()),
        intent.leans,
        min(intent.assent + intent.aside, 1),
        intent.has_reply,
        math.log1p(intent.length),
        no_vector,
        intent.foreign,
    )
    rivals = zip(_best_others(list(topics.values())), _best_others(matches), strict=True)
    columns = []
    for (row, topic), own, at, touch, rival in zip(
        topics.items(), each_kinds, best, touched, rivals, strict=True
    ):
        sign = signs.get(row) or Signs()
        # A skill that rules out work like this message's is less general than it reads.
        general = own[GENERAL] ** (1 + 4 * max(sign.not_for_cosine, 0))
        gain = max(sign.part - topic, 0)
        columns.append(
            [
                math.log((topic + gain + _TINY) / (1 - topic - gain + 10 * _TINY)),
                math.log(math.sqrt(own[at] * general) * asks[at] + _TINY),
                *(math.log(asks[at] + _FLOOR), math.log(own[at] + _FLOOR)),
                *(general, sign.perspective, own[ANY], touch * general, *rival, *message),
                *(
                    sign.namesake,
                    sign.not_for,
                    sign.not_for_words,
                    sign.not_for_cosine,
                ),
                *(gain, gain * sign.announced, gain * sign.distance),
                1,
            ]
        )
    return GateInputs(list(topics), np.array(columns, np.float32).T, best)


def _best_others(values: list[float]) -> list[float]:
    first, second = [*sorted(values, reverse=True), 0.0][:2]
    return [second if each == first else first for each in values]
