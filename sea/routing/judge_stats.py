"""How the daemon's judge has fared, stored so that `sea status` needs no daemon."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Literal

from sea.config import JudgeSettings
from sea.errors import ConfigError, StorageError
from sea.models.endpoint import Endpoint
from sea.store.decisions import JudgeStats
from sea.store.store import Store
from sea.text.records import json_fields, to_json

Result = Literal["judged", "timed_out", "failed", "dropped"]


class JudgeStatsWriter:
    """Counting is cheap enough for the hook's own thread; `save` is for afterwards."""

    def __init__(self, store: Store, settings: JudgeSettings) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._stats = _read(store, settings)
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
            stats = copy(self._stats)
        with suppress(StorageError):
            self._store.save_judge_stats(stats)


def judge_status(store: Store, settings: JudgeSettings) -> dict[str, Any]:
    """Return the judge's part of `sea status --json`. No server is asked."""
    if settings.backend == "off":
        return {"backend": "off"}
    stats = _read(store, settings)
    status = settings.to_dict("backend", "model", "when") | {"url": None}
    status |= json_fields(stats) | {"messages": stats.messages}
    del status["settings"]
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


def _read(store: Store, settings: JudgeSettings) -> JudgeStats:
    digest = sha256(to_json(settings).encode()).hexdigest()[:16]
    stats = store.judge_stats()
    return stats if stats.settings == digest else JudgeStats(settings=digest)
