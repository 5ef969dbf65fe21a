"""Who is asking, and from where: what decides which skills a request can see."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sea.errors import UsageError
from sea.hosts.registry import host_named
from sea.hosts.surroundings import Surroundings
from sea.skills.project import Project, real
from sea.store.home import Home

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Scope:
    surroundings: Surroundings
    project: Project | None = None
    host: str | None = None
    roots: tuple[Path, ...] | None = None  # if given, these replace the search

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
        surroundings = replace(
            surroundings, cwd=folder, main_checkout=found.main if found else None
        )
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
