"""The cost of edit impact, doctor, overlap and replay, and how much doctor and impact catch.

python -m benchmarks.authoring DATA {impact,memory,replay,spoil}
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path

from benchmarks import common
from benchmarks.common import Row, Suite
from sea.config import RoutingSettings
from sea.engine import Engine
from sea.index.progress import no_progress
from sea.ops.doctor import check_skill, library_findings
from sea.ops.impact import ImpactAnalyzer, record_impacts
from sea.ops.offline_router import OfflineRouting
from sea.ops.skill_checks import Finding, check_duplicates
from sea.ops.versions import VersionText
from sea.skills.skill import Skill
from sea.text.frontmatter import set_keys

VAGUE = (
    "Helps with various tasks and provides useful assistance whenever the user needs it.",
    "A collection of tips, patterns and advice for doing things properly in day-to-day projects.",
    "Use this skill for any coding, writing or analysis job, before anything else.",
)
# Each takes the skill, and one from another library.
SPOILERS: dict[str, Callable[[Skill, str, random.Random], str]] = {
    "its first three words": lambda skill, _, __: " ".join(skill.description.split()[:3]),
    "its first eight words": lambda skill, _, __: " ".join(skill.description.split()[:8]),
    "a vague sentence": lambda _, __, chance: chance.choice(VAGUE),
    "an unrelated skill's": lambda _, stranger, __: stranger,
}
SIBLINGS = "a sibling's, added to its own"


def write_cases(root: Path, cases: Iterable[Row]) -> None:
    """Put each case with the skill that it expects, or else with the first."""
    first = min(root.iterdir())
    for case in cases:
        folder = (root / case["expect"][0] if case["expect"] else first) / "evals"
        folder.mkdir(exist_ok=True)
        with (folder / "cases.jsonl").open("a", encoding="utf-8") as file:
            print(
                json.dumps({key: case[key] for key in ("message", "expect", "reject")}), file=file
            )


def describe(skill: Skill, description: str) -> None:
    skill.path.write_bytes(set_keys(skill.read_bytes(), {"description": description}))


def impact_cost(data: Path) -> None:
    skills = common.real_skills(data, 1000)
    ids = {skill["id"] for skill in skills}
    cases = {
        # The space keeps the vector out of reach of the kept ones, and changes no token.
        f"{case['message']} ": [name for name in case["expect"] if name in ids]
        for suite in common.read_suites(data)
        for case in suite.cases
    }
    chosen = sorted(cases, key=lambda message: not cases[message])[:2000]
    with common.scratch(keep_vectors=False) as folder:
        common.copy_kept_vectors(folder / "home/cache/vectors.sqlite")
        root = common.write_skills(skills, folder / "home/skills")
        write_cases(root, ({"message": m, "expect": cases[m], "reject": []} for m in chosen))
        with Engine(project=folder / "user") as sea:
            sea.refresh(record=True)
            print(f"{len(sea.library.skills):,} skills, {len(chosen):,} examples, in CPU time")
            for label, message in zip(("the first edit", "a later edit"), chosen, strict=False):
                describe(sea.library.find(cases[message][0]), f"{VAGUE[0]} ({label})")
                changes, router = sea.refresh(record=True), sea.router()
                start = time.process_time()
                (impact,) = record_impacts(sea, changes).values()
                middle = time.process_time()
                for each in chosen:
                    router.decide(each)
                routing = time.process_time() - middle
                common.report_ratio(f"impact of {label} / routing", [middle - start], [routing])
                print(f"  {impact.summary}")


def peak_of(*arguments: object, cwd: Path) -> tuple[float, float, str]:
    """Run `sea`, and return its peak memory in MB, its CPU seconds and its output."""
    # A small parent starts it, since a child's peak begins at the size of what forked it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL);"
        "u = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(u.ru_maxrss, u.ru_utime + u.ru_stime)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "sea", *map(str, arguments)]
    output = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout
    answer, _, usage = output.rstrip().rpartition("\n")
    peak, seconds = map(float, usage.split())
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6, seconds, answer


def memory(data: Path) -> None:
    with common.scratch() as folder:
        common.write_skills(common.real_skills(data, 6700), folder / "home/skills")
        peak, seconds, _ = peak_of("route", "hello", cwd=folder / "user")
        print(f"indexing, with the vectors kept: {peak:.0f} MB, {seconds:.0f} s of CPU")
        for name, key in (("overlap", "pairs"), ("doctor", "findings")):
            peak, seconds, answer = peak_of(name, "--json", cwd=folder / "user")
            report = json.loads(answer)
            print(f"{name}: {peak:.0f} MB, {seconds:.0f} s of CPU, {len(report[key]):,} {key}")
        print(f"{report['skills']:,} skills;", dict(Counter(f["kind"] for f in report["findings"])))
        print(report["sound"][0])


def write_transcript(path: Path, messages: Sequence[str], size: int) -> None:
    """One Claude Code conversation in which, as in real ones, tools' output is most of it."""
    output = [{"type": "tool_result", "content": "x = compute(y)  # a line of a file\n" * 300}]
    with path.open("w", encoding="utf-8") as file:
        for message in cycle(messages):
            for content in (message, *[output] * 30):
                row = {"type": "user", "sessionId": "one", "message": {"content": content}}
                print(json.dumps(row), file=file)
            if file.tell() >= size:
                return


