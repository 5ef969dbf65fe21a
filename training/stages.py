"""Fit the models that read stages of work from commands and to-do items, and write stages.npz."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import Row, parser, read_rows
from sea.models.bundle import BUNDLE_FILE, ModelBundle
from sea.models.classifier import Classifier, Fields
from sea.models.stages import (
    REHEARSAL,
    SIGNS,
    STAGES,
    STAGES_FILE,
    StageModel,
    command_inputs,
    is_plain,
    task_inputs,
)
from sea.text.shell import simple_commands
from training import corpus
from training.classifiers import Examples, Recipe, fit_classifier

COMMANDS = Recipe(least_count=1, epochs=60, gram_rate=1.0, vector_rate=0.01, gram_dropout=0.25)
TASKS = Recipe(least_count=3, epochs=10, gram_rate=0.35, vector_rate=0.01, gram_dropout=0.4)
MESSAGE_WEIGHT = 0.15  # a person's request reads somewhat like a to-do item
LONGEST_MESSAGE = 100
# A branch, a package or a test can have any name. These would mislead a model of single words.
ANY = "deploy release migrate migrations publish commit test tests audit update push add api web"


class Example(NamedTuple):
    fields: Fields
    signs: frozenset[str]
    weight: float = 1.0
    unknown: frozenset[str] = frozenset()
    fold: int | None = None  # of a real one's project

    def teaches(self, sign: str) -> bool:
        """A rehearsal has the words of the real thing, so it is only told apart from that."""
        if sign == REHEARSAL:
            return bool(self.signs)
        return sign not in self.unknown and REHEARSAL not in self.signs


def traces(data: Path) -> list[Row]:
    """Return the public traces, each with its `fold`. An event has `signs` for each command."""
    found = read_rows(data / "conversations/traces.jsonl.gz")
    folds = {each["source"]: each["fold"] for each in corpus.conversations(data)}
    for row in corpus.read_table(corpus.OWN / "labels/traces.tsv"):
        event = found[int(row["trace"])]["events"][int(row["event"])]
        event.setdefault("signs", {})[int(row["command"] or 0)] = _signs(row["signs"])
    return [each | {"fold": folds[each["source"]]} for each in found]


class StageTrainer:
    def __init__(self, data: Path) -> None:
        self._commands = [
            Example(command_inputs(words), signs)
            for text, signs in _written("command")
            for words in simple_commands(text)
        ]
        self._tasks = [Example(task_inputs(text), signs) for text, signs in _written("task")]
        self._tasks += _messages(data)
        seen: Counter[object] = Counter()
        for trace in traces(data):
            for event in trace["events"]:
                labels, fold = event.get("signs", {}), trace["fold"]
                for at, words in enumerate(simple_commands(event.get("command", ""))):
                    seen[fold, words[:3]] += 1
                    if seen[fold, words[:3]] <= 3 and not is_plain(words):
                        signs = labels.get(at, frozenset())
                        self._commands.append(Example(command_inputs(words), signs, fold=fold))
                if task := event.get("task"):
                    signs = labels.get(0, frozenset())
                    self._tasks.append(Example(task_inputs(task), signs, fold=fold))

    def model(self, without_fold: int = -1) -> StageModel:
        return StageModel(
            ModelBundle.load(BUNDLE_FILE).version,
            _fit([each for each in self._commands if each.fold != without_fold], COMMANDS),
            _fit([each for each in self._tasks if each.fold != without_fold], TASKS),
        )


def _fit(examples: Sequence[Example], recipe: Recipe) -> Classifier:
    def table(value: Callable[[Example, str], float]) -> np.ndarray:
        return np.array([[value(each, sign) for sign in SIGNS] for each in examples], np.float32)

    nothing = np.zeros((len(examples), 0), np.float32)
    labels = table(lambda each, sign: sign in each.signs)
    weights = table(lambda each, sign: each.weight * each.teaches(sign))
    unlike = np.array([each.weight < 1 for each in examples], np.float32)
    fields = [each.fields for each in examples]
    return fit_classifier(Examples(fields, nothing, nothing, labels, weights, unlike), recipe)


def _written(column: str) -> Iterator[tuple[str, frozenset[str]]]:
    """Spell out each `{a|b}`. ANY is a misleading name, and EACH a few texts of each sign."""
    chance, signed = random.Random(0), dict[frozenset[str], list[str]]()
    for row in corpus.read_table(corpus.OWN / f"stages/{column}s.tsv"):
        choices = (part.split("|") for part in re.split(r"[{}]", row[column]))
        texts, signs = list(map("".join, product(*choices))), _signs(row["signs"])
        if signs - {REHEARSAL}:
            signed.setdefault(signs, []).extend(texts)
        if "EACH" in row[column]:
            texts = [
                text.replace("EACH", one)
                for text, each in product(texts, signed.values())
                for one in chance.choices(each, k=4)
            ]
        for text in texts:
            for name in chance.sample(ANY.split(), 2 if "ANY" in text else 1):
                yield text.replace("ANY", name), signs


def _messages(data: Path) -> Iterator[Example]:
    """A message's kind tells its stage, unless the kind is wider than the stage."""
    for each in corpus.written_messages(data):
        if each.asks is not None and not each.reply and len(each.text) <= LONGEST_MESSAGE:
            asked = {name for name, stage in STAGES.items() if stage.kind in each.asks}
            near = {name for name, stage in STAGES.items() if stage.kind in each.touches}
            signs = frozenset(name for name in asked if not STAGES[name].words)
            unknown = frozenset(asked | near) - signs
            yield Example(task_inputs(each.text), signs, MESSAGE_WEIGHT, unknown)


def _signs(field: str) -> frozenset[str]:
    signs = frozenset(filter(None, field.split(",")))
    if unknown := signs.difference(SIGNS):
        raise ValueError(f"{sorted(unknown)} is no sign. See {corpus.OWN / 'README.md'}.")
    return signs


def main() -> None:
    StageTrainer(parser(__doc__).parse_args().data).model().save(STAGES_FILE)
    print(f"Wrote {STAGES_FILE}")


if __name__ == "__main__":
    main()
