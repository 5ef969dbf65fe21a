"""`sea why`: for a given message, for the hook's last one, or for a skill that is not loaded."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from sea.engine import Engine
from sea.errors import DaemonError, NotFoundError, UsageError
from sea.ops.daemon_client import DaemonClient
from sea.ops.explanation import Explainer, Explanation, with_delivery
from sea.ops.subjects import find_subject
from sea.ops.wording import BROUGHT_BY, Fix, command, describe_pin
from sea.phrases import series
from sea.skills.library import LeftOut
from sea.skills.scope import absolute
from sea.store.decisions import LoggedDecision, SkillOutcome
from sea.store.home import Failure
from sea.text.encoding import encodable
from sea.text.files import real
from sea.text.records import from_json, to_json
from sea.text.skill_folder import is_single_file, is_skill_file, name_by_path
from sea.turns.pins import PinMatcher, pins_in
from sea.turns.turn import Turn

_MAX_RUNNERS_UP = 2


def explain_named(engine: Engine, turn: Turn, name: str, *, late: bool = False) -> Explanation:
    """Explain the skill called *name*, or why a file of that name is not loaded."""
    library = engine.library
    try:
        skill = library.find(name)
    except NotFoundError:
        if found := _explain_left_out(engine, name):
            return found
        raise
    if skill.key not in turn.decision.trace.index.rows:
        return Explanation(skill.id, "not_loaded", f"{skill.id} was added after that message.")
    explained = explain(engine, turn, skill.key, late=late)
    hidden = [
        f"Edits to {each.path} play no part: it is shadowed by {skill.path}."
        for each in library.left_out
        if each.cause == "shadowed" and each.id == skill.id
        if each.skill and each.skill.sha256 != skill.sha256
    ]
    hidden += [f"{e.path} {e.reason}" for e in library.superseded if e.id == skill.id]
    return replace(explained, details=(*explained.details, *hidden))


def explain(engine: Engine, turn: Turn, key: str, *, late: bool = False) -> Explanation:
    """Explain any skill of the turn's library. *late* says that the hook had given up by then."""
    explained = _with_pins(Explainer(engine, turn, key).explain(), turn, key)
    for each in turn.injection.deliveries:
        if each.skill.key == key:
            cause = "deadline" if late and each.form else each.cause
            form = None if late else each.form
            return with_delivery(explained, form, cause, turn.router.settings)
    return explained


def _explain_all(engine: Engine, turn: Turn, *, late: bool) -> list[Explanation]:
    """Explain each skill that was wanted, the nearest that were not, and the muted ones."""
    decision = turn.decision
    wanted = [each.skill.key for each in turn.injection.deliveries]
    others = [each.key for each in decision.candidates if each.key not in wanted]
    muted = [skill.key for skill in decision.trace.muted]
    keys = [*wanted, *others[:_MAX_RUNNERS_UP], *muted] or [e.key for e in decision.ranked[:1]]
    return [explain(engine, turn, key, late=late) for key in dict.fromkeys(keys)]


def _explain_left_out(engine: Engine, name: str) -> Explanation | None:
    """Return None if nothing is known by *name*, which may be a path."""
    library = engine.library
    path = real(absolute(name, engine.scope.surroundings))
    at_path = (e for e in library.left_out if path in (real(e.path), real(e.path).parent))
    if absent := library.why_left_out(name) or next(at_path, None):
        return _of_file(engine, absent)
    return _outside_roots(engine, name, path) or _deleted(engine, name)


def _of_file(engine: Engine, absent: LeftOut) -> Explanation:
    cause, summary, fix = {
        "broken": ("not_loaded", "its file cannot be read as a skill", f"Correct {absent.path}."),
        "shadowed": (
            "shadowed",
            "another skill of that name shadows it",
            f'Give {absent.path} another "name:", or remove one of the two.',
        ),
        "superseded": ("not_loaded", "the database has withdrawn it", "Edit it to publish it."),
        "excluded": (
            "excluded",
            "SEA's settings exclude it",
            f"Take the pattern out of `exclude`, under [skills] in {engine.home.config}.",
        ),
        "refused": (
            "disabled_by_host",
            "its host does not offer it, and SEA follows the host",
            f"Enable it in the host, or move its folder into {engine.home.skills}.",
        ),
    }[absent.cause]
    detail = f"{absent.path} {absent.reason}"
    headline = f"{absent.id} is not loaded: {summary}."
    return Explanation(absent.id, cause, headline, (detail,), (Fix(fix),))


def _outside_roots(engine: Engine, name: str, path: Path) -> Explanation | None:
    """Explain a skill that is in another host's folders, or in none that is searched."""
    scope = engine.scope
    try:
        path = engine.within(scope.but(host=None, roots=None)).library.find(name).path
    except NotFoundError:
        path = path if is_skill_file(path) else path / "SKILL.md"
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            return None
    if any(skill.real_path == real(path) for skill in engine.library):
        return None  # the name is only ambiguous
    roots = [str(root.path) for root in engine.library.roots if root.exists]
    searcher = f"{scope.host} searches" if scope.host and not scope.roots else "are searched"
    install = Fix("Install it for every host.", command("add", str(path.parent)))
    return Explanation(
        name_by_path(path),
        "not_loaded",
        f"{path} is not loaded: it is in none of the folders that {searcher}.",
        (f"Those are {series(roots, 10)}.",) if roots else (),
        (Fix("Make a skill of it, in a folder of its own.") if is_single_file(path) else install,),
    )


