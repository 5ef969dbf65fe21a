"""Activity and `sea status --recent`, behind the real hook and daemon."""

import html
import json
import re
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sea.ops.daemon_client import DaemonClient
from sea.ops.feedback import feedback
from sea.store import open_store
from sea.store.decisions import LoggedDecision
from tests.daemon.conftest import KEYWORDS, PATIENT, Hook
from tests.helpers import eventually, files_holding
from tests.hosts.samples import AGENT_HOSTS, message_payload, write_transcript

BROKE_PROD = "the release broke prod, back it out"
PARAPHRASE = "this release broke prod, please back it out"
CANDLE, CANDLE_TOO = "light the candle on checkout", "please light the candle on the checkout"
THE_SAME = "do the same for the other one"
MARKUP = "</p><img src=x onerror=alert(1)>\x1b[31m{{7*7}} zebra"


@pytest.fixture
def hook(home, configure):
    configure(PATIENT)
    hook = Hook(home)
    hook.set_deadline(60_000)
    yield hook
    DaemonClient(home).stop()


@pytest.fixture
def recent(home, cli):
    def rows():
        eventually(lambda: not (status := DaemonClient(home).status()) or not status.unrecorded)
        return json.loads(cli("status", "--recent", "--json", "--text").stdout)["recent"]

    return rows


@pytest.fixture
def gets(hook, starter_skills, cli):
    """What a conversation's first message gets, once the daemon has its model."""
    cli("index")
    hook.send("hello")
    eventually(
        lambda: not any(each.indexing for each in DaemonClient(hook.home).status().libraries)
    )
    return lambda message, **fields: hook.send(message, **fields)["activated"]


def outcomes(row):
    return {each["skill"]: each["outcome"] for each in row["outcomes"]}


def press(web, button, **fields):
    """Send what the button with that id sends."""
    action = re.search(rf'id="{button}"[^>]*formaction="([^"]*)"', web.get("activity").text)[1]
    return web.post(web.base_url.join(html.unescape(action)), data=fields)


@pytest.fixture(params=["files", pytest.param("postgres", marks=pytest.mark.postgres)])
def either_store(request):
    if request.param == "postgres":
        request.getfixturevalue("database")


def test_a_mark_holds_from_the_next_message_and_is_taken_back(
    either_store, gets, recent, cli, home, serve
):
    def standing():
        facts = json.loads(cli("status", "rollback", "--json").stdout)
        return [facts[e] for e in ("useful_activations", "learned_signals", "hot_topics")]

    assert (gets(BROKE_PROD), gets(CANDLE)) == (["rollback"], [])
    candle, broke = (each["row"] for each in recent()[:2])
    gets("revert the last release, it is broken")  # so that the row is not the last activation
    recent()
    web, before = serve(), standing()

    assert "rollback is now marked wrong" in press(web, f"wrong-{broke}-1").text
    eventually(lambda: "rollback" not in gets(BROKE_PROD))  # a database takes a moment to tell
    assert "rollback" not in gets(PARAPHRASE)
    assert outcomes(recent()[1])["rollback"] == "ruled out"
    press(web, f"right-{broke}-1")
    assert standing()[:2] == [1, 1]
    press(web, f"right-{broke}-1")
    assert standing() == before
    eventually(lambda: gets(BROKE_PROD) == gets(PARAPHRASE) == ["rollback"])

    press(web, f"wanted-{candle}-1", skill="deploy")
    eventually(lambda: gets(CANDLE) == ["deploy"])
    assert gets(CANDLE_TOO) == ["deploy"]
    assert "taken back" in cli("feedback", "deploy", "--row", candle, "--forget").stdout
    eventually(lambda: gets(CANDLE) == gets(CANDLE_TOO) == [])
    assert files_holding(home.root, "candle") == []

    assert "Taught" in cli("teach", "deploy", "--row", candle).stdout
    refused = cli("feedback", "deploy", "--row", candle, "--wrong")
    assert refused.exit_code and f"--row {candle} --forget" in refused.stderr


