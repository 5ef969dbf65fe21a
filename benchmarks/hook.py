"""What the hook costs the user, as a whole process, against `python -c pass` in a clean venv.

    python -m benchmarks.hook DATA [PART ...]

The parts are commands, latency, tools, busy, crowd, judge, memory, notes and start, or all.
They run in a scratch home, with 1,000 real skills as Claude Code's own.
"""

from __future__ import annotations

import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks.common import (
    DATA,
    Row,
    parser,
    read_suites,
    real_skills,
    scratch,
    write_skills,
)
from sea import hook
from sea.bundled import STARTER_SKILLS
from sea.engine import Engine
from sea.hosts.wiring import HookCommand
from sea.ops.daemon_client import DaemonClient
from sea.store import open_store
from sea.store.files.layout import Layout
from tests.servers.mock import MockServer

HOST = "claude-code"
SKILLS = 1000
PAUSE_S = 0.03  # between runs, or the recording of one message would slow the baseline
SETTLING_S = 2
JUDGE_S = 3
MEMORY_MESSAGES = 50_000

_sessions = count()


@dataclass(frozen=True)
class Bench:
    home: Layout
    project: Path
    python: Path  # of the clean virtual environment
    cases: list[Row]

    @property
    def command(self) -> HookCommand:
        return HookCommand.of(HOST, self.home.root)

    @property
    def daemon(self) -> DaemonClient:
        return DaemonClient(self.home)

    def payload(self, message: str, session: object = None) -> bytes:
        """By default each message opens a conversation, so that no injection is skipped."""
        session = next(_sessions) if session is None else session
        fields = {"session_id": str(session), "cwd": str(self.project), "prompt": message}
        return json.dumps({**fields, "hook_event_name": "UserPromptSubmit"}).encode()

    def send(self, message: str, session: object = None) -> str:
        """Run the installed command as a host does, through the shell."""
        return run(["/bin/sh", "-c", self.command.shell()], self.payload(message, session))

    def bare(self, message: str) -> str:
        return run([str(self.python), "-c", "pass"], self.payload(message))

    def messages(self, number: int) -> list[str]:
        return [case["message"] for case, _ in zip(cycle(self.cases), range(number), strict=False)]

    def warm_up(self) -> None:
        self.daemon.start()
        for case in self.cases[-10:]:  # not those that are timed, whose skills would be cached
            self.send(case["message"])
        self.await_rest()
        status = self.daemon.status()
        assert status and status.model and not status.libraries[0].indexing, status
        self.failures()  # starting is measured apart

    def await_rest(self) -> None:
        """Wait until the daemon has indexed and recorded the library."""
        time.sleep(SETTLING_S)
        while (status := self.daemon.status()) and status.libraries[0].indexing:
            time.sleep(0.1)

    def failures(self) -> list[str]:
        """Return the last failure since this was last asked, if there was one."""
        with closing(open_store(self.home)) as store:
            found = [each.last_failure.cause for each in store.host_activity() if each.last_failure]
        (self.home.run / f"failure-{HOST}").unlink(missing_ok=True)
        return found


def run(command: Sequence[str], stdin: bytes) -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout.decode()


@contextmanager
def bench(data: Path) -> Iterator[Bench]:
    with scratch() as folder:
        skills = real_skills(data, SKILLS)
        write_skills(skills, folder / "user/.claude/skills")
        (folder / "project/.git").mkdir(parents=True)
        venv.create(folder / "clean", symlinks=True)
        with Engine(host=HOST, project=folder / "project") as sea:
            sea.refresh(record=True)
        cases = [case for s in read_suites(data) if s.name != "toole" for case in s.cases]
        random.Random(0).shuffle(cases)
        made = Bench(
            Layout(folder / "home"), folder / "project", folder / "clean/bin/python", cases
        )
        try:
            yield made
        finally:
            made.daemon.stop()


