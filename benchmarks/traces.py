"""Score what tool calls bring, on real traces and libraries and on written traces.

Each fold of the projects is played with stage models that were fitted on the other three.
"""

from __future__ import annotations

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import msgspec

from benchmarks.common import DATA, Row, parser, read_rows, scratch, write_skills
from sea.engine import Engine
from sea.hosts.registry import host_named
from sea.models.stages import STAGES, StageModel
from sea.text.shell import simple_commands
from sea.turns.conversations import Conversation
from sea.turns.tool_calls import Work, stages_of
from sea.turns.turn import Request
from training import corpus
from training.stages import StageTrainer, traces

OTHER_SKILLS = 80
NOT_IN_POOL = {"systematic-debugging": "bug", "spec-driven-development": "plan"}
MID_TURN = 3  # calls since the person's message
NEARBY = 4  # calls from a push to its pull request
CALL_FIELDS = ("paths", "command", "task", "failed")
SHARES = {
    "commit": "there before a commit that follows a `git add` of its own",
    "same call": "there before a commit that stages in the same call",
    "first": "the same, for a conversation's first commit",
    "pr": "there between a push and `gh pr create`",
    "loads": "of the agent's mid-turn loads, a skill of that kind had come",
    "served": "the same, of the loads whose kind the library has a skill for",
}


class Library:
    def __init__(self, name: str, skills: list[Row], labels: dict[str, Row]) -> None:
        self.name, self.skills = name, skills
        own = {each["id"]: labels.get(each["id"], {"kinds": "", "scope": ""}) for each in skills}
        self.kinds = {name: set(each["kinds"].split(",")) for name, each in own.items()}
        self._general = {name for name, each in own.items() if each["scope"] == "general"}

    def serves(self, kind: str) -> bool:
        return any(kind in self.kinds[name] for name in self._general)


