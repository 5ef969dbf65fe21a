"""The project, host and roots of a request, which decide the skills that it can see.

A project's key is first made from its path. A repository keeps it in `.git/sea-project`, so that
it survives a rename, and the home reserves it, so that the next folder at that path gets another.
For a folder outside git the home keeps it, under the folder's inode and time of creation.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import asdict

from sea.errors import LimitError, StorageError, UsageError
from sea.hosts.registry import host_named
from sea.hosts.surroundings import Surroundings
from sea.skills.skill import folder_key, read_skill_file
from sea.store.home import Home
from sea.text.files import creation_time, file_stamp, read_if_present, real, write_atomically
from sea.text.records import Record

ID_FILE = "sea-project"

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Project:
    root: Path
    key: str  # shared by its worktrees
    main: Path | None = field(default=None, compare=False)  # a worktree's first checkout
    git_folder: Path | None = field(default=None, compare=False)  # shared by its worktrees
    first_root: Path | None = field(default=None, compare=False)  # *root*, before any rename

    @classmethod
    def around(cls, folder: Path, user_home: Path, home: Home | None = None) -> Project | None:
        """The nearest git root, else *folder*; but never the user's home, or the top of a disk.

        Without a *home*, nothing is written.
        """
        folder = real(folder)
        if project := cls.in_git(folder, user_home, home):
            return project
        if folder in (real(user_home), folder.parent):
            return None
        key, first = _identify(folder, None, home)
        project = cls(folder, key, first_root=first)
        if home:
            project.reserve_key(home)
        return project

    @classmethod
    def in_git(cls, folder: Path, user_home: Path, home: Home | None = None) -> Project | None:
        user_home = real(user_home)
        for root in (folder, *folder.parents):
            if root in (user_home, root.parent):
                break
            if os.path.lexists(root / ".git") and not _is_shared(root):
                git_folder, main = _repository(root)
                key, first = _identify(main or root, git_folder, home)
                project = cls(root, key, main, git_folder, None if main else first)
                if home:
                    project.reserve_key(home)
                return project
        return None

    def reserve_key(self, home: Home) -> None:
        """Keep the key from later folders at the same path. It does not create the home."""
        folder = self.main or self.root
        if last_folder(home, self.key) == folder:
            return
        reservation = _reservation(home, self.key)
        with suppress(OSError, StorageError):  # the next request tries again
            reservation.parent.mkdir(exist_ok=True)
            if self.git_folder:
                kept = _Id.read(self.git_folder)
                if not (kept and kept.key == self.key):
                    return
            elif record := _folder_record(home, folder):
                write_atomically(record, os.fsencode(f"{self.key}\n{self.first_root or folder}"))
            else:
                return
            write_atomically(reservation, os.fsencode(folder), durable=False)

    def other_checkouts(self) -> list[Path]:
        """The main checkout and the worktrees, but for this one."""
        links = sorted(self.git_folder.glob("worktrees/*/gitdir")) if self.git_folder else []
        trees = [path.parent for path in map(_path_in, links) if path]
        ours = [tree for tree in trees if _repository(tree)[0] == self.git_folder]
        return [each for each in (self.main, *ours) if each and each != self.root]


class _Id(Record, frozen=True):
    """A key, and the marks that tell its repository from a copy, which has the same file."""

    key: str
    first_root: str
    path: str
    device: int
    inode: int
    created_ns: int  # for file systems that number their inodes anew at each mount

    @classmethod
    def of(cls, git_folder: Path, key: str, first_root: str) -> _Id:
        status = git_folder.stat()
        description = file_stamp(git_folder / "description")  # git writes it once
        created_ns = description[2] if description else 0
        return cls(key, first_root, str(git_folder), status.st_dev, status.st_ino, created_ns)

    @classmethod
    def read(cls, git_folder: Path) -> _Id | None:
        with suppress(StorageError, LimitError, ValueError, TypeError, RecursionError):
            kept = cls(**json.loads(read_skill_file(git_folder / ID_FILE)))
            paths = kept.path, kept.first_root
            if re.fullmatch(r"\w[\w.-]{0,80}", kept.key) and all(map(os.path.isabs, paths)):
                return kept
        return None

    def belongs_to(self, found: _Id) -> bool:
        if self.created_ns and self.created_ns == found.created_ns and self.path == found.path:
            return True
        if self.device == found.device:
            return self.inode == found.inode
        # On another device it was moved or mounted, unless the original is still in its place.
        original = self.path != found.path and _Id.read(Path(self.path))
        return original != self or self.created_ns == found.created_ns != 0


def _identify(checkout: Path, git_folder: Path | None, home: Home | None) -> tuple[str, Path]:
    """Return a project's key, and where it lay when it got that."""
    # Before the id is read: a racing process writes the id first, and reserves the key after.
    key, first_root = _unreserved_key(checkout, home), str(checkout)
    if home and (record := _folder_record(home, checkout)):  # it also outlasts `git init`
        known, _, first = _text_in(record).partition("\n")
        key, first_root = (known, first) if first else (key, first_root)
    if git_folder:
        kept, file = _Id.read(git_folder), git_folder / ID_FILE
        with suppress(OSError, StorageError):  # a read-only repository is known by its path
            if kept and kept.belongs_to(_Id.of(git_folder, key, first_root)):
                key, first_root = kept.key, kept.first_root
            current = _Id.of(git_folder, key, first_root)
            if home and current != kept and not file.is_symlink():
                write_atomically(file, json.dumps(asdict(current)).encode() + b"\n")
    return key, Path(first_root)


