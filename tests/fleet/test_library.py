"""The skills that the machines of one database share."""

import json
import os
import re
import shutil

import pytest

from sea import Sea
from sea.models.onnx import OnnxEmbedder
from tests.daemon.conftest import PATIENT, Hook, daemon  # noqa: F401
from tests.dashboard.conftest import serve  # noqa: F401
from tests.fleet.fixtures import PASSWORD, query
from tests.helpers import eventually
from tests.store.helpers import BREAD, DEPLOY, LOAF, SHIP, append, git

pytestmark = pytest.mark.postgres

ODD = "put the purple walrus on the friday train"


def edit(machine, text="Then test.\n"):
    append(machine.skills / "deploy/SKILL.md", text)
    machine("index")


@pytest.mark.parametrize("at_once", [200, 0])
def test_an_empty_home_serves_whole_folders_and_embeds_only_the_message(
    elsewhere, monkeypatch, at_once
):
    embedded, embed = [], OnnxEmbedder.embed
    monkeypatch.setattr(OnnxEmbedder, "embed", lambda m, t: embedded.append(t) or embed(m, t))
    monkeypatch.setattr("sea.skills.overlay._FETCHED_AT_ONCE", at_once or 1)

    with Sea(home=elsewhere.home) as sea:
        turn = sea.turn(SHIP)

    assert (turn.activated, "Build." in turn.context) == (("deploy",), True)
    script = turn.skills[0].path.with_name("scripts") / "run.sh"
    assert (script.read_bytes(), os.access(script, os.X_OK)) == (b"#!/bin/sh\n\xff", True)
    assert elsewhere.ids() == ["bread", "deploy"]
    assert elsewhere("index")["embedded"] == 0
    assert set(embedded) == {SHIP}
    assert not elsewhere.skills.exists()


def test_a_rollback_elsewhere_leaves_the_publishers_file_and_is_not_undone(
    publisher, elsewhere, machine
):
    edit(publisher)
    file = publisher.skills / "deploy/SKILL.md"
    edited = file.read_text()
    assert "+Then test." in elsewhere.text("diff", "deploy")

    assert elsewhere("rollback", "deploy")["version"] == "1.0.2"

    file.touch()
    publisher("index")
    replica = machine("replica")
    shutil.copytree(publisher.skills, replica.skills)
    replica("index")
    assert file.read_text() == edited
    for each in publisher, elsewhere, replica:
        assert "Then test." not in each.read("deploy")
        assert each("status", "deploy")["versions"] == 3
    for command in ["status"], ["status", "deploy"]:
        assert "differs from version 1.0.2 in the database" in publisher.text(*command)
        assert elsewhere(*command)["superseded"] == []

    edit(publisher, "And tell everyone.\n")
    assert elsewhere.read("deploy") == file.read_text()
    assert publisher("status", "deploy")["superseded"] == []


def test_a_host_is_not_ordered_to_load_its_own_file_after_a_rollback_elsewhere(
    machine,
    database,
    write_skill,
    user_home,
    home,
    configure,
    daemon,  # noqa: F811
):
    steps = "Build, and check each step.\n" * 320  # over the budget, and under the host's cap
    path = write_skill("deploy", DEPLOY, steps, root=user_home / ".claude/skills")
    first, hook = machine("home"), Hook(home)
    configure(PATIENT)
    first("index")
    append(path, "Then test.\n")
    first("index")
    path.rename(away := user_home / "away")  # the other machine has no such file
    machine("elsewhere")("rollback", "deploy")
    away.rename(path)
    hook.set_deadline(60_000)
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "use the deploy skill"}

    answer = hook.run(json.dumps(prompt).encode(), "claude-code").decode()

    assert "[SEA skill deploy" in answer and "Then test." not in answer


def test_a_rollback_restores_the_other_files_too(publisher, elsewhere):
    (publisher.skills / "deploy/scripts/run.sh").write_bytes(b"broken")
    publisher("index")
    assert (elsewhere.folder("deploy") / "scripts/run.sh").read_bytes() == b"broken"

    elsewhere("rollback", "deploy")

    for each in publisher, elsewhere:
        assert (each.folder("deploy") / "scripts/run.sh").read_bytes() == b"#!/bin/sh\n\xff"
    assert (publisher.skills / "deploy/scripts/run.sh").read_bytes() == b"broken"


