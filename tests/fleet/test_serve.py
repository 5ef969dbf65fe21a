"""`sea serve` and `sea token`, through real servers."""

import itertools
import json
import os
import random
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from sea.store.tenants import add_token
from tests.conftest import REPOSITORY
from tests.fleet.serving import Machine
from tests.helpers import eventually

ROLLBACK = "the release broke prod, back it out"
BROKEN = "my unit test fails at random in CI, and passes when I rerun it"
ODD = "the zebra crossing protocol is due"
PAGING = {
    "title": "The invoice export pages by cursor",
    "text": "Offsets skip rows of the invoice export, so pass the cursor quokka.",
    "category": "gotchas",
}
PAYROLL = """---
name: payroll
description: Run the monthly payroll and send payslips.
requires: [debug]
---
Pay everyone.
"""
LEDGER = """---
name: ledger
description: Reconcile the xylophone ledger at the end of a quarter.
paths: ["*.ledger"]
---
Reconcile the xylophone ledger.
"""


class Fleet:
    """Two servers on one store. Each test makes tenants of its own."""

    def __init__(self, machine, servers, store):
        self.machine, self.servers, self.store = machine, servers, store
        self._numbers = itertools.count()
        self.admin = self.tenant(admin=True)

    def tenant(self, *allow, admin=False):
        token = add_token(self.store, f"tenant-{next(self._numbers)}", admin=admin, allow=allow)
        for client in (each.client(token) for each in self.servers):
            eventually(lambda client=client: client.get("/api/notes").is_success)
        return self.servers[0].client(token)

    def elsewhere(self, client):
        return self.servers[1].client(client.token)


def with_skills(machine, starter_vectors):
    shutil.copytree(REPOSITORY / "skills", machine.home / "skills")
    (machine.home / "cache").mkdir()
    shutil.copy(starter_vectors, machine.home / "cache")
    for name, text in (("payroll", PAYROLL), ("ledger", LEDGER)):
        (machine.home / "skills" / name).mkdir()
        (machine.home / "skills" / name / "SKILL.md").write_text(text)
    return machine


@pytest.fixture(
    scope="module", params=["files", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def fleet(request, tmp_path_factory, starter_vectors):
    with ExitStack() as stack:
        url = None
        if request.param == "postgres":
            url = stack.enter_context(request.getfixturevalue("cluster").database())
        first = with_skills(Machine(tmp_path_factory.mktemp("first"), url), starter_vectors)
        second = Machine(tmp_path_factory.mktemp("empty"), url) if url else first
        project = first.folder / "shop"  # where the first is started
        (project / ".memory").mkdir(parents=True)
        (project / ".memory/private.md").write_text("# Wombat\n\nThe wombat lives here.")
        servers = [stack.enter_context(e.serving(cwd=project)) for e in (first, second)]
        store = stack.enter_context(closing(first.open_store()))
        yield Fleet(first, servers, store)


# Tokens and limits


def test_only_the_probes_need_no_token(fleet):
    server = fleet.servers[0]
    paths = fleet.admin.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]

    for client in (server.http, server.client("sea_guessed")):
        answers = {path: client.request(method, path) for method, path in routes}
        assert {path for path, each in answers.items() if each.status_code != 401} == {
            "/healthz",
            "/readyz",
        }
        assert client.get("/openapi.json").status_code == 401
    assert {"/api/turn", "/api/notes", "/metrics"} <= paths.keys()


def test_a_token_is_printed_once_kept_as_a_hash_and_revoked_everywhere(fleet):
    made = fleet.machine.run("token", "add", "acme", "--allow", "roll*")
    clients = [each.client(made["token"]) for each in fleet.servers]
    eventually(lambda: all(each.get("/api/skills").is_success for each in clients))
    listed = fleet.machine.run("token", "list")["tokens"]

    assert made.keys() == {"name", "token"}
    assert [(e["admin"], e["allow"]) for e in listed if e["name"] == "acme"] == [(False, ["roll*"])]
    stored = [fleet.store.tenants.read(name) for name in fleet.store.tenants.names()]
    assert made["token"] not in str([listed, stored])

    fleet.machine.run("token", "revoke", "acme")
    assert [each.get("/api/skills").status_code for each in clients] == [401, 401]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("token", "add", "acme"), "has a token"),
        (("token", "add", "ACME"), "only in case"),
        (("token", "add", "../up"), "cannot name a tenant"),
        (("token", "add", "boss", "--admin", "--allow", "x"), "acts for all"),
        (("token", "revoke", "acne"), 'Did you mean "acme"'),
        (("serve", "--bind", "7322"), "not HOST:PORT"),
        (("serve", "--project", "."), "has no project"),
    ],
)
def test_a_wrong_command_names_its_fault(cli, arguments, complaint):
    assert cli("token", "add", "acme").stdout.startswith("sea_")

    refused = cli(*arguments)

    assert refused.exit_code and complaint in refused.stderr


