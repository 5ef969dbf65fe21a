"""Claude Code's hooks, settings and transcripts, and the packages that a session enters."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar

from sea.hosts.claude_code_skills import (
    SLIM_FRACTION,
    SYNCED,
    claude_folder,
    estimate_listings,
    search_skills,
    settings_layers,
    state_file,
)
from sea.hosts.events import HookEvent, SkillUse, Subagent, skill_read
from sea.hosts.host import CommandHookHost, Listed, Listing, is_git_ignored, is_inside
from sea.hosts.prompts import own_words
from sea.hosts.settings import (
    SettingsFile,
    dig,
    effective,
    list_at,
    mapping_at,
    path_at,
    read_uncached,
    text_at,
)
from sea.hosts.surroundings import SkillSearch, Surroundings
from sea.hosts.tool_calls import ToolKind, past_call, with_call
from sea.hosts.transcripts import (
    LONGEST_TAIL_BYTES,
    Exchange,
    Message,
    ReadStats,
    Rows,
    Step,
    json_lines,
    parse_row,
    texts_of,
    time_of,
)
from sea.hosts.wiring import HookCommand, McpServer, Setting, Site, Wiring, mcp_server
from sea.text.files import file_stamp, real

_MAX_STACKED = 6  # skills that one message can load by name
_SUBAGENT_TOOLS = "Agent|Task"  # the second is the tool's older name
_REFUSED = "<tool_use_error>"

_MAX_PATHS = 50
_MAX_DEPTH = 32
_SEARCHED_CHARACTERS = 20_000
# The second finds a path that touches Chinese or Japanese text, where no space sets it apart.
_WORDS = re.compile(r"[\w.:@/\\+-]+"), re.compile(r"[\w.:@/\\+-]+", re.ASCII)


class ClaudeCode(CommandHookHost):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    shell = "any"  # on Windows it uses Git Bash if that is installed, and else PowerShell
    cap = 10_000
    acts_on_features = True
    tools: ClassVar[Mapping[str, ToolKind]] = {
        **dict.fromkeys(("Read", "Edit", "MultiEdit", "Write", "NotebookEdit"), "file"),
        **dict.fromkeys(("Bash", "PowerShell"), "shell"),
        **dict.fromkeys(("TodoWrite", "TaskUpdate"), "todo"),
    }
    hook_events: ClassVar[Mapping[str, Sequence[str]]] = {
        "UserPromptSubmit": [""],
        "SessionStart": [""],
        "SessionEnd": ["clear"],
        "PostToolUse": ["|".join(("Skill", *tools))],
        "PostToolUseFailure": ["Read|Bash|PowerShell"],
        "PostToolBatch": [""],
        "PreToolUse": [_SUBAGENT_TOOLS],
        "SubagentStart": [""],
    }
    transcript_glob = "projects/*/*.jsonl"
    mute_limit = (
        "Claude Code still lists a muted skill, and loads it on /name or at the model's wish. "
        'To stop that, set it to "off" under "skillOverrides", or disable its plugin.'
    )
    slim_effect = "The names stay listed, and the descriptions go."

    def folder(self, surroundings: Surroundings) -> Path:
        return claude_folder(surroundings)

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return search_skills(surroundings, project_root)

    def length(self, text: str) -> int:
        """It counts as JavaScript does, in UTF-16 units."""
        return len(text.encode("utf-16-le", "replace")) // 2

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        return is_inside(path, self.session_folder(surroundings))

    def session_folder(self, surroundings: Surroundings) -> Path:
        return surroundings.folder("CLAUDE_PROJECT_DIR", surroundings.cwd)

    def packages_entered(
        self, event: HookEvent, surroundings: Surroundings, known: Collection[str], since: int
    ) -> list[str]:
        return _packages_entered(event, surroundings.cwd, known, since)

    def skills_used(self, tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
        if tool == "Skill" and (name := text_at(arguments, "skill").lstrip("/")):
            return (SkillUse(name=name),)
        return skill_read(path_at(arguments, "file_path"), cwd) if tool == "Read" else ()

    def parse_tool_event(self, event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
        tool, arguments = text_at(fields, "tool_name"), mapping_at(fields, "tool_input")
        session, transcript = text_at(fields, "session_id"), path_at(fields, "transcript_path")
        if event.subagent and transcript:
            own = (
                transcript.parent / f"{session}/subagents/agent-{text_at(fields, 'agent_id')}.jsonl"
            )
            event = event.but(subagent=event.subagent.but(transcript=own))
        match event.name:
            case "PreToolUse" if tool in _SUBAGENT_TOOLS.split("|"):
                whom = Subagent(session, text_at(arguments, "subagent_type") or "general-purpose")
                task = own_words(text_at(arguments, "prompt"))
                return event.but(kind="delegation", message=task, subagent=whom)
            case "SubagentStart" if event.subagent:  # it does not name the task
                return event.but(kind="message")
            case "PostToolUseFailure":
                failed = not fields.get("is_interrupt")
                return with_call(event, self.tools.get(tool), arguments, failed=failed)
            case "PostToolBatch":
                return with_call(event, "file", {"path": _refused_reads(fields)}, failed=True)
            case "PostToolUse" if tool == "TaskUpdate" and transcript:
                saved = _saved_task(transcript, session, text_at(arguments, "taskId"))
                return with_call(event, "todo", {"subject": saved, **arguments})
        return super().parse_tool_event(event, fields)

    def loads_itself(self, message: str) -> tuple[str, ...]:
        words = message.split(maxsplit=_MAX_STACKED)[:_MAX_STACKED]
        return tuple(word[1:] for word in takewhile(lambda word: word[0] == "/", words))

    def most_stacked(self, surroundings: Surroundings) -> int:
        """Under `claude -p` and the SDK, everything after the first name is its arguments."""
        entry_point = surroundings.variable("CLAUDE_CODE_ENTRYPOINT") or ""
        return 1 if entry_point.startswith("sdk") else _MAX_STACKED

    def names_that_load(self, host_name: str, declared: str, real_path: Path) -> set[str]:
        plugin, colon, _ = host_name.rpartition(":")
        short_name = host_name.removeprefix(SYNCED)
        return {host_name, short_name, declared, plugin + colon + declared}

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        users_servers = state_file(site.surroundings)
        servers = SettingsFile(site.project / ".mcp.json" if site.project else users_servers)
        return Wiring(
            hook=self.handlers(site, command, timeout_s),
            slim=Setting(self.hook_file(site), ("skillListingBudgetFraction",), SLIM_FRACTION),
            mcp=McpServer(servers, ("mcpServers", "sea"), {"type": "stdio"} | mcp_server(command)),
        )

    def steps(self, site: Site) -> list[str]:
        where = f" in {site.project} itself" if site.project else ""  # not in a folder below
        return [f"Start a new Claude Code session{where}, so that it reads the new settings."]

    def obstacle(self, site: Site) -> str | None:
        layers = settings_layers(site.surroundings, site.project)
        for key in ("disableAllHooks", "allowManagedHooksOnly"):
            if effective(layers, key):
                return f'Claude Code\'s settings have "{key}", so it skips the hook. Remove that.'
        return None

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        layers = settings_layers(site.surroundings, site.project)
        return tuple(estimate_listings(layers, listed))

    def messages_backwards(self, rows: Rows) -> Iterator[Message]:
        """Rows form a tree. After a rewind, the next prompt has an earlier row as its parent."""
        expected: object = ...  # the next row up the branch that is in use
        for offset, row in rows:
            if row.get("isSidechain"):
                continue
            on_branch = "parentUuid" not in row or expected in (..., row.get("uuid"))
            if on_branch:  # a compaction starts a new tree, and names the row that it follows
                expected = row.get("logicalParentUuid") or row.get("parentUuid", expected)
            is_prompt = row.get("type") == "user" and not row.get("isMeta")
            if (reply := _reply(row)) or (is_prompt and _user_text(row.get("message"))):
                yield Message(offset, reply, rewound=not on_branch)

    def transcript_steps(self, path: Path, stats: ReadStats) -> Iterator[Step]:
        running: dict[str, object] = {}  # the calls that have no result yet, by id
        subjects: dict[str, str] = {}  # of the to-do items, by id
        for row in json_lines(path, stats):
            kind, cwd = text_at(row, "type"), path_at(row, "cwd")
            if not kind or (
                kind in ("user", "assistant") and dig(row, "message", "content") is None
            ):
                stats.skipped += 1
            elif row.get("isMeta") or row.get("isSidechain") or row.get("isCompactSummary"):
                continue
            elif kind == "assistant":
                yield _reply(row)
                for block in list_at(row, "message", "content"):
                    yield from self.skills_used(text_at(block, "name"), dig(block, "input"), cwd)
                    if text_at(block, "name") in self.tools:
                        running[text_at(block, "id")] = block
            elif kind == "user" and (text := _user_text(row["message"])):
                conversation = text_at(row, "sessionId") or path.stem
                yield Exchange(text, conversation, cwd, time_of(text_at(row, "timestamp")))
            elif kind == "user":
                if created := mapping_at(row, "toolUseResult", "task"):
                    subjects[text_at(created, "id")] = text_at(created, "subject")
                for result in list_at(row, "message", "content"):
                    call = running.pop(text_at(result, "tool_use_id"), None)
                    yield from self._past_call(call, result, subjects, cwd)

    def _past_call(
        self, call: object, result: object, subjects: Mapping[str, str], cwd: Path | None
    ) -> list[HookEvent]:
        tool, arguments = text_at(call, "name"), mapping_at(call, "input")
        kind, failed = self.tools.get(tool), dig(result, "is_error") is True
        never_ran = failed and tool != "Read" and not texts_of(result).startswith("Exit code")
        if never_ran or self.skills_used(tool, arguments, cwd):
            return []
        subject = subjects.get(text_at(arguments, "taskId"))
        return past_call(kind, {"subject": subject, **arguments}, cwd, failed=failed)


def _refused_reads(batch: Mapping[str, Any]) -> list[str]:
    """Return the binary files that Read refused. No other event reports those calls."""
    return [
        text_at(call, "tool_input", "file_path")
        for call in list_at(batch, "tool_calls")
        if text_at(call, "tool_name") == "Read"
        and text_at(call, "tool_response").startswith(_REFUSED)
    ]


def _saved_task(transcript: Path, session: str, number: str) -> str:
    """TaskUpdate names an item only by its number. Its subject is in a file."""
    path = transcript.parent.parent.parent / "tasks" / session / f"{number}.json"
    stamp = file_stamp(path) if number.isdigit() and "\0" not in session else None
    return text_at(read_uncached(path, stamp), "subject") if stamp else ""


def _reply(row: dict[str, Any]) -> str:
    """Leave out the host's own notices, such as an API error, whose model is "<synthetic>"."""
    is_agents = row.get("type") == "assistant" and dig(row, "message", "model") != "<synthetic>"
    return texts_of(row.get("message")) if is_agents else ""


