"""From a message to a decision: which skills take part, and what each scores."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress, islice
from operator import attrgetter, is_not
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sea.config import RoutingSettings, Scoring
from sea.errors import NotIndexedError, UsageError
from sea.index.library import LibraryIndex
from sea.index.terms import terms_of, without_terms
from sea.models.embedder import Embedder
from sea.models.kinds import Intent, read_intent
from sea.models.scale import BUILT_IN_SCALE
from sea.routing import policy
from sea.routing.decision import Decision, Mode
from sea.routing.files import FileSkills
from sea.routing.policy import ASKED_FOR, Advice
from sea.routing.ranking import Ranking, best_first, rank, rank_by_cosine
from sea.routing.reading import Reading, read_message
from sea.routing.requests import Names, Naming, find_namings, name_table
from sea.routing.segments import find_passage
from sea.routing.topic_score import SHORTLIST, CandidateSet
from sea.routing.topics import Topic, Topics
from sea.routing.trace import SILENCED, Brought, Cause, Cuts, Trace
from sea.skills.paths import files_named
from sea.skills.skill import Skill
from sea.store.overrides import NO_OVERRIDES, Mute, Overrides

_NEAR = 3  # places in the first pass
_HOT_SHIFT = 5.0  # in log-odds


class Lessons(Protocol):
    def advise(self, reading: Reading, /) -> Advice: ...

    def advise_saved(self, reading: Reading, /) -> Advice:
        """What the lessons in skills' own folders say, each of its own skill."""


_NO_ADVICE = Advice()


