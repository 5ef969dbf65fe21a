"""OpenClaw's agents and settings: where it finds skills, which it offers, and what they cost."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from sea.hosts.host import Listed, Listing, fit_in_budget
from sea.hosts.settings import (
    dig,
    list_at,
    mapping_at,
    parse_loosely,
    read_settings,
    subfolders,
    text_at,
    texts_at,
)
from sea.hosts.surroundings import FoundSkill, Root, SkillSearch, Surroundings

_DEEPEST_INCLUDE = 10

_DEPTH = 6
_IN_A_WORKSPACE = ("skills", ".agents/skills")
_BUNDLED = "openclaw-bundled"
_ON_BY_DEFAULT = ("browser.enabled", "browser.evaluateEnabled")
_DEFAULT_CHARACTERS = 18_000
_DEFAULT_COUNT = 150
_HEADING_CHARACTERS = 400
_NAME_TAG_CHARACTERS = 65
_DESCRIPTION_TAG_CHARACTERS = 32


class Agent(Struct, frozen=True):
    id: str
    workspace: Path
    settings: Mapping[str, Any]


class Config(Struct, frozen=True):
    surroundings: Surroundings
    home: Path
    state: Path
    path: Path
    values: Mapping[str, Any]

    @classmethod
    def of(cls, surroundings: Surroundings) -> Config:
        home = surroundings.folder("OPENCLAW_HOME", surroundings.user_home)
        profile = surroundings.variable("OPENCLAW_PROFILE") or "default"
        usual = home / (".openclaw" if profile == "default" else f".openclaw-{profile}")
        # ~/.clawdbot may hold only SEA's files, so look for the old settings file in it.
        legacy = home / ".clawdbot"
        if not os.path.lexists(usual) and os.path.lexists(legacy / "clawdbot.json"):
            usual = legacy
        state = surroundings.folder("OPENCLAW_STATE_DIR", usual)
        names = [state / "openclaw.json", state / "clawdbot.json"]
        path = surroundings.folder(
            "OPENCLAW_CONFIG_PATH", next(filter(os.path.lexists, names), names[0])
        )
        return cls(surroundings, home, state, path, _included(read_settings(path), path.parent))

    def agents(self) -> list[Agent]:
        """Return the agents, the default one first."""
        older = {text_at(each, "id"): each for each in list_at(self.values, "agents", "list")}
        entries = {**older, **mapping_at(self.values, "agents", "entries")} or {"main": {}}
        names = sorted(entries, key=lambda n: (not dig(entries, n, "default"), n != "main"))
        return [
            Agent(name, self._workspace(name, entries[name], at == 0), mapping_at(entries, name))
            for at, name in enumerate(names)
        ]

    def agent_in(self, folder: Path | None) -> Agent | None:
        real = folder and os.path.realpath(folder)
        return next((one for one in self.agents() if os.path.realpath(one.workspace) == real), None)

    def asking_agent(self, project: Path | None) -> Agent:
        """The agent that the plugin names, else the one that works here, else the default."""
        around, agents = self.surroundings, self.agents()
        name = around.variable("SEA_OPENCLAW_AGENT")
        named = next((each for each in agents if each.id == name), None)
        return named or self.agent_in(around.cwd) or self.agent_in(project) or agents[0]

    def paths_at(self, tree: object, *keys: str) -> list[Path]:
        return [self.surroundings.expand(each, self.state) for each in texts_at(tree, *keys)]

    def _workspace(self, name: str, entry: object, is_default: bool) -> Path:
        if own := self.paths_at(entry, "workspace"):
            return own[0]
        if shared := self.paths_at(self.values, "agents", "defaults", "workspace"):
            return shared[0] if is_default else shared[0] / name
        if is_default:
            return self.surroundings.folder("OPENCLAW_WORKSPACE_DIR", self.state / "workspace")
        return self.state / f"workspace-{name}"


def _included(value: Any, folder: Path, depth: int = 0) -> Any:
    """Resolve `$include`, which puts other files' values in an object's place."""
    if not isinstance(value, dict):
        return value
    merged: dict[str, Any] = {}
    for written in texts_at(value, "$include") if depth < _DEEPEST_INCLUDE else ():
        path = folder / written
        merged = _overlaid(merged, _included(read_settings(path), path.parent, depth + 1))
    own = {key: _included(each, folder, depth) for key, each in value.items() if key != "$include"}
    return _overlaid(merged, own) if merged else own


def _overlaid(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlaid(under.get(key), each) for key, each in over.items()}
    return under + over if isinstance(under, list) and isinstance(over, list) else over


def search_skills(config: Config, project: Path | None) -> SkillSearch:
    agent = config.asking_agent(project)
    plugins = dict(_plugin_roots(config))
    roots = (
        *_own_roots(config, agent),
        *plugins,
        _root(config.state / "plugin-skills", "openclaw-plugins"),
        *_project_roots(config, agent, project),
    )
    return SkillSearch(roots, _Eligibility(config, agent, plugins).refusal)


def _root(path: Path, name: str) -> Root:
    return Root(path, "user", name, depth=_DEPTH)


def _project_roots(config: Config, agent: Agent, project: Path | None) -> Iterator[Root]:
    """A session can also work in a folder that is not its agent's, and that is a project."""
    working = config.surroundings.variable("SEA_OPENCLAW_WORKSPACE") or project
    if working and os.path.realpath(working) != os.path.realpath(agent.workspace):
        yield from (Root(Path(working, each), "project", depth=_DEPTH) for each in _IN_A_WORKSPACE)