@pytest.mark.parametrize(
    ("name", "body", "status", "complaint"),
    [
        ("turn", b"{", 400, "not a JSON object"),
        ("turn", b"[]", 400, "not a JSON object"),
        ("turn", b"[" * 100_000, 400, "body"),
        ("turn", b"{}", 400, '"message" is missing'),
        ("turn", b'{"message": 7}', 400, '"message" is wrong'),
        ("turn", b'{"message": "%s"}' % (b"a" * 2**20), 413, "1,048,576 bytes"),
        ("teach", b'{"skill": "debug", "message": "x", "wnated": false}', 400, '"wnated" is not'),
        ("route", b"{}", 400, '"message" is missing'),
        ("teach", b'{"skill": "debgu", "message": "x"}', 404, 'Did you mean "debug"'),
        ("mute", b'{"skill": "debug", "duration": "soon"}', 400, "length of time"),
        ("mute", b'{"skill": "debug", "duration": 0}', 400, "cannot last"),
        ("feedback", b'{"skill": "debug", "useful": true}', 404, "nothing to mark"),
        ("notes", b'{"title": "No text"}', 400, "needs a title"),
    ],
    ids=itertools.count(),
)
def test_a_wrong_request_names_its_fault(fleet, name, body, status, complaint):
    answer = fleet.tenant().request("POST", f"/api/{name}", content=body)

    assert answer.status_code == status and complaint in answer.json()["error"]


def test_a_body_takes_nulls_seconds_and_the_commands_names(fleet):
    client = fleet.tenant()

    assert client.call("route", message=ROLLBACK, reply=None)["activated"] == ["rollback"]
    client.call("mute", skill="rollback", duration=3600, reason=None)
    client.call("mute", **{"skill": "flaky-tests", "for": "2h"})
    assert client.gets(ROLLBACK) == client.gets(BROKEN) == []
    assert client.call("notes", **PAGING, slug="paging")["slug"] == "paging"


def test_a_token_has_at_most_128_requests_open(fleet):
    client, url = fleet.tenant(), fleet.servers[0].http.base_url
    head = f"POST /api/turn HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {client.token}\r\n"

    with ExitStack() as stack:
        for _ in range(128):
            connection = stack.enter_context(socket.create_connection((url.host, url.port)))
            connection.sendall(f"{head}Content-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 100")

        refused = client.get("/api/skills")
        assert refused.status_code == 429 and "128 requests open" in refused.json()["error"]
        assert fleet.admin.get("/api/skills").is_success

    eventually(lambda: client.get("/api/skills").is_success)


