"""Giving an installed SEA's user the six original scripts, which otherwise only a clone has."""

from __future__ import annotations

import json
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sea.bundled import ORIGINAL_SCRIPTS
from sea.errors import UsageError
from sea.text.files import read_if_present, real, storage_errors, write_atomically

if TYPE_CHECKING:
    from sea.engine import Engine


@dataclass(frozen=True, slots=True)
class Written:
    folder: Path
    scripts: tuple[str, ...]
    backup: Path | None  # the folder that holds the files that were replaced


def write_scripts(engine: Engine, folder: Path | None = None) -> Written:
    """Write the scripts into *folder*, by default over the originals, and tie them to this SEA."""
    folder = (folder or engine.home.scripts).absolute()
    if real(folder) == ORIGINAL_SCRIPTS:
        raise UsageError(f"{folder} holds SEA's own copies, which work as they are.")
    with storage_errors(ORIGINAL_SCRIPTS, "read"):
        files = {each.name: each.read_bytes() for each in sorted(ORIGINAL_SCRIPTS.glob("*.py"))}
    scripts = tuple(name for name in files if not name.startswith("_"))
    files["_installation.json"] = _this_installation()
    engine.record()  # imports the profiles that are written inside the old scripts
    wanted = {folder / name: data for name, data in files.items()}
    # Python looks for a script's helpers beside the file itself, and not beside a link to it.
    linked = {real(path).parent for path in wanted} - {real(folder), ORIGINAL_SCRIPTS}
    helpers = [name for name in files if name not in scripts]
    wanted |= {other / name: files[name] for other in sorted(linked) for name in helpers}
    wanted = {real(path): data for path, data in wanted.items()}
    present = {path: read_if_present(path) for path in wanted}
    replaced = {path: old for path, old in present.items() if old and old != wanted[path]}
    backup = _back_up(engine.home.backups, replaced) if replaced else None
    for path, data in wanted.items():
        if data != present[path]:
            write_atomically(path, data, expected=present[path] or b"")
    for name in scripts:
        _make_executable(folder / name)
    return Written(folder, scripts, backup)


def _this_installation() -> bytes:
    """What scripts/_shim.py needs to find this SEA from any other Python."""
    place = {
        "python": sys.executable,
        "prefix": sys.prefix,
        "version": "python{}.{}".format(*sys.version_info),
        "packages": sysconfig.get_path("platlib"),
        "source": str(Path(__file__).resolve().parents[2]),
    }
    return f"{json.dumps(place, indent=2)}\n".encode()


def _back_up(backups: Path, files: dict[Path, bytes]) -> Path:
    with storage_errors(backups):
        backups.mkdir(mode=0o700, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("scripts-%Y%m%dT%H%M%S-"), dir=backups))
    for number, (path, data) in enumerate(files.items()):
        is_taken = (folder / path.name).exists()  # by a namesake from another folder
        write_atomically(folder / (f"{path.name}.{number}" if is_taken else path.name), data)
    return folder


def _make_executable(path: Path) -> None:
    with storage_errors(path):
        mode = path.stat().st_mode
        path.chmod(mode | (mode & 0o444) >> 2)  # by whoever may read it
