"""What teaching gains: teach half of each library's messages, and score the other half."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from statistics import mean
from typing import Any

from benchmarks.common import Row, Suite, parser, read_suites, scratch, write_skills
from sea.engine import Engine
from sea.index.vectors import VectorStore
from sea.routing.decision import Decision
from sea.routing.learning.lessons import StoredEmbedder
from sea.routing.reading import Reading
from sea.routing.router import Router
from sea.store.metadata import wording_of
from sea.store.overrides import Example, Overrides

COLUMNS = ("first", "right", "sure-wrong", "near-miss", "chatter", "off-topic")
WRONG_SHARE = 0.2

Scores = dict[str, float]
Teaching = tuple[str, Example]  # a skill's folder, and what it is taught


class Remembering(Router):
    """Reads each message, and routes it with no lessons, once for all the splits."""

    memory: dict[tuple[str, str], Any]

    def read(self, message: str, reply: str = "") -> Reading:
        return self._once("read", message, partial(super().read, message))

    def decide(self, message: Any, **options: Any) -> Decision:
        decide = partial(super().decide, message, **options)
        text = message if isinstance(message, str) else message.message
        return decide() if self.lessons else self._once("decide", text, decide)

    def _once(self, what: str, message: str, work: Callable[[], Any]) -> Any:
        if (what, message) not in self.memory:
            self.memory[what, message] = work()
        return self.memory[what, message]


class RememberingEmbedder(StoredEmbedder):
    """These messages are public, so their vectors may be kept between runs."""

    def __init__(self, vectors: VectorStore) -> None:
        super().__init__(vectors)
        self.embed = cache(self.embed)  # type: ignore[method-assign]


class Bench:
    """One library, and what the router says of each of its cases before any teaching."""

    def __init__(self, sea: Engine, suite: Suite) -> None:
        self.sea = sea
        self.cases = suite.cases
        self.index = sea.router().index
        self._memory: dict[tuple[str, str], Any] = {}
        self._embedder = RememberingEmbedder(sea.vectors) if sea.vectors else None
        plain = self._router({})
        self.keys = {skill.folder.name: skill.key for skill in self.index.skills}
        self._folders = {key: folder for folder, key in self.keys.items()}
        self.before = {c["message"]: plain.decide(c["message"]) for c in self.cases}

    def taught(self, teachings: Sequence[Teaching], *, saved: bool = False) -> Router:
        """Return the router that `sea teach` would leave: with *saved*, in someone's clone."""
        examples = defaultdict(list)
        for folder, example in teachings:
            examples[self.keys[folder]].append(example)
        field = "saved_examples" if saved else "examples"
        overrides = {key: Overrides().but(**{field: tuple(examples[key])}) for key in examples}
        return self.sea.learning.advised(self._router(overrides))

    def _router(self, overrides: dict[str, Overrides]) -> Router:
        settings = self.sea.settings.routing
        router = Remembering(self.index, overrides, settings, embedder=self._embedder, project=None)
        router.memory = self._memory
        return router

    def ranked(self, decision: Decision) -> list[str]:
        return [self._folders[each.key] for each in decision.ranked]

    def activated(self, decision: Decision) -> list[str]:
        return [self._folders[c.key] for c in decision.candidates if c.skill in decision.activated]

    def score(self, cases: Sequence[Row], decide: Callable[[str], Decision]) -> Scores:
        seen = defaultdict(list)
        for case in cases:
            decision, expect = decide(case["message"]), set(case["expect"])
            activated = set(self.activated(decision))
            if case["kind"] == "wanted":
                sure = {self._folders[c.key] for c in decision.candidates if c.tier == "fast_pass"}
                seen["first"].append(bool(expect & set(self.ranked(decision)[:1])))
                seen["right"].append(bool(expect & activated))
                seen["sure-wrong"].append(bool(sure - expect))
            elif case["kind"] == "near-miss":
                seen["near-miss"].append(bool(activated & set(case["reject"])))
            else:
                seen[case["kind"]].append(bool(activated))
        return {column: 100 * sum(values) / len(values) for column, values in seen.items()}


def truthfully(bench: Bench, cases: Sequence[Row], _: random.Random) -> list[Teaching]:
    """A message that needs no skill is taught, with --not, only to a skill that fired on it."""
    teachings = []
    for case in cases:
        message = case["message"]
        if case["kind"] == "wanted":
            teachings.append((case["expect"][0], Example(message, wanted=True)))
        else:
            wrong = case["reject"] or bench.activated(bench.before[message])
            teachings += [(folder, Example(message, wanted=False)) for folder in wrong]
    return teachings


