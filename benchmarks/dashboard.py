"""What each page of the dashboard costs in a large library, and what it costs the hook.

    python -m benchmarks.dashboard DATA [pages|hook]

The default is both. Each runs in a scratch home, on real skills.
"""

from __future__ import annotations

import math
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import numpy as np

from benchmarks import hook
from benchmarks.common import (
    copy_kept_vectors,
    interleaved,
    parser,
    read_suites,
    real_skills,
    report_ratio,
    scratch,
    write_skills,
)
from sea.engine import Engine
from sea.engine.recording import entry_of, log_turn
from sea.index.vectors import VectorStore
from sea.memory import catalogue
from sea.server.dashboard.server import Dashboard
from sea.store import open_store
from sea.store.cache import VectorTable

SMALL, LARGE = 100, 6700
ROUNDS = 40
HOOKS = 60
POLL_S = 2  # as the activity page does

Visit = Callable[[httpx.Client, str, str], httpx.Response]  # given a message and a skill's id

PAGES: dict[str, Visit] = {
    "try, empty": lambda web, *_: web.get(""),
    "try a message": lambda web, message, _: web.post("", data={"message": message}),
    "library": lambda web, *_: web.get("library"),
    "library, sorted, page 2": lambda web, *_: web.get("library?sort=importance&page=2"),
    "library, filtered": lambda web, *_: web.get("library?q=use"),
    "findings": lambda web, *_: web.get("findings"),
    "a skill": lambda web, _, name: web.get("skill", params={"id": name}),
    "activity": lambda web, *_: web.get("activity"),
    "map": lambda web, *_: web.get("map"),
    "search by words": lambda web, message, _: web.get(
        "search", params={"q": " ".join(sorted(message.split(), key=len)[-2:])}
    ),
    "search by meaning": lambda web, message, _: web.get(
        "search", params={"q": message, "by": "meaning"}
    ),
}


@contextmanager
def served(sea: Engine) -> Iterator[httpx.Client]:
    with Dashboard(sea, 0) as dashboard, client_of(dashboard.url) as client:
        server = threading.Thread(target=dashboard.serve, daemon=True)
        server.start()
        try:
            while not dashboard.diagnostics.settled.wait(1):
                assert not dashboard.diagnostics.problem, dashboard.diagnostics.problem
            dashboard.diagnostics.stop()  # so that its work is not counted as a page's
            yield client
        finally:
            dashboard.stop()
            server.join()


def client_of(url: str) -> httpx.Client:
    origin = {"Origin": url.rsplit("/", 2)[0]}
    return httpx.Client(
        base_url=url, headers=origin, timeout=120, trust_env=False, follow_redirects=True
    )


def used_library(data: Path, folder: Path, size: int, messages: Sequence[str]) -> Engine:
    (folder / "cache").mkdir(parents=True)
    copy_kept_vectors(folder / "cache/vectors.sqlite")  # the stand-ins must not be kept
    sea = Engine(home=folder, skills=write_skills(real_skills(data, size), folder / "skills"))
    sea.refresh()
    with closing(open_store(sea.home).decisions) as journal:
        for message in messages:
            turn = sea.preview(message)
            turn.hand_over()
            log_turn(sea, turn)
            journal.add(entry_of(sea, turn))
    return sea


def store_stand_ins(sea: Engine) -> None:
    """Give each passage a vector without the model: its skill's own, plus noise of equal length.

    A search then does all the work that it would with real ones.
    """
    corpus, index = sea.memory().catalogue.corpus(), sea.router().index
    chance = np.random.default_rng(0)
    path = sea.home.cache / "vectors.sqlite"
    made: dict[str, np.ndarray] = {}
    embedder = SimpleNamespace(name=sea.vectors.embedder.name, embed=made.__getitem__)
    with closing(VectorStore(VectorTable(path), embedder)) as store:
        for skill, start, end in zip(corpus.sources, corpus.cards, corpus.ends, strict=True):
            own = index.matrix[index.rows[skill.key]]
            texts = corpus.texts_to_embed(np.arange(start, end))
            vectors = own + chance.normal(0, len(own) ** -0.5, (len(texts), len(own)))
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            made.update(zip(texts, vectors.astype(np.float32), strict=True))
        store.get(list(made))


