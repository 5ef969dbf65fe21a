"""The daemon's service in this process: all of a turn but the socket."""

import json
import os
import time
import uuid
from pathlib import Path

import pytest

from sea.hosts.registry import host_named
from sea.server.hooks import Call, HookService


class InProcessHooks:
    def __init__(self, home):
        self.home = home
        self.service = HookService(home)
        self.allowed_s = 120
        self.slim = False

    def call(self, host, payload, *, taken=True, observe=False):
        head = "\0".join([str(Path.cwd()), *map("=".join, os.environ.items())])
        body = f"{head}\0\0{json.dumps(payload)}".encode()
        now = time.monotonic()
        call = Call(
            uuid.uuid4().hex, host_named(host), body, observe, now, now + self.allowed_s, self.slim
        )
        answer = self.service.answer(call)
        if taken:
            self.service.take(call.id)
        return json.loads(answer or "{}")

    def say(self, message, *, taken=True, **fields):
        return self.call("json", {"message": message, "conversation": "c", **fields}, taken=taken)

    def prompt(self, host, message="", **fields):
        """Return the context that one of the command-hook hosts would get."""
        event = "BeforeAgent" if host == "gemini" else "UserPromptSubmit"
        payload = {"session_id": "s", "hook_event_name": event, "prompt": message, **fields}
        return self.call(host, payload).get("hookSpecificOutput", {}).get("additionalContext", "")

    def entries(self):
        """Return the journal, newest first, once all is recorded."""
        self.service.give_up_on_overdue(everything=True)
        self.service.recorder.finish()
        return self.service.recorder.store.decisions.recent()


@pytest.fixture
def hooks(home):
    home.ensure()
    hooks = InProcessHooks(home)
    yield hooks
    hooks.service.close()


@pytest.fixture
def keywords(configure):
    """Settings without the model, for tests that ask for their skills by name."""

    def write(routing=""):
        configure(f'[embedding]\nbackend = "off"\n[routing]\n{routing}\n')

    write()
    return write
