"""trash/skills/: a folder for each removed skill, with its label and its content."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sea.store.contents import Files, Listing
from sea.store.files.layout import Layout
from sea.store.files.versions import Contents, unshare
from sea.store.metadata import Provenance
from sea.store.names import folder_name
from sea.store.recording import WorkingCopy
from sea.store.store import Cause, Label, Trash, TrashItem
from sea.store.stored import format_object, now, parse_object, warn_once
from sea.store.versions import Version
from sea.text.files import read_if_present, storage_errors, write_atomically

_LABEL_FILE = "label.json"
_CONTENT = "content"


class TrashFolder(Trash):
    def __init__(self, home: Layout) -> None:
        self._home = home
        self._root = home.trash / "skills"
        self._skills = home.skills

    def put(
        self,
        path: Path,
        skill_id: str,
        cause: Cause,
        provenance: Provenance | None,
        successor: str = "",
    ) -> TrashItem:
        place = path.relative_to(self._skills).as_posix()
        serial = 1 + max((each.label.serial for each in self.items()), default=0)
        label = Label(
            skill=skill_id,
            place=place,
            cause=cause,
            time=now(),
            serial=serial,
            provenance=provenance,
            successor=successor,
        )
        with storage_errors(path, "move"):
            self._root.mkdir(parents=True, exist_ok=True)
            prefix = f"{folder_name(skill_id)}@{label.time:%Y%m%dT%H%M%S}-"
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self._root))
            item = TrashItem(folder.name, label, str(folder / _CONTENT))
            # The label first, so that whatever is in the trash can be restored.
            write_atomically(folder / _LABEL_FILE, format_object(label.to_dict()))
            _move(path, self._content(item))
        # A removed skill may be moved back by hand, and edits through links would damage versions.
        older = (it for it in self.items() if it.label.skill == skill_id and it.name != item.name)
        for each in [*islice(older, 1), *[item] * (cause == "replaced")]:
            Contents(self._home).share(self._content(each), self._files(each))
        return item

    def take_out(self, item: TrashItem, path: Path) -> None:
        unshare(self._content(item), self._files(item))
        with storage_errors(path, "restore"):
            path.parent.mkdir(parents=True, exist_ok=True)
            _move(self._content(item), path)
        shutil.rmtree(self._root / item.name, ignore_errors=True)

    def items(self) -> list[TrashItem]:
        found = (_item(label.parent) for label in self._root.glob(f"*/{_LABEL_FILE}"))
        return sorted(
            filter(None, found), key=lambda item: (item.label.serial, item.label.time), reverse=True
        )

    def recover_files(self, copy: WorkingCopy, version: Version) -> None:
        entity = copy.entity
        for item in self.items():
            if item.label.skill == entity.id and not entity.origin:
                old = WorkingCopy.read(entity, self._content(item) / copy.path.name)
                if old.holds(version):
                    with entity._transaction():
                        entity.versions.keep_contents(old.path.parent, old.files)
                        entity.versions.keep_files(version, old.files)
                    return

    def _content(self, item: TrashItem) -> Path:
        return self._root / item.name / _CONTENT

    def _files(self, item: TrashItem) -> Files:
        """Links are not followed."""
        is_link = self._content(item).is_symlink()
        return {} if is_link else Listing(self._content(item) / "SKILL.md", self._home).files()


def _item(folder: Path) -> TrashItem | None:
    path = folder / _LABEL_FILE
    try:
        label = Label.parse(parse_object(read_if_present(path) or b""))
    except ValueError:
        warn_once(f"{path} does not parse. Move {folder / _CONTENT} back by hand if you want it.")
        return None
    content = folder / _CONTENT
    return TrashItem(folder.name, label, str(content)) if os.path.lexists(content) else None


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
