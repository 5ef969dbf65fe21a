import shutil
import sqlite3
from contextlib import closing

import httpx
import pytest

from tests.daemon.conftest import KEYWORDS, PATIENT
from tests.helpers import eventually


@pytest.fixture
def api(hook, home, daemon, write_skill, configure):
    configure(f"{PATIENT}{KEYWORDS}[procedural]\nreconcile_interval_s = 0.3\n")
    write_skill("build", "Compile the code.")
    write_skill("rollback", "Back a release out.")
    transport = httpx.HTTPTransport(uds=str(daemon.start().socket))
    with httpx.Client(transport=transport, base_url="http://localhost/api", timeout=60) as client:
        yield client


def test_reported_uses_rank_and_suggest_for_that_agent_alone(api):
    for skill in ("deploy", "rollback", "rollback"):
        used = api.post(
            "/skills/used", json={"skill": skill, "agent_id": "al", "conversation": "c"}
        )
    assert used.json()["used"][0]["use_count"] == 2

    def ids(path, **query):
        answer = api.get(path, params=query).json()
        return [
            each.get("id") or each["skill"]
            for each in answer.get("skills") or answer["suggestions"]
        ]

    assert ids("/skills", ranked="true", agent_id="al") == ["rollback", "deploy", "build"]
    assert ids("/skills", ranked="true") == ids("/skills") == ["build", "deploy", "rollback"]
    assert ids("/skills/suggest", skills="deploy,build", agent_id="al") == ["rollback"]
    assert ids("/skills/suggest", skill="deploy", agent_id="bo") == []


def test_bad_request_is_explained_and_counts_nothing(api):
    for status, words, response in [
        (404, "Did you mean", api.post("/skills/used", json={"skills": ["build", "deplyo"]})),
        (400, "names no skill", api.post("/skills/used", json={})),
        (400, "does not parse", api.post("/skills/used", content=b"\xff[")),
        (400, "agent_id", api.post("/skills/used", json={"skill": "build", "agent_id": 7})),
        (400, "skill", api.post("/skills/used", content=b'{"skill": "\\ud800"}')),
        (413, "is over", api.post("/skills/used", content=b" " * 100_000)),
        (400, "limit", api.get("/skills/suggest?limit=-1")),
        (400, "roots", api.get("/skills?roots=a%00b")),
        (400, "not a folder", api.get("/skills?project=/no/such/folder")),
    ]:
        assert (response.status_code, words in response.json()["error"]) == (status, True)
    assert api.get("/skills/used").status_code == 405
    assert {each["use_count"] for each in api.get("/skills?ranked=true").json()["skills"]} == {0}


def test_daemon_keeps_the_graph_in_step_unasked(api, hook, home):
    def stored(query):
        with closing(sqlite3.connect(home.cache / "graph.sqlite")) as connection:
            migrated = connection.execute("PRAGMA user_version").fetchone()[0] > 1
            return migrated and sorted(connection.execute(query))

    hook.send("/deploy", agent="al", conversation="c")
    eventually(lambda: stored("SELECT agent_id, count FROM uses") == [("al", 1)])

    shutil.rmtree(home.skills / "deploy")
    eventually(lambda: stored("SELECT name FROM entities") == [("build",), ("rollback",)])
