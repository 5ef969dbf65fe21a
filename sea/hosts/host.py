"""The interface of a host, and the hook format that Claude Code, Codex and Gemini CLI share."""

from __future__ import annotations

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from sea.hosts.events import EventKind, HookEvent, SkillUse, Subagent, read_payload
from sea.hosts.prompts import own_words
from sea.hosts.settings import SettingsFile, dig, path_at, read_settings, text_at
from sea.hosts.surroundings import SkillSearch, Surroundings
from sea.hosts.tool_calls import ToolKind, with_call
from sea.hosts.transcripts import Exchange, Message, Rows, Step, Tally, first_prompt, gather
from sea.hosts.wiring import Handlers, HookCommand, Shell, Site, Wiring, sea_handlers
from sea.text.encoding import encodable, size
from sea.text.files import real

_SESSION_SOURCES: dict[str, EventKind] = {
    "startup": "start",
    "clear": "start",
    "compact": "compact",
}
_PERSON_SOURCES = ("", "user", "sdk")
_TIMER_SOURCES = ("loop_wakeup", "schedule_wakeup")


class Host(ABC):
    name: str  # as typed in commands
    title: str  # as written in prose
    cap: int = 100_000  # the most context that reaches the model uncut, as `length` counts it
    # Its Skill tool acts on `allowed-tools`, `$ARGUMENTS` and the like, which pasting bypasses.
    acts_on_features: bool = False
    how_to_read = "in full"
    # A mention loads nothing when two of its skills have that name.
    needs_unique_names: bool = False

    def length(self, text: str) -> int:
        return size(text)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Say whether the agent can open *path* without asking the user. In doubt, it cannot."""
        return False

    def session_folder(self, surroundings: Surroundings) -> Path:
        """Return the folder whose skills and settings the session has, wherever its agent is."""
        return surroundings.cwd

    def packages_entered(
        self, event: HookEvent, surroundings: Surroundings, known: Collection[str], since: int
    ) -> list[str]:
        """Return the folders, beyond the *known*, whose own skills the session gains by *event*.

        They are relative to `surroundings.cwd`. The transcript has been read up to *since*.
        """
        return []

    def messages_backwards(self, rows: Rows) -> Iterable[Message]:
        """Pick the prompts and replies from the rows of an event's transcript, newest first."""
        return ()

    def transcript_base(self, path: Path) -> tuple[str, int] | None:
        """Return the id of the transcript that this one continues, and the bytes that it keeps."""
        return None

    def subagent_task(self, event: HookEvent) -> str:
        """Return the task of the subagent whose first tool event this is, if it is one."""
        return first_prompt(event.subagent.transcript) if event.subagent else ""

    def most_stacked(self, surroundings: Surroundings) -> int | None:
        """Say how many names it loads from a message's start. None if it loads them anywhere."""
        return None

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        """Return the names on whose mention it loads a skill. *declared* is the skill's `name`."""
        return {host_name}

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        """Say whether the user has told it not to trust this project, or the working folder."""
        return False

    @abstractmethod
    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        """Say where this host looks now. Settings that cannot be read count as empty."""

    @abstractmethod
    def parse(self, payload: bytes) -> HookEvent:
        """Read what the hook got on stdin. Raises `UsageError` if it is not a JSON object."""

    @abstractmethod
    def render(
        self, event: HookEvent, context: str = "", notice: str = "", activated: Sequence[str] = ()
    ) -> bytes:
        """Return the hook's stdout: *context* for the model, and *notice* for the user."""


def is_inside(path: Path, folder: Path) -> bool:
    """Hosts refuse both a path outside their workspace and a link that leads out of it."""
    as_written = path.is_relative_to(folder) or path.is_relative_to(real(folder))
    return as_written and real(path).is_relative_to(real(folder))


