"""`sea store import` and `export`: a home goes into the database, and comes out of it."""

from __future__ import annotations

import shutil
from contextlib import closing
from pathlib import Path

from sea.engine import Engine
from sea.errors import ConflictError, UsageError
from sea.skills.overlay import shared_origin
from sea.store import open_files
from sea.store.home import Home
from sea.store.transfer import Copied, Move, export_store, import_home
from sea.text.files import storage_errors


def import_store(engine: Engine) -> Copied:
    """Copy the home's own store into the database, then publish the skills that it sees."""
    _check_shared(engine)
    with Engine(home=str(engine.home)) as opened:
        opened.store = open_files(engine.home)
        files = opened.within(engine.scope.but(host=None))
        files.record()
        copied = import_home(files.store, engine.store, _moves(files, engine))
        copied.warnings += [
            f"{each.path} is not published, since it {each.reason}"
            for each in files.library.left_out
            if each.path.is_relative_to(engine.home.skills)
        ]
    engine.refresh(record=True)
    return copied


def export_to(engine: Engine, folder: Path) -> Copied:
    _check_shared(engine)
    home = Home.locate(folder)
    folder = Path(str(home))
    with storage_errors(folder, "read"):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ConflictError(f"{folder} is not empty, and was left alone. Name a new folder.")
    engine.store.status()  # so that a database that is down leaves no folder
    home.ensure()
    try:
        with Engine(home=folder, skills=home.skills) as new, closing(open_files(home)) as files:
            new.store = files
            new.record()  # an empty home takes its format here
            copied = export_store(engine.store, files)
            new.record()
    except BaseException:
        for each in folder.iterdir():  # half a home must not pass for a whole one
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        raise
    return copied


def _check_shared(engine: Engine) -> None:
    if engine.store.shared is None:
        raise UsageError(
            f"No database is set. Set SEA_STORE, or [store] url in {engine.home.config}, "
            "to its postgresql:// URL."
        )


def _moves(files: Engine, shared: Engine) -> list[Move]:
    """A skill of a named folder takes the key that it is published under, if that is free."""
    skills = files.library.skills
    live = dict(zip(files.store.of_each(skills), skills, strict=True))
    entities = sorted(files.store.all(), key=lambda each: (each not in live, each.key))
    taken, moves = {each.id for each in entities if not each.origin}, []
    for entity in entities:
        skill, origin = live.get(entity), entity.origin
        is_named = origin.startswith("root") or (
            skill and not shared_origin(skill.origin, skill.path, files.scope).key
        )
        if origin and is_named and entity.id not in taken:
            origin = ""
            taken.add(entity.id)
        moves.append(
            Move(entity, shared.store.named(entity.id, origin), skill.path if skill else None)
        )
    return moves
