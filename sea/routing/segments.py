"""Parts of a message that are ranked apart: each of two requests, or the request in a long text.

Embedding every part would cost too much, so they are found by the library's keywords.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice

import numpy as np

from sea.index.library import LibraryIndex
from sea.index.postings import Postings
from sea.index.terms import as_terms, split_words, term_of, terms_of
from sea.routing.pastes import prose_lines, split_pastes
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

_READ_CHARACTERS = 1000  # about what the encoder reads
_LONGEST = 400  # characters of one sentence
_MAX_SENTENCES = 5000  # of more, those that ask for something come first
_SHORTLIST = 200
_ASKING_WEIGHT = 2.0
_LEAST_SCORE = 2.0
_NEAR_BEST = 0.75
_PASSAGE_SENTENCES = 3
_SENTENCE = re.compile(
    rf"\S(?:[^.!?。！？\n]|[.!?](?=\S)|\n(?=[a-z])){{0,{_LONGEST}}}+[.!?。！？]?"
)
_ASKS = re.compile(
    r"""(?ix) [?？]$ | \b(?:please|pls|help\ me|(?:can|could|would|will)\ (?:you|u|we)
      | (?:i|we)(?:\ need|\ want|'d\ like|\ would\ like|\ have\ to)|let'?s
      | how\ (?:do|can|should)\ (?:i|we)
      | por\ favor|bitte|peux-tu|пожалуйста)\b | 请|請|帮我|幫我|ください|해\ ?줘|주세요
      | (?:^|[,;:]\ |\bso\ )(?:(?:now|also|then|just|anyway),?\ )?
        (?:add|analy[sz]e|audit|back|build|change|check|clean|commit|compare|convert|create|debug
        |deploy|design|draft|explain|extract|find|fix|generate|give|help|implement|improve|look|make
        |merge|migrate|move|plan|prepare|proofread|refactor|remove|revert|review|rewrite|roll|run|set
        |ship|show|summari[sz]e|tell|test|translate|turn|undo|update|write)\ (?!of\b|is\b)
    """
)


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


def find_passage(message: str, postings: Postings) -> str:
    """Return the sentences of a long message that are most like a request, if any is."""
    if len(message) <= _READ_CHARACTERS:
        return ""
    own, pasted = split_pastes(message)
    if pasted and not own:  # it may stand between two pastes, with no blank line to part them
        return "\n".join(_best(prose_lines(pasted), postings, must_ask=True))
    if len(own) <= _READ_CHARACTERS:
        return ""
    sentences = list(dict.fromkeys(_SENTENCE.findall(own)))
    sentences[1:1] = prose_lines(pasted)
    # Under "summarise this", the rest is a document, unless it too asks for something.
    must_ask = any(map(_ASKS.search, sentences[:1] + sentences[-1:]))
    best = _best(sentences, postings, must_ask=must_ask)
    # In another language, a request shares no word with the library.
    asking = [] if best else [each for each in sentences if _ASKS.search(each)]
    return "\n".join(asking if len(asking) == 1 else best)


def _best(sentences: Sequence[str], postings: Postings, *, must_ask: bool) -> list[str]:
    """Return the few whose words say most for one skill, best first.

    A word that many of the sentences share is their subject, and counts for less.
    """
    if len(sentences) > _MAX_SENTENCES:
        sentences = sorted(sentences, key=lambda each: not _ASKS.search(each))[:_MAX_SENTENCES]
    words = [set(split_words(each)) for each in sentences]
    counts = Counter(chain.from_iterable(words))
    terms = {word: term_of(word) for word in counts}
    most = dict(
        zip(terms, postings.best_weights(as_terms([*terms.values()])).tolist(), strict=True)
    )
    worth = {word: weight / math.sqrt(counts[word]) for word, weight in most.items()}
    rough = [sum(map(worth.__getitem__, each)) / math.sqrt(len(each) + 4) for each in words]
    scores: dict[str, float] = {}
    for at in nlargest(_SHORTLIST, range(len(rough)), key=rough.__getitem__):
        weight = _ASKING_WEIGHT if _ASKS.search(sentences[at]) else 0 if must_ask else 1
        if rough[at] * weight >= _LEAST_SCORE:
            for_one = postings.scores(as_terms(list({terms[word] for word in words[at]}))).max()
            scores[sentences[at]] = weight * rough[at] * for_one / sum(most[w] for w in words[at])
    least = max(_LEAST_SCORE, _NEAR_BEST * max(scores.values(), default=0))
    best = nlargest(_PASSAGE_SENTENCES, scores, key=scores.__getitem__)
    return [each for each in best if scores[each] >= least]
