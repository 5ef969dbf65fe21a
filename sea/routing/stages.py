"""The skill that a library has for a stage of work."""

from __future__ import annotations

import re
from collections.abc import Collection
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
# Programs that are not named after their product.
_PRODUCTS = {
    **dict.fromkeys(("kubectl", "helm", "kustomize", "skaffold"), "kubernetes k8s"),
    **dict.fromkeys(("cdk", "sam"), "aws"),
    **dict.fromkeys(("az", "azd"), "azure"),
    "artisan": "laravel",
    "flyctl": "fly",
    "gcloud": "gcp",
    "manage.py": "django",
    "wrangler": "cloudflare",
}
_EVERYDAY = ("git", "gh")  # nearly every skill for their stages names them
_OPENING = 120  # characters of a description; later, a product is only one example
_SMALL_LIBRARY = 30
_CONSIDERED = 8
_REMEMBERED = 500


def skill_for_stage(router: Router, stage: str, program: str = "") -> dict[int, bool]:
    """Return the best skill's row and whether it is sure; or nothing, if it is never offered.

    A skill for one product counts only if the command runs that product: *program*.
    """
    key = stage, program, router.muted_rows()
    if (found := router.stage_skills.get(key)) is None:
        if len(router.stage_skills) > _REMEMBERED:
            router.stage_skills.clear()
        found = router.stage_skills[key] = _choose(router, stage, key[1])
    return found


def _choose(router: Router, name: str, program: str) -> dict[int, bool]:
    stage, index = STAGES[name], router.index
    kinds = index.kinds[:, KIND_NAMES.index(stage.kind)]
    says = re.compile(rf"(?i)\b(?:{'|'.join(map(re.escape, stage.words.split()))})")

    products = [program, *_PRODUCTS.get(program, "").split()]
    names_product = re.compile(
        rf"(?i)(?<![^\W_])(?:{'|'.join(map(re.escape, products))})(?![^\W_])"
    )

    def fits(row: int) -> bool:
        skill = index.competitors[row]
        return bool(says.search(" ".join([skill.id, skill.profile.purpose, *skill.profile.uses])))

    def is_general(row: int) -> bool:
        """A name such as `database-migrations` holds no product, whatever the classifier thinks."""
        own = set(terms_of(index.competitors[row].id.rpartition(":")[2]))
        is_plain = set() < own <= set(terms_of(f"{stage.request} db"))
        return is_plain or index.kinds[row, GENERAL] >= _GENERAL_FOR.get(name, _GENERAL)

    def best(request: str, rows: Collection[int]) -> dict[int, bool] | None:
        if not rows:
            return None
        trace = router.decide(request, top_k=_CONSIDERED, scoring="calibrated").trace
        scores = trace.ranking.scores | trace.ranking.silenced
        row = max((each for each in scores if each in rows), key=scores.__getitem__, default=None)
        if row is None:
            return None
        score, cuts = scores[row], trace.cuts(row)
        is_clear = kinds[row] >= _CLEARLY_SERVES
        if score < cuts.pointer and not (is_clear and (score >= cuts.review or is_general(row))):
            return None
        is_barred = row in trace.ranking.silenced and trace.causes.get(row) != "muted"
        return {} if is_barred else {row: score >= cuts.fast_pass}

    skills, with_product = index.competitors, f"With {' '.join(products)}: {stage.request}"
    if program and stage.words:
        named = [row for row, skill in enumerate(skills) if names_product.search(skill.id)]
        if (found := best(with_product, set(filter(fits, named)))) is not None:
            return found
    serving = list(filter(fits, (kinds >= _SERVES).nonzero()[0].tolist()))
    if (found := best(stage.request, set(filter(is_general, serving)))) is not None:
        return found
    if program and program not in _EVERYDAY:
        rows = {e for e in serving if names_product.search(skills[e].profile.purpose[:_OPENING])}
        return best(with_product, rows) or {}
    # A to-do item runs no product. In a small library, its only skill is likely the one in use.
    if not program and stage.words and len(serving) == 1 and len(skills) <= _SMALL_LIBRARY:
        return dict.fromkeys(
            best(f"{skills[serving[0]].id}: {stage.request}", serving) or (), False
        )
    return {}
