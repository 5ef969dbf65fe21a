"""Gathering skills into small groups, and naming those."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sea.index.terms import split_words
from sea.skills.skill import Skill

_LARGEST = 18
_LEAST_BOND = 0.2
_NAME_WEIGHT = 2  # a word of a skill's name counts as this many of its description
_WORDS_READ = 25  # of a description; the rest tends to say what the skill is not for


def gather(keys: Iterable[str], pulls: Iterable[tuple[str, str, float]]) -> list[list[str]]:
    """Keep joining the two groups that pull hardest for their size, while the result is small."""
    groups = {key: [key] for key in keys}
    between: dict[str, dict[str, float]] = {key: {} for key in groups}
    for one, other, pull in pulls:
        between[one][other] = between[other][one] = pull

    def bond(one: str, other: str) -> float:
        return between[one][other] / math.sqrt(len(groups[one]) * len(groups[other]))

    queue = [(-bond(a, b), a, b) for a in groups for b in between[a] if a < b]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= _LEAST_BOND:
        queued, one, other = heapq.heappop(queue)
        is_current = one in groups and other in groups and -queued == bond(one, other)
        if not is_current or len(groups[one]) + len(groups[other]) > _LARGEST:
            continue
        groups[one] += groups.pop(other)
        for third, pull in between.pop(other).items():
            del between[third][other]
            if third != one:
                between[one][third] = between[third][one] = between[one].get(third, 0) + pull
        for third in between[one]:
            heapq.heappush(queue, (-bond(one, third), one, third))
    return list(groups.values())


def titles(groups: Sequence[Sequence[Skill]]) -> list[str]:
    """Title each group with two words from its names, that its skills share and others lack."""
    counts = [_word_counts(group) for group in groups]
    everywhere: Counter[str] = Counter()
    for each in counts:
        everywhere.update(each)
    return [_title(group, each, everywhere) for group, each in zip(groups, counts, strict=True)]


def _word_counts(group: Sequence[Skill]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for skill in group:
        counts.update(set(split_words(skill.description.casefold())[:_WORDS_READ]))
        counts.update(dict.fromkeys(split_words(skill.id.casefold()), _NAME_WEIGHT))
    return counts


def _title(group: Sequence[Skill], counts: Mapping[str, int], everywhere: Mapping[str, int]) -> str:
    words = {word for skill in group for word in split_words(skill.id.casefold())}
    best = sorted(words, key=lambda word: (-(counts[word] ** 2) / everywhere[word], word))
    others = [word for word in best if word[:4] != best[0][:4]]  # not "test" after "testing"
    return ", ".join(best[:1] + others[:1]) or group[0].id
