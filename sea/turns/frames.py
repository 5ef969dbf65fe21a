"""The lines around what SEA injects, which no skill's or note's text can close or imitate.

They use no angle brackets, since Gemini CLI escapes those.
"""

from __future__ import annotations

import hashlib
import re

from sea.text.encoding import printable
from sea.text.markdown import unclosed_fence

_DESCRIPTION_WIDTH = 160
_UNSEEN = r"\u00ad\u200b-\u200f\u2060-\u2064\ufeff"
_OUR_MARK = re.compile(
    rf"(?i)[\[［](?=[\s/{_UNSEEN}]{{0,16}}s[{_UNSEEN}]*+e[{_UNSEEN}]*+a(?:[\s:{_UNSEEN}]))"
)
# The frames that hosts put around a hook's text.
_HOSTS_MARK = re.compile(r"(?i)<(?=\s{0,8}/?\s{0,8}(?:system-reminder|hook_context)\b)")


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