def test_a_rollback_on_the_publisher_restores_its_file(publisher, elsewhere):
    edit(publisher)

    publisher("rollback", "deploy")

    assert (publisher.skills / "deploy/SKILL.md").read_text() == elsewhere.read("deploy")
    assert elsewhere.read("deploy").endswith("Build.\n")
    assert len(elsewhere.versions("deploy")) == 3


def test_two_machines_publish_different_texts_and_neither_is_lost(
    machine, database, write_skill, tmp_path, monkeypatch
):
    """One folder lies in a repository, and the other in none."""
    roots = {name: tmp_path / name / "team" for name in ("ada", "bob")}
    for name, root in roots.items():
        write_skill("deploy", DEPLOY, f"As {name} does.\n", root=root)
    monkeypatch.chdir(roots["ada"].parent)
    git("init")
    monkeypatch.chdir(tmp_path / "work")

    for name in [*roots, *roots]:
        machine(f"home-{name}")("index", "--skills", roots[name])

    third = machine("third")
    assert third.read("deploy").endswith("As bob does.\n")
    assert len(third.versions("deploy")) == 2
    third("rollback", "deploy")
    assert third.read("deploy").endswith("As ada does.\n")
    for name, differs in ("ada", False), ("bob", True):
        assert ("differs from version" in machine(f"home-{name}").text("status")) == differs
    machine("home-ada")("mute", "deploy", "--skills", roots["ada"])
    assert third("status", "deploy")["muted"]


def test_a_projects_skills_reach_no_other_project(elsewhere, publisher, write_skill, tmp_path):
    shop, blog = tmp_path / "shop", tmp_path / "blog"
    write_skill("payroll", "Run the shop's payroll.", root=shop / ".claude/skills")
    write_skill("bread", BREAD, "The shop's way.\n", root=shop / ".claude/skills")
    blog.mkdir()

    publisher("index", "--project", shop)
    publisher("index", "--project", shop, "--skills", shop / ".claude/skills")

    assert publisher.ids("--project", shop) == ["bread", "deploy", "payroll"]
    assert publisher("status", "bread", "--project", shop)["path"].startswith(str(shop))
    for each in publisher, elsewhere:
        assert each.ids("--project", blog) == each.ids() == ["bread", "deploy"]
        assert each.read("bread").endswith("Mix.\n")


def test_a_host_gets_no_other_hosts_skill(elsewhere, publisher, write_skill, user_home):
    path = write_skill("review", "Review a change.", root=user_home / ".claude/skills")
    publisher("index")
    shutil.rmtree(path.parent)

    assert elsewhere.ids() == ["bread", "deploy", "review"]
    assert elsewhere.ids("--host", "codex") == ["bread", "deploy"]


def test_a_skill_is_withdrawn_with_its_last_copy_and_a_rollback_brings_it_back(
    publisher, elsewhere, machine
):
    replica = machine("replica")
    shutil.copytree(publisher.skills, replica.skills)
    replica("index")

    for each, left in (publisher, ["bread", "deploy"]), (replica, ["bread"]):
        shutil.rmtree(each.skills / "deploy")
        each("index")
        assert elsewhere.ids() == left

    assert elsewhere("status")["deleted"] == ["deploy"]
    elsewhere("rollback", "deploy")
    assert (publisher.folder("deploy") / "scripts/run.sh").exists()


def test_a_machine_that_is_gone_keeps_no_deleted_skill_alive(
    publisher, elsewhere, machine, tmp_path
):
    named = "--skills", publisher.skills.rename(tmp_path / "volume")
    publisher.skills.mkdir()
    publisher("index")
    for name in "gone", "successor":
        machine(name)("index", *named)
    assert elsewhere.ids() == ["bread", "deploy"]

    saved = (tmp_path / "volume/deploy").rename(tmp_path / "deploy")
    machine("successor")("index", *named)
    assert elsewhere.ids() == ["bread"]

    saved.rename(tmp_path / "volume/deploy")  # as if that machine had its own at the same path
    machine("gone")("index", *named)
    assert elsewhere.ids() == ["bread", "deploy"]


