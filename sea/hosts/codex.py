"""Codex CLI's hooks, settings, skills, trust and rollout files."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from sea.hosts.events import HookEvent, SkillUse, read_loosely, skills_in_command
from sea.hosts.host import CommandHookHost, Listed, Listing, fit_in_budget, is_inside
from sea.hosts.settings import (
    SettingsFile,
    dig,
    effective,
    list_at,
    mapping_at,
    path_at,
    read_settings,
    subfolders,
    text_at,
    texts_at,
)
from sea.hosts.surroundings import FoundSkill, Root, SkillSearch, Surroundings
from sea.hosts.tool_calls import ToolKind, past_call
from sea.hosts.transcripts import (
    Exchange,
    Message,
    ReadStats,
    Rows,
    Step,
    json_lines,
    last_rows,
    texts_of,
    time_of,
)
from sea.hosts.wiring import HookCommand, McpServer, Setting, Site, Wiring, mcp_server, sea_handlers
from sea.text.encoding import encodable
from sea.text.skill_folder import is_skill_file

_MENTION = re.compile(r"\$([\w-]+(?::[\w-]+)*)")
_TRUST = "Run /hooks in Codex and trust SEA's hooks. Until then Codex skips them without a word."
_ADVICE_BY_TRUST: dict[Trust, str] = {
    "untrusted": _TRUST,
    "modified": f"SEA's hooks have changed since you trusted them. {_TRUST}",
    "disabled": "One of SEA's hooks is switched off in Codex. Run /hooks there to switch it on.",
}

_RECENT_ROWS = 12  # calls that run side by side write a few rows each
_PRINTERS = ("cat", "sed", "head", "tail", "nl", "bat", "get-content")
_DEPTH = 6
_SYSTEM = Path("/etc/codex")
_MANIFESTS = tuple(f".{maker}-plugin/plugin.json" for maker in ("codex", "claude", "cursor"))
_DEFAULT_WINDOW_TOKENS = 272_000
_SHARE_OF_WINDOW = 0.02
_HEADING_CHARACTERS = 450

Trust = Literal["trusted", "untrusted", "modified", "disabled"]
_DEFAULT_TIMEOUT_S = 600
_DEFAULT_CONTEXT_LIMIT = 2500


class Codex(CommandHookHost):
    name = "codex"
    title = "Codex CLI"
    program = "codex"
    cap = 10_000
    how_to_read = "in full (in parts, if the output is cut)"  # some models' output is cut at 10 kB
    needs_unique_names = True
    tools: ClassVar[Mapping[str, ToolKind]] = {
        "Bash": "shell",
        "apply_patch": "patch",
        "update_plan": "todo",
        "view_image": "file",
    }
    hook_file_name = "hooks.json"
    hook_events: ClassVar[Mapping[str, Sequence[str]]] = {
        "UserPromptSubmit": [""],
        "SessionStart": [""],
        # Bash keeps the group that earlier releases wrote: Codex distrusts one that changes.
        "PostToolUse": ["Bash", "|".join(tool for tool in tools if tool != "Bash")],
    }
    distrusts_changed_hooks = True
    transcript_glob = "*sessions/**/rollout-*.jsonl"
    mute_limit = (
        "Codex still loads a muted skill on $name, and the model can still read its file. "
        "To stop that, disable it under [[skills.config]] in config.toml."
    )
    slim_effect = "Codex lists only names and paths, so the whole list goes. $name still works."

    def folder(self, surroundings: Surroundings) -> Path:
        return _codex_folder(surroundings)

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        """The working folder, or any above it in the project, can be marked untrusted."""
        projects = mapping_at(_read_config(surroundings), "projects")
        marked = {
            os.path.realpath(folder)
            for folder in projects
            if dig(projects, folder, "trust_level") == "untrusted" and "\0" not in folder
        }
        return any(str(each) in marked for each in surroundings.folders_up_to(project_root))

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        folder, layers = _codex_folder(surroundings), _config_layers(surroundings, project_root)
        roots = [
            Root(each / name / "skills", "project", depth=_DEPTH)
            for each in surroundings.folders_up_to(project_root)
            for name in (".agents", ".codex")
        ]
        roots += [
            Root(surroundings.user_home / ".agents/skills", "user", "agents", depth=_DEPTH),
            Root(folder / "skills", "user", "codex", depth=_DEPTH),
            Root(_SYSTEM / "skills", "user", "codex-admin", depth=_DEPTH),
        ]
        if effective(layers, "skills", "bundled", "enabled") is not False:
            roots.append(Root(folder / "skills/.system", "user", "codex-system", depth=_DEPTH))
        disabled = set()
        plugins = (name for each in layers for name in mapping_at(each, "plugins"))
        for plugin in dict.fromkeys(plugins):
            roots += (its_roots := list(_plugin_roots(folder / "plugins/cache", plugin)))
            switches = ("features", "plugins"), ("plugins", plugin, "enabled")
            if any(effective(layers, *keys) is False for keys in switches):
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

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Its own sandboxes let a command read anywhere. A profile of the user's may not."""
        layers = _config_layers(surroundings, project_root)
        if effective(layers, "features", "shell_tool") is False:
            return False
        is_built_in = str(effective(layers, "default_permissions") or ":").startswith(":")
        return is_built_in or is_inside(path, surroundings.cwd)

    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        command = "\n".join(texts_at(arguments, "command"))
        return skills_in_command(command, cwd) if tool == "Bash" else ()

    def parse_tool_event(self, event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
        """Take a command's exit status from the rollout file, since the event lacks it."""
        event = super().parse_tool_event(event, fields)
        if not event.command:
            return event
        rows = last_rows(path_at(fields, "transcript_path"), _RECENT_ROWS)
        items = (mapping_at(row, "payload", "item") for row in rows)
        run = next((item for item in items if _command_line(item) == event.command), None)
        return event.but(paths=_files_read(event.command), failed=bool(dig(run, "exit_code")))

    def loads_itself(self, message: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_MENTION.findall(message)))

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        return {_name_in_codex(host_name, real_path)}

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        config = SettingsFile(self.hook_file(site).path.with_name("config.toml"), "toml")
        return Wiring(
            hook=self.handlers(site, command, timeout_s),
            slim=Setting(config, ("skills", "include_instructions"), False),
            mcp=McpServer(config, ("mcp_servers", "sea"), mcp_server(command)),
        )

    def steps(self, site: Site) -> list[str]:
        project = ["Trust this project in Codex, if you have not."] if site.project else []
        return [*project, _TRUST]

    def steps_to_disconnect(self, site: Site) -> list[str]:
        settings = read_settings(self.hook_file(site).path)
        own = {path[1:3] for path, _ in sea_handlers(settings)}
        if not any(
            (event, number - 1) in own and (event, number) not in own
            for event in mapping_at(settings, "hooks")
            for number in range(len(list_at(settings, "hooks", event)))
        ):
            return []
        return ["Run /hooks in Codex: the hooks that stood after SEA's need your trust again."]

    def obstacle(self, site: Site) -> str | None:
        layers = _config_layers(site.surroundings, site.project)
        if effective(layers, "features", "hooks") is False:
            return "Codex's config.toml has hooks = false under [features]. Remove that."
        found = set(_trust_in_hooks(self.hook_file(site).path, _read_config(site.surroundings)))
        if found == {"trusted", "untrusted"}:
            return f"SEA has a new hook, beside those that you trust. {_TRUST}"
        return next((advice for trust, advice in _ADVICE_BY_TRUST.items() if trust in found), None)

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        return (_estimate_listing(_read_config(site.surroundings), listed),)

    def messages_backwards(self, rows: Rows) -> Iterator[Message]:
        rolled_back = 0  # turns, as older versions mark a rewind
        for offset, row in rows:
            payload = mapping_at(row, "payload") if row.get("type") == "event_msg" else {}
            turns = payload.get("num_turns")
            if payload.get("type") == "thread_rolled_back" and isinstance(turns, int):
                rolled_back += turns
            elif reply := _reply(payload):
                yield Message(offset, reply, rewound=rolled_back > 0)
            elif _user_text(payload):
                yield Message(offset, "", rewound=rolled_back > 0)
                rolled_back = max(rolled_back - 1, 0)

    def transcript_base(self, path: Path) -> tuple[str, int] | None:
        """A rewind starts a new file, whose first row says how much of an earlier one it keeps."""
        base = dig(next(json_lines(path, ReadStats()), None), "payload", "history_base")
        kept = dig(base, "end_byte_offset")
        return (text_at(base, "thread_id"), kept) if isinstance(kept, int) else None

    def transcript_steps(self, path: Path, stats: ReadStats) -> Iterator[Step]:
        conversation, cwd = path.stem, None
        for row in json_lines(path, stats):
            kind, payload = text_at(row, "type"), mapping_at(row, "payload")
            item = mapping_at(payload, "item")
            if not kind or "payload" not in row:
                stats.skipped += 1
            elif kind == "session_meta":
                if dig(payload, "source", "subagent"):  # its "user" is another agent
                    return
                conversation, cwd = text_at(payload, "id") or conversation, path_at(payload, "cwd")
            elif kind == "turn_context":
                cwd = path_at(payload, "cwd") or cwd
            elif kind == "response_item" and payload.get("name") == "update_plan":
                yield from past_call(
                    "todo", read_loosely(text_at(payload, "arguments").encode()), cwd
                )
            elif kind != "event_msg":
                continue
            elif reply := _reply(payload):
                yield reply
            elif line := _command_line(item):
                yield from skills_in_command(line, cwd)
                (call,) = past_call("shell", {"command": line}, cwd)
                yield call.but(paths=_files_read(line), failed=bool(item.get("exit_code")))
            elif text_at(item, "type") in ("FileChange", "ImageView"):
                paths = [*mapping_at(item, "changes"), text_at(item, "path")]
                yield from past_call("file", {"path": paths}, cwd)
            elif text := _user_text(payload):
                yield Exchange(text, conversation, cwd, time_of(text_at(row, "timestamp")))


