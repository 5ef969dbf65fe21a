"""Scoring passages for a question: their features, whether any answers it, and their order."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from sea.index.terms import content_words, term_of, token_of
from sea.index.word_stats import word_facts
from sea.memory.corpus import Corpus, Flags, Scores, is_known
from sea.memory.note import Note

_MAX_WORDS = 64  # the rarest; a pasted log would otherwise cost a look-up for each of its words
_READ_CHARS = 2000  # from each end of a long question
_GUESS_WEIGHT = 0.7  # a doubtful correction's weight: the word may be a term of another field
_MIN_SURE_LETTERS = 5
_PLAIN_ENGLISH = 4e-6  # of running words; a typo such as "runing" has a rarer stem than that


@dataclass(frozen=True, slots=True)
class RowFeatures:
    """How each row of a corpus matches one question, by words and by vectors."""

    corpus: Corpus
    words: Sequence[str]
    row_bm25: Scores
    document_bm25: Scores
    coverage: Scores  # the share of the question's words, by rarity, in the row or its card
    found: Scores  # how many of them that is
    subject: Scores  # how specific those words are, by the shipped word statistics
    subject_asked: float  # the same for the whole question
    absent: float  # the share of the question that no row holds
    cosines: Scores  # 0 where there is no vector
    embedded: Flags


def words_asked(question: str) -> list[str]:
    if len(question) > 2 * _READ_CHARS:
        question = f"{question[:_READ_CHARS]}\n{question[-_READ_CHARS:]}"
    return content_words(question)


def likely_typos(words: Sequence[str]) -> list[str]:
    """Leave out common English words: "cake" is no typo for "case", even if no skill has it."""
    return [word for word in words if word_facts(term_of(word)).english < _PLAIN_ENGLISH]


def is_sure_correction(word: str, meant: str) -> bool:
    """Doubt a correction of a real word, or of a short one, which is one typo away from many."""
    is_one_typo = len(word) >= _MIN_SURE_LETTERS and abs(len(word) - len(meant)) <= 1
    return not is_known(word) and (is_one_typo or meant.startswith(word))


def respelled(question: str, corrections: Mapping[str, str]) -> str:
    if not corrections:
        return question
    return re.sub(r"[^\W_]+", lambda word: corrections.get(word[0].lower(), word[0]), question)


def keyword_features(
    corpus: Corpus, words: Sequence[str], corrections: Mapping[str, str]
) -> RowFeatures:
    """Match *words* against each row. The cosines stay 0 until `RowVectors.add_to` sets them."""
    weights = _word_weights(corpus, words, corrections)
    row_bm25, coverage, found, subject = np.zeros((4, corpus.size))
    document_bm25, card_coverage, card_found, card_subject = np.zeros((4, len(corpus.sources)))
    total = absent = rarity = subject_asked = 0.0
    for word, weight in islice(weights.items(), _MAX_WORDS):
        postings, facts = corpus.postings(word), word_facts(term_of(word))
        row_bm25[postings.rows] += weight * postings.row_scores
        document_bm25[postings.documents] += weight * postings.document_scores
        for rows, cards, amount in (
            (coverage, card_coverage, weight * postings.weight),
            (found, card_found, 1),
            (subject, card_subject, weight * facts.rarity * facts.subject),
        ):
            rows[postings.uncarded_rows] += amount
            cards[postings.carded] += amount
        total += postings.weight
        rarity += facts.rarity
        subject_asked += facts.rarity * facts.subject
        absent += facts.rarity * (1 - weight if postings.found_in else 1)
    coverage = (coverage + corpus.spread(card_coverage)) / (total or 1)
    found += corpus.spread(card_found)
    subject += corpus.spread(card_subject)
    return RowFeatures(
        corpus=corpus,
        words=list(weights),
        row_bm25=row_bm25,
        document_bm25=document_bm25,
        coverage=coverage,
        found=found,
        subject=subject,
        subject_asked=subject_asked,
        absent=absent / (rarity or 1),
        cosines=np.zeros(corpus.size),
        embedded=np.zeros(corpus.size, dtype=bool),
    )


def documents_by_words(
    corpus: Corpus, words: Sequence[str], corrections: Mapping[str, str]
) -> Scores:
    """Return only the documents' BM25, which needs no work for each row."""
    scores = np.zeros(len(corpus.sources))
    for word, weight in islice(_word_weights(corpus, words, corrections).items(), _MAX_WORDS):
        postings = corpus.postings(word)
        scores[postings.documents] += weight * postings.document_scores
    return scores


