"""What a skill's lessons say of the kinds of work that it serves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from sea.index.library import LibraryIndex
from sea.models.classifier import Floats
from sea.models.kinds import GENERAL, KIND_NAMES, KINDS
from sea.routing.learning.lessons import WEIGHTS, Lesson

_LIKELY = 0.25
_PRIOR = 0.5  # the skill's own text, counted in lessons
_AGAINST = 0.3  # one wrong message says little against a whole kind of work


def taught_kinds(index: LibraryIndex, lessons: Iterable[Lesson]) -> dict[str, Floats]:
    """Return, for each skill with lessons, its row of `index.kinds` as they amend it.

    A lesson counts as far as the skill is general: a bug in a payment, taught for the payment
    provider's skill, does not make that the skill for every bug. It also counts only as far as no
    other skill serves the kind, since a message that asks for two things is taught for one.
    """
    tallies: defaultdict[str, Floats] = defaultdict(lambda: np.zeros((2, len(KINDS)), np.float32))
    for lesson in lessons:
        for kind, chance in lesson.kinds.items():
            if kind in KINDS and chance >= _LIKELY:
                tallies[lesson.key][int(lesson.wanted), KIND_NAMES.index(kind)] += (
                    WEIGHTS[lesson.source] * chance
                )
    found = {}
    general = index.general_kinds if tallies else index.general_kinds[:0]
    served = general[:, :GENERAL] * general[:, GENERAL, None]
    for key, (against, in_favour) in tallies.items():
        own = found[key] = index.kinds[index.rows[key]].copy()
        others = served[index.general_rows != index.rows[key]].max(axis=0, initial=0)
        in_favour = in_favour * own[GENERAL] * (1 - others) ** 2
        total = _PRIOR + in_favour + _AGAINST * against
        own[:GENERAL] = (_PRIOR * own[:GENERAL] + in_favour) / total
    return found
