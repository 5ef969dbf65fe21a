"""OpenClaw's events, prompts and transcripts, and the set-up of the plugin in hooks/openclaw."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from fnmatch import fnmatch
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sea.bundled import HOOKS
from sea.errors import ConfigError, UsageError
from sea.hosts.documents import MISSING, Document, KeyPath
from sea.hosts.events import (
    EventKind,
    HookEvent,
    SkillUse,
    Subagent,
    read_payload,
    reply_end,
    skill_read,
    skills_in_command,
)
from sea.hosts.host import AgentHost, Listed, Listing, is_inside
from sea.hosts.openclaw_skills import Config, estimate_listing, search_skills
from sea.hosts.prompts import own_words
from sea.hosts.settings import SettingsFile, dig, effective, list_at, path_at, text_at, texts_at
from sea.hosts.surroundings import SkillSearch, Surroundings
from sea.hosts.tool_calls import ToolKind, past_call, with_call
from sea.hosts.transcripts import (
    Exchange,
    ReadStats,
    Step,
    exchanges_from,
    json_lines,
    parse_row,
    texts_of,
    time_of,
)
from sea.hosts.wiring import HookCommand, McpServer, Setting, Site, Wiring, mcp_server
from sea.text.encoding import encodable
from sea.text.files import read_if_present, storage_errors
from sea.text.patterns import lazy_pattern

_KINDS: dict[str, EventKind] = {
    "before_prompt_build": "message",
    "session_start": "start",
    "before_reset": "end",
    "session_end": "end",
    "after_compaction": "compact",
}
# Keep these in step with hooks/openclaw/index.js.
_TOOLS: dict[str, ToolKind] = {
    **dict.fromkeys(("read", "write", "edit", "pdf"), "file"),
    **dict.fromkeys(("progress_card", "update_plan"), "todo"),
    "apply_patch": "patch",
    "exec": "shell",
}
# With its smallest context window, OpenClaw cuts every part of a longer result but a short one.
_LONGEST_RESULT, _LONGEST_SAFE_PART = 16_000, 2000
_SUBAGENT_TASK = lazy_pattern(
    r"(?:\[[^\]\n]{0,80}\] )?\[Subagent Context\].*?\n\[Subagent Task\]\n(.*?)"
    r"(?:\nBegin\. Execute the assigned task[^\n]*\s*)?\Z",
    re.DOTALL,
)
_LIMIT = "maxSkillsPromptChars"
_CRON_LABEL = re.compile(r"\[cron:[^\]\n]{0,200}\]")

PLUGIN_ID = "sea"
ENTRY = ("plugins", "entries", PLUGIN_ID)
_PLUGIN_FOLDER = "sea-plugin"
_FILES = ("index.js", "openclaw.plugin.json", "package.json")
_LOAD_PATHS = ("plugins", "load", "paths")
_ALLOW = ("plugins", "allow")

_REFERENCES = re.compile(
    r"^Use the following explicitly referenced skills[^\n]*\n((?:- [^\n]*\n)++)\nUser request:\n",
    re.MULTILINE,
)

# Long rows are compressed with Zstandard, which Python lacks before 3.14. A long message is
# still in the search index as text, and a temporary table makes that quick to join.
_INDEX_MESSAGES = (
    "create temp table typed (session_id, message_id, row, primary key (session_id, message_id))",
    "insert or ignore into typed select session_id, message_id, rowid "
    "from session_transcript_fts where role in ('user', 'assistant')",
)
_EVENTS = """
    select event.session_id, cast(coalesce(event_json, (
        select json_object(
            'type', 'message',
            'timestamp', strftime('%Y-%m-%dT%H:%M:%fZ', event.created_at / 1000.0, 'unixepoch'),
            'message', json_object('role', role, 'content', text)
        )
        from typed join session_transcript_fts on session_transcript_fts.rowid = typed.row
        where typed.session_id = event.session_id
            and typed.message_id = json_extract(navigation_json, '$.navigation.id')
    ), '{"type": "compressed"}') as blob)
    from transcript_events as event order by event.session_id, seq
