"""The text that the agent gets: each skill whole, as an order to load it, or as a pointer.

No skill's or note's text can close or imitate the lines around it. They use no angle brackets,
since Gemini CLI escapes those.
"""

from __future__ import annotations

import hashlib
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sea.config import RoutingSettings
from sea.errors import StorageError
from sea.hosts.events import HookEvent
from sea.hosts.host import Host
from sea.skills.scope import Scope
from sea.skills.skill import Skill
from sea.text.encoding import estimate_tokens, printable, size
from sea.text.markdown import unclosed_fence

if TYPE_CHECKING:
    from sea.routing.trace import Source

log = logging.getLogger(__name__)

_DESCRIPTION_WIDTH = 160
_UNSEEN = r"\u00ad\u200b-\u200f\u2060-\u2064\ufeff"
_OUR_MARK = re.compile(
    rf"(?i)[\[［](?=[\s/{_UNSEEN}]{{0,16}}s[{_UNSEEN}]*+e[{_UNSEEN}]*+a(?:[\s:{_UNSEEN}]))"
)
# The frames that hosts put around a hook's text.
_HOSTS_MARK = re.compile(r"(?i)<(?=\s{0,8}/?\s{0,8}(?:system-reminder|hook_context)\b)")

Form = Literal["whole", "load", "pointer"]
# Why an activated skill did not reach the agent, or was not pasted.
Cause = Literal[
    "already_given",
    "budget",
    "deadline",
    "host_acts",
    "host_loads",
    "inject_setting",
    "muted",  # of a tool call alone; a message's decision has this as its verdict
    "observing",
    "paths",
    "unreadable",
]

