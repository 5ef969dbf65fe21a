"""`Trash`: the folders of removed and replaced skills. SEA never empties it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sea.errors import NotFoundError, did_you_mean
from sea.store.metadata import Provenance
from sea.store.recording import WorkingCopy
from sea.store.stored import Moment, Stored
from sea.store.versions import Version

Cause = Literal["removed", "replaced"]


class Label(Stored):
    skill: str
    place: str  # where it lay, under <home>/skills
    cause: Cause
    time: Moment
    serial: int = 0  # gives the order, which a clock that was set back would not
    provenance: Provenance | None = None


@dataclass(frozen=True, slots=True)
class TrashItem:
    name: str
    label: Label
    where: str  # for a message

    def to_dict(self) -> dict[str, object]:
        about = self.label.model_dump(mode="json", include={"skill", "cause", "time"})
        return {**about, "item": self.name, "path": self.where}


class Trash(ABC):
    """Each *path* is under `Home.skills`. Whoever moves things holds the home's "install" lock."""

    @abstractmethod
    def put(
        self, path: Path, skill_id: str, cause: Cause, provenance: Provenance | None
    ) -> TrashItem:
        """Move a folder, a file or a link into the trash. Of a link, only the link."""

    @abstractmethod
    def take_out(self, item: TrashItem, path: Path) -> None: ...

    @abstractmethod
    def items(self) -> list[TrashItem]:
        """Return what can be restored, the latest first."""

    def recover_files(self, copy: WorkingCopy, version: Version) -> None:
        """Give a version of format 1 its other files, if the trash has the folder that held it."""
        return

    def find(self, name: str) -> TrashItem:
        """Find an item by its own name, or the latest of a skill's."""
        items = self.items()
        for item in items:
            if name in (item.name, item.label.skill):
                return item
        hint = did_you_mean(name, (item.label.skill for item in items))
        raise NotFoundError(
            f'The trash has no skill "{name}".{hint or " See what it has with: sea remove --list"}'
        )
