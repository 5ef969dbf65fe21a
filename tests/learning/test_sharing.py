"""Lessons beside a skill, and a home that two machines keep in git."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from sea import Sea
from tests.store.helpers import append, edit_json, read_json

SLANG, PARAPHRASE = (
    "light the candle on checkout",
    "can you light the candle on the billing service",
)
SHIP = "deploy this build to production"


def git(folder, *arguments):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    command = ["git", "-C", folder, *who, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "work")


@pytest.fixture
def ask(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)


@pytest.fixture
def save(starter_skills):
    def write(skill, *lessons):
        path = starter_skills / skill / "evals/lessons.jsonl"
        path.parent.mkdir(exist_ok=True)
        lines = (json.dumps({"message": text, "wanted": wanted}) for text, wanted in lessons)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    return write


def test_a_saved_lesson_routes_for_whoever_clones_the_project(
    cli, ask, starter_skills, tmp_path, monkeypatch
):
    Path(".claude/skills").mkdir(parents=True)
    shutil.move(starter_skills / "deploy", ".claude/skills")
    git(".", "init")
    cli("teach", "deploy", SLANG, "--save")
    commit(".")
    git(tmp_path, "clone", "work", "theirs")
    monkeypatch.chdir(tmp_path / "theirs")

    assert ask("route", SLANG)["activated"] == ask("route", PARAPHRASE)["activated"] == ["deploy"]
    assert git(".", "status", "--porcelain") == ""

    cli("teach", "deploy", SLANG, "--forget")
    assert Path(".claude/skills/deploy/evals/lessons.jsonl").read_text() == ""
    assert SLANG in Path(".claude/skills/deploy/evals/cases.jsonl").read_text()
    assert ask("route", SLANG)["activated"] == []


def test_a_saved_lesson_moves_no_other_skill(save, ask):
    def scores(message):
        routed = ask("route", message, "--all")
        ranked = routed["candidates"] + routed.get("rejected", [])
        return {e["skill"]: e["score"] for e in ranked if e["skill"] != "flaky-tests"}

    messages = SHIP, "please deploy this build to production now"
    before = list(map(scores, messages))
    save("flaky-tests", (SHIP, True))

    for message, earlier in zip(messages, before, strict=True):
        assert set(ask("route", message)["activated"]) == {"deploy", "flaky-tests"}
        assert scores(message).items() <= earlier.items()


def test_a_saved_lesson_does_not_press_its_skill_beside_a_sure_one(save, ask):
    save("flaky-tests", (SHIP, True))

    ranked = ask("route", "please deploy this build to production now")["candidates"]

    assert [each["skill"] for each in ranked if each["tier"] == "fast_pass"] == ["deploy"]


def test_a_saved_lesson_takes_no_other_skills_place(save, ask, configure):
    configure("[routing]\nmax_skills = 1\n")
    save("debug", (SHIP, True))

    assert ask("route", SHIP)["activated"] == ["deploy"]


def test_a_saved_no_silences_its_own_skill_until_the_user_says_otherwise(save, cli, ask):
    save("deploy", (SHIP, False))
    assert ask("route", SHIP)["activated"] == ask("route", f"now {SHIP}")["activated"] == []

    cli("teach", "deploy", SHIP)
    assert ask("route", SHIP)["activated"] == ask("route", f"now {SHIP}")["activated"] == ["deploy"]


@pytest.mark.parametrize("message", [SLANG, PARAPHRASE])
def test_the_users_feedback_overrules_a_saved_lesson(save, cli, ask, message):
    save("deploy", (SLANG, True))
    with Sea() as sea:
        assert list(sea.turn(message).activated) == ["deploy"]

    cli("feedback", "deploy", "--wrong")
    assert ask("route", message)["activated"] == []


def test_sea_test_neither_runs_the_lessons_nor_leans_on_a_cases_own(save, cli):
    before = cli("test")
    path = save("deploy", (SLANG, True))
    assert cli("test").stdout == before.stdout

    append(path.with_name("cases.jsonl"), json.dumps({"message": SLANG, "expect": ["deploy"]}))
    assert SLANG in cli("test").stdout, "it should be listed as a miss"


def test_a_case_among_the_lessons_is_reported_and_not_guessed_at(save, cli):
    append(save("deploy", (SLANG, True)), '{"message": "feed the cat", "reject": ["deploy"]}')

    result = cli("route", "feed the cat")
    assert "lessons.jsonl, line 2, is ignored" in result.stderr
    assert "No skill is activated" in result.stdout


@pytest.fixture
def machines(starter_skills, home, tmp_path, monkeypatch):
    """Return a function that moves to machine "a" or "b", and gives its home."""

    def use(name):
        root = home.root if name == "a" else tmp_path / "elsewhere/sea"
        if not root.exists():
            git(tmp_path, "clone", home.root, root)
            (root / "cache").mkdir()
            shutil.copy(home.cache / "vectors.sqlite", root / "cache")
        (user := tmp_path / f"user-{name}").mkdir(exist_ok=True)
        monkeypatch.setenv("HOME", str(user))
        monkeypatch.setenv("SEA_HOME", str(root))
        return root

    git(home.root, "init", "-b", "main")
    return use


def edit_topics(root, skill, *, add=(), remove=(), **fields):
    path = root / "skill-memory" / skill / "state.json"
    kept = [each for each in read_json(path)["hot_topics"] if each not in remove]
    edit_json(path, hot_topics=[*kept, *add], **fields)


def use_it(cli):
    with Sea() as sea:
        assert "deploy" in sea.turn(SHIP).activated
    cli("feedback", "deploy", "--useful")
    cli("index")


def test_two_clones_route_teach_and_edit_and_then_merge(machines, cli, ask):
    a = machines("a")
    cli("index")
    derived = ask("status", "deploy")["hot_topics"][0]
    edit_topics(a, "deploy", add=["old train"], remove=[derived], confidence_calibration=0.75)
    cli("teach", "deploy", SLANG)
    cli("pin", "deploy", "--command", "helm")
    cli("mute", "flaky-tests", "--reason", "noisy")
    cli("pin", "deploy", "--here", "--command", "ssh acme-db")
    use_it(cli)
    commit(a)
    assert "acme-db" not in git(a, "log", "--patch")
    cli("unpin", "deploy", "--here")

    b = machines("b")
    status = ask("status", "deploy")
    assert ("old train" in status["hot_topics"], derived in status["hot_topics"]) == (True, False)
    assert (status["total_activations"], status["confidence_calibration"]) == (0, 0.75)
    assert [each["command"] for each in status["pins"]] == ["helm"]
    assert ask("route", SLANG)["activated"] == ["deploy"]
    assert ask("status", "flaky-tests")["muted"]

    for name, skill in ("a", "debug"), ("b", "code-review"):
        root = machines(name)
        use_it(cli)
        assert git(root, "status", "--porcelain") == ""
        append(root / "skills" / skill / "SKILL.md", "More.\n")
        edit_topics(root, "deploy", add=[f"{name} train"], remove=["old train"] * (name == "a"))
        cli("teach", "deploy", f"release the {name} kraken", "--save")
        cli("pin", "deploy", "--files", f"*.{name}")
        cli("note", "add", "--global", f"Of {name}", "Text.")
        if name == "a":
            cli("unpin", "deploy", "--command", "helm")
            cli("unmute", "flaky-tests")
        commit(root)
    git(b, "pull", "--no-rebase", "--no-edit", "origin", "main")
    git(a, "pull", "--no-rebase", b, "main")

    for name, activations in ("a", 2), ("b", 1):
        root = machines(name)
        status = ask("status", "deploy")
        trains = {each for each in status["hot_topics"] if each.endswith(" train")}
        assert trains == {"a train", "b train"}
        assert {each["files"] for each in status["pins"]} == {"*.a", "*.b"}
        assert (status["examples"], status["total_activations"]) == (3, activations)
        assert not ask("status", "flaky-tests")["muted"]
        use_it(cli)
        assert derived not in ask("status", "deploy")["hot_topics"]
        assert git(root, "status", "--porcelain") == ""


@pytest.mark.parametrize("merging", ["a", "b"])
def test_a_reversed_lesson_stays_reversed_through_a_merge(machines, cli, ask, merging):
    roots = {"a": machines("a")}
    cli("teach", "deploy", SHIP, "--save")
    commit(roots["a"])
    roots["b"] = machines("b")
    cli("teach", "deploy", SLANG, "--save")
    commit(roots["b"])
    machines("a")
    cli("teach", "deploy", SHIP, "--not", "--save")
    commit(roots["a"])

    root = machines(merging)
    git(root, "pull", "--no-rebase", "--no-edit", roots["b" if merging == "a" else "a"], "main")

    assert "deploy" not in ask("route", SHIP)["activated"]
    (root / "skill-memory/deploy/examples.jsonl").unlink()  # which leaves the saved lessons
    assert "deploy" not in ask("route", SHIP)["activated"]
    assert ask("route", SLANG)["activated"] == ["deploy"]


@pytest.mark.parametrize("damage", [None, "{", '{"hot_topics": 5}'])
def test_a_lost_or_damaged_state_deletes_no_shared_topic(machines, cli, damage):
    root = machines("a")
    cli("index")
    edit_topics(root, "deploy", add=["friday train"])
    cli("index")
    commit(root)
    state = root / "skill-memory/deploy/state.json"
    state.write_text(damage) if damage else state.unlink()

    use_it(cli)

    assert "friday train" in cli("status", "deploy").stdout
    assert git(root, "status", "--porcelain") == ""


def test_any_command_shares_a_hand_edit(machines, cli, ask):
    root = machines("a")
    cli("index")
    edit_topics(root, "deploy", add=["friday train"])
    cli("route", "friday train")
    commit(root)

    machines("b")
    assert "friday train" in ask("status", "deploy")["hot_topics"]


def test_pulling_another_machines_upgrade_keeps_this_ones_versions(machines, cli, ask):
    def versions():
        return [(e["version"], e["source"]) for e in ask("history", "deploy")["versions"]]

    a = machines("a")
    cli("index")
    cli("bump", "deploy", "minor")
    append(a / "skills/deploy/SKILL.md", "More.\n")
    cli("index")
    cli("mute", "flaky-tests")
    edit_json(a / "skill-memory/deploy/state.json", total_activations=7)
    before = versions()
    edit_json(a / "skill-memory/format.json", format=1)
    git(a, "add", "--force", "*/state.json", "*/versions.json", "*/snapshots/*")
    commit(a)
    b = machines("b")
    cli("index")
    commit(b)
    cli("unmute", "flaky-tests")
    commit(b)

    git(a, "pull", b, "main")
    machines("a")

    assert not (a / "skill-memory/deploy/versions.json").exists()
    assert versions() == before
    assert ask("status", "deploy")["total_activations"] == 7
    assert not ask("status", "flaky-tests")["muted"]
    cli("rollback", "deploy")
    assert "More." not in (a / "skills/deploy/SKILL.md").read_text()


@pytest.mark.parametrize("is_original", [True, False])
def test_a_list_of_topics_with_a_fault_is_never_written_over(write_skill, cli, home, is_original):
    write_skill("bake", "Bake sourdough bread.")
    cli("index")
    state, topics = home.memory / "bake/state.json", ["my own", None]
    if is_original:
        state.write_text("{}")
    edit_json(state, hot_topics=topics)

    write_skill("bake", "Roast coffee beans.")
    cli("index")

    assert read_json(state)["hot_topics"] == topics
