"""Writing files so that a crash, a full disk or a second writer loses nothing."""

from __future__ import annotations

import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from sea.errors import ConflictError, StorageError

_AT_FDCWD, _STATX_BTIME, _STX_BTIME_OFFSET = -100, 0x800, 80

LOCK_TIMEOUT_S = 30.0
_OLD_TEMP_FILE_S = 600
_TEMP_FILE = re.compile(r"\..+\.[0-9a-f]{8}\.tmp", re.DOTALL)

Stamp = tuple[int, int, int, int]


def real(path: Path | str) -> Path:
    """Resolve links. `Path.resolve` would raise on a loop of them."""
    return Path(os.path.realpath(path))


def file_stamp(path: Path | str) -> Stamp | None:
    """Return a value that changes whenever the file does, or None if it cannot be seen."""
    try:
        status = os.stat(path)  # noqa: PTH116 - sweeps call this for every skill, with plain strings
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def creation_time(path: Path) -> int:
    """Return when *path* was created, in nanoseconds, or 0 if the file system does not say."""
    if sys.platform == "linux":  # Python's stat leaves it out there
        import ctypes
        import struct

        result = ctypes.create_string_buffer(256)  # a struct statx, left as zeros on failure
        if statx := getattr(ctypes.CDLL(None), "statx", None):
            statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, result)
        seconds, nanoseconds = struct.unpack_from("qI", result, _STX_BTIME_OFFSET)
        created = seconds * 10**9 + nanoseconds
    else:
        status = path.stat()
        older_windows = status.st_ctime if os.name == "nt" else 0
        created = getattr(status, "st_birthtime", older_windows) * 10**9
    return int(created)


@contextmanager
def storage_errors(path: Path, action: str = "write") -> Iterator[None]:
    """Turn an OSError about *path* into a StorageError that says what to check."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot {action} {path}: {error.strerror or error}. "
            "Check the folder's permissions and free space, then try again."
        ) from error


def write_atomically(
    path: Path,
    data: bytes | Callable[[BinaryIO], object],
    *,
    expected: bytes | None = None,
    durable: bool = True,
    mode: int | None = None,
) -> None:
    """Replace the file in one step, through any link, keeping its mode unless one is given.

    Large *data* can be a function that writes it.
    With *expected*, refuse unless the file still holds those bytes (none, if it is missing).
    Caches pass ``durable=False``, and do not wait for the disk.
    """
    with storage_errors(path):
        target = real(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_old_temp_files(target.parent, int(time.monotonic() / _OLD_TEMP_FILE_S))
        temp = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.tmp")
        try:
            with temp.open("xb") as file:
                with suppress(FileNotFoundError):
                    temp.chmod(stat.S_IMODE(target.stat().st_mode) if mode is None else mode)
                if callable(data):
                    data(file)
                else:
                    file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            if expected is not None and expected != (read_if_present(target) or b""):
                raise ConflictError(f"{path} changed meanwhile, so it was left alone. Try again.")
            temp.replace(target)
        finally:
            temp.unlink(missing_ok=True)


def is_temp_file(name: str) -> bool:
    return bool(_TEMP_FILE.fullmatch(name))


def remove_temp_files(folder: Path, *, older_than_s: float | None = None) -> None:
    """Delete what killed writers left. Give an age, or hold the lock that its writers take."""
    with suppress(OSError):
        for temp in map(folder.joinpath, filter(is_temp_file, os.listdir(folder))):  # noqa: PTH208
            if older_than_s is None or abs(time.time() - temp.stat().st_mtime) > older_than_s:
                temp.unlink()


@lru_cache(maxsize=1024)
def _remove_old_temp_files(folder: Path, _period: int) -> None:
    """The cache limits this to one listing of a folder in each period."""
    remove_temp_files(folder, older_than_s=_OLD_TEMP_FILE_S)


def time_after(earlier: Iterable[str], pattern: str) -> str:
    """Format the time as a name that sorts after *earlier*, even if the clock was set back."""
    moments = [datetime.now(UTC)]
    for name in earlier:
        with suppress(ValueError, OverflowError):
            moments.append(
                datetime.strptime(name, pattern).replace(tzinfo=UTC) + timedelta.resolution
            )
    return max(moments).strftime(pattern)


def read_if_present(path: Path | str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a start reads thousands
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        with storage_errors(Path(path), "read"):
            raise


def set_aside(path: Path, reason: str) -> Path:
    """Rename a file that cannot be used, never over another, and return its new path."""
    when = time.strftime("%Y%m%dT%H%M%S")
    aside = path.with_name(f"{path.name}.{reason}-{when}-{os.urandom(2).hex()}")
    with storage_errors(path, "move"):
        return path.rename(aside)


@contextmanager
def locked(lock_path: Path, *, timeout_s: float = LOCK_TIMEOUT_S) -> Iterator[None]:
    """Keep out other processes and threads. The lock dies with its process; never nest it."""
    with storage_errors(lock_path, "lock"):
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        release = _lock_at_once(lock_path) or _wait_for_lock(lock_path, timeout_s)
    try:
        yield
    finally:
        release()


def _lock_at_once(path: Path) -> Callable[[], None] | None:
    """Take filelock's `flock` if it is free. Importing filelock would slow `sea mute` by 10%."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:  # filelock makes the file, which on some file systems is itself the lock
        descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None

    def release() -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        os.close(descriptor)

    return release


def _wait_for_lock(path: Path, timeout_s: float) -> Callable[[], None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=timeout_s)
    try:
        lock.acquire(poll_interval=0.005)
    except Timeout:
        raise ConflictError(
            f"Another SEA process has held {path} for {timeout_s:g} s. Try again."
        ) from None
    return lock.release


def newest_first(paths: Iterable[Path]) -> dict[Path, float]:
    """Return when each was last written. Only regular files: reading a pipe would never end."""
    times = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                times[path] = path.stat().st_mtime
    return dict(sorted(times.items(), key=lambda each: each[1], reverse=True))
