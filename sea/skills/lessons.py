"""evals/lessons.jsonl: taught messages that lie beside a skill, and so go wherever it goes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from sea.errors import LimitError, StorageError
from sea.skills.skill import Skill, read_skill_file
from sea.store.metadata import parse_examples
from sea.store.overrides import Example, Overrides
from sea.store.stored import warn_once
from sea.text.files import Stamp, file_stamp, real

LESSONS_PATH = "evals/lessons.jsonl"


def with_saved_examples(
    overrides: Mapping[str, Overrides], skills: Sequence[Skill]
) -> Mapping[str, Overrides]:
    """Return *overrides* itself if no skill has any."""
    found = {
        skill.key: overrides[skill.key].but(saved_examples=examples)
        for skill in skills
        if (examples := saved_examples(skill))
    }
    return {**overrides, **found} if found else overrides


def saved_examples(skill: Skill) -> tuple[Example, ...]:
    folder = os.path.dirname(skill.real_path)  # noqa: PTH120 - this runs for every skill
    stamp = file_stamp(f"{folder}/{LESSONS_PATH}")
    is_own = stamp and skill.data is None and not skill.is_single_file
    return _read(folder, stamp) if is_own else ()


def read_inside(folder: Path, name: str) -> bytes:
    """Read a file of a skill's folder, which may be missing. A cloned link can lead anywhere."""
    path = folder / name
    if not real(path).is_relative_to(folder):
        raise StorageError(f"{path} leads out of the skill's folder. Replace the link.")
    try:
        return read_skill_file(path) if os.path.lexists(path) else b""
    except (StorageError, LimitError) as error:
        raise StorageError(f"{path} {error}") from error


@lru_cache(maxsize=8192)
def _read(folder: str, stamp: Stamp) -> tuple[Example, ...]:
    try:
        return parse_examples(read_inside(Path(folder), LESSONS_PATH), f"{folder}/{LESSONS_PATH}")
    except StorageError as error:
        warn_once(f"{error} Until then its lessons are not used.")
        return ()
