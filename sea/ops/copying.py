"""Copying a skill's folder, with the files elsewhere in its source that it refers to."""

# ruff: noqa: PTH110, PTH113 - any text may be tried as a path, and os.path never raises

from __future__ import annotations

import hashlib
import logging
import os
import re
import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from sea.errors import LimitError
from sea.text.files import real
from sea.text.skill_folder import is_skill_file

log = logging.getLogger(__name__)

MAX_FILES = 20_000
MAX_BYTES = 256 * 2**20

_NOT_COPIED = frozenset({".git", "__pycache__", ".DS_Store"})
_FOLDER = "_shared"
MAX_SHARED_FILES = 200
MAX_SHARED_BYTES = 20 * 2**20
_MAX_SEARCHED_BYTES = 2**20
# Chinese and Japanese put no space after a file's name, so it ends with its extension.
_END = r"\.[A-Za-z]\w{0,7}?(?=[^\x00-\x7f])"
_REFERENCE = re.compile(
    rf"""(?x)
    (?<=\]\(<) [^<>\n]{{1,500}} (?=>)  # a link's target, which in this form may have spaces
    | (?: (?<![A-Za-z0-9_./%@+:~$-]) (?!@\.) | (?<=@) (?=\.) )  # "@../a.md" is Claude Code's form
      (?: (?P<variable> \$\{{\w+\}} | \$\w+ | \{{\w+\}} ) "? (?=/) )?
      (?P<path> (?=[ -~]) (?: [\w./%@+-]{{1,500}}? {_END} | [\w./%@+-]{{0,500}} [\w/] ) )
    """
)
_SKILL_VARIABLE = re.compile(r"skill_?(dir|root|path)|basedir", re.IGNORECASE)


def copy_skill(folder: Path, target: Path, *, source: Path) -> None:
    """A link within *source* becomes a copy of what it leads to, so the skill stands alone."""
    size = 0
    walk = _contents(real(folder), Path(), source, above=(real(target),))
    target.mkdir()
    for count, (name, path) in enumerate(walk, start=1):
        size += path.stat().st_size
        if count > MAX_FILES or size > MAX_BYTES:
            raise LimitError(
                f"{folder.name} holds over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB, too "
                "much for a skill. Take out what it does not need, such as an environment."
            )
        if path.is_dir():
            (target / name).mkdir()
        else:
            _copy_file(path, target / name)


def _copy_file(path: Path, target: Path) -> None:
    """Of its permissions, only the one to run is copied."""
    target.touch(0o777 if path.stat().st_mode & 0o100 else 0o666)
    shutil.copyfile(path, target)


class Fingerprint(NamedTuple):
    sha256: str
    runs: bool = False

    def __str__(self) -> str:
        return self.sha256 + "+x" * self.runs

    @classmethod
    def parse(cls, text: str) -> Fingerprint:
        return cls(text.removesuffix("+x"), text.endswith("+x"))


Fingerprints = dict[str, Fingerprint]  # by path in a folder, with "/"


def fingerprints_of(folder: Path) -> Fingerprints:
    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and _NOT_COPIED.isdisjoint(name.parts):
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
            found[name.as_posix()] = Fingerprint(content, bool(path.stat().st_mode & 0o100))
    return found


def digest_of(files: Path | Fingerprints) -> str:
    """Hash the names, contents and run permissions of a folder's files."""
    files = fingerprints_of(files) if isinstance(files, Path) else files
    digest = hashlib.sha256()
    for name in sorted(files, key=Path):
        digest.update(ascii((name, files[name].sha256, 0o100 * files[name].runs)).encode())
    return f"sha256:{digest.hexdigest()[:16]}"


def _contents(
    folder: Path, name: Path, source: Path, above: tuple[Path, ...]
) -> Iterator[tuple[Path, Path]]:
    """Yield the name in the copy and the real path of each thing, a folder before its contents."""
    above = (*above, folder)
    for entry in sorted(folder.iterdir()):
        if entry.name in _NOT_COPIED:
            continue
        path = real(entry)
        if fault := _fault(path, source, above):
            log.warning("%s %s, and was left out.", entry.relative_to(source), fault)
            continue
        yield name / entry.name, path
        if path.is_dir():
            yield from _contents(path, name / entry.name, source, above)


def _fault(path: Path, source: Path, above: tuple[Path, ...]) -> str | None:
    if not path.is_relative_to(source) or ".git" in path.relative_to(source).parts:
        return "is a link out of the source"
    if not os.path.exists(path):
        return "is a link that leads nowhere"
    if any(folder.is_relative_to(path) for folder in above):
        return "would have to hold itself"
    return None if path.is_file() or path.is_dir() else "is a pipe or a device"


@dataclass(slots=True)
class SharedFiles:
    copied: list[str] = field(default_factory=list)  # by their paths in the skill
    # Each reference that was left, and where it now leads from the skill's folder.
    left: dict[str, str] = field(default_factory=dict)

    def missing(self, folder: Path) -> list[str]:
        """A reference to another skill works once that is installed beside this one."""
        places = {text: Path(os.path.normpath(folder / path)) for text, path in self.left.items()}
        return [
            text
            for text, place in places.items()
            if not (folder.parent in place.parents and os.path.exists(place))
        ]


def copy_shared_files(folder: Path, copy: Path, *, source: Path) -> SharedFiles:
    """Complete *copy*, made from the skill in *folder*, and point its Markdown at the new files."""
    return _Copier(folder, copy, source).run()


