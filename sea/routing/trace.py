"""What made a decision. Routing keeps the facts; the explanations are worked out when asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sea.config import RoutingSettings
from sea.index.entry import lines_of
from sea.index.library import LibraryIndex
from sea.index.terms import terms_of
from sea.models.kinds import Intent
from sea.routing.ranking import Ranking
from sea.routing.reading import Reading
from sea.routing.topics import Topic
from sea.skills.skill import Skill

Cause = Literal[
    # The skill is activated:
    "requested",  # asked for by name
    "taught",  # this very message was taught for it
    "confident",  # at or over the fast_pass cut
    "pointer",  # at or over the pointer cut
    "ongoing",  # an earlier message activated it, and the subject goes on
    # It is not:
    "empty_message",
    "muted",
    "manual_only",
    "disabled",  # by its host
    "duplicate",  # of a skill that is installed twice
    "refused",  # "don't use the X skill"
    "mentioned",  # named as a skill, but not asked for
    "taught_not",
    "cold_topic",
    "outranked",  # under its cut, and another skill scored higher
    "under_threshold",  # the best there is, but under its cut
    "max_skills",
    "inject_setting",  # routing.inject holds it back
]
SILENCED: tuple[Cause, ...] = (
    "muted",
    "manual_only",
    "disabled",
    "refused",
    "mentioned",
    "taught_not",
)

# What brought a skill, other than the words of a message.
Source = Literal["file", "command", "task", "pin"]


class Cuts(NamedTuple):
    fast_pass: float
    pointer: float
    review: float


class Brought(NamedTuple):
    """A skill that is wanted whatever it scores, unless it is silenced."""

    source: Source
    sure: bool
    file_type: str = ""  # such as ".xlsx"; empty if the skill's `paths` cover the file
    rivals: tuple[int, ...] = ()  # rows that would do as well
    trigger: str = ""  # in a tool call: a stage of work, a file type, or "paths:" and a skill's key

    def least(self, cuts: Cuts) -> float:
        return cuts.fast_pass if self.sure else cuts.pointer


@dataclass(frozen=True, slots=True)
class Verdict:
    skill: Skill
    cause: Cause
    score: float  # 0 for a skill that did not make the shortlist, or took no part
    rank: int | None  # from 1, among all that took part
    cuts: Cuts
    rival: Skill | None  # the first skill, if that is another
    hot_topics: tuple[str, ...]  # those that the message raises
    cold_topics: tuple[str, ...]  # only a person's: they rule the skill out
    shift: float  # what topics and lessons added to its log-odds
    kind: str | None  # of work, if most of the score comes from that
    brought: Brought | None  # if its score comes from that alone


@dataclass(frozen=True, slots=True)
class Match:
    words: tuple[str, ...]  # the message's words in the skill's profile, most telling first
    body_words: tuple[str, ...]  # those that only the rest of the file has
    missing_words: tuple[str, ...]
    sentence: str | None  # the line of the profile that is nearest to the message
    not_for: str | None = None  # a line on what the skill is not for, if that is nearer still


@dataclass(frozen=True, slots=True)
class Trace:
    """Skills are named by key. Any skill of the library can be asked about."""

    index: LibraryIndex
    settings: RoutingSettings
    reading: Reading
    intent: Intent
    ranking: Ranking
    causes: dict[int, Cause]  # by row, for the barred and the top k
    shifts: Mapping[int, float]
    topics: Sequence[Topic]  # a person's, that the message raised
    cuts: Callable[[int], Cuts]
    muted: tuple[Skill, ...]  # those that would have been candidates
    brought: Mapping[int, Brought]
    unadvised: Ranking | None  # the message's own ranking, if no lesson bore on it

    def is_ruled_out(self, key: str) -> bool:
        cause = self.causes.get(self.index.rows[key])
        return cause in ("muted", "refused", "taught_not", "cold_topic")

    def skill(self, key: str) -> Skill:
        return self.index.skills[self.index.rows[key]]

    def verdict(self, key: str) -> Verdict:
        row = self.index.rows[key]
        skill = self.index.skills[row]
        first = next(iter(self.ranking.scores), row)
        raised = [topic for topic in self.topics if topic.row == row]
        hot = [*(each.text for each in raised if each.hot), *self._own_hot_topics(row)]
        unranked: Cause = "outranked" if self.reading.text.strip() else "empty_message"
        return Verdict(
            skill=skill,
            cause=self.causes.get(row, unranked),
            score=self.ranking.scores.get(row, 0.0),
            rank=self._rank(row),
            cuts=self.cuts(row),
            rival=None if first == row else self.index.skills[first],
            hot_topics=tuple(dict.fromkeys(hot)),
            cold_topics=tuple(each.text for each in raised if not each.hot),
            shift=self.shifts.get(row, 0.0),
            kind=self.ranking.kinds.get(row),
            brought=self.brought.get(row),
        )

    def match(self, key: str) -> Match:
        row = self.index.rows[key]
        words, weights = self._words(), self.index.postings.weights(row)
        found = sorted(words.keys() & weights, key=lambda term: -weights[term])
        in_profile = set(self.index.entries.keywords(row).phrases.tolist())
        sentence, not_for = self._nearest_lines(row)
        return Match(
            words=tuple(words[term] for term in found if term in in_profile),
            body_words=tuple(words[term] for term in found if term not in in_profile),
            missing_words=tuple(word for term, word in words.items() if term not in weights),
            sentence=sentence,
            not_for=not_for,
        )

    def advantage(self, winner: str, loser: str) -> tuple[str, ...]:
        """Return the message's words that *winner* matches better than *loser*, best first."""
        ahead, behind = (self.index.postings.weights(self.index.rows[k]) for k in (winner, loser))
        words = self._words()
        gains = {term: ahead.get(term, 0) - behind.get(term, 0) for term in words}
        clear = [term for term in words if gains[term] > ahead.get(term, 0) / 4]
        return tuple(words[term] for term in sorted(clear, key=lambda term: -gains[term]))

    def _words(self) -> dict[int, str]:
        return dict(zip(self.ranking.terms or self.reading.terms, self.reading.words, strict=True))

    def _rank(self, row: int) -> int | None:
        listed, first_pass = list(self.ranking.scores), self.ranking.first_pass
        if row in listed:
            return listed.index(row) + 1
        if first_pass[row] == float("-inf"):
            return None
        return max(len(listed), int((first_pass > first_pass[row]).sum())) + 1

    def _own_hot_topics(self, row: int) -> list[str]:
        terms, dropped = set(self.reading.terms), self.index.overrides[row].dropped_topics
        topics = self.index.skills[row].profile.hot_topics
        return [
            each for each in topics if set() < set(terms_of(each)) <= terms and each not in dropped
        ]

    def _nearest_lines(self, row: int) -> tuple[str | None, str | None]:
        """Return the nearest wanted line, and an unwanted one if that is nearer still."""
        lines = lines_of(self.index.skills[row], self.index.overrides[row])
        facets, vector = self.index.entries[row].facets, self.reading.vector
        if facets and vector is not None:
            nearness = [(vectors @ vector).tolist() for vectors in facets.vectors()]
        else:
            terms = self._words().keys()
            nearness = [[len(terms & terms_of(line)) for line in group] for group in lines]
        (wanted, sentence), (unwanted, not_for) = (
            max(zip(scores, group, strict=False), default=(0, None))
            for scores, group in zip(nearness, lines, strict=True)
        )
        return sentence if wanted > 0 else None, not_for if unwanted > max(wanted, 0) else None
