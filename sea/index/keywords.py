"""Keyword postings in memory, with every weight worked out when the index is built.

A word is evidence for a skill as far as it is commoner there than elsewhere: the weight is
log(1 + its share of the skill / its usual share). Unlike BM25, this means the same in a library of
one skill as in one of thousands.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.index.background import SHARE, SUBJECT, background
from sea.index.terms import Terms, as_terms, contains

_LIBRARY_SAY = 0.15  # how far a word's usual share is the library's own, and not the background's
_BAGS_A_STEP = 512  # postings are placed in steps, so that building needs little more than they do
_TERMS_A_STEP = 2048


class Bag(NamedTuple):
    terms: Terms  # distinct and sorted
    shares: NDArray[np.float16]  # how much of the text each is, in thousandths


_NO_WORDS = Bag(as_terms([]), np.empty(0, np.float16))


class _Sorted(NamedTuple):
    terms: Terms  # one for each posting
    rows: NDArray[Any]
    shares: NDArray[np.float16]


class _Layout(NamedTuple):
    """Postings before they are weighed. One row's change moves every weight, but little of this."""

    terms: Terms  # distinct and sorted
    starts: NDArray[np.intp]  # of each term's postings, then the end of the last
    rows: NDArray[Any]
    shares: NDArray[np.float16]


class Postings:
    """For each term, the rows that have it and what it is worth to each.

    *previous* only saves time. *kept* gives, for each row that it has too, that row there.
    """

    def __init__(
        self,
        bags: Sequence[Bag],
        previous: Postings | None = None,
        kept: Mapping[int, int] | None = None,
    ) -> None:
        if previous and kept and len(previous.terms) and len(bags) - len(kept) <= _BAGS_A_STEP:
            layout = _amend(previous, kept, bags)
        else:
            layout = _lay_out(bags)
        self._bags: Sequence[Bag] = bags
        self._layout: _Layout = layout
        self.terms: Terms = layout.terms
        self._starts, self._rows = layout.starts, layout.rows
        facts = background().facts(self.terms)
        self._usual = np.empty(len(self.terms), dtype=np.float32)
        self._subject = facts[:, SUBJECT].copy()
        self._weights = np.empty(len(self._rows), dtype=np.float32)
        for first in range(0, len(self.terms), _TERMS_A_STEP):
            places = np.arange(first, min(first + _TERMS_A_STEP, len(self.terms)))
            self._weigh_terms(places, facts[places, SHARE])

    def scores(self, terms: Terms) -> NDArray[np.float64]:
        """Return, for each row, the sum of what the distinct *terms* are worth to it."""
        starts = self._starts.take(self.terms.searchsorted(terms)).tolist()
        ends = self._starts.take(self.terms.searchsorted(terms, "right")).tolist()
        if starts == ends:
            return np.zeros(len(self._bags))
        spans = list(map(slice, starts, ends))
        rows = np.concatenate([self._rows[span] for span in spans], dtype=np.intp)
        weights = np.concatenate([self._weights[span] for span in spans], dtype=np.float64)
        return _sums(rows, weights, len(self._bags))

    def best_weights(self, terms: Terms) -> NDArray[np.float32]:
        """Return, for each of *terms*, the most that it is worth to any row."""
        best = np.zeros(len(terms), dtype=np.float32)
        for at in contains(self.terms, terms).nonzero()[0]:
            place = self.terms.searchsorted(terms[at])
            best[at] = self._weights[self._starts[place] : self._starts[place + 1]].max()
        return best

    def weights(self, row: int) -> dict[int, float]:
        """Return what each of one row's terms is worth to it."""
        terms, shares = self._bags[row]
        places = self.terms.searchsorted(terms)
        weights = _weigh(shares, self._usual[places], self._subject[places])
        return dict(zip(terms.tolist(), weights.tolist(), strict=True))

    def _weigh_terms(self, places: NDArray[np.intp], common: NDArray[np.float32]) -> None:
        """Weigh a run of terms, whose shares of the background are *common*."""
        starts, ends = self._starts[places], self._starts[places + 1]
        span, size = slice(starts[0], ends[-1]), len(self._bags)
        shares = self._layout.shares[span]
        sums = np.add.reduceat(shares, starts - starts[0], dtype=np.float64)
        say = _LIBRARY_SAY * size / (size + 3)
        self._usual[places] = say * sums / (2 * size) + (1 - say) * 1000 * common
        counts = ends - starts
        usual, subject = self._usual[places].repeat(counts), self._subject[places].repeat(counts)
        self._weights[span] = _weigh(shares, usual, subject)


