"""The daemon: its sockets, periodic upkeep, and a shutdown that loses no record."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from starlette.responses import Response
from starlette.types import Scope

from sea import hook
from sea.config import Settings
from sea.engine import Engine
from sea.engine.background import Indexing
from sea.errors import ConfigError, DaemonError, SeaError, StorageError, describe
from sea.ops.daemon_client import DaemonStatus, LoadedLibrary
from sea.server.hooks import HookService, judging_s
from sea.server.http import STOPPING_S, Server, check_bearer, lasting_token, listen
from sea.server.launch import PACKAGE, Install, installed_version, trim_log
from sea.server.routes import make_app
from sea.store.home import Home
from sea.text.files import file_stamp, storage_errors, write_atomically

log = logging.getLogger(__name__)

HAS_UNIX_SOCKETS = hasattr(socket, "AF_UNIX") and os.name != "nt"
_LONGEST_SOCKET_PATH = 103  # bytes, on macOS; Linux allows 107
T = TypeVar("T")
_WORKERS = 16  # most of them only ever wait for a judge
_TICK_S = 0.25
_TICKS_A_ROUND = 120  # between two runs of the chores that touch many files
_WARMING_S = 30.0
_STUCK_S = 120.0


class Listeners:
    """Made by the holder of the daemon's lock, so any socket file that it finds is stale."""

    def __init__(self, home: Home, folder: Path, port: int | None) -> None:
        self._folder = folder
        self._key = secrets.token_hex(32)  # per run: the hook sends one half, and gets the other
        self.sockets: list[socket.socket] = []
        self.path: Path | None = None
        self.port: int | None = None
        self.problem: str | None = None
        self._tokens = [self._key[:32]]
        with storage_errors(folder):
            folder.chmod(0o700)
            self._inode = folder.stat().st_ino
        if HAS_UNIX_SOCKETS:
            self._bind_unix(home)
        if port is not None:
            self._bind_tcp(port)
        if not self.sockets:
            self._bind_tcp(0)
        if not self.sockets:
            raise DaemonError(self.problem)
        self._socket_stamp = self.path and file_stamp(self.path)
        self._line = b""

    @property
    def proof(self) -> str:
        return self._key[32:]

    def check(self, scope: Scope) -> Response | None:
        """Only the owner can reach the Unix socket. TCP needs a token."""
        _, port = scope.get("server") or ("", 0)
        return None if port is None else check_bearer(self._tokens, "run/token", scope)

    def publish(self, settings: Settings, *, warm: bool) -> None:
        """Tell hooks where the daemon is and how long to wait, now and after it has gone."""
        judging_ms = int(1000 * judging_s(settings))
        usual_ms = settings.routing.deadline_ms + judging_ms
        starting_ms = hook.STARTING_FACTOR * settings.routing.deadline_ms + judging_ms
        now_ms = usual_ms if warm else starting_ms
        numbers = f"{hook.PROTOCOL} {now_ms} {starting_ms} {self._inode}"
        line = f"{numbers} {self._key} {self.path or self.port}\n"
        if os.fsencode(line) != self._line:
            try:
                _write_private(self._folder / "address", os.fsencode(line))
                self._line = os.fsencode(line)
            except StorageError:
                self._publish_without_space()
            (self._folder / hook.ATTEMPTS).unlink(missing_ok=True)

    def are_reachable(self) -> bool:
        """False once the home or the socket has been deleted, or taken by another daemon."""
        if self.path is None:
            return hook.Address(str(self._folder)).key == self._key
        stamp = file_stamp(self.path)
        return self._is_named() and bool(
            stamp and self._socket_stamp and stamp[3] == self._socket_stamp[3]
        )

    def close(self) -> None:
        for each in self.sockets:
            each.close()
        if self.path and file_stamp(self.path) == self._socket_stamp:
            self.path.unlink(missing_ok=True)
            if self.path.parent != self._folder:
                with suppress(OSError):
                    self.path.parent.rmdir()

    def _is_named(self) -> bool:
        address = hook.Address(str(self._folder))
        return (address.protocol, address.place) == (hook.PROTOCOL, str(self.path))

    def _publish_without_space(self) -> None:
        """On a full disk, keep an earlier daemon's address, or put it in an empty file's name."""
        if not self._is_named():
            with storage_errors(self._folder / "address"):
                (self._folder / "address").write_bytes(b"")
        if not self._is_named():
            raise DaemonError(f"Cannot write {self._folder / 'address'}. Free some disk space.")

    def _bind_unix(self, home: Home) -> None:
        for spare in (False, True):  # some file systems take no sockets
            with suppress(OSError):
                folder = hook.spare_folder(str(home), make=True) if spare else self._folder
                path = Path(folder, "daemon.sock")
                if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
                    path.unlink(missing_ok=True)
                    self.sockets.append(socket.create_server(str(path), family=socket.AF_UNIX))
                    path.chmod(0o600)
                    self.path = path
                    return

    def _bind_tcp(self, port: int) -> None:
        try:
            listener = listen(port, "Set another `port` under [daemon] in config.toml.")
        except SeaError as error:
            self.problem = str(error)
            log.warning("%s", error)
            return
        self.sockets.append(listener)
        self.port = listener.getsockname()[1]
        try:
            self._tokens.append(lasting_token(self._folder / "token"))
        except StorageError as error:
            self.problem = str(error)


