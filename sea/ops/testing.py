"""`sea test`: running a library's cases, and comparing with a git ref."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import LimitError, ModelError, NotFoundError, SeaError
from sea.index.progress import Progress
from sea.ops.cases import Case, CaseSet, gather_cases
from sea.ops.fetch import export
from sea.ops.offline_router import OfflineRouting, library_at
from sea.ops.sources import Source
from sea.phrases import plural, series
from sea.routing.decision import Decision
from sea.routing.learning.advice import without_lesson
from sea.routing.router import Router
from sea.skills.library import Library, Problem
from sea.skills.scope import PathLike
from sea.text.files import real
from sea.text.git import git_output

_NO_MODEL = (
    "There is no embedding model, and on keywords alone the cases would get other answers. "
    "Check [embedding] in config.toml, or fetch the model with: sea index"
)


class Claim(NamedTuple):
    """One expectation of a case. A regression is a claim that held at the ref, and now fails."""

    message: str
    skill: str | None  # None stands for any skill at all
    wanted: bool


@dataclass(frozen=True, slots=True)
class Result:
    case: Case
    activated: tuple[str, ...]
    notes: tuple[str, ...] = ()  # the router's cause for each miss

    @property
    def missed(self) -> list[str]:
        return [name for name in self.case.expect if name not in self.activated]

    @property
    def forbidden(self) -> list[str]:
        return [name for name in self.activated if self.case.forbids(name)]

    @property
    def unwanted(self) -> list[str]:
        """The skills that count against precision. If the case expects none, the forbidden ones."""
        expect = self.case.expect
        return [name for name in self.activated if name not in expect] if expect else self.forbidden

    @property
    def passed(self) -> bool:
        return not (self.missed or self.forbidden)

    @property
    def claims(self) -> dict[Claim, bool]:
        """Each claim of the case, and whether it holds."""
        case = self.case
        named = {
            Claim(case.message, name, wanted): (name in self.activated) == wanted
            for names, wanted in ((case.expect, True), (case.reject, False))
            for name in names
        }
        return named or {Claim(case.message, None, False): not self.activated}

    @property
    def complaint(self) -> str:
        wanted = series(self.case.expect) or "no skill"
        if self.case.reject and not self.missed:
            wanted = f"not {series(self.forbidden)}"
        notes = f" ({'; '.join(self.notes)})" if self.notes else ""
        return f"wanted {wanted}, got {series(self.activated) or 'no skill'}{notes}"

    def to_dict(self) -> dict[str, object]:
        case = self.case
        return {
            "message": case.message,
            "expect": case.expect,
            "reject": case.reject,
            "path": case.path,
            "line": case.line or None,
            "activated": self.activated,
            "passed": self.passed,
        }


class Share(NamedTuple):
    part: int
    whole: int

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None

    def __str__(self) -> str:
        return "n/a" if self.value is None else f"{self.value:.2f} ({self.part:,}/{self.whole:,})"


class Confusion(NamedTuple):
    wanted: str
    got: str
    cases: int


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
    def recall(self) -> Share:
        """Of the skills that cases expect, those that were activated."""
        expected = sum(len(each.case.expect) for each in self.results)
        return Share(expected - sum(len(each.missed) for each in self.results), expected)

    @property
    def precision(self) -> Share:
        right = self.recall.part
        return Share(right, right + sum(len(each.unwanted) for each in self.results))

    @property
    def false_share(self) -> Share:
        """Of the cases that forbid something, those that got it."""
        forbidding = [each for each in self.results if each.case.forbids_any]
        return Share(sum(bool(each.forbidden) for each in forbidding), len(forbidding))

    @property
    def confusions(self) -> list[Confusion]:
        pairs = Counter(
            (wanted, got)
            for each in self.results
            if not each.passed
            for wanted in each.missed or each.case.expect
            for got in each.unwanted
        )
        return [Confusion(*pair, cases) for pair, cases in pairs.most_common()]

    @property
    def failures(self) -> list[str]:
        """Why the run fails. A miss alone does not fail it."""
        return [*self.errors, *self._failed_checks()]

    def to_dict(self) -> dict[str, object]:
        return {
            "passed": not self.failures,
            "failures": self.failures,
            "warnings": self.warnings,
            "model": self.model,
            "skills": self.skills,
            "recall": self.recall.value,
            "precision": self.precision.value,
            "false": self.false_share.value,
            "confusions": [each._asdict() for each in self.confusions],
            "regressions": [each.to_dict() for each in self.regressions],
            "cases": [each.to_dict() for each in self.results],
        }

    def _failed_checks(self) -> Iterator[str]:
        found, false = self.recall, self.false_share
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


def run_installed(engine: Engine, limits: Limits) -> Run:
    """Test the live library, with its settings, mutes and lessons, but no case's own lesson."""
    router, library = engine.router(), engine.library
    if engine.settings.embedding.backend != "off" and library.skills and not router.embedder:
        raise ModelError(_NO_MODEL)
    gathered = gather_cases(library, router.overrides)
    # A skill's cases may well name a sibling that this user has not installed.
    warnings = (*gathered.unknown, *_unrecognised_files(gathered))
    errors = (
        *(str(Problem(e.path, e.reason)) for e in library.left_out if not e.skill),
        *gathered.faults,
    )
    model = router.embedder.name if router.embedder else None
    results = _run(router, gathered.cases, engine.progress)
    return Run(model, len(library.skills), results, errors, warnings, limits)