"""


class OpenClaw(AgentHost):
    name = "openclaw"
    title = "OpenClaw"
    program = "openclaw"
    mute_limit = (
        "Unless --slim is on, OpenClaw still lists a muted skill, and the model can read it. "
        'To stop that, set "skills.entries.NAME.enabled" to false.'
    )
    slim_effect = "OpenClaw cannot list names alone, so the whole list goes. $name still works."

    def folder(self, surroundings: Surroundings) -> Path:
        return Config.of(surroundings).state

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return search_skills(Config.of(surroundings), project_root)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        config = Config.of(surroundings)
        agent = config.asking_agent(project_root)
        layers = [dig(config.values, "agents", "defaults"), config.values, agent.settings]
        # A sandbox has copies of the skills, under other paths.
        if effective(layers, "sandbox", "mode") not in (None, "off") or not _has_read_tool(layers):
            return False
        is_confined = effective(layers, "tools", "fs", "workspaceOnly")
        return not is_confined or is_inside(path, agent.workspace)

    def parse(self, payload: bytes) -> HookEvent:
        fields = read_payload(payload)
        name = text_at(fields, "event") or "before_prompt_build"
        event = HookEvent(
            _KINDS.get(name, "other"),
            name=name,
            conversation=text_at(fields, "session_id") or None,
            cwd=path_at(fields, "cwd"),
            agent=text_at(fields, "agent") or None,
            from_person=False,
            kept_turns=0,
        )
        if name == "after_tool_call":
            used = _skills_used(text_at(fields, "tool"), fields.get("params"), event.cwd)
            return event.but(kind="skill_loaded", used=used) if used else event
        if name == "tool_result":
            return _with_result(event, fields)
        if event.kind != "message":
            return event
        prompt, trigger = text_at(fields, "prompt"), text_at(fields, "trigger")
        if task := _SUBAGENT_TASK.match(prompt):
            return event.but(message=own_words(task[1]), subagent=Subagent())
        by_person = trigger in ("", "user", "manual")
        if trigger == "cron":  # the job's text is a task, and follows a label
            prompt = _CRON_LABEL.sub("", prompt)
        elif not by_person or text_at(fields, "provenance") not in ("", "external_user"):
            prompt = ""
        message, references = _split_references(own_words(prompt))
        # With no listing, a bare name tells the model nothing, so SEA has to serve that skill.
        listed = fields.get("listing") is not False
        return event.but(
            message=_with_canonical_names(message, list(references)),
            reply=reply_end(text_at(fields, "reply")),
            host_loads=tuple(name for name, has_path in references.items() if listed or has_path),
            from_person=by_person and bool(message),
        )

    def hook_file(self, site: Site) -> SettingsFile:
        return SettingsFile(Config.of(site.surroundings).path, "json5")

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        config, file = Config.of(site.surroundings), self.hook_file(site)
        folder = config.state / _PLUGIN_FOLDER
        limit = _limit_path(config, site.project)
        if command.slim and limit is None:
            raise UsageError(
                f'No agent under "agents.entries" in {file.path} has {site.project} as its '
                "workspace, so --slim would empty every agent's listing. Use --scope user."
            )
        return Wiring(
            hook=Plugin(file, folder, site.project, command, timeout_s),
            slim=Setting(file, limit or ("skills", "limits", _LIMIT), 0),
            # The servers are shared by all agents, so each scope keeps an entry of its own.
            mcp=McpServer(
                file, ("mcp", "servers", _server_name(site)), mcp_server(command, site.project)
            ),
            own_files=_plugin_files(folder),
        )

    def installed(self, site: Site) -> HookCommand | None:
        values = Config.of(site.surroundings).values
        return HookCommand.from_arguments(texts_at(values, *_connection_path(site.project)))

    def lacks_events(self, site: Site, command: HookCommand) -> bool:
        """Compare only SEA's copy of the plugin. The user updates one loaded from elsewhere."""
        copies = _plugin_files(self.folder(site.surroundings) / _PLUGIN_FOLDER)
        return any(read_if_present(at) not in (None, data) for at, data in copies.items())

    def test_payload(self, message: str, cwd: Path) -> bytes:
        fields = {"prompt": encodable(message), "cwd": encodable(str(cwd))}
        return msgspec.json.encode(fields | {"session_id": "sea-test"})

    def steps(self, site: Site) -> list[str]:
        steps = ["Restart the gateway, with: openclaw gateway restart"]
        if site.project and not Config.of(site.surroundings).agent_in(site.project):
            steps.append(f"Give an agent {site.project} as its workspace. None has it now.")
        return steps

    def steps_to_disconnect(self, site: Site) -> list[str]:
        return self.steps(Site(site.surroundings))

    def obstacle(self, site: Site) -> str | None:
        values = Config.of(site.surroundings).values
        switches = (
            ("plugins", "enabled"),
            (*ENTRY, "enabled"),
            (*ENTRY, "hooks", "allowPromptInjection"),
            (*ENTRY, "hooks", "allowConversationAccess"),
        )
        for path in switches:
            if dig(values, *path) is False:
                return f'OpenClaw\'s "{".".join(path)}" is false. Set it to true.'
        if PLUGIN_ID in texts_at(values, "plugins", "deny"):
            return 'OpenClaw\'s "plugins.deny" names "sea". Take it out.'
        if PLUGIN_ID not in (texts_at(values, "plugins", "allow") or [PLUGIN_ID]):
            return 'OpenClaw\'s "plugins.allow" does not name "sea". Add it.'
        return None

    def listings(self, site: Site, listed: Sequence[Listed]) -> tuple[Listing, ...]:
        return (estimate_listing(Config.of(site.surroundings), listed),)

    def transcripts(self, surroundings: Surroundings) -> list[Path]:
        found = []
        for agent in sorted(self.folder(surroundings).glob("agents/*")):
            database = list(agent.glob("agent/openclaw-agent.sqlite"))
            found += database or sorted(agent.glob("sessions/*.jsonl"))
        return found

    def read_transcript(self, path: Path, stats: ReadStats) -> Iterator[Exchange]:
        agent = path.parent.parent.name
        if path.suffix == ".jsonl":
            return exchanges_from(_steps(json_lines(path, stats), path.stem, agent, stats))
        return _exchanges_in_database(path, agent, stats)


