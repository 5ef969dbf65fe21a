"""The skills that OpenClaw lists in a prompt because the message names them."""

from __future__ import annotations

import re

_REFERENCES = re.compile(
    r"^Use the following explicitly referenced skills[^\n]*\n((?:- [^\n]*\n)++)\nUser request:\n",
    re.MULTILINE,
)


def split_references(prompt: str) -> tuple[str, dict[str, bool]]:
    """Take off what OpenClaw adds for `$name`. Also return each name, and if it gave a path."""
    found = _REFERENCES.search(prompt)
    if found is None:
        return prompt, {}
    lines = (line[2:].partition(" (SKILL.md: ") for line in found[1].splitlines())
    return prompt[: found.start()] + prompt[found.end() :], {
        name: bool(at) for name, _, at in lines
    }


def with_true_names(message: str, names: list[str]) -> str:
    """OpenClaw also takes `$release_notes` and `/skill release-notes` for `$release-notes`."""
    for name in names:
        spelt = r"[\W_]+".join(map(re.escape, re.findall(r"[^\W_]+", name))) or re.escape(name)
        mention = re.compile(rf"(?i)(?:\$|^/(?:skill\s+)?){spelt}(?![\w-])")
        message, count = mention.subn("$" + name.replace("\\", r"\\"), message)
        if not count:
            message = f"${name} {message}"
    return message
