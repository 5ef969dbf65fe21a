"""Running a library's cases, as its code's tests are run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sea.authoring.bench import Bench, library_at
from sea.authoring.cases import Case, CaseBook, gather_cases
from sea.authoring.checkout import checked_out
from sea.authoring.results import Result, confusions, false_share, precision, recall
from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import LimitError, ModelError
from sea.index.progress import Progress
from sea.phrases import plural
from sea.routing.decision import Decision
from sea.routing.learning.advice import without_lesson
from sea.routing.router import Router
from sea.skills.library import Library, Problem
from sea.skills.scope import PathLike
from sea.turns.context import decide_in_context

_NO_MODEL = (
    "There is no embedding model, and on keywords alone the cases would get other answers. "
    "Check [embedding] in config.toml, or fetch the model with: sea index"
)


@dataclass(frozen=True, slots=True)
class Limits:
    min_recall: float | None = None
    max_false: float | None = None


@dataclass(frozen=True, slots=True)
class Run:
    model: str | None
    skills: int
    results: tuple[Result, ...]
    errors: tuple[str, ...]  # skills and case files that do not load; each fails the run
    warnings: tuple[str, ...]
    limits: Limits
    against: str | None = None  # a git ref
    regressions: tuple[Result, ...] = ()  # they passed there

    @property
    def failures(self) -> list[str]:
        """Why the run fails. A miss alone does not fail it."""
        return [*self.errors, *self.failed_checks]

    @property
    def failed_checks(self) -> list[str]:
        return list(self._failed_checks())

    def to_dict(self) -> dict[str, object]:
        return {
            "passed": not self.failures,
            "failures": self.failures,
            "warnings": self.warnings,
            "model": self.model,
            "skills": self.skills,
            "recall": recall(self.results).value,
            "precision": precision(self.results).value,
            "false": false_share(self.results).value,
            "confusions": [each._asdict() for each in confusions(self.results)],
            "regressions": [each.to_dict() for each in self.regressions],
            "cases": [each.to_dict() for each in self.results],
        }

    def _failed_checks(self) -> Iterator[str]:
        found, false = recall(self.results), false_share(self.results)
        least, most = self.limits.min_recall, self.limits.max_false
        if not self.skills:
            yield (
                "No skill was found, and so no cases. Give the skills' folder as PATH; "
                "a hidden one, such as .claude/skills, is not searched unless it is named."
            )
        elif not self.results:
            yield (
                f"There are no cases for the {plural(self.skills, 'skill')} found. Put some in a "
                "skill's evals/ folder, or add one with: sea teach SKILL MESSAGE --save"
            )
        elif least and found.value is None:
            yield "No case expects a skill, so --min-recall cannot be met."
        if least and found.value is not None and found.value < least:
            yield f"Recall is {found}, under --min-recall {least:g}."
        if most is not None and false.value is not None and false.value > most:
            yield f"The share of false activations is {false}, over --max-false {most:g}."
        if self.regressions:
            yield f"{plural(len(self.regressions), 'case')} passed at {self.against}, and not now."


def run_installed(workspace: Engine, limits: Limits) -> Run:
    """Test the live library, with its settings, mutes and lessons, but no case's own lesson."""
    router, library = workspace.router(), workspace.library
    if workspace.settings.embedding.backend != "off" and library.skills and not router.embedder:
        raise ModelError(_NO_MODEL)
    book = gather_cases(library, router.overrides)
    # A skill's cases may well name a sibling that this user has not installed.
    warnings = (*book.unknown, *_passed_over(book))
    errors = (
        *(str(Problem(e.path, e.reason)) for e in library.left_out if not e.skill),
        *book.faults,
    )
    model = router.embedder.name if router.embedder else None
    results = _run(router, book.cases, workspace.progress)
    return Run(model, len(library.skills), results, errors, warnings, limits)


def run_folder(
    workspace: Engine, path: PathLike, limits: Limits, against: str | None = None
) -> Run:
    """Test the skills under *path* with the default settings, so that one commit has one answer."""
    library = library_at(workspace, path)
    if workspace.vectors is None:
        raise ModelError(_NO_MODEL)
    bench, book = Bench(workspace, RoutingSettings()), gather_cases(library)
    not_loaded, repaired = _loading_problems(library)
    run = Run(
        model=workspace.vectors.embedder.name,
        skills=len(library.skills),
        results=_run_alone(bench, library, book.cases, workspace.progress),
        errors=(*not_loaded, *book.faults, *book.unknown),
        warnings=(*repaired, *_passed_over(book)),
        limits=limits,
    )
    if against is None:
        return run
    earlier = _run_at(workspace, bench, library.roots[0].path, against)
    return replace(run, against=against, regressions=_regressions(run.results, earlier))


def _loading_problems(library: Library) -> tuple[list[str], list[str]]:
    """Part the problems that cost a skill from those inside a skill that loaded all the same."""
    folders = {skill.folder for skill in library}
    lost = [str(Problem(each.path, each.reason)) for each in library.left_out]
    repaired: list[str] = []
    for each in library.warnings:
        if str(each) not in lost:
            (lost if folders.isdisjoint(each.path.parents) else repaired).append(str(each))
    return lost, repaired


def _run_at(workspace: Engine, bench: Bench, root: Path, ref: str) -> tuple[Result, ...]:
    with checked_out(root, ref) as old_root:
        if not old_root.is_dir():
            return ()
        library = library_at(workspace, old_root)
        return _run_alone(bench, library, gather_cases(library).cases, workspace.progress)


def _regressions(now: Sequence[Result], earlier: Sequence[Result]) -> tuple[Result, ...]:
    held = {claim for each in earlier for claim, holds in each.claims.items() if holds}
    return tuple(
        each
        for each in now
        if any(claim in held and not holds for claim, holds in each.claims.items())
    )


def _run_alone(
    bench: Bench, library: Library, cases: Sequence[Case], progress: Progress
) -> tuple[Result, ...]:
    if not cases:
        return ()
    index = bench.index(library.skills, {})
    if index.matrix is None:
        raise ModelError(_NO_MODEL)
    bench.prepare([case.message for case in cases], progress)
    return _run(bench.router(index), cases, progress)


def _run(router: Router, cases: Sequence[Case], progress: Progress) -> tuple[Result, ...]:
    keys, results = {skill.id: skill.key for skill in router.index.skills}, []
    for done, case in enumerate(cases, start=1):
        try:
            decision = decide_in_context(without_lesson(router, case.message), case.message)
        except LimitError:
            results.append(Result(case, (), ("the message is too long",)))
            continue
        if router.embedder and decision.mode == "keyword":
            raise ModelError(_NO_MODEL)
        missed = [name for name in case.expect if name not in decision.activated]
        notes = tuple(_cause(decision, keys[name]) for name in missed)
        results.append(Result(case, decision.activated, notes))
        progress("Running the cases", done, len(cases))
    return tuple(results)


def _cause(decision: Decision, key: str) -> str:
    verdict = decision.trace.verdict(key)
    if verdict.cause in ("outranked", "under_threshold"):
        return f"{verdict.skill.id} scores {verdict.score:.2f}"
    return f"{verdict.skill.id}: {verdict.cause.replace('_', ' ')}"


def _passed_over(book: CaseBook) -> list[str]:
    return [
        f"{path} holds no case of a known shape, and is passed over." for path in book.other_files
    ]
