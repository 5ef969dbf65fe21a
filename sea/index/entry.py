"""All that the index holds about one skill. None of it depends on the rest of the library."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.index.background import JARGON, background
from sea.index.keywords import Bag
from sea.index.terms import Terms, as_terms, pairs_of, terms_of
from sea.models.embedder import Matrix
from sea.skills.profile import Profile, excluded_jobs, name_words
from sea.skills.skill import Skill
from sea.store.overrides import Overrides
from sea.text.markdown import split_sentences

ENTRY_VERSION = 3  # raise it when a skill would get another entry: the cache is keyed on it
MAX_TOPICS = 32  # of each kind, that are embedded
TRAITS = ("profile_length", "file_length", "description_length", "has_uses", "skill_jargon")

_EMBEDDED_CHARACTERS = 4096  # no model here reads further
_MAX_PURPOSES, _MAX_USES, _MAX_TRIGGERS, _MAX_AVOID = 8, 10, 16, 6
# A text counts as this many words longer than it is, so one word of a short text proves little.
_PROFILE_PADDING, _FILE_PADDING = 60, 200


class Lines(NamedTuple):
    """The parts of a profile that are embedded one by one. A person's topics come first."""

    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Keywords:
    words: Bag  # of the file, and of the profile once more
    phrases: Terms  # sorted: the profile's words, and each two adjacent words of the file
    traits: tuple[float, ...]  # as in TRAITS


@dataclass(frozen=True, slots=True)
class Facets:
    """A row for the mean of the wanted lines, for each of them, and for each unwanted line.

    In 8 bits, which moves a cosine by less than 0.001: they are most of a large index.
    """

    rows: NDArray[np.int8]
    step: float  # what 1 stands for
    wanted: int
    unwanted: int

    def vectors(self) -> tuple[Matrix, Matrix]:
        """Return those of the wanted lines, and those of the unwanted."""
        lines = self.rows[1:] * np.float32(self.step)
        return lines[: self.wanted], lines[self.wanted :]


@dataclass(frozen=True, slots=True)
class Entry:
    stamp: bytes  # of all that it was made from; empty if the file changed as it was read
    keywords: Keywords
    facets: Facets | None = None


def guided_profile(skill: Skill, overrides: Overrides) -> Profile:
    """Add what a person or enrichment wrote, and take out the topics that a person deleted."""
    profile = skill.profile
    if not (overrides.purpose or overrides.uses or overrides.avoid or overrides.dropped_topics):
        return profile
    dropped = [rf"(?<!\w){re.escape(each)}(?!\w)" for each in overrides.dropped_topics if each]

    def kept(lines: Iterable[str]) -> tuple[str, ...]:
        cut = (re.sub("|".join(dropped), "", line, flags=re.IGNORECASE) for line in lines)
        return tuple(dict.fromkeys(line for line in cut if terms_of(line)))

    return replace(
        profile,
        purpose=" ".join(kept([profile.purpose, overrides.purpose])),
        uses=kept([*overrides.uses, *profile.uses]),
        triggers=kept(profile.triggers),
        avoid=kept([*overrides.avoid, *profile.avoid]),
        tags=kept(profile.tags),
    )


def profile_text(name: str, profile: Profile) -> str:
    parts = name_words(name), profile.purpose, *profile.uses, *profile.triggers, *profile.tags
    return "\n".join(parts)


def lines_of(skill: Skill, overrides: Overrides) -> Lines:
    profile = guided_profile(skill, overrides)
    wanted = (
        *overrides.hot_topics[:MAX_TOPICS],
        *split_sentences(profile.purpose)[:_MAX_PURPOSES],
        *profile.uses[:_MAX_USES],
        *profile.triggers[:_MAX_TRIGGERS],
    )
    unwanted = (*overrides.cold_topics[:MAX_TOPICS], *excluded_jobs(profile)[:_MAX_AVOID])
    return Lines(wanted or (name_words(skill.id),), unwanted)


def name_and_purpose(skill: Skill, overrides: Overrides) -> tuple[str, str]:
    """What a skill's kinds of work are read from. A plugin's name says nothing of them."""
    return name_words(skill.id.rpartition(":")[2]), guided_profile(skill, overrides).purpose


def texts_to_embed(file: str, lines: Lines) -> list[str]:
    return [file[:_EMBEDDED_CHARACTERS], *lines.wanted, *lines.unwanted]


def pack_facets(vectors: Matrix, lines: Lines) -> Facets:
    """*vectors* are those of `texts_to_embed`."""
    mean = vectors[1 : 1 + len(lines.wanted)].sum(axis=0)
    mean /= np.linalg.norm(mean) or 1
    rows = np.vstack([mean, vectors[1:]])
    step = float(np.abs(rows).max()) / 127 or 1.0
    packed = np.round(rows / step).astype(np.int8)
    return Facets(packed, step, len(lines.wanted), len(lines.unwanted))


def read_keywords(skill: Skill, overrides: Overrides, file: str) -> Keywords:
    profile = guided_profile(skill, overrides)
    in_profile = terms_of("\n".join([profile_text(skill.id, profile), *overrides.hot_topics]))
    in_file = terms_of(file)
    # Words that are in the file only to say what the skill is not for must not draw messages.
    counts = Counter(in_file) - Counter(terms_of("\n".join(skill.profile.avoid)))
    withdrawn = (*overrides.cold_topics, *overrides.dropped_topics)
    for term in set(terms_of("\n".join(withdrawn))).difference(in_profile):
        counts.pop(term, None)
    withdrawn_pairs = [pair for topic in withdrawn for pair in pairs_of(terms_of(topic))]
    pairs = set(pairs_of(in_file)).difference(withdrawn_pairs)

    shares = Counter(_shares(counts, _FILE_PADDING))
    shares.update(_shares(Counter(in_profile), _PROFILE_PADDING))
    jargon = background().facts(as_terms(in_profile + in_file[:300]))[:, JARGON]
    lengths = np.log1p([len(in_profile), len(in_file), len(terms_of(skill.description))])
    return Keywords(
        words=_bag(shares),
        phrases=np.sort(as_terms([*pairs.union(in_profile or [0])])),  # never empty
        traits=(
            *lengths.tolist(),
            float(bool(profile.uses)),
            float(jargon.sum()) / (len(jargon) + 2),
        ),
    )


def _shares(counts: Counter[int], padding: int) -> dict[int, float]:
    length = counts.total() + padding
    return {term: 1000 * count / length for term, count in counts.items()}


def _bag(shares: Mapping[int, float]) -> Bag:
    terms = sorted(shares)
    return Bag(as_terms(terms), np.array([shares[term] for term in terms], dtype=np.float16))
