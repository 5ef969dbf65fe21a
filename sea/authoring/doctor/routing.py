"""The library as the router sees it: duplicates, and skills that their own triggers miss."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from sea.authoring.findings import Finding
from sea.authoring.phrases import Fix, command, quote
from sea.index.entry import guided_profile
from sea.index.progress import Progress
from sea.index.terms import split_words
from sea.phrases import series
from sea.routing.decision import Decision
from sea.routing.overlap import competing_pairs
from sea.routing.router import Router
from sea.skills.skill import Skill
from sea.store.overrides import Overrides

_DUPLICATE = 0.85  # of `Overlap.strength`; a text and its rewording can be under 0.9
_TRIGGERS_TRIED = 5
# A skill that is out by a rule, and not for its score, has no fault in its triggers.
_LOST = ("outranked", "under_threshold", "max_skills", "cold_topic")


def check_duplicates(router: Router, progress: Progress) -> Iterator[Finding]:
    for skills in _groups_of_duplicates(router, progress):
        ids = tuple(skill.id for skill in skills)
        same = len({skill.description for skill in skills}) == 1
        likeness = "have the same description" if same else "say nearly the same"
        yield Finding(
            "warning",
            "duplicate",
            f"{series(ids)} {likeness}, so a message cannot tell them apart.",
            Fix("Say in each what sets it apart, or keep only one.", command("mute", *ids[1:5])),
            ids,
            skills[0].path,
        )


def _groups_of_duplicates(router: Router, progress: Progress) -> list[list[Skill]]:
    pairs = [
        (e.skill, e.rival) for e in competing_pairs(router, least=_DUPLICATE, progress=progress)
    ]
    firsts: dict[str, Skill] = {}
    for skill in router.index.skills:
        if skill.automatic and skill.description:
            first = firsts.setdefault(" ".join(skill.description.casefold().split()), skill)
            pairs += [(first, skill)] if first is not skill else []
    groups: dict[Skill, frozenset[Skill]] = {}
    for pair in pairs:
        joined = frozenset(pair).union(*(groups.get(skill, ()) for skill in pair))
        groups.update(dict.fromkeys(joined, joined))
    rows = router.index.rows
    return [sorted(group, key=lambda s: rows[s.key]) for group in dict.fromkeys(groups.values())]


def check_triggers(router: Router, skill: Skill, overrides: Overrides) -> Iterator[Finding]:
    """Report a skill that most of its triggers miss. One word is a keyword, and not a message."""
    phrases = (*overrides.hot_topics, *guided_profile(skill, overrides).triggers)
    triggers = [each for each in phrases if len(split_words(each)) > 1][:_TRIGGERS_TRIED]
    missed: list[Decision] = []
    for tried, trigger in enumerate(triggers, start=1):
        decision = router.decide(trigger)
        verdict = decision.trace.verdict(skill.key)
        if verdict.cause in _LOST and (verdict.rank or verdict.cold_topics):
            missed.append(decision)
        if 2 * (tried - len(missed)) >= len(triggers):
            return
    if missed:
        takers = Counter(each.activated[0] for each in missed if each.activated)
        goes_to = (
            f" They go to {series([n for n, _ in takers.most_common()], 3)}." if takers else ""
        )
        example = missed[0].message
        yield Finding(
            "warning",
            "unreached",
            f"{skill.id} is not reached by {len(missed)} of the {len(triggers)} triggers tried, "
            f"such as {quote(example, 60)}.{goes_to}",
            Fix("Make them specific to this skill. See why.", command("why", skill.id, example)),
            (skill.id,),
            skill.path,
        )
