"""The labelled libraries that the gate is fitted and scored on, and those made from them."""

from __future__ import annotations

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.common import DATA, REPOSITORY, Row, Suite, read_rows, read_suites
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin, Skill
from sea.text.markdown import split_sentences

HELD_OUT = "held-out"  # begins the names of the perspective libraries that no fit may see
JOINERS = (" Also, ", "\n\n", ". ", " and ")
LONE_PARTS = ("lone-1", "lone-2", "lone-3")
ORDINARY = json.loads((DATA / "ordinary.json").read_bytes())
PADDING = json.loads((REPOSITORY / "training/data/padding.json").read_bytes())


@dataclass(frozen=True)
class Case:
    message: str
    kind: str  # wanted, near-miss, chatter or off-topic
    expect: frozenset[str] = frozenset()
    reject: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Labelled:
    source: str  # whatever is made from one library is left out of a fit together with it
    skills: Sequence[Skill]
    cases: Sequence[Case]

    def of_kind(self, *kinds: str) -> list[Case]:
        return [case for case in self.cases if case.kind in kinds]


def suites(data: Path) -> list[Labelled]:
    return [_from_suite(suite) for suite in read_suites(data)]


def perspectives(*, held_out: bool = False) -> list[Labelled]:
    folders = sorted((DATA / "perspectives").glob("*/skills"))
    return [
        _from_folder(each.parent.name, each, [each.parent / "cases.jsonl"])
        for each in folders
        if each.parent.name.startswith(HELD_OUT) == held_out
    ]


def starter() -> Labelled:
    root = REPOSITORY / "skills"
    return _from_folder("starter", root, sorted(root.glob("*/evals/cases.jsonl")))


def namesakes() -> Labelled:
    """Products named after common words, and messages that use those words in another sense."""
    return _from_folder("namesakes", DATA / "namesakes/skills", [DATA / "namesakes/cases.jsonl"])


def pool(data: Path) -> list[Skill]:
    return list(map(parse, read_rows(data / "pool.jsonl.gz")))


def large(data: Path, libraries: Sequence[Labelled]) -> list[Labelled]:
    """The pool and the suites as one library, as `score.py --large` has it, once for each suite."""
    full = [each for each in libraries if each.source != "toole"]
    every = [*pool(data), *(skill for each in full for skill in each.skills)]
    skills = list({skill.id: skill for skill in every}.values())
    return [
        Labelled(
            each.source,
            skills,
            [*_spread(each, "wanted"), *_spread(each, "near-miss"), *each.of_kind("chatter")],
        )
        for each in full
    ]


def small(library: Labelled, size: int, count: int) -> Iterator[Labelled]:
    """Draw libraries of *size* skills. A message for a skill that is left out says nothing."""
    chance = random.Random(f"{library.source} {size}")
    asked_for = {name for case in library.cases for name in case.expect}
    skills = [skill for skill in library.skills if skill.id in asked_for]
    for _ in range(count if size < len(skills) else 0):
        some = chance.sample(skills, size)
        ids = {skill.id for skill in some}
        near = [case for case in library.of_kind("near-miss") if case.reject & ids]
        groups = (
            [c for c in library.cases if c.expect & ids],
            near,
            *map(library.of_kind, ("chatter", "off-topic")),
        )
        cases = [case for group in groups for case in sample(group, 6 * size + 2, chance)]
        yield Labelled(library.source, some, cases)


def thinned(library: Labelled) -> Labelled:
    """Cut each skill to its name and one sentence, as people write their first ones."""

    def thin(skill: Skill) -> Skill:
        made = described(skill.id, split_sentences(skill.description)[0])
        return replace(made, automatic=skill.automatic)

    return replace(library, skills=list(map(thin, library.skills)))


