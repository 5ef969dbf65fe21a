"""The settings in config.toml."""

import logging
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from sea.errors import ConfigError, did_you_mean
from sea.phrases import shortened
from sea.text.encoding import decode
from sea.text.files import read_if_present
from sea.text.records import Record

log = logging.getLogger(__name__)

# Settings copied from a web page bring no-break spaces. Those inside quotes are left as they are.
_PASTED_SPACE = re.compile(r"""(#.*|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*')|\xa0""")
_STORE = re.compile(r"^[^\w#\n]*store\b", re.MULTILINE)
_PASSWORD = re.compile(r"(?<=://).*@|(?<=password=).*")
_MOST_FAULTS = 10

Share = Annotated[float, Meta(ge=0, le=1)]
Whole = Annotated[int, Meta(ge=0, le=10**9)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]  # a timer cannot be set for ever
# People write a lone value where a list is wanted, and can mean only one thing by it.
Texts = Annotated[tuple[str, ...], lambda value: [value] if isinstance(value, str) else value]
Scoring = Literal["calibrated", "cosine"]


class SkillSettings(Record, frozen=True):
    extra_roots: Texts = ()
    exclude: Texts = ()


class RoutingSettings(Record, frozen=True):
    scoring: Scoring = "calibrated"
    threshold: Share = 0.6
    inject: Literal["all", "confident", "pointers", "off"] = "all"
    max_skills: Count = 3
    budget_tokens: Count = 2000
    deadline_ms: Annotated[int, Meta(ge=1, le=3_600_000)] = 1000
    learn: bool = True


class EmbeddingSettings(Record, frozen=True):
    backend: Literal["onnx", "ollama", "openai", "off"] = "onnx"
    model: str | None = None
    url: str | None = None
    api_key_env: str | None = None


class JudgeSettings(Record, frozen=True):
    backend: Literal["off", "ollama", "openai"] = "off"
    url: str | None = None
    model: str = "MiniMax-M2.5"
    api_key_env: str | None = None
    timeout_s: Seconds = 10.0
    when: Literal["after", "before"] = "after"


class DaemonSettings(Record, frozen=True):
    idle_minutes: Annotated[float, Meta(gt=0)] = 240
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None


class ServeSettings(Record, frozen=True):
    requests_per_second: Annotated[float, Meta(gt=0)] = 1000


class ProceduralSettings(Record, frozen=True):
    enabled: bool = True
    decay_rate: Share = 0.99
    min_importance: Share = 0.3
    importance_on_install: Share = 0.7
    enrich_on_install: bool = True
    enrich_min_description: Whole = 30
    reconcile_interval_s: Seconds = 60


class ExperimentalSettings(Record, frozen=True):
    agentic_memory: Annotated[bool, lambda value: value is True] = False


class StoreSettings(Record, frozen=True):
    url: str | None = None
    event_days: Annotated[int, Meta(ge=1, le=100_000)] = 90


class Settings(Record, frozen=True):
    skills: SkillSettings = SkillSettings()
    routing: RoutingSettings = RoutingSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    judge: JudgeSettings = JudgeSettings()
    daemon: DaemonSettings = DaemonSettings()
    store: StoreSettings = StoreSettings()
    serve: ServeSettings = ServeSettings()
    procedural: ProceduralSettings = ProceduralSettings()
    experimental: ExperimentalSettings = ExperimentalSettings()


def load_settings(path: Path) -> Settings:
    written = _read_toml(path)
    try:
        settings = Settings.parse(written)
    except ValueError as error:
        faults = "; ".join(
            f"{fault.name} is {_shown(fault.value)}, but it should be {fault.expected}"
            for fault in islice(Settings.faults(written), _MOST_FAULTS)
        )
        raise ConfigError(f"{path}: {faults}. Correct it, or remove it for the default.") from error
    for key in _unknown_keys(written):
        log.warning('%s: "%s" is not a setting, and is ignored.%s', path, key, _hint(key))
    return settings


def store_settings(path: Path) -> StoreSettings:
    """A broken file that names no store does not stop a command that needs no settings."""
    names_one = _STORE.search(decode(read_if_present(path) or b"").text)
    written = load_settings(path).store if names_one else StoreSettings()
    return written.but(url=os.environ.get("SEA_STORE") or written.url)


def _read_toml(path: Path) -> dict[str, Any]:
    if not (text := decode(read_if_present(path) or b"").text):
        return {}
    import tomllib

    try:
        return tomllib.loads(_PASTED_SPACE.sub(lambda found: found[1] or " ", text))
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, "
            "and a Windows path in single ones."
        ) from error


def _shown(value: object) -> str:
    try:
        return shortened(_PASSWORD.sub("…", repr(value)), 200)
    except (ValueError, RecursionError):  # a number or a table that Python will not write out
        return "too large"


def _known_keys() -> list[str]:
    return [f"{name}.{key}" for name, section in Settings().to_dict().items() for key in section]


def _unknown_keys(written: dict[str, Any]) -> Iterator[str]:
    known = _known_keys()
    for name, section in written.items():
        if name not in Settings.field_types():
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
    return did_you_mean(name, beside or Settings.field_types())
