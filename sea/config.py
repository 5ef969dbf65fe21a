"""The settings in config.toml."""

from __future__ import annotations

import logging
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sea.errors import ConfigError, did_you_mean
from sea.phrases import shortened
from sea.text.encoding import decode
from sea.text.files import read_if_present

log = logging.getLogger(__name__)

# Settings copied from a web page bring no-break spaces. Those inside quotes are left as they are.
_PASTED_SPACE = re.compile(r"""(#.*|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*')|\xa0""")
_MOST_FAULTS = 10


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


def load_settings(path: Path) -> Settings:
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
