"""The skill that a library has for a stage of work."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sea.index.terms import terms_of
from sea.models.kinds import GENERAL, KIND_NAMES
from sea.models.stages import STAGES

if TYPE_CHECKING:
    from sea.routing.router import Router

_SERVES = 0.25  # a skill with several kinds splits the classifier's belief among them
_CLEARLY_SERVES = 0.8  # then it gets a pointer, though the request alone would not bring it
_GENERAL = 0.2
_GENERAL_FOR = {"commit": 0.05, "pr": 0.05}  # one house's or convention's way of these still fits
_CONSIDERED = 8
_REMEMBERED = 500


def skill_for_stage(router: Router, stage: str, program: str = "") -> dict[int, bool]:
    """Return the best skill's row and whether it is sure; or nothing, if that one is silenced.

    A skill for one product counts only if the command runs that product: *program*.
    """
    key = stage, program if STAGES[stage].words else "", router.muted_rows()
    if (found := router.stage_skills.get(key)) is None:
        if len(router.stage_skills) > _REMEMBERED:
            router.stage_skills.clear()
        found = router.stage_skills[key] = _choose(router, stage, key[1])
    return found


def _choose(router: Router, name: str, program: str) -> dict[int, bool]:
    stage, index = STAGES[name], router.index
    kinds = index.kinds[:, KIND_NAMES.index(stage.kind)]
    says = re.compile(rf"(?i)\b(?:{'|'.join(map(re.escape, stage.words.split()))})")

    def fits(row: int) -> bool:
        skill = index.competitors[row]
        return bool(says.search(" ".join([skill.id, skill.profile.purpose, *skill.profile.uses])))

    def is_general(row: int) -> bool:
        """A name such as `database-migrations` holds no product, whatever the classifier thinks."""
        own = set(terms_of(index.competitors[row].id.rpartition(":")[2]))
        is_plain = set() < own <= set(terms_of(f"{stage.request} db"))
        return is_plain or index.kinds[row, GENERAL] >= _GENERAL_FOR.get(name, _GENERAL)

    def best(request: str, rows: set[int]) -> dict[int, bool] | None:
        trace = router.decide(request, top_k=_CONSIDERED, scoring="calibrated").trace
        scores = trace.ranking.scores | trace.ranking.silenced
        row = max(rows & scores.keys(), key=scores.__getitem__, default=None)
        if row is None:
            return None
        score, cuts = scores[row], trace.cuts(row)
        if score < (cuts.review if kinds[row] >= _CLEARLY_SERVES else cuts.pointer):
            return None
        return {} if row in trace.ranking.silenced else {row: score >= cuts.fast_pass}

    named = {
        row
        for row, skill in enumerate(index.competitors if program else ())
        if program in skill.id and program in re.split(r"[\W_]", skill.id) and fits(row)
    }
    if named and (found := best(f"With {program}: {stage.request}", named)) is not None:
        return found
    rows = {
        row for row in (kinds >= _SERVES).nonzero()[0].tolist() if is_general(row) and fits(row)
    }
    return (best(stage.request, rows) if rows else None) or {}
