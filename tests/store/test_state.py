import hashlib
import hmac
import json
import os
import shutil
import subprocess
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from sea import Sea, SeaError
from sea.engine import Engine
from sea.errors import ConflictError
from sea.store import open_store
from sea.store.decisions import LoggedDecision
from sea.store.state import Caller, topics_revision
from tests.helpers import files_under
from tests.store.helpers import (
    BREAD,
    DEPLOY,
    REPOSITORY,
    SHIP,
    activate,
    append,
    edit_json,
    entity_of,
    read_json,
    version_names,
)


@pytest.fixture
def deploy(sea, write_skill):
    write_skill("deploy", DEPLOY, "Tag the release.\n")
    sea.record()
    return entity_of(sea, "deploy")


@pytest.fixture
def folder(keywords_only, write_skill, record, home):
    write_skill("deploy", DEPLOY, "Tag the release.\n")
    record()
    return home.memory / "deploy"


def score(message, skill):
    with Engine() as sea:
        return {each.skill: each.score for each in sea.route(message).ranked}.get(skill, 0)


def test_first_record_writes_every_file_of_the_format(folder, home):
    data = (home.skills / "deploy/SKILL.md").read_bytes()

    state = read_json(folder / "state.json")
    defaults = {
        "skill": "deploy",
        "total_activations": 0,
        "useful_activations": 0,
        "suppressed_count": 0,
        "context_window": 20,
        "confidence_calibration": 0.7,
        "last_activated": None,
    }
    assert state.items() >= defaults.items()
    assert 3 <= len(state["hot_topics"]) <= 5
    assert len(state["cold_topics"]) <= 3
    versions = read_json(folder / "versions.json")
    assert versions["current_version"] == "1.0.0"
    assert versions["current_hash"] == f"sha256:{hashlib.sha256(data).hexdigest()[:16]}"
    assert [(v["source"], v["changes"]) for v in versions["versions"]] == [
        ("initial", "First seen")
    ]
    assert (folder / "snapshots/v1.0.0.md").read_bytes() == data
    assert (folder / "activation-log.jsonl").read_bytes() == b""


def test_the_repositorys_skill_memory_is_what_sea_writes(starter_skills, home, record, ask):
    record()

    kept = REPOSITORY / "skill-memory"
    assert {each.name for each in kept.glob("*/")} == {s["id"] for s in ask("list")["skills"]}
    for path, data in files_under(kept).items():
        written = home.memory / path.relative_to(kept)
        if path.name == "versions.json":
            assert without_times(json.loads(data)) == without_times(read_json(written))
        elif path.name == "state.json":  # its topics may improve with the code that derives them
            assert without_topics(json.loads(data)) == without_topics(read_json(written))
        else:
            assert data == written.read_bytes()


def without_times(history):
    return history | {"versions": [each | {"timestamp": None} for each in history["versions"]]}


def without_topics(state):
    return {key: type(value) if "topics" in key else value for key, value in state.items()}


def test_the_repositorys_skill_memory_opens_with_no_new_version(starter_skills, home, record):
    shutil.copytree(REPOSITORY / "skill-memory", home.memory, dirs_exist_ok=True)

    assert record() == []


def test_an_activation_is_counted_and_logged_without_its_text(deploy):
    caller = Caller(agent="ada", project="shop", host="codex", conversation="secret-session")

    deploy.record_activation(
        "secret words", score=0.91, was_injected=True, hot_topics_matched=["ship"], caller=caller
    )

    line = deploy.log.path.read_text()
    event = json.loads(line)
    assert "secret" not in line
    key = (deploy.store.home.keys / "message").read_bytes()
    assert event["message_hash"] == hmac.digest(key, b"secret words", "sha256").hex()
    assert event["event_type"] == "activation"
    assert (event["score"], event["was_injected"]) == (0.91, True)
    assert (event["hot_topics_matched"], event["cold_topics_hit"]) == (["ship"], 0)
    assert (event["agent"], event["project"], event["host"]) == ("ada", "shop", "codex")
    state = read_json(deploy.folder / "state.json")
    assert state["total_activations"] == 1
    assert state["last_activated"] == event["timestamp"]
    assert datetime.fromisoformat(event["timestamp"]).tzinfo


def test_useful_feedback_and_suppressions_are_counted(deploy):
    deploy.record_feedback(useful=True)
    deploy.record_feedback(useful=True)
    deploy.record_feedback(useful=False, was_useful=True)
    deploy.record_suppression("0" * 64)

    assert (deploy.state().useful_activations, deploy.state().suppressed_count) == (1, 1)


def test_counters_never_raise_the_signal(folder, record, use, ask):
    generation = ask("status")["index"]["generation"]

    use("deploy")

    assert record() == []
    assert ask("status")["index"]["generation"] == generation


def test_recording_changes_no_score(starter_skills, sea):
    before = sea.route(SHIP).ranked

    sea.record()

    assert sea.route(SHIP).ranked == before


