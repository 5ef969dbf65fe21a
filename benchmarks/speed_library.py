"""A library of any size: real skills, and then copies that add names and words of their own.

To index 100,000 files would take hours. So a copy's rows in the cache are filled from its
original's. Whatever then opens the library holds and searches as much as for a real skill.
"""

from __future__ import annotations

import random
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.common import Row, kept_vectors, real_skills, write_skills
from sea.engine import Engine
from sea.index.entries import FACETS, KEYWORDS, SUMMARY
from sea.index.entry import ENTRY_VERSION, Keywords, stamp_of
from sea.index.library import LibraryIndex
from sea.index.postings import Bag
from sea.index.terms import TERMS_VERSION, as_terms, terms_of
from sea.models.bundle import default_bundle
from sea.skills.profile import PROFILE_VERSION, Profile, build_profile
from sea.store.cache import VectorTable
from sea.store.overrides import NO_OVERRIDES

NEW_WORDS = 8  # in each copy: what one more real skill adds to the pool's vocabulary


def cache_versions() -> str:
    """A library that was built under others would be embedded anew, for hours."""
    return f"{default_bundle().version} {ENTRY_VERSION} {TERMS_VERSION} {PROFILE_VERSION}"


def write_real(data: Path, count: int, root: Path) -> list[Row]:
    skills = real_skills(data, count)
    write_skills(({**row, "id": _folder(number)} for number, row in enumerate(skills)), root)
    return skills


def write_indexed(data: Path, real: int, count: int, root: Path) -> None:
    first = len(write_real(data, min(real, count), root))
    with Engine(skills=root) as sea, closing(kept_vectors()) as kept:
        assert sea.vectors
        with patch.object(sea.vectors, "get", kept.get):
            sea.refresh()
        originals = sea.router().index
        texts = [skill.read() for skill in originals.skills]
        for number in range(first, count):
            text = re.sub(
                r"(?m)^name:.*", f"name: copy-{number}", texts[number % len(texts)], count=1
            )
            write_skills([{"id": _folder(number), "text": f"{text}\n{_words(number)}\n"}], root)
        _index_copies(sea, originals)
        sea.scanner.save()


def _index_copies(sea: Engine, originals: LibraryIndex) -> None:
    profiles = {skill.description: skill.profile for skill in originals.skills}

    def profile_of(name: str, description: str, fields: Mapping[str, Any], body: str) -> Profile:
        return profiles.get(description) or build_profile(name, description, fields, body)

    with patch("sea.skills.reader.build_profile", profile_of):
        copies = [skill for skill in sea.scan() if skill.key not in originals.rows]
    models = f"{originals.model} {originals.bundle.version}"
    with closing(VectorTable(sea.home.cache / "index.sqlite")) as cache:
        for first in range(0, len(copies), 1000):
            rows = {}
            for skill in copies[first : first + 1000]:
                number, stamp = int(skill.folder.name), stamp_of(skill, NO_OVERRIDES, models)
                row = number % len(originals.skills)
                theirs = cache.get([originals.entries.stamps[row] + p for p in (FACETS, SUMMARY)])
                rows |= {stamp + key[-1:]: value for key, value in theirs.items()}
                keywords = _with_own_words(originals.entries.keywords(row), number)
                rows[stamp + KEYWORDS] = keywords.to_bytes()
            cache.put(rows)


def _with_own_words(keywords: Keywords, number: int) -> Keywords:
    """The copy's own words are its rarest."""
    terms, shares = keywords.words
    added = as_terms(terms_of(_words(number)))
    terms, places = np.unique(np.append(terms, added), return_index=True)
    shares = np.append(shares, np.full(len(added), shares.min()))[places]
    return replace(keywords, words=Bag(terms, shares))


def _words(number: int) -> str:
    chance = random.Random(number)
    return " ".join("".join(chance.choices(ascii_lowercase, k=9)) for _ in range(NEW_WORDS))


def _folder(number: int) -> str:
    return f"{number // 1000}/{number}"
