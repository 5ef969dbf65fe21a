"""Eight conversations, while skills and notes are changed and the daemon is killed at random.

Hooks, commands and the daemon are real processes. The seed fixes what each actor does and how long
it pauses; how they interleave is up to the machine.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.common import REPOSITORY, scratch
from benchmarks.soak_checks import CHECKS, Command, Message, Record, Write, unlogged
from sea import hook
from sea.hosts.wiring import HookCommand
from sea.ops.daemon_client import DaemonClient
from sea.store.files.layout import Layout

CONVERSATIONS = 8
OPERATORS = 3
LONGEST_WAIT_S = 120  # for what should take a moment; it only keeps a hang from lasting

MESSAGES = {
    "code-review": "review this pull request before I merge it",
    "commit-message": "write a commit message for the staged changes",
    "database-migration": "add a column to the users table with a schema migration",
    "debug": "help me debug this crash, I can't find the cause",
    "dependency-upgrade": "upgrade our outdated dependencies to their latest versions",
    "deploy": "deploy the service to production",
    "flaky-tests": "this test passes and fails at random in CI",
    "release-notes": "write the release notes for this version",
    "rollback": "the release broke prod, back it out",
}
ASIDES = ("thanks", "and what about the second one?", "what is the capital of Peru")


class Soak:
    """One run, in a home that holds the starter skills."""

    def __init__(self, home: Layout, project: Path, *, seed: int, deadline_ms: int) -> None:
        self.record = Record(home.root, project, deadline_ms)
        self._home, self._seed = home, seed
        self._daemon = DaemonClient(home)
        self._over = threading.Event()
        self._served = threading.Event()  # since the last kill
        home.config.write_text(f"[routing]\ndeadline_ms = {deadline_ms}\n")
        (project / ".git").mkdir(parents=True, exist_ok=True)
        self._hook = HookCommand.of("json", home.root).arguments
        self._gave_up = self._run(self._hook, b"", env=os.environ | {hook.INSIDE: "1"}).stdout

    def run(self, seconds: float, *, hasty_kills: float) -> Record:
        """Go on for *seconds*, and until every act has been done and two daemons killed.

        *hasty_kills* is the share of kills that may hit a daemon before it has answered anything.
        """
        for arguments in (
            ["index"],
            ["note", "add", "Shared", "All add to it."],
            ["daemon", "start"],
        ):
            assert self.command(*arguments, as_json=False) is not None, self.record.commands
        until = time.monotonic() + seconds
        try:
            with ThreadPoolExecutor(CONVERSATIONS + OPERATORS + 1) as pool:
                try:
                    talks = [pool.submit(self._converse, n) for n in range(CONVERSATIONS)]
                    work = [pool.submit(Operator(self, n).work, until) for n in range(OPERATORS)]
                    pool.submit(self._kill, until, hasty_kills).result()
                    for each in work:
                        each.result()
                    self._served.wait(hook.MAX_BACKOFF_S)
                finally:
                    self._over.set()
            for each in talks:
                each.result()
            self._await_last_edits()
        finally:
            self._daemon.stop()
        return self.record

    def chance(self, actor: str) -> random.Random:
        return random.Random(f"{self._seed} {actor}")

    def command(self, *arguments: str, as_json: bool = True) -> dict | None:
        """Return what the command reported, or None if it failed."""
        done = self._run([sys.executable, "-I", "-m", "sea", *arguments, *["--json"] * as_json])
        self.record.commands.append(Command(arguments, done.returncode, done.stderr.decode()))
        return None if done.returncode else json.loads(done.stdout) if as_json else {}

    def _run(
        self, command: list[str], stdin: bytes = b"", **options
    ) -> subprocess.CompletedProcess:
        return subprocess.run(
            command,
            input=stdin,
            cwd=self.record.project,
            capture_output=True,
            timeout=LONGEST_WAIT_S,
            check=False,
            **options,
        )

    def _converse(self, number: int) -> None:
        chance, turn = self.chance(f"conversation {number}"), 0
        who = {"conversation": number, "agent": f"agent-{number % 3}", "keeps_context": number < 4}
        while not self._over.wait(chance.uniform(0.05, 1)):
            turn += 1
            if chance.random() < 0.1:
                self._send("", who | {"event": chance.choice(["compact", "end"])})
            else:  # no two messages are the same, so each hash in a log stands for one
                text = f"{chance.choice([*MESSAGES.values(), *ASIDES])} ({number}.{turn})"
                self._send(text, who | {"message": text})

    def _send(self, text: str, payload: dict) -> None:
        began = time.monotonic()
        done = self._run(self._hook, json.dumps(payload).encode())
        answered = done.stdout != self._gave_up
        self.record.messages.append(
            Message(
                text, began, time.monotonic(), done.returncode, done.stdout, done.stderr, answered
            )
        )
        if answered and text and began > max(self.record.kills, default=0):
            self._served.set()

    def _kill(self, until: float, hasty: float) -> None:
        chance = self.chance("killer")
        while time.monotonic() < until or len(self.record.kills) < 2:
            if chance.random() < hasty:
                time.sleep(chance.uniform(0.3, 1.5))
            elif self._served.wait(hook.MAX_BACKOFF_S):
                time.sleep(chance.uniform(0.5, 10))
            else:
                return
            if pid := self._daemon.pid():
                self.record.kills.append(time.monotonic())
                self._daemon.kill(pid)
                self._served.clear()

    def _await_last_edits(self) -> None:
        """No command follows these, so only the daemon can make their versions."""
        for skill in MESSAGES:
            path = self._home.skills / skill / "SKILL.md"
            path.write_bytes(text := path.read_bytes() + b"\nThe last edit.\n")
            self.record.writes.append(Write("edit", skill, text=text))
            self.record.texts[skill] = text
        until = time.monotonic() + LONGEST_WAIT_S
        while time.monotonic() < until and not all(map(self.record.is_current, MESSAGES)):
            time.sleep(0.2)


class Operator:
    """A person at a terminal. Each has their own skills, so the last word on one is known."""

    def __init__(self, soak: Soak, number: int) -> None:
        self._soak, self._record, self._number = soak, soak.record, number
        self._chance = soak.chance(f"operator {number}")
        self._skills = list(MESSAGES)[number::OPERATORS]
        self._marks = 0

    def work(self, until: float) -> None:
        acts: list[Callable[[str], None]] = [self.edit, self.mute, self.roll_back, self.note]
        acts += [self.append, (self.bump, self.teach)[self._number % 2]]
        while True:
            for act in self._chance.sample(acts, len(acts)):
                act(self._chance.choice(self._skills))
                time.sleep(self._chance.uniform(0, 0.5))
            if time.monotonic() > until:
                return

    def edit(self, skill: str) -> bytes:
        """Save by renaming, or in place with a moment half written, as editors do."""
        path = self._record.home / "skills" / skill / "SKILL.md"
        text = path.read_bytes() + f"\nAlso check {self._mark()}.\n".encode()
        if self._chance.random() < 0.5:
            path.with_suffix(".new").write_bytes(text)
            path.with_suffix(".new").replace(path)
        else:
            with path.open("wb", buffering=0) as file:
                file.write(text[: len(text) // 2])
                time.sleep(0.02)
                file.write(text[len(text) // 2 :])
        return text

    def roll_back(self, skill: str) -> None:
        versions = self._record.history(skill)["versions"]
        target = self._chance.choice([versions[0], self._chance.choice(versions)])["version"]
        restored = self._record.snapshot(skill, target)
        edited = self.edit(skill)
        if answer := self._soak.command("rollback", skill, target):
            self._report("edit", skill, answer["replaced"], edited)
            self._report("rollback", skill, answer["version"], restored)

    def bump(self, skill: str) -> None:
        text = (self._record.home / "skills" / skill / "SKILL.md").read_bytes()
        if answer := self._soak.command("bump", skill, "minor"):
            self._report("bump", skill, answer["version"], text)

    def mute(self, skill: str) -> None:
        """Each lasts a while, and one in four until the skill's next turn."""
        reason = self._mark()
        if self._soak.command("mute", skill, "--reason", reason):
            self._report("mute", skill, reason)
            time.sleep(self._chance.uniform(1, 4))
            if self._chance.random() < 0.75:
                asked = time.monotonic()
                if self._soak.command("unmute", skill):
                    self._record.writes.append(Write("unmute", skill, time=asked))

    def teach(self, skill: str) -> None:
        message = f"lesson {self._mark()} on {skill}"
        if self._soak.command("teach", skill, message):
            self._report("teach", skill, message)

    def note(self, skill: str) -> None:
        text = f"We learned {self._mark()} about {skill}."
        if answer := self._soak.command("note", "add", f"Finding {self._mark()}", text):
            self._report("note", answer["path"], text)

    def append(self, skill: str) -> None:
        text = f"Line {self._mark()}."
        if answer := self._soak.command("note", "update", "shared", text, "--append"):
            self._report("note", answer["path"], text)

    def _mark(self) -> str:
        self._marks += 1
        return f"item-{self._number}-{self._marks:04}"

    def _report(self, kind: str, subject: str, name: str, text: bytes = b"") -> None:
        self._record.writes.append(Write(kind, subject, name, text, time.monotonic()))