def _codex_folder(surroundings: Surroundings) -> Path:
    return surroundings.folder("CODEX_HOME", surroundings.user_home / ".codex")


def _read_config(surroundings: Surroundings) -> dict[str, Any]:
    return read_settings(_codex_folder(surroundings) / "config.toml")


def _config_layers(surroundings: Surroundings, project: Path | None) -> list[dict[str, Any]]:
    """Return the settings that apply, the strongest last. A project's need the user's trust."""
    users, above = _read_config(surroundings), surroundings.folders_up_to(project)
    folders = filter(None, (*above, surroundings.main_checkout))
    levels = (dig(users, "projects", str(each), "trust_level") for each in folders)
    trusted = above if next(filter(None, levels), None) == "trusted" else []
    projects = [read_settings(each / ".codex/config.toml") for each in reversed(trusted)]
    return [read_settings(_SYSTEM / "config.toml"), users, *projects]


def _name_in_codex(host_name: str, real_path: Path) -> str:
    """A skill that is linked in from a plugin's folder takes that plugin's name as a prefix."""
    if ":" in host_name:
        return host_name
    names = (text_at(_manifest(each), "name") for each in real_path.parents)
    plugin = next(filter(None, names), "")
    return f"{plugin}:{host_name}" if plugin else host_name


