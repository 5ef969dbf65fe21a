import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from sea.hosts import transcripts
from sea.hosts.registry import agent_host_named
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import ReadStats
from tests.hosts.samples import AGENT_HOSTS, write_transcript

SKILL = Path("/my skills/pdf/SKILL.md")
LINE_HOSTS = AGENT_HOSTS[:3]


def read_all(name):
    host, stats = agent_host_named(name), ReadStats()
    paths = host.transcripts(Surroundings.here())
    return [each for path in paths for each in host.read_transcript(path, stats)], stats


@pytest.mark.parametrize("host", AGENT_HOSTS)
def test_each_message_comes_once_with_what_the_agent_loaded(host, user_home):
    write_transcript(host, user_home, "/work", [("merge 这些 PDFs", SKILL), ("thanks", None)])
    write_transcript(host, user_home, "/work", [("hello", None)], conversation="s2")

    exchanges, stats = read_all(host)

    assert [(each.message, each.conversation, len(each.used)) for each in exchanges] == [
        ("merge 这些 PDFs", "s1", 1),
        ("thanks", "s1", 0),
        ("hello", "s2", 0),
    ]
    assert [each.reply for each in exchanges] == ["", "ok", ""]
    assert exchanges[0].used[0].name == "pdf" or exchanges[0].used[0].path == SKILL
    assert {(each.cwd, each.time.year) for each in exchanges} == {(Path("/work"), 2026)}
    assert stats.skipped == 0


@pytest.mark.parametrize("host", LINE_HOSTS)
def test_torn_unknown_and_overlong_lines_are_counted_and_skipped(host, user_home, monkeypatch):
    monkeypatch.setattr(transcripts, "LONGEST_LINE_BYTES", 1000)
    path = write_transcript(host, user_home, "/work", [("hello", None)])
    bad = [b"[1]", b'{"novel": 1}', b"\xff\xfe", b'{"type": "%s"}' % (b"x" * 5000), b""]
    path.write_bytes(b"\n".join(bad) + b"\n" + path.read_bytes() + b'{"type": "us')

    exchanges, stats = read_all(host)

    assert [each.message for each in exchanges] == ["hello"]
    assert stats.skipped == 5


@pytest.mark.parametrize("host", AGENT_HOSTS)
def test_memory_does_not_grow_with_the_transcript(host, user_home):
    path = write_transcript(host, user_home, "/work", [("word " * 2000, None)] * 1000)
    tracemalloc.start()
    try:
        count = sum(1 for _ in agent_host_named(host).read_transcript(path, ReadStats()))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert count == 1000
    assert peak < path.stat().st_size / 10


def test_openclaw_s_compressed_message_is_read_from_its_search_index(user_home):
    path = write_transcript("openclaw", user_home, "/work", [("short", None)])
    with closing(sqlite3.connect(path)) as database, database:
        row = ("s1", 9, None, 1798179998456, b"zstd", '{"navigation": {"id": "m9"}}')
        database.execute("insert into transcript_events values (?, ?, ?, ?, ?, ?)", row)
        database.execute("insert into session_transcript_fts values ('long', 's1', 'm9', 'user')")
    before = path.read_bytes()

    exchanges, _ = read_all("openclaw")

    assert [each.message for each in exchanges] == ["short", "long"]
    assert path.read_bytes() == before


def test_damaged_database_is_reported(user_home):
    path = write_transcript("openclaw", user_home, "/work", [])
    path.write_bytes(b"not a database" * 100)

    exchanges, stats = read_all("openclaw")

    assert exchanges == []
    assert [each for each, _ in stats.unreadable] == [path]
