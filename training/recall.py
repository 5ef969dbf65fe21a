"""Fit the weights in sea/memory/ranking.py, and judge them leaving one library out."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.common import (
    DATA,
    Row,
    Suite,
    parser,
    read_rows,
    read_suites,
    scratch,
    write_skills,
)
from sea.engine import Engine
from sea.memory.note import Draft
from sea.memory.ranking import AnswerFeatures, answer_features, holds_every_word, is_near

Question = tuple[str, str]  # its kind, and its text

# Short questions are what recall is mostly asked, and there are few of them.
WORTH = {"wanted": 1, "section": 3, "note": 10, "off-topic": 1, "everyday": 1, "chatter": 0.5}
ANSWERABLE = ("wanted", "section", "note")
# For each model: the signs that it reads, and the percent of answerable questions it may turn away.
MODELS = {
    "BY_MEANING": (len(AnswerFeatures._fields), 3.5),
    "BY_WORDS": (AnswerFeatures._fields.index("cosine"), 4),
}
RIDGE = 0.05


class Sample(NamedTuple):
    library: str
    kind: str
    signs: AnswerFeatures
    every_word: bool


def samples(
    library: str, skills: Sequence[Row], questions: Sequence[Question], notes: Sequence[Row] = ()
) -> Iterator[Sample]:
    with scratch() as folder:
        (folder / "skills").mkdir()
        with Engine(skills=write_skills(skills, folder / "skills"), project=folder) as sea:
            for note in notes:
                sea.memory().write(Draft(**note))
            sea.memory().index()
            for kind, text in questions:
                features = sea.memory().catalogue.score(text).features
                if features.words:
                    rows = np.ones(features.corpus.size, dtype=bool)
                    signs = answer_features(features, rows)
                    yield Sample(library, kind, signs, bool(holds_every_word(features).any()))


def some(kind: str, texts: Sequence[str], count: int) -> list[Question]:
    return [(kind, text) for text in random.sample(texts, min(count, len(texts)))]


def suite_samples(suite: Suite, everyday: Sequence[str]) -> Iterator[Sample]:
    """Ask the whole library, and then libraries of a single skill."""
    sections = [c for c in read_rows(DATA / "memory/sections.jsonl") if c["suite"] == suite.name]

    def questions(ids: set[str], count: int) -> list[Question]:
        wanted = [
            c["message"] for c in suite.cases if c["kind"] == "wanted" and ids & {*c["expect"]}
        ]
        asked = some("wanted", wanted, 2 * count)
        asked += [("section", case["question"]) for case in sections if case["skill"] in ids]
        for kind, share in (("off-topic", count), ("chatter", count // 3)):
            asked += some(kind, [c["message"] for c in suite.cases if c["kind"] == kind], share)
        # A library for assistants or for everything does answer everyday requests.
        is_narrow = len(ids) == 1 or any(kind == "off-topic" for kind, _ in asked)
        return asked + some("everyday", everyday, count * is_narrow)

    yield from samples(suite.name, suite.skills, questions({s["id"] for s in suite.skills}, 40))
    for skill in [s for s in suite.skills if s["id"] in {c["skill"] for c in sections}][:3]:
        yield from samples(suite.name, [skill], questions({skill["id"]}, 4))


def note_samples(everyday: Sequence[str]) -> Iterator[Sample]:
    messages = read_rows(DATA / "memory/messages.jsonl")
    asked = [("note", case["message"]) for case in messages if case["expect"]]
    asked += [("everyday", text) for text in everyday]
    return samples("notes", [], asked, read_rows(DATA / "memory/notes.jsonl"))


def logistic(signs: np.ndarray, labels: np.ndarray, worth: np.ndarray) -> np.ndarray:
    weights = np.zeros(signs.shape[1])
    for _ in range(15):  # Newton's method
        chance = 1 / (1 + np.exp(-signs @ weights))
        curvature = (signs.T * worth * chance * (1 - chance)) @ signs + RIDGE * np.eye(len(weights))
        slope = signs.T @ (worth * (chance - labels)) + RIDGE * weights
        weights -= np.linalg.solve(curvature, slope)
    return weights


def report(name: str, found: Sequence[Sample]) -> None:
    width, turned_away = MODELS[name]
    libraries, kinds, signs, every_word = map(np.array, zip(*found, strict=True))
    signs, labels = signs[:, :width], np.isin(kinds, ANSWERABLE)
    worth = np.array([WORTH[kind] for kind in kinds])

    def fitted(used: np.ndarray) -> np.ndarray:
        used = used & ~every_word
        weights = logistic(signs[used], labels[used], worth[used])
        weights[0] -= np.percentile(signs[used & labels] @ weights, turned_away)
        return weights

    weights = fitted(np.ones(len(found), dtype=bool))
    answered = signs @ weights >= 0
    for library in set(libraries) - {"notes"}:  # there is no second set of notes to fit on
        left_out = libraries == library
        answered[left_out] = signs[left_out] @ fitted(~left_out) >= 0
    answered |= every_word | [is_near(AnswerFeatures(*each)) for each in signs]
    pairs = zip(AnswerFeatures._fields, weights, strict=False)
    print(f"{name} = AnswerFeatures({', '.join(f'{sign}={weight:.2f}' for sign, weight in pairs)})")
    print("# answered:", *(f"{kind} {answered[kinds == kind].mean():.1%}" for kind in WORTH))


def main() -> None:
    random.seed(0)
    data = parser(__doc__).parse_args().data
    suites = [suite for suite in read_suites(data) if suite.name != "toole"]
    everyday = json.loads((DATA / "ordinary.json").read_bytes())["requests"]
    found = [sample for suite in suites for sample in suite_samples(suite, everyday)]
    found += note_samples(everyday)
    for name in MODELS:
        report(name, found)


if __name__ == "__main__":
    main()
