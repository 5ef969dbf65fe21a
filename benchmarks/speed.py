"""Time a first index, a start, decisions, an edit and the daemon at several sizes; weigh memory."""

from __future__ import annotations

import json
import multiprocessing
import os
import random
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median

from benchmarks.common import interleaved, parser, read_suites, report_ratio, scratch
from benchmarks.hook import run
from benchmarks.peak import peak_mb
from benchmarks.speed_library import write_indexed, write_real
from sea.engine import Engine
from sea.index.entry import lines_of, texts_to_embed
from sea.models.embedder import Embedder, Vector
from sea.store.files.layout import Layout
from sea.store.overrides import NO_OVERRIDES
from sea.turns.client import DaemonClient, DaemonError

SHORT = 70  # characters
DAEMON_MESSAGES = 20  # one a second
MOST_EMBEDDED = 1000  # skills, in a first index that is timed


class Timed:
    """Stands in for a model, and adds up the time that it takes."""

    def __init__(self, model: Embedder) -> None:
        self.name, self.scale, self.seconds = model.name, model.scale, 0.0
        self._model = model

    def embed(self, text: str) -> Vector:
        start = time.process_time()
        vector = self._model.embed(text)
        self.seconds += time.process_time() - start
        return vector


def time_first_index(root: Path) -> None:
    start = time.process_time()
    with Engine(skills=root) as sea:
        assert sea.vectors
        model = sea.vectors.embedder = Timed(sea.vectors.embedder)
        sea.refresh()
        seconds = time.process_time() - start
        report_ratio("  a first index / the embedding within it", [seconds], [model.seconds])
        print(f"  peak memory of the first index: {peak_mb():.0f} MB")


def time_restart(root: Path, messages: Sequence[str]) -> None:
    start = time.process_time()
    with Engine(skills=root) as sea:
        assert sea.vectors and sea.route(messages[0]).mode == "hybrid"
        seconds, terms = time.process_time() - start, len(sea.router().index.postings.terms)
        print(f"  {len(sea.library.skills):,} skills, {terms:,} distinct terms")
        print(f"  a start, to the first decision: {seconds:.2f} s, {sea.vectors.embedded} embedded")
        time_decisions(sea, messages)
        print(f"  peak memory so far: {peak_mb():.0f} MB")
        time_edit(sea)
        print(f"  peak memory with the edits: {peak_mb():.0f} MB")


def time_decisions(sea: Engine, messages: Sequence[str]) -> None:
    assert sea.vectors
    sides = {"route": sea.route, "bare": sea.vectors.embedder.embed}
    interleaved(sides, messages[:20])
    routed, bare = interleaved(sides, messages, clock=time.process_time).values()
    short = [at for at, message in enumerate(messages) if len(message) <= SHORT]
    report_ratio("  a warm decision, median", routed, bare)
    report_ratio("  a warm decision, mean", [mean(routed)], [mean(bare)])
    report_ratio(
        "  a warm decision, short, median", *([s[at] for at in short] for s in (routed, bare))
    )


def time_edit(sea: Engine) -> None:
    assert sea.vectors
    synced, bare = [], []
    for skill in random.Random(0).sample(sea.library.skills, 3):
        skill.path.write_text(skill.read().replace("---\n", "---\n# edited\n", 1), "utf-8")
        start = time.process_time()
        sea.refresh()
        synced.append(time.process_time() - start)
        model = Timed(sea.vectors.embedder)
        for text in texts_to_embed(skill.read(), lines_of(skill, NO_OVERRIDES)):
            model.embed(text)
        bare.append(model.seconds)
    report_ratio("  sync after an edit / embedding that skill", synced, bare)


def time_daemon(root: Path, messages: Sequence[str]) -> None:
    """It goes on to record every skill, which is not waited for, and is undone for the next run."""
    home = Layout.locate()
    daemon, program = DaemonClient(home), str(Path(sys.executable).with_name("sea-hook"))
    os.environ["SEA_SKILLS"] = str(root)

    def send(message: str) -> float:
        began = time.perf_counter()
        run([program, "json"], json.dumps({"message": message, "cwd": str(Path.home())}).encode())
        return time.perf_counter() - began

    def resident_mb() -> float:
        return int(run(["ps", "-o", "rss=", "-p", str(daemon.pid())], b"")) / 1024

    began = time.perf_counter()
    try:
        send(messages[0])
        while not _is_ready(daemon):
            time.sleep(0.2)
        print(f"  a daemon is ready in {time.perf_counter() - began:.1f} s, {resident_mb():.0f} MB")
        seconds = []
        for message in messages[:DAEMON_MESSAGES]:
            time.sleep(1)
            seconds.append(send(message))
        times = f"median {median(seconds):.2f} s, at most {max(seconds):.2f} s"
        print(f"  its next hooks: {times}; then {resident_mb():.0f} MB")
    finally:
        daemon.stop()
        for origin in home.memory.glob("@*"):
            shutil.rmtree(origin)


def _is_ready(daemon: DaemonClient) -> bool:
    try:
        status = daemon.status()
    except DaemonError:  # it is too busy to answer
        return False
    if status is None:
        sys.exit("The daemon has gone.")
    return any(library.skills for library in status.libraries)


def in_new_process(work: Callable[..., None], *arguments: object) -> None:
    """So that its peak memory is its own."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


def measure(data: Path, size: int, folder: Path, messages: Sequence[str]) -> None:
    root, made = folder / "skills", folder / "made"
    os.environ["SEA_HOME"] = str(folder / "home")
    if not made.exists():
        if size <= MOST_EMBEDDED:
            write_real(data, size, root)
            in_new_process(time_first_index, root)
        else:
            in_new_process(write_indexed, data, size, root)
        made.touch()
    in_new_process(time_restart, root, messages)
    time_daemon(root, messages)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000])
    arguments.add_argument("--keep", type=Path, help="make the libraries here, or reuse them")
    given = arguments.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the daemon and the commands have it
    chance = random.Random(0)
    cases = (case for suite in read_suites(given.data) for case in chance.sample(suite.cases, 40))
    messages = [case["message"] for case in cases]
    for size in given.sizes:
        print(f"{size:,} files (load average {os.getloadavg()[0]:.1f})", flush=True)
        with scratch(keep_vectors=False) as folder:
            measure(given.data, size, given.keep / str(size) if given.keep else folder, messages)


if __name__ == "__main__":
    main()
