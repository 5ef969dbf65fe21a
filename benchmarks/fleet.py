"""Measure `sea serve` on a real PostgreSQL: a turn, throughput, writes, a mute and a start.

It needs Linux, for the processes' CPU time.
"""

from __future__ import annotations

import json
import os
import random
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from benchmarks.common import interleaved, parser, read_suites, report_ratio, scratch
from benchmarks.speed_library import write_indexed, write_real
from sea import Sea
from sea.engine import Engine
from sea.models.onnx import OnnxEmbedder
from tests.fleet.fixtures import query, running_cluster
from tests.fleet.serving import Machine

CLIENTS = 32
TURNS_A_CONVERSATION = 5
INDEXED_SAMPLE = 50  # skills

Turn = dict[str, str]


class Connection:
    """A kept connection. A richer client would cost as much as what is measured."""

    def __init__(self, server: Any, token: str) -> None:
        url = server.http.base_url
        self._http = HTTPConnection(url.host, url.port)
        self._headers = {"Authorization": f"Bearer {token}"}

    def post(self, name: str, fields: object) -> Any:
        self._http.request("POST", f"/api/{name}", json.dumps(fields).encode(), self._headers)
        answer = self._http.getresponse()
        body = answer.read()
        assert answer.status == 200, body
        return json.loads(body)


def metric(server: Any, token: str, name: str) -> float:
    return float(re.findall(rf"(?m)^{name} (.*)", server.client(token).get("/metrics").text)[0])


def turns_of(messages: Sequence[str], name: str) -> list[Turn]:
    return [
        {"message": message, "conversation": f"{name}-{number // TURNS_A_CONVERSATION}"}
        for number, message in enumerate(messages)
    ]


@contextmanager
def published(cluster: Any, data: Path, real: int, count: int) -> Iterator[tuple[Path, str]]:
    """Yield a folder whose home has a library on files, and a database with the same library."""
    with scratch(keep_vectors=False) as folder, cluster.database() as url:
        write_indexed(data, real, count, skills := folder / "home/skills")
        publisher = Machine(folder / "publisher", url)
        with (
            patch.dict(os.environ, publisher.environment),
            Engine(skills=skills) as sea,
            closing(sqlite3.connect(folder / "home/cache/index.sqlite")) as index,
        ):
            rows = index.execute("SELECT key, vector FROM vectors")
            while sea.store.shared and (some := rows.fetchmany(2000)):
                sea.store.shared.cache.put(dict(some))
            sea.record()
        yield folder, url


def time_turns(server: Any, token: str, messages: Sequence[str]) -> None:
    connection = Connection(server, token)
    with Sea() as library:
        sides: dict[str, Callable[[Any], object]] = {
            "http": lambda turn: connection.post("turn", turn),
            "python": lambda turn: library.turn(**turn),
        }
        library.turn(messages[0])
        interleaved(sides, turns_of(messages[:50], "warm"))
        seconds = interleaved(sides, turns_of(messages, "timed"))
    report_ratio("a turn over HTTP on PostgreSQL / Sea.turn on files", *seconds.values())


def time_load(server: Any, token: str, messages: Sequence[str]) -> None:
    """Half of the baseline runs before and half after, since the machine's load drifts."""
    turns, model = turns_of(messages, "load"), OnnxEmbedder()

    def embedding_s(some: Sequence[str]) -> float:
        began = time.thread_time()
        list(map(model.embed, some))
        return time.thread_time() - began

    def talk(number: int) -> int:
        connection, share = Connection(server, token), len(turns) // CLIENTS
        own = turns[number * share : (number + 1) * share]
        return sum(bool(connection.post("turn", turn)["activated"]) for turn in own)

    model.embed(messages[0])
    bare_s = embedding_s(messages[::4])
    cpu_s, began = metric(server, token, "process_cpu_seconds_total"), time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        given = sum(clients.map(talk, range(CLIENTS)))
    while metric(server, token, "sea_unrecorded"):
        time.sleep(0.02)
    cpu_s = metric(server, token, "process_cpu_seconds_total") - cpu_s
    wall_s, bare_s = time.perf_counter() - began, 2 * (bare_s + embedding_s(messages[2::4]))
    count, megabytes = len(turns), metric(server, token, "process_resident_memory_bytes") / 1e6
    print(
        f"turns a CPU second, {CLIENTS} clients / bare embeddings: {count / cpu_s:.0f} / "
        f"{count / bare_s:.0f} = {bare_s / cpu_s:.2f}\n  {count / wall_s:.0f} turns a second, "
        f"{given / count:.0%} with a skill, {megabytes:.0f} MB"
    )


