import json
import threading

import pytest

from sea.engine import judging
from tests.daemon.conftest import Hook
from tests.helpers import eventually, files_holding
from tests.servers.mock import Raw

pytestmark = pytest.mark.usefixtures("set_judge")

MESSAGE = "the Zanzibar release broke production"
KEY = "sk-live-0123456789abcdef"


@pytest.fixture
def open_queue(sea, monkeypatch):
    """Return the engine's queue, and the list of what it hands to the learning."""
    lessons = []
    monkeypatch.setattr(judging, "learn_from_verdicts", lambda _, *told: lessons.append(told))
    return lambda: (sea.judge_queue, lessons)


@pytest.fixture
def hook(home, cli):
    hook = Hook(home)
    hook.set_deadline(60_000)
    yield hook
    cli("daemon", "stop")


@pytest.fixture
def counted(ask):
    return lambda result: ask("status")["judge"][result]


def test_verdicts_reach_the_learning(sea, open_queue):
    queue, lessons = open_queue()
    queue.after(sea, sea.route(MESSAGE))
    [(_, decision, judged)] = eventually(lambda: lessons)
    assert (decision.message, len(judged)) == (MESSAGE, 5)
    assert [each.skill for each in judged if each.judge.inject] == ["incident"]


def test_failure_is_counted_and_teaches_nothing(sea, open_queue, counted, model_server, events):
    model_server.answer = Raw(500)
    queue, lessons = open_queue()
    queue.after(sea, sea.route(MESSAGE))
    eventually(lambda: counted("failed"))
    assert (lessons, events("incident")) == ([], [])


def test_full_queue_drops_the_oldest(
    sea, open_queue, counted, model_server, set_judge, monkeypatch
):
    set_judge(timeout_s=120)
    monkeypatch.setattr(judging, "QUEUE_LENGTH", 2)
    go_on = threading.Event()
    model_server.answer = lambda _: {"score": float(go_on.wait(60))}
    queue, lessons = open_queue()
    decisions = [sea.route(f"message {number}", top_k=1) for number in range(6)]

    for decision in decisions:
        queue.after(sea, decision)
        eventually(lambda: model_server.requests)
    go_on.set()

    eventually(lambda: counted("judged") == 3)
    assert [told[1].message[-1] for told in lessons] == ["0", "4", "5"]
    assert counted("dropped") == 3


def test_a_sample_of_fast_pass_is_judged(sea, set_judge, open_queue):
    set_judge('scoring = "cosine"\nthreshold = 0')
    queue, lessons = open_queue()
    decisions = [sea.route(f"roll back release {number}", top_k=1) for number in range(100)]
    sampled = [each for each in decisions if judging.sample(each)]
    assert 4 <= len(sampled) <= 20

    for decision in decisions:
        queue.after(sea, decision)

    eventually(lambda: len(lessons) == len(sampled))
    assert {each.tier for *_, judged in lessons for each in judged} == {"fast_pass"}


def test_hook_answers_while_the_judge_thinks_and_nothing_private_is_kept(
    hook, set_judge, model_server, events, home, monkeypatch, cli
):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    set_judge(api_key_env="JUDGE_KEY", timeout_s=100)
    go_on, answer = threading.Event(), model_server.answer
    model_server.answer = lambda asked: go_on.wait(100) and answer(asked)

    assert hook.send(MESSAGE)["activated"] == []
    assert not events("incident")
    go_on.set()

    [verdict] = eventually(lambda: events("incident"))
    assert (verdict["score"], verdict["inject"], verdict["when"]) == (0.9, True, "after")
    assert "the daemon can see the key" in cli("status").stdout
    cli("daemon", "stop")
    assert not files_holding(home.root, "Zanzibar") and not files_holding(home.root, KEY)


def test_hook_injects_on_the_judges_word_and_falls_back_when_it_stalls(
    hook, set_judge, model_server, events, cli, counted
):
    set_judge(when="before", timeout_s=3)
    answer = hook.send(MESSAGE, conversation="c")
    assert (answer["activated"], "The body of incident" in answer["context"]) == (
        ["incident"],
        True,
    )
    assert eventually(lambda: events("incident"))[0]["when"] == "before"

    model_server.answer = model_server.stall
    assert hook.send("plan my journey to Porto", conversation="c")["activated"] == []

    assert model_server.requests[-1].data["earlier"] == [{"user": MESSAGE}]
    eventually(lambda: counted("timed_out"))
    assert "1 of 2 messages fell back to Tier 1 (1 out of time)" in cli("status").stdout


def test_status_says_that_the_daemon_lacks_the_key(set_judge, open_queue, cli, monkeypatch):
    set_judge(api_key_env="JUDGE_KEY")
    open_queue()
    monkeypatch.setenv("JUDGE_KEY", KEY)  # this shell has it, which does not help the daemon
    assert "cannot see the key" in cli("status").stdout
    assert json.loads(cli("status", "--json").stdout)["judge"]["daemon_sees_key"] is False


def test_hook_routes_on_keywords_while_the_embedding_server_stalls(
    hook, configure, model_server, embedder, cli
):
    model_server.embed = embedder.embed
    configure(f"[routing]\ndeadline_ms = 3000\n{model_server.settings('embedding')}")
    cli("index")
    eventually(lambda: hook.send("/sql")["activated"])

    model_server.embed = model_server.stall

    assert hook.send("/travel")["activated"] == ["travel"]
    model_server.close()  # or the daemon, asked to stop, waits out its stalled call
