"""SEA's plugin for OpenClaw: its files, and its entries in openclaw.json."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from sea.bundled import HOOKS
from sea.errors import ConfigError
from sea.hosts.command import HookCommand
from sea.hosts.settings.document import MISSING, Document, KeyPath
from sea.hosts.settings.file import SettingsFile
from sea.text.files import storage_errors

PLUGIN_ID = "sea"
ENTRY = ("plugins", "entries", PLUGIN_ID)

_FILES = ("index.js", "openclaw.plugin.json", "package.json")
_LOAD_PATHS = ("plugins", "load", "paths")
_ALLOW = ("plugins", "allow")


def plugin_files(folder: Path) -> dict[Path, bytes]:
    """Return the plugin's files, for *folder*.

    They are copied, since OpenClaw refuses to start once a plugin's folder has moved away.
    """
    source = HOOKS / "openclaw"
    with storage_errors(source, "read"):
        return {folder / name: (source / name).read_bytes() for name in _FILES}


def connection_path(workspace: Path | None) -> tuple[str, ...]:
    """One plugin serves every agent, so a project's connection is keyed by its workspace."""
    return (*ENTRY, "config", *(("workspaces", str(workspace)) if workspace else ("command",)))


@dataclass(frozen=True, slots=True)
class Plugin:
    file: SettingsFile
    folder: Path
    workspace: Path | None
    command: HookCommand
    timeout_s: int

    def add(self, document: Document) -> None:
        if document.get(("plugins", "$include")) is not MISSING:
            raise ConfigError(
                f'{self.file.path} takes "plugins" from another file, which SEA does not edit. '
                f"Add the entries of {HOOKS / 'openclaw.json5'} to that file."
            )
        _include(document, _LOAD_PATHS, str(self.folder))
        if document.list_at(_ALLOW):  # an empty list allows all, and a first name would not
            _include(document, _ALLOW, PLUGIN_ID)
        document.put((*ENTRY, "enabled"), True)
        document.put((*ENTRY, "hooks", "allowConversationAccess"), True)
        document.put((*ENTRY, "hooks", "timeoutMs"), (self.timeout_s + 1) * 1000)
        document.put((*ENTRY, "config", "timeoutMs"), self.timeout_s * 1000)
        document.put(connection_path(self.workspace), self.command.arguments)

    def remove(self, document: Document, before: Document | None) -> None:
        own = connection_path(self.workspace)
        if document.get(own) is MISSING:
            return
        document.remove(own, None)
        if any(document.get((*ENTRY, "config", key), None) for key in ("command", "workspaces")):
            return
        # What another scope's connection left in *before* is no more the user's than this is.
        if before is not None and before.get((*ENTRY, "config", "timeoutMs")) is not MISSING:
            before = None
        if document.get(ENTRY) is not MISSING:
            document.restore(ENTRY, before)
        _exclude(document, _LOAD_PATHS, str(self.folder), before)
        if before is None or PLUGIN_ID not in before.list_at(_ALLOW):
            _exclude(document, _ALLOW, PLUGIN_ID, before)


def _expanded(document: Document, path: KeyPath) -> list[str]:
    """Settings that several machines share name the plugin's folder from `~`."""
    return [os.path.expanduser(str(each)) for each in document.list_at(path)]  # noqa: PTH111 - never raises


def _include(document: Document, path: KeyPath, item: str) -> None:
    if item not in (items := _expanded(document, path)):
        document.put((*path, len(items)), item)


def _exclude(document: Document, path: KeyPath, item: str, before: Document | None) -> None:
    if item in (items := _expanded(document, path)):
        document.remove((*path, items.index(item)), before)
