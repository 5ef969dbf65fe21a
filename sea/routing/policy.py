"""From scores to a decision: the cuts, the tiers, and which skills are activated."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from sea.config import RoutingSettings
from sea.models.bundle import ModelBundle
from sea.models.classifier import Floats
from sea.routing.decision import Candidate, Decision, Mode, Tier
from sea.routing.ranking import Ranking, best_first
from sea.routing.trace import SILENCED, Brought, Cause, Cuts, Trace
from sea.store.overrides import DEFAULT_CALIBRATION

# No rival's lessons weigh against saved ones, so only a paraphrase makes a skill sure by them,
# and only if no other is.
MOST_SAVED_TREND, _JUST_UNDER = 1.0, 0.01
LEAST_SAVED_SCORE = 0.001  # where a saved lesson starts from, for a skill off the shortlist
ASKED_FOR: tuple[Cause, ...] = ("requested", "taught")


@dataclass(frozen=True, slots=True)
class Advice:
    """What was learned about one message, by skill key."""

    shifts: Mapping[str, float] = field(default_factory=dict)  # added to a skill's log-odds
    taught: Mapping[str, bool] = field(default_factory=dict)  # for this very message, or against
    kinds: Mapping[str, Floats] = field(default_factory=dict)  # that a skill was taught to serve


def usual_cuts(bundle: ModelBundle, ranking: Ranking, threshold: float, mode: Mode) -> Cuts:
    if mode == "cosine":
        return Cuts(threshold, threshold, 0.0)
    pointer, best = bundle.pointer_cut, islice(ranking.scores, 2)
    if next(iter(ranking.scores.values()), 0) < threshold and ranking.kinds.keys().isdisjoint(best):
        # Rivals on one topic share its probability. Each needs only those odds against "no skill".
        no_skill = 1 - sum(ranking.scores.values())
        pointer = min(max(no_skill * pointer / (1 - pointer), bundle.rivals_pointer_cut), pointer)
    return Cuts(threshold, min(pointer, threshold), min(bundle.review_cut, threshold))


def calibrated(cuts: Cuts, calibration: float) -> Cuts:
    """However low the calibration, a skill with no evidence at all stays out."""
    moved, (fast_pass, pointer, review) = calibration - DEFAULT_CALIBRATION, cuts
    if not moved:
        return cuts
    return Cuts(max(fast_pass + moved, review), max(pointer + moved, review), review)


def still_needed(
    brought: Mapping[int, Brought], ranking: Ranking, cuts: Callable[[int], Cuts], barred: set[int]
) -> dict[int, Brought]:
    """Leave out what the message's words have settled, for that skill or for a rival."""
    scores = ranking.scores
    return {
        row: each
        for row, each in brought.items()
        if row not in barred and scores.get(row, -1) < each.least(cuts(row))
        if not any(scores.get(rival, -1) >= cuts(rival).pointer for rival in each.rivals)
    }


def settle(trace: Trace, mode: Mode, top_k: int) -> Decision:
    """Give each of the top k its tier, and note in the trace why it is activated or not."""
    reading, ranking, causes = trace.reading, trace.ranking, trace.causes
    best = list(islice(ranking.scores.items(), top_k))
    similarities = [None] * len(best)
    if trace.index.matrix is not None and reading.message_vector is not None:
        vectors = trace.index.matrix.take([row for row, _ in best], axis=0)
        similarities = vectors.dot(reading.message_vector).tolist()
    ranked: list[Candidate] = []
    activated: list[str] = []
    for (row, score), similarity in zip(best, similarities, strict=True):
        skill, cuts = trace.index.skills[row], trace.cuts(row)
        tier: Tier = "tier2_review" if score >= cuts.review else "none"
        cause: Cause = "outranked" if ranked else "under_threshold"
        if causes.get(row) in ASKED_FOR or score >= cuts.fast_pass:
            tier, cause = "fast_pass", "confident"
        elif score >= cuts.pointer:
            cause = "pointer"
        if cause in ("confident", "pointer"):
            held_back = _held_back(trace.settings, cause, len(activated) + ranking.places_taken)
            activated += [] if held_back else [skill.id]
            ruled = causes.get(row) in (*ASKED_FOR, "ongoing")
            cause = held_back or (causes[row] if ruled else cause)
        causes[row] = cause
        ranked.append(Candidate(skill.id, similarity, score, tier, None, skill.key))
    return Decision(
        message=reading.message,
        candidates=tuple([each for each in ranked if each.tier != "none"]),
        activated=tuple(activated),
        mode=mode,
        trace=trace,
        rejected=tuple([each for each in ranked if each.tier == "none"]),
    )


