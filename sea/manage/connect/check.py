"""Which hosts are connected, and whether their installed commands still run."""

from __future__ import annotations

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

from sea.hosts.agent_host import AgentHost
from sea.hosts.command import HookCommand
from sea.hosts.registry import AGENT_HOSTS
from sea.hosts.values import text_at
from sea.hosts.wiring import Site
from sea.skills.scope import Scope
from sea.store.home import Home

_PATIENCE_S = 45  # a test message waits for a daemon to start


@dataclass(frozen=True, slots=True)
class Answer:
    context: str = ""
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Connection:
    host: AgentHost
    site: Site
    command: HookCommand
    problem: str | None = None  # with its fix

    def to_dict(self) -> dict[str, Any]:
        return {
            "host": self.host.name,
            "scope": self.site.scope,
            "settings": str(self.host.hook_file(self.site).path),
            "command": self.command.arguments,
            "observe": self.command.observe,
            "slim": self.command.slim,
            "problem": self.problem,
        }


def send_test_message(host: AgentHost, command: HookCommand, message: str, cwd: Path) -> Answer:
    """Run *command* as the host would. SEA_PROBE has it record nothing, and name any failure."""
    try:
        result = subprocess.run(
            host.process_arguments(command),
            input=host.test_payload(message, cwd),
            env=os.environ | {"SEA_PROBE": "1"},
            cwd=cwd,
            capture_output=True,
            timeout=_PATIENCE_S,
            check=False,
        )
        answer = orjson.loads(result.stdout.strip() or b"{}")
    except subprocess.TimeoutExpired:
        return Answer(problem=f"it gave no answer in {_PATIENCE_S} s")
    except orjson.JSONDecodeError:
        return Answer(problem="it printed something that is not JSON")
    except (OSError, ValueError) as error:
        return Answer(problem=str(error))
    if result.stderr.strip() or result.returncode:
        return Answer(problem=_complaint(result))
    context = text_at(answer, "hookSpecificOutput", "additionalContext")
    return Answer(context or text_at(answer, "context"))


def is_present(host: AgentHost, scope: Scope) -> bool:
    around = scope.surroundings
    return os.path.lexists(host.folder(around)) or around.program(host.program) is not None


def find_connections(scope: Scope) -> list[Connection]:
    """Return the user's connections and this project's. Reads settings, and runs nothing."""
    sites = [Site(scope.surroundings)]
    if scope.project:
        sites.append(Site(scope.surroundings, scope.project.root))
    return [
        Connection(host, site, command)
        for host in AGENT_HOSTS
        for site in sites
        if (command := host.installed(site))
    ]


def check_connections(home: Home, scope: Scope, *, end_to_end: bool = False) -> list[Connection]:
    """Run each installed command, and return the connections with their problems.

    With *end_to_end* a message goes through the daemon, which starts it. Otherwise the command
    only has to start, which takes milliseconds.
    """

    def check(found: Connection) -> Connection:
        problem = _fault(found, home, end_to_end) or found.host.obstacle(found.site)
        return replace(found, problem=problem)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(check, find_connections(scope)))


def _fault(found: Connection, home: Home, end_to_end: bool) -> str | None:
    host, command = found.host, found.command
    flags = " --scope project" * bool(found.site.project)
    flags += " --observe" * command.observe + " --slim" * command.slim
    fix = f"To install it again, run: sea connect {host.name}{flags}"
    own = HookCommand.of(host.name, str(home))
    if not shutil.which(command.program[0]):
        return f"The installed command starts {command.program[0]}, which is gone. {fix}"
    if command.home and os.path.realpath(command.home) != os.path.realpath(str(home)):
        return f"The hook uses another SEA home, {command.home}. {fix}"
    # A project's settings come with its repository, so they do not choose what SEA runs.
    if found.site.project and command.program not in (own.program, ("sea-hook",)):
        return f"The hook belongs to another install of SEA, and was not run. {fix}"
    cwd = found.site.project or found.site.surroundings.cwd
    problem = (
        send_test_message(host, command, "hello", cwd).problem if end_to_end else _start(command)
    )
    return f"The installed command fails: {problem}. {fix}" if problem else None


def _start(command: HookCommand) -> str | None:
    """Given no host, the hook prints its usage and exits 0."""
    try:
        result = subprocess.run(
            command.program, input=b"", capture_output=True, timeout=_PATIENCE_S, check=False
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return str(error)
    return _complaint(result) if result.returncode else None


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    last_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return last_line.rstrip(".") or f"it exited with {result.returncode}"
