"""The JSON fields that SEA prints, serves and stores, found by using it on a small library."""

import json
import re
import shlex
import subprocess
import sys

import httpx
from click.testing import CliRunner

from sea.cli import original, scorer
from sea.cli.main import main
from tests.helpers import eventually

MESSAGE = "release the service to production"

# Run in order, each with --json. What is in quotes is left out of the snapshot.
BEFORE_THE_HOOK = f"""
add --starters 'deploy' rollback
add --list '../home/skills'
index
route '{MESSAGE}'
route --judge '{MESSAGE}' --scoring cosine --threshold 1
route --batch 'batch.jsonl'
list
list --ranked
connect 'claude-code'
connect
"""
AFTER_THE_HOOK = f"""
daemon status
status --recent
why --last
why 'deploy' '{MESSAGE}'
feedback 'deploy' --useful
teach 'deploy' 'send it out'
daemon stop
mute 'rollback' --for 2h --reason quiet
status
status 'rollback'
unmute 'rollback'
pin 'rollback' --files '*.tf'
unpin 'rollback'
bump 'deploy' minor
history 'deploy'
related 'deploy'
note add 'Sort exports' 'Sort the exports before paging them.'
note show 'sort-exports'
note list
note update --preview 'sort-exports' 'Always sort.'
recall 'how are exports paged?'
search 'exports'
note delete 'sort-exports'
test
doctor
replay
"""
AFTER_AN_EDIT = """
watch --check
diff 'deploy'
rollback 'deploy'
reset 'deploy'
remove 'rollback'
remove --list
remove --restore 'rollback'
disconnect 'claude-code'
"""
# Their keys are data, such as version numbers and words.
_MAPPINGS = ("corrections", "disk", "places", "skills[].samples")


def json_fields(home, daemon):
    yield from _of_commands(BEFORE_THE_HOOK)
    yield from _of_scripts()
    yield from _of_hook()
    eventually(lambda: not daemon.status().unrecorded)
    yield from _of_routes(daemon)
    yield from _of_commands(AFTER_THE_HOOK)
    yield from _of_files(home)
    daemon.stop()  # or it would record the edit first
    skill = home.skills / "deploy/SKILL.md"
    skill.write_text(f"{skill.read_text()}\nNever on a Friday.\n")
    yield from _of_commands(AFTER_AN_EDIT)


def _of_commands(lines):
    for line in lines.strip().splitlines():
        result = CliRunner().invoke(main, [*shlex.split(line), "--json"], catch_exceptions=False)
        assert result.stdout, f"sea {line}: {result.stderr}"
        yield from _fields("json sea " + re.sub("'.*?'", "ARG", line), result.stdout)


def _of_scripts():
    for name, command, arguments in (
        ("embedding_indexer.py --matrix", original.embedding_indexer, ["--matrix"]),
        ("tier1_router.py", original.tier1_router, ["--message", MESSAGE]),
        ("tier2_scorer.py", scorer.tier2_scorer, [MESSAGE, '["deploy"]']),
    ):
        yield from _fields(
            f"json {name}", CliRunner().invoke(command, [*arguments, "--json"]).stdout
        )


def _of_hook():
    command = [sys.executable, "-m", "sea.hook", "json"]
    payload = json.dumps({"message": MESSAGE, "conversation": "c"})
    yield from _fields(
        "json sea-hook json", subprocess.check_output(command, input=payload, text=True)
    )


def _of_routes(daemon):
    transport = httpx.HTTPTransport(uds=str(daemon.start().socket))
    with httpx.Client(transport=transport, base_url="http://localhost", timeout=60) as client:
        for method, path, query in (
            ("POST", "/api/skills/used", {"skill": "deploy"}),
            ("POST", "/api/skills/used", {"skill": "unknown"}),
            ("GET", "/api/skills/suggest", {}),
            ("GET", "/api/skills", {"ranked": True}),
        ):
            answer = client.request(method, path, params=query, json={})
            yield from _fields(f"json {method} {path}", answer.text)


def _of_files(home):
    folder = home.memory / "deploy"
    for path in (
        *(folder / name for name in ("state.json", "versions.json", "source.json")),
        *(home.memory / name for name in ("format.json", "reload-signal.json")),
    ):
        yield from (
            f"file {path.name}: {each}" for each in _paths(json.loads(path.read_text()), "")
        )
    yield from _fields("file examples.jsonl", (folder / "examples.jsonl").read_text())
    for line in (folder / "activation-log.jsonl").read_text().splitlines():
        if (kind := json.loads(line)["event_type"]) in ("activation", "injection", "feedback"):
            yield from _fields(f"file activation-log.jsonl {kind}", line)


def _fields(name, lines):
    for line in lines.splitlines():
        yield from (f"{name}: {path}" for path in _paths(json.loads(line), ""))


def _paths(value, above):
    if isinstance(value, list):
        for each in value:
            yield from _paths(each, f"{above}[]")
    elif isinstance(value, dict) and above not in _MAPPINGS:
        for key, each in value.items():
            path = f"{above}.{key if re.fullmatch('[a-z_0-9]+', key) else '*'}".removeprefix(".")
            yield path
            yield from _paths(each, path)
