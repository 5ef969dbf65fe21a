"""A message made ready for ranking. It depends on no library, so several can decide on it."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass

from sea.errors import LimitError, ModelError
from sea.index.terms import split_words, term_of
from sea.models.embedder import Embedder, Vector
from sea.routing.pastes import without_pastes

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 1024 * 1024

_LATIN_WORD = re.compile(r"(?<![a-zA-Z])[a-zA-Z]{1,100}(?![a-zA-Z])")  # a longer one is no word
_PAST_LATIN = "\u0370"
_FOREIGN_SHARE = 0.4


@dataclass(frozen=True, slots=True)
class Reading:
    message: str
    text: str  # what is ranked: the message without any long paste
    words: tuple[str, ...]  # of `text`, in order, without stop words
    terms: tuple[int, ...]  # one for each word
    vector: Vector | None  # of `text`; None with no model, and for an empty message
    message_vector: Vector | None  # of the message as it came, for `similarity`
    reply: str = ""  # the agent's previous one
    from_person: bool = True  # and not from a timer
    is_passage: bool = False  # `text` was picked from the middle of a long message


def is_too_long(message: str) -> bool:
    return 4 * len(message) > MAX_MESSAGE_BYTES < len(message.encode(errors="replace"))


def read_message(message: str, embedder: Embedder | None, reply: str = "") -> Reading:
    """Embed and tokenise *message*. If the model fails, the reading has only keywords."""
    if is_too_long(message):
        raise LimitError("The message is over the limit of 1 MiB. Send its request alone.")
    text = without_pastes(message)
    vector = whole = None
    if embedder and text.strip():
        try:
            whole = embedder.embed(message)
            vector = whole if text == message else embedder.embed(text)
        except ModelError as error:
            log.warning("%s This message is routed on keywords.", error)
    words = tuple(split_words(text))
    return Reading(message, text, words, tuple(map(term_of, words)), vector, whole, reply)


def is_unreadable(reading: Reading, embedder: Embedder | None) -> bool:
    """To an English model, all texts in another script look alike, so their vectors mislead."""
    if embedder and not embedder.scale.native:
        return False
    foreign = 0 if reading.text.isascii() else sum(word >= _PAST_LATIN for word in reading.words)
    return foreign > _FOREIGN_SHARE * len(reading.words) or not _LATIN_WORD.search(reading.text)
