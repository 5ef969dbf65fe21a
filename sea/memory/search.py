"""Search: parsing a query, matching it, and the filters, snippets and results.

Any text is a valid query: what is not syntax is words. If nothing matches a query without syntax,
its unknown words are completed or corrected, and then any one word is enough.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from sea.index.terms import find_words, is_unspaced, split_words, token_of, words_of
from sea.memory.corpus import Corpus, Flags, Scores
from sea.memory.note import WIKILINK, Note, category_named, without_title
from sea.memory.passages import Kind, Source, kind_of, name_of, tags_of
from sea.memory.ranking import RowFeatures, fused, likely_typos, rank
from sea.memory.recall import correction_remarks, stale_remarks
from sea.phrases import one_line
from sea.text.encoding import printable
from sea.text.patterns import lazy_pattern

_TOKEN = lazy_pattern(r'["“]([^"“”]*)["”](\*?)|([()])|([^\s()"“”]+)')
_OPERATORS = ("AND", "OR", "NOT")
_MAX_TOKENS = 100
_SHORTEST_PREFIX = 3


@dataclass(frozen=True, slots=True)
class Term:
    """Adjacent words, such as blue-green or "cold start"."""

    words: tuple[str, ...]
    prefix: bool = False  # the last word is a prefix
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Operation:
    operator: Literal["AND", "OR", "NOT"]
    parts: tuple[Query, ...]


Query = Term | Operation


def parse_query(text: str) -> tuple[Query, bool]:
    """Return the query, and whether it uses syntax, in which case it must not be loosened."""
    tokens = list(_tokens(text))[:_MAX_TOKENS]
    if any(each in _OPERATORS or _is_exact(each) for each in tokens):
        for attempt in (tokens, [each for each in tokens if each not in ("(", ")")]):
            try:
                return _Parser(attempt).whole(), True
            except SyntaxError:
                continue
    terms = [Term((each.lower(),)) if isinstance(each, str) else each for each in tokens]
    terms = [term for term in terms if term.words[0] not in "()"]
    return Operation("AND", tuple(terms)), any(map(_is_exact, terms))


def wanted_terms(query: Query) -> Iterator[Term]:
    """Yield the terms that a match may hold: all but those under NOT."""
    if isinstance(query, Term):
        yield query
    elif query.operator != "NOT":
        for part in query.parts:
            yield from wanted_terms(part)


def _is_exact(token: Term | str) -> bool:
    return isinstance(token, Term) and (token.prefix or token.quoted)


def _tokens(text: str) -> Iterator[Term | str]:
    for found in _TOKEN.finditer(text):
        phrase, star, bracket, bare = found.groups()
        if bracket or bare in _OPERATORS:
            yield found[0]
        elif words := tuple(words_of(bare or phrase)):
            yield Term(words, prefix=bare.endswith("*") if bare else bool(star), quoted=not bare)


class _Parser:
    """NOT binds tightest, then AND, which may be left out, then OR."""

    def __init__(self, tokens: list[Term | str]) -> None:
        self._ahead = tokens[::-1]

    def whole(self) -> Query:
        query = self._any()
        if self._ahead:
            raise SyntaxError
        return query

    def _any(self) -> Query:
        parts = [self._all()]
        while self._take("OR"):
            parts.append(self._all())
        return Operation("OR", tuple(parts))

    def _all(self) -> Query:
        parts = [self._one()]
        while self._take("AND") or (self._ahead and self._ahead[-1] not in ("OR", ")")):
            parts.append(self._one())
        return Operation("AND", tuple(parts))

    def _one(self) -> Query:
        if self._take("NOT"):
            return Operation("NOT", (self._one(),))
        if self._take("("):
            inner = self._any()
            if self._take(")"):
                return inner
        elif self._ahead and isinstance(term := self._ahead.pop(), Term):
            return term
        raise SyntaxError

    def _take(self, token: str) -> bool:
        found = self._ahead[-1:] == [token]
        if found:
            self._ahead.pop()
        return found


MatchKind = Literal["literal", "all", "any", "corrected", "meaning"]

_PHRASE_BONUS = 3.0  # in BM25: a snippet should show the phrase, and not its words apart


@dataclass(frozen=True, slots=True)
class Matches:
    matched: MatchKind
    documents: list[int]  # best first
    row_scores: Scores
    words: list[str]  # to highlight
    corrections: dict[str, str] = field(default_factory=dict)


def match_words(corpus: Corpus, text: str, allowed: Flags) -> Matches:
    query, literal = parse_query(text)
    for matched, attempt, corrections in _attempts(corpus, query, literal):
        found = allowed & _documents(corpus, attempt)
        if found.any():
            return _ranked(corpus, attempt, found, matched, corrections)
    return Matches("literal" if literal else "all", [], np.zeros(corpus.size), [])


def match_all(corpus: Corpus, allowed: Flags) -> Matches:
    """List the notes, newest first, and then the skills. Each shows its first passage."""

    def order(document: int) -> tuple[int, str]:
        source = corpus.sources[document]
        return -source.written.toordinal() if isinstance(source, Note) else 0, name_of(source)

    row_scores = np.ones(corpus.size)
    row_scores[corpus.cards] = 0
    return Matches("all", sorted(np.flatnonzero(allowed).tolist(), key=order), row_scores, [])


def match_meaning(features: RowFeatures, corrections: dict[str, str], allowed: Flags) -> Matches:
    """List the documents in the order in which recall would first quote them."""
    rows = [each.row for each in rank(features, allowed)]
    documents = list(dict.fromkeys(features.corpus.document_of[rows].tolist()))
    return Matches("meaning", documents, fused(features), list(features.words), corrections)


def _attempts(
    corpus: Corpus, query: Query, literal: bool
) -> Iterator[tuple[MatchKind, Query, dict[str, str]]]:
    yield "literal" if literal else "all", query, {}
    if literal:
        return
    terms = list(wanted_terms(query))
    words = dict.fromkeys(word for term in terms for word in term.words)
    unknown = [word for word in words if split_words(word) and not corpus.knows(word)]
    every = _corrections(corpus, unknown, ends={term.words[-1] for term in terms})
    if every:
        yield "corrected", Operation("AND", tuple(_corrected(each, every) for each in terms)), every
    # An everyday word that is found nowhere is taken for a typo only if nothing else matches.
    likely = {word: every[word] for word in likely_typos(list(every))}
    for corrections in (likely, every):
        phrases = [term for term in terms if any(map(split_words, term.words))]
        singles = [Term((word,)) for word in words if split_words(word)]
        for parts in (phrases, singles):
            corrected = tuple(_corrected(each, corrections) for each in parts)
            yield "any", Operation("OR", corrected), corrections


def _corrections(corpus: Corpus, unknown: Sequence[str], ends: Set[str]) -> dict[str, str]:
    """Correct the *unknown* words. One that ends a term and begins a known word gets a "*"."""
    prefixes = {
        word: f"{word}*"
        for word in unknown
        if word in ends and len(word) >= _SHORTEST_PREFIX and corpus.vocabulary.starting_with(word)
    }
    return corpus.corrections(word for word in unknown if word not in prefixes) | prefixes


def _corrected(term: Term, corrections: dict[str, str]) -> Term:
    words = [corrections.get(word, word) for word in term.words]
    bare = tuple(word.removesuffix("*") for word in words)
    return replace(term, words=bare, prefix=words[-1].endswith("*"))


def _documents(corpus: Corpus, query: Query) -> Flags:
    found = np.zeros(len(corpus.sources), dtype=bool)
    if isinstance(query, Term):
        for words in _spellings(corpus, query):
            found[corpus.document_of[corpus.rows_with_phrase(words)]] = True
    elif query.parts:
        each = np.array([_documents(corpus, part) for part in query.parts])
        found |= each.any(axis=0) if query.operator == "OR" else each.all(axis=0)
    return ~found if isinstance(query, Operation) and query.operator == "NOT" else found


def _spellings(corpus: Corpus, term: Term) -> list[tuple[str, ...]]:
    """Return the phrases that *term* matches: several, if it ends in a prefix or one CJK sign."""
    *start, last = term.words
    endings = [last]
    if term.prefix:
        endings = corpus.vocabulary.starting_with(last)
    elif len(last) == 1 and is_unspaced(last):
        endings = corpus.vocabulary.containing(last)
    return [(*start, word) for word in {token_of(word): word for word in endings}.values()]


def _ranked(
    corpus: Corpus, query: Query, found: Flags, matched: MatchKind, corrections: dict[str, str]
) -> Matches:
    phrases = [each for term in wanted_terms(query) for each in _spellings(corpus, term)]
    words = list(dict.fromkeys(word for phrase in phrases for word in phrase))
    words = [word for word in words if split_words(word)] or words
    row_scores, scores = np.zeros(corpus.size), np.zeros(len(corpus.sources))
    for postings in map(corpus.postings, words):
        row_scores[postings.rows] += postings.row_scores
        scores[postings.documents] += postings.document_scores
    for phrase in phrases:
        if len(phrase) > 1:
            row_scores[corpus.rows_with_phrase(phrase)] += _PHRASE_BONUS * len(phrase)
    # Words that stand close together, or in the name, count more than scattered words.
    scores += (corpus.best_of_each_document(row_scores) + row_scores[corpus.cards]) / 2
    documents = np.flatnonzero(found)
    order = documents[np.argsort(-scores[documents], kind="stable")]
    return Matches(matched, order.tolist(), row_scores, words, corrections)


_WIDTH, _LEAD = 200, 50
_MARKUP = lazy_pattern(r"(?m)^[^\S\n]*+(?:#{1,6} |`{3,}\w*|\|[-:| ]+$)|\*\*")
_TABLE_ROW = lazy_pattern(r"(?m)^\|(.+)\|[^\S\n]*$")


@dataclass(frozen=True, slots=True)
class Snippet:
    """Plain text, never markup. A highlight is a start and an end, counted in characters."""

    text: str
    highlights: tuple[tuple[int, int], ...] = ()

    def parts(self) -> Iterator[tuple[str, bool]]:
        """Yield the text in runs, each with whether it is highlighted."""
        position = 0
        for start, end in self.highlights:
            yield self.text[position:start], False
            yield self.text[start:end], True
            position = end
        yield self.text[position:], False


def snippet_of(text: str, tokens: Set[str]) -> Snippet:
    """Show the stretch of *text* that holds most of the different *tokens*."""
    text = WIKILINK.sub(lambda link: link[0][2:-2], _MARKUP.sub("", text))
    text = _TABLE_ROW.sub(lambda row: ", ".join(map(str.strip, row[1].split("|"))) + ";", text)
    line = printable(one_line(text))
    hits = [(token, a, b) for word, a, b in find_words(line) if (token := token_of(word)) in tokens]

    def variety(first: int) -> int:
        return len({token for token, a, b in hits if first <= a and b <= first + _WIDTH - _LEAD})

    first = max((a for _, a, _ in hits[:200]), key=variety, default=0)
    start = max(0, min(first - _LEAD, len(line) - _WIDTH))
    end = start + _WIDTH
    if start:
        start = line.find(" ", start, first) + 1 or start
    if end < len(line) and (space := line.rfind(" ", end - _LEAD, end)) > 0:
        end = space
    before, after = "…" * (start > 0), "…" * (end < len(line))
    shift = len(before) - start
    spans: list[tuple[int, int]] = []
    for a, b in ((a + shift, b + shift) for _, a, b in hits if start <= a and b <= end):
        if spans and a <= spans[-1][1]:  # pairs of CJK characters overlap
            a = spans.pop()[0]
        spans.append((a, b))
    return Snippet(before + line[start:end] + after, tuple(spans))


MAX_PAGE = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Filters:
    kind: Kind | None = None
    tags: Sequence[str] = ()  # each must be there
    category: str | None = None
    muted: bool | None = None
    stale: bool = False  # only notes that may be out of date; `Memory` applies this one

    def admit(self, source: Source, muted: bool) -> bool:
        return (
            self.kind in (None, kind_of(source))
            and self.muted in (None, muted)
            and (not self.tags or _normalised(self.tags) <= _normalised(tags_of(source)))
            and (self.category is None or _in_category(source, self.category))
        )


@dataclass(frozen=True, slots=True)
class Hit:
    source: Source
    heading: str  # of the passage that the snippet is from
    snippet: Snippet
    muted: bool
    stale: tuple[str, ...]

    @property
    def kind(self) -> Kind:
        return kind_of(self.source)

    @property
    def name(self) -> str:
        return name_of(self.source)

    @property
    def marks(self) -> list[str]:
        return ["muted"] * self.muted + stale_remarks(self.stale)

    def to_dict(self) -> dict[str, Any]:
        source = self.source
        return {
            "kind": self.kind,
            "name": self.name,
            "path": str(source.path),
            "title": source.title if isinstance(source, Note) else source.id,
            "category": category_of(source),
            "tags": list(tags_of(source)),
            "heading": self.heading,
            "snippet": self.snippet.text,
            "highlights": self.snippet.highlights,
            "muted": self.muted,
            "stale": list(self.stale),
        }


@dataclass(frozen=True, slots=True)
class Results:
    hits: tuple[Hit, ...]  # of this page
    total: int
    page: int  # from 1
    pages: int
    matched: MatchKind
    corrections: dict[str, str]

    @property
    def remarks(self) -> list[str]:
        if not self.total:
            return ["Nothing matches."]
        loosened = ["Nothing has all of the words; these have some."] * (self.matched == "any")
        return loosened + correction_remarks(self.corrections)

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": [hit.to_dict() for hit in self.hits],
            "total": self.total,
            "page": self.page,
            "pages": self.pages,
            "matched": self.matched,
            "corrections": self.corrections,
        }


def best_snippet(corpus: Corpus, matches: Matches, document: int) -> tuple[str, Snippet]:
    """Return the heading and the snippet of whichever of the best rows shows most of the words."""
    start, end = corpus.cards[document], corpus.ends[document]
    rows = start + np.argsort(-matches.row_scores[start:end], kind="stable")[:2]
    tokens = set(map(token_of, matches.words))
    source = corpus.sources[document]
    title = source.title if isinstance(source, Note) and not tokens else ""  # shown beside it
    shown = [
        (" > ".join(each.heading), snippet_of(without_title(each.text, title), tokens))
        for each in corpus.pieces(rows)
    ]
    # A card may match by a tag or a trigger, which its text does not hold.
    return next((each for each in shown if each[1].highlights), shown[0])


def category_of(source: Source) -> str | None:
    if isinstance(source, Note):
        return source.category
    metadata = source.fields.get("metadata")
    named = source.fields.get("category") or (
        isinstance(metadata, dict) and metadata.get("category")
    )
    return named if isinstance(named, str) else None


def _in_category(source: Source, wanted: str) -> bool:
    return (category_of(source) or "").casefold() in (wanted.casefold(), category_named(wanted))


def _normalised(tags: Sequence[str]) -> set[str]:
    return {tag.casefold().removeprefix("#") for tag in tags}
