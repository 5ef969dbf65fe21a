"""The OpenClaw plugin under Node, on the events and faults that one turn of the host lacks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from sea.hosts.registry import host_named
from tests.hosts.real.installs import install_node

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(1800)]

PLUGIN = (Path(__file__).parents[3] / "hooks/openclaw/index.js").as_uri()
GATEWAY = """
const [url, input] = process.argv.slice(1);
const { pluginConfig, events } = JSON.parse(input), handlers = {}, results = [];
(await import(url)).default.register({ pluginConfig, on: (name, run) => (handlers[name] = run) });
for (const [name, event, ctx] of events) results.push((await handlers[name](event, ctx)) ?? null);
console.log(JSON.stringify(results));
"""
SESSION = {"agentId": "main", "sessionId": "s1"}
HISTORY = [
    {"role": "assistant", "content": [{"type": "text", "text": "Shall I?"}]},
    {"role": "assistant", "content": [{"type": "toolCall", "name": "read"}]},
    {"role": "toolResult", "content": [{"type": "text", "text": "A file."}]},
]
MESSAGE = (
    "before_prompt_build",
    {"prompt": "hi", "messages": HISTORY},
    SESSION | {"workspaceDir": "/work"},
)
RECORD = "print(input(), file=open('payloads', 'a')); print('{\"context\": \"text\"}')"


@pytest.fixture
def fire(install_cache):
    node = install_node(install_cache) / "node"

    def fire(settings, *events):
        given = json.dumps({"pluginConfig": settings, "events": events})
        command = [node, "--input-type=module", "-e", GATEWAY, PLUGIN, given]
        return json.loads(subprocess.check_output(command))

    return fire


def python(code):
    return [sys.executable, "-I", "-c", code]


def test_events_reach_the_hook_in_the_form_that_it_parses(fire):
    results = fire(
        {"command": python(RECORD)},
        MESSAGE,
        ("after_tool_call", {"toolName": "read", "params": {"path": "notes.md"}}, SESSION),
        ("after_tool_call", {"toolName": "read", "params": {"path": "a/SKILL.md"}}, SESSION),
        ("after_compaction", {}, SESSION),
        ("before_reset", {}, SESSION),
    )

    events = list(map(host_named("openclaw").parse, Path("payloads").read_bytes().splitlines()))
    assert results == [{"prependContext": "text"}, None, None, None, None]
    assert [event.kind for event in events] == ["message", "skill_loaded", "compact", "end"]
    assert events[0].reply == "Shall I?"
    assert events[1].used[0].path == Path("/work/a/SKILL.md")
    assert {(event.conversation, event.agent) for event in events} == {("s1", "main")}


def test_retry_and_a_stopping_gateway_do_not_reach_the_hook(fire):
    name, event, context = MESSAGE
    first, second = ((name, event, context | {"runId": run}) for run in ("r1", "r2"))
    stop = ("session_end", {"reason": "shutdown"}, SESSION)

    results = fire({"command": python(RECORD)}, first, first, second, stop)

    assert results == [{"prependContext": "text"}] * 3 + [None]
    assert len(Path("payloads").read_bytes().splitlines()) == 2


def test_project_s_connection_serves_no_other_workspace(fire):
    assert fire({"workspaces": {"/another": python(RECORD)}}, MESSAGE) == [None]
    assert not Path("payloads").exists()


@pytest.mark.parametrize(
    "command",
    [
        ["/gone"],
        [],
        python("exit(2)"),
        python("print('{')"),
        python("import signal; signal.pause()"),
    ],
)
def test_message_goes_on_whatever_the_hook_does(command, fire):
    assert fire({"command": command, "timeoutMs": 500}, MESSAGE) == [None]
