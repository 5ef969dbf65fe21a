"""From the data to a bundle, with any fold of the conversations or any library left out."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from pickle import dumps

import numpy as np

from benchmarks.common import Remembering
from benchmarks.routing_libraries import parse
from sea.index.library import Indexer, LibraryIndex
from sea.index.vectors import VectorStore
from sea.models.bundle import ModelBundle, Situations
from sea.models.classifier import Classifier
from sea.models.scale import FINGERPRINT_TEXT
from sea.skills.skill import Skill
from training import classifiers, corpus, gate, topics
from training.corpus import FOLDS, POOL_SOURCES, LabelledSkill
from training.situations import fit_situations

POINTER_CUT, RIVALS_POINTER_CUT, REVIEW_CUT = 0.44, 0.2, 0.05
WORKFLOW_WEIGHT = 0.04  # of one real message on a workflow library, in the gate's fit
DRAWN_WEIGHT, OPENING_WEIGHT, ANSWER_WEIGHT = 0.024, 0.03, 0.02
DRAWN_LIBRARIES = 24
DRAWN_MESSAGES = 35  # of each fold, for each of them
EVERY_FOLD = frozenset(range(FOLDS))


class Trainer:
    """The gate must learn how far to trust the classifiers on what they have never seen.

    So its inputs come from classifiers that were fitted without that message, or that skill.
    """

    def __init__(self, data: Path, vectors: VectorStore) -> None:
        self.data, self.vectors = data, vectors
        self.real = corpus.real_messages(data)
        self.workflows = corpus.workflow_libraries(data)
        self.message_model = cache(self._message_model)
        self.skill_model = cache(self._skill_model)
        self.topic_models = cache(self._topic_models)
        self.conversation_rows = cache(self._conversation_rows)

    def bundle(
        self, fold: int | None = None, without: Collection[str] = (), ablated: Collection[str] = ()
    ) -> ModelBundle:
        """Leave out a *fold* of the conversations, libraries by name, and gate features."""
        left_out, names = frozenset(() if fold is None else [fold]), frozenset(without)
        rows = [*self.suite_rows, *self.written_rows, *self.conversation_rows(left_out)]
        bundle = replace(
            self.draft,
            messages=self.message_model(left_out),
            skills=self.skill_model(names.intersection(POOL_SOURCES)),
            **self.topic_models(names.difference(POOL_SOURCES)),
            gate=gate.fit_gate(
                [each for each in rows if names.isdisjoint(each.sources)], [*ablated]
            ),
        )
        return replace(bundle, version=sha256(dumps(bundle)).hexdigest()[:12])

    @cached_property
    def skills(self) -> list[LabelledSkill]:
        return corpus.labelled_skills(self.data)

    @cached_property
    def draft(self) -> ModelBundle:
        """As much of a bundle as indexing needs."""
        fingerprint = self.vectors.embedder.embed(FINGERPRINT_TEXT)
        blank = np.zeros((1, len(fingerprint)), np.float32)
        bundle = ModelBundle(
            version="draft",
            fingerprint=fingerprint,
            skills=self.skill_model(frozenset(POOL_SOURCES), hold_back=True),
            situations=Situations(blank, blank),
            pointer_cut=POINTER_CUT,
            rivals_pointer_cut=RIVALS_POINTER_CUT,
            review_cut=REVIEW_CUT,
            **dict.fromkeys(("messages", "hybrid", "keyword", "gate")),
        )
        tools = [each.skill for each in self.skills if each.source != "written"][::3]
        index = Indexer(None, self.vectors, bundle).build(tools, {})
        return replace(bundle, situations=fit_situations(index, self.vectors))

    @cached_property
    def groups(self) -> list[topics.Group]:
        return topics.groups(self.data, Indexer(None, self.vectors, self.draft))

    @cached_property
    def suite_rows(self) -> list[gate.Rows]:
        chance, model = random.Random(0), self.message_model(EVERY_FOLD)
        replies = [each.reply for each in self._messages if each.reply and each.fold is None]
        rows = (
            self._rows(
                index, gate.suite_examples(group, library, replies, chance), model, group.source
            )
            for group in self.groups
            for library, index in zip(group.libraries, group.indexes, strict=True)
        )
        return list(map(gate.without_open_labels, rows))

    @cached_property
    def written_rows(self) -> list[gate.Rows]:
        """Few real messages are short openings, or accept an offer. Written ones stand in."""
        openings, answers, is_fitted = [], [], []
        for number, each in enumerate(self._messages):
            is_written = each.fold is None
            suits = each.asks is not None and (not each.reply or _is_answer(each.text))
            is_used = is_written and suits and _is_held_back(number)
            if is_used:
                (answers if each.reply else openings).append(each)
            is_fitted.append(is_written and not is_used)
        fitted = self._message_examples.only(is_fitted)
        model, chance = classifiers.fit_classifier(fitted, classifiers.MESSAGES), random.Random(0)
        rows = []
        for messages, weight in (openings, OPENING_WEIGHT), (answers, ANSWER_WEIGHT):
            for skills, index in self._drawn_libraries:
                some = chance.sample(messages, FOLDS * DRAWN_MESSAGES)
                examples = (gate.drawn_example(each, skills, weight) for each in some)
                rows.append(self._rows(index, examples, model))
        return rows

    @cached_property
    def _messages(self) -> list[corpus.Message]:
        return self.real + corpus.written_messages(self.data)

    @cached_property
    def _message_examples(self) -> classifiers.Examples:
        return classifiers.message_examples(self._messages, self.vectors)

    @cached_property
    def _skill_examples(self) -> classifiers.Examples:
        written = (each for each in self._messages if each.fold is None and each.asks)
        requests = [each for each in written if len(each.text) > 25]
        return classifiers.skill_examples(self.skills, requests[::2], self.vectors)

    @cached_property
    def _shortlists(self) -> dict[str, list[topics.Shortlists]]:
        return topics.collect(self.groups, self.vectors)

    @cached_property
    def _topic_bundle(self) -> ModelBundle:
        return replace(self.draft, **self.topic_models(frozenset()))

    def _message_model(self, without: frozenset[int]) -> Classifier:
        examples = self._message_examples.only([m.fold not in without for m in self._messages])
        return classifiers.fit_classifier(examples, classifiers.MESSAGES)

    def _skill_model(self, without: frozenset[str], *, hold_back: bool = False) -> Classifier:
        """Other collections copy popular skills, so a library's names are left out everywhere."""
        sources = {POOL_SOURCES[name] for name in without}
        names = {row["id"] for name in without for row in self.workflows[name]}
        kept = [
            each.source not in sources
            and each.skill.id.rpartition(":")[2] not in names
            and not (hold_back and _is_held_back(number))
            for number, each in enumerate(self.skills)
        ]
        kept += [True] * (len(self._skill_examples.labels) - len(kept))
        return classifiers.fit_classifier(self._skill_examples.only(kept), classifiers.SKILLS)

    def _topic_models(self, without: frozenset[str]) -> dict[str, object]:
        return {
            mode: topics.fit_topic_model([each for each in found if each.source not in without])
            for mode, found in self._shortlists.items()
        }

    def _conversation_rows(self, left_out: frozenset[int]) -> list[gate.Rows]:
        return [
            rows
            for fold in sorted(EVERY_FOLD - left_out)
            for rows in self._fold_rows(fold, left_out)
        ]

    def _fold_rows(self, fold: int, left_out: frozenset[int]) -> Iterator[gate.Rows]:
        model, chance = self.message_model(left_out | {fold}), random.Random(fold)
        messages = [each for each in self.real if each.fold == fold]
        for name, index in self._workflow_indexes.items():
            examples = (gate.conversation_example(each, WORKFLOW_WEIGHT) for each in messages)
            yield self._rows(
                index, examples, model, *([name] if name in POOL_SOURCES else POOL_SOURCES)
            )
        for skills, index in self._drawn_libraries:
            some = chance.sample(messages, DRAWN_MESSAGES)
            yield self._rows(
                index, (gate.drawn_example(m, skills, DRAWN_WEIGHT) for m in some), model
            )

    @cached_property
    def _workflow_indexes(self) -> dict[str, LibraryIndex]:
        return {name: self._index(list(map(parse, rows))) for name, rows in self.workflows.items()}

    @cached_property
    def _drawn_libraries(self) -> list[tuple[dict[str, LabelledSkill], LibraryIndex]]:
        chance = random.Random(0)
        unseen = [
            each
            for number, each in enumerate(self.skills)
            if _is_held_back(number) and each.source not in POOL_SOURCES.values()
        ]
        drawn = [gate.draw_library(unseen, chance) for _ in range(DRAWN_LIBRARIES)]
        return [(each, self._index([one.skill for one in each.values()])) for each in drawn]

    def _index(self, skills: list[Skill]) -> LibraryIndex:
        return Indexer(None, self.vectors, self.draft).build(skills, {})

    def _rows(
        self,
        index: LibraryIndex,
        examples: Iterator[gate.Example],
        model: Classifier,
        *sources: str,
    ) -> gate.Rows:
        index = copy(index)
        index.bundle = self._topic_bundle
        return gate.collect(index, examples, model, Remembering(self.vectors), sources)


def _is_answer(message: str) -> bool:
    """A longer message says by itself what it wants."""
    return len(message.encode()) <= 25


def _is_held_back(number: int) -> bool:
    return number % 6 == 0
