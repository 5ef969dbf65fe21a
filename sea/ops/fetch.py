"""Fetching an untrusted source (a folder, a git commit or a zip file) and finding its skills.

Nothing is checked out. Git's blobs are copied as stored, so no hook, filter, attribute or
submodule of the source has any effect.
"""

from __future__ import annotations

import logging
import os
import re
import shutil
import stat
import subprocess
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from sea.errors import LimitError, NotFoundError, SeaError, StorageError, did_you_mean
from sea.ops.sources import PROTOCOLS, Source, without_secrets
from sea.skills.library import matches_id
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin, Skill, cannot_read, read_skill_file
from sea.store.home import Home
from sea.text.encoding import decode
from sea.text.files import locked, real, storage_errors
from sea.text.git import git_environment
from sea.text.skill_folder import MATERIAL, is_skill_file

log = logging.getLogger(__name__)

_LINK_OUT = "is a link out of the source, and was left out."
_NOT_SEARCHED = frozenset({".git", "node_modules", "__pycache__", ".venv", "site-packages"})

MAX_GIT_FILES = 200_000
MAX_GIT_BYTES = 2**30
TIMEOUT_S = 600
LINK, _SUBMODULE, EXECUTABLE = "120000", "160000", "100755"
_BLOBS_AT_ONCE = 500
_MAX_DEPTH = 64
_MAX_LISTING_BYTES = 64 * 2**20
_COMMIT = re.compile(r"[0-9a-f]{4,64}")
_OWN_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "gc.auto=0",
    "http.lowSpeedLimit=1",  # with the next, gives up on a server that is silent for a minute
    "http.lowSpeedTime=60",
    "maintenance.auto=0",
)

MAX_ZIP_FILES = 20_000
MAX_ZIP_BYTES = 256 * 2**20
_UTF_8_NAME, _ENCRYPTED = 0x800, 0x1  # an entry's flags


@dataclass(frozen=True, slots=True)
class Offer:
    skill: Skill
    path: str  # its folder within the source


@dataclass(frozen=True, slots=True)
class Fetched:
    source: Source
    root: Path
    commit: str | None
    offers: Sequence[Offer]

    def choose(self, patterns: Sequence[str]) -> list[Offer]:
        """Find the offers that ids, folders' names or patterns such as "aws-*" stand for."""
        chosen: dict[str, Offer] = {}
        for pattern in patterns:
            found = [each for each in self.offers if matches_id(pattern, each.skill.id)] or [
                each for each in self.offers if pattern in (each.path, each.skill.folder.name)
            ]
            if not found:
                hint = did_you_mean(pattern, (each.skill.id for each in self.offers))
                raise NotFoundError(
                    f'{self.source.location} has no skill "{pattern}".'
                    + (hint or " See what it has with --list.")
                )
            chosen.update((each.path, each) for each in found)
        return list(chosen.values())

    @property
    def outermost(self) -> list[Offer]:
        """The offers that lie in no other's folder."""
        folders = {each.skill.folder for each in self.offers}
        return [each for each in self.offers if folders.isdisjoint(each.skill.folder.parents)]

    def has_skill_at(self, path: str) -> bool:
        """Look anywhere in the source, and not only where the offers were sought."""
        return any(map(is_skill_file, (self.root / path).glob("*")))

    def offer_at(self, path: str) -> Offer | None:
        folder = real(self.root / path)
        files = filter(is_skill_file, folder.glob("*")) if folder.is_relative_to(self.root) else ()
        return next((_offer(file, self.root) for file in sorted(files)), None)

    def searched(self) -> Fetched:
        """Return it with its offers."""
        return replace(self, offers=_search(self.source, self.root))


@contextmanager
def fetched(home: Home, source: Source) -> Iterator[Fetched]:
    """The files last until the block ends."""
    if not (source.is_git or source.is_archive):
        _sweep(home)
        yield Fetched(source, Path(source.address), None, ()).searched()
        return
    with scratch_folder(home) as scratch:
        yield fetch_into(scratch, source).searched()


