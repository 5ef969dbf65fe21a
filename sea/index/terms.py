"""The tokeniser: text to words, and words to stemmed terms that are hashed to 32 bits.

Routing uses `split_words`, which drops stop words. Recall and search use `words_of` and
`find_words`, which keep every word and its place, for phrases and highlights, and fold accents.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias
from zlib import crc32

import numpy as np
import Stemmer
from numpy.typing import NDArray

from sea.text.patterns import lazy_pattern

Terms: TypeAlias = NDArray[np.uint32]

TERMS_VERSION = 2  # raise it when a text would get other terms: caches are keyed on it

_PAIR_MIXER = 0x9E3779B1
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"  # Thai and CJK
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{1,40}}(?:\+\+|#(?!\w))?")
_PLURAL_INITIALS = re.compile("[b-df-hj-np-tv-xz]{3,}s")  # the stemmer needs a vowel: "pdfs"
_UNSPACED_RUN = lazy_pattern(f"([{_UNSPACED}]+)")
_STOP_WORDS = frozenset(
    """
    a about above after again all also am an and any are aren as at be because been before being
    below between both but by can could couldn d did didn do does doesn doing don during each few
    for from further had hadn has hasn have haven having he her here hers herself him himself his
    how i if in into is isn it its itself just ll m me more most my no nor not now of on once only
    or other our ours own please re s same she should shouldn so some such t than that the their
    theirs them then there these they this those through to too until us ve very was wasn we were
    weren what when where which while who whom why will with won would wouldn you your yours
    """.split()  # noqa: SIM905
)


def split_words(text: str) -> list[str]:
    """Return the words that carry meaning. Scripts without spaces give pairs of characters."""
    if text.isascii():
        words = _WORD.findall(text.lower())
    else:
        words = []
        parts = _UNSPACED_RUN.split(unicodedata.normalize("NFKC", text).casefold())
        for number, part in enumerate(parts):
            pairs = (part[at : at + 2] for at in range(max(1, len(part) - 1)))
            words += pairs if number % 2 else _WORD.findall(part)
    return [word for word in words if word not in _STOP_WORDS]


@lru_cache(maxsize=1 << 15)
def term_of(word: str) -> int:
    if _PLURAL_INITIALS.fullmatch(word):
        word = word[:-1]
    # A stemmer must not be shared between threads, and one costs next to nothing to make.
    return crc32(Stemmer.Stemmer("english", 0).stemWord(word).encode())


def terms_of(text: str) -> list[int]:
    return list(map(term_of, split_words(text)))


def without_terms(text: str, terms: Container[int]) -> str:
    return _WORD.sub(lambda word: "" if term_of(word[0].lower()) in terms else word[0], text)


def as_terms(terms: Sequence[int]) -> Terms:
    return np.array(terms, dtype=np.uint32)


def pairs_of(terms: Sequence[int]) -> list[int]:
    """Return a term for each two adjacent ones."""
    return [(first * _PAIR_MIXER + second) & 0xFFFFFFFF for first, second in pairwise(terms)]


def contains(ordered: Terms, terms: Terms) -> NDArray[np.bool_]:
    """Return, for each of *terms*, whether it is among the sorted ones."""
    if not len(ordered):
        return np.zeros(len(terms), dtype=bool)
    found: NDArray[np.bool_] = ordered.take(ordered.searchsorted(terms), mode="clip") == terms
    return found


_HALF_WIDTH = "\uff66-\uff9f"  # katakana; `find_words` sees text before it is normalised
_LETTER = rf"[^\W_{_UNSPACED}{_HALF_WIDTH}]"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"  # accents and Indic vowels, which \w leaves out
_SEARCH_WORD = re.compile(
    rf"([{_UNSPACED}{_HALF_WIDTH}]+)|{_LETTER}(?:#(?!\w)|(?:{_LETTER}|[{_MARKS}])*(?:\+\+(?!\w))?)"
)
_ASCII_SEARCH_WORD = re.compile(r"[a-z0-9](?:#(?!\w)|[a-z0-9]*(?:\+\+(?!\w))?)")
_ACCENT = re.compile("[\u0300-\u036f]")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}{_HALF_WIDTH}]")


def find_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each word, folded, with its span. Scripts without spaces give pairs of characters."""
    for found in _SEARCH_WORD.finditer(text):
        start, end = found.span()
        if found[1] and end - start > 2:
            yield from ((_folded(text[n : n + 2]), n, n + 2) for n in range(start, end - 1))
        else:
            yield _folded(found[0]), start, end


def words_of(text: str) -> list[str]:
    if text.isascii() or not _needs_folding(text):
        return _ASCII_SEARCH_WORD.findall(text.lower())
    return [word for word, _, _ in find_words(text)]


def content_words(text: str) -> list[str]:
    """Return the distinct words of *text* that are not stop words."""
    return [word for word in dict.fromkeys(words_of(text)) if split_words(word)]


@lru_cache(maxsize=1 << 15)
def token_of(word: str) -> str:
    """Return what the index holds for all forms of *word*. It is safe in an FTS5 query."""
    return f"{term_of(word):x}"


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def _needs_folding(text: str) -> bool:
    """Most text is English with a few dashes and arrows, and can take the fast way."""
    return bool(re.search(rf"[^\W\x00-\x7f]|[{_MARKS}]", text))


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", word.casefold()))
    return unicodedata.normalize("NFC", bare)