def test_a_row_says_what_came_and_why_nothing_did(gets, recent, cli, tmp_path, serve):
    shop = tmp_path / "shop"
    shop.mkdir()
    for _ in range(2):
        gets(BROKE_PROD, conversation="one", cwd=shop)
    again, first = recent()[:2]
    assert (first["project"], first["occasion"], first["text"]) == ("shop", "message", BROKE_PROD)
    assert outcomes(first) == {"rollback": "whole"} and "“release”" in first["outcomes"][0]["why"]
    assert outcomes(again) == {"rollback": "already given"}

    web = serve()
    page = web.get("activity").text
    assert f"<b>{first['tokens']:,}</b>" in page and "saved" not in page.lower()
    revision = re.search(r'name="revision" value="([^"]*)"', web.get("skill?id=deploy").text)[1]
    web.post("skill/topics?id=deploy", data={"cold": "banner", "revision": revision})
    cli("mute", "rollback")
    cli("note", "add", "Ports", "The API listens on 8080.")
    gets(BROKE_PROD), gets("deploy the banner to production"), gets("hi", conversation="two")
    greeting, cold, muted = recent()[:3]
    assert (outcomes(muted)["rollback"], outcomes(cold)["deploy"]) == ("muted", "cold")
    assert greeting["note_tokens"] == greeting["tokens"] > 0
    for shown in (cli("status", "--recent").stdout, web.get("activity").text):
        for fact in ("it is muted", "cold topics", "notes were sent", "small talk", "shop"):
            assert fact in shown.lower()


def test_no_mark_makes_a_rule_of_yes(gets, recent, cli, serve):
    gets(BROKE_PROD, conversation="one")
    gets(THE_SAME, conversation="one")
    assert outcomes(recent()[0]) == {"rollback": "already given"}
    assert "Routing is unchanged" in cli("feedback", "rollback", "--useful").stdout
    assert gets(THE_SAME) == []

    offer = "The parser has no tests. Shall I write unit tests for it?"
    assert gets("yes", reply=offer) == ["write-tests"]
    assert "accepts an offer" in recent()[0]["outcomes"][0]["why"]
    gets("continue")
    goes_on, accepts = (each["row"] for each in recent()[:2])

    for row, mark in (goes_on, "--useful"), (accepts, "--useful"), (accepts, "--wrong"):
        refused = cli("feedback", "write-tests", "--row", row, mark)
        assert refused.exit_code and f"sea teach write-tests --row {row}" in refused.stderr
    assert "Routing is unchanged" in cli("feedback", "write-tests", "--useful").stdout

    assert gets("yes") == gets("continue") == []
    assert gets("yes", reply=offer) == ["write-tests"]
    page = serve().get("activity").text
    assert not re.search(rf'id="(right|wrong|wanted)-({goes_on}|{accepts})-', page)


def test_json_has_no_word_of_a_message_unless_asked(gets, recent, cli):
    gets(BROKE_PROD), gets("", event="tool", command="git add zebra.py")

    assert [each["text"] for each in recent()[:2]] == ["git add zebra.py", BROKE_PROD]
    printed = cli("status", "--recent", "--json").stdout
    assert "rollback" in printed and "broke" not in printed and "zebra" not in printed


def test_each_hosts_transcript_gives_its_message(
    hook, configure, write_skill, recent, home, user_home, tmp_path
):
    configure(PATIENT + KEYWORDS)
    write_skill("deploy", "Release a service.")
    for host in AGENT_HOSTS:
        write_transcript(host, user_home, tmp_path, [("hi", None), (f"a zebra for {host}", None)])
        hook.run(message_payload(host, f"a zebra for {host}", tmp_path), host)
    recent()
    DaemonClient(home).stop()

    assert {each["host"]: (each["text"], each["text_from"]) for each in recent()} == {
        host: (f"a zebra for {host}", "transcript") for host in AGENT_HOSTS
    }


def test_a_file_of_the_project_is_shown_from_its_root(gets, recent, cli):
    subprocess.run(["git", "init", "-q"], check=True)
    cli("pin", "deploy", "--files", "*.tf")

    assert gets("", event="tool", paths=[str(Path.cwd() / "infra/main.tf")]) == ["deploy"]
    assert recent()[0]["text"] == "infra/main.tf"


