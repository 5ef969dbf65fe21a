"""Hook payloads and transcripts in the shapes that the real hosts write, for plain tests."""

import json
import sqlite3
from contextlib import closing

AGENT_HOSTS = ("claude-code", "codex", "gemini", "openclaw")
TIME = "2026-12-25T06:25:02.126Z"


def message_payload(host, message, cwd, conversation="s1"):
    fields = {"session_id": conversation, "cwd": str(cwd), "prompt": message}
    submitted = {"hook_event_name": "UserPromptSubmit", "permission_mode": "default"}
    fields |= {
        "claude-code": submitted | {"prompt_id": "79f523d0", "transcript_path": "/t.jsonl"},
        "codex": submitted | {"turn_id": "01a2ab9c", "model": "m", "transcript_path": None},
        "gemini": {"hook_event_name": "BeforeAgent", "timestamp": TIME},
        "openclaw": {"event": "before_prompt_build", "agent": "main", "trigger": "user"},
    }[host]
    return json.dumps(fields).encode()


def write_transcript(host, user_home, cwd, exchanges, conversation="s1"):
    """Write (message, the SKILL.md that the agent loaded or None) pairs where *host* would."""
    relative, rows = {
        "claude-code": (f".claude/projects/-work/{conversation}.jsonl", _claude_rows),
        "codex": (f".codex/sessions/2026/12/25/rollout-{conversation}.jsonl", _codex_rows),
        "gemini": (f".gemini/tmp/work/chats/session-{conversation}.jsonl", _gemini_rows),
        "openclaw": (".openclaw/agents/main/agent/openclaw-agent.sqlite", _openclaw_rows),
    }[host]
    path = user_home / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = map(json.dumps, rows(conversation, str(cwd), exchanges))
    if host == "openclaw":
        _write_database(path, conversation, lines)
        return path
    if host == "gemini":
        (path.parent.parent / ".project_root").write_text(str(cwd))
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def _claude_rows(conversation, cwd, exchanges):
    def row(role, content, **flags):
        common = {"type": role, "cwd": cwd, "sessionId": conversation, "timestamp": TIME}
        return common | {"message": {"role": role, "content": content}} | flags

    for message, skill in exchanges:
        yield {"type": "queue-operation"}
        yield row("user", message)
        yield {"type": "attachment", "attachment": {"type": "hook_additional_context"}}
        if skill:
            call = {"type": "tool_use", "name": "Skill", "input": {"skill": skill.parent.name}}
            yield row("assistant", [call])
            yield row("user", [{"type": "tool_result", "content": "Launching skill"}])
            yield row("user", [{"type": "text", "text": "Base directory"}], isMeta=True)
        yield row("user", "a task for a subagent", isSidechain=True)
        yield row("assistant", [{"type": "text", "text": "ok"}])
    yield row("user", "<command-name>/compact</command-name>")
    yield row("user", "This session is being continued", isCompactSummary=True)


def _codex_rows(conversation, cwd, exchanges):
    def completed(**item):
        payload = {"type": "item_completed", "item": item}
        return {"type": "event_msg", "timestamp": TIME, "payload": payload}

    yield {"type": "session_meta", "payload": {"id": conversation, "cwd": cwd, "source": "exec"}}
    for message, skill in exchanges:
        content = [{"type": "text", "text": message}]
        yield {"type": "response_item", "payload": {"role": "user", "content": content}}
        yield completed(type="UserMessage", content=content)
        if skill:
            yield completed(type="CommandExecution", command=["bash", "-lc", f"cat '{skill}'"])
        yield completed(type="AgentMessage", content=[{"type": "Text", "text": "ok"}])


def _gemini_rows(conversation, cwd, exchanges):
    yield {"sessionId": conversation, "kind": "main"}
    yield {"id": "opening", "type": "user", "content": [{"text": "<session_context>…"}]}
    for number, (message, skill) in enumerate(exchanges):
        content = [{"text": message}, {"text": "<hook_context>…</hook_context>"}]
        asked = {"id": f"u{number}", "type": "user", "timestamp": TIME, "content": content}
        yield from (asked, {"$set": {"lastUpdated": TIME}}, asked)
        if skill:
            call = {"name": "activate_skill", "args": {"name": skill.parent.name}}
            yield from [{"id": f"g{number}", "type": "gemini", "toolCalls": [call]}] * 2
            yield {"id": f"r{number}", "type": "user", "content": [{"functionResponse": {}}]}
        yield {"id": f"a{number}", "type": "gemini", "content": "ok"}


def _openclaw_rows(conversation, cwd, exchanges):
    def row(role, content):
        return {"type": "message", "timestamp": TIME, "message": {"role": role, "content": content}}

    yield {"type": "session", "id": conversation, "cwd": cwd}
    for message, skill in exchanges:
        yield row("user", message)
        if skill:
            call = {"type": "toolCall", "name": "read", "arguments": {"path": str(skill)}}
            yield row("assistant", [call])
            yield row("toolResult", [{"type": "text", "text": "---"}])
        yield row("assistant", [{"type": "text", "text": "ok"}])


def _write_database(path, conversation, lines):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "create table if not exists transcript_events (session_id, seq, event_json, "
            "created_at, event_zstd, navigation_json, primary key (session_id, seq));"
            "create virtual table if not exists session_transcript_fts "
            "using fts5(text, session_id unindexed, message_id unindexed, role unindexed)"
        )
        database.executemany(
            "insert into transcript_events values (?, ?, ?, 0, null, null)",
            ((conversation, number, line) for number, line in enumerate(lines)),
        )