def _write_private(path: Path, data: bytes) -> None:
    write_atomically(
        path, data, durable=False
    )  # its folder is private, so it was never open to others
    with storage_errors(path):
        path.chmod(0o600)


class Daemon:
    """Made by the process that holds the home's lock."""

    def __init__(
        self, home: Home, folder: Path, preloaded: Engine | None, *, detached: bool
    ) -> None:
        self._home, self._folder, self._detached = home, folder, detached
        self._install = Install()
        self._started = datetime.now(UTC)
        self._began = self._last_call = time.monotonic()
        self._warm = False
        self._stopping = threading.Event()
        self._workers = ThreadPoolExecutor(_WORKERS, "sea-turn")
        self._working: dict[Future[Any], float] = {}
        with suppress(StorageError):  # all that it would store then lives in memory
            home.ensure()
        self.service = HookService(home, preloaded)
        self._port = self.service.settings.daemon.port
        self._key_variables = _key_variables(self.service.settings)
        self.listeners = Listeners(home, folder, self._port)
        # The signals are handled here, so that what is queued gets written before the end.
        self._server = Server(make_app(self), self.listeners.check, handles_signals=False)

    def serve(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: self.stop(signal.Signals(number).name))
        try:
            self._publish()
            where = self.listeners.path or f"port {self.listeners.port}"
            log.info("Process %d serves %s on %s.", os.getpid(), str(self._home), where)
            self.in_background(self._warm_up)
            self.service.jobs.submit(self, self._keep_house)
            self._server.run(self.listeners.sockets)
        finally:
            self._stopping.set()
            self.listeners.close()
            wait(list(self._working), STOPPING_S)
            self.service.close()
        if self._detached and self._port != self.service.settings.daemon.port:
            hook.start_daemon(str(self._home), str(self._folder))  # it waits for the lock

    def stop(self, reason: str) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            log.info("Stopping: %s.", reason)

    def note_use(self) -> None:
        self._last_call = time.monotonic()

    def in_worker(self, work: Callable[[], T]) -> asyncio.Future[T]:
        self.note_use()
        return asyncio.wrap_future(self.in_background(work))

    def in_background(self, work: Callable[[], T]) -> Future[T]:
        future = self._workers.submit(work)
        self._working[future] = time.monotonic()
        future.add_done_callback(self._working.pop)
        return future

    def status(self) -> DaemonStatus:
        service, libraries = self.service, self._libraries()
        return DaemonStatus(
            pid=os.getpid(),
            protocol=hook.PROTOCOL,
            version=installed_version(),
            install=PACKAGE,
            started=self._started,
            socket=self.listeners.path,
            port=self.listeners.port,
            model=service.background.model if service.background else None,
            messages=service.messages,
            conversations=len(service.recorder.conversations),
            unrecorded=service.unrecorded,
            libraries=list(map(_describe_library, libraries)),
            problem=service.problem or self.listeners.problem,
            faults=list(self._faults(libraries)),
        )

    def _libraries(self) -> list[Indexing]:
        return self.service.background.libraries() if self.service.background else []

    def _faults(self, libraries: list[Indexing]) -> Iterator[str]:
        background = self.service.background
        if background and (cause := background.engine.model.problem):
            yield (
                f"The daemon has no model, and routes on keywords alone. {cause} If other commands "
                "find the model, the host lacks this shell's HF_HOME: set it there, then run "
                "`sea daemon stop`."
            )
        elif self.service.lacked_vectors:
            yield (
                "The daemon's model did not answer, so the last message was routed on keywords "
                "alone. Check [embedding] in config.toml, and that its server is running."
            )
        for library in libraries:
            if library.error:
                yield f"The daemon cannot read a library's skills. {describe(library.error)}"
        if problem := self.service.recorder.problem:
            yield problem

    def _warm_up(self) -> None:
        if background := self.service.background:
            background.open_model()
            engine = background.engine
            if engine.judge_queue:
                with suppress(ConfigError):  # the first verdict reports it
                    _ = engine.judge.chat  # its imports would slow a later message

    def _keep_house(self) -> None:
        ticks = 0
        while not self._stopping.wait(_TICK_S):
            ticks += 1
            try:
                if reason := self._reason_to_leave(thorough=ticks % _TICKS_A_ROUND == 0):
                    self.stop(reason)
                else:
                    self._do_chores(thorough=ticks % _TICKS_A_ROUND == 0)
            except Exception:
                log.exception("Housekeeping failed.")
        until = time.monotonic() + STOPPING_S
        while (self._working or self.service.awaits_receipts) and time.monotonic() < until:
            time.sleep(0.01)
        self._server.should_exit = True

    def _do_chores(self, *, thorough: bool) -> None:
        service = self.service
        service.give_up_on_overdue()
        service.follow_config()
        service.look_for_model(thorough=thorough)
        self._publish()
        if thorough and service.background:
            service.background.unload_idle()
            trim_log(self._folder / "daemon.log")
            with suppress(OSError):  # the disk may have been full at the start
                if not (self._folder / "pid").read_bytes():
                    (self._folder / "pid").write_text(str(os.getpid()))

    def _publish(self) -> None:
        if not self._warm:
            loaded = any(library.is_read for library in self._libraries())
            self._warm = loaded or time.monotonic() - self._began > _WARMING_S
            if self._warm:
                gc.freeze()  # a full collection over the modules and skills would stall a message
                gc.enable()
        self.listeners.publish(self.service.settings, warm=self._warm)

    def _reason_to_leave(self, *, thorough: bool) -> str | None:
        settings, now = self.service.settings, time.monotonic()
        if not self.listeners.are_reachable() or self._home.find_run_folder() != self._folder:
            return "hooks can no longer find this daemon"
        if self._detached and now - self._last_call > 60 * settings.daemon.idle_minutes:
            return "idle"
        if settings.daemon.port != self._port:
            return "the port has changed"
        if self._detached and _key_variables(settings) - self._key_variables - os.environ.keys():
            return "config.toml names a key that only a new daemon can inherit"
        if now - min(list(self._working.values()), default=now) > (
            _STUCK_S + settings.judge.timeout_s
        ):
            return "a message is stuck"
        if self._install.has_changed(thorough=thorough):
            return "SEA's files have changed"
        return None


def _describe_library(library: Indexing) -> LoadedLibrary:
    scope = library.engine.scope
    indexing = not library.embedded.done() or library.engine.is_finishing
    _, embedded, to_embed = (indexing and library.step) or ("", 0, 0)
    return LoadedLibrary(
        host=scope.host,
        project=scope.project.root if scope.project else None,
        skills=len(library.engine.library.skills) if library.is_read else 0,
        indexing=indexing,
        embedded=embedded,
        to_embed=to_embed,
    )


def _key_variables(settings: Settings) -> set[str]:
    return set(filter(None, (settings.embedding.api_key_env, settings.judge.api_key_env)))
