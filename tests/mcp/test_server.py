"""The server as a process of its own, through the SDK's client."""

import asyncio
import os
import re
import stat
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.helpers import files_under
from tests.store.helpers import record

TASK = "roll back the last release, it broke production"


@pytest.fixture(autouse=True)
def skills(write_skill, cli):
    body = "## Steps\n\nPin the previous image tag, then watch the error rate for ten minutes."
    write_skill("rollback", "Roll back a release that broke production.", body)
    write_skill("recipes", "Plan meals and cook dinner.", "Salt the pasta water.")
    cli("index")


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert bool(result.is_error) == fails, result.content
        return result.content[0].text


def over_stdio(home, scenario, **options):
    """Start it as a host does: with few variables, so the home is an argument."""
    server = StdioServerParameters(
        command=sys.executable,
        args=["-I", "-m", "sea", "mcp", "--home", str(home.root)],
        env={name: os.environ[name] for name in ("HOME", "HF_HOME")},
        cwd=Path.cwd(),
    )

    async def run():
        async with Client(server, **options) as client:
            await scenario(Agent(client))

    asyncio.run(run())


def test_agent_finds_reads_rates_and_mutes_skills(home, write_skill, cli):
    async def scenario(agent):
        assert (await agent.call("find_skills", task=TASK)).startswith("- rollback")
        assert "previous image tag" in await agent.call("get", name="rollback")
        assert "ten minutes" in await agent.call("recall", question="how long to watch errors?")
        assert "«pasta»" in await agent.call("search", query="pasta")
        assert "«pasta»" in await agent.call("search", query="pasta", wait_for_previous=True)
        assert "marked useful" in await agent.call("feedback", skill="rollback", useful=True)

        lines = (await agent.call("mute", skills=["r*", "nope"], duration="2h")).splitlines()
        assert sorted(line.split()[:2] for line in lines) == [
            ["nope:", "failed."],
            ["recipes:", "muted"],
            ["rollback:", "muted"],
        ]
        assert "rollback" not in await agent.call("find_skills", task=TASK)
        assert "muted" in await agent.call("get", name="rollback", fails=True)
        assert await agent.call("mute", skills=["rollback"], muted=False) == "rollback: unmuted"

        write_skill("taxes", "Fill in the yearly income tax return.")
        assert "taxes" in await agent.call("find_skills", task="fill in my income tax return")
        write_skill("wipe", "Erase the database.", **{"disable-model-invocation": True})
        assert "wipe" not in await agent.call("find_skills", task="use the wipe skill")

    over_stdio(home, scenario)
    assert '"useful_activations": 1' in (home.memory / "rollback/state.json").read_text()
    stored = b"".join(files_under(home.root).values())
    assert sha256(TASK.encode()).hexdigest()[:16].encode() not in stored


def test_skill_announced_without_vectors_is_found_by_its_meaning(home, write_skill):
    async def scenario(agent):
        assert (await agent.call("find_skills", task=TASK)).startswith("- rollback")
        write_skill("vet", "Diagnose and treat a sick dog.", "Call a veterinarian.")
        record()

        assert "- vet" in await agent.call("find_skills", task="my puppy is ill and vomiting")

    over_stdio(home, scenario)


def test_agent_writes_notes_and_bad_calls_do_not_end_the_server(home):
    async def scenario(agent):
        for tool, arguments, cause in [
            ("recall", {}, "question"),
            ("recall", {"question": "x", "max_tokens": 5}, "200"),
            ("get", {"name": "rollbak"}, 'Did you mean "rollback"'),
            ("get", {"name": "../config", "kind": "note"}, "no note"),
            ("write_note", {"title": "No text"}, "needs a title"),
            ("write_note", {"update": "any", "body": "Lost?"}, 'no "body". It takes title, text'),
            ("mute", {"skills": ["rollback"], "duration": "soon"}, "length of time"),
            ("feedback", {"skill": "recipes", "useful": False}, "not been activated"),
        ]:
            assert cause in await agent.call(tool, fails=True, **arguments)
        wrote = await agent.call("write_note", title="Tags lag", text="See [[gone]].")
        assert "tags-lag" in wrote and "[[gone]] leads to no note" in wrote
        await agent.call("write_note", update="tags-lag", text='["By a minute."]', append=True)
        assert 'See [[gone]].\n\n["By a minute."]' in await agent.call("get", name="tags-lag")
        assert (await agent.call("write_note", update="tags-lag")).startswith("Confirmed")

        tools = (await agent.client.list_tools()).tools
        listed = "".join(tool.model_dump_json(exclude_none=True) for tool in tools)
        assert len(tools) == 7 and len(listed.encode()) / 4 < 1300

    over_stdio(home, scenario, mode="legacy")


def test_with_agentic_memory_a_write_is_previewed_first(home, configure):
    configure("[experimental]\nagentic_memory = true")

    async def scenario(agent):
        shown = await agent.call("write_note", title="Tags lag", text="By a minute.")
        assert "Proposal (create)" in shown and not Path(".memory").exists()
        token = re.search(r'token "(\w+)"', shown)[1]
        await agent.call("write_note", title="Tags lag", text="By a minute.", token=token)
        assert Path(".memory/context/tags-lag.md").exists()

    over_stdio(home, scenario)


def test_over_http_only_the_token_gets_in(home, cli):
    command = [sys.executable, "-I", "-m", "sea", "mcp", "--http", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            token_file = home.run / "mcp-token"
            key = {"Authorization": f"Bearer {token_file.read_text().strip()}"}

            async def run():
                async with httpx2.AsyncClient(trust_env=False, timeout=60) as web:
                    for headers in ({}, {"Authorization": "Bearer wrong"}):
                        assert (await web.post(url, json={}, headers=headers)).status_code == 401
                    web.headers.update(key)
                    foreign = await web.post(url, json={}, headers={"Origin": "http://example.com"})
                    assert foreign.status_code == 403
                    async with Client(streamable_http_client(url, http_client=web)) as client:
                        assert "rollback" in await Agent(client).call("find_skills", task=TASK)

            asyncio.run(run())
            assert os.name == "nt" or stat.S_IMODE(token_file.stat().st_mode) == 0o600
            taken = cli("mcp", "--http", "--port", httpx2.URL(url).port)
            assert taken.exit_code == 1 and "--port" in taken.stderr
        finally:
            server.terminate()


def test_unknown_tool_is_a_protocol_error(home):
    async def scenario(agent):
        with pytest.raises(MCPError, match=r'"find_skill".*find_skills') as raised:
            await agent.call("find_skill", task=TASK)
        assert raised.value.code == -32602
        assert "rollback" in await agent.call("find_skills", task=TASK)

    over_stdio(home, scenario)
