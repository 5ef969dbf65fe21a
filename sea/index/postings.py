"""Keyword postings, in segments, so that an edit rewrites one segment and not the library.

A word is evidence for a skill as far as it is commoner there than elsewhere: the weight is
log(1 + its share of the skill / its usual share). Unlike BM25, this means the same in a library of
one skill as in one of thousands. The usual share depends on every skill, so a word is weighed
when it is looked up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sea.index.terms import Terms, as_terms, contains
from sea.index.word_stats import SHARE, SUBJECT, word_stats

Rows: TypeAlias = NDArray[np.intp]

GONE = -1  # in place of a row's number
_LIBRARY_WEIGHT = 0.15  # how far a word's usual share is the library's own
_SEGMENT_ROWS = 16384  # more would make an edit slower, and fewer a look-up
_SMALL_SEGMENT_ROWS = 128  # a smaller one is merged with the next new rows


class Bag(NamedTuple):
    terms: Terms  # distinct and sorted
    shares: NDArray[np.float16]  # how much of the text each is, in thousandths


class _Segment(NamedTuple):
    rows: Rows  # in the library, of each of its members
    terms: Terms  # distinct and sorted
    starts: NDArray[np.intp]  # of each term's postings, then the end of the last
    totals: NDArray[np.float64]  # of each term's shares; exact, whatever their order
    peaks: NDArray[np.float16]  # each term's largest share
    members: NDArray[np.uint16]  # for each posting
    shares: NDArray[np.float16]

    def spans(self, terms: Terms) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return where each term's postings start, and how many there are."""
        starts = self.starts.take(self.terms.searchsorted(terms))
        return starts, self.starts.take(self.terms.searchsorted(terms, "right")) - starts

    def look_up(self, column: NDArray[Any], terms: Terms) -> Any:
        """Return each term's value in *column*, or 0 if it is not here."""
        places = self.terms.searchsorted(terms)
        return column.take(places, mode="clip") * (self.terms.take(places, mode="clip") == terms)

    def renumbered(self, moved: Rows) -> _Segment:
        """*moved* gives each row's new number. The postings of those that are GONE are dropped."""
        rows = moved.take(self.rows)
        stays = rows != GONE
        if stays.all():
            return self._replace(rows=rows)
        gone = np.flatnonzero(~stays).astype(np.uint16)
        # Comparing with each of a few is much faster than a table.
        dropped = np.isin(self.members, gone, kind="sort" if len(gone) < 32 else "table")
        at = np.flatnonzero(dropped)
        places = self.starts.searchsorted(at, "right") - 1
        counts = np.diff(self.starts) - np.bincount(places, minlength=len(self.terms))
        totals = self.totals - np.bincount(places, self.shares[at], len(self.terms))
        members, shares, left = self.members[~dropped], self.shares[~dropped], counts > 0
        starts = np.append(0, counts[left].cumsum())
        # A member that has gone keeps its number, and takes a row that no score is read from.
        return _Segment(
            rows, self.terms[left], starts, totals[left], _peaks(shares, starts), members, shares
        )


