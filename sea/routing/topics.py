"""The hot and cold topics that a person wrote, and whether a message is about one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sea.index.entry import MAX_TOPICS
from sea.index.library import LibraryIndex
from sea.index.terms import terms_of
from sea.models.scale import Scale
from sea.routing.reading import Reading
from sea.store.overrides import Overrides

_SAME_SUBJECT = 0.6  # the cosine from which a message is a topic in other words


class Topic(NamedTuple):
    row: int
    text: str
    hot: bool


class Topics:
    def __init__(self, index: LibraryIndex, overrides: Mapping[int, Overrides]) -> None:
        self._by_first_term: dict[int, list[tuple[frozenset[int], Topic]]] = {}
        self._embedded: list[Topic] = []
        vectors = []
        for row, each in overrides.items():
            hot = [Topic(row, text, True) for text in each.hot_topics]
            cold = [Topic(row, text, False) for text in each.cold_topics]
            for topic in hot + cold:
                if terms := terms_of(topic.text):
                    self._by_first_term.setdefault(terms[0], []).append((frozenset(terms), topic))
            facets, indexed = index.entries[row].facets, index.overrides[row]
            # Until an edited topic is indexed, its words alone stand for it.
            if facets and (indexed.hot_topics, indexed.cold_topics) == (
                each.hot_topics,
                each.cold_topics,
            ):
                for topics, lines in zip((hot, cold), facets.vectors(), strict=True):
                    self._embedded += topics[:MAX_TOPICS]
                    vectors += list(lines[: len(topics[:MAX_TOPICS])])
        self._vectors = np.array(vectors, dtype=np.float32)

    def raised_by(self, reading: Reading, scale: Scale) -> list[Topic]:
        """Return the topics whose every word the message has, or whose meaning it has."""
        if not (self._by_first_term or self._embedded):
            return []
        terms = dict.fromkeys(reading.terms).keys()
        possible = (each for term in terms for each in self._by_first_term.get(term, ()))
        raised = [topic for needed, topic in possible if terms >= needed]
        if self._embedded and reading.vector is not None:
            near = scale(self._vectors @ reading.vector) >= _SAME_SUBJECT
            reworded = [self._embedded[at] for at in near.nonzero()[0]]
            # A cold topic is a neighbour of the hot ones, so its meaning alone overrules none.
            drawn = {topic.row for topic in raised if topic.hot}
            raised += [topic for topic in reworded if topic.hot or topic.row not in drawn]
        return list(dict.fromkeys(raised))