def _has_read_tool(layers: Sequence[object]) -> bool:
    def covers(layer: object, key: str) -> bool:
        rules = [each.lower() for each in texts_at(layer, "tools", key)]
        return any(rule == "group:fs" or fnmatch("read", rule) for rule in rules)

    return effective(layers, "tools", "profile") in (None, "coding", "full") and not any(
        covers(layer, "deny") or (texts_at(layer, "tools", "allow") and not covers(layer, "allow"))
        for layer in layers
    )


def _limit_path(config: Config, workspace: Path | None) -> KeyPath | None:
    if workspace is None:
        return ("skills", "limits", _LIMIT)
    agent = config.agent_in(workspace)
    if agent is None or dig(config.values, "agents", "entries", agent.id) is None:
        return None
    return ("agents", "entries", agent.id, "skillsLimits", _LIMIT)


def _server_name(site: Site) -> str:
    return f"sea-{site.project.name}" if site.project else "sea"


def _plugin_files(folder: Path) -> dict[Path, bytes]:
    """Return the plugin's files, for *folder*.

    They are copied, since OpenClaw refuses to start once a plugin's folder has moved away.
    """
    source = HOOKS / "openclaw"
    with storage_errors(source, "read"):
        return {folder / name: (source / name).read_bytes() for name in _FILES}


def _connection_path(workspace: Path | None) -> tuple[str, ...]:
    """One plugin serves every agent, so a project's connection is keyed by its workspace."""
    return (*ENTRY, "config", *(("workspaces", str(workspace)) if workspace else ("command",)))


class Plugin(Struct, frozen=True):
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
        if document.list_at(_ALLOW):  # an empty list allows every plugin, so it must stay empty
            _include(document, _ALLOW, PLUGIN_ID)
        document.put((*ENTRY, "enabled"), True)
        document.put((*ENTRY, "hooks", "allowConversationAccess"), True)
        document.put((*ENTRY, "hooks", "timeoutMs"), (self.timeout_s + 1) * 1000)
        document.put((*ENTRY, "config", "timeoutMs"), self.timeout_s * 1000)
        document.put(_connection_path(self.workspace), self.command.arguments)

    def remove(self, document: Document, before: Document | None) -> None:
        own = _connection_path(self.workspace)
        if document.get(own) is MISSING:
            return
        document.remove(own, None)
        if any(document.get((*ENTRY, "config", key), None) for key in ("command", "workspaces")):
            return
        # An entry in *before* that another scope's connection wrote must not be restored.
        if before is not None and before.get((*ENTRY, "config", "timeoutMs")) is not MISSING:
            before = None
        if document.get(ENTRY) is not MISSING:
            document.restore(ENTRY, before)
        _exclude(document, _LOAD_PATHS, str(self.folder), before)
        if before is None or PLUGIN_ID not in before.list_at(_ALLOW):
            _exclude(document, _ALLOW, PLUGIN_ID, before)


def _expanded(document: Document, path: KeyPath) -> list[str]:
    """Expand `~`, which settings that several machines share use for the plugin's folder."""
    return [os.path.expanduser(str(each)) for each in document.list_at(path)]  # noqa: PTH111 - never raises


def _include(document: Document, path: KeyPath, item: str) -> None:
    if item not in (items := _expanded(document, path)):
        document.put((*path, len(items)), item)


