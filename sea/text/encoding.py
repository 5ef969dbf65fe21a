"""Turning saved bytes into text, and text into something safe to show."""

from __future__ import annotations

import codecs
from contextlib import suppress

from msgspec import Struct

from sea.text.patterns import lazy_pattern

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_BOMS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)
_SURROGATE = lazy_pattern("[\ud800-\udfff]")
# Terminal controls, bidirectional overrides and lone surrogates.
_UNPRINTABLE = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Decoded(Struct, frozen=True):
    text: str
    warning: str | None = None


def decode(data: bytes) -> Decoded:
    """Decode *data* and normalise line ends. A guessed encoding comes with a warning."""
    if 0 not in data[:2]:  # UTF-16 with no byte order mark can be valid UTF-8
        with suppress(UnicodeDecodeError):
            return Decoded(_plain(data.decode()))
    import chardet  # slow to load, and seldom needed

    era = chardet.EncodingEra.MODERN_WEB  # or a short text may be taken for EBCDIC
    found = chardet.detect(data, max_bytes=len(data), encoding_era=era, prefer_superset=True)
    encoding = found["encoding"] or "UTF-8"
    return Decoded(
        _plain(data.decode(encoding, errors="replace")),
        f"is not UTF-8, and was read as {encoding}. Save it as UTF-8.",
    )


def _plain(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def marked_encoding(data: bytes) -> str | None:
    """Return UTF-16 or UTF-32, if *data* begins with its byte order mark."""
    return next((encoding for mark, encoding in _BOMS if data.startswith(mark)), None)


def encodable(text: str) -> str:
    """Replace the lone surrogates that arguments and JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Escape control characters, so that a terminal shows them and does not act on them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def size(text: str) -> int:
    """Return the length in UTF-8 bytes."""
    return len(text.encode(errors="replace"))


def estimate_tokens(text: str) -> int:
    """Count four UTF-8 bytes as a token, as the hosts do when they set budgets."""
    return -(-size(text) // 4)