class Postings:
    """For each term, the rows that have it. Immutable."""

    def __init__(
        self,
        size: int,
        read_bags: Callable[[Sequence[int]], Iterable[Bag]],
        previous: Postings | None = None,
        kept: Rows | None = None,
    ) -> None:
        """*previous* only saves time. *kept* gives each row's number there, or GONE."""
        self._size: int = size
        self._read_bags = read_bags
        self._segments: list[_Segment] = []
        is_new = np.ones(size + 1, bool)  # the last place is for GONE
        if previous is not None and kept is not None:
            moved = np.full(previous._size + 1, GONE)
            moved[kept] = np.arange(size)
            moved[GONE] = GONE
            for segment in previous._segments:
                rows = moved.take(segment.rows)
                if np.count_nonzero(rows != GONE) >= max(len(rows) // 2, _SMALL_SEGMENT_ROWS):
                    self._segments.append(segment.renumbered(moved))
                    is_new[rows] = False
        new = np.flatnonzero(is_new[:size])
        for start in range(0, len(new), _SEGMENT_ROWS):
            rows = new[start : start + _SEGMENT_ROWS]
            self._segments.append(_segment(rows, read_bags(rows.tolist())))
        self._segments = [segment for segment in self._segments if len(segment.terms)]

    def __contains__(self, term: int) -> bool:
        return any(contains(segment.terms, as_terms([term]))[0] for segment in self._segments)

    def scores(self, terms: Terms) -> NDArray[np.float64]:
        """Return, for each row, the sum of what the distinct *terms* are worth to it."""
        scores = np.zeros(self._size + 1)
        usual, subject = self._statistics(terms)
        for segment in self._segments if len(terms) else ():
            starts, counts = segment.spans(terms)
            spans = list(map(slice, starts.tolist(), (starts + counts).tolist()))
            members = np.concatenate([segment.members[span] for span in spans], dtype=np.intp)
            shares = np.concatenate([segment.shares[span] for span in spans])
            weights = _weigh(shares, usual.repeat(counts), subject.repeat(counts))
            scores[segment.rows] = np.bincount(members, weights, len(segment.rows))
        return scores[:-1]

    def best_weights(self, terms: Terms) -> NDArray[np.float32]:
        """Return, for each of *terms*, the most that it is worth to any row."""
        peaks = np.zeros(len(terms), np.float16)
        for segment in self._segments:
            np.maximum(peaks, segment.look_up(segment.peaks, terms), out=peaks)
        return _weigh(peaks, *self._statistics(terms))

    def weights(self, row: int) -> dict[int, float]:
        """Return what each of one row's terms is worth to it."""
        ((terms, shares),) = self._read_bags([row])
        weights = _weigh(shares, *self._statistics(terms))
        return dict(zip(terms.tolist(), weights.tolist(), strict=True))

    def _statistics(self, terms: Terms) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return each term's usual share, and how often it is a skill's subject."""
        facts, size = word_stats().facts(terms), self._size or 1
        totals = sum(each.look_up(each.totals, terms) for each in self._segments)
        own = _LIBRARY_WEIGHT * size / (size + 3)
        usual = own * totals / (2 * size) + (1 - own) * 1000 * facts[:, SHARE]
        return usual.astype(np.float32), facts[:, SUBJECT]


def _weigh(
    shares: NDArray[np.float16], usual: NDArray[np.float32], subject: NDArray[np.float32]
) -> NDArray[np.float32]:
    # The same as `shares.astype(np.float32)`, in a quarter of the time.
    weights = np.left_shift(shares.view(np.uint16), 13, dtype=np.uint32).view(np.float32)
    weights *= 2.0**112
    weights /= usual
    weights += 1
    np.log(weights, out=weights)  # `log1p` is several times slower
    weights *= subject
    return weights


def _segment(rows: Rows, bags: Iterable[Bag]) -> _Segment:
    """Each posting is one 64-bit number, which sorts in place and several times faster."""
    posting = np.dtype([("share", "<f2"), ("member", "<u2"), ("term", "<u4")])
    packed = bytearray()
    for member, bag in enumerate(bags):
        own = np.empty(len(bag.terms), posting)
        own["share"], own["member"], own["term"] = bag.shares, member, bag.terms
        packed += own.tobytes()
    np.frombuffer(packed, "<u8").sort()
    postings = np.frombuffer(packed, posting)
    terms, shares = postings["term"], postings["share"].copy()
    firsts = np.flatnonzero(np.append(True, terms[1:] != terms[:-1])[: len(terms)])
    totals = np.add.reduceat(shares, firsts, dtype=np.float64)
    starts = np.append(firsts, len(terms))
    members = postings["member"].copy()
    return _Segment(rows, terms[firsts], starts, totals, _peaks(shares, starts), members, shares)


def _peaks(shares: NDArray[np.float16], starts: NDArray[np.intp]) -> NDArray[np.float16]:
    """Positive floats are in the order of their bits, and integers are much faster."""
    return np.maximum.reduceat(shares.view(np.uint16), starts[:-1]).view(np.float16)