def test_a_hot_topic_draws_its_messages(starter_skills, home, record, library):
    message = "time for the friday train"
    record()
    assert "deploy" not in library.route(message).activated

    edit_json(home.memory / "deploy/state.json", hot_topics=["friday train"])

    assert [change["kind"] for change in record()] == ["guidance"]
    assert "deploy" in library.route(message).activated


def test_a_cold_topic_outweighs_the_same_word_in_the_body(starter_skills, home, record, library):
    message = "deploy the kubernetes build to production"
    append(home.skills / "deploy/SKILL.md", "\n## Kubernetes\nDeploy kubernetes builds too.\n")
    record()
    assert "deploy" in library.route(message).activated

    edit_json(home.memory / "deploy/state.json", cold_topics=["kubernetes"])
    record()

    assert "deploy" not in library.route(message).activated


def test_calibration_moves_the_cut(starter_skills, sea, home):
    sea.record()

    def tier():
        cut = score(SHIP, "deploy") - 0.05
        return sea.router().decide(SHIP, threshold=cut).candidates[0].tier

    assert tier() == "fast_pass"
    edit_json(home.memory / "deploy/state.json", confidence_calibration=0.9)
    sea.record()
    assert tier() == "tier2_review"


def test_a_persons_topics_outlast_edits_and_learning(deploy, sea, home):
    deleted, *rest = deploy.state().hot_topics
    edit_json(deploy.folder / "state.json", hot_topics=["friday train", *rest])

    append(home.skills / "deploy/SKILL.md", "More.\n")
    sea.record()
    deploy.learn_topics(hot=[deleted.upper(), *"abcdefg"], cold=["friday train"])
    assert deploy.state().hot_topics == ("friday train", *"abcd")
    assert deploy.state().cold_topics == ()

    deploy.reset()
    sea.record()
    assert {"friday train", *rest} <= set(deploy.state().hot_topics)
    assert deleted not in deploy.state().hot_topics


def test_topics_set_against_an_old_revision_are_refused(deploy):
    revision = topics_revision(deploy.state())
    activate(deploy)
    deploy.set_topics(hot=["first"], cold=[], revision=revision)

    with pytest.raises(ConflictError):
        deploy.set_topics(hot=["second"], cold=[], revision=revision)
    assert deploy.state().hot_topics == ("first",)


def test_unknown_fields_and_wrong_values_are_written_back_as_they_were(folder, caplog, use, ask):
    path = folder / "state.json"
    edit_json(path, owner={"team": "é"}, confidence_calibration="high", cold_topics="a, b")

    use("deploy")

    state, shown = read_json(path), ask("status", "deploy")
    assert (state["owner"], state["confidence_calibration"]) == ({"team": "é"}, "high")
    assert (shown["confidence_calibration"], shown["cold_topics"]) == (0.7, ["a", "b"])
    assert '"confidence_calibration" is ignored' in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_state_saved_by_a_windows_editor_is_read(folder, encoding, ask):
    (folder / "state.json").write_text('{"total_activations": 7}\r\n', encoding=encoding)

    assert ask("status", "deploy")["total_activations"] == 7


@pytest.mark.parametrize("name", ["../x", "..", "a/b", "a\\b", "x" * 300, "@user", "format.json"])
def test_an_unsafe_id_writes_only_in_a_folder_of_its_own(name, write_skill, sea, home, tmp_path):
    write_skill(name, DEPLOY, folder="odd")

    sea.record()
    entity = sea.store.of(sea.library.skills[0])
    activate(entity)

    assert entity.folder.resolve().parent == home.memory
    assert list(tmp_path.rglob("state.json")) == [entity.folder / "state.json"]
    assert [each.id for each in sea.store.all()] == [sea.library.skills[0].id]


def test_ids_that_differ_only_in_case_get_folders_that_differ_in_more(
    keywords_only, write_skill, home, record
):
    write_skill("Deploy", DEPLOY, folder="one")
    write_skill("deploy", BREAD, folder="two")

    record()

    assert len({folder.name.casefold() for folder in home.memory.glob("*/")}) == 2
    assert record() == []


def test_a_folder_named_for_one_skill_is_not_adopted_by_another(
    keywords_only, write_skill, home, record, ask
):
    write_skill("bread", BREAD, folder="deploy")
    write_skill("deploy", DEPLOY, folder="release")
    (home.memory / "deploy").mkdir(parents=True)
    (home.memory / "deploy/state.json").write_text('{"skill": "deploy", "total_activations": 4}')

    record()

    assert ask("status", "deploy")["total_activations"] == 4
    assert ask("status", "bread")["total_activations"] == 0


def test_state_follows_a_change_of_name_and_then_of_folder(
    folder, write_skill, home, record, use, ask
):
    use("deploy")

    write_skill("release", DEPLOY, folder="deploy")
    record()
    (home.skills / "deploy").rename(home.skills / "elsewhere")
    record()

    assert ask("status", "release")["total_activations"] == 1


def test_state_survives_a_plugins_update(keywords_only, install_plugin, home, record, use, ask):
    install_plugin("1.0", DEPLOY)
    record()
    use("ops:deploy")

    install_plugin("2.0", DEPLOY + " Now faster.")
    record()
    status = ask("status", "ops:deploy")

    assert Path(status["folder"]).parent.name.startswith("@plugin:")
    assert status["total_activations"] == 1
    assert version_names(Path(status["folder"])) == ["1.0.0", "1.0.1"]


