"""Reaching the daemon from another process."""

from __future__ import annotations

import json
import os
import signal
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from sea import hook
from sea.errors import ConflictError, DaemonError, NotFoundError, SeaError
from sea.phrases import plural
from sea.store.decisions import LoggedDecision
from sea.store.home import Home
from sea.text.files import file_stamp, locked, storage_errors
from sea.text.records import from_json, json_fields

ANSWER_TIMEOUT_S = 5.0
START_TIMEOUT_S = 60.0
STOP_TIMEOUT_S = 60.0
_POLL_S = 0.02


class LoadedLibrary(Struct):
    host: str | None
    project: Path | None
    skills: int
    indexing: bool  # until it is done, new skills are ranked on keywords, or more slowly
    embedded: int = 0
    to_embed: int = 0

    def __str__(self) -> str:
        where = f"for {self.host or 'any host'}" + f" in {self.project}" * bool(self.project)
        progress = f" (indexing: {self.embedded:,} of {self.to_embed:,})" * self.indexing
        return f"{plural(self.skills, 'skill')} {where}{progress}"


class DaemonStatus(Struct):
    pid: int
    protocol: int
    version: str
    install: Path
    started: datetime
    socket: Path | None = None
    port: int | None = None
    model: str | None = None  # None until it is loaded, or if there is none
    messages: int = 0
    conversations: int = 0
    unrecorded: int = 0  # answers whose recording is still queued
    libraries: list[LoadedLibrary] = []
    problem: str | None = None  # what is wrong with config.toml
    faults: list[str] = []  # what else it lacks or cannot do, and the remedy

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. The rest is between SEA's own processes, and may change."""
        private = {"protocol", "install", "unrecorded"}
        return {"running": True} | {k: v for k, v in json_fields(self).items() if k not in private}


class LastTurn(Struct):
    message: str
    entry: LoggedDecision


def daemon_status(home: Home) -> dict[str, Any]:
    """Return `running`, then the fields of `DaemonStatus` or a `problem`. It never raises."""
    try:
        status = DaemonClient(home).status()
    except SeaError as error:
        return {"running": False, "problem": str(error)}
    return status.to_dict() if status else {"running": False}


class DaemonClient:
    def __init__(self, home: Home) -> None:
        self.home = home

    @property
    def log_path(self) -> Path:
        return self.home.find_run_folder() / "daemon.log"

    def pid(self) -> int | None:
        """Return the daemon's process id. It is running only if it holds its lock."""
        folder = self.home.find_run_folder()
        if not (folder / "pid").exists():
            return None
        with suppress(ConflictError), locked(folder / "daemon.lock", timeout_s=0):
            (folder / "pid").unlink(missing_ok=True)
        with suppress(OSError, ValueError):
            return int((folder / "pid").read_bytes() or self._own_pid())
        return None

    def status(self) -> DaemonStatus | None:
        """Return None if no daemon listens. Raise `DaemonError` if one does not answer."""
        answer = self.ask("/status")
        try:
            return None if answer is None else from_json(answer, DaemonStatus)
        except ValueError as error:
            raise DaemonError("The daemon is of another version. Run `sea daemon stop`.") from error

    def last_turn(self, project_key: str | None) -> LastTurn:
        """Return the hook's last message in a project, and what became of it."""
        answer = self.ask("/last", (project_key or "").encode(errors="replace"))
        if not answer:
            raise NotFoundError(
                "The daemon has seen no message in this project since it started, and SEA keeps "
                "none on disk. Give the message itself, or use --project."
            )
        return from_json(answer, LastTurn)

    def texts_of(self, entries: Sequence[LoggedDecision]) -> list[str | None]:
        """Return each decision's message or tool call, where the daemon still holds it."""
        times = json.dumps([each.time.isoformat() for each in entries])
        with suppress(DaemonError, ValueError):
            return list(json.loads(self.ask("/texts", times.encode()) or b""))
        return [None] * len(entries)

    def ask(self, target: str, body: bytes = b"") -> bytes | None:
        """Call one of the daemon's private routes. Return None if no daemon listens."""
        address = hook.Address(str(self.home.find_run_folder()))
        try:
            with closing(address.connect(ANSWER_TIMEOUT_S)) as link:
                done, answer = address.exchange(link, target, body)
        except (TimeoutError, BlockingIOError) as error:
            if self.pid() is None:
                return None
            raise DaemonError("The daemon does not answer. Run `sea daemon stop`.") from error
        except OSError:
            return None
        if not done:
            raise DaemonError(answer.decode(errors="replace"))
        return answer

    def start(self) -> DaemonStatus:
        """Return once a daemon answers. An older or hung one is replaced."""
        with storage_errors(self.home.run):
            process = hook.start_daemon(str(self.home), hook.run_folder(str(self.home)))
        until = time.monotonic() + START_TIMEOUT_S
        while process.poll() in (None, 0) and time.monotonic() < until:
            gave_way = process.poll() == 0
            with suppress(DaemonError):
                if (gave_way or self.pid() == process.pid) and (status := self.status()):
                    return status
            time.sleep(_POLL_S)
        raise DaemonError(f"The daemon did not start: {self._last_log_line()} See {self.log_path}.")

    def stop(self) -> bool:
        """Return once all that the daemon answered is recorded: False if none was running."""
        pid = self.pid()
        if pid is None:
            return False
        try:
            if self.ask("/stop") is None:
                self._signal(pid, signal.SIGTERM)  # it is starting, stopping or of another version
            stopped = self._await_exit(pid, STOP_TIMEOUT_S)
        except DaemonError:
            self._signal(pid, signal.SIGTERM)
            stopped = self._await_exit(pid, 1.0)
        if not stopped:
            self.kill(pid)
        return True

    def kill(self, pid: int) -> None:
        self._signal(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        if not self._await_exit(pid, ANSWER_TIMEOUT_S):
            raise DaemonError(f"The daemon, process {pid}, cannot be ended. Check who owns it.")

    def _own_pid(self) -> int:
        """Ask a daemon whose pid file is empty, as on a full disk. Raises OSError or ValueError."""
        address = hook.Address(str(self.home.find_run_folder()))
        with closing(address.connect(ANSWER_TIMEOUT_S)) as link:
            return from_json(address.exchange(link, "/status")[1], DaemonStatus).pid

    def _signal(self, pid: int, number: int) -> None:
        if self.pid() == pid:  # an id that no longer holds the lock may be a stranger's
            with suppress(OSError):
                os.kill(pid, number)

    def _await_exit(self, pid: int, timeout_s: float) -> bool:
        until = time.monotonic() + timeout_s
        while self.pid() == pid or self._has_empty_pid_file():
            if time.monotonic() > until:
                return False
            time.sleep(_POLL_S)
        return True

    def _has_empty_pid_file(self) -> bool:
        """`pid` deletes the file once the lock is free, so an empty one is a live daemon's."""
        stamp = file_stamp(self.home.find_run_folder() / "pid")
        return stamp is not None and stamp[0] == 0

    def _last_log_line(self) -> str:
        with suppress(OSError, IndexError):
            return self.log_path.read_text("utf-8", "replace").splitlines()[-1]
        return "it left no word."
