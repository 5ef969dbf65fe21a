"""What Tier 1 puts before a judge and, with --config, how much your own judge improves on it."""

from __future__ import annotations

import time
from collections import Counter
from pathlib import Path
from statistics import median

from benchmarks.common import Row, Suite, parser, read_suites
from benchmarks.judging import (
    Scores,
    activated,
    folders,
    library,
    means,
    outcome,
    print_rows,
    some_cases,
)
from sea import SeaError
from sea.engine.judging import doubtful, review, sample
from sea.routing.decision import Decision

KINDS = ("wanted", "near-miss", "chatter", "off-topic")
REACH = ("sure", "in review", "unreached", "either", "of unsure")
QUALITY = ("right", "wrong", "near-miss", "chatter", "off-topic")


def reach(case: Row, decision: Decision) -> Scores:
    """Say where the right skill stands, and how many calls the message costs in `after` mode."""
    calls = len(doubtful(decision)) + len(sample(decision))
    row: Scores = {case["kind"]: calls, "all": calls, "any call": calls > 0}
    if case["kind"] == "wanted":
        right = set(case["expect"])
        listed = bool(right & folders(decision, decision.candidates))
        in_review = bool(right & folders(decision, doubtful(decision)))
        sure = bool(
            right & folders(decision, (c for c in decision.candidates if c.tier == "fast_pass"))
        )
        row |= {"sure": sure, "in review": in_review, "either": listed}
        row["unreached"] = in_review and not right & activated(decision)
        row |= {} if sure else {"of unsure": in_review}
    return row


def measure_reach(suites: list[Suite], limit: int | None) -> None:
    rows = {}
    for suite in suites:
        with library(suite) as sea:
            cases = some_cases(suite, limit)
            rows[suite.name] = means((reach(c, sea.route(c["message"])) for c in cases), 100)
    rows["average"] = means(rows.values())
    print_rows("a right skill, %", rows, REACH)
    print_rows("calls, 100 messages", rows, (*KINDS, "all", "any call"))


def measure_judge(suites: list[Suite], limit: int | None, config: str) -> None:
    totals: dict[str, list[Scores]] = {"Tier 1": [], "with the judge": []}
    seconds, verdicts, failures = [], 0, Counter[str]()
    for suite in suites:
        before, after = [], []
        with library(suite, config) as sea:
            sea.judge.require()
            for case in some_cases(suite, limit):
                decision = sea.route(case["message"])
                start = time.perf_counter()
                done = review(sea, decision)
                seconds += [time.perf_counter() - start] if done.judged else []
                verdicts += len(done.judged)
                failures.update(map(str, done.failures))
                before.append(outcome(case, decision))
                after.append(outcome(case, done.decision))
        totals["Tier 1"].append(means(before, 100))
        totals["with the judge"].append(means(after, 100))
        print_rows(suite.name, {side: rows[-1] for side, rows in totals.items()}, QUALITY)
    print_rows("average", {side: means(rows) for side, rows in totals.items()}, QUALITY)
    print(f"\n{verdicts} verdicts, and {failures.total()} failures for which Tier 1 stood.")
    for failure, count in failures.most_common(3):
        print(f"{count:6} × {failure}")
    if seconds:
        print(f"A message took {median(seconds):.1f} s (median), {max(seconds):.1f} at most.")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("suites", nargs="*", help="default: all")
    arguments.add_argument("--config", type=Path, help="a config.toml that sets [judge]")
    arguments.add_argument("--limit", type=int, help="messages of each kind from each suite")
    given = arguments.parse_args()
    suites = read_suites(given.data, given.suites)
    try:
        if given.config:
            measure_judge(suites, given.limit, given.config.read_text(encoding="utf-8"))
        else:
            measure_reach(suites, given.limit)
    except (SeaError, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
