"""`sea why`: the router's verdict on one skill, and whether the skill then reached the agent.

It explains a given message, the hook's last one, or a skill that is not loaded.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import DaemonError, NotFoundError, UsageError
from sea.index.entry import guided_profile, profile_text
from sea.index.terms import term_of, terms_of
from sea.models.kinds import KINDS
from sea.ops.daemon_client import DaemonClient
from sea.ops.subjects import find_subject
from sea.ops.wording import BROUGHT_BY, Fix, command, describe_pin, local_time, quote, quoted_series
from sea.phrases import plural, series
from sea.skills.library import LeftOut
from sea.skills.scope import absolute
from sea.store.decisions import LoggedDecision, SkillOutcome
from sea.store.home import Failure
from sea.store.overrides import DEFAULT_CALIBRATION, NO_OVERRIDES
from sea.store.state import STATE_FILE, without
from sea.text.encoding import encodable
from sea.text.files import real
from sea.text.records import from_json, to_json
from sea.text.skill_folder import is_single_file, is_skill_file, name_by_path
from sea.turns.pins import PinMatcher, pins_in
from sea.turns.turn import Turn

_MOST_PASSED_OVER = 2

_ACTIVATING = ("requested", "taught", "confident", "pointer", "ongoing", "file")
_LONGEST_QUOTED_MESSAGE = 300
_NOTABLE_SHIFT = 0.2  # in log-odds
_REAL_RIVAL = 0.2  # a skill that scores less is not reported as a rival
_FORMS = {"load": "as an order to load it", "pointer": "as a one-line pointer"}
_OBSTACLES = {
    "already_given": "this conversation was already given it",
    "budget": "there is no more room in the budget of {budget:,} tokens, or under the host's cap",
    "inject_setting": '`inject` is "pointers"',
    "deadline": "the answer came after the hook's deadline of {deadline:,} ms",
    "host_acts": "it uses features that the host acts on, which pasting it would bypass",
    "host_loads": "the message has the host load it",
    "observing": "the hook only observes",
    "paths": "it is only for certain files, and the conversation names none of them",
    "unreadable": "its file could not be read",
}


@dataclass(frozen=True, slots=True)
class Explanation:
    skill: str
    cause: str  # a `trace.Cause`, an `injection.Cause`, or why the file is not loaded
    summary: str  # what happened, and what decided it
    details: tuple[str, ...] = ()  # the evidence
    fixes: tuple[Fix, ...] = ()  # what would change it
    given: bool = False  # something of the skill reaches the agent
    score: float | None = None  # None if it was not scored
    fast_pass_cut: float | None = None
    pointer_cut: float | None = None
    rival: str | None = None  # the skill that outranked it
    kind: str | None = None  # of work, if that is why it scores
    file_type: str | None = None  # such as ".xlsx", if a file's name brought it


def why(engine: Engine, name: str, message: str) -> Explanation:
    """Explain what *message*, as a conversation's first, would do for one skill."""
    return explain_named(engine, engine.preview(message), name)


def explain_named(engine: Engine, turn: Turn, name: str, *, late: bool = False) -> Explanation:
    """*name* may also be that of a file that is not loaded."""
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
    explained = _with_pins(_Explainer(engine, turn, key).explain(), turn, key)
    for each in turn.injection.deliveries:
        if each.skill.key == key:
            cause = "deadline" if late and each.form else each.cause
            form = None if late else each.form
            return with_delivery(explained, form, cause, turn.router.settings)
    return explained


def _explain_all(engine: Engine, turn: Turn, *, late: bool = False) -> list[Explanation]:
    """Explain each skill that was wanted, the nearest that were not, and the muted ones."""
    decision = turn.decision
    wanted = [each.skill.key for each in turn.injection.deliveries]
    others = [each.key for each in decision.candidates if each.key not in wanted]
    muted = [skill.key for skill in decision.trace.muted]
    keys = [*wanted, *others[:_MOST_PASSED_OVER], *muted] or [e.key for e in decision.ranked[:1]]
    return [explain(engine, turn, key, late=late) for key in dict.fromkeys(keys)]


