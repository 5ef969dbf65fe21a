import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sea.errors import UsageError
from sea.hosts.events import SkillUse
from sea.hosts.registry import HOSTS, host_named
from sea.hosts.surroundings import Surroundings
from tests.hosts.samples import AGENT_HOSTS, message_payload

PREAMBLE = (
    "Use the following explicitly referenced skills for this request. "
    "Read each skill's SKILL.md before acting:\n{}\n\nUser request:\n"
)


def parse(host, **fields):
    return host_named(host).parse(json.dumps(fields).encode())


@pytest.mark.parametrize("host", AGENT_HOSTS)
def test_message_is_read(host):
    event = host_named(host).parse(message_payload(host, "合并 PDFs", "/work"))

    assert (event.kind, event.message, event.from_person) == ("message", "合并 PDFs", True)
    assert (event.conversation, event.cwd) == ("s1", Path("/work"))


@pytest.mark.parametrize("name", AGENT_HOSTS[:3])
def test_context_goes_back_under_the_host_s_own_event_name(name):
    host = host_named(name)
    event = host.parse(message_payload(name, "hi", "/work"))

    assert host.render(event) == b""
    assert json.loads(host.render(event, "text", "notice")) == {
        "hookSpecificOutput": {
            "hookEventName": "BeforeAgent" if name == "gemini" else "UserPromptSubmit",
            "additionalContext": "text",
        },
        "systemMessage": "notice",
    }


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"hook_event_name": "SessionStart", "source": "startup"}, "start"),
        ({"hook_event_name": "SessionStart", "source": "compact"}, "compact"),
        ({"hook_event_name": "SessionStart", "source": "resume"}, "other"),
        ({"hook_event_name": "SessionEnd", "reason": "clear"}, "end"),
        ({"hook_event_name": "SessionEnd", "reason": "other"}, "other"),
        ({"hook_event_name": "PreCompress"}, "other"),
    ],
)
def test_session_events(fields, kind):
    assert parse("claude-code", **fields).kind == kind


@pytest.mark.parametrize(
    ("host", "tool", "arguments", "used"),
    [
        ("claude-code", "Skill", {"skill": "kit:pdf"}, ["kit:pdf"]),
        ("claude-code", "Read", {"file_path": "/s/pdf/SKILL.md"}, ["/s/pdf/SKILL.md"]),
        ("claude-code", "Read", {"file_path": "/s/pdf/README.md"}, []),
        ("codex", "Bash", {"command": "sed -n 1,9p 'a b/SKILL.md'"}, ["/work/a b/SKILL.md"]),
        ("codex", "Bash", {"command": "cat ~/a/SKILL.md;cat /b/SKILL.md.bak"}, ["~/a/SKILL.md"]),
        ("gemini", "activate_skill", {"name": "pdf"}, ["pdf"]),
    ],
)
def test_agent_loading_a_skill_is_noticed(host, tool, arguments, used):
    name = host_named(host).tool_event
    event = parse(host, hook_event_name=name, cwd="/work", tool_name=tool, tool_input=arguments)

    assert [use.name or str(use.path) for use in event.used] == used
    assert event.kind == ("skill_loaded" if used and tool != "Bash" else "tool")


PATCH = "*** Begin Patch\n*** Update File: a.sql\n*** Move to: b c.sql\n+*** Add File: no\n"
READING = "sed -n 1,9p a.tsx | head -n 5; cat Dockerfile s/SKILL.md; ls b.pdf"
PLAN = [{"step": "Read", "status": "completed"}, {"step": "Deploy", "status": "in_progress"}]


@pytest.mark.parametrize(
    ("host", "tool", "arguments", "work"),
    [
        ("claude-code", "Write", {"file_path": "/q.csv", "content": "x"}, ["/q.csv"]),
        ("claude-code", "NotebookEdit", {"notebook_path": "/a.ipynb"}, ["/a.ipynb"]),
        ("claude-code", "Bash", {"command": "git add ."}, ["git add ."]),
        ("claude-code", "TodoWrite", {"todos": [{"content": "Go", "status": "pending"}]}, []),
        (
            "claude-code",
            "TodoWrite",
            {"todos": [{"content": "Go", "status": "in_progress"}]},
            ["Go"],
        ),
        ("claude-code", "Grep", {"path": "/q.csv"}, []),
        ("codex", "apply_patch", {"command": PATCH}, ["a.sql", "b c.sql"]),
        ("codex", "Bash", {"command": READING}, ["a.tsx", "Dockerfile", READING]),
        ("codex", "update_plan", {"plan": PLAN}, ["Deploy"]),
        ("gemini", "replace", {"file_path": "a.tex"}, ["a.tex"]),
        (
            "gemini",
            "write_todos",
            {"todos": [{"description": "Go", "status": "in_progress"}]},
            ["Go"],
        ),
        ("openclaw", "apply_patch", {"input": PATCH}, ["a.sql", "b c.sql"]),
        ("openclaw", "progress_card", {"plan": PLAN}, ["Deploy"]),
    ],
)
def test_tool_call_shows_its_files_command_or_task(host, tool, arguments, work):
    name = getattr(host_named(host), "tool_event", "tool_result")
    call = {"tool_name": tool, "tool_input": arguments, "params": arguments}

    event = parse(host, hook_event_name=name, event=name, **call)

    assert [*map(str, event.paths), *filter(None, (event.command, event.task))] == work
    assert (event.kind, event.from_person) == ("tool" if work else "other", False)


