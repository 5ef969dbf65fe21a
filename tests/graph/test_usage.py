import json
from datetime import UTC, datetime, timedelta

import pytest

from sea.engine import Engine
from sea.ops.usage import suggest_next
from sea.store.files import log


@pytest.fixture(autouse=True)
def skills(write_skill, no_model, cli):
    for name in ("build", "deploy", "notify", "rollback"):
        write_skill(name, f"Use to {name} the payment service.")
    cli("index")


@pytest.fixture
def installed(home):
    def backdate(name, days_ago):
        path = home.memory / name / "versions.json"
        history = json.loads(path.read_text())
        history["versions"][0]["timestamp"] = (datetime.now(UTC) - timedelta(days_ago)).isoformat()
        path.write_text(json.dumps(history))

    return backdate


def suggested(*names, agent=None, **options):
    with Engine(agent=agent) as sea:
        return [each.skill.id for each in suggest_next(sea, names, **options)]


@pytest.mark.parametrize(("days", "expected"), [(0.5, 0.7), (1, 0.693), (30, 0.5178), (400, 0.3)])
def test_importance_decays_each_idle_day_to_its_floor(installed, ranked, days, expected):
    installed("deploy", days)
    assert ranked()["deploy"]["importance"] == expected


def test_idle_days_count_from_the_last_use_in_a_log_older_than_the_first_sync(use, ranked):
    use("deploy", days_ago=200)
    assert ranked()["deploy"]["importance"] == 0.3


def test_importance_follows_its_settings(installed, ranked, configure):
    configure("[procedural]\nimportance_on_install = 0.8\ndecay_rate = 0.5\nmin_importance = 0.15")
    installed("deploy", 2)
    installed("build", 9)

    found = {name: skill["importance"] for name, skill in ranked().items()}

    assert found == {"notify": 0.8, "rollback": 0.8, "deploy": 0.2, "build": 0.15}


def test_use_and_links_raise_importance_and_order_the_list(use, ranked, write_skill, installed):
    installed("rollback", 400)
    use("rollback", "rollback", "rollback")
    write_skill("notify", "Tell the team.", "After `deploy`.")

    listed = ranked()

    assert list(listed) == ["rollback", "deploy", "notify", "build"]
    assert listed["notify"]["importance"] > listed["build"]["importance"] == 0.7
    assert listed["rollback"]["use_count"] == 3


def test_importance_is_no_input_to_routing(cli, use, installed):
    def scores():
        return json.loads(cli("route", "rollback the payment service", "--all", "--json").stdout)

    before = scores()
    installed("rollback", 400)
    use(*["deploy"] * 20)
    cli("index")

    assert scores() == before
    assert before["candidates"][0]["skill"] == "rollback"


def test_two_agents_never_mix(use, ranked, related):
    untouched = ranked("--agent", "bo")
    use("build", "deploy", "deploy", agent="al", conversation="same")
    assert ranked("--agent", "bo") == ranked() == untouched

    use("deploy", "rollback", agent="bo", conversation="same")

    assert related("deploy", "--agent", "al")["kinds"] == {"build": ["used_with"]}
    assert related("deploy", "--agent", "bo")["kinds"] == {"rollback": ["used_with"]}
    assert related("deploy")["kinds"] == {}
    counts = [ranked("--agent", agent)["deploy"]["use_count"] for agent in ("al", "bo", "default")]
    assert counts == [2, 1, 0]
    assert suggested("deploy", agent="bo") == ["rollback"]


def test_load_counts_unless_its_activation_already_did(sea, ranked):
    for name, led_by_sea in (("build", False), ("deploy", True)):
        sea.store.of(sea.library.find(name)).log_event("load", led_by_sea=led_by_sea)
    assert [ranked()[name]["use_count"] for name in ("build", "deploy")] == [1, 0]


def test_uses_outside_any_conversation_make_no_edge(use, related):
    use("build", "deploy")
    assert related("deploy")["kinds"] == {}


def test_suggestions_are_what_came_next(use, cli):
    for number in range(4):
        use("build", "deploy", "notify", conversation=f"usual {number}")
    use("deploy", "rollback", conversation="bad day")

    assert suggested("deploy") == ["notify", "build", "rollback"]
    assert suggested("build", "deploy", limit=1) == ["notify"]
    assert suggested(conversation="bad day") == ["notify", "build"]
    assert suggested()[0] == "deploy"

    cli("mute", "notify")
    assert "notify" not in suggested("deploy")


def test_importance_settles_a_tie_between_suggestions(use):
    use("deploy", "notify", "rollback", conversation="c")
    use("rollback", "rollback")
    assert suggested("deploy") == ["rollback", "notify"]


def test_reset_clears_what_came_of_use(use, ranked, cli):
    use("deploy", "deploy")
    assert ranked()["deploy"]["use_count"] == 2

    cli("reset", "deploy")
    use("deploy")

    assert ranked()["deploy"]["use_count"] == 1


def test_count_is_exact_while_the_log_rotates(use, ranked, monkeypatch, home):
    monkeypatch.setattr(log, "ROTATE_AT_BYTES", 600)
    monkeypatch.setattr(log, "EVENTS_A_PAGE", 2)
    for done in range(1, 5):
        use("deploy", "deploy", "deploy")
        assert ranked()["deploy"]["use_count"] == 3 * done
    assert len(list((home.memory / "deploy").glob("activation-log.0*"))) > 1


def test_log_that_is_replaced_is_counted_afresh(use, ranked, home):
    use("deploy")
    assert ranked()["deploy"]["use_count"] == 1
    original = '{"timestamp": "2026-03-01T09:12:44+00:00", "event_type": "activation"}\n'

    (home.memory / "deploy/activation-log.jsonl").write_text(original * 9 + '{"event_type": "acti')

    assert ranked()["deploy"]["use_count"] == 9
    assert ranked()["deploy"]["last_used"] == "2026-03-01T09:12:44+00:00"


def test_graph_can_be_switched_off(configure, cli, home):
    for path in home.cache.glob("graph.*"):
        path.unlink()
    configure('[embedding]\nbackend = "off"\n[procedural]\nenabled = false\n')

    assert cli("index").stderr == ""
    assert not (home.cache / "graph.sqlite").exists()
    for command in (["related", "deploy"], ["list", "--ranked"]):
        assert "enabled = true" in cli(*command).stderr