def test_a_long_body_is_refused_unread_or_as_it_comes(fleet):
    client, url = fleet.tenant(), fleet.servers[0].http.base_url
    head = f"POST /api/turn HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {client.token}\r\n"

    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(f"{head}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert client.request("POST", "/api/turn", content=iter([b" " * 2**20] * 2)).status_code == 413


def test_text_that_no_store_takes_as_it_is_still_gets_its_answer(fleet):
    client, odd = fleet.tenant(), "a\0b \ud83d'; --"

    assert client.gets(f"{ROLLBACK} {odd}", conversation=odd, agent=odd) == ["rollback"]
    assert client.gets(ROLLBACK, conversation=odd, agent=odd) == []
    assert client.call("route", message=odd)["message"] == odd
    assert client.call("teach", skill="debug", message=odd)["activated"] == ["debug"]
    assert client.call("notes", title="Odd", text="a\0b'; --")["text"].endswith("'; --")


def test_no_path_that_a_caller_names_is_opened(fleet):
    """Opening a pipe that nobody writes to would never return."""
    os.mkfifo(pipe := fleet.machine.folder / "pipe.md")
    skill = fleet.machine.home / "skills/rollback/SKILL.md"

    for client in (fleet.tenant(), fleet.admin):
        client.call("turn", event="tool", paths=[str(pipe)], command=f"cat {pipe}")
        turn = client.call(
            "turn", message="wombat", conversation="w", cwd=str(pipe.parent / "shop")
        )
        assert turn["context"] == ""
        assert client.call("recall", question="where does the wombat live?")["passages"] == []
        assert client.get(f"/api/skills/{skill}").status_code == 404
        assert client.post("mute", skill=str(skill)).status_code == 404
    note = {**PAGING, "related": [str(pipe), str(pipe.with_name("gone.py"))]}
    assert fleet.admin.post("notes", **note).status_code == 400
    (client := fleet.tenant()).call("notes", **note)
    assert client.call("recall", question="invoice export cursor")["passages"][0]["stale"] == []


# Turns


def test_a_conversation_moves_between_servers_and_gets_no_skill_twice(fleet):
    here = fleet.tenant()
    there = fleet.elsewhere(here)

    turn = here.call("turn", message=ROLLBACK, conversation=7)
    assert turn["context"].startswith("[SEA skill rollback #")
    assert [(each["id"], each["form"]) for each in turn["skills"]] == [("rollback", "whole")]
    assert there.gets(ROLLBACK, conversation=7) == []
    assert there.gets(BROKEN, conversation=7) == ["flaky-tests"]
    assert here.gets(BROKEN, conversation=7) == []
    here.call("turn", event="compact", conversation=7)
    assert there.gets(ROLLBACK, conversation=7) == ["rollback"]
    assert fleet.tenant().gets(ROLLBACK, conversation=7) == ["rollback"]


def test_two_servers_that_get_a_message_at_once_give_its_skill_once(fleet):
    here = fleet.tenant()
    calls = [(each, chat) for chat in range(10) for each in (here, fleet.elsewhere(here))]

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda call: call[0].gets(ROLLBACK, conversation=call[1]), calls))

    assert [chat for (_, chat), got in zip(calls, answers, strict=True) if got] == list(range(10))


def test_a_new_skill_reaches_both_servers(fleet):
    path = fleet.machine.home / "skills/sourdough/SKILL.md"
    path.parent.mkdir()
    path.write_text("---\nname: sourdough\ndescription: Feed a sourdough starter.\n---\nUse rye.\n")

    for client in (fleet.admin, fleet.elsewhere(fleet.admin)):
        eventually(lambda c=client: c.gets("how do I feed my sourdough starter?") == ["sourdough"])
        assert client.get("/api/skills/sourdough").json()["text"] == path.read_text()


# What is a tenant's own


def test_a_tenants_mute_is_its_own_and_reaches_the_other_server(fleet):
    client, other = fleet.tenant(), fleet.tenant()

    client.call("mute", skill="rollback", duration="1h")

    assert client.gets(ROLLBACK) == client.gets("use the rollback skill") == []
    passages = client.call("recall", question="roll back a release")["passages"]
    assert "rollback" not in {each["name"] for each in passages}
    eventually(lambda: fleet.elsewhere(client).gets(ROLLBACK) == [])
    assert [e.get("/api/skills/rollback").json()["muted"] for e in (client, other)] == [True, False]
    assert other.gets(ROLLBACK) == fleet.admin.gets(ROLLBACK) == ["rollback"]
    assert client.call("unmute", skill="rollback")["muted"] is False
    assert client.gets(ROLLBACK) == ["rollback"]


def test_an_admins_mute_holds_for_all_until_the_cli_lifts_it(fleet):
    client = fleet.tenant()

    fleet.admin.call("mute", skill="rollback")
    try:
        assert client.call("unmute", skill="rollback")["muted"] is True
        assert client.gets(ROLLBACK) == []
        eventually(lambda: fleet.elsewhere(client).gets(ROLLBACK) == [])
    finally:
        fleet.machine.run("unmute", "rollback")

    for each in (client, fleet.elsewhere(client)):
        eventually(lambda each=each: each.gets(ROLLBACK) == ["rollback"])