def report(record: Record) -> bool:
    messages, kinds = record.messages, Counter(each.kind for each in record.writes)
    times = sorted(each.ended - each.began for each in messages)
    outages = sorted(end - start for start, end in record.outages())
    missed = unlogged(record)
    waits = [min(k for k in record.kills if k > each.began) - each.ended for each in missed]
    print(f"{len(messages):,} hooks, {len(record.commands):,} commands, {len(record.kills)} kills")
    print("writes:", ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items())))
    print(f"a hook: median {statistics.median(times):.3f} s, longest {times[-1]:.2f} s")
    print(f"went without SEA: {sum(not each.answered for each in messages)}")
    print(f"from a kill to an answer: median {statistics.median(outages):.1f} s,", end=" ")
    print(f"longest {outages[-1]:.1f} s")
    print(f"given a skill: {sum(bool(each.given) for each in messages):,};", end=" ")
    print(f"not logged: {len(missed)}, at most {max([0, *waits]):.2f} s before a kill")
    faults = {check.__name__.replace("_", " "): list(check(record)) for check in CHECKS}
    for claim, found in faults.items():
        print(f"{f'{len(found)} FAILED' if found else 'holds':10}{claim}", *found[:5], sep="\n    ")
    return not any(faults.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder, for a copy of what the run left")
    options = parser.parse_args()
    with scratch() as folder:
        home = Layout(folder / "home")
        shutil.copytree(REPOSITORY / "skills", home.skills)
        soak = Soak(home, folder / "project", seed=options.seed, deadline_ms=hook.DEADLINE_MS)
        record = soak.run(options.seconds, hasty_kills=0.15)
        if options.keep:
            with suppress(shutil.Error):  # a socket cannot be copied
                shutil.copytree(folder, options.keep, symlinks=True)
        sys.exit(not report(record))


if __name__ == "__main__":
    main()
