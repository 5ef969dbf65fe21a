"""Codex's hooks and settings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sea.hosts.codex import skills, transcripts
from sea.hosts.codex.trust import Trust, trust_in_hooks
from sea.hosts.command import HookCommand, mcp_server
from sea.hosts.command_hooks import CommandHookHost, group
from sea.hosts.events import SkillUse, skills_in_command
from sea.hosts.host import is_inside
from sea.hosts.listing import Listed, Listing
from sea.hosts.roots import SkillSearch
from sea.hosts.settings.file import SettingsFile, read_settings
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import Exchange, Message, Rows, Tally, gather
from sea.hosts.values import list_at, mapping_at, strongest, texts_at
from sea.hosts.wiring import Handlers, McpServer, Setting, Site, Wiring, sea_handlers

_MENTION = re.compile(r"\$([\w-]+(?::[\w-]+)*)")
_TRUST = "Run /hooks in Codex and trust SEA's hooks. Until then Codex skips them without a word."
_UNLESS_TRUSTED: dict[Trust, str] = {
    "untrusted": _TRUST,
    "modified": f"SEA's hooks have changed since you trusted them. {_TRUST}",
    "disabled": "One of SEA's hooks is switched off in Codex. Run /hooks there to switch it on.",
}


class Codex(CommandHookHost):
    name = "codex"
    title = "Codex CLI"
    program = "codex"
    cap = 10_000
    how_to_read = "in full (in parts, if the output is cut)"  # at 10 kB, for some models
    needs_unique_names = True
    mute_limit = (
        "Codex still loads a muted skill on $name, and the model can still read its file. "
        "To stop that, disable it under [[skills.config]] in config.toml."
    )
    slim_effect = "Codex lists only names and paths, so the whole list goes. $name still works."

    def folder(self, surroundings: Surroundings) -> Path:
        return skills.codex_folder(surroundings)

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        return skills.is_distrusted(surroundings, project_root)

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return skills.skill_search(surroundings, project_root)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Its own sandboxes let a command read anywhere. A profile of the user's may not."""
        layers = skills.config_layers(surroundings, project_root)
        if strongest(layers, "features", "shell_tool") is False:
            return False
        is_built_in = str(strongest(layers, "default_permissions") or ":").startswith(":")
        return is_built_in or is_inside(path, surroundings.cwd)

    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        command = "\n".join(texts_at(arguments, "command"))
        return skills_in_command(command, cwd) if tool == "Bash" else ()

    def loads_itself(self, message: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_MENTION.findall(message)))

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        return {skills.name_in_codex(host_name, real_path)}

    def hook_file(self, site: Site) -> SettingsFile:
        folder = site.project / ".codex" if site.project else self.folder(site.surroundings)
        return SettingsFile(folder / "hooks.json")

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        file = self.hook_file(site)
        config = SettingsFile(file.path.with_name("config.toml"), "toml")
        handler = self.handler(command, timeout_s)
        groups = {
            "UserPromptSubmit": [group(handler)],
            "SessionStart": [group(handler)],
            "PostToolUse": [group(handler, "Bash")],
        }
        return Wiring(
            hook=(Handlers(file, groups),),
            slim=Setting(config, ("skills", "include_instructions"), False),
            mcp=McpServer(config, ("mcp_servers", "sea"), mcp_server(command)),
        )

    def steps(self, site: Site) -> list[str]:
        project = ["Trust this project in Codex, if you have not."] if site.project else []
        return [*project, _TRUST]

    def steps_to_disconnect(self, site: Site) -> list[str]:
        settings = read_settings(self.hook_file(site).path)
        last = {
            (event, len(groups) - 1)
            for event in mapping_at(settings, "hooks")
            if (groups := list_at(settings, "hooks", event))
        }
        if all(path[1:3] in last for path, _ in sea_handlers(settings)):
            return []
        return ["Run /hooks in Codex: the hooks that stood after SEA's need your trust again."]

    def obstacle(self, site: Site) -> str | None:
        layers = skills.config_layers(site.surroundings, site.project)
        if strongest(layers, "features", "hooks") is False:
            return "Codex's config.toml has hooks = false under [features]. Remove that."
        found = set(
            trust_in_hooks(self.hook_file(site).path, skills.read_config(site.surroundings))
        )
        return next((advice for trust, advice in _UNLESS_TRUSTED.items() if trust in found), None)

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        return (skills.listing(skills.read_config(site.surroundings), listed),)

    def transcripts(self, surroundings: Surroundings) -> list[Path]:
        return sorted(self.folder(surroundings).glob("*sessions/**/rollout-*.jsonl"))

    def messages_backwards(self, rows: Rows) -> Iterator[Message]:
        return transcripts.messages_backwards(rows)

    def transcript_base(self, path: Path) -> tuple[str, int] | None:
        return transcripts.base_of(path)

    def read_transcript(self, path: Path, tally: Tally) -> Iterator[Exchange]:
        return gather(transcripts.steps_in(path, tally))
