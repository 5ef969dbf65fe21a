"""tier2_scorer.py: the original SEA's judge, as a command and as a function."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import click

from sea.cli.common import json_option, print_json, print_table, say, with_sea
from sea.cli.listing import mention_problems
from sea.cli.options import ProseCommand, text_or_stdin
from sea.config import JudgeSettings
from sea.engine import Engine
from sea.engine.judging import brief_of
from sea.errors import SeaError, UsageError
from sea.ops.scoring import score_one, score_skills
from sea.routing.decision import ScoreResult
from sea.routing.judge import History, question_about
from sea.skills.skill import Skill
from sea.text.encoding import estimate_tokens


def judge_or_original(settings: JudgeSettings) -> JudgeSettings:
    """With no judge set, this script defaults to the original SEA's OpenAI back end."""
    return settings.but(backend="openai") if settings.backend == "off" else settings


def score_skill(skill: str, user_message: str, history: History = ()) -> ScoreResult:
    """As `sea.score_skill`, but with no judge set it asks the original one."""
    with Engine() as sea:
        return score_one(sea, judge_or_original(sea.settings.judge), skill, user_message, history)


@click.command(cls=ProseCommand)
@click.argument("message", required=False)
@click.argument("ids", metavar="""'["id", ...]'""", required=False)
@click.option("--dry-run", is_flag=True, help="Check each skill's prompt, and call no model.")
@json_option
@with_sea
def tier2_scorer(
    sea: Engine, message: str | None, ids: str | None, *, dry_run: bool, as_json: bool
) -> None:
    """Have the judge score the listed skills for MESSAGE."""
    if dry_run:
        _dry_run(sea, message or "", as_json)
        return
    if message is None or ids is None:
        raise UsageError("""Give a MESSAGE and a list such as '["deploy"]', or --dry-run.""")
    names = _names(ids)
    outcomes = score_skills(
        sea, judge_or_original(sea.settings.judge), names, text_or_stdin(message)
    )
    for name, outcome in zip(names, outcomes, strict=True):
        _show(name, outcome, as_json)
    if failures := [each for each in outcomes if isinstance(each, SeaError)]:
        raise SeaError(f"{len(failures)} of {len(names)} skills got no score. {failures[0]}")


def _names(ids: str) -> list[str]:
    try:
        names = json.loads(ids)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UsageError(f"""{ids[:80]} is not a JSON list of ids. Write it like '["a", "b"]'.""")
    return names


def _show(name: str, outcome: ScoreResult | SeaError, as_json: bool) -> None:
    if as_json:
        fields = {"error": str(outcome)} if isinstance(outcome, SeaError) else asdict(outcome)
        print_json({**fields, "skill": name})
    elif isinstance(outcome, SeaError):
        say(f"{name}: no score. {outcome}", "red")
    else:
        verdict = "inject" if outcome.inject else "skip"
        say(f"{name}: {outcome.score:.2f}, {verdict}. {outcome.reason}")


def _dry_run(sea: Engine, message: str, as_json: bool) -> None:
    mention_problems(sea)
    checks = [_check(sea, skill, message) for skill in sea.library.skills]
    if as_json:
        print_json({"skills": checks})
    else:
        rows = [[c["skill"], c["tokens"], ", ".join(c["problems"]) or "ok"] for c in checks]
        print_table(["skill", "prompt tokens", "profile"], rows)
        say(f"Checked {len(checks)}. No model was called.")
    if lacking := [check["skill"] for check in checks if check["problems"]]:
        raise SeaError(
            f"The judge would know too little of {', '.join(lacking)}. "
            "Add a description that says what the skill is for."
        )


def _check(sea: Engine, skill: Skill, message: str) -> dict[str, Any]:
    brief = brief_of(sea, skill)
    question = question_about(brief, message)
    parts = {"no purpose": brief.purpose, "no hot topics": brief.hot_topics}
    return {
        "skill": skill.id,
        "tokens": estimate_tokens(question.instructions + question.text),
        "problems": [problem for problem, part in parts.items() if not part],
        "profile": question.data["skill"],
    }