def test_a_tool_calls_row_is_corrected_for_calls_like_it(gets, recent, cli):
    assert gets("", event="tool", command="git add zebra.py") == ["commit-message"]
    row = recent()[0]
    assert (row["occasion"], row["text"]) == ("command", "git add zebra.py")

    assert (
        "commit stage" in cli("feedback", "commit-message", "--row", row["row"], "--wrong").stdout
    )
    cli("feedback", "code-review", "--row", row["row"], "--useful")
    assert gets("", event="tool", command="git add .") == ["code-review"]
    assert gets("write a commit message for this") == ["commit-message"]
    for name in ("commit-message", "code-review"):
        cli("feedback", name, "--row", row["row"], "--forget")
    assert gets("", event="tool", command="git add .") == ["commit-message"]
    assert "has no message" in cli("teach", "deploy", "--row", row["row"]).stderr


def test_the_last_activation_is_corrected_too_if_a_tool_call_made_it(gets, recent, cli):
    assert gets("", event="tool", command="git add zebra.py") == ["commit-message"]

    assert "unchanged" not in cli("feedback", "commit-message", "--wrong").stdout
    assert recent()[0]["outcomes"][0]["useful"] is False
    assert gets("", event="tool", command="git add .") == []
    cli("feedback", "commit-message", "--forget")
    assert gets("", event="tool", command="git add .") == ["commit-message"]


def test_after_the_daemon_a_message_comes_from_its_own_transcript_or_not_at_all(
    hook, configure, write_skill, recent, cli, home, tmp_path, serve
):
    configure(PATIENT + KEYWORDS)
    write_skill("deploy", "Release a service to staging or production.")
    (shop := tmp_path / "shop").mkdir()
    write_skill("bake", "Bake bread.", root=shop / ".claude/skills")
    transcript = tmp_path / "mine.jsonl"
    line = {"type": "user", "sessionId": "mine", "message": {"role": "user", "content": MARKUP}}
    transcript.write_text(json.dumps(line) + "\n")
    for session in ("mine", "theirs"):
        fields = {"session_id": session, "prompt": MARKUP, "cwd": str(shop)}
        fields["transcript_path"] = str(tmp_path / f"{session}.jsonl")
        hook.run(json.dumps(fields).encode(), "claude-code")
    hook.send(CANDLE)
    assert [each["text_from"] for each in recent()] == ["daemon"] * 3
    DaemonClient(home).stop()

    gone, theirs, mine = recent()
    assert (mine["text"], mine["text_from"]) == (MARKUP, "transcript")
    assert theirs["text"] is gone["text"] is None
    page, terminal = serve().get("activity").text, cli("status", "--recent").stdout
    assert "&lt;img" in page and "<img src=x" not in page and "\x1b" not in page + terminal
    assert (
        "zebra" in terminal
        and "Neither the daemon" in terminal
        and not files_holding(home.root, "zebra")
    )

    assert cli("feedback", "bake", "--row", mine["row"], "--useful").exit_code == 0
    assert (
        "not for paraphrases" in cli("feedback", "deploy", "--row", gone["row"], "--useful").stdout
    )
    # A mark stands on the skill's own line if the row has one, which its score decides.
    marked = [
        [*row["wanted"], *(each["skill"] for each in row["outcomes"] if each["useful"])]
        for row in recent()
    ]
    assert marked == [["deploy"], ["bake"], ["bake"]]
    assert hook.send(CANDLE)["activated"] == ["deploy"]


def test_a_call_and_a_subagents_task_are_found_in_transcripts_too(
    hook, configure, write_skill, recent, home, tmp_path
):
    configure(PATIENT + KEYWORDS)
    write_skill("xlsx", "Read and edit Excel spreadsheets (.xlsx).")
    task, call = "use the xlsx skill on the zebra", {"file_path": "/data/zebra.xlsx"}
    session = {"session_id": "session-7", "transcript_path": str(tmp_path / "session-7.jsonl")}

    def write(path, *rows):
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps({"type": e, "message": {"content": said}}) for e, said in rows)
        path.write_text("\n".join(lines) + "\n")

    write(tmp_path / "session-7/subagents/agent-a.jsonl", ("user", task))
    write(
        tmp_path / "session-7.jsonl",
        ("user", "have a look"),
        ("assistant", [{"type": "tool_use", "id": "1", "name": "Read", "input": call}]),
        ("user", [{"type": "tool_result", "tool_use_id": "1", "content": "cells"}]),
    )
    read = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": call}
    for fields in ({"prompt": "have a look"}, read, read | {"agent_id": "a"}):
        hook.run(json.dumps(session | fields).encode(), "claude-code")
    recent()
    DaemonClient(home).stop()

    assert [(each["occasion"], each["text"]) for each in recent()] == [
        ("subagent", task),
        ("file", "/data/zebra.xlsx"),
        ("message", "have a look"),
    ]
    assert files_holding(home.root, "zebra") == files_holding(home.root, "session-7") == []


