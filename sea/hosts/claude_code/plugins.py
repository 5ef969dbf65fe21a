"""Claude Code's plugins: from a marketplace, from the user's account, or in a folder of skills."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sea.hosts.roots import OriginKind, Root
from sea.hosts.settings.file import read_settings
from sea.hosts.values import dig, list_at, mapping_at, path_at, text_at, texts_at

_MANIFEST = ".claude-plugin/plugin.json"
_AMONG_SKILLS = "@skills-dir"  # the marketplace in the key of a plugin that was not installed


@dataclass(frozen=True, slots=True)
class Plugin:
    key: str  # under `enabledPlugins`
    folder: Path
    entry: Mapping[str, Any] = field(default_factory=dict)  # what its marketplace says of it
    on_by_default: bool = False
    kind: OriginKind = "plugin"

    def roots(self) -> Iterator[Root]:
        manifest = read_settings(self.folder / _MANIFEST)
        name = text_at(manifest, "name") or self.key.partition("@")[0]
        for path in dict.fromkeys(self._skill_folders(manifest)):
            is_skill = _holds_skill(path)  # and is then known by its `name`
            depth = 0 if is_skill else 1
            yield Root(path, self.kind, name, f"{name}:", depth, names_by_folder=not is_skill)
        for written, command in self._commands(manifest):
            if os.path.lexists(path := self.folder / written):
                own_name = (command or path.stem) * (path.suffix == ".md")
                yield Root(path, self.kind, name, f"{name}:{own_name}", commands=True)

    def _commands(self, manifest: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Yield each folder or file of commands, and the name that a file is given, if any."""
        if "commands" not in manifest:
            yield "commands", ""
        for source in (manifest, self.entry):
            yield from ((each, "") for each in texts_at(source, "commands"))
            for name, command in mapping_at(source, "commands").items():
                yield from ((each, name) for each in texts_at(command, "source"))

    def _skill_folders(self, manifest: Mapping[str, Any]) -> list[Path]:
        listed = [self.folder / each for each in texts_at(self.entry, "skills")]
        source = path_at(self.entry, "source") or path_at(self.entry, "relativeSource")
        if listed and source == Path():  # plugins that share a marketplace's folder pick from it
            return listed
        declared = [*(self.folder / each for each in texts_at(manifest, "skills")), *listed]
        usual = self.folder / "skills"
        if declared or os.path.lexists(usual) or self.key.endswith(_AMONG_SKILLS):
            return [usual, *declared]
        return [self.folder if _holds_skill(self.folder) else usual]


def installed_plugins(folder: Path, project_folders: Collection[Path]) -> Iterator[Plugin]:
    """Yield those in *folder* that are installed for the user, or for this project."""
    plugins = mapping_at(read_settings(folder / "installed_plugins.json"), "plugins")
    markets = read_settings(folder / "known_marketplaces.json")
    for key, written in plugins.items():
        installs = list_at(written) or [written]  # the file's first version held no lists
        here = [each for each in installs if path_at(each, "projectPath") in project_folders]
        for install in (here or [each for each in installs if not dig(each, "projectPath")])[:1]:
            name, _, market = key.partition("@")
            entry = _entry(name, markets.get(market)) or mapping_at(install, "entryDeclarations")
            if path := _loaded_from(install, dig(markets, market, "source")):
                yield Plugin(key, path, entry)


def synced_plugins(account: Path) -> Iterator[Plugin]:
    """An update lies beside the plugin as NAME~gN, and the manifest says which is in use."""
    for entry in list_at(read_settings(account / "manifest.json"), "plugins"):
        name = text_at(entry, "name")
        folders = (f"{name}~g{dig(entry, 'generation')}", name, text_at(entry, "pluginId"))
        present = (account / each for each in folders if each and os.path.lexists(account / each))
        if folder := next(present, None):
            is_on = read_settings(folder / _MANIFEST).get("defaultEnabled") is not False
            yield Plugin(f"{name}@synced", folder, on_by_default=is_on)


def plugins_among_skills(root: Root) -> Iterator[Plugin]:
    """A folder with a manifest is a plugin, without being installed."""
    try:
        names = sorted(os.listdir(root.path))  # noqa: PTH208 - thousands, on every scan
    except (OSError, ValueError):
        return
    kind: OriginKind = "project" if root.kind == "project" else "plugin"
    parent = str(root.path)
    for folder in (each for each in names if os.access(f"{parent}/{each}/{_MANIFEST}", os.F_OK)):
        manifest = read_settings(root.path / folder / _MANIFEST)
        key = f"{text_at(manifest, 'name') or folder}{_AMONG_SKILLS}"
        is_on = manifest.get("defaultEnabled") is not False
        yield Plugin(key, root.path / folder, on_by_default=is_on, kind=kind)


def _entry(name: str, market: object) -> Mapping[str, Any]:
    folder = path_at(market, "installLocation")
    listing = read_settings(folder / ".claude-plugin/marketplace.json") if folder else {}
    return next((each for each in list_at(listing, "plugins") if dig(each, "name") == name), {})


def _loaded_from(install: object, source: object) -> Path | None:
    """A plugin of a marketplace on this disk is loaded where it lies, not from the cache."""
    market = path_at(source, "path") if text_at(source, "source") == "directory" else None
    inside = path_at(install, "entryDeclarations", "relativeSource")
    return market / inside if market and inside else path_at(install, "installPath")


def _holds_skill(folder: Path) -> bool:
    return os.path.lexists(folder / "SKILL.md")
