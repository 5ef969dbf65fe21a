"""From what a host's settings hold now to what they should hold."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from sea.config import Settings
from sea.errors import ConfigError
from sea.hosts.host import AgentHost
from sea.hosts.settings import SettingsFile
from sea.hosts.wiring import Entry, HookCommand, Site, Wiring
from sea.manage.connect.check import Connection, why_unusable
from sea.manage.connect.files import Backups, FileChange, plan_change, without
from sea.store.home import Home
from sea.text.files import read_if_present

_SHORTEST_TIMEOUT_S = 15


@dataclass(frozen=True, slots=True)
class Options:
    observe: bool = False
    slim: bool = False
    mcp: bool = False


def host_timeout_s(settings: Settings) -> int:
    """The hook keeps its own deadline. The host's is a backstop, with room for later changes."""
    judging = settings.judge.timeout_s if settings.judge.when == "before" else 0
    return max(
        _SHORTEST_TIMEOUT_S, math.ceil(3 * settings.routing.deadline_ms / 1000 + judging + 2)
    )


class Planner:
    """Plans one host's connection at one site. It reads files, and writes none."""

    def __init__(self, home: Home, host: AgentHost, site: Site) -> None:
        self.home, self.host, self.site = home, host, site
        self.installed = host.installed(site)

    def connection(self, options: Options, timeout_s: int) -> tuple[HookCommand, list[FileChange]]:
        """Return the command to install, and the changes that leave exactly *options* on."""
        command = HookCommand.of(self.host.name, str(self.home))
        had = self.installed
        if (
            had
            and had.written
            and not why_unusable(Connection(self.host, self.site, had), self.home)
        ):
            command = replace(had, home=command.home)  # the home is for an MCP server's entry
        command = command.with_flags(observe=options.observe, slim=options.slim)
        wiring = self.host.wiring(self.site, command, timeout_s)
        if command.slim and self._shrunk_by_user(wiring):
            command = command.with_flags(observe=options.observe, slim=False)
            wiring = self.host.wiring(self.site, command, timeout_s)
        wanted = [*wiring.hook, *[wiring.slim] * command.slim, *[wiring.mcp] * options.mcp]
        own = [FileChange(at, read_if_present(at), data) for at, data in wiring.own_files.items()]
        return command, _real([*own, *self._changes(wiring, wanted)])

    def disconnection(self) -> list[FileChange]:
        command = HookCommand.of(self.host.name, str(self.home))
        wiring = self.host.wiring(self.site, command, _SHORTEST_TIMEOUT_S)
        changes = self._changes(wiring, wanted=[])
        settings = changes[0].new or b""
        # Another scope's connection may still load them.
        unused = [at for at in wiring.own_files if at.parent.name.encode() not in settings]
        return _real([*changes, *(FileChange(at, read_if_present(at), None) for at in unused)])

    def _changes(self, wiring: Wiring, wanted: list[Entry]) -> list[FileChange]:
        present, changes = self._present(wiring), []
        for file in dict.fromkeys(entry.file for entry in (*present, *wanted)):
            backups = self._backups(file)
            wanted_here = [entry for entry in wanted if entry.file == file]
            present_here = [entry for entry in present if entry.file == file]
            try:
                change = plan_change(file, backups, present=present_here, wanted=wanted_here)
                changes.append(replace(change, slim=wiring.slim in wanted_here))
            except ConfigError:
                # A broken file in which SEA has and wants nothing is no reason to refuse.
                if wanted_here or present_here != [wiring.mcp] or backups.receipt():
                    raise
        return changes

    def _present(self, wiring: Wiring) -> list[Entry]:
        # Either witness can be gone: the hook taken out by hand, or the SEA home deleted.
        witnesses = (self.installed, self._backups(wiring.slim.file).receipt())
        slim = any(witness and witness.slim for witness in witnesses)
        return [*wiring.hook, *[wiring.slim] * slim, wiring.mcp]

    def _shrunk_by_user(self, wiring: Wiring) -> bool:
        file = wiring.slim.file
        present = [entry for entry in self._present(wiring) if entry.file == file]
        unconnected = without(present, file, read_if_present(file.path), self._backups(file))
        return wiring.slim.holds(file.open(unconnected))

    def _backups(self, file: SettingsFile) -> Backups:
        return Backups.of(self.home.backups, self.host.name, file.path, self.site.project)


def _real(changes: list[FileChange]) -> list[FileChange]:
    return [change for change in changes if change.old != change.new]
