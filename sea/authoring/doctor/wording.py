"""Descriptions that say too little, or nothing that sets their skill apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from sea.authoring.findings import Finding, Kind, Severity
from sea.authoring.phrases import Fix, command, quote, quoted_series
from sea.index.background import SHARE, SUBJECT, background
from sea.index.terms import as_terms, split_words, term_of, terms_of
from sea.routing.filler import FILLER
from sea.skills.skill import Skill
from sea.store.overrides import Overrides

_FEWEST_WORDS = 4  # that carry meaning
_FEWEST_WORDS_ALONE = 6  # if the skill has no triggers and no "When to use" either
_FEWEST_SPECIFIC_WORDS = 3
_SHORTEST_TELLING_BODY = 100  # in words
_KEY_WORDS = 20  # of a body; a description that has none of them is about something else
_SUGGESTED_WORDS = 4


def check_description(skill: Skill, overrides: Overrides, body: str) -> Iterator[Finding]:
    terms, key_words = set(terms_of(skill.description)), _key_words(body)
    has_triggers = skill.profile.has_triggers or bool(overrides.uses or overrides.hot_topics)
    advice = "Say what it does, and when to use it, in the words that people would type"
    if key_words:
        advice += f"; its body suggests {quoted_series(key_words[:_SUGGESTED_WORDS])}"

    def finding(severity: Severity, kind: Kind, fault: str, fix: Fix | None = None) -> Finding:
        problem = f"The description of {skill.id} {fault}: {quote(skill.description, 80)}"
        return Finding(severity, kind, problem, fix or Fix(f"{advice}."), (skill.id,), skill.path)

    if has_triggers and len(terms) < _FEWEST_WORDS:
        yield finding("advice", "thin", "tells a host too little, though SEA has its triggers")
    elif not has_triggers and len(terms) < _FEWEST_WORDS_ALONE:
        enrich = Fix(f"{advice}. Or have a model write triggers.", command("enrich", skill.id))
        yield finding("warning", "thin", "is too thin to route on", enrich)
    elif len(terms - FILLER) < _FEWEST_SPECIFIC_WORDS:
        yield finding("warning", "general", "is so general that it could be any skill's")
    elif _misses_subject(skill, terms - FILLER, key_words):
        yield finding("warning", "general", "has none of the words that its body is about")


def _misses_subject(skill: Skill, terms: set[int], key_words: list[str]) -> bool:
    """Words cannot be compared between a description in one script and a body in another."""
    comparable = any(word.isascii() == skill.description[:1].isascii() for word in key_words[:3])
    return comparable and terms.isdisjoint(map(term_of, key_words))


def _key_words(body: str) -> list[str]:
    """Return the words that are far commoner in *body* than elsewhere, the most telling first."""
    words = [word for word in split_words(body) if len(word) > 1 and not word.isdigit()]
    if len(words) < _SHORTEST_TELLING_BODY:
        return []
    spellings = {term_of(word): word for word in reversed(words)}
    counts = Counter(term for term in map(term_of, words) if term not in FILLER)
    facts, uses = background().facts(as_terms(list(counts))), np.array(list(counts.values()))
    keyness = uses * np.log1p(uses / len(words) / facts[:, SHARE]) * facts[:, SUBJECT]
    terms = list(counts)
    return [spellings[terms[at]] for at in (-keyness).argsort(kind="stable")[:_KEY_WORDS]]