def test_a_tenants_lesson_is_its_own_and_an_admins_is_everyones(fleet):
    client, other = fleet.tenant(), fleet.tenant()
    paraphrase = "our zebra crossing protocol is due today"
    before = other.call("route", message=paraphrase)

    assert client.call("teach", skill="deploy", message=ODD)["activated"] == ["deploy"]

    eventually(lambda: fleet.elsewhere(client).gets(paraphrase) == ["deploy"])
    assert other.call("route", message=paraphrase) == before and before["activated"] == []
    assert client.call("teach", skill="deploy", message=ODD, forget=True)["activated"] == []
    fleet.admin.call("teach", skill="deploy", message=ODD)
    assert other.gets(ODD) == ["deploy"]
    assert client.call("teach", skill="deploy", message=ODD, wanted=False)["activated"] == []
    fleet.admin.call("teach", skill="deploy", message=ODD, forget=True)


def test_feedback_marks_the_tenants_own_activation_and_moves_only_its_scores(fleet):
    client, other = fleet.tenant(), fleet.tenant()
    before = other.call("route", message=ROLLBACK)
    assert client.gets(ROLLBACK) == ["rollback"]

    wrong = {"skill": "rollback", "useful": False}
    assert other.post("feedback", **wrong).status_code == 404
    eventually(lambda: fleet.elsewhere(client).post("feedback", **wrong).is_success)

    eventually(lambda: client.gets(ROLLBACK) == [])
    assert other.call("route", message=ROLLBACK) == before


@pytest.mark.parametrize(
    ("skill", "call"),
    [
        ("commit-message", {"command": "git add ."}),
        ("ledger", {"paths": ["q3.ledger"]}),
        ("flaky-tests", {"task": BROKEN, "agent": "subagent"}),
    ],
)
def test_a_tenant_marks_what_its_agents_work_brought(fleet, skill, call):
    client, other, chats = fleet.tenant(), fleet.tenant(), itertools.count()

    def gets(who):
        return who.call("turn", event="tool", conversation=next(chats), **call)["activated"]

    assert gets(client) == [skill]
    eventually(lambda: client.post("feedback", skill=skill, useful=False).is_success)

    eventually(lambda: gets(client) == [])
    assert gets(other) == [skill]


def test_a_tenants_note_comes_with_its_turns_and_its_recall_alone(fleet):
    client, other = fleet.tenant(), fleet.tenant()
    question = "why does the invoice export skip rows?"

    def heard(each):
        return str([each.call("turn", message=question), each.call("recall", question=question)])

    slug = client.call("notes", **PAGING)["slug"]

    assert heard(client).count("quokka") == 2
    eventually(lambda: heard(fleet.elsewhere(client)).count("quokka") == 2)
    assert client.call("recall", question="roll back a release")["passages"][0]["kind"] == "skill"
    assert "quokka" not in heard(other) + heard(fleet.admin)
    assert other.request("DELETE", f"/api/notes/{slug}").status_code == 404
    client.call("notes", update=slug, text=PAGING["text"].replace("quokka", "numbat"))
    assert heard(client).count("numbat") == 2
    assert client.request("DELETE", f"/api/notes/{slug}").is_success
    assert "numbat" not in heard(client)


def test_an_admins_note_reaches_every_tenant(fleet):
    client, noted = fleet.tenant(), fleet.tenant()
    noted.call("notes", title="Lunch", text="The canteen opens at noon.")

    slug = fleet.admin.call("notes", **PAGING)["slug"]

    for each in (client, noted):
        assert (
            "quokka" in each.call("recall", question="invoice export cursor")["passages"][0]["text"]
        )
        assert each.request("DELETE", f"/api/notes/{slug}").status_code == 404
    assert fleet.admin.request("DELETE", f"/api/notes/{slug}").is_success