def print_row(*cells: object) -> None:
    """As in the tables of docs/benchmarks/speed.md."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(
    bench: Bench, sides: Mapping[str, Callable[[str], str]], number: int, pause_s: float = PAUSE_S
) -> dict[str, list[float]]:
    """Time each side on each message in turn. Bare Python comes first, and is the measure."""
    if not next(iter(sides)).startswith("python"):
        sides = {"python -c pass": bench.bare, **sides}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    answered = dict.fromkeys(sides, 0)
    for message in bench.messages(number):
        for name, side in sides.items():
            time.sleep(pause_s)
            start = time.perf_counter()
            answered[name] += bool(side(message))
            seconds[name].append(time.perf_counter() - start)
    base = statistics.median(next(iter(seconds.values())))
    for name, times in seconds.items():
        median, tail = statistics.median(times), sorted(times)[int(0.99 * (number - 1) + 0.5)]
        cells = [f"{1000 * each:.1f} ms, {each / base:.2f}×" for each in (median, tail)]
        print_row(name, number, answered[name], *cells)
    print(f"  failures: {bench.failures() or 'none'}")
    return seconds


def latency(bench: Bench) -> None:
    program = [str(Path(sys.executable).with_name("sea-hook")), *bench.command.arguments[4:]]
    bench.warm_up()
    sides = {
        "the installed command": bench.send,
        "the same with no shell": lambda text: run(bench.command.arguments, bench.payload(text)),
        "sea-hook": lambda text: run(program, bench.payload(text)),
    }
    compare(bench, sides, 300)


def tools(bench: Bench) -> None:
    """Tool calls that bring nothing, against `python -I -S`. Both start through a shell or not."""
    bench.warm_up()
    common = {"session_id": "work", "cwd": str(bench.project), "hook_event_name": "PostToolUse"}
    source = str(bench.project / "src/app/models.py")

    def call(tool: str, arguments: object, result_bytes: int = 4000) -> bytes:
        result = {"stdout": "x = 1\n" * (result_bytes // 6)}
        fields = {"tool_name": tool, "tool_input": arguments, "tool_response": result}
        return json.dumps(common | fields).encode()

    read, long = (call("Read", {"file_path": source}, size) for size in (4000, 1 << 20))
    build = call("Bash", {"command": "cd app && npm run build 2>&1 | tail -20"})
    event = {"event": "tool", "conversation": "work", "cwd": common["cwd"], "paths": [source]}
    own, gateway = bench.command.arguments, HookCommand.of("json", bench.home.root).arguments
    bare = [sys.executable, "-I", "-S", "-c", "pass"]

    def side(command: Sequence[str], payload: bytes) -> Callable[[str], str]:
        return lambda _: run(command, payload).removeprefix('{"context":"","activated":[]}\n')

    sides = {
        "python -I -S": side(bare, b""),
        "a read of a source file": side(own, read),
        "a build command": side(own, build),
        "a read through sea-hook json": side(gateway, json.dumps(event).encode()),
    }
    sides["a read through sea-hook json"]("")  # which loads the gateway's library
    compare(bench, sides, 150)
    sides = {
        "python -I -S, through sh": side(["/bin/sh", "-c", f"{shlex.join(bare)}; exit 0"], b""),
        "a read, through sh": side(["/bin/sh", "-c", bench.command.shell("any")], read),
    }
    compare(bench, sides, 150)
    reading = [*bare[:-1], "open(0, 'rb').read()"]
    sides = {
        "python -I -S, reading 1 MB": side(reading, long),
        "a read with a result of 1 MB": side(own, long),
    }
    compare(bench, sides, 50)
    bench.daemon.stop()
    for title in ("with no daemon, the call that starts one", "the next call"):
        began = time.perf_counter()
        run(own, read)
        print(f"  {title}: {1000 * (time.perf_counter() - began):.1f} ms")
    while not bench.daemon.status():
        time.sleep(0.1)


def commands(bench: Bench) -> None:
    """`sea list` and `sea mute` with no daemon, on the starter skills and on the 1,000."""
    bench.daemon.stop()
    sea = str(Path(sys.executable).with_name("sea"))
    with Engine() as engine:
        name = engine.library.skills[0].id

    def side(*arguments: str) -> Callable[[str], str]:
        return lambda _: run([sea, *arguments], b"")

    small = bench.project.with_name("starters")
    shutil.copytree(STARTER_SKILLS, small / "skills")
    starters = ("--home", str(small), "--skills", str(small / "skills"))
    sides = {
        "sea list, 12 skills": side(*starters, "list"),
        "sea mute, 12 skills": side(*starters, "mute", "debug"),
        "sea list, 1,000 skills": side("list"),
        "sea mute, 1,000 skills": side("mute", name),
    }
    compare(bench, sides, 15)
    run([sea, "unmute", name], b"")


def busy(bench: Bench) -> None:
    """With pauses long enough for the daemon to go on embedding passages for recall."""
    bench.warm_up()
    compare(bench, {"while passages are embedded": bench.send}, 40, pause_s=0.2)


def start(bench: Bench) -> None:
    with Engine(host=HOST, project=bench.project) as sea:
        decisions = map(sea.route, bench.messages(200))
        found = (each for each in decisions if each.activated and each.candidates[0].score > 0.9)
        sure = list(islice(found, 5))
    for title, forget in (("indexed", False), ("never indexed", True)):
        got, seconds = 0, []
        for decision in sure:
            bench.daemon.stop()
            if forget:
                shutil.rmtree(bench.home.root)
            began = time.perf_counter()
            got += decision.activated[0] in bench.send(decision.message)
            seconds.append(time.perf_counter() - began)
        times = (f"{each:.2f} s" for each in (statistics.median(seconds), max(seconds)))
        print_row(title, f"{got} of {len(seconds)}", *times)
        print(f"  failures: {bench.failures() or 'none'}")


def crowd(bench: Bench) -> None:
    """Each conversation must get, beside seven others, exactly what it gets alone."""
    bench.warm_up()
    requests = bench.messages(8 * 12)
    scripts = [
        [said for request in requests[place::8] for said in (request, "and the same for staging?")]
        for place in range(8)
    ]

    def converse(script: list[str]) -> list[str]:
        session = next(_sessions)
        return [bench.send(message, session) for message in script]

    alone = list(map(converse, scripts))
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(converse, scripts))
    pairs = [pair for both in zip(alone, together, strict=True) for pair in zip(*both, strict=True)]
    print(
        f"  {sum(one != other for one, other in pairs)} of {len(pairs)} answers differ "
        f"({sum(bool(one) for one, _ in pairs)} inject); failures: {bench.failures() or 'none'}"
    )


def judge(bench: Bench) -> None:
    """The stand-in only takes time. A second home, alike but for the judge, runs beside it."""
    judged = replace(bench, home=Layout(bench.home.root.with_name("judged")))
    bench.daemon.stop()
    shutil.copytree(bench.home.root, judged.home.root, symlinks=True)
    with closing(MockServer()) as server:
        server.answer = lambda request: server.pause(JUDGE_S) or {"score": 0.5}
        judged.home.config.write_text(server.settings(when="after"))
        try:
            bench.warm_up()
            judged.warm_up()
            compare(bench, {"no judge": bench.send, "a 3 s judge, after": judged.send}, 100)
        finally:
            judged.daemon.stop()
        print(f"  the judge was called {len(server.requests)} times")


def notes(bench: Bench) -> None:
    """1,000 notes, made of the skills' descriptions. The conversation has had its opening."""
    with Engine(host=HOST, project=bench.project) as sea:
        for skill, category in zip(sea.library.skills, cycle(("gotchas", "patterns"))):
            path = bench.project / ".memory" / category / f"{skill.folder.name}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"## On {skill.id}\n\n{skill.description}\n", encoding="utf-8")
        list(sea.memory().catch_up(at_once=SKILLS, skills=False))
    bench.warm_up()
    sides = {
        "1,000 notes, a conversation's first": bench.send,
        "1,000 notes, a later message": lambda text: bench.send(text, "a"),
    }
    compare(bench, sides, 100)
    shutil.rmtree(bench.project / ".memory")


