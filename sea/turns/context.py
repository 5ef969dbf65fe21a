"""Reading a message with what the user said before it: one context, which fades."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from sea.routing.pastes import without_pastes
from sea.store.guidance import NO_GUIDANCE
from sea.turns import wording
from sea.turns.stance import Stance, stance_of

if TYPE_CHECKING:
    from sea.models.embedder import Vector
    from sea.routing.decision import Candidate, Decision
    from sea.routing.reading import Reading
    from sea.routing.router import Router

Relation = Literal[
    "new",  # it opens a subject, and any earlier one is dropped
    "related",  # it stands alone, on the same subject
    "follow_up",  # it is read with the earlier messages
    "reply",  # a short answer to the agent, such as "eu-west"
    "assent",  # "yes, go ahead"
    "aside",  # "thanks", or a message from a timer; the subject is neither used nor dropped
]

FADE = 0.8  # a message's weight, against the one after it
FOLLOW_UP_WEIGHT = 0.5  # one that cannot stand alone says less about the subject
NEAR = 0.3  # the cosine at which a message is on the context's subject
_LIKELY = 0.6  # the probability at which a stance is believed
_KEPT_MESSAGES = 8
_KEPT_WORDS = 40
_TERSE_WORDS = 4  # this and the next leave out stop words, and so hold for scripts without spaces
_SHORT_WORDS = 8
_HISTORY_READ = 50


@dataclass(frozen=True, slots=True)
class _Said:
    turn: int
    words: tuple[str, ...]
    terms: tuple[int, ...]
    vector: Vector | None
    weight: float
    activated: bool = False  # a skill, by itself


@dataclass(frozen=True, slots=True)
class Context:
    turn: int = 0  # how many messages came before
    said: tuple[_Said, ...] = ()  # those on the present subject, oldest first
    skills: frozenset[str] = frozenset()  # the keys of those that the subject has activated


@dataclass(frozen=True, slots=True)
class Step:
    decision: Decision
    relation: Relation
    context: Context  # for the next message
    reading: Reading  # of the message alone

    @property
    def is_small_talk(self) -> bool:
        return self.relation in ("assent", "aside")


def decide_in_context(
    router: Router, message: str, history: Sequence[str] = (), *, top_k: int = 5
) -> Decision:
    """Decide on *message*, given the user's earlier messages, oldest first."""
    context = Context()
    for earlier in [history] if isinstance(history, str) else list(history)[-_HISTORY_READ:]:
        context = follow(router, read_request(router, clipped(earlier)), context).context
    return follow(router, router.read(message), context, top_k=top_k).decision


def read_request(router: Router, message: str) -> Reading:
    """Read *message* for the same decision, but do not embed a paste just for its `similarity`."""
    if router.settings.scoring == "cosine":
        return router.read(message)
    return replace(router.read(without_pastes(message)), message=message)


def follow(router: Router, reading: Reading, context: Context, *, top_k: int = 5) -> Step:
    decision = router.decide(reading, top_k=top_k)
    sufficed = bool(decision.activated)
    relation = _relate(decision, reading, context, stance_of(reading, router.embedder))
    turn = context.turn + 1
    if relation in ("assent", "aside"):
        return Step(_silent(decision), relation, replace(context, turn=turn), reading)
    if relation == "new":
        context = Context(context.turn)
    elif relation == "follow_up":
        decision = _with_context(router, decision, context, top_k)
    weight = FOLLOW_UP_WEIGHT if relation in ("follow_up", "reply") else 1.0
    kept = slice(_KEPT_WORDS)
    said = _Said(turn, reading.words[kept], reading.terms[kept], reading.vector, weight, sufficed)
    skills = context.skills | {each.key for each in activated(decision)}
    after = Context(turn, (*context.said, said)[-_KEPT_MESSAGES:], skills)
    return Step(decision, relation, after, reading)


def unless_small_talk(decision: Decision) -> Decision:
    """Silence *decision*, made on a message alone, where the hook would."""
    relation = _relate(decision, decision.trace.reading, Context(), None)
    small_talk = relation in ("assent", "aside") and decision.mode != "cosine"
    return _silent(decision) if small_talk else decision


def activated(decision: Decision) -> list[Candidate]:
    return [each for each in decision.candidates if each.skill in decision.activated]


def context_window(router: Router, key: str) -> int:
    return router.guidance.get(key, NO_GUIDANCE).context_window


def clipped(message: str, length: int = 100_000) -> str:
    """Keep both ends of a huge paste, since the request stands at one of them."""
    half = length // 2
    return message if len(message) <= length else f"{message[:half]}\n{message[-half:]}"


