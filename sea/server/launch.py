"""Starting a daemon: its log, and the lock that makes it the only one of its home."""

from __future__ import annotations

import gc
import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sea import hook
from sea.errors import ConflictError, DaemonError, SeaError, describe
from sea.store.home import Home
from sea.text.encoding import printable
from sea.text.files import Stamp, file_stamp, locked, storage_errors

if TYPE_CHECKING:
    from sea.engine import Engine

log = logging.getLogger(__name__)


MAX_LOG_BYTES = 1 << 20
_REMEMBERED_WARNINGS = 2000
PACKAGE = Path(__file__).absolute().parent.parent


class _Handler(logging.StreamHandler[Any]):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._said: set[int] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            frames = [] if isinstance(error, SeaError) else traceback.format_tb(error.__traceback__)
            text = f"{text}\n{''.join(frames)}{describe(error)}"
        if record.levelno >= logging.WARNING:
            if hash(text) in self._said:
                return
            if len(self._said) >= _REMEMBERED_WARNINGS:
                self._said.clear()
            self._said.add(hash(text))
        super().emit(logging.makeLogRecord({"msg": printable(text), "levelname": record.levelname}))


def start_logging() -> None:
    """Log to stderr, which for a detached daemon is daemon.log."""
    logging.basicConfig(handlers=[_Handler()], level=logging.WARNING, force=True)
    own = logging.getLogger("sea")
    own.handlers.clear()
    own.setLevel(logging.INFO)


def trim_log(path: Path) -> None:
    """Cut the log in place, since stderr stays open on it. The older part is kept once."""
    with suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            path.with_suffix(".log.1").write_bytes(path.read_bytes()[-MAX_LOG_BYTES:])
            os.truncate(path, 0)


@cache
def installed_version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("sea-router")
    except PackageNotFoundError:
        return "0"


class Install:
    """Detects an upgrade, after which a running daemon would mix new modules with old ones."""

    def __init__(self) -> None:
        self._stamps: dict[str, Stamp | None] = {
            str(path): file_stamp(path) for path in PACKAGE.rglob("*.py")
        }

    def has_changed(self, *, thorough: bool) -> bool:
        """An installer rewrites every file, so one is enough to check, except in a checkout."""
        paths = self._stamps if thorough else [str(PACKAGE / "__init__.py")]
        return any(file_stamp(path) != self._stamps.get(path) for path in paths)


class AlreadyRunningError(DaemonError):
    """A daemon that is as new as this one serves the home."""


def main() -> None:
    """Run as `sea.hook.start_daemon` starts it: detached, with the home as the last argument."""
    home, code = Home(Path(sys.argv[-1])), 0
    start_logging()
    try:
        run(home, detached=True)
    except AlreadyRunningError:
        pass
    except SeaError as error:
        log.error("%s", error)
        code = 1
    os._exit(code)  # all is recorded; a thread stuck on a model must not keep the process


def run(home: Home, *, detached: bool) -> None:
    """Serve *home* until told to stop. Only a *detached* daemon leaves when it is idle."""
    os.environ[hook.INSIDE] = "1"
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # its threads spin, and the matrices are small
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # looking for them reads every installed package
    # A thread waits this long for a busy one, after each of its system calls.
    sys.setswitchinterval(0.0002)
    gc.disable()  # until the daemon is warm: what a start makes is nearly all kept
    with storage_errors(home.run, "create"):
        folder = Path(hook.run_folder(str(home)))
    with _only_daemon(home, folder):
        preloaded = _preload_model(home)
        from sea.server.daemon import Daemon  # slow, so not for those that lose the race

        Daemon(home, folder, preloaded, detached=detached).serve()


def _preload_model(home: Home) -> Engine | None:
    """Begin to load the weights, which needs no GIL and so runs beside the remaining imports."""
    from sea.models.bundle import default_bundle
    from sea.models.deadline import in_background

    in_background(default_bundle)
    from sea.engine import Engine

    with suppress(SeaError):  # `HookService` meets the same error, and reports it
        engine = Engine(home=str(home), download=False)
        if engine.settings.embedding.backend == "onnx" and (vectors := engine.vectors):
            in_background(lambda: vectors.embedder.embed(""))
            return engine
    return None


@contextmanager
def _only_daemon(home: Home, folder: Path) -> Iterator[None]:
    since = time.monotonic()
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(locked(folder / "daemon.lock", timeout_s=0.1))
                break
            except ConflictError:
                _contest(home, folder, waited_s=time.monotonic() - since)
        with suppress(OSError):  # on a full disk, clients ask the daemon for it
            (folder / "pid").write_text(str(os.getpid()))
        yield


def _contest(home: Home, folder: Path, *, waited_s: float) -> None:
    """Remove the lock's holder if it is older or hung. One that starts or stops is given time."""
    from sea.ops.daemon_client import START_TIMEOUT_S, DaemonClient

    client, overdue = DaemonClient(home), waited_s > START_TIMEOUT_S
    pid = client.pid()
    if pid is None:
        return
    address = hook.Address(str(folder))
    if address.protocol > hook.PROTOCOL and _listens(address):
        raise DaemonError(
            f"A newer SEA's daemon, process {pid}, serves {client.home}. "
            "Upgrade this install, or run `sea connect` from the newer one."
        )
    if address.protocol < hook.PROTOCOL and _listens(address):
        log.info("Replacing an older SEA's daemon, process %d.", pid)
        client.stop()
        return
    try:
        status = client.status()
    except DaemonError:
        status, overdue = None, True
    if status and _release(status.version) < _release(installed_version()):
        log.info("Replacing the daemon of SEA %s, process %d.", status.version, pid)
        client.stop()
    elif status:
        (folder / hook.ATTEMPTS).unlink(missing_ok=True)
        raise AlreadyRunningError(
            f"A daemon, process {pid}, already serves {client.home}. Run `sea daemon stop` first."
        )
    elif overdue:
        log.warning("Ending the daemon, process %d, which does not answer.", pid)
        client.kill(pid)


def _listens(address: hook.Address) -> bool:
    with suppress(OSError):
        address.connect(1.0).close()
        return True
    return False


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
