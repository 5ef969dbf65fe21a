"""What the benchmarks share: the routing suites, scratch homes and fair timing."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sea.index.vectors import VectorStore
from sea.models.embedder import Vector
from sea.models.onnx import OnnxEmbedder
from sea.store.cache import VectorTable

Row = dict[str, Any]

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = REPOSITORY / "benchmarks/data"
CACHE = Path(os.environ.get("SEA_TEST_CACHE") or Path.home() / ".cache/sea-tests")
KEPT_VECTORS = CACHE / "vectors.sqlite"


@dataclass(frozen=True)
class Suite:
    name: str
    skills: list[Row]  # {"id", "text"}; an id here is the folder's name
    cases: list[Row]  # {"message", "kind", "expect", "reject"}


class Remembering:
    """The real model, asked once for each text: the same messages are routed many times here."""

    def __init__(self, vectors: VectorStore) -> None:
        self.name, self.scale = vectors.embedder.name, vectors.embedder.scale
        self._vectors = vectors

    def embed(self, text: str) -> Vector:
        return self._vectors.get([text[:4096]])[0]


def parser(description: str | None) -> argparse.ArgumentParser:
    """Start a command line that takes the folder with suites/ and pool.jsonl.gz."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "data", type=Path, help="the folder with suites/, conversations/ and the pool"
    )
    return arguments


def read_rows(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return [json.loads(line) for line in file if line.strip()]


def read_suites(data: Path, names: Sequence[str] = ()) -> list[Suite]:
    folders = [data / "suites" / name for name in names] or sorted((data / "suites").iterdir())
    return [
        Suite(each.name, read_rows(each / "skills.jsonl.gz"), read_rows(each / "cases.jsonl"))
        for each in folders
    ]


def real_skills(data: Path, count: int) -> list[Row]:
    """Return the suites' full skills, then the pool's, up to *count* (about 6,700 in all)."""
    skills = [skill for s in read_suites(data) if s.name != "toole" for skill in s.skills]
    if count > len(skills):
        skills += read_rows(data / "pool.jsonl.gz")
    return skills[:count]


def write_skills(skills: Iterable[Row], root: Path) -> Path:
    for skill in skills:
        (root / skill["id"]).mkdir(parents=True, exist_ok=True)
        (root / skill["id"] / "SKILL.md").write_bytes(skill["text"].encode())
    return root


def kept_vectors() -> VectorStore:
    """Open the vectors that benchmarks keep between runs. What it embeds, every home can use."""
    return VectorStore(VectorTable(KEPT_VECTORS), OnnxEmbedder(download=True))


def copy_kept_vectors(path: Path) -> None:
    """For a home that uses the kept vectors, and must add none to them."""
    with closing(sqlite3.connect(KEPT_VECTORS)) as kept, closing(sqlite3.connect(path)) as copy:
        kept.backup(copy)


@contextmanager
def scratch(*, keep_vectors: bool = True) -> Iterator[Path]:
    """Yield an empty folder, with HOME at its user/ and SEA_HOME at its home/ meanwhile.

    The home shares the kept vectors, unless the embedding itself is what is measured.
    """
    OnnxEmbedder(download=True)  # fail here, and not by measuring keyword mode unawares
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="sea-") as name:
        folder = Path(name).resolve()
        (folder / "user").mkdir()
        (folder / "home/cache").mkdir(mode=0o700, parents=True)
        if keep_vectors:
            with closing(kept_vectors()) as vectors:
                vectors.missing([""])  # makes the file, so that no two homes race to
            (folder / "home/cache/vectors.sqlite").symlink_to(KEPT_VECTORS)
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        os.environ.update(HOME=str(folder / "user"), SEA_HOME=str(folder / "home"))
        os.environ.pop("SEA_SKILLS", None)
        try:
            yield folder
        finally:
            os.environ.clear()
            os.environ.update(before)


def interleaved(
    sides: Mapping[str, Callable[[Any], object]],
    inputs: Iterable[Any],
    *,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, list[float]]:
    """Time each side on each input in turn, so that a busy machine slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    order = list(sides)
    for each in inputs:
        for name in order:
            start = clock()
            sides[name](each)
            seconds[name].append(clock() - start)
        order.reverse()  # whoever goes second finds the processor's caches warm
    return seconds


def report_ratio(what: str, seconds: Sequence[float], baseline: Sequence[float]) -> float:
    median, base = statistics.median(seconds), statistics.median(baseline)
    print(f"{what:52}{median * 1000:10.2f} ms /{base * 1000:9.2f} ms ={median / base:6.2f}×")
    return median / base
