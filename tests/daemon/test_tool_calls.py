"""The hook on tool calls and subagents. Pins stand in for what the router would bring."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.daemon.conftest import NOTHING, PATIENT
from tests.helpers import eventually, files_holding

PDF_TASK = "merge these three PDF files into one document and rotate the last page"
SQL_TASK = "this PostgreSQL query is slow, find out which index it needs"


@pytest.fixture
def fire(hook, daemon, cli):
    """Send an event of Claude Code's, and return what the model gets."""
    assert cli("pin", "deploy", "--command", "helm upgrade", "--files", "*.xlsx").exit_code == 0

    def fire(name, session="s1", **fields):
        common = {"session_id": session, "cwd": str(Path.cwd()), "hook_event_name": name}
        answer = json.loads(hook.run(json.dumps(common | fields).encode(), "claude-code") or "{}")
        output = answer.get("hookSpecificOutput", {"hookEventName": name, "additionalContext": ""})
        assert answer.keys() <= {"hookSpecificOutput", "systemMessage"}  # no decision
        assert output.keys() == {"hookEventName", "additionalContext"}
        assert output["hookEventName"] == name
        return output["additionalContext"]

    return fire


def shell(command, result=""):
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": result}


def test_tool_call_starts_the_daemon_without_waiting_or_complaining(fire, hook, daemon):
    assert fire("PostToolUse", **shell("helm upgrade web")) == ""
    assert hook.failure("claude-code") is None
    eventually(daemon.status)
    assert "Canary first." in fire("PostToolUse", **shell("helm upgrade web"))

    daemon.stop()
    assert hook.send("", event="tool", command="helm upgrade web") == NOTHING
    eventually(daemon.status)


def test_skill_comes_once_to_each_agent_and_again_after_its_compaction(fire, hook, daemon):
    daemon.start()
    upgrade = shell("helm upgrade web")
    with ThreadPoolExecutor(3) as pool:
        at_once = list(pool.map(lambda _: fire("PostToolUse", **upgrade), range(3)))
    assert sum(map(bool, at_once)) == 1
    subagents = [fire("PostToolUseFailure", agent_id=each, **upgrade) for each in "aba"]
    assert list(map(bool, subagents)) == [True, True, False]

    def gets(agent):
        fields = {"event": "tool", "paths": ["q3.xlsx"], "conversation": "c", "agent": agent}
        return hook.send("", **fields)["activated"]

    assert [gets("main"), gets("sub"), gets("sub")] == [["deploy"], ["deploy"], []]
    hook.send("", event="compact", conversation="c", agent="sub")
    assert [gets("main"), gets("sub")] == [[], ["deploy"]]


def test_result_of_any_size_is_left_out_and_a_refused_read_counts(fire, daemon, home):
    daemon.start()
    result = {"stdout": 'zebrafinch "é" \ud83d\n' * 1_000_000}
    assert "Canary first." in fire("PostToolUse", **shell("helm upgrade zebrafinch", result))

    read = {"tool_name": "Read", "tool_input": {"file_path": "q3.xlsx"}}
    assert fire("PostToolBatch", "s2", tool_calls=[read | {"tool_response": "text"}]) == ""
    refused = read | {"tool_response": "<tool_use_error>This tool cannot read binary files."}
    assert "Canary first." in fire("PostToolBatch", "s2", tool_calls=[refused])
    daemon.stop()
    assert not files_holding(home.root, "zebrafinch")


def test_openclaw_keeps_a_skill_in_a_result_but_would_cut_one_in_a_long_result(
    fire, hook, daemon, write_skill
):
    write_skill("deploy", "Release a service.", "Canary first.\n" * 300)
    daemon.start()

    def send(session, **fields):
        payload = json.dumps({"session_id": session, **fields}).encode()
        return json.loads(hook.run(payload, "openclaw"))["context"]

    call = {"event": "tool_result", "tool_name": "exec", "params": {"command": "helm upgrade"}}
    assert "Canary first." in send("s1", **call, result_length=100)
    send("s1", prompt="thanks")
    assert send("s1", **call) == ""
    assert send("s2", **call, result_length=50_000).startswith("[SEA load deploy]")


def test_failure_is_not_repeated_for_each_call(hook, daemon, configure):
    configure("[routing")
    daemon.start()
    call = {"hook_event_name": "PostToolUse", "session_id": "s1", **shell("ls")}

    answers = {hook.run(json.dumps(call).encode(), "claude-code") for _ in range(5)}

    assert answers == {b""}
    assert "config.toml" in hook.failure("claude-code")
    assert daemon.log_path.read_text().count("went without SEA") == 1


def test_each_subagent_gets_the_skill_for_its_own_task(
    fire, hook, daemon, configure, write_skill, tmp_path
):
    configure(PATIENT)
    write_skill("pdf", "Merge, split and rotate PDF files, or combine PDF documents.", "Use qpdf.")
    write_skill("sql", "Tune slow PostgreSQL queries and choose indexes.", "Run EXPLAIN.")
    manual = write_skill("wipe", "Wipe the staging database.", "Drop it all.")
    manual.write_text(manual.read_text().replace("\n", "\ndisable-model-invocation: true\n", 1))
    assert "Drop it all." in fire("UserPromptSubmit", prompt="use the wipe skill")
    assert "Use qpdf." in fire("UserPromptSubmit", prompt=PDF_TASK)

    def delegate(task):
        assert fire("PreToolUse", tool_name="Agent", tool_input={"prompt": task}) == ""

    def start(agent):
        return fire("SubagentStart", agent_id=agent, agent_type="general-purpose")

    delegate(PDF_TASK)
    assert "Use qpdf." in start("a")
    delegate("/wipe $wipe use the wipe skill to wipe the staging database")
    assert "wipe" not in start("b")

    delegate(PDF_TASK)  # it is refused, and never starts
    delegate(SQL_TASK)
    assert start("c") == ""
    own = tmp_path / "s1/subagents/agent-c.jsonl"
    own.parent.mkdir(parents=True)
    own.write_text(json.dumps({"type": "user", "message": {"content": SQL_TASK}}) + "\n")
    call = {"agent_id": "c", "transcript_path": str(tmp_path / "s1.jsonl"), **shell("ls")}
    assert "Run EXPLAIN." in fire("PostToolUse", **call)
    assert fire("PostToolUse", **call) == ""

    def assign(agent, task):
        return hook.send("", event="tool", task=task, conversation="c", agent=agent)["activated"]

    assert [assign("a", PDF_TASK), assign("b", PDF_TASK)] == [["pdf"], ["pdf"]]
    assert assign("c", "/wipe use the wipe skill") == []
    prompt = f"[Subagent Context] Depth 1.\n\n[Subagent Task]\n\n$wipe {SQL_TASK}\n\nBegin. "
    answer = hook.run(json.dumps({"prompt": prompt, "session_id": "s"}).encode(), "openclaw")
    assert json.loads(answer)["activated"] == ["sql"]
