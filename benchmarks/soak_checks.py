"""What a soak saw, and what must be true afterwards. Each check yields what is wrong.

The files are read here as docs/formats.md describes them, with none of SEA's own readers, which
would repair what they met.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sea import hook

# The hook's clock starts after Python has, and a busy machine is slow to run and reap a process.
PROCESS_ALLOWANCE = 0.5  # of the deadline
IN_ORDER_S = 2  # messages further apart than this are recorded in the order in which they came


@dataclass(frozen=True)
class Message:
    text: str  # empty for another event, such as a compaction
    began: float
    ended: float
    exit_code: int
    stdout: bytes
    stderr: bytes
    answered: bool  # by the daemon

    def hash(self, key: bytes) -> str:
        return hmac.digest(key, self.text.encode(), "sha256").hex()

    @property
    def given(self) -> list[str] | None:
        with suppress(ValueError, LookupError, TypeError):
            return json.loads(self.stdout)["activated"]
        return None


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    exit_code: int
    stderr: str


@dataclass(frozen=True)
class Write:
    """A change that a command reported as made, or a last edit that the daemon had time to see."""

    kind: str
    subject: str  # a skill, or a note's path
    name: str = ""  # a version, a mute's reason, a lesson or a note's words
    text: bytes = b""  # of that version
    time: float = 0  # when it was reported; of an unmute, when it was asked for


@dataclass
class Record:
    home: Path
    project: Path
    deadline_ms: int
    messages: list[Message] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    kills: list[float] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)  # each skill's last

    def folder(self, skill: str) -> Path:
        return self.home / "skill-memory" / skill

    def state(self, skill: str) -> dict:
        return json.loads((self.folder(skill) / "state.json").read_bytes())

    def history(self, skill: str) -> dict:
        return json.loads((self.folder(skill) / "versions.json").read_bytes())

    def snapshot(self, skill: str, version: str) -> bytes | None:
        path = self.folder(skill) / f"snapshots/v{version}.md"
        return path.read_bytes() if path.exists() else None

    def is_current(self, skill: str) -> bool:
        return self.snapshot(skill, self.history(skill)["current_version"]) == self.texts[skill]

    def events(self, skill: str, *types: str) -> list[dict]:
        lines = (self.folder(skill) / "activation-log.jsonl").read_bytes().splitlines()
        return [each for each in map(json.loads, lines) if not types or each["event_type"] in types]

    def skills(self) -> list[str]:
        return sorted(path.name for path in (self.home / "skills").iterdir())

    def reported(self, *kinds: str, subject: str | None = None) -> list[Write]:
        return [w for w in self.writes if w.kind in kinds and subject in (None, w.subject)]

    def outages(self) -> list[tuple[float, float]]:
        """From each kill until a message that was sent after it had its answer."""
        served = [each for each in self.messages if each.answered and each.text]
        return [
            (kill, min((each.ended for each in served if each.began > kill), default=math.inf))
            for kill in self.kills
        ]

    def met_an_outage(self, message: Message) -> bool:
        """The first start counts as one."""
        first = min(
            (each.ended for each in self.messages if each.answered and each.text), default=0
        )
        spans = [(-math.inf, first), *self.outages()]
        return any(message.began < end and message.ended > start for start, end in spans)


def no_hook_fails(record: Record) -> Iterator[str]:
    for each in record.messages:
        if each.exit_code or each.stderr or each.given is None:
            yield f"{each.text!r} ended with {each.exit_code}, {each.stdout!r} and {each.stderr!r}"
        elif not each.answered and not record.met_an_outage(each):
            yield f"{each.text!r} went without SEA, though the daemon was up"


def no_hook_overruns(record: Record) -> Iterator[str]:
    """A hook that had its answer may have begun while the daemon still asked for more time."""
    for each in record.messages:
        took = 1000 * (each.ended - each.began) / record.deadline_ms
        if took > 1 + PROCESS_ALLOWANCE:
            starting = each.answered or record.met_an_outage(each)
            if not starting or took > hook.STARTING_FACTOR + PROCESS_ALLOWANCE:
                yield f"{each.text!r} took {took:.1f} times the deadline"


def the_daemon_comes_back(record: Record) -> Iterator[str]:
    for number, (_, end) in enumerate(record.outages(), start=1):
        if end == math.inf:
            yield f"no message was answered after kill {number}"


def no_command_fails(record: Record) -> Iterator[str]:
    for each in record.commands:
        if each.exit_code or "Traceback" in each.stderr:
            yield f"sea {' '.join(each.arguments)}: {each.stderr}"


def no_version_is_lost(record: Record) -> Iterator[str]:
    for each in record.reported("edit", "rollback", "bump"):
        listed = [entry["version"] for entry in record.history(each.subject)["versions"]]
        names = [name for name in listed if each.name in ("", name)]
        if all(record.snapshot(each.subject, name) != each.text for name in names):
            yield f"{each.subject} lacks the {each.kind} {each.name}"
    for skill, text in record.texts.items():
        if (record.home / "skills" / skill / "SKILL.md").read_bytes() != text:
            yield f"{skill} does not hold what was written last"
        elif not record.is_current(skill):
            yield f"{skill}'s current version is not its text"


def versions_agree_with_snapshots(record: Record) -> Iterator[str]:
    for skill in record.skills():
        entries = record.history(skill)["versions"]
        numbers = [tuple(map(int, each["version"].split("."))) for each in entries]
        if numbers != sorted(set(numbers)):
            yield f"{skill}'s versions do not rise"
        if len(entries) != len(list(record.folder(skill).glob("snapshots/v*.md"))):
            yield f"{skill} has not one snapshot for each version"
        for each in entries:
            digest = hashlib.sha256(record.snapshot(skill, each["version"]) or b"").hexdigest()
            if each["hash"] != f"sha256:{digest[:16]}":
                yield f"{skill} {each['version']} has another text than its hash says"


def no_mute_is_lost(record: Record) -> Iterator[str]:
    for skill in record.skills():
        said = [(w.kind, w.name) for w in record.reported("mute", "unmute", subject=skill)]
        events = record.events(skill, "mute", "unmute")
        if said != [(each["event_type"], each.get("reason", "")) for each in events]:
            yield f"{skill}'s log does not have the mutes and unmutes that were reported"


def no_muted_skill_is_given(record: Record) -> Iterator[str]:
    for mute in record.reported("mute"):
        unmutes = (each.time for each in record.reported("unmute", subject=mute.subject))
        until = min((time for time in unmutes if time > mute.time), default=math.inf)
        for each in record.messages:
            if mute.time < each.began and each.ended < until and mute.subject in (each.given or ()):
                yield f"{mute.subject} was given for {each.text!r}"


def no_note_or_lesson_is_lost(record: Record) -> Iterator[str]:
    index = _text(record.project / ".memory/index.md")
    for each in record.reported("note"):
        address = "/".join(Path(each.subject).parts[-2:])
        if _text(record.project / ".memory" / address).count(each.name) != 1:
            yield f"{address} does not say {each.name!r} once"
        if index.count(f"({address})") != 1:
            yield f"index.md does not list {address} once"
    for each in record.reported("teach"):
        if _text(record.folder(each.subject) / "examples.jsonl").count(each.name) != 1:
            yield f"{each.subject} does not have the lesson {each.name!r} once"


def state_agrees_with_the_logs(record: Record) -> Iterator[str]:
    for skill in record.skills():
        state, events = record.state(skill), record.events(skill)
        kinds = Counter(each["event_type"] for each in events)
        serials = [each["serial"] for each in events if "serial" in each]
        activations = record.events(skill, "activation")
        last_word = record.events(skill, "mute", "unmute")[-1:]
        expected = {
            "total_activations": kinds["activation"],
            "suppressed_count": kinds["suppression"],
            "last_activated": activations[-1]["timestamp"] if activations else None,
            "serial": len(serials),
            "mutes": [each["reason"] for each in last_word if each["event_type"] == "mute"],
        }
        state["mutes"] = [each["reason"] for each in state["mutes"]]
        for name, value in expected.items():
            if state[name] != value:
                yield f"{skill} has {name} {state[name]}, and its log says {value}"
        if serials != list(range(1, len(serials) + 1)):
            yield f"{skill}'s events are not numbered one by one"


def logs_agree_with_the_answers(record: Record) -> Iterator[str]:
    """Recording follows the answer, so a kill may cost the last few: but no others."""
    key = _message_key(record)
    sent = {each.hash(key): each for each in record.messages}
    logged = _injections(record)
    for (skill, message_hash), count in logged.items():
        message = sent.get(message_hash)
        if count > 1 or message is None or skill not in (message.given or ()):
            yield f"{skill} is logged {count} times for a message that got it less often"
    recorded = [sent[message_hash] for _, message_hash in logged if message_hash in sent]
    for each in unlogged(record):
        kill = min((time for time in record.kills if time > each.began), default=None)
        if kill is None or any(
            each.ended + IN_ORDER_S < m.began < m.ended < kill for m in recorded
        ):
            yield f"{each.text!r} was given {each.given}, which no log says"


def nothing_is_damaged(record: Record) -> Iterator[str]:
    for path in record.home.rglob("*.damaged*"):
        yield f"{path.name} was set aside"
    for path in record.home.rglob("*.sqlite"):
        try:
            with closing(sqlite3.connect(path)) as database:
                (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        except sqlite3.DatabaseError as error:
            verdict = str(error)
        if verdict != "ok":
            yield f"{path.name}: {verdict}"
    lines = _text(record.home / "run/daemon.log").splitlines()
    yield from (line for line in lines if " ERROR " in line or line.startswith("Traceback"))


def no_message_is_stored(record: Record) -> Iterator[str]:
    texts = {each.text.encode() for each in record.messages if each.text}
    for path in record.home.rglob("*"):
        data = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
        if any(text in data for text in texts):
            yield f"{path.name} holds a message"


def unlogged(record: Record) -> list[Message]:
    logged = _injections(record)
    key = _message_key(record)
    return [
        m for m in record.messages if any((s, m.hash(key)) not in logged for s in m.given or ())
    ]


def _message_key(record: Record) -> bytes:
    return (record.home / "keys/message").read_bytes()


def _injections(record: Record) -> Counter[tuple[str, str]]:
    return Counter(
        (skill, event["message_hash"])
        for skill in record.skills()
        for event in record.events(skill, "injection")
    )


def _text(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""


CHECKS = (
    no_hook_fails,
    no_hook_overruns,
    the_daemon_comes_back,
    no_command_fails,
    no_version_is_lost,
    versions_agree_with_snapshots,
    no_mute_is_lost,
    no_muted_skill_is_given,
    no_note_or_lesson_is_lost,
    state_agrees_with_the_logs,
    logs_agree_with_the_answers,
    nothing_is_damaged,
    no_message_is_stored,
)
