"""A shortlist from vectors and keywords, and how likely the message is about each skill on it.

After the model has run, the processor's caches are cold, and each kind of NumPy call costs as much
as a hundred Python steps. So NumPy is for the whole library, and the shortlist is plain Python.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from sea.index.entry import TRAITS, Entry
from sea.index.library import LibraryIndex
from sea.index.terms import as_terms, pairs_of
from sea.index.word_stats import word_facts
from sea.models.classifier import Floats, logistic
from sea.models.embedder import Vector
from sea.models.scale import Scale

SHORTLIST = 8
KEYWORD_FEATURES = (
    "words",  # the message's words, by their weight in the skill
    "pairs",  # its adjacent words, by how few on the shortlist share them
    "profile_hits",  # how many of its words the profile has; one alone proves little
    "profile_cover",  # and what share of them, counting rare words for more
    "wordiness",  # a long profile meets a long message by chance
    *TRAITS,
    "message_length",
    "message_jargon",
    "message_rarity",
    "library_size",
)
HYBRID_FEATURES = (
    *KEYWORD_FEATURES,
    "whole_file",  # these are cosines
    "all_lines",
    "best_line",
    "not_for",  # how far an unwanted line comes near to the best wanted one, or passes it
    "situation",  # how much the message sounds like the situations that the skill describes
    "perspective",  # how surely it describes any
)

# Near the topic model's own weights, in log-odds.
_FIRST_PASS_MEANING, _FIRST_PASS_WORDS, _FIRST_PASS_SITUATION = 12.0, 3.0, 20.0
_BLOCK_ROWS = 256
_USUAL_PROFILE_WORDS = 100
_NOT_FOR_REACH = 0.2
_NOT_FOR, _BEST_LINE = map(HYBRID_FEATURES.index, ("not_for", "best_line"))
_NO_EVIDENCE = -6.0  # in log-odds


@dataclass(frozen=True, slots=True)
class CandidateSet:
    """The skills that compete for one message."""

    index: LibraryIndex
    scale: Scale
    barred: Collection[int]  # rows that take no part; at least one must be left
    shifts: Mapping[int, float]  # by row, in log-odds
    taught_kinds: Mapping[int, Floats] = field(default_factory=dict)  # in place of a row's own
    size: int = SHORTLIST
    reserved: Sequence[int] = ()  # rows that are on the shortlist whatever their topic


@dataclass(frozen=True, slots=True)
class Shortlisted:
    rows: list[int]  # the shortlist, in the library's order
    features: Floats  # a column for each of them, and a row for each of the *_FEATURES
    first_pass: NDArray[np.float64]  # for every skill; minus infinity if it takes no part


@dataclass(frozen=True, slots=True)
class TopicScores:
    scores: dict[int, float]  # the shortlist, by row
    not_for: dict[int, tuple[float, float]]  # by row: that feature if it is over 0, and its cosine
    first_pass: NDArray[np.float64]
    terms: Sequence[int]


def score_topics(
    candidates: CandidateSet, terms: Sequence[int], vector: Vector | None
) -> TopicScores:
    shortlist, bundle = topic_features(candidates, terms, vector), candidates.index.bundle
    rows, features = shortlist.rows, shortlist.features
    hybrid = len(features) == len(HYBRID_FEATURES)
    model = bundle.hybrid if hybrid else bundle.keyword
    log_odds = model.network.log_odds(with_standings(features, model.relevance))
    if not hybrid:
        log_odds[features[0] == 0] = _NO_EVIDENCE  # it shares no word
    lines = zip(rows, *features[[_NOT_FOR, _BEST_LINE]].tolist(), strict=True) if hybrid else ()
    not_for = {row: (near, near + best - _NOT_FOR_REACH) for row, near, best in lines if near}
    scores = dict(zip(rows, logistic(log_odds).tolist(), strict=True))
    return TopicScores(scores, not_for, shortlist.first_pass, terms)


def with_standings(features: Floats, weights: Floats) -> Floats:
    """Add each skill's lead over the best other, the usual relevance behind the first, and 1."""
    relevance = weights.dot(features).tolist()
    first, *rest = sorted(relevance, reverse=True)
    second = max([*rest[:1], 0])
    leads = [each - (second if each == first else max(first, 0)) for each in relevance]
    standings = [leads, [sum(rest) / (len(rest) or 1)] * len(leads), [1] * len(leads)]
    return np.concatenate([features, np.array(standings, dtype=np.float32)])


