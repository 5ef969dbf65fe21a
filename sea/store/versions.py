"""Every state that a skill's folder has had."""

from __future__ import annotations

import hashlib
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, field

from sea.errors import LimitError, NotFoundError, StorageError
from sea.phrases import shortened
from sea.store.contents import File, Files, differing, digest_of_files
from sea.store.stored import Stored, now
from sea.text.encoding import decode
from sea.text.frontmatter import Document, split_front_matter
from sea.text.markdown import split_sections

VERSIONS_FILE = "versions.json"

Part = Literal["major", "minor", "patch"]

# A version's name becomes a file's name, and people write them by hand.
_NAME = r"[0-9A-Za-z][0-9A-Za-z.+_-]{0,60}"
_MOST_STEPS = 100
_ALWAYS_KEPT = 5
_MOST_REWRITES = 200
_REWRITE_BYTES = 50 * 2**20
_MOST_NAMED = 4
_LONGEST_NAME = 40


def short_hash(sha256: str) -> str:
    return f"sha256:{sha256[:16]}"


def hash_of(data: bytes) -> str:
    return short_hash(hashlib.sha256(data).hexdigest())


def _as_text(value: object) -> object:
    """Accept any hand-written value, such as a list of changes, as text."""
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return None if value is None else str(value)


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


_Remark = Annotated[str | None, _as_text]


class Version(Stored, frozen=True):
    version: Annotated[str, Meta(pattern=rf"^{_NAME}\Z")]
    hash: _Remark = None
    timestamp: _Remark = None
    source: _Remark = None
    changes: _Remark = None
    files: _Remark = None  # a hash of what files/ lists for it, or "" if SKILL.md was alone
    provenance: dict[str, Any] | None = None  # the source.json that ended with this version


class Step(Stored, frozen=True):
    version: str
    branch: str | None = None  # None outside git, and in format 1


class Trail(Stored, frozen=True):
    """The versions that one copy of a skill has held, the latest last."""

    worktree: str = ""
    steps: tuple[Step, ...] = ()

    def after(self, version: Version, branch: str | None) -> Trail:
        if self.steps and self.steps[-1].version == version.version:
            return self
        step = Step(version=version.version, branch=branch)
        own = [each for each in self.steps if each.branch == branch]
        # Returning to a branch is no edit, so its earlier versions stay in the trail.
        last = own if own[-1:] == [step] else [step]
        steps = [*(each for each in self.steps if each not in last), *last]
        return self.but(steps=tuple(steps[-_MOST_STEPS:]))


class History(Stored, frozen=True):
    skill: _Remark = ""
    current_version: str | None = None
    current_hash: _Remark = None
    versions: tuple[Version, ...] = ()
    # The hash last seen at each path: worktrees share a history, and may hold different texts.
    places: dict[str, str] = field(default_factory=dict)
    trails: dict[str, Trail] = field(default_factory=dict)  # by place
    restoring: dict[str, str] = field(default_factory=dict)  # by place: a rollback under way
    had_places: bool = False  # whether the document listed places, even none

    @classmethod
    def parse(cls, written: dict[str, Any]) -> Self:
        return super().parse(written).but(had_places="places" in written)

    def document(self) -> dict[str, Any]:
        """Return the fields of versions.json, which leaves out what is empty."""
        fields = self.to_dict()
        del fields["had_places"]
        fields["versions"] = [_filled(each.to_dict()) | each.extra for each in self.versions]
        for trail in fields["trails"].values():
            trail["steps"] = [_filled(step) for step in trail["steps"]]
            if not trail["worktree"]:
                del trail["worktree"]
        return {k: v for k, v in fields.items() if v or k not in ("trails", "restoring")}

    @property
    def current(self) -> Version | None:
        named = [each for each in self.versions if each.version == self.current_version]
        return (named or self.versions)[-1] if self.versions else None

    @property
    def all_trails(self) -> dict[str, Trail]:
        """Format 1 stored no trails, so they are derived from its versions and places."""
        if self.trails or not self.versions:
            return self.trails
        steps = [(each.hash, Step(version=each.version)) for each in self.versions]
        if len(self.places) < 2:
            return {next(iter(self.places), ""): Trail(steps=tuple(step for _, step in steps))}
        latest = dict(steps)
        return {
            place: Trail(steps=(latest[seen],) if seen in latest else ())
            for place, seen in self.places.items()
        }

    def versions_of(self, steps: Iterable[Step]) -> list[Version]:
        by_name = {each.version: each for each in self.versions}
        return [by_name[step.version] for step in steps if step.version in by_name]

    def find(self, name: str) -> Version:
        for each in self.versions:
            if each.version.lower().removeprefix("v") == name.lower().removeprefix("v"):
                return each
        latest = ", ".join(each.version for each in self.versions[-5:]) or "none"
        raise NotFoundError(
            f'{self.skill} has no version "{name}". Its latest are: {latest}. '
            "`sea history` lists them all."
        )

    def holding(self, data: bytes) -> Version | None:
        """The latest version with this text."""
        wanted = hash_of(data)
        return next((each for each in reversed(self.versions) if each.hash == wanted), None)

    def next_name(self, part: Part) -> str:
        if not self.versions:
            return "1.0.0"
        major, minor, patch = max(version_numbers(each.version) for each in self.versions)
        return {
            "major": f"{major + 1}.0.0",
            "minor": f"{major}.{minor + 1}.0",
            "patch": f"{major}.{minor}.{patch + 1}",
        }[part]

    def plus(self, version: Version) -> History:
        return self.but(
            versions=(*self.versions, version),
            current_version=version.version,
            current_hash=version.hash,
        )


