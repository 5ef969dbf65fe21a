"""Score routing on the suites, on perspective libraries, and on the cases that the suites miss.

Each library is routed by weights that were fitted without it, unless --shipped is given.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from statistics import mean

from benchmarks import routing_libraries as libraries
from benchmarks.common import Remembering, kept_vectors, parser
from benchmarks.routing_libraries import JOINERS, Case, Labelled, join, sample
from benchmarks.routing_scores import Answers, average, score, show, show_calibration, show_heading
from sea.config import RoutingSettings, Scoring
from sea.index.library import Indexer
from sea.index.vectors import VectorStore
from sea.models.bundle import ModelBundle, default_bundle
from sea.routing.router import Router
from training.trainer import Trainer

LOG_LINES = (
    "2026-03-01T09:{m:02}:{s:02}Z INFO [worker-{n}] GET /api/v2/orders/{big} 200 {n}ms",
    "2026-03-01T09:{m:02}:{s:02}Z WARN pool is near its limit, {n} of 100 connections are in use",
    "2026-03-01T09:{m:02}:{s:02}Z ERROR request {big} failed: connection reset by peer",
    "    at com.shop.billing.InvoiceService.render(InvoiceService.java:{n})",
    '  File "/srv/app/handlers/export.py", line {n}, in write_rows',
    "npm warn deprecated left-pad@1.{n}.0: this package is no longer supported",
    "Retrying in {n} seconds because the server did not answer",
)


class Bench:
    def __init__(self, vectors: VectorStore, bundle_for: Callable[[str], ModelBundle]) -> None:
        self._indexer, self._embedder = Indexer(None, vectors), Remembering(vectors)
        self._bundle_for = bundle_for
        self._index = None

    def answers(
        self, library: Labelled, scoring: Scoring = "calibrated", *, keywords: bool = False
    ) -> Answers:
        self._index = self._indexer.build(library.skills, {}, previous=self._index)
        index = copy(self._index)
        index.bundle = self._bundle_for(library.source)  # each has the same skill classifier
        router = Router(
            index,
            {},
            RoutingSettings(scoring=scoring),
            embedder=None if keywords else self._embedder,
            project=None,
        )
        return [(case, router.decide(case.message)) for case in library.cases]

    def table(self, title: str, some: Sequence[Labelled]) -> Answers:
        show_heading(title)
        rows, cosine, answers = [], [], []
        for library in some:
            answers += (own := self.answers(library))
            rows.append(score(own))
            cosine.append(score(self.answers(library, "cosine")))
            show(library.source, rows[-1])
        show("average", average(rows))
        show("  the cosine rule", average(cosine))
        return answers

    def compare(self, name: str, groups: Sequence[Sequence[Labelled]]) -> None:
        """Show SEA and the cosine rule. Each group's answers are pooled, and count the same."""
        for label, scoring in (name, "calibrated"), ("  the cosine rule", "cosine"):
            pooled = (
                [a for each in group for a in self.answers(each, scoring)] for group in groups
            )
            show(label, average(map(score, pooled)))


def rewritten(library: Labelled, change: Callable[[str, random.Random], str]) -> Labelled:
    chance = random.Random(library.source)
    cases = [replace(case, message=change(case.message, chance)) for case in library.cases]
    return replace(library, cases=cases)


def with_typo(message: str, chance: random.Random) -> str:
    """Swap, drop or double a letter of the longest word, which is likely to matter most."""
    word = max(re.findall(r"[A-Za-z]{4,}", message), key=len, default="")
    if not word:
        return message
    at = chance.randrange(len(word) - 1)
    slip = chance.choice([word[at + 1] + word[at], word[at], word[at] + word[at : at + 2]])
    return message.replace(word, word[:at] + slip + word[at + 2 :], 1)


