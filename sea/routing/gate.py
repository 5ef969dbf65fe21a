"""The gate: two ways for a skill to be wanted, by its topic and by the kind of work it serves.

Each starts from a plain estimate, which a small network corrects. The topic score knows only tidy
requests, so it is lowered for talk in the middle of work that merely shares a skill's words.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.index.library import LibraryIndex
from sea.index.terms import as_terms, contains, term_of, terms_of
from sea.index.word_stats import word_facts
from sea.models.bundle import Gate
from sea.models.classifier import Floats, logistic
from sea.models.kinds import ANY, GENERAL, Intent
from sea.routing.reading import Reading
from sea.skills.profile import excluded_jobs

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

_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w+")  # in mid-sentence, so a name


class Part(NamedTuple):
    """A skill's standing in one of a message's two requests."""

    score: float
    announced: bool
    distance: float


_NO_PART = Part(0.0, announced=False, distance=0.0)


@dataclass(slots=True)
class Signs:
    """What the wording says of one skill, besides its topic score."""

    namesake: float = 0.0
    not_for_words: float = 0.0
    not_for: float = 0.0
    not_for_cosine: float = 0.0
    perspective: float = 0.0
    part: Part = _NO_PART


@dataclass(frozen=True, slots=True)
class GateInputs:
    rows: list[int]
    features: Floats  # a column for each of them; a row for each of GATE_FEATURES, and one of ones
    kinds: list[int]  # the kind in which each best meets the message

    def match(self, place: int) -> float:
        return math.exp(self.features.item(GATE_FEATURES.index("kind"), place))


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
        gain = max(sign.part.score - topic, 0)
        columns.append(
            [
                math.log((topic + gain + _TINY) / (1 - topic - gain + 10 * _TINY)),
                math.log(math.sqrt(own[at] * general) * asks[at] + _TINY),
                *(math.log(asks[at] + _FLOOR), math.log(own[at] + _FLOOR)),
                *(general, sign.perspective, own[ANY], touch * general, *rival, *message),
                *(sign.namesake, sign.not_for, sign.not_for_words, sign.not_for_cosine),
                *(gain, gain * sign.part.announced, gain * sign.part.distance),
                1,
            ]
        )
    return GateInputs(list(topics), np.array(columns, np.float32).T, best)


def _best_others(values: list[float]) -> list[float]:
    first, second = [*sorted(values, reverse=True), 0.0][:2]
    return [second if each == first else first for each in values]


def is_namesake(reading: Reading, index: LibraryIndex, row: int) -> bool:
    """Say whether they share only a plain word that names a product: "a linear regression"."""
    skill, terms = index.competitors[row], set(reading.terms)
    named = terms.intersection(terms_of(skill.id)) if len(terms) > 1 else set()
    if len(named) != 1 or named.isdisjoint(_names_in(skill.description)):
        return False
    (name,) = named
    return bool(
        word_facts(name).english
        and name not in _names_in(reading.text)
        and not contains(index.entries.keywords(row).phrases, as_terms(list(terms - named))).any()
    )


def not_for_share(reading: Reading, index: LibraryIndex, row: int) -> float:
    """Return the share of the message's words, by rarity, that the skill names as not its job."""
    avoid = index.competitors[row].profile.avoid
    named = list(_excluded_terms(avoid).intersection(reading.terms)) if avoid else []
    if not named:
        return 0.0
    also_wanted = contains(index.entries.keywords(row).phrases, as_terms(named)).tolist()
    against = sum(
        word_facts(term).rarity / (1 + 2 * wanted)
        for term, wanted in zip(named, also_wanted, strict=True)
    )
    return against / (2 + sum(word_facts(term).rarity for term in set(reading.terms)))


@lru_cache(maxsize=1024)
def _excluded_terms(avoid: tuple[str, ...]) -> frozenset[int]:
    return frozenset(terms_of("\n".join(excluded_jobs(avoid))))


def _names_in(text: str) -> list[int]:
    return [term_of(word.lower()) for word in _CAPITALISED.findall(text)]
