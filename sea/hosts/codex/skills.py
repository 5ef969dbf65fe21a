"""Where Codex finds skills, which it offers, and what its listing costs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sea.hosts.listing import Listed, Listing, fit
from sea.hosts.roots import FoundSkill, Root, SkillSearch
from sea.hosts.settings.file import read_settings, subfolders
from sea.hosts.surroundings import Surroundings
from sea.hosts.values import dig, list_at, mapping_at, path_at, strongest, text_at, texts_at

_DEPTH = 6
_SYSTEM = Path("/etc/codex")
_MANIFESTS = tuple(f".{maker}-plugin/plugin.json" for maker in ("codex", "claude", "cursor"))
_USUAL_WINDOW_TOKENS = 272_000
_SHARE_OF_WINDOW = 0.02
_HEADING_CHARACTERS = 450


def codex_folder(surroundings: Surroundings) -> Path:
    return surroundings.folder("CODEX_HOME", surroundings.user_home / ".codex")


def read_config(surroundings: Surroundings) -> dict[str, Any]:
    return read_settings(codex_folder(surroundings) / "config.toml")


def is_distrusted(surroundings: Surroundings, project: Path) -> bool:
    """Of the working folder and those above it in the project, any one can be marked so."""
    projects = mapping_at(read_config(surroundings), "projects")
    marked = {
        os.path.realpath(folder)
        for folder in projects
        if dig(projects, folder, "trust_level") == "untrusted" and "\0" not in folder
    }
    return any(str(each) in marked for each in surroundings.folders_up_to(project))


def config_layers(surroundings: Surroundings, project: Path | None) -> list[dict[str, Any]]:
    """Return the settings that apply, the strongest last. A project's need the user's trust."""
    users, above = read_config(surroundings), surroundings.folders_up_to(project)
    folders = filter(None, (*above, surroundings.main_checkout))
    levels = (dig(users, "projects", str(each), "trust_level") for each in folders)
    trusted = above if next(filter(None, levels), None) == "trusted" else []
    projects = [read_settings(each / ".codex/config.toml") for each in reversed(trusted)]
    return [read_settings(_SYSTEM / "config.toml"), users, *projects]


def skill_search(surroundings: Surroundings, project: Path | None) -> SkillSearch:
    folder, layers = codex_folder(surroundings), config_layers(surroundings, project)
    roots = [
        Root(each / name / "skills", "project", depth=_DEPTH)
        for each in surroundings.folders_up_to(project)
        for name in (".agents", ".codex")
    ]
    roots += [
        Root(surroundings.user_home / ".agents/skills", "user", "agents", depth=_DEPTH),
        Root(folder / "skills", "user", "codex", depth=_DEPTH),
        Root(_SYSTEM / "skills", "user", "codex-admin", depth=_DEPTH),
    ]
    if strongest(layers, "skills", "bundled", "enabled") is not False:
        roots.append(Root(folder / "skills/.system", "user", "codex-system", depth=_DEPTH))
    disabled = set()
    for plugin in dict.fromkeys(name for each in layers for name in mapping_at(each, "plugins")):
        roots += (its_roots := list(_plugin_roots(folder / "plugins/cache", plugin)))
        switches = ("features", "plugins"), ("plugins", plugin, "enabled")
        if any(strongest(layers, *keys) is False for keys in switches):
            disabled.update(its_roots)
    rules = _skill_rules(surroundings)

    def refusal(skill: FoundSkill) -> str | None:
        if skill.root in disabled:
            return f"its plugin, {skill.root.name}, is not enabled in Codex"
        matching = [rules[key] for key in (skill.host_name, skill.real) if key in rules]
        if matching and not max(matching)[1]:
            return "[[skills.config]] in Codex's config.toml disables it"
        return None

    return SkillSearch(tuple(roots), refusal)


def name_in_codex(host_name: str, real_path: Path) -> str:
    """A skill that is linked in from a plugin's folder takes that plugin's name as a prefix."""
    if ":" in host_name:
        return host_name
    plugin = next(
        filter(None, (text_at(_manifest(each), "name") for each in real_path.parents)), ""
    )
    return f"{plugin}:{host_name}" if plugin else host_name


def _skill_rules(surroundings: Surroundings) -> dict[str, tuple[int, bool]]:
    """Map a name or a real path to its rule's place and verdict, since the last rule wins.

    Codex takes these from the user's settings alone, and drops a rule that has both selectors.
    """
    rules = {}
    for place, rule in enumerate(list_at(read_config(surroundings), "skills", "config")):
        name, path = text_at(rule, "name").strip(), path_at(rule, "path")
        file = path and surroundings.expand(str(path), codex_folder(surroundings))
        if bool(name) != bool(file):
            rules[os.path.realpath(file) if file else name] = (
                place,
                rule.get("enabled") is not False,
            )
    return rules


def _manifest(plugin: Path) -> dict[str, Any]:
    return next(filter(None, (read_settings(plugin / each) for each in _MANIFESTS)), {})


def _plugin_roots(cache: Path, plugin: str) -> Iterator[Root]:
    name, _, market = plugin.partition("@")
    if not (versions := subfolders(cache / market / name)):
        return
    newest = max(versions, key=_version_order)
    if "agent-plugins.org" in text_at(read_settings(newest / "plugin.json"), "$schema"):
        yield Root(newest / "skills", "plugin", name, f"{name}:", depth=1)
        return
    for written in texts_at(_manifest(newest), "skills") or ["skills"]:
        yield Root(newest / written, "plugin", name, f"{name}:", _DEPTH)


def _version_order(folder: Path) -> tuple[bool, list[int]]:
    return folder.name == "local", [int(part) for part in re.findall(r"\d+", folder.name)]


def listing(config: Mapping[str, Any], skills: Sequence[Listed]) -> Listing:
    """Names and shortened paths, and descriptions only if the user has switched them on."""
    described = dig(config, "features", "omit_skill_descriptions") is False
    window = config.get("model_context_window")
    budget = int((window if isinstance(window, int) else _USUAL_WINDOW_TOKENS) * _SHARE_OF_WINDOW)
    listed = [skill for skill in skills if skill.automatic]
    lines = [
        (each.name, len(f"- {each.name}: (file: r0/{each.path.parent.name}/SKILL.md)\n"))
        for each in listed
    ]
    spent, dropped = fit(lines, budget * 4)
    descriptions = [(each.name, len(each.description)) for each in listed if described]
    more, cut = fit(descriptions, budget * 4 - spent)
    return Listing(_HEADING_CHARACTERS + spent + more if listed else 0, cut=cut, dropped=dropped)