def database_totals(url: str) -> dict[str, float]:
    """A connection reports its rows when it closes."""
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    while query(url, others)[0][0]:
        time.sleep(0.05)
    written = "SELECT relname, n_tup_ins + n_tup_upd + n_tup_del FROM pg_stat_user_tables"
    totals = {f"rows of {table}": float(rows) for table, rows in query(url, written)}
    log = query(url, "SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0]
    size = (
        "SELECT pg_total_relation_size('sea.events'), pg_total_relation_size('sea.conversations')"
    )
    events, conversations = query(url, size)[0]
    # The closed connections' processes count as the postmaster's children.
    postmaster = query(url, "SELECT pg_read_file('postmaster.pid')")[0][0].split()[0]
    ticks = Path(f"/proc/{postmaster}/stat").read_text().split()[15:17]
    return totals | {
        "bytes of WAL": float(log),
        "bytes of events": events,
        "bytes of conversations": conversations,
        "ms of its CPU": 1000 * sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
    }


def time_mutes(here: Any, there: Any, token: str, whose: str) -> None:
    """From sending the mute until another server's routing goes without the skill."""
    first, second, seconds = Connection(here, token), Connection(there, token), []
    skill = here.client(token).get("/api/skills").json()["skills"][0]["id"]
    asking = {"message": f"use the {skill} skill"}
    for name in ("mute", "unmute") * 5:
        began = time.perf_counter()
        first.post(name, {"skill": skill})
        while (skill in second.post("route", asking)["activated"]) == (name == "mute"):
            pass
        seconds.append(time.perf_counter() - began)
    print(f"{whose} mute reaches another server: {1000 * median(seconds):.0f} ms, median")


def measure_running(cluster: Any, data: Path, skills: int, count: int) -> None:
    messages = [c["message"] for s in read_suites(data) if s.name != "toole" for c in s.cases]
    messages = random.Random(0).choices(messages, k=count // CLIENTS * CLIENTS)
    with published(cluster, data, skills, skills) as (folder, url):
        first, second = (Machine(folder / name, url) for name in ("first", "second"))
        token = first.run("token", "add", "tenant")["token"]
        admin = first.run("token", "add", "admin", "--admin")["token"]
        with first.serving() as server:
            time_turns(server, token, messages[: count // 4])
        before = database_totals(url)
        with first.serving() as server:
            time_load(server, token, messages)
        print("the database, for each turn:")
        for name, total in database_totals(url).items():
            if (each := (total - before[name]) / len(messages)) >= 0.01:
                print(f"  {each:8.2f} {name}")
        with first.serving() as here, second.serving() as there:
            time_mutes(here, there, token, "a tenant's")
            time_mutes(here, there, admin, "an admin's")


def time_start(data: Path, machine: Machine, url: str) -> None:
    """Indexing every skill would take too long, so a sample's time is scaled."""
    with scratch(keep_vectors=False) as folder:
        write_real(data, INDEXED_SAMPLE, folder / "home/skills")
        with Engine() as sea:
            assert sea.vectors and sea.vectors.embedder.embed("warm") is not None
            began, cpu_s = time.perf_counter(), time.process_time()
            sea.refresh()
            indexing = time.perf_counter() - began, time.process_time() - cpu_s
    token, stored = machine.run("token", "add", "new")["token"], "SELECT count(*) FROM sea.entries"
    before, began = query(url, stored), time.perf_counter()
    with machine.serving() as server:
        ready = time.perf_counter() - began, metric(server, token, "process_cpu_seconds_total")
        client = server.client(token)
        assert query(url, stored) == before, "The server has embedded something again."
        assert client.call("route", message="roll back the release")["mode"] == "hybrid"
        count = len(client.get("/api/skills").json()["skills"])
        megabytes = metric(server, token, "process_resident_memory_bytes") / 1e6
    print(f"a new server ready on {count:,} skills, in {megabytes:.0f} MB / indexing them")
    for clock, ready_s, sample_s in zip(("wall", "CPU"), ready, indexing, strict=True):
        indexing_s = sample_s * count / INDEXED_SAMPLE
        print(f"  {clock}: {ready_s:.1f} s / {indexing_s:.0f} s = {ready_s / indexing_s:.3f}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--skills", type=int, default=200, help="real ones, for the turns")
    arguments.add_argument("--turns", type=int, default=640, help="0 leaves these out")
    arguments.add_argument("--stored", type=int, default=10_000, help="for the start; 0 for none")
    given = arguments.parse_args()
    with running_cluster(fsync=True) as cluster:
        if given.turns:
            measure_running(cluster, given.data, given.skills, given.turns)
        if given.stored:
            with published(cluster, given.data, given.skills, given.stored) as (folder, url):
                time_start(given.data, Machine(folder / "new", url), url)


if __name__ == "__main__":
    main()
