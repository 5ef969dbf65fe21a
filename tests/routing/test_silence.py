"""A skill that may not fire hands its messages to no other."""

import json
import shutil

import pytest

from sea import Sea

ROLL_BACK = "roll back the production deploy now"


def answers(messages, **options):
    with Sea(**options) as sea:
        return [set(sea.route(message).activated) for message in messages]


@pytest.mark.parametrize("name", ["rollback", "deploy", "debug", "write-tests"])
def test_no_message_gains_a_skill_by_a_mute(starter_skills, cli, name):
    lines = (starter_skills / name / "evals/cases.jsonl").read_text().splitlines()
    messages = [json.loads(line)["message"] for line in lines] + [f"/{name} now", ROLL_BACK]
    before = answers(messages)

    cli("mute", name)

    assert any(name in each for each in before)
    assert all(now <= then - {name} for then, now in zip(before, answers(messages), strict=True))


def test_manual_only_skill_keeps_its_messages_from_a_neighbour(starter_skills):
    file = starter_skills / "rollback/SKILL.md"
    file.write_text(file.read_text().replace("---\n", "---\ndisable-model-invocation: true\n", 1))

    assert answers([ROLL_BACK, "deploy main to staging"]) == [set(), {"deploy"}]


def test_skill_that_the_host_has_disabled_does_too(starter_skills, user_home, cli):
    (user_home / ".claude/skills").mkdir(parents=True)
    shutil.move(starter_skills / "rollback", user_home / ".claude/skills")
    assert answers([ROLL_BACK], host="claude-code") == [{"rollback"}]

    settings = {"skillOverrides": {"rollback": "off"}}
    (user_home / ".claude/settings.json").write_text(json.dumps(settings))

    messages = [ROLL_BACK, "use the rollback skill", "deploy main to staging"]
    assert answers(messages, host="claude-code") == [set(), set(), {"deploy"}]
    assert cli("overlap", "--host", "claude-code").exit_code == 0


@pytest.mark.parametrize(
    "message",
    [
        "deploy main to staging",
        "ship version 2.4 to production",
        "release the service to production",
        "discard my local edits",
        "push the new version live",
        "revert my changes to this file",
    ],
)
def test_lone_skill_is_not_pressed_on_what_it_says_it_is_not_for(starter_skills, message):
    with Sea(skills=starter_skills / "rollback") as sea:
        assert sea.route(ROLL_BACK).activated == ("rollback",)
        assert "fast_pass" not in [each.tier for each in sea.route(message).candidates]
