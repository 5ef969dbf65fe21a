"""Putting the router's verdict on one skill into words, with what would change it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sea.config import RoutingSettings
from sea.engine import Engine
from sea.index.entry import guided_profile, profile_text
from sea.index.terms import term_of, terms_of
from sea.models.kinds import KINDS
from sea.ops.wording import Fix, command, local_time, quote, quoted_series
from sea.phrases import plural, series
from sea.routing.files import describe_type
from sea.store.overrides import DEFAULT_CALIBRATION, NO_OVERRIDES
from sea.store.state import STATE_FILE, without
from sea.turns.turn import Turn

_ACTIVATING = ("requested", "taught", "confident", "pointer", "ongoing", "file")
_LONGEST_QUOTED_MESSAGE = 300
_NOTABLE_SHIFT = 0.2  # in log-odds
_MIN_RIVAL_SCORE = 0.2  # a skill that scores less is not reported as a rival
_FORMS = {"load": "as an order to load it", "pointer": "as a one-line pointer"}
_OBSTACLES = {
    "already_given": "this conversation was already given it",
    "budget": "there is no more room in the budget of {budget:,} tokens, or under the host's cap",
    "inject_setting": '`inject` is "pointers"',
    "deadline": "the answer came after the hook's deadline of {deadline:,} ms",
    "host_acts": "it uses features that the host acts on, which pasting it would bypass",
    "host_loads": "the message has the host load it",
    "muted": "it is muted",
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


class Explainer:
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
        """Explain a skill that a rule activates or excludes, whatever it scores."""
        by_name = Fix(f"Ask for it outright: “use the {self.name} skill”.")
        forget = Fix("Take that back.", self._teach_command("--forget"))
        match self.verdict.cause:
            case "requested":
                never = Fix("Only a mute stops that.", command("mute", self.name))
                return self._explanation("the message asks for it by name", never)
            case "taught":
                return self._explanation(
                    "this very message was taught for it, or marked as right", forget
                )
            case "taught_not":
                reason = "this very message was taught as wrong for it, or marked so"
                return self._explanation(reason, forget)
            case "empty_message":
                return self._explanation(
                    "the message is empty", Fix("Give a message with words in it.")
                )
            case "muted":
                return self._muted()
            case "manual_only":
                automatic = Fix(
                    f"Or take `disable-model-invocation: true` out of {self.skill.path} "
                    "(for Codex, `allow_implicit_invocation: false` out of agents/openai.yaml)."
                )
                return self._explanation(
                    "it is manual-only, and was not asked for", by_name, automatic
                )
            case "refused":
                return self._explanation("the message says not to use it", by_name)
            case "mentioned":
                reason = "the message speaks of the skill, and does not ask for it"
                return self._explanation(reason, by_name)
            case "cold_topic":
                state = self.engine.store.of(self.skill).where(STATE_FILE)
                return self._explanation(
                    f"the message raises its cold topic {quoted_series(self.verdict.cold_topics)}",
                    Fix(f'Take that out on its page in `sea web`, or of "cold_topics" in {state}.'),
                    Fix("Or make this message an exception.", self._teach_command()),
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
        explained = self._explanation(reason, Fix("Lift the mute.", command("unmute", self.name)))
        detail = f"Unmuted, it {would} be a candidate for this message."
        return replace(explained, details=(detail,))

    def _by_context(self) -> Explanation | None:
        """Explain what overruled the score: small talk, or the judge."""
        if self.turn.step.is_small_talk:
            reason = "the message only agrees or thanks, so it brings no new skill"
            fix = Fix("Say what you want done.")
            return self._explanation(reason, fix, cause="small_talk", given=False)
        judge = next((each.judge for each in self.decision.ranked if each.key == self.key), None)
        if judge is None:
            return None
        given = self.name in self.decision.activated
        reason = f"the judge scored it {judge.score:.2f}: {quote(judge.reason, 300)}"
        if judge.inject and not given:
            reason += ", but `max_skills` or `inject`, under [routing], held it back"
        fix = Fix("Overrule the judge.", self._teach_command("--not" if given else ""))
        return self._explanation(reason, fix, cause="judge", given=given)

    def _by_score(self) -> Explanation:
        verdict, settings = self.verdict, self.turn.router.settings
        score, cuts, config = verdict.score, verdict.cuts, self.engine.home.config
        wrong = Fix("If it is wrong here, say so.", self._teach_command("--not"))
        scoring = f"it scores {score:.2f}"
        if verdict.kind:
            scoring = f"the message asks for {KINDS[verdict.kind]}, which it is for; {scoring}"
        if hot := self._hot_topics(self.key):
            topics = quoted_series(hot)
            scoring = f"the message raises its hot topic {topics}; it scores {score:.2f}"
        match verdict.cause:
            case "confident" | "pointer" if verdict.brought:
                file_type = verdict.brought.file_type
                reason = (
                    f"the message names {describe_type(file_type)}, "
                    "and its text says that it is for those"
                    if file_type
                    else "the message names a file that its `paths` cover"
                )
                edit = Fix(f"If it is not for such files, edit {self.skill.path}.")
                return self._explanation(reason, edit, wrong, cause="file")
            case "ongoing":
                other = Fix("A message on another subject ends that.")
                return self._explanation(
                    "an earlier message activated it, and this one follows up", other
                )
            case "confident":
                reason = f"{scoring}, and {cuts.fast_pass:.2f} is enough"
                return self._explanation(reason, wrong)
            case "pointer":
                reason = f"{scoring}, {_short_of(score, cuts.fast_pass)} to be injected"
                explained = self._explanation(reason, *self._improvements(), wrong)
                return replace(explained, summary=f"{self.name} is only pointed to: {reason}.")
            case "max_skills":
                return self._explanation(
                    f"better skills take the {plural(settings.max_skills, 'place')} of a message",
                    Fix(f"Raise `max_skills` under [routing] in {config}."),
                )
            case "inject_setting":
                return self._explanation(
                    f'it scores {score:.2f}, but `inject` is "{settings.inject}"',
                    Fix(f'Set inject = "all" under [routing] in {config}.'),
                )
        return self._not_activated()

    def _not_activated(self) -> Explanation:
        verdict, rival = self.verdict, self.verdict.rival
        if verdict.rank is None:
            return self._explanation(
                "it is a second copy of a skill, and only one of them takes part",
                Fix("Remove one of the copies, which this lists.", "sea doctor"),
                cause="duplicate",
            )
        gap = _short_of(verdict.score, verdict.cuts.pointer)
        shortfall = f"it scores {verdict.score:.2f}, {gap}"
        rival_score = self.trace.verdict(rival.key).score if rival else 0
        if rival is None or rival_score < _MIN_RIVAL_SCORE:
            return self._explanation(shortfall, *self._improvements(), cause="under_threshold")
        words = self.trace.advantage(rival.key, self.key)
        ground = f"on {quoted_series(words)}" if words else "in meaning, with no word to tell why"
        if kind := self.trace.verdict(rival.key).kind:
            ground = f"as the skill for {KINDS[kind]}, which the message asks for"
        if hot := self._hot_topics(rival.key):
            ground = f"by its hot topic {quoted_series(hot)}"
        explained = self._explanation(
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
        """Yield what changed the score, besides the skill's own text."""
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
        """Return the hot topics that match and that a person wrote. Derived ones decide nothing."""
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
            yield Fix("Or teach it this message.", self._teach_command())

    def _close_rivals(self) -> list[str]:
        """Return the close rivals without which the skill might well have been injected."""
        score, cut = self.verdict.score, self.verdict.cuts.fast_pass
        if self.decision.mode == "cosine" or not _MIN_RIVAL_SCORE <= score < cut:
            return []
        others = (each for each in self.decision.ranked if each.key != self.key)
        return [each.skill for each in others if _MIN_RIVAL_SCORE <= each.score < cut]

    def _teach_command(self, option: str = "") -> str:
        message = self.decision.message
        fits = len(message) <= _LONGEST_QUOTED_MESSAGE and message.isprintable()
        return command("teach", self.name, message if fits else "MESSAGE", options=option)

    def _explanation(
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
    """Add how the skill reached the agent. *form* and *cause* are `injection.Delivery`'s."""
    name = routed.skill
    if not routed.given and cause != "muted":  # this message did not activate it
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
        "muted": Fix("Lift the mute.", command("unmute", name)),
        "observing": Fix("Run `sea connect` for this host again, without --observe."),
        "paths": Fix("Name such a file, ask for the skill by name, or widen its `paths:`."),
        "unreadable": Fix("Check that the file is there, and readable.", command("status", name)),
    }[cause]