def _unreserved_key(folder: Path, home: Home | None) -> str:
    first = folder_key(folder)
    keys = itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2)))
    return next(key for key in keys if not (home and file_stamp(_reservation(home, key))))


def _reservation(home: Home, key: str) -> Path:
    return home.run / "projects" / key


def last_folder(home: Home, key: str) -> Path | None:
    """Return where the project with this key was last seen."""
    text = _text_in(_reservation(home, key))
    return Path(text) if text else None


def project_name(home: Home, key: str) -> str:
    """Name a project by its folder or, if that is not known, by its key less the hash."""
    folder = last_folder(home, key)
    return folder.name if folder else name_in_key(key)


def name_in_key(key: str) -> str:
    return re.sub(r"-[0-9a-f]{8}(-\d+)?$", "", key)


def _folder_record(home: Home, folder: Path) -> Path | None:
    """An inode alone is reused, so a folder with no time of creation is known by its path."""
    with suppress(OSError):
        if created := creation_time(folder):
            return home.run / "projects" / f"@{folder.stat().st_ino}-{created}"
    return None


def _text_in(file: Path) -> str:
    with suppress(StorageError, ValueError):
        return os.fsdecode(read_if_present(file) or b"")
    return ""


def _is_shared(folder: Path) -> bool:
    """Anyone can leave a .git in a folder such as /tmp, and Codex's sandbox does."""
    shared = stat.S_ISVTX | stat.S_IWOTH
    return folder.stat().st_mode & shared == shared


def _repository(root: Path) -> tuple[Path | None, Path | None]:
    """Return a checkout's git folder and, for a worktree, its main checkout.

    A .git file can point anywhere, so it counts only for a worktree or a submodule.
    """
    if os.path.isdir(root / ".git"):  # noqa: PTH112 - Path.is_dir can raise
        # One with no HEAD is a sandbox's placeholder, which an id inside would make permanent.
        return real(root / ".git") if os.path.lexists(root / ".git/HEAD") else None, None
    own = _path_in(root / ".git", prefix="gitdir:")
    if own is None:
        return None, None
    registered, common = _path_in(own / "gitdir"), _path_in(own / "commondir")
    # A renamed worktree's old place is empty. A copied one's is not.
    if registered and common and (registered == root / ".git" or not os.path.lexists(registered)):
        return common, common.parent if common.name == ".git" else common
    is_submodule = any(own.is_relative_to(above / ".git/modules") for above in root.parents)
    return own if is_submodule else None, None


def _path_in(file: Path, prefix: str = "") -> Path | None:
    try:
        text = os.fsdecode(read_skill_file(file))
        return real(file.parent / text.removeprefix(prefix).strip())
    except (StorageError, LimitError, ValueError):
        return None


class Scope(Record, frozen=True):
    surroundings: Surroundings
    project: Project | None = None
    host: str | None = None
    roots: tuple[Path, ...] | None = None  # if given, these replace the search
    local: bool = False  # leave out a shared store's versions

    @classmethod
    def of(
        cls,
        surroundings: Surroundings,
        *,
        home: Home | None = None,
        project: PathLike | None = None,
        host: str | None = None,
        roots: PathLike | Iterable[PathLike] | None = None,
    ) -> Scope:
        """*project* takes the place of the working folder, once the paths given are resolved.

        *roots* default to SEA_SKILLS. As one text, they are separated as in PATH.
        """
        folder = absolute(project, surroundings) if project else surroundings.cwd
        if project and not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir can raise
            raise UsageError(f"The project {folder} is not a folder. Check the path.")
        given = _listed(roots) or _listed(surroundings.variable("SEA_SKILLS"))
        paths = tuple(dict.fromkeys(absolute(path, surroundings) for path in given))
        started = host_named(host).session_folder(surroundings) if host and not project else folder
        if found := Project.around(started, surroundings.user_home, home):
            folder = started
        else:  # a session that began in the user's home is in the project that it has gone to
            found = Project.around(folder, surroundings.user_home, home)
        surroundings = surroundings.but(cwd=folder, main_checkout=found.main if found else None)
        return cls(surroundings, found, host, paths or None)

    def distrusts(self, checkout: Path) -> bool:
        """Say whether the asking host now distrusts a checkout of the project.

        Hosts file a repository's trust under its main checkout, so that counts for a worktree too.
        """
        if self.host is None:
            return False
        checkouts = filter(None, (checkout, self.project.main if self.project else None))
        return any(host_named(self.host).distrusts(self.surroundings, each) for each in checkouts)


def absolute(path: PathLike, surroundings: Surroundings, base: Path | None = None) -> Path:
    """Resolve `~` and a relative path as the asker would, not as this process would."""
    if "\0" in os.fspath(path):
        raise UsageError(f"{path!r} is not a path, since it holds a null character. Correct it.")
    given = Path(path)
    if given.parts[:1] == ("~",):
        return surroundings.user_home.joinpath(*given.parts[1:])
    whole = (base or surroundings.cwd) / given
    return real(whole) if ".." in whole.parts else whole


def _listed(roots: PathLike | Iterable[PathLike] | None) -> list[PathLike]:
    if isinstance(roots, str):
        return [root for root in roots.split(os.pathsep) if root.strip()]
    return [roots] if isinstance(roots, os.PathLike) else list(roots or ())
