"""What the graph adds to a first index, and how that grows with the library.

A first index of 6,700 skills takes many minutes. So it is stopped once it has taken ten times as
long as the graph did, which proves that the graph adds under 10%. --whole lets it finish.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from benchmarks.common import Row, parser, real_skills, scratch, write_skills
from sea.engine import Engine
from sea.memory.graph import neighbourhood
from sea.store.state import Caller

LIMIT = 0.10
CONVERSATIONS = 500
SKILLS_A_CONVERSATION = 4


@dataclass(frozen=True, slots=True)
class Cost:
    """Both clocks, since the index embeds on several threads and the graph waits for the disk."""

    cpu: float
    wall: float

    @classmethod
    def now(cls) -> Cost:
        return cls(time.process_time(), time.perf_counter())

    @classmethod
    def since(cls, start: Cost) -> Cost:
        end = cls.now()
        return cls(end.cpu - start.cpu, end.wall - start.wall)

    @classmethod
    def of(cls, work: Callable[[], object]) -> Cost:
        start = cls.now()
        work()
        return cls.since(start)

    def share_of(self, other: Cost) -> float:
        return max(self.cpu / other.cpu, self.wall / other.wall)

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s of CPU, {self.wall:.2f} s by the clock"


class ProvedError(Exception):
    """Ends an index that has run long enough."""


def time_graph(skills: list[Row]) -> Cost:
    with scratch(keep_vectors=False) as folder, Engine(project=folder) as sea:
        write_skills(skills, folder / "home/skills")
        sea.record()
        library, store = sea.library, sea.graphs
        build = Cost.of(lambda: store.reconcile(library, ()))
        again = Cost.of(lambda: store.reconcile(library, ()))
        simulate_use(sea)
        ranked = Cost.of(lambda: sea.graph(fresh=False).ranked())
        related = Cost.of(lambda: neighbourhood(sea.graph(fresh=False), library.skills[0]))
    print(
        f"{len(skills):7,}{build.cpu:10.2f} s{build.cpu / len(skills) * 1000:7.2f} ms"
        + "".join(f"{cost.cpu * 1000:8.0f} ms" for cost in (again, ranked, related)),
        flush=True,
    )
    return build


def simulate_use(sea: Engine) -> None:
    skills = sea.library.skills
    for number in range(CONVERSATIONS * SKILLS_A_CONVERSATION):
        caller = Caller(conversation=str(number // SKILLS_A_CONVERSATION))
        sea.store.of(skills[number**2 % len(skills)]).log_event("use", caller)
    sea.graph()


def compare_with_first_index(skills: list[Row], graph: Cost, *, whole: bool) -> None:
    reached = "stopped at its start"

    def stop_once_proved(label: str, done: int, total: int) -> None:
        nonlocal reached
        reached = f"stopped at “{label}”, {done:,} of {total:,}"
        if not whole and graph.share_of(Cost.since(start)) < LIMIT:
            raise ProvedError

    with scratch(keep_vectors=False) as folder:
        write_skills(skills, folder / "home/skills")
        start = Cost.now()
        with Engine(project=folder) as sea:
            assert sea.vectors, "the model did not load"
            sea.progress = stop_once_proved
            with suppress(ProvedError, KeyboardInterrupt):  # a bound holds wherever it stops
                sea.refresh()
                sea.record()
                reached = "finished"
            index = Cost.since(start)
    print(f"\nthe graph of {len(skills):,}: {graph}\nthe first index: {index}; {reached}")
    print(f"the graph adds at most {graph.share_of(index):.2%}")


def spread(skills: list[Row], size: int) -> list[Row]:
    """Pick evenly, since the collections differ in the length of their skills."""
    count = min(size, len(skills))
    return [skills[number * len(skills) // count] for number in range(count)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", type=int, nargs="+", default=[420, 1675, 6700])
    arguments.add_argument("--whole", action="store_true", help="let the first index finish")
    options = arguments.parse_args()
    everything = real_skills(options.data, 10_000)
    print(" skills first build   a skill  no change     ranked    related")
    for size in sorted(options.sizes):
        skills = spread(everything, size)
        graph = time_graph(skills)
    compare_with_first_index(skills, graph, whole=options.whole)


if __name__ == "__main__":
    main()