def test_deleting_the_published_copy_publishes_the_one_that_it_hid(publisher, elsewhere):
    twin = shutil.copytree(publisher.skills / "bread", publisher.skills / "a-draft")
    append(twin / "SKILL.md", "A draft.\n")
    publisher("index")
    assert elsewhere.read("bread").endswith("A draft.\n")

    shutil.rmtree(twin)
    publisher("index")

    assert elsewhere.read("bread").endswith("Mix.\n")


def test_every_machine_knows_a_skill_by_its_folders_name(
    publisher, elsewhere, write_skill, database
):
    write_skill("tidy", "Tidy the imports of a module.", folder="imports")
    publisher("index")
    query(database, "DELETE FROM sea.entries")  # as if it were read before the publisher's came

    assert elsewhere.folder("imports") == elsewhere.folder("tidy")


def test_add_and_remove_hold_for_every_machine(publisher, elsewhere, write_skill, tmp_path):
    source = write_skill("tidy", "Tidy the imports of a module.", root=tmp_path / "source").parent
    elsewhere("add", source)
    assert publisher.ids() == ["bread", "deploy", "tidy"]

    assert elsewhere("remove", "tidy", "bread")["withdrawn"] == ["bread", "tidy"]

    publisher("index")
    assert publisher.ids() == ["deploy"]
    assert (publisher.skills / "bread/SKILL.md").exists()
    assert "was removed from the database" in publisher.text("status")
    elsewhere("remove", "--restore", "tidy")
    publisher("rollback", "bread")
    assert publisher.ids() == ["bread", "deploy", "tidy"]
    assert publisher.folder("bread") == publisher.skills / "bread"


def test_any_machine_updates_a_skill_from_the_databases_version(
    publisher, elsewhere, write_skill, tmp_path
):
    source = write_skill("tidy", "Tidy the imports.", "Sort.\n", root=tmp_path / "source")
    script = source.with_name("run.sh")
    script.write_text("one")
    publisher("add", source.parent)

    def outcomes(machine, *options):
        return [(e["outcome"], e["local_edits"]) for e in machine("update", *options)["skills"]]

    assert outcomes(elsewhere) == [("unchanged", False)]
    script.write_text("two")
    assert outcomes(elsewhere, "--check") == [("available", False)]
    assert not list(elsewhere.skills.glob("*"))
    assert outcomes(elsewhere, "tidy") == [("updated", False)]
    assert (publisher.folder("tidy") / "run.sh").read_text() == "two"

    append(source, "Group.\n")
    assert outcomes(publisher) == [("updated", False)]  # its older copy is no local edit
    assert elsewhere.read("tidy") == source.read_text()
    assert (elsewhere.folder("tidy") / "run.sh").read_text() == "two"
    assert sorted(elsewhere.versions("tidy")) == ["1.0.0", "1.0.1", "1.0.2"]


def test_a_running_process_follows_what_another_machine_changes(publisher, elsewhere):
    with Sea(home=elsewhere.home) as sea:
        assert sea.turn(SHIP).activated == ("deploy",)

        publisher("mute", "deploy")
        eventually(lambda: not sea.turn(SHIP).activated)
        publisher("unmute", "deploy")
        edit(publisher)
        eventually(lambda: "Then test." in sea.turn(SHIP).context)
        publisher("teach", "bread", ODD)
        eventually(lambda: sea.turn(ODD).activated == ("bread",))
        publisher("note", "add", "--global", "Sourdough loaf proof", "Proof a sourdough loaf 9 h.")
        eventually(lambda: "9 h." in sea.turn(LOAF).context)


