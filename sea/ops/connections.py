"""Which hosts are connected, by their settings alone."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from sea.hosts.host import AgentHost
from sea.hosts.registry import AGENT_HOSTS
from sea.hosts.settings import read_settings
from sea.hosts.wiring import HookCommand, Site
from sea.skills.scope import Scope


class Connection(Struct, frozen=True):
    host: AgentHost
    site: Site
    command: HookCommand
    problem: str | None = None  # with its fix

    @property
    def fix(self) -> str:
        """The command that installs it again as it is."""
        command = self.command
        flags = " --scope project" * bool(self.site.project)
        flags += " --observe" * command.observe + " --slim" * command.slim
        mcp = self.host.wiring(self.site, command.with_flags(observe=False, slim=False), 0).mcp
        flags += " --mcp" * mcp.is_in(read_settings(mcp.file.path))
        return f"sea connect {self.host.name}{flags}"

    @property
    def upgrade(self) -> str | None:
        """An older connection still works for messages, so this is no `problem`."""
        if not self.host.lacks_events(self.site, self.command):
            return None
        return f"To bring skills on tool calls and to subagents too, run: {self.fix}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "host": self.host.name,
            "scope": self.site.scope,
            "settings": str(self.host.hook_file(self.site).path),
            "command": self.command.arguments,
            "observe": self.command.observe,
            "slim": self.command.slim,
            "problem": self.problem,
            "upgrade": self.upgrade,
        }


def find_connections(scope: Scope) -> list[Connection]:
    """Return the user's connections and this project's. Reads settings, and runs nothing."""
    sites = [Site(scope.surroundings)]
    if scope.project:
        sites.append(Site(scope.surroundings, scope.project.root))
    return [
        Connection(host, site, command)
        for host in AGENT_HOSTS
        for site in sites
        if (command := host.installed(site))
    ]
