"""Where Claude Code finds skills and plugins, which it offers, and what its listing costs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from sea.hosts.host import Listed, Listing, fit_in_budget
from sea.hosts.settings import (
    dig,
    list_at,
    mapping_at,
    path_at,
    read_settings,
    read_uncached,
    subfolders,
    text_at,
    texts_at,
)
from sea.hosts.surroundings import FoundSkill, OriginKind, Root, SkillSearch, Surroundings
from sea.text.files import Stamp, file_stamp

SLIM_FRACTION = 0.0001  # the listing's budget under --slim, which leaves room for no description

_MANAGED = Path(
    {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": "C:/Program Files/ClaudeCode",
    }.get(sys.platform, "/etc/claude-code")
)
_SKILL_RULE = re.compile(r"Skill(?:\(/?(.*?)((?:[ :]|(?<=\())\*)?\))?")
SYNCED = "anthropic-skills:"  # before the full name of a skill from the user's claude.ai account
_DEFAULT_FRACTION = 0.01
# Characters of listing at the usual fraction.
_BUDGETS = {"with a 1M-token window": 30_000, "with a 200k-token window": 8_000}
_BUILT_IN_CHARACTERS = 6_400
_LONGEST_DESCRIPTION = 1_536

_MANIFEST = ".claude-plugin/plugin.json"
_AMONG_SKILLS = "@skills-dir"  # the marketplace in the key of a plugin that was not installed


def claude_folder(surroundings: Surroundings) -> Path:
    return surroundings.folder("CLAUDE_CONFIG_DIR", surroundings.user_home / ".claude")


def settings_layers(
    surroundings: Surroundings, project: Path | None, *, shared: bool = True
) -> list[dict[str, Any]]:
    """Return the settings that apply, the strongest last. The *shared* ones are in the project."""
    paths = [claude_folder(surroundings) / "settings.json"]
    if project:
        started = _started_in(surroundings, project)
        paths += [started / ".claude/settings.json"] * shared
        folders = filter(None, (started, project, surroundings.main_checkout))
        paths += [each / ".claude/settings.local.json" for each in folders]
    paths.append(_MANAGED / "managed-settings.json")
    with suppress(OSError):
        paths += sorted(_MANAGED.glob("managed-settings.d/*.json"))
    return [read_settings(path) for path in paths]


def search_skills(surroundings: Surroundings, project: Path | None) -> SkillSearch:
    folder, layers = claude_folder(surroundings), settings_layers(surroundings, project)
    users = _root(folder / "skills", "user", "claude")
    roots = [
        _root(_MANAGED / ".claude/skills", "user", "claude-managed"),
        users,
        *(_root(each, "project") for each in _in_project(surroundings, project, "skills")),
        *(
            _root(surroundings.cwd / each / ".claude/skills", "project").but(package=each)
            for each in surroundings.packages
        ),
        Root(_MANAGED / ".claude/commands", "user", "claude-managed", commands=True),
        Root(folder / "commands", "user", "claude", commands=True),
        *(
            Root(each, "project", commands=True)
            for each in _in_project(surroundings, project, "commands")
        ),
    ]
    disabled: dict[Root | Path, str] = {}  # why, by root, and by a skill in its plugin's own folder
    switches = _merged(layers, "enabledPlugins")
    for plugin in _plugins(surroundings, project, users):
        roots += (its_roots := list(plugin.roots()))
        why = f"its plugin, {plugin.key.partition('@')[0]}, is not enabled in Claude Code"
        if not switches.get(plugin.key, plugin.on_by_default):
            disabled |= dict.fromkeys(its_roots, why)
        if switches.get(plugin.key) is False:
            disabled[plugin.folder / "SKILL.md"] = why
    for account in subfolders(folder / "skills/synced"):
        roots.append(root := users.but(path=account, prefix=SYNCED))
        disabled[root] = _why_not_synced(surroundings, project, account, "syncClaudeAiSkills")
    overrides, denied = _merged(layers, "skillOverrides"), _denied(layers)

    def refusal(skill: FoundSkill) -> str | None:
        if disabled and (why := disabled.get(skill.root) or disabled.get(skill.path)):
            return why
        for name in (skill.host_name, skill.host_name.removeprefix(SYNCED)):
            override = overrides.get(name)
            if skill.root.prefix in ("", SYNCED) and override in ("off", "user-invocable-only"):
                return f'Claude Code\'s "skillOverrides" sets it to "{override}"'
            if denied and denied.fullmatch(name):
                return 'Claude Code\'s "permissions.deny" covers it'
        return None

    return SkillSearch(tuple(roots), refusal)


def state_file(surroundings: Surroundings) -> Path:
    return surroundings.folder("CLAUDE_CONFIG_DIR", surroundings.user_home) / ".claude.json"


def _plugins(surroundings: Surroundings, project: Path | None, users: Root) -> Iterator[Plugin]:
    cache = surroundings.folder("CLAUDE_CODE_PLUGIN_CACHE_DIR", users.path.with_name("plugins"))
    above, main = surroundings.folders_up_to(project), surroundings.main_checkout
    in_main = [main / each.relative_to(above[-1]) for each in above if main]
    yield from _installed_plugins(cache, above + in_main)
    yield from _plugins_among_skills(users)
    if project:
        started = _started_in(surroundings, project)
        yield from _plugins_among_skills(_root(started / ".claude/skills", "project"))
    for account in subfolders(cache / "synced"):
        if not _why_not_synced(surroundings, project, account, "syncClaudeAiPlugins"):
            yield from _synced_plugins(account)


def _in_project(surroundings: Surroundings, project: Path | None, name: str) -> list[Path]:
    """Return each `.claude/NAME` up to the root. A worktree with none uses the main checkout's."""
    paths = [each / ".claude" / name for each in surroundings.folders_up_to(project)]
    if paths and surroundings.main_checkout and not os.path.lexists(paths[-1]):
        paths.append(surroundings.main_checkout / ".claude" / name)
    return paths