def topic_features(
    candidates: CandidateSet, terms: Sequence[int], vector: Vector | None
) -> Shortlisted:
    """Without *vector*, or in a keyword index, the features are the KEYWORD_FEATURES."""
    index = candidates.index
    distinct = list(dict.fromkeys(terms))
    words, damped = index.postings.scores(as_terms(distinct)), damping(len(distinct))
    first_pass = _FIRST_PASS_WORDS / damped * words
    for row, shift in candidates.shifts.items():
        first_pass[row] += shift
    cosines = None
    perspectives = index.perspectives
    if vector is not None and index.matrix is not None:
        if perspectives.found:
            situations = np.vecdot(perspectives.said, vector)
            first_pass[perspectives.rows] += _FIRST_PASS_SITUATION * situations
        cosines, rows = _best_with_meaning(candidates, first_pass, vector)
    else:
        rows = best_rows(first_pass, candidates.barred, candidates.size)
    if not set(candidates.reserved).issubset(rows):
        by_topic = sorted(rows, key=first_pass.item, reverse=True)
        rows = sorted(list(dict.fromkeys([*candidates.reserved, *by_topic]))[: candidates.size])
    entries = index.entries.take(rows, facets=cosines is not None)

    facts = list(map(word_facts, distinct))
    rarities = [each.rarity for each in facts]
    rarity = sum(rarities)
    setting = (
        math.log1p(len(distinct)),
        sum([each.jargon for each in facts]) / (len(distinct) + 2),
        rarity / (len(distinct) + 1),
        math.log(len(first_pass) - len(candidates.barred)),
    )
    columns = [
        [
            words.item(row) / damped,
            pairs,
            math.log1p(sum(in_profile)),
            sum(compress(rarities, in_profile)) / (rarity + 2),
            math.log1p(math.exp(entry.keywords.traits[0]) / _USUAL_PROFILE_WORDS) * damped / 9,
            *entry.keywords.traits,
            *setting,
        ]
        for row, entry, pairs, in_profile in zip(
            rows, entries, *_shared_phrases(entries, distinct, terms), strict=True
        )
    ]
    if cosines is not None and vector is not None:
        for row, column, lines in zip(
            rows, columns, _line_cosines(entries, vector, candidates.scale), strict=True
        ):
            place, sureness = perspectives.found.get(row, (0, 0.0))
            situation = situations.item(place) if sureness else 0.0
            column += candidates.scale(cosines.item(row)), *lines, situation, sureness
    return Shortlisted(rows, np.array(columns, dtype=np.float32).T, first_pass)


def _best_with_meaning(
    candidates: CandidateSet, scores: NDArray[np.float64], vector: Vector
) -> tuple[Vector, list[int]]:
    """Add the cosines' part to *scores*. Return the cosines, and the best rows.

    In a large library a cosine is exact only for the rows that can be among the best.
    """
    matrix, rough, size = candidates.index.matrix, candidates.index.rough, candidates.size
    assert matrix is not None
    weight = _FIRST_PASS_MEANING * candidates.scale.slope
    if rough is None or size * _BLOCK_ROWS > len(scores):
        cosines = np.vecdot(matrix, vector)  # `dot` would wake threads that spin
        scores += weight * cosines
        return cosines, best_rows(scores, candidates.barred, size)
    cosines, error = rough.rough_cosines(vector)
    scores += weight * cosines
    scores.put(list(candidates.barred), -np.inf)
    # At least *size* rows reach the floor, which is found without a pass of `partition`.
    peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), _BLOCK_ROWS))
    floor = np.partition(peaks, -size)[-size]
    is_near = scores > floor - 2 * abs(weight) * error
    is_near[list(candidates.reserved)] = True
    near = np.flatnonzero(is_near)
    exact = np.vecdot(matrix[near], vector)
    scores[near] += weight * (exact.astype(np.float64) - cosines[near])
    cosines[near] = exact
    return cosines, near[best_rows(scores[near], (), size)].tolist()


def best_rows(scores: NDArray[np.float64], barred: Collection[int], size: int) -> list[int]:
    """Return the best rows in ascending order. The barred ones' scores become minus infinity."""
    if barred:
        scores.put(list(barred), -np.inf)
    size = min(size, len(scores) - len(barred))
    return sorted(scores.argpartition(-size)[-size:].tolist())


def damping(word_count: int) -> float:
    return 3 * math.sqrt(word_count + 1)  # a long message has more chances to match


def _shared_phrases(
    entries: Sequence[Entry], words: list[int], terms: Sequence[int]
) -> tuple[list[float], list[list[bool]]]:
    """Return each entry's score for adjacent *terms*, and which of *words* its profile has."""
    sought = as_terms([*words, *set(pairs_of(terms))])
    lists = [entry.keywords.phrases for entry in entries]
    nearest = np.array([each.take(each.searchsorted(sought), mode="clip") for each in lists])
    shared = (nearest == sought).tolist()
    has_pair = [each[len(words) :] for each in shared]
    worth = [math.log((len(lists) + 2) / (sum(each) + 1)) for each in zip(*has_pair, strict=True)]
    telling = [sum(compress(worth, each)) for each in has_pair]
    best = max(telling) + 2
    return [each / best for each in telling], [each[: len(words)] for each in shared]


def _line_cosines(
    entries: Sequence[Entry], vector: Vector, scale: Scale
) -> Iterator[tuple[float, float, float]]:
    """Yield all_lines, best_line and not_for of each entry."""
    facets = [entry.facets for entry in entries if entry.facets]
    cosines = np.concatenate([each.rows for each in facets], dtype=np.float32).dot(vector).tolist()
    start = 0
    for each in facets:
        middle = start + 1 + each.wanted
        end = middle + each.unwanted
        best = scale(max(cosines[start + 1 : middle]) * each.step)
        worst = scale(max(cosines[middle:end]) * each.step) if each.unwanted else -1
        yield scale(cosines[start] * each.step), best, max(worst - best + _NOT_FOR_REACH, 0)
        start = end