class Router:
    """Immutable, and safe to share between threads."""

    def __init__(
        self,
        index: LibraryIndex,
        overrides: Mapping[str, Overrides],
        settings: RoutingSettings,
        *,
        embedder: Embedder | None,
        project: str | None,
        lessons: Lessons | None = None,
        earlier: Router | None = None,  # its tables are kept, unless more than texts has changed
    ) -> None:
        self.index = index
        self.overrides = overrides
        self.settings = settings
        self.embedder = embedder if index.matrix is not None else None
        self.project = project
        self.lessons = lessons
        self._disabled = range(len(index.skills), len(index.competitors))
        same = earlier if earlier and _only_texts_differ(earlier.index, index) else None
        self._skills: _SkillTables = same._skills if same else _skill_tables(index)
        self._names, self._manual = self._skills.names, self._skills.manual
        self._copies = _copies(index.competitors, self._skills.namesakes)
        self._tables: _OverrideTables = (
            same._tables
            if same and same.overrides is overrides
            else _override_tables(index, overrides)
        )
        self._overrides, self._with_mutes, with_topics = self._tables
        self._topics = Topics(index, {row: self._overrides[row] for row in with_topics})
        self.hidden: NDArray[np.bool_] | None = None  # by row
        self._own_mutes: dict[int, Mute] = {}
        self.stage_skills: dict[object, dict[int, bool]] = {}  # kept by `skill_for_stage`

    def restricted(self, mutes: Mapping[str, Mute], hidden: NDArray[np.bool_] | None) -> Router:
        """Return a tenant's router: with more *mutes*, and as if *hidden* rows were not there."""
        other, rows = copy.copy(self), self.index.rows
        other.hidden, other.stage_skills = hidden, {}
        other.files = FileSkills(self.index, hidden)
        other._own_mutes = {
            rows[each]: mute for key, mute in mutes.items() for each in self.copies_of(key)
        }
        other._with_mutes = list({*self._with_mutes, *other._own_mutes})
        if hidden is not None:
            groups = ([row for row in group if not hidden[row]] for group in self._copies)
            other._copies = [group for group in groups if len(group) > 1]
        return other

    def copies_of(self, key: str) -> list[str]:
        """Return its key and its copies', or nothing for a skill that is not in the library."""
        row, skills = self.index.rows.get(key), self.index.skills
        group = next((rows for rows in self._copies if row in rows), [row])
        return [skills[each].key for each in group if each is not None and each < len(skills)]

    def hides(self, key: str) -> bool:
        row = self.index.rows.get(key)
        return self.hidden is not None and (row is None or bool(self.hidden[row]))

    def is_muted(self, key: str) -> bool:
        """A hidden skill counts as muted."""
        own = self._own_mutes.get(self.index.rows.get(key, -1))
        shared = self.overrides.get(key, NO_OVERRIDES)
        return shared.is_muted(self.project) or bool(own and own.holds(None)) or self.hides(key)

    @cached_property
    def files(self) -> FileSkills:
        return FileSkills(self.index)

    def muted_rows(self) -> tuple[int, ...]:
        """A mute may end at any time."""
        return tuple(r for r in self._with_mutes if self.is_muted(self.index.skills[r].key))

    def read(self, message: str, reply: str = "") -> Reading:
        return read_message(message, self.embedder, reply)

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
        try:
            decision = self._decide_whole(reading, mode, top_k, threshold)
        except NotIndexedError:  # with some vectors only, it would not be the finished answer
            reading = replace(reading, vector=None, message_vector=None)
            decision = self._decide_whole(reading, "keyword", top_k, threshold)
        if decision.mode == "cosine":
            return decision
        if self.lessons:
            saved = self.lessons.advise_saved(reading)
            decision = policy.with_saved_lessons(decision, saved, top_k, self.hides)
        return policy.without_small_talk(decision)

    def _decide_whole(self, reading: Reading, mode: Mode, top_k: int, threshold: float) -> Decision:
        """Decide on the message and, if it is long, on its best passage too."""
        namings = self._namings(reading, mode)
        names = () if mode == "cosine" else files_named(reading.text)
        files = self.files.named(names) if names else {}
        decision = self._decide(reading, namings, files, mode, top_k, threshold)
        if mode == "cosine" or not (passage := find_passage(reading.message, self.index.postings)):
            return decision
        embedder = None if mode == "keyword" else self.embedder
        part = replace(read_message(passage, embedder, reading.reply), is_passage=True)
        part = replace(part, message=reading.message, message_vector=reading.message_vector)
        on_passage = self._decide(part, namings, files, mode, top_k, threshold)
        return max(decision, on_passage, key=_best_score)

    def decide_on_call(self, brought: Mapping[int, Brought]) -> Decision:
        """Decide, with no message, on the skills that a tool call brings."""
        return self._decide_on_call(brought) if brought else self._nothing

    @cached_property
    def _nothing(self) -> Decision:
        return self._decide_on_call({})

    def _decide_on_call(self, brought: Mapping[int, Brought]) -> Decision:
        reading = Reading("", "", (), (), None, None, from_person=False)
        mode: Mode = "hybrid" if self.embedder else "keyword"
        return self._decide(reading, {}, brought, mode, len(brought) + 1, self.settings.threshold)

    def _namings(self, reading: Reading, mode: Mode) -> dict[int, Naming]:
        """Only a person's clear request counts for a manual-only skill.

        Under the original rule, that is all that a name does.
        """
        return {
            row: naming
            for row, naming in find_namings(reading.message, self._names).items()
            if self.hidden is None or not self.hidden[row]
            if (
                naming == "requested" and reading.from_person
                if row in self._manual
                else mode != "cosine"
            )
        }

    def _decide(
        self,
        reading: Reading,
        namings: dict[int, Naming],
        brought: Mapping[int, Brought],
        mode: Mode,
        top_k: int,
        threshold: float,
    ) -> Decision:
        index, embedder = self.index, None if reading.vector is None else self.embedder
        scale = embedder.scale if embedder else BUILT_IN_SCALE
        original_rule = mode == "cosine"
        advice = self.lessons.advise(reading) if self.lessons and not original_rule else _NO_ADVICE
        topics = [] if original_rule else self._topics.raised_by(reading, scale)
        causes, asked_for = self._rulings(namings, topics, advice, original_rule)
        # These still compete, so that no neighbour inherits their messages.
        silent = self._manual.keys() - causes
        silent.update(row for row, cause in causes.items() if cause in SILENCED)
        barred = {row for row, cause in causes.items() if cause not in (*SILENCED, *ASKED_FOR)}
        causes = self._manual | causes
        if self.hidden is not None:
            barred.update(np.flatnonzero(self.hidden).tolist())
            asked_for = {row: cause for row, cause in asked_for.items() if row not in barred}
        rest = reading
        if namings and not original_rule:
            rest = self._without_names(reading, list(namings), embedder)
        shifts = self._shifts(topics, advice)
        kinds = {index.rows[key]: each for key, each in advice.kinds.items() if key in index.rows}
        candidates = CandidateSet(index, scale, barred, shifts, kinds)
        intent, ranking = self._rank(candidates, rest, mode, top_k, list(asked_for))
        requested = {row for row, naming in namings.items() if naming == "requested"}
        if requested:  # what is left of "/deploy" reads as small talk
            intent = intent._replace(assent=0.0, aside=0.0)
        if rest is not reading:
            ranking = replace(ranking, terms=())
            # The rest of "/rollback the production deploy" reads as its opposite. So if the rest
            # is on the named skill's subject, others have to fit the whole message too.
            if requested and requested.intersection((-ranking.first_pass).argsort()[:_NEAR]):
                whole = self._rank(candidates, reading, mode, top_k, list(asked_for))[1].scores
                both = {row: min(p, whole.get(row, 0.0)) for row, p in ranking.scores.items()}
                ranking = replace(ranking, scores=best_first(both))
        usual = policy.usual_cuts(index.bundle, ranking, threshold, mode)

        def cuts(row: int) -> Cuts:
            calibration = self._overrides[row].calibration
            return usual if original_rule else policy.calibrated(usual, calibration)

        # In doubt whether it was asked for, a skill gets a pointer.
        doubtful = [row for row, naming in namings.items() if naming == "doubtful"]
        least = {row: cuts(row).pointer for row in doubtful if row not in barred}
        brought = policy.still_needed(brought, ranking, cuts, barred)
        least |= {row: each.least(cuts(row)) for row, each in brought.items()}
        if least:
            raised = {row: max(cut, ranking.scores.get(row, 0)) for row, cut in least.items()}
            ranking = replace(ranking, scores=best_first(ranking.scores | raised))
        muted = tuple(
            index.skills[row]
            for row, score in islice(ranking.scores.items(), top_k)
            if causes.get(row) == "muted"
            and score >= cuts(row).review
            and (row in asked_for or row not in self._manual)
        )
        if silent:
            # One that would have been activated keeps its place, or the next would move up.
            best = islice(ranking.scores.items(), self.settings.max_skills)
            taken = sum(row in silent and score >= cuts(row).pointer for row, score in best)
            ranking = replace(ranking.without(silent), places_taken=taken)
        plain = None if original_rule or advice.shifts or advice.taught or kinds else ranking
        trace = Trace(
            index,
            self.settings,
            reading,
            intent,
            ranking,
            causes,
            shifts,
            topics,
            cuts,
            muted,
            brought,
            plain,
        )
        return policy.settle(trace, mode, top_k)

    def _rulings(
        self,
        namings: dict[int, Naming],
        topics: Sequence[Topic],
        advice: Advice,
        original_rule: bool,
    ) -> tuple[dict[int, Cause], dict[int, Cause]]:
        """Return the skills that are in or out whatever they score. A later rule overrules.

        A manual skill is listed only if another rule meets it, since there may be thousands.
        Also return those that were asked for, even if a mute then silenced them.
        """
        causes: dict[int, Cause] = {topic.row: "cold_topic" for topic in topics if not topic.hot}
        taught = {self.index.rows.get(key, -1): wanted for key, wanted in advice.taught.items()}
        manual = self._manual.keys() & chain(causes, namings, taught, *self._copies)
        causes.update(dict.fromkeys(sorted(manual), "manual_only"))
        causes.update({row: each for row, each in namings.items() if each != "doubtful"})
        for row, wanted in taught.items():
            if row >= 0 and causes.get(row) != "manual_only":
                causes[row] = "taught" if wanted else "taught_not"
        asked_for = {row: cause for row, cause in causes.items() if cause in ASKED_FOR}
        causes.update(dict.fromkeys(self.muted_rows(), "muted"))
        causes.update(dict.fromkeys(self._disabled, "disabled"))
        for rows in () if original_rule else self._copies:
            asked = [row for row in rows if causes.get(row) in ASKED_FOR]
            free = [row for row in rows if row not in causes]
            stays = (asked or free or rows)[0]
            spare = (row for row in rows if row != stays and row not in asked)
            causes.update({row: "duplicate" for row in spare if causes.get(row) != "muted"})
        return causes, asked_for

    def _without_names(
        self, reading: Reading, rows: list[int], embedder: Embedder | None
    ) -> Reading:
        """A name would draw the skill's neighbours, so they are ranked on the rest."""
        names = terms_of(" ".join(["skill", *(self.index.competitors[row].id for row in rows)]))
        return read_message(without_terms(reading.text, names), embedder, reading.reply)

    def _shifts(self, topics: Sequence[Topic], advice: Advice) -> dict[int, float]:
        shifts = {topic.row: _HOT_SHIFT for topic in topics if topic.hot}
        for key, shift in advice.shifts.items():
            if (row := self.index.rows.get(key)) is not None:
                shifts[row] = shifts.get(row, 0) + shift
        return shifts

    def _rank(
        self, candidates: CandidateSet, reading: Reading, mode: Mode, top_k: int, asked: list[int]
    ) -> tuple[Intent, Ranking]:
        vector = reading.vector if candidates.scale.native else None
        intent = read_intent(self.index.bundle.messages, reading.text, reading.reply, vector)
        silent = len(self._manual) + len(self._with_mutes) + len(self._disabled)  # at most
        if not reading.text.strip() or len(candidates.barred) == len(self.index.competitors):
            ranking = Ranking({}, np.full(len(self.index.competitors), -np.inf))
        elif mode == "cosine" and reading.message_vector is not None:
            ranking = rank_by_cosine(
                replace(candidates, size=top_k + silent), reading.message_vector
            )
        else:
            ranking = rank(candidates, reading, intent, self.embedder)
        if top_k > SHORTLIST:  # the gate knows a shortlist of one size, so the rest score 0
            further = (-ranking.first_pass).argsort(kind="stable")[:top_k].tolist()
            rest = {row: 0.0 for row in further if ranking.first_pass[row] > -np.inf}
            ranking = replace(ranking, scores=ranking.scores | rest | ranking.scores)
        if certain := dict.fromkeys(asked, 1.0):
            ranking = replace(ranking, scores=certain | ranking.scores | certain)
        return intent, ranking


