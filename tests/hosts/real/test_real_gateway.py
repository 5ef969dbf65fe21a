"""The OpenClaw plugin in a running gateway, which is how people use OpenClaw."""

import json
import subprocess
import uuid
from contextlib import closing

import pytest

from sea.hosts.settings import parse_loosely
from sea.store import open_store
from tests.helpers import eventually
from tests.hosts.real.drivers import write
from tests.hosts.real.fixtures import MARKER, REQUEST, SMALL_TALK, only

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(1800)]

PATIENCE_MS = 240_000


class Gateway:
    """It listens on its usual port, which is its own inside the sandbox's network namespace."""

    def __init__(self, host):
        self.sandbox, self.log = host.sandbox, host.sandbox.folder / "gateway.log"
        config = parse_loosely(host.config.read_text())
        config["gateway"] = {"mode": "local", "auth": {"token": "dummy"}}
        config["agents"]["defaults"]["heartbeat"] = {"every": "0m"}
        self.payloads = host.sandbox.folder / "payloads"
        recorder = ["/bin/sh", "-c", 'tee -a "$0" | "$@"', str(self.payloads)]
        config["plugins"]["entries"]["sea"]["config"]["command"][:0] = recorder
        write(host.config, config)
        with self.log.open("w") as log:
            start = ("openclaw", "gateway", "run")
            process = self.sandbox.start(*start, stdout=log, stderr=subprocess.STDOUT)
        eventually(lambda: self.is_ready or process.poll() is not None, PATIENCE_MS / 1000)
        assert self.is_ready, self.log.read_text()

    @property
    def is_ready(self):
        return "[gateway] ready" in self.log.read_text(errors="replace")

    def call(self, method, **params):
        options = ["--json", "--timeout", PATIENCE_MS, "--params", json.dumps(params)]
        return self.sandbox.run("openclaw", "gateway", "call", method, *options)

    def say(self, message):
        """Return the model's requests in that turn, as text."""
        run = uuid.uuid4().hex
        self.call("chat.send", sessionKey="agent:main:main", message=message, idempotencyKey=run)
        ended = self.call("agent.wait", runId=run, timeoutMs=PATIENCE_MS)
        requests = self.sandbox.take_requests()
        assert requests, ended + self.log.read_text()
        return max(map(json.dumps, requests), key=len)


@only("openclaw")
def test_skill_stays_for_a_task_goes_with_a_reset_and_reaches_a_subagent(
    real_host, pdf_skill, connect, home
):
    connect()
    gateway = Gateway(real_host)

    assert "[SEA" not in gateway.say(SMALL_TALK)
    assert gateway.say(REQUEST).count(MARKER) == 1
    assert gateway.say("yes, go ahead").count(MARKER) == 1
    gateway.call("sessions.reset", key="agent:main:main")
    assert MARKER not in gateway.say("yes, go ahead")

    assert (
        gateway.payloads.read_text().count('"reply":"ok"') == 2
    )  # none at first, or after a reset
    assert "SEA: pdf-tools" in gateway.log.read_text()
    with closing(open_store(home).decisions) as journal:
        eventually(lambda: len(journal.recent()) >= 4)
        relations = [entry.relation for entry in journal.recent()]
    assert relations[:3] == ["assent", "assent", "new"]
    assert len(relations) == 4

    real_host.delegate_next(REQUEST)
    gateway.call("chat.send", sessionKey="agent:main:main", message="hi", idempotencyKey="last")

    seen = []

    def subagents_requests():
        seen.extend(map(json.dumps, real_host.sandbox.take_requests()))
        return [each for each in seen if "You are running as a subagent" in each]

    eventually(subagents_requests, PATIENCE_MS / 1000)
    assert subagents_requests()[0].count(MARKER) == 1
