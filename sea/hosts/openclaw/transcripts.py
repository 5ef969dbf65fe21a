"""OpenClaw's transcripts: an SQLite file for each agent, and before that a file a session."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from sea.hosts.events import SkillUse, skill_read, skills_in_command
from sea.hosts.openclaw.prompts import split_references
from sea.hosts.transcripts import (
    Exchange,
    Step,
    Tally,
    gather,
    json_lines,
    parse_row,
    texts_of,
    time_of,
)
from sea.hosts.values import dig, list_at, path_at, text_at

# Long rows are compressed with Zstandard, which Python lacks before 3.14. A long message is
# still in the search index as text, and a temporary table makes that quick to join.
_INDEX_MESSAGES = (
    "create temp table typed (session_id, message_id, row, primary key (session_id, message_id))",
    "insert or ignore into typed select session_id, message_id, rowid "
    "from session_transcript_fts where role in ('user', 'assistant')",
)
_EVENTS = """
    select event.session_id, cast(coalesce(event_json, (
        select json_object(
            'type', 'message',
            'timestamp', strftime('%Y-%m-%dT%H:%M:%fZ', event.created_at / 1000.0, 'unixepoch'),
            'message', json_object('role', role, 'content', text)
        )
        from typed join session_transcript_fts on session_transcript_fts.rowid = typed.row
        where typed.session_id = event.session_id
            and typed.message_id = json_extract(navigation_json, '$.navigation.id')
    ), '{"type": "compressed"}') as blob)
    from transcript_events as event order by event.session_id, seq
"""


def skills_used(tool: str, arguments: Any, cwd: Path | None) -> tuple[SkillUse, ...]:
    if tool == "read":
        return skill_read(path_at(arguments, "path") or path_at(arguments, "file_path"), cwd)
    return skills_in_command(text_at(arguments, "command"), cwd) if tool == "exec" else ()


def exchanges_in(path: Path, tally: Tally) -> Iterator[Exchange]:
    agent = path.parent.parent.name
    if path.suffix == ".jsonl":
        yield from gather(_steps(json_lines(path, tally), path.stem, agent, tally))
        return
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            for statement in _INDEX_MESSAGES:
                database.execute(statement)
            for session, events in groupby(database.execute(_EVENTS), key=lambda event: event[0]):
                rows = (parse_row(event[1], tally) for event in events)
                steps = _steps((row for row in rows if row is not None), session, agent, tally)
                yield from gather(steps)
    except sqlite3.Error as error:
        tally.unreadable.append((path, str(error)))


def _steps(
    rows: Iterable[Mapping[str, Any]], session: str, agent: str, tally: Tally
) -> Iterator[Step]:
    cwd = None
    for row in rows:
        kind, message = text_at(row, "type"), row.get("message")
        parts = list_at(message, "content")
        if not kind:
            tally.skipped += 1
        elif kind == "session":
            cwd = path_at(row, "cwd")
        elif text_at(message, "role") == "assistant":
            yield texts_of(message)
            for part in parts:
                yield from skills_used(text_at(part, "name"), dig(part, "arguments"), cwd)
        elif text_at(message, "role") == "user":
            written = text_at(message, "content") or "\n".join(text_at(p, "text") for p in parts)
            text, _ = split_references(written)
            by_person = text_at(message, "provenance", "kind") in ("", "external_user")
            time = time_of(text_at(row, "timestamp"))
            yield Exchange(text, session, cwd, time, agent=agent) if text and by_person else None
