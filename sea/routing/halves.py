"""Noticing that one message may hold two requests, by keywords alone: embedding them costs more."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from sea.index.library import LibraryIndex
from sea.index.terms import as_terms, terms_of
from sea.routing.topic_score import damping

_NEXT_REQUEST = (
    r"(?:oh,? )?(?:and )?(?:also|separately|unrelated|secondly|additionally|after that|afterwards"
    r"|one more thing|another thing|by the way|btw|while you(?:['’]re| are) at it"
    r"|on (?:another|a separate|a different) note)\b"
)
_JOINT = re.compile(
    rf"(?:(?<=[.!?;,])\s+|\n\s*|\s(?=and |[A-Z]|\w+[,:]))(?P<announced>(?i:{_NEXT_REQUEST}))[,:]?"
    r"|(?<=[.!?;])\s+|\n\s*|(?<=[。！？])|\s(?P<weak>and|then|plus)\s"
)
_MAX_JOINTS = 8
_CONTRAST = 0.45  # by how much each half's words must prefer its own skill to the other's


@dataclass(frozen=True, slots=True)
class Halves:
    texts: tuple[str, str]
    terms: tuple[list[int], list[int]]
    announced: bool  # by words such as "also"


def find_halves(index: LibraryIndex, text: str) -> Halves | None:
    """Return the two sides of the joint at which the words most clearly turn to another skill."""
    joints = sorted(islice(_JOINT.finditer(text), 8 * _MAX_JOINTS), key=_weakness)[:_MAX_JOINTS]
    if not joints:
        return None
    joints.sort(key=re.Match.start)
    edges = [0, *chain.from_iterable(joint.span() for joint in joints), len(text)]
    pieces = [terms_of(text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    scores = [index.postings.scores(as_terms(list(set(piece)))) for piece in pieces]
    before, after = np.zeros_like(scores[0]), sum(scores[1:], scores[0].copy())
    best, best_contrast = None, _CONTRAST
    for at, joint in enumerate(joints, start=1):
        before += scores[at - 1]
        after -= scores[at - 1]
        left, right = list(chain(*pieces[:at])), list(chain(*pieces[at:]))
        first, second = before.argmax(), after.argmax()
        contrast = min(
            (before[first] - before[second]) / damping(len(left)),
            (after[second] - after[first]) / damping(len(right)),
        )
        announced = bool(joint["announced"])
        contrast += 2 * _CONTRAST * announced
        if left and right and contrast > best_contrast:
            texts = text[: joint.start()], text[joint.end() :]
            best, best_contrast = Halves(texts, (left, right), announced), contrast
    return best


def _weakness(joint: re.Match[str]) -> int:
    return 0 if joint["announced"] else 1 if "\n\n" in joint[0] else 3 if joint["weak"] else 2