def _own_roots(config: Config, agent: Agent) -> Iterator[Root]:
    for inside in _IN_A_WORKSPACE:
        yield _root(agent.workspace / inside, f"openclaw-workspace-{agent.id}")
    if config.state.parent == config.home and config.state.name in (".openclaw", ".clawdbot"):
        yield _root(config.surroundings.user_home / ".agents/skills", "agents")
    yield _root(config.state / "skills", "openclaw")
    workshop = config.state / "agents" / agent.id / "agent/workshop-skills"
    yield _root(workshop, f"openclaw-workshop-{agent.id}")
    if package := _package(config):
        bundled = config.surroundings.folder("OPENCLAW_BUNDLED_SKILLS_DIR", package / "skills")
        yield _root(bundled, _BUNDLED)
        custodian = text_at(config.values, "agents", "defaults", "systemAgent", "agentId")
        if agent.id == (custodian or config.agents()[0].id):
            yield _root(bundled.parent / "custodian-skills", "openclaw-custodian")
    for extra in config.paths_at(config.values, "skills", "load", "extraDirs"):
        yield _root(extra, f"openclaw-extra-{extra.parent.name}-{extra.name}")


def _package(config: Config) -> Path | None:
    if named := config.surroundings.variable("SEA_OPENCLAW_PACKAGE"):
        return Path(named)
    program = config.surroundings.program("openclaw") if config.values else None
    return program.parent if program else None


def _plugin_roots(config: Config) -> Iterator[tuple[Root, bool]]:
    """Yield the roots that the user's plugins declare, and whether each is enabled.

    Those of other plugins are reached through `plugin-skills`, where OpenClaw links them.
    """
    plugins = mapping_at(config.values, "plugins")
    listed = config.paths_at(plugins, "load", "paths")
    for folder in listed + subfolders(config.state / "extensions"):
        manifest = read_settings(folder / "openclaw.plugin.json")
        name = text_at(manifest, "id")
        enabled = (
            False not in (plugins.get("enabled"), dig(plugins, "entries", name, "enabled"))
            and name not in texts_at(plugins, "deny")
            and name in (texts_at(plugins, "allow") or [name])
        )
        for inside in texts_at(manifest, "skills"):
            yield Root(folder / inside, "plugin", name, depth=_DEPTH), enabled


