"""The commands that `sea connect` puts into a host's settings."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

_LAUNCHER = Path(__file__).resolve().parent.parent / "run_hook.py"
_MCP_ARGUMENTS = ["-I", "-m", "sea", "mcp", "--home"]
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME")
# The other hosts give a server their own environment.
_FOLDER_VARIABLES = {
    "codex": ("CODEX_HOME",),
    "openclaw": ("OPENCLAW_CONFIG_PATH", "OPENCLAW_HOME", "OPENCLAW_PROFILE", "OPENCLAW_STATE_DIR"),
}


@dataclass(frozen=True, slots=True)
class HookCommand:
    program: tuple[str, ...]
    host: str
    home: Path | None
    observe: bool = False
    # This flag also tells a listing that SEA shrank from one that the user did.
    slim: bool = False

    @classmethod
    def of(cls, host: str, home: str, *, observe: bool = False, slim: bool = False) -> HookCommand:
        """Return this install's command. -I keeps a project's modules out, and -S saves time."""
        program = (Path(sys.executable).as_posix(), "-I", "-S", _LAUNCHER.as_posix())
        return cls(program, host, Path(home), observe, slim)

    @classmethod
    def from_arguments(cls, words: Sequence[str]) -> HookCommand | None:
        """Recognise the command of any install of SEA, and nothing else."""
        if words and PurePath(words[0]).name in ("sea-hook", "sea-hook.exe"):
            length = 1
        elif list(words[1:3]) == ["-I", "-S"] and "".join(words[3:4]).endswith("/sea/run_hook.py"):
            length = 4
        else:
            return None
        host, *options = words[length:] or [""]
        home = Path(options[options.index("--home") + 1]) if "--home" in options[:-1] else None
        return cls(tuple(words[:length]), host, home, "--observe" in options, "--slim" in options)

    @classmethod
    def from_shell(cls, line: str) -> HookCommand | None:
        if line.startswith("& '"):  # PowerShell doubles a quote where sh would leave the string
            line = line[2:].removesuffix("; exit 0").replace("''", "'\"'\"'")
        try:
            return cls.from_arguments(shlex.split(line))
        except ValueError:
            return None

    @property
    def arguments(self) -> list[str]:
        home = ["--home", self.home.as_posix()] if self.home else []
        flags = ["--observe"] * self.observe + ["--slim"] * self.slim
        return [*self.program, self.host, *home, *flags]

    def shell(self, *, powershell: bool = False) -> str:
        """The line exits 0 even if the install is gone: 2 or 127 would block a message."""
        if not powershell:
            return f"{shlex.join(self.arguments)} || true"
        quoted = ("'" + word.replace("'", "''") + "'" for word in self.arguments)
        return f"& {' '.join(quoted)}; exit 0"


def mcp_server(hook: HookCommand, project: Path | None = None) -> dict[str, object]:
    """A client passes on few variables, so the entry names Python and every folder that moved.

    *project* is for a client that does not start the server in it.
    """
    arguments = [*_MCP_ARGUMENTS, str(hook.home), "--host", hook.host]
    arguments += ["--project", str(project)] if project else []
    names = (*_CACHE_VARIABLES, *_FOLDER_VARIABLES.get(hook.host, ()))
    moved = {name: value for name in names if (value := os.environ.get(name))}
    return {"command": sys.executable, "args": arguments, **({"env": moved} if moved else {})}


def is_mcp_server(entry: object) -> bool:
    arguments = entry.get("args") if isinstance(entry, dict) else None
    return isinstance(arguments, list) and arguments[: len(_MCP_ARGUMENTS)] == _MCP_ARGUMENTS
