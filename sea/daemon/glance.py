"""Answering a message while its library is still being read, from the few skills that it names.

Reading a thousand skills for the first time takes longer than any hook may wait.
"""

from __future__ import annotations

import time
from concurrent.futures import wait

from sea.engine import Engine
from sea.index.terms import split_words
from sea.models.background import in_background
from sea.routing.pastes import without_pastes
from sea.routing.router import Router
from sea.skills.library import Library
from sea.skills.shortlist import shortlist

_SKILLS = 10
_EMBEDDING_S = 1.0  # with less time than this, embedding them is not begun
_ANSWERING_S = 0.4


class Glance(Engine):
    """A workspace whose library is the shortlist for one message. It shares all else."""

    def __init__(self, whole: Engine, message: str, deadline: float) -> None:
        whole.memory()  # or the notes would be opened over the shortlist, for good
        vars(self).update(vars(whole))
        words = split_words(without_pastes(message))
        self._deadline = deadline
        self._few = shortlist(self.home, self.scope, self.settings.skills, words, _SKILLS, deadline)

    @property
    def library(self) -> Library:
        return self._few

    def router_in_time(self) -> Router:
        """It has vectors if they can be had in time, and else ranks by keywords."""
        skills = self._few.skills
        guidance = self.store.guidance(skills)
        index = self.indexer.build(skills, guidance, embed=False)
        spare_s = self._deadline - time.monotonic() - _ANSWERING_S
        if self.vectors and index.matrix is None and spare_s > _EMBEDDING_S:
            embedded = in_background(lambda: self.indexer.build(skills, guidance))
            if wait([embedded], spare_s).done:
                index = embedded.result()
        return self._router_over(index, guidance, embed=False)
