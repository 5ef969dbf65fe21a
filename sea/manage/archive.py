"""Unpacking a .zip or .skill file that nobody has vouched for."""

from __future__ import annotations

import stat
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from sea.errors import LimitError, SeaError
from sea.manage.git import EXECUTABLE, LINK, is_plain_path, write_file
from sea.text.encoding import decode
from sea.text.files import storage_errors

MAX_FILES = 20_000
MAX_BYTES = 256 * 2**20

_UTF_8_NAME, _ENCRYPTED = 0x800, 0x1  # an entry's flags


def unpack(file: Path, target: Path) -> None:
    """Links are made last and over nothing, so that no write can pass through one."""
    try:
        with storage_errors(file, "unpack"):
            if file.stat().st_size > MAX_BYTES:
                raise _too_large(file)
            with ZipFile(file) as archive:
                entries = _entries(file, archive.infolist())
                for folder in {target, *((target / path).parent for path, _ in entries)}:
                    folder.mkdir(parents=True, exist_ok=True)
                for path, info in sorted(entries, key=lambda entry: _mode(entry[1]) == LINK):
                    with archive.open(info) as content:  # never more than the entry declares
                        write_file(path, _mode(info), content.read(info.file_size + 1), target)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise SeaError(f"{file} is not a sound zip file ({error}). Download it again.") from None


def _entries(file: Path, infos: list[ZipInfo]) -> list[tuple[str, ZipInfo]]:
    if len(infos) > MAX_FILES or sum(info.file_size for info in infos) > MAX_BYTES:
        raise _too_large(file)
    entries = []
    for info, name in zip(infos, _names(infos), strict=True):
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or ".." in parts or name[1:3] == ":/":
            raise SeaError(f'{file} holds "{name}", which leads out of it. Nothing was installed.')
        path = "/".join(parts)
        is_finders = "__MACOSX" in parts or path.rpartition("/")[2].startswith("._")
        if name.endswith("/") or is_finders or not is_plain_path(path):  # such as .git
            continue
        # The other methods expand a block whole, whatever size the entry declares.
        if info.flag_bits & _ENCRYPTED or info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise SeaError(
                f"{file} has a password, or a compression other than Deflate. "
                "Unpack it yourself, and add the folder."
            )
        entries.append((path, info))
    return entries


def _names(infos: list[ZipInfo]) -> list[str]:
    """Unflagged names are in the packer's own encoding, and Windows may write backslashes."""
    raw = [info.filename.encode("cp437") for info in infos if not info.flag_bits & _UTF_8_NAME]
    guessed = iter(
        decode(b"\n".join(b" ".join(each.splitlines()) for each in raw)).text.split("\n")
    )
    names = (info.filename if info.flag_bits & _UTF_8_NAME else next(guessed, "") for info in infos)
    return [name.replace("\\", "/") for name in names]


def _mode(info: ZipInfo) -> str:
    mode = info.external_attr >> 16
    return LINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & stat.S_IXUSR else ""


def _too_large(file: Path) -> LimitError:
    return LimitError(
        f"{file} holds over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB. "
        "If you trust it, unpack it yourself and add the skill's folder."
    )