def _exclude(document: Document, path: KeyPath, item: str, before: Document | None) -> None:
    if item in (items := _expanded(document, path)):
        document.remove((*path, items.index(item)), before)


def _split_references(prompt: str) -> tuple[str, dict[str, bool]]:
    """Remove what OpenClaw adds for `$name`. Also return each name, and whether it has a path."""
    found = _REFERENCES.search(prompt)
    if found is None:
        return prompt, {}
    lines = (line[2:].partition(" (SKILL.md: ") for line in found[1].splitlines())
    has_path = {name: bool(path) for name, _, path in lines}
    return prompt[: found.start()] + prompt[found.end() :], has_path


def _with_canonical_names(message: str, names: list[str]) -> str:
    """Respell `$release_notes` and `/skill release-notes`, which OpenClaw accepts, as `$name`."""
    for name in names:
        spelt = r"[\W_]+".join(map(re.escape, re.findall(r"[^\W_]+", name))) or re.escape(name)
        mention = re.compile(rf"(?i)(?:\$|^/(?:skill\s+)?){spelt}(?![\w-])")
        message, count = mention.subn("$" + name.replace("\\", r"\\"), message)
        if not count:
            message = f"${name} {message}"
    return message


def _skills_used(tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
    if tool == "read":
        return skill_read(path_at(arguments, "path") or path_at(arguments, "file_path"), cwd)
    return skills_in_command(text_at(arguments, "command"), cwd) if tool == "exec" else ()


def _with_result(event: HookEvent, fields: Mapping[str, Any]) -> HookEvent:
    """SEA's answer is appended to the tool's result, so it shares its size limit, and lasts."""
    length = fields.get("result_length")
    room = _LONGEST_RESULT - (length if isinstance(length, int) else 0)
    event = event.but(lasts=True, cap=max(room, _LONGEST_SAFE_PART))
    kind = _TOOLS.get(text_at(fields, "tool_name"))
    return with_call(event, kind, fields.get("params"), failed=fields.get("failed") is True)


def _tool_and_arguments(part: object) -> tuple[str, Any]:
    """All but the file and shell tools are called through `tool_call`."""
    tool, arguments = text_at(part, "name"), dig(part, "arguments")
    if tool == "tool_call":
        return text_at(arguments, "id").rpartition(":")[2], dig(arguments, "args") or arguments
    return tool, arguments


def _past_call(call: object, result: object, cwd: Path | None) -> list[HookEvent]:
    tool, arguments = _tool_and_arguments(call)
    failed = bool(dig(result, "isError") or dig(result, "details", "exitCode"))
    return past_call(_TOOLS.get(tool), arguments, cwd, failed=failed)


def _exchanges_in_database(path: Path, agent: str, stats: ReadStats) -> Iterator[Exchange]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            for statement in _INDEX_MESSAGES:
                database.execute(statement)
            for session, events in groupby(database.execute(_EVENTS), key=lambda event: event[0]):
                rows = (parse_row(event[1], stats) for event in events)
                steps = _steps((row for row in rows if row is not None), session, agent, stats)
                yield from exchanges_from(steps)
    except sqlite3.Error as error:
        stats.unreadable.append((path, str(error)))


def _steps(
    rows: Iterable[Mapping[str, Any]], session: str, agent: str, stats: ReadStats
) -> Iterator[Step]:
    cwd = None
    running: dict[str, object] = {}  # the calls that have no result yet, by id
    for row in rows:
        kind, message = text_at(row, "type"), row.get("message")
        parts = list_at(message, "content")
        if text_at(message, "role") in ("assistant", "user"):
            while running:  # their results were long, and so are compressed
                yield from _past_call(running.pop(next(iter(running))), None, cwd)
        if not kind:
            stats.skipped += 1
        elif kind == "session":
            cwd = path_at(row, "cwd")
        elif text_at(message, "role") == "assistant":
            yield texts_of(message)
            for part in parts:
                tool, arguments = _tool_and_arguments(part)
                yield from (used := _skills_used(tool, arguments, cwd))
                if tool in _TOOLS and (tool == "exec" or not used):
                    running[text_at(part, "id")] = part
        elif text_at(message, "role") == "toolResult":
            yield from _past_call(running.pop(text_at(message, "toolCallId"), None), message, cwd)
        elif text_at(message, "role") == "user":
            written = text_at(message, "content") or "\n".join(text_at(p, "text") for p in parts)
            text, _ = _split_references(written)
            by_person = text_at(message, "provenance", "kind") in ("", "external_user")
            time = time_of(text_at(row, "timestamp"))
            yield Exchange(text, session, cwd, time, agent=agent) if text and by_person else None