def is_git_ignored(path: Path, folder: Path) -> bool:
    """Ask the repository around *folder*, if there is one. Without git, assume that it is."""
    command = ["git", "-C", str(folder), "check-ignore", "-q", "--no-index", str(path)]
    try:
        import subprocess

        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return True


class Listed(Struct, frozen=True):
    name: str
    description: str
    path: Path
    automatic: bool = True
    when_to_use: str = ""


class Listing(Struct, frozen=True):
    """The estimated size of a host's own list of skills, and what does not fit its budget."""

    characters: int
    slim_characters: int = 0
    cut: tuple[str, ...] = ()  # names listed without their whole description
    dropped: tuple[str, ...] = ()  # names not listed at all
    condition: str = ""  # such as "with a 200k-token window"

    @property
    def tokens(self) -> int:
        return self.characters // 4

    @property
    def tokens_saved(self) -> int:
        return max(0, self.characters - self.slim_characters) // 4


def fit(costs: Sequence[tuple[str, int]], budget: int) -> tuple[int, tuple[str, ...]]:
    """Take each (name, cost) that still fits. Return the amount spent and the names left out."""
    spent, left_out = 0, []
    for name, cost in costs:
        if spent + cost <= budget:
            spent += cost
        else:
            left_out.append(name)
    return spent, tuple(left_out)


class AgentHost(Host):
    """A host with its own settings, listing and transcripts: all but the JSON gateway."""

    program: str  # what the user types to start it
    mute_limit: str  # what the host can still load of a muted skill, and how to stop that
    slim_effect: str  # what is left of its listing under --slim

    @abstractmethod
    def folder(self, surroundings: Surroundings) -> Path:
        """Return the folder of the user's settings."""

    @abstractmethod
    def hook_file(self, site: Site) -> SettingsFile: ...

    @abstractmethod
    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring: ...

    @abstractmethod
    def installed(self, site: Site) -> HookCommand | None:
        """Return the command that the settings at *site* run on a message, if it is SEA's."""

    @abstractmethod
    def lacks_events(self, site: Site, command: HookCommand) -> bool:
        """Say whether the installed hook misses events that `sea connect` would now add."""

    @abstractmethod
    def test_payload(self, message: str, cwd: Path) -> bytes: ...

    def process_arguments(self, command: HookCommand) -> list[str]:
        """Return the process that the host starts to run *command*."""
        return command.arguments

    @abstractmethod
    def steps(self, site: Site) -> list[str]:
        """Say what the user has to do before the host runs a new hook."""

    def steps_to_disconnect(self, site: Site) -> list[str]:
        """Say what the user has to do once the hook, which is still there, is removed."""
        return []

    @abstractmethod
    def obstacle(self, site: Site) -> str | None:
        """Say what in the host's settings keeps an installed hook from running, and the fix."""

    @abstractmethod
    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        """Estimate its listing of these skills without --slim; several, if the model decides."""

    @abstractmethod
    def transcripts(self, surroundings: Surroundings) -> list[Path]: ...

    @abstractmethod
    def read_transcript(self, path: Path, tally: Tally) -> Iterator[Exchange]:
        """Yield the exchanges in order, in flat memory. Faults are counted, never raised."""


def group(handler: Mapping[str, object], matcher: str | None = None) -> dict[str, Any]:
    return ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]}


