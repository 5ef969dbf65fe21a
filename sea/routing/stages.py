"""The skill that a library has for a stage of work."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sea.models.kinds import GENERAL, KIND_NAMES
from sea.models.stages import STAGES

if TYPE_CHECKING:
    from sea.routing.router import Router

_SERVES = 0.3  # a skill with several kinds splits the classifier's belief among them
_GENERAL = 0.3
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

    def best(request: str, rows: set[int]) -> dict[int, bool] | None:
        trace = router.decide(request, top_k=_CONSIDERED, scoring="calibrated").trace
        scores = trace.ranking.scores | trace.ranking.silenced
        row = max(rows & scores.keys(), key=scores.__getitem__, default=None)
        if row is None or scores[row] < trace.cuts(row).pointer:
            return None
        return (
            {} if row in trace.ranking.silenced else {row: scores[row] >= trace.cuts(row).fast_pass}
        )

    named = {
        row
        for row, skill in enumerate(index.competitors if program else ())
        if program in skill.id and program in re.split(r"[\W_]", skill.id) and fits(row)
    }
    if named and (found := best(f"With {program}: {stage.request}", named)) is not None:
        return found
    serving = (kinds >= _SERVES) & (index.kinds[:, GENERAL] >= _GENERAL)
    rows = set(filter(fits, serving.nonzero()[0].tolist()))
    return (best(stage.request, rows) if rows else None) or {}