def _deleted(engine: Engine, name: str) -> Explanation | None:
    try:
        subject = find_subject(engine, name)
    except NotFoundError:
        return None
    return Explanation(
        subject.id,
        "not_loaded",
        f"{subject.id} is not loaded: it was last at {subject.path}, and is not found now.",
        fixes=(Fix("Bring it back.", command("rollback", subject.id)),),
    )


@dataclass(frozen=True, slots=True)
class LastDecision:
    time: datetime
    host: str
    message: str | None  # None once the daemon has stopped, since no message is kept on disk
    explanations: tuple[Explanation, ...]
    failure: str | None = None  # of the hook, on a later message


def why_last(engine: Engine, name: str | None = None) -> LastDecision:
    """Explain the last decision: for one skill, or for all that played a part."""
    question = to_json((engine.project_key, name and encodable(name))).encode()
    answer = DaemonClient(engine.home).ask("/why", question)
    entry = engine.store.decisions.last_in(engine.project_key)
    activity = engine.store.host_activity()
    failures = [each.last_failure for each in activity if each.last_failure]
    failure = max(failures, key=lambda each: each.time, default=None)
    if answer:
        last = _parse(answer)
    elif entry:
        last = LastDecision(entry.time, entry.host, None, _from_log(engine, entry, name))
    else:
        advice = _describe_failure(engine, failure) if failure else "Check it with: sea doctor"
        raise NotFoundError(f"The hook has decided on no message in this project. {advice}")
    if failure and failure.time > last.time:
        return replace(last, failure=_describe_failure(engine, failure))
    return last


def _describe_failure(engine: Engine, failure: Failure) -> str:
    """A failed hook records no project, so the message may be from any."""
    return (
        f"A message, here or in another project, went without SEA: {failure.cause} "
        f"The hook's deadline is {engine.settings.routing.deadline_ms:,} ms "
        "(`deadline_ms` under [routing]). Check the rest with: sea doctor"
    )


def read_question(body: bytes) -> tuple[str | None, str | None]:
    """Return the project's key and the skill's name that `why_last` sent to the daemon."""
    try:
        return from_json(body, tuple[str | None, str | None])
    except ValueError as error:
        raise UsageError("The question is of another version. Run `sea daemon stop`.") from error


def answer_for(engine: Engine, turn: Turn, name: str | None) -> bytes:
    """The daemon's half of `why_last`."""
    late = not turn.taken
    if name:
        explained = [explain_named(engine, turn, name, late=late)]
    else:
        explained = _explain_all(engine, turn, late=late)
    host = turn.request.host.name if turn.request.host else ""
    last = LastDecision(turn.time, host, encodable(turn.decision.message), tuple(explained))
    return to_json(last).encode()


def _parse(answer: bytes) -> LastDecision:
    try:
        return from_json(answer, LastDecision)
    except ValueError as error:
        raise DaemonError("The daemon is of another version. Run `sea daemon stop`.") from error


def _from_log(engine: Engine, entry: LoggedDecision, name: str | None) -> tuple[Explanation, ...]:
    outcomes = entry.skills
    if name:
        try:
            skill = engine.library.find(name)
        except NotFoundError:
            if absent := _explain_left_out(engine, name):
                return (absent,)
            raise
        outcomes = [each for each in outcomes if each.key == skill.key]
        if not outcomes:
            summary = f"{skill.id} does not fire: it was not among the candidates."
            return (Explanation(skill.id, "not_candidate", summary, fixes=(_ask_again(skill.id),)),)
    return tuple(_recorded(engine, each) for each in outcomes)


def _recorded(engine: Engine, outcome: SkillOutcome) -> Explanation:
    name, cause = outcome.skill, outcome.verdict or "carried"
    verb = "fires" if outcome.activated else "does not fire"
    summary = f"{name} {verb}: it scores {outcome.score:.2f} ({cause.replace('_', ' ')})."
    if outcome.activated and outcome.brought_by:
        summary = f"{name} fires: it was brought {BROUGHT_BY[outcome.brought_by]}."
    fixes = (_ask_again(name),)
    routed = Explanation(name, cause, summary, (), fixes, outcome.activated, outcome.score)
    if outcome.brought_by == "pin":
        routed = _as_pinned(routed, "for that event")
    if not (outcome.form or outcome.cause):
        return routed
    return with_delivery(routed, outcome.form, outcome.cause, engine.settings.routing)


def _ask_again(name: str) -> Fix:
    return Fix("For the whole account, give the message.", command("why", name, "MESSAGE"))


def _with_pins(routed: Explanation, turn: Turn, key: str) -> Explanation:
    """Name the pin that brought the skill, or else its pins that did not match."""
    scope = turn.snapshot.scope
    held = pins_in(scope, turn.snapshot.library, turn.router.overrides)
    pins = held.by_skill.get(key, ())
    if turn.sources.get(key) == "pin":
        matcher = PinMatcher(scope, turn.request)
        matched = [describe_pin(pin) for pin in pins if matcher.matches(pin)]
        return _as_pinned(routed, series(matched) if matched else "for that event")
    outranked = ", but a mute outranks a pin" if routed.cause == "muted" else ""
    details = [f"It is pinned {describe_pin(pin)}{outranked}." for pin in pins]
    details += [f"{each.path} {each.message}" for each in held.problems]
    return replace(routed, details=(*routed.details, *details))


def _as_pinned(routed: Explanation, when: str) -> Explanation:
    name = routed.skill
    unpin = Fix("Remove its pins.", command("unpin", name))
    summary = f"{name} fires: it is pinned {when}."
    return Explanation(name, "pinned", summary, (), (unpin,), True, routed.score)
