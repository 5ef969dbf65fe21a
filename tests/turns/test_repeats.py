"""What the host's transcript and a second hook mean for what the agent already has."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sea.ops.totals import totals_of
from tests.helpers import files_holding

pytestmark = pytest.mark.usefixtures("keywords")

HOSTS = ["claude-code", "codex", "gemini"]


class Chat:
    """A host that writes each turn to its transcript after the hook has run."""

    def __init__(self, hooks, host):
        self.hooks, self.host, self.path = hooks, host, Path("chat.jsonl").absolute()
        self.turns, self.count = [], 0

    def ask(self, message):
        return self.hooks.prompt(self.host, message, transcript_path=str(self.path))

    def say(self, message, reply="Done."):
        context = self.ask(message)
        self.count += 1
        self.append(*getattr(self, self.host.replace("-", "_"))(message, reply))
        self.turns.append(self.count)
        return context

    def rewind(self):
        last = self.turns.pop()
        if self.host == "codex":
            payload = {"type": "thread_rolled_back", "num_turns": 1}
            self.append({"type": "event_msg", "payload": payload})
        elif self.host == "gemini":
            self.append({"$rewindTo": f"u{last}"})

    def append(self, *rows):
        with self.path.open("a") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)

    def claude_code(self, message, reply):
        def row(kind, name, parent, content):
            ids = {"uuid": f"{name}{self.count}", "parentUuid": parent}
            return ids | {"type": kind, "message": {"content": content}}

        yield row("user", "u", f"a{self.turns[-1]}" if self.turns else None, message)
        yield row("assistant", "c", f"u{self.count}", [{"type": "tool_use"}])
        for name in "qr":  # parallel calls fork the tree too
            yield row("user", name, f"c{self.count}", [{"type": "tool_result", "x": "x" * 99_999}])
        yield row("assistant", "a", f"r{self.count}", [{"type": "text", "text": reply}])

    def codex(self, message, reply):
        for kind, text in (("UserMessage", message), ("AgentMessage", reply)):
            item = {"type": kind, "content": [{"text": text}]}
            yield {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}

    def gemini(self, message, reply):
        yield {"id": f"u{self.count}", "type": "user", "content": [{"text": message}]}
        yield {"id": f"a{self.count}", "type": "gemini", "content": reply}


@pytest.fixture(params=HOSTS)
def chat(request, hooks, write_skill):
    write_skill("build", "Compile the code.", "Use the cache.")
    write_skill("deploy", "Release a service.", "Canary first.")
    return Chat(hooks, request.param)


def test_end_of_the_last_reply_is_read_and_never_stored(chat, hooks, home, sea):
    reply = "Lorem ipsum. " * 20_000 + "Shall I feed the zebrafinch?"
    chat.say("hello", "An older reply.")
    chat.say("what next?", reply)

    chat.say("yes")

    assert hooks.service.last_in(sea.project_key).turn.request.event.reply == reply[-2000:]
    hooks.entries()
    assert not files_holding(home.root, "zebrafinch")


def test_half_an_emoji_in_the_transcript_loses_no_reply_and_is_no_rewind(chat, hooks, sea):
    chat.say("hello")
    chat.say("use the deploy skill", "Done \ud83d. Shall I go on?")

    assert chat.say("use the deploy skill again") == ""
    assert hooks.service.last_in(sea.project_key).turn.request.event.reply.endswith("I go on?")


def test_rewind_brings_back_only_the_skill_that_it_cut_out(chat):
    assert "Use the cache." in chat.say("use the build skill")
    assert "Canary first." in chat.say("use the deploy skill")

    chat.rewind()

    again = [chat.say("use the deploy skill on staging"), chat.say("yes, go ahead")]
    late = chat.host == "claude-code"  # its transcript shows the rewind only after the first
    assert ["Canary first." in each for each in again] == [not late, late]
    assert chat.say("use the build and deploy skills") == ""


def test_two_hooks_on_one_message_inject_and_count_once(chat, hooks, monkeypatch):
    chat.say("hello")
    take = hooks.service.take
    monkeypatch.setattr(hooks.service, "take", lambda call: (time.sleep(0.05), take(call)))

    with ThreadPoolExecutor() as pool:
        contexts = list(pool.map(chat.ask, ["use the deploy skill"] * 2))
    contexts.append(chat.ask("use the deploy skill"))

    assert "".join(contexts).count("Canary first.") == 1
    assert len(hooks.entries()) == 2


@pytest.mark.parametrize("slim", [False, True])
def test_tokens_saved_are_those_that_slim_removed(hooks, cli, write_skill, user_home, slim):
    for number in range(20):
        write_skill(f"own-{number}", "Do one thing well. " * 9, root=user_home / ".gemini/skills")
    write_skill("unlisted", "Only SEA knows of this one. " * 30)
    report = json.loads(cli("connect", "gemini", "--json", *["--slim"] * slim).stdout)
    cli("daemon", "stop")

    hooks.prompt("gemini", "hello")
    hooks.prompt("gemini", "use the unlisted skill")

    totals = totals_of(hooks.entries())
    assert totals.injected > 0
    assert totals.saved == (report["tokens_removed"] - totals.injected if slim else 0)
