"""The probability of each shortlisted skill: by topic, by kind of work, and then by lessons."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from sea.errors import ModelError
from sea.index.terms import term_of
from sea.index.word_stats import word_facts
from sea.models.embedder import Embedder, Vector
from sea.models.kinds import GENERAL, KIND_NAMES, Intent
from sea.routing.gate import (
    GateInputs,
    Part,
    Signs,
    chances,
    gate_inputs,
    is_namesake,
    meeting,
    not_for_share,
)
from sea.routing.reading import Reading, is_unreadable
from sea.routing.segments import find_halves
from sea.routing.topic_score import CandidateSet, TopicScores, best_rows, score_topics
from sea.routing.typos import mend_typos

_SMALL_TALK_SHARE = 0.04  # of its score, which is then under every cut
_BY_KIND = 3  # places on the shortlist for the skills that best serve what the message asks for
_LEAST_MATCH, _CLEAR_MATCH = 0.02, 0.3  # between a skill's kind and the one that is asked for
_LIKELY_TOPIC = 0.5
# No rival takes a lone skill's near misses. This near to what the skill is not for, a third to
# a half of messages are unwanted, so the skill gets a pointer at most.
_NEAR_NOT_FOR, _REST_NEAR_NOT_FOR, _IN_DOUBT = 0.1, 0.25, 0.5
_RIDGE = 0.1  # a skill's lines often repeat each other
_WORTH_CHECKING = 0.1  # a lower topic score activates nothing, whatever the wording says
_HALF_CHARACTERS = 200  # a request shows its subject early
_HALF_OF_WHOLE = 0.6  # of what the whole has in common with one half, how much is that half's alone


@dataclass(frozen=True, slots=True)
class Ranking:
    scores: dict[int, float]  # the shortlist by row, best first
    first_pass: NDArray[np.float64]  # for every row; it chose the shortlist
    terms: Sequence[int] = ()  # the reading's, with typos mended
    kinds: Mapping[int, str] = field(default_factory=dict)  # by row, if most of its score
    silenced: dict[int, float] = field(default_factory=dict)  # scores that were taken out
    places_taken: int = 0  # by those of them that would have been activated

    def without(self, rows: set[int]) -> Ranking:
        first_pass = self.first_pass.copy()
        first_pass[np.fromiter(rows, np.intp, len(rows))] = -np.inf
        scores = {row: score for row, score in self.scores.items() if row not in rows}
        silenced = {row: score for row, score in self.scores.items() if row not in scores}
        return replace(self, scores=scores, first_pass=first_pass, silenced=silenced)


def rank(
    candidates: CandidateSet, reading: Reading, intent: Intent, embedder: Embedder | None
) -> Ranking:
    """One embedding serves most messages. A typo or a second request costs another."""
    topics, inputs = gate_features(candidates, reading, intent, embedder)
    found = chances(candidates.index.bundle.gate, inputs.features)
    if intent.is_small_talk:  # only the reply can make it a request
        found = (
            _SMALL_TALK_SHARE * found[0],
            found[1] * (1 if intent.has_reply else _SMALL_TALK_SHARE),
        )
    by_topic, by_kind = (dict(zip(inputs.rows, each.tolist(), strict=True)) for each in found)
    either = {row: 1 - (1 - by_topic[row]) * (1 - by_kind[row]) for row in inputs.rows}
    if len(either) == 1 and _is_near_not_for(candidates, topics, reading.vector):
        either = {row: min(score, _IN_DOUBT) for row, score in either.items()}
    kind_of = {row: KIND_NAMES[at] for row, at in zip(inputs.rows, inputs.kinds, strict=True)}
    kinds = {row: kind_of[row] for row in either if by_kind[row] > max(by_topic[row], _LEAST_MATCH)}
    scores = (
        either.copy()
        if candidates.shifts.keys().isdisjoint(either)
        else _shifted(either, candidates.shifts)
    )
    for row in _second_for_a_kind(inputs, best_first(scores), by_topic, by_kind):
        scores[row] *= by_topic[row] / max(either[row], 1e-9)
        kinds.pop(row, None)
    return Ranking(best_first(scores), topics.first_pass, topics.terms, kinds)


def _is_near_not_for(candidates: CandidateSet, topics: TopicScores, vector: Vector | None) -> bool:
    """Compare the message with the lone skill's unwanted lines.

    A word that it shares with a wanted line can hide the likeness, so they are compared again
    without the part of each vector that the wanted lines explain.
    """
    (row,) = topics.scores
    if vector is None or candidates.index.matrix is None:
        return False
    if topics.not_for.get(row, (0, 0))[0] > _NEAR_NOT_FOR:
        return True
    (entry,) = candidates.index.entries.take([row], facets=True)
    if not (entry.facets and entry.facets.unwanted):
        return False
    wanted, unwanted = entry.facets.vectors()
    rests = np.vstack([vector, unwanted])
    gram = wanted @ wanted.T + _RIDGE * np.eye(len(wanted))
    rests = rests - rests @ wanted.T @ np.linalg.solve(gram, wanted)
    rests /= np.linalg.norm(rests, axis=1, keepdims=True)
    return float((rests[1:] @ rests[0]).max()) > _REST_NEAR_NOT_FOR


def _second_for_a_kind(
    inputs: GateInputs,
    rows: Iterable[int],
    by_topic: Mapping[int, float],
    by_kind: Mapping[int, float],
) -> Iterator[int]:
    """Yield the rows whose kind of work an earlier one serves: one task needs one procedure."""
    taken: set[int] = set()
    for row in rows:
        place = inputs.rows.index(row)
        serves_by_topic = by_topic[row] > _LIKELY_TOPIC and inputs.match(place) > _CLEAR_MATCH
        if inputs.kinds[place] in taken:
            yield row
        elif serves_by_topic or by_kind[row] > _WORTH_CHECKING:
            taken.add(inputs.kinds[place])


def rank_by_cosine(candidates: CandidateSet, vector: Vector) -> Ranking:
    """The original rule. A score is the similarity, or 0 if that is negative."""
    assert candidates.index.matrix is not None
    cosines = np.vecdot(candidates.index.matrix, vector).astype(np.float64)
    rows = best_rows(cosines, candidates.barred, candidates.size)
    best = best_first({row: float(cosines[row]) for row in rows})
    return Ranking({row: min(max(cosine, 0.0), 1.0) for row, cosine in best.items()}, cosines)


def gate_features(
    candidates: CandidateSet, reading: Reading, intent: Intent, embedder: Embedder | None
) -> tuple[TopicScores, GateInputs]:
    """Return all that the gate decides on. Training fits it on the same."""
    index = candidates.index
    candidates = replace(candidates, reserved=_best_by_kind(candidates, intent))
    reading = mend_typos(reading, index, embedder)
    embedder = None if reading.vector is None else embedder
    if unreadable := is_unreadable(reading, embedder):
        topics = _score_unreadable(candidates, reading, embedder)
    else:
        topics = score_topics(candidates, reading.terms, reading.vector)
    scores = dict(topics.scores)
    signs = {
        row: Signs(
            is_namesake(reading, index, row),
            not_for_share(reading, index, row),
            *topics.not_for.get(row, (0.0, 0.0)),
            perspective=index.perspectives.found.get(row, (0, 0.0))[1],
        )
        for row, score in scores.items()
        if score >= _WORTH_CHECKING or row in candidates.reserved
    }
    if not unreadable and len(scores) > 1:
        with suppress(ModelError):  # the whole message's scores then stand
            for row, part in _score_halves(candidates, reading, embedder).items():
                scores.setdefault(row, 0.0)
                signs.setdefault(row, Signs()).part = part
    kinds = index.kinds[list(scores)]
    for place, row in enumerate(scores) if candidates.taught_kinds else ():
        kinds[place] = candidates.taught_kinds.get(row, kinds[place])
    return topics, gate_inputs(scores, kinds, signs, intent, no_vector=unreadable or not embedder)


def _best_by_kind(candidates: CandidateSet, intent: Intent) -> list[int]:
    rows, kinds = candidates.index.general_rows, candidates.index.general_kinds
    if taught := candidates.taught_kinds:
        rows, kinds = np.append(rows, list(taught)), np.vstack([kinds, *taught.values()])
    asked = np.flatnonzero(intent.asks > _LEAST_MATCH)  # no match is higher than its kind's chance
    matches = meeting(kinds, intent, asked).max(axis=1, initial=0) * kinds[:, GENERAL]
    near = np.flatnonzero(matches > _LEAST_MATCH)
    # Of thousands, only these can be among the best. A taught row stands for an earlier one.
    if len(near) > (enough := _BY_KIND + len(candidates.barred) + 2 * len(taught)):
        floor = np.partition(matches[near], -enough)[-enough]
        near = near[(matches[near] >= floor) | (near >= len(rows) - len(taught))]
    found = dict(zip(rows[near].tolist(), matches[near].tolist(), strict=True))
    best = sorted(found, key=found.__getitem__, reverse=True)
    return list(islice((row for row in best if row not in candidates.barred), _BY_KIND))


def _score_unreadable(
    candidates: CandidateSet, reading: Reading, embedder: Embedder | None
) -> TopicScores:
    """Go by keywords; failing that, by the English words that are set in the message."""
    topics = score_topics(candidates, reading.terms, None)
    first = max(topics.scores, key=topics.scores.__getitem__)
    name = candidates.index.competitors[first].id
    if embedder and not name.isascii() and name in reading.text:  # here the vector only confirms
        score = score_topics(candidates, reading.terms, reading.vector).scores.get(first, 0)
        topics.scores[first] = max(topics.scores[first], score)
    english = [word for word in reading.words if word.isascii() and word_facts(term_of(word)).known]
    if english and max(topics.scores.values()) < candidates.index.bundle.pointer_cut:
        with suppress(ModelError):
            vector = embedder.embed(" ".join(english)) if embedder else None
            topics = score_topics(candidates, list(map(term_of, english)), vector)
    return replace(topics, terms=reading.terms)


def _score_halves(
    candidates: CandidateSet, reading: Reading, embedder: Embedder | None
) -> dict[int, Part]:
    """If the message may hold two requests, return the best skill for each."""
    halves = find_halves(candidates.index, reading.text)
    if halves is None:
        return {}
    vectors: Sequence[Vector | None] = None, None
    distance = 0.5
    if embedder and reading.vector is not None:
        # Only the shorter half is embedded; most of the whole is the longer.
        shorter = min(halves.texts, key=len)
        vector = embedder.embed(shorter[:_HALF_CHARACTERS])
        rest = reading.vector - _HALF_OF_WHOLE * float(reading.vector @ vector) * vector
        rest /= np.linalg.norm(rest)
        distance = 1 - embedder.scale(float(rest @ vector))
        vectors = (vector, rest) if shorter is halves.texts[0] else (rest, vector)
    sides = (
        score_topics(candidates, *side).scores for side in zip(halves.terms, vectors, strict=True)
    )
    best = dict(max(scores.items(), key=lambda item: item[1]) for scores in sides)
    return {row: Part(score, halves.announced, distance) for row, score in best.items()}


def _shifted(scores: Mapping[int, float], shifts: Mapping[int, float]) -> dict[int, float]:
    """Add each shift to its skill's log-odds.

    What one skill gains, its rivals lose. What it loses goes to no skill, since that one is wrong
    does not make the next one right.
    """
    factors = {row: math.exp(min(max(shifts.get(row, 0), -30), 30)) for row in scores}
    before = max(sum(scores.values()) + 0.01, 1)
    gains = {row: p * max(factors[row] - 1, 0) for row, p in scores.items()}
    gained, shifted = sum(gains.values()), {}
    for row, p in scores.items():
        others = (1 - p) * (1 + (gained - gains[row]) / (before - p + 1e-9))
        shifted[row] = p * factors[row] / (p * factors[row] + others)
    return shifted


def best_first(scores: Mapping[int, float]) -> dict[int, float]:
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