def _skill_rules(surroundings: Surroundings) -> dict[str, tuple[int, bool]]:
    """Map a name or a real path to its rule's place and verdict, since the last rule wins.

    Codex takes these from the user's settings alone, and drops a rule that has both selectors.
    """
    rules = {}
    for place, rule in enumerate(list_at(_read_config(surroundings), "skills", "config")):
        name, path = text_at(rule, "name").strip(), path_at(rule, "path")
        file = path and surroundings.expand(str(path), _codex_folder(surroundings))
        if bool(name) != bool(file):
            enabled = rule.get("enabled") is not False
            rules[os.path.realpath(file) if file else name] = place, enabled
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


def _estimate_listing(config: Mapping[str, Any], skills: Sequence[Listed]) -> Listing:
    """Names and shortened paths, and descriptions only if the user has switched them on."""
    described = dig(config, "features", "omit_skill_descriptions") is False
    window = config.get("model_context_window")
    budget = int((window if isinstance(window, int) else _DEFAULT_WINDOW_TOKENS) * _SHARE_OF_WINDOW)
    listed = [skill for skill in skills if skill.automatic]
    lines = [
        (each.name, len(f"- {each.name}: (file: r0/{each.path.parent.name}/SKILL.md)\n"))
        for each in listed
    ]
    spent, dropped = fit_in_budget(lines, budget * 4)
    descriptions = [(each.name, len(each.description)) for each in listed if described]
    more, cut = fit_in_budget(descriptions, budget * 4 - spent)
    return Listing(_HEADING_CHARACTERS + spent + more if listed else 0, cut=cut, dropped=dropped)