class Versions(ABC):
    """One skill's versions. Anyone may read. Only `sea.store` writes, inside a transaction."""

    @abstractmethod
    def read(self) -> History:
        """Return the history, without writing anything."""

    def repaired(self) -> History:
        """Like `read`, but first repair what would stop `save`."""
        return self.read()

    @abstractmethod
    def save(self, history: History) -> None: ...

    @abstractmethod
    def stored(self, version: Version) -> bytes | None:
        """Return the version's SKILL.md, or None if it is lost."""

    @abstractmethod
    def keep(self, version: Version, data: bytes, *, durable: bool = True) -> None:
        """Store the version's SKILL.md, unless it has one."""

    @abstractmethod
    def files(self, version: Version) -> Files | None:
        """Return what lay beside SKILL.md. None if that is unknown, as in format 1."""

    @abstractmethod
    def keep_files(self, version: Version, files: Files) -> None: ...

    @abstractmethod
    def content(self, name: str, file: File) -> bytes:
        """Return the bytes of one of `files`, or raise `StorageError`."""

    @abstractmethod
    def keep_contents(self, folder: Path, files: Files, *, durable: bool = True) -> None:
        """Store the bytes of *files* from the skill's own *folder*, each content once."""

    @abstractmethod
    def keep_content(self, file: File, data: bytes) -> None:
        """Store the bytes of one file, which come from another store."""

    @abstractmethod
    def size(self, file: File) -> int:
        """Return how many bytes are stored for one of `files`."""

    @abstractmethod
    def discard(self, versions: Sequence[Version]) -> None:
        """Delete what is stored for *versions* alone, once the history no longer lists them."""

    @abstractmethod
    def where(self, version: Version | None = None) -> str:
        """Say, for a message, where one version's text is kept, or all of them."""

    def add(
        self,
        history: History,
        previous: Version | None,
        data: bytes,
        files: Files,
        source: str,
        changes: str | None,
        part: Part,
    ) -> Version:
        """Write the snapshot, and return the entry to save. In that order, a crash loses none."""
        version = Version(
            version=history.next_name(part),
            hash=hash_of(data),
            timestamp=now().isoformat(timespec="seconds"),
            source=source if previous else "initial",
            changes=changes or self._summary(previous, data, files),
            files=digest_of_files(files),
        )
        if files or self.files(version.but(files=None)):  # a killed writer may have left a list
            self.keep_files(version, files)
        # A first snapshot can be taken again from the skill, and thousands come at once.
        self.keep(version, data, durable=previous is not None)
        return version

    def prune(self, history: History) -> None:
        """Bound what a skill that keeps rewriting its own data adds to the home.

        Only edits with the same SKILL.md before and after can go. The files that change most often
        lose their old copies first, so that a script's outlast a data file's.
        """
        in_use = {step.version for trail in history.trails.values() for step in trail.steps[-2:]}
        versions, costs = history.versions[:-_ALWAYS_KEPT], {}
        lost: dict[str, tuple[str, ...]] = {}
        for before, each, after in zip(versions, versions[1:], history.versions[2:], strict=False):
            same_text = before.hash == each.hash == after.hash
            is_edit = each.source == "edit" and each.provenance is None
            if same_text and is_edit and each.version not in in_use:
                files = self.files(each) or {}
                names = lost[each.version] = tuple(differing(files, self.files(after) or {}))
                size = sum(self.size(files[name]) for name in names if name in files)
                costs[each.version] = max(size, _REWRITE_BYTES // _MOST_REWRITES)
        total, dropped = sum(costs.values()), set()
        if total <= _REWRITE_BYTES:
            return
        often = Counter(name for names in lost.values() for name in names)
        for version in sorted(
            lost, key=lambda it: -min(map(often.__getitem__, lost[it]), default=0)
        ):
            if total > _REWRITE_BYTES // 2:  # to half, since discarding reads every skill's lists
                total -= costs[version]
                dropped.add(version)
        self.save(
            history.but(versions=tuple(it for it in history.versions if it.version not in dropped))
        )
        self.discard([each for each in history.versions if each.version in dropped])

    def holds(self, version: Version, data: bytes, files: Files | None = None) -> bool:
        """Compare with the snapshot too, since a hand-written hash may be wrong."""
        if version.hash != hash_of(data) and self.stored(version) != data:
            return False
        kept = None if files is None else self.files(version)
        return files is None or kept is None or not differing(kept, files)

    def snapshot(self, version: Version) -> bytes:
        data = self.stored(version)
        if data is None:
            raise StorageError(
                f"The snapshot {self.where(version)} is missing. "
                "Put it back from a backup, or choose another version."
            )
        return data

    def _summary(self, previous: Version | None, data: bytes, files: Files | None = None) -> str:
        if previous is None:
            return "First seen"
        before = self.stored(previous)
        return (
            "Changed"
            if before is None
            else summarize_edit(before, data, self.files(previous), files)
        )


def version_numbers(name: str) -> tuple[int, int, int]:
    major, minor, patch, *_ = [*map(int, re.findall(r"\d{1,18}", name)), 0, 0, 0]
    return major, minor, patch


def summarize_edit(
    before: bytes, after: bytes, old_files: Files | None = None, new_files: Files | None = None
) -> str:
    """For instance: Changed description, "Steps"; added "Examples", scripts/check.sh."""
    old, new = _parts(before), _parts(after)
    if old_files is not None and new_files is not None:
        for name in differing(old_files, new_files):
            for parts, files in (old, old_files), (new, new_files):
                if name in files:
                    parts.setdefault(shortened(name, _LONGEST_NAME), []).append(files[name])
    kinds = {
        "changed": [name for name in new if name in old and new[name] != old[name]],
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
    }
    line = "; ".join(f"{kind} {listed(names)}" for kind, names in kinds.items() if names)
    if line:
        return line[0].upper() + line[1:]
    return "Changed only the layout" if list(old) == list(new) else "Changed the order of its parts"


def _parts(data: bytes) -> dict[str, list[object]]:
    """Front matter keys and sections by name. Several sections may share a heading."""
    text = decode(data).text
    try:
        document = split_front_matter(text)
    except LimitError:  # no skill can be read from it, but a rollback has to keep it
        document = Document({}, text)
    parts: dict[str, list[object]] = {
        shortened(key, _LONGEST_NAME): [value] for key, value in document.fields.items()
    }
    for section in split_sections(document.body):
        if words := section.text.strip():
            name = f'"{shortened(section.title, _LONGEST_NAME)}"' if section.path else "the opening"
            parts.setdefault(name, []).append(words)
    return parts


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
