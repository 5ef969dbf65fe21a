"""A source as files on this disk, and the skills among them."""

from __future__ import annotations

import logging
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sea.errors import LimitError, NotFoundError, StorageError, did_you_mean
from sea.manage.archive import unpack
from sea.manage.git import export, settle_ref
from sea.manage.sources import Source
from sea.skills.files import cannot_read, read_skill_file
from sea.skills.library import matches_id
from sea.skills.project import real
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin, Skill
from sea.store.home import Home
from sea.text.files import storage_errors
from sea.text.skill_folder import MATERIAL

log = logging.getLogger(__name__)

_ABANDONED_AFTER_S = 24 * 3600
_LINK_OUT = "is a link out of the source, and was left out."
_NOT_SEARCHED = frozenset({".git", "node_modules", "__pycache__", ".venv", "site-packages"})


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
        return any(map(_is_skill_file, (self.root / path).glob("*")))


@contextmanager
def fetched(home: Home, source: Source) -> Iterator[Fetched]:
    """The files last until the block ends."""
    if not (source.is_git or source.is_archive):
        yield _search(source, Path(source.address), None)
        return
    home.ensure()
    with storage_errors(home.cache):
        _sweep(home.cache)
        scratch = TemporaryDirectory(prefix="fetch-", dir=home.cache, ignore_cleanup_errors=True)
    with scratch as name:
        # Named for the repository, since a skill at its top with no `name` is known by its folder.
        root = real(Path(name)) / "files" / (source.name.strip(".") or "skill")
        repository, commit = Path(name) / "repository", None
        if source.is_archive:
            unpack(Path(source.address), root)
        else:
            source = settle_ref(source, repository)
            commit = export(source, repository, root)
        yield _search(source, root, commit)


def _sweep(cache: Path) -> None:
    """Clear away what a killed fetch left."""
    for folder in cache.glob("fetch-*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)


def _search(source: Source, root: Path, commit: str | None) -> Fetched:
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
    return Fetched(source, root, commit, sorted(offers.values(), key=lambda each: each.skill.id))


def _preference(path: Path) -> tuple[bool, int, Path]:
    """Repositories often keep a copy of each skill for each host, in its hidden folder."""
    return any(part.startswith(".") for part in path.parts), len(path.parts), path


def _is_skill_file(path: Path) -> bool:
    return path.name.lower() == "skill.md"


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
        if files := [each for each in entries if _is_skill_file(each)]:
            yield files[0]
            in_skill = True
        for entry in filter(os.path.isdir, entries):
            if in_skill and entry.name.lower() in MATERIAL:
                continue
            if not (inner := real(entry)).is_relative_to(root):
                if not in_skill:  # or the copying says so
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