def memory(bench: Bench) -> None:
    """The hook's own requests, without a process for each. Every message has a new word.

    One in sixteen is for a skill. The rest are short, or this would take a quarter of an hour.
    """
    ordinary = json.loads((DATA / "ordinary.json").read_bytes())
    said = [*ordinary["chatter"], *ordinary["requests"][:100]]
    random.Random(0).shuffle(said)
    requests = bench.messages(300)
    bench.warm_up()
    address, pid = hook.Address(str(bench.home.run)), bench.daemon.pid()
    head = hook.surroundings(HOST) + b"\0\0"

    def is_refused(number: int) -> bool:
        text = said[number % len(said)] if number % 16 else requests[number // 16 % len(requests)]
        message = f"{text} {number}"
        payload = bench.payload(message, f"long-{number // 10}")
        with closing(address.connect()) as link:
            done, _ = address.exchange(link, f"/hook/{HOST}?turn={number}&ms=5000", head + payload)
            address.send(link, f"/taken/{number}")
        return not done

    step = MEMORY_MESSAGES // 10
    with ThreadPoolExecutor(3) as pool:
        for sent in range(step, MEMORY_MESSAGES + 1, step):
            refused = sum(pool.map(is_refused, range(sent - step, sent)))
            resident_mb = int(run(["ps", "-o", "rss=", "-p", str(pid)], b"")) / 1024
            print_row(f"{sent:,}", f"{resident_mb:.1f} MB", refused)


# In the order in which they can share a home: the last one deletes it.
PARTS = {
    each.__name__: each
    for each in (commands, latency, tools, busy, crowd, judge, memory, notes, start)
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", metavar="PART")
    given = arguments.parse_args()
    if unknown := set(given.parts) - PARTS.keys():
        arguments.error(f"no such part: {', '.join(unknown)}")
    with bench(given.data) as made:
        for name in filter((given.parts or PARTS).__contains__, PARTS):
            print(f"{name} (load average {os.getloadavg()[0]:.1f})", flush=True)
            began = time.monotonic()
            PARTS[name](made)
            print(f"  took {time.monotonic() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