def run_folder(engine: Engine, path: PathLike, limits: Limits, against: str | None = None) -> Run:
    """Test the skills under *path* with the default settings, so that one commit has one answer."""
    library = library_at(engine, path)
    if engine.vectors is None:
        raise ModelError(_NO_MODEL)
    offline, gathered = OfflineRouting(engine, RoutingSettings()), gather_cases(library)
    not_loaded, repaired = _loading_problems(library)
    run = Run(
        model=engine.vectors.embedder.name,
        skills=len(library.skills),
        results=_run_offline(offline, library, gathered.cases, engine.progress),
        errors=(*not_loaded, *gathered.faults, *gathered.unknown),
        warnings=(*repaired, *_unrecognised_files(gathered)),
        limits=limits,
    )
    if against is None:
        return run
    earlier = _run_at(engine, offline, library.roots[0].path, against)
    return replace(run, against=against, regressions=_regressions(run.results, earlier))


def _loading_problems(library: Library) -> tuple[list[str], list[str]]:
    """Return the problems that kept a skill from loading, and those of loaded skills."""
    folders = {skill.folder for skill in library}
    lost = [str(Problem(each.path, each.reason)) for each in library.left_out]
    repaired: list[str] = []
    for each in library.warnings:
        if str(each) not in lost:
            (lost if folders.isdisjoint(each.path.parents) else repaired).append(str(each))
    return lost, repaired


def _run_at(engine: Engine, offline: OfflineRouting, root: Path, ref: str) -> tuple[Result, ...]:
    with checked_out(root, ref) as old_root:
        if not old_root.is_dir():
            return ()
        library = library_at(engine, old_root)
        return _run_offline(offline, library, gather_cases(library).cases, engine.progress)


def _regressions(now: Sequence[Result], earlier: Sequence[Result]) -> tuple[Result, ...]:
    held = {claim for each in earlier for claim, holds in each.claims.items() if holds}
    return tuple(
        each
        for each in now
        if any(claim in held and not holds for claim, holds in each.claims.items())
    )


def _run_offline(
    offline: OfflineRouting, library: Library, cases: Sequence[Case], progress: Progress
) -> tuple[Result, ...]:
    if not cases:
        return ()
    index = offline.index(library.skills, {})
    if index.matrix is None:
        raise ModelError(_NO_MODEL)
    offline.prepare([case.message for case in cases], progress)
    return _run(offline.router(index), cases, progress)


def _run(router: Router, cases: Sequence[Case], progress: Progress) -> tuple[Result, ...]:
    keys, results = {skill.id: skill.key for skill in router.index.skills}, []
    for done, case in enumerate(cases, start=1):
        try:
            decision = without_lesson(router, case.message).decide(case.message)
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


def _unrecognised_files(gathered: CaseSet) -> list[str]:
    return [
        f"{path} holds no case of a known shape, and is passed over."
        for path in gathered.other_files
    ]


@contextmanager
def checked_out(folder: Path, ref: str) -> Iterator[Path]:
    """Yield a copy of *folder* at *ref*. It does not exist if the folder did not."""
    top = _rev_parse(folder, "--show-toplevel")
    if top is None:
        raise NotFoundError(
            f"{folder} is in no git repository that git trusts, so it has no {ref}."
        )
    commit = _rev_parse(folder, "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if commit is None:
        raise NotFoundError(
            f'"{ref}" is no commit of {top}. Check the name; in CI, fetch that branch first.'
        )
    root = real(Path(top))
    with tempfile.TemporaryDirectory(prefix="sea-", ignore_cleanup_errors=True) as name:
        # The whole tree, since skills link to each other; and under its own name, since a skill
        # with no `name` is called by its folder.
        copy = Path(name, "tree", root.name)
        export(Source(str(root), is_git=True, ref=commit), Path(name, "git"), copy)
        yield copy / real(folder).relative_to(root)


def _rev_parse(folder: Path, *arguments: str) -> str | None:
    if not shutil.which("git"):
        raise SeaError("git is not installed. Install it, or leave out --against.")
    output = git_output(folder, "rev-parse", *arguments)
    return None if output is None else os.fsdecode(output).rstrip("\r\n")