def _word_weights(
    corpus: Corpus, words: Sequence[str], corrections: Mapping[str, str]
) -> dict[str, float]:
    """Return one form of each word with what it counts for, the rarest first."""
    weights = dict.fromkeys(corrections.values(), _GUESS_WEIGHT)
    weights |= {word: 1.0 for word in words if word not in corrections}
    distinct = {token_of(word): word for word in weights}.values()
    asked = sorted(distinct, key=lambda word: corpus.postings(word).found_in or corpus.whole.size)
    return {word: weights[word] for word in asked}


class AnswerFeatures(NamedTuple):
    """The best value of each feature over the rows. Counts and amounts are logarithms.

    Some passage is always the nearest, so ranking cannot tell whether any answers the question. Two
    logistic models over these decide that, one for rows with vectors and one for rows without.
    `training/recall.py` prints their weights.
    """

    bias: float
    notes: float  # 1 for notes, which are in plainer words than skills
    rows: float
    words: float
    absent: float
    subject: float
    subject_share: float
    card_subject: float
    cosine: float = 0.0
    card_cosine: float = 0.0


BY_MEANING = AnswerFeatures(
    bias=-4.43,
    notes=1.31,
    rows=-0.83,
    words=-1.43,
    absent=-2.57,
    subject=2.71,
    subject_share=0.14,
    card_subject=1.03,
    cosine=13.21,
    card_cosine=4.70,
)
BY_WORDS = AnswerFeatures(
    bias=-3.85,
    notes=3.43,
    rows=-0.69,
    words=-0.92,
    absent=-3.35,
    subject=3.04,
    subject_share=3.91,
    card_subject=1.65,
)
# A cosine that answers by itself, by number of rows: chance matches are closer in a large corpus.
_NEAR_AT_SIZE = {10: 0.32, 200: 0.45, 3000: 0.5}
_EVERY_WORD = 0.999
_MAX_ROWS = 8000  # the largest library in the training data


def is_answered(features: RowFeatures, visible: Flags) -> bool:
    if (visible & holds_every_word(features)).any():
        return True
    with_vector = visible & features.embedded
    with_word = visible & ~features.embedded & (features.found > 0)
    # Skills and notes are judged apart, or more skills would make notes harder to recall.
    for kind in (~features.corpus.of_notes, features.corpus.of_notes):
        for weights, rows in ((BY_MEANING, kind & with_vector), (BY_WORDS, kind & with_word)):
            if rows.any():
                best = answer_features(features, rows)
                if is_near(best) or np.dot(weights, best) >= 0:
                    return True
    return False


def is_near(best: AnswerFeatures) -> bool:
    """Accept a high cosine alone. The training data has few answers that share no word."""
    sizes, cosines = zip(*_NEAR_AT_SIZE.items(), strict=True)
    return bool(best.cosine >= np.interp(best.rows, np.log(sizes), cosines))


def holds_every_word(features: RowFeatures) -> Flags:
    """Such a row always answers: vectors cannot match a rare token, such as an error code."""
    return features.coverage >= _EVERY_WORD


def answer_features(features: RowFeatures, rows: Flags) -> AnswerFeatures:
    """*rows* are those to look at: all are skills', or all are notes'."""
    corpus = features.corpus
    cards = corpus.cards[np.logical_or.reduceat(rows, corpus.cards)]
    subject = features.subject.max(where=rows, initial=0)
    are_notes, whole = bool(corpus.of_notes[cards[0]]), corpus.whole
    of_kind = whole.note_rows if are_notes else whole.size - whole.note_rows
    return AnswerFeatures(
        bias=1.0,
        notes=float(are_notes),
        rows=math.log(min(of_kind, _MAX_ROWS)),
        words=math.log(len(features.words) or 1),
        absent=features.absent,
        subject=math.log1p(subject),
        subject_share=subject / (features.subject_asked or 1),
        card_subject=math.log1p(features.subject[cards].max(initial=0)),
        cosine=features.cosines.max(where=rows, initial=0),
        card_cosine=features.cosines[cards].max(initial=0),
    )


class FusionWeights(NamedTuple):
    passage_words: float = 0.35
    document_words: float = 0.5
    card_words: float = 0.2
    passage_meaning: float = 1.0
    card_meaning: float = 0.6
    repeat: float = 0.1  # what a passage loses for each better one of its document
    reach: float = 0.7  # how far below the best a passage may lie


WEIGHTS = FusionWeights()
_SHORTLIST = 400
_COVERAGE_BONUS, _WORD_BONUS, _WORDS_COUNTED = 0.3, 0.03, 6  # in cosine
# The least relevance of a passage, by corpus size: chance matches are better in a large one.
_RELEVANT_AT_SIZE = {10: 0.2, 200: 0.33, 3000: 0.38}
_RELEVANT_BY_WORDS = 0.27
_NEAR_BEST = 0.9  # this share of the best passage's relevance is always enough


