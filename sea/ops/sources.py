"""What `sea add` was given: a folder, an archive, or a git repository with a ref and a path."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from sea.bundled import STARTER_SKILLS
from sea.errors import NotFoundError, UsageError
from sea.text.files import real
from sea.text.skill_folder import is_skill_file

PROTOCOLS = ("https", "http", "ssh", "git", "file")

_URL = re.compile(r"(?P<protocol>[A-Za-z][A-Za-z+.-]*)://(?P<rest>.*)")
_SCP_LIKE = re.compile(r"(?:\w[\w.-]*@[\w][\w.-]*|\w[\w-]*(?:\.[\w-]+)+):[^:-].*")
# The address of a folder or file as GitHub, GitLab, Gitea and their like show it.
_PAGE = re.compile(
    r"(?P<repository>https?://[^/]+/[^/]+/.+?)"
    r"/(?:-/)?(?:tree|blob|raw|releases/tag|commit|src/(?:branch|tag|commit))/(?P<inside>[^?#]+).*"
)
_ON_GITHUB = re.compile(
    r"(?:(?:www\.)?github\.com/)?(?P<repository>[A-Za-z0-9][\w-]*/\w[\w.-]*|[\w-]+/\.\w[\w.-]*)"
    r"(?P<rest>[/#].*)?"
)
_BROWSER_ENDING = re.compile(r"\?[\w=&%.-]*(?:#[\w-]*)?$|#readme$")  # of a repository's page
_RAW = re.compile(r"https://raw\.githubusercontent\.com/([^/]+/[^/]+)")
_REF = re.compile(r"\w(?:(?!\.\.)[\w./+@-])*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SECRET = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*@|(?:(?<=http://)|(?<=https://))[^/\s]*@")


@dataclass(frozen=True, slots=True, repr=False)
class Source:
    address: str  # as git needs it, so it may hold a password
    is_git: bool
    ref: str | None = None
    path: str = ""
    label: str | None = None  # stands for an address that depends on where SEA is installed
    is_archive: bool = False
    # Each ref and path that a page's address may mean, shortest ref first. Only the remote knows.
    readings: tuple[tuple[str, str], ...] = ()

    @property
    def location(self) -> str:
        """The address as it may be shown and stored."""
        return self.label or without_secrets(self.address)

    @property
    def name(self) -> str:
        """The folder that a clone of it would be given."""
        if self.is_archive:
            return Path(self.address).stem
        return re.split(r"[/\\:]", same_place(self.location))[-1] or "skill"


STARTERS = Source(str(STARTER_SKILLS), is_git=False, label="SEA's starter set")


def parse_source(given: str, *, ref: str | None = None, path: str | None = None) -> Source:
    """A git address may end in `#ref` or `#ref:path`. The arguments outrank what it says."""
    given = given.strip()
    if not given or given.startswith("-") or _CONTROL.search(given):
        raise _not_a_source(given)
    local = Path(os.path.expanduser(given))  # noqa: PTH111 - Path.expanduser can raise
    if os.path.lexists(local):
        return _local(local, ref, path)
    given = _spelled_out(_BROWSER_ENDING.sub("", _RAW.sub(r"https://github.com/\1/raw", given)))
    address, _, fragment = given.partition("#")
    written_ref, _, written_path = fragment.partition(":")
    readings = [(written_ref, written_path)]
    if page := _PAGE.fullmatch(given):
        address, parts = page["repository"], unquote(page["inside"]).strip("/").split("/")
        readings = [("/".join(parts[:n]), "/".join(parts[n:])) for n in range(1, len(parts) + 1)]
    written_ref, written_path = next((each for each in readings if each[0] == ref), readings[0])
    readings = [(name, _checked_path(inner if path is None else path)) for name, inner in readings]
    if ref:
        readings = []
    ref, path = ref or written_ref or None, written_path if path is None else path
    if fragment and os.path.exists(address):  # noqa: PTH110 - Path.exists can raise
        return _local(Path(address), ref, path)
    _check_address(address)
    return Source(address, True, _checked_ref(ref), _checked_path(path), readings=tuple(readings))


def _spelled_out(given: str) -> str:
    """Read `owner/repo[/path]` as GitHub's, unless it looks like a mistyped path on this disk."""
    short = _ON_GITHUB.fullmatch(given)
    if not short or os.path.lexists(given.split("/")[0]) or given.lower().endswith(".zip"):
        return given
    address, rest = f"https://github.com/{short['repository']}", short["rest"] or ""
    if not rest.startswith("/") or _PAGE.fullmatch(address + rest):
        return address + rest
    path, _, ref = rest.partition("#")
    return f"{address}#{ref}:{path}"