def _explain_left_out(engine: Engine, name: str) -> Explanation | None:
    """Return None if nothing is known by *name*, which may be a path."""
    library = engine.library
    path = real(absolute(name, engine.scope.surroundings))
    lying_there = (e for e in library.left_out if path in (real(e.path), real(e.path).parent))
    if absent := library.why_left_out(name) or next(lying_there, None):
        return _of_file(engine, absent)
    return _out_of_reach(engine, name, path) or _deleted(engine, name)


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


def _out_of_reach(engine: Engine, name: str, path: Path) -> Explanation | None:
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
    failure: str | None = None  # of a later message, which the hook let through without SEA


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
    explained = (
        [explain_named(engine, turn, name, late=late)]
        if name
        else _explain_all(engine, turn, late=late)
    )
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
    """Name the pin that brought the skill, or else those that wait for something else."""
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


class _Explainer:
    def __init__(self, engine: Engine, turn: Turn, key: str) -> None:
        self.engine, self.turn, self.key = engine, turn, key
        self.decision, self.trace = turn.decision, turn.decision.trace
        self.verdict = self.trace.verdict(key)
        self.skill, self.name = self.verdict.skill, self.verdict.skill.id
        self.overrides = turn.router.overrides.get(key, NO_OVERRIDES)

    def explain(self) -> Explanation:
        verdict = self.verdict
        if ruled := self._by_rule():
            return ruled
        explained = self._by_context() or self._by_score()
        if verdict.rank is None:
            return explained
        return replace(
            explained,
            details=(*explained.details, *self._evidence()),
            score=round(verdict.score, 4),
            fast_pass_cut=round(verdict.cuts.fast_pass, 4),
            pointer_cut=round(verdict.cuts.pointer, 4),
            kind=verdict.kind,
            file_type=(verdict.brought and verdict.brought.file_type) or None,
        )

    def _by_rule(self) -> Explanation | None:
        """Explain a skill that is in or out whatever it scores."""
        by_name = Fix(f"Ask for it outright: “use the {self.name} skill”.")
        forget = Fix("Take that back.", self._teach("--forget"))
        match self.verdict.cause:
            case "requested":
                never = Fix("Only a mute stops that.", command("mute", self.name))
                return self._say("the message asks for it by name", never)
            case "taught":
                return self._say("this very message was taught for it, or marked as right", forget)
            case "taught_not":
                return self._say(
                    "this very message was taught as wrong for it, or marked so", forget
                )
            case "empty_message":
                return self._say("the message is empty", Fix("Give a message with words in it."))
            case "muted":
                return self._muted()
            case "manual_only":
                automatic = Fix(
                    f"Or take `disable-model-invocation: true` out of {self.skill.path} "
                    "(for Codex, `allow_implicit_invocation: false` out of agents/openai.yaml)."
                )
                return self._say("it is manual-only, and was not asked for", by_name, automatic)
            case "refused":
                return self._say("the message says not to use it", by_name)
            case "mentioned":
                return self._say(
                    "the message speaks of the skill, and does not ask for it", by_name
                )
            case "cold_topic":
                state = self.engine.store.of(self.skill).where(STATE_FILE)
                return self._say(
                    f"the message raises its cold topic {quoted_series(self.verdict.cold_topics)}",
                    Fix(f'Take that out on its page in `sea web`, or of "cold_topics" in {state}.'),
                    Fix("Or make this message an exception.", self._teach()),
                )
        return None

    def _muted(self) -> Explanation:
        mutes = [each for each in self.overrides.mutes if each.holds(self.turn.router.project)]
        reason = "it is muted"
        for mute in mutes[:1]:
            reason += " in this project" if mute.project else ""
            reason += f" until {local_time(mute.until)}" if mute.until else ""
            reason += f" ({quote(mute.reason)})" if mute.reason else ""
        would = "would" if self.skill in self.trace.muted else "would still not"
        explained = self._say(reason, Fix("Lift the mute.", command("unmute", self.name)))
        return replace(
            explained, details=(f"Unmuted, it {would} be a candidate for this message.",)
        )

    def _by_context(self) -> Explanation | None:
        """Explain what overruled the score: small talk, or the judge."""
        if self.turn.step.is_small_talk:
            reason = "the message only agrees or thanks, so it brings no new skill"
            return self._say(
                reason, Fix("Say what you want done."), cause="small_talk", given=False
            )
        judge = next((each.judge for each in self.decision.ranked if each.key == self.key), None)
        if judge is None:
            return None
        given = self.name in self.decision.activated
        reason = f"the judge scored it {judge.score:.2f}: {quote(judge.reason, 300)}"
        if judge.inject and not given:
            reason += ", but `max_skills` or `inject`, under [routing], held it back"
        fix = Fix("Overrule the judge.", self._teach("--not" if given else ""))
        return self._say(reason, fix, cause="judge", given=given)

    def _by_score(self) -> Explanation:
        verdict, settings = self.verdict, self.turn.router.settings
        score, cuts, config = verdict.score, verdict.cuts, self.engine.home.config
        wrong = Fix("If it is wrong here, say so.", self._teach("--not"))
        scoring = f"it scores {score:.2f}"
        if verdict.kind:
            scoring = f"the message asks for {KINDS[verdict.kind]}, which it is for; {scoring}"
        if hot := self._hot_topics(self.key):
            scoring = (
                f"the message raises its hot topic {quoted_series(hot)}; it scores {score:.2f}"
            )
        match verdict.cause:
            case "confident" | "pointer" if verdict.brought:
                file_type = verdict.brought.file_type
                reason = (
                    f"the message names a {file_type} file, and its text says that it is for those"
                    if file_type
                    else "the message names a file that its `paths` cover"
                )
                edit = Fix(f"If it is not for such files, edit {self.skill.path}.")
                return self._say(reason, edit, wrong, cause="file")
            case "ongoing":
                other = Fix("A message on another subject ends that.")
                return self._say("an earlier message activated it, and this one follows up", other)
            case "confident":
                reason = f"{scoring}, and {cuts.fast_pass:.2f} is enough"
                return self._say(reason, wrong)
            case "pointer":
                reason = f"{scoring}, {_short_of(score, cuts.fast_pass)} to be injected"
                explained = self._say(reason, *self._improvements(), wrong)
                return replace(explained, summary=f"{self.name} is only pointed to: {reason}.")
            case "max_skills":
                return self._say(
                    f"better skills take the {plural(settings.max_skills, 'place')} of a message",
                    Fix(f"Raise `max_skills` under [routing] in {config}."),
                )
            case "inject_setting":
                return self._say(
                    f'it scores {score:.2f}, but `inject` is "{settings.inject}"',
                    Fix(f'Set inject = "all" under [routing] in {config}.'),
                )
        return self._lost()

    def _lost(self) -> Explanation:
        verdict, rival = self.verdict, self.verdict.rival
        if verdict.rank is None:
            return self._say(
                "it is a second copy of a skill, and only one of them takes part",
                Fix("Remove one of the copies, which this lists.", "sea doctor"),
                cause="duplicate",
            )
        shortfall = (
            f"it scores {verdict.score:.2f}, {_short_of(verdict.score, verdict.cuts.pointer)}"
        )
        rival_score = self.trace.verdict(rival.key).score if rival else 0
        if rival is None or rival_score < _REAL_RIVAL:
            return self._say(shortfall, *self._improvements(), cause="under_threshold")
        words = self.trace.advantage(rival.key, self.key)
        ground = f"on {quoted_series(words)}" if words else "in meaning, with no word to tell why"
        if kind := self.trace.verdict(rival.key).kind:
            ground = f"as the skill for {KINDS[kind]}, which the message asks for"
        if hot := self._hot_topics(rival.key):
            ground = f"by its hot topic {quoted_series(hot)}"
        explained = self._say(
            f"{rival.id} outranks it, {ground}", *self._improvements(), cause="outranked"
        )
        detail = f"{rival.id} scores {rival_score:.2f}. {self.name} is number {verdict.rank:,}: "
        return replace(explained, rival=rival.id, details=(f"{detail}{shortfall}.",))

    def _evidence(self) -> Iterator[str]:
        match = self.trace.match(self.key)
        if self.decision.mode == "cosine":
            yield 'Scoring is "cosine": only the likeness of the message and the whole file counts.'
            return
        # A person's hot topics are indexed with the description, but are no part of it.
        written = terms_of(profile_text(self.name, guided_profile(self.skill, self.overrides)))
        in_topics = set(terms_of("\n".join(self.overrides.hot_topics))).difference(written)
        if words := [word for word in match.words if term_of(word) not in in_topics]:
            yield f"Its description and triggers have {quoted_series(words)}."
        if (len(words) < len(match.words)) and not self._hot_topics(self.key):
            rest = [word for word in match.words if word not in words]
            yield f"Its hot topics have {quoted_series(rest)}."
        if match.body_words:
            yield f"Only its body has {quoted_series(match.body_words)}, which counts for less."
        if match.missing_words:
            yield f"It lacks {quoted_series(match.missing_words)}."
        if match.not_for:
            yield f"The message is nearest to what it is not for: {quote(match.not_for, 160)}"
        elif match.sentence and match.sentence not in self._hot_topics(self.key):
            yield f"Its nearest line is {quote(match.sentence, 160)}"
        yield from self._influences()

    def _influences(self) -> Iterator[str]:
        """What bore on the score, besides the skill's own text."""
        verdict = self.verdict
        if (hot := self._hot_topics(self.key)) and verdict.cause not in ("confident", "pointer"):
            yield f"The message raises its hot topic {quoted_series(hot)}."
        if cold := self._derived_cold_topics():
            yield (
                f"Its text says that it is not for {quoted_series(cold)}. That only lowers its "
                "score: to rule it out, make that a cold topic of your own, in `sea web`."
            )
        if rivals := self._close_rivals():
            yield f"The message also fits {series(rivals)}, and close rivals split the score."
        if abs(verdict.shift) >= _NOTABLE_SHIFT:
            yield f"Its topics and lessons count {'for' if verdict.shift > 0 else 'against'} it."
        if moved := round(self.overrides.calibration - DEFAULT_CALIBRATION, 2):
            yield f"Its confidence_calibration moves its cuts by {moved:+.2f}."
        if verdict.kind and self.trace.reading.reply:
            yield "The message was read together with the end of the agent's reply."
        if self.decision.mode == "keyword":
            yield "It was ranked on keywords alone, without the embedding model."

    def _hot_topics(self, key: str) -> list[str]:
        """Those that a person wrote and the message raises. SEA's own decide nothing."""
        own = self.turn.router.overrides.get(key, NO_OVERRIDES).hot_topics
        return [each for each in self.trace.verdict(key).hot_topics if each in own]

    def _derived_cold_topics(self) -> list[str]:
        terms = set(terms_of(self.decision.message))
        listed = without(self.skill.profile.cold_topics, self.overrides.dropped_topics)
        return [each for each in listed if set() < set(terms_of(each)) <= terms]

    def _improvements(self) -> Iterator[Fix]:
        match, path = self.trace.match(self.key), self.skill.path
        if rivals := self._close_rivals():
            edit = f"say what sets it apart from {series(rivals)}"
        elif match.not_for:
            edit = "narrow what it says it is not for"
        elif words := (*match.missing_words, *match.body_words):
            edit = f"put {quoted_series(words)} in its description"
        else:
            edit = "quote such a request in its description"
        yield Fix(f"If it should fire, {edit}, in {path}.")
        if self.decision.mode != "cosine":
            yield Fix("Or teach it this message.", self._teach())

    def _close_rivals(self) -> list[str]:
        """Return the close rivals without which the skill might well have been injected."""
        score, cut = self.verdict.score, self.verdict.cuts.fast_pass
        if self.decision.mode == "cosine" or not _REAL_RIVAL <= score < cut:
            return []
        others = (each for each in self.decision.ranked if each.key != self.key)
        return [each.skill for each in others if _REAL_RIVAL <= each.score < cut]

    def _teach(self, option: str = "") -> str:
        message = self.decision.message
        fits = len(message) <= _LONGEST_QUOTED_MESSAGE and message.isprintable()
        return command("teach", self.name, message if fits else "MESSAGE", options=option)

    def _say(
        self, reason: str, *fixes: Fix, cause: str = "", given: bool | None = None
    ) -> Explanation:
        cause = cause or self.verdict.cause
        given = cause in _ACTIVATING if given is None else given
        summary = f"{self.name} {'fires' if given else 'does not fire'}: {reason}."
        return Explanation(self.name, cause, summary, (), fixes, given)


