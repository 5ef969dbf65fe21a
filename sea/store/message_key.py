"""The keyed hash that stands for a message wherever one is stored."""

from __future__ import annotations

import hmac
import secrets

from sea.config import Home
from sea.documents.files import locked, read_if_present, write_atomically
from sea.errors import ConflictError, StorageError
from sea.store.stored import hash_text


def hash_message(home: Home, message: str) -> str:
    """Return the HMAC-SHA-256 to store. The first call makes the home's key."""
    try:
        key = _read_key(home) or _make_key(home)
    except (StorageError, ConflictError):  # routing goes on, and this hash will match no other
        key = secrets.token_bytes()
    return _keyed(key, message)


def known_hashes(home: Home, message: str) -> tuple[str, ...]:
    """Return each hash that *message* may be stored under: format 1's, then the keyed one."""
    try:
        key = _read_key(home)
    except StorageError:
        key = None
    return (hash_text(message), _keyed(key, message)) if key else (hash_text(message),)


def _keyed(key: bytes, message: str) -> str:
    return hmac.digest(key, message.encode(errors="replace"), "sha256").hex()


def _read_key(home: Home) -> bytes | None:
    return read_if_present(home.keys / "message")


def _make_key(home: Home) -> bytes:
    home.ensure()
    with locked(home.run / "key.lock"):
        if not (key := _read_key(home)):
            key = secrets.token_hex().encode()
            write_atomically(home.keys / "message", key, mode=0o600)
    return key