def _held_back(settings: RoutingSettings, cause: Cause, already: int) -> Cause | None:
    inject = settings.inject
    if inject == "off" or (inject == "confident" and cause == "pointer"):
        return "inject_setting"
    return "max_skills" if already >= settings.max_skills else None


def continued(alone: Decision, ongoing: Mapping[str, bool], *, top_k: int, only: bool) -> Decision:
    """Add the skills of a task that goes on, each by its key and whether it was sure.

    With *only*, no other skill is activated.
    """
    trace = alone.trace
    scores, causes = dict(trace.ranking.scores), dict(trace.causes)
    if only:
        scores = {row: min(p, trace.cuts(row).pointer / 2) for row, p in scores.items()}
    for key, sure in ongoing.items():
        row = trace.index.rows[key]
        least = trace.cuts(row).fast_pass if sure else trace.cuts(row).pointer
        if scores.get(row, 0) < least:
            scores[row], causes[row] = least, "ongoing"
    ranking = replace(trace.ranking, scores=best_first(scores))
    return settle(replace(trace, ranking=ranking, causes=causes), alone.mode, top_k)


def with_saved_lessons(
    decision: Decision, saved: Advice, top_k: int, hides: Callable[[str], bool]
) -> Decision:
    """Move only the skills that *saved* names. No other loses or gains a score or a place."""
    if not (saved.shifts or saved.taught):
        return decision
    trace = decision.trace
    scores, causes, shifts = dict(trace.ranking.scores), dict(trace.causes), dict(trace.shifts)
    moved, has_sure = {}, any(each.tier == "fast_pass" for each in decision.candidates)
    for key in saved.shifts.keys() | saved.taught.keys():
        row = trace.index.rows[key]
        is_settled = causes.get(row) in (*SILENCED, *ASKED_FOR, "cold_topic", "duplicate")
        if is_settled or hides(key):
            continue
        if key in saved.taught:
            moved[row] = float(saved.taught[key])
            causes[row] = "taught" if saved.taught[key] else "taught_not"
        else:
            p = max(scores.get(row, 0.0), LEAST_SAVED_SCORE)
            gain = p * math.exp(saved.shifts[key])
            moved[row], sure = gain / (gain + 1 - p), trace.cuts(row).fast_pass
            if p < sure and (saved.shifts[key] <= MOST_SAVED_TREND or has_sure):
                moved[row] = min(moved[row], max(p, sure - _JUST_UNDER))
            shifts[row] = shifts.get(row, 0.0) + saved.shifts[key]
    active = {row for row in scores if trace.index.skills[row].id in decision.activated}
    taken = trace.ranking.places_taken
    free = trace.settings.max_skills - taken - len(active)
    for row, score in best_first(moved).items():
        scores[row] = score
        if score < trace.cuts(row).pointer:
            taken += row in active
        elif row not in active and (free := free - 1) < 0:
            causes[row] = "max_skills"
        if causes.get(row) == "taught_not" or (row not in active and free < 0):
            del scores[row]
    ranking = replace(trace.ranking, scores=best_first(scores), places_taken=taken)
    amended = replace(trace, ranking=ranking, causes=causes, shifts=shifts)
    return settle(amended, decision.mode, top_k)


def without_small_talk(decision: Decision) -> Decision:
    """Whatever the threshold, unless a name, a lesson or an offer in the reply made a request."""
    trace, best = decision.trace, max((each.score for each in decision.ranked), default=0)
    if not trace.intent.is_small_talk or best >= trace.index.bundle.review_cut:
        return decision
    rejected = tuple(replace(each, tier="none") for each in decision.ranked)
    return replace(decision, activated=(), candidates=(), rejected=rejected)