def _why_not_synced(
    surroundings: Surroundings, project: Path | None, folder: Path, switch: str
) -> str:
    """*folder* is named ORGANISATION_ACCOUNT, and stays when the user signs in to another."""
    if any(
        each.get(switch) is False for each in settings_layers(surroundings, project, shared=False)
    ):
        return f'Claude Code\'s "{switch}" is false'
    state = state_file(surroundings)
    if not all(each in folder.name.lower() for each in _account_ids(state, file_stamp(state))):
        return "it was synced for another account than the one that Claude Code is signed in to"
    return ""


@lru_cache(maxsize=8)
def _account_ids(state: Path, stamp: Stamp | None) -> list[str]:
    """Cache only the ids, since the file is large and changes all the time."""
    account = mapping_at(read_uncached(state, stamp) if stamp else {}, "oauthAccount")
    return [text_at(account, key).lower() for key in ("organizationUuid", "accountUuid")]


def _started_in(surroundings: Surroundings, project: Path) -> Path:
    """Return the folder that the session started in. Settings do not follow the agent's `cd`."""
    started = surroundings.but(cwd=surroundings.folder("CLAUDE_PROJECT_DIR", surroundings.cwd))
    return started.folders_up_to(project)[0]


def _root(path: Path, kind: OriginKind, name: str = "") -> Root:
    return Root(path, kind, name, depth=1, names_by_folder=True)


def _merged(layers: Sequence[Mapping[str, Any]], key: str) -> dict[str, Any]:
    return {name: value for layer in layers for name, value in mapping_at(layer, key).items()}


def _denied(layers: Sequence[Mapping[str, Any]]) -> re.Pattern[str] | None:
    """Match the names under rules such as `Skill(pdf)`, `Skill(aws *)` and `Skill`."""
    rules = (rule for layer in layers for rule in texts_at(layer, "permissions", "deny"))
    found = filter(None, map(_SKILL_RULE.fullmatch, rules))
    names = [re.escape(each[1] or "") + ".*" * bool(each[2] or not each[1]) for each in found]
    return re.compile("|".join(names)) if names else None


def estimate_listings(
    layers: Sequence[Mapping[str, Any]], skills: Sequence[Listed]
) -> Iterator[Listing]:
    """Every name is listed, and descriptions for as long as the budget lasts."""
    written = [layer.get("skillListingBudgetFraction") for layer in layers]
    chosen = [each for each in written if isinstance(each, int | float) and 0 < each <= 1]
    fraction = [_DEFAULT_FRACTION, *(each for each in chosen if each != SLIM_FRACTION)][-1]
    overrides = _merged(layers, "skillOverrides")
    listed = [skill for skill in skills if skill.automatic]
    names = sum(len(f"- {skill.name}\n") for skill in listed)
    costs = [
        (skill.name, 2 + min(len(skill.description + skill.when_to_use), _LONGEST_DESCRIPTION))
        for skill in listed
        if overrides.get(skill.name) != "name-only"
    ]
    for condition, usual in _BUDGETS.items():
        budget = int(usual * fraction / _DEFAULT_FRACTION) - _BUILT_IN_CHARACTERS - names
        spent, cut = fit_in_budget(costs, budget)
        yield Listing(names + spent, names, cut=cut, condition=condition)


class Plugin(Struct, frozen=True):
    key: str  # under `enabledPlugins`
    folder: Path
    entry: Mapping[str, Any] = {}  # its entry in its marketplace's list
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


def _installed_plugins(folder: Path, project_folders: Collection[Path]) -> Iterator[Plugin]:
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


def _synced_plugins(account: Path) -> Iterator[Plugin]:
    """An update is stored beside the plugin as NAME~gN, and the manifest says which is in use."""
    for entry in list_at(read_settings(account / "manifest.json"), "plugins"):
        name = text_at(entry, "name")
        folders = (f"{name}~g{dig(entry, 'generation')}", name, text_at(entry, "pluginId"))
        present = (account / each for each in folders if each and os.path.lexists(account / each))
        if folder := next(present, None):
            is_on = read_settings(folder / _MANIFEST).get("defaultEnabled") is not False
            yield Plugin(f"{name}@synced", folder, on_by_default=is_on)


def _plugins_among_skills(root: Root) -> Iterator[Plugin]:
    """Yield the skill folders that have a manifest. Those are plugins without an install."""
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
    """A plugin of a local marketplace is loaded from its own folder, not from the cache."""
    market = path_at(source, "path") if text_at(source, "source") == "directory" else None
    inside = path_at(install, "entryDeclarations", "relativeSource")
    return market / inside if market and inside else path_at(install, "installPath")


def _holds_skill(folder: Path) -> bool:
    return os.path.lexists(folder / "SKILL.md")