BYTES_A_TOKEN = 4
_BETWEEN = "\n\n"
_FITS = "fits the user's message"
_ANY_PLACEHOLDER = re.compile(r"basedir|(?:skill|plugin)[_-]?(?:dir|folder|path|root)")
# What Claude Code and OpenClaw replace with the skill's folder.
_HOST_PLACEHOLDER = re.compile(r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b|(?<![${])\{baseDir\}")
# Authors' own, such as <skill-dir> and ${PLUGIN_ROOT}, with the next part of the path.
_PLACEHOLDER = re.compile(
    r"""(?ix) (?: \$?\{\{? | < | \$ )
    (?P<name> (?:[a-z]{1,20}_)? (?P<owner>skill|plugin) [_-]? (?:dir|directory|folder|path|root) )
    (?: \}\}? | > )? (?= "?/ (?P<entry> \.?\w+ (?:[.-]\w+)* ) )"""
)


@dataclass(frozen=True, slots=True)
class Want:
    skill: Skill
    sure: bool  # the agent should follow it, and not only know of it
    advice: str = ""  # what its pointer says, in place of the usual
    source: Source | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    """What became of one skill. With no form, nothing of it was injected."""

    skill: Skill
    form: Form | None
    cause: Cause | None = None
    text: str = ""
    over_budget: bool = False  # pasted all the same, since the agent could not load it

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text)

    @property
    def is_suggestion(self) -> bool:
        return self.form == "pointer" and not self.cause


@dataclass(frozen=True, slots=True)
class Injection:
    deliveries: tuple[Delivery, ...] = ()
    notes: tuple[str, ...] = ()  # each in its frame

    @property
    def given(self) -> tuple[Delivery, ...]:
        return tuple(each for each in self.deliveries if each.form)

    @property
    def text(self) -> str:
        return _BETWEEN.join([*(each.text for each in self.given), *self.notes])

    @property
    def notice(self) -> str:
        """A line for the user, where the host can show one."""
        names = [each.skill.id + " (suggested)" * each.is_suggestion for each in self.given]
        return f"SEA: {', '.join(names)}" if names else ""


@dataclass(frozen=True, slots=True)
class Recipient:
    """The agent that the text is for: what it can load, and how much it can be sent."""

    host: Host
    event: HookEvent
    scope: Scope
    settings: RoutingSettings

    @property
    def cap(self) -> int:
        return self.event.cap or self.host.cap

    @property
    def budget(self) -> int:
        """In bytes, for all that a message brings."""
        return min(self.settings.budget_tokens * BYTES_A_TOKEN, self.cap)

    def can_invoke(self, skill: Skill) -> bool:
        """The host's skill tool refuses a manual-only skill, and may not know the others yet."""
        listed = is_hosts_own(skill) and skill.automatic and not (skill.paths or skill.package)
        return self.host.acts_on_features and listed

    def how_to_load(self, skill: Skill) -> str | None:
        """Return an instruction that the host will let the agent carry out, if there is one."""
        if self.can_invoke(skill):
            return f"Invoke it with the Skill tool, and follow it. Its file is {skill.path}"
        project = self.scope.project.root if self.scope.project else None
        if skill.data is None and (
            self.event.reads_files
            or self.host.can_read(skill.path, self.scope.surroundings, project)
        ):
            # Such a host gets the order on every turn, and keeps what the agent has read.
            once = ", unless you have," * (self.event.kept_turns == 0)
            return f"Read {skill.path} {self.host.how_to_read}{once} and follow it."
        return None


def is_hosts_own(skill: Skill) -> bool:
    """A version from a shared store is not: the host would load its own file, which differs."""
    is_in_root = skill.in_host_root or skill.origin.kind in ("user", "plugin", "project")
    return is_in_root and not skill.fetch


def fit(wants: Sequence[Want], recipient: Recipient, earlier: Injection) -> list[Delivery]:
    """Choose a form for each of *wants*, in the room that *earlier* has left."""
    length = recipient.host.length
    cap = recipient.cap - (length(earlier.text + _BETWEEN) if earlier.text else 0)
    counted = [*earlier.notes, *(each.text for each in earlier.given if not each.over_budget)]
    budget = recipient.budget - sum(size(text + _BETWEEN) for text in counted)
    lines = [_as_line(want, recipient) for want in wants]
    # Skills that can arrive only by being pasted get the room first, and suggestions last.
    queue = sorted(lines, key=lambda line: (line.is_suggestion, line.form == "load"))
    chosen, pinned = {}, {want.skill.key for want in wants if want.source == "pin"}
    fits = "fits what you are doing" if recipient.event.kind == "tool" else _FITS
    for place, line in enumerate(queue):
        owed = sum(size(each.text + _BETWEEN) for each in queue[place + 1 :] if each.cause)
        delivery = line
        if line.cause == "budget":
            whole = as_whole(line.skill, "is pinned here" if line.skill.key in pinned else fits)
            if size(whole.text) <= budget - owed or not whole.form:
                delivery = whole
            elif line.form == "pointer" and length(whole.text) <= cap - owed:
                delivery = replace(whole, over_budget=True)
        if delivery.form and length(delivery.text) > cap - owed:
            delivery = line
        if length(delivery.text) > cap or (line.is_suggestion and size(line.text) > budget):
            delivery = Delivery(line.skill, None, "budget")
        if delivery.form:
            cap -= length(delivery.text + _BETWEEN)
            budget -= 0 if delivery.over_budget else size(delivery.text + _BETWEEN)
        chosen[line.skill.key] = delivery
    return [chosen[want.skill.key] for want in wants]


def as_whole(skill: Skill, reason: str = _FITS) -> Delivery:
    try:
        body = _with_folder(skill.body(), skill)
    except StorageError as error:
        log.warning("%s", error)
        return Delivery(skill, None, "unreadable")
    lead = (
        f"This installed skill {reason}, so follow it where it applies. "
        f"Its relative paths start from {skill.folder} ."
    )
    label = f"skill {skill.host_name or skill.id}"
    text = framed(label, lead, body if body.strip() else skill.description)
    return Delivery(skill, "whole", text=text)


def _as_line(want: Want, recipient: Recipient) -> Delivery:
    """Return what the agent gets if the skill is not pasted, with the reason as its cause."""
    skill, name = want.skill, want.skill.host_name or want.skill.id
    if not want.sure:
        advice = want.advice or "may fit; if so, load it"
        return Delivery(skill, "pointer", text=pointer(name, skill.path, skill.description, advice))
    cause: Cause = "budget"
    if recipient.settings.inject == "pointers":
        cause = "inject_setting"
    elif skill.host_acts and recipient.can_invoke(skill):
        cause = "host_acts"
    if instruction := recipient.how_to_load(skill):
        return Delivery(skill, "load", cause, order(name, instruction))
    line = pointer(name, skill.path, skill.description, "fits; load it if you can")
    return Delivery(skill, "pointer", cause, line)


def _with_folder(body: str, skill: Skill) -> str:
    """Fill in the placeholders for the skill's folder and its plugin's, as no shell will."""

    def filled(found: re.Match[str]) -> str:
        folder = skill.folder if found["owner"].lower() == "skill" else _plugin_folder(skill)
        # It may stand for another skill's folder, or be a variable that the text itself sets.
        is_ours = folder and os.path.lexists(folder / found["entry"])
        return (
            folder.as_posix()
            if folder and is_ours and f"{found['name']}=" not in body
            else found[0]
        )

    if not _ANY_PLACEHOLDER.search(body.lower()):  # most have none, and this is much quicker
        return body
    return _PLACEHOLDER.sub(filled, _HOST_PLACEHOLDER.sub(lambda _: skill.folder.as_posix(), body))


def _plugin_folder(skill: Skill) -> Path | None:
    """A plugin keeps its skills under `skills/`."""
    return next((each.parent for each in skill.real_path.parents if each.name == "skills"), None)


def framed(label: str, lead: str, text: str) -> str:
    """Return *text* between two lines that share a tag. It cannot hold the tag: its own hash."""
    inside = _disarmed(text.strip("\n"))
    if fence := unclosed_fence(inside):
        inside += f"\n{fence}"
    tag = hashlib.sha256(inside.encode(errors="replace")).hexdigest()[:8]
    return f"[SEA {_in_brackets(label)} #{tag}]\n{_safe_line(lead)}\n\n{inside}\n[SEA end #{tag}]"


def order(name: str, instruction: str) -> str:
    return f"[SEA load {_in_brackets(name)}] {_safe_line(instruction)}"


def pointer(name: str, path: object, description: str, advice: str) -> str:
    about = " ".join(description.split())
    if len(about) > _DESCRIPTION_WIDTH:
        about = about[: _DESCRIPTION_WIDTH - 1] + "…"
    return "[SEA pointer] " + _safe_line(f'Skill "{name}" ({path}) {advice}: {about}')


def _safe_line(text: str) -> str:
    return _disarmed(printable(" ".join(text.splitlines())))


def _in_brackets(label: str) -> str:
    return _safe_line(label).replace("[", "(").replace("]", ")")


def _disarmed(text: str) -> str:
    return _HOSTS_MARK.sub("&lt;", _OUR_MARK.sub("(", text))
