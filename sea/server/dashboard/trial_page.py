"""Try a message: the candidates, why, and what the agent would get."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from starlette.responses import RedirectResponse, Response

from sea.errors import ConflictError, NotFoundError, SeaError
from sea.ops.explanation import Explanation
from sea.ops.teach import forget, teach
from sea.ops.why import explain, explain_named
from sea.routing.trace import Verdict
from sea.server.dashboard.page import Notice, PageRequest, TriedMessage, status_of
from sea.store.metadata import read_examples, wording_of
from sea.text.encoding import estimate_tokens
from sea.turns.turn import Turn

_LESSONS = {True: "right", False: "wrong", None: "none"}
_RULED_OUT = ("taught_not", "cold_topic", "refused")  # causes that leave a skill unranked
_SUGGESTIONS = 4


@dataclass(frozen=True, slots=True)
class CandidateRow:
    verdict: Verdict
    why: Explanation
    form: str | None  # in which it reaches the agent
    lesson: str  # what this message was taught as, for this skill


def show(request: PageRequest) -> Response:
    name = request.text("trial")
    with request.state.trials_lock:
        trial = request.state.trials.get(name)
    if trial is None:
        return _page(request, _new_name(), TriedMessage(about=request.text("about")))
    return _page(request, name, trial)


def send(request: PageRequest) -> Response:
    """Try or teach a message. It stays in memory, and the URL holds only a random name."""
    in_place = bool(request.text("part"))
    name = request.text("trial")[:32] if in_place else _new_name()
    trial = TriedMessage(
        request.text("message"), request.text("about").strip(), request.fields.get("order", ())
    )
    with request.state.trials_lock:
        request.state.trials[name] = trial
    try:
        notice = _teach(request, trial.message) if request.text("lesson") else None
    except SeaError as error:  # the page comes back, with the message still in it
        return _page(request, name, trial, Notice(str(error), good=False), status_of(error))
    if in_place:
        return _page(request, name, trial, notice)
    if notice:
        return request.redirect("", notice, trial=name)
    return RedirectResponse(request.state.renderer.link("", trial=name), 303)


def _new_name() -> str:
    return secrets.token_hex(8)


def _teach(request: PageRequest, message: str) -> Notice:
    sea, lesson = request.sea, request.choice("lesson", *_LESSONS.values())
    skill = sea.library.find(request.text("id"))
    examples = read_examples(sea.store.of(skill))
    held = {wording_of(each.message): each.wanted for each in examples}.get(wording_of(message))
    if _LESSONS[held] != request.text("seen"):
        raise ConflictError(
            f"What {skill.id} was taught about this message changed meanwhile, and was left "
            "alone. This is how it stands now."
        )
    if lesson == "none":
        forget(sea, skill.id, message)
        return Notice(f"{skill.id} has forgotten this message.")
    taught = teach(sea, skill.id, message, wanted=lesson == "right")
    return Notice(f"Taught: {skill.id} is {lesson} for this message. {taught.note}")


def _page(
    request: PageRequest,
    name: str,
    trial: TriedMessage,
    notice: Notice | None = None,
    status: int = 200,
) -> Response:
    turn, other, candidates = None, None, {}
    try:
        turn = request.sea.preview(trial.message) if trial.message.strip() else None
    except SeaError as error:
        notice, status = Notice(str(error), good=False), status_of(error)
    if turn:
        candidates = {each.why.skill: each for each in _candidates(request, turn, trial.order)}
    if turn and trial.about:
        try:
            other = explain_named(request.sea, turn, trial.about)
            if other.skill not in candidates and other.cause != "not_loaded":
                key = request.sea.library.find(trial.about).key
                candidates[other.skill] = _candidate(request, turn, key)
        except NotFoundError as error:
            other = other or Explanation(trial.about, "unknown", str(error))
    return request.render(
        "trial.html",
        status=status,
        trial=name,
        message=trial.message,
        asked=trial.about,
        other=other,
        turn=turn,
        candidates=candidates,
        tokens=estimate_tokens(turn.injection.text) if turn else 0,
        suggestions=[] if turn else _suggestions(request),
        lesson_notice=notice,
        lesson_for=request.text("id"),
    )


def _candidates(request: PageRequest, turn: Turn, order: Sequence[str]) -> Iterator[CandidateRow]:
    decision, trace = turn.decision, turn.decision.trace
    keys = [
        *(key for key in order if key in trace.index.rows),
        *(each.key for each in decision.ranked),
        *(each.skill.key for each in turn.injection.deliveries),
        *(skill.key for skill in trace.muted),
        *(trace.index.skills[row].key for row, why in trace.causes.items() if why in _RULED_OUT),
    ]
    return (_candidate(request, turn, key) for key in dict.fromkeys(keys))


def _candidate(request: PageRequest, turn: Turn, key: str) -> CandidateRow:
    forms = {each.skill.key: each.form for each in turn.injection.deliveries}
    overrides, wording = turn.router.overrides.get(key), wording_of(turn.decision.message)
    examples = overrides.examples if overrides else ()
    wanted = next((each.wanted for each in examples if wording_of(each.message) == wording), None)
    verdict = turn.decision.trace.verdict(key)
    return CandidateRow(verdict, explain(request.sea, turn, key), forms.get(key), _LESSONS[wanted])


def _suggestions(request: PageRequest) -> list[str]:
    """Return example messages: a trigger of each of the most used skills."""
    skills = (row.skill for row in request.diagnostics.listing.select("all", "use")[:40])
    triggers = (max(s.profile.triggers, key=len, default="") for s in skills if s.automatic)
    return [each for each in triggers if " " in each and len(each) < 60][:_SUGGESTIONS]
