"""The labelled messages and skills: written ones from data/, and public ones from DATA."""

from __future__ import annotations

import csv
import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import Row, read_rows
from benchmarks.routing_libraries import described, parse
from sea.index.entry import name_and_purpose
from sea.models.kinds import KINDS
from sea.skills.skill import Skill
from sea.store.overrides import NO_OVERRIDES

OWN = Path(__file__).with_name("data")
FOLDS = 4
# The workflow libraries whose skills are in the pool too.
POOL_SOURCES = {"superpowers": "obra/superpowers", "agent-skills": "addyosmani/agent-skills"}
_PLAIN_REQUEST = re.compile(r"[^\n.!?:。？]{6,90}")


@dataclass(frozen=True)
class Message:
    text: str
    reply: str = ""
    asks: frozenset[str] | None = None  # None if its kinds are not labelled
    touches: frozenset[str] = frozenset()
    stance: str | None = None
    fold: int | None = None  # of a real message's project
    want: frozenset[str] = frozenset()  # the ids of skills in the workflow libraries
    ok: frozenset[str] = frozenset()


@dataclass(frozen=True)
class LabelledSkill:
    skill: Skill
    source: str
    general: frozenset[str]  # the kinds that it serves in any project
    narrow: frozenset[str]

    @property
    def about(self) -> tuple[str, str]:
        return name_and_purpose(self.skill, NO_OVERRIDES)


def read_table(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            yield {key: "" if v == "-" else v.replace("\\n", "\n") for key, v in row.items()}


def conversations(data: Path) -> list[Row]:
    """Return the public conversations, each with the `fold` of its project."""
    found = read_rows(data / "conversations/conversations.jsonl.gz")
    projects = sorted({each["source"] for each in found})
    return [each | {"fold": projects.index(each["source"]) % FOLDS} for each in found]


def workflow_libraries(data: Path) -> dict[str, list[Row]]:
    files = sorted((data / "conversations/libraries").glob("*.jsonl.gz"))
    return {path.name.split(".")[0]: read_rows(path) for path in files}


def real_messages(data: Path) -> list[Message]:
    labels = {
        (row["conversation"], int(row["turn"])): row
        for row in read_table(OWN / "labels/conversations.tsv")
    }
    return [
        Message(
            each["text"],
            each["reply"],
            _kinds(labels[conversation["id"], turn]["asks"]),
            _kinds(labels[conversation["id"], turn]["touches"]),
            fold=conversation["fold"],
            want=frozenset(label.partition(":")[2] for label in each["want"]),
            ok=frozenset(label.partition(":")[2] for label in each["ok"]),
        )
        for conversation in conversations(data)
        for turn, each in enumerate(conversation["messages"])
    ]


def written_messages(data: Path) -> list[Message]:
    own = [
        Message(row["message"], row["reply"], _kinds(row["asks"]), _kinds(row["touches"]))
        for row in _tables("messages/*.tsv")
    ]
    public = [
        Message(row["message"], row["reply"], frozenset({row["kind"]} & KINDS.keys()))
        for row in read_table(data / "conversations/written-messages.tsv")
    ]
    stances = [Message(row["message"], stance=row["stance"]) for row in _tables("stances.tsv")]
    # Most long messages ask for work, and the classifier must not go by length alone.
    idle = [each.text for each in own if not (each.asks or each.touches) and each.text.isascii()]
    chance = random.Random(0)
    long = [Message(rambling(idle, chance), asks=frozenset()) for _ in range(500)]
    return own + public + stances + long + _answered_offers()


def _answered_offers() -> list[Message]:
    """Turn short written requests into the agent's offers, each accepted and declined.

    An offer's words have weights of their own, and few written replies would teach them.
    """
    chance, answers = random.Random(0), []
    for language, words in json.loads((OWN / "offers.json").read_bytes()).items():
        for row in read_table(OWN / f"messages/{language}.tsv"):
            request = row["message"].rstrip(".!?。")
            asks, touches = _kinds(row["asks"]), _kinds(row["touches"])
            if (asks or touches) and not row["reply"] and _PLAIN_REQUEST.fullmatch(request):
                offer = chance.choice(words["offers"]).format(request)
                answers.append(Message(chance.choice(words["yes"]), offer, asks, touches))
                answers.append(Message(chance.choice(words["no"]), offer, frozenset()))
    chance.shuffle(answers)
    return answers


def rambling(sentences: Sequence[str], chance: random.Random) -> str:
    return ". ".join(chance.sample(sentences, chance.randint(3, 16)))


def labelled_skills(data: Path) -> list[LabelledSkill]:
    labels = {row["skill"]: row for row in _tables("labels/pool.tsv")}
    unlisted = {"scope": "none", "kinds": ""}
    pool = [
        _labelled(parse(row), row["source"], labels.get(row["id"], unlisted))
        for row in read_rows(data / "pool.jsonl.gz")
    ]
    return pool + [
        _labelled(described(row["name"], row["description"]), "written", row)
        for row in _tables("skills/*.tsv")
    ]


def _labelled(skill: Skill, source: str, label: dict[str, str]) -> LabelledSkill:
    kinds = {label["scope"]: _kinds(label["kinds"])}
    return LabelledSkill(skill, source, *(kinds.get(s, frozenset()) for s in ("general", "narrow")))


def _tables(pattern: str) -> Iterator[dict[str, str]]:
    for path in sorted(OWN.glob(pattern)):
        yield from read_table(path)


def _kinds(field: str) -> frozenset[str]:
    kinds = frozenset(filter(None, field.split(",")))
    if unknown := kinds - KINDS.keys():
        raise ValueError(f"{sorted(unknown)} is no kind of work. See {OWN / 'README.md'}.")
    return kinds
