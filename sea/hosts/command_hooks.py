"""The hook format that Claude Code, Codex and Gemini CLI share."""

from __future__ import annotations

import os
import shutil
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from sea.hosts.agent_host import AgentHost
from sea.hosts.command import HookCommand, Shell
from sea.hosts.events import EventKind, HookEvent, SkillUse, read_payload
from sea.hosts.prompts import own_words
from sea.hosts.settings.file import read_settings
from sea.hosts.values import dig, path_at, text_at
from sea.hosts.wiring import Site, sea_handlers
from sea.text.encoding import encodable

_SESSION_SOURCES: dict[str, EventKind] = {
    "startup": "start",
    "clear": "start",
    "compact": "compact",
}
_PERSON_SOURCES = ("", "user", "sdk")
_TIMER_SOURCES = ("loop_wakeup", "schedule_wakeup")


def group(handler: Mapping[str, object], matcher: str | None = None) -> dict[str, Any]:
    return ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]}


class CommandHookHost(AgentHost):
    shell: Shell = "powershell" if os.name == "nt" else "sh"
    message_event = "UserPromptSubmit"
    tool_event = "PostToolUse"
    kept_turns: int | None = None

    @abstractmethod
    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        """Return the skills that a call of one of the agent's tools loads."""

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
            kept_turns=self.kept_turns,
        )
        if event.name == self.message_event:
            source = text_at(fields, "source")
            by_person = source in _PERSON_SOURCES and not subagent
            is_request = by_person or (source in _TIMER_SOURCES and not subagent)
            message = own_words(text_at(fields, "prompt")) if is_request else ""
            return replace(
                event,
                kind="message",
                message=message,
                from_person=by_person and bool(message),
                host_loads=self.loads_itself(message),
            )
        if event.name == self.tool_event:
            tool, arguments = text_at(fields, "tool_name"), dig(fields, "tool_input")
            files = (path_at(arguments, key) for key in ("file_path", "notebook_path"))
            event = replace(event, paths=tuple(filter(None, files)))
            used = self.skills_used(tool, arguments, event.cwd)
            return replace(event, kind="skill_loaded", used=used) if used else event
        if event.name == "SessionStart":
            return replace(event, kind=_SESSION_SOURCES.get(text_at(fields, "source"), "other"))
        if event.name == "SessionEnd" and text_at(fields, "reason") == "clear":
            return replace(event, kind="end")
        return event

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
        return orjson.dumps(answer) if answer else b""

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

    def test_payload(self, message: str, cwd: Path) -> bytes:
        fields = {"hook_event_name": self.message_event, "session_id": "sea-test"}
        return orjson.dumps(fields | {"cwd": encodable(str(cwd)), "prompt": encodable(message)})
