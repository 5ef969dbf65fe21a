"""Tool calls and subagents on the real hosts, judged by what reaches the model."""

import pytest

from sea.hosts.registry import agent_host_named
from sea.hosts.surroundings import Surroundings
from sea.hosts.transcripts import ReadStats
from tests.hosts.real.fixtures import MARKER, REQUEST, SMALL_TALK, only

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(1800)]

FAILING = "pytest tests/test_export.py"  # the sandbox has no pytest
ITEM = "Commit the changes"
SKILLS = {
    "xlsx": "Read, edit and create Excel spreadsheets. Use for any .xlsx file.",
    "debug": "Find the root cause of a bug or a failing test, step by step, before any fix.",
    "commit": "Write a git commit message and commit the staged changes.",
}


def test_a_file_a_repeated_failure_and_a_to_do_item_each_bring_their_skill(
    real_host, write_skill, connect
):
    for name, description in SKILLS.items():
        write_skill(name, description, root=real_host.skills)
    sheet = real_host.project / "q3.xlsx"
    sheet.write_bytes(b"PK\3\4\0\0")
    connect()
    real_host.touch_next(sheet)
    for _ in range(3):
        real_host.run_next(FAILING)
    real_host.start_item_next(ITEM)

    requests = real_host.requests_for(SMALL_TALK)

    def given(request):
        lines = [
            line for line in request.splitlines() if "[SEA " in line and "[SEA end" not in line
        ]
        return [name for name in SKILLS for line in lines if f" {name}" in line]

    assert [given(each) for each in requests[:3]] == [[], ["xlsx"], ["xlsx"]]
    assert given(requests[-1]) == list(SKILLS)
    host = agent_host_named(real_host.name)
    (transcript,) = host.transcripts(Surroundings.here())
    (exchange,) = host.read_transcript(transcript, ReadStats())
    touched, *runs, started = exchange.calls
    assert (touched.paths, started.task) == ((sheet,), ITEM)
    assert [(each.command, each.failed) for each in runs] == [(FAILING, True)] * 3


@only("claude-code", "codex", "gemini")  # OpenClaw's need a gateway
def test_subagent_gets_the_skill_for_its_task_though_its_parent_has_it(
    real_host, pdf_skill, connect
):
    connect()
    parents = "numbered 4711"
    real_host.delegate_next(REQUEST)
    real_host.run_next("true", unless=parents)
    real_host.run_next("touch finished", unless=parents)
    if real_host.name == "codex":  # its parent goes on meanwhile
        real_host.run_next("until [ -e finished ]; do sleep 0.1; done")

    requests = real_host.requests_for(f"{REQUEST}, {parents}")

    assert {each.count(MARKER) for each in requests if parents in each} == {1}
    first, *later = (each.count(MARKER) for each in requests if parents not in each)
    assert first == (real_host.name != "gemini")  # which takes no text before a tool's result
    assert set(later) == {1}
