"""Gemini CLI's hooks and settings."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sea.hosts.command import HookCommand, mcp_server
from sea.hosts.command_hooks import CommandHookHost, group
from sea.hosts.events import SkillUse
from sea.hosts.gemini import skills, transcripts
from sea.hosts.host import is_git_ignored, is_inside
from sea.hosts.listing import Listed, Listing
from sea.hosts.roots import SkillSearch
from sea.hosts.settings.file import SettingsFile
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import Exchange, Message, Rows, Tally, gather
from sea.hosts.values import strongest, texts_at
from sea.hosts.wiring import Handlers, McpServer, Setting, Site, Wiring


class Gemini(CommandHookHost):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    message_event = "BeforeAgent"
    tool_event = "AfterTool"
    kept_turns = 5  # it gives no usable sign of compaction
    mute_limit = (
        "Unless --slim is on, Gemini CLI still lists a muted skill and can activate it. "
        'To stop that, add it to "skills.disabled".'
    )
    slim_effect = "Gemini CLI cannot list names alone, so the whole list goes. $name still works."

    def folder(self, surroundings: Surroundings) -> Path:
        return skills.gemini_folder(surroundings)

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        folders = surroundings.folders_up_to(project_root)[0], project_root
        return any(skills.is_distrusted(surroundings, each) for each in folders)

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return skills.skill_search(surroundings, project_root)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Only `read_file` counts, since `activate_skill` is missing under -p and --slim."""
        workspace = surroundings.cwd
        if not is_inside(path, workspace) or os.path.lexists(workspace / ".geminiignore"):
            return False
        return not is_git_ignored(path, workspace)

    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        return transcripts.skills_used(tool, arguments, cwd)

    def hook_file(self, site: Site) -> SettingsFile:
        folder = site.project / ".gemini" if site.project else self.folder(site.surroundings)
        return SettingsFile(folder / "settings.json", "jsonc")

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        file = self.hook_file(site)
        handler = {"type": "command", "name": "sea"} | self.handler(command, timeout_s * 1000)
        groups = {
            "BeforeAgent": [group(handler)],
            "SessionStart": [group(handler)],
            "SessionEnd": [group(handler, "clear")],
            "AfterTool": [group(handler, "activate_skill|read_file")],
        }
        return Wiring(
            hook=(Handlers(file, groups),),
            slim=Setting(file, ("skills", "enabled"), False),
            mcp=McpServer(file, ("mcpServers", "sea"), mcp_server(command)),
        )

    def steps(self, site: Site) -> list[str]:
        where = (
            f" in {site.project}, and expect one warning about a new hook" if site.project else ""
        )
        return [f"Start a new Gemini CLI session{where}. It runs hooks only in trusted folders."]

    def obstacle(self, site: Site) -> str | None:
        if site.project and skills.is_distrusted(site.surroundings, site.project):
            return f"Gemini CLI distrusts {site.project}. Run /permissions there to trust it."
        layers = skills.settings_layers(site.surroundings, site.project)
        if strongest(layers, "hooksConfig", "enabled") is False:
            return 'Gemini CLI\'s settings have "hooksConfig.enabled" set to false. Remove that.'
        if any("sea" in texts_at(layer, "hooksConfig", "disabled") for layer in layers):
            return "SEA's hook is disabled in Gemini CLI. Run /hooks enable sea there."
        return None

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        return (skills.listing(listed),)

    def transcripts(self, surroundings: Surroundings) -> list[Path]:
        return sorted(self.folder(surroundings).glob("tmp/*/chats/session-*.jsonl"))

    def messages_backwards(self, rows: Rows) -> Iterator[Message]:
        return transcripts.messages_backwards(rows)

    def read_transcript(self, path: Path, tally: Tally) -> Iterator[Exchange]:
        return gather(transcripts.steps_in(path, tally))
