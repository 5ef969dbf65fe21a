"""A skill, its origin, and safe reading of its file."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from msgspec import Struct, msgpack

from sea.errors import ConflictError, LimitError, StorageError
from sea.hosts.surroundings import OriginKind
from sea.skills.profile import Profile
from sea.text.encoding import decode
from sea.text.frontmatter import split_front_matter
from sea.text.patterns import lazy_pattern
from sea.text.skill_folder import is_single_file

MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_STUB_CHARS = 1024
LINK_STUB = (
    "holds only a path, as a link does when Git checks it out on Windows. "
    "Set core.symlinks to true and check it out again, or copy the skill here."
)
_LONE_PATH = lazy_pattern(
    r"(?:\.{0,2}|~|[A-Z]:)[/\\].*|(?!\w+://)\S*[/\\]\S*|\S+\.md|[^#:\n]*[/\\]skill\.md",
    re.IGNORECASE,
)
_NOT_A_FILE = "is a pipe, a device or a folder. Replace it with a file."
_NEVER_WAIT = getattr(os, "O_NONBLOCK", 0)


class Origin(Struct, frozen=True):
    """Where a skill belongs. State is kept by origin and id together."""

    kind: OriginKind
    name: str = ""

    @classmethod
    def of(cls, key: str) -> Origin:
        kind, _, name = key.partition(":")
        return cls(cast(OriginKind, kind or "home"), name)

    @property
    def key(self) -> str:
        """Lasting text, such as "plugin:foo". It is empty for the SEA home."""
        if self.kind == "home":
            return ""
        return f"{self.kind}:{self.name}" if self.name else self.kind

    def __str__(self) -> str:
        return self.key or "home"


def folder_key(folder: Path) -> str:
    """Name *folder* so that a person knows it again, and no other folder shares the name."""
    digest = hashlib.sha256(os.fsencode(os.path.normcase(folder))).hexdigest()
    name = re.sub(r"[^\w.-]+", "-", folder.name).strip(".-")[:40]
    return f"{name}-{digest[:8]}".lstrip("-")


class Details(Struct, frozen=True, array_like=True):
    """The larger part of a skill, which is seldom read. Packed, it takes a fifth of the memory."""

    fields: dict[str, Any]  # of the front matter
    profile: Profile

    def packed(self) -> bytes:
        return zlib.compress(msgpack.encode(self))

    @staticmethod
    @lru_cache(maxsize=256)
    def unpacked(data: bytes) -> Details:
        return msgpack.decode(zlib.decompress(data), type=Details)


@dataclass(frozen=True, slots=True, kw_only=True)
class Skill:
    """One version of a SKILL.md. It holds no body, so that a large library stays small."""

    id: str
    origin: Origin
    path: Path  # the SKILL.md, as it was found
    real_path: Path
    sha256: str
    description: str
    details: bytes = field(hash=False, repr=False)  # as `Details.packed` gives them
    automatic: bool = True  # if not, it is activated only when asked for by name
    host_name: str = ""  # what the asking host calls it
    in_host_root: bool = False  # a host finds it, if only by a link to another origin
    aliases: tuple[str, ...] = ()  # other names that it answers to
    host_acts: bool = False  # pasting its body would bypass what a host does on loading it
    paths: tuple[str, ...] = ()  # it is meant only for work on files that match these
    package: str = ""  # the folder of a monorepo that it is for
    data: bytes | None = field(default=None, compare=False, repr=False)  # for one not on disk
    # For a shared store's version, whose folder is written to the cache when it is first needed.
    fetch: Callable[[], None] | None = field(default=None, compare=False, repr=False)
    key: str = field(init=False, compare=False)  # origin and id: unique among all libraries

    def __post_init__(self) -> None:
        key = f"@{self.origin.key}/{self.id}" if self.origin.key else self.id
        object.__setattr__(self, "key", key)

    @property
    def fields(self) -> Mapping[str, Any]:
        return Details.unpacked(self.details).fields

    @property
    def profile(self) -> Profile:
        return Details.unpacked(self.details).profile

    @property
    def folder(self) -> Path:
        return self.on_disk().parent

    def on_disk(self) -> Path:
        """Return `path`, for a caller that will open it."""
        if self.fetch and not self.path.exists():
            self.fetch()
        return self.path

    @property
    def is_single_file(self) -> bool:
        return is_single_file(self.path)

    def read_bytes(self, *, exact: bool = False) -> bytes:
        """Read the file as it is now. With *exact*, refuse any version but this one."""
        if self.data is not None:
            return self.data
        self.on_disk()
        try:
            data = read_skill_file(self.real_path)
        except (StorageError, LimitError) as error:
            raise StorageError(f"{self.path} {error}") from error
        if exact and hashlib.sha256(data).hexdigest() != self.sha256:
            raise ConflictError(f"{self.path} changed while it was being read. Try again.")
        return data

    def read(self) -> str:
        return decode(self.read_bytes()).text

    def body(self) -> str:
        try:
            return split_front_matter(self.read()).body
        except LimitError as error:
            raise StorageError(f"{self.path} {error}") from error


def read_skill_file(path: Path | str) -> bytes:
    """Refuse a huge file, a pipe or a device. The caller puts the path before an error."""
    try:
        # Merely opening a device can act on it, and opening a pipe waits for a writer.
        status = os.stat(path)  # noqa: PTH116 - a scan passes plain strings
        if not stat.S_ISREG(status.st_mode):
            raise StorageError(_NOT_A_FILE)
        check_size(status.st_size)
        with open(path, "rb", opener=_open_without_waiting) as file:
            data = file.read(status.st_size + 1) or b""
            if len(data) > status.st_size:  # it grew meanwhile
                data += file.read(MAX_FILE_BYTES) or b""
    except OSError as error:
        raise StorageError(cannot_read(error)) from error
    check_size(len(data))
    return data


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"is over the limit of {MAX_FILE_BYTES // 2**20} MiB. "
            "Move the long parts into files beside it."
        )


def is_link_stub(text: str) -> bool:
    """`@PATH` is none: it has a host include that file."""
    is_short = len(text) <= MAX_STUB_CHARS
    return is_short and not text.startswith("@") and bool(_LONE_PATH.fullmatch(text.strip()))


def cannot_read(error: OSError) -> str:
    return f"cannot be read: {error.strerror or error}. Check that it is there and open to you."


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | _NEVER_WAIT)