def without_secrets(text: str) -> str:
    return _SECRET.sub("", text)


def same_place(location: str) -> str:
    """One spelling for the ways in which people write one repository's address."""
    bare = location.rstrip("/\\").removesuffix(".git").rstrip("/\\")
    if remote := re.fullmatch(r"(?:(?:https?|ssh|git)://(?:[^/@]+@)?|[\w.-]+@)(.+)", bare):
        return remote[1].replace(":", "/", 1)
    return bare.removeprefix("file://")


def _local(given: Path, ref: str | None, path: str | None) -> Source:
    folder = given.parent if is_skill_file(given) else given
    folder = real(folder)
    if given.suffix.lower() in (".zip", ".skill") and os.path.isfile(folder):  # noqa: PTH113
        if ref:
            raise UsageError(f"{given} is not a git repository, so it has no ref. Leave that out.")
        return Source(str(folder), False, path=_checked_path(path), is_archive=True)
    if not os.path.isdir(folder):  # noqa: PTH112
        raise UsageError(
            f"{given} is not a folder. Give the folder with the SKILL.md, or a .zip or .skill file."
        )
    is_bare = os.path.lexists(folder / "HEAD") and os.path.lexists(folder / "objects")
    return Source(str(folder), bool(ref) or is_bare, _checked_ref(ref), _checked_path(path))


def _check_address(address: str) -> None:
    if url := _URL.fullmatch(address):
        host = url["rest"].split("/")[0].rpartition("@")[2]
        if url["protocol"] not in PROTOCOLS or url["rest"].startswith("-") or host.startswith("-"):
            raise _not_a_source(address)
        if address.lower().endswith(".zip") or "/releases/download/" in address:
            raise UsageError(f"Download {without_secrets(address)} first, and add the file.")
    elif "::" in address:
        raise _not_a_source(address)
    elif not _SCP_LIKE.fullmatch(address):
        short = _ON_GITHUB.fullmatch(address)
        example = f", such as https://github.com/{short['repository']}" if short else ""
        raise NotFoundError(
            f'There is no folder or file "{address}". '
            f"Check the path, or give a whole git address{example}."
        )


def _checked_ref(ref: str | None) -> str | None:
    if ref is not None and not _REF.fullmatch(ref):
        raise UsageError(f'"{ref}" is not a git ref. Give a branch, a tag or a commit.')
    return ref


def _checked_path(path: str | None) -> str:
    inside = PurePosixPath((path or "").replace("\\", "/").strip("/"))
    if ".." in inside.parts or _CONTROL.search(path or "") or re.match(r"[A-Za-z]:/", str(inside)):
        raise UsageError(f'The path "{path}" leads out of the source. Give a folder inside it.')
    return "/".join(inside.parts[:-1] if is_skill_file(inside) else inside.parts)


def _not_a_source(given: str) -> UsageError:
    return UsageError(
        f'"{without_secrets(given)}" is not a source. '
        f"Give a folder, a .zip or .skill file, owner/repo, "
        f"or a git address over {', '.join(PROTOCOLS[:-1])} or {PROTOCOLS[-1]}."
    )