def never_with_not(bench: Bench, cases: Sequence[Row], chance: random.Random) -> list[Teaching]:
    return [each for each in truthfully(bench, cases, chance) if each[1].wanted]


def errors_only(bench: Bench, cases: Sequence[Row], chance: random.Random) -> list[Teaching]:
    return [
        (folder, example)
        for folder, example in truthfully(bench, cases, chance)
        if (folder in bench.activated(bench.before[example.message])) != example.wanted
    ]


def one_in_five_wrong(bench: Bench, cases: Sequence[Row], chance: random.Random) -> list[Teaching]:
    """A wrong signal says the opposite or, as often, names a likely rival of the right skill."""
    teachings = truthfully(bench, cases, chance)
    for at in chance.sample(range(len(teachings)), round(WRONG_SHARE * len(teachings))):
        folder, example = teachings[at]
        rivals = [each for each in bench.ranked(bench.before[example.message]) if each != folder]
        if example.wanted and rivals and chance.random() < 0.5:
            teachings[at] = chance.choice(rivals), example
        else:
            teachings[at] = folder, example.but(wanted=not example.wanted)
    return teachings


TEACHERS = {
    "taught": truthfully,
    "noisy": one_in_five_wrong,
    "no-not": never_with_not,
    "errors": errors_only,
    "saved": truthfully,
}


def halves(cases: Sequence[Row], seed: int) -> tuple[list[Row], list[Row]]:
    """A message that stands twice in a suite is never both taught and scored."""
    messages = sorted({case["message"] for case in cases})
    taught = set(random.Random(seed).sample(messages, len(messages) // 2))
    first = [case for case in cases if case["message"] in taught]
    return first, [case for case in cases if case["message"] not in taught]


def measure(bench: Bench, teachers: Sequence[str], splits: int) -> dict[str, Scores]:
    rows = defaultdict(list)
    for seed in range(splits):
        shown, held = halves(bench.cases, seed)
        rows["untaught"].append(bench.score(held, bench.before.__getitem__))
        for name in teachers:
            teachings = TEACHERS[name](bench, shown, random.Random(seed))
            router = bench.taught(teachings, saved=name == "saved")
            rows[name].append(bench.score(held, router.decide))
    return {name: average(scores) for name, scores in rows.items()}


def count_obeyed(bench: Bench) -> tuple[int, int]:
    """Teach half, wrong signals and all, and count the taught messages that route as taught."""
    teachings = one_in_five_wrong(bench, halves(bench.cases, 0)[0], random.Random(0))
    router = bench.taught(teachings)
    latest = {(folder, wording_of(each.message)): each for folder, each in teachings}
    obeyed = sum(
        (folder in bench.activated(router.decide(each.message))) == each.wanted
        for (folder, _), each in latest.items()
    )
    return obeyed, len(latest)


def average(rows: Sequence[Scores]) -> Scores:
    present = (column for column in COLUMNS if any(column in row for row in rows))
    return {column: mean(row[column] for row in rows if column in row) for column in present}


@contextmanager
def open_bench(suite: Suite, *, keywords: bool = False) -> Iterator[Bench]:
    with scratch() as folder:
        if keywords:
            (folder / "home/config.toml").write_text('[embedding]\nbackend = "off"\n')
        with Engine(skills=write_skills(suite.skills, folder / "skills"), project=folder) as sea:
            yield Bench(sea, suite)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", metavar="SUITE")
    arguments.add_argument("--splits", type=int, default=20)
    arguments.add_argument("--teachers", nargs="+", choices=TEACHERS, default=["taught", "noisy"])
    arguments.add_argument("--keywords", action="store_true", help="route with no model")
    given = arguments.parse_args()

    print(f"{'gain in first':14}{'untaught':>11}{''.join(f'{t:>11}' for t in given.teachers)}")
    results, obeyed = [], []
    for suite in read_suites(given.data, given.names):
        with open_bench(suite, keywords=given.keywords) as bench:
            results.append(result := measure(bench, given.teachers, given.splits))
            obeyed.append(count_obeyed(bench))
        base = result["untaught"]["first"]
        gains = "".join(f"{result[name]['first'] - base:+11.1f}" for name in given.teachers)
        print(f"{suite.name:14}{base:11.1f}{gains}", flush=True)

    print(f"\n{'average':14}{''.join(f'{column:>11}' for column in COLUMNS)}")
    for name in results[0]:
        scores = average([result[name] for result in results])
        cells = (f"{scores[c]:11.2f}" if c in scores else f"{'-':>11}" for c in COLUMNS)
        print(f"{name:14}{''.join(cells)}")
    print(
        "\n{:,} of {:,} taught messages route as taught".format(
            *map(sum, zip(*obeyed, strict=True))
        )
    )


if __name__ == "__main__":
    main()
