"""From a message to a decision: who may take part, Tier 1, the cuts, and who is activated."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Protocol

import numpy as np

from sea.config import RoutingSettings, Scoring
from sea.errors import UsageError
from sea.index.library import LibraryIndex
from sea.index.terms import terms_of, without_terms
from sea.models.embedder import Embedder
from sea.models.scale import BUILT_IN_SCALE
from sea.routing.decision import Candidate, Decision, Mode, Tier
from sea.routing.evidence import SHORTLIST, Field
from sea.routing.gate import Gates, shipped_gates
from sea.routing.ranking import Ranking, rank, rank_by_cosine
from sea.routing.reading import Reading, read_message
from sea.routing.requests import find_namings, name_table
from sea.routing.topics import Topic, Topics
from sea.routing.trace import Cause, Cuts, Trace
from sea.skills.skill import Skill
from sea.store.guidance import DEFAULT_CALIBRATION, NO_GUIDANCE, Guidance

POINTER_CUT = 0.4
REVIEW_CUT = 0.05
_LOWEST_POINTER_CUT = 0.2
_HOT_SHIFT = 5.0  # in log-odds
_PINNED: tuple[Cause, ...] = ("requested", "taught")


@dataclass(frozen=True, slots=True)
class Advice:
    """What was learned about one message, by skill key."""

    shifts: Mapping[str, float] = field(default_factory=dict)  # added to a skill's log-odds
    pins: Mapping[str, bool] = field(default_factory=dict)  # taught as wanted, or as not


class Lessons(Protocol):
    def advise(self, reading: Reading, /) -> Advice: ...


_NO_ADVICE = Advice()


class Router:
    """Immutable, and safe to share between threads."""

    def __init__(
        self,
        index: LibraryIndex,
        guidance: Mapping[str, Guidance],
        settings: RoutingSettings,
        *,
        embedder: Embedder | None,
        project: str | None,
        lessons: Lessons | None = None,
        gates: Gates | None = None,
    ) -> None:
        self.index = index
        self.guidance = guidance
        self.settings = settings
        self.embedder = embedder if index.matrix is not None else None
        self.project = project
        self.lessons = lessons
        self._gates = gates or shipped_gates()
        self._names = name_table(index.skills)
        self._guidance = [guidance.get(skill.key, NO_GUIDANCE) for skill in index.skills]
        self._with_mutes = [row for row, each in enumerate(self._guidance) if each.mutes]
        self._topics = Topics(index, self._guidance)
        self._manual: dict[int, Cause] = {
            row: "manual_only" for row, skill in enumerate(index.skills) if not skill.automatic
        }
        self._copies = _copies(index.skills)

    def read(self, message: str) -> Reading:
        return read_message(message, self.embedder)

    def decide(
        self,
        message: str | Reading,
        *,
        top_k: int = 5,
        threshold: float | None = None,
        scoring: Scoring | None = None,
    ) -> Decision:
        """Most messages need no skill. A reading by another router of the same model will do."""
        threshold = self.settings.threshold if threshold is None else threshold
        if top_k < 1 or not 0 <= threshold <= 1:
            raise UsageError(
                f"top_k is {top_k} and threshold {threshold}. "
                "Give a top_k of 1 or more, and a threshold from 0 to 1."
            )
        reading = self.read(message) if isinstance(message, str) else message
        if not self.embedder:
            reading = replace(reading, vector=None, message_vector=None)
        mode: Mode = "cosine" if (scoring or self.settings.scoring) == "cosine" else "hybrid"
        if not self.embedder or (reading.vector is None and reading.text.strip()):
            mode = "keyword"
        muted = [row for row in self._with_mutes if self._guidance[row].is_muted(self.project)]
        return self._decide(reading, mode, top_k, threshold, muted)

    def _decide(
        self, reading: Reading, mode: Mode, top_k: int, threshold: float, muted: list[int]
    ) -> Decision:
        embedder = None if reading.vector is None else self.embedder
        scale = embedder.scale if embedder else BUILT_IN_SCALE
        original_rule = mode == "cosine"
        advice = self.lessons.advise(reading) if self.lessons and not original_rule else _NO_ADVICE
        topics = [] if original_rule else self._topics.raised_by(reading, scale)
        causes = self._rulings(reading, topics, advice, muted, original_rule)
        pinned = [row for row, cause in causes.items() if cause in _PINNED]
        shifts = self._shifts(topics, advice)
        # A skill that is talked about still competes, so that no neighbour inherits its score.
        unseen = [row for row, cause in causes.items() if cause in ("mentioned", "refused")]
        barred = causes.keys() - pinned - set(unseen)
        named = [] if original_rule else [*unseen, *(r for r in pinned if causes[r] == "requested")]
        rest = self._without_names(reading, named, embedder) if named else reading
        ranking = self._rank(Field(self.index, scale, barred, shifts), rest, mode, top_k, pinned)
        ranking = ranking.without(unseen) if named else ranking
        cuts = partial(self._cuts, _cuts_for(ranking, threshold, mode), mode)
        ranked, activated = self._settle(reading, ranking, top_k, cuts, causes)

        def if_unmuted() -> tuple[Skill, ...]:
            again = self._decide(reading, mode, top_k, threshold, []).candidates if muted else ()
            rows = (self.index.rows[candidate.key] for candidate in again)
            return tuple(self.index.skills[row] for row in rows if row in muted)

        return Decision(
            message=reading.message,
            candidates=tuple([each for each in ranked if each.tier != "none"]),
            activated=tuple(activated),
            mode=mode,
            trace=Trace(self.index, reading, ranking, causes, shifts, topics, cuts, if_unmuted),
            rejected=tuple([each for each in ranked if each.tier == "none"]),
        )

    def _rulings(
        self,
        reading: Reading,
        topics: Sequence[Topic],
        advice: Advice,
        muted: list[int],
        original_rule: bool,
    ) -> dict[int, Cause]:
        """Return the skills that are in or out whatever they score. A later rule overrules."""
        causes: dict[int, Cause] = {topic.row: "cold_topic" for topic in topics if not topic.hot}
        causes.update(self._manual)
        for row, naming in find_namings(reading.text, self._names).items():
            # Under the original rule a name is only the way to a manual-only skill.
            if naming == "requested" if row in self._manual else not original_rule:
                causes[row] = naming
        for key, wanted in advice.pins.items():
            if (row := self.index.rows.get(key, -1)) >= 0 and causes.get(row) != "manual_only":
                causes[row] = "taught" if wanted else "taught_not"
        for row in muted:
            causes[row] = "muted"
        for rows in () if original_rule else self._copies:
            asked_for = any(causes.get(row) in _PINNED for row in rows)
            free = [row for row in rows if row not in causes]
            causes.update(dict.fromkeys(free if asked_for else free[1:], "outranked"))
        return causes

    def _without_names(
        self, reading: Reading, rows: list[int], embedder: Embedder | None
    ) -> Reading:
        """A name would draw the skill's neighbours, so they are ranked on the rest."""
        names = terms_of(" ".join(["skill", *(self.index.skills[row].id for row in rows)]))
        return read_message(without_terms(reading.text, names), embedder)

    def _shifts(self, topics: Sequence[Topic], advice: Advice) -> dict[int, float]:
        shifts = {topic.row: _HOT_SHIFT for topic in topics if topic.hot}
        for key, shift in advice.shifts.items():
            if (row := self.index.rows.get(key)) is not None:
                shifts[row] = shifts.get(row, 0) + shift
        return shifts

    def _rank(
        self, field: Field, reading: Reading, mode: Mode, top_k: int, pinned: list[int]
    ) -> Ranking:
        if not reading.text.strip() or len(field.barred) == len(self.index.skills):
            ranking = Ranking({}, np.full(len(self.index.skills), -np.inf))
        elif mode == "cosine" and reading.message_vector is not None:
            ranking = rank_by_cosine(replace(field, size=top_k), reading.message_vector)
        else:
            ranking = rank(field, reading, self._gates, self.embedder)
        if top_k > SHORTLIST:  # the gate knows a shortlist of one size, so the rest score 0
            further = (-ranking.first_pass).argsort(kind="stable")[:top_k].tolist()
            rest = {row: 0.0 for row in further if ranking.first_pass[row] > -np.inf}
            ranking = replace(ranking, scores=ranking.scores | rest | ranking.scores)
        if certain := dict.fromkeys(pinned, 1.0):
            ranking = replace(ranking, scores=certain | ranking.scores | certain)
        return ranking

    def _cuts(self, usual: Cuts, mode: Mode, row: int) -> Cuts:
        moved = self._guidance[row].calibration - DEFAULT_CALIBRATION
        if not moved or mode == "cosine":
            return usual
        # However low the calibration, a skill with no evidence at all stays out.
        fast_pass, pointer, review = usual
        return Cuts(max(fast_pass + moved, review), max(pointer + moved, review), review)

    def _settle(
        self,
        reading: Reading,
        ranking: Ranking,
        top_k: int,
        cuts_of: Callable[[int], Cuts],
        causes: dict[int, Cause],
    ) -> tuple[list[Candidate], list[str]]:
        """Return the top k and the ids of the activated, and note in *causes* why for each."""
        best = list(islice(ranking.scores.items(), top_k))
        similarities = [None] * len(best)
        if self.index.matrix is not None and reading.message_vector is not None:
            vectors = self.index.matrix.take([row for row, _ in best], axis=0)
            similarities = vectors.dot(reading.message_vector).tolist()
        ranked: list[Candidate] = []
        activated: list[str] = []
        for (row, score), similarity in zip(best, similarities, strict=True):
            skill, cuts = self.index.skills[row], cuts_of(row)
            tier: Tier = "tier2_review" if score >= cuts.review else "none"
            if row in causes or score >= cuts.fast_pass:
                tier, cause = "fast_pass", causes.get(row, "confident")
            else:
                lost: Cause = "outranked" if ranked else "under_threshold"
                cause = "pointer" if score >= cuts.pointer else lost
            if tier == "fast_pass" or cause == "pointer":
                held_back = self._held_back(cause, len(activated))
                activated += [] if held_back else [skill.id]
                cause = held_back or cause
            causes[row] = cause
            ranked.append(Candidate(skill.id, similarity, score, tier, None, skill.key))
        return ranked, activated

    def _held_back(self, cause: Cause, already: int) -> Cause | None:
        inject = self.settings.inject
        if inject == "off" or (inject == "confident" and cause == "pointer"):
            return "inject_setting"
        return "max_skills" if already >= self.settings.max_skills else None


def _cuts_for(ranking: Ranking, threshold: float, mode: Mode) -> Cuts:
    if mode == "cosine":
        return Cuts(threshold, threshold, 0.0)
    pointer = POINTER_CUT
    if next(iter(ranking.scores.values()), 0) < threshold:
        # Close rivals share the probability. Each then needs only those odds against "no skill".
        no_skill = 1 - sum(ranking.scores.values())
        pointer = min(max(no_skill * pointer / (1 - pointer), _LOWEST_POINTER_CUT), pointer)
    return Cuts(threshold, min(pointer, threshold), min(REVIEW_CUT, threshold))


def _copies(skills: Sequence[Skill]) -> list[list[int]]:
    """Group the rows of a skill that is installed twice, since they would split its score."""
    groups: dict[tuple[str, str], list[int]] = {}
    for row, skill in enumerate(skills):
        groups.setdefault((skill.id.rpartition(":")[2], skill.description), []).append(row)
    return [rows for rows in groups.values() if len(rows) > 1]