def twinned(library: Labelled) -> Labelled:
    """Give each skill a rival that says the same, as when two collections are installed."""

    def twin(skill: Skill) -> Skill:
        description = " ".join(reversed(split_sentences(skill.description)))
        made = described(f"my-{skill.id}", description, skill.body())
        return replace(made, automatic=skill.automatic)

    return replace(library, skills=[*library.skills, *map(twin, library.skills)])


def padded(library: Labelled, amount: float) -> Labelled:
    """Lengthen each skill with a share of text that says nothing, as a wordier author would."""
    chance = random.Random(f"{library.source} {amount}")

    def some(part: str, share: float) -> list[str]:
        return [each for each in PADDING[part] if chance.random() < share]

    def pad(skill: Skill) -> Skill:
        description = " ".join([skill.description, *some("descriptions", amount / 2)])
        uses = "".join(f"- {each}\n" for each in some("uses", amount / 3))
        parts = skill.body(), uses and f"## When to Use\n\n{uses}", *some("sections", amount)
        return described(skill.id, description, "\n" + "\n\n".join(parts))

    return replace(library, skills=list(map(pad, library.skills)))


def lone(data: Path, part: str) -> Iterator[Labelled]:
    """Pool skills that say what they are not for, each alone, with messages on both sides."""
    cases = defaultdict(list)
    for row in read_rows(DATA / "not-for.jsonl"):
        cases[row["skill"]].append(row)
    rows = [row for row in read_rows(data / "pool.jsonl.gz") if row["id"] in cases]
    for row in rows[LONE_PARTS.index(part) :: len(LONE_PARTS)]:
        skill = parse(row)
        names = frozenset([skill.id])
        own = [
            Case(each["message"], "wanted", expect=names)
            if each["wanted"]
            else Case(each["message"], "near-miss", reject=names)
            for each in cases[row["id"]]
        ]
        yield Labelled(part, [skill], own)


def two_requests(library: Labelled, count: int, chance: random.Random) -> list[Case]:
    wanted = library.of_kind("wanted")
    pairs = (chance.sample(wanted, 2) for _ in range(count))
    return [
        Case(join(a.message, chance.choice(JOINERS), b.message), "wanted", a.expect | b.expect)
        for a, b in pairs
    ]


def join(one: str, joiner: str, other: str) -> str:
    return (one.rstrip(".?!") if joiner in (". ", " and ") else one) + joiner + other


def described(name: str, description: str, body: str = "") -> Skill:
    name, description = (json.dumps(each, ensure_ascii=False) for each in (name, description))
    text = f"---\nname: {name}\ndescription: {description}\n---\n{body}"
    return parse({"id": "skill", "text": text})


def sample(cases: Sequence[Case], count: int, chance: random.Random) -> list[Case]:
    return chance.sample(cases, min(count, len(cases)))


def _spread(library: Labelled, kind: str) -> list[Case]:
    cases = library.of_kind(kind)
    return cases[:: max(1, len(cases) // 80)][:80]


def parse(row: Row) -> Skill:
    return parse_skill(row["text"].encode(), Path(row["id"], "SKILL.md"), Origin("home"))


def _from_suite(suite: Suite) -> Labelled:
    # Labels name folders, and two folders of one suite may declare the same name.
    skills = [replace(parse(row), id=row["id"]) for row in suite.skills]
    return Labelled(suite.name, skills, _cases(suite.cases))


def _from_folder(name: str, root: Path, case_files: Iterable[Path]) -> Labelled:
    files = sorted(root.glob("*/SKILL.md"))
    skills = [parse({"id": path.parent.name, "text": path.read_text("utf-8")}) for path in files]
    return Labelled(name, skills, _cases(row for file in case_files for row in read_rows(file)))


def _cases(rows: Iterable[Row]) -> list[Case]:
    return [
        Case(
            row["message"],
            row.get("kind")
            or ("wanted" if row["expect"] else "near-miss" if row["reject"] else "chatter"),
            frozenset(row["expect"]),
            frozenset(row.get("reject", ())),
        )
        for row in rows
    ]