def _trust_in_hooks(file: Path, config: Mapping[str, Any]) -> Iterator[Trust]:
    """Yield Codex's trust in each of SEA's handlers in *file*. Only the user grants it."""
    settings, grants = read_settings(file), mapping_at(config, "hooks", "state")
    for (_, event, group_place, _, place), _ in sea_handlers(settings):
        label = re.sub(r"(?<!^)(?=[A-Z])", "_", str(event)).lower()
        keys = (f"{each}:{label}:{group_place}:{place}" for each in (file, file.resolve()))
        grant: Mapping[str, Any] = next(filter(None, (mapping_at(grants, key) for key in keys)), {})
        group = settings["hooks"][event][group_place]
        if grant.get("enabled") is False:
            yield "disabled"
        elif "trusted_hash" not in grant:
            yield "untrusted"
        else:
            current = _fingerprint(label, group.get("matcher"), group["hooks"][place])
            yield "trusted" if grant["trusted_hash"] == current else "modified"


def _fingerprint(label: str, matcher: object, handler: Mapping[str, Any]) -> str:
    """Codex hashes a handler as compact, sorted JSON, with its defaults filled in."""
    limit = handler.get("additionalContextLimit")
    filled = {
        "type": "command",
        "command": handler["command"],
        "timeout": handler.get("timeout", _DEFAULT_TIMEOUT_S),
        "async": handler.get("async", False),
        "statusMessage": handler.get("statusMessage"),
        "additionalContextLimit": None if limit == _DEFAULT_CONTEXT_LIMIT else limit,
    }
    identity = {
        "event_name": label,
        "matcher": None if label == "user_prompt_submit" else matcher,
        "hooks": [_without_none(filled)],
    }
    text = json.dumps(
        _without_none(identity), ensure_ascii=False, separators=(",", ":"), sort_keys=True
    )
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _without_none(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None}


def _command_line(item: object) -> str:
    """Return the line that the model wrote, without the shell that Codex put around it."""
    words = texts_at(item, "command") if text_at(item, "type") == "CommandExecution" else []
    in_shell = len(words) > 2 and words[-2] in ("-c", "-lc", "-Command", "/c")
    return encodable(words[-1] if in_shell or len(words) == 1 else shlex.join(words))


def _files_read(line: str) -> tuple[Path, ...]:
    """Return the files that *line* prints. That is how Codex reads one: it has no tool for it."""
    from sea.text.shell import simple_commands

    files = []
    for program, *rest in simple_commands(line):
        if program.lower() in _PRINTERS:
            operands = [each for each in rest if each[:1] not in "-+" and not each.isdigit()]
            files += operands[program == "sed" :]  # sed's first operand is its script
    return tuple(Path(e) for e in files if "\0" not in e and not is_skill_file(Path(e)))


def _reply(payload: object) -> str:
    if text_at(payload, "type") == "agent_message":  # as older versions wrote it
        return text_at(payload, "message")
    item = dig(payload, "item")
    return texts_of(item) if text_at(item, "type") == "AgentMessage" else ""


def _user_text(payload: object) -> str:
    kind = text_at(payload, "type")
    if kind == "user_message":  # as older versions wrote it
        return text_at(payload, "message").strip()
    if kind != "item_completed" or text_at(payload, "item", "type") != "UserMessage":
        return ""
    return "\n".join(text_at(part, "text") for part in list_at(payload, "item", "content")).strip()
