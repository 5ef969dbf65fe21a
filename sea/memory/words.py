"""Words as recall and search see them. Unlike routing, they keep every word, and know its place."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from sea.index.terms import split_words, term_of

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uff66-\uff9f"
_LETTER = rf"[^\W_{_UNSPACED}]"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"  # accents and Indic vowels, which \w leaves out
_WORD = re.compile(
    rf"([{_UNSPACED}]+)|{_LETTER}(?:#(?!\w)|(?:{_LETTER}|[{_MARKS}])*(?:\+\+(?!\w))?)"
)
_ASCII_WORD = re.compile(r"[a-z0-9](?:#(?!\w)|[a-z0-9]*(?:\+\+(?!\w))?)")
_ACCENT = re.compile("[\u0300-\u036f]")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")


def find_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each word, folded, with its span. Scripts without spaces give pairs of characters."""
    for found in _WORD.finditer(text):
        start, end = found.span()
        if found[1] and end - start > 2:
            yield from ((_folded(text[n : n + 2]), n, n + 2) for n in range(start, end - 1))
        else:
            yield _folded(found[0]), start, end


def words_of(text: str) -> list[str]:
    if text.isascii() or not _needs_folding(text):
        return _ASCII_WORD.findall(text.lower())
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
