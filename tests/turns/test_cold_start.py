"""A message that comes while its library is still being read."""

import threading
import time

import pytest

from sea.engine import background
from sea.engine.background import Indexing
from sea.engine.cold_start import partial_snapshot
from sea.errors import LimitError

ROLL_BACK = "the release broke prod, roll it back"


@pytest.fixture
def never_read(monkeypatch, hooks):
    """Hold the daemon's reading at its first skill, as if very many were still to come."""
    over, note_progress = threading.Event(), Indexing._note_progress

    def stall(*step):
        note_progress(*step)
        over.wait()

    monkeypatch.setattr(Indexing, "_note_progress", stall)
    monkeypatch.setattr(background, "_UNREAD_SKILL_S", 1000)
    yield over
    over.set()


def test_message_gets_its_skill_once_and_the_rest_are_still_read(starter_skills, hooks, never_read):
    assert "Restore service first" in hooks.say(ROLL_BACK)["context"]
    assert hooks.say("nice weather today", conversation="other")["context"] == ""

    never_read.set()
    (library,) = hooks.service.current().libraries()
    library.await_read()

    explained_from = hooks.service.last_in(library.engine.project_key).engine
    assert hooks.say(ROLL_BACK)["context"] == ""
    assert len(explained_from.library.skills) == len(list(starter_skills.iterdir()))
    assert hooks.entries()[-1].mode == "hybrid"


def test_under_slim_a_message_that_gets_nothing_meanwhile_is_told_once(
    keywords, starter_skills, hooks, never_read
):
    hooks.slim = True
    payload = {"session_id": "s", "prompt": "translate this letter for my landlord"}

    first, second = (hooks.call("codex", payload) for _ in range(2))

    assert ("still indexing" in first["systemMessage"], second) == (True, {})


def test_message_does_not_wait_out_its_deadline_for_a_slow_load(
    keywords, starter_skills, hooks, never_read, monkeypatch
):
    monkeypatch.setattr(background, "_UNREAD_SKILL_S", 0)
    hooks.allowed_s = 0.2

    assert hooks.say("/deploy")["activated"] == ["deploy"]


def test_shadowed_skill_stays_hidden_though_only_it_has_the_words(
    keywords, write_skill, user_home, hooks, never_read
):
    for number in range(15):
        write_skill(f"filler{number}", "Sort the spare parts for a zeppelin.")
    write_skill("airship", "Inflate and moor a zeppelin.", "The shadowed one.")
    write_skill("airship", "Bake bread.", "The winner.", root=user_home / ".claude/skills")

    assert "The shadowed one." not in hooks.prompt("claude-code", "inflate and moor the zeppelin")
    assert "The winner." in hooks.prompt("claude-code", "$airship")


def test_muted_skill_stays_silent(keywords, starter_skills, cli, write_skill, hooks, never_read):
    cli("mute", "rollback")
    write_skill("unread", "Written since the last scan.")

    assert hooks.say("/rollback")["context"] == ""
    assert hooks.say("/deploy")["activated"] == ["deploy"]


@pytest.mark.parametrize("save", [(), ("--save",)])
def test_pins_do_not_wait_for_the_reading(keywords, write_skill, cli, hooks, never_read, save):
    write_skill("style", "Our house rules.", "HOUSE-STYLE")
    write_skill("infra", "Our cloud's layout.")
    cli("pin", "style", *save)
    cli("pin", "infra", "--command", "helm", *save)
    for number in range(15):
        write_skill(f"filler{number}", "Sort the spare parts for a zeppelin.")

    assert "skill is pinned here, so follow it" in hooks.say("a zeppelin")["context"]
    assert hooks.say("", event="tool", command="helm upgrade")["activated"] == ["infra"]


def test_large_library_is_not_looked_through_once_nobody_waits(starter_skills, sea, monkeypatch):
    monkeypatch.setattr("sea.engine.cold_start._FILES_A_STEP", 2)

    assert partial_snapshot(sea, ROLL_BACK, deadline=time.monotonic() + 60).library.find("rollback")
    with pytest.raises(LimitError, match="still reading"):
        partial_snapshot(sea, ROLL_BACK, deadline=time.monotonic())
