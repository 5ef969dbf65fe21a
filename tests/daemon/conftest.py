"""Real hook processes against a real daemon, which no test leaves running."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import sea
from sea.ops.daemon_client import DaemonClient
from sea.store import open_store

PACKAGE = Path(sea.__file__).parent
# Tests are not timed, so the deadline is long. Most need no model, and start sooner without one.
PATIENT = "[routing]\ndeadline_ms = 30000\n"
KEYWORDS = '[embedding]\nbackend = "off"\n'
NOTHING = {"context": "", "activated": []}


class Hook:
    """Runs the command that `sea connect` installs."""

    def __init__(self, home):
        self.home = home
        self.package = PACKAGE

    def command(self, host="json", *options):
        script = self.package / "run_hook.py"
        return [sys.executable, "-I", "-S", script, host, "--home", self.home.root, *options]

    def run(self, stdin, host="json", *options, **popen):
        done = subprocess.run(
            self.command(host, *options), input=stdin, capture_output=True, timeout=90, **popen
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    def send(self, message, *options, **fields):
        payload = json.dumps({"message": message, **fields}, default=str).encode()
        return json.loads(self.run(payload, "json", *options))

    def set_deadline(self, deadline_ms):
        """Leave the line that an earlier daemon would have left."""
        self.home.ensure()
        (self.home.run / "address").write_text(f"0 {deadline_ms} {deadline_ms} 0 - /gone\n")

    def failure(self, host="json"):
        with closing(open_store(self.home)) as store:
            failures = {each.host: each.last_failure for each in store.host_activity()}
        return failures[host].cause if failures.get(host) else None


@pytest.fixture
def daemon(home):
    client = DaemonClient(home)
    yield client
    client.stop()


@pytest.fixture
def hook(home, daemon, configure, write_skill):
    """A home with one skill, which `/deploy` asks for, and no daemon yet."""
    configure(PATIENT + KEYWORDS)
    write_skill("deploy", "Release a service to staging or production.", "Canary first.")
    hook = Hook(home)
    hook.set_deadline(60_000)
    return hook
