"""OpenClaw's side of SEA's plugin, which is in hooks/openclaw."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import orjson

from sea.errors import UsageError
from sea.hosts.agent_host import AgentHost
from sea.hosts.command import HookCommand, mcp_server
from sea.hosts.events import EventKind, HookEvent, read_payload, reply_end
from sea.hosts.gateway import render_answer
from sea.hosts.host import is_inside
from sea.hosts.listing import Listed, Listing
from sea.hosts.openclaw import skills, transcripts
from sea.hosts.openclaw.config import Config
from sea.hosts.openclaw.plugin import ENTRY, PLUGIN_ID, Plugin, connection_path, plugin_files
from sea.hosts.openclaw.prompts import split_references, with_true_names
from sea.hosts.prompts import own_words
from sea.hosts.roots import SkillSearch
from sea.hosts.settings.document import KeyPath
from sea.hosts.settings.file import SettingsFile
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import Exchange, Tally
from sea.hosts.values import dig, path_at, strongest, text_at, texts_at
from sea.hosts.wiring import McpServer, Setting, Site, Wiring
from sea.text.encoding import encodable

_KINDS: dict[str, EventKind] = {
    "before_prompt_build": "message",
    "session_start": "start",
    "before_reset": "end",
    "session_end": "end",
    "after_compaction": "compact",
}
_LIMIT = "maxSkillsPromptChars"
_CRON_LABEL = re.compile(r"\[cron:[^\]\n]{0,200}\]")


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
        return skills.skill_search(Config.of(surroundings), project_root)

    def can_read(self, path: Path, surroundings: Surroundings, project_root: Path | None) -> bool:
        config = Config.of(surroundings)
        agent = config.asking_agent(project_root)
        layers = [dig(config.values, "agents", "defaults"), config.values, agent.settings]
        # A sandbox has copies of the skills, under other paths.
        if strongest(layers, "sandbox", "mode") not in (None, "off") or not _has_read_tool(layers):
            return False
        is_confined = strongest(layers, "tools", "fs", "workspaceOnly")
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
            kept_turns=0,
        )
        if name == "after_tool_call":
            used = transcripts.skills_used(text_at(fields, "tool"), fields.get("params"), event.cwd)
            return replace(event, kind="skill_loaded", used=used) if used else event
        if event.kind != "message":
            return event
        prompt, trigger = text_at(fields, "prompt"), text_at(fields, "trigger")
        by_person = trigger in ("", "user", "manual")
        if trigger == "cron":  # the job's text is a task, and follows a label
            prompt = _CRON_LABEL.sub("", prompt)
        elif not by_person or text_at(fields, "provenance") not in ("", "external_user"):
            prompt = ""
        message, references = split_references(own_words(prompt))
        # With no listing, a bare name tells the model nothing, so SEA has to serve that skill.
        listed = fields.get("listing") is not False
        return replace(
            event,
            message=with_true_names(message, list(references)),
            reply=reply_end(text_at(fields, "reply")),
            host_loads=tuple(name for name, has_path in references.items() if listed or has_path),
            from_person=by_person and bool(message),
        )

    def render(
        self, event: HookEvent, context: str = "", notice: str = "", activated: Sequence[str] = ()
    ) -> bytes:
        return render_answer(context, activated)

    def hook_file(self, site: Site) -> SettingsFile:
        return SettingsFile(Config.of(site.surroundings).path, "json5")

    def wiring(self, site: Site, command: HookCommand, timeout_s: int) -> Wiring:
        config, file = Config.of(site.surroundings), self.hook_file(site)
        folder = config.state / "sea-plugin"
        limit = _limit_path(config, site.project)
        if command.slim and limit is None:
            raise UsageError(
                f'No agent under "agents.entries" in {file.path} has {site.project} as its '
                "workspace, so --slim would empty every agent's listing. Use --scope user."
            )
        return Wiring(
            hook=(Plugin(file, folder, site.project, command, timeout_s),),
            slim=Setting(file, limit or ("skills", "limits", _LIMIT), 0),
            # The servers are shared by all agents, so each scope keeps an entry of its own.
            mcp=McpServer(
                file, ("mcp", "servers", _server_name(site)), mcp_server(command, site.project)
            ),
            own_files=plugin_files(folder),
        )

    def installed(self, site: Site) -> HookCommand | None:
        values = Config.of(site.surroundings).values
        return HookCommand.from_arguments(texts_at(values, *connection_path(site.project)))

    def test_payload(self, message: str, cwd: Path) -> bytes:
        fields = {"prompt": encodable(message), "cwd": encodable(str(cwd))}
        return orjson.dumps(fields | {"session_id": "sea-test"})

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
        return (skills.listing(Config.of(site.surroundings), listed),)

    def transcripts(self, surroundings: Surroundings) -> list[Path]:
        found = []
        for agent in sorted(self.folder(surroundings).glob("agents/*")):
            database = list(agent.glob("agent/openclaw-agent.sqlite"))
            found += database or sorted(agent.glob("sessions/*.jsonl"))
        return found

    def read_transcript(self, path: Path, tally: Tally) -> Iterator[Exchange]:
        return transcripts.exchanges_in(path, tally)


def _has_read_tool(layers: Sequence[object]) -> bool:
    def covers(layer: object, key: str) -> bool:
        rules = [each.lower() for each in texts_at(layer, "tools", key)]
        return any(rule == "group:fs" or fnmatch("read", rule) for rule in rules)

    return strongest(layers, "tools", "profile") in (None, "coding", "full") and not any(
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