def fetch_into(scratch: Path, source: Source) -> Fetched:
    """Fetch *source* into an empty folder, and look for no skills yet."""
    if not (source.is_git or source.is_archive):
        return Fetched(source, Path(source.address), None, ())
    # Named for the repository, since a skill at its top with no `name` is known by its folder.
    root = real(scratch) / "files" / (source.name.strip(".") or "skill")
    repository, commit = scratch / "repository", None
    if source.is_archive:
        unpack(Path(source.address), root)
    else:
        source = _settle_ref(source, repository)
        commit = export(source, repository, root)
    return Fetched(source, root, commit, ())


@contextmanager
def scratch_folder(home: Home) -> Iterator[Path]:
    """Yield a temporary folder, locked so that `_sweep` leaves it alone."""
    _sweep(home)
    home.ensure()
    with ExitStack() as stack:
        with home.lock("fetch"), storage_errors(home.cache):
            name = stack.enter_context(
                TemporaryDirectory(prefix="fetch-", dir=home.cache, ignore_cleanup_errors=True)
            )
            stack.enter_context(locked(Path(name, "lock")))
        yield Path(name)


def _sweep(home: Home) -> None:
    """Clear away what a killed fetch left."""
    for folder in home.cache.glob("fetch-*"):
        with suppress(SeaError):
            with home.lock("fetch"), locked(folder / "lock", timeout_s=0):
                pass
            shutil.rmtree(folder, ignore_errors=True)


def _search(source: Source, root: Path) -> list[Offer]:
    start = real(root / source.path)
    if not start.is_relative_to(root) or not os.path.isdir(start):  # noqa: PTH112 - never raises
        raise NotFoundError(
            f'{source.location} has no folder "{source.path}". Check the path, or leave it out.'
        )
    offers: dict[str, Offer] = {}
    for file in sorted(
        _skill_files(start, root), key=lambda file: _preference(file.relative_to(root))
    ):
        if offer := _offer(file, root):
            first = offers.setdefault(offer.skill.id, offer)
            if first.skill.sha256 != offer.skill.sha256:
                log.warning(
                    '"%s" is at %s and at %s. The first counts; --path picks the other.',
                    *(offer.skill.id, first.path, offer.path),
                )
    if not offers:
        where = f"{source.path} in {source.location}" if source.path else source.location
        raise NotFoundError(f"{where} holds no SKILL.md that can be loaded. Check the source.")
    return sorted(offers.values(), key=lambda each: each.skill.id)


def _preference(path: Path) -> tuple[bool, int, Path]:
    """Repositories often keep a copy of each skill for each host, in its hidden folder."""
    return any(part.startswith(".") for part in path.parts), len(path.parts), path


def _skill_files(start: Path, root: Path) -> Iterator[Path]:
    """A skill may hold others, but those among its examples and templates are only its material."""
    waiting, seen = [(start, False)], {start}
    while waiting:
        folder, in_skill = waiting.pop()
        try:
            entries = sorted(each for each in folder.iterdir() if each.name not in _NOT_SEARCHED)
        except OSError as error:
            log.warning("%s %s", folder.relative_to(root), cannot_read(error))
            continue
        if files := [each for each in entries if is_skill_file(each)]:
            yield files[0]
            in_skill = True
        for entry in filter(os.path.isdir, entries):
            if in_skill and entry.name.lower() in MATERIAL and folder.name != "skills":
                continue
            if not (inner := real(entry)).is_relative_to(root):
                if not in_skill:  # inside a skill, `copy_skill` warns of it
                    log.warning("%s %s", entry.relative_to(root), _LINK_OUT)
            elif inner not in seen and not folder.is_relative_to(inner):
                seen.add(inner)
                waiting.append((inner, in_skill))


def _offer(file: Path, root: Path) -> Offer | None:
    shown = file.relative_to(root)
    try:
        if not real(file).is_relative_to(root):
            raise StorageError(_LINK_OUT)
        skill = parse_skill(read_skill_file(file), file, Origin("home"))
    except (StorageError, LimitError) as error:
        log.warning("%s %s", shown, str(error).removeprefix(f"{file} "))
        return None
    return Offer(skill, "/".join(shown.parent.parts))


class _Entry(NamedTuple):
    mode: str
    blob: str
    size: int
    path: str


class _GitError(SeaError):
    """Its text is git's error message."""


