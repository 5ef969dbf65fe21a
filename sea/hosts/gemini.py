"""Gemini CLI's hooks, settings, skills, trust and chat files."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from sea.hosts.events import HookEvent, SkillUse, Subagent, skill_read
from sea.hosts.host import CommandHookHost, Listed, Listing, is_git_ignored, is_inside
from sea.hosts.settings import (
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
from sea.text.patterns import lazy_pattern

_SYSTEM = Path(
    {
        "darwin": "/Library/Application Support/GeminiCli",
        "win32": "C:/ProgramData/gemini-cli",
    }.get(sys.platform, "/etc/gemini-cli")
)
_NOT_IN_NAMES = re.compile(r'[:\\/<>*?"|]')  # Gemini makes each a hyphen
_HEADING_CHARACTERS = 1_000
_TAG_CHARACTERS = 95

_REMEMBERED_IDS = 10_000
_MAX_SUBAGENTS = 12  # the newest transcripts that are searched for a call
_RECENT_ROWS = 3
_FINISHED = ("success", "error", "cancelled")
_EXIT_CODE = lazy_pattern(r"\nExit Code: -?[1-9]")
_KEPT_OF_OUTPUT = 25_000  # it keeps the last 32,000 characters, and escapes some of ours
_STATUS_LENGTH = 300  # at the end of a command's result


class Gemini(CommandHookHost):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    message_event = "BeforeAgent"
    tool_event = "AfterTool"
    tools: ClassVar[Mapping[str, ToolKind]] = {
        **dict.fromkeys(("read_file", "read_many_files", "write_file", "replace"), "file"),
        "run_shell_command": "shell",
        "write_todos": "todo",
    }
    hook_syntax = "jsonc"
    hook_events: ClassVar[Mapping[str, Sequence[str]]] = {
        "BeforeAgent": [""],
        "SessionStart": [""],
        "SessionEnd": ["clear"],
        "AfterTool": [f"^({'|'.join(('activate_skill', *tools))})$"],
    }
    transcript_glob = "tmp/*/chats/session-*.jsonl"
    kept_turns = 5  # it gives no usable sign of compaction
    mute_limit = (
        "Unless --slim is on, Gemini CLI still lists a muted skill and can activate it. "
        'To stop that, add it to "skills.disabled".'
    )
    slim_effect = "Gemini CLI cannot list names alone, so the whole list goes. $name still works."

    def folder(self, surroundings: Surroundings) -> Path:
        return _gemini_folder(surroundings)

    def distrusts(self, surroundings: Surroundings, project_root: Path) -> bool:
        folders = surroundings.folders_up_to(project_root)[0], project_root
        return any(_is_distrusted(surroundings, each) for each in folders)

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        folder, workspace = _gemini_folder(surroundings), _workspace_of(surroundings, project_root)
        names = ("agents", "gemini")
        roots = [Root(workspace / f".{n}/skills", "project", depth=1) for n in names if workspace]
        roots += [Root(folder.parent / f".{name}/skills", "user", name, depth=1) for name in names]
        extensions = dict(_extensions(folder / "extensions", workspace or surroundings.cwd))
        roots += extensions
        layers = _settings_layers(surroundings, workspace)
        if any(layers) and (program := surroundings.program("gemini")):
            roots.append(Root(program.parent / "builtin", "user", "gemini-builtin", depth=1))
        disabled = {
            name.lower() for layer in layers for name in texts_at(layer, "skills", "disabled")
        }
        # --slim sets the same key, and must not disable the skills for SEA too.
        users_layers = [each for each in layers if not _is_slim(each)]
        all_off = effective(users_layers, "skills", "enabled") is False

        def refusal(skill: FoundSkill) -> str | None:
            if all_off:
                return 'Gemini CLI\'s settings have "skills.enabled" set to false'
            if not extensions.get(skill.root, True):
                return f"its extension, {skill.root.name}, is disabled in Gemini CLI"
            if disabled and _NOT_IN_NAMES.sub("-", skill.host_name).lower() in disabled:
                return 'Gemini CLI\'s settings list it under "skills.disabled"'
            return None

        return SkillSearch(tuple(roots), refusal)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        """Only `read_file` counts, since `activate_skill` is missing under -p and --slim."""
        workspace = surroundings.cwd
        if not is_inside(path, workspace) or os.path.lexists(workspace / ".geminiignore"):
            return False
        return not is_git_ignored(path, workspace)

    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        if tool == "activate_skill" and (name := text_at(arguments, "name")):
            return (SkillUse(name=name),)
        return skill_read(path_at(arguments, "file_path"), cwd) if tool == "read_file" else ()

    def parse_tool_event(self, event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
        if dig(fields, "tool_response", "error"):  # the model then gets the error, and no context
            return event
        work = super().parse_tool_event(event, fields)
        if work.command:
            failed = _has_failed(text_at(fields, "tool_response", "llmContent"))
            work = work.but(failed=failed, cap=_KEPT_OF_OUTPUT)
        if work.kind == "other" or not (event.transcript and event.conversation):
            return work
        # A subagent's call has its parent's session id. Only the transcripts show who made it.
        folder = event.transcript.parent / event.conversation
        callers = [each for each in _newest_in(folder) if _is_calling(each, fields)]
        if len(callers) != 1:
            return event if callers else work
        subagent = Subagent(event.conversation, transcript=callers[0])
        name = f"{event.conversation}/{callers[0].stem}"
        return work.but(conversation=name, transcript=None, subagent=subagent)

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        file = self.hook_file(site)
        return Wiring(
            hook=self.handlers(site, command, timeout_s * 1000, name="sea"),
            slim=Setting(file, ("skills", "enabled"), False),
            mcp=McpServer(file, ("mcpServers", "sea"), mcp_server(command)),
        )

    def steps(self, site: Site) -> list[str]:
        where = f" in {site.project}, and expect one warning about a new hook" * bool(site.project)
        return [f"Start a new Gemini CLI session{where}. It runs hooks only in trusted folders."]

    def obstacle(self, site: Site) -> str | None:
        if site.project and _is_distrusted(site.surroundings, site.project):
            return f"Gemini CLI distrusts {site.project}. Run /permissions there to trust it."
        layers = _settings_layers(site.surroundings, site.project)
        if effective(layers, "hooksConfig", "enabled") is False:
            return 'Gemini CLI\'s settings have "hooksConfig.enabled" set to false. Remove that.'
        if any("sea" in texts_at(layer, "hooksConfig", "disabled") for layer in layers):
            return "SEA's hook is disabled in Gemini CLI. Run /hooks enable sea there."
        return None

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        """It has no budget, and lists manual-only skills too."""
        sizes = (_TAG_CHARACTERS + len(f"{s.name}{s.description}{s.path}") for s in listed)
        return (Listing(_HEADING_CHARACTERS + sum(sizes) if listed else 0),)

    def messages_backwards(self, rows: Rows) -> Iterator[Message]:
        rewound_to = set()  # each names the first message that a rewind removed
        for offset, row in rows:
            kind = text_at(row, "type")
            if first := text_at(row, "$rewindTo"):
                rewound_to.add(first)
            elif kind in ("user", "gemini") and (text := texts_of(row)):
                yield Message(offset, text if kind == "gemini" else "", rewound=bool(rewound_to))
            rewound_to.discard(text_at(row, "id"))

    def transcript_steps(self, path: Path, stats: ReadStats) -> Iterator[Step]:
        conversation, cwd = path.stem, _workspace_of_chats(path.parent.parent)
        # A row is written again whenever it changes, and a message or a call counts once.
        seen: dict[str, None] = {}

        def is_new(identifier: str) -> bool:
            if identifier in seen:
                return False
            if identifier:
                seen[identifier] = None
            if len(seen) > _REMEMBERED_IDS:
                del seen[next(iter(seen))]
            return True

        for row in json_lines(path, stats):
            kind = text_at(row, "type")
            if kind == "gemini":
                yield texts_of(row)
                for call in list_at(row, "toolCalls"):
                    is_done = dig(call, "status") == "success" and is_new(text_at(call, "id"))
                    yield from self._steps_of_call(call, cwd, is_done=is_done)
            elif kind == "user" and (text := texts_of(row)) and is_new(text_at(row, "id")):
                yield Exchange(text, conversation, cwd, time_of(text_at(row, "timestamp")))
            elif "sessionId" in row:
                if row.get("kind") == "subagent":
                    return
                conversation = text_at(row, "sessionId") or conversation
            elif not kind and not any(key.startswith("$") for key in row):
                stats.skipped += 1

    def _steps_of_call(self, call: object, cwd: Path | None, *, is_done: bool) -> Sequence[Step]:
        tool, arguments = text_at(call, "name"), dig(call, "args")
        if (used := self.skills_used(tool, arguments, cwd)) or not is_done:
            return used
        results = (dig(part, "functionResponse", "response") for part in list_at(call, "result"))
        failed = any(_has_failed(text_at(each, "output")) for each in results)
        return past_call(self.tools.get(tool), arguments, cwd, failed=failed)


def _has_failed(result: str) -> bool:
    return bool(_EXIT_CODE.search(result.partition("<hook_context>")[0][-_STATUS_LENGTH:]))


def _newest_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            newest = sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns)
    except (OSError, ValueError):
        return []
    return [Path(entry.path) for entry in newest[:_MAX_SUBAGENTS]]


def _is_calling(transcript: Path, fields: Mapping[str, Any]) -> bool:
    """Say whether the transcript ends in the call that *fields* describe, still unfinished."""
    rows = (row for row in last_rows(transcript, _RECENT_ROWS) if "type" in row)
    return any(
        (dig(call, "name"), dig(call, "args"))
        == (fields.get("tool_name"), fields.get("tool_input"))
        and dig(call, "status") not in _FINISHED
        for call in list_at(next(rows, None), "toolCalls")
    )


def _gemini_folder(surroundings: Surroundings) -> Path:
    return surroundings.folder("GEMINI_CLI_HOME", surroundings.user_home) / ".gemini"


def _is_distrusted(surroundings: Surroundings, folder: Path) -> bool:
    """A folder with no rule is not distrusted: an editor may trust it, or else Gemini asks."""
    forced = surroundings.variable("GEMINI_CLI_TRUST_WORKSPACE")
    if forced in ("true", "false"):
        return forced == "false"
    layers = _settings_layers(surroundings, None)
    if effective(layers, "security", "folderTrust", "enabled") is False:
        return False
    usual = _gemini_folder(surroundings) / "trustedFolders.json"
    rules = read_settings(surroundings.folder("GEMINI_CLI_TRUSTED_FOLDERS_PATH", usual))

    def covers(rule: str) -> bool:
        reach = Path(rule).parent if rules[rule] == "TRUST_PARENT" else rule
        return "\0" not in rule and folder.is_relative_to(os.path.realpath(reach))

    return rules.get(max(filter(covers, rules), key=len, default="")) == "DO_NOT_TRUST"


def _workspace_of(surroundings: Surroundings, project: Path | None) -> Path | None:
    """Gemini reads only the folder that it was started in, and only if that is not distrusted."""
    workspace = next(iter(surroundings.folders_up_to(project)), None)
    return None if workspace is None or _is_distrusted(surroundings, workspace) else workspace


def _settings_layers(surroundings: Surroundings, workspace: Path | None) -> list[dict[str, Any]]:
    """Return the settings that apply, the strongest last."""
    system = surroundings.folder("GEMINI_CLI_SYSTEM_SETTINGS_PATH", _SYSTEM / "settings.json")
    defaults = system.parent / "system-defaults.json"
    paths = [
        surroundings.folder("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", defaults),
        _gemini_folder(surroundings) / "settings.json",
        *([workspace / ".gemini/settings.json"] if workspace else []),
        system,
    ]
    return [read_settings(path) for path in paths]


def _is_slim(settings: dict[str, Any]) -> bool:
    return any(command.slim for _, command in sea_handlers(settings))


def _extensions(folder: Path, here: Path) -> Iterator[tuple[Root, bool]]:
    """Yield each extension's root, and whether it is enabled *here*."""
    enablement = read_settings(folder / "extension-enablement.json")
    for extension in subfolders(folder):
        install = read_settings(extension / ".gemini-extension-install.json")
        linked = path_at(install, "source") if install.get("type") == "link" else None
        source = linked or extension
        if name := text_at(read_settings(source / "gemini-extension.json"), "name"):
            rules = [
                each for each in texts_at(enablement, name, "overrides") if _covers(each, here)
            ]
            enabled = not (rules and rules[-1].startswith("!"))
            yield Root(source / "skills", "plugin", name, depth=1), enabled


def _covers(rule: str, here: Path) -> bool:
    base, path = rule.removeprefix("!"), f"/{here.as_posix().strip('/')}/"
    return path.startswith(base[:-1]) if base.endswith("*") else path == base


def _workspace_of_chats(project_folder: Path) -> Path | None:
    """Return the working folder that a folder of chats under tmp/ belongs to."""
    with suppress(OSError, ValueError):
        return Path((project_folder / ".project_root").read_text(encoding="utf-8").strip())
    projects = read_settings(project_folder.parent.parent / "projects.json")
    named = mapping_at(projects, "projects").items()
    return next((Path(path) for path, name in named if name == project_folder.name), None)
