"""A real dashboard on a free port, and a client or a browser on it."""

import os
import shutil
import threading
from contextlib import ExitStack, closing

import httpx
import pytest

from sea.engine.recording import entry_of, log_turn
from sea.hosts.events import HookEvent
from sea.hosts.registry import host_named
from sea.server.dashboard.server import Dashboard
from sea.store import open_store
from sea.store.stored import hash_text
from sea.turns.turn import Request


@pytest.fixture
def serve(home):
    """Start a dashboard on the skills as they now are, and return a client at its address."""
    from sea.engine import Engine

    with ExitStack() as stack:

        def start(*, settled=False):
            dashboard = stack.enter_context(Dashboard(stack.enter_context(Engine()), 0))
            thread = threading.Thread(target=dashboard.serve)
            thread.start()
            stack.callback(thread.join)
            stack.callback(dashboard.stop)
            assert not settled or dashboard.diagnostics.settled.wait(120)
            client = httpx.Client(
                base_url=dashboard.url,
                headers={"Origin": dashboard.url.rsplit("/", 2)[0]},
                follow_redirects=True,
                timeout=60,
                trust_env=False,
            )
            return stack.enter_context(client)

        yield start


@pytest.fixture
def hook_turn(sea):
    """Answer a message and record it, as the daemon does. Return the journal's entry."""

    def send(message, *, host="claude-code", agent="default", conversation="one"):
        event = HookEvent("message", message=message, conversation=conversation)
        request = Request(host_named(host), event, hash_text(message))
        engine = sea.within(sea.scope, agent)
        turn = engine.handle(request)
        turn.hand_over()
        log_turn(engine, turn)
        with closing(open_store(sea.home).decisions) as journal:
            return journal.add(entry_of(engine, turn))

    return send


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    program = os.environ.get("CHROMIUM") or next(filter(None, found), None)
    if not program:
        pytest.fail("There is no chromium on PATH. Install it, or give its path in CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a dialog, or a request to anywhere else."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        tab.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        yield tab
    assert faults == []
