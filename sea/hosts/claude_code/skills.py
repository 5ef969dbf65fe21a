"""Where Claude Code finds skills, which it offers, and what its listing costs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from sea.hosts.claude_code.plugins import (
    Plugin,
    installed_plugins,
    plugins_among_skills,
    synced_plugins,
)
from sea.hosts.listing import Listed, Listing, fit
from sea.hosts.roots import FoundSkill, OriginKind, Root, SkillSearch
from sea.hosts.settings.file import read_settings, read_uncached, subfolders
from sea.hosts.surroundings import Surroundings
from sea.hosts.values import mapping_at, text_at, texts_at
from sea.text.files import Stamp, file_stamp

SLIM_FRACTION = 0.0001

_MANAGED = Path(
    {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": "C:/Program Files/ClaudeCode",
    }.get(sys.platform, "/etc/claude-code")
)
_SKILL_RULE = re.compile(r"Skill(?:\(/?(.*?)((?:[ :]|(?<=\())\*)?\))?")
SYNCED = "anthropic-skills:"  # before the full name of a skill from the user's claude.ai account
_USUAL_FRACTION = 0.01
# Characters of listing at the usual fraction.
_BUDGETS = {"with a 1M-token window": 30_000, "with a 200k-token window": 8_000}
_BUILT_IN_CHARACTERS = 6_400
_LONGEST_DESCRIPTION = 1_536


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


def skill_search(surroundings: Surroundings, project: Path | None) -> SkillSearch:
    folder, layers = claude_folder(surroundings), settings_layers(surroundings, project)
    users = _root(folder / "skills", "user", "claude")
    roots = [
        _root(_MANAGED / ".claude/skills", "user", "claude-managed"),
        users,
        *(_root(each, "project") for each in _in_project(surroundings, project, "skills")),
        *(
            replace(_root(surroundings.cwd / each / ".claude/skills", "project"), package=each)
            for each in surroundings.packages
        ),
        Root(_MANAGED / ".claude/commands", "user", "claude-managed", commands=True),
        Root(folder / "commands", "user", "claude", commands=True),
        *(
            Root(each, "project", commands=True)
            for each in _in_project(surroundings, project, "commands")
        ),
    ]
    withheld: dict[Root | Path, str] = {}  # why, by root, and by a skill in its plugin's own folder
    switches = _merged(layers, "enabledPlugins")
    for plugin in _plugins(surroundings, project, users):
        roots += (its_roots := list(plugin.roots()))
        why = f"its plugin, {plugin.key.partition('@')[0]}, is not enabled in Claude Code"
        if not switches.get(plugin.key, plugin.on_by_default):
            withheld |= dict.fromkeys(its_roots, why)
        if switches.get(plugin.key) is False:
            withheld[plugin.folder / "SKILL.md"] = why
    for account in subfolders(folder / "skills/synced"):
        roots.append(root := replace(users, path=account, prefix=SYNCED))
        withheld[root] = _why_not_synced(surroundings, project, account, "syncClaudeAiSkills")
    overrides, denied = _merged(layers, "skillOverrides"), _denied(layers)

    def refusal(skill: FoundSkill) -> str | None:
        if withheld and (why := withheld.get(skill.root) or withheld.get(skill.path)):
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
    yield from installed_plugins(cache, above + in_main)
    yield from plugins_among_skills(users)
    if project:
        started = _started_in(surroundings, project)
        yield from plugins_among_skills(_root(started / ".claude/skills", "project"))
    for account in subfolders(cache / "synced"):
        if not _why_not_synced(surroundings, project, account, "syncClaudeAiPlugins"):
            yield from synced_plugins(account)


def _in_project(surroundings: Surroundings, project: Path | None, name: str) -> list[Path]:
    """A worktree that lacks `.claude/NAME` has its main checkout's."""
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
    """The file is large and changes all the time, so only these are kept of it."""
    account = mapping_at(read_uncached(state, stamp) if stamp else {}, "oauthAccount")
    return [text_at(account, key).lower() for key in ("organizationUuid", "accountUuid")]


def _started_in(surroundings: Surroundings, project: Path) -> Path:
    """The working folder follows the agent's `cd`, and the settings stay those of the start."""
    started = replace(surroundings, cwd=surroundings.folder("CLAUDE_PROJECT_DIR", surroundings.cwd))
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


def listings(layers: Sequence[Mapping[str, Any]], skills: Sequence[Listed]) -> Iterator[Listing]:
    """Every name is listed, and descriptions for as long as the budget lasts."""
    written = [layer.get("skillListingBudgetFraction") for layer in layers]
    chosen = [each for each in written if isinstance(each, int | float) and 0 < each <= 1]
    fraction = [_USUAL_FRACTION, *(each for each in chosen if each != SLIM_FRACTION)][-1]
    overrides = _merged(layers, "skillOverrides")
    listed = [skill for skill in skills if skill.automatic]
    names = sum(len(f"- {skill.name}\n") for skill in listed)
    costs = [
        (skill.name, 2 + min(len(skill.description + skill.when_to_use), _LONGEST_DESCRIPTION))
        for skill in listed
        if overrides.get(skill.name) != "name-only"
    ]
    for condition, usual in _BUDGETS.items():
        budget = int(usual * fraction / _USUAL_FRACTION) - _BUILT_IN_CHARACTERS - names
        spent, cut = fit(costs, budget)
        yield Listing(names + spent, names, cut=cut, condition=condition)
