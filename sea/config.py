"""Where the SEA home is, and the settings in its config.toml."""

from __future__ import annotations

import logging
import os
import re
import stat
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sea.documents.files import read_if_present, storage_errors, write_atomically
from sea.documents.text import decode
from sea.errors import ConfigError, StorageError, did_you_mean
from sea.phrases import shortened

log = logging.getLogger(__name__)

# Settings copied from a web page bring no-break spaces. Those inside quotes are left as they are.
_PASTED_SPACE = re.compile(r"""(#.*|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*')|\xa0""")
_MOST_FAULTS = 10
# The folders under skill-memory/ that quote skills which are not the user's own.
PROJECT_TEXT = ("@project*/", "@root*/", "@plugin*/*/snapshots/")
_GITIGNORE = """\
# SEA's caches and private history. The rest of this folder is worth keeping in git.
/cache/
/logs/
/run/
/trash/
/backups/
/keys/
/imported.txt
/skill-memory/embedding-cache.npz*
/skill-memory/reload-signal.json
/skill-memory/**/activation-log*
/skill-memory/**/learned*.*
/skill-memory/**/*.damaged-*
/skill-memory/**/*.reset-*
/skill-memory/**/*.lock
/skill-memory/.contents/
.*.tmp
""" + "".join(f"/skill-memory/{each}\n" for each in PROJECT_TEXT)


@dataclass(frozen=True, slots=True)
class Home:
    """The folder that holds all that SEA stores. Nothing is made until `ensure` is called."""

    root: Path

    @classmethod
    def locate(cls, given: str | os.PathLike[str] | None = None) -> Home:
        if chosen := given or os.environ.get("SEA_HOME"):
            try:
                return cls(Path(chosen).expanduser().absolute())
            except RuntimeError as error:
                raise ConfigError(
                    f"The home {chosen} begins with a user who is not known. Give its full path."
                ) from error
        usual, original = Path.home() / ".sea", Path.home() / ".clawdbot"
        only_original = not usual.exists() and (original / "skill-memory").is_dir()
        return cls(original if only_original else usual)

    def ensure(self) -> None:
        """Make the home, private to its owner. A folder that serves others too keeps its mode."""
        with storage_errors(self.root, "set up"):
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.run.exists() and self._holds_only_ours():  # made by hand, or cloned
                with suppress(PermissionError):
                    self.root.chmod(self.root.stat().st_mode & 0o700)
            for private in (self.memory, self.cache, self.run, self.logs):
                private.mkdir(mode=0o700, exist_ok=True)
            if not (self.root / ".gitignore").exists():
                write_atomically(self.root / ".gitignore", _GITIGNORE.encode(), durable=False)
        with suppress(StorageError), storage_errors(self.root):  # a full disk must not stop routing
            self._complete_gitignore()

    def _complete_gitignore(self) -> None:
        """An older or hand-written .gitignore stays as it is. What it lacks goes one level down."""
        present = (self.root / ".gitignore").read_text("utf-8", "replace").splitlines()
        lacking = [rule for rule in _GITIGNORE.splitlines() if rule not in present]
        rules: dict[Path, list[bytes]] = {}
        for name, below in re.findall(r"(?m)^/([\w-]+)/(.*)$", "\n".join(lacking)):
            rules.setdefault(self.root / name, []).append(f"/{below or '*'}".encode())
        for folder, lines in rules.items():
            written = read_if_present(folder / ".gitignore") or b""
            if new := [line for line in lines if line not in written.splitlines()]:
                folder.mkdir(mode=0o700, exist_ok=True)
                write_atomically(folder / ".gitignore", b"\n".join([written, *new, b""]).lstrip())

    def _holds_only_ours(self) -> bool:
        ours = {self.config, self.skills, self.memory, self.notes, self.cache, self.logs}
        ours |= {self.root / ".git", self.root / ".gitignore"}
        shared = self.root.stat().st_mode & (stat.S_ISVTX | stat.S_ISGID)
        return not shared and ours.issuperset(self.root.iterdir())

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def skills(self) -> Path:
        return self.root / "skills"

    @property
    def memory(self) -> Path:
        return self.root / "skill-memory"

    @property
    def notes(self) -> Path:
        return self.root / "notes"

    @property
    def trash(self) -> Path:
        return self.root / "trash"

    @property
    def backups(self) -> Path:
        return self.root / "backups"

    @property
    def keys(self) -> Path:
        return self.root / "keys"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def logs(self) -> Path:
        return self.root / "logs"