def test_worktrees_share_state_and_do_not_take_turns_at_versions(
    keywords_only, write_skill, tmp_path, record, use, ask
):
    main, other = tmp_path / "main", tmp_path / "other"
    write_skill("deploy", DEPLOY, root=main / ".claude/skills")
    for command in ("init", "add .", "commit -m one", f"worktree add {other}"):
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *command.split()]
        subprocess.run(git, cwd=main, check=True, capture_output=True)
    append(other / ".claude/skills/deploy/SKILL.md", "On a branch.\n")

    for project in (main, other) * 3:
        record("--project", project)
        use("deploy", project=project)

    status = ask("status", "deploy", "--project", main)
    assert status["total_activations"] == 6
    assert version_names(Path(status["folder"])) == ["1.0.0", "1.0.1"]


def test_a_newer_home_is_refused_untouched(folder, home, cli):
    edit_json(home.memory / "format.json", format=3)
    before = files_under(home.root)

    with pytest.raises(SeaError, match="Upgrade SEA"):
        Sea()
    assert cli("mute", "deploy").exit_code == 1
    assert files_under(home.root) == before


def test_a_new_process_passes_over_skills_that_are_recorded_already(starter_skills, home):
    Engine().record()
    shutil.rmtree(home.run / "entities")  # recording a skill takes a lock there

    assert Engine().record() == []
    assert not (home.run / "entities").exists()


@pytest.mark.parametrize(
    "name", ["state.json", "versions.json", "activation-log.jsonl", "snapshots/v1.0.0.md"]
)
def test_a_file_deleted_since_the_last_recording_comes_back(folder, name, record):
    (folder / name).unlink()

    record()

    assert (folder / name).exists()


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Lima"])
def test_the_first_and_last_year_can_stand_for_never_and_always(folder, cli_process, zone):
    mutes = [{"until": "9999-12-31T23:59:59"}]
    edit_json(folder / "state.json", mutes=mutes, last_activated="0001-01-01T00:00:00")

    shown = cli_process("status", "deploy", env=os.environ | {"TZ": zone})

    assert (shown.returncode, "9999-12" in shown.stdout) == (0, True)


def test_a_number_too_large_for_json_costs_only_its_field(folder, caplog, use, ask):
    edit_json(folder / "state.json", serial=10**30)

    use("deploy")

    assert ask("status", "deploy")["total_activations"] == 1
    assert '"serial" is ignored' in caplog.text


def test_a_comma_left_after_the_last_item_costs_nothing(folder, caplog, use, ask):
    path = folder / "state.json"
    path.write_text('{"hot_topics": ["a, ]", "b",\n], "context_window": 3, }')

    use("deploy")

    assert read_json(path)["hot_topics"] == ["a, ]", "b"]
    assert (ask("status", "deploy")["context_window"], caplog.text) == (3, "")


def test_reset_also_deletes_what_a_killed_writer_left_of_its_lessons(folder, cli):
    draft = folder / ".learned-recent.jsonl.0e736636.tmp"
    draft.write_text("{}")

    cli("reset", "deploy")

    assert not draft.exists()


def test_decision_log_is_bounded_and_keeps_each_hosts_last_message(home, monkeypatch):
    monkeypatch.setattr("sea.store.files.tables.KEPT_DECISIONS", 10)
    fields = {"time": 0, "agent": "a", "message_hash": "", "mode": "keyword", "relation": "new"}
    with closing(open_store(home)) as store:
        log = store.decisions
        assert (log.recent(), store.host_activity(), home.root.exists()) == ([], [], False)
        for host in ["codex", *["gemini"] * 199]:
            log.add(LoggedDecision.parse({"host": host, **fields}))

        assert len(log.recent(1000)) == 11
        assert [each.number for each in log.recent(after=198)] == [200, 199]
        assert [(each.host, each.last_message.number) for each in store.host_activity()] == [
            ("codex", 1),
            ("gemini", 200),
        ]


@pytest.mark.parametrize(
    "until", ["2999-01-01", "2999-01-01 00:00", "2999-01-01t00:00:00z", 32472144000000]
)
def test_a_mute_written_by_hand_is_read_and_keeps_its_unknown_keys(folder, cli, until):
    edit_json(folder / "state.json", mutes=[{"until": until, "reason": 404, "by": "al"}])

    (mute,) = json.loads(cli("status", "deploy", "--json").stdout)["mutes"]
    cli("index")

    assert (mute["until"], mute["reason"]) == ("2999-01-01T00:00:00+00:00", "404")
    assert read_json(folder / "state.json")["mutes"][0]["by"] == "al"


def test_a_wrong_value_inside_a_list_is_named_with_its_place(folder, cli):
    edit_json(folder / "state.json", mutes=[{"until": "soon"}])

    assert '"mutes.0.until" should be a time' in cli("status", "deploy").stderr