def replay_memory(data: Path) -> None:
    (suite,) = common.read_suites(data, ["coding"])
    messages = [case["message"] for case in suite.cases]
    with common.scratch() as folder:
        common.write_skills(suite.skills, folder / "home/skills")
        peak_of("route", "hello", cwd=folder / "user")
        for megabytes in (5, 50, 500):
            write_transcript(folder / "talk.jsonl", messages, megabytes * 10**6)
            options = "--json", "--host", "claude-code", folder / "talk.jsonl"
            peak, seconds, answer = peak_of("replay", *options, cwd=folder / "user")
            read = json.loads(answer)["messages"]
            print(f"{megabytes:4} MB, {read:5,} messages: {peak:.0f} MB, {seconds:.0f} s of CPU")


def spoil(data: Path) -> None:
    chance = random.Random(0)
    suites = [suite for suite in common.read_suites(data) if suite.name != "toole"]
    tested = sorted({(s.name, c["expect"][0]) for s in suites for c in s.cases if c["expect"]})
    victims = dict(zip(chance.sample(tested, 50), cycle([*SPOILERS, SIBLINGS])))
    caught: Counter[tuple[str, str]] = Counter()
    stranger = "Plan a week of vegetarian dinners, with recipes and a shopping list."
    for suite in suites:
        own = {name: way for (library, name), way in victims.items() if library == suite.name}
        stranger = spoil_library(suite, own, stranger, chance, caught)
    print(f"\n{'description replaced by':32} doctor  impact  either  (of 10)")
    for way in (*SPOILERS, SIBLINGS):
        print(f"{way:32}", *(f"{caught[way, by]:6} " for by in ("doctor", "impact", "either")))
    for by in ("doctor", "impact", "either"):
        print(f"{by}: {sum(caught[way, by] for way in (*SPOILERS, SIBLINGS))} of 50")
    print(f"a harmless line in the body was called harmful: {caught['harmless', 'impact']} of 10")


def spoil_library(
    suite: Suite,
    victims: dict[str, str],
    stranger: str,
    chance: random.Random,
    caught: Counter[tuple[str, str]],
) -> str:
    """Spoil each victim alone, and return a description for the next library to borrow."""
    with common.scratch() as folder, Engine(project=folder / "user") as sea:
        write_cases(common.write_skills(suite.skills, sea.home.skills), suite.cases)
        healthy = library_findings(sea)
        kinds = Counter(each.kind for each in healthy)
        print(f"{suite.name:11}{len(suite.skills):4} skills, untouched: {dict(kinds)}", flush=True)
        known = {(each.kind, each.skills) for each in healthy}
        assessor = ImpactAnalyzer(sea)  # one for all, so that the untouched library is routed once
        for name, way in victims.items():
            skill = sea.library.find(str(sea.home.skills / name))
            original = skill.read_bytes()
            sibling = chance.choice([each for each in sea.library if each.id != skill.id])
            if way == SIBLINGS:
                description = f"{skill.description} {sibling.description}"
                harmless = original + b"\nLast reviewed in March.\n"
                caught["harmless", "impact"] += does_harm(assessor, skill, original, harmless)
            else:
                description = SPOILERS[way](skill, stranger, chance)
            spoiled = set_keys(original, {"description": description})
            by_impact = does_harm(assessor, skill, original, spoiled)
            skill.path.write_bytes(spoiled)
            by_doctor = any((f.kind, f.skills) not in known for f in findings_on(sea, skill.key))
            skill.path.write_bytes(original)
            sea.refresh()
            caught.update({(way, "doctor"): by_doctor, (way, "impact"): by_impact})
            caught[way, "either"] += by_doctor or by_impact
        return chance.choice(sea.library.skills).description


def does_harm(assessor: ImpactAnalyzer, skill: Skill, old: bytes, new: bytes) -> bool:
    return assessor.impact(skill, VersionText("old", old), VersionText("new", new)).is_harmful


def findings_on(sea: Engine, key: str) -> list[Finding]:
    """Run those of doctor's checks that a description bears on, for one skill."""
    sea.refresh()
    index = sea.router().index
    router, row = OfflineRouting(sea, RoutingSettings()).router(index), index.rows[key]
    skill = index.skills[row]
    duplicates = [f for f in check_duplicates(router, no_progress) if skill.id in f.skills]
    return [*duplicates, *check_skill(router, skill, index.overrides[row])]


PARTS = {"impact": impact_cost, "memory": memory, "replay": replay_memory, "spoil": spoil}

if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("part", choices=PARTS)
    arguments = parser.parse_args()
    PARTS[arguments.part](arguments.data.resolve())