def _user_text(message: object) -> str:
    blocks = list_at(message, "content")
    if any(text_at(block, "type") == "tool_result" for block in blocks):
        return ""
    return texts_of(message).strip()


def _packages_entered(
    event: HookEvent, started: Path, known: Collection[str], since: int
) -> list[str]:
    """Return the packages that the transcript shows as loaded, and those that the event names.

    Claude Code loads a package's `.claude/skills` once it touches a file there.
    """
    if event.kind != "message" and not _may_enter_package(event, started):
        return []
    started = real(started)
    here = real(event.cwd or started)
    paths = [here, *(real(here / each) for each in event.paths)]
    paths += [base / each for each in _paths_in(event.message) for base in {here, started}]

    def is_new(folder: Path) -> bool:
        return (
            started in folder.parents
            and folder.relative_to(started).as_posix() not in known
            and os.path.isdir(folder / ".claude/skills")  # noqa: PTH112 - Path.is_dir can raise
            and is_inside(folder, started)
        )

    folders = dict.fromkeys(each for path in paths for each in _own_folders(path, started))
    found = [each for each in folders if is_new(each) and not is_git_ignored(each, started)]
    if event.kind == "message" and event.transcript:
        found += filter(is_new, _packages_loaded(event.transcript, since))
    return [each.relative_to(started).as_posix() for each in dict.fromkeys(found)]


