import json
import os
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from sea.ops import connect, replay
from sea.ops.connect_check import Answer
from tests.authoring.conftest import BAKE, BREAD, MERGE, NOTHING, PDF
from tests.helpers import files_holding
from tests.hosts.samples import AGENT_HOSTS, write_transcript


@pytest.fixture(autouse=True)
def library(write_skill, user_home, monkeypatch):
    """The test message would start a daemon, and a busy machine must not cut a replay short."""
    monkeypatch.setattr(connect, "send_test_message", lambda *_: Answer())
    monkeypatch.setattr(replay, "PREVIEW_S", 600)
    monkeypatch.setattr(connect, "INDEXING_S", 600)
    write_skill("papers", PDF, root=user_home / ".claude/skills")
    write_skill("loaves", BREAD)


@pytest.fixture
def talk(user_home):
    def write(*messages, host="claude-code", name="s1", cwd=None):
        exchanges = [(each, None) for each in messages]
        return write_transcript(host, user_home, cwd or Path.cwd(), exchanges, name)

    return write


def previewed(cli, *arguments):
    result = cli("connect", *(arguments or ["claude-code"]), "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["preview"]


@pytest.mark.parametrize("host", AGENT_HOSTS)
def test_past_conversations_are_replayed(cli, talk, host):
    talk(NOTHING, BAKE, host=host)

    past = previewed(cli, host)

    assert (past["messages"], past["injections"], past["complete"]) == (2, 1, True)
    assert past["skills"] == [{"skill": "loaves", "times": 1, "sample": BAKE}]
    assert past["tokens_injected"] > 0


def test_ending_is_safe_to_print_and_stores_no_message(cli, talk, home):
    talk(f"zanzibar \x1b]0;x\x07\n{MERGE}")

    printed = cli("connect", "claude-code").stdout

    assert "brought skills 1 time:\n  papers    1×  “zanzibar \\x1b]0;x\\x07 " in printed
    assert "would have cost about" in printed
    assert "--slim would remove about" in printed
    assert not files_holding(home.root, "zanzibar")


def test_connect_and_add_name_a_skill_that_cannot_arrive_whole(cli, write_skill, tmp_path):
    body = "Do this step.\n" * 900
    write_skill("manual", "A manual.", body)
    tome = write_skill("tome", "A tome.", body, root=tmp_path / "elsewhere")

    assert "manual is too long for the hook" in cli("connect", "claude-code").stderr
    warned = cli("add", tome.parent).stderr
    assert "tome is too long for the hook" in warned
    assert "manual" not in warned
    assert "too long" not in cli("connect", "codex").stderr  # Codex can load them


def test_no_history_says_how_to_try_a_message(cli):
    assert "sea route --host codex" in cli("connect", "codex").stdout.splitlines()[-1]


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second."""
    monkeypatch.setattr(connect, "time", SimpleNamespace(monotonic=count().__next__))
    monkeypatch.setattr(replay, "PREVIEW_S", 50)


@pytest.mark.usefixtures("ticking")
def test_long_history_is_cut_short_and_read_newest_first(cli, talk):
    os.utime(talk(MERGE, name="a"), (0, 0))
    talk(*[BAKE] * 200, name="b")

    past = previewed(cli)

    assert (0 < past["messages"] < 200, past["complete"]) == (True, False)
    assert [each["skill"] for each in past["skills"]] == ["loaves"]


@pytest.mark.usefixtures("ticking")
def test_another_projects_library_is_not_waited_for(cli, talk, write_skill, tmp_path, monkeypatch):
    monkeypatch.setattr("sea.index.vectors._SAVE_EVERY", 1)
    for number in range(60):
        write_skill(f"s{number}", f"Task {number}.", root=tmp_path / "other/.claude/skills")
    talk(BAKE, cwd=tmp_path / "other")

    printed = cli("connect", "claude-code").stdout

    assert "would have" not in printed
    assert "sea replay --host claude-code" in printed


def test_large_library_is_left_to_the_daemon(cli, talk, write_skill, monkeypatch):
    monkeypatch.setattr(connect, "INDEXING_S", 0)
    for number in range(40):
        write_skill(f"s{number}", f"Task {number}.")
    talk(MERGE)

    printed = cli("connect", "claude-code").stdout

    assert "Found 42 skills.\nThey are being indexed in the background" in printed
    assert "brought skills 1 time:\n  papers" in printed
    assert "by keywords alone" in printed


def test_failed_replay_does_not_fail_the_connection(cli, talk, monkeypatch):
    talk(BAKE)
    monkeypatch.setattr(replay, "replay", lambda *_, **__: 1 / 0)

    assert previewed(cli)["complete"] is False


def test_dry_run_replays_nothing(cli, talk):
    talk(BAKE)

    assert previewed(cli, "claude-code", "--dry-run") is None
