"""How often recall returns the right skill or section, and what a warm recall costs."""

from __future__ import annotations

import random
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import (
    DATA,
    Row,
    Suite,
    interleaved,
    parser,
    read_rows,
    read_suites,
    real_skills,
    report_ratio,
    scratch,
    write_skills,
)
from sea.engine import Engine
from sea.memory.ranking import WEIGHTS, FusionWeights, rank
from sea.memory.recall import DEFAULT_TOKENS, Passage, fill

Recaller = Callable[[str], Sequence[Passage]]

WORDS_ALONE = WEIGHTS._replace(passage_meaning=0, card_meaning=0)
VECTORS_ALONE = WEIGHTS._replace(passage_words=0, document_words=0, card_words=0)
SPEED_SKILLS, SPEED_PASSAGES, SPEED_QUESTIONS = 1500, 20_000, 400


def with_typo(message: str) -> str:
    """Drop, double, swap or mistype a letter in one word of five letters or more."""
    chance = random.Random(message)
    words = list(re.finditer("[A-Za-z]{5,}", message))
    if not words:
        return message
    word = chance.choice(words)
    at = chance.randrange(word.start(), word.end() - 1)
    first, second = message[at : at + 2]
    slips = (second, first * 2 + second, second + first, chance.choice("etaoinsr") + second)
    return (
        message[:at] + chance.choice([s for s in slips if s != first + second]) + message[at + 2 :]
    )


def ranking_by(sea: Engine, weights: FusionWeights) -> Recaller:
    """Recall with part of the features left out of the ranking, and all else the same."""

    def recall(question: str) -> Sequence[Passage]:
        features = sea.memory().catalogue.score(question).features
        everything = np.ones(len(features.corpus.sources), dtype=bool)
        return fill(features, rank(features, everything, weights), DEFAULT_TOKENS, lambda _: ())

    return recall


def is_right(case: Row, passage: Passage) -> bool:
    folder = passage.path.parent.name
    if "heading" not in case:
        return folder in case["expect"]
    heading = case["heading"]
    in_section = passage.heading.endswith(heading) or f"# {heading}\n" in passage.text
    return folder == case["skill"] and in_section


def share(outcomes: Iterable[object]) -> float | None:
    counted = list(map(bool, outcomes))
    return 100 * statistics.mean(counted) if counted else None


def score_suite(suite: Suite, sections: Sequence[Row]) -> dict[str, dict[str, float | None]]:
    def cases(kind: str) -> list[Row]:
        return [case for case in suite.cases if case["kind"] == kind]

    def score(recall: Recaller, *, silence: bool = False) -> dict[str, float | None]:
        def finds(case: Row, question: str) -> bool:
            return any(is_right(case, passage) for passage in recall(question))

        scores = {
            "skill": share(finds(case, case["message"]) for case in cases("wanted")),
            "section": share(finds(case, case["question"]) for case in sections),
        }
        for kind in ("off-topic", "chatter") if silence else ():
            scores[kind] = share(recall(case["message"]) for case in cases(kind))
        return scores

    with scratch() as folder:
        skills = write_skills(suite.skills, folder / "skills")
        (folder / "plain").mkdir()
        (folder / "plain/config.toml").write_text('[embedding]\nbackend = "off"\n')
        with (
            Engine(skills=skills, project=folder) as sea,
            Engine(home=folder / "plain", skills=skills, project=folder) as plain,
        ):
            sea.memory().index()
            return {
                "recall": score(lambda question: sea.recall(question).passages, silence=True),
                "with a typo": score(lambda question: sea.recall(with_typo(question)).passages),
                "ranked by keywords": score(ranking_by(sea, WORDS_ALONE)),
                "ranked by vectors": score(ranking_by(sea, VECTORS_ALONE)),
                "with no model": score(lambda text: plain.recall(text).passages, silence=True),
            }


def report_quality(suites: Sequence[Suite]) -> None:
    sections = read_rows(DATA / "memory/sections.jsonl")
    by_way: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for suite in suites:
        ways = score_suite(suite, [case for case in sections if case["suite"] == suite.name])
        print(f"{suite.name:12}", *(f"{each['skill']:7.1f}" for each in ways.values()), flush=True)
        for way, scores in ways.items():
            for column, value in scores.items():
                by_way[way][column] += [] if value is None else [value]
    print("\nThe mean over the libraries, in percent. The last two count any answer at all.")
    for way, columns in by_way.items():
        cells = (f"{name} {statistics.mean(each):5.1f}" for name, each in columns.items() if each)
        print(f"{way:20}", *cells, sep="   ")


def report_speed(data: Path, suites: Sequence[Suite]) -> None:
    """Each question is asked once, so that none is answered from what it left in a cache."""
    messages = [c["message"] for s in suites for c in s.cases if c["kind"] == "wanted"]
    asked = {
        "the suites' messages": random.Random(0).sample(
            messages, min(SPEED_QUESTIONS, len(messages))
        ),
        "short questions": [each["question"] for each in read_rows(DATA / "memory/sections.jsonl")],
    }
    with scratch() as folder:
        skills = write_skills(real_skills(data, SPEED_SKILLS), folder / "skills")
        for name, questions in asked.items():
            with Engine(skills=skills, project=folder) as sea:
                indexed = sea.memory().index()
                assert indexed and indexed.embedded >= SPEED_PASSAGES and sea.vectors, indexed
                sea.recall("a first quesstion, to load the model and the spellings")
                # Apart, since a recall in between would cool the caches and slow the baseline.
                recalling, embedding = (
                    interleaved({name: side}, questions, clock=time.process_time)[name]
                    for side in (sea.recall, sea.vectors.embedder.embed)
                )
            report_ratio(f"{indexed.total:,} passages, {name}", recalling, embedding)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("suites", nargs="*", help="default: all but toole")
    arguments.add_argument("--only", choices=("quality", "speed"))
    given = arguments.parse_args()
    suites = [suite for suite in read_suites(given.data, given.suites) if suite.name != "toole"]
    if given.only != "speed":
        report_quality(suites)
    if given.only != "quality":
        report_speed(given.data, suites)


if __name__ == "__main__":
    main()