class _Eligibility:
    """OpenClaw's rules for whether it offers a skill to an agent."""

    def __init__(self, config: Config, agent: Agent, plugins: Mapping[Root, bool]) -> None:
        self.values, self.plugins = config.values, plugins
        self.defined = config.surroundings.defined
        self.program = cache(config.surroundings.program)
        defaults = mapping_at(config.values, "agents", "defaults")
        holder = agent.settings if "skills" in agent.settings else defaults
        is_limited = isinstance(holder.get("skills"), list)
        self.allowed = texts_at(holder, "skills") if is_limited else None

    def refusal(self, skill: FoundSkill) -> str | None:
        gates = _gates(skill.fields)
        key = text_at(gates, "skillKey") or skill.host_name
        entry = mapping_at(self.values, "skills", "entries", key)
        bundled = texts_at(self.values, "skills", "allowBundled")
        if not self.plugins.get(skill.root, True):
            return f"its plugin, {skill.root.name}, is not enabled in OpenClaw"
        if entry.get("enabled") is False:
            return f'OpenClaw\'s "skills.entries.{key}.enabled" is false'
        if self.allowed is not None and skill.host_name not in self.allowed:
            return "it is not in this OpenClaw agent's list of skills"
        if skill.root.name == _BUNDLED and bundled and not {key, skill.host_name} & set(bundled):
            return 'it is not in OpenClaw\'s "skills.allowBundled"'
        if (systems := texts_at(gates, "os")) and sys.platform not in systems:
            return f"it is only for {', '.join(systems)}"
        missing = [] if gates.get("always") is True else list(self._missing(gates, entry))
        return f"OpenClaw requires {' and '.join(missing)} for it" if missing else None

    def _missing(self, gates: Mapping[str, Any], entry: Mapping[str, Any]) -> Iterator[str]:
        for name in texts_at(gates, "requires", "bins"):
            if not self.program(name):
                yield f"the program {name}"
        choices = texts_at(gates, "requires", "anyBins")
        if choices and not any(map(self.program, choices)):
            yield f"one of the programs {', '.join(choices)}"
        for name in texts_at(gates, "requires", "env"):
            by_key = name == gates.get("primaryEnv") and entry.get("apiKey")
            shared = dig(self.values, "env", name) or dig(self.values, "env", "vars", name)
            if not (name in self.defined or dig(entry, "env", name) or by_key or shared):
                yield f"the variable {name}"
        for path in texts_at(gates, "requires", "config"):
            value = dig(self.values, *path.split("."))
            if value in (False, "") or (value is None and path not in _ON_BY_DEFAULT):
                yield f"the setting {path}"


def _gates(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    metadata = fields.get("metadata")
    if isinstance(metadata, str):
        with suppress(ValueError, RecursionError):
            metadata = parse_loosely(metadata)
    return mapping_at(metadata, "openclaw") or mapping_at(metadata, "clawdbot")


def estimate_listing(config: Config, skills: Sequence[Listed]) -> Listing:
    """Names and paths come first, and descriptions share what is left of the budget."""
    limits = mapping_at(config.values, "skills", "limits")
    budget = (
        _positive(limits.get("maxSkillsPromptChars"), _DEFAULT_CHARACTERS) - _HEADING_CHARACTERS
    )
    listed = sorted((skill for skill in skills if skill.automatic), key=lambda skill: skill.name)
    count = _positive(limits.get("maxSkillsInPrompt"), _DEFAULT_COUNT)
    home = str(config.surroundings.user_home)
    lines = [
        (each.name, _NAME_TAG_CHARACTERS + len(each.name + str(each.path).removeprefix(home)))
        for each in listed[:count]
    ]
    spent, dropped = fit_in_budget(lines, budget)
    descriptions = [
        (each.name, _DESCRIPTION_TAG_CHARACTERS + len(each.description))
        for each in listed[:count]
        if each.name not in dropped
    ]
    more, cut = fit_in_budget(descriptions, budget - spent)
    dropped += tuple(each.name for each in listed[count:])
    return Listing(_HEADING_CHARACTERS + spent + more if listed else 0, cut=cut, dropped=dropped)


def _positive(value: object, default: int) -> int:
    return value if isinstance(value, int) and value > 0 else default
