"""All that the index holds about one skill. None of it depends on the rest of the library."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from msgspec import structs
from numpy.typing import DTypeLike, NDArray

from sea.index.postings import Bag
from sea.index.terms import TERMS_VERSION, Terms, as_terms, pairs_of, terms_of
from sea.index.word_stats import JARGON, word_stats
from sea.models.embedder import Matrix, Vector
from sea.skills.profile import PROFILE_VERSION, Profile, excluded_jobs, name_words
from sea.skills.skill import Skill
from sea.store.overrides import Overrides
from sea.text.markdown import split_sentences

ENTRY_VERSION = 6  # raise it when a skill would get another entry: the cache is keyed on it
MAX_TOPICS = 32  # of each kind, that are embedded
TRAITS = ("profile_length", "file_length", "description_length", "has_uses", "skill_jargon")

_EMBEDDED_CHARACTERS = 4096  # no model here reads further
_CHECKSUM_BYTES = 4
_MAX_PURPOSES, _MAX_USES, _MAX_TRIGGERS, _MAX_AVOID = 8, 10, 16, 6
# A text counts as this many words longer than it is, so one word of a short text proves little.
_PROFILE_PADDING, _FILE_PADDING = 60, 200


class Lines(NamedTuple):
    """The parts of a profile that are embedded one by one. A person's topics come first."""

    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]

    @property
    def texts(self) -> tuple[str, ...]:
        return self.wanted + self.unwanted


@dataclass(frozen=True, slots=True)
class Keywords:
    words: Bag  # of the file, and of the profile once more
    phrases: Terms  # sorted: the profile's words, and each two adjacent words of the file
    traits: tuple[float, ...]  # as in TRAITS

    def to_bytes(self) -> bytes:
        return _pack(np.array(self.traits), self.phrases, *self.words)

    @classmethod
    def from_bytes(cls, data: bytes) -> Keywords:
        traits, phrases, terms, shares = _unpack(data, "f8", "u4", "u4", "f2")
        return cls(Bag(terms, shares), phrases, tuple(traits.tolist()))


@dataclass(frozen=True, slots=True)
class Facets:
    """A row for the mean of the wanted lines, for each of them, and for each unwanted line.

    In 8 bits, which moves a cosine by less than 0.001: they are most of a large index.
    """

    rows: NDArray[np.int8]
    step: float  # what 1 stands for
    wanted: int
    unwanted: int

    @classmethod
    def of(cls, vectors: Matrix, lines: Lines) -> Facets:
        """*vectors* are those of the wanted lines, and then of the unwanted."""
        mean = vectors[: len(lines.wanted)].sum(axis=0)
        mean /= np.linalg.norm(mean) or 1
        rows = np.vstack([mean, vectors])
        step = float(np.abs(rows).max()) / 127 or 1.0
        packed = np.round(rows / step).astype(np.int8)
        return cls(packed, step, len(lines.wanted), len(lines.unwanted))

    def vectors(self) -> tuple[Matrix, Matrix]:
        """Return those of the wanted lines, and those of the unwanted."""
        lines = self.rows[1:] * np.float32(self.step)
        return lines[: self.wanted], lines[self.wanted :]

    def to_bytes(self) -> bytes:
        return _pack(np.array([self.step, self.wanted, self.unwanted]), self.rows)

    @classmethod
    def from_bytes(cls, data: bytes) -> Facets:
        numbers, rows = _unpack(data, "f8", "i1")
        step, wanted, unwanted = numbers.tolist()
        return cls(rows.reshape(int(1 + wanted + unwanted), -1), step, int(wanted), int(unwanted))


@dataclass(frozen=True, slots=True)
class Entry:
    """What a decision reads of a skill on its shortlist."""

    keywords: Keywords
    facets: Facets | None = None  # None in a keyword index


class Summary(NamedTuple):
    """What the shortlist is chosen by, besides the postings."""

    kinds: NDArray[np.float16]  # as `read_skill_kinds` gives them
    vector: Vector  # of the whole file; empty in a keyword index
    said: Vector  # as `perspective_of` gives them; empty for most skills
    sureness: float

    def to_bytes(self) -> bytes:
        return _pack(np.array([self.sureness]), self.vector, self.said, self.kinds)

    @classmethod
    def from_bytes(cls, data: bytes) -> Summary:
        sureness, vector, said, kinds = _unpack(data, "f8", "f4", "f4", "f2")
        return cls(kinds, vector, said, sureness.item())


def stamp_of(skill: Skill, overrides: Overrides, models: str) -> bytes:
    """Hash all that a skill's entry and summary are made from."""
    said = overrides.purpose, overrides.uses, overrides.avoid
    topics = overrides.hot_topics, overrides.cold_topics, overrides.dropped_topics
    versions = ENTRY_VERSION, TERMS_VERSION, PROFILE_VERSION
    made_from = ascii((versions, models, skill.id, skill.sha256, said, topics))
    return hashlib.sha256(made_from.encode()).digest()[:16]


def guided_profile(skill: Skill, overrides: Overrides) -> Profile:
    """Add what a person or enrichment wrote, and take out the topics that a person deleted."""
    profile = skill.profile
    if not (overrides.purpose or overrides.uses or overrides.avoid or overrides.dropped_topics):
        return profile
    dropped = [rf"(?<!\w){re.escape(each)}(?!\w)" for each in overrides.dropped_topics if each]

    def kept(lines: Iterable[str]) -> tuple[str, ...]:
        cut = (re.sub("|".join(dropped), "", line, flags=re.IGNORECASE) for line in lines)
        return tuple(dict.fromkeys(line for line in cut if terms_of(line)))

    return structs.replace(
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
    unwanted = (*overrides.cold_topics[:MAX_TOPICS], *excluded_jobs(profile.avoid)[:_MAX_AVOID])
    return Lines(wanted or (name_words(skill.id),), unwanted)


def name_and_purpose(skill: Skill, overrides: Overrides) -> tuple[str, str]:
    """What a skill's kinds of work are read from. A plugin's name says nothing of them."""
    return name_words(skill.id.rpartition(":")[2]), guided_profile(skill, overrides).purpose


def embedded_part(file: str) -> str:
    return file[:_EMBEDDED_CHARACTERS]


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
    jargon = word_stats().facts(as_terms(in_profile + in_file[:300]))[:, JARGON]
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


def _pack(*arrays: NDArray[Any]) -> bytes:
    """Join their sizes, their bytes and a checksum. Wider types go first, to stay aligned."""
    sizes = np.array([array.size for array in arrays], np.int64)
    data = b"".join(array.tobytes() for array in (sizes, *arrays))
    return data + crc32(data).to_bytes(_CHECKSUM_BYTES)


def is_intact(data: bytes) -> bool:
    body, checksum = memoryview(data)[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    return bool(body) and crc32(body) == int.from_bytes(checksum)


def _unpack(data: bytes, *types: DTypeLike) -> list[NDArray[Any]]:
    """Return flat, read-only views of what `_pack` was given."""
    arrays, offset = [], 8 * len(types)
    for kind, size in zip(types, np.frombuffer(data, np.int64, len(types)).tolist(), strict=True):
        arrays.append(array := np.frombuffer(data, kind, size, offset))
        offset += array.nbytes
    return arrays