def test_taking_a_mark_back_restores_the_agents_own(
    hook, configure, write_skill, recent, cli, home, sea
):
    configure(PATIENT + KEYWORDS)
    write_skill("deploy", "Release a service to staging or production.")
    hook.send("release the service to production")
    row, signals = recent()[0]["row"], home.memory / "deploy/learned.jsonl"
    feedback(sea, "deploy", useful=True, by="agent")  # as over MCP
    before = signals.read_bytes()

    cli("feedback", "deploy", "--row", row, "--wrong")
    assert hook.send("release the service to production")["activated"] == []
    cli("feedback", "deploy", "--forget")

    assert signals.read_bytes() == before
    assert json.loads(cli("status", "deploy", "--json").stdout)["useful_activations"] == 1


def test_a_tenants_row_and_a_missing_row_are_refused(write_skill, home, cli):
    write_skill("deploy", "Release a service.")
    home.ensure()
    fields = {"agent": "a", "message_hash": "0", "mode": "hybrid", "relation": "new"}
    with closing(open_store(home).decisions) as log:
        log.add(LoggedDecision(time=datetime.now(UTC), host="json", project="tenant:ann", **fields))

    assert "A tenant's text is never shown" in cli("status", "--recent").stdout
    assert "the tenant ann's" in cli("feedback", "deploy", "--row", 1, "--useful").stderr
    assert "There is no row" in cli("feedback", "deploy", "--row", 10**30, "--wrong").stderr


def test_the_page_stops_asking_to_connect_once_that_is_done(write_skill, hook, cli, serve):
    write_skill("deploy", "Release a service.")
    web = serve()
    assert "Connect an agent" in web.get("activity").text
    assert cli("connect", "claude-code").exit_code == 0
    page = web.get("activity").text
    assert "Connect an agent" not in page and "connected to Claude Code" in page


@pytest.mark.browser
def test_a_second_click_undoes_the_first_and_back_keeps_a_typed_name(gets, recent, serve, page):
    from playwright.sync_api import expect

    gets(BROKE_PROD), gets(CANDLE), gets(MARKUP)
    markup, candle, broke = (each["row"] for each in recent()[:3])
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(f"{serve().base_url}activity")
    age = page.locator(f"#row-{markup} time")
    expect(age).not_to_have_text(age.inner_text())
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

    wrong = page.locator(f"#wrong-{broke}-1")
    wrong.hover()
    place = wrong.bounding_box()
    wrong.click()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    assert "rollback" not in gets(BROKE_PROD) and recent()
    page.mouse.down(), page.mouse.up()
    expect(wrong).to_have_attribute("aria-pressed", "false")
    assert wrong.bounding_box() == place and gets(BROKE_PROD) == ["rollback"]

    page.fill(f"#skill-{candle}-1", "deploy")
    page.get_by_role("link", name="Library").click()
    page.go_back()
    expect(page.locator(f"#skill-{candle}-1")).to_have_value("deploy")
    page.press(f"#skill-{candle}-1", "Enter")
    wanted = page.locator(f"#wanted-{candle}-1")
    expect(wanted).to_have_attribute("aria-pressed", "true")
    expect(wanted).to_be_focused()
    assert gets(CANDLE) == ["deploy"]
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("taken back")
    assert gets(CANDLE) == []

    for slot, name in enumerate(("write-tests", "debug"), start=1):  # not in the library's order
        page.fill(f"#skill-{candle}-{slot}", name)
        page.click(f"#wanted-{candle}-{slot}")
        expect(page.get_by_role("status")).to_contain_text(f"{name} is now marked")
    page.mouse.down(), page.mouse.up()
    expect(page.get_by_role("status")).to_contain_text("The mark on debug")
