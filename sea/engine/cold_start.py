"""A partial snapshot, of the few skills that one message may concern.

Reading a thousand skills for the first time takes longer than a hook may wait.
"""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sea.config import SkillSettings
from sea.errors import LimitError, SeaError
from sea.index.terms import split_words
from sea.models.deadline import in_background
from sea.routing.pastes import without_pastes
from sea.skills.cache import ParseCache
from sea.skills.discovery import FoundFile, Ownership, plan_search
from sea.skills.library import Library
from sea.skills.scanner import Assembly
from sea.skills.scope import Scope
from sea.skills.skill import read_skill_file
from sea.store.home import Home
from sea.store.metadata import read_pins
from sea.text.encoding import decode
from sea.turns.pins import saved_pins
from sea.turns.snapshot import Snapshot

if TYPE_CHECKING:
    from sea.engine.engine import Engine

_SKILLS = 10
_EMBEDDING_S = 1.0  # with less time than this, embedding them is not begun
_ANSWERING_S = 0.4
_OPENING = 1200  # characters, which hold the name and the description
_SEARCHED = 6000
_OPENING_WEIGHT = 3
_MOST_WORDS = 40
_FILES_A_STEP = 500  # between two looks at the clock
_STEM = 6  # letters of a word that must match
_NAME = re.compile(r"^name\s*:\W*(.*\w)", re.MULTILINE)


def partial_snapshot(engine: Engine, message: str, deadline: float) -> Snapshot:
    """It has vectors if they can be had in time, and else ranks by keywords."""
    words, settings = split_words(without_pastes(message)), engine.settings
    library, pinned = Library(), _pinned_names(engine)
    if words or pinned:
        library = _shortlist(engine.home, engine.scope, settings.skills, words, pinned, deadline)
    overrides = engine.overrides(library.skills)
    build = partial(engine.indexer.build, library.skills, overrides, disabled=library.disabled)
    index = build(embed=False)
    spare_s = deadline - time.monotonic() - _ANSWERING_S
    if engine.vectors and index.matrix is None and spare_s > _EMBEDDING_S:
        embedded = in_background(build)
        if wait([embedded], spare_s).done:
            index = embedded.result()
    router = engine.router_over(index, overrides, embed=False)
    return Snapshot(engine.scope, settings, library, router)


def _pinned_names(engine: Engine) -> set[str]:
    """In lower case, and also without a package's name, which neither folder nor file has."""
    with engine.store.reading_all():
        ids = [each.id for each in engine.store.all() if read_pins(each)]
    ids += [name for name, _ in saved_pins(engine.scope).pins]
    return {name.lower() for each in ids for name in (each, each.rpartition(":")[2])}


def _shortlist(
    home: Home,
    scope: Scope,
    settings: SkillSettings,
    words: Sequence[str],
    pinned: set[str],
    deadline: float,
) -> Library:
    """Return the *pinned* skills, and a few whose files have the rarest of the lower-case *words*.

    Exclusions, the host's refusals and shadowing hold as in a full scan. No root counts as read.
    A library that is too large to look through by *deadline* raises LimitError.
    """
    search = plan_search(home, scope, settings.extra_roots)
    ownership = Ownership(search)
    walks = [ownership.walk(place) for place in search.places]
    texts = _texts_of([found for walk in walks for found in walk.stamps], deadline)
    best = _best(texts, words, _SKILLS) if words else ()
    names = pinned.union(*(_names(found, texts[found]) for found in best))
    for walk in walks:  # a namesake comes along, since it may be the one that wins
        walk.stamps = {f: stamp for f, stamp in walk.stamps.items() if names & _names(f, texts[f])}
    readings = [ParseCache(Path(os.devnull)).read(walk) for walk in walks]
    return replace(Assembly(search, ownership, settings.exclude).build(readings), roots=())


def _texts_of(files: Sequence[FoundFile], deadline: float) -> dict[FoundFile, str]:
    texts = {}
    for done, found in enumerate(files, 1):
        texts[found] = _text_of(found)
        if done % _FILES_A_STEP == 0 and time.monotonic() > deadline:
            raise LimitError(f"SEA was still reading {len(files):,} skills. Send it again soon.")
    return texts


def _text_of(found: FoundFile) -> str:
    try:
        return decode(read_skill_file(found.real)).text[:_SEARCHED].lower()
    except SeaError:
        return ""


def _names(found: FoundFile, text: str) -> set[str]:
    folder = found.path.rsplit(os.sep, 2)[-2].lower()
    return {folder, *_NAME.findall(text[:_OPENING])[:1]}


def _best(texts: Mapping[FoundFile, str], words: Iterable[str], size: int) -> list[FoundFile]:
    scores = dict.fromkeys(texts, 0.0)
    for stem in list(dict.fromkeys(word[:_STEM] for word in words))[:_MOST_WORDS]:
        places = {found: at for found, text in texts.items() if (at := text.find(stem)) >= 0}
        rarity = math.log((len(texts) + 1) / (len(places) + 0.5))
        for found, at in places.items():
            scores[found] += rarity * (_OPENING_WEIGHT if at < _OPENING else 1)
    return sorted(scores, key=scores.__getitem__, reverse=True)[:size]