def export(source: Source, repository: Path, target: Path) -> str:
    """Fetch *source* into *repository*, write its files under *target*, and return the commit."""
    try:
        _git(repository, "init", "--quiet", "--bare", "--template=")
        commit = _fetch(source, repository)
        entries = _tree_entries(source, _listing(repository, commit))
        with storage_errors(target):
            target.mkdir(parents=True)
            _write_blobs(entries, repository, target)
    except _GitError as error:
        what = f'"{source.ref}" of {source.location}' if source.ref else source.location
        raise SeaError(
            f"Cannot fetch {what}: {error}. Check the address, the ref and your access to it."
        ) from None
    return commit


def _settle_ref(source: Source, repository: Path) -> Source:
    """Ask the remote how much of a link's "feature/x/skills" is the branch or tag."""
    if len(source.readings) < 2:
        return source
    try:
        listing = _git(repository, "ls-remote", "--heads", "--tags", "--", source.address)
    except _GitError:
        return source  # the fetch fails too, and says why
    full = {line.partition("\t")[2] for line in os.fsdecode(listing).splitlines()}
    names = full | {name.split("/", 2)[-1] for name in full}
    ref, path = next(
        (each for each in source.readings[::-1] if each[0] in names), source.readings[0]
    )
    return replace(source, ref=ref, path=path)


def _fetch(source: Source, repository: Path) -> str:
    fetch = "fetch", "--quiet", "--no-tags", "--no-recurse-submodules"
    ref, fetched = source.ref or "HEAD", "FETCH_HEAD"
    try:
        _git(repository, *fetch, "--depth=1", "--", source.address, ref)
    except _GitError as error:
        if _COMMIT.fullmatch(ref):  # a server need not give a commit by its name, nor a short one
            _git(repository, *fetch, "--", source.address, "+refs/*:refs/fetched/*")
            fetched = ref
        elif "shallow" in str(error):  # a plain file server
            _git(repository, *fetch, "--", source.address, ref)
        else:
            raise
    return _git(repository, "rev-parse", "--verify", f"{fetched}^{{commit}}").decode().strip()


def _listing(repository: Path, commit: str) -> bytes:
    """A few small trees that hold each other can name billions of files, so stop reading early."""
    command = _command(repository, "ls-tree", "--full-tree", "-r", "-l", "-z", commit)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=_environment()
    ) as git:
        assert git.stdout
        listing = git.stdout.read(_MAX_LISTING_BYTES)
    if git.returncode:
        raise _GitError("its list of files is damaged, or far too long")
    return listing


def _tree_entries(source: Source, listing: bytes) -> list[_Entry]:
    entries = []
    for line in filter(None, listing.split(b"\0")):
        about, _, name = line.partition(b"\t")
        mode, _, blob, size = about.decode().split()
        path = os.fsdecode(name)
        if mode == _SUBMODULE:
            if f"{path}/".startswith(f"{source.path}/".lstrip("/")):
                log.warning("%s is a submodule, and was left out. Add it by its own address.", path)
        elif not (_is_plain_path(path) and size.isdigit()):
            log.warning("%s is not a file that can be written safely, and was left out.", path)
        else:
            entries.append(_Entry(mode, blob, int(size), path))
    if len(entries) > MAX_GIT_FILES or sum(entry.size for entry in entries) > MAX_GIT_BYTES:
        raise LimitError(
            f"{source.location} holds over {MAX_GIT_FILES:,} files or "
            f"{MAX_GIT_BYTES // 2**20:,} MiB. "
            "Clone it yourself, and add the skill's folder."
        )
    return entries


def _is_plain_path(path: str) -> bool:
    return path.count("/") < _MAX_DEPTH and all(map(_is_plain_name, path.split("/")))


def _is_plain_name(name: str) -> bool:
    on_windows = sys.platform == "win32" and re.search(r"(?i)[\\:]|^git~1$", name)
    return name.lower().rstrip(". ") not in ("", ".git") and not on_windows


