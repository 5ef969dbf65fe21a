"""Where the folders of removed and replaced skills wait. SEA never empties it."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sea.documents.files import read_if_present, storage_errors, write_atomically
from sea.errors import NotFoundError, did_you_mean
from sea.store.contents import Files, Listing
from sea.store.files.layout import Layout
from sea.store.files.versions import Contents, unshare
from sea.store.home import Home
from sea.store.metadata import Provenance
from sea.store.names import folder_name
from sea.store.stored import Moment, Stored, format_object, now, parse_object, warn_once

_LABEL_FILE = "label.json"
_CONTENT = "content"


class Label(Stored):
    skill: str
    place: str  # where it lay, under <home>/skills
    cause: Literal["removed", "replaced"]
    time: Moment
    serial: int = 0  # gives the order, which a clock that was set back would not
    provenance: Provenance | None = None


@dataclass(frozen=True, slots=True)
class Item:
    folder: Path
    label: Label

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def content(self) -> Path:
        return self.folder / _CONTENT

    def to_dict(self) -> dict[str, object]:
        about = self.label.model_dump(mode="json", include={"skill", "cause", "time"})
        return {**about, "item": self.name, "path": str(self.content)}


class Trash:
    """Whoever moves things holds the install lock."""

    def __init__(self, home: Home) -> None:
        self._home = Layout.of(home)
        self._root = Layout.of(home).trash / "skills"
        self._skills = home.skills

    def put(
        self,
        path: Path,
        skill_id: str,
        cause: Literal["removed", "replaced"],
        provenance: Provenance | None,
    ) -> Item:
        """Move a folder, a file or a link. Of a link, only the link."""
        place = path.relative_to(self._skills).as_posix()
        serial = 1 + max((each.label.serial for each in self.items()), default=0)
        label = Label(
            skill=skill_id,
            place=place,
            cause=cause,
            time=now(),
            serial=serial,
            provenance=provenance,
        )
        with storage_errors(path, "move"):
            self._root.mkdir(parents=True, exist_ok=True)
            prefix = f"{folder_name(skill_id)}@{label.time:%Y%m%dT%H%M%S}-"
            item = Item(Path(tempfile.mkdtemp(prefix=prefix, dir=self._root)), label)
            # The label first, so that whatever is in the trash can be restored.
            write_atomically(
                item.folder / _LABEL_FILE, format_object(label.model_dump(mode="json"))
            )
            _move(path, item.content)
        Contents(self._home).share(item.content, self._files(item))
        return item

    def take_out(self, item: Item, path: Path) -> None:
        unshare(item.content, self._files(item))
        with storage_errors(path, "restore"):
            path.parent.mkdir(parents=True, exist_ok=True)
            _move(item.content, path)
        shutil.rmtree(item.folder, ignore_errors=True)

    def items(self) -> list[Item]:
        """Return what can be restored, the latest first."""
        found = (_item(label.parent) for label in self._root.glob(f"*/{_LABEL_FILE}"))
        return sorted(
            filter(None, found), key=lambda item: (item.label.serial, item.label.time), reverse=True
        )

    def find(self, name: str) -> Item:
        """Find an item by its own name, or the latest of a skill's."""
        items = self.items()
        for item in items:
            if name in (item.name, item.label.skill):
                return item
        hint = did_you_mean(name, (item.label.skill for item in items))
        raise NotFoundError(
            f'The trash has no skill "{name}".{hint or " See what it has with: sea remove --list"}'
        )

    def _files(self, item: Item) -> Files:
        """What lies behind a link is not SEA's."""
        is_link = item.content.is_symlink()
        return {} if is_link else Listing(item.content / "SKILL.md", self._home).files()


def _item(folder: Path) -> Item | None:
    path = folder / _LABEL_FILE
    try:
        item = Item(folder, Label.model_validate(parse_object(read_if_present(path) or b"")))
    except ValueError:
        warn_once(f"{path} does not parse. Move {folder / _CONTENT} back by hand if you want it.")
        return None
    return item if os.path.lexists(item.content) else None


def _move(path: Path, target: Path) -> None:
    """Between two disks, copy under a hidden name first, so that half a skill is never seen."""
    with suppress(OSError):
        path.rename(target)
        return
    with tempfile.TemporaryDirectory(prefix=".moving-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        if path.is_dir() and not path.is_symlink():
            shutil.copytree(path, draft, symlinks=True)
        else:
            shutil.copy2(path, draft, follow_symlinks=False)
        with tempfile.TemporaryDirectory(prefix=".moving-", dir=path.parent) as leaving:
            draft.rename(target)
            path.rename(Path(leaving, path.name))
