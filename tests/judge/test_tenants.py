from tests.fleet.serving import Machine
from tests.helpers import eventually

MESSAGE = "production is down after the release, what now?"


def test_verdicts_on_a_tenants_message_move_only_its_own_scores(set_judge, tmp_path, home):
    set_judge(routing="threshold = 0.999")
    machine = Machine(tmp_path)
    tokens = [machine.run("token", "add", name)["token"] for name in ("judged", "other")]

    with machine.serving() as server:
        judged, other = map(server.client, tokens)
        before = other.call("route", message=MESSAGE)
        judged.call("turn", message=MESSAGE)

        eventually(lambda: judged.call("route", message=MESSAGE) != before)
        assert other.call("route", message=MESSAGE) == before

    assert list(home.memory.rglob("learned*.jsonl")) == []
