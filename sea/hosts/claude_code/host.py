"""Claude Code's hooks and settings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from sea.hosts.claude_code import packages, skills, transcripts
from sea.hosts.command import HookCommand, mcp_server
from sea.hosts.command_hooks import CommandHookHost, group
from sea.hosts.events import HookEvent, SkillUse
from sea.hosts.host import is_inside
from sea.hosts.listing import Listed, Listing
from sea.hosts.roots import SkillSearch
from sea.hosts.settings.file import SettingsFile
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import Exchange, Message, Rows, Tally, gather
from sea.hosts.values import strongest
from sea.hosts.wiring import Handlers, McpServer, Setting, Site, Wiring

_MOST_STACKED = 6  # skills that one message can load by name


class ClaudeCode(CommandHookHost):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    shell = "any"  # on Windows it uses Git Bash if that is installed, and else PowerShell
    cap = 10_000
    acts_on_features = True
    mute_limit = (
        "Claude Code still lists a muted skill, and loads it on /name or at the model's wish. "
        'To stop that, set it to "off" under "skillOverrides", or disable its plugin.'
    )
    slim_effect = "The names stay listed, and the descriptions go."

    def folder(self, surroundings: Surroundings) -> Path:
        return skills.claude_folder(surroundings)

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return skills.skill_search(surroundings, project_root)

    def length(self, text: str) -> int:
        """It counts as JavaScript does, in UTF-16 units."""
        return len(text.encode("utf-16-le", "replace")) // 2

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        return is_inside(path, self.session_folder(surroundings))

    def session_folder(self, surroundings: Surroundings) -> Path:
        return surroundings.folder("CLAUDE_PROJECT_DIR", surroundings.cwd)

    def packages_entered(
        self, event: HookEvent, surroundings: Surroundings, known: Collection[str], since: int
    ) -> list[str]:
        return packages.entered(event, surroundings.cwd, known, since)

    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        return transcripts.skills_used(tool, arguments, cwd)

    def loads_itself(self, message: str) -> tuple[str, ...]:
        words = message.split(maxsplit=_MOST_STACKED)[:_MOST_STACKED]
        return tuple(word[1:] for word in takewhile(lambda word: word[0] == "/", words))

    def most_stacked(self, surroundings: Surroundings) -> int:
        """Under `claude -p` and the SDK, all after the first name is its arguments."""
        entry_point = surroundings.variable("CLAUDE_CODE_ENTRYPOINT") or ""
        return 1 if entry_point.startswith("sdk") else _MOST_STACKED

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        plugin, colon, _ = host_name.rpartition(":")
        short_name = host_name.removeprefix(skills.SYNCED)
        return {host_name, short_name, declared, plugin + colon + declared}

    def hook_file(self, site: Site) -> SettingsFile:
        folder = site.project / ".claude" if site.project else self.folder(site.surroundings)
        return SettingsFile(folder / "settings.json")

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        file = self.hook_file(site)
        handler = self.handler(command, timeout_s)
        groups = {
            "UserPromptSubmit": [group(handler)],
            "SessionStart": [group(handler)],
            "SessionEnd": [group(handler, "clear")],
            "PostToolUse": [
                group(handler, "Skill"),
                group(handler | {"if": "Read(//**/SKILL.md)"}, "Read"),
            ],
        }
        users_servers = skills.state_file(site.surroundings)
        servers = SettingsFile(site.project / ".mcp.json" if site.project else users_servers)
        return Wiring(
            hook=(Handlers(file, groups),),
            slim=Setting(file, ("skillListingBudgetFraction",), skills.SLIM_FRACTION),
            mcp=McpServer(servers, ("mcpServers", "sea"), {"type": "stdio"} | mcp_server(command)),
        )

    def steps(self, site: Site) -> list[str]:
        where = f" in {site.project} itself" if site.project else ""  # not in a folder below
        return [f"Start a new Claude Code session{where}, so that it reads the new settings."]

    def obstacle(self, site: Site) -> str | None:
        layers = skills.settings_layers(site.surroundings, site.project)
        for key in ("disableAllHooks", "allowManagedHooksOnly"):
            if strongest(layers, key):
                return f'Claude Code\'s settings have "{key}", so it skips the hook. Remove that.'
        return None

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        layers = skills.settings_layers(site.surroundings, site.project)
        return tuple(skills.listings(layers, listed))

    def transcripts(self, surroundings: Surroundings) -> list[Path]:
        return sorted(self.folder(surroundings).glob("projects/*/*.jsonl"))

    def messages_backwards(self, rows: Rows) -> Iterator[Message]:
        return transcripts.messages_backwards(rows)

    def read_transcript(self, path: Path, tally: Tally) -> Iterator[Exchange]:
        return gather(transcripts.steps_in(path, tally))
