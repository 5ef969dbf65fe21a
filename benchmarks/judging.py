"""Routing a suite's messages in this process, and scoring the decisions against its labels."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import mean

from benchmarks.common import CACHE, Row, Suite, scratch, write_skills
from sea.engine import Engine
from sea.routing.decision import Candidate, Decision

Scores = dict[str, float]


@contextmanager
def library(suite: Suite, config: str = "") -> Iterator[Engine]:
    with scratch() as folder:
        (folder / "home/config.toml").write_text(config, encoding="utf-8")
        # What is known of each model must last as long as its kept vectors do.
        (CACHE / "embedders").mkdir(exist_ok=True)
        (folder / "home/cache/embedders").symlink_to(CACHE / "embedders")
        with Engine(skills=write_skills(suite.skills, folder / "skills"), project=folder) as sea:
            yield sea


def some_cases(suite: Suite, limit: int | None) -> list[Row]:
    """Return at most *limit* cases of each kind, the same ones in every run."""
    by_kind = defaultdict(list)
    for case in random.Random(0).sample(suite.cases, len(suite.cases)):
        by_kind[case["kind"]].append(case)
    return [case for cases in by_kind.values() for case in cases[:limit]]


def folders(decision: Decision, candidates: Iterable[Candidate]) -> set[str]:
    """Labels name a skill by its folder."""
    return {decision.trace.skill(each.key).folder.name for each in candidates}


def activated(decision: Decision) -> set[str]:
    return folders(decision, (c for c in decision.candidates if c.skill in decision.activated))


def outcome(case: Row, decision: Decision) -> Scores:
    active = activated(decision)
    if case["kind"] == "wanted":
        right = set(case["expect"])
        first = folders(decision, decision.ranked[:1])
        return {
            "first": bool(right & first),
            "right": bool(right & active),
            "wrong": bool(active - right),
        }
    if case["kind"] == "near-miss":
        return {"near-miss": bool(set(case["reject"]) & active)}
    return {case["kind"]: bool(active)}


def means(rows: Iterable[Scores], factor: float = 1) -> Scores:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: factor * mean(values) for name, values in columns.items()}


def print_rows(title: str, rows: Mapping[str, Scores], columns: Sequence[str]) -> None:
    print(f"\n{title:22}" + "".join(f"{column:>11}" for column in columns))
    for name, row in rows.items():
        cells = (f"{row[column]:11.1f}" if column in row else f"{'-':>11}" for column in columns)
        print(f"{name:22}{''.join(cells)}", flush=True)
