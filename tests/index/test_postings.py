from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sea.index.postings import GONE, Bag, Postings
from sea.index.terms import as_terms

TERMS = range(12)


def bag_of(shares):
    terms = sorted(shares)
    return Bag(as_terms(terms), np.array([shares[term] for term in terms], dtype=np.float16))


bags = st.lists(st.dictionaries(st.sampled_from(TERMS), st.floats(0.1, 500)).map(bag_of))


def postings_of(bags, *earlier):
    return Postings(len(bags), lambda rows: [bags[row] for row in rows], *earlier)


@settings(deadline=None)
@given(bags, st.lists(bags, min_size=1, max_size=3), st.randoms())
def test_postings_made_from_earlier_ones_are_those_made_afresh(library, additions, random):
    with patch.multiple("sea.index.postings", _SEGMENT_ROWS=5, _SMALL_SEGMENT_ROWS=2):
        amended = postings_of(library)
        for added in additions:
            old_rows = {id(bag): row for row, bag in enumerate(library)}
            library = [bag for bag in library if random.random() < 0.8] + added
            random.shuffle(library)
            kept = np.array([old_rows.get(id(bag), GONE) for bag in library], np.intp)
            amended = postings_of(library, amended, kept)
    fresh = postings_of(library)

    assert {t for t in TERMS if t in amended} == {t for bag in library for t in bag.terms.tolist()}
    for terms in map(as_terms, [TERMS, *([term] for term in TERMS)]):
        assert amended.scores(terms).tolist() == fresh.scores(terms).tolist()
    best = [fresh.scores(as_terms([term])).max(initial=0) for term in TERMS]
    assert amended.best_weights(as_terms(TERMS)).tolist() == pytest.approx(best)