def _relate(alone: Decision, reading: Reading, context: Context, stance: Stance | None) -> Relation:
    message, own = reading.text, activated(alone)
    same_skill = any(each.key in context.skills for each in own)
    if any(alone.trace.verdict(each.key).cause in ("requested", "taught") for each in own):
        return "related" if same_skill else "new"
    if wording.is_assent(message):
        return "assent"
    if wording.is_pleasantry(message):
        return "aside"
    if not (context.said or context.skills) or wording.changes_subject(message):
        return "new"
    short = len(reading.words) <= _SHORT_WORDS
    elliptical = short and wording.is_elliptical(message)
    if any(each.tier == "fast_pass" for each in own):
        if same_skill:
            return "related"
        return "follow_up" if elliptical and len(reading.words) <= 1 else "new"
    if elliptical or same_skill:
        return "follow_up"
    return "new" if own else _relate_unrouted(alone, reading, context, stance)


def _relate_unrouted(
    alone: Decision, reading: Reading, context: Context, stance: Stance | None
) -> Relation:
    """Place a message that calls for no skill by itself."""
    message, short = reading.text, len(reading.words) <= _SHORT_WORDS
    if short and wording.opens_with_assent(message):
        return "reply"
    leans = wording.refers_back(message)
    if short and stance:
        if stance.assent + stance.aside >= _LIKELY:
            return "assent" if stance.assent > stance.aside else "aside"
        leans = stance.leans >= _LIKELY or (leans and stance.alone < _LIKELY)
    if (short and leans) or _hints_at_subject(alone, context) or _is_near(reading, context):
        return "follow_up"
    terse = len(reading.words) <= _TERSE_WORDS and wording.is_terse(message)
    return "reply" if terse or not reading.words else "new"


def _hints_at_subject(alone: Decision, context: Context) -> bool:
    """Its best candidate is too weak to stand alone, but is the subject's, and shares a word."""
    if not alone.candidates or alone.candidates[0].key not in context.skills:
        return False
    match = alone.trace.match(alone.candidates[0].key)
    return bool(match.words or match.body_words)


def _is_near(reading: Reading, context: Context) -> bool:
    vector = _blend(context.said, reading.vector)
    if vector is not None and reading.vector is not None:
        return float(vector @ reading.vector) >= NEAR
    known = {term for said in context.said for term in said.terms}
    return 3 * len(known.intersection(reading.terms)) >= len(set(reading.terms))


def _with_context(router: Router, alone: Decision, context: Context, top_k: int) -> Decision:
    """Use as much of the context as every skill that it brings up may count."""
    said, turn, reading = context.said, context.turn + 1, alone.trace.reading
    while said:
        decision = router.decide(_together(reading, said), top_k=top_k)
        if context.skills and not decision.activated:
            decision = _as_last_asked(router, reading, said, top_k) or decision
        window = min(
            (context_window(router, each.key) for each in activated(decision)),
            default=NO_GUIDANCE.context_window,
        )
        if turn - said[0].turn <= window:
            return decision
        said = tuple(each for each in said if turn - each.turn <= window)
    return alone


def _as_last_asked(
    router: Router, reading: Reading, said: Sequence[_Said], top_k: int
) -> Decision | None:
    """Details such as "about 200 an hour" water a request down, but do not withdraw it."""
    for each in reversed(said):
        comparable = np.shape(each.vector) == np.shape(reading.vector)  # type: ignore[arg-type]
        if each.activated and comparable:
            again = replace(reading, words=each.words, terms=each.terms, vector=each.vector)
            return router.decide(again, top_k=top_k)
    return None


def _together(reading: Reading, said: Sequence[_Said]) -> Reading:
    """Blend the vectors, and join the words that have not faded. Nothing is embedded again."""
    own = _Said(0, reading.words, reading.terms, reading.vector, FOLLOW_UP_WEIGHT)
    words: list[str] = []
    terms: list[int] = []
    for age, each in enumerate(reversed((*said, own))):
        kept = slice(round(_KEPT_WORDS * FADE**age))
        words[:0], terms[:0] = each.words[kept], each.terms[kept]
    vector = _blend((*said, own), reading.vector)
    return replace(reading, words=tuple(words), terms=tuple(terms), vector=vector)


def _blend(said: Sequence[_Said], like: Vector | None) -> Vector | None:
    weighted = [
        each.weight * FADE**age * each.vector
        for age, each in enumerate(reversed(said))
        if each.vector is not None and like is not None and each.vector.shape == like.shape
    ]
    if not weighted:
        return None
    total: Vector = np.sum(weighted, axis=0, dtype=np.float32)
    total /= np.linalg.norm(total) or 1
    return total


def _silent(decision: Decision) -> Decision:
    rejected = tuple(replace(each, tier="none") for each in decision.ranked)
    return replace(decision, activated=(), candidates=(), rejected=rejected)