def log_of(chance: random.Random) -> str:
    number = chance.randrange
    return "\n".join(
        chance.choice(LOG_LINES).format(m=line // 60, s=line % 60, n=number(100), big=number(10**6))
        for line in range(200)
    )


def joined(bench: Bench, library: Labelled, joiner: str) -> tuple[float, ...]:
    """Return how often both skills fire: sent apart, joined, and joined under the cosine rule."""
    chance, wanted = random.Random(library.source), library.of_kind("wanted")
    drawn = (chance.sample(wanted, 2) for _ in range(60))
    pairs = [(one, other) for one, other in drawn if not one.expect & other.expect]
    alone = bench.answers(replace(library, cases=[case for pair in pairs for case in pair]))
    fired = {case for case, decision in alone if case.expect & set(decision.activated)}
    both = [Case(join(one.message, joiner, other.message), "wanted") for one, other in pairs]
    rates = [mean(set(pair) <= fired for pair in pairs)]
    for scoring in "calibrated", "cosine":
        answers = bench.answers(replace(library, cases=both), scoring)
        together = zip(pairs, (set(decision.activated) for _, decision in answers), strict=True)
        rates.append(mean(all(case.expect & got for case in pair) for pair, got in together))
    return tuple(100 * rate for rate in rates)


def show_joined(bench: Bench, suites: Sequence[Labelled]) -> None:
    print(
        f"\n{'Both of two requests fire':34}{'apart':>11}{'joined':>11}{'ratio':>11}{'cosine':>11}"
    )
    for joiner in JOINERS:
        rates = [joined(bench, library, joiner) for library in suites]
        apart, together, cosine = map(mean, zip(*rates, strict=True))
        print(f"{joiner!r:34}{apart:11.1f}{together:11.1f}{together / apart:11.2f}{cosine:11.1f}")


def show_derived(bench: Bench, suites: Sequence[Labelled]) -> None:
    show_heading("Made from the suites")
    for size, count in (1, 20), (3, 8):
        groups = [list(libraries.small(each, size, count)) for each in suites]
        bench.compare(f"libraries of {size}", groups)
    bench.compare("  each with a twin", [list(map(libraries.twinned, each)) for each in groups])
    chance = random.Random(0)
    kinds = "wanted", "near-miss", "chatter", "off-topic"
    some = [
        replace(each, cases=[c for kind in kinds for c in sample(each.of_kind(kind), 40, chance)])
        for each in suites
    ]
    changes: dict[str, Callable[[str, random.Random], str]] = {
        "a sample, unchanged": lambda message, _: message,
        "with a typo": with_typo,
        "before 200 lines of log": lambda message, _: f"{message}\n{log_of(random.Random(0))}",
        "after 200 lines of log": lambda message, _: f"{log_of(random.Random(0))}\n{message}",
    }
    for name, change in changes.items():
        bench.compare(name, [[rewritten(each, change)] for each in some])
    show("keyword mode", average(score(bench.answers(each, keywords=True)) for each in suites))


def left_out(
    data: Path, fit_without: Callable[[Sequence[str]], ModelBundle]
) -> Callable[[str], ModelBundle]:
    """Return what gives, for a library's name, a bundle that was fitted without it."""
    own = [*libraries.perspectives(), libraries.starter(), libraries.namesakes()]
    # To save work, a fit leaves out one suite together with some of the project's own libraries.
    names = (
        [s.source for s in libraries.suites(data)],
        [e.source for e in own],
        libraries.LONE_PARTS,
    )
    folds, fit = list(zip_longest(*names)), cache(fit_without)

    def bundle_for(source: str) -> ModelBundle:
        fold = next((each for each in folds if source in each), None)
        return fit(fold) if fold else default_bundle()

    return bundle_for


def main() -> None:
    parts = "suites", "perspectives", "derived", "joined", "large", "held-out"
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument(
        "--shipped", action="store_true", help="use the shipped weights throughout"
    )
    arguments.add_argument("--ablate", nargs="+", default=(), help="gate features to leave out")
    given = arguments.parse_args()
    vectors, suites = kept_vectors(), libraries.suites(given.data)
    bench = Bench(vectors, lambda _: default_bundle())
    if not given.shipped:
        fit = partial(Trainer(given.data, vectors).bundle, None, ablated=given.ablate)
        bench = Bench(vectors, left_out(given.data, fit))
    if "suites" in given.only:
        show_calibration(bench.table("Suites", suites))
    if "perspectives" in given.only:
        bench.table("Perspective libraries", libraries.perspectives())
        bench.table(
            "The same, padded", [libraries.padded(p, 0.8) for p in libraries.perspectives()]
        )
        bench.table("Starter skills", [libraries.starter()])
        bench.table("Products with common names", [libraries.namesakes()])
    if "derived" in given.only:
        show_derived(bench, suites)
        lone = [list(libraries.lone(given.data, part)) for part in libraries.LONE_PARTS]
        bench.compare("alone, on what it is not for", lone)
    if "joined" in given.only:
        show_joined(bench, suites)
    if "large" in given.only:
        show_heading("One large library")
        bench.compare("about 6,700 skills", [libraries.large(given.data, suites)])
    if "held-out" in given.only:
        bench.table("Never fitted on", libraries.perspectives(held_out=True))


if __name__ == "__main__":
    main()
