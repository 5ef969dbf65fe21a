"""The entries that connect SEA to a host. Each can be added, and taken out again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from sea.hosts.command import HookCommand, is_mcp_server
from sea.hosts.settings.document import Document, KeyPath
from sea.hosts.settings.file import SettingsFile
from sea.hosts.surroundings import Surroundings
from sea.hosts.values import list_at, mapping_at, text_at, texts_at


@dataclass(frozen=True, slots=True)
class Site:
    """Whose settings are meant: the user's, or those of the project at `project`."""

    surroundings: Surroundings
    project: Path | None = None

    @property
    def scope(self) -> str:
        return "project" if self.project else "user"


class Entry(Protocol):
    @property
    def file(self) -> SettingsFile: ...

    def add(self, document: Document) -> None:
        """Add it, or bring it up to date where it stands."""

    def remove(self, document: Document, before: Document | None) -> None:
        """Take it out if it is there. *before* is the file without SEA, if that is known."""


@dataclass(frozen=True, slots=True)
class Wiring:
    hook: tuple[Entry, ...]
    slim: Setting
    mcp: McpServer
    own_files: Mapping[Path, bytes] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Setting:
    file: SettingsFile
    path: KeyPath
    value: object

    def holds(self, document: Document) -> bool:
        return bool(document.get(self.path) == self.value)

    def add(self, document: Document) -> None:
        document.put(self.path, self.value)

    def remove(self, document: Document, before: Document | None) -> None:
        if self.holds(document):
            document.restore(self.path, before)


@dataclass(frozen=True, slots=True)
class McpServer(Setting):
    def holds(self, document: Document) -> bool:
        return is_mcp_server(document.get(self.path))

    def add(self, document: Document) -> None:
        if self.holds(document):  # keeps what the user added to it
            _merge(document, self.path, self.value)
        else:
            document.put(self.path, self.value)


def _merge(document: Document, path: KeyPath, value: object) -> None:
    if isinstance(value, dict) and isinstance(document.get(path), dict):
        for key, each in value.items():
            _merge(document, (*path, key), each)
    else:
        document.put(path, value)


@dataclass(frozen=True, slots=True)
class Handlers:
    """SEA's handlers under `hooks`: for each event, groups of one handler."""

    file: SettingsFile
    groups: Mapping[str, list[dict[str, Any]]]

    def add(self, document: Document) -> None:
        # In place, and else at the end, since Codex keys its trust on positions in the lists.
        stale = dict(sea_handlers(document.data))
        for event, groups in self.groups.items():
            for group in groups:
                matcher = group.get("matcher")
                same = (at for at in stale if document.get((*at[:3], "matcher"), None) == matcher)
                if path := next((at for at in same if at[1] == event), None):
                    del stale[path]
                    document.put(path, _updated(document.get(path), group["hooks"][0]))
                else:
                    document.put(("hooks", event, len(document.list_at(("hooks", event)))), group)
        for path in reversed(stale):
            _remove_handler(document, path, None)

    def remove(self, document: Document, before: Document | None) -> None:
        for path, _ in reversed(list(sea_handlers(document.data))):
            _remove_handler(document, path, before)


def _updated(handler: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """A handler of the user's own keeps all but its flags, if the user's command is to stay."""
    old, new = _command_in(handler), _command_in(wanted)
    if old and new and old.written and new.written:
        kept = old.with_flags(observe=new.observe, slim=new.slim)
        return handler | kept.handler_fields("sh")
    return {key: value for key, value in handler.items() if key != "args"} | wanted


def _command_in(handler: object) -> HookCommand | None:
    command = text_at(handler, "command")
    if arguments := texts_at(handler, "args"):  # Claude Code then starts it without a shell
        return HookCommand.from_arguments([command, *arguments])
    return HookCommand.from_shell(command, text_at(handler, "shell"))


def _remove_handler(document: Document, path: KeyPath, before: Document | None) -> None:
    alone = len(document.get(path[:-1])) == 1
    document.remove(path[:-2] if alone else path, before)


def sea_handlers(settings: Mapping[str, Any]) -> Iterator[tuple[KeyPath, HookCommand]]:
    for event in mapping_at(settings, "hooks"):
        for group_index, group in enumerate(list_at(settings, "hooks", event)):
            for index, handler in enumerate(list_at(group, "hooks")):
                if command := _command_in(handler):
                    yield ("hooks", event, group_index, "hooks", index), command
