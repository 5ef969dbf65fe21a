"""Routers over real skills and the real model, without a home."""

import json
from functools import cache
from pathlib import Path

from sea.config import RoutingSettings
from sea.index.library import Indexer
from sea.index.vectors import VectorStore
from sea.models.onnx import OnnxEmbedder
from sea.routing.router import Router
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin
from sea.store.cache import VectorTable

REPOSITORY = Path(__file__).resolve().parents[2]


@cache
def vectors():
    return VectorStore(VectorTable(None), OnnxEmbedder(download=True))


@cache
def skills_under(folder):
    files = sorted((REPOSITORY / folder).glob("*/SKILL.md"))
    return tuple(parse_skill(path.read_bytes(), path, Origin("home")) for path in files)


def starter():
    return skills_under("skills")


def skill(name, description, body="", **fields):
    fields = {"name": name, "description": description} | fields
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    text = "\n".join(["---", *lines, "---", body])
    return parse_skill(text.encode(), Path(name, "SKILL.md"), Origin("home"))


def router(skills=None, overrides=None, *, model=True, lessons=None, project=None, **settings):
    skills, overrides = starter() if skills is None else skills, overrides or {}
    store = vectors() if model else None
    return Router(
        Indexer(None, store).build(skills, overrides),
        overrides,
        RoutingSettings(**settings),
        embedder=store and store.embedder,
        project=project,
        lessons=lessons,
    )