class _Copier:
    def __init__(self, folder: Path, copy: Path, source: Path) -> None:
        self.folder, self.copy, self.source = folder, copy, source
        self.above = [each for each in folder.parents if each.is_relative_to(source)]
        plugins = (each for each in (folder, *self.above) if (each / ".claude-plugin").is_dir())
        self.plugin = next(plugins, source)
        self.shared = SharedFiles()
        self.size = 0
        files = sorted(filter(Path.is_file, copy.rglob("*")))
        self.waiting = deque((folder / file.relative_to(copy), file) for file in files)

    def run(self) -> SharedFiles:
        while self.waiting:
            original, file = self.waiting.popleft()
            if file.stat().st_size <= _MAX_SEARCHED_BYTES and 0 not in (data := file.read_bytes()):
                text = data.decode(errors="surrogateescape")  # so that every other byte stays
                if (new := _REFERENCE.sub(partial(self._follow, original, file), text)) != text:
                    file.write_bytes(new.encode(errors="surrogateescape"))
        return self.shared

    def _follow(self, original: Path, file: Path, found: re.Match[str]) -> str:
        """Return the text for one reference in *file*, which is the copy of *original*."""
        text, variable, written = found[0], found["variable"] or "", found["path"] or found[0]
        may_be_path = "../" in written or variable or (_is_markdown(file) and "." in written)
        if not may_be_path or "//" in written:
            return text
        is_link = found.string.endswith(("](", "](<", "]: "), 0, found.start())
        path = unquote(written).lstrip("/")
        target, base = self._locate(original, variable, written, path, is_link=is_link)
        if target is None or (target.is_relative_to(self.folder) and base == self.folder):
            return text
        now = self.copy if variable else file.parent
        if base in self.above and not (variable or is_link or base == original.parent):
            # The path may also mean the user's project, so copy the file and keep the text.
            if _is_markdown(file) and self._place_for(target, Path(path)):
                return text
            now = self.copy
        elif _is_markdown(file) and (place := self._place_for(target)):
            new = Path(os.path.relpath(place, now)).as_posix()
            if not variable and new == Path(os.path.normpath(path)).as_posix():
                return text
            new = quote(new) if "%" in written or (" " in new and found["path"]) else new
            if variable:  # only the skill's own folder is known where it is installed
                name = variable if base == self.folder else "${CLAUDE_SKILL_DIR}"
                return name + text[len(variable) : -len(written)] + "/" + new
            return "/" * written.startswith("/..") + new
        if os.path.exists(target) or (_is_markdown(file) and (is_link or _is_markdown(target))):
            leads = now / path
            if not (target in self.folder.parents or target == self.folder):
                self.shared.left[text.lstrip("/")] = os.path.normpath(leads.relative_to(self.copy))
        return text

    def _locate(
        self, original: Path, variable: str, written: str, path: str, *, is_link: bool
    ) -> tuple[Path | None, Path]:
        """Return what a reference means in the source, and the folder that it starts from."""
        if "PLUGIN_ROOT" in variable:
            bases = [self.plugin]
        elif _SKILL_VARIABLE.search(variable):
            bases = [self.folder]
        elif path.startswith("../") and not (variable and _is_markdown(original)):
            bases = [original.parent, self.folder]
        elif variable or (written.startswith("/") and not is_link):
            bases = []
        else:
            # Authors also write links, and paths of documents, from the repository's top.
            bases = [original.parent, self.folder]
            is_document = "/" in path and _is_markdown(Path(path)) and path[0] != "."
            is_run = path.removeprefix("./").startswith("scripts/")  # as a skill's own are named
            if is_link or ((is_document or is_run) and ".." not in path):
                bases += self.above
            bases = [base for base in bases if os.path.isfile(base / path)]
        targets = [(Path(os.path.normpath(base / path)), base) for base in bases]
        present = [each for each in targets if os.path.exists(each[0])]
        return [*present, *targets, (None, self.folder)][0]

    def _place_for(self, target: Path, at: Path | None = None) -> Path | None:
        """Return where *target* is in the copy, having copied it if need be."""
        if target.is_relative_to(self.folder):
            return self.copy / target.relative_to(self.folder)
        if not (self._may_copy(target) and self._may_copy(real(target))):
            return None
        name = (at or Path(_FOLDER, target.relative_to(self.source))).as_posix()
        place = self.copy / name
        if name not in self.shared.copied:
            size = self.size + target.stat().st_size
            is_taken = os.path.exists(place) or any(map(os.path.isfile, place.parents))
            if is_taken or len(self.shared.copied) >= MAX_SHARED_FILES or size > MAX_SHARED_BYTES:
                return None
            place.parent.mkdir(parents=True, exist_ok=True)
            _copy_file(target, place)
            self.size = size
            self.shared.copied.append(name)
            self.waiting.append((target, place))
        return place

    def _may_copy(self, file: Path) -> bool:
        """Never a file of another skill, nor a hidden one, which may hold secrets."""
        if not (file.is_relative_to(self.source) and os.path.isfile(file)):
            return False
        apart = [each for each in (file, *file.parents) if not self.folder.is_relative_to(each)]
        return not is_skill_file(file) and not any(
            each.name.startswith(".") or os.path.exists(each / "SKILL.md") for each in apart
        )


def _is_markdown(file: Path) -> bool:
    return file.suffix.lower() in (".md", ".markdown", ".mdx")