class CommandHookHost(AgentHost):
    shell: Shell = "powershell" if os.name == "nt" else "sh"
    message_event = "UserPromptSubmit"
    tool_event = "PostToolUse"
    tools: ClassVar[Mapping[str, ToolKind]]
    kept_turns: int | None = None

    @abstractmethod
    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        """Return the skills that a call of one of the agent's tools loads."""

    @abstractmethod
    def transcript_steps(self, path: Path, tally: Tally) -> Iterator[Step]:
        """Yield the prompts, replies, loads and tool calls of a transcript, in order."""

    def read_transcript(self, path: Path, tally: Tally) -> Iterator[Exchange]:
        return gather(self.transcript_steps(path, tally))

    def loads_itself(self, message: str) -> tuple[str, ...]:
        """Return the names in *message* that the host takes as a request for a skill."""
        return ()

    def parse(self, payload: bytes) -> HookEvent:
        fields = read_payload(payload)
        # A subagent comes under its parent's session, and shares none of its context.
        session, subagent = text_at(fields, "session_id"), text_at(fields, "agent_id")
        event = HookEvent(
            "other",
            name=text_at(fields, "hook_event_name") or self.message_event,
            conversation=(f"{session}/{subagent}" if subagent else session) or None,
            cwd=path_at(fields, "cwd"),
            transcript=None if subagent else path_at(fields, "transcript_path"),
            from_person=False,
            kept_turns=self.kept_turns,
            subagent=Subagent(session, text_at(fields, "agent_type")) if subagent else None,
            call_id=text_at(fields, "tool_use_id") or text_at(fields, "timestamp"),
        )
        if event.name == self.message_event:
            source = text_at(fields, "source")
            is_request = source in _PERSON_SOURCES + _TIMER_SOURCES
            message = own_words(text_at(fields, "prompt")) if is_request else ""
            return event.but(
                kind="message",
                message=message,
                from_person=source in _PERSON_SOURCES and not subagent and bool(message),
                host_loads=self.loads_itself(message),
            )
        if event.name == "SessionStart":
            return event.but(kind=_SESSION_SOURCES.get(text_at(fields, "source"), "other"))
        if event.name == "SessionEnd" and text_at(fields, "reason") == "clear":
            return event.but(kind="end")
        return self.parse_work(event, fields)

    def parse_work(self, event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
        """Read the events of the agent's own work into *event*, which has the common fields."""
        if event.name != self.tool_event:
            return event
        tool, arguments = text_at(fields, "tool_name"), dig(fields, "tool_input")
        event = with_call(event, self.tools.get(tool), arguments)
        used = self.skills_used(tool, arguments, event.cwd)
        if not used:
            return event
        # A command line may do more than read the skill.
        return event.but(kind="tool" if event.command else "skill_loaded", used=used)

    def render(
        self, event: HookEvent, context: str = "", notice: str = "", activated: Sequence[str] = ()
    ) -> bytes:
        answer: dict[str, object] = {}
        if context:
            answer["hookSpecificOutput"] = {
                "hookEventName": event.name,
                "additionalContext": encodable(context),
            }
        if notice:
            answer["systemMessage"] = encodable(notice)
        return msgspec.json.encode(answer) if answer else b""

    def handler(self, command: HookCommand, timeout: int) -> dict[str, object]:
        return {"type": "command", **command.handler_fields(self.shell), "timeout": timeout}

    def process_arguments(self, command: HookCommand) -> list[str]:
        if isinstance(command.written, tuple) or (os.name == "nt" and not command.written):
            return command.arguments
        line = command.written or command.shell(self.shell)
        sh = shutil.which("sh") if os.name == "nt" else "/bin/sh"
        if sh and "powershell" not in (self.shell, command.written_for):
            return [sh, "-c", line]
        return [shutil.which("pwsh") or "powershell", "-NoProfile", "-Command", line]

    def installed(self, site: Site) -> HookCommand | None:
        handlers = sea_handlers(read_settings(self.hook_file(site).path))
        return next((command for path, command in handlers if path[1] == self.message_event), None)

    def lacks_events(self, site: Site, command: HookCommand) -> bool:
        settings = read_settings(self.hook_file(site).path)
        entries = self.wiring(site, command, timeout_s=0).hook
        return any(isinstance(each, Handlers) and each.is_wider_than(settings) for each in entries)

    def test_payload(self, message: str, cwd: Path) -> bytes:
        fields = {"hook_event_name": self.message_event, "session_id": "sea-test"}
        return msgspec.json.encode(
            fields | {"cwd": encodable(str(cwd)), "prompt": encodable(message)}
        )
