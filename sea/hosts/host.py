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

from sea.hosts.documents import Dialect
from sea.hosts.events import EventKind, HookEvent, SkillUse, Subagent, read_payload
from sea.hosts.prompts import own_words
from sea.hosts.settings import SettingsFile, dig, path_at, read_settings, text_at
from sea.hosts.surroundings import SkillSearch, Surroundings
from sea.hosts.tool_calls import ToolKind, with_call
from sea.hosts.transcripts import (
    Exchange,
    Message,
    ReadStats,
    Rows,
    Step,
    exchanges_from,
    first_prompt,
)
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
    cap: int = 100_000  # the host cuts a longer answer of the hook; in the units of `length`
    # Whether it applies `allowed-tools`, `$ARGUMENTS` and the like, which a pasted skill loses.
    acts_on_features: bool = False
    how_to_read = "in full"  # ends SEA's order to read a skill's file
    # Whether a mention loads nothing when two of its skills have that name.
    needs_unique_names: bool = False

    def length(self, text: str) -> int:
        return size(text)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Say whether the agent can open *path* without asking the user. In doubt, it cannot."""
        return False

    def session_folder(self, surroundings: Surroundings) -> Path:
        """Return the folder that the session started in, whose skills and settings apply."""
        return surroundings.cwd

    def packages_entered(
        self, event: HookEvent, surroundings: Surroundings, known: Collection[str], since: int
    ) -> list[str]:
        """Return the subfolders with skills of their own that *event* enters, less the *known*.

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
        """Return how many `/name`s at a message's start it loads, or None if position is free."""
        return None

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        """Return the names by which a user can have it load a skill. *declared* is its `name`."""
        return {host_name}

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        """Say whether the user has told it not to trust this project, or the working folder."""
        return False

    @abstractmethod
    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        """Return where it looks for skills. Settings that cannot be read count as empty."""

    @abstractmethod
    def parse(self, payload: bytes) -> HookEvent:
        """Read what the hook got on stdin. Raises `UsageError` if it is not a JSON object."""

    def render(
        self, event: HookEvent, context: str = "", notice: str = "", activated: Sequence[str] = ()
    ) -> bytes:
        """Return the hook's stdout: *context* for the model, and *notice* for the user.

        The default is SEA's own format, which has no notice.
        """
        answer = {"context": encodable(context), "activated": list(map(encodable, activated))}
        return msgspec.json.encode(answer) + b"\n"


def is_inside(path: Path, folder: Path) -> bool:
    """Hosts refuse both a path outside their workspace and a link that leads out of it."""
    as_written = path.is_relative_to(folder) or path.is_relative_to(real(folder))
    return as_written and real(path).is_relative_to(real(folder))


def is_git_ignored(path: Path, folder: Path) -> bool:
    """Ask the repository around *folder*, if there is one. Without git, assume it is ignored."""
    import subprocess

    command = ["git", "-C", str(folder), "check-ignore", "-q", "--no-index", str(path)]
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return True


class Listed(Struct, frozen=True):
    """A skill, as far as a host's own list of skills shows it."""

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


def fit_in_budget(costs: Sequence[tuple[str, int]], budget: int) -> tuple[int, tuple[str, ...]]:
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
    def test_payload(self, message: str, cwd: Path) -> bytes:
        """Return what the host would send its hook for *message*."""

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
        """Estimate its listing of these skills without --slim: one for each budget it may have."""

    @abstractmethod
    def transcripts(self, surroundings: Surroundings) -> list[Path]: ...

    @abstractmethod
    def read_transcript(self, path: Path, stats: ReadStats) -> Iterator[Exchange]:
        """Yield the exchanges in order, in flat memory. Faults are counted, never raised."""


class CommandHookHost(AgentHost):
    """A host whose settings name a shell command for each event."""

    hook_file_name = "settings.json"
    hook_syntax: Dialect = "json"
    # The events that SEA's hook runs on, each with a matcher for each group ("" matches all).
    hook_events: ClassVar[Mapping[str, Sequence[str]]]
    distrusts_changed_hooks = False  # the user must approve a handler again once its line changes
    transcript_glob: str  # within `folder`
    shell: Shell = "powershell" if os.name == "nt" else "sh"
    message_event = "UserPromptSubmit"
    tool_event = "PostToolUse"
    tools: ClassVar[Mapping[str, ToolKind]]
    kept_turns: int | None = None

    @abstractmethod
    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        """Return the skills that a call of one of the agent's tools loads."""

    @abstractmethod
    def transcript_steps(self, path: Path, stats: ReadStats) -> Iterator[Step]:
        """Yield the prompts, replies, loads and tool calls of a transcript, in order."""

    def transcripts(self, surroundings: Surroundings) -> list[Path]:
        return sorted(self.folder(surroundings).glob(self.transcript_glob))

    def read_transcript(self, path: Path, stats: ReadStats) -> Iterator[Exchange]:
        return exchanges_from(self.transcript_steps(path, stats))

    def loads_itself(self, message: str) -> tuple[str, ...]:
        """Return the names in *message* that the host takes as a request for a skill."""
        return ()

    def parse(self, payload: bytes) -> HookEvent:
        fields = read_payload(payload)
        # A subagent has its parent's session id but not its context, so it is a new conversation.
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
        return self.parse_tool_event(event, fields)

    def parse_tool_event(self, event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
        """Add a tool call's or a subagent's fields to *event*, which has the common ones."""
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

    def hook_file(self, site: Site) -> SettingsFile:
        project = site.project
        folder = project / f".{self.program}" if project else self.folder(site.surroundings)
        return SettingsFile(folder / self.hook_file_name, self.hook_syntax)

    def handlers(self, site: Site, command: HookCommand, timeout: int, **more: str) -> Handlers:
        """Return the settings that run *command* on each of `hook_events`."""

        def group(event: str, matcher: str) -> dict[str, Any]:
            fields = command.handler_fields(self.shell, at_start=event == "SessionStart")
            handler = {"type": "command", **more, **fields, "timeout": timeout}
            return ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]}

        events = self.hook_events.items()
        groups = {event: [group(event, each) for each in matchers] for event, matchers in events}
        return Handlers(self.hook_file(site), groups, self.distrusts_changed_hooks)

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
        hook = self.wiring(site, command, timeout_s=0).hook
        return isinstance(hook, Handlers) and hook.is_wider_than(settings)

    def test_payload(self, message: str, cwd: Path) -> bytes:
        fields = {"hook_event_name": self.message_event, "session_id": "sea-test"}
        return msgspec.json.encode(
            fields | {"cwd": encodable(str(cwd)), "prompt": encodable(message)}
        )
