"""What a host tells its hook, in terms that are the same for every host."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import msgspec

from sea.errors import UsageError
from sea.text.encoding import decode
from sea.text.patterns import lazy_pattern
from sea.text.records import Record
from sea.text.skill_folder import is_skill_file

EventKind = Literal[
    "message",
    "start",  # a fresh context, even if the conversation's id has been seen before
    "compact",  # what was injected is gone, and the conversation goes on
    "end",  # over for good; closing a conversation that can be resumed is "other"
    "tool",  # the agent has touched files, run a command or started a to-do item
    "skill_loaded",  # the agent loaded a skill of its own accord
    "delegation",  # the agent is about to give `message` to a subagent, as its task
    "other",
]

REPLY_LENGTH = 2000  # characters kept from a reply's end, where its question or offer is

# Bounded, since a command can hold a whole file and the search starts anew at each word.
_SKILL_FILE = lazy_pattern(
    r"""(?ix) "([^"\n]{0,1024}?[/\\]skill\.md)" | '([^'\n]{0,1024}?[/\\]skill\.md)'
    | (?<![^\s=<;&|(]) ([^\s"'=<>;&|()]{0,1024}[/\\]skill\.md) (?![\w.])"""
)


class SkillUse(Record, frozen=True):
    """A skill that the agent loaded: by the host's name for it, or by the path of its file."""

    name: str | None = None
    path: Path | None = None


class Subagent(Record, frozen=True):
    session: str = ""  # the conversation that it, and any subagent of its own, belongs to
    type: str = ""
    transcript: Path | None = None  # its own, which begins with its task


class HookEvent(Record, frozen=True):
    kind: EventKind
    name: str = ""  # the host's own name for the event, which some want back
    message: str = ""  # a person's own words, or the task of a timer or a subagent
    reply: str = ""  # the end of the agent's previous reply; never stored
    transcript: Path | None = None  # has the reply, where the payload does not
    conversation: str | None = None
    cwd: Path | None = None
    agent: str | None = None
    from_person: bool = True  # not a timer, a background task or another agent
    reads_files: bool = False  # a gateway says that its agent can open any skill's path
    # For how many later messages injected text stays in view: 0, a few, or None for all.
    kept_turns: int | None = None
    # Host names in the message that the host loads itself, if the skill is in one of its roots.
    host_loads: tuple[str, ...] = ()
    used: tuple[SkillUse, ...] = ()  # for "skill_loaded", and a command that reads a skill
    subagent: Subagent | None = None  # whose event it is; for "delegation", whom the task is for
    cap: int | None = None  # replaces `Host.cap` when the answer is appended to a tool's result
    lasts: bool = False  # the answer stays until a compaction, whatever `kept_turns` says
    # What the agent has done. Like a message's text, none of it is stored.
    paths: tuple[Path, ...] = ()  # files that a tool has touched; they are never opened
    command: str = ""  # a shell line
    task: str = ""  # the to-do item that it has started
    failed: bool = False
    call_id: str = ""  # shows a repeat, when the host runs several of SEA's hooks for one call

    @property
    def text(self) -> str:
        """The message, or what a tool call did."""
        if self.kind != "tool":
            return self.message
        return self.command or self.task or "\n".join(map(str, self.paths))


def reply_end(reply: str) -> str:
    return reply.strip()[-REPLY_LENGTH:]


def read_payload(payload: bytes) -> dict[str, Any]:
    """Parse what a hook read on stdin. The error never quotes it, since errors are logged."""
    try:
        fields = msgspec.json.decode(payload)
    except (ValueError, RecursionError):
        fields = _read_truncated(payload) if payload.endswith(b"\0") else read_loosely(payload)
    if not isinstance(fields, dict):
        raise UsageError("The hook's input is not a JSON object. Check what the host sends it.")
    return fields


def _read_truncated(payload: bytes) -> object:
    """Parse a payload that the hook cut short in a tool's long result, and ended with a NUL."""
    from pydantic_core import from_json

    call, key, result = payload[:-1].partition(b'"tool_response":')
    result = result.replace(b"\\ud", b"\\u0")  # half an emoji would be refused
    try:
        return from_json(call + key + result, allow_partial=True)
    except ValueError:
        return None


def read_loosely(payload: bytes) -> object:
    """Accept a byte order mark, a legacy code page, and an emoji that the host cut in half."""
    import json

    try:
        return json.loads(decode(payload).text, strict=False)
    except (ValueError, RecursionError):
        return None


def skill_read(path: Path | None, cwd: Path | None) -> tuple[SkillUse, ...]:
    """Return the skill that reading *path* loads, if it is a skill's file."""
    if path is None or not is_skill_file(path):
        return ()
    return (SkillUse(path=cwd / path if cwd and path.parts[0] != "~" else path),)


def skills_in_command(command: str, cwd: Path | None) -> tuple[SkillUse, ...]:
    """Return the skills whose files a shell command names."""
    if "skill.md" not in command.lower():
        return ()
    paths = dict.fromkeys("".join(groups) for groups in _SKILL_FILE.findall(command))
    return tuple(use for path in paths for use in skill_read(Path(path), cwd))
