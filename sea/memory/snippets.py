"""A line from a passage, with the places of the words that were searched for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

from sea.memory.words import find_words, token_of
from sea.text.encoding import printable

_WIDTH, _LEAD = 200, 50
_MARKUP = re.compile(r"(?m)^[^\S\n]*+(?:#{1,6} |`{3,}\w*|\|[-:| ]+$)|\*\*")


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
    line = printable(" ".join(_MARKUP.sub("", text).split()))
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
