import json
from datetime import UTC, datetime, timedelta

import pytest

import sea as package
from tests.helpers import files_under
from tests.store.helpers import DEPLOY, SHIP, append, edit_json, events_in, read_json, version_names


def offered(library):
    return [each.skill for each in library.route(SHIP).candidates]


@pytest.fixture
def ranked(ask):
    return lambda *options: [
        each["skill"] for each in ask("route", SHIP, "--all", "--top-k", 3, *options)["candidates"]
    ]


def test_a_mute_holds_from_the_next_message_and_frees_its_place(
    starter_skills, library, ranked, cli_process
):
    assert offered(library)[0] == "deploy"

    assert cli_process("mute", "deploy").returncode == 0
    assert "deploy" not in offered(library) + ranked()
    assert len(ranked()) == 3

    assert cli_process("unmute", "deploy").returncode == 0
    assert offered(library)[0] == "deploy"


def test_a_timed_mute_runs_out_in_a_running_router(starter_skills, library, cli, monkeypatch):
    cli("mute", "deploy", "--for", "2h")
    assert "deploy" not in offered(library)

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(hours=2, seconds=1)

    monkeypatch.setattr("sea.store.overrides.datetime", Later)

    assert offered(library)[0] == "deploy"


def test_a_mute_here_leaves_other_projects_alone(starter_skills, cli, ranked, tmp_path):
    (tmp_path / "other").mkdir()

    cli("mute", "deploy", "--here")

    assert "deploy" not in ranked()
    assert "deploy" in ranked("--project", tmp_path / "other")


def test_unmute_here_says_that_a_wider_mute_remains(starter_skills, cli):
    cli("mute", "deploy")
    cli("mute", "deploy", "--here")

    assert "still muted" in cli("unmute", "deploy", "--here").stdout
    assert package.is_muted("deploy")


def test_here_needs_a_project(starter_skills, cli, user_home):
    assert cli("mute", "deploy", "--here", "--project", user_home).exit_code == 2


def test_patterns_and_several_ids_are_each_reported(write_skill, cli):
    for name in ("art:muse", "art:jester", "zen:still", "phi:veritas"):
        write_skill(name, DEPLOY)

    result = cli("mute", "art:*", "zen:stil", "phi:veritas", "art:muse", "--json")

    reports = {each["skill"]: each for each in json.loads(result.stdout)["skills"]}
    assert result.exit_code == 1
    assert 'Did you mean "zen:still"' in reports.pop("zen:stil")["error"]
    assert sorted(reports) == ["art:jester", "art:muse", "phi:veritas"]
    assert all(map(package.is_muted, reports))
    assert "zen:still was not muted." in cli("unmute", "*").stdout


@pytest.mark.parametrize(
    ("text", "minutes"), [("2h", 120), ("1h30m", 90), ("1.5 Hours", 90), ("30s", 0.5), ("1d", 1440)]
)
def test_lengths_of_time_are_read(text, minutes, write_skill, cli):
    write_skill("deploy", "Release the service.")
    before = datetime.now(UTC)

    [muted] = json.loads(cli("mute", "deploy", "--for", text, "--json").stdout)["skills"]

    began = datetime.fromisoformat(muted["mute"]["until"]) - timedelta(minutes=minutes)
    assert before.replace(microsecond=0) <= began <= datetime.now(UTC)


@pytest.mark.parametrize("text", ["", "2", "-1h", "0m", "soon", "1 month", "9" * 400 + "d"])
def test_other_lengths_are_refused(text, write_skill, cli):
    write_skill("deploy", "Release the service.")

    result = cli("mute", "deploy", f"--for={text}")

    assert result.exit_code == 2 and "not a length of time" in result.stderr
    assert not package.is_muted("deploy")


def test_reset_undoes_use_and_teaching_but_keeps_the_log_and_versions(
    starter_skills, cli, ask, use, home
):
    folder = home.memory / "deploy"
    append(starter_skills / "deploy/SKILL.md", "More.\n")
    use("deploy", 2)
    topics = ask("status", "deploy")["hot_topics"]
    cli("teach", "deploy", "light the candle")
    cli("mute", "deploy")
    (folder / "learned.npz").write_bytes(b"vectors")
    edit_json(folder / "state.json", confidence_calibration=0.8)
    used = ask("status", "deploy")
    assert used["total_activations"] == 2 and used["hot_topics"] != topics

    assert "examples were moved to" in cli("reset", "deploy").stdout

    state = ask("status", "deploy")
    assert (state["total_activations"], state["last_activated"], state["mutes"]) == (0, None, [])
    assert (state["hot_topics"], state["confidence_calibration"]) == (topics, 0.8)
    assert not (folder / "learned.npz").exists()
    assert (folder / "examples.jsonl").read_bytes() == b""
    assert "light the candle" in next(folder.glob("examples.jsonl.reset-*")).read_text()
    events = [each["event_type"] for each in events_in(folder)]
    assert events == [*["activation", "injection"] * 2, "teach", "mute", "reset"]
    assert version_names(folder) == ["1.0.0"]


def test_status_shows_the_library_at_a_glance(starter_skills, cli, use, home):
    cli("watch", "--check")
    use("debug", 3)
    cli("mute", "deploy", "--reason", "a \x1b[2Jfreeze")
    append(starter_skills / "debug/SKILL.md", "More.\n")

    facts = json.loads(cli("status", "--json").stdout)
    shown = cli("status").stdout

    assert facts["most_used"] == [{"skill": "debug", "total_activations": 3}]
    assert len(facts["never_used"]) == facts["index"]["indexed"] == facts["skills"] - 1
    assert facts["daemon"]["running"] is False
    assert facts["disk"]["skill-memory"] == sum(map(len, files_under(home.memory).values()))
    for part in (str(home.root), "all-MiniLM", "1 skill not indexed", "deploy: muted", "freeze"):
        assert part in shown
    assert "\x1b" not in shown


def test_status_of_one_skill_has_its_state(starter_skills, cli, home):
    cli("mute", "deploy", "--reason", "freeze")

    facts = json.loads(cli("status", "deploy", "--json").stdout)

    assert (facts["muted"], facts["version"]) == (True, "1.0.0")
    assert facts["hot_topics"] == read_json(home.memory / "deploy/state.json")["hot_topics"]
    assert "muted (freeze)" in cli("status", "deploy").stdout


def test_commands_that_only_look_record_nothing(starter_skills, cli, home):
    for arguments in (["status"], ["status", "deploy"], ["history", "deploy"]):
        assert cli(*arguments).exit_code == 0

    assert files_under(home.memory) == {}


def test_status_shows_the_hooks_last_decisions_and_failures(starter_skills, cli, ask, home):
    with package.Sea() as library:
        library.turn("is the build any good")
        library.turn(SHIP)
    home.note_failure("json", "the deadline passed")
    given, near = (each["skills"][0] for each in ask("status", "--recent")["recent"])

    recent, summary = cli("status", "--recent").stdout, cli("status").stdout

    assert f"deploy {given['score']:.2f} (whole)" in recent
    assert f"nothing (nearest: {near['skill']} {near['score']:.2f})" in recent
    assert "json: last message" in summary
    assert "the deadline passed" in summary
