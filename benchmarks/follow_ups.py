"""How often each kind of turn is routed rightly, with and without the earlier turns.

    python -m benchmarks.follow_ups [--misses]

The conversations are model-written and model-labelled, over the starter skills.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle

from benchmarks.common import DATA, REPOSITORY, Row, read_rows, scratch
from sea.engine import Engine

FOUND = "  its subject found"  # the follow-ups whose skill an earlier request had activated
KINDS = ("request", "follow-up", FOUND, "change", "assent", "chatter")


def is_right(activated: Sequence[str], expected: Sequence[str]) -> bool:
    return bool(set(activated) & set(expected)) if expected else not activated


def report(title: str, sea: Engine, conversations: list[Row], *, misses: bool) -> None:
    tallies: dict[str, list[tuple[bool, ...]]] = defaultdict(list)
    for conversation in conversations:
        history: list[str] = []
        found: set[str] = set()
        for turn in conversation["turns"]:
            message, expected = turn["message"], turn["expect"]
            alone = sea.route(message).activated
            together = sea.route(message, history=history).activated
            row = (
                is_right(alone, expected),
                is_right(together, expected),
                bool(set(alone) - set(expected)),
                bool(set(together) - set(expected)),
            )
            tallies[turn["kind"]].append(row)
            tallies["all"].append(row)
            if turn["kind"] != "follow-up":
                found.update(together)
            elif found.intersection(expected):
                tallies[FOUND].append(row)
            if misses and not row[1]:
                print(f"  {turn['kind']:10}{message!r}: wanted {expected}, got {list(together)}")
            history.append(message)
    print(f"\n{title:28}{'right':^20}{'a wrong skill':^20}")
    print(f"{'':20}{'turns':>8}" + f"{'alone':>9}{'in context':>11}" * 2)
    for kind in (*KINDS, "all"):
        rows = tallies[kind]
        shares = [sum(column) / len(rows) for column in zip(*rows, strict=True)]
        print(f"{kind:20}{len(rows):8}" + "{:9.0%}{:11.0%}{:9.0%}{:11.0%}".format(*shares))


def report_strays(sea: Engine, conversations: list[Row]) -> None:
    """Follow a request with an unrelated one that gives no sign of it, and needs no skill."""
    firsts = (each["turns"][0]["message"] for each in conversations)
    openings = [message for message in firsts if sea.route(message).activated]
    others = json.loads((DATA / "ordinary.json").read_bytes())["requests"][1::2]
    alone = sum(bool(sea.route(message).activated) for message in others)
    together = sum(
        bool(sea.route(message, history=[opening]).activated)
        for message, opening in zip(others, cycle(openings))
    )
    print(
        f"\nOf {len(others)} unrelated requests, {alone} get a skill alone, {together} in context"
    )


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--misses", action="store_true", help="list those of the first half")
    misses = arguments.parse_args().misses
    conversations = read_rows(DATA / "conversations.jsonl")
    half = len(conversations) // 2
    with scratch() as folder, Engine(skills=REPOSITORY / "skills", project=folder) as sea:
        assert sea.route("is the model loaded?").mode == "hybrid"
        report("First half", sea, conversations[:half], misses=misses)
        report("Second half, held out", sea, conversations[half:], misses=False)
        report_strays(sea, conversations)


if __name__ == "__main__":
    main()
