"""Taking the files of one commit from a repository that nobody has vouched for.

Nothing is checked out. The blobs are copied as they are stored, so no hook, filter, attribute or
submodule of the source has any effect.
"""

from __future__ import annotations

import logging
import os
import re
import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from sea.errors import LimitError, SeaError
from sea.manage.sources import PROTOCOLS, Source, without_secrets
from sea.text.files import storage_errors
from sea.text.git import git_environment

log = logging.getLogger(__name__)

MAX_FILES = 200_000
MAX_BYTES = 2**30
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
    "maintenance.auto=0",
)


class _Entry(NamedTuple):
    mode: str
    blob: str
    size: int
    path: str


class _GitError(SeaError):
    """Git's own words."""


def export(source: Source, repository: Path, target: Path) -> str:
    """Fetch *source* into *repository*, write its files under *target*, and return the commit."""
    try:
        _git(repository, "init", "--quiet", "--bare", "--template=")
        commit = _fetch(source, repository)
        entries = _entries(source, _listing(repository, commit))
        with storage_errors(target):
            target.mkdir(parents=True)
            _write(entries, repository, target)
    except _GitError as error:
        what = f'"{source.ref}" of {source.location}' if source.ref else source.location
        raise SeaError(
            f"Cannot fetch {what}: {error}. Check the address, the ref and your access to it."
        ) from None
    return commit


def settle_ref(source: Source, repository: Path) -> Source:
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


def _entries(source: Source, listing: bytes) -> list[_Entry]:
    entries = []
    for line in filter(None, listing.split(b"\0")):
        about, _, name = line.partition(b"\t")
        mode, _, blob, size = about.decode().split()
        path = os.fsdecode(name)
        if mode == _SUBMODULE:
            if f"{path}/".startswith(f"{source.path}/".lstrip("/")):
                log.warning("%s is a submodule, and was left out. Add it by its own address.", path)
        elif not (is_plain_path(path) and size.isdigit()):
            log.warning("%s is not a file that can be written safely, and was left out.", path)
        else:
            entries.append(_Entry(mode, blob, int(size), path))
    if len(entries) > MAX_FILES or sum(entry.size for entry in entries) > MAX_BYTES:
        raise LimitError(
            f"{source.location} holds over {MAX_FILES:,} files or {MAX_BYTES // 2**20:,} MiB. "
            "Clone it yourself, and add the skill's folder."
        )
    return entries


def is_plain_path(path: str) -> bool:
    return path.count("/") < _MAX_DEPTH and all(map(_is_plain_name, path.split("/")))


def _is_plain_name(name: str) -> bool:
    on_windows = sys.platform == "win32" and re.search(r"(?i)[\\:]|^git~1$", name)
    return name.lower().rstrip(". ") not in ("", ".git") and not on_windows


def _write(entries: list[_Entry], repository: Path, target: Path) -> None:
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
            write_file(entry.path, entry.mode, blobs.read(entry.size + 1)[:-1], target)


def write_file(name: str, mode: str, data: bytes, target: Path) -> None:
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
    try:
        done = subprocess.run(
            _command(repository, *arguments),
            input=stdin,
            capture_output=True,
            cwd=repository.parent,
            env=_environment(),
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
