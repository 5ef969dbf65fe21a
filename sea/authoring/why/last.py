"""The hook's last real decision in a project. The daemon, which holds its trace, explains it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from sea.authoring.explanation import Explanation
from sea.authoring.phrases import Fix, command
from sea.authoring.why.delivery import with_delivery
from sea.authoring.why.explain import explain_all, explain_named
from sea.authoring.why.left_out import explain_left_out
from sea.engine import Engine
from sea.errors import NotFoundError, UsageError
from sea.store.decisions import LoggedDecision, SkillOutcome
from sea.store.home import Failure
from sea.text.encoding import encodable
from sea.turns.client import DaemonClient, DaemonError
from sea.turns.turn import Turn


@dataclass(frozen=True, slots=True)
class LastDecision:
    time: datetime
    host: str
    message: str | None  # None once the daemon has stopped, since no message is kept on disk
    explanations: tuple[Explanation, ...]
    failure: str | None = None  # of a later message, which the hook let through without SEA


_QUESTION = TypeAdapter(tuple[str | None, str | None])
_ANSWER = TypeAdapter(LastDecision)


def why_last(workspace: Engine, name: str | None = None) -> LastDecision:
    """Explain the last decision: for one skill, or for all that played a part."""
    question = _QUESTION.dump_json((workspace.project_key, name and encodable(name)))
    answer = DaemonClient(workspace.home).ask("/why", question)
    entry = workspace.store.decisions.last_in(workspace.project_key)
    activity = workspace.store.host_activity()
    failures = [each.last_failure for each in activity if each.last_failure]
    failure = max(failures, key=lambda each: each.time, default=None)
    if answer:
        last = _parse(answer)
    elif entry:
        last = LastDecision(entry.time, entry.host, None, _from_log(workspace, entry, name))
    else:
        advice = _mishap(workspace, failure) if failure else "Check it with: sea doctor"
        raise NotFoundError(f"The hook has decided on no message in this project. {advice}")
    if failure and failure.time > last.time:
        return replace(last, failure=_mishap(workspace, failure))
    return last


def _mishap(workspace: Engine, failure: Failure) -> str:
    """A hook that fails has not learned its project, so the message may have been anywhere."""
    return (
        f"A message, here or in another project, went without SEA: {failure.cause} "
        f"The hook's deadline is {workspace.settings.routing.deadline_ms:,} ms "
        "(`deadline_ms` under [routing]). Check the rest with: sea doctor"
    )


def read_question(body: bytes) -> tuple[str | None, str | None]:
    """Return the project's key and the skill's name that `why_last` sent to the daemon."""
    try:
        return _QUESTION.validate_json(body)
    except ValidationError as error:
        raise UsageError("The question is of another version. Run `sea daemon stop`.") from error


def answer_for(workspace: Engine, turn: Turn, name: str | None) -> bytes:
    """The daemon's half of `why_last`."""
    late = not turn.taken
    explained = (
        [explain_named(workspace, turn, name, late=late)]
        if name
        else explain_all(workspace, turn, late=late)
    )
    host = turn.request.host.name if turn.request.host else ""
    return _ANSWER.dump_json(
        LastDecision(turn.time, host, encodable(turn.decision.message), tuple(explained))
    )


def _parse(answer: bytes) -> LastDecision:
    try:
        return _ANSWER.validate_json(answer)
    except ValidationError as error:
        raise DaemonError("The daemon is of another version. Run `sea daemon stop`.") from error


def _from_log(
    workspace: Engine, entry: LoggedDecision, name: str | None
) -> tuple[Explanation, ...]:
    outcomes = entry.skills
    if name:
        try:
            skill = workspace.library.find(name)
        except NotFoundError:
            if absent := explain_left_out(workspace, name):
                return (absent,)
            raise
        outcomes = [each for each in outcomes if each.key == skill.key]
        if not outcomes:
            summary = f"{skill.id} does not fire: it was not among the candidates."
            return (Explanation(skill.id, "not_candidate", summary, fixes=(_ask_again(skill.id),)),)
    return tuple(_recorded(workspace, each) for each in outcomes)


def _recorded(workspace: Engine, outcome: SkillOutcome) -> Explanation:
    name, cause = outcome.skill, outcome.verdict or "carried"
    verb = "fires" if outcome.activated else "does not fire"
    summary = f"{name} {verb}: it scores {outcome.score:.2f} ({cause.replace('_', ' ')})."
    fixes = (_ask_again(name),)
    routed = Explanation(name, cause, summary, (), fixes, outcome.activated, outcome.score)
    if not (outcome.form or outcome.cause):
        return routed
    return with_delivery(routed, outcome.form, outcome.cause, workspace.settings.routing)


def _ask_again(name: str) -> Fix:
    return Fix("For the whole account, give the message.", command("why", name, "MESSAGE"))
