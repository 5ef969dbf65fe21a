"""Turning saved bytes into text, and text into something safe to show."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Western letters, punctuation and emoji: nobody types what their bytes spell in Windows-1252.
_SURELY_UTF_8 = re.compile("[\xa0-\xff\u2000-\u27bf\U0001f300-\U0001faff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Terminal controls, and the marks that reorder what a line appears to say.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    warning: str | None = None


def decode(data: bytes) -> Decoded:
    """Read *data* as its author saw it, with plain line ends. A guess comes with a warning."""
    encoding = marked_encoding(data) or _unmarked_utf_16(data)
    if encoding:
        text = data.decode(encoding, errors="replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            encoding, text = "Windows-1252", _decode_legacy(data)
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return Decoded(
        text, encoding and f"is not UTF-8, and was read as {encoding}. Save it as UTF-8."
    )


def marked_encoding(data: bytes) -> str | None:
    """Return UTF-16 or UTF-32, if *data* begins with its byte order mark."""
    return next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)


def _unmarked_utf_16(data: bytes) -> str | None:
    """It shows as a zero in every other byte of ASCII text."""
    even, odd = data[:64:2], data[1:64:2]
    for zeros, letters, encoding in ((odd, even, "UTF-16-LE"), (even, odd, "UTF-16-BE")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) == 0:
            return encoding
    return None


def _decode_legacy(data: bytes) -> str:
    """Read Windows-1252, or a UTF-8 file into which a few such bytes were pasted.

    Some runs of the former, as at the end of “CAFÉ”, happen to be valid UTF-8 too.
    """
    mixed = data.decode(errors="surrogateescape")
    strays = len(_STRAY_BYTE.findall(mixed))
    sound = len(mixed) - len(mixed.encode("ascii", errors="ignore")) - strays
    if sound > strays or data.startswith(codecs.BOM_UTF8) or _SURELY_UTF_8.search(mixed):
        return _STRAY_BYTE.sub(_as_windows_1252, mixed)
    return data.decode("cp1252", errors="replace")


def _as_windows_1252(stray: re.Match[str]) -> str:
    return bytes([ord(stray[0]) - 0xDC00]).decode("cp1252", errors="replace")


def encodable(text: str) -> str:
    """Replace the lone surrogates that arguments and JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def size(text: str) -> int:
    """Return the length in UTF-8 bytes."""
    return len(text.encode(errors="replace"))


def estimate_tokens(text: str) -> int:
    """Count four UTF-8 bytes as a token, as the hosts do when they set budgets."""
    return -(-size(text) // 4)
