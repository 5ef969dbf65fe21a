"""What a skill's author says about when, and how, it may be loaded."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from sea.text.encoding import decode

POLICY_FILE = ("agents", "openai.yaml")

_YES = frozenset({"true", "yes", "y", "on", "1"})
_NO = frozenset({"false", "no", "n", "off", "0"})
_KEYS_A_HOST_ACTS_ON = frozenset(
    {"allowed-tools", "disallowed-tools", "hooks", "effort", "arguments"}
)
_FILLED_IN = re.compile(r"\$(?:ARGUMENTS\b|\{CLAUDE_\w+\})")
_NUMBERED_ARGUMENT = re.compile(r"\$\d(?![\d.,]\d)")
_INLINE_COMMAND = re.compile(r"!(?<!\S!)`[^`\n]++`|```!")


def is_manual(fields: Mapping[str, Any]) -> bool:
    """A restriction is honoured however it is spelt, since missing one is the worse mistake."""
    return any(
        _usual(key) == "disable-model-invocation" and _word(value) in _YES
        for key, value in fields.items()
    )


def forbids_implicit_use(policy_file: bytes) -> tuple[bool, list[str]]:
    """Read Codex's agents/openai.yaml, and return its verdict with any warnings."""
    from sea.text.yaml_fields import read_fields

    text = decode(policy_file).text
    if "allow_implicit_invocation" not in text:
        return False, []
    fields, warnings = read_fields(text)
    policy = fields.get("policy")
    allowed = (policy if isinstance(policy, dict) else fields).get("allow_implicit_invocation")
    return _word(allowed) in _NO, warnings


def host_acts(fields: Mapping[str, Any], body: str) -> bool:
    """Say whether a host does more with this skill than show its text."""
    given = {_usual(key): value for key, value in fields.items() if value}
    return bool(
        given.keys() & _KEYS_A_HOST_ACTS_ON
        or _word(given.get("model", "inherit")) != "inherit"
        or _word(given.get("context")) == "fork"
        or _FILLED_IN.search(body)
        or _INLINE_COMMAND.search(body)
        or ("argument-hint" in given and _NUMBERED_ARGUMENT.search(body))
    )


def can_stack(fields: Mapping[str, Any]) -> bool:
    """Say whether Claude Code loads this skill together with others that a message names."""
    given = {_usual(key): _word(value) for key, value in fields.items()}
    return given.get("context") != "fork" and given.get("user-invocable") not in _NO


def _usual(key: str) -> str:
    return key.lower().replace("_", "-")


def _word(value: Any) -> str:
    return str(value).partition(" ")[0].strip(".,;").lower()
