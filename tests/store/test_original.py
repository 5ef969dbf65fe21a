"""A home that the original scripts kept, and those scripts' command lines."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import sea as package
from tests.store.helpers import (
    BREAD,
    REPOSITORY,
    append,
    edit_json,
    read_json,
    version_names,
)

POWER = """\
# Power

Motivation and self-empowerment: find the inner strength to push through a challenge.

## When to use
The user feels stuck, wants to give up, or needs the drive to keep going.
"""
MOTIVATE = "I need motivation to push through this challenge"
DEBUG = "fix the null pointer exception in main.py"

OLD_SCORER = """\
import pathlib
pathlib.Path(__file__).with_name("was-run").touch()
SKILL_DESCRIPTIONS: dict = {
    "pwr:power": {
        "name": "Power",
        "purpose": "Self-" + "empowerment",
        "activates_for": ("marathon training, " "stage fright"),
        "suppresses_for": "power supplies, electricity",
    },
    "computed": make_description(),
}
SKILL_DESCRIPTIONS["../out"] = dict(purpose="Added later")
"""
OLD_STATE = {"skill": "pwr:power", "total_activations": 41, "hot_topics": ["grit"], "mine": [1]}
OLD_LOG = """\
{"timestamp": "2026-03-01T09:00:00", "event_type": "mute"}
{"timestamp": "2026-03-02T09:00:00Z", "event_type": "unmute"}
{"timestamp": "last Tuesday", "event_type": "mute", "reason": "too chatty"}"""


@pytest.fixture
def old(user_home, monkeypatch):
    monkeypatch.delenv("SEA_HOME")
    home = user_home / ".clawdbot"
    versions = {"versions": [{"version": "1.0.0", "hash": "TODO", "by": "me"}]}
    files = {
        "skills/pwr:power/SKILL.md": POWER,
        "skills/art:bread/SKILL.md": f"---\nname: Baker\ndescription: {BREAD}\n---\n",
        "skills/zen:still/SKILL.md": "Stillness and calm breathing.\n",
        "skill-memory/pwr:power/state.json": json.dumps(OLD_STATE),
        "skill-memory/pwr:power/versions.json": json.dumps(versions),
        "skill-memory/pwr:power/snapshots/v1.0.0.md": POWER,
        "skill-memory/art:bread/activation-log.jsonl": OLD_LOG,
        "skill-memory/reload-signal.json": '{"skills_to_reload": ["pwr:power"]}',
        "scripts/sea/embedding_indexer.py": 'SEA_SKILLS = ["pwr:power", "art:bread"]',
        "scripts/sea/tier2_scorer.py": OLD_SCORER,
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    np.savez(home / "skill-memory/embedding-cache.npz", names=np.array([{}], dtype=object))
    return home


def script(name, *arguments, python=sys.executable):
    command = [python, REPOSITORY / f"scripts/{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_an_original_home_loses_nothing(old, cli):
    cache = (old / "skill-memory/embedding-cache.npz").read_bytes()

    assert cli("index").exit_code == 0

    power = old / "skill-memory/pwr:power"
    assert read_json(power / "state.json").items() >= OLD_STATE.items()
    assert read_json(power / "state.json")["context_window"] == 20
    assert read_json(power / "versions.json")["versions"] == [
        {"version": "1.0.0", "hash": "TODO", "by": "me"}
    ]
    assert (old / "skill-memory/art:bread/activation-log.jsonl").read_text() == OLD_LOG
    assert [each.read_bytes() for each in old.glob("skill-memory/embedding-cache.npz.*")] == [cache]


def test_a_mute_found_only_in_the_log_holds_before_and_after_recording(old, cli, ask):
    assert package.is_muted("Baker")

    cli("index")

    assert ask("status", "Baker")["folder"] == str(old / "skill-memory/art:bread")
    assert "too chatty" in cli("status", "art:bread").stdout
    cli("unmute", "Baker")
    assert not package.is_muted("Baker")


def test_skills_added_to_the_old_lists_by_later_statements_count(old, cli):
    append(old / "scripts/sea/embedding_indexer.py", '\nSEA_SKILLS.append("zen:still")')
    append(
        old / "scripts/sea/tier2_scorer.py",
        'SKILL_DESCRIPTIONS.update({"zen:still": {"purpose": "Calm"}})\n'
        'SKILL_DESCRIPTIONS |= {"art:bread": {"purpose": "Loaves"}}\n',
    )

    assert "not in SEA_SKILLS" not in cli("watch", "--check").stderr
    assert read_json(old / "skill-memory/zen:still/profile.json")["purpose"] == "Calm"
    assert read_json(old / "skill-memory/art:bread/profile.json")["purpose"] == "Loaves"


def test_a_description_of_a_skill_that_never_was_is_not_called_a_deleted_skill(old, cli):
    cli("watch", "--check")

    assert json.loads(cli("status", "--json").stdout)["deleted"] == []


def test_blank_fields_and_a_list_of_changes_are_not_damage(old, cli):
    power = old / "skill-memory/pwr:power"
    edit_json(power / "state.json", last_activated="", useful_activations=None)
    entry = {"version": "1.0.0", "timestamp": "2026-03-01", "changes": ["Wrote it", "Tuned it"]}
    edit_json(power / "versions.json", skill=None, versions=[entry])

    warnings = cli("watch", "--check").stderr

    assert "state.json" not in warnings
    assert "versions.json" not in warnings
    assert "Wrote it; Tuned it" in cli("history", "pwr:power").stdout


def test_descriptions_are_parsed_into_profiles_that_stay_a_persons(old, ask, record):
    def drawn(message):
        return "pwr:power" in ask("route", message)["activated"]

    before = ask("route", "help with my stage fright", "--all")
    record()

    profile = old / "skill-memory/pwr:power/profile.json"
    assert read_json(profile) == {
        "name": "Power",
        "purpose": "Self-empowerment",
        "activates_for": ["marathon training", "stage fright"],
        "suppresses_for": ["power supplies", "electricity"],
    }
    assert not (old / "scripts/sea/was-run").exists()
    assert not (old / "out").exists()
    assert ask("route", "help with my stage fright", "--all") == before
    assert drawn("help with my stage fright")

    edit_json(profile, activates_for=["cold showers"])
    record()
    assert drawn("I dread cold showers")
    assert not drawn("help with my stage fright")


def test_the_user_is_told_once(old, cli, ask):
    notice = cli("index").stderr

    assert "profile.json" in notice
    assert "Stop the old watcher" in notice
    assert "line 10, is not plain data" in notice
    assert " ".join(notice.split()).count("stops one): zen:still -") == 1
    assert "original" not in cli("index").stderr
    settings = notice[notice.index("[embedding]") : notice.index("This is said")]
    (old / "config.toml").write_text(settings)
    status = ask("status")
    assert (status["model"]["backend"], status["judge"]["model"]) == ("ollama", "MiniMax-M2.5")


def test_an_old_script_that_does_not_parse_is_reported(old, cli):
    (old / "scripts/sea/tier2_scorer.py").write_text('print "hello"')

    assert "tier2_scorer.py does not parse" in cli("mute", "pwr:power").stderr
    assert package.is_muted("pwr:power")


def test_the_original_migration_from_end_to_end(starter_skills, home, ask):
    def candidates(message):
        answer = json.loads(script("tier1_router", "--message", message, "--json").stdout)
        assert answer == package.route_message(message)
        return [each["skill"] for each in answer["candidates"]]

    path = starter_skills / "pwr:power/SKILL.md"
    path.parent.mkdir()
    path.write_text(POWER)
    assert "1.0.0" in script("skill_versioner", "init", "pwr:power").stdout
    assert script("embedding_indexer", "--build").returncode == 0
    assert "pwr:power" in candidates(MOTIVATE)
    assert "pwr:power" not in candidates(DEBUG)

    script("skill_controller", "mute", "pwr:power", "--reason", "testing")
    assert "testing" in script("skill_controller", "status", "pwr:power").stdout
    assert "pwr:power" not in candidates(MOTIVATE)
    script("skill_controller", "unmute", "pwr:power")
    assert "pwr:power" in ask("route", MOTIVATE)["activated"]

    append(path, "\n## Mantra\nOne more step.\n")
    assert 'pwr:power 1.0.1: Added "Mantra"' in script("skill_watcher", "--check").stdout
    assert "1.0.1" in script("skill_versioner", "history", "pwr:power").stdout
    script("skill_versioner", "rollback", "pwr:power")
    assert path.read_text() == POWER
    assert version_names(home.memory / "pwr:power") == ["1.0.0", "1.0.1", "1.0.2"]


def test_the_matrix_has_the_cosine_of_each_pair(starter_skills):
    shown = json.loads(script("embedding_indexer", "--matrix", "--json").stdout)

    matrix = np.array(shown["matrix"])
    assert matrix.shape == (len(shown["skills"]),) * 2
    assert np.allclose(matrix, matrix.T, atol=1e-3)
    assert np.allclose(matrix.diagonal(), 1)


@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="needs a virtual environment to find")
def test_a_script_finds_the_projects_environment(starter_skills, monkeypatch):
    monkeypatch.setenv("SEA_VENV", sys.prefix)

    result = script("skill_controller", "status", "deplo", python=os.path.realpath(sys.executable))

    assert result.returncode == 1
    assert result.stderr == 'Error: No skill is called "deplo". Did you mean "deploy"?\n'


def test_the_functions_import_from_the_scripts_of_old(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "scripts")

    from skill_controller import is_muted
    from tier1_router import route_message

    assert (is_muted, route_message) == (package.is_muted, package.route_message)
