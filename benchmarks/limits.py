"""Each stated limit on input, just under it and far over, with memory and processor time capped.

Every case is a real command in a home of its own. Under its limit the input must work; over it,
the command must do what the docs say, and never end in a traceback.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import scratch
from sea.hosts.wiring import HookCommand
from sea.ops.daemon_client import DaemonClient
from sea.store.files.layout import Layout

MIB = 2**20
MEMORY_BYTES = 1024 * MIB
PROCESSOR_S = 60

HEAD = "---\nname: deploy\ndescription: Release the service to production.\n"
SKILL = "home/skills/deploy/SKILL.md"
SENTENCE = "Tag the build, then watch the canary for errors. "


@dataclass(frozen=True)
class Limit:
    name: str
    under: int
    over: int
    prepare: Callable[[int], object]  # writes the input of that size; the file "stdin" is piped in
    command: str
    works: str  # what the output has under the limit
    refuses: str  # and over it


def write(name: str, head: str, filler: str = " ", size: int = 0, tail: str = "") -> None:
    """Write *size* characters in all, a little at a time: a child's peak memory includes ours."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    block = filler * (MIB // len(filler))
    whole, rest = divmod(max(size - len(head) - len(tail), 0), len(block))
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines([head, *[block] * whole, block[:rest], tail])


def skill(filler: str, head: str = f"{HEAD}---\n", tail: str = "") -> Callable[[int], None]:
    return lambda size: write(SKILL, head, filler, size, tail)


def stdin(head: str, filler: str, tail: str = "") -> Callable[[int], None]:
    return lambda size: write("stdin", head, filler, size, tail)


def aliases(levels: int) -> None:
    """Each level repeats the last ten times."""
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(levels))
    write(SKILL, f"{HEAD}a0: &a0 {'x' * 20}\n{''.join(lines)}---\n")


def deep_skill(depth: int) -> None:
    Path(SKILL).unlink()
    write(f"home/skills/{'a/' * depth}SKILL.md", f"{HEAD}---\n")


def source(*, files: int = 0, size: int = 0) -> None:
    write("source/SKILL.md", HEAD.replace("deploy", "added") + "---\n")
    for number in range(files):
        Path(f"source/{number}").touch()
    with Path("source/large").open("wb") as file:
        file.truncate(size)


def history(size: int) -> None:
    line = json.dumps({"timestamp": "2026-03-01T09:00:00Z", "event_type": "activation"}) + "\n"
    write("home/skill-memory/deploy/activation-log.jsonl", "", line, size - size % len(line))
    write("home/skill-memory/deploy/state.json", '{"mutes": []}')


