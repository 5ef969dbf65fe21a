"""What can go wrong. Every message names the file or value, the cause and the next step."""

from __future__ import annotations

from collections.abc import Iterable


class SeaError(Exception):
    """Anything that SEA can explain to the person who asked."""


class UsageError(SeaError, ValueError):
    """An argument is wrong in itself, whatever is on disk."""


class ConfigError(SeaError):
    """A settings file, SEA's or a host's, cannot be used."""


class NotFoundError(SeaError, LookupError):
    """A name matches no skill, version or note, or several."""


class LimitError(SeaError):
    """Input is past one of the stated limits."""


class StorageError(SeaError):
    """A file cannot be read or written."""


class ConflictError(StorageError):
    """A file changed after it was read, so writing it would lose that change."""


class UnreachableError(StorageError):
    """The database does not answer."""


class ModelError(SeaError):
    """An embedding or chat model gave no usable answer."""


class NotIndexedError(SeaError):
    """A skill's lines are needed, and cannot be embedded now."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence to append to an error, or nothing if no known name is close."""
    from difflib import get_close_matches

    by_folded = {each.casefold(): each for each in known}
    close = get_close_matches(name[:200].casefold(), by_folded, n=3)
    choices = " or ".join(f'"{by_folded[each]}"' for each in close)
    return f" Did you mean {choices}?" if close else ""


class DaemonError(SeaError):
    """The daemon does not start, stop or answer."""


def describe(error: BaseException) -> str:
    """SEA's own errors never quote a message. Any other might, so only its kind is told."""
    if isinstance(error, SeaError | OSError | ImportError):
        return str(error) or type(error).__name__
    return f"An unexpected {type(error).__name__}. Please report it, with daemon.log."
