"""Whether the commands that are installed in the hosts still run."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sea import hook
from sea.hosts.host import AgentHost
from sea.hosts.settings import text_at
from sea.hosts.wiring import HookCommand
from sea.ops.connections import Connection, find_connections
from sea.skills.scope import Scope
from sea.store.home import Home

_PATIENCE_S = 45  # a test message waits for a daemon to start


class Answer(Struct, frozen=True):
    context: str = ""
    problem: str | None = None


def send_test_message(found: Connection, message: str, cwd: Path) -> Answer:
    """Run the command as the host would. SEA_PROBE has it record nothing, and name any failure."""
    try:
        result = _run(found, "1", found.host.test_payload(message, cwd), cwd)
        answer = msgspec.json.decode(result.stdout.strip() or b"{}")
    except subprocess.TimeoutExpired:
        return Answer(problem=f"it gave no answer in {_PATIENCE_S} s")
    except (msgspec.DecodeError, UnicodeDecodeError):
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
    problem = why_unusable(found, home)
    if not problem and end_to_end:
        failure = send_test_message(found, "hello", _folder(found)).problem
        problem = failure and f"The installed command fails: {failure}."
    return f"{problem} To install it again, run: {found.fix}" if problem else None


def why_unusable(found: Connection, home: Home) -> str | None:
    """Say why the command does not start a hook for this host and *home*. It starts no daemon."""
    command, project = found.command, found.site.project
    if command.host != found.host.name:
        return f"The installed command is for {command.host}."
    if project or not command.written:
        program = [_expanded(each, found) for each in command.program]
        if not shutil.which(program[0]):
            return f"The installed command starts {command.program[0]}, which is gone."
        if project and not _is_this_install(command, program[-1]):
            return "The hook belongs to another install of SEA, and was not run."
    its_home, failure = _ask_for_home(found) if command.written else (command.home, _start(command))
    if its_home and os.path.realpath(its_home) != os.path.realpath(str(home)):
        return f"The hook uses another SEA home, {its_home}."
    return f"The installed command fails: {failure}." if failure else None


def _is_this_install(command: HookCommand, path: str) -> bool:
    own = HookCommand.of(command.host, "").program
    if not command.written:
        return command.program == own
    script = shutil.which("sea-hook", path=sysconfig.get_path("scripts"))
    return path == "sea-hook" or os.path.realpath(path) in (
        own[-1],
        script and os.path.realpath(script),
    )


def _expanded(word: str, found: Connection) -> str:
    """Fill in `~` and variables as a shell would, without running one."""
    if not found.command.written:
        return word
    variables = _environment(found)
    word = re.sub(r"\$\{?(?:env:)?(\w+)\}?", lambda name: variables.get(name[1], ""), word)
    is_path = "/" in word or os.sep in word
    return str(found.site.surroundings.expand(word, _folder(found))) if is_path else word


def _folder(found: Connection) -> Path:
    return found.site.project or found.site.surroundings.cwd


def _environment(found: Connection) -> dict[str, str]:
    folder = str(_folder(found))
    project_variables = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR") if found.site.project else ()
    return os.environ | dict.fromkeys(project_variables, folder)


def _run(
    found: Connection, probe: str, payload: bytes, cwd: Path
) -> subprocess.CompletedProcess[bytes]:
    command = found.command
    # A project's settings come with its repository, so they do not choose what SEA runs.
    if found.site.project and command.written:
        home = Path(_expanded(str(command.home), found)) if command.home else None
        own = HookCommand.of(command.host, "", observe=command.observe)
        command = own.but(home=home)
    return subprocess.run(
        found.host.process_arguments(command),
        input=payload,
        env=_environment(found) | {hook.PROBE: probe},
        cwd=cwd,
        capture_output=True,
        timeout=_PATIENCE_S,
        check=False,
    )


def _ask_for_home(found: Connection) -> tuple[Path | None, str | None]:
    """The user's line may hide any failure, so only the hook's own answer shows that it works."""
    try:
        result = _run(found, hook.NAME_HOME, b"", _folder(found))
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return None, str(error)
    _, answered, rest = os.fsdecode(result.stdout).partition(f"{hook.NAME_HOME}=")
    if answered:
        return Path(rest.partition("\n")[0].removesuffix("\r")), None
    return None, _complaint(result) if result.stderr.strip() else "it does not start SEA's hook"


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