def _best_score(decision: Decision) -> tuple[bool, float]:
    """A sure topic comes first: a long account of anything reads somewhat like a bug report."""
    if not decision.activated:
        return False, 0.0
    best, trace = decision.candidates[0], decision.trace
    by_kind = trace.index.rows[best.key] in trace.ranking.kinds
    return best.tier == "fast_pass" and not by_kind, best.score


class _SkillTables(NamedTuple):
    names: Names
    manual: dict[int, Cause]
    namesakes: list[list[int]]  # rows whose ids differ only in the plugin's name


class _OverrideTables(NamedTuple):
    by_row: list[Overrides]
    with_mutes: list[int]
    with_topics: list[int]


def _skill_tables(index: LibraryIndex) -> _SkillTables:
    by_name: dict[str, list[int]] = {}
    for row, skill in enumerate(index.competitors):
        by_name.setdefault(skill.id.rpartition(":")[2], []).append(row)
    return _SkillTables(
        name_table(index.competitors),
        {row: "manual_only" for row, skill in enumerate(index.skills) if not skill.automatic},
        [rows for rows in by_name.values() if len(rows) > 1],
    )


def _override_tables(index: LibraryIndex, overrides: Mapping[str, Overrides]) -> _OverrideTables:
    own = [overrides.get(skill.key, NO_OVERRIDES) for skill in index.skills]
    return _OverrideTables(
        own + [NO_OVERRIDES] * (len(index.competitors) - len(own)),
        [row for row, each in enumerate(own) if each.mutes],
        [row for row, each in enumerate(own) if each.hot_topics or each.cold_topics],
    )


def _only_texts_differ(one: LibraryIndex, other: LibraryIndex) -> bool:
    before, after = one.competitors, other.competitors
    if (len(one.skills), len(before)) != (len(other.skills), len(after)):
        return False
    standing = attrgetter("key", "id", "aliases", "host_name", "automatic")
    edited = compress(range(len(after)), map(is_not, before, after))
    return all(standing(before[row]) == standing(after[row]) for row in edited)


def _copies(skills: Sequence[Skill], namesakes: list[list[int]]) -> list[list[int]]:
    """Group the rows of a skill that is installed twice, since they would split its score."""
    groups: dict[tuple[int, str], list[int]] = {}
    for rows in namesakes:
        for row in rows:
            groups.setdefault((rows[0], skills[row].description), []).append(row)
    return [rows for rows in groups.values() if len(rows) > 1]
