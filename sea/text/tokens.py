"""Bearer tokens for the servers that listen on loopback."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from pathlib import Path

from sea.text.files import locked, read_if_present, storage_errors, write_atomically


def lasting_token(path: Path) -> str:
    """It outlives a run, since a client's settings hold it. Deleting the file makes a new one."""
    with locked(path.with_suffix(".lock")), storage_errors(path):
        if not (token := (read_if_present(path) or b"").decode(errors="replace").strip()):
            token = secrets.token_urlsafe(32)
            path.touch(mode=0o600)
            write_atomically(path, f"{token}\n".encode())
        path.chmod(0o600)
    return token


def is_bearer(authorization: str, tokens: Iterable[str]) -> bool:
    """Whether an Authorization header shows one of *tokens*."""
    scheme, _, token = authorization.partition(" ")
    given = token.strip().encode(errors="replace")
    known = any(secrets.compare_digest(given, each.encode()) for each in tokens)
    return known and scheme.lower() == "bearer"
