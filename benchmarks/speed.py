"""Time a first answer, a start, decisions, an edit and commands, each against a baseline."""

from __future__ import annotations

import compileall
import json
import multiprocessing
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from benchmarks.common import (
    KEPT_VECTORS,
    REPOSITORY,
    interleaved,
    parser,
    read_suites,
    report_ratio,
    scratch,
)
from benchmarks.hook import run
from benchmarks.peak import peak_mb
from benchmarks.speed_library import cache_versions, write_indexed, write_real
from sea import hook
from sea.engine import Engine
from sea.errors import DaemonError
from sea.index.library import Indexer
from sea.index.vectors import VectorStore
from sea.models.onnx import OnnxEmbedder
from sea.ops.daemon_client import DaemonClient
from sea.store.cache import VectorTable
from sea.store.files.layout import Layout

MOST_WITH_DAEMON = 1000  # skills
LOAD_MODEL = "from sea.models.onnx import OnnxEmbedder; OnnxEmbedder().embed('hello')"


class Stopwatch:
    """Keeps each block's seconds, by the wall clock and by this process's CPU time."""

    def __init__(self) -> None:
        self.wall: list[float] = []
        self.cpu: list[float] = []

    def __enter__(self) -> None:
        self._start = time.perf_counter(), time.process_time()

    def __exit__(self, *error: object) -> None:
        self.wall.append(time.perf_counter() - self._start[0])
        self.cpu.append(time.process_time() - self._start[1])


def time_first_index(root: Path, message: str) -> None:
    """Half of the baseline runs before and half after, since the machine's load drifts."""
    files = [path.read_text("utf-8") for path in sorted(root.rglob("SKILL.md"))]
    model, bare, first, rest = OnnxEmbedder(), Stopwatch(), Stopwatch(), Stopwatch()
    model.embed(message)
    with bare:
        list(map(model.embed, files[::2]))
    with Engine(skills=root) as sea:
        with first:
            assert sea.route(message).mode == "hybrid"
        with rest:
            sea.refresh()
    with bare:
        list(map(model.embed, files[1::2]))
    report_ratio("  a first answer by meaning / each file once", first.wall, [sum(bare.wall)])
    report_ratio("    in CPU time", first.cpu, [sum(bare.cpu)])
    finished = first.wall[0] + rest.wall[0], first.cpu[0] + rest.cpu[0]
    report_ratio("  the finished index / each file once", finished[:1], [sum(bare.wall)])
    report_ratio("    in CPU time", finished[1:], [sum(bare.cpu)])


def time_running(root: Path, messages: Sequence[str], edits: int) -> None:
    start = time.process_time()
    with Engine(skills=root) as sea:
        assert sea.vectors and sea.route(messages[0]).mode == "hybrid"
        seconds, skills = time.process_time() - start, len(sea.library.skills)
        print(f"  a start on {skills:,} skills: {seconds:.2f} s, {sea.vectors.embedded} embedded")
        time_decisions(sea, messages)
        print(f"  peak memory so far: {peak_mb():.0f} MB")
        time_rescan(sea, root)
        time_edits(sea, messages[0], edits)
        print(f"  peak memory with the edits: {peak_mb():.0f} MB")


def time_decisions(sea: Engine, messages: Sequence[str]) -> None:
    assert sea.vectors
    sides = {"route": sea.route, "bare": sea.vectors.embedder.embed}
    interleaved(sides, messages[:20])
    routed, bare = interleaved(sides, messages, clock=time.process_time).values()
    report_ratio("  a warm decision / bare embedding, median", routed, bare)
    report_ratio("    mean", [mean(routed)], [mean(bare)])


def time_rescan(sea: Engine, root: Path) -> None:
    def walk(_: int) -> None:
        for folder, _folders, files in os.walk(root):
            if "SKILL.md" in files:
                os.stat(f"{folder}/SKILL.md")  # noqa: PTH116 - a Path would flatter the other side

    sides = {"scan": lambda _: sea.scan(), "walk": walk}
    seconds = interleaved(sides, range(3), clock=time.process_time)
    report_ratio("  a scan that finds nothing / walk and stat", *seconds.values())


def time_edits(sea: Engine, message: str, edits: int) -> None:
    """The baseline indexes the edited skill alone, with the model loaded and no stored vector."""
    assert sea.vectors
    routes, indexed, swept, alone = (Stopwatch() for _ in range(4))
    for skill in random.Random(0).sample(sea.library.skills, edits):
        before = skill.path.read_bytes()
        try:
            skill.path.write_bytes(before.replace(b"---\n", b"---\n# %d\n" % time.time_ns(), 1))
            sea.store.announce([skill.id], only_texts=True)  # as a watcher does
            with timing(sea.indexer, "build", indexed), routes:
                sea.route(message)
            edited = sea.router().index.skills[sea.router().index.rows[skill.key]]
            assert edited.sha256 != skill.sha256
            with alone:
                empty = VectorStore(VectorTable(None), sea.vectors.embedder)
                Indexer(None, empty).build([edited], {})
        finally:
            skill.path.write_bytes(before)
        with swept:
            sea.refresh()
    report_ratio("  an edit, until it routes / indexing that skill", routes.cpu, alone.cpu)
    report_ratio("    the index's part of it", indexed.cpu, alone.cpu)
    report_ratio("  a whole refresh, caches saved / the same", swept.cpu, alone.cpu)


