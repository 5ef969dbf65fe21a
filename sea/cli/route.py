"""`sea route` and `sea why`."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import IO, TYPE_CHECKING, get_args

import click

from sea.cli.common import json_option, print_json, print_table, say, styled, with_sea
from sea.cli.listing import mention_problems
from sea.cli.options import ProseCommand, skill_argument, text_or_stdin
from sea.config import Scoring
from sea.engine import Engine
from sea.errors import LimitError, UsageError
from sea.ops.explanation import Explanation
from sea.ops.why import LastDecision, explain_named, why_last
from sea.ops.wording import ago, quote
from sea.phrases import shortened
from sea.text.jsonlines import Line, read_json_lines

if TYPE_CHECKING:
    from sea.routing.decision import Candidate, Decision

log = logging.getLogger(__name__)

Decide = Callable[[str], "Decision"]

_WORDS_SHOWN = 5
_SENTENCE_SHOWN = 100


@click.command(cls=ProseCommand)
@click.argument("message", required=False)
@click.option("--all", "everything", is_flag=True, help="Also list those under the lowest cut.")
@click.option(
    "--top-k",
    type=click.IntRange(min=1),
    metavar="N",
    default=5,
    show_default=True,
    help="How many to rank.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="Override routing.threshold (0.6).",
)
@click.option(
    "--scoring", type=click.Choice(get_args(Scoring)), help="cosine is the original rule."
)
@click.option("--judge", is_flag=True, help="Let the judge settle the tier2_review candidates.")
@click.option(
    "--batch",
    type=click.File("rb"),
    metavar="FILE",
    help='Route each line {"id", "message"} of FILE (- for stdin), and print JSON lines.',
)
@json_option
@with_sea
def route(
    sea: Engine,
    message: str | None,
    *,
    everything: bool,
    top_k: int,
    threshold: float | None,
    scoring: Scoring | None,
    judge: bool,
    batch: IO[bytes] | None,
    as_json: bool,
) -> None:
    """Show which skills MESSAGE would get. With -, it is read from stdin. Nothing is recorded."""
    if (message is None) == (batch is None):
        raise UsageError("Give either a MESSAGE, in quotes, or --batch FILE.")
    if judge:
        sea.judge.require()
    failures: list[Exception] = []

    def decide(text: str) -> Decision:
        review = partial(_judged, sea, failures) if judge else None
        decision = sea.route(text, top_k=top_k, threshold=threshold, scoring=scoring, review=review)
        if decision.mode == "keyword" and (scoring or sea.settings.routing.scoring) == "cosine":
            log.warning("Cosine scoring needs the embedding model, so this is by keywords.")
        return decision

    mention_problems(sea)
    if batch:
        answered = [_answer(line, decide, everything) for line in read_json_lines(batch)]
        if failed := answered.count(False):
            raise click.ClickException(f'{failed} of {len(answered)} lines got an "error".')
    else:
        decision = decide(text_or_stdin(message or ""))
        if as_json:
            print_json(decision.to_dict(everything))
        else:
            _show_decision(decision, everything, any_skills=bool(sea.library.skills))
    if failures:
        raise click.exceptions.Exit(1)


def _judged(sea: Engine, failures: list[Exception], decision: Decision) -> Decision:
    from sea.engine.judging import review

    reviewed = review(sea, decision)
    for failure in reviewed.failures:
        log.warning("No verdict, so Tier 1 stands. %s", failure)
        failures.append(failure)
    return reviewed.decision


def _answer(line: Line, decide: Decide, everything: bool) -> bool:
    message, error = line.fields.get("message"), line.error
    if isinstance(message, str):
        try:
            print_json({"id": line.fields.get("id"), **decide(message).to_dict(everything)})
        except LimitError as refusal:
            error = f"is refused. {refusal}"
        else:
            return True
    error = error or 'has no "message" that is text'
    print_json({"id": line.fields.get("id"), "error": f"Line {line.number} {error}"})
    return False


def _show_decision(decision: Decision, everything: bool, *, any_skills: bool) -> None:
    if shown := decision.ranked if everything else decision.candidates:
        rows = [_row(candidate, decision) for candidate in shown]
        print_table(["skill", "score", "tier", "matched"], rows, clip="matched")
        say()
    if decision.activated:
        say(f"Activated: {', '.join(decision.activated)}", "green")
        if any(_is_pointer(each, decision) for each in decision.candidates):
            say("Of a tier2_review skill, the agent gets only a one-line pointer.", "dim")
    else:
        say("No skill is activated.")
        if decision.candidates:
            words = ("sea", "why", decision.candidates[0].skill)
            say(f"To see what is missing: {shlex.join(words)} MESSAGE", "dim", stderr=True)
    if decision.mode == "keyword" and any_skills:
        say("Ranked by keywords alone, without the embedding model.", "dim")


def _is_pointer(candidate: Candidate, decision: Decision) -> bool:
    is_unsure = candidate.tier == "tier2_review" and not candidate.judge
    return is_unsure and candidate.skill in decision.activated


def _row(candidate: Candidate, decision: Decision) -> list[object]:
    style = "bold" if candidate.skill in decision.activated else "dim"
    cells = (candidate.skill, f"{candidate.score:.2f}", candidate.tier)
    return [*(styled(cell, style) for cell in cells), _matched(candidate, decision)]


def _matched(candidate: Candidate, decision: Decision) -> str:
    if candidate.judge:
        return f"judged {candidate.judge.score:.1f}: {candidate.judge.reason}"
    verdict = decision.trace.verdict(candidate.key)
    if verdict.cause in ("requested", "taught"):
        return "asked for by name" if verdict.cause == "requested" else "a taught message"
    match = decision.trace.match(candidate.key)
    in_topics = " ".join(verdict.hot_topics).lower().split()
    others = [word for word in match.words or match.body_words if word not in in_topics]
    words = ", ".join([*verdict.hot_topics, *others][:_WORDS_SHOWN])
    sentence = f"“{shortened(match.sentence, _SENTENCE_SHOWN)}”" if match.sentence else ""
    return words if len(match.words) > 1 else " · ".join(filter(None, (words, sentence)))


@click.command(cls=ProseCommand)
@skill_argument("name", metavar="[SKILL]", required=False)
@click.argument("message", required=False)
@click.option("--last", is_flag=True, help="Explain the hook's last decision in this project.")
@json_option
@with_sea
def why(sea: Engine, name: str | None, message: str | None, *, last: bool, as_json: bool) -> None:
    """Say what decides whether MESSAGE gets SKILL, and what would change that.

    SKILL may be a path, and with - the message is read from stdin. With --last, SKILL is optional.
    """
    if last and message is None:
        decided = why_last(sea, name)
        if as_json:
            print_json(asdict(decided))
        else:
            _show_last(decided)
    elif name and message is not None and not last:
        explained = explain_named(sea, sea.preview(text_or_stdin(message)), name)
        if as_json:
            print_json(asdict(explained))
        else:
            _show_explanation(explained)
    else:
        raise UsageError("Give a SKILL and a MESSAGE, in quotes; or --last, with no message.")


def _show_last(last: LastDecision) -> None:
    message = "A message that is no longer held" if last.message is None else quote(last.message)
    say(f"{message}, from {last.host}, {ago(last.time)}", "dim")
    for each in last.explanations:
        say()
        _show_explanation(each)
    if not last.explanations:
        say("No skill was a candidate.")
    if last.failure:
        say(f"\nSince then, the hook has failed. {last.failure}", "yellow")


def _show_explanation(explained: Explanation) -> None:
    say(explained.summary, "bold green" if explained.given else "bold")
    for detail in explained.details:
        say(f"  {detail}")
    for fix in explained.fixes:
        say(f"→ {fix}", "cyan")
