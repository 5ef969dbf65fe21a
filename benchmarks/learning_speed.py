"""What 10,000 stored signals add to a decision, and what taking in one more costs."""

from __future__ import annotations

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from benchmarks.common import (
    interleaved,
    kept_vectors,
    parser,
    read_suites,
    real_skills,
    report_ratio,
    scratch,
    write_skills,
)
from sea.engine import Engine
from sea.routing.learning.advice import plain_scores, without_lessons
from sea.routing.learning.lessons import MOST_TERMS, StoredEmbedder, pack
from sea.routing.reading import read_message
from sea.store.lessons import MOST_SIGNALS, Signal, Source, add_signals, read_signals

SIGNALS = 10_000
TIMED = 400
SOURCES: tuple[Source, ...] = ("person", "judge", "agent")


def store_signals(sea: Engine, messages: Sequence[str], chance: random.Random) -> int:
    """Give each message's best skills a signal, as a judge would. What it says costs no time."""
    router, signals = without_lessons(sea.router()), defaultdict(list)
    left = SIGNALS
    with closing(kept_vectors()) as vectors:
        for number, message in enumerate(messages):
            reading = read_message(message, StoredEmbedder(vectors))
            ranked = router.decide(reading).ranked
            scores = plain_scores(router, reading, ranked[0].key)
            for key in [c.key for c in ranked if len(signals[c.key]) < MOST_SIGNALS][
                : min(3, left)
            ]:
                left -= 1
                signal = Signal(
                    message_hash=str(number),
                    model=vectors.embedder.name,
                    vector=pack(reading.vector),
                    terms=tuple(set(reading.terms))[:MOST_TERMS],
                    scores=scores,
                    wanted=key == ranked[0].key,
                    source=chance.choice(SOURCES),
                )
                signals[key].append(signal)
            if not left:
                break
    entities = sea.store.of_each(sea.library.skills)
    for entity in entities:
        if signals[entity.key]:
            add_signals(entity, signals[entity.key])
    return sum(len(read_signals(entity)) for entity in entities)


def seconds_after_a_signal(sea: Engine, message: str) -> float:
    """Time the first decision of a process that did not write the new signal itself."""
    entity = sea.store.of(sea.library.skills[0])
    add_signals(entity, [Signal(message_hash=message, wanted=True, source="person")])
    start = time.thread_time()
    sea.router().decide(message)
    return time.thread_time() - start


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--skills", type=int, default=300)
    given = arguments.parse_args()
    chance = random.Random(0)
    messages = sorted({case["message"] for s in read_suites(given.data) for case in s.cases})
    chance.shuffle(messages)
    timed, learned_from = messages[:TIMED], messages[TIMED:]

    with scratch() as folder:
        skills = write_skills(real_skills(given.data, given.skills), folder / "skills")
        with Engine(skills=skills, project=folder) as sea:
            stored = store_signals(sea, learned_from, chance)
            router = sea.router()
            assert router.embedder
            router.decide(timed[0])
            sides = {"with": router.decide, "without": without_lessons(router).decide}
            print(f"{len(sea.library.skills):,} skills, {stored:,} signals")
            short = [message for message in timed if len(message.split()) <= 12]
            for what, some in (("a decision", timed), ("on a message of up to 12 words", short)):
                seconds = interleaved(sides, some, clock=time.thread_time)
                report_ratio(what, seconds["with"], seconds["without"])
            catch_up = statistics.median(seconds_after_a_signal(sea, each) for each in timed[:9])
            print(f"the first decision after another process's signal: {catch_up * 1000:.0f} ms")


if __name__ == "__main__":
    main()
