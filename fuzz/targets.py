"""One function for each parser. It takes any bytes, and raises if the parser breaks a promise.

Nothing here needs atheris, so the tests run each target on its seeds.
"""

from __future__ import annotations

import json
import logging
import math
import tempfile
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from io import BytesIO
from pathlib import Path

import msgspec

from fuzz import seeds
from sea import hook
from sea.config import load_settings
from sea.errors import ConfigError, LimitError, SeaError, StorageError, UsageError
from sea.hosts.documents import MISSING, parse_json
from sea.hosts.prompts import own_words
from sea.hosts.registry import AGENT_HOSTS, HOSTS
from sea.hosts.settings import SettingsFile
from sea.hosts.transcripts import ReadStats
from sea.memory.note import parse_note
from sea.memory.passages import split_passages
from sea.memory.references import references_of, references_of_note
from sea.memory.search import parse_query, snippet_of, wanted_terms
from sea.memory.writer import IndexFile, entry_for
from sea.models.bundle import default_bundle
from sea.models.chat import AnswerError, extract_object
from sea.models.kinds import read_intent
from sea.ops.cases import read_case_file
from sea.ops.control import parse_duration
from sea.ops.enrich import checked
from sea.ops.skill_checks import check_links
from sea.ops.sources import parse_source
from sea.routing.judge import Brief, read_answer
from sea.routing.pastes import without_pastes
from sea.routing.requests import Names, find_namings
from sea.skills.paths import in_play
from sea.skills.reader import parse_skill, read_content
from sea.skills.skill import Origin
from sea.store.files.entity import FileEntity
from sea.store.files.layout import Layout
from sea.store.files.original import OriginalHome
from sea.store.files.store import FileStore
from sea.store.home import Home
from sea.store.metadata import read_overrides
from sea.store.recording import write_version
from sea.store.versions import summarize_edit
from sea.text.encoding import decode, printable
from sea.text.frontmatter import set_keys, split_front_matter
from sea.text.jsonlines import read_json_lines
from sea.text.markdown import code_spans, first_paragraph, split_sections, unclosed_fence
from sea.turns.injection import as_whole


@dataclass(frozen=True)
class Target:
    run: Callable[[bytes], None]
    seeds: tuple[bytes, ...]


TARGETS: dict[str, Target] = {}


def target(*texts: str) -> Callable[[Callable[[bytes], None]], Callable[[bytes], None]]:
    def register(run: Callable[[bytes], None]) -> Callable[[bytes], None]:
        TARGETS[run.__name__] = Target(run, tuple(text.encode() for text in texts))
        return run

    return register


def as_argument(data: bytes) -> str:
    """As a command line gives it: no null, and a surrogate for each stray byte."""
    return data.replace(b"\0", b"").decode(errors="surrogateescape")