def _may_enter_package(event: HookEvent, started: Path) -> bool:
    """A cheap check, so that most tool calls skip the full search."""
    here, top = str(event.cwd or started), str(started)
    for path in (here, *(os.path.join(here, each) for each in event.paths[:_MAX_PATHS])):  # noqa: PTH118 - Path is slow
        while path != top and (above := path.rpartition(os.sep)[0]):
            if os.path.isdir(f"{path}/.claude/skills"):  # noqa: PTH112 - Path.is_dir can raise
                return True
            path = above
    return False


def _paths_in(message: str) -> list[str]:
    words = (word for each in _WORDS for word in each.findall(message[:_SEARCHED_CHARACTERS]))
    paths = (word.lstrip("@").rstrip(".:") for word in words if "/" in word or os.sep in word)
    return list(dict.fromkeys(paths))[:_MAX_PATHS]


def _own_folders(path: Path, started: Path) -> Iterator[Path]:
    """Yield the folders from *started* down to *path*, up to any nested repository."""
    path, folder = Path(os.path.normpath(path)), started
    for part in path.parts[len(started.parts) :][:_MAX_DEPTH] * path.is_relative_to(started):
        folder /= part
        if part == "node_modules" or os.path.lexists(folder / ".git"):
            return
        yield folder


def _packages_loaded(transcript: Path, since: int) -> Iterator[Path]:
    if not os.path.isfile(transcript):  # noqa: PTH113 - is_file can raise; a pipe would never end
        return
    with suppress(OSError), transcript.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(since if since <= size else 0, size - LONGEST_TAIL_BYTES))
        rows = (parse_row(line, ReadStats()) for line in file if b'"dynamic_skill"' in line)
        for skills in filter(None, (path_at(row, "attachment", "skillDir") for row in rows)):
            yield real(skills.parent.parent)
