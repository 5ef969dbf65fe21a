"""A library of any size: the real skills, and then copies that add names and words of their own.

To index 100,000 files would take hours. So a copy's caches are filled from its original's, in rows
of its own. Whatever then opens the library holds and searches as much as for a real skill.
"""

from __future__ import annotations

import random
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.common import Row, kept_vectors, real_skills, write_skills
from sea.engine import Engine
from sea.index.entry_bytes import pack
from sea.index.entry_cache import EntryCache, stamp_of
from sea.index.keywords import Bag
from sea.index.library import LibraryIndex
from sea.index.terms import as_terms, terms_of
from sea.skills.profile import Profile, build_profile
from sea.store.overrides import NO_OVERRIDES

NEW_WORDS = 8  # in each copy: what one more real skill adds to the pool's vocabulary
_SAVED_AT_ONCE = 1000


def write_real(data: Path, count: int, root: Path) -> list[Row]:
    skills = real_skills(data, count)
    write_skills(({**row, "id": _folder(number)} for number, row in enumerate(skills)), root)
    return skills


def write_indexed(data: Path, count: int, root: Path) -> None:
    real = write_real(data, count, root)
    with Engine(skills=root) as sea, closing(kept_vectors()) as kept:
        assert sea.vectors
        model = kept.embedder
        sea.vectors.embedder = SimpleNamespace(
            name=model.name, scale=model.scale, embed=lambda text: kept.get([text])[0]
        )
        sea.refresh()
        originals = sea.router().index
        for number in range(len(real), count):
            text = originals.skills[number % len(originals.skills)].read()
            text = re.sub(r"(?m)^name:.*", f"name: copy-{number}", text, count=1)
            write_skills([{"id": _folder(number), "text": f"{text}\n{_words(number)}\n"}], root)
        _index_copies(sea, originals, model.name)
        sea.refresh()


def _index_copies(sea: Engine, originals: LibraryIndex, model: str) -> None:
    profiles = {skill.description: skill.profile for skill in originals.skills}

    def profile_of(name: str, description: str, fields: Mapping[str, Any], body: str) -> Profile:
        return profiles.get(description) or build_profile(name, description, fields, body)

    with patch("sea.skills.reader.build_profile", profile_of):
        copies = [skill for skill in sea.scan() if skill.key not in originals.rows]
    with closing(EntryCache(sea.home.cache / "entries.sqlite")) as cache:
        for first in range(0, len(copies), _SAVED_AT_ONCE):
            cache.save(
                [
                    (s, stamp_of(s, NO_OVERRIDES, model), _entry(originals, int(s.folder.name)))
                    for s in copies[first : first + _SAVED_AT_ONCE]
                ]
            )


def _entry(originals: LibraryIndex, number: int) -> bytes:
    """Return the original's entry, with the copy's own words as its rarest."""
    assert originals.matrix is not None
    row = number % len(originals.skills)
    entry = originals.entries[row]
    terms, shares = entry.keywords.words
    added = as_terms(terms_of(_words(number)))
    terms, places = np.unique(np.append(terms, added), return_index=True)
    bag = Bag(terms, np.append(shares, np.full(len(added), shares.min()))[places])
    return pack(replace(entry.keywords, words=bag), entry.facets, originals.matrix[row])


def _words(number: int) -> str:
    chance = random.Random(number)
    return " ".join("".join(chance.choices(ascii_lowercase, k=9)) for _ in range(NEW_WORDS))


def _folder(number: int) -> str:
    return f"{number // 1000}/{number}"