def timing(owner: object, method: str, stopwatch: Stopwatch) -> AbstractContextManager[object]:
    call = getattr(owner, method)

    def timed(*arguments: object, **options: object) -> object:
        with stopwatch:
            return call(*arguments, **options)

    return patch.object(owner, method, timed)


def time_daemon(root: Path, message: str) -> None:
    """It goes on to record every skill, which is not waited for, and is undone for the next run."""
    home = Layout.locate()
    daemon, program = DaemonClient(home), str(Path(sys.executable).with_name("sea-hook"))
    os.environ["SEA_SKILLS"] = str(root)
    os.environ[hook.PROBE] = "1"  # so that on a busy machine the hook waits for the start
    event = json.dumps({"message": message, "cwd": str(Path.home())}).encode()
    started, loaded = Stopwatch(), Stopwatch()
    for _ in range(9):
        try:
            with started:
                run([program, "json"], event)
                while not _is_ready(daemon):
                    time.sleep(0.02)
        finally:
            daemon.stop()
            for origin in home.memory.glob("@*"):
                shutil.rmtree(origin)
        with loaded:
            run([sys.executable, "-c", LOAD_MODEL], b"")
    report_ratio("  a daemon's start / loading the model alone", started.wall, loaded.wall)


def _is_ready(daemon: DaemonClient) -> bool:
    try:
        status = daemon.status()
    except DaemonError:  # it is too busy to answer
        return False
    if status is None:
        sys.exit("The daemon has gone.")
    return any(library.skills and not library.indexing for library in status.libraries)


def time_commands(cwd: Path) -> None:
    """With the starter skills in the home, in the CPU time of each process."""

    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def running(*command: str) -> Callable[[int], object]:
        return lambda _: subprocess.run(command, check=True, capture_output=True, cwd=cwd)

    skills = REPOSITORY / "skills"
    shutil.copytree(skills, Layout.locate().skills)
    sea, skill = str(Path(sys.executable).with_name("sea")), min(skills.glob("*/SKILL.md"))
    sides = {
        "sea list": running(sea, "list"),
        "sea mute": running(sea, "mute", skill.parent.name),
        "sea unmute": running(sea, "unmute", skill.parent.name),
        "bare": running(sys.executable, "-c", "pass"),
    }
    seconds = interleaved(sides, range(9), clock=children)
    for name in "sea list", "sea mute":
        report_ratio(f"  {name} / bare Python", seconds[name], seconds["bare"])


def in_new_process(work: Callable[..., None], *arguments: object) -> None:
    """So that its peak memory is its own."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--first", type=int, default=1000, help="skills in the first index")
    arguments.add_argument("--sizes", nargs="*", type=int, default=[1000, 10_000, 100_000])
    arguments.add_argument("--real", type=int, default=1000, help="the rest are copies of these")
    arguments.add_argument("--edits", type=int, default=5)
    given = arguments.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the daemon and the commands have it
    compileall.compile_dir(Path(hook.__file__).parent, quiet=1)  # as an installer does
    chance = random.Random(0)
    cases = (case for suite in read_suites(given.data) for case in chance.sample(suite.cases, 40))
    messages = [case["message"] for case in cases]
    if given.first:
        print(f"A first index of {given.first:,} (load {os.getloadavg()[0]:.1f})", flush=True)
        with scratch(keep_vectors=False) as folder:
            write_real(given.data, given.first, folder / "skills")
            in_new_process(time_first_index, folder / "skills", messages[0])
    for size in given.sizes:
        print(f"{size:,} files (load {os.getloadavg()[0]:.1f})", flush=True)
        with scratch(keep_vectors=False):
            folder = KEPT_VECTORS.with_name("speed") / f"{size}-{min(size, given.real)}"
            root, made = folder / "skills", folder / "made"
            os.environ["SEA_HOME"] = str(folder / "home")
            if not (made.exists() and made.read_text() == cache_versions()):
                shutil.rmtree(folder, ignore_errors=True)
                in_new_process(write_indexed, given.data, given.real, size, root)
                made.write_text(cache_versions())
            in_new_process(time_running, root, messages, given.edits)
            if size <= MOST_WITH_DAEMON:
                time_daemon(root, messages[0])
    for place, cwd in ("outside a project", None), ("in this repository", REPOSITORY):
        print(f"Commands {place}", flush=True)
        with scratch(keep_vectors=False):
            time_commands(cwd or Path.home())


if __name__ == "__main__":
    main()