def _write_blobs(entries: list[_Entry], repository: Path, target: Path) -> None:
    """Links are made last and over nothing, so that no write can pass through one."""
    for folder in {(target / entry.path).parent for entry in entries}:
        folder.mkdir(parents=True, exist_ok=True)
    ordered = sorted(entries, key=lambda entry: entry.mode == LINK)
    for start in range(0, len(ordered), _BLOBS_AT_ONCE):
        batch = ordered[start : start + _BLOBS_AT_ONCE]
        wanted = "".join(f"{entry.blob}\n" for entry in batch).encode()
        blobs = BytesIO(_git(repository, "cat-file", "--batch", stdin=wanted))
        for entry in batch:
            blobs.readline()
            _write_file(entry.path, entry.mode, blobs.read(entry.size + 1)[:-1], target)


def _write_file(name: str, mode: str, data: bytes, target: Path) -> None:
    path = target / name
    if os.path.lexists(path):
        log.warning("%s has the same name here as another file, and was left out.", name)
    elif mode == LINK:
        try:
            path.symlink_to(os.fsdecode(data))
        except (OSError, ValueError):
            log.warning("%s is a link that cannot be made here, and was left out.", name)
    else:
        path.touch(0o777 if mode == EXECUTABLE else 0o666)
        path.write_bytes(data)


def _git(repository: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    environment = _environment()
    try:
        done = subprocess.run(
            _command(repository, *arguments),
            input=stdin,
            capture_output=True,
            cwd=repository.parent,
            env=environment,
            # ssh asks for a passphrase on the terminal, which a new session does not have.
            start_new_session=environment.get("GIT_TERMINAL_PROMPT") == "0",
            timeout=TIMEOUT_S,
            check=False,
        )
    except FileNotFoundError:
        raise SeaError("git is not installed. Install it, or add a folder instead.") from None
    except subprocess.TimeoutExpired:
        raise _GitError(f"git had not finished after {TIMEOUT_S} s") from None
    if done.returncode:
        said = without_secrets(done.stderr.decode(errors="replace")).strip().splitlines()
        fatal = [line.removeprefix("fatal: ") for line in said if line.startswith("fatal: ")]
        raise _GitError([*fatal, *said, "git was stopped"][0][:300].rstrip("."))
    return done.stdout


def _command(repository: Path, *arguments: str) -> list[str]:
    settings = [word for each in _OWN_SETTINGS for word in ("-c", each)]
    return ["git", f"--git-dir={repository}", *settings, *arguments]


def _environment() -> dict[str, str]:
    """The user's own credentials, proxies and keys still apply."""
    kept = git_environment()
    if not sys.stderr.isatty():
        kept["GIT_TERMINAL_PROMPT"] = "0"
    return kept | {"GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS)}


def unpack(file: Path, target: Path) -> None:
    """Links are made last and over nothing, so that no write can pass through one."""
    try:
        with storage_errors(file, "unpack"):
            if file.stat().st_size > MAX_ZIP_BYTES:
                raise _too_large(file)
            with ZipFile(file) as archive:
                entries = _zip_entries(file, archive.infolist())
                for folder in {target, *((target / path).parent for path, _ in entries)}:
                    folder.mkdir(parents=True, exist_ok=True)
                for path, info in sorted(entries, key=lambda entry: _mode(entry[1]) == LINK):
                    with archive.open(info) as content:  # never more than the entry declares
                        _write_file(path, _mode(info), content.read(info.file_size + 1), target)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise SeaError(f"{file} is not a sound zip file ({error}). Download it again.") from None


def _zip_entries(file: Path, infos: list[ZipInfo]) -> list[tuple[str, ZipInfo]]:
    if len(infos) > MAX_ZIP_FILES or sum(info.file_size for info in infos) > MAX_ZIP_BYTES:
        raise _too_large(file)
    entries = []
    for info, name in zip(infos, _names(infos), strict=True):
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or ".." in parts or name[1:3] == ":/":
            raise SeaError(f'{file} holds "{name}", which leads out of it. Nothing was installed.')
        path = "/".join(parts)
        is_finders = "__MACOSX" in parts or path.rpartition("/")[2].startswith("._")
        if name.endswith("/") or is_finders or not _is_plain_path(path):  # such as .git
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
        f"{file} holds over {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES // 2**20} MiB. "
        "If you trust it, unpack it yourself and add the skill's folder."
    )