def pages(data: Path, embed_passages: bool) -> None:
    """Compare processor time, the client's included, since the clock also counts other work."""
    ids = {skill["id"] for skill in real_skills(data, SMALL)}
    cases = [case for suite in read_suites(data) for case in suite.cases]
    messages = [case["message"] for case in cases if ids & set(case["expect"])][:100]
    with scratch() as folder, ExitStack() as stack:
        seas, clients = {}, {}
        for size in (SMALL, LARGE):
            sea = seas[size] = stack.enter_context(
                used_library(data, folder / str(size), size, messages)
            )
            if not embed_passages:
                store_stand_ins(sea)
            sea.memory().index()
            clients[size] = stack.enter_context(served(sea))
            print(f"{len(sea.library.skills):,} skills; {sea.memory().catalogue.indexed()}")
        names = [skill.id for skill in seas[SMALL].library.skills]
        inputs = list(zip(messages, names, strict=False))[:ROUNDS]
        for title, visit in PAGES.items():
            sides = {str(size): _asking(visit, client) for size, client in clients.items()}
            seconds = interleaved(sides, inputs, clock=time.process_time)
            report_ratio(title, seconds[str(LARGE)], seconds[str(SMALL)])
        compare_with_every_vector(seas[LARGE], [case["message"] for case in cases[::20]])


def compare_with_every_vector(sea: Engine, messages: Sequence[str]) -> None:
    """Show what search by meaning loses by its shortlist."""

    def first_pages() -> list[list[str]]:
        results = (sea.memory().search(message, by="meaning") for message in messages)
        return [[hit.name for hit in each.hits] for each in results]

    short = first_pages()
    with patch.object(catalogue, "EXACT_UP_TO", math.inf):
        whole = first_pages()
    pairs = list(zip(short, whole, strict=True))
    print(
        f"of {len(pairs)} messages, the shortlist gives the same first result for "
        f"{sum(a[:1] == b[:1] for a, b in pairs)}, and the same first page for "
        f"{sum(a == b for a, b in pairs)}; of {sum(map(len, whole))} results it keeps "
        f"{sum(len(set(a) & set(b)) for a, b in pairs)}"
    )


def _asking(visit: Visit, client: httpx.Client) -> Callable[[tuple[str, str]], object]:
    return lambda given: visit(client, *given).raise_for_status()


@contextmanager
def open_dashboard(bench: hook.Bench) -> Iterator[httpx.Client]:
    """Run `sea web`, and keep its activity page up to date as a browser does."""
    command = [sys.executable, "-m", "sea", "web", "--port", "0", "--no-browser"]
    command += ["--host", hook.HOST, "--project", str(bench.project)]
    closed = threading.Event()

    def follow(client: httpx.Client) -> None:
        while not closed.wait(POLL_S):
            client.get("activity?part=1").raise_for_status()

    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        assert process.stdout
        client = stack.enter_context(client_of(process.stdout.readline().strip()))
        follower = stack.enter_context(ThreadPoolExecutor(1)).submit(follow, client)
        stack.callback(closed.set)
        yield client
    follower.result()


def hooks(data: Path) -> None:
    with hook.bench(data) as bench:
        bench.warm_up()
        hook.compare(bench, {"closed": bench.send}, HOOKS)
        with open_dashboard(bench) as client:
            began = time.monotonic()
            hook.compare(bench, {"just opened": bench.send}, HOOKS)
            print(f"  its first work {'goes on' if _is_studying(client) else 'is over'}")
            while _is_studying(client):
                time.sleep(1)
            print(f"  it was over within {time.monotonic() - began:.0f} s")
            hook.compare(bench, {"open": bench.send}, HOOKS)
        hook.compare(bench, {"closed again": bench.send}, HOOKS)


def _is_studying(client: httpx.Client) -> bool:
    return "Checking the skills" in client.get("findings").raise_for_status().text


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", nargs="?", choices=["pages", "hook"])
    arguments.add_argument(
        "--embed-passages",
        action="store_true",
        help="embed every passage with the model, which is slow; or else stand-ins serve",
    )
    given = arguments.parse_args()
    if given.part != "hook":
        pages(given.data, given.embed_passages)
    if given.part != "pages":
        hooks(given.data)


if __name__ == "__main__":
    main()