def _weigh(
    shares: NDArray[np.float16], usual: NDArray[np.float32], subject: NDArray[np.float32]
) -> NDArray[np.float32]:
    weights: NDArray[np.float32] = np.log1p(shares / usual)
    return weights * subject


def _lay_out(bags: Sequence[Bag]) -> _Layout:
    terms, counts = _vocabulary(bags)
    starts = np.append(0, counts.cumsum())
    rows = np.empty(starts[-1], dtype=np.min_scalar_type(len(bags)))
    shares = np.empty(starts[-1], dtype=np.float16)
    free = starts[:-1].copy()
    for first in range(0, len(bags), _BAGS_A_STEP):
        step = _by_term(bags, range(len(bags))[first : first + _BAGS_A_STEP])
        places = terms.searchsorted(step.terms)
        slots = free[places] + np.arange(len(places)) - places.searchsorted(places)
        rows[slots], shares[slots] = step.rows, step.shares
        free += np.bincount(places, minlength=len(free))
    return _Layout(terms, starts, rows, shares)


def _amend(previous: Postings, kept: Mapping[int, int], bags: Sequence[Bag]) -> _Layout:
    """Lay out *bags*, without sorting again those that are kept."""
    old, gone = previous._layout, len(bags)
    moved = np.full(len(previous._bags), gone, dtype=np.min_scalar_type(gone))
    moved[list(kept.values())] = list(kept)
    new = _by_term(bags, [row for row in range(len(bags)) if row not in kept])
    rows = np.empty(len(old.rows) + len(new.rows), dtype=moved.dtype)
    shares = np.empty(len(rows), dtype=np.float16)
    new_edges = [0, *new.terms.searchsorted(old.terms[_TERMS_A_STEP::_TERMS_A_STEP]), None]
    terms, starts, filled = [], [], 0
    for step, added in enumerate(starmap(slice, pairwise(new_edges))):
        staying = _moved_run(old, step * _TERMS_A_STEP, moved, gone)
        run = _merged(staying, _Sorted(new.terms[added], new.rows[added], new.shares[added]))
        span = slice(filled, filled + len(run.rows))
        rows[span], shares[span] = run.rows, run.shares
        firsts = np.flatnonzero(np.append(True, run.terms[1:] != run.terms[:-1])[: len(run.terms)])
        terms.append(run.terms[firsts])
        starts.append(filled + firsts)
        filled = span.stop
    return _Layout(
        np.concatenate(terms), np.concatenate([*starts, [filled]]), rows[:filled], shares[:filled]
    )


def _moved_run(layout: _Layout, first: int, moved: NDArray[Any], gone: int) -> _Sorted:
    """Return the postings that stay of a run of terms, with their rows' new numbers."""
    starts = layout.starts[first : first + _TERMS_A_STEP + 1]
    span = slice(starts[0], starts[-1])
    terms = layout.terms[first : first + _TERMS_A_STEP].repeat(np.diff(starts))
    rows = moved.take(layout.rows[span])
    stays = rows != gone
    return _Sorted(terms[stays], rows[stays], layout.shares[span][stays])


def _merged(many: _Sorted, few: _Sorted) -> _Sorted:
    if not len(few.terms):
        return many
    slots = many.terms.searchsorted(few.terms)
    return _Sorted(
        np.insert(many.terms, slots, few.terms),
        np.insert(many.rows, slots, few.rows),
        np.insert(many.shares, slots, few.shares),
    )


def _by_term(bags: Sequence[Bag], rows: Sequence[int]) -> _Sorted:
    chosen = [bags[row] for row in rows]
    terms, shares = _joined(chosen)
    order = terms.argsort()
    owners = np.array(rows, dtype=np.intp).repeat([len(bag.terms) for bag in chosen])
    return _Sorted(terms[order], owners[order], shares[order])


def _sums(places: NDArray[np.intp], values: NDArray[Any], length: int = 0) -> NDArray[np.float64]:
    return np.bincount(places, values, length).astype(np.float64, copy=False)


def _joined(bags: Sequence[Bag]) -> Bag:
    return Bag(*(np.concatenate(arrays) for arrays in zip(_NO_WORDS, *bags, strict=True)))


def _vocabulary(bags: Sequence[Bag]) -> tuple[Terms, NDArray[np.intp]]:
    """Return the distinct terms, and how many rows have each."""
    steps = (bags[first : first + _BAGS_A_STEP] for first in range(0, len(bags) + 1, _BAGS_A_STEP))
    parts = [np.unique(_joined(step).terms, return_counts=True) for step in steps]
    terms, counts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    distinct, places = np.unique(terms, return_inverse=True)
    return distinct, _sums(places, counts).astype(np.intp)
