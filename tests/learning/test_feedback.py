import json
from types import SimpleNamespace

import pytest

from sea import Sea
from sea.errors import NotFoundError
from sea.ops.daemon_client import DaemonClient
from sea.ops.feedback import feedback
from tests.daemon.conftest import PATIENT, Hook
from tests.helpers import eventually
from tests.store.helpers import read_lines

pytestmark = pytest.mark.usefixtures("starter_skills")

NOTES = "release-notes"
ALBUM = "write release notes for my band's new album"
ALBUM_AGAIN = "draft the release notes for the new album by my band"


def activated(message):
    """Take a turn, and return once it is recorded."""
    with Sea() as library:
        return library.turn(message).activated


@pytest.fixture
def hook(home):
    hook = Hook(home)
    hook.set_deadline(60_000)
    yield hook
    DaemonClient(home).stop()


@pytest.mark.parametrize("settings", ["", '[embedding]\nbackend = "off"\n'])
def test_wrong_keeps_the_skill_from_that_message(settings, configure, library, cli):
    configure(settings)
    assert NOTES in activated(ALBUM)

    assert "marked wrong" in cli("feedback", NOTES, "--wrong").stdout

    assert NOTES not in library.route(ALBUM).activated
    assert NOTES in library.route("write the changelog and release notes for version 2.3").activated


def test_activation_is_counted_once_and_its_mark_can_be_changed(library, cli, ask, state):
    activated(ALBUM)
    counts = []
    for mark in ("--useful", "--useful", "--wrong", "--useful"):
        cli("feedback", NOTES, mark)
        counts.append(state(NOTES)["useful_activations"])
    assert counts == [1, 1, 0, 1]
    assert NOTES in library.route(ALBUM).activated

    activated(ALBUM)
    assert ask("feedback", NOTES, "--useful")["changed"]
    assert state(NOTES)["useful_activations"] == 2


def test_agents_mark_counts_for_less_and_gives_way_to_a_persons(sea, activate, score):
    before = score(NOTES, ALBUM_AGAIN)
    activate(ALBUM)
    feedback(sea, NOTES, useful=False, by="agent")
    by_agent = score(NOTES, ALBUM_AGAIN)
    feedback(sea, NOTES, useful=False)
    assert score(NOTES, ALBUM_AGAIN) < by_agent < before

    assert not feedback(sea, NOTES, useful=True, by="agent").changed
    assert NOTES not in sea.route(ALBUM).activated


def test_this_projects_activation_is_marked_and_an_agent_marks_no_other(sea, activate, tmp_path):
    (tmp_path / "other").mkdir()
    with type(sea)(project=tmp_path / "other") as other:
        activate(ALBUM, other)
        with pytest.raises(NotFoundError):
            feedback(sea, NOTES, useful=False, by="agent")
        activate("write the changelog for version 2.3", sea)

        feedback(other, NOTES, useful=False)

    assert NOTES not in sea.route(ALBUM).activated
    assert NOTES in sea.route("write the changelog for version 2.3").activated


def test_mark_that_contradicts_a_taught_example_says_that_the_example_stands(cli):
    cli("teach", NOTES, ALBUM)
    activated(ALBUM)
    assert "was taught" in cli("feedback", NOTES, "--wrong").stdout


def test_feedback_needs_one_mark_and_an_activation(cli):
    assert cli("feedback", NOTES).exit_code == 2
    assert cli("feedback", NOTES, "--useful", "--wrong").exit_code == 2
    result = cli("feedback", NOTES, "--useful")
    assert (result.exit_code, "sea teach" in result.stderr) == (1, True)


def test_feedback_waits_for_an_activation_that_the_daemon_has_yet_to_record(
    sea, activate, monkeypatch
):
    def backlog():
        yield SimpleNamespace(unrecorded=1)
        activate(ALBUM)
        yield SimpleNamespace(unrecorded=0)

    statuses = backlog()
    monkeypatch.setattr(DaemonClient, "status", lambda _: next(statuses))

    assert feedback(sea, NOTES, useful=True).changed


def test_hooks_next_message_follows_feedback_and_teach_last(configure, hook, cli):
    configure(PATIENT)
    cli("watch", "--check")
    eventually(lambda: NOTES in hook.send(ALBUM)["activated"])

    assert json.loads(cli("feedback", NOTES, "--wrong", "--json").stdout)["learned"]
    assert hook.send(ALBUM_AGAIN)["activated"] == []

    slang = "time to light the candle on the checkout service"
    assert "deploy" not in hook.send(slang)["activated"]
    assert "candle" in cli("teach", "deploy", "--last").stdout
    assert hook.send("let's light the candle on checkout")["activated"] == ["deploy"]


def test_daemon_learns_from_the_judge_and_from_a_skill_that_it_missed(
    cli,
    home,
    configure,
    hook,
    model_server,
):
    configure(PATIENT + "threshold = 1.0\n" + model_server.settings())  # so nothing is sure
    cli("watch", "--check")

    def send(event, **fields):
        payload = {"hook_event_name": event, "session_id": "one", "cwd": ".", **fields}
        hook.run(json.dumps(payload).encode(), "claude-code")

    def sources():
        files = home.memory.glob("*/learned.jsonl")
        return {(path.parent.name, each["source"]) for path in files for each in read_lines(path)}

    send("UserPromptSubmit", prompt="upgrade our packages to the new major version")
    eventually(lambda: any(source == "judge" for _, source in sources()))
    send("PostToolUse", tool_name="Skill", tool_input={"skill": "commit-message"})
    eventually(lambda: ("commit-message", "agent") in sources())
