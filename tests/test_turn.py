"""`Sea.turn`, and what goes with it."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import sea
from sea.store import open_store
from tests.conftest import REPOSITORY
from tests.helpers import eventually, files_under
from tests.store.helpers import append

ROLLBACK = "the release broke prod, back it out"
ODD = "the zebra crossing protocol is due"


@pytest.fixture
def library(starter_skills):
    with sea.Sea() as opened:
        yield opened


def activations(cli, skill):
    return json.loads(cli("status", skill, "--json").stdout)["total_activations"]


def test_the_gateway_in_the_docs_runs_and_records_without_closing(starter_skills, cli):
    gateway = re.search(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text())[1]
    model = "def ask_model(messages): return messages[-1]['content']\n"
    chat = f"import json; print(json.dumps([answer(7, {ROLLBACK!r}) for _ in range(2)]))"

    run = subprocess.run(
        [sys.executable, "-c", model + gateway + chat],
        cwd=starter_skills.parent,
        capture_output=True,
        text=True,
        check=False,
    )

    assert (run.returncode, run.stderr) == (0, "")
    first, second = json.loads(run.stdout)
    assert first.startswith("[SEA skill rollback #") and first.endswith(ROLLBACK)
    assert second == ROLLBACK
    assert len(list(filter(None, gateway.splitlines()))) <= 10
    assert activations(cli, "rollback") == 2


def test_a_turn_names_each_skill_with_its_form_path_and_score(library, starter_skills):
    turn = library.turn(ROLLBACK)

    [skill] = turn.skills
    assert turn.activated == (skill.id,) == ("rollback",)
    assert (skill.form, skill.path) == ("whole", starter_skills / "rollback/SKILL.md")
    assert skill.score == pytest.approx(library.route(ROLLBACK).candidates[0].score)


def test_a_skill_comes_once_until_a_compaction_whichever_process_answers(library):
    with sea.Sea() as other:
        assert library.turn(ROLLBACK, conversation="c").activated == ("rollback",)
        assert other.turn(ROLLBACK, conversation="c").activated == ()
        assert other.turn(event="compact", conversation="c").context == ""
        assert library.turn(ROLLBACK, conversation="c").activated == ("rollback",)
        assert other.turn(ROLLBACK, conversation="c").activated == ()


def test_threads_and_processes_give_each_conversation_a_skill_once(library, home):
    with sea.Sea() as other, ThreadPoolExecutor(8) as pool:
        calls = [(each, chat) for chat in range(6) for each in (library, other) * 2]
        turns = pool.map(lambda call: call[0].turn(ROLLBACK, conversation=call[1]), calls)
        given = [chat for (_, chat), turn in zip(calls, turns, strict=True) if turn.activated]

    assert given == list(range(6))
    library.__exit__()
    assert len(open_store(home).decisions.recent(100)) == len(calls)


def test_no_work_on_an_edit_outlives_the_with_block(starter_skills, home, cli):
    """A thread that is inside the model when Python exits aborts the process."""
    cli("watch", "--check")
    append(starter_skills / "rollback/SKILL.md", "Tell the team.\n")
    earlier = set(threading.enumerate())
    with sea.Sea() as library:
        library.turn(ROLLBACK)
        eventually((home.memory / "rollback/snapshots/v1.0.1.md").exists)
    stored = files_under(home.memory)

    eventually(lambda: all(each.name != "sea" for each in set(threading.enumerate()) - earlier))

    assert files_under(home.memory) == stored


def test_a_mute_and_a_lesson_count_on_the_very_next_turn(library):
    assert library.turn(ODD).activated == ()

    library.teach("rollback", ODD)
    assert library.turn(ODD).activated == ("rollback",)
    library.mute("rollback", reason="broken", duration=timedelta(hours=1))
    assert library.turn(ODD).activated == library.turn(ROLLBACK).activated == ()
    library.unmute("rollback")
    assert library.turn(ROLLBACK, reply=None).activated == ("rollback",)
    library.mute("rollback", duration="2h")
    assert library.turn(ROLLBACK).activated == ()


def test_feedback_marks_the_turn_just_before_it(library):
    assert library.turn(ROLLBACK).activated == ("rollback",)

    library.feedback("rollback", useful=False)

    assert library.turn(ROLLBACK).activated == ()


def test_a_new_skill_is_seen_with_no_daemon(library, write_skill):
    message = "my sourdough starter will not rise, how do I feed it?"
    assert library.turn(message).activated == ()

    write_skill("sourdough", "Feed a sourdough starter and bake bread with it.", "Use rye.")

    eventually(lambda: "Use rye." in library.turn(message).context)


def test_cwd_decides_the_project(library, write_skill, tmp_path):
    write_skill("ledger", "Close the books.", "Sum.", root=tmp_path / "shop/.claude/skills")

    assert library.turn("use the ledger skill", cwd=tmp_path / "shop").activated == ("ledger",)
    assert library.turn("use the ledger skill").activated == ()


def test_with_inject_off_a_turn_is_logged_and_gives_nothing(starter_skills, configure, cli):
    configure('[routing]\ninject = "off"')

    with sea.Sea() as library:
        assert library.turn(ROLLBACK).context == ""
        assert library.route(ROLLBACK).activated == ()

    assert activations(cli, "rollback") == 1


@pytest.mark.parametrize(
    ("call", "kind", "complaint"),
    [
        (lambda library: library.turn(event="start"), sea.SeaError, '^"event" must be'),
        (lambda library: library.turn("hi", conversation=object()), TypeError, "conversation"),
        (lambda library: library.mute("rolback"), sea.SeaError, 'Did you mean "rollback"'),
        (lambda library: library.mute("rollback", duration=timedelta()), sea.SeaError, "last"),
        (lambda library: library.feedback("rollback", useful=True), sea.SeaError, "not been"),
    ],
)
def test_a_wrong_call_names_its_fault(library, call, kind, complaint):
    with pytest.raises(kind, match=complaint):
        call(library)
