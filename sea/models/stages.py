"""Stages of work, and the fitted models that read them from a command or a to-do item.

Neither model needs the encoder. `python -m training.stages` writes stages.npz.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
import Stemmer

from sea.models.bundle import Weights
from sea.models.classifier import Classifier, Fields, Grams, ngrams
from sea.text.shell import Words

STAGES_FILE = Path(__file__).with_name("stages.npz")


class Stage(NamedTuple):
    kind: str  # of work
    request: str  # how a person would ask for it; this ranks the skills of that kind
    # If the kind is wider than the stage, a skill must have a word that starts with one of these.
    words: str = ""


STAGES = {
    "idea": Stage("idea", "Let's brainstorm this idea and weigh the approaches."),
    "plan": Stage("plan", "Write an implementation plan for this."),
    "worktree": Stage("worktree", "Set up a git worktree for this work."),
    "test": Stage("test", "Write tests for this."),
    "bug": Stage("bug", "This keeps failing. Debug it and find the root cause."),
    "refactor": Stage("refactor", "Refactor and simplify this code."),
    "verify": Stage("verify", "Verify that the work is complete and that all checks pass."),
    "review": Stage("review", "Do a code review of these changes."),
    "feedback": Stage("feedback", "Address the review comments."),
    "commit": Stage("commit", "Commit these changes."),
    "pr": Stage("pr", "Create a pull request for this branch."),
    "conflict": Stage("git", "Resolve the git merge conflicts.", "conflict rebas"),
    "migration": Stage("data", "Create and run the database schema migration.", "migrat schema"),
    "deploy": Stage("release", "Deploy this to production.", "deploy rollout launch production"),
    "publish": Stage("release", "Publish a release of the new version.", "releas publish"),
    "changelog": Stage("changelog", "Write the changelog."),
    "docs": Stage("docs", "Write the documentation for this change."),
    "instructions": Stage("instructions", "Update AGENTS.md and CLAUDE.md.", "agents.md claude.md"),
    "ci": Stage("ci", "Set up the CI pipeline."),
    "upgrade": Stage("deps", "Upgrade the dependencies.", "upgrad updat outdated bump"),
    "security": Stage("security", "Check this code for security vulnerabilities and fix them."),
    "perf": Stage("perf", "Profile this and improve its performance."),
    "issue": Stage("issue", "Create an issue for this.", "creat writ file filing draft"),
}
REHEARSAL = "rehearsal"  # a dry run or a request for help, which cancels every other sign
# The models' labels. The last four mean a stage only in context, such as a test run that fails.
SIGNS = (*STAGES, REHEARSAL, "merge", "test_run", "branch", "push")

_COMMAND_CUT, _TASK_CUT = 0.6, 0.8
_TASK_LENGTH = 200
_END = "!"  # stands for a second word, so that "Deploy" differs from "Deploy button"
_OPERANDS, _OPTIONS = 3, 6  # that are read of a command
# Programs that read, list, search, print or move files. They never indicate a stage.
_PLAIN = re.compile(
    r"cd|pwd|ls|eza|tree|find|fd|[ef]?grep|rg|ag|cat|bat|head|tail|less|more|sed|awk|jq|yq|cut|tr"
    r"|sort|uniq|wc|nl|diff|stat|file|du|which|type|command|man|echo|printf|tee|test|\[+|for|export"
    r"|sleep|true|ps|pgrep|p?kill|curl|wget|mkdir|touch|chmod|cp|mv|rm|ln|dir|(?i:get|select)-\w+"
)
_GIT_READS = re.compile(r"status|diff|(?:short|ref)?log|show|describe|blame|grep|ls-.*|rev-.*")
# Launchers, which only start the program named after them.
_RUNNER = re.compile(
    r"(?:python[\d.]*|py|node|tsx|ts-node|ruby|php|(?:ba|z)?sh|npx|bunx|uvx|dotenv"
    r"|(?:uv|poetry|pipenv|pipx|pdm|hatch|deno|go) run|(?:bundle|npm|pnpm|yarn) (?:exec|dlx)) "
)
_VERSION = re.compile(r"v?\d+\.\d.*")
_TRUNK = re.compile(r"(?:HEAD:)?(?:main|master|trunk|dev(?:elop)?|staging|production)|<version>")
_NAME = re.compile(r"[\w:@-]{1,40}")
_DOTTED_TASK = re.compile(r"(?:[a-z]+\.)+[a-z]{6,}")  # `ecto.migrate`; an extension is shorter
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


@dataclass(frozen=True, slots=True, eq=False)
class StageModel(Weights):
    version: str  # of the bundle that it ships with
    commands: Classifier  # each has a label for each of SIGNS
    tasks: Classifier

    def of_command(self, words: Words) -> dict[str, float]:
        """Return the signs that a simple command is likely to be, with their probabilities."""
        if is_plain(words):
            return {}
        return _likely(self.commands, command_inputs(words), _COMMAND_CUT)

    def of_task(self, task: str) -> dict[str, float]:
        return _likely(self.tasks, task_inputs(task), _TASK_CUT)


@cache
def stage_model() -> StageModel:
    return StageModel.load(STAGES_FILE)


def is_plain(words: Words) -> bool:
    reads_git = words[0] == "git" and len(words) > 1 and _GIT_READS.fullmatch(words[1])
    return bool(reads_git or _PLAIN.fullmatch(words[0])) or "--help" in words or words[-1] == "-h"


def without_runners(words: Words) -> Words:
    """`uv run python -m pytest a` gives ("pytest", "a"), and `sh x/deploy.sh` ("deploy.sh",)."""
    while runner := _RUNNER.match(" ".join(words[:3])):
        rest = tuple(dropwhile(lambda word: word.startswith("-"), words[runner[0].count(" ") :]))
        if not rest or " " in rest[0] or "(" in rest[0]:  # a script's text
            break
        words = rest[0].rpartition("/")[2].partition("@")[0], *rest[1:]
    return words


def command_inputs(words: Words) -> Fields:
    """Quoted text and the names of files are left out, since they can hold any word."""
    program, *rest = without_runners(words)
    options = [each.partition("=")[0] for each in rest if each.startswith("-")][:_OPTIONS]
    operands = [_shape(each) for each in rest if not each.startswith("-")]
    names = [program, *operands[:_OPERANDS]]
    if program == "git":  # what follows a remote is a branch, and a branch can have any name
        names[3:] = [each if _TRUNK.fullmatch(each) else "<text>" for each in names[3:]]
    head = " ".join(names[:2])
    exact = [
        *(" ".join(names[:count]) for count in range(1, len(names) + 1)),
        *(f"pair {one} {other}" for one, other in pairwise(names)),
        *(f"{head} {option}" for option in options),
        f"{head} with {min(len(operands), _OPERANDS + 1)}",
    ]
    telling = names[:2] if program == "git" else names
    parts = [part.lower() for name in telling if name[:1] != "<" for part in _PART.findall(name)]
    loose = [*parts, *(f"{one} {other}" for one, other in pairwise([*parts, "$"])), *options]
    # The options count once more, so that --dry-run is not lost in a long command.
    return [(_hashed(exact, 0), 1.0), (_hashed(loose, 1), 1.0), (_hashed(options, 2), 0.5)]


def task_inputs(task: str) -> Fields:
    """An item's verb stands first, after any label such as "Phase 2:"."""
    text = task[:_TASK_LENGTH]
    action = re.sub(r"^\W*(?:\[[^\]]*\]|[^:：]{0,20}[:：]|[\d.]+)\s*", "", text) or text
    whole, opening = " ".join(_stems(text)), " ".join([*_stems(action), _END][:2])
    return [(ngrams(whole, characters=False), 1.0), (ngrams(opening, 1, characters=False), 0.7)]


def _stems(text: str) -> list[str]:
    """Agents write "Commit the changes" and "Committing changes" alike."""
    words = [word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the")]
    return list(Stemmer.Stemmer("english", 0).stemWords(words))


def _shape(operand: str) -> str:
    if _VERSION.fullmatch(operand):
        return "<version>"
    return operand if _NAME.fullmatch(operand) or _DOTTED_TASK.fullmatch(operand) else "<text>"


def _hashed(features: list[str], field: int) -> Grams:
    return np.array([crc32(each.encode(errors="replace"), field) for each in features], np.uint32)


def _likely(model: Classifier, fields: Fields, cut: float) -> dict[str, float]:
    chances = zip(SIGNS, model.predict(fields, [], None).tolist(), strict=True)
    found = {sign: chance for sign, chance in chances if chance >= cut}
    return {} if REHEARSAL in found else found
