"""Kinds of work: those that a message asks for, and those that a skill serves.

People describe a symptom ("the page is blank again"), and a workflow skill a kind of work ("use
when debugging"). They share no word, so each side is classified, and the router matches the kinds.
training/data/README.md defines the labels.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from sea.models.classifier import Classifier, Fields, Floats, ngrams

# Each kind, and how a sentence names it.
KINDS = {
    "idea": "exploring an idea",
    "plan": "planning",
    "execute": "carrying out a plan",
    "parallel": "parallel work",
    "build": "building a feature",
    "api": "designing an interface",
    "bug": "debugging",
    "ci": "work on CI",
    "test": "writing tests",
    "verify": "verifying finished work",
    "browser": "checking in a browser",
    "review": "a review",
    "feedback": "addressing review comments",
    "refactor": "refactoring",
    "commit": "a commit",
    "pr": "a pull request",
    "git": "work on branches",
    "worktree": "a worktree",
    "release": "a release",
    "changelog": "a changelog",
    "docs": "documentation",
    "instructions": "the agent's instructions",
    "ui": "interface design",
    "perf": "performance work",
    "security": "security work",
    "deps": "work on dependencies",
    "data": "work on data",
    "issue": "work on tickets",
    "research": "research",
    "explore": "exploring the code",
    "handoff": "a handoff",
    "skill": "writing a skill",
}
KIND_NAMES = tuple(KINDS)
# A skill has two more labels. GENERAL: it fits any project. ANY: it does some kind of work above.
GENERAL, ANY = len(KINDS), len(KINDS) + 1
STANCES = ("leans", "assent", "aside")  # a message's last three labels, as in `Intent`

_HEAD, _TAIL = 450, 250  # characters of a long message that are read
_OPENING, _CLOSING = 40, 50  # a request usually stands first or last
_REPLY_END = 200  # an agent's offer or question ends its reply
_SHORT_BYTES = 22
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？])|\n")
_NON_LATIN = re.compile(r"[^\W\x00-\u036f]")
_FOREIGN_SHARE = 0.12
_SMALL_TALK_CUT = 0.8
_MIN_KEPT_CHANCE = 0.05
_DESCRIPTION = 500
_DESCRIPTION_OPENING = 80


class Intent(NamedTuple):
    """What a message wants, as probabilities."""

    asks: Floats  # for each kind: it starts such work
    touches: Floats  # such work bears on it, asked for or not
    leans: float  # it makes sense only after earlier messages
    assent: float  # it only says to go ahead
    aside: float  # it greets, thanks or reacts
    has_reply: bool
    length: int  # in characters
    foreign: bool

    @property
    def is_small_talk(self) -> bool:
        return self.assent + self.aside >= _SMALL_TALK_CUT

    def likely_kinds(self) -> dict[str, float]:
        """Return the kinds that it may ask for, by name, as a lesson keeps them."""
        chances = zip(KINDS, self.asks.tolist(), strict=True)
        return {kind: round(chance, 2) for kind, chance in chances if chance >= _MIN_KEPT_CHANCE}


def read_intent(model: Classifier, message: str, reply: str, vector: Floats | None) -> Intent:
    foreign = is_foreign(message)
    if vector is not None and foreign:
        vector = np.zeros_like(vector)
    found, count = model.predict(*message_inputs(message, reply), vector), len(KINDS)
    asks, touches, (leans, assent, aside) = found[:count], found[count:-3], found[-3:].tolist()
    return Intent(asks, touches, leans, assent, aside, bool(reply.strip()), len(message), foreign)


def is_foreign(text: str) -> bool:
    """Say whether *text* has too much non-Latin script for an English encoder to read."""
    start = text[:_HEAD]
    return not start.isascii() and len(_NON_LATIN.findall(start)) >= _FOREIGN_SHARE * len(start)


def message_inputs(message: str, reply: str) -> tuple[Fields, list[float]]:
    """Return a message's features. The shorter it is, the more the preceding *reply* weighs."""
    text, reply = message.strip(), reply.rstrip()
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD]} {text[-_TAIL:]}"
    size = len(text.encode(errors="replace"))
    ends = (
        ngrams(text[:_OPENING], 1, characters=False),
        ngrams(text[-_CLOSING:], 2, characters=False),
    )
    whole = ngrams(text)
    fields = [(whole, 1.0), (np.concatenate(ends), 0.5)]
    if reply:
        shortness, end = 1 / (1 + (size / _SHORT_BYTES) ** 3), reply[-_REPLY_END:]
        fields.append((ngrams(end, 3, characters=False), 0.1 + 0.4 * shortness))
        if size < 2 * _SHORT_BYTES:
            fields.append((ngrams(_offer(end), 4), shortness))
    length = math.log1p(len(np.unique(whole))) / 3 - 1.7
    return fields, [length, bool(reply), size < 15, "?" in text or "？" in text, is_foreign(text)]


def _offer(reply: str) -> str:
    """Return the closing question, if one of the last two sentences is one; else the last."""
    sentences = [each for each in _SENTENCE_END.split(reply) if len(each) > 3][-2:]
    questions = [each for each in sentences if each.rstrip("*_ ").endswith(("?", "？"))]
    return (questions or sentences or [reply])[-1]


def read_skill_kinds(model: Classifier, name: str, purpose: str, vector: Floats | None) -> Floats:
    """Return the probability of each kind, then GENERAL and ANY. *vector* is `skill_card`'s."""
    return model.predict(*skill_inputs(name, purpose), vector)


def skill_card(name: str, purpose: str) -> str:
    return f"{name}: {purpose[:_DESCRIPTION]}"


def skill_inputs(name: str, purpose: str) -> tuple[Fields, list[float]]:
    fields = [
        (ngrams(name, 1), 0.8),
        (ngrams(f"{name} {purpose[:_DESCRIPTION]}"), 1.0),
        (ngrams(f"{name} {purpose[:_DESCRIPTION_OPENING]}", 2, characters=False), 0.5),
    ]
    return fields, []
