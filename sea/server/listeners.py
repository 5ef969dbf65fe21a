"""The daemon's sockets, and the line that tells the hook how to reach them."""

from __future__ import annotations

import logging
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from starlette.responses import Response
from starlette.types import Scope

from sea import hook
from sea.config import Settings
from sea.errors import DaemonError, SeaError, StorageError
from sea.server.hooks import judging_s
from sea.server.http import check_bearer, lasting_token, listen
from sea.store.home import Home
from sea.text.files import file_stamp, storage_errors, write_atomically

log = logging.getLogger(__name__)

HAS_UNIX_SOCKETS = hasattr(socket, "AF_UNIX") and os.name != "nt"
_LONGEST_SOCKET_PATH = 103  # bytes, on macOS; Linux allows 107


class Listeners:
    """Made by the holder of the daemon's lock, so any socket file that it finds is stale."""

    def __init__(self, home: Home, folder: Path, port: int | None) -> None:
        self._folder = folder
        self._key = secrets.token_hex(32)  # for this run: the hook shows one half, we the other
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
        """An earlier daemon's line will do for a Unix socket. Else an empty file names it."""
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
    write_atomically(path, data, durable=False)  # its folder is private, so there is no gap
    with storage_errors(path):
        path.chmod(0o600)
