"""Two signs that a skill's words match a message for the wrong reason. The gate weighs them."""

from __future__ import annotations

import re
from functools import lru_cache

from sea.index.library import LibraryIndex
from sea.index.terms import as_terms, contains, term_of, terms_of
from sea.index.word_stats import word_facts
from sea.routing.reading import Reading

_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w+")  # in mid-sentence, so a name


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
    named = list(_terms_in(avoid).intersection(reading.terms)) if avoid else []
    if not named:
        return 0.0
    also_wanted = contains(index.entries.keywords(row).phrases, as_terms(named)).tolist()
    against = sum(
        word_facts(term).rarity / (1 + 2 * wanted)
        for term, wanted in zip(named, also_wanted, strict=True)
    )
    return against / (2 + sum(word_facts(term).rarity for term in set(reading.terms)))


@lru_cache(maxsize=1024)
def _terms_in(lines: tuple[str, ...]) -> frozenset[int]:
    return frozenset(terms_of("\n".join(lines)))


def _names_in(text: str) -> list[int]:
    return [term_of(word.lower()) for word in _CAPITALISED.findall(text)]
