import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sea.ops import copying
from tests.authoring.conftest import BAKE, BREAD, PDF
from tests.skill_install.test_add import _KILLED_AT, Repository, files, pack, write_files

BODY = "".join(f"Step {number}.\n" for number in range(1, 10))


@pytest.fixture(autouse=True)
def no_model(configure, monkeypatch):
    configure('[embedding]\nbackend = "off"\n')
    for name in "GIT_TERMINAL_PROMPT", "GCM_INTERACTIVE", "SSH_ASKPASS_REQUIRE":
        monkeypatch.setenv(name, "")  # so that what the command sets is undone


@pytest.fixture
def upstream(tmp_path, write_skill):
    made = Repository(tmp_path / "collection")
    made.skill = write_skill("deploy", "Release a service.", BODY, root=made.path / "skills").parent
    write_files(made.skill, {"notes.md": BODY, "logo.png": "\0one", "scripts/go.sh": "true\n"})
    made.commit()
    return made


@pytest.fixture
def live(upstream, cli, home):
    assert cli("add", upstream.url).exit_code == 0
    return home.skills / "deploy"


@pytest.fixture
def update(cli):
    def run(*arguments, exit_code=0):
        result = cli("update", *arguments, "--json")
        assert result.exit_code == exit_code, result.output
        return {each["skill"]: each for each in json.loads(result.stdout)["skills"]}

    return run


def edit(folder, old, new, name="SKILL.md"):
    (folder / name).write_bytes((folder / name).read_bytes().replace(old.encode(), new.encode()))


def steps(folder, name="SKILL.md"):
    """The lines that no longer say "Step"."""
    lines = (folder / name).read_text().splitlines()[-9:]
    return [line for line in lines if not line.startswith("Step")]


def test_check_lists_changes_and_changes_nothing(upstream, live, update, home):
    edit(upstream.skill, "Step 1", "Theirs")
    upstream.commit()
    edit(live, "Step 9", "Mine")
    before = files(home.root)

    found = update("--check")["deploy"]

    assert (found["outcome"], found["files"]) == ("available", {"SKILL.md": "changed"})
    assert files(home.root) == before