def _short_of(score: float, cut: float) -> str:
    gap = f"{cut - score:.2f}" if cut - score >= 0.01 else "just"
    return f"{gap} under the {cut:.2f} that it needs"


def with_delivery(
    routed: Explanation, form: str | None, cause: str | None, settings: RoutingSettings
) -> Explanation:
    """*form* and *cause* are those of `injection.Delivery`."""
    name = routed.skill
    if not routed.given:  # this message did not activate it
        summary = f"{name} is wanted for a task that goes on, or by a skill that requires it."
        routed = replace(routed, cause="carried", summary=summary, fixes=())
    if cause not in _OBSTACLES:
        return replace(routed, given=form is not None)
    if (form, cause) == ("load", "budget"):  # usual for a long skill, and nothing to fix
        detail = "It is over the budget, so the agent gets an order to load it."
        return replace(routed, given=True, details=(*routed.details, detail))
    outcome = f"reaches the agent only {_FORMS.get(form, form)}" if form else "is not injected"
    obstacle = _OBSTACLES[cause].format(
        budget=settings.budget_tokens, deadline=settings.deadline_ms
    )
    return replace(
        routed,
        cause=cause,
        given=form is not None,
        summary=f"{name} {outcome}: {obstacle}.",
        details=(routed.summary, *routed.details),
        fixes=(_remedy(name, cause),),
    )


def _remedy(name: str, cause: str) -> Fix:
    return {
        "already_given": Fix(
            "Nothing is needed. It comes again after an edit, a compaction or a new conversation."
        ),
        "budget": Fix(
            "Move a long skill's detail into files beside SKILL.md. "
            "For more pointers, raise `budget_tokens` under [routing] in config.toml."
        ),
        "deadline": Fix(
            "Raise `deadline_ms` under [routing] in config.toml, or index ahead of time.",
            "sea index",
        ),
        "host_acts": Fix(
            "To have it pasted, take `allowed-tools`, `model`, `context`, `$ARGUMENTS` "
            "and inline commands out of it."
        ),
        "host_loads": Fix("Nothing is needed: the agent gets it from the host."),
        "inject_setting": Fix('To have it pasted, set `inject` under [routing] to "all".'),
        "observing": Fix("Run `sea connect` for this host again, without --observe."),
        "paths": Fix("Name such a file, ask for the skill by name, or widen its `paths:`."),
        "unreadable": Fix("Check that the file is there, and readable.", command("status", name)),
    }[cause]
