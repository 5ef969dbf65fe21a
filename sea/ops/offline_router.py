"""Routers over libraries that are not the live one: an old version, a checkout, a folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from sea.config import RoutingSettings, SkillSettings
from sea.engine import Engine
from sea.errors import NotFoundError
from sea.index.library import LibraryIndex
from sea.index.progress import Progress
from sea.index.vectors import VectorStore
from sea.models.embedder import Vector
from sea.routing.router import Router
from sea.skills.library import Library
from sea.skills.scanner import Scanner
from sea.skills.scope import PathLike, Scope, absolute
from sea.skills.skill import Skill
from sea.store.overrides import Overrides
from sea.text.skill_folder import is_skill_file

_TEXTS_A_STEP = 32


class CachedEmbedder:
    """An embedder that caches its vectors. Only for texts that are already stored in files."""

    def __init__(self, vectors: VectorStore) -> None:
        self.name, self.scale = vectors.embedder.name, vectors.embedder.scale
        self._vectors = vectors
        self._ready: dict[str, Vector] = {}

    def prepare(self, texts: Sequence[str]) -> None:
        """Fetch *texts* in one go. Unlike routing, this raises if the model fails."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._ready]:
            self._ready.update(zip(new, self._vectors.get(new), strict=True))

    def embed(self, text: str) -> Vector:
        vector: Vector = self._ready[text] if text in self._ready else self._vectors.get([text])[0]
        return vector


class OfflineRouting:
    """Builds routers without mutes or lessons, which show the effect of the text alone."""

    def __init__(self, engine: Engine, settings: RoutingSettings) -> None:
        self._engine = engine
        self._settings = settings
        self._texts = CachedEmbedder(engine.vectors) if engine.vectors else None

    def prepare(self, messages: Sequence[str], progress: Progress) -> None:
        if self._texts is None:
            return
        for start in range(0, len(messages), _TEXTS_A_STEP):
            progress("Reading the cases", start, len(messages))
            self._texts.prepare(messages[start : start + _TEXTS_A_STEP])
        progress("Reading the cases", len(messages), len(messages))

    def router(self, index: LibraryIndex) -> Router:
        overrides = {
            skill.key: each.but(mutes=()) if each.mutes else each
            for skill, each in zip(index.skills, index.overrides, strict=True)
        }
        return Router(index, overrides, self._settings, embedder=self._texts, project=None)

    def index(
        self,
        skills: Sequence[Skill],
        overrides: Mapping[str, Overrides],
        previous: LibraryIndex | None = None,
    ) -> LibraryIndex:
        engine = self._engine
        return engine.indexer.build(skills, overrides, previous=previous, progress=engine.progress)


def library_at(engine: Engine, path: PathLike) -> Library:
    """Read the skills under *path*, whatever the settings, the host and the working folder are."""
    surroundings = engine.scope.surroundings
    root = absolute(path, surroundings)
    root = root.parent if is_skill_file(root) and os.path.lexists(root) else root
    if not os.path.isdir(root):  # noqa: PTH112 - never raises
        raise NotFoundError(f"{root} is not a folder. Give a skill's folder, or one with skills.")
    scope = Scope(surroundings, roots=(root,))
    return Scanner(engine.home).scan(scope, SkillSettings(), progress=engine.progress)