ROUTE, FOUND = "route /deploy --json", '"activated": ["deploy"]'
NOTE, CASES = "project/.memory/context/canary.md", "home/skills/deploy/evals/cases.jsonl"
CASE = '{"message": "/deploy", "expect": ["deploy"]}\n'
LIMITS = (
    Limit("skill file", 2 * MIB, 500 * MIB, skill(SENTENCE), ROUTE, FOUND, "2 MiB"),
    Limit("skill of headings", 2 * MIB, 50 * MIB, skill("# a\n"), ROUTE, FOUND, "2 MiB"),
    Limit(
        "skill of blank lines",
        2 * MIB,
        50 * MIB,
        skill("## When to use\nA" + "\n" * 5000),
        ROUTE,
        FOUND,
        "2 MiB",
    ),
    Limit("skill of one word", 2 * MIB, 50 * MIB, skill("a"), ROUTE, FOUND, "2 MiB"),
    Limit(
        "skill, searched",
        2 * MIB,
        50 * MIB,
        skill(SENTENCE),
        "search canary",
        "deploy",
        "Nothing matches",
    ),
    Limit(
        "front matter", 65_540, 2 * MIB, skill("a: b: c\n", HEAD, "\n---\n"), ROUTE, FOUND, "65,536"
    ),
    Limit(
        "YAML nesting",
        19,
        30_000,
        lambda n: write(SKILL, f"{HEAD}a: {'[' * n}{']' * n}\n---\n"),
        ROUTE,
        FOUND,
        "20 levels",
    ),
    Limit("YAML aliases", 4, 18, aliases, ROUTE, FOUND, "262,144"),
    Limit(
        "skill's name",
        256,
        60_000,
        lambda n: write(SKILL, f"---\nname: {'n' * n}\n---\nText."),
        "index",
        "1 skill",
        "256 characters",
    ),
    Limit("folder depth", 20, 500, deep_skill, ROUTE, FOUND, "20"),
    Limit("message", MIB, 500 * MIB, stdin("/deploy ", SENTENCE), "route - --json", FOUND, "1 MiB"),
    Limit(
        "batch line",
        MIB,
        500 * MIB,
        stdin('{"id": 1, "message": "/deploy ', SENTENCE, '"}\n'),
        "route --batch stdin",
        FOUND,
        "8 MiB",
    ),
    Limit(
        "hook's input",
        16 * MIB,
        500 * MIB,
        stdin('{"message": "/deploy ', SENTENCE, '"}'),
        "hook",
        '["deploy"]',
        "the limit is 16",
    ),
    Limit(
        "taught message",
        20_000,
        500 * MIB,
        stdin("", SENTENCE),
        "teach deploy - --json",
        '"changed": true',
        "8 MiB",
    ),
    Limit(
        "note, read",
        1_000_000,
        500 * MIB,
        lambda n: write(NOTE, "# Canary\n", SENTENCE, n),
        "note list",
        "canary",
        "1,000,000",
    ),
    Limit(
        "note, written",
        990_000,
        500 * MIB,
        stdin("", SENTENCE),
        "note add Canary - --json",
        '"written": true',
        "8 MiB",
    ),
    Limit(
        "evals file",
        64 * MIB,
        500 * MIB,
        lambda n: write(CASES, CASE, " " * 999 + "\n", n),
        "test",
        "1",
        "64 MiB",
    ),
    Limit(
        "added skill, files",
        19_998,
        60_000,
        lambda n: source(files=n),
        "add ../source",
        "added",
        "20,000",
    ),
    Limit(
        "added skill, bytes",
        255 * MIB,
        100_000 * MIB,
        lambda n: source(size=n),
        "add ../source",
        "added",
        "256",
    ),
    Limit("activation log", 8 * MIB - 1, 200 * MIB, history, "mute deploy", "is muted", "is muted"),
)


def capped() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_S, PROCESSOR_S))


def attempt(limit: Limit, size: int, expected: str) -> tuple[bool, str]:
    with scratch() as folder, tempfile.TemporaryFile() as output:
        os.chdir(folder)
        home = Layout(folder / "home")
        write(SKILL, f"{HEAD}---\n")
        write("stdin", "")
        Path("project/.git").mkdir(parents=True)
        limit.prepare(size)
        arguments = limit.command.replace("stdin", "../stdin").split()
        command = [sys.executable, "-I", "-m", "sea", *arguments]
        if limit.command == "hook":
            command, os.environ["SEA_PROBE"] = HookCommand.of("json", home.root).arguments, "1"
        with Path("stdin").open("rb") as given:
            streams = {"stdin": given, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd="project", preexec_fn=capped, **streams)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        DaemonClient(home).stop()
        os.chdir(folder.parent)
        output.seek(0)
        text = output.read().decode(errors="replace")
    sound = expected in text and "Traceback" not in text and process.returncode >= 0
    cost = f"{usage.ru_utime + usage.ru_stime:5.1f} s {usage.ru_maxrss // 1024:5} MB"
    return sound, cost if sound else f"{cost} FAILED: {text[-300:]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the limits whose names have one of these")
    words, failed = parser.parse_args().words or [""], False
    for limit in (each for each in LIMITS if any(word in each.name for word in words)):
        for size, expected in ((limit.under, limit.works), (limit.over, limit.refuses)):
            sound, line = attempt(limit, size, expected)
            print(f"{limit.name:22}{size:16,}  {line}", flush=True)
            failed |= not sound
    sys.exit(failed)


if __name__ == "__main__":
    main()
