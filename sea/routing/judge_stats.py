"""How the daemon's judge has fared, kept in a file so that `sea status` needs no daemon."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from sea.config import JudgeSettings
from sea.errors import ConfigError, StorageError
from sea.models.endpoint import Endpoint
from sea.store.files.layout import Layout
from sea.store.home import Home
from sea.text.files import write_atomically

Result = Literal["judged", "timed_out", "failed", "dropped"]


class JudgeStats(BaseModel):
    """Messages that had candidates for the judge, since its settings last changed."""

    settings: str = ""
    since: datetime | None = None
    judged: int = 0
    timed_out: int = 0
    failed: int = 0
    dropped: int = 0  # the queue was full
    daemon_sees_key: bool | None = None  # when it last started; None if no key is named
    last_failure: str | None = None
    last_failure_at: datetime | None = None

    @property
    def messages(self) -> int:
        return self.judged + self.timed_out + self.failed + self.dropped


class JudgeStatsWriter:
    """Counting is cheap enough for the hook's own thread; `save` is for afterwards."""

    def __init__(self, home: Home, settings: JudgeSettings) -> None:
        self._path = _path(home)
        self._lock = threading.Lock()
        self._stats = _read(home, settings)
        self._stats.since = self._stats.since or datetime.now(UTC)
        with suppress(ConfigError):  # `judge_status` reports it
            self._stats.daemon_sees_key = Endpoint.of(settings, settings.model).sees_key

    def count(self, result: Result, failure: str | None = None) -> bool:
        """Return whether the failure differs from the last one."""
        with self._lock:
            stats = self._stats
            setattr(stats, result, getattr(stats, result) + 1)
            is_news = failure not in (None, stats.last_failure)
            if failure:
                stats.last_failure, stats.last_failure_at = failure, datetime.now(UTC)
            return is_news

    def save(self) -> None:
        with self._lock:
            data = self._stats.model_dump_json().encode()
        with suppress(StorageError):
            write_atomically(self._path, data, durable=False)


def judge_status(home: Home, settings: JudgeSettings) -> dict[str, Any]:
    """Return the judge's part of `sea status --json`. No server is asked."""
    if settings.backend == "off":
        return {"backend": "off"}
    stats = _read(home, settings)
    status = settings.model_dump(include={"backend", "model", "when"}) | {"url": None}
    status |= stats.model_dump(mode="json", exclude={"settings"}) | {"messages": stats.messages}
    try:
        return status | {"url": Endpoint.of(settings, settings.model).address}
    except ConfigError as error:
        return status | {"last_failure": str(error)}


def describe_judge(status: dict[str, Any]) -> Iterator[str]:
    """Put `judge_status` into lines for a person."""
    if status["backend"] == "off":
        yield "off"
        return
    yield f"{status['model']} at {status['url'] or '?'}, {status['when']} the hook answers"
    if status["daemon_sees_key"]:
        yield "the daemon can see the key"
    elif status["daemon_sees_key"] is False:
        yield "the daemon cannot see the key: export it, then `sea daemon stop` and `start`"
    if messages := status["messages"]:
        missed = messages - status["judged"]
        what = "fell back to Tier 1" if status["when"] == "before" else "went unjudged"
        causes = {"timed_out": "out of time", "failed": "failed", "dropped": "queue full"}
        why = ", ".join(f"{status[key]} {cause}" for key, cause in causes.items() if status[key])
        yield f"{missed} of {messages} messages {what}" + (why and f" ({why})")
    if failure := status["last_failure"]:
        when = (status["last_failure_at"] or "")[:16].replace("T", " ")
        yield f"last failure{when and f', {when} UTC'}: {failure}"


def _path(home: Home) -> Path:
    return Layout.of(home).logs / "judge.json"


def _read(home: Home, settings: JudgeSettings) -> JudgeStats:
    digest = sha256(settings.model_dump_json().encode()).hexdigest()[:16]
    with suppress(OSError, ValueError):
        stats = JudgeStats.model_validate_json(_path(home).read_bytes())
        if stats.settings == digest:
            return stats
    return JudgeStats(settings=digest)