def test_a_skill_outside_allow_shows_in_no_answer(fleet):
    client, asked = fleet.tenant("payroll", "ROLL*"), "Reconcile the books for this quarter"
    fleet.machine.run("pin", "ledger", "--command", "bc")
    touch = {"event": "tool", "paths": ["q3.ledger"], "command": "bc -l"}
    eventually(lambda: fleet.admin.call("turn", **touch)["activated"] == ["ledger"])
    assert fleet.admin.gets("run the monthly payroll") == ["payroll", "debug"]

    assert client.gets("run the monthly payroll") == ["payroll"]
    assert client.gets("use the ledger skill") == client.call("turn", **touch)["activated"] == []
    assert client.call("route", message="run the monthly payroll")["activated"] == ["payroll"]
    assert [e["id"] for e in client.get("/api/skills").json()["skills"]] == ["payroll", "rollback"]
    for message in (asked, "use the ledger skill", BROKEN, "帳簿を締めて"):
        ranked = client.call("route", message=message, top_k=100)["candidates"]
        assert {each["skill"] for each in ranked} <= {"payroll", "rollback"}
    recalled = client.call("recall", question="roll back a release xylophome")
    assert "xylophone" not in str([recalled, client.call("recall", question=asked)])
    for name, fields in [
        ("teach", {"message": asked}),
        ("feedback", {"useful": True}),
        ("mute", {}),
        ("unmute", {}),
    ]:
        hidden, unknown = (client.post(name, skill=each, **fields) for each in ("ledger", "ledgre"))
        assert hidden.status_code == 404 and hidden.text == unknown.text.replace("ledgre", "ledger")
    assert client.get("/api/skills/ledger").status_code == 404
    assert fleet.tenant("no-such-skill").gets(ROLLBACK) == []


def test_random_calls_never_show_one_tenants_text_to_another(fleet):
    clients = {word: fleet.tenant() for word in ("aardwolf", "bandicoot", "capybara")}
    bystander = fleet.tenant()
    messages = [ROLLBACK, BROKEN, ODD, "why does the invoice export skip rows?"]
    before = [bystander.call("route", message=each) for each in messages]

    def answers_to(word):
        chance, seen = random.Random(word), []
        near_misses = " ".join(f"{each[:-1]}x" for each in clients)
        for _ in range(60):
            client = chance.choice([clients[word], fleet.elsewhere(clients[word])])
            skill, plain = chance.choice(["rollback", "flaky-tests"]), chance.choice(messages)
            text, chat = f"{plain} {word}", chance.choice(["a", "b"])
            name, fields = chance.choice(
                [
                    ("turn", {"message": text, "conversation": chat, "agent": word}),
                    ("turn", {"message": plain, "conversation": chat}),
                    ("turn", {"event": "compact", "conversation": chat}),
                    ("route", {"message": plain}),
                    ("recall", {"question": f"{plain} {near_misses}"}),
                    ("teach", {"skill": skill, "message": text, "wanted": chance.random() < 0.5}),
                    ("feedback", {"skill": skill, "useful": False}),
                    ("mute", {"skill": skill, "reason": word}),
                    ("unmute", {"skill": skill}),
                    ("notes", {"title": text, "text": f"Ask the {word}. {plain}"}),
                    ("notes", {"update": near_misses, "text": "x"}),
                ]
            )
            page = chance.choice(["/api/skills", f"/api/skills/{skill}", "/api/notes", "/metrics"])
            seen += [client.post(name, **fields), client.get(page)]
        assert {each.status_code for each in seen} == {200, 404}
        return " ".join(each.text for each in seen)

    with ThreadPoolExecutor(len(clients)) as pool:
        seen = dict(zip(clients, pool.map(answers_to, clients), strict=True))

    for word, text in seen.items():
        assert [each for each in clients if each in text] == [word]
    assert [bystander.call("route", message=each) for each in messages] == before
    metrics = bystander.get("/metrics").text
    assert 'sea_requests_total{route="/api/turn",status="200"}' in metrics
    assert "tenant-" not in metrics and "rollback" not in metrics


# A server of its own


def test_a_server_says_which_folder_it_cannot_find(tmp_path):
    machine = Machine(tmp_path / "mistyped")
    (machine.home / "config.toml").write_text('[embedding]\nbackend = "off"\n')

    with machine.serving("--skills", "skils"):
        assert "skils does not exist" in (machine.folder / "serve.log").read_text()


def test_a_rate_is_limited_for_each_token(tmp_path):
    machine = Machine(tmp_path / "limited")
    settings = '[serve]\nrequests_per_second = 0.001\n[embedding]\nbackend = "off"\n'
    (machine.home / "config.toml").write_text(settings)
    tokens = [machine.run("token", "add", name)["token"] for name in ("busy", "calm")]

    with machine.serving() as server:
        busy, calm = map(server.client, tokens)
        first, second = busy.get("/api/skills"), busy.get("/api/skills")

        assert (first.status_code, second.status_code) == (200, 429)
        assert int(second.headers["Retry-After"]) > 0 and "0.001" in second.json()["error"]
        assert calm.get("/api/skills").is_success


