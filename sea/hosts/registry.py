"""The hosts that SEA knows."""

from __future__ import annotations

from sea.errors import UsageError, did_you_mean
from sea.hosts.claude_code import ClaudeCode
from sea.hosts.codex import Codex
from sea.hosts.gateway import Gateway
from sea.hosts.gemini import Gemini
from sea.hosts.host import AgentHost, Host
from sea.hosts.openclaw import OpenClaw

AGENT_HOSTS: tuple[AgentHost, ...] = (ClaudeCode(), Codex(), Gemini(), OpenClaw())
HOSTS: tuple[Host, ...] = (*AGENT_HOSTS, Gateway())


def host_named(name: str) -> Host:
    for host in HOSTS:
        if host.name == name:
            return host
    names = [host.name for host in HOSTS]
    raise UsageError(
        f'"{name}" is not a host.{did_you_mean(name, names)} The hosts are {", ".join(names)}.'
    )


def agent_host_named(name: str) -> AgentHost:
    host = host_named(name)
    if not isinstance(host, AgentHost):
        raise UsageError(
            f'"{name}" is a hook format, with no settings or transcripts of its own. '
            f"Have your gateway run: sea-hook {name}"
        )
    return host
