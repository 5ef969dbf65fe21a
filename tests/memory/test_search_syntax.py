"""Any query made of the operators finds the set that its logic says, in a real index."""

from itertools import combinations
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

WORDS = ("amber", "basalt", "cobalt", "dolomite")
TEXTS = {
    f"doc{number}": " ".join(("mineral", *words))
    for number, words in enumerate(c for size in range(5) for c in combinations(WORDS, size))
}
OR, AND, NOT, TERM = range(4)  # from the loosest to the tightest


class Query(NamedTuple):
    text: str
    binding: int
    finds: frozenset

    def within(self, binding):
        return self.text if self.binding >= binding else f"({self.text})"


def term(text, needle):
    return Query(text, TERM, frozenset(name for name, words in TEXTS.items() if needle in words))


def negated(query):
    return Query(f"NOT {query.within(NOT)}", NOT, frozenset(TEXTS) - query.finds)


def both(left, joint, right):
    return Query(f"{left.within(AND)}{joint}{right.within(AND)}", AND, left.finds & right.finds)


def either(left, right):
    return Query(f"{left.text} OR {right.text}", OR, left.finds | right.finds)


words = st.sampled_from(WORDS)
terms = st.one_of(
    words.map(lambda word: term(word, word)),
    words.map(lambda word: term(word.upper(), word)),
    words.map(lambda word: term(f"{word[:3]}*", word)),
    st.builds(
        lambda form, first, second: term(form.format(first, second), f"{first} {second}"),
        st.sampled_from(['"{} {}"', "“{}  {}”", "{}-{}"]),
        words,
        words,
    ),
)
queries = st.recursive(
    terms,
    lambda parts: st.one_of(
        parts.map(negated),
        parts.map(lambda query: Query(f"( {query.text} )", TERM, query.finds)),
        st.builds(both, parts, st.sampled_from([" AND ", " "]), parts),
        st.builds(either, parts, parts),
    ),
    max_leaves=8,
)
exact_queries = queries.filter(lambda each: {"AND", "OR", "NOT"} & set(each.text.split()))


@pytest.fixture
def skills(configure, write_skill):
    configure('[embedding]\nbackend = "off"\n')
    for name, text in TEXTS.items():
        write_skill(name, "A sample.", text)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(exact_queries)
def test_operators_mean_their_logic(ask, skills, query):
    results = ask("search", query.text, "--limit", len(TEXTS))["results"]

    assert {hit["name"] for hit in results} == query.finds