def _not_boolean(value: object) -> object:
    """Pydantic would read `true` as 1."""
    return str(value) if isinstance(value, bool) else value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
Whole = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(_not_boolean)]
Duration = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
Seconds = Annotated[Duration, Field(le=86_400)]  # a timer cannot be set for ever
# People write a lone value where a list is wanted, and can mean only one thing by it.
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Scoring = Literal["calibrated", "cosine"]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class SkillSettings(_Section):
    extra_roots: Texts = ()
    exclude: Texts = ()


class RoutingSettings(_Section):
    scoring: Scoring = "calibrated"
    threshold: Share = 0.6
    inject: Literal["all", "confident", "pointers", "off"] = "all"
    max_skills: Count = 3
    budget_tokens: Count = 2000
    deadline_ms: Annotated[Count, Field(le=3_600_000)] = 1000
    learn: bool = True


class EmbeddingSettings(_Section):
    backend: Literal["onnx", "ollama", "openai", "off"] = "onnx"
    model: str | None = None
    url: str | None = None
    api_key_env: str | None = None


class JudgeSettings(_Section):
    backend: Literal["off", "ollama", "openai"] = "off"
    url: str | None = None
    model: str = "MiniMax-M2.5"
    api_key_env: str | None = None
    timeout_s: Seconds = 10
    when: Literal["after", "before"] = "after"


class DaemonSettings(_Section):
    idle_minutes: Duration = 240
    port: Annotated[Whole, Field(le=65535)] | None = None


class ProceduralSettings(_Section):
    enabled: bool = True
    decay_rate: Share = 0.99
    min_importance: Share = 0.3
    importance_on_install: Share = 0.7
    enrich_on_install: bool = True
    enrich_min_description: Whole = 30
    reconcile_interval_s: Seconds = 60


class ExperimentalSettings(_Section):
    agentic_memory: Annotated[bool, BeforeValidator(lambda value: value is True)] = False


class Settings(_Section):
    skills: SkillSettings = Field(default_factory=SkillSettings)
    routing: RoutingSettings = Field(default_factory=RoutingSettings)
    embedding: EmbeddingSettings = Field(default_factory=EmbeddingSettings)
    judge: JudgeSettings = Field(default_factory=JudgeSettings)
    daemon: DaemonSettings = Field(default_factory=DaemonSettings)
    procedural: ProceduralSettings = Field(default_factory=ProceduralSettings)
    experimental: ExperimentalSettings = Field(default_factory=ExperimentalSettings)


def load_settings(home: Home) -> Settings:
    path = home.config
    written = _read_toml(path)
    try:
        settings = Settings.model_validate(written)
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc']))} is {_shown(fault['input'])}, "
            f"but {fault['msg'].replace('Input', 'it', 1)}"
            for fault in error.errors()[:_MOST_FAULTS]
        )
        raise ConfigError(f"{path}: {faults}. Correct it, or remove it for the default.") from error
    for key in _unknown_keys(written):
        log.warning('%s: "%s" is not a setting, and is ignored.%s', path, key, _hint(key))
    return settings


def _read_toml(path: Path) -> dict[str, Any]:
    text = decode(read_if_present(path) or b"").text
    try:
        return tomllib.loads(_PASTED_SPACE.sub(lambda found: found[1] or " ", text))
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, "
            "and a Windows path in single ones."
        ) from error


def _shown(value: object) -> str:
    try:
        return shortened(repr(value), 200)
    except (ValueError, RecursionError):  # a number or a table that Python will not write out
        return "too large"


def _known_keys() -> list[str]:
    return [f"{name}.{key}" for name, section in Settings() for key in type(section).model_fields]


def _unknown_keys(written: dict[str, Any]) -> Iterator[str]:
    known = _known_keys()
    for name, section in written.items():
        if name not in Settings.model_fields:
            yield name
        else:
            yield from (f"{name}.{key}" for key in section if f"{name}.{key}" not in known)


def _hint(key: str) -> str:
    known = _known_keys()
    misplaced = [each for each in known if each.endswith(f".{key.rpartition('.')[2]}")]
    if misplaced:
        return f' Did you mean "{misplaced[0]}"?'
    section, _, name = key.rpartition(".")
    beside = [each.partition(".")[2] for each in known if each.startswith(f"{section}.")]
    return did_you_mean(name, beside or Settings.model_fields)