def scratch_home(files: dict[str, bytes]) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="sea-fuzz-")
    for name, data in files.items():
        path = Path(folder.name, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return folder


def is_hard_on_tomllib(data: bytes) -> bool:
    """The standard library takes quadratic time over a key of thousands of dotted parts."""
    return any(line.count(b".") > 500 for line in data.split(b"\n"))


def silence_warnings() -> None:
    logging.getLogger("sea").setLevel(logging.ERROR)


@target(*seeds.SKILLS)
def skill(data: bytes) -> None:
    """Decoding, front matter and its repairs, the profile and `paths`."""
    try:
        content = read_content(data, "folder")
    except (StorageError, LimitError):
        return
    msgspec.json.encode(content)  # as the parse cache stores it
    assert "\n" not in content.name
    in_play(content.paths, ["see src/app/main.py"])


@target(*seeds.SKILLS)
def key_editing(data: bytes) -> None:
    values = {"description": 'New: "words" # here', "tags": ["a", "b: c"]}
    try:
        edited = set_keys(data, values)
    except (StorageError, LimitError):
        return
    fields = split_front_matter(decode(edited).text).fields
    assert all(value in fields.values() for value in values.values())
    assert set_keys(edited, values) == edited


@target(*seeds.SKILLS, seeds.MARKDOWN)
def sections(data: bytes) -> None:
    body = decode(data).text
    found = split_sections(body)
    assert "".join(each.text for each in found) == body
    assert all(each.text.endswith(each.content) for each in found)
    edges = [edge for span in code_spans(body) for edge in span]
    assert edges == sorted(edges)
    assert "\n" not in first_paragraph(body) + unclosed_fence(body)
    assert "".join("".join(p.text for p in split_passages(body)).split()) == "".join(body.split())


@target(seeds.MARKDOWN, seeds.LINKS)
def skill_body(data: bytes) -> None:
    """What the graph, the doctor, a search's snippet and the injection make of it."""
    text = b"---\nname: a\ndescription: Ship it.\n---\n" + data
    read = parse_skill(text, Path("nowhere/a/SKILL.md"), Origin("home"))
    body = read.body()
    references_of(read, body)
    list(check_links(read, body))
    snippet_of(body, {"deploy"})
    assert as_whole(read).text.count("[SEA ") == 2


@target(*seeds.SKILLS)
def edit_summary(data: bytes) -> None:
    """Any text can become a version: a person may save anything, and roll back from it."""
    assert "\n" not in summarize_edit(data, b"---\nname: a\n---\nText.\n")


@target(*seeds.QUERIES)
def query(data: bytes) -> None:
    parsed, _ = parse_query(as_argument(data))
    assert all(term.words and all(term.words) for term in wanted_terms(parsed))


@target(*seeds.MESSAGES)
def message(data: bytes) -> None:
    """Pasted output, replies such as "go on", and requests for a skill by name."""
    text = as_argument(data)
    without_pastes(own_words(text))
    assert read_intent(default_bundle().messages, text, text, None).asks.max() <= 1
    assert set(find_namings(text, Names(longer={"deploy": Names(0), "x": Names(1)}))) <= {0, 1}


@target(*seeds.JSON_SETTINGS)
def json_settings(data: bytes) -> None:
    with suppress(ValueError, RecursionError):
        expected = json.dumps(json.loads(text := data.decode()))
        assert json.dumps(parse_json(text, "json").value) == expected
    for syntax in ("json", "jsonc", "json5"):
        added = {("hooks", "Stop"): [{"command": "x"}], ("mcpServers", "sea"): {"args": ["-I"]}}
        _add_and_remove(SettingsFile(Path("settings"), syntax), data, added)


@target(*seeds.TOML_SETTINGS)
def toml_settings(data: bytes) -> None:
    if is_hard_on_tomllib(data):
        return
    added = {("skills", "include"): False, ("mcp_servers", "sea"): {"env": {"A": "b"}}}
    _add_and_remove(SettingsFile(Path("settings"), "toml"), data, added)


def _add_and_remove(file: SettingsFile, data: bytes, added: dict) -> None:
    """As connect and disconnect do. The first may refuse a file; then the second must not."""
    try:
        before, document = file.open(data), file.open(data)
        with file.refusing():
            for path, value in added.items():
                document.put(path, value)
    except ConfigError:
        return
    document = file.open(file.saved(document, data))
    assert all(document.get(path) == value for path, value in added.items())
    for path in added:
        document.restore(path, before)
    after = file.open(file.saved(document, data))
    assert _comparable(after.data) == _comparable(before.data)
    assert all((after.get(path) is MISSING) == (before.get(path) is MISSING) for path in added)


def _comparable(value: object) -> object:
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_comparable, value))
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


@target(*seeds.CONFIGS)
def config(data: bytes) -> None:
    if is_hard_on_tomllib(data):
        return
    with scratch_home({"config.toml": data}) as root, suppress(ConfigError):
        settings = load_settings(Home(Path(root)).config)
        timedelta(milliseconds=settings.routing.deadline_ms, seconds=settings.judge.timeout_s)
        with suppress(UnicodeDecodeError, tomllib.TOMLDecodeError):
            written = tomllib.loads(data.decode()).get("routing", {})
            assert settings.routing.inject == written.get("inject", "all")


@target(*seeds.TRANSCRIPTS)
def transcripts(data: bytes) -> None:
    with scratch_home({"agent/chats/one.jsonl": data}) as root:
        for host in AGENT_HOSTS:
            for exchange in host.read_transcript(Path(root, "agent/chats/one.jsonl"), ReadStats()):
                assert exchange.message.encode()
                assert exchange.time is None or math.isfinite(exchange.time.timestamp())


@target(*seeds.ENVELOPES)
def envelopes(data: bytes) -> None:
    for host in HOSTS:
        with suppress(UsageError):
            event = host.parse(data)
            event.message.encode()
            answer = host.render(event, "context", "notice", ["deploy"])
            assert not answer or isinstance(json.loads(answer), dict)