def test_the_commands_work_on_a_machine_with_no_files(elsewhere, publisher):
    with Sea(home=elsewhere.home) as sea:
        sea.turn(SHIP)

    assert elsewhere("feedback", "deploy", "--useful")["learned"]
    assert elsewhere("bump", "deploy", "minor")["version"] == "1.1.0"
    elsewhere("note", "add", "--global", "Paging", "The export skips rows past page two.")

    status = publisher("status", "deploy")
    assert (status["total_activations"], status["useful_activations"]) == (1, 1)
    assert (status["version"], status["superseded"]) == ("1.1.0", [])
    assert "past page two" in publisher.text("recall", "export skips rows")
    assert "Mix." in elsewhere.text("recall", "sourdough")
    assert "deploy" in elsewhere.text("why", "deploy", SHIP)
    assert "deploy" in elsewhere.text("status", "--recent")
    for command in "doctor", "overlap", "search sourdough", "related deploy", "reset deploy":
        assert PASSWORD not in elsewhere.text(*command.split())
    refused = elsewhere.attempt("teach", "deploy", ODD, "--save")
    assert (refused.exit_code, "no folder of its own" in refused.stderr) == (2, True)
    assert PASSWORD not in elsewhere.text("status") + elsewhere.text("status", "deploy")


def test_lessons_saved_in_a_folder_route_on_another_machine(publisher, elsewhere, monkeypatch):
    monkeypatch.setattr("sea.skills.overlay._FETCHED_AT_ONCE", 1)
    publisher("teach", "bread", ODD, "--save")
    publisher("reset", "bread")

    assert elsewhere("route", ODD)["activated"] == ["bread"]


def test_old_events_and_conversations_are_pruned_but_not_the_counters(
    publisher, elsewhere, database
):
    with Sea(home=elsewhere.home) as sea:
        sea.turn(SHIP, conversation="old")
    query(database, "UPDATE sea.events SET added = added - 91")
    query(database, "UPDATE sea.conversations SET used = used - 31")
    publisher("mute", "bread")

    assert query(database, "SELECT skill, type FROM sea.events") == [("bread", "mute")]
    assert query(database, "SELECT count(*) FROM sea.conversations") == [(0,)]
    assert publisher("status", "deploy")["total_activations"] == 1


def test_the_hooks_daemon_uses_the_database_that_the_settings_name(
    machine, database, write_skill, configure, home, request
):
    first = machine("first")
    write_skill("deploy", DEPLOY, "Build.\n", root=first.skills)
    first("index")
    configure(f'[store]\nurl = "{database}"\n[routing]\ndeadline_ms = 60000\n')
    request.getfixturevalue("daemon")
    hook = Hook(home)
    hook.set_deadline(60_000)

    def send(conversation):
        without = {name: value for name, value in os.environ.items() if name != "SEA_STORE"}
        event = json.dumps({"message": "/deploy", "conversation": conversation}).encode()
        return json.loads(hook.run(event, env=without))["activated"]

    assert send("chat") == ["deploy"]
    eventually(lambda: first("status", "deploy")["total_activations"] == 1)
    assert query(database, "SELECT count(*) FROM sea.conversations") == [(1,)]
    first("mute", "deploy")
    eventually(lambda: send(None) == [])


def test_the_dashboard_shows_and_changes_skills_that_it_has_no_files_for(
    machine, database, write_skill, request
):
    first = machine("first")
    write_skill("deploy", DEPLOY, "Build.\n", root=first.skills)
    first("index")
    edit(first)
    first("note", "add", "--global", "Release train", "A release leaves on Fridays.")
    client = request.getfixturevalue("serve")(settled=True)

    for page in "library", "skill?id=deploy", "map", "search?q=release":
        assert "deploy" in client.get(page).raise_for_status().text
    for page in "", "findings", "activity":
        assert PASSWORD not in client.get(page).raise_for_status().text
    assert "Release train" in client.get("search?q=fridays").text
    address = "skill/rollback?id=deploy&version=1.0.0"
    (seen,) = re.findall(r'name="seen" value="(.*?)"', client.get(address).text)
    client.post(address, data={"seen": seen}).raise_for_status()

    assert first.read("deploy").endswith("Build.\n")
