"""Reading a word that nobody knows as the library's word that is one slip away from it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from sea.errors import ModelError
from sea.index.library import LibraryIndex
from sea.index.terms import term_of
from sea.index.word_stats import word_facts, word_stats
from sea.models.embedder import Embedder
from sea.routing.reading import Reading

_MAX_TYPOS = 4
_SHORT_WORDS = 8  # in a longer message one slip hardly moves the vector, so it is not made again


def mend_typos(reading: Reading, index: LibraryIndex, embedder: Embedder | None) -> Reading:
    pairs = zip(reading.words, reading.terms, strict=True)
    strange = [word for word, term in pairs if not (word_facts(term).known or _has(index, term))]
    meant = {word: guess for word in strange[:_MAX_TYPOS] if (guess := _guess(word, index))}
    if not meant:
        return reading
    words = tuple(meant.get(word, word) for word in reading.words)
    text = re.sub(r"[a-zA-Z]+", lambda word: meant.get(word[0].lower(), word[0]), reading.text)
    vector = reading.vector
    if embedder and vector is not None and vector is reading.message_vector:
        with suppress(ModelError):
            vector = embedder.embed(text) if len(words) <= _SHORT_WORDS else vector
    return replace(reading, text=text, words=words, terms=tuple(map(term_of, words)), vector=vector)


def _guess(word: str, index: LibraryIndex) -> str | None:
    guesses = (each for each in word_stats().respellings(word) if _has(index, term_of(each)))
    return max(guesses, key=lambda guess: word_facts(term_of(guess)).share, default=None)


def _has(index: LibraryIndex, term: int) -> bool:
    return term in index.postings