@target(*seeds.MODEL_ANSWERS)
def model_answers(data: bytes) -> None:
    """The judge's verdicts, and enrichment."""
    text = data.decode(errors="replace")
    with suppress(AnswerError):
        answer = extract_object(text, ["score"], model="m")
        score, reason = read_answer(answer, Brief("deploy", "", "", (), (), (), 0.7, 3), model="m")
        assert 0 <= score <= 1
        assert "\n" not in reason and reason.encode()
    with suppress(AnswerError, ValueError):
        enrichment = checked(extract_object(text, ["triggers"], model="m"), describe=True)
        assert all(each == printable(each) for each in enrichment.triggers + enrichment.tags)


@target(*seeds.SOURCES)
def sources(data: bytes) -> None:
    """What `sea add` is given. Only the text is read: nothing is fetched."""
    with suppress(SeaError):
        source = parse_source(as_argument(data))
        assert source.name
        assert not source.address.startswith("-") and not (source.ref or "").startswith("-")
        assert ".." not in source.path.split("/") and not source.path.startswith("/")


@target(*seeds.NOTES)
def note(data: bytes) -> None:
    with suppress(LimitError):
        read = parse_note(data, Path("notes"), "gotchas/paging.md", "project", 0)
        msgspec.json.encode([read.to_dict(), read.links, read.text, read.written])
        references_of_note(read)
        assert "\n" not in entry_for(read)


@target(*seeds.CONTENTS)
def note_index(data: bytes) -> None:
    new = parse_note(b"# A title", Path("notes"), "gotchas/new (1).md", "project", 0)
    contents = IndexFile(data)
    before = contents.to_bytes()
    contents.include([new])
    listed = contents.to_bytes()
    again = IndexFile(listed)
    again.include([new])
    assert again.to_bytes().split() == listed.split()
    again.remove(new)
    lost = set(before.splitlines()) - set(again.to_bytes().splitlines())
    assert all(
        not line.strip() or b"gotcha" in line.lower() or line.decode().isspace() for line in lost
    )


@target(*seeds.SCRIPTS)
def original_scripts(data: bytes) -> None:
    names = ("tier2_scorer.py", "embedding_indexer.py")
    with scratch_home({f"scripts/sea/{name}": data for name in names}) as root:
        original = OriginalHome.read(Layout(Path(root)))
        assert original and original.notice()
        original.import_profiles()


@target(*seeds.STATE_FILES)
def state_files(data: bytes) -> None:
    """The same bytes as each file of a skill's folder. It must still take a mute and a version."""
    names = ("state.json", "versions.json", "profile.json", "enrichment.json", "examples.jsonl")
    with scratch_home({f"a/{name}": data for name in (*names, "activation-log.jsonl")}) as root:
        entity = FileEntity(FileStore(Layout(Path(root))), Path(root, "a"), "a", "")
        read_overrides(entity, "0" * 64).is_muted(None)
        before = entity.state().total_activations
        entity.record_activation("a message", score=0.9, was_injected=True)
        entity.mute()
        assert entity.state().total_activations > min(before, 10**9)
        assert read_overrides(entity, "0" * 64).is_muted(None)
        made = write_version(entity, Path(root, "SKILL.md"), b"New.\n", source="edit")
        assert entity.versions.snapshot(entity.history().find(made.version)) == b"New.\n"


@target(*seeds.CASE_FILES)
def case_files(data: bytes) -> None:
    """Evals, and the lines of a batch."""
    assert all(line.number > 0 for line in read_json_lines(BytesIO(data)))
    with scratch_home({"cases.json": data, "cases.jsonl": data}) as root:
        for path in Path(root).iterdir():
            assert all(each.line > 0 for each in read_case_file(path))


@target("30m", "1h30m", "2.5 days", "1 week 2 hrs")
def duration(data: bytes) -> None:
    with suppress(UsageError):
        assert timedelta(0) < parse_duration(as_argument(data)) <= timedelta(days=36_500)


class _Link:
    """Stands for a socket, and gives out its bytes a few at a time."""

    def __init__(self, data: bytes) -> None:
        self._stream, self._step = BytesIO(data), 7 + len(data) // 4

    def sendall(self, data: bytes) -> None:
        pass

    def recv(self, size: int) -> bytes:
        return self._stream.read(min(size, self._step))


@target(*seeds.HTTP_ANSWERS)
def hook_answer(data: bytes) -> None:
    """The daemon's address line, and its HTTP answer. The hook takes only OSError for a retry."""
    with scratch_home({"address": data}) as root:
        address = hook.Address(root)
    with suppress(OSError):
        done, answer = address.exchange(_Link(data), "/status")
        assert data.partition(b"\r\n\r\n")[2].startswith(answer)
        assert done == data.startswith(b"HTTP/1.1 200")