def test_gemini_gets_nothing_with_an_error_since_it_would_drop_the_answer():
    call = {"tool_name": "read_file", "tool_input": {"file_path": "gone.pdf"}}
    result = {"error": {"type": "file_not_found"}}

    assert (
        parse("gemini", hook_event_name="AfterTool", **call, tool_response=result).kind == "other"
    )


@pytest.mark.parametrize(
    ("host", "message", "names"),
    [
        ("claude-code", "/kit:pdf merge", ("kit:pdf",)),
        ("claude-code", "/pdf /kit:xlsx merge /other", ("pdf", "kit:xlsx")),
        ("claude-code", "use $pdf or /pdf", ()),
        ("codex", "use $kit:pdf: now, not /other", ("kit:pdf",)),
        ("gemini", "/pdf $pdf", ()),
    ],
)
def test_names_that_the_host_loads_itself(host, message, names):
    assert host_named(host).parse(message_payload(host, message, "/")).host_loads == names


def test_openclaw_serves_a_named_skill_itself_only_if_the_model_can_find_it():
    prompt = PREAMBLE.format("- pdf-x\n- hid (SKILL.md: /s/SKILL.md)") + "use $pdf_x and $hid"

    listed, slim = (parse("openclaw", prompt=prompt, listing=each) for each in (True, False))

    assert listed.message == "use $pdf-x and $hid"
    assert (listed.host_loads, slim.host_loads) == (("pdf-x", "hid"), ("hid",))


def test_openclaw_reading_a_skill_is_noticed():
    event = parse("openclaw", event="after_tool_call", tool="read", params={"path": "~/SKILL.md"})

    assert event.used == (SkillUse(path=Path("~/SKILL.md")),)


def test_gateway_format():
    event = parse("json", message="hi", conversation=7, agent="bot", keeps_context=False)

    assert (event.conversation, event.agent, event.kept_turns) == ("7", "bot", 0)
    assert parse("json", event="compact").kind == "compact"
    assert json.loads(host_named("json").render(event)) == {"context": "", "activated": []}
    with pytest.raises(UsageError, match='"message" is missing'):
        parse("json", text="hi")


@pytest.mark.parametrize(
    "payload",
    [
        b'\xef\xbb\xbf{"prompt": "caf\xc3\xa9"}',
        b'{"prompt": "caf\xe9"}',
        rb'{"prompt": "caf\ud83d"}',
    ],
)
def test_payload_in_an_odd_encoding_is_still_read(payload):
    assert host_named("codex").parse(payload).message in ("café", "caf\ufffd")


@pytest.mark.parametrize("payload", [b"", b"secret", b'["secret"]', b"[" * 100_000])
def test_bad_payload_is_refused_without_being_quoted(payload):
    for host in HOSTS:
        with pytest.raises(UsageError) as caught:
            host.parse(payload)
        assert "secret" not in str(caught.value)


@given(
    st.dictionaries(
        st.sampled_from(["prompt", "cwd", "session_id", "tool_input", "params", "source"])
        | st.sampled_from(["agent_id", "transcript_path", "tool_calls", "tool_response"]),
        st.none() | st.integers(0, 9) | st.text() | st.lists(st.text()),
    ),
    st.sampled_from(["UserPromptSubmit", "PostToolUse", "SessionStart", "after_tool_call"])
    | st.sampled_from(["PreToolUse", "PostToolBatch", "SubagentStart", "AfterTool", "tool_result"]),
)
def test_fields_of_any_type_do_no_harm(fields, name):
    for host in AGENT_HOSTS:
        event = parse(host, hook_event_name=name, event=name, tool_name="Read", **fields)
        assert isinstance(event.message, str)


def test_surroundings_keep_no_secret():
    kept = Surroundings.of(Path("/work"), {"HOME": "/u", "TOKEN": "secret", "CODEX_HOME": "/c"})

    assert "secret" not in repr(kept)
    assert "TOKEN" in kept.defined
    assert kept.variable("CODEX_HOME") == "/c"