def test_update_shows_the_diff_and_names_scripts_without_running_them(
    upstream, live, cli, tmp_path
):
    edit(upstream.skill, "Step 1", "Theirs")
    write_files(upstream.skill, {"setup": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (upstream.skill / "scripts/go.sh").chmod(0o755)
    (upstream.skill / "notes.md").unlink()
    upstream.commit()

    printed = cli("update").stdout

    assert "\n-Step 1.\n+Theirs.\n" in printed
    assert "has not run: scripts/go.sh, setup\n" in printed
    assert files(live) == files(upstream.skill)
    assert os.access(live / "scripts/go.sh", os.X_OK)
    assert not (tmp_path / "ran").exists()
    assert cli("update").stdout == "1 skill: 1 up to date.\n"


def test_update_says_what_it_does_to_routing(cli, configure, write_skill, tmp_path):
    configure("")
    source = write_skill("helper", BREAD, root=tmp_path / "src").parent
    write_files(source, {"evals/cases.jsonl": json.dumps({"message": BAKE, "expect": ["helper"]})})
    cli("add", source)
    write_skill("helper", PDF, root=source.parent)

    assert "lost 1 of its 1 example" in cli("update").stdout


def test_topics_stand_in_for_a_library_with_no_examples(cli, configure, write_skill, tmp_path):
    configure("")
    cli("add", write_skill("helper", BREAD, root=tmp_path / "src").parent)
    write_skill("helper", PDF, root=tmp_path / "src")

    (impact,) = json.loads(cli("update", "--json").stdout)["skills"][0]["impacts"]

    moved = {each["kind"]: each["message"].lower() for each in reversed(impact["shifts"])}
    assert moved["lost"] in BREAD.lower()
    assert moved["gained"] in PDF.lower()


@pytest.mark.skipif(os.name == "nt", reason="needs sessions")
def test_ssh_is_given_no_terminal_to_ask_on(live, update, home, tmp_path, monkeypatch):
    ssh, session = tmp_path / "ssh.py", tmp_path / "session"
    ssh.write_text(f"import os; open({str(session)!r}, 'w').write(str(os.getsid(0))); exit(1)")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{sys.executable} {ssh}")
    source = home.memory / "deploy/source.json"
    source.write_text(json.dumps({"location": "git@example.invalid:skills.git"}))

    assert update(exit_code=1)["deploy"]["outcome"] == "failed"
    assert int(session.read_text()) != os.getsid(0)


def test_edits_last_through_updates_and_rollbacks(upstream, live, update, cli):
    edit(live, "Step 9", "Mine")
    write_files(live, {"own.md": "own"})
    for number in 1, 3:
        before = files(live)
        edit(upstream.skill, f"Step {number}", f"Theirs {number}")
        write_files(upstream.skill, {f"new{number}.md": "new"})
        upstream.commit()
        assert update()["deploy"]["outcome"] == "updated"
        merged = files(live)

        cli("rollback", "deploy")

        assert files(live) == before
        assert update()["deploy"]["outcome"] == "updated"
        assert files(live) == merged
    assert steps(live) == ["Theirs 1.", "Theirs 3.", "Mine."]
    assert (live / "own.md").exists()


def test_two_clones_of_a_home_record_an_update_alike(upstream, live, update, cli, home):
    source = home.memory / "deploy/source.json"
    installed = source.read_bytes()
    write_files(upstream.path, {"README.md": "About."})
    upstream.commit()
    update()
    assert source.read_bytes() == installed

    edit(upstream.skill, "Step 1", "Theirs")
    upstream.commit()
    update()
    first = source.read_bytes()
    cli("rollback", "deploy")
    update()
    assert source.read_bytes() == first != installed


def test_each_side_keeps_what_only_it_changed(upstream, live, update):
    (live / "notes.md").unlink()
    (live / "scripts/go.sh").chmod(0o755)
    (live / "link").symlink_to("SKILL.md")
    (live / "SKILL.md").write_bytes((live / "SKILL.md").read_bytes().replace(b"\n", b"\r\n"))
    write_files(live, {"evals/lessons.jsonl": '{"message": "mine"}\n'})
    edit(upstream.skill, "Step 1", "Theirs")
    theirs = {"logo.png": "\0two", "scripts/go.sh": "false\n"}
    write_files(upstream.skill, theirs | {"evals/lessons.jsonl": '{"message": "theirs"}\n'})
    upstream.commit()

    update()

    after = files(live)
    assert after["SKILL.md"] == (upstream.skill / "SKILL.md").read_bytes().replace(b"\n", b"\r\n")
    assert after["evals/lessons.jsonl"] == b'{"message": "mine"}\n{"message": "theirs"}\n'
    assert (after["logo.png"], after["scripts/go.sh"]) == (b"\0two", b"false\n")
    assert "notes.md" not in after
    assert os.access(live / "scripts/go.sh", os.X_OK)
    assert (live / "link").is_symlink()


def test_conflict_changes_nothing_until_it_is_resolved(upstream, live, update, cli):
    for folder, word in (live, "Mine"), (upstream.skill, "Theirs"):
        edit(folder, "Step 5", word)
        write_files(folder, {"logo.png": f"\0{word}"})
    edit(live, "Step 1", "Mine", "notes.md")
    (upstream.skill / "notes.md").unlink()
    write_files(upstream.skill, {"new.md": "new"})
    upstream.commit()
    before = files(live)

    found = update(exit_code=1)["deploy"]

    folder = Path(found["conflict_folder"])
    assert list(found["conflicts"]) == ["SKILL.md", "logo.png", "notes.md"]
    assert "<<<<<<< yours\nMine.\n=======\nTheirs.\n" in (folder / "SKILL.md").read_text()
    assert f"{folder}\n  Then run: sea update deploy" in cli("update").stdout
    assert files(live) == before

    (folder / "SKILL.md").write_bytes(before["SKILL.md"].replace(b"Mine", b"Both"))
    (folder / "logo.png.upstream").replace(folder / "logo.png")
    assert list(update(exit_code=1)["deploy"]["conflicts"]) == ["notes.md"]
    (folder / "notes.md").unlink()

    assert update()["deploy"]["outcome"] == "updated"
    assert (steps(live), (live / "logo.png").read_text()) == (["Both."], "\0Theirs")
    assert files(live).keys() == files(upstream.skill).keys()
    assert update()["deploy"]["outcome"] == "unchanged"


def test_nothing_is_written_through_a_link_or_read_through_one(upstream, live, update, tmp_path):
    write_files(tmp_path, {"outside/private": "secret"})
    (live / "docs").symlink_to(tmp_path / "outside")
    (upstream.skill / "leak").symlink_to(tmp_path / "outside/private")
    write_files(upstream.skill, {"docs/a.md": "A"})
    upstream.commit()

    assert list(update(exit_code=1)["deploy"]["conflicts"]) == ["docs/a.md"]
    (live / "docs").unlink()
    assert update()["deploy"]["files"] == {"docs/a.md": "added"}
    assert files(tmp_path / "outside") == {"private": b"secret"}


def test_file_and_folder_can_change_places(upstream, live, update):
    shutil.rmtree(upstream.skill / "scripts")
    (upstream.skill / "notes.md").unlink()
    write_files(upstream.skill, {"scripts": "none", "notes.md/a": "A"})
    upstream.commit()

    update()

    assert files(live) == files(upstream.skill)


def test_upstream_past_the_limits_is_refused(live, update, monkeypatch):
    monkeypatch.setattr(copying, "MAX_FILES", 2)

    assert "over 2 files" in update(exit_code=1)["deploy"]["error"]


@pytest.mark.parametrize(
    ("folder", "name"), [("ops/deploy", "deploy"), ("skills/deploy", "ship"), ("ship", "ship")]
)
def test_skill_is_followed_to_a_new_folder_or_name(upstream, live, update, cli, folder, name):
    edit(live, "Step 9", "Mine")
    before = files(live)
    edit(upstream.skill, '"deploy"', f'"{name}"')
    edit(upstream.skill, "Step 1", "Theirs")
    os.renames(upstream.skill, upstream.path / folder)
    upstream.commit()

    assert update()[name]["source"]["path"] == folder
    assert steps(live) == ["Theirs.", "Mine."]
    assert update()[name]["outcome"] == "unchanged"
    cli("rollback", name)
    assert files(live) == before
    assert update()[name]["outcome"] == "updated"


@pytest.mark.parametrize("case", ["renamed", "from one template", "split", "there before"])
def test_new_name_and_description_are_followed_only_on_its_own_text(
    upstream, cli, update, write_skill, home, case
):
    root = upstream.skill.parent
    text = "".join(f"Check that part {number} of the service answers.\n" for number in range(20))
    write_skill("deploy", "Release a service.", text + BODY, root=root)
    if sibling := {"from one template": "lint", "there before": "ship"}.get(case):
        write_skill(sibling, "Roll it out.", text, root=root)
    upstream.commit()
    cli("add", upstream.url, "deploy")
    edit(home.skills / "deploy", "Step 9", "Mine")
    shutil.rmtree(upstream.skill)
    for name in ("ship", "launch") if case == "split" else ("ship",):
        write_skill(name, "Roll it out.", text + BODY, root=root)
    upstream.commit()

    if case == "renamed":
        assert update()["ship"]["renamed_from"] == "deploy"
        assert (
            json.loads(cli("history", "ship", "--json").stdout)["versions"][-1]["source"]
            == "update"
        )
    else:
        assert "It may have become" in update(exit_code=1)["deploy"]["error"]
    assert steps(home.skills / "deploy") == ["Mine."]


def test_skill_broken_upstream_is_not_called_gone(upstream, live, update):
    (upstream.skill / "SKILL.md").write_text("")
    upstream.commit()

    assert "cannot be loaded" in update(exit_code=1)["deploy"]["error"]


def test_skill_deleted_upstream_stays(upstream, live, update, write_skill):
    shutil.rmtree(upstream.skill)
    write_skill("build", "Compile.", BODY, root=upstream.skill.parent)
    upstream.commit()

    assert "no longer has it. It may have become build." in update(exit_code=1)["deploy"]["error"]
    assert live.exists()


@pytest.mark.parametrize(("ref", "outcome"), [("v1", "unchanged"), ("main", "updated")])
def test_tag_stays_and_branch_moves(upstream, cli, update, ref, outcome):
    upstream.git("tag", "v1")
    cli("add", upstream.path, "--ref", ref)
    edit(upstream.skill, "Step 1", "Theirs")
    upstream.commit()

    assert update()["deploy"]["outcome"] == outcome


def test_folders_archives_and_starters_update(cli, update, write_skill, home, tmp_path):
    write_skill("build", "Compile.", "See ../docs/a.md", root=tmp_path / "src")
    write_files(tmp_path, {"src/docs/a.md": "one"})
    text = "---\nname: pdf\ndescription: Split PDFs.\n---\n"
    cli("add", tmp_path / "src")
    cli("add", pack(tmp_path / "pdf.zip", {"SKILL.md": text}))
    cli("add", "--starters", "deploy")
    write_skill("own", "Not installed.")
    write_files(tmp_path, {"src/docs/a.md": "two"})
    pack(tmp_path / "pdf.zip", {"SKILL.md": text + "More."})

    assert {name: each["files"] for name, each in update().items()} == {
        "build": {"_shared/docs/a.md": "changed"},
        "deploy": {},
        "pdf": {"SKILL.md": "changed"},
    }
    assert "not installed by `sea add`" in cli("update", "own").stderr


def test_skill_inside_another_is_updated_and_rolled_back(upstream, cli, update, home):
    write_files(upstream.path, {"SKILL.md": "---\nname: suite\ndescription: All.\n---\n"})
    upstream.commit()
    cli("add", upstream.url)
    inner = home.skills / "suite/skills/deploy"
    edit(inner, "Step 9", "Mine")
    edit(upstream.skill, "Step 1", "Theirs")
    upstream.commit()

    assert update("deploy")["suite"]["rollback"] == "sea rollback suite"
    for name in "suite", "deploy":
        cli("rollback", name)
        assert steps(inner) == ["Mine."]
        update()
        assert steps(inner) == ["Theirs.", "Mine."]


def test_update_that_swaps_inner_skills_can_be_undone(upstream, cli, update, write_skill, home):
    write_files(upstream.path, {"SKILL.md": "---\nname: suite\ndescription: All.\n---\n"})
    write_skill("build", "Compile.", BODY, root=upstream.skill.parent)
    upstream.commit()
    cli("add", upstream.url)
    before = files(home.skills)
    shutil.rmtree(upstream.skill)
    edit(upstream.skill.parent / "build", "Step 1", "Theirs")
    write_skill("lint", "Check style.", root=upstream.skill.parent)
    upstream.commit()

    update()
    after = files(home.skills)
    cli("rollback", "suite")

    assert files(home.skills) == before != after
    update()
    assert files(home.skills) == after


def test_lost_sources_fail_alone_and_each_is_fetched_once(
    upstream, cli, update, write_skill, home, tmp_path, monkeypatch
):
    write_skill("build", "Compile.", BODY, root=upstream.skill.parent)
    upstream.commit()
    cli("add", upstream.url, "--all")
    for name in "absent", "closed":
        cli("add", write_skill(name, "Other.", root=tmp_path / "src"))
    shutil.rmtree(tmp_path / "src/absent")
    edit(upstream.skill, "Step 1", "Theirs")
    upstream.commit()
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    monkeypatch.setenv("no_proxy", "*")

    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/skills.git"
    (home.memory / "closed/source.json").write_text(json.dumps({"location": address}))
    done = update(exit_code=1)

    assert [each["outcome"] for each in done.values()] == [
        "failed",
        "unchanged",
        "failed",
        "updated",
    ]
    assert (tmp_path / "trace").read_text().count(f"-- {upstream.url} HEAD") == 1


@pytest.mark.parametrize("by_git", [True, False])
def test_skill_installed_with_no_list_of_files_is_merged(upstream, cli, update, home, by_git):
    cli("add", upstream.url if by_git else upstream.skill)
    live, source = home.skills / "deploy", home.memory / "deploy/source.json"
    fields = json.loads(source.read_text())
    source.write_text(json.dumps({k: v for k, v in fields.items() if k not in ("files", "root")}))
    shutil.rmtree(home.memory / ".contents")
    for name in ["SKILL.md", "notes.md"] if by_git else ["SKILL.md"]:
        edit(live, "Step 9", "Mine", name)
    for name in "SKILL.md", "notes.md":
        edit(upstream.skill, "Step 1", "Theirs", name)
    upstream.commit()

    update()

    assert steps(live) == ["Theirs.", "Mine."]
    assert steps(live, "notes.md") == ["Theirs.", *["Mine."] * by_git]


def test_own_skill_that_is_rolled_back_to_has_no_source(upstream, cli, update, write_skill):
    write_skill("deploy", "My own.")
    cli("add", upstream.url, "--replace")
    cli("rollback", "deploy")

    assert update() == {}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    "moment",
    [("shutil.copytree", ".incoming"), ("os.rename", ".incoming"), ("os.rename", "v1.0.2.md")],
)
def test_killed_update_loses_nothing(upstream, live, update, cli, moment):
    edit(live, "Step 9", "Mine")
    edit(upstream.skill, "Step 1", "Theirs")
    upstream.commit()

    killed = subprocess.run([sys.executable, "-c", _KILLED_AT, *moment, "update"], check=False)

    assert killed.returncode == -9
    update()
    assert steps(live) == ["Theirs.", "Mine."]
    cli("rollback", "deploy")
    assert steps(live) == ["Mine."]
    assert update()["deploy"]["outcome"] == "updated"