@dataclass(frozen=True, slots=True)
class Ranked:
    row: int
    score: float


def rank(features: RowFeatures, allowed: Flags, weights: FusionWeights = WEIGHTS) -> list[Ranked]:
    """Return the relevant passages of the *allowed* documents, best first."""
    corpus = features.corpus
    visible = corpus.spread(allowed)
    if not is_answered(features, visible):
        return []
    eligible = _relevant(features, visible)
    scores = fused(features, weights)
    # Cards are never returned. If only its card is relevant, a document gives its best passage.
    lone = eligible[corpus.cards] & (np.add.reduceat(eligible, corpus.cards) == 1)
    eligible[corpus.cards] = False
    scores[corpus.cards] = -np.inf
    eligible |= corpus.spread(lone) & (
        scores == corpus.spread(corpus.best_of_each_document(scores))
    )
    rows = np.flatnonzero(eligible)
    if len(rows) > _SHORTLIST:
        rows = np.sort(rows[np.argpartition(-scores[rows], _SHORTLIST)[:_SHORTLIST]])
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    rows = rows[scores[rows] >= scores[rows[0]] - weights.reach]
    taken: dict[int, int] = {}
    ranked = []
    for row, document, score in zip(
        rows.tolist(), corpus.document_of[rows].tolist(), scores[rows].tolist(), strict=True
    ):
        before = taken[document] = taken.get(document, -1) + 1
        ranked.append(Ranked(row, score - weights.repeat * before))
    return sorted(ranked, key=lambda each: -each.score)


def fused(features: RowFeatures, weights: FusionWeights = WEIGHTS) -> Scores:
    corpus = features.corpus
    words = _share_of_best(features.row_bm25)
    # A row with no vector yet gets a cosine estimated from its keyword score.
    meaning = np.where(features.embedded, features.cosines, words * features.cosines.max(initial=0))
    of_document = (
        weights.document_words * _share_of_best(features.document_bm25)
        + weights.card_words * _share_of_best(features.row_bm25[corpus.cards])
        + weights.card_meaning * meaning[corpus.cards]
    )
    of_passage = weights.passage_words * words + weights.passage_meaning * meaning
    return of_passage + corpus.spread(of_document)


def estimate_best(by_words: Scores, nearest_row: Scores, card: Scores) -> Scores:
    """Guess at each document's best in `fused`, from its BM25 and two rough cosines."""
    words = WEIGHTS.passage_words + WEIGHTS.document_words + WEIGHTS.card_words
    meaning = WEIGHTS.passage_meaning * nearest_row + WEIGHTS.card_meaning * card
    return words * _share_of_best(by_words) + meaning


def relevance(features: RowFeatures) -> Scores:
    """Score each row independently of the others. Rows with no vector are on another scale."""
    by_share = np.where(features.embedded, _COVERAGE_BONUS, 1) * features.coverage
    return features.cosines + by_share + _WORD_BONUS * np.minimum(features.found, _WORDS_COUNTED)


def _relevant(features: RowFeatures, visible: Flags) -> Flags:
    fit, sizes = relevance(features), _RELEVANT_AT_SIZE
    usual = np.interp(
        np.log1p(features.corpus.whole.size), np.log(list(sizes)), list(sizes.values())
    )
    least = np.where(features.embedded, usual, _RELEVANT_BY_WORDS)
    enough: Flags = fit >= np.minimum(least, _NEAR_BEST * fit[visible].max())
    return visible & (enough | holds_every_word(features))


def _share_of_best(scores: Scores) -> Scores:
    return scores / (float(scores.max(initial=0)) or 1)


_INJECT_CUT, _INJECT_CUT_BY_WORDS = 0.55, 0.6  # the relevance at which the hook injects a note
_MIN_WORDS = 2  # that the message and the note share: one is too often chance
_SURE_COSINE = 0.55  # needs no word in common
_BEHIND_BEST = 0.15  # how much less relevant than the best note another may be


def clear_fits(features: RowFeatures) -> list[Note]:
    """Return the notes to inject for a message, best first, by stricter cuts than for recall."""
    corpus = features.corpus
    if len(features.words) < _MIN_WORDS or not corpus.size:
        return []
    fit = relevance(features)
    clear = fit >= np.where(features.embedded, _INJECT_CUT, _INJECT_CUT_BY_WORDS)
    clear = (clear & (features.found >= _MIN_WORDS)) | (features.cosines >= _SURE_COSINE)
    best = corpus.best_of_each_document(fit * clear)
    chosen = np.flatnonzero((best > 0) & (best >= best.max() - _BEHIND_BEST))
    ranked = (corpus.sources[n] for n in chosen[np.argsort(-best[chosen], kind="stable")])
    return [each for each in ranked if isinstance(each, Note)]