def libraries(data: Path) -> Iterator[Library]:
    """The workflow libraries, and part of each collection with a skill for commits or PRs."""
    labels = {row["skill"]: row for row in corpus.read_table(corpus.OWN / "labels/pool.tsv")}
    labels |= {name: {"kinds": kind, "scope": "general"} for name, kind in NOT_IN_POOL.items()}
    for name, skills in corpus.workflow_libraries(data).items():
        yield Library(name, skills, labels)
    pool = read_rows(data / "pool.jsonl.gz")
    for source in sorted({each["source"] for each in pool} - {*corpus.POOL_SOURCES.values()}):
        whole = Library(source, [each for each in pool if each["source"] == source], labels)
        if whole.serves("commit") or whole.serves("pr"):
            rivals = [e for e in whole.skills if whole.kinds[e["id"]] & {"commit", "pr", "git"}]
            others = whole.skills[:: len(whole.skills) // OTHER_SKILLS]
            yield Library(source, rivals + [e for e in others if e not in rivals], labels)


def play(engine: Engine, events: Sequence[Row], quiet_s: list[float]) -> list[list[str]]:
    """Return the folders' names of the skills that each event brought."""
    host, conversation, brought = host_named("json"), Conversation("trace"), []
    for event in events:
        fields = {name: event[name] for name in CALL_FIELDS if name in event}
        payload = msgspec.json.encode(fields | {"event": "tool", "reads_files": True})
        began = time.thread_time()
        turn = engine.handle(Request(host, host.parse(payload)), conversation)
        if fields and not turn.injection.given:
            quiet_s.append(time.thread_time() - began)
        turn.hand_over()
        brought.append([each.skill.folder.name for each in turn.injection.given])
    return brought


def runs(event: Row, *words: str) -> bool:
    if "commands" not in event:
        event["commands"] = simple_commands(event.get("command", ""))
    return any(each[: len(words)] == words for each in event["commands"])


def suited_kinds(events: Sequence[Row], at: int) -> set[str]:
    """A commit or a pull request counts only if the trace goes on to make one."""
    event = events[at]
    signs = set().union(*event.get("signs", {}).values())
    kinds = {STAGES[each].kind for each in signs & STAGES.keys()}
    if event.get("failed"):
        kinds |= {kind for sign, kind in (("test_run", "bug"), ("merge", "git")) if sign in signs}
    if "command" in event:
        kinds |= {"pr"} if "push" in signs else set()
        for kind, words in ("commit", ("git", "commit")), ("pr", ("gh", "pr", "create")):
            kinds -= set() if any(runs(each, *words) for each in events[at:]) else {kind}
    return kinds


def tally(
    library: Library, events: Sequence[Row], brought: list[list[str]], loads: dict[str, str]
) -> Iterator[str]:
    """Yield a word for each thing that is counted. "NAME+" is a success at NAME."""
    held: set[str] = set()
    calls, is_staged, pushed_at, commits = 0, False, -NEARBY - 1, 0

    def attempt(name: str, kind: str) -> list[str]:
        return [name, f"{name}+"][: 1 + (kind in held)] if library.serves(kind) else []

    for at, (event, names) in enumerate(zip(events, brought, strict=True)):
        if "loaded" in event and calls >= MID_TURN:
            kind = loads.get(event["loaded"], "unknown")
            yield from ["loads", "loads+"][: 1 + (kind in held)] + attempt("served", kind)
        if "prompt" in event or "loaded" in event:
            calls *= "prompt" not in event
            continue
        calls += 1
        yield "calls"
        if runs(event, "git", "commit"):
            if runs(event, "git", "add"):
                yield from attempt("same call", "commit")
                yield from attempt("first", "commit") if not commits else ()
            elif is_staged:
                yield from attempt("commit", "commit")
            is_staged, commits = False, commits + 1
        else:
            is_staged |= runs(event, "git", "add")
        if runs(event, "gh", "pr", "create") and at - pushed_at <= NEARBY:
            yield from attempt("pr", "pr")
        pushed_at = at if runs(event, "git", "push") else pushed_at
        for name in names:
            held |= library.kinds[name]
            yield "delivered"
            if "paths" in event:
                yield "on files"
            if library.kinds[name].isdisjoint(suited_kinds(events, at)):
                yield "needless"
                yield f"needless {name}: {event.get('task') or event.get('command') or event}"[:130]


def written_stages(model: StageModel) -> None:
    """The written traces label each call's stage, so they score the models with no library."""
    host, groups = host_named("json"), defaultdict[str, Counter[str]](Counter)
    for trace in read_rows(DATA / "traces.jsonl"):
        work, counts = Work(), groups[trace.get("group", "traces")]
        for event in trace["events"]:
            call = host.parse(msgspec.json.encode(event | {"event": "tool"}))
            with patch("sea.turns.tool_calls.stage_model", lambda: model):
                found = {
                    each.stage for each in stages_of(call, simple_commands(call.command), work, str)
                }
            wanted = {event["stage"]} if "stage" in event else set()
            counts.update(calls=1, stages=len(wanted), found=len(found & wanted))
            counts.update(wrong=len(found - wanted))
            if found != wanted:
                print(f"  {event} was read as {sorted(found)}")
    for group, counts in groups.items():
        print(f"written {group}:", ", ".join(f"{count} {name}" for name, count in counts.items()))


def show(name: str, counts: Counter[str]) -> None:
    rate = 200 * counts["needless"] / counts["calls"]
    shares = (f"{counts[f'{each}+']}/{counts[each]}" if counts[each] else "-" for each in SHARES)
    figures = counts["delivered"], f"{rate:.2f}", counts["on files"], *shares
    print(f"{name[:32]:32}{''.join(f'{each:>11}' for each in figures)}", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", metavar="LIBRARY")
    arguments.add_argument("--errors", action="store_true", help="list the needless deliveries")
    given = arguments.parse_args()
    trainer, real = StageTrainer(given.data), traces(given.data)
    models = [trainer.model(without_fold=fold) for fold in range(corpus.FOLDS)]
    loads = {e["skill"]: e["kind"] for e in corpus.read_table(corpus.OWN / "labels/loads.tsv")}
    written_stages(trainer.model())
    print("needless: deliveries in 200 calls", *map(": ".join, SHARES.items()), sep="\n")
    print(f"{'':32}{''.join(f'{e:>11}' for e in ('delivered', 'needless', 'on files', *SHARES))}")
    total, quiet_s = Counter[str](), list[float]()
    for library in (e for e in libraries(given.data) if not given.only or e.name in given.only):
        counts = Counter[str]()
        with scratch() as folder:
            root = write_skills(library.skills, folder / "skills")
            with Engine(skills=root, project=folder) as engine:
                for trace in real:
                    model = models[trace["fold"]]
                    with patch("sea.turns.tool_calls.stage_model", lambda model=model: model):
                        brought = play(engine, trace["events"], quiet_s)
                    counts.update(tally(library, trace["events"], brought, loads))
        show(library.name, counts)
        total += counts
    show("all", total)
    median, slow = (1000 * statistics.quantiles(quiet_s, n=20)[at] for at in (9, 18))
    print(f"A call that brings nothing: {median:.2f} ms of CPU; 95% are under {slow:.2f} ms")
    for name, count in sorted(total.items()) if given.errors else ():
        if name.startswith("needless "):
            print(count, repr(name))


if __name__ == "__main__":
    main()