@pytest.mark.postgres
def test_a_tenants_notes_and_examples_are_limited(tmp_path, write_skill, database):
    machine = Machine(tmp_path, database)
    write_skill("bread", "Bake bread.", "Mix.\n")
    (machine.home / "config.toml").write_text('[embedding]\nbackend = "off"\n')
    token = machine.run("token", "add", "acme")["token"]
    with closing(machine.open_store()) as store, (notes := store.tenants.notes("acme")).editing():
        for number in range(999):
            notes.write(f"context/{number}.md", b"# Note\n\nText.", expected=b"")

    with machine.serving() as server:
        client = server.client(token)
        slug = client.call("notes", **PAGING)["slug"]
        refused = client.post("notes", **PAGING)
        assert refused.status_code == 413 and "1,000 notes" in refused.json()["error"]
        assert client.post("notes", update=slug, text="Changed.").is_success

        examples = [{"skill": "bread", "message": f"{n} {'x' * 19_990}"} for n in range(50)]
        assert [client.post("teach", **e).status_code for e in examples] == [200] * 49 + [413]
        client.call("teach", **examples[0], forget=True)
        assert client.post("teach", **examples[-1]).is_success


def test_sigterm_lets_a_request_finish_and_records_it(tmp_path, starter_vectors):
    machine = with_skills(Machine(tmp_path / "stopped"), starter_vectors)
    token, body = machine.run("token", "add", "acme")["token"], json.dumps({"message": ROLLBACK})
    head = f"POST /api/turn HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"

    with machine.serving() as server:
        address = server.http.base_url.host, server.http.base_url.port

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(address) != 0

        with socket.create_connection(address) as connection, connection.makefile("rb") as answer:
            connection.sendall(
                f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode()
            )
            assert answer.readline().startswith(b"HTTP/1.1 100")
            server.process.terminate()
            eventually(is_closed)
            connection.sendall(body.encode())
            assert b'"activated": ["rollback"]' in answer.read()
        assert server.process.wait() == 0

    assert machine.run("status", "rollback")["total_activations"] == 1


@pytest.mark.postgres
def test_a_server_routes_through_an_outage_and_refuses_writes(
    tmp_path, starter_vectors, cluster, database
):
    machine = with_skills(Machine(tmp_path / "cut-off", database), starter_vectors)
    tokens = [machine.run("token", "add", *each)["token"] for each in (["a"], ["b", "--admin"])]
    question = "why does the invoice export skip rows?"

    with machine.serving() as server:
        client, admin = map(server.client, tokens)
        client.call("mute", skill="flaky-tests")
        client.call("teach", skill="deploy", message=ODD)
        client.call("notes", **PAGING)
        assert "quokka" in client.call("turn", message=question)["context"]

        with cluster.stopped():
            assert client.gets(ROLLBACK, conversation="c") == ["rollback"]
            assert client.gets(ROLLBACK, conversation="c") == client.gets(BROKEN) == []
            assert client.gets(ODD) == ["deploy"] and admin.gets(BROKEN) == ["flaky-tests"]
            assert "quokka" in client.call("turn", message=question)["context"]
            assert "quokka" in str(client.call("recall", question=question))
            assert server.http.get("/readyz").is_success and admin.get("/api/skills").is_success
            assert server.client("sea_guessed").get("/api/skills").status_code == 401
            for each, (name, fields) in itertools.product(
                (client, admin),
                [
                    ("mute", {"skill": "rollback"}),
                    ("unmute", {"skill": "flaky-tests"}),
                    ("teach", {"skill": "debug", "message": ODD}),
                    ("feedback", {"skill": "rollback", "useful": True}),
                    ("notes", {"title": "Lost", "text": "Never written."}),
                ],
            ):
                refused = each.post(name, **fields)
                assert refused.status_code == 503, (name, refused.text)
                assert "database" in refused.json()["error"]

        eventually(lambda: client.post("unmute", skill="flaky-tests").is_success)
        assert client.gets(BROKEN) == ["flaky-tests"]
        assert client.gets(ROLLBACK, conversation="c") == []
